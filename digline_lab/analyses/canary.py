"""`canary`: whether a judge's verdicts on frozen items moved while its configuration did not."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from digline_lab.analyses.arguments import checked_history, whole_number
from digline_lab.analyses.nights import Nights, nights
from digline_lab.columns import Bools, Floats
from digline_lab.errors import ArgumentError, listing
from digline_lab.history import History
from digline_lab.history.criteria import Criterion
from digline_lab.queries.raters import watched_criteria
from digline_lab.results import Pictured, Units, count, joined, percent
from digline_lab.stats import drift
from digline_lab.stats.intervals import z_value

REFERENCE, QUIET, DRIFT, OUTAGE = "reference", "quiet", "drift", "outage"
_RESOLUTION = 0.05  # of the scale: a finer difference is not counted as a moved verdict
_NIGHTS_SHOWN = 14


@dataclass(frozen=True, repr=False, eq=False)
class Canary(Pictured):
    """One row per `night` and configured `judge`, oldest first.

    `alert` is true while verdicts stand apart from the reference, and `cause` then says how.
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
    test is exact for any noise, provided that items are judged independently and afresh. A
    calibration case also raises an alert by leaving its declared band.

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
    found = nights(history, scores, checked_since(since))
    if not found:
        raise ArgumentError(f"The canary has no night since {since}.")
    watched = [_Watched.of(one, reference, 1 - confidence) for one in found]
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
    return Canary(_finding(table), table, tuple(dict.fromkeys(notes)), watched[-1].moved_items())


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


