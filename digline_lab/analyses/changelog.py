"""`changelog`: an entry for each change of judge, apart from any movement of the product."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Unpack

import numpy as np
import pandas as pd

from digline_lab import columns
from digline_lab.analyses.bridging import MEASURED, NOT_RESTATABLE
from digline_lab.analyses.changes import fields, summarise
from digline_lab.analyses.common import Options, prepare, sentence
from digline_lab.analyses.compare import compare
from digline_lab.analyses.offsets import Offsets, offsets
from digline_lab.analyses.restate import restate
from digline_lab.analyses.version_log import alias_notes, model_of, pinned
from digline_lab.columns import NEVER
from digline_lab.errors import NotComparableError
from digline_lab.history import History
from digline_lab.history.panel import Panel
from digline_lab.history.strata import By
from digline_lab.results import Result, count, joined, markdown_table, markdown_text
from digline_lab.stats.intervals import UNKNOWN

# Settings whose values are quoted. A prompt is only ever named.
_QUOTED = ("model", "resolved_model", "effort", "temperature", "max_tokens", "scale", "threshold")


_POOLED = (
    "These offsets cover every re-scored period together. Each period moves by its own mix of "
    "outputs, so its change below can differ."
)


@dataclass(frozen=True)
class Entry:
    """One change of judge.

    Attributes
    ----------
    since
        The date or period of the new judge's first routine score; empty if it has none.
    changed, effect, restatement
        A sentence each: what was edited, how the scores moved, and which periods were restated.
    offsets
        Per stratum; None where no offset can be measured.
    restated
        The earlier periods under the new judge, as `restate` displays them.
    product
        The product's movement across the change, under one judge; empty where it is unknown.
    """

    old: str
    new: str
    since: str
    changed: str
    effect: str
    offsets: Offsets | None
    restatement: str
    restated: pd.DataFrame
    product: str

    @property
    def title(self) -> str:
        return f"{self.old} to {self.new} ({self.since or 'not in routine use'})"


@dataclass(frozen=True, repr=False, eq=False)
class Changelog(Result):
    """One row per change, oldest first. `estimate`, `low` and `high` are the offset over all `n`
    outputs that both judges scored.

    Attributes
    ----------
    versions
        Each judge's `name`, `fingerprint`, `model`, `pinning` and `since`.
    """

    entries: tuple[Entry, ...]
    versions: pd.DataFrame
    criterion: str

    def shown(self) -> pd.DataFrame:
        return self.versions

    def to_markdown(self) -> str:
        """Return the log for a CHANGELOG file, newest change first. It quotes no prompt."""
        blocks = [
            f"# Judge changelog: {markdown_text(self.criterion)}",
            markdown_table(self.versions),
        ]
        for entry in reversed(self.entries):
            blocks += [
                f"## {markdown_text(entry.title)}",
                f"**What changed.** {markdown_text(entry.changed)}",
                f"**Effect on scores.** {markdown_text(entry.effect)}",
                markdown_table(entry.offsets.shown()) if entry.offsets else "",
                _POOLED if entry.offsets else "",
                f"**What was restated.** {markdown_text(entry.restatement)}",
                markdown_table(entry.restated),
            ]
        if moves := [f"- {markdown_text(e.product)}" for e in reversed(self.entries) if e.product]:
            blocks += ["## Product movement, apart from the judge", "\n".join(moves)]
        accounts = {_account(entry) for entry in self.entries}
        if notes := [f"- {markdown_text(note)}" for note in self.notes if note not in accounts]:
            blocks += ["## Notes", "\n".join(notes)]
        return "\n\n".join(filter(None, blocks)) + "\n"


def changelog(
    history: History, *, by: By = None, confidence: float = 0.95, **options: Unpack[Options]
) -> Changelog:
    """List the judge's versions, and for each change what was edited, the offsets per stratum
    and which periods were restated.

    Parameters
    ----------
    by
        The strata to give offsets for.
    **options
        See `Options`.

    Examples
    --------
    >>> import digline_lab as dl
    >>> dl.changelog(dl.example(), by="topic").entries[0].title
    'v4 to v5 (2026-10-01)'
    """
    history, panel = prepare(history, confidence, options)
    history.strata(panel, by)
    judges = panel.models
    versions = pd.DataFrame(
        {"name": v.label, "fingerprint": v.fingerprint, "model": model_of(v)}
        | {"pinning": pinned(model_of(v)), "since": _since(panel, j)}
        for j, v in ((j, panel.judges[j]) for j in judges)
    )
    entries, rows = [], []
    for before, new in pairwise(judges):
        # A candidate that was tried and never used is not what the next judge replaced.
        old = max((j for j in judges if j < new and panel.coverage[:, j].any()), default=before)
        entry, overall = _entry(history, panel, old, new, by, confidence, options)
        entries.append(entry)
        texts = {name: text for name, text in vars(entry).items() if isinstance(text, str)}
        rows.append(texts | overall)
    names = ["since", "old", "new", "changed", "n", "estimate", "low", "high", "restatement"]
    finding = f"{panel.label(judges[0])} is the only judge, and has not changed."
    if entries:
        times = "once" if len(entries) == 1 else f"{len(entries):,} times, last"
        finding = f"The judge changed {times} from {entries[-1].title}."
    notes = (*map(_account, entries), *alias_notes(versions), *panel.notes)
    table = pd.DataFrame(rows, columns=names)
    return Changelog(finding, table, notes, tuple(entries), versions, panel.criterion)


def _account(entry: Entry) -> str:
    return f"{entry.title}. {entry.changed} {entry.effect} {entry.restatement}"


def _since(panel: Panel, judge: int) -> str:
    if not len(periods := np.flatnonzero(panel.coverage[:, judge])):
        return ""
    period, first = panel.periods[periods[0]], panel.output[panel.rows(periods[0], judge)]
    when = columns.times(panel.outputs, "scored_at")[first].min()
    if when == NEVER:
        return period.label
    return f"{pd.Timestamp(when, unit='us', tz='UTC').tz_convert(panel.calendar.tz):%Y-%m-%d}"


def _entry(
    history: History,
    panel: Panel,
    old: int,
    new: int,
    by: By,
    confidence: float,
    options: Options,
) -> tuple[Entry, dict[str, float]]:
    pair = panel.judges[old].fingerprint, panel.judges[new].fingerprint
    try:
        found = offsets(history, *pair, by=by, confidence=confidence, **options)
        whole = offsets(history, *pair, confidence=confidence, **options).table.iloc[0]
        effect, overall = found.finding, whole[["n", "estimate", "low", "high"]].to_dict()
    except NotComparableError as error:
        found, effect, overall = None, f"Not measured: {error}", {"n": 0, **vars(UNKNOWN)}
    restated = restate(history, pair[1], by=by, confidence=confidence, **options)
    earlier = panel.coverage[:, :new].any(axis=1) & (restated.table["basis"] != MEASURED)
    entry = Entry(
        panel.label(old),
        panel.label(new),
        _since(panel, new),
        _changed(panel, old, new),
        effect,
        found,
        _restatement(restated.table[earlier]),
        restated.shown()[earlier].reset_index(drop=True),
        _product(history, panel, new, by, confidence, options),
    )
    return entry, overall | {"n": int(overall["n"])}


def _changed(panel: Panel, old: int, new: int) -> str:
    pair = panel.judges[old], panel.judges[new]
    values = "".join(
        f" Its {name.replace('_', ' ')} was {was}, and is {now}."
        for name, status, was, now in fields(*pair)
        if status == "different" and name in _QUOTED
    )
    summary = summarise(*pair).removeprefix(": ") or "the rows record only the judges' labels"
    return f"{sentence(summary.replace('_', ' '))}.{values}"


def _restatement(periods: pd.DataFrame) -> str:
    if (periods["basis"] == NOT_RESTATABLE).all():
        return "Nothing was restated, and the series breaks here."
    clauses = [
        f"{joined(list(names)) if len(names) <= 4 else count(len(names), 'period')} "
        f"{'is' if len(names) == 1 else 'are'} {basis}"
        for basis, names in periods.groupby("basis", sort=False)["period"]
    ]
    return "; ".join(clauses) + "."


def _product(
    history: History, panel: Panel, new: int, by: By, confidence: float, options: Options
) -> str:
    first = next((p for p in range(len(panel.periods)) if panel.reporter(p) == new), 0)
    with suppress(NotComparableError):
        if first:
            labels = panel.periods[first - 1].label, panel.periods[first].label
            split = compare(history, *labels, by=by, confidence=confidence, **options)
            change = split.units.stated(split.product, confidence)
            return f"From {labels[0]} to {labels[1]}, under one judge, the product moved {change}."
    return ""
