"""The first page, and the backup that says whether its finding is real."""

from __future__ import annotations

from itertools import combinations

from digline_lab.analyses.compare import Comparison
from digline_lab.analyses.restated import ESTIMATED
from digline_lab.analyses.sentences import moved
from digline_lab.charts import differences
from digline_lab.charts.descriptions import Bars
from digline_lab.reports.evidence import Evidence
from digline_lab.reports.history_chart import history_chart
from digline_lab.reports.page import Page, Table
from digline_lab.results import count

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


def headline(evidence: Evidence) -> Page:
    """The finding, over the restated series and the waterfall."""
    trend, marks = history_chart(evidence, "Series")
    restated, comparison = evidence.restated(), evidence.comparison
    restating = [_RESTATING] if any(line.restated for line in trend.lines) else []
    if comparison is None:
        answer, points = _refusal(evidence)
        return Page(
            answer=answer,
            exhibits=(trend,),
            points=points,
            footnote=f"{evidence.source} {marks}",
            method=_once(str(evidence.outcome), *restating, _INTERVALS, *restated.notes),
        )
    changed_within = [
        f"The judge changed within {period}: the split uses the outputs that {judge} scored."
        for period, judge in ((evidence.before, evidence.old), (evidence.after, evidence.new))
        if len(evidence.routine_judges(period)) > 1
    ]
    notes = (*comparison.notes, *restated.notes)
    return Page(
        answer=comparison.headline,
        exhibits=(trend, differences.of_comparison(comparison, with_mix=False)),
        footnote=" ".join([evidence.source, marks, *changed_within, *rounding_note(comparison)]),
        method=_once(comparison.finding, _SPLIT, *restating, _INTERVALS, *notes),
        data={"Restated": restated.table},
    )


def rounding_note(comparison: Comparison) -> list[str]:
    """Say so where the steps between the written levels are not the written changes."""
    units = comparison.units
    levels = [units.rounded(level) for level in comparison.table["estimate"]]
    steps = {units.rounded(later - earlier) for earlier, later in combinations(levels, 2)}
    if not comparison.comparable or steps <= set(comparison.rounded.values()):
        return []
    return ["Levels and changes are rounded separately."]


def _refusal(evidence: Evidence) -> tuple[str, tuple[str, ...]]:
    """Return the title and the points of a page that can state no change."""
    before, after, new = evidence.before, evidence.after, evidence.new
    rows = evidence.restated().reported.table
    rows = rows[rows["reported"] & rows["period"].isin([before, after])]
    unscored = rows["period"][rows["n"] == 0].tolist()
    if unscored:
        return f"{before} and {after} cannot be compared: {unscored[0]} has no scores", (
            f"The judge gave no output of {unscored[0]} a score.",
            "Score those outputs again. An unscored output is never counted as zero.",
        )
    reason = evidence.restated().table["reason"].iloc[evidence.first]
    outputs = count(evidence.outputs(before), "output")
    return f"{before} and {after} cannot be compared yet: the judge changed", (
        f"{new} replaced {evidence.old}. A step between them could be the judge, the product or "
        "both, so no change is stated.",
        f"{before} cannot be restated: {reason}.",
        f"To settle it, re-score {before} with {new}: all {outputs}, or a random set of them.",
    )


def is_it_real(evidence: Evidence, comparison: Comparison) -> Page:
    """The parts of the change with their intervals, and the rows that they come from."""
    parts = differences.parts_of(comparison)
    bars = [parts[name] for name in ("reported", "instrument", "product") if name in parts]
    if comparison.product_worst_case != comparison.product:
        worst = differences.bar_of(
            "Product, worst case",
            comparison.product_worst_case,
            comparison.units,
            parts["product"].tone,
            written=comparison.rounded["product"],
        )
        bars.append(worst)
    heading = f"Change from {evidence.before} to {evidence.after}, with {evidence.level} intervals"
    return Page(
        question="Is it real?",
        answer=_real_answer(comparison),
        exhibits=(Bars("Changes", heading, tuple(bars)), _levels_table(evidence, comparison)),
        points=_real_points(evidence, comparison),
        footnote=" ".join([evidence.source, *rounding_note(comparison)]),
        method=(_SPLIT, _INTERVALS, *comparison.notes),
    )


def _real_answer(comparison: Comparison) -> str:
    units, product = comparison.units, comparison.product
    if not product.excludes_zero:
        span = f"{units.number(product.low, '+')} to {units.change(product.high)}"
        return f"Cannot tell: the data allows any change from {span}"
    size = units.change(abs(comparison.rounded["product"]), "")
    change = f"the {moved(product.estimate, 'rise', 'fall')} of {size}"
    if comparison.product_worst_case.excludes_zero:
        return f"Yes: {change} is more than chance would explain"
    return f"Not for certain: unscored outputs could overturn {change}"


def _real_points(evidence: Evidence, comparison: Comparison) -> tuple[str, ...]:
    units, product, worst = comparison.units, comparison.product, comparison.product_worst_case
    was, now = comparison.table[comparison.table["judge"] == evidence.under].itertuples()
    levels = (
        f"Under one judge, {evidence.under}, {evidence.subject} was {units.level(was.estimate)} "
        f"in {evidence.before} and {units.level(now.estimate)} in {evidence.after}."
    )
    interval = f"The product's interval {'excludes' if product.excludes_zero else 'includes'} zero."
    interval += " It allows for the sampling of traffic"
    for row in (was, now):
        if row.basis == ESTIMATED:
            interval += f", and for {row.period} being estimated"
    unscored = "Every output has a score, so none can change the result."
    if worst != product:
        unscored = (
            f"{count(was.unscored + now.unscored, 'output')} had no score. Allowing for any score "
            f"there, the interval is {units.changes(worst.low, worst.high)}."
        )
    return levels, f"{interval}.", unscored


def _levels_table(evidence: Evidence, comparison: Comparison) -> Table:
    rows = []
    for row in comparison.table.itertuples():
        units = evidence.units_of(row.judge)
        interval = units.levels(row.low, row.high)
        rows.append((row.period, row.judge, row.basis, units.level(row.estimate), interval))
    measure = comparison.units.name.capitalize()
    return Table(
        name="Three rows" if len(rows) == 3 else "Two rows",
        heading="One thing changes from row to row",
        header=("Period", "Judge", "Basis", measure, f"{evidence.level} interval"),
        rows=tuple(rows),
        values=comparison.table,
        text_columns=3,
    )


def _once(*notes: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(notes))
