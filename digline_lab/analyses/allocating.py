"""Decide how many outputs to draw from each cell, and which."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from digline_lab import columns
from digline_lab.analyses.grid import UNSCORED, Grid
from digline_lab.analyses.routes import Route
from digline_lab.analyses.selection import selection
from digline_lab.columns import Bools, Floats, Ints
from digline_lab.errors import ArgumentError
from digline_lab.hashing import Hashes, hashes, scramble
from digline_lab.history import History
from digline_lab.history.identity import KEYS
from digline_lab.history.panel import Panel
from digline_lab.history.strata import By, within_periods
from digline_lab.stats.allocation import quotas, top_up


@dataclass(frozen=True)
class Pool:
    """The outputs that a judge has yet to score. The arrays have an entry per cell of `grid`.

    Attributes
    ----------
    to
        None for a judge that has scored nothing yet.
    taken
        Outputs that `to` has re-scored.
    spent
        How many of those count toward `n`: all, unless their period was re-scored as a whole.
    """

    grid: Grid
    to: int | None
    name: str
    free: Ints
    taken: Ints
    spent: int

    @classmethod
    def of(cls, history: History, panel: Panel, to: Any, by: By) -> Pool:
        target: int | None = panel.newest
        name, by = "the new judge", within_periods(by)
        if to is not None:
            try:
                target = panel.find_judge(to)
            except ArgumentError:
                target, name = None, str(getattr(to, "name", None) or to)
        if len(panel.models) == 1 and target == panel.newest:
            target = None
        if target is None:
            grid = Grid.of(panel, history.strata(panel, by))
            return cls(grid, None, name, grid.size, np.zeros_like(grid.size), 0)
        second = panel.second(target)
        grid = Grid.of(panel, history.strata(panel, by))
        if to is not None:
            grid = selection(history, panel, (target,), by).grid
        taken = grid.count(second.position).astype(int)
        free = np.where(grid.judge == target, 0, grid.size - taken)
        wanting = np.bincount(grid.period, free * (grid.band != UNSCORED)) > 0
        counted = (second.design >= 0) | wanting[panel.period_of(second.position)]
        return cls(
            grid, target, panel.label(target), free, taken, 0 if to is None else int(counted.sum())
        )

    @cached_property
    def group(self) -> Ints:
        """Each cell's period and stratum: the unit that a quota is given to."""
        return columns.group(self.grid.period, self.grid.stratum)[0]

    def routes(self) -> list[tuple[Bools, Route | None]]:
        """Each old judge's cells, with what its re-scored outputs show so far."""
        grid, found = self.grid, []
        for old in np.unique(grid.judge[self.free > 0]).tolist():
            route = None if self.to is None else Route.along(grid, (old, self.to))
            known = route if route and len(route.paired.position) else None
            found.append(((grid.judge == old) & (grid.band != UNSCORED), known))
        return found

    def allocate(self, n: int, rng: np.random.Generator) -> Ints:
        """Share the outputs that bring the set to `n` among the cells."""
        n = int(min(max(n - self.spent, 0), self.free.sum()))
        if not self.spent:
            return self._spread(self._equal(self.free, n, rng), self.free, rng)
        counts, routes = np.zeros_like(self.free), self.routes()
        # Old judges share the calls by their periods, so that one not yet sampled catches up.
        periods = np.array(
            [len(np.unique(self.grid.period[c & (self.free > 0)])) for c, _ in routes]
        )
        had = np.array([self.taken[c & (self.free > 0)].sum() for c, _ in routes])
        due = np.maximum(periods / max(periods.sum(), 1) * (n + had.sum()) - had, 0)
        shares = np.diff(np.round(np.cumsum([0, *due]) / max(due.sum(), 1e-9) * n)).astype(int)
        for (cells, route), share in zip(routes, shares, strict=True):
            share = int(min(share, self.free[cells].sum()))
            if route is None:
                room = self.free * cells
                counts += self._spread(self._equal(room, share, rng), room, rng)
            elif share:
                counts[cells] = top_up(
                    self.grid.cells(cells), self.taken[cells], route.bridge, share
                )
        room = self.free - counts
        return counts + self._spread(self._equal(room, n - int(counts.sum()), rng), room, rng)

    def _equal(self, room: Ints, n: int, rng: np.random.Generator) -> Ints:
        """Give equal quotas. The periods take turns for any remainder, the strata by lot."""
        capacity = np.bincount(self.group, room).astype(int)
        period = self.grid.period[columns.group(self.group)[1]]
        order = np.lexsort((rng.random(len(capacity)), capacity == 0, period))
        turn = np.arange(len(order)) - np.searchsorted(period[order], period[order])
        order = order[np.argsort(turn, kind="stable")]
        found = np.zeros_like(capacity)
        found[order] = quotas(capacity[order], n)
        return found

    def _spread(self, quota: Ints, room: Ints, rng: np.random.Generator) -> Ints:
        """Spread each quota over the old scores, by systematic sampling from a random start."""
        order = np.argsort(self.group, kind="stable")
        group, size = self.group[order], room[order]
        capacity = np.bincount(group, size).astype(np.int64)
        end = np.cumsum(size) - (np.cumsum(capacity) - capacity)[group]
        whole = np.maximum(capacity, 1)
        start = rng.integers(whole)

        def reached(place: Ints) -> Ints:
            return (place * quota[group] + start[group]) // whole[group]

        counts = np.zeros_like(room)
        counts[order] = reached(end) - reached(end - size)
        return counts

    def pick(self, counts: Ints, seed: int) -> Ints:
        """Choose the outputs of each cell whose lots are lowest."""
        grid, lots = self.grid, draw_lots(self.grid.panel, seed)
        if self.to is not None:
            lots[grid.panel.second(self.to).position] = np.inf
        # Only lots near the bottom of their cell need sorting.
        bar = np.where(
            counts > 0, (counts + 5 * np.sqrt(counts) + 10) / np.maximum(self.free, 1), -1
        )
        near = np.flatnonzero(lots <= bar[grid.cell])
        if (short := grid.count(near) < counts).any():
            near = np.flatnonzero(lots <= np.where(short, 1, bar)[grid.cell])
        near = near[np.lexsort((lots[near], grid.cell[near]))]
        cell = grid.cell[near]
        return np.sort(near[np.arange(len(near)) - np.searchsorted(cell, cell) < counts[cell]])


def draw_lots(panel: Panel, seed: int) -> Floats:
    """Give each output a number between 0 and 1 that depends only on the seed and on which
    output it is, never on the order of the rows."""

    def digests() -> Hashes:
        found = hashes(panel.outputs["item_id"])
        for key in () if panel.cluster is None else (*KEYS, "scored_at"):
            if key in panel.outputs.column_names:
                found = scramble(found + hashes(panel.outputs[key]))
        return found[panel.output]

    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    return (scramble(panel.kept("digests", digests) + salt) >> np.uint64(11)) * 2.0**-53


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise ArgumentError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)
