"""How the re-scored outputs were chosen: by a recorded design, or as far as the data shows."""

from __future__ import annotations

import json
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import special

from digline_lab import columns, parking
from digline_lab.analyses.grid import Grid
from digline_lab.columns import Floats, Ints
from digline_lab.errors import ArgumentError, ReadError
from digline_lab.history import History
from digline_lab.history.panel import Panel
from digline_lab.history.strata import By, names_of, within_periods
from digline_lab.periods import dates
from digline_lab.results import joined

_DESIGN_VERSION = 1
_VISIBLE = 0.001  # the chance that a random set is called visibly not random
_MOST_LEVELS = 200  # a column with more values is an id or a measurement, not a kind of output


@dataclass(frozen=True)
class Design:
    """How a set was drawn. It travels with the rows, as text in their ``design`` column."""

    by: tuple[str, ...]
    wave: int
    seed: int

    def __str__(self) -> str:
        return json.dumps({"version": _DESIGN_VERSION, **vars(self)}, ensure_ascii=False)

    @classmethod
    def read(cls, text: str) -> Design | None:
        """Return None for text that is not a design of this library's."""
        try:
            fields = json.loads(text)
            if fields["version"] > _DESIGN_VERSION:
                raise ReadError("A re-score set was drawn by a newer digline_lab. Upgrade it.")
            return cls(names_of(fields["by"]), int(fields["wave"]), int(fields["seed"]))
        except (ValueError, KeyError, TypeError):
            return None


@dataclass(frozen=True)
class Selection:
    """What an estimate must allow for, given how the outputs were chosen.

    Attributes
    ----------
    grid
        Over the strata asked for, and every column that the choice depended on.
    by_period, by_score
        Whether periods, or old scores, had unequal chances.
    """

    grid: Grid
    by_period: bool
    by_score: bool
    hand_picked_scores: bool
    notes: tuple[str, ...]


def selection(history: History, panel: Panel, judges: tuple[int, ...], by: By) -> Selection:
    """Work out how the outputs that some judges re-scored were chosen."""
    names = within_periods(by)
    return panel.kept(("selection", judges, names), lambda: _select(history, panel, judges, names))


def _select(
    history: History, panel: Panel, judges: tuple[int, ...], names: tuple[str, ...]
) -> Selection:
    history.strata(panel, names)
    seconds = [panel.second(judge) for judge in judges]
    used = {int(c) - 1 for s in seconds for c in np.flatnonzero(columns.tally(s.design + 1))}
    read = {code: Design.read(panel.designs[code]) for code in used if code >= 0}
    designs = {code: design for code, design in read.items() if design}
    names = tuple(dict.fromkeys(names + tuple(c for d in designs.values() for c in d.by)))
    try:
        grid = Grid.of(panel, history.strata(panel, names))
    except ArgumentError as error:
        raise ArgumentError(
            f"The re-score set was drawn by {joined(list(names))}. {error}"
        ) from None
    by_period, by_score = bool(designs), any(design.wave > 1 for design in designs.values())
    hand_picked, notes = False, []
    for judge, second in zip(judges, seconds, strict=True):
        unknown = second.position[~np.isin(second.design, list(designs))]
        if not len(unknown):
            continue
        check = _Check(panel, unknown)
        by_period = by_period or check.periods_differ()
        if not len(check.chosen):
            continue
        tests = len(history.stratum_columns) + 2
        found = []
        traces = [name for name in history.stratum_columns if check.came_with_set(name)]
        offered = [name for name in history.stratum_columns if name not in traces]
        if traces:
            notes.append(
                f"Only the re-scored outputs state {joined(list(map(repr, traces)))}: taken to "
                "have come with their new scores, and not to be why they were chosen."
            )
        while (column := check.most_uneven(offered, grid, tests)) is not None:
            found.append(repr(column))
            grid = Grid.of(panel, history.strata(panel, (*grid.strata.names, column)))
        if check.by_score(grid) * tests < _VISIBLE:
            by_score = hand_picked = True
            found.append("old score")
        opening = f"The outputs that {panel.label(judge)} re-scored are visibly not random"
        if found:
            notes.append(f"{opening}: they are uneven in {joined(found)}, which is allowed for.")
        if check.by_time(grid) * tests < _VISIBLE:
            notes.append(
                f"{opening} in time. The estimate takes the rest of the period to be like them."
            )
        elif not found:
            notes.append(
                f"How the outputs that {panel.label(judge)} re-scored were chosen is not "
                "recorded. They look random, and are taken to be."
            )
    return Selection(grid, by_period, by_score, hand_picked, tuple(notes))


