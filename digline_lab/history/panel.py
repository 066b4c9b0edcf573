"""The view that analyses work on: one criterion of one suite, one value per output and judge."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from digline_lab import columns
from digline_lab.columns import Bools, Floats, Ints
from digline_lab.errors import ArgumentError, listing
from digline_lab.history.criteria import Criterion, find_judge
from digline_lab.history.scales import UNIT
from digline_lab.periods import Calendar, Period
from digline_lab.results import Units, count, joined
from digline_lab.schema import CLUSTER, JudgeVersion, Scale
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
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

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
        asked = self.judge[positions] == judge
        values = np.where(asked, self.value[positions], np.nan)
        second = self.second(judge)
        if len(positions) and len(second.position):
            near = slice(*np.searchsorted(second.position, [positions[0], positions[-1] + 1]))
            at = np.searchsorted(positions, second.position[near])
            hit = positions[at] == second.position[near]
            values[at[hit]], asked[at[hit]] = second.value[near][hit], True
        return values, asked

    def sample(self, judge: int, positions: Ints, values: Floats | None = None) -> Sample:
        """Return the scored among some outputs, by default with their routine values."""
        values = self.value[positions] if values is None else values
        if not (scored := ~np.isnan(values)).all():
            positions, values = positions[scored], values[scored]
        clusters = None if self.cluster is None else self.cluster[positions]
        return Sample(values, self.scale(judge), clusters, rate=self.units(judge).rate)


def build(
    criterion: Criterion,
    outputs: pa.Table,
    periods: Sequence[Period],
    calendar: Calendar,
    measure: str,
    pass_at: float | None,
) -> Panel:
    """Reduce a criterion's scores to a panel."""
    block, output, period = criterion.block, criterion.output, criterion.period
    judge, judges, value = criterion.judge, criterion.judges, criterion.numbers
    if measure == "pass_rate":
        judge, judges, value = _verdicts(criterion, pass_at)
    routine, notes = _with_orphan_replays(criterion)
    watching = columns.among(block, "purpose", "canary", "calibration", "excluded")
    looks = np.flatnonzero(~routine & ~watching)

    # One routine row stands for each output; the few that have several are averaged afterward.
    row = np.full(len(outputs), -1, np.int32)
    row[output[routine]] = np.arange(len(output), dtype=np.int32)[routine]
    usable = (row >= 0) & (period >= 0)
    if undated := np.count_nonzero(row >= 0) - np.count_nonzero(usable):
        notes.append(f"Left out for want of a date: {count(undated, 'output')}.")
    if unmatched := np.count_nonzero(row[output[looks]] < 0):
        notes.append(
            f"Left out: {count(unmatched, 'score')} of outputs with no routine score. A re-score "
            "must agree with its output in item_id, run, period, produced_at and output_ref."
        )
    kept, when = np.arange(len(outputs), dtype=np.int32)[usable], period[usable]
    if not len(kept):
        raise ArgumentError(
            f"{criterion.name!r} has no routine scores, only second looks at outputs. "
            "Load them together with the scores that were reported."
        )
    sizes = columns.tally(when, len(periods))
    if (when[1:] < when[:-1]).any():
        kept = kept[np.argsort(when, kind="stable")]
    row = columns.pick(row, kept)
    reporter, reported = (
        columns.pick(judge, row),
        columns.pick(value, row).astype(float, copy=False),
    )
    del row
    position = np.full(len(outputs), -1, np.int32)
    position[kept] = np.arange(len(kept), dtype=np.int32)
    repeats = np.flatnonzero(columns.pick(criterion.scored_again & usable, output) & routine)
    repeats = repeats[judge[repeats] == reporter[position[output[repeats]]]]
    reading, example = columns.group(output[repeats])
    reported[position[output[repeats[example]]]] = average(reading, value[repeats], len(example))

    looks = looks[usable[output[looks]]]
    looks = looks[judge[looks] != reporter[position[output[looks]]]]
    reading, example = columns.group(position[output[looks]], judge[looks])
    design, designs = columns.codes(block, "design")
    drawn = np.full(len(example), -1)
    np.maximum.at(drawn, reading, design[looks])
    others = Readings(
        position[output[looks[example]]],
        judge[looks[example]],
        average(reading, value[looks], len(example)),
        drawn,
        np.bincount(reading, ~criterion.side[looks], len(example)) == 0,
    )
    return Panel(
        criterion.name,
        _measure(criterion, measure, value),
        calendar,
        outputs,
        [p for p, size in zip(periods, sizes, strict=True) if size],
        judges,
        np.concatenate([[0], np.cumsum(sizes[sizes > 0])]),
        kept,
        reporter,
        reported,
        outputs[CLUSTER].to_numpy()[kept] if CLUSTER in outputs.column_names else None,
        others,
        designs,
        (*notes, *_cautions(criterion, watching)),
    )


def average(groups: Ints, values: Floats, size: int) -> Floats:
    """Average the scored values of each group; NaN where there is none."""
    if (unscored := np.isnan(values)).any():
        groups, values = groups[~unscored], values[~unscored]
    counts, sums = columns.tally(groups, size), np.bincount(groups, values, size)
    return np.divide(sums, counts, out=np.full(size, np.nan), where=counts > 0)


