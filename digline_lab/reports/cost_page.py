"""The backup on what further re-scoring would buy."""

from __future__ import annotations

import math

from digline_lab.analyses.plan import Plan, plan
from digline_lab.analyses.restated import ESTIMATED, NOT_RESTATABLE
from digline_lab.charts.descriptions import Bar, Bars
from digline_lab.errors import ArgumentError
from digline_lab.reports.evidence import Evidence
from digline_lab.reports.page import Page, Table
from digline_lab.results import Units, count
from digline_lab.stats.intervals import Estimate

_WAVE = 400  # the further calls that are planned
_MOST_ROWS = 7


def checked_price(cost_per_call: object) -> float:
    if not (isinstance(cost_per_call, int | float) and 0 <= cost_per_call < math.inf):
        raise ArgumentError(f"cost_per_call is in dollars, as 0.002; got {cost_per_call!r}.")
    return float(cost_per_call)


def cost(evidence: Evidence, price: float | None) -> Page | None:
    """What would it cost to be sure?"""
    judge = evidence.under
    restated = evidence.restated().table[: evidence.last + 1]
    unsure = restated["basis"].isin([ESTIMATED, NOT_RESTATABLE])
    if not (unsure & (restated["reported_by"] != judge)).any():
        return None
    smallest = evidence.result(plan, 1, to=judge)
    spent = smallest.n - smallest.calls
    planned = evidence.result(plan, spent + _WAVE, to=judge, cost_per_call=price)
    basis = dict(restated[["period", "basis"]].to_numpy())
    if not planned.table["period"].isin(basis).any():
        return None

    in_full = planned.table.set_index("period")["full_calls"]
    everything = int(in_full.sum())
    compared = in_full[in_full.index.isin([evidence.before, evidence.after])]
    if len(compared):
        answer = f"{_calls(compared.sum(), price)} to have both periods in full under {judge}"
        points = []
        if compared.sum() < everything:
            points.append(f"All the periods together take {_calls(everything, price)}.")
    else:
        answer = f"{_calls(everything, price)} to re-score all that is left"
        points = ["This firms up other periods. The finding itself rests on no estimate."]
    if planned.calls < everything:
        points.append(f"A smaller step: {planned.finding}")
    points.append("Re-scoring removes the error of estimating. The sampling of traffic remains.")
    footnote = f"{evidence.source} Intervals are forecasts."
    if price is not None:
        footnote += f" ${price:g} a call."
    return Page(
        question="What would it cost to be sure?",
        answer=answer,
        exhibits=(_chart(planned, judge, spent, price), _table(evidence, planned, basis, price)),
        points=tuple(points),
        footnote=footnote,
        method=(
            "The bars forecast half the width of the widest period's interval for where a full "
            "re-score would land.",
            *planned.notes,
        ),
    )


def _chart(planned: Plan, judge: str, spent: int, price: float | None) -> Bars:
    """The error that is left after each of several numbers of further calls."""
    everything = int(planned.table["full_calls"].sum())
    curve = planned.curve[planned.curve["n"].between(spent + 1, spent + everything - 1)]
    steps = [
        (n - spent, width)
        for n, width in curve[["n", "width"]].to_numpy()[::2]
        if planned.units.rounded(width / 2)
    ]
    bars = [
        Bar(
            name=_calls(calls, price),
            value=Estimate.exact(width / 2),
            figure=_within(width, planned.units),
            interval="",
            tone="product",
        )
        for calls, width in [*steps, (everything, 0.0)]
    ]
    return Bars("Error by size", f"Error of estimating, after calls to {judge}", tuple(bars))


def _table(evidence: Evidence, planned: Plan, basis: dict[str, str], price: float | None) -> Table:
    shown = planned.table[planned.table["period"].isin(basis)][-_MOST_ROWS:]
    rows = []
    for row in shown.itertuples():
        interval = _within(row.full_width, planned.units)
        rows.append((row.period, basis[row.period], _calls(row.full_calls, price), interval))
    heading = "Re-scoring a period in full"
    if len(shown) < len(planned.table):
        heading += f": the last {len(shown)}"
    return Table(
        name="Plan",
        heading=heading,
        header=("Period", "Today", "In full", f"{evidence.level} interval then"),
        rows=tuple(rows),
        values=planned.table,
        text_columns=2,
        strong=tuple(at for at, period in enumerate(shown["period"]) if period == evidence.before),
    )


def _calls(n: float, price: float | None) -> str:
    return count(n, "call") if price is None else f"{count(n, 'call')} (${n * price:,.2f})"


def _within(width: float, units: Units) -> str:
    return f"±{units.change(width / 2, '')}"
