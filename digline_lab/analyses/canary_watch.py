"""One canary's nights, with what the tests made of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from digline_lab.analyses.nights import Nights
from digline_lab.columns import Bools, Floats
from digline_lab.results import Units, count, joined
from digline_lab.stats import drift
from digline_lab.stats.refusals import refused

REFERENCE, QUIET, DRIFT, OUTAGE = "reference", "quiet", "drift", "outage"
_RESOLUTION = 0.05  # of the scale: a finer difference is not counted as a moved verdict
_RETIRED = 0.1  # a smaller share of the items that is no longer asked was taken out of the set


@dataclass(frozen=True)
class Watched:
    """One canary's nights, with what the test made of them.

    Attributes
    ----------
    base
        Marks the nights of the reference.
    usual
        Each item's median verdict on those nights.
    strayed
        Marks calibration cases outside a band that they began in.
    refused
        Marks the items that the judge has stopped scoring.
    lower_is_better
        None where that is not known, and a judge is called neither lenient nor strict.
    """

    nights: Nights
    outage: Bools
    base: Bools
    usual: Floats
    evidence: Floats
    alert: Bools
    strayed: Bools
    refused: Bools
    wobbles: bool
    lower_is_better: bool | None

    @classmethod
    def of(
        cls, nights: Nights, *, reference: int, yearly_rate: float, lower_is_better: bool | None
    ) -> Watched:
        scored = ~np.isnan(nights.verdicts)
        due = np.maximum.accumulate(nights.asked.sum(axis=1))
        outage = scored.sum(axis=1) * 2 < due
        ran = np.flatnonzero(~outage)
        evidence, alert = np.full(len(outage), np.nan), np.zeros(len(outage), bool)
        base, lost, wobbles = alert.copy(), np.zeros(scored.shape, bool), False
        if len(ran):
            fine = _RESOLUTION * (nights.scale[1] - nights.scale[0])
            watch = drift.watch(nights.verdicts[ran], reference, yearly_rate, fine)
            evidence[ran], alert[ran], wobbles = (
                watch.evidence / np.log(10),
                watch.alert,
                watch.wobbles,
            )
            base[ran[: watch.reference]] = True
            retired = ~nights.asked & (nights.asked.sum(axis=1) > (1 - _RETIRED) * due)[:, None]
            lost[ran] = refused((scored | retired)[ran], reference, yearly_rate)
        strayed = nights.outside & np.logical_or.accumulate(scored & ~nights.outside, axis=0)
        alert |= strayed.any(axis=1) | lost.any(axis=1)
        base &= ~np.logical_or.accumulate(alert)
        usual = pd.DataFrame(nights.verdicts[base]).quantile(0.5, interpolation="lower")
        return cls(
            nights=nights,
            outage=outage & ~alert,
            base=base,
            usual=usual.to_numpy(),
            evidence=evidence,
            alert=alert,
            strayed=strayed,
            refused=lost,
            wobbles=wobbles,
            lower_is_better=lower_is_better,
        )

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
        if (lost := self.refused[night]).any():
            text = f"the judge has stopped scoring {lost.sum()} of {count(len(lost), 'item')}"
            theirs, others = (pd.Series(self.usual[part]).mean() for part in (lost, ~lost))
            return f"{text} (they averaged {theirs:.2f}, and the others {others:.2f})"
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
        elif self.lower_is_better is None:
            how = f"the judge scores {'higher' if row['shift'] > 0 else 'lower'}"
        else:
            kinder = (row["shift"] > 0) != self.lower_is_better
            how = "the judge is more lenient" if kinder else "the judge is stricter"
        shift = Units("mean score", self.nights.scale).change(row["shift"])
        return f"{how} ({row['up']} of {row['n']} verdicts up, {row['down']} down, mean {shift})"

    def moved_items(self) -> pd.DataFrame:
        night = len(self.outage) - 1 - int(self.outage[::-1].argmin())
        table = pd.DataFrame({"item_id": self.nights.items, "reference": self.usual}).assign(
            score=self.nights.verdicts[night]
        )
        moved = (self.direction[night] != 0) | self.strayed[night] | self.refused[night]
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
        if self.wobbles:
            notes.append(
                f"Under {nights.judge} the items move together from night to night. An alert takes "
                "a movement beyond that."
            )
        if (size := int(nights.asked.any(axis=0).sum())) < 20:
            notes.append(f"With only {count(size, 'item')}, a quiet canary rules out little.")
        return notes
