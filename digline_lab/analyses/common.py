"""What the analyses share: their options, and the worst case for unscored outputs."""

from __future__ import annotations

import math
from typing import TypedDict

from digline_lab.errors import ArgumentError
from digline_lab.history import History
from digline_lab.history.panel import Panel
from digline_lab.periods import UNDATED
from digline_lab.schema import Scale
from digline_lab.stats.intervals import Estimate, z_value


class Options(TypedDict, total=False):
    """The keywords that every analysis takes.

    Attributes
    ----------
    criterion
        By default ``score``, or the only criterion.
    measure
        ``mean`` (the default), or ``pass_rate`` to analyse a graded score as a rate.
    pass_at
        The lowest passing score. It implies ``pass_rate`` and overrides the rows' own status.
    period, tz
        Another length of period or time zone than the history's.
    """

    criterion: str | None
    measure: str
    pass_at: float | None
    period: str | None
    tz: str | None


def prepare(history: History, confidence: float, options: Options) -> tuple[History, Panel]:
    """Check an analysis's arguments, and return the history and panel that it works on."""
    if not isinstance(history, History):
        raise ArgumentError(f"Expected a History, as from load(); got {type(history).__name__}.")
    if unknown := options.keys() - Options.__annotations__.keys():
        raise ArgumentError(f"There is no option {sorted(unknown)[0]!r} here.")
    z_value(confidence)
    history = history.with_period(options.get("period"), tz=options.get("tz"))
    measure = options.get("measure") or "mean"
    return history, history.panel(options.get("criterion"), measure, options.get("pass_at"))


def worst_case(mean: float, unscored: float, scale: Scale) -> Estimate:
    """Where a mean would lie if a share of unscored outputs all deserved one end of the scale."""
    if math.isnan(mean):
        return Estimate(mean, *scale)
    return Estimate(mean, mean + unscored * (scale[0] - mean), mean + unscored * (scale[1] - mean))


def moved(change: float, up: str = "rose", down: str = "fell") -> str:
    return up if change > 0 else down


def subject(panel: Panel, judge: int) -> str:
    """What a finding is about: ``quality``, ``the pass rate of polite``."""
    units, plain = panel.units(judge), panel.criterion == "score"
    if units.rate:
        return f"the {units.name}" + ("" if plain else f" of {panel.criterion}")
    return "quality" if plain else f"the {panel.criterion} score"


def during(period: str) -> str:
    """`` in 2026Q3``, or nothing where the rows have no date."""
    return "" if period == UNDATED else f" in {period}"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
