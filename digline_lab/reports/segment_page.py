"""The backup on which segments got worse."""

from __future__ import annotations

import math
from dataclasses import replace

from digline_lab.analyses.compare import Comparison, compare
from digline_lab.charts.descriptions import Bar, Bars
from digline_lab.charts.differences import bar_of
from digline_lab.charts.stratum_names import stratum_names
from digline_lab.reports.evidence import Evidence
from digline_lab.reports.page import Page
from digline_lab.results import Units, count, joined
from digline_lab.stats.intervals import Estimate

_MOST_BARS = 12


def segments(evidence: Evidence, overall: Comparison) -> Page | None:
    """Which segment got worse?"""
    if not evidence.by or evidence.comparison is None:
        return None
    tested = int(evidence.comparison.by_stratum["estimate"].notna().sum())
    if tested < 2:
        return None
    # Among many strata some fall by chance, so the intervals must hold for all at once.
    together = 1 - (1 - evidence.confidence) / tested
    strata = evidence.result(
        compare, evidence.before, evidence.after, confidence=together
    ).by_stratum
    names = stratum_names(strata, strata.columns[: len(evidence.by)])
    bars, absent = [], []
    for name, change in zip(names, strata[["estimate", "low", "high"]].to_numpy(), strict=True):
        if math.isnan(change[0]):
            absent.append(name)
        else:
            bars.append(_segment_bar(name, Estimate(*change), overall.units))
    bars.sort(key=lambda bar: (bar.tone != "worse", bar.value.estimate))
    worse = [bar for bar in bars if bar.tone == "worse"]
    better = [bar for bar in bars if bar.tone == "product"]

    points = [
        f"Of {count(tested, 'segment')}, {len(worse) or 'none'} fell and {len(better) or 'none'} "
        "rose by more than chance would explain.",
        f"The intervals hold for all {tested:,} at once, so a chance dip is not called a fall. "
        "A small segment can hide a real one.",
    ]
    if overall.product.high < 0 and len(worse) < tested:
        points.append("The total fell too, so segments that are not flagged may share in the fall.")
    method = [
        f"Both periods are under {evidence.under}. Each interval is at {together:.4%}, so that all "
        f"{tested:,} hold together at {evidence.level} (Bonferroni). A segment is said to have "
        "fallen only if its whole interval is below zero. Unscored outputs are left out."
    ]
    if absent:
        points.append(f"Scored in only one of the periods: {count(len(absent), 'segment')}.")
        method.append(f"In only one period: {joined(absent, 20)}.")
    heading = f"Change from {evidence.before} to {evidence.after} under {evidence.under}"
    heading += f", by {joined(list(evidence.by))}"
    if tested > _MOST_BARS:
        heading += f": the lowest {_MOST_BARS} of {tested:,}"
    footnote = f"{evidence.source} Whiskers are simultaneous {evidence.level} intervals."
    if worse:
        footnote += " ▼ A detectable fall."
    return Page(
        question="Which segment got worse?",
        answer=_answer(worse, tested, overall.units),
        exhibits=(Bars("Segments", heading, tuple(bars[:_MOST_BARS])),),
        points=tuple(points),
        footnote=footnote,
        method=tuple(method),
        data={"All segments": strata},
    )


def _segment_bar(name: str, change: Estimate, units: Units) -> Bar:
    if change.high < 0:
        bar = bar_of(name, change, units, "worse")
        return replace(bar, figure=f"▼ {bar.figure}")
    return bar_of(name, change, units, "product" if change.low > 0 else "neutral")


def _answer(worse: list[Bar], tested: int, units: Units) -> str:
    if not worse:
        return f"None of the {tested:,} shows a detectable fall"
    size = units.change(abs(worse[0].value.estimate), "")
    others = f"{len(worse) - 1:,} more fell too" if len(worse) > 1 else "no other fell detectably"
    return f"“{worse[0].name}” fell {size}; {others}"