def _with_orphan_replays(criterion: Criterion) -> tuple[Bools, list[str]]:
    """In a period whose runs are gone, the first replay of each stands for its outputs."""
    routine = criterion.routine
    rows = np.flatnonzero(columns.present(criterion.block, "replay_of"))
    if len(rows):
        period = criterion.period[criterion.output]
        rows = rows[~np.isin(period[rows], np.unique(period[routine]))]
        rows = rows[columns.among(criterion.block, "purpose", "rescore")[rows]]
    if not len(rows):
        return routine, []
    oldest = np.full(len(criterion.period), len(criterion.judges))
    np.minimum.at(oldest, criterion.output[rows], criterion.judge[rows])
    routine = routine.copy()
    routine[rows] = criterion.judge[rows] == oldest[criterion.output[rows]]
    return routine, [
        "Some periods have only replays, whose runs were not loaded. A replay is dated by its "
        "run, and is no fresh measurement of the product."
    ]


def _verdicts(
    criterion: Criterion, pass_at: float | None
) -> tuple[Ints, list[JudgeVersion], Floats]:
    """Turn scores into pass and fail. A judge with another threshold is another instrument."""
    unscored = np.isnan(criterion.value)
    judges = [replace(judge, scale=UNIT) for judge in criterion.judges]
    if pass_at is not None:
        for judge in criterion.judges:
            if judge.scale and not judge.scale[0] < pass_at <= judge.scale[1]:
                raise ArgumentError(
                    f"pass_at={pass_at!r} would pass all or none on {judge.label}'s scale, "
                    f"{judge.scale[0]:g} to {judge.scale[1]:g}."
                )
        return (
            criterion.judge,
            judges,
            np.where(unscored, np.nan, criterion.value >= pass_at - 1e-9),
        )
    threshold = columns.floats(criterion.block, "threshold")
    passed = columns.floats(criterion.block, "passed")
    passed = np.where(np.isnan(passed) & ~np.isnan(threshold), criterion.value >= threshold, passed)
    binary = np.array([judge.scale == UNIT for judge in criterion.judges])[criterion.judge]
    binary &= (criterion.value == 0) | (criterion.value == 1)
    passed = np.where(np.isnan(passed) & binary, criterion.value, passed)
    if (np.isnan(passed) & ~unscored).any():
        raise ArgumentError(
            f"Some scores of {criterion.name!r} say neither pass nor fail. "
            "Give the lowest passing score, as pass_at=4."
        )
    passed[unscored] = np.nan
    bar, bars = columns.codes(criterion.block, "threshold")
    groups, examples = columns.group(criterion.judge, bar)
    since = np.full(len(examples), columns.NEVER)
    np.minimum.at(since, groups, columns.times(criterion.block, "scored_at"))
    became = np.zeros(len(examples), np.int16)
    split: list[JudgeVersion] = []
    for g in sorted(
        range(len(examples)),
        key=lambda g: (criterion.judge[examples[g]], bar[examples[g]] < 0, since[g]),
    ):
        base, code = judges[criterion.judge[examples[g]]], bar[examples[g]]
        again = [i for i, j in enumerate(split) if j.fingerprint.split("@")[0] == base.fingerprint]
        if again and code < 0:  # rows that state no threshold, such as errors, found no version
            became[g] = again[0]
            continue
        if code >= 0:
            base = replace(base, parts={**base.parts, "threshold": bars[code]})
        if again:
            name, fingerprint = (
                f"{base.label} at {bars[code]:g}",
                f"{base.fingerprint}@{bars[code]:g}",
            )
            base = replace(base, name=name, fingerprint=fingerprint)
        became[g] = len(split)
        split.append(base)
    return became[groups], split, passed


def _measure(criterion: Criterion, measure: str, value: Floats) -> str:
    """Name what is measured on a scale of 0 to 1: verdicts, contests or graded scores."""
    if measure != "mean":
        return measure.replace("_", " ")
    unit = np.array([judge.scale == UNIT for judge in criterion.judges])
    if not unit.any():
        return "mean score"
    value = value if unit.all() else value[unit[criterion.judge]]
    between = value[(value > 0) & (value < 1)]
    pairwise = any(
        judge.parts.get("protocol") == "pairwise" or "anchor" in judge.parts
        for judge in criterion.judges
    )
    if pairwise or (len(between) and (between == 0.5).all() and criterion.in_words):
        return "win rate"
    return "mean score" if len(between) else "pass rate"


def _cautions(criterion: Criterion, watching: Bools) -> list[str]:
    """What the receipt knows that could change a finding."""
    notes = []
    if criterion.scale_inferred:
        notes.append(f"The scale was inferred as {criterion.ranges}; scale= states it.")
    if len(criterion.off_scale):
        notes.append(
            f"Off the scale, and counted as unscored: {count(len(criterion.off_scale), 'score')}. "
            "See receipt.rows('off scale')."
        )
    faked = columns.among(criterion.block, "answered_by", "stand-in") & ~watching
    if faked.any():
        names = joined([criterion.judges[j].label for j in np.unique(criterion.judge[faked])])
        notes.append(f"A stand-in, not a provider, gave {count(faked.sum(), 'score')} of {names}.")
    gaps: dict[tuple[str, ...], list[str]] = {}
    for judge in criterion.judges:
        gaps.setdefault(judge.gaps, []).append(judge.label)
    return notes + [
        f"Only partly identified: {joined(names)} ({'; '.join(missing)}). If the judge changed "
        "unseen, declare it with with_boundary()."
        for missing, names in gaps.items()
        if missing
    ]
