"""The scores of one criterion, with their judge versions in order and their scales applied."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from digline_lab import columns
from digline_lab.columns import NEVER, Bools, Floats, Ints
from digline_lab.errors import ArgumentError, listing
from digline_lab.history.merging import second_looks
from digline_lab.history.scales import scales
from digline_lab.history.settings import Settings
from digline_lab.history.versions import versions
from digline_lab.periods import DAY
from digline_lab.results import joined
from digline_lab.schema import OFF_SCALE, JudgeVersion, Tables

_TOGETHER = 2 * DAY  # scores this close in time do not show which judge came first


@dataclass(frozen=True)
class Criterion:
    """One criterion's scores. The arrays run parallel to the rows of `block`.

    Attributes
    ----------
    judges
        Oldest first, each with its scale; `judge` holds positions in this list.
    value
        NaN when unscored or off the scale.
    in_words
        Whether the scores were given as words such as pass or win.
    side
        Whether a score is known to be a second look.
    period
        The period of each output of the history.
    """

    name: str
    block: pa.Table
    judges: list[JudgeVersion]
    judge: Ints
    output: Ints
    value: Floats
    off_scale: Ints
    scale_inferred: bool
    in_words: bool
    side: Bools
    period: Ints

    @classmethod
    def of(cls, tables: Tables, name: str, settings: Settings, period: Ints) -> Criterion:
        block = tables.scores[name]
        judge, judges = versions(tables, name, settings)
        output, side = block["output_id"].to_numpy(), second_looks(block, tables.judges)
        if all(version.kind == "human" for version in judges):
            side = second_looks(block, {})  # with no model to review, people are the judge
        order = _order(judge, len(judges), columns.times(block, "scored_at"), period[output], side)
        rank = np.zeros(len(judges), np.min_scalar_type(-len(judges) - 1))
        rank[order] = np.arange(len(order))
        judge, judges = rank[judge], [judges[i] for i in order]
        value = columns.floats(block, "value")
        verdicts = name in tables.verdict_criteria
        found, inferred = scales(name, judges, judge, value, settings.scales, verdicts)
        low, high = np.array(found).T
        suspect = np.flatnonzero((value < low.max()) | (value > high.min()))
        off = suspect[
            (value[suspect] < low[judge[suspect]]) | (value[suspect] > high[judge[suspect]])
        ]
        if len(off):
            value = value.copy()
            value[off] = np.nan
        judges = [replace(j, scale=scale) for j, scale in zip(judges, found, strict=True)]
        return cls(name, block, judges, judge, output, value, off, inferred, verdicts, side, period)

    @property
    def ranges(self) -> str:
        """The scales in words: ``1 to 5``."""
        found = dict.fromkeys(judge.scale for judge in self.judges if judge.scale)
        return joined([f"{low:g} to {high:g}" for low, high in found])

    @cached_property
    def routine(self) -> Bools:
        """Mark the scores by each output's routine judge: the one whose number was reported.

        Where rows do not say, that is the judge that scored the output first and, among judges
        that scored it together, the one that covered most of its period.
        """
        routine = ~self.side
        scores = np.bincount(self.output[routine], minlength=len(self.period))
        rows = np.flatnonzero((scores > 1)[self.output] & routine)
        if not len(rows):
            return routine
        cell = (self.period[self.output].astype(np.int32) + 1) * len(self.judges) + self.judge
        covered = np.bincount(cell[routine])[cell[rows]]
        block, output = columns.take(self.block, rows), self.output[rows]
        when = columns.times(block, "scored_at")
        earliest = np.full(len(self.period), NEVER)
        np.minimum.at(earliest, output, when)
        late = (when != NEVER) & (when - earliest[output] > _TOGETHER)
        unstated = ~columns.present(block, "purpose")
        rank, _ = columns.group(unstated, late, covered.max() - covered, self.judge[rows])
        best = np.full(len(self.period), rank.max())
        np.minimum.at(best, output, rank)
        chosen = np.empty(len(self.period), self.judge.dtype)
        chosen[output[rank == best[output]]] = self.judge[rows][rank == best[output]]
        routine[rows] = self.judge[rows] == chosen[output]
        return routine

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
            table = columns.put(table, column, columns.labels(codes[self.judge], distinct.tolist()))
        return columns.put(table, "criterion", columns.constant(self.name, len(table)))


def _order(judge: Ints, count: int, when: Ints, period: Ints, side: Bools) -> list[int]:
    """Order the judges that scored: by first score, by the first period they led, as they came."""
    width = int(period.max(initial=0)) + 2
    cell = judge.astype(np.int32) * width + period + 1
    scored = np.bincount(cell, minlength=count * width).reshape(count, width)
    covered = scored - np.bincount(cell[side], minlength=count * width).reshape(count, width)
    since = np.full(count, NEVER)
    np.minimum.at(since, judge, when)
    leads = (covered == covered.max(axis=0)) & (covered > 0)
    led = np.where(leads.any(axis=1), leads.argmax(axis=1), width)
    present = np.flatnonzero(scored.any(axis=1))
    timed = bool((since[present] != NEVER).all())
    return sorted(present.tolist(), key=lambda j: (since[j] * timed, led[j], since[j], j))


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
