"""The backup on a target, which means something only together with a judge."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import pandas as pd

from digline_lab.analyses.restated import MEASURED
from digline_lab.analyses.sentences import sentence
from digline_lab.charts.descriptions import TargetLine, Trend
from digline_lab.errors import ArgumentError
from digline_lab.reports.evidence import Evidence
from digline_lab.reports.history_chart import history_chart
from digline_lab.reports.page import Page, Table

Target = float | Mapping[str, float]
_MET, _MISSED, _CLOSE, _UNKNOWN = "met", "missed", "too close to call", "not known"


def by_judge(evidence: Evidence, target: Target) -> dict[str, float]:
    """Check a target. A bare number is tried under both periods' judges, if they share a scale."""
    if not isinstance(target, Mapping):
        judges = [evidence.new, evidence.old] if evidence.one_scale else [evidence.new]
        target = dict.fromkeys(judges, target)
    targets = {}
    for name, level in target.items():
        judge = evidence.judge_named(name)
        units = evidence.units_of(judge)
        low, high = units.scale
        is_number = isinstance(level, Real) and not isinstance(level, bool)
        if not (is_number and low <= level <= high):
            hint = " Write a rate of 90% as 0.9." if units.rate else ""
            raise ArgumentError(
                f"A target under {judge} is a number from {low:g} to {high:g}; got {level!r}.{hint}"
            )
        targets[judge] = float(level)
    return targets


def against_target(evidence: Evidence, targets: Mapping[str, float]) -> Page:
    """Did we hit the target, and under which judge?"""
    standings = pd.DataFrame(
        _standing(evidence, judge, period, level)
        for judge, level in targets.items()
        for period in (evidence.first, evidence.last)
    )
    answers = []
    for row in standings[standings["period"] == evidence.after].itertuples():
        units = evidence.units_of(row.judge)
        answer = f"{row.verdict} under {row.judge}"
        if row.verdict != _UNKNOWN:
            answer += f" ({units.level(row.estimate)} against {units.level(row.target)})"
        answers.append(answer)
    trend, marks = _chart(evidence, targets)
    if standings["restated"].any():
        marks += " ° Restated."
    reasons = [
        f"{row.period} under {row.judge}: {row.reason}."
        for row in standings.itertuples()
        if row.reason
    ]
    return Page(
        question="Did we hit the target?",
        answer=sentence("; ".join(answers)),
        exhibits=(trend, _table(evidence, standings)),
        points=_points(evidence, standings),
        footnote=f"{evidence.source} {marks}",
        method=(
            "A target is met when the whole interval is at or above it, and missed when the whole "
            "interval is below it. It is too close to call in between, and also where unscored "
            "outputs could carry the mean across it.",
            *reasons,
        ),
    )


def _standing(evidence: Evidence, judge: str, period: int, target: float) -> dict[str, Any]:
    """Where one period stands against the target, under one judge."""
    restated = evidence.restated(judge)
    row = restated.table.iloc[period].to_dict()
    if pd.isna(row["estimate"]) and row["reported_by"] == judge:
        # The judge changed within the period, and its own outputs are all that it can speak for.
        series = restated.reported.table
        row = series[series["reported"]].iloc[period].to_dict() | {"basis": MEASURED}
    if pd.isna(row["estimate"]):
        verdict = _UNKNOWN
    elif min(row["low"], row["worst_low"]) >= target:
        verdict = _MET
    elif max(row["high"], row["worst_high"]) < target:
        verdict = _MISSED
    else:
        verdict = _CLOSE
    return {
        "judge": judge,
        **{name: row[name] for name in ("period", "estimate", "low", "high", "basis")},
        "target": target,
        "verdict": verdict,
        "reason": row.get("reason", ""),
        "restated": verdict != _UNKNOWN and row["basis"] != MEASURED,
    }


def _chart(evidence: Evidence, targets: Mapping[str, float]) -> tuple[Trend, str]:
    """The series with a line for each target that is on its scale, and its footnote."""
    drawn = {
        judge: level
        for judge, level in targets.items()
        if evidence.units_of(judge).scale == evidence.units.scale
    }
    others = [judge for judge in drawn if judge != evidence.under]
    trend, marks = history_chart(evidence, "Target series", also=others)
    lines = []
    for judge, level in drawn.items():
        name = f"Target under {judge}" if len(set(drawn.values())) > 1 else "Target"
        lines.append(TargetLine(f"{name}: {evidence.units.level(level)}", level))
    return replace(trend, targets=tuple(dict.fromkeys(lines))), marks


def _table(evidence: Evidence, standings: pd.DataFrame) -> Table:
    rows = []
    for row in standings.itertuples():
        units = evidence.units_of(row.judge)
        level = units.level(row.estimate) + ("°" if row.restated else "")
        rows.append((row.judge, row.period, row.verdict, level, units.levels(row.low, row.high)))
    measure = evidence.units.name.capitalize()
    return Table(
        name="Target",
        heading="Against the target, judge by judge",
        header=("Judge", "Period", "Result", measure, f"{evidence.level} interval"),
        rows=tuple(rows),
        values=standings.drop(columns="restated"),
        text_columns=3,
        strong=tuple(standings.index[standings["period"] == evidence.after]),
    )


def _points(evidence: Evidence, standings: pd.DataFrame) -> tuple[str, ...]:
    old, new, before, after = evidence.old, evidence.new, evidence.before, evidence.after
    verdicts = {(row.judge, row.period): row.verdict for row in standings.itertuples()}
    points = ["A target belongs to the judge that it was set under."]
    if verdicts.get((old, before)) == _MISSED and verdicts.get((new, before)) == _MET:
        points.append(
            f"{before} missed it under {old} and meets it under {new}, on the same outputs: "
            "the new judge alone is enough to clear it."
        )
    points += [
        f"To know where {after} stands under {judge}, re-score outputs of {after} with it."
        for (judge, period), verdict in verdicts.items()
        if period == after and verdict == _UNKNOWN
    ]
    if _CLOSE in verdicts.values():
        points.append(
            "Too close to call: the target is within the interval, or within reach of "
            "unscored outputs."
        )
    return tuple(points[:3])
