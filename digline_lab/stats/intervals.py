"""Intervals for means, rates and differences of bounded scores."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from digline_lab.columns import Floats, Ints
from digline_lab.errors import ArgumentError
from digline_lab.schema import Scale

_PSEUDO = 0.5  # the weight of the unseen extreme item, as in Jeffreys's interval


@dataclass(frozen=True)
class Estimate:
    """A number with its interval."""

    estimate: float
    low: float
    high: float

    @classmethod
    def exact(cls, value: float) -> Estimate:
        return cls(value, value, value)

    def __add__(self, other: Estimate) -> Estimate:
        """Add an independent estimate: each side's errors add in quadrature (Newcombe 1998)."""
        total = self.estimate + other.estimate
        return Estimate(
            total,
            total - math.hypot(self.estimate - self.low, other.estimate - other.low),
            total + math.hypot(self.high - self.estimate, other.high - other.estimate),
        )

    def __neg__(self) -> Estimate:
        return Estimate(-self.estimate, -self.high, -self.low)

    def __sub__(self, other: Estimate) -> Estimate:
        return self + -other

    def __float__(self) -> float:
        return self.estimate

    @property
    def error(self) -> Estimate:
        """The same interval around zero."""
        return Estimate(0.0, self.low - self.estimate, self.high - self.estimate)

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    def clip(self, low: float, high: float) -> Estimate:
        return Estimate(*(min(max(x, low), high) for x in (self.estimate, self.low, self.high)))


UNKNOWN = Estimate.exact(math.nan)


@dataclass(frozen=True)
class Sample:
    """Scores of outputs that stand for a population.

    Attributes
    ----------
    clusters
        A code for each output's item, or None when no item recurs.
    weights
        How many outputs each one stands for, or None for equal weights.
    hidden
        Variance of the mean that `values` do not show, because some of them are predictions.
    rate
        Whether the scores are verdicts, whose mean takes a binomial interval.
    """

    values: Floats
    scale: Scale
    clusters: Ints | None = None
    weights: Floats | None = None
    hidden: float = 0.0
    rate: bool = False

    @cached_property
    def mean(self) -> float:
        if not len(self.values):
            return math.nan
        return (
            float(self.values.mean()) if self.weights is None else dot(self.shares(), self.values)
        )

    def shares(self) -> Floats:
        """Each output's share of the mean."""
        if self.weights is None:
            return np.broadcast_to(1 / len(self.values), len(self.values))
        return self.weights / self.weights.sum()

    def influence(self) -> Floats:
        """What each output adds to the mean's deviation. These sum to zero."""
        return (self.values - self.mean) * self.shares()


def dot(a: Floats, b: Floats) -> float:
    """Multiply and sum on one thread: BLAS's threads cost more than they save here."""
    return float(np.einsum("i,i", a, b))


def z_value(confidence: float) -> float:
    """Return the normal quantile of a two-sided interval, refusing an impossible confidence."""
    if not (isinstance(confidence, int | float) and 0 < confidence < 1):
        raise ArgumentError(f"confidence must lie between 0 and 1, as 0.95; got {confidence!r}.")
    return float(special.ndtri((1 + confidence) / 2))


def wilson(rate: float, n: float, confidence: float) -> Estimate:
    """Wilson's (1927) score interval for a rate observed on `n` independent items."""
    pull = z_value(confidence) ** 2 / n
    centre = (rate + pull / 2) / (1 + pull)
    half = math.sqrt(max(pull * rate * (1 - rate), 0) + pull**2 / 4) / (1 + pull)
    return Estimate(rate, max(min(centre - half, rate), 0.0), min(max(centre + half, rate), 1.0))


def mean_interval(sample: Sample, confidence: float) -> Estimate:
    """Estimate a population's mean. The interval never has zero width.

    Verdicts take Wilson's interval; with clusters or weights, on their effective number (Korn
    and Graubard 1998). Graded scores take the bounds of `_dirichlet`.
    """
    if not len(sample.values):
        return UNKNOWN
    mean, (low, high) = sample.mean, sample.scale
    influence, shares = _by_cluster(sample.clusters, sample.influence(), sample.shares())
    if len(shares) == 1 and not sample.rate:
        return Estimate(mean, low, high)
    if sample.rate:
        n = _effective_n(sample, influence, shares, confidence)
        return wilson(min(max(mean, 0.0), 1.0), n, confidence)
    reach = (low - mean, high - mean)
    error = _dirichlet(influence, dot(shares, shares), reach, sample.hidden, confidence)
    return (Estimate.exact(mean) + error).clip(low, high)


