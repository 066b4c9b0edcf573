"""A comparison in words: the sentence for the slide, and the notes under it."""

from __future__ import annotations

import numpy as np
import pandas as pd

from digline_lab.analyses.bridging import ESTIMATED, Restated
from digline_lab.analyses.common import moved, sentence, subject
from digline_lab.analyses.mix import shares_of
from digline_lab.history.strata import Strata
from digline_lab.results import Units, count, joined, percent
from digline_lab.stats.intervals import Estimate


def rounded_parts(
    units: Units, reported: Estimate, product: Estimate, mix: Estimate | None
) -> dict[str, float]:
    total, own = units.rounded(reported.estimate), units.rounded(product.estimate)
    parts = {"reported": total, "instrument": units.rounded(total - own), "product": own}
    return parts if mix is None else parts | {"mix": units.rounded(mix.estimate)}


def finding_of(
    start: Restated,
    end: Restated,
    under: int,
    units: Units,
    parts: dict[str, float],
    product: Estimate,
    worst: Estimate,
    confidence: float,
) -> tuple[str, str]:
    """The sentence for the slide, in full and as a title."""
    panel, what = start.panel, subject(start.panel, under)
    when = f" from {panel.periods[start.period].label} to {panel.periods[end.period].label}"
    if product.excludes_zero:
        low, high = sorted([abs(product.low), abs(product.high)])
        interval = f"{percent(confidence)}: {units.changes(low, high, '')}"
        size = f"{units.change(abs(parts['product']), '')} ({interval})"
        opening, after_when = f"{sentence(what)} {moved(product.estimate)} {size}", ""
    else:
        opening, after_when = (
            f"No detectable change in {what}",
            f": {units.stated(product, confidence)}",
        )
    doubt = (
        ", but unscored outputs could overturn this"
        if product.excludes_zero and not worst.excludes_zero
        else ""
    )
    old, new = panel.label(start.to), panel.label(end.to)
    total, judge = parts["reported"], parts["instrument"]
    if start.to == end.to:
        long, short = f"; the judge, {new}, did not change", ""
    elif not panel.comparable(start.to, end.to):
        long = f" under {panel.label(under)}; the reported figures are on different scales"
        short = "; the judge's scale changed"
    elif product.excludes_zero and judge * parts["product"] > 0:
        other = f"; the other {units.change(abs(judge), '')}"
        long = f"{other} of the reported {units.change(abs(total), '')} is the new judge, {new}"
        short = f"{other} is the new judge"
    else:
        verb = moved(-judge, "takes off", "adds")
        short = f"; the new judge {verb} {units.change(abs(judge), '')}"
        long = f"{short} ({old} to {new}), which makes the reported {units.change(total)}"
    return f"{opening}{when}{after_when}{doubt}{long}.", f"{opening}{after_when}{doubt}{short}"


def notes_on(
    start: Restated,
    middle: Restated,
    end: Restated,
    strata: Strata,
    table: pd.DataFrame,
    units: Units,
) -> list[str]:
    panel, notes = start.panel, []
    before, after = (panel.periods[row.period].label for row in (start, end))
    if middle.basis == ESTIMATED and middle.rescored:
        notes.append(
            f"{panel.periods[middle.period].label} under {panel.label(middle.to)} is estimated "
            f"from {middle.rescored:,} of its {count(len(middle.positions), 'output')}."
        )
    if middle.period != start.period:
        notes.append(
            f"Only {after} was scored by both judges, so the split is under the earlier one."
        )
    for row, name in ((start, before), (end, after)):
        if rest := int(panel.coverage[row.period].sum()) - len(row.positions):
            notes.append(
                f"The judge changed within {name}. Its row leaves out {count(rest, 'output')} "
                f"that {panel.label(row.to)} did not score routinely; restate() covers them."
            )
        if panel.periods[row.period].partial:
            notes.append(f"The data covers only part of {name}.")
    notes += [
        f"{row.period} under {row.judge} has {count(row.unscored, 'unscored output')}; with "
        f"{'it' if row.unscored == 1 else 'them'} the mean could lie anywhere from "
        f"{units.levels(row.worst_low, row.worst_high)}."
        for row in table.itertuples()
        if row.unscored
    ]
    was, now = (shares_of(strata.code[row.positions], len(strata)) > 0 for row in (start, end))
    for opening, changed in ((f"New in {after}", now & ~was), (f"Gone in {after}", was & ~now)):
        if changed.any():
            notes.append(
                f"{opening}: {joined([repr(strata.label(s)) for s in np.flatnonzero(changed)])}."
            )
    if panel.cluster is not None:
        was, now = (
            np.bincount(panel.cluster[r.positions], minlength=panel.cluster.max() + 1) > 0
            for r in (start, end)
        )
        if (was & now).any() and (was != now).any():
            notes.append(
                f"The set of items changed: {(was & now).sum():,} are in both periods, "
                f"{(was & ~now).sum():,} only in {before} and {(now & ~was).sum():,} only in "
                f"{after}. The means use all of them."
            )
    return notes
