"""Spans: a half-year, a range of dates or a run of periods, standing in for one period."""

from __future__ import annotations

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import singledispatch
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from digline_lab import columns
from digline_lab.columns import NEVER, Ints
from digline_lab.errors import ArgumentError, listing
from digline_lab.history.core import History
from digline_lab.history.readings import Readings
from digline_lab.periods import Calendar, Period

_TO = "\N{EN DASH}"
_RANGE = re.compile(rf"\s*(?:\.\.|{_TO})\s*|\s+to\s+|(?<=-\d\d)[/:](?=\d{{4}}-)")
_HALVES = [
    re.compile(r"(?P<year>(?:FY ?)?\d{4}|FY\d\d)[-_/ ]?H(?P<half>[12])"),
    re.compile(r"H(?P<half>[12])[-_/, ]*(?P<year>(?:FY ?)?\d{4}|FY\d\d)"),
]
_LEFT_OUT = -1
Starts = list[list[int]]  # for each period, when each of its pieces begins
Extent = tuple[int, int] | None  # the first and the last date in a piece; None if it is empty


@dataclass(frozen=True)
class Span:
    """The outputs of a stretch of time or, where it has `members`, of some whole periods."""

    period: Period
    members: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.period.label

    def holds(self, period: Period) -> bool:
        """Whether a period lies wholly within this span."""
        if self.members or period.start is None or period.end is None:
            return period.label in self.members
        start, end = self.bounds
        return start <= period.start and period.end <= end

    @property
    def bounds(self) -> tuple[int, int]:
        """Its start and its end, in microseconds. A span of named periods has an empty pair."""
        return self.period.start or 0, self.period.end or 0


def is_span(history: History, given: Any) -> bool:
    """Whether an argument names a half-year or a range, and no period of the history."""
    if isinstance(given, str):
        unknown = history.settings.calendar.spell(given) not in history.periods
        return unknown and bool(_RANGE.search(given) or _half_year(given))
    return isinstance(given, list | tuple | slice)


def read_span(history: History, given: Any) -> Span:
    """Read a period, a half-year, or a range that includes both of its ends."""
    calendar = history.settings.calendar
    ends = _ends(history, given)
    first, last = calendar.parse(ends[0]), calendar.parse(ends[-1])
    if first is None or last is None:
        return _named_span(history, ends)
    if first.start_time > last.start_time:
        raise ArgumentError(f"A span begins with its earlier end; got {listing(ends)}.")
    opening, closing = calendar.period(first), calendar.period(last)
    if first == last:
        label = opening.label
    elif isinstance(given, str) and (half := _half_year(given)):
        label = f"{opening.label[:-2]}H{half['half']}"
    elif first.freqstr == last.freqstr == "D":
        label = _days(first.start_time, last.start_time)
    else:
        label = f"{opening.label}{_TO}{closing.label}"
    span = Span(Period(label, opening.start, closing.end))
    if len(ends) > 2:
        _refuse_gaps(ends, [period.label for period in history.dating[1] if span.holds(period)])
    return span


def _half_year(text: str) -> re.Match[str] | None:
    return next(filter(None, (half.fullmatch(text.strip().upper()) for half in _HALVES)), None)


def _ends(history: History, given: Any) -> list[str]:
    """Spell the periods or days that an argument names."""
    if not is_span(history, given):
        parts = [given]
    elif isinstance(given, slice):
        parts = [given.start, given.stop]
    elif not isinstance(given, str):
        parts = list(given)
    elif half := _half_year(given):
        last_quarter = 2 * int(half["half"])
        parts = [f"{half['year']}Q{quarter}" for quarter in (last_quarter - 1, last_quarter)]
    else:
        parts = _RANGE.split(given)
    if not parts:
        raise ArgumentError("A span is its first and last day or period; got an empty one.")
    days = [part.isoformat()[:10] if _is_day(part) else part for part in parts]
    return [history.settings.calendar.spell(day) for day in days]


def _is_day(value: Any) -> bool:
    if isinstance(value, datetime.datetime):
        return value is not pd.NaT and value.time() == datetime.time()
    return isinstance(value, datetime.date)