def difference(before: Sample, after: Sample, confidence: float) -> Estimate:
    """Estimate `after` minus `before`, pairing the items that occur in both.

    Without shared items this combines the two intervals, which for rates is Newcombe's (1998)
    hybrid score interval.
    """
    if not (len(before.values) and len(after.values)):
        return UNKNOWN
    if before.clusters is not None and after.clusters is not None:
        influence, old, new = _by_cluster(
            np.concatenate([before.clusters, after.clusters]),
            np.concatenate([-before.influence(), after.influence()]),
            np.concatenate([before.shares(), np.zeros(len(after.values))]),
            np.concatenate([np.zeros(len(before.values)), after.shares()]),
        )
        if dot(old, new) > 0:
            change = after.mean - before.mean
            (floor, ceiling), (old_floor, old_ceiling) = after.scale, before.scale
            # An item can fall no further than from the best earlier score, and likewise rise.
            reach = (floor - before.values.max() - change, ceiling - before.values.min() - change)
            unit = max(dot(old, old), dot(new, new))
            reach = _open(reach, ceiling - floor, len(influence))
            error = _dirichlet(influence, unit, reach, before.hidden + after.hidden, confidence)
            return (Estimate.exact(change) + error).clip(floor - old_ceiling, ceiling - old_floor)
    return mean_interval(after, confidence) - mean_interval(before, confidence)


def paired_difference(before: Sample, after: Floats, confidence: float) -> Estimate:
    """Estimate the mean change in score of the same outputs on the same scale."""
    if before.clusters is None:
        before = replace(before, clusters=np.arange(len(after)))
    return difference(before, replace(before, values=after), confidence)


def _open(reach: Scale, span: float, n: int) -> Scale:
    """A handful of items says little about the earlier scores that others could have had."""
    return (-span, span) if n < 10 else reach


def _by_cluster(clusters: Ints | None, *columns: Floats) -> list[Floats]:
    if clusters is None:
        return list(columns)
    if clusters.max() > 8 * len(clusters):
        clusters = np.unique(clusters, return_inverse=True)[1]
    used = np.bincount(clusters) > 0
    return [np.bincount(clusters, column)[used].astype(float) for column in columns]


def _effective_n(sample: Sample, influence: Floats, shares: Floats, confidence: float) -> float:
    """The number of independent verdicts that would give the mean the variance that it has."""
    fewest = 1 / dot(shares, shares)  # if an item's verdicts always agreed
    most = 1 / dot(sample.shares(), sample.shares())
    variance = dot(influence, influence) + sample.hidden
    if most <= fewest * (1 + 1e-9) or variance <= 0 or len(shares) < 2:
        return fewest
    # The sample may lack the rare item whose verdicts all go the other way.
    variance += (max(sample.mean, 1 - sample.mean) / fewest) ** 2
    t = special.stdtrit(len(shares) - 1, (1 + confidence) / 2)
    n = sample.mean * (1 - sample.mean) / variance * (z_value(confidence) / t) ** 2
    return float(min(max(n, fewest), most))


def _dirichlet(
    influence: Floats, unit: float, reach: Scale, hidden: float, confidence: float
) -> Estimate:
    """Bound the error of a mean, allowing for an extreme item that the sample missed.

    Each bound is a quantile of the Dirichlet-weighted mean of the items and half a pseudo-item
    at that end of the possible range: Gaffke's (2005) bound, softened as Jeffreys's interval
    softens Clopper and Pearson's. The quantile comes from a Pearson type III curve with the same
    three moments. `unit` is the typical item's share of the mean, and `reach` is how far below
    and above the estimate an item can lie.
    """
    z_value(confidence)
    n = 1 / unit
    mass, squared = n + _PSEUDO, influence * influence
    second, third = n**2 * (float(squared.sum()) + hidden), n**3 * dot(squared, influence)
    bounds = []
    for extreme, level in zip(reach, ((1 - confidence) / 2, (1 + confidence) / 2), strict=True):
        shift = _PSEUDO * extreme / mass
        m2 = second + n * shift**2 + _PSEUDO * (extreme - shift) ** 2
        m3 = third - 3 * shift * second - n * shift**3 + _PSEUDO * (extreme - shift) ** 3
        sd = math.sqrt(m2 / (mass * (mass + 1)))
        skew = 2 * m3 / (mass * (mass + 1) * (mass + 2)) / sd**3 if sd > 1e-90 else 0.0
        bounds.append(shift + sd * skewed_quantile(level, skew))
    return Estimate(0.0, min(bounds[0], 0.0), max(bounds[1], 0.0))


def skewed_quantile(level: float, skew: float) -> float:
    """Return a quantile of the Pearson type III curve with mean 0 and variance 1."""
    if abs(skew) < 1e-4:
        return float(special.ndtri(level))
    shape = 4 / skew**2
    return float(special.gammaincinv(shape, level if skew > 0 else 1 - level) - shape) * skew / 2
