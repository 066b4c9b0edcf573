"""The report's chart over time: that of `restate`, cut to the periods that the report is about."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from digline_lab.analyses.restate import Restatement
from digline_lab.charts import trends
from digline_lab.charts.descriptions import Trend
from digline_lab.reports.evidence import Evidence
from digline_lab.results import joined

_MOST_PERIODS = 24


def history_chart(evidence: Evidence, name: str, also: Sequence[str] = ()) -> tuple[Trend, str]:
    """Return the series as reported and as restated, and the footnote that explains its marks.

    `also` names further judges to restate onto.
    """
    trend = trends.of_restatement(
        shown_part(evidence, evidence.restated()),
        stressed=(evidence.before, evidence.after),
        also=[shown_part(evidence, evidence.restated(judge)) for judge in also],
    )
    trend, on_other_scales = trends.on_one_scale(replace(trend, name=name))
    footnote = marks_explained(evidence, trend)
    if on_other_scales:
        footnote += f" Not drawn, being on another scale: {joined(on_other_scales)}."
    return trend, footnote


def marks_explained(evidence: Evidence, trend: Trend) -> str:
    whiskers = f"Whiskers are {evidence.level} intervals."
    return " ".join([whiskers, *trend.marker_notes, *trend.period_notes])


def shown_part(evidence: Evidence, restatement: Restatement) -> Restatement:
    """Keep the periods up to the later one, back to the earlier at least, and their own judges."""
    start = max(min(evidence.last + 1 - _MOST_PERIODS, evidence.first), 0)
    periods = tuple(evidence.periods[start : evidence.last + 1])
    routine = {(period, judge) for period in periods for judge in evidence.routine_judges(period)}
    series = restatement.reported
    keys = zip(series.table["period"], series.table["judge"], strict=True)
    series = replace(series, periods=periods, table=series.table[[key in routine for key in keys]])
    rows = restatement.table[restatement.table["period"].isin(periods)]
    units = evidence.units if restatement.to == evidence.under else restatement.units
    series = replace(series, units=series.units | {restatement.to: units})
    return replace(restatement, table=rows, reported=series, units=units)
