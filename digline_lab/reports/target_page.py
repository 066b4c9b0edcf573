"""The backup on a target, which means something only together with a judge."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from digline_lab.analyses.bridging import MEASURED
from digline_lab.analyses.common import sentence
from digline_lab.errors import ArgumentError
from digline_lab.reports.evidence import Evidence
from digline_lab.reports.page import Page, Table
from digline_lab.reports.trends import history_chart

Target = float | Mapping[str, float]
_MET, _MISSED, _CLOSE, _UNKNOWN = "met", "missed", "too close to call", "not known"


def by_judge(e: Evidence, target: Target) -> dict[str, float]:
    """Check a target. A bare number is tried under both periods' judges, if they share a scale."""
    if not isinstance(target, Mapping):
        target = dict.fromkeys([e.new, e.old] if e.one_scale else [e.new], target)
    found: dict[str, float] = {}
    for name, value in target.items():
        judge = e.panel.find_judge(name)
        low, high = e.panel.scale(judge)
        if (
            isinstance(value, bool)
            or not isinstance(value, int | float | np.number)
            or not low <= value <= high
        ):
            hint = " Write a rate of 90% as 0.9." * e.panel.units(judge).rate
            raise ArgumentError(
                f"A target under {e.panel.label(judge)} is a number from {low:g} to {high:g}; "
                f"got {value!r}.{hint}"
            )
        found[e.panel.label(judge)] = float(value)
    return found


def page(e: Evidence, targets: Mapping[str, float]) -> Page:
    """Did we hit the target, and under which judge?"""
    units = {judge: e.panel.units(e.panel.find_judge(judge)) for judge in targets}
    rows = pd.DataFrame(
        _standing(e, judge, period, goal)
        for judge, goal in targets.items()
        for period in (e.first, e.last)
    )
    now = rows[rows["period"] == e.after]
    answers = [
        f"{r.verdict} under {r.judge}"
        + (f" ({u.level(r.estimate)} against {u.level(r.target)})" if r.verdict != _UNKNOWN else "")
        for r in now.itertuples()
        for u in [units[r.judge]]
    ]
    table = Table(
        "Target",
        "Against the target, judge by judge",
        ("Judge", "Period", "Result", e.units.name.capitalize(), f"{e.level} interval"),
        tuple(
            (r.judge, r.period, r.verdict, level + "°" * (r.restated), u.levels(r.low, r.high))
            for r in rows.itertuples()
            for u in [units[r.judge]]
            for level in [u.level(r.estimate)]
        ),
        rows.drop(columns="restated"),
        words=3,
        strong=tuple(now.index),
    )
    drawn = {j: goal for j, goal in targets.items() if units[j].scale == e.units.scale}
    trend, key = history_chart(e, "Target series", *(j for j in drawn if j != e.under))
    lines = {
        f"Target{f' under {judge}' * (len(set(drawn.values())) > 1)}: {e.units.level(goal)}": goal
        for judge, goal in drawn.items()
    }
    method = (
        "A target is met when the whole interval is at or above it, and missed when the whole "
        "interval is below it. It is too close to call in between, and also where unscored "
        "outputs could carry the mean across it.",
        *(f"{r.period} under {r.judge}: {r.reason}." for r in rows.itertuples() if r.reason),
    )
    return Page(
        "Did we hit the target?",
        sentence("; ".join(answers)),
        (replace(trend, targets=tuple(lines.items())), table),
        _points(e, rows),
        f"{e.source} {key}" + " ° Restated." * bool(rows["restated"].any()),
        method,
    )


def _standing(e: Evidence, judge: str, period: int, goal: float) -> dict[str, Any]:
    restated = e.restated(judge)
    row = restated.table.iloc[period].to_dict()
    if pd.isna(row["estimate"]) and row["reported_by"] == judge:
        # The judge changed within the period, and its own outputs are all that it can speak for.
        series = restated.reported.table
        row = series[series["reported"]].iloc[period].to_dict() | {"basis": MEASURED}
    known = pd.notna(row["estimate"])
    verdict = _CLOSE if known else _UNKNOWN
    if known and min(row["low"], row["worst_low"]) >= goal:
        verdict = _MET
    elif known and max(row["high"], row["worst_high"]) < goal:
        verdict = _MISSED
    return {
        "judge": judge,
        **{name: row[name] for name in ("period", "estimate", "low", "high", "basis")},
        "target": goal,
        "verdict": verdict,
        "reason": row.get("reason", ""),
        "restated": bool(known) and row["basis"] != MEASURED,
    }


def _points(e: Evidence, rows: pd.DataFrame) -> tuple[str, ...]:
    verdicts = {(row.judge, row.period): row.verdict for row in rows.itertuples()}
    points = ["A target belongs to the judge that it was set under."]
    if (verdicts.get((e.old, e.before)), verdicts.get((e.new, e.before))) == (_MISSED, _MET):
        points.append(
            f"{e.before} missed it under {e.old} and meets it under {e.new}, on the same outputs: "
            "the new judge alone is enough to clear it."
        )
    points += [
        f"To know where {e.after} stands under {judge}, re-score outputs of {e.after} with it."
        for (judge, period), verdict in verdicts.items()
        if period == e.after and verdict == _UNKNOWN
    ]
    if _CLOSE in verdicts.values():
        points.append(
            "Too close to call: the target is within the interval, or within reach of "
            "unscored outputs."
        )
    return tuple(points[:3])
