"""The backup on what further re-scoring would buy."""

from __future__ import annotations

import math

from digline_lab.analyses.bridging import ESTIMATED, NOT_RESTATABLE
from digline_lab.analyses.planning import plan
from digline_lab.errors import ArgumentError
from digline_lab.reports.evidence import Evidence
from digline_lab.reports.page import Bar, Bars, Page, Table
from digline_lab.results import count
from digline_lab.stats.intervals import Estimate

_WAVE = 400  # the further calls that are planned
_MOST_ROWS = 7


def checked(cost_per_call: object) -> float:
    if not (isinstance(cost_per_call, int | float) and 0 <= cost_per_call < math.inf):
        raise ArgumentError(f"cost_per_call is in dollars, as 0.002; got {cost_per_call!r}.")
    return float(cost_per_call)


def page(e: Evidence, price: float | None) -> Page | None:
    """What would it cost to be sure?"""
    restated = e.restated().table[: e.last + 1]
    doubtful = restated["basis"].isin([ESTIMATED, NOT_RESTATABLE])
    if not (doubtful & (restated["reported_by"] != e.under)).any():
        return None
    least = e.result(plan, 1, to=e.under)
    spent = least.n - least.calls
    planned = e.result(plan, spent + _WAVE, to=e.under, cost_per_call=price)
    rows, basis = planned.table, dict(restated[["period", "basis"]].to_numpy())
    if not (shown := rows[rows["period"].isin(basis)][-_MOST_ROWS:]).size:
        return None

    def calls(n: float) -> str:
        return count(n, "call") + ("" if price is None else f" (${n * price:,.2f})")

    def within(width: float) -> str:
        return f"±{planned.units.change(width / 2, '')}"

    everything = int(rows["full_calls"].sum())
    curve = planned.curve[planned.curve["n"].between(spent + 1, spent + everything - 1)]
    steps = [(n - spent, width) for n, width in curve[["n", "width"]].to_numpy()[::2]]
    bars = tuple(
        Bar(calls(n), Estimate.exact(width / 2), within(width), "", "product")
        for n, width in [*steps, (everything, 0.0)]
        if n == everything or planned.units.rounded(width / 2)
    )
    table = Table(
        "Plan",
        "Re-scoring a period in full" + f": the last {len(shown)}" * (len(shown) < len(rows)),
        ("Period", "Today", "In full", f"{e.level} interval then"),
        tuple(
            (row.period, basis[row.period], calls(row.full_calls), within(row.full_width))
            for row in shown.itertuples()
        ),
        rows,
        words=2,
        strong=tuple(i for i, period in enumerate(shown["period"]) if period == e.before),
    )
    answer = f"{calls(everything)} to re-score all that is left"
    points = ["This firms up other periods. The finding itself rests on no estimate."]
    if len(own := rows["full_calls"][rows["period"].isin([e.before, e.after])]):
        answer = f"{calls(own.sum())} to have both periods in full under {e.under}"
        points = [f"All the periods together take {calls(everything)}."] * bool(
            own.sum() < everything
        )
    points += [f"A smaller step: {planned.finding}"] * (planned.calls < everything)
    points.append("Re-scoring removes the error of estimating. The sampling of traffic remains.")
    return Page(
        "What would it cost to be sure?",
        answer,
        (Bars("Error by size", f"Error of estimating, after calls to {e.under}", bars), table),
        tuple(points),
        f"{e.source} Intervals are forecasts." + ("" if price is None else f" ${price:g} a call."),
        (
            "The bars forecast half the width of the widest period's interval for where a full "
            "re-score would land.",
            *planned.notes,
        ),
    )
