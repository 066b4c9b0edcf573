"""What the analyst has declared about a history, beyond what its sources say."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from digline_lab.errors import ArgumentError
from digline_lab.periods import Calendar
from digline_lab.schema import Scale

EVERY = "*"  # the key of a scale that was given for no criterion or judge in particular


@dataclass(frozen=True)
class Boundary:
    """A change of judge that the rows do not show, at microseconds since 1970."""

    at: int
    name: str | None = None
    criterion: str | None = None

    @classmethod
    def on(cls, date: Any, name: str | None, criterion: str | None, tz: str) -> Boundary:
        span = Calendar(tz=tz).parse(date) if isinstance(date, str) else None
        try:
            iso = pd.to_datetime(date, format="ISO8601") if span is None else span.start_time
            moment = iso if iso.tzinfo else iso.tz_localize(tz, True, "shift_forward")
            return cls(moment.value // 1000, name, criterion)
        except (ValueError, TypeError, AttributeError, OverflowError):
            raise ArgumentError(
                f"A boundary is a date such as '2026-10-01', and then a name; got {date!r}."
            ) from None


@dataclass(frozen=True)
class Settings:
    """The calendar, scales, names and boundaries of a history.

    Attributes
    ----------
    scales
        By criterion, by judge, or for EVERY graded criterion.
    names
        By fingerprint.
    same
        Fingerprints that were declared to be another one, which they map to.
    """

    calendar: Calendar = field(default_factory=Calendar)
    scales: Mapping[str, Scale] = field(default_factory=dict)
    names: Mapping[str, str] = field(default_factory=dict)
    boundaries: tuple[Boundary, ...] = ()
    same: Mapping[str, str] = field(default_factory=dict)


def read_names(names: Any) -> dict[str, str]:
    """Check a ``names=`` argument."""
    if names is not None and not isinstance(names, Mapping):
        raise ArgumentError(
            f"names maps fingerprints to names, as {{'5be0': 'v4'}}; got {names!r}."
        )
    return {str(key): str(name) for key, name in (names or {}).items()}


def read_scales(scale: Any) -> dict[str, Scale]:
    """Check a ``scale=`` argument: a pair, or pairs by criterion or judge."""
    if scale is None:
        return {}
    scales = {}
    for key, pair in scale.items() if isinstance(scale, Mapping) else [(EVERY, scale)]:
        try:
            low, high = map(float, () if isinstance(pair, str) else pair)
        except (TypeError, ValueError):
            low = high = math.nan
        if not -math.inf < low < high < math.inf:
            raise ArgumentError(
                f"A scale is its lowest and highest score, as (1, 5); got {pair!r}."
            )
        scales[str(key)] = (low, high)
    return scales
