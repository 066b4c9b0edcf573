"""`series`: each period as it was reported, one segment per judge."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Unpack

import numpy as np
import pandas as pd

from digline_lab.analyses.changes import summarise
from digline_lab.analyses.common import (
    Options,
    during,
    moved,
    prepare,
    sentence,
    subject,
    worst_case,
)
from digline_lab.analyses.mix import at_mix, reference_mix
from digline_lab.columns import Floats, Ints
from digline_lab.history import History
from digline_lab.history.panel import Panel
from digline_lab.history.strata import By, Strata, within_periods
from digline_lab.results import Pictured, Units, count, joined, percent
from digline_lab.stats.intervals import difference, mean_interval


@dataclass(frozen=True, repr=False, eq=False)
class Series(Pictured):
    """One row per period and judge (and stratum).

    `worst_low` and `worst_high` are where the mean would lie if every unscored output deserved
    the bottom or the top of the scale. `reported` marks each period's main judge.

    Attributes
    ----------
    periods
        Every period's label, in order.
    units
        By judge, oldest first.
    """

    criterion: str
    by: tuple[str, ...]
    periods: tuple[str, ...]
    units: dict[str, Units]
    confidence: float

    def shown(self) -> pd.DataFrame:
        rows = self.table
        units = [self.units[judge] for judge in rows["judge"]]
        shown = rows.loc[:, "period":"unscored"].assign(
            period=rows["period"] + np.where(rows["partial"], " (partial)", ""),
            estimate=list(map(Units.level, units, rows["estimate"])),
        )
        shown[percent(self.confidence)] = list(map(Units.levels, units, rows["low"], rows["high"]))
        return shown


def series(
    history: History,
    *,
    by: By = None,
    mix: str | None = None,
    confidence: float = 0.95,
    **options: Unpack[Options],
) -> Series:
    """Return each period's mean under each judge that routinely scored it, with intervals.

    Scores of different judges are never blended or subtracted, and a judge that scored only a
    sample of a period has no point there.

    Parameters
    ----------
    by
        Give each stratum its own series.
    mix
        With `by`: one series instead, with the strata held at their shares in this period (or
        ``"first"``, ``"last"``, ``"all"``), so that easier traffic cannot raise it.
    **options
        See `Options`.

    Examples
    --------
    >>> import digline_lab as dl
    >>> dl.series(dl.example()).to_pandas().judge.tolist()
    ['v4', 'v4', 'v4', 'v5']
    """
    history, panel = prepare(history, confidence, options)
    strata = history.strata(panel, within_periods(by))
    shares = None if mix is None else reference_mix(panel, strata, mix)
    rows, codes, notes = [], [], []
    for period, judge, positions, values in _points(panel):
        if shares is not None or not strata.names:
            row = point(panel, period, judge, positions, values, confidence)
            if shares is not None:
                sample, absent = at_mix(panel, judge, positions, values, strata, shares)
                row |= vars(mean_interval(sample, confidence))
                if absent:
                    notes.append(f"{row['period']} has no fixed-mix value: it lacks {absent}.")
            rows.append(row)
            continue
        for stratum, at in strata.divide(positions):
            rows.append(point(panel, period, judge, positions[at], values[at], confidence))
            codes.append(stratum)
    table = pd.DataFrame(rows)
    if codes:
        table = strata.table(codes, table, at=1)
    if shares is not None:
        notes.append(f"The shares of {joined(list(strata.names))} are fixed at those of {mix}.")
    units = {panel.label(j): panel.units(j) for j in range(len(panel.judges))}
    units = {judge: unit for judge, unit in units.items() if judge in set(table["judge"])}
    notes += _boundaries(panel) + cautions(panel, table, units)
    return Series(
        _finding(panel, strata, shares, confidence),
        table,
        tuple(notes),
        panel.criterion,
        tuple(table.columns[1 : 1 + len(strata.names)]) if codes else (),
        tuple(period.label for period in panel.periods),
        units,
        confidence,
    )


def _points(panel: Panel) -> Iterator[tuple[int, int, Ints, Floats]]:
    """Yield each period's routine judges, and any other that scored all of it as a matter of
    course, with their outputs and values."""
    parallel = panel.others.where(~panel.others.labelled)
    extra = panel.tally(panel.period_of(parallel.position), parallel.judge)
    complete = (extra > 0) & (extra + panel.coverage == np.diff(panel.starts)[:, None])
    complete[range(len(extra)), list(map(panel.reporter, range(len(extra))))] = False
    for period, judge in np.argwhere((panel.coverage > 0) | complete).tolist():
        if complete[period, judge]:
            positions = panel.positions(period)
            yield period, judge, positions, panel.scores(judge, positions)[0]
        else:
            positions = panel.positions(period, judge)
            yield period, judge, positions, panel.value[positions]


def point(
    panel: Panel, period: int, judge: int, positions: Ints, values: Floats, confidence: float
) -> dict[str, Any]:
    """Describe one judge's scores of some outputs of a period."""
    sample = panel.sample(judge, positions, values)
    unscored = len(positions) - len(sample.values)
    worst = worst_case(sample.mean, unscored / len(positions), sample.scale)
    return {
        "period": panel.periods[period].label,
        "judge": panel.label(judge),
        "n": len(sample.values),
        "unscored": unscored,
        **vars(mean_interval(sample, confidence)),
        "worst_low": worst.low,
        "worst_high": worst.high,
        "partial": panel.periods[period].partial,
        "reported": judge == panel.reporter(period),
        "fingerprint": panel.judges[judge].fingerprint,
    }