class _Check:
    """Compares a set with the periods that it was taken from, where it is only a part of them."""

    def __init__(self, panel: Panel, chosen: Ints) -> None:
        self.panel = panel
        period, judge = panel.period_of(chosen), panel.judge[chosen]
        self.taken = panel.tally(period, judge)
        sampled = (self.taken > 0) & (self.taken < panel.coverage)
        self.parts = [(p, panel.rows(p, j)) for p, j in np.argwhere(sampled).tolist()]
        self.chosen = chosen[sampled[period, judge]]

    def periods_differ(self) -> bool:
        taken, size = self.taken[self.taken > 0], self.panel.coverage[self.taken > 0]
        rate = float(taken.sum() / size.sum())
        return _chi_square(taken, size * rate, size * rate * (1 - rate)) < _VISIBLE

    def came_with_set(self, name: str) -> bool:
        """Whether a column is filled in for the set's outputs, and for no other of its periods."""
        panel = self.panel
        if not panel.outputs[name].null_count:
            return False
        stated = columns.present(panel.outputs, name)
        filled = sum(np.count_nonzero(stated[panel.output[rows]]) for _, rows in self.parts)
        return bool(0 < filled == np.count_nonzero(stated[panel.output[self.chosen]]))

    def most_uneven(self, names: list[str], grid: Grid, tests: int) -> str | None:
        p_values = {}
        for name in names if len(grid.strata) <= _MOST_LEVELS else ():
            glimpse = self.panel.outputs[name][: 50 * _MOST_LEVELS]
            if name not in grid.strata.names and len(glimpse.unique()) <= _MOST_LEVELS:
                code, values = columns.encode(self.panel.outputs[name])
                if len(values) <= _MOST_LEVELS:
                    p_values[name] = self._p_value(grid, code.astype(np.int16) + 1, len(values) + 1)
        worst = min(sorted(p_values), key=p_values.__getitem__, default=None)
        return worst if worst is not None and p_values[worst] * tests < _VISIBLE else None

    def by_score(self, grid: Grid) -> float:
        group = grid.groups
        size = np.zeros((group.max() + 1, grid.band.max() + 2))
        taken = size.copy()
        size[group, grid.band + 1], taken[group, grid.band + 1] = grid.size, grid.count(self.chosen)
        return _even(size, taken)

    def by_time(self, grid: Grid) -> float:
        """Compare the four fourths of each period."""
        spans = [(p.start, p.end) for p in self.panel.periods if p.start and p.end]
        edges = np.ravel([np.linspace(*span, 4, endpoint=False) for span in spans]).astype(int)
        fourths = []
        for batch in self.panel.outputs.to_batches():
            passed = np.searchsorted(edges, dates(pa.table(batch)), side="right")
            fourths.append(passed.astype(np.int8) & 3)
            parking.release()
        return self._p_value(grid, np.concatenate(fourths), 4)

    def _p_value(self, grid: Grid, level: Ints, levels: int) -> float:
        """Count the outputs' levels per period and stratum, among all and among the set."""
        first = (grid.groups * levels).astype(np.int32)
        size, taken = np.zeros((2, first.max() + levels))
        for period, rows in self.parts:
            mine = self.chosen[self.panel.period_of(self.chosen) == period]
            mine = mine[self.panel.judge[mine] == self.panel.judge[rows][0]]
            for counts, at in ((size, rows), (taken, mine)):
                theirs = columns.pick(level, self.panel.output[at])
                found = columns.tally(columns.pick(first, grid.cell[at]) + theirs)
                counts[: len(found)] += found
        return _even(size.reshape(-1, levels), taken.reshape(-1, levels))


def _even(size: Floats, taken: Floats) -> float:
    """Test whether each level (columns) has its share of the set, within each group (rows)."""
    rate = taken.sum(axis=1) / np.maximum(size.sum(axis=1), 1)
    return _chi_square(taken.sum(axis=0), rate @ size, (rate * (1 - rate)) @ size)


def _chi_square(observed: Ints | Floats, expected: Ints | Floats, variance: Ints | Floats) -> float:
    """Pearson's test for a sample without replacement, pooling the levels too rare to test."""
    rare = variance < 3
    gap = np.append((observed - expected)[~rare], (observed - expected)[rare].sum())
    variance = np.append(variance[~rare], max(variance[rare].sum(), 3))
    levels = len(gap) - (not rare.any())
    return float(special.chdtrc(levels - 1, (gap**2 / variance).sum())) if levels > 1 else 1.0