def _named_span(history: History, ends: list[str]) -> Span:
    labels = history.periods
    if unknown := [end for end in ends if end not in labels]:
        raise ArgumentError(
            f"A span runs between two days, as '2026-07-01..2026-08-15', or two periods; got "
            f"{listing(unknown)}. The periods are {listing(labels, 12)}."
        )
    members = labels[labels.index(ends[0]) : labels.index(ends[-1]) + 1]
    if not members or (len(ends) > 1 and not history.periods_ordered):
        raise ArgumentError(
            f"It is not known that {ends[0]!r} comes before {ends[-1]!r}. Name the earlier period "
            "first, or load with order=[...]."
        )
    if len(ends) > 2:
        _refuse_gaps(ends, members)
    return Span(Period(_TO.join(dict.fromkeys([ends[0], ends[-1]]))), tuple(members))


def _refuse_gaps(named: list[str], covered: list[str]) -> None:
    if missing := [label for label in covered if label not in named]:
        raise ArgumentError(
            f"A span has no gaps, and {listing(named)} leaves out {listing(missing)}."
        )


def _days(first: pd.Timestamp, last: pd.Timestamp) -> str:
    """Write a range of days as people do, giving a shared month or year once."""
    closing = f"{last.day} {last:%b %Y}"
    if first.date() == last.date():
        return closing
    if first.year != last.year:
        return f"{first.day} {first:%b %Y}{_TO}{closing}"
    month = "" if first.month == last.month else f" {first:%b}"
    return f"{first.day}{month}{_TO}{closing}"


class SpannedHistory(History):
    """A history in which some spans are periods. What lies outside them keeps its own period."""

    def __init__(self, whole: History, spans: Sequence[Span]) -> None:
        super().__init__(whole.tables, whole.settings)
        self.whole, self.spans = whole, tuple(spans)
        # Which score of an output was the routine one does not depend on the spans.
        self._dating, self._criteria, self.suites = whole._dating, whole._criteria, whole.suites
        _refuse_overlap(self.spans, whole.dating[1])

    @property
    def output_count(self) -> int:
        return self.whole.output_count

    def holding(self, outputs: Ints) -> tuple[History, Ints]:
        return self.whole.holding(outputs)

    @property
    def periods_ordered(self) -> bool:
        """Spans go by their dates, or by an order that is known."""
        return True

    @property
    def periods(self) -> list[str]:
        calendar, own = self.settings.calendar, self.dating[1]
        pieces = [piece for period in own for piece in _pieces(period, self.spans, calendar)]
        return list(dict.fromkeys(piece.within.label for piece in pieces))

    def readings(
        self, criterion: str | None = None, measure: str = "mean", pass_at: float | None = None
    ) -> Readings:
        readings = self.whole.readings(criterion, measure, pass_at)
        return readings.kept(("spans", self.spans), lambda: _regrouped(readings, self.spans))


def _refuse_overlap(spans: Sequence[Span], periods: Sequence[Period]) -> None:
    for one, other in pairwise(spans):
        if bool(one.members) != bool(other.members):
            raise ArgumentError(
                f"Compare dates with dates, or named periods with named periods; got {one.label!r} "
                f"and {other.label!r}."
            )
        starts, ends = zip(one.bounds, other.bounds, strict=True)
        if max(starts) < min(ends) or any(one.holds(p) and other.holds(p) for p in periods):
            raise ArgumentError(f"{one.label} and {other.label} overlap. Compare separate spans.")


@dataclass(frozen=True)
class _Piece:
    """The part of a period from `start` on, and the span or leftover that it falls `within`."""

    start: int
    within: Period


def _pieces(period: Period, spans: Sequence[Span], calendar: Calendar) -> list[_Piece]:
    """Cut a period where spans begin or end inside it. A named period is cut at every edge."""
    start = -NEVER if period.start is None else period.start
    end = NEVER if period.end is None else period.end
    if holder := next((span for span in spans if span.holds(period)), None):
        return [_Piece(start, holder.period)]
    dated = [span for span in spans if not span.members]
    edges = sorted({edge for span in dated for edge in span.bounds if start < edge < end})
    if not edges:
        return [_Piece(start, period)]
    pieces = []
    for opening, closing in pairwise([start, *edges, end]):
        within = [span.period for span in dated if span.bounds[0] <= opening < span.bounds[1]]
        if within or period.start is None:
            pieces.append(_Piece(opening, [*within, period][0]))
        else:
            first, last = pd.to_datetime([opening, closing - 1], unit="us", utc=True)
            label = _days(first.tz_convert(calendar.tz), last.tz_convert(calendar.tz))
            pieces.append(_Piece(opening, Period(label, opening, closing)))
    return pieces


