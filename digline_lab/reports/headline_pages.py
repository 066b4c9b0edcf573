"""The first page, and the backup that says whether its finding is real."""

from __future__ import annotations

from itertools import combinations

from digline_lab.analyses.bridging import ESTIMATED
from digline_lab.analyses.common import moved
from digline_lab.analyses.compare import Comparison
from digline_lab.reports.evidence import Evidence
from digline_lab.reports.page import Bar, Bars, Page, Table, Tone, Waterfall
from digline_lab.reports.trends import history_chart
from digline_lab.results import Units, count
from digline_lab.stats.intervals import Estimate

_SPLIT = (
    "The judge's part is the difference between two judges on the same outputs. The product's "
    "part is the difference between the two periods under one judge. They add up to the reported "
    "change."
)
_RESTATING = (
    "A restated point puts a period on another judge's scale. Where that judge scored only a "
    "sample, the other outputs are predicted from their old score and stratum, and the interval "
    "includes the error of that prediction."
)
_INTERVALS = (
    "Intervals treat each period's outputs as a sample of traffic. Repeats are averaged within an "
    "output, and an item that recurs counts as one cluster. Unscored outputs are left out of the "
    "means and counted."
)


def bar(
    name: str,
    value: Estimate,
    units: Units,
    tone: Tone,
    *,
    written: float | None = None,
    start: float = 0.0,
) -> Bar:
    """Describe a change; `written` is its figure where rounded parts must add up."""
    figure = units.change(value.estimate if written is None else written)
    interval = units.changes(value.low, value.high) if value.low < value.high else ""
    return Bar(name, value, figure, interval, tone, start)


def lead(e: Evidence) -> Page:
    """The finding, over the restated series and the waterfall."""
    trend, key = history_chart(e, "Series")
    restated, split = e.restated(), e.comparison
    method = [_RESTATING] * any(line.restated for line in trend.lines)
    if split is None:
        answer, points = _refusal(e)
        method = [str(e.outcome), *method, _INTERVALS, *restated.notes]
        return Page("", answer, (trend,), points, f"{e.source} {key}", _once(method))
    if e.one_scale:
        start, *_, end = map(e.units.level, split.table["estimate"])
        heading = f"Reported: {start} in {e.before}, {end} in {e.after}"
    else:
        heading = f"From {e.before} to {e.after}, under {e.under}"
    within = [
        f"The judge changed within {period}: the split uses the outputs that {judge} scored."
        for at, period, judge in ((e.first, e.before, e.old), (e.last, e.after, e.new))
        if (e.panel.coverage[at] > 0).sum() > 1
    ]
    return Page(
        "",
        split.headline,
        (trend, Waterfall("Waterfall", heading, _parts(e, split, stacked=True))),
        (),
        " ".join([e.source, key, *within, *rounding(e, split)]),
        _once([split.finding, _SPLIT, *method, _INTERVALS, *split.notes, *restated.notes]),
        {"Restated": restated.table},
    )


def rounding(e: Evidence, split: Comparison) -> list[str]:
    """Say so where the steps between the written levels are not the written changes."""
    levels = [split.units.rounded(level) for level in split.table["estimate"]]
    steps = {split.units.rounded(b - a) for a, b in combinations(levels, 2)}
    off = e.one_scale and not steps <= set(split.rounded.values())
    return ["Levels and changes are rounded separately."] * off


def _refusal(e: Evidence) -> tuple[str, tuple[str, ...]]:
    rows = e.restated().reported.table
    rows = rows[rows["reported"] & rows["period"].isin([e.before, e.after])]
    if empty := rows["period"][rows["n"] == 0].tolist():
        return f"{e.before} and {e.after} cannot be compared: {empty[0]} has no scores", (
            f"The judge gave no output of {empty[0]} a score.",
            "Score those outputs again. An unscored output is never counted as zero.",
        )
    return (
        f"{e.before} and {e.after} cannot be compared yet: the judge changed",
        (
            f"{e.new} replaced {e.old}. A step between them could be the judge, the product or "
            "both, so no change is stated.",
            f"{e.before} cannot be restated: {e.restated().table['reason'].iloc[e.first]}.",
            f"To settle it, re-score {e.before} with {e.new}: all {e.outputs(e.first)}, or a "
            "random set of them.",
        ),
    )


def _parts(e: Evidence, split: Comparison, *, stacked: bool) -> tuple[Bar, ...]:
    """The judge, the product and their sum. Across two scales only the product means anything."""
    units, written = split.units, split.rounded
    start = split.instrument.estimate if stacked and e.one_scale else 0.0
    product = bar(
        "Product", split.product, units, "product", written=written["product"], start=start
    )
    if not e.one_scale:
        return (product,)
    judge = "Same judge" if e.old == e.new else "New judge"
    return (
        bar(judge, split.instrument, units, "judge", written=written["instrument"]),
        product,
        bar("Reported change", split.reported, units, "total", written=written["reported"]),
    )


def real(e: Evidence, split: Comparison) -> Page:
    """Is it real?"""
    units, product, worst, rows = split.units, split.product, split.product_worst_case, split.table
    change = f"the {moved(product.estimate, 'rise', 'fall')} of "
    change += units.change(abs(split.rounded["product"]), "")
    if not product.excludes_zero:
        span = f"{units.number(product.low, '+')} to {units.change(product.high)}"
        answer = f"Cannot tell: the data allows any change from {span}"
    elif worst.excludes_zero:
        answer = f"Yes: {change} is more than chance would explain"
    else:
        answer = f"Not for certain: unscored outputs could overturn {change}"
    bars = _parts(e, split, stacked=False)
    bars = (bars[-1], *bars[:-1])
    if worst != product:
        written = split.rounded["product"]
        bars += (bar("Product, worst case", worst, units, "product", written=written),)
    was, now = rows[rows["judge"] == e.under].itertuples()
    sampled = [row for row in (was, now) if row.basis == ESTIMATED]
    unscored = was.unscored + now.unscored
    points = (
        f"Under one judge, {e.under}, {e.subject} was {units.level(was.estimate)} in {e.before} "
        f"and {units.level(now.estimate)} in {e.after}.",
        f"The product's interval {'excludes' if product.excludes_zero else 'includes'} zero. It "
        "allows for the sampling of traffic"
        + "".join(f", and for {row.period} being estimated" for row in sampled)
        + ".",
        f"{count(unscored, 'output')} had no score. Allowing for any score there, the interval "
        f"is {units.changes(worst.low, worst.high)}."
        if worst != product
        else "Every output has a score, so none can change the result.",
    )
    theirs = [e.panel.units(e.panel.find_judge(judge)) for judge in rows["judge"]]
    table = Table(
        "Three rows" if len(rows) == 3 else "Two rows",
        "One thing changes from row to row",
        ("Period", "Judge", "Basis", units.name.capitalize(), f"{e.level} interval"),
        tuple(
            (r.period, r.judge, r.basis, u.level(r.estimate), u.levels(r.low, r.high))
            for r, u in zip(rows.itertuples(), theirs, strict=True)
        ),
        rows,
        words=3,
    )
    chart = Bars("Changes", f"Change from {e.before} to {e.after}, with {e.level} intervals", bars)
    method = (_SPLIT, _INTERVALS, *split.notes)
    footnote = " ".join([e.source, *rounding(e, split)])
    return Page("Is it real?", answer, (chart, table), points, footnote, method)


def _once(notes: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(notes))
