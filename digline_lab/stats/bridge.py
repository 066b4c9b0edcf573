"""Predict a new judge's scores from an old judge's, given a sample that both scored."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from digline_lab.columns import Floats, Ints
from digline_lab.schema import Scale
from digline_lab.stats.cells import BANDS, Cells, Pairs, bands, span, unit
from digline_lab.stats.intervals import Estimate, skewed_quantile, z_value
from digline_lab.stats.mixed import ByFactor, Factor, Mixed
from digline_lab.stats.shrinkage import Evidence, priors
from digline_lab.stats.stability import UNTESTED, Stability, assess

__all__ = ["Bridge", "Cells", "Pairs", "Stability", "bands", "fit"]

ROUNDS = 3
TYPICAL = 0.1
KDF = 2.0
BLEND = 0.2
JUMP = 0.5
SIZES = (1.0, 0.5, 0.3, 0.5, 0.5)
POW = 0.5
_CODES = 2**24  # more periods or strata than there can be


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
    period, stratum = cells.period.astype(np.int64), cells.stratum.astype(np.int64)
    group = period * _CODES + stratum
    return {
        "all": np.zeros_like(period),
        "period": period,
        "stratum": stratum,
        "group": group,
        "cell": group * BANDS + cells.band,
        "band": cells.band.astype(np.int64),
        "kind": stratum * BANDS + cells.band,
    }


class Bridge:
    """A fitted bridge. Inside, both scales run from 0 to 1."""

    def __init__(
        self, cells: Cells, pairs: Pairs, old_scale: Scale, new_scale: Scale, comparable: bool
    ) -> None:
        self._old_scale, self._new_scale = old_scale, new_scale
        x, y = unit(pairs.old, old_scale), unit(pairs.new, new_scale)
        self._centre = float(x.mean())
        x -= self._centre
        self._sd = math.sqrt(float(x @ x) / len(x) + 0.01)
        self._slope = (float(x @ y) + 0.1 * comparable) / (float(x @ x) + 0.1)
        self._level = float(y.mean())
        y -= self._level + self._slope * x
        counts = np.bincount(pairs.cell, minlength=len(cells.size))
        used = np.flatnonzero(counts)
        row = (np.cumsum(counts > 0) - 1)[pairs.cell]
        self._n = n = counts[used].astype(float)
        self._mean = np.bincount(row, y) / n
        y -= self._mean[row]
        square = y * y
        self._moments = [np.bincount(row, p) for p in (square, square * y, square * square)]
        self._row, self._within, self._cluster = row, y, pairs.cluster
        if pairs.cluster is not None and pairs.cluster.max() > 8 * len(y):
            self._cluster = np.unique(pairs.cluster, return_inverse=True)[1]
        old = (np.bincount(row, x) / n + self._centre) * span(old_scale) + old_scale[0]
        self._seen = seen = Cells(cells.period[used], cells.stratum[used], cells.band[used], old, n)
        self._strata = Factor.of(cells.stratum)
        share = self._strata.sum(cells.size.astype(float))
        self._share = share / share.max() - (share / share.max()).mean()
        self._all = {name: Factor.of(keys) for name, keys in _keys(seen).items()}
        self._factors = {k: v for k, v in self._all.items() if k not in ("band", "kind")}
        self._bands = self._all["band"].keys
        self._learn()

    def _learn(self) -> None:
        n = self._n
        self._learn_noise(self._mean, np.zeros(len(n)))
        wide = 25.0
        self._wide = wide * self._pooled
        start = {
            "all": [wide, wide, 0.1, *[0.1] * len(self._bands)],
            "period": [0.02, 0.005, 0.002],
            "stratum": [0.2, 0.02, 0.01],
            "group": [0.005],
            "cell": [0.005],
        }
        best = {k: np.tile(v, (len(self._factors[k]), 1)) for k, v in start.items()}
        for _ in range(ROUNDS):
            model = self._model(best)
            solved = model.solve(self._mean)
            scores, information = model.totals(solved), model.information()
            best, cautious = self._learn_priors(best, scores, information)
            noise = self._noise(self._seen) / n
            left = (
                information["cell"][self._factors["cell"].level, 0]
                / model.loadings["cell"][:, 0] ** 2
            )
            self._learn_noise(noise * solved, np.maximum(noise * (1 - noise * left), 0))
            for variances in (best, cautious):
                variances["all"][0, :2] = self._wide / self._pooled
        self._best, self._cautious = self._model(best), self._model(cautious)
        self._effects = self._posterior(self._best)
        self._cautious_effects = self._posterior(self._cautious)

    def _model(self, variances: ByFactor) -> Mixed:
        seen = self._seen
        return Mixed(self._factors, self._loadings(seen), variances, self._noise(seen) / self._n)

    def _posterior(self, model: Mixed) -> dict[str, Floats]:
        scores = model.totals(model.solve(self._mean))
        return {name: model.variances[name] * score for name, score in scores.items()}

    def _learn_priors(
        self, current: ByFactor, scores: ByFactor, information: ByFactor
    ) -> tuple[ByFactor, ByFactor]:
        best = {k: v.copy() for k, v in current.items()}
        cautious = {k: v.copy() for k, v in current.items()}
        self._unseen = {k: np.zeros(v.shape[1]) for k, v in current.items()}
        s = SIZES
        families = [
            (
                TYPICAL,
                [
                    ("period", 0, s[0], True),
                    ("period", 1, s[1], False),
                    ("period", 2, s[2], False),
                    ("group", 0, s[3], False),
                    ("cell", 0, s[4], False),
                ],
            ),
            (
                0.3,
                [
                    ("stratum", 0, 1, True),
                    ("stratum", 1, 0.5, False),
                    ("stratum", 2, 0.3, False),
                    ("all", 2, 1, False),
                ],
            ),
            (0.3, [("all", slice(3, None), 1, False)]),
        ]
        for typical, kinds in families:
            evidence = []
            for name, column, size, odd in kinds:
                info = np.maximum(information[name][:, column].ravel(), 0)
                kept = np.maximum(1 - info * current[name][:, column].ravel(), 1e-9)
                evidence.append(
                    Evidence(scores[name][:, column].ravel() / kept, info / kept, size, odd)
                )
            for (name, column, _, _), prior in zip(kinds, priors(evidence, typical), strict=True):
                best[name][:, column] = prior.best
                cautious[name][:, column] = prior.cautious
                self._unseen[name][column] = prior.unseen
        return best, cautious

    def _learn_noise(self, residual: Floats, uncertainty: Floats) -> None:
        n, (second, third, fourth) = self._n, self._moments
        self._residual = residual
        self._squares = squares = second + n * (residual**2 + uncertainty)
        self._cubes = third + 3 * residual * second + n * residual**3
        fourths = fourth + 4 * residual * third + 6 * residual**2 * second + n * residual**4
        total = float(n.sum())
        self._pooled = (float(squares.sum()) + 0.1 / total) / total
        self._kurtosis = max(float(fourths.sum()) / total / self._pooled**2, 3)
        weight = KDF * (self._kurtosis - 1)
        variance, self._ratios = np.full(len(n), self._pooled), {}
        for name in ("band", "stratum", "kind"):
            factor = self._all[name]
            ratio = (factor.sum(squares / variance) + weight) / (factor.sum(n) + weight)
            self._ratios[name] = np.append(ratio, 1.0)
            variance = variance * ratio[factor.level]

    def _noise(self, cells: Cells) -> Floats:
        keys = _keys(cells)
        ratios = [ratio[self._all[name].find(keys[name])] for name, ratio in self._ratios.items()]
        return self._pooled * (0.02 + 0.98 * np.prod(ratios, axis=0))

    def _loadings(self, cells: Cells) -> dict[str, Floats]:
        x = (unit(cells.old, self._old_scale) - self._centre) / self._sd
        curve = np.column_stack([np.ones(len(x)), x, (np.minimum(x * x, 4) - 1) / 1.4])
        share = np.append(self._share, 0)[self._strata.find(cells.stratum)]
        sd = math.sqrt(self._pooled)
        own = sd * (BLEND + (1 - BLEND) * self._noise(cells)[:, None] / self._pooled) ** POW
        return {
            "all": sd * np.column_stack([curve[:, :2], share, cells.band[:, None] == self._bands]),
            "period": own * curve,
            "stratum": sd * curve,
            "group": own,
            "cell": own,
        }

    def _predict(
        self, targets: Cells, loadings: ByFactor, levels: dict[str, Ints], effects: ByFactor
    ) -> Floats:
        mean = self._level + self._slope * (unit(targets.old, self._old_scale) - self._centre)
        for name, level in levels.items():
            mean += np.einsum("ca,ca->c", loadings[name], effects[name][level]) * (level >= 0)
        return np.clip(mean, 0, 1)

    def _levels(self, targets: Cells) -> dict[str, Ints]:
        keys = _keys(targets)
        return {name: factor.find(keys[name]) for name, factor in self._factors.items()}

    def predict(self, targets: Cells) -> tuple[Floats, Floats]:
        """Return the expected new score of an output that was not re-scored, and its variance."""
        mean = self._predict(targets, self._loadings(targets), self._levels(targets), self._effects)
        length = span(self._new_scale)
        scores = np.clip(self._new_scale[0] + length * mean, *self._new_scale)
        return scores, length**2 * self._noise(targets)

    def error(self, targets: Cells, weights: Floats, confidence: float) -> Estimate:
        """Bound the error of a weighted sum of `predict`'s means, as an interval around zero.

        The error is the weighted sum of the actual mean new scores of each target's outputs,
        less that of the predictions. Weights may be negative.
        """
        z_value(confidence)
        rows = np.flatnonzero((weights != 0) & (targets.size > 0))
        if not len(rows):
            return Estimate.exact(0.0)
        targets, weights = targets.take(rows), weights[rows]
        model, n = self._cautious, self._n
        loadings, levels, keys = self._loadings(targets), self._levels(targets), _keys(targets)
        mean = self._predict(targets, loadings, levels, self._effects)
        shift = float(
            weights @ (self._predict(targets, loadings, levels, self._cautious_effects) - mean)
        )
        variance, covariance, wanted = 0.0, np.zeros(len(n)), {}
        for name, factor in self._factors.items():
            own = Factor.of(keys[name])
            totals, level = own.sum(loadings[name] * weights[:, None]), factor.find(own.keys)
            variance += float((totals[level < 0] ** 2 @ self._unseen[name]).sum())
            wanted[name] = np.zeros_like(model.variances[name])
            wanted[name][level[level >= 0]] = totals[level >= 0]
            carried = (wanted[name] * model.variances[name])[factor.level]
            covariance += np.einsum("ca,ca->c", model.loadings[name], carried)
        band = np.bincount(targets.band, weights, BANDS)
        band[self._bands] = 0
        variance += float(band @ band) * self._pooled * self._unseen["all"][-1]
        reliance = model.solve(covariance)
        for name, totals in model.totals(reliance).items():
            variance += float((model.variances[name] * (totals - wanted[name]) ** 2).sum())
        each = reliance / n
        sampling = max(
            float(each**2 @ (n * self._noise(self._seen))), float(each**2 @ self._squares)
        )
        if self._cluster is not None:
            influence = each[self._row] * (self._within + self._residual[self._row])
            summed = np.bincount(self._cluster, influence)
            sampling += max(float(summed @ summed - influence @ influence), 0)
        variance += sampling + float(weights**2 @ (self._noise(targets) / targets.size))
        third = float(each**3 @ self._cubes)
        step = float(np.abs(reliance) @ np.abs(each)) / max(float(np.abs(weights).sum()), 1e-300)
        step = max(step, float(np.abs(weights).sum()) / n.sum())
        step += float(weights**2 @ (1 / targets.size)) / float(np.abs(weights).sum())
        bounds = []
        for sign in (-1, 1):
            room = np.where(sign * weights > 0, 1 - mean, mean)
            limit = float(np.abs(weights) @ room)
            jump = step * float(np.abs(weights) @ room**2) / max(limit, 1e-300)
            total = variance + JUMP * jump**2
            skew = 2 * (sign * third + JUMP * jump**3) / total**1.5
            bound = (
                sign * shift
                + JUMP * jump
                + math.sqrt(total) * skewed_quantile((1 + confidence) / 2, min(max(skew, -1), 3))
            )
            bounds.append(sign * min(max(bound, 0.0), limit) * span(self._new_scale))
        return Estimate(0.0, *bounds)

    def period_variance(self) -> float:
        """Return the variance between periods that intervals allow for, on the new scale."""
        level = float(np.median(self._cautious.variances["period"][:, 0]))
        return level * self._pooled * span(self._new_scale) ** 2

    def stability(self) -> Stability:
        """Test whether the offsets are the same in every period that has pairs."""
        periods = self._factors["period"]
        if len(periods) < 2:
            return UNTESTED
        variances = dict(self._cautious.variances)
        for name in ("period", "group", "cell"):
            variances[name] = np.full_like(variances[name], 1e-8)
        model = self._model(variances)
        scores, information = model.totals(model.solve(self._mean)), model.information()
        length = span(self._new_scale)
        return assess(
            scores["period"][:, 0],
            information["period"][:, 0],
            periods.sum(self._n),
            1.0,
            math.sqrt(self._pooled) * length,
            length,
        )