def _finding(panel: Panel, strata: Strata, shares: Floats | None, confidence: float) -> str:
    last = len(panel.periods) - 1
    judge = panel.reporter(last)
    units, name = panel.units(judge), panel.label(judge)
    samples = []
    for period in (last, last - 1)[: 1 + (last > 0 and panel.coverage[last - 1, judge] > 0)]:
        positions = panel.positions(period, judge)
        sample = panel.sample(judge, positions)
        if shares is not None:
            sample = at_mix(panel, judge, positions, panel.value[positions], strata, shares)[0]
        samples.append((sample, 1 - len(sample.values) / len(positions)))
    now, label = samples[0][0], panel.periods[last].label
    what = sentence(subject(panel, judge))
    if not len(now.values):
        return f"{label} has no value under {name}."
    opening = f"{what} was {units.level(now.mean)}{during(label)} under {name}"
    if last == 0:
        interval = mean_interval(now, confidence)
        return f"{opening} ({percent(confidence)}: {units.levels(interval.low, interval.high)})."
    earlier = panel.periods[last - 1].label
    if len(samples) == 1:
        other = panel.label(panel.reporter(last - 1))
        return f"{opening}; {earlier} was scored by another judge, {other}, and does not compare."
    change = difference(samples[1][0], now, confidence)
    if not change.excludes_zero:
        return f"{opening}, with no detectable change from {earlier}."
    after, before = (worst_case(s.mean, share, s.scale).error for s, share in samples)
    widest = replace(
        change, low=change.low + after.low - before.high, high=change.high + after.high - before.low
    )
    doubt = "" if widest.excludes_zero else ", though unscored outputs could overturn that"
    size = units.change(abs(change.estimate), "")
    return f"{opening}, {moved(change.estimate, 'up', 'down')} {size} from {earlier}{doubt}."


def _boundaries(panel: Panel) -> list[str]:
    scoring = np.vstack([np.zeros(len(panel.judges), bool), panel.coverage > 0])
    arrivals = np.argwhere(scoring[1:] & ~scoring[:-1]).tolist()  # a judge may come back
    notes = [
        f"{panel.label(new)} takes over from {panel.label(old)} in {panel.periods[period].label}"
        f"{summarise(panel.judges[old], panel.judges[new])}."
        for (_, old), (period, new) in pairwise(arrivals)
        if old != new
    ]
    if not notes:
        return []
    if len(panel.others.position):
        return [*notes[-8:], "restate() puts the periods on one judge's scale."]
    return [*notes[-8:], "To compare across judges, re-score earlier outputs: see rescore_set()."]


def cautions(panel: Panel, table: pd.DataFrame, units: dict[str, Units]) -> list[str]:
    """Say how far unscored outputs could move a table's rows, and which periods are partial."""
    notes = []
    if unscored := int(table["unscored"].sum()):
        worst = table.loc[(table["worst_high"] - table["worst_low"]).idxmax()]
        notes.append(
            f"Unscored, and left out of the means: {count(unscored, 'output')}. At worst, "
            f"{worst['period']} lies anywhere from "
            f"{units[worst['judge']].levels(worst['worst_low'], worst['worst_high'])}."
        )
    if partial := [period.label for period in panel.periods if period.partial]:
        notes.append(f"The data covers only part of {joined(partial)}.")
    if panel.calendar.tz != "UTC":
        notes.append(f"Periods are in the time zone {panel.calendar.tz}.")
    return [*notes, *panel.notes]
