"""The view that analyses work on: one criterion of one suite, one value per output and judge."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from digline_lab import columns
from digline_lab.columns import Bools, Floats, Ints
from digline_lab.errors import ArgumentError, listing
from digline_lab.history.criteria import find_judge
from digline_lab.history.scales import UNIT
from digline_lab.periods import Calendar, Period
from digline_lab.results import Units
from digline_lab.schema import JudgeVersion, Scale
from digline_lab.stats.intervals import Sample

T = TypeVar("T")
Rows = Ints | slice


@dataclass(frozen=True)
class Readings:
    """Further judges' values for outputs of a panel, in order of position.

    Attributes
    ----------
    value
        NaN where the judge was asked and gave no score.
    design
        A position in `Panel.designs`, or -1 where it is not known how the output was chosen.
    labelled
        Whether the rows said that they were second looks.
    """

    position: Ints
    judge: Ints
    value: Floats
    design: Ints
    labelled: Bools

    def where(self, chosen: Bools) -> Readings:
        return Readings(*(column[chosen] for column in vars(self).values()))


@dataclass(frozen=True)
class Panel:
    """The outputs that were routinely scored, in order of period. Repeats are averaged.

    A *position* is an index into the arrays `output`, `judge`, `value` and `cluster`.

    Attributes
    ----------
    output
        Each position's row in `outputs`.
    judge, value
        The routine judge, as a position in `judges`, and its score (NaN when unscored).
    cluster
        A code for the item, or None when no item recurs.
    starts
        Period ``i`` covers the positions from ``starts[i]`` up to ``starts[i + 1]``.
    others
        Every other judge's scores of these outputs: re-scores and reviews.
    """

    criterion: str
    measure: str
    calendar: Calendar
    outputs: pa.Table
    periods: list[Period]
    judges: list[JudgeVersion]
    starts: Ints
    output: Ints
    judge: Ints
    value: Floats
    cluster: Ints | None
    others: Readings
    designs: list[str]
    notes: tuple[str, ...]
    _kept: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        """Compute something once per panel."""
        return self._kept[key] if key in self._kept else self._kept.setdefault(key, make())

    def span(self, period: int) -> slice:
        return slice(int(self.starts[period]), int(self.starts[period + 1]))

    def period_of(self, positions: Ints) -> Ints:
        return np.searchsorted(self.starts, positions, side="right") - 1

    def rows(self, period: int, judge: int | None = None) -> Rows:
        """Index a period's outputs; with `judge`, those that it scored routinely."""
        span = self.span(period)
        if judge is None or self.coverage[period, judge] == span.stop - span.start:
            return span
        return np.flatnonzero(self.judge[span] == judge) + span.start

    def positions(self, period: int, judge: int | None = None) -> Ints:
        """The same as `rows`, always as an array."""
        rows = self.rows(period, judge)
        return np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows

    @cached_property
    def coverage(self) -> Ints:
        """How many outputs of each period (rows) each judge (columns) scored routinely."""
        spans = map(self.span, range(len(self.periods)))
        return np.array([columns.tally(self.judge[s], len(self.judges)) for s in spans])

    def tally(self, period: Ints, judge: Ints) -> Ints:
        """Count some scores in the layout of `coverage`."""
        counts = columns.tally(period * len(self.judges) + judge, self.coverage.size)
        return counts.reshape(self.coverage.shape)

    def reporter(self, period: int) -> int:
        """The judge whose mean was reported: the one that scored most of the period."""
        return len(self.judges) - 1 - int(self.coverage[period, ::-1].argmax())

    @cached_property
    def models(self) -> list[int]:
        """The judges that scored these outputs, oldest first; people only if no other did."""
        scored = self.coverage.any(axis=0) | (
            columns.tally(self.others.judge, len(self.judges)) > 0
        )
        active = np.flatnonzero(scored).tolist()
        return [j for j in active if self.judges[j].kind != "human"] or active

    @property
    def newest(self) -> int:
        return self.models[-1]

    def find_judge(self, wanted: object) -> int:
        return find_judge(self.judges, wanted)

    def find_period(self, wanted: object) -> int:
        names = [period.label for period in self.periods]
        label = self.calendar.spell(wanted)
        if label not in names:
            raise ArgumentError(
                f"No output of {self.criterion!r} is dated {str(wanted)!r}. "
                f"The periods are {listing(names, 12)}."
            )
        return names.index(label)

    def label(self, judge: int) -> str:
        return self.judges[judge].label

    def scale(self, judge: int) -> Scale:
        return self.judges[judge].scale or UNIT

    def units(self, judge: int) -> Units:
        return Units(self.measure if self.scale(judge) == UNIT else "mean score", self.scale(judge))

    def comparable(self, old: int, new: int) -> bool:
        """Whether a difference between two judges' scores means anything."""
        anchors = {self.judges[j].parts.get("anchor") for j in (old, new)} - {None}
        return self.scale(old) == self.scale(new) and len(anchors) < 2

    def second(self, judge: int) -> Readings:
        """Return a judge's scores of the outputs that another judge scored routinely."""
        return self.kept(("second", judge), lambda: self.others.where(self.others.judge == judge))

    def scores(self, judge: int, positions: Ints) -> tuple[Floats, Bools]:
        """Return a judge's value at each of some sorted positions, and whether it was asked."""
        unbroken = len(positions) and positions[-1] - positions[0] == len(positions) - 1
        rows = slice(positions[0], positions[-1] + 1) if unbroken else positions
        asked = self.judge[rows] == judge
        values = np.where(asked, self.value[rows], np.nan)
        second = self.second(judge)
        if len(positions) and len(second.position):
            near = slice(*np.searchsorted(second.position, [positions[0], positions[-1] + 1]))
            theirs = second.position[near]
            at = theirs - positions[0] if unbroken else np.searchsorted(positions, theirs)
            hit = positions[at] == theirs
            values[at[hit]], asked[at[hit]] = second.value[near][hit], True
        return values, asked

    def sample(self, judge: int, positions: Ints, values: Floats | None = None) -> Sample:
        """Return the scored among some outputs, by default with their routine values."""
        values = self.value[positions] if values is None else values
        if not (scored := ~np.isnan(values)).all():
            positions, values = positions[scored], values[scored]
        clusters = None if self.cluster is None else self.cluster[positions]
        return Sample(values, self.scale(judge), clusters, rate=self.units(judge).rate)


def average(groups: Ints, values: Floats, size: int) -> Floats:
    """Average the scored values of each group; NaN where there is none."""
    if (unscored := np.isnan(values)).any():
        groups, values = groups[~unscored], values[~unscored]
    counts, sums = columns.tally(groups, size), np.bincount(groups, values, size)
    return np.divide(sums, counts, out=np.full(size, np.nan), where=counts > 0)


def without_threshold(judge: JudgeVersion) -> str:
    """Return the fingerprint of the version that a pass rate split by threshold."""
    threshold = judge.parts.get("threshold")
    return judge.fingerprint.removesuffix(f"@{threshold:g}" if isinstance(threshold, float) else "")
