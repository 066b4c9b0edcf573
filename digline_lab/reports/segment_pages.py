"""The backups on strata: traffic mix, and which of them got worse."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from digline_lab.analyses.compare import Comparison, compare
from digline_lab.reports.evidence import Evidence
from digline_lab.reports.headline_pages import bar
from digline_lab.reports.page import Bars, Exhibit, Line, Page, Table, Tone
from digline_lab.reports.trends import Timeline
from digline_lab.results import count, joined
from digline_lab.stats.intervals import Estimate

_MOST_BARS = 12
_MOST_ROWS = 6


def named(table: pd.DataFrame, by: tuple[str, ...]) -> pd.Series:
    """Name each row of a table that starts with its strata's columns."""
    rows = table.iloc[:, : len(by)].itertuples(index=False)
    return pd.Series([" / ".join(map(str, row)) for row in rows], table.index, dtype=object)


def traffic(e: Evidence, lead: Evidence) -> Page | None:
    """Is it only easier traffic? The product's part is that of `lead`, which may lack strata."""
    split, stated = e.comparison, lead.comparison
    if not (split and stated) or split.mix is None or len(rows := split.by_stratum) < 2:
        return None
    units, mix, strata = split.units, split.mix, joined(list(e.by))
    split = replace(split, reported=stated.reported, product=stated.product)
    rows = rows.assign(_name=named(rows, e.by), _shift=rows["share_after"] - rows["share_before"])
    moved = rows.sort_values("_shift", key=lambda shift: -shift.abs(), kind="stable")[:_MOST_ROWS]
    table = Table(
        "Shares",
        "Share of traffic" + (": the largest shifts" if len(rows) > len(moved) else ""),
        (strata, e.before, e.after, f"{units.name.capitalize()}, {e.after}"),
        tuple(
            (r["_name"], f"{r['share_before']:.1%}", f"{r['share_after']:.1%}", level or "none")
            for r in moved.to_dict("records")
            for level in [units.level(r["after"])]
        ),
        split.by_stratum.loc[:, :"after"],
    )
    chart, key = _mix_chart(e, lead, split, mix)
    points = (
        f"The product's part is {units.stated(split.product, e.confidence)}.",
        f"Of that, the shift in the shares of {strata} is {units.stated(mix, e.confidence)}.",
        f"This covers {strata} only. Traffic can also get easier within a segment.",
    )
    method = (
        "The effect of mix is each stratum's change of share, times its mean over both periods "
        "under one judge (Kitagawa's decomposition). It is a part of the product's change.",
        *e.restated(mix=e.before).notes,
    )
    answer = _mix_answer(split, mix, strata)
    return Page(
        "Is it only easier traffic?", answer, (chart, table), points, f"{e.source} {key}", method
    )


def _mix_chart(
    e: Evidence, lead: Evidence, split: Comparison, mix: Estimate
) -> tuple[Exhibit, str]:
    """The series at a fixed mix; or only the parts, where one of the two periods has none or
    the strata would give other levels than the first page does."""
    timeline, fixed = Timeline(e), e.restated(mix=e.before).table
    levels = [list(map(split.units.level, x.restated().table["estimate"])) for x in (e, lead)]
    if fixed["estimate"][[e.first, e.last]].isna().any() or levels[0] != levels[1]:
        bars = (
            bar("Product", split.product, split.units, "product", written=split.rounded["product"]),
            bar("Of which mix", mix, split.units, "neutral", written=split.rounded["mix"]),
        )
        return Bars("Mix", f"Change under {e.under}", bars), f"Whiskers are {e.level} intervals."
    lines = [
        Line("Actual mix", e.under, timeline.points(e.restated().table.itertuples()), shade=1),
        Line(f"Mix held at {e.before}", e.under, timeline.points(fixed.itertuples())),
    ]
    return timeline.chart("Mix", f"{split.units.name.capitalize()} under {e.under}", lines)


def _mix_answer(split: Comparison, mix: Estimate, strata: str) -> str:
    units, part, whole = split.units, split.rounded["mix"], split.rounded["product"]
    size, total = (units.change(abs(value), "") for value in (part, whole))
    if not (mix.excludes_zero and part):
        return f"No sign of it: the mix of {strata} accounts for {units.change(part)}"
    if part < 0:
        return f"No, traffic got harder: the mix of {strata} takes off {size}"
    if not split.product.low > 0:
        return f"Traffic did get easier: the mix of {strata} adds {size}, yet no gain shows"
    if part >= whole:
        return f"It may well be: the mix of {strata} adds {size}, against a gain of {total}"
    return f"In part: the mix of {strata} accounts for {size} of the gain of {total}"


def worse(e: Evidence, split: Comparison) -> Page | None:
    """Which segment got worse?"""
    if not (e.by and e.comparison):
        return None
    if (tested := int(e.comparison.by_stratum["estimate"].notna().sum())) < 2:
        return None
    # Among many strata some fall by chance, so the intervals must hold for all at once.
    together = 1 - (1 - e.confidence) / tested
    every = e.result(compare, e.before, e.after, confidence=together).by_stratum
    rows = every.assign(_name=named(every, e.by))
    absent = rows["_name"][rows["estimate"].isna()].tolist()
    rows = rows.dropna(subset="estimate").assign(_clear=lambda r: r["high"] >= 0)
    rows = rows.sort_values(["_clear", "estimate"], kind="stable")
    fell, units = rows[rows["high"] < 0], split.units
    bars = []
    for row in rows[:_MOST_BARS].to_dict("records"):
        change = Estimate(row["estimate"], row["low"], row["high"])
        tone: Tone = "worse" if change.high < 0 else "product" if change.low > 0 else "neutral"
        found = bar(row["_name"], change, units, tone)
        bars.append(replace(found, figure="▼ " * (tone == "worse") + found.figure))
    if not len(fell):
        answer = f"None of the {tested:,} shows a detectable fall"
    else:
        size = units.change(-bars[0].value.estimate, "")
        others = f"{len(fell) - 1:,} more fell too" if len(fell) > 1 else "no other fell detectably"
        answer = f"“{bars[0].name}” fell {size}; {others}"
    rose = int((rows["low"] > 0).sum())
    points = [
        f"Of {count(tested, 'segment')}, {len(fell) or 'none'} fell and {rose or 'none'} rose "
        "by more than chance would explain.",
        f"The intervals hold for all {tested:,} at once, so a chance dip is not called a fall. "
        "A small segment can hide a real one.",
    ]
    if split.product.high < 0 and len(fell) < tested:
        points.append("The total fell too, so segments that are not flagged may share in the fall.")
    if absent:
        points.append(f"Scored in only one of the periods: {count(len(absent), 'segment')}.")
    heading = f"Change from {e.before} to {e.after} under {e.under}, by {joined(list(e.by))}"
    if tested > len(bars):
        heading += f": the lowest {len(bars)} of {tested:,}"
    method = [
        f"Both periods are under {e.under}. Each interval is at {together:.4%}, so that all "
        f"{tested:,} hold together at {e.level} (Bonferroni). A segment is said to have fallen "
        "only if its whole interval is below zero. Unscored outputs are left out."
    ]
    method += [f"In only one period: {joined(absent, 20)}."] * bool(absent)
    key = f"Whiskers are simultaneous {e.level} intervals." + " ▼ A detectable fall." * bool(
        len(fell)
    )
    return Page(
        "Which segment got worse?",
        answer,
        (Bars("Segments", heading, tuple(bars)),),
        tuple(points),
        f"{e.source} {key}",
        tuple(method),
        {"All segments": every},
    )
