"""`canary`: whether a judge's verdicts on frozen items moved while its configuration did not."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pandas as pd

from digline_lab.analyses.arguments import checked_history, whole_number
from digline_lab.analyses.canary_watch import OUTAGE, Watched
from digline_lab.analyses.nights import nights
from digline_lab.analyses.sentences import about, sentence
from digline_lab.errors import ArgumentError, listing
from digline_lab.history import History
from digline_lab.history.criteria import Criterion
from digline_lab.queries.raters import watched_criteria
from digline_lab.results import Pictured, count, percent
from digline_lab.stats.intervals import z_value

_NIGHTS_SHOWN = 14


@dataclass(frozen=True, repr=False, eq=False)
class Canary(Pictured):
    """One row per `night` and configured `judge`, oldest first.

    `alert` is true while verdicts stand apart from the reference, or the judge has stopped
    scoring some items; `cause` then says how.
    `status` is ``reference``, ``quiet``, ``drift`` or ``outage``. Of `n` verdicts, `moved` differ
    from their reference (`up` and `down`), by `shift` on average; `noise` would do so by chance.
    `evidence` is the base-10 logarithm of the test's e-value.

    Attributes
    ----------
    items
        The items that differ from their reference on the last night that was not an outage.
    """

    items: pd.DataFrame

    @property
    def status(self) -> str:
        """The status of the last night."""
        return str(self.table["status"].iloc[-1])

    def shown(self) -> pd.DataFrame:
        rows = self.table
        turns = rows["status"] != rows.groupby("fingerprint")["status"].shift()
        rows = rows[turns | (rows.index >= len(rows) - _NIGHTS_SHOWN)].tail(2 * _NIGHTS_SHOWN)
        shown = rows[["night", "judge", "status", "n", "unscored", "up", "down"]]
        return shown.assign(night=rows["night"].dt.strftime("%Y-%m-%d"))


def canary(
    history: History,
    *,
    criterion: str | None = None,
    confidence: float = 0.95,
    reference: int = 14,
    since: Any = None,
) -> Canary:
    """Watch a judge's nightly verdicts on frozen items for drift that no fingerprint shows.

    It reads the rows whose purpose is ``canary``, and digline's calibration cases. Each
    configured fingerprint has its own reference; another resolved model does not reset it. The
    test is exact for any noise where items are judged independently and afresh, and it learns
    from the reference how far they move together. Items that the judge stops scoring also raise
    an alert, and so does a calibration case that leaves its declared band.

    Parameters
    ----------
    confidence
        The share of years of nightly runs, at least, that pass without a false alarm.
    reference
        How many of a fingerprint's first nights give the reference and the noise floor. Those
        nights are tested too, each against the ones before it.
    since
        Ignore the nights before this date, to accept a drift and begin a new reference.

    Examples
    --------
    >>> import digline_lab as dl
    >>> dl.canary(dl.example("digline")).to_pandas().alert.any()
    np.False_
    """
    z_value(confidence)
    reference = whole_number("reference", reference, 2)
    scores = _watched(history, criterion)
    meaning = history.meaning(scores.name)
    watched = [
        Watched.of(
            one,
            reference=reference,
            yearly_rate=1 - confidence,
            lower_is_better=meaning.lower_is_better,
        )
        for one in nights(history, scores, checked_since(since))
    ]
    if not watched:
        raise ArgumentError(f"The canary has no night since {since}.")
    watched.sort(key=lambda one: one.nights.order[-1])
    table = pd.concat([one.table() for one in watched]).sort_index(kind="stable")
    table = table.reset_index(drop=True)
    notes = [note for one in watched[-3:] for note in one.notes()]
    if len(watched) > 1:
        notes.append(
            "Each configuration and set of items has its own reference, so an edit to the judge "
            "raises no alert. offsets() measures an edit."
        )
    if any(one.nights.stand_in for one in watched):
        notes.append("A stand-in, not a provider, gave canary verdicts.")
    notes.append(f"The test raises a false alarm in at most {percent(1 - confidence)} of years.")
    return Canary(
        finding=_finding(table, about(meaning)),
        table=table,
        notes=tuple(dict.fromkeys(notes)),
        items=watched[-1].moved_items(),
    )


def _watched(history: History, criterion: str | None) -> Criterion:
    names = watched_criteria(checked_history(history))
    if not names:
        raise ArgumentError(
            "The history has no canary rows. Begin with freeze_canary(), or load nightly scores "
            "of fixed items with purpose='canary'."
        )
    scores = history.criterion(names[0] if criterion is None and len(names) == 1 else criterion)
    if scores.name not in names:
        raise ArgumentError(f"{scores.name!r} has no canary rows. These do: {listing(names)}.")
    return scores


def checked_since(since: Any) -> pd.Timestamp | None:
    if since is None:
        return None
    date = pd.to_datetime(str(since)[:10], format="%Y-%m-%d", errors="coerce")
    if pd.isna(date):
        raise ArgumentError(f"since is a date such as '2026-11-03'; got {since!r}.")
    return date


def _finding(table: pd.DataFrame, opening: str) -> str:
    last = table.iloc[-1]
    own = table[table["fingerprint"] == last["fingerprint"]]
    ran, judge, day = own[own["status"] != OUTAGE], last["judge"], f"{last['night']:%Y-%m-%d}"
    standing = ran[ran["alert"][::-1].cummin()[::-1]]
    drifted = ""
    if len(standing):
        drifted = (
            f"{judge} has drifted since {standing['night'].iloc[0]:%Y-%m-%d} under an unchanged "
            f"configuration: {standing['cause'].iloc[-1]}"
        )
    if last["status"] == OUTAGE:
        scored = f"{last['n']} of {count(last['n'] + last['unscored'], 'item')} scored"
        return sentence(f"{opening}an outage on {day}, with {scored}{drifted and '; '}{drifted}.")
    if drifted:
        return f"{opening}{drifted}."
    if len(alerts := table[table["alert"]]):
        return sentence(
            f"{opening}no alert stands for {judge} on {day}, but verdicts had moved on "
            f"{count(len(alerts), 'earlier night')}, last on {alerts['night'].iloc[-1]:%Y-%m-%d}: "
            f"{alerts['cause'].iloc[-1]}."
        )
    so_far = f"{count(len(ran), 'night')} up to {day}"
    text = f"{judge} has {so_far}: no alert, but too few to tell"
    if len(ran) >= 4:
        floor = "" if pd.isna(last["noise"]) else f" (noise floor {last['noise']:.1f})"
        text = (
            f"{judge} shows no drift in {so_far}, when {last['moved']} of "
            f"{count(last['n'], 'verdict')} differed from the reference{floor}"
        )
    if last["unscored"]:
        text += f"; {count(last['unscored'], 'item')} got no verdict"
    return f"{opening}{text}."