@dataclass(frozen=True)
class _Watched:
    """One canary's nights, with what the test made of them.

    Attributes
    ----------
    base
        Marks the nights of the reference.
    usual
        Each item's median verdict on those nights.
    strayed
        Marks calibration cases outside a band that they began in.
    """

    nights: Nights
    outage: Bools
    base: Bools
    usual: Floats
    evidence: Floats
    alert: Bools
    strayed: Bools

    @classmethod
    def of(cls, nights: Nights, reference: int, yearly_rate: float) -> _Watched:
        scored = ~np.isnan(nights.verdicts)
        due = np.maximum.accumulate(nights.asked.sum(axis=1))
        outage = scored.sum(axis=1) * 2 < due
        ran = np.flatnonzero(~outage)
        evidence, alert = np.full(len(outage), np.nan), np.zeros(len(outage), bool)
        base = alert.copy()
        if len(ran):
            fine = _RESOLUTION * (nights.scale[1] - nights.scale[0])
            found = drift.watch(nights.verdicts[ran], reference, yearly_rate, fine)
            evidence[ran], alert[ran] = found.evidence / np.log(10), found.alert
            base[ran[: found.reference]] = True
        strayed = nights.outside & np.logical_or.accumulate(scored & ~nights.outside, axis=0)
        alert |= strayed.any(axis=1)
        outage &= ~alert
        base &= ~np.logical_or.accumulate(alert)
        usual = pd.DataFrame(nights.verdicts[base]).quantile(0.5, interpolation="lower")
        return cls(nights, outage, base, usual.to_numpy(), evidence, alert, strayed)

    @property
    def change(self) -> Floats:
        return self.nights.verdicts - self.usual

    @property
    def direction(self) -> Floats:
        """1 where a verdict rose and -1 where it fell."""
        low, high = self.nights.scale
        change = np.nan_to_num(self.change)
        return np.sign(change) * (np.abs(change) >= min(_RESOLUTION * (high - low), 1) - 1e-9)

    def table(self) -> pd.DataFrame:
        nights, direction = self.nights, self.direction
        n = (~np.isnan(nights.verdicts)).sum(axis=1)
        up, down = (direction > 0).sum(axis=1), (direction < 0).sum(axis=1)
        floor = (up + down)[self.base].sum() / n[self.base].sum() if self.base.sum() > 1 else np.nan
        table = pd.DataFrame(
            {
                "night": nights.dates,
                "alert": self.alert,
                "cause": "",
                "status": np.select(
                    [self.alert, self.outage, self.base], [DRIFT, OUTAGE, REFERENCE], QUIET
                ),
                "judge": nights.judge,
                "fingerprint": nights.fingerprint,
                "model": nights.models,
                "n": n,
                "unscored": np.maximum.accumulate(nights.asked.sum(axis=1)) - n,
                "moved": up + down,
                "up": up,
                "down": down,
                "noise": floor * n,
                "shift": pd.DataFrame(self.change).mean(axis=1).to_numpy(),
                "evidence": self.evidence,
            }
        )
        for night, row in table[self.alert].iterrows():
            table.loc[night, "cause"] = "; ".join(
                [*self._new_model(night), self._symptom(night, row)]
            )
        return table.set_index(nights.order)

    def _new_model(self, night: int) -> list[str]:
        models = self.nights.models
        was = next((m for m, base in zip(models, self.base, strict=True) if base and m), "")
        changed = was and models[night] and models[night] != was
        return [f"the resolved model changed from {was} to {models[night]}"] if changed else []

    def _symptom(self, night: int, row: pd.Series) -> str:
        if strays := [self.nights.items[i] for i in np.flatnonzero(self.strayed[night])]:
            return f"calibration outside the declared band ({joined(strays, 3)})"
        both = ~np.isnan(self.change[night])
        now, usual = self.nights.verdicts[night, both], self.usual[both]
        inner, was_inner = ((~np.isin(v, self.nights.scale)).sum() for v in (now, usual))
        if both.any() and now.std() < usual.std() / 3:
            how = f"the scale collapsed toward {np.median(now):g}"
        elif was_inner >= 5 and inner < was_inner / 4:
            how = "the scale collapsed to its two ends"
        elif (
            min(row["up"], row["down"]) * 2 > max(row["up"], row["down"])
            and abs(row["shift"]) < np.abs(now - usual).mean() / 3
        ):
            how = "verdicts moved both ways, which the mean hides"
        else:
            how = "the judge is more lenient" if row["shift"] > 0 else "the judge is stricter"
        shift = Units("mean score", self.nights.scale).change(row["shift"])
        return f"{how} ({row['up']} of {row['n']} verdicts up, {row['down']} down, mean {shift})"

    def moved_items(self) -> pd.DataFrame:
        night = len(self.outage) - 1 - int(self.outage[::-1].argmin())
        table = pd.DataFrame({"item_id": self.nights.items, "reference": self.usual}).assign(
            score=self.nights.verdicts[night]
        )
        moved = (self.direction[night] != 0) | self.strayed[night]
        return table[moved].sort_values("item_id", ignore_index=True)

    def notes(self) -> list[str]:
        nights, notes = self.nights, []
        days = nights.dates.strftime("%Y-%m-%d")
        if self.outage.any():
            notes.append(
                f"Fewer than half of the items were scored on {joined(list(days[self.outage]), 4)}"
                ": an outage, which is neither drift nor a quiet night."
            )
        quiet = [n for n in np.flatnonzero(~self.outage).tolist() if self._new_model(n)]
        if quiet and not self.alert[quiet].any():
            notes.append(
                f"On {days[quiet[0]]} {self._new_model(quiet[0])[0]}, and the canary's verdicts "
                "show no movement."
            )
        if (never := nights.outside[-1] & ~self.strayed[-1]).any():
            notes.append(
                f"Never inside the declared band under {nights.judge}: "
                f"{joined([nights.items[i] for i in np.flatnonzero(never)], 3)}. That is no "
                "drift; check the judge's scale."
            )
        if self.base.any() and (late := int((nights.asked[-1] & np.isnan(self.usual)).sum())):
            notes.append(f"Not watched, for want of a reference verdict: {count(late, 'item')}.")
        if (size := int(nights.asked.any(axis=0).sum())) < 20:
            notes.append(f"With only {count(size, 'item')}, a quiet canary rules out little.")
        return notes


def _finding(table: pd.DataFrame) -> str:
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
        return f"An outage on {day}, with {scored}{drifted and '; '}{drifted}."
    if drifted:
        return f"{drifted}."
    if len(alerts := table[table["alert"]]):
        return (
            f"No alert stands for {judge} on {day}, but verdicts had moved on "
            f"{count(len(alerts), 'earlier night')}, last on {alerts['night'].iloc[-1]:%Y-%m-%d}: "
            f"{alerts['cause'].iloc[-1]}."
        )
    if len(ran) < 4:
        return f"{judge} has {count(len(ran), 'night')} up to {day}: no alert, but too few to tell."
    return (
        f"{judge} shows no drift in {count(len(ran), 'night')} up to {day}, when "
        f"{last['moved']} of {count(last['n'], 'verdict')} differed from the reference"
        + ("." if pd.isna(last["noise"]) else f" (noise floor {last['noise']:.1f}).")
    )
