"""Predict a new judge's scores from an old judge's, given a sample that both scored.

The new score is a curve in the old score, plus effects of the stratum, the period, the stratum
within the period, and the cell. Each kind of effect is shrunk as far as the data support. One fit
gives the predictions, and a second that shrinks less gives their errors.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from digline_lab.columns import Floats, Ints
from digline_lab.schema import Scale
from digline_lab.stats.cells import BANDS, Cells, Pairs, span, unit
from digline_lab.stats.intervals import Estimate, dot, skewed_quantile, z_value
from digline_lab.stats.mixed import ByFactor, Factor, Mixed
from digline_lab.stats.noise import Noise, Residuals
from digline_lab.stats.shrinkage import Kind, learn
from digline_lab.stats.stability import Stability, assess

_ROUNDS = 3
_CODES = 2**24  # more strata than there can be
_MISSED = 0.5  # the weight of an extreme output that the sample missed
# The weights and the second wave both follow the data, which a fixed-weight variance leaves out.
_OPTIMISM = 1.2
_FEW = 10  # with about this many outputs moving, the periods may differ unnoticed

# The effects common to all cells, in the order of their loadings; the bands' follow.
_LEVEL, _SLOPE, _BALANCE, _SHARE, _BAND = range(5)
# Prior variances to start from, in units of one output's noise. Periods and strata each have a
# level, a slope and a bend.
_START = {
    "period": [0.02, 0.005, 0.002],
    "stratum": [0.2, 0.02, 0.01],
    "group": [0.005],
    "cell": [0.005],
}
# Kinds of effect that tend to be large or small together, with the median of their scale's prior
# for predictions, and for intervals.
_FAMILIES = [
    (
        (0.04, 0.08),
        [
            Kind("period", 0, odd=True),
            Kind("period", 1, 0.5),
            Kind("period", 2, 0.3),
            Kind("group", 0, 0.5, odd=True),
            Kind("cell", 0, 0.5),
        ],
    ),
    (
        (0.3, 0.3),
        [
            Kind("stratum", 0, odd=True),
            Kind("stratum", 1, 0.5),
            Kind("stratum", 2, 0.3),
            Kind("all", _SHARE),
        ],
    ),
    ((0.3, 0.3), [Kind("all", slice(_BAND, None))]),
]


def fit(
    cells: Cells, pairs: Pairs, *, old_scale: Scale, new_scale: Scale, comparable: bool = True
) -> Bridge:
    """Fit a bridge from the old judge's scores to the new judge's.

    Parameters
    ----------
    cells
        Every output that the old judge scored, re-scored or not.
    pairs
        The re-scored ones, at least one, drawn at random within their cells.
    comparable
        False when the scale or the pairwise anchor changed: the old score is then only a
        predictor, never the base of an offset.
    """
    return Bridge(cells, pairs, old_scale, new_scale, comparable)


def _keys(cells: Cells) -> dict[str, Ints]:
    period, stratum, band = (c.astype(np.int64) for c in (cells.period, cells.stratum, cells.band))
    group = period * _CODES + stratum
    return {
        "all": np.zeros_like(period),
        "period": period,
        "stratum": stratum,
        "group": group,
        "cell": group * BANDS + band,
        "band": band,
        "stratum band": stratum * BANDS + band,
    }


class _Design:
    """How large the strata are, and how thinly their bands were sampled."""

    def __init__(self, cells: Cells, counts: Floats) -> None:
        keys = _keys(cells)
        self._strata, self._parts = Factor.of(keys["stratum"]), Factor.of(keys["stratum band"])
        size = cells.weight * (counts.sum() / cells.weight.sum())  # the pairs due at an equal rate
        due = self._strata.sum(size)
        self._share = np.append((due - due.mean()) / due.max(), 0.0)
        weight = (due + 0.5) / (self._strata.sum(counts) + 0.5)
        usual = weight[self._strata.find(self._parts.keys // BANDS)]
        weight = (self._parts.sum(size) + 2 * usual) / (self._parts.sum(counts) + 2)
        self._weight = np.append(weight, 1.0)

    def share(self, keys: dict[str, Ints]) -> Floats:
        return self._share[self._strata.find(keys["stratum"])]

    def weight(self, keys: dict[str, Ints]) -> Floats:
        """How many outputs a pair stands for, over the average."""
        return self._weight[self._parts.find(keys["stratum band"])]


@dataclass(frozen=True)
class _Placed:
    """Cells as the model sees them. `line` is the straight fit that the effects are added to."""

    keys: dict[str, Ints]
    loadings: ByFactor
    line: Floats


class Bridge:
    """A fitted bridge; see `fit`. Inside, both scales run from 0 to 1."""

    def __init__(
        self, cells: Cells, pairs: Pairs, old_scale: Scale, new_scale: Scale, comparable: bool
    ) -> None:
        self._old_scale, self._new_scale = old_scale, new_scale
        counts = np.bincount(pairs.cell, pairs.count, len(cells.size)).astype(float)
        used = np.flatnonzero(counts)
        row, n = (np.cumsum(counts > 0) - 1)[pairs.cell], counts[used]
        old = np.bincount(row, pairs.count * pairs.old) / n
        self._seen = Cells(cells.period[used], cells.stratum[used], cells.band[used], old, n)
        self._design = _Design(cells, counts)

        # Taking out a straight line first keeps the slope within a band out of the noise.
        x, y = unit(pairs.old, old_scale), unit(pairs.new, new_scale)
        self._centre, self._level = (float(np.average(z, weights=pairs.count)) for z in (x, y))
        x -= self._centre
        squares, products = dot(pairs.count * x, x), dot(pairs.count * x, y)
        self._spread = math.sqrt(squares / n.sum() + 0.01)
        self._slope = (products + 0.1 * comparable) / (squares + 0.1)
        residuals = y - self._level - self._slope * x
        self._residuals = Residuals(row, pairs.count, residuals, pairs.item)

        self._keys = _keys(self._seen)
        self._factors = {name: Factor.of(self._keys[name]) for name in ("all", *_START)}
        self._bands = Factor.of(self._keys["band"])
        self._learn()

    def predict(self, targets: Cells) -> tuple[Floats, Floats]:
        """Return the expected new score of an output that was not re-scored, and its variance."""
        placed, length = self._place(targets), span(self._new_scale)
        scores = self._new_scale[0] + length * self._mean(placed, self._effects)
        return np.clip(scores, *self._new_scale), length**2 * self._noise.variance(placed.keys)

    def error(self, targets: Cells, weights: Floats, confidence: float) -> Estimate:
        """Bound the error of a weighted sum of `predict`'s means, as an interval around zero.

        The error is the weighted sum of the actual mean new scores of each target's outputs,
        less that of the predictions. Weights may be negative.
        """
        z_value(confidence)
        whole = self._error(targets, weights, confidence)
        strange = ~np.isin(targets.band, self._bands.keys) & (weights != 0)
        if not strange.any():
            return whole
        # Extrapolating to a band with no pairs cannot be worse than allowing it any score.
        rest = self._error(targets, weights * ~strange, confidence)
        ends = weights * strange * (np.array(self._new_scale)[:, None] - self.predict(targets)[0])
        low, high = rest.low + ends.min(axis=0).sum(), rest.high + ends.max(axis=0).sum()
        return Estimate(0.0, float(max(whole.low, low)), float(min(whole.high, high)))

    def _error(self, targets: Cells, weights: Floats, confidence: float) -> Estimate:
        rows = np.flatnonzero((weights != 0) & (targets.size > 0))
        if not len(rows):
            return Estimate.exact(0.0)
        targets, weights = targets.take(rows), weights[rows]
        placed, noise, n = self._place(targets), self._noise, self._seen.size
        mean = self._mean(placed, self._effects)
        shift = dot(weights, self._mean(placed, self._cautious_effects) - mean)

        reliance, variance = self._reliance(placed, weights)
        each = reliance / n
        sampling = max(dot(each**2, n * noise.variance(self._keys)), dot(each**2, noise.squares))
        variance += _OPTIMISM * sampling
        variance += self._residuals.covariance(each, noise.miss)
        variance += dot(weights**2, noise.variance(placed.keys) / targets.effective_size)
        third = dot(each**3, noise.cubes)

        # As for a plain mean, each bound allows for half an output at that end of the scale.
        step, bounds = self._step(targets, placed, np.abs(weights)), []
        for sign in (-1, 1):
            room = np.where(sign * weights > 0, 1 - mean, mean)
            limit = dot(np.abs(weights), room)
            jump = step * dot(np.abs(weights), room**2) / max(limit, 1e-300)
            sd = math.sqrt(variance + _MISSED * jump**2)
            skew = 2 * (sign * third + _MISSED * jump**3) / sd**3
            reach = sd * skewed_quantile((1 + confidence) / 2, min(max(skew, 0), 3))
            bound = min(max(sign * shift, 0) + max(_MISSED * jump + reach, 0), limit)
            bounds.append(sign * bound * span(self._new_scale))
        return Estimate(0.0, *bounds)

    def period_variance(self) -> float:
        """Return the variance between periods that intervals allow for, on the new scale."""
        level = float(np.median(self._cautious.variances["period"][:, 0]))
        return level * self._noise.pooled * span(self._new_scale) ** 2

    def stability(self) -> Stability:
        """Test whether the offsets are the same in every period that has pairs."""
        variances = dict(self._cautious.variances)
        for name in ("period", "group", "cell"):
            variances[name] = np.full_like(variances[name], 1e-9)
        return assess(self._model(variances), self._residuals, self._noise, span(self._new_scale))

    def _learn(self) -> None:
        """Alternate between the noise and the priors, each given the other."""
        means, n = self._residuals.mean, self._seen.size
        factors = {**self._factors, "band": self._bands}
        self._noise = Noise(self._residuals, factors, means, np.zeros(len(n)))
        flat = 25 * self._noise.pooled
        start = {**_START, "all": [1.0] * _SHARE + [0.1] * (1 + len(self._bands))}
        best = {name: np.tile(row, (len(factors[name]), 1)) for name, row in start.items()}
        best["all"][0, [_LEVEL, _SLOPE]] = 25
        for _ in range(_ROUNDS):
            model = self._model(best)
            solved, information = model.solve(means), model.information()
            best, cautious, self._unseen = learn(_FAMILIES, best, model.totals(solved), information)
            free = information["cell"][factors["cell"].level] / model.loadings["cell"] ** 2
            doubt = np.maximum(model.noise * (1 - model.noise * free[:, 0]), 0)
            self._noise = Noise(self._residuals, factors, model.noise * solved, doubt)
            for variances in (best, cautious):
                variances["all"][0, [_LEVEL, _SLOPE]] = flat / self._noise.pooled
        self._cautious = self._model(cautious)
        self._effects = self._model(best).effects(means)
        self._cautious_effects = self._cautious.effects(means)

    def _model(self, variances: ByFactor) -> Mixed:
        noise = self._noise.pooled * self._noise.relative(self._keys) / self._seen.size
        return Mixed(self._factors, self._place(self._seen).loadings, variances, noise)

    def _place(self, cells: Cells) -> _Placed:
        keys, old = _keys(cells), unit(cells.old, self._old_scale) - self._centre
        x, relative = old / self._spread, self._noise.relative(keys)
        curve = np.column_stack([np.ones(len(x)), x, (np.minimum(x * x, 4) - 1) / 1.4])
        # The fit weights pairs by precision, but a period's mean weights them by the outputs they
        # stand for. With the ratio of the two as a regressor, the residuals balance under both.
        balance = relative * self._design.weight(keys) - 1
        band = cells.band[:, None] == self._bands.keys
        sd = math.sqrt(self._noise.pooled)
        # Periods differ most where outputs move most.
        own = sd * np.sqrt(0.15 + 0.85 * relative)[:, None]
        loadings = {
            "all": sd * np.column_stack([curve[:, :2], balance, self._design.share(keys), band]),
            "period": own * curve,
            "stratum": sd * curve,
            "group": own,
            "cell": own,
        }
        return _Placed(keys, loadings, self._level + self._slope * old)

    def _mean(self, placed: _Placed, effects: ByFactor) -> Floats:
        mean = placed.line.copy()
        for name, factor in self._factors.items():
            level = factor.find(placed.keys[name])
            own = np.einsum("ca,ca->c", placed.loadings[name], effects[name][level])
            mean += np.where(level >= 0, own, 0)
        return np.clip(mean, 0, 1)

    def _reliance(self, placed: _Placed, weights: Floats) -> tuple[Floats, float]:
        """Return the weight of each sampled cell's mean in a weighted sum of predictions, and the
        variance of the effects that those weights leave unaccounted for."""
        model, variance, covariance, wanted = (
            self._cautious,
            0.0,
            np.zeros(len(self._seen.size)),
            {},
        )
        for name, factor in self._factors.items():
            own = Factor.of(placed.keys[name])
            totals, level = own.sum(placed.loadings[name] * weights[:, None]), factor.find(own.keys)
            variance += float((totals[level < 0] ** 2 @ self._unseen[name]).sum())
            wanted[name] = np.zeros_like(model.variances[name])
            wanted[name][level[level >= 0]] = totals[level >= 0]
            carried = (wanted[name] * model.variances[name])[factor.level]
            covariance += np.einsum("ca,ca->c", model.loadings[name], carried)
        band = np.bincount(placed.keys["band"], weights, BANDS).astype(float)
        band[self._bands.keys] = 0
        variance += dot(band, band) * self._noise.pooled * self._unseen["all"][_BAND]
        reliance = model.solve(covariance)
        for name, totals in model.totals(reliance).items():
            variance += float((model.variances[name] * (totals - wanted[name]) ** 2).sum())
        return reliance, variance

    def _step(self, targets: Cells, placed: _Placed, weights: Floats) -> float:
        """How much of a weighted sum one item decides, among the pairs or among the targets."""

        def apart(name: str) -> float:
            own, factor = Factor.of(placed.keys[name]), self._factors[name]
            n = factor.sum(self._seen.size)
            n = np.append(n, n.mean())[factor.find(own.keys)]
            return dot(own.sum(weights) ** 2, 1 / n) / weights.sum()

        pooled = max(apart("all") * self._residuals.per_item, apart("stratum"))
        # A few moves cannot show that the periods are alike, so each then answers for itself.
        alone = max(apart("period") - pooled, 0) * math.exp(-self._noise.movers / _FEW)
        own = dot(weights**2, 1 / targets.effective_size) / float(weights.sum())
        return pooled + alone + own
