"""How far single outputs stray from the mean of their cell."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from digline_lab.columns import Floats, Ints
from digline_lab.stats.groups import number
from digline_lab.stats.intervals import dot
from digline_lab.stats.mixed import Factor

_PATIENCE = 3.0  # pairs per unit of kurtosis before a level's own variance counts for half
_QUIETEST = 0.02  # no cell's variance is below this share of the pooled one


class Residuals:
    """The pairs' residuals, reduced to a count, a mean and central moments for each cell."""

    def __init__(self, row: Ints, count: Floats, values: Floats, item: Ints | None) -> None:
        """Each of the `values` occurs `count` times, in the cell `row`."""
        self.n = np.bincount(row, count).astype(float)
        self.mean = np.bincount(row, count * values) / self.n
        within = values - self.mean[row]
        self._central = [np.bincount(row, count * within**power) for power in (2, 3, 4)]
        self._row, self._count, self._within = row, count, within
        self._item = None if item is None else np.unique(item, return_inverse=True)[1]
        self.per_item = 1 if self._item is None else count.sum() / (self._item.max() + 1)

    def powers(self, miss: Floats) -> tuple[Floats, Floats, Floats]:
        """Sum the powers 2 to 4 of the residuals from a fit that each mean exceeds by `miss`."""
        second, third, fourth = self._central
        return (
            second + self.n * miss**2,
            third + 3 * miss * second + self.n * miss**3,
            fourth + 4 * miss * third + 6 * miss**2 * second + self.n * miss**4,
        )

    def covariance(self, weights: Floats, miss: Floats) -> float:
        """What recurring items add to the variance of a sum with one weight for each cell."""
        if self._item is None:
            return 0.0
        return self._excess(weights[self._row] * (self._within + miss[self._row]), self._item)

    def covariance_within(self, level: Ints, miss: Floats) -> float:
        """What they add to the variances of plain sums over the cells of each level."""
        if self._item is None:
            return 0.0
        return self._excess(self._within + miss[self._row], number(self._item, level[self._row])[0])

    def _excess(self, terms: Floats, group: Ints) -> float:
        summed = np.bincount(group, self._count * terms).astype(float)
        return max(dot(summed, summed) - dot(self._count * terms, terms), 0.0)


class Noise:
    """A pooled variance, times a ratio for the band, the stratum and the period.

    Each ratio is shrunk toward 1, and the more so the heavier the tails: where few outputs move,
    a quiet band may only have been lucky.

    Parameters
    ----------
    miss, doubt
        How far each cell's mean lies above the fit, and the variance of the fit there.
    """

    def __init__(
        self, residuals: Residuals, factors: Mapping[str, Factor], miss: Floats, doubt: Floats
    ) -> None:
        n, total = residuals.n, float(residuals.n.sum())
        squares, self.cubes, fourths = residuals.powers(miss)
        self.miss, self.squares = miss, squares + n * doubt
        # The small addition keeps the variance positive when no output moved.
        self.pooled = (float(self.squares.sum()) + 0.1 / total) / total
        self.kurtosis = max(float(fourths.sum()) / total / self.pooled**2, 3)
        # About how many outputs the variance rests on.
        self.movers = float(squares.sum()) / self.pooled / self.kurtosis
        prior, variance = _PATIENCE * (self.kurtosis - 1), np.full(len(n), self.pooled)
        self._factors, self._ratios = factors, {}
        for name in ("band", "stratum", "period"):
            factor = factors[name]
            ratio = (factor.sum(self.squares / variance) + prior) / (factor.sum(n) + prior)
            self._ratios[name] = np.append(ratio, 1.0)
            variance *= ratio[factor.level]

    def relative(self, keys: Mapping[str, Ints]) -> Floats:
        """Each cell's variance over the pooled one, by its band and stratum alone."""
        both = self._ratio("band", keys) * self._ratio("stratum", keys)
        return _QUIETEST + (1 - _QUIETEST) * both

    def variance(self, keys: Mapping[str, Ints]) -> Floats:
        """The variance of one output of each cell."""
        return self.pooled * self.relative(keys) * self._ratio("period", keys)

    def _ratio(self, name: str, keys: Mapping[str, Ints]) -> Floats:
        return self._ratios[name][self._factors[name].find(keys[name])]
