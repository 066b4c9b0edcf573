"""A time zone's rules as SQL, so that no engine's or connection's own zone plays a part."""

from __future__ import annotations

import numpy as np
import pandas as pd

from digline_lab.columns import Ints
from digline_lab.periods import DAY

_STEP = DAY // 96  # zones change their offset on the quarter hour
_YEARS = (0, 130 * 365 * DAY)  # beyond 1970 and 2100 the nearest rule holds


def to_clock(instant: str, tz: str, span: tuple[int, int]) -> str:
    """Write what a zone's clocks showed at an instant, in microseconds. It lies within `span`."""
    changes, offsets = _rules(tz, span)
    return f"({instant} + {_choice(instant, changes, offsets)})"


def to_instant(clock: str, tz: str, span: tuple[int, int]) -> str:
    """Write the instant at which a zone's clocks first showed a time."""
    changes, offsets = _rules(tz, span)
    shown = changes + np.maximum(offsets[:-1], offsets[1:])
    return f"({clock} - {_choice(clock, shown, offsets)})"


def _rules(tz: str, span: tuple[int, int]) -> tuple[Ints, Ints]:
    """Return when the offset changes, and the offsets before, between and after."""
    first, last = np.clip(np.array(span) // DAY * DAY, *_YEARS)
    days = np.arange(first - 2 * DAY, last + 3 * DAY, DAY)
    daily = _offsets(days, tz)
    changing = np.flatnonzero(np.diff(daily))
    changes = []
    for day in changing:
        steps = np.arange(days[day], days[day + 1] + 1, _STEP)
        changes.append(steps[np.argmax(_offsets(steps, tz) != daily[day])])
    return np.array(changes, int), daily[[0, *(changing + 1)]]


def _offsets(instants: Ints, tz: str) -> Ints:
    clocks = pd.to_datetime(instants, unit="us", utc=True).tz_convert(tz).tz_localize(None)
    return clocks.as_unit("us").asi8 - instants


def _choice(time: str, changes: Ints, offsets: Ints) -> str:
    """Write a binary search for the offset that holds at a time."""
    if not len(changes):
        return f"({offsets[0]})"
    middle = len(changes) // 2
    before = _choice(time, changes[:middle], offsets[: middle + 1])
    after = _choice(time, changes[middle + 1 :], offsets[middle + 1 :])
    return f"case when {time} < {changes[middle]} then {before} else {after} end"
