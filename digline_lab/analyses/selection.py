"""How the re-scored outputs were chosen: by a recorded design, or as far as the data shows."""

from __future__ import annotations

import json
from dataclasses import dataclass

import numpy as np
from scipy import special

from digline_lab import columns
from digline_lab.analyses.grid import Grid
from digline_lab.columns import NEVER, Floats, Ints
from digline_lab.errors import ArgumentError, ReadError
from digline_lab.history import History
from digline_lab.history.panel import Panel
from digline_lab.history.strata import By, names_of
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
    names = names_of(by)
    return panel.kept(("selection", judges, names), lambda: _select(history, panel, judges, names))


def _select(
    history: History, panel: Panel, judges: tuple[int, ...], names: tuple[str, ...]
) -> Selection:
    history.strata(panel, names)
    seconds = [panel.second(judge) for judge in judges]
    used = {code for second in seconds for code in np.unique(second.design).tolist()}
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
        while (column := check.most_uneven(history, grid, tests)) is not None:
            found.append(repr(column))
            grid = Grid.of(panel, history.strata(panel, (*grid.strata.names, column)))
        if check.p_value(grid, grid.band[grid.cell[check.positions]] + 1) * tests < _VISIBLE:
            by_score = hand_picked = True
            found.append("old score")
        opening = f"The outputs that {panel.label(judge)} re-scored are visibly not random"
        if found:
            notes.append(f"{opening}: they are uneven in {joined(found)}, which is allowed for.")
        if check.p_value(grid, check.quarters()) * tests < _VISIBLE:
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
        self.taken = np.zeros_like(panel.coverage)
        np.add.at(self.taken, (period, judge), 1)
        sampled = (self.taken > 0) & (self.taken < panel.coverage)
        parts = [panel.positions(p, j) for p, j in np.argwhere(sampled).tolist()]
        self.positions = np.sort(np.concatenate(parts), kind="stable") if parts else chosen[:0]
        self.chosen = np.searchsorted(self.positions, chosen[sampled[period, judge]])

    def periods_differ(self) -> bool:
        taken, size = self.taken[self.taken > 0], self.panel.coverage[self.taken > 0]
        rate = float(taken.sum() / size.sum())
        return _chi_square(taken, size * rate, size * rate * (1 - rate)) < _VISIBLE

    def most_uneven(self, history: History, grid: Grid, tests: int) -> str | None:
        p_values = {}
        for name in history.stratum_columns if len(grid.strata) <= _MOST_LEVELS else ():
            glimpse = self.panel.outputs[name][: 50 * _MOST_LEVELS]
            if name not in grid.strata.names and len(glimpse.unique()) <= _MOST_LEVELS:
                code, values = columns.encode(self.panel.outputs[name])
                if len(values) <= _MOST_LEVELS:
                    level = code[self.panel.output[self.positions]].astype(np.int16) + 1
                    p_values[name] = self.p_value(grid, level)
        worst = min(sorted(p_values), key=p_values.__getitem__, default=None)
        return worst if worst is not None and p_values[worst] * tests < _VISIBLE else None

    def quarters(self) -> Ints:
        """Which fourth of its period each output falls in."""
        period = self.panel.period_of(self.positions)
        start = np.array([p.start or 0 for p in self.panel.periods])[period]
        length = np.array([(p.end or 1) - (p.start or 0) for p in self.panel.periods])[period]
        when = dates(self.panel.outputs)[self.panel.output[self.positions]]
        return np.where(when == NEVER, 0, np.clip((when - start) / length * 4, 0, 3).astype(int))

    def p_value(self, grid: Grid, level: Ints) -> float:
        """Test whether each level has its share of the set, within each period and stratum."""
        group = columns.group(grid.period, grid.judge, grid.stratum)[0][grid.cell[self.positions]]
        size = np.bincount(group)
        rate = (np.bincount(group[self.chosen], minlength=len(size)) / np.maximum(size, 1))[group]
        expected = np.bincount(level, rate)
        observed = np.bincount(level[self.chosen], minlength=len(expected))
        return _chi_square(observed, expected, expected - np.bincount(level, rate * rate))


def _chi_square(observed: Ints, expected: Ints | Floats, variance: Ints | Floats) -> float:
    """Pearson's test for a sample without replacement, pooling the levels too rare to test."""
    rare = variance < 3
    gap = np.append((observed - expected)[~rare], (observed - expected)[rare].sum())
    variance = np.append(variance[~rare], max(variance[rare].sum(), 3))
    levels = len(gap) - (not rare.any())
    return float(special.chdtrc(levels - 1, (gap**2 / variance).sum())) if levels > 1 else 1.0
