"""`restate`: every period on one judge's scale."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from digline_lab import columns
from digline_lab.analyses.bridging import ESTIMATED, MEASURED, NOT_RESTATABLE, Restated, Restater
from digline_lab.analyses.common import Options, during, prepare, subject
from digline_lab.analyses.mix import at_mix, mix_weights, reference_mix
from digline_lab.analyses.routes import routes
from digline_lab.analyses.series import Series, cautions, series
from digline_lab.columns import Floats
from digline_lab.history import History
from digline_lab.history.strata import By, Strata, within_periods
from digline_lab.periods import UNDATED
from digline_lab.results import Pictured, Units, count, joined, percent
from digline_lab.stats.intervals import UNKNOWN, Estimate, mean_interval


@dataclass(frozen=True, repr=False, eq=False)
class Restatement(Pictured):
    """One row per period, on the scale of the judge `to`.

    `low` and `high` bound the period's true quality, its outputs being a sample of traffic.
    `rescore_low` and `rescore_high` bound where re-scoring every stored output would land.
    `reported` is the mean under `reported_by`; `reason` says why a period is not restatable.

    Attributes
    ----------
    reported
        The series as it was reported.
    """

    to: str
    units: Units
    reported: Series
    confidence: float

    def shown(self) -> pd.DataFrame:
        rows, units = self.table, self.units
        theirs = [self.reported.units[judge] for judge in rows["reported_by"]]
        return pd.DataFrame(
            {
                "period": rows["period"] + np.where(rows["partial"], " (partial)", ""),
                "reported": list(map(Units.level, theirs, rows["reported"])),
                "by": rows["reported_by"],
                f"under {self.to}": list(map(units.level, rows["estimate"])),
                percent(self.confidence): list(map(units.levels, rows["low"], rows["high"])),
                "basis": rows["basis"],
                "n": rows["n"],
                "re-scored": rows["rescored"],
            }
        )


def restate(
    history: History,
    to: str | None = None,
    *,
    by: By = None,
    mix: str | None = None,
    confidence: float = 0.95,
    **options: Unpack[Options],
) -> Restatement:
    """Put each period on one judge's scale, by that period's own mix of outputs.

    An output counts with the judge's own score where there is one. The others are predicted from
    their old score and stratum by the re-scored outputs, assumed to be drawn at random within
    period, stratum and old score. Periods share information as far as their offsets agree.

    Parameters
    ----------
    to
        The judge, by name or fingerprint. By default the newest.
    by
        The strata that the judge change may affect differently. Those that the re-score set was
        drawn by are always used.
    mix
        Hold the strata at their shares in this period (or ``"first"``, ``"last"``, ``"all"``).
    **options
        See `Options`.

    Examples
    --------
    >>> import digline_lab as dl
    >>> dl.restate(dl.example(), to="v5", by="topic").to_pandas().basis.tolist()
    ['estimated', 'estimated', 're-scored', 'measured']
    """
    history, panel = prepare(history, confidence, options)
    target = panel.newest if to is None else panel.find_judge(to)
    restater, strata = (
        Restater(history, panel, target, by),
        history.strata(panel, within_periods(by)),
    )
    shares = None if mix is None else reference_mix(panel, strata, mix)
    reported = series(history, by=by if mix else None, mix=mix, confidence=confidence, **options)
    main = reported.table[reported.table["reported"]].to_dict("records")

    def one(period: int, row: dict[str, Any]) -> tuple[dict[str, Any], tuple[str, ...]]:
        restated = restater.restate(period)
        return _row(restated, row, strata, shares, confidence), restated.notes

    # Many short periods spend their time in Python, where threads only get in each other's way.
    size = len(panel.value) if len(main) <= 12 else 0
    found = columns.in_parallel(one, range(len(main)), main, rows=size)
    table = pd.DataFrame([row for row, _ in found])
    notes = [note for _, theirs in found for note in theirs]
    name, units = panel.label(target), panel.units(target)
    refused = table[table["basis"] == NOT_RESTATABLE].groupby("reason", sort=False)["period"]
    notes = (
        notes if len(notes) <= 8 else [*notes[:7], f"{len(notes) - 7} more periods are like these."]
    )
    notes = [f"Not restatable: {joined(list(p))}, because {why}." for why, p in refused][:8] + notes
    if refused.ngroups:
        notes.append(f"To settle it, draw outputs with rescore_set() and score them with {name}.")
    if (table["basis"] == ESTIMATED).any():
        notes += [*_instability(restater), *restater.selection.notes]
    notes += [
        f"{panel.label(old)} had another scale or anchor, so its periods rest on {name}'s own "
        "scores and take no offset."
        for old in np.flatnonzero(panel.coverage.any(axis=0)).tolist()
        if not panel.comparable(old, target)
    ]
    if shares is not None:
        notes.append(f"The shares of {joined(list(strata.names))} are fixed at those of {mix}.")
    notes += cautions(
        panel, table[table["basis"] != NOT_RESTATABLE].assign(judge=name), {name: units}
    )
    finding = _finding(table, f"Under {name}, {subject(panel, target)}", units)
    return Restatement(finding, table, tuple(notes), name, units, reported, confidence)


def _row(
    restated: Restated,
    reported: dict[str, Any],
    strata: Strata,
    shares: Floats | None,
    confidence: float,
) -> dict[str, Any]:
    basis, reason = restated.basis, restated.reason
    if basis == MEASURED:
        slide = Estimate(reported["estimate"], reported["low"], reported["high"])
        full = Estimate.exact(slide.estimate)
    elif shares is None or basis == NOT_RESTATABLE:
        slide, full = restated.intervals(confidence)
    else:
        slide, full, absent = _at_mix(restated, strata, shares, confidence)
        basis, reason = (NOT_RESTATABLE, f"it lacks {absent}") if absent else (basis, reason)
    worst = restated.worst_case(slide.estimate)
    return {
        "period": reported["period"],
        "reported": reported["estimate"],
        **vars(slide),
        "rescore_low": full.low,
        "rescore_high": full.high,
        "basis": basis,
        "reason": reason,
        "reported_by": reported["judge"],
        "n": len(restated.positions),
        "rescored": restated.rescored,
        "unscored": restated.unscored,
        "worst_low": worst.low,
        "worst_high": worst.high,
        "partial": reported["partial"],
    }


def _at_mix(
    restated: Restated, strata: Strata, shares: Floats, confidence: float
) -> tuple[Estimate, Estimate, str]:
    panel, positions = restated.panel, restated.positions
    sample, absent = at_mix(panel, restated.to, positions, restated.values, strata, shares)
    if absent:
        return UNKNOWN, UNKNOWN, absent
    weights, _ = mix_weights(strata.code[positions[restated.scored]], strata, shares)
    sample = replace(sample, hidden=restated.sample(weights=weights).hidden)
    traffic, error = mean_interval(sample, confidence), restated.error(confidence, weights)
    return (traffic + error).clip(*sample.scale), Estimate.exact(traffic.estimate) + error, ""


def _instability(restater: Restater) -> list[str]:
    panel = restater.panel
    return [
        f"The offsets from {panel.label(old)} to {panel.label(route.judges[1])} differ between "
        "periods, so each period leans on its own re-scored outputs and its interval is wider."
        for old in np.flatnonzero(panel.coverage.any(axis=0)).tolist()
        if old != restater.to
        for route in routes(restater.grid, old, restater.to)[:1]
        if route.stability == "unstable"
    ]


def _finding(table: pd.DataFrame, opening: str, units: Units) -> str:
    known = table[table["estimate"].notna()]
    if not len(known):
        return f"{opening} is not known for any period."
    first, last = known.iloc[0], known.iloc[-1]
    text = f"{opening} was {units.level(first['estimate'])}{during(first['period'])}"
    if len(known) > 1:
        text += f" and {units.level(last['estimate'])} in {last['period']}"
    clauses = []
    for basis in (ESTIMATED, NOT_RESTATABLE):
        if periods := table["period"][table["basis"] == basis].tolist():
            named = joined(periods) if len(periods) <= 3 else count(len(periods), "period")
            named = "this" if named == UNDATED else named
            clauses.append(f"{named} {'is' if len(periods) == 1 else 'are'} {basis}")
    return "; ".join([text, *clauses]) + "."
