"""Periods: quarters, months, weeks, days and fiscal quarters, in a stated time zone."""

from __future__ import annotations

import calendar as months
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from digline_lab import columns
from digline_lab.columns import NEVER, Ints
from digline_lab.errors import ArgumentError

DAY = 86_400_000_000  # in microseconds
UNDATED = "undated"
_LENGTHS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
_MONTHS = [name[:3].upper() for name in months.month_abbr[1:]]
_YEAR = r"(?P<year>(?:19|20|21)\d\d)"
_SPELLINGS = [
    re.compile(pattern)
    for pattern in (
        rf"(?P<fiscal>FY)? ?{_YEAR}[-_/ ]?Q(?P<quarter>[1-4])",
        rf"Q(?P<quarter>[1-4])[-_/, ]*(?P<fiscal>FY)? ?{_YEAR}",
        r"Q(?P<quarter>[1-4])[-_/' ]+(?P<fiscal>FY)?(?P<year>\d\d)",
        r"(?P<fiscal>FY)(?P<year>\d\d)[-_ ]?Q(?P<quarter>[1-4])",
        r"(?P<quarter>[1-4])Q[-' ]?(?P<fiscal>FY)?(?P<year>(?:20)?\d\d)",
        rf"(?P<month>{'|'.join(_MONTHS)})[-'](?P<year>\d\d)",  # as Excel shows a month
        rf"{_YEAR}[-/M](?P<month>\d\d?)",
        rf"(?P<month>\d\d?)/{_YEAR}",
        rf"(?P<month>{'|'.join(_MONTHS)})[A-Z]*[- ]{_YEAR}",
        rf"{_YEAR}[- ]?W(?P<week>\d\d?)",
        rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)(?:[T ]00:00:00(?:\.0+)?Z?)?",
        _YEAR,
    )
]


@dataclass(frozen=True)
class Period:
    """A period by its label; `start` and `end` are microseconds since 1970, where known."""

    label: str
    start: int | None = None
    end: int | None = None
    partial: bool = False


@dataclass(frozen=True)
class Calendar:
    """How outputs fall into periods.

    Attributes
    ----------
    length
        ``Q``, ``M``, ``W`` (ISO weeks), ``D``, ``Y``, or ``Q-JAN`` for the quarters of a fiscal
        year that ends in January. None takes the periods that rows state, or else quarters.
    """

    length: str | None = None
    tz: str = "UTC"

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.tz)
        except (KeyError, ValueError, TypeError, OSError):
            raise ArgumentError(f"tz {self.tz!r} is no time zone like 'Europe/Rome'.") from None
        if self.length is None:
            return
        length = _LENGTHS.get(str(self.length).lower(), str(self.length).upper())
        if length not in (*_LENGTHS.values(), *(f"Q-{month}" for month in _MONTHS)):
            raise ArgumentError(
                "period must be 'Q', 'M', 'W', 'D', 'Y', or a fiscal quarter named by the month "
                f"in which its year ends, as 'Q-JAN'; got {self.length!r}."
            )
        object.__setattr__(self, "length", length.removesuffix("-DEC"))

    def parse(self, label: str) -> pd.Period | None:
        """Return the stretch of time that a label names, or None for a name like 'sprint 3'."""
        parts = _spelling(label)
        quarters = self.length if self.length and "-" in self.length else "Q"
        if not parts or (parts.get("fiscal") and quarters == "Q"):
            return None
        year = int(parts["year"])
        month = parts.get("month", "1")
        try:
            if "quarter" in parts:
                return pd.Period(year=year, quarter=int(parts["quarter"]), freq=quarters)
            if "week" in parts:
                return pd.Period(pd.Timestamp.fromisocalendar(year, int(parts["week"]), 1), "W")
            number = int(month) if month.isdigit() else _MONTHS.index(month) + 1
            day = pd.Timestamp(year, number, int(parts.get("day", 1)))
        except ValueError:
            return None
        return pd.Period(day, "D" if "day" in parts else "M" if "month" in parts else "Y")

    def spell(self, label: object) -> str:
        """Return the one spelling of a label: 'Q3 2026' becomes '2026Q3'."""
        text = str(label).strip()
        if (span := self.parse(text)) is not None:
            return _label(span)
        parts = _spelling(text)
        return f"FY{parts['year']}Q{parts['quarter']}" if parts.get("fiscal") else text

    def settled(self, labels: Sequence[str]) -> Calendar:
        """Fix the length: the one asked for, else the longest that `labels` name, else quarters."""
        if self.length:
            return self
        named = {span.freqstr[0] for span in map(self.parse, labels) if span is not None}
        return replace(self, length=max(named, key="DWMQY".index, default="Q"))

    def period(self, span: pd.Period) -> Period:
        start, end = self._instants(pd.period_range(span, periods=2))
        return Period(_label(span), int(start), int(end))

    def place(self, instants: Ints) -> tuple[Ints, list[Period]]:
        """Number the period of each instant (-1 for NEVER), among all from first to last."""
        dated = instants != NEVER
        if not dated.any():
            return np.full(len(instants), -1, np.int32), []
        ends = instants.min(), instants.max(where=dated, initial=instants.min())
        local = pd.to_datetime(ends, unit="us", utc=True).tz_convert(self.tz).tz_localize(None)
        first, last = local.to_period(self.length or "Q")
        spans = pd.period_range(first, last + 1)
        edges = self._instants(spans)
        found = np.empty(len(instants), np.int32)
        for piece in columns.pieces(len(instants)):
            found[piece] = np.searchsorted(edges[1:-1], instants[piece], side="right")
        if not dated.all():
            found[~dated] = -1
        periods = map(Period, map(_label, spans[:-1]), edges.tolist(), edges[1:].tolist())
        return found, list(periods)

    def _instants(self, spans: pd.PeriodIndex) -> Ints:
        earlier = np.ones(len(spans), bool)  # a midnight that the clocks repeat
        starts = spans.start_time.tz_localize(self.tz, earlier, nonexistent="shift_forward")
        return starts.as_unit("us").asi8

    def assign(self, outputs: pa.Table, instants: Ints) -> tuple[Ints, list[Period]]:
        """Return each output's period (-1 if undated), and the periods in order.

        A stated period goes before the output's date in `instants`.
        """
        stated, labels = columns.codes(outputs, "period")
        settled = self.settled(columns.distinct(outputs, "period"))
        found, periods = settled.place(instants)
        if labels:
            produced = columns.present(outputs, "produced_at")
            by_label = (stated >= 0) & ~(produced & bool(self.length))
            used = np.bincount(stated[by_label], minlength=len(labels)) > 0
            found = np.where(by_label, stated.astype(np.int32) + len(periods), found)
            periods += [
                settled._stated(label) if use else Period(label)
                for label, use in zip(labels, used, strict=True)
            ]
        counts = columns.tally(found + 1)[1:]
        ordered = sorted({periods[i] for i in np.flatnonzero(counts)}, key=_order)
        if not ordered:
            return np.zeros(len(outputs), np.int8), [Period(UNDATED)]
        position = {period: i for i, period in enumerate(ordered)}
        narrow = np.min_scalar_type(-len(ordered) - 1)
        return columns.pick(
            np.array([*(position.get(p, -1) for p in periods), -1], narrow), found
        ), ordered

    def _stated(self, label: str) -> Period:
        span = self.parse(label)
        if span is None:
            return Period(label)
        first, last = span.asfreq(self.length, "start"), span.asfreq(self.length, "end")
        if first != last:
            raise ArgumentError(
                f"Rows are dated only as {label!r}, which does not fit in one period of length "
                f"{self.length!r}. Give them a produced_at column, or leave period= out."
            )
        return self.period(first)


