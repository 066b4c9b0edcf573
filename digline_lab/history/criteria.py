"""The scores of one criterion, with their judge versions in order and their scales applied."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from digline_lab import columns, parking
from digline_lab.columns import NEVER, Bools, Floats, Ints
from digline_lab.errors import ArgumentError, listing
from digline_lab.history.merge import secondary_scores
from digline_lab.history.scales import ROUNDING, scales
from digline_lab.history.settings import Settings
from digline_lab.history.versions import versions
from digline_lab.periods import DAY, Period
from digline_lab.results import joined
from digline_lab.schema import OFF_SCALE, JudgeVersion, Tables

_TOGETHER = 2 * DAY  # scores this close in time do not show which judge came first
_NEARLY_ALL = 0.9  # of a period's outputs: a judge that lost a few rows scored no mere sample


@dataclass(frozen=True)
class Criterion:
    """One criterion's scores. The arrays run parallel to the rows of `block`.

    Attributes
    ----------
    judges
        Oldest first, each with its scale; `judge` holds positions in this list.
    numbers
        `value`, in the narrow type of the source where no score is missing.
    in_words
        Whether the scores were given as words such as pass or win.
    secondary
        Marks the scores that are known not to be the routine score of their output.
    period
        The period of each output of the history.
    scored_again
        Marks the outputs that have several scores.
    covered
        How many outputs each judge (rows) may have scored routinely, by period from -1 (columns).
    """

    name: str
    block: pa.Table
    judges: list[JudgeVersion]
    judge: Ints
    output: Ints
    numbers: Floats
    off_scale: Ints
    scale_inferred: bool
    in_words: bool
    secondary: Bools
    period: Ints
    scored_again: Bools
    covered: Ints

    @classmethod
    def of(
        cls, tables: Tables, name: str, settings: Settings, period: Ints, periods: Sequence[Period]
    ) -> Criterion:
        block = tables.scores[name]
        judge, judges = versions(tables, name, settings)
        output, secondary = block["output_id"].to_numpy(), secondary_scores(block, tables.judges)
        if all(version.kind == "human" for version in judges):
            secondary = secondary_scores(block, {})  # with no model to review, people are the judge
        width = int(period.max(initial=0)) + 2
        cell: Ints = judge.astype(np.int16) if len(judges) * width < 2**15 else judge.astype(int)
        cell *= width
        cell += columns.pick(period, output) + 1
        again = _scored_again(output, len(period))
        spare, rows = secondary.copy(), np.flatnonzero(columns.pick(again, output))
        spare[rows := rows[~secondary[rows]]] = True  # repeats cover one output, not several
        spare[rows[columns.group(output[rows], judge[rows])[1]]] = False
        scored, aside = (columns.tally(c, len(judges) * width) for c in (cell, cell[spare]))
        covered = (scored - aside).reshape(-1, width)
        present = np.flatnonzero(scored.reshape(-1, width).any(axis=1))
        order = _order(present, _first_scored(block, judge, len(judges)), covered, periods)
        rank = np.zeros(len(judges), np.min_scalar_type(-len(judges) - 1))
        rank[order] = np.arange(len(order))
        judge, judges = columns.pick(rank, judge), [judges[i] for i in order]
        held = block["value"]
        narrow = pa.types.is_integer(held.type) and not held.null_count
        value = held.to_numpy() if narrow else columns.floats(block, "value")
        verdicts = name in tables.verdict_criteria
        found, inferred = scales(name, judges, judge, value, settings.scales, verdicts)
        low, high = np.array(found).T
        rows = np.flatnonzero((value < low.max()) | (value > high.min()))
        inside = np.clip(value[rows], low[judge[rows]], high[judge[rows]])
        off = rows[np.abs(value[rows] - inside) > ROUNDING]
        if (inside != value[rows]).any():
            value = value.astype(float)
            value[rows] = inside
            value[off] = np.nan
        judges = [replace(j, scale=scale) for j, scale in zip(judges, found, strict=True)]
        return cls(
            name,
            block,
            judges,
            judge,
            output,
            value,
            off,
            inferred,
            verdicts,
            secondary,
            period,
            again,
            covered[order],
        )

    @cached_property
    def value(self) -> Floats:
        """NaN when unscored or off the scale."""
        return self.numbers.astype(float, copy=False)

    @property
    def ranges(self) -> str:
        """The scales in words: ``1 to 5``."""
        found = dict.fromkeys(judge.scale for judge in self.judges if judge.scale)
        return joined([f"{low:g} to {high:g}" for low, high in found])

    @cached_property
    def routine(self) -> Bools:
        """Mark the scores by each output's routine judge: the one whose number was reported.

        Where rows do not say, that is the judge that scored the output first and, among judges
        that scored it together, the oldest that covered its period, or else the most of it.
        """
        routine = ~self.secondary
        rows = np.flatnonzero(columns.pick(self.scored_again, self.output))
        rows = rows[routine[rows]]
        if not len(rows):
            return routine
        judge, (output, firsts) = self.judge[rows], columns.group(self.output[rows])
        short = np.where(_leads(self.covered), 0, self.covered.max(axis=0) - self.covered)
        short = short[judge, self.period[self.output[rows]] + 1]
        stated = [name for name in ("scored_at", "purpose") if name in self.block.column_names]
        block = columns.take(self.block.select(["judge", *stated]), rows)
        when = columns.times(block, "scored_at")
        earliest = np.full(len(firsts), NEVER)
        np.minimum.at(earliest, output, when)
        late = (when != NEVER) & (when - earliest[output] > _TOGETHER)
        unstated = ~columns.present(block, "purpose")
        rank, examples = columns.group(unstated, late, short, judge)
        best = np.full(len(firsts), len(examples), rank.dtype)
        np.minimum.at(best, output, rank)
        routine[rows] = judge == judge[examples][best[output]]
        return routine

    def sampled(self) -> Ints:
        """Return the rows that say nothing of their purpose, but re-score a part of a period."""
        rows = np.flatnonzero(~self.routine & ~self.secondary)
        return rows[~_leads(self.covered)[self.judge[rows], self.period[self.output[rows]] + 1]]

    def table(self) -> pa.Table:
        """Return the scores as analysts see them: by judge version, each with its purpose."""
        unstated = ~columns.present(self.block, "purpose")
        human = np.array([version.kind == "human" for version in self.judges])[self.judge]
        table = self.block
        for purpose, rows in (
            ("routine", self.routine),
            ("review", ~self.routine & human),
            ("rescore", ~self.routine & ~human),
        ):
            table = columns.relabel(table, "purpose", np.flatnonzero(rows & unstated), purpose)
        if len(self.off_scale):
            raw = np.full(len(table), np.nan)
            raw[self.off_scale] = columns.floats(table, "value")[self.off_scale]
            table = columns.put(table, "off_scale_value", pa.array(raw, from_pandas=True))
            table = columns.put(table, "value", pa.array(self.value, from_pandas=True))
            table = columns.relabel(table, "why", self.off_scale, OFF_SCALE)
        for column, names in (
            ("judge", [version.label for version in self.judges]),
            ("fingerprint", [version.fingerprint for version in self.judges]),
        ):
            distinct, codes = np.unique(names, return_inverse=True)
            codes = columns.pick(codes.astype(self.judge.dtype), self.judge)
            table = columns.put(table, column, columns.labels(codes, distinct.tolist()))
        return columns.put(table, "criterion", columns.constant(self.name, len(table)))


def _scored_again(output: Ints, outputs: int) -> Bools:
    rows, last = np.arange(len(output), dtype=np.int32), np.empty(outputs, np.int32)
    last[output] = rows
    again = np.zeros(outputs, bool)
    again[output[columns.pick(last, output) != rows]] = True
    return again


def _leads(covered: Ints) -> Bools:
    """Mark the judges (rows) that covered each period (columns) about as fully as any."""
    return (covered >= _NEARLY_ALL * covered.max(axis=0)) & (covered > 0)


def _first_scored(block: pa.Table, judge: Ints, count: int) -> Ints:
    since, start = np.full(count, NEVER), 0
    for batch in block.select(
        [name for name in block.column_names if name in ("scored_at", "purpose")]
    ).to_batches():
        when = columns.times(part := pa.table(batch), "scored_at")
        # A judge that has only scored the canary comes last.
        if (canary := columns.among(part, "purpose", "canary")).any():
            when = np.where(canary, NEVER - 1, when)
        np.minimum.at(since, judge[start : start + len(when)], when)
        start += len(when)
        parking.release()
    return since


def _order(present: Ints, since: Ints, covered: Ints, periods: Sequence[Period]) -> list[int]:
    """Order the judges that scored: by first score, by the periods they led, as they came.

    Where times do not settle it between two that led one period, the older is the one seen to
    score during that period, and the newer the one that went on to later periods or scored later.
    """
    timed = bool((since[present] != NEVER).all())
    leads, ends = _leads(covered), {i: period.end for i, period in enumerate(periods, 1)}

    def age(judge: int) -> tuple[int, ...]:
        led = np.flatnonzero(leads[judge]).tolist() or [leads.shape[1]]
        during = since[judge] < (ends.get(led[0]) or 0)
        later = 0 if since[judge] == NEVER else since[judge]
        return since[judge] * timed, led[0], not during, led[-1], later, judge

    return sorted(present.tolist(), key=age)


def find_judge(judges: Sequence[JudgeVersion], wanted: object) -> int:
    """Find a judge by name, by fingerprint, or by the first digits of its fingerprint."""
    text = str(getattr(wanted, "name", None) or getattr(wanted, "fingerprint", wanted))
    found = [i for i, j in enumerate(judges) if text in (j.name, j.fingerprint)] or [
        i for i, j in enumerate(judges) if len(text) >= 6 and j.fingerprint.startswith(text)
    ]
    if len(found) > 1:
        raise ArgumentError(
            f"{text!r} fits several judges: {listing(judges[i].fingerprint for i in found)}. "
            "Use a fingerprint."
        )
    if not found:
        raise ArgumentError(
            f"No judge is called {text!r}. There are {listing(j.label for j in judges)}."
        )
    return found[0]
