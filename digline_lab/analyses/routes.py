"""Routes from an old judge to a new one: directly, or along a chain of judges."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from digline_lab import columns
from digline_lab.analyses.grid import Grid
from digline_lab.columns import Bools, Floats, Ints
from digline_lab.history.panel import Readings, average
from digline_lab.stats.bridge import Bridge, Cells, bands, fit
from digline_lab.stats.intervals import Estimate


@dataclass(frozen=True)
class Route:
    """Predicts the last judge's scores of outputs that the first scored.

    Along a chain, the next judge's scores of the re-scored outputs are first carried on to the
    last judge's scale by the `onward` route, whose own error is then added.
    """

    grid: Grid
    judges: tuple[int, ...]
    paired: Readings
    onward: Route | None

    @classmethod
    def along(cls, grid: Grid, judges: tuple[int, ...]) -> Route:
        def make() -> Route:
            onward = cls.along(grid, judges[1:]) if len(judges) > 2 else None
            return cls(grid, judges, grid.paired(*judges[:2]), onward)

        return grid.panel.kept(("route", grid.strata.names, judges), make)

    @cached_property
    def carried(self) -> tuple[Floats, Floats]:
        """Each re-scored output's value on the last judge's scale, and its variance."""
        if self.onward is None:
            return self.paired.value, np.zeros(len(self.paired.value))
        period = self.grid.period[self.grid.cell[self.paired.position]]
        cells, entry = self._next_cells(period)
        mean, variance = self.onward.predict(cells)
        return mean[entry], variance[entry]

    @cached_property
    def bridge(self) -> Bridge:
        panel, old, new = self.grid.panel, self.judges[0], self.judges[-1]
        return fit(
            *self.grid.population(old, self.paired, self.carried[0]),
            old_scale=panel.scale(old),
            new_scale=panel.scale(new),
            comparable=panel.comparable(old, new),
        )

    @cached_property
    def stability(self) -> str:
        return str(self.bridge.stability().verdict)

    @cached_property
    def sampled(self) -> Bools:
        """Whether each period (rows) and stratum (columns) has a re-scored output."""
        cell = self.grid.cell[self.paired.position]
        sampled = np.zeros((len(self.grid.panel.periods), len(self.grid.strata)), bool)
        sampled[self.grid.period[cell], self.grid.stratum[cell]] = True
        return sampled

    @property
    def links(self) -> list[Route]:
        return [self, *(self.onward.links if self.onward else [])]

    def predict(self, cells: Cells) -> tuple[Floats, Floats]:
        mean, variance = self.bridge.predict(cells)
        return mean, variance + self.carried[1].mean()

    def onward_error(
        self, period: int, size: Floats, weight: Floats, confidence: float
    ) -> Estimate:
        """The error that the later links add, for outputs of a period, given per stratum."""
        if self.onward is None:
            return Estimate.exact(0.0)
        cells, _ = self._next_cells(np.full(len(self.paired.value), period))
        share = cells.size / np.bincount(cells.stratum, cells.size)[cells.stratum]
        at = size[cells.stratum] > 0
        sizes, weights = (share * size[cells.stratum])[at], (share * weight[cells.stratum])[at]
        cells = Cells(cells.period[at], cells.stratum[at], cells.band[at], cells.old[at], sizes)
        own = self.onward.bridge.error(cells, weights, confidence)
        return own + self.onward.onward_error(period, size, weight, confidence)

    def _next_cells(self, period: Ints) -> tuple[Cells, Ints]:
        """Group the re-scored outputs by the next judge's score."""
        value, stratum = self.paired.value, self.grid.strata.code[self.paired.position]
        band = bands(value, self.grid.panel.scale(self.judges[1]))
        entry, first = columns.group(period, stratum, band)
        old, size = average(entry, value, len(first)), np.bincount(entry).astype(float)
        return Cells(period[first], stratum[first], band[first], old, size), entry


def routes(grid: Grid, old: int, new: int) -> list[Route]:
    """Return the direct route, if there is one, then the shortest chain through each next judge."""
    panel = grid.panel

    def links() -> dict[int, list[int]]:
        at = panel.others.position
        both = ~np.isnan(panel.others.value) & ~np.isnan(panel.value[at])
        source, target = panel.judge[at[both]], panel.others.judge[both]
        found: dict[int, list[int]] = {}
        for row in columns.group(source, target)[1]:
            found.setdefault(int(source[row]), []).append(int(target[row]))
        return found

    following = panel.kept("links", links)
    paths = []
    for step in following.get(old, []):
        queue: deque[tuple[int, ...]] = deque([(old, step)])
        seen = {old, step}
        while queue and queue[0][-1] != new:
            path = queue.popleft()
            fresh = [judge for judge in following.get(path[-1], []) if judge not in seen]
            seen.update(fresh)
            queue.extend((*path, judge) for judge in fresh)
        paths += [queue[0]] if queue else []
    return [Route.along(grid, path) for path in sorted(paths, key=len)]