def dates(outputs: pa.Table) -> Ints:
    """Return when each output was produced, or else first scored."""
    scored = columns.times(outputs, "scored_at")
    if "produced_at" not in outputs.column_names:
        return scored
    produced = columns.times(outputs, "produced_at")
    return np.where(produced == NEVER, scored, produced)


def mark_partial(periods: Sequence[Period], instants: Ints, now: int) -> list[Period]:
    """Mark a period that is still running, or that the data starts or stops well inside.

    "Well inside" is by more than a tenth of the period, and by more than the data ever pauses:
    monthly runs fill a quarter although none falls on its first day.
    """
    dated = instants[instants != NEVER] if instants.max(initial=0) == NEVER else instants
    first, last = (int(dated.min()), int(dated.max())) if len(dated) else (None, None)
    pause = 0
    if first is not None:
        days = np.flatnonzero(np.bincount((dated[:: len(dated) // 200_000 + 1] - first) // DAY))
        pause = int(np.diff(days).max(initial=0) + 1) * DAY
    marked = []
    for period in periods:
        if period.start is not None and period.end is not None:
            gaps = [0]
            if first is not None and last is not None:
                gaps += [first - period.start] if period.start <= first < period.end else []
                gaps += [period.end - last] if period.start <= last < period.end else []
            short = max(gaps) > max(pause, (period.end - period.start) / 10)
            period = replace(period, partial=short or period.start <= now < period.end)
        marked.append(period)
    return marked


def _spelling(label: str) -> dict[str, str]:
    for pattern in _SPELLINGS:
        if match := pattern.fullmatch(label.strip().upper()):
            parts = {key: value for key, value in match.groupdict().items() if value}
            return parts | {"year": parts["year"].rjust(3, "0").rjust(4, "2")}
    return {}


def _label(span: pd.Period) -> str:
    if span.freqstr.startswith("W"):
        year, week, _ = span.start_time.isocalendar()
        return f"{year}-W{week:02d}"
    fiscal = span.freqstr.startswith("Q") and span.freqstr != "Q-DEC"
    return f"FY{span}" if fiscal else str(span)


def natural(label: str) -> list[tuple[int, str]]:
    """A sort key that puts 'sprint 2' before 'sprint 10'."""
    pieces = re.split(r"([0-9]{1,18})", label)
    return [(int(piece) if i % 2 else -1, piece) for i, piece in enumerate(pieces)]


def _order(period: Period) -> tuple[bool, int, list[tuple[int, str]]]:
    return period.start is None, period.start or 0, natural(period.label)
