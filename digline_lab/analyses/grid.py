"""The reduction that sampling and restating share: outputs counted per cell."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from digline_lab import columns
from digline_lab.columns import Bools, Floats, Ints
from digline_lab.history.panel import Panel, Readings
from digline_lab.history.strata import Strata
from digline_lab.stats.bridge import Cells, Pairs, bands

UNSCORED = -1  # the band of outputs that their routine judge left unscored


@dataclass(frozen=True)
class Grid:
    """A panel's outputs by period, routine judge, stratum and band of the routine score.

    `cell` has an entry per position of the panel; the other arrays have one per cell.
    """

    panel: Panel
    strata: Strata
    cell: Ints
    period: Ints
    judge: Ints
    stratum: Ints
    band: Ints
    size: Ints
    total: Floats

    @classmethod
    def of(cls, panel: Panel, strata: Strata) -> Grid:
        return panel.kept(("grid", strata.names), lambda: cls._count(panel, strata))

    @classmethod
    def _count(cls, panel: Panel, strata: Strata) -> Grid:
        cell: Ints = np.empty(len(panel.value), np.int32)
        parts = np.argwhere(panel.coverage).T.tolist()

        def count(period: int, judge: int) -> tuple[Any, ...]:
            rows = panel.rows(period, judge)
            value, stratum = panel.value[rows], strata.code[rows]
            unscored = np.isnan(value)
            if unscored.any():
                value = np.where(unscored, panel.scale(judge)[0], value)
            band = bands(value, panel.scale(judge))
            band[unscored] = UNSCORED
            cell[rows], first = columns.group(stratum, band)
            same, local = np.ones(len(first), int), cell[rows]
            counts = columns.tally(local), np.bincount(local, value)
            return period * same, judge * same, stratum[first], band[first], *counts

        found, start = columns.in_parallel(count, *parts, rows=len(cell)), 0
        for period, judge, counted in zip(*parts, found, strict=True):
            cell[panel.rows(period, judge)] += start
            start += len(counted[0])
        cell = cell.astype(np.int16) if start < 2**15 else cell
        return cls(panel, strata, cell, *map(np.concatenate, zip(*found, strict=True)))

    @cached_property
    def groups(self) -> Ints:
        """Number the cells by period, judge and stratum."""
        return columns.group(self.period, self.judge, self.stratum)[0]

    def count(self, positions: Ints, weights: Floats | None = None) -> Floats:
        """Count some outputs, or sum their weights, per cell."""
        return np.bincount(self.cell[positions], weights, len(self.size)).astype(float)

    def cells(self, chosen: Bools | Ints) -> Cells:
        """Describe whole cells to the estimator."""
        size = self.size[chosen].astype(float)
        return Cells(
            self.period[chosen],
            self.stratum[chosen],
            self.band[chosen],
            self.total[chosen] / size,
            size,
        )

    def cells_without(self, period: int, judge: int, known: Ints) -> tuple[Cells, Ints]:
        """Describe what a judge scored in a period, but for the `known` positions among that.

        Also returns each cell's place in the description.
        """
        size = self.size - self.count(known)
        total = self.total - self.count(known, self.panel.value[known])
        left = (
            (self.period == period) & (self.judge == judge) & (self.band != UNSCORED) & (size > 0)
        )
        cells = replace(self.cells(left), old=total[left] / size[left], size=size[left])
        return cells, np.cumsum(left) - 1

    def paired(self, old: int, new: int) -> Readings:
        """Return `new`'s scores of the outputs that `old` scored routinely."""
        second = self.panel.second(new)
        both = ~np.isnan(second.value) & ~np.isnan(self.panel.value[second.position])
        return second.where(both & (self.panel.judge[second.position] == old))

    def population(self, old: int, paired: Readings, new: Floats) -> tuple[Cells, Pairs]:
        """Describe everything that `old` scored, and the re-scored among it."""
        theirs = (self.judge == old) & (self.band != UNSCORED)
        at, clusters = paired.position, self.panel.cluster
        entry = (np.cumsum(theirs) - 1)[self.cell[at]]
        cluster = None if clusters is None else clusters[at]
        return self.cells(theirs), Pairs(entry, self.panel.value[at], new, cluster)