def _regrouped(readings: Readings, spans: Sequence[Span]) -> Readings:
    """Put each output into its span, or into what is left of its period."""
    pieces = [_pieces(period, spans, readings.calendar) for period in readings.periods]
    starts = [[piece.start for piece in own] for own in pieces]
    extents = _extents(readings, starts)
    sources: dict[Period, list[int]] = {}
    for position, (period, own) in enumerate(zip(readings.periods, pieces, strict=True)):
        if len(own) > 1:
            _refuse_undated(period, extents[position])
        for piece, extent in zip(own, extents[position], strict=True):
            if extent is not None:
                sources.setdefault(piece.within, []).append(position)
    periods = list(sources)
    if not spans[0].members:
        periods.sort(key=lambda period: (period.start is not None, period.start))
    place = {period: position for position, period in enumerate(periods)}
    group = _coded(
        readings, starts, [[place.get(p.within, _LEFT_OUT) for p in own] for own in pieces]
    )

    dates = [date for own in extents for extent in own for date in extent or () if date != NEVER]
    marked = [_marked(period, spans, readings.periods, dates) for period in periods]
    regrouped = readings.regrouped(group, marked)
    merged = sorted({at for own in sources.values() if len(set(own)) > 1 for at in own})
    if not merged:
        return regrouped
    codes = [merged.index(at) if at in merged else len(merged) for at in range(len(pieces))]
    labels = [*(readings.periods[at].label for at in merged), "the other periods"]
    return replace(regrouped, own_periods=(coded_by_period(readings, codes), labels))


def _extents(readings: Readings, starts: Starts) -> list[list[Extent]]:
    """Return the first and last date in each piece of each period. NEVER is an undated output."""
    dates, (piece, firsts) = columns.times(readings.routine, "at"), _numbered(readings, starts)
    earliest, latest = np.full(firsts[-1] + 1, NEVER), np.full(firsts[-1] + 1, -NEVER)
    np.minimum.at(earliest, piece, dates)
    np.maximum.at(latest, piece, dates)
    extents = [
        None if last == -NEVER else (int(first), int(last))
        for first, last in zip(earliest, latest, strict=True)
    ]
    return [extents[first:end] for first, end in pairwise(firsts)]


def _coded(readings: Readings, starts: Starts, codes: list[list[int]]) -> Any:
    """Give each output the code of its piece."""
    by_piece = np.array([*chain.from_iterable(codes), _LEFT_OUT], np.int16)
    return pa.chunked_array([by_piece[_numbered(readings, starts)[0]]])


@singledispatch
def coded_by_period(readings: Readings, codes: list[int]) -> Any:
    """Give each output the code of its period."""
    return pa.array(np.array(codes, np.int16)[readings.routine["period"].to_numpy()])


def _numbered(readings: Readings, starts: Starts) -> tuple[Ints, list[int]]:
    """Number the pieces of all periods. Return each output's, and each period's first."""
    firsts = [0, *accumulate(map(len, starts))]
    period = readings.routine["period"].to_numpy()
    piece = np.array(firsts, np.int32)[period]  # an output that is left out gets the spare number
    for position, own in enumerate(starts):
        for start in own[1:]:
            piece += (period == position) & (columns.times(readings.routine, "at") >= start)
    return piece, firsts


def _refuse_undated(period: Period, extents: list[Extent]) -> None:
    """A period is cut by its outputs' dates, so each needs one that lies within it."""
    dates = [date for extent in extents for date in extent or ()]
    if min(dates) < (period.start or -NEVER) or max(dates) >= (period.end or NEVER):
        raise ArgumentError(
            f"Some rows are dated only as {period.label!r}, which a span would have to cut. Give "
            "them a produced_at column, or compare whole periods."
        )


def _marked(
    period: Period, spans: Sequence[Span], own: Sequence[Period], dates: list[int]
) -> Period:
    """Mark a span that the data covers only in part."""
    span = next((span for span in spans if span.period == period), None)
    if span is None:
        return period
    whole = [each for each in own if span.holds(each)]
    partial = any(each.partial for each in whole)
    if not span.members:
        start, end = span.bounds
        covered = [edge for each in whole for edge in (each.start, each.end) if edge is not None]
        covered += dates
        partial |= max(min(covered) - start, end - max(covered)) > (end - start) / 10
    return replace(period, partial=bool(partial))
