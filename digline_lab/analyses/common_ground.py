"""Doubt a change that comes from outputs with no counterpart in the other period.

A suite may have gained cases, one period may lack its weekends, or be only half over.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from digline_lab.analyses.claims import Cause, Doubt
from digline_lab.analyses.split import Split
from digline_lab.columns import Bools, Ints
from digline_lab.periods import DAY
from digline_lab.queries import counterparts
from digline_lab.queries.relations import Rows
from digline_lab.queries.timeline import UNDATED_DAY, daily_counts
from digline_lab.stats.intervals import Estimate, z_value

_MOST = 0.5  # of one side must have counterparts, or the two were never meant to match
_STEADY = 14  # days with outputs, before a weekday that has none is a pattern


def doubts(split: Split) -> Iterator[tuple[Doubt, Estimate]]:
    """Yield each doubt with the product's interval, moved to where the common ground puts it."""
    sides = split.earlier.scores, split.later.scores
    units = split.scope.units(split.under)

    def doubt(cause: Cause, ground: str, remedy: str, shift: float) -> tuple[Doubt, Estimate]:
        moved = split.product + Estimate.exact(shift)
        return Doubt(cause, f"{ground} it is {units.change(moved.estimate)}", remedy), moved

    if split.scope.readings.items_recur:
        rows = counterparts.by_sharing(*sides)
        if shift := _shift(rows, rows["shared"] > 0, split.confidence):
            remedy = "filter() to those"
            yield doubt(Cause.OTHER_ITEMS, "on the items that both have", remedy, shift)
    for ground, unmatched in _unmatched_days(split):
        rows = counterparts.by_day(*sides)
        if shift := _shift(rows, ~np.isin(rows["day"], unmatched), split.confidence):
            yield doubt(Cause.OTHER_DAYS, ground, "compare like days", shift)


def _unmatched_days(split: Split) -> Iterator[tuple[str, Ints]]:
    """Yield the days of either period that the other has nothing like, and a name for the rest."""
    scope, places = split.scope, (split.earlier.period, split.later.period)
    if not scope.readings.dated:
        return
    counts = daily_counts(scope.readings)
    dated = counts["day"] != UNDATED_DAY
    days = [np.unique(counts["day"][dated & (counts["period"] == place)]) for place in places]
    if min(map(len, days)) < _STEADY:
        return
    every = np.concatenate(days)
    if not (matched := np.isin(every % 7, np.intersect1d(days[0] % 7, days[1] % 7))).all():
        yield "on the weekdays that both have", every[~matched]
    periods = [scope.periods[place] for place in places]
    if any(period.partial for period in periods) and all(period.start for period in periods):
        ages = [own - (one.start or 0) // DAY for own, one in zip(days, periods, strict=True)]
        age = np.concatenate(ages)
        matched = (age >= max(map(min, ages))) & (age <= min(map(max, ages)))
        yield "on the same part of each period", every[~matched]


def _shift(rows: Rows, common: Bools, confidence: float) -> float:
    """Return how much the change grows on the common rows alone; 0 if that could be chance."""
    shift, variance, shares = 0.0, 0.0, []
    for side, sign in ((0, -1), (1, 1)):
        own = rows["is_after"] == side
        share, n = (rows[name][own & common].sum() for name in ("share", "n"))
        if not n:
            return 0.0
        shift += sign * rows["total"][own & common].sum() / share
        variance += rows["squares"][own].sum() * (1 / n - 1 / rows["n"][own].sum())
        shares.append(share)
    is_clear = abs(shift) > z_value(confidence) * math.sqrt(variance) + 1e-12
    return float(shift) if is_clear and max(shares) >= _MOST else 0.0
