"""Chance-corrected agreement: Cohen's kappa and Krippendorff's alpha, with intervals.

Both take the squared difference as the distance between two scores. On verdicts that gives the
plain kappa and the nominal alpha; on graded scores, the quadratically weighted kappa (Cohen 1968)
and the interval alpha. Either is then a function of a few sums over the outputs.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from digline_lab.columns import Floats, Ints
from digline_lab.stats.groups import number
from digline_lab.stats.intervals import UNKNOWN, Estimate

_DRAWS = 2000
_MOST_GROUPS = 400  # more distinct clusters are resampled in random groups
_PSEUDO = 0.5  # the weight of each of the two unseen outputs behind a bound


@dataclass(frozen=True)
class Ratings:
    """Pairs of scores on a scale of 0 to 1.

    Attributes
    ----------
    weight
        Each pair's weight. The pairs of one output add up to about 1.
    cluster
        A code for the item; pairs of one item are resampled together.
    """

    first: Floats
    second: Floats
    weight: Floats
    cluster: Ints

    def sums(self) -> Floats:
        """Per cluster: the weight, and the weighted x, y, x squared, y squared and xy."""
        x, y = self.first, self.second
        code = np.unique(self.cluster, return_inverse=True)[1]
        terms = (1.0, x, y, x * x, y * y, x * y)
        return np.column_stack([np.bincount(code, self.weight * term) for term in terms])


def kappa(ratings: Ratings, confidence: float) -> Estimate:
    """Cohen's kappa. It is unknown where both sides give one and the same score throughout."""
    return _bounded(_kappa, ratings, confidence)


def alpha(ratings: Ratings, confidence: float) -> Estimate:
    """Krippendorff's alpha. The weights of an output's pairs add up to half its raters."""
    return _bounded(_alpha, ratings, confidence)


def among(output: Ints, rater: Ints) -> tuple[Ints, Ints, Ints]:
    """Pair up the labels of each output, the lower-numbered rater first.

    Returns the rows of both sides, and how many raters each pair's output had.
    """
    order = np.lexsort((rater, output))
    unit = number(output[order])[0]
    raters = np.bincount(unit)[unit]
    first, second = [order[:0]], [order[:0]]
    for step in range(1, int(raters.max(initial=0))):
        at = np.flatnonzero(unit[:-step] == unit[step:])
        first.append(at)
        second.append(at + step)
    one, other = np.concatenate(first), np.concatenate(second)
    return order[one], order[other], raters[one]


def _kappa(sums: Floats) -> Floats:
    n, x, y, xx, yy, xy = sums.T
    return 1 - _ratio(xx + yy - 2 * xy, xx + yy - 2 * x * y / n)


def _alpha(sums: Floats) -> Floats:
    n, x, y, xx, yy, xy = sums.T
    expected = (xx + yy - (x + y) ** 2 / (2 * n)) * 2 * n
    return 1 - _ratio((xx + yy - 2 * xy) * np.maximum(2 * n - 1, 0), expected)


def _ratio(observed: Floats, expected: Floats) -> Floats:
    return np.divide(observed, expected, out=np.full(len(observed), np.nan), where=expected > 1e-9)


def _bounded(
    statistic: Callable[[Floats], Floats], ratings: Ratings, confidence: float
) -> Estimate:
    """Take bounds from Rubin's (1981) Bayesian bootstrap over clusters.

    The lower bound allows for unseen outputs on which the two sides are as far apart as can be,
    and the upper for unseen agreement at the ends of the scale, so that a sample without
    disagreement still has an interval.
    """
    if not len(ratings.first):
        return UNKNOWN
    sums = ratings.sums()
    estimate = float(statistic(sums.sum(axis=0, keepdims=True))[0])
    if np.isnan(estimate):
        return UNKNOWN
    rng = np.random.default_rng(0)
    distinct, counts = np.unique(sums.round(9), axis=0, return_counts=True)
    if len(distinct) > _MOST_GROUPS:
        group = rng.permutation(len(sums)) % _MOST_GROUPS
        grouped = np.zeros((_MOST_GROUPS, sums.shape[1]))
        np.add.at(grouped, group, np.repeat(distinct, counts, axis=0))
        distinct, counts = grouped, np.ones(_MOST_GROUPS, int)
    drawn = rng.standard_gamma(counts, (_DRAWS, len(counts))) @ distinct
    ends, unseen = np.array([0.0, 1.0]), rng.standard_gamma(_PSEUDO, (_DRAWS, 2))
    low, high = (
        np.nanquantile(
            statistic(drawn + unseen @ Ratings(ends, other, np.ones(2), np.arange(2)).sums()), level
        )
        for other, level in ((ends[::-1], (1 - confidence) / 2), (ends, (1 + confidence) / 2))
    )
    return Estimate(estimate, min(float(low), estimate), max(float(high), estimate))
