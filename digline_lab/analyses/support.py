"""How the re-scored outputs were chosen: by a recorded design, or as far as the data shows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from digline_lab.analyses.scope import Scope
from digline_lab.columns import Bools, Floats
from digline_lab.errors import ArgumentError
from digline_lab.history.design import Design
from digline_lab.history.strata import (
    NONE,
    VARIANT,
    WEIGHT_CLASS,
    By,
    column,
    has_few_values,
    within_periods,
)
from digline_lab.queries.balance import balance
from digline_lab.queries.cube import Cube
from digline_lab.queries.pairs import designs_used
from digline_lab.queries.relations import Rows
from digline_lab.results import joined
from digline_lab.stats.groups import number
from digline_lab.stats.representation import evenness

VISIBLE = 0.001  # the chance that a random sample is called visibly not random
_MOST_LEVELS = 200  # a column with more values is an id or a measurement, not a kind of output


@dataclass(frozen=True)
class Support:
    """What an estimate must allow for, given how the outputs were chosen.

    Attributes
    ----------
    cube
        Over the strata asked for, and every column that the choice depended on.
    by_period, by_score
        Whether periods, or old scores, had unequal chances.
    hand_picked_scores
        Whether old scores had unequal chances without a design, so that some may have had none.
    """

    cube: Cube
    by_period: bool
    by_score: bool
    hand_picked_scores: bool
    notes: tuple[str, ...]


def sampling_strata(scope: Scope, by: By) -> tuple[str, ...]:
    """Return the strata asked for, and those that no sample may be pooled over."""
    names = within_periods(by)
    if scope.variants() and not scope.tells_variants_apart(names):
        names += (VARIANT,)
    if scope.readings.weighted and len(column(scope.readings, WEIGHT_CLASS).values) > 1:
        names += (WEIGHT_CLASS,)
    return tuple(dict.fromkeys(names))


def designs_of(scope: Scope, judges: tuple[int, ...]) -> list[Design]:
    """Return the designs that some judges' re-scores were drawn by."""
    used = designs_used(scope.readings)
    codes = np.unique(used["design"][np.isin(used["judge"], judges)])
    return [design for code in codes if (design := scope.readings.designs[code])]


def support(scope: Scope, judges: tuple[int, ...], by: By) -> Support:
    """Work out how the outputs that some judges re-scored were chosen."""
    names = within_periods(by)
    return scope.readings.kept(("support", judges, names), lambda: _check(scope, judges, names))


def _check(scope: Scope, judges: tuple[int, ...], names: tuple[str, ...]) -> Support:
    scope.strata(names)
    designs = designs_of(scope, judges)
    names = tuple(dict.fromkeys(names + tuple(name for one in designs for name in one.by)))
    try:
        cube = scope.cube(sampling_strata(scope, names))
    except ArgumentError as error:
        drawn_by = f"The re-score set was drawn by {joined(list(names))}"
        raise ArgumentError(f"{drawn_by}. {error}") from None
    by_period, by_score = bool(designs), any(design.wave > 1 for design in designs)
    hand_picked, notes = False, []
    for judge in judges:
        sample = _UndesignedSample(scope, judge)
        by_period = by_period or sample.periods_differ()
        if not sample.in_part.any():
            continue
        tests = len(scope.history.stratum_columns) + 2
        offered = [
            name
            for name in scope.history.stratum_columns
            if has_few_values(scope.readings, name, _MOST_LEVELS)
        ]
        if traces := [name for name in offered if sample.came_with_it(name, cube)]:
            notes.append(
                f"Only the re-scored outputs state {joined(list(map(repr, traces)))}: taken to "
                "have come with their new scores, and not to be why they were chosen."
            )
        offered, uneven = [name for name in offered if name not in traces], []
        while (name := sample.most_uneven(offered, cube, tests)) is not None:
            uneven.append(repr(name))
            cube = scope.cube((*cube.strata.names, name))
        if sample.by_score(cube) * tests < VISIBLE:
            by_score = hand_picked = True
            uneven.append("old score")
        opening = f"The outputs that {scope.label(judge)} re-scored are visibly not random"
        if uneven:
            notes.append(f"{opening}: they are uneven in {joined(uneven)}, which is allowed for.")
        if sample.by_column(None, cube) * tests < VISIBLE:
            notes.append(
                f"{opening} in time. The estimate takes the rest of the period to be like them."
            )
        elif not uneven:
            notes.append(
                f"How the outputs that {scope.label(judge)} re-scored were chosen is not "
                "recorded. They look random, and are taken to be."
            )
    return Support(cube, by_period, by_score, hand_picked, tuple(notes))


class _UndesignedSample:
    """A judge's re-scores that have no design, beside the periods that they are a part of."""

    def __init__(self, scope: Scope, judge: int) -> None:
        self.scope, self.judge = scope, judge
        traffic = scope.cube().traffic
        self.taken = np.zeros(scope.coverage.shape)
        np.add.at(self.taken, (traffic.period, traffic.judge), self._taken(scope.cube()))
        self.in_part: Bools = (self.taken > 0) & (self.taken < scope.coverage)

    def periods_differ(self) -> bool:
        size, taken = self.scope.coverage[self.taken > 0], self.taken[self.taken > 0]
        return evenness(size, taken, level=np.arange(len(size))) < VISIBLE

    def came_with_it(self, name: str, cube: Cube) -> bool:
        """Whether a column is filled in for the sample, and for no other output of its periods."""
        if not self.scope.readings.outputs[name].null_count:
            return False
        rows = self._balance(name, cube)
        stated = rows["level"] != column(self.scope.readings, name).values.index(NONE)
        return bool(0 < rows["n"][stated].sum() == rows["taken"][stated].sum())

    def most_uneven(self, names: list[str], cube: Cube, tests: int) -> str | None:
        if len(cube.strata) > _MOST_LEVELS:
            return None
        p_values = {n: self.by_column(n, cube) for n in sorted(names) if n not in cube.strata.names}
        worst = min(p_values, key=p_values.__getitem__, default=None)
        return worst if worst is not None and p_values[worst] * tests < VISIBLE else None

    def by_score(self, cube: Cube) -> float:
        traffic = cube.traffic
        taken = self._taken(cube) * self.in_part[traffic.period, traffic.judge]
        group, _ = number(traffic.period, traffic.judge, traffic.stratum)
        return evenness(traffic.n, taken, level=traffic.band, group=group)

    def by_column(self, name: str | None, cube: Cube) -> float:
        """Test a column's values or, for None, the fourths of each period."""
        rows = self._balance(name, cube)
        group, _ = number(rows["period"], rows["routine_judge"], rows["stratum"])
        return evenness(rows["n"], rows["taken"], level=rows["level"], group=group)

    def _taken(self, cube: Cube) -> Floats:
        return cube.count(cube.rescored_by(self.judge), cube.n - cube.designed)

    def _balance(self, name: str | None, cube: Cube) -> Rows:
        readings = self.scope.readings
        level = None if name is None else column(readings, name)
        rows = readings.kept(
            ("balance", self.judge, cube.strata.names, name),
            lambda: balance(readings, self.judge, cube.strata.columns, level),
        )
        in_part = self.in_part[rows["period"], rows["routine_judge"]]
        return {name: values[in_part] for name, values in rows.items()}
