"""Where things go in a chart, for the native charts and the pictures alike."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass

from matplotlib.ticker import MaxNLocator

from digline_lab.reports.page import Bars, Point, Trend

_LABEL_ROOM = 0.16  # of the values' range


@dataclass(frozen=True)
class Label:
    """A point's figure, which stands above or below the height `clear`."""

    line: int
    point: Point
    above: bool
    clear: float


def labels(trend: Trend) -> list[Label]:
    """Place each period's figures outside its whiskers: the top one above, the bottom one below."""
    found = []
    for at in range(len(trend.periods)):
        here = [(i, p) for i, line in enumerate(trend.lines) for p in line.points if p.at == at]
        here.sort(key=lambda pair: pair[1].value.estimate)
        named = [pair for pair in here if pair[1].label]
        if len(named) > 1:
            top, bottom = max(p.value.high for _, p in named), min(p.value.low for _, p in named)
            found += [Label(*named[0], False, bottom), Label(*named[-1], True, top)]
        elif named:
            line, point = named[0]
            above = here[-1] == named[0] if len(here) > 1 else not _in_a_dip(trend, line, point)
            found.append(Label(line, point, above, point.value.high if above else point.value.low))
    return found


def _in_a_dip(trend: Trend, line: int, point: Point) -> bool:
    path = trend.lines[line].path(len(trend.periods))
    beside = [y for y in path[max(point.at - 1, 0) : point.at + 2] if y is not None]
    return sum(y - point.value.estimate for y in beside) > 1e-9


def ticks(trend: Trend) -> list[float]:
    """Round heights that span the points, their figures and the targets."""
    heights = [goal for _, goal in trend.targets]
    heights += [y for line in trend.lines for p in line.points for y in vars(p.value).values()]
    floor, ceiling = trend.units.scale
    low, high = min(heights, default=floor), max(heights, default=ceiling)
    room = (high - low or ceiling - floor) * _LABEL_ROOM
    # A figure may stand over the top of the scale, but under the bottom it would hit the periods.
    low = min([max(low - room / 2, floor), *(x.clear - room for x in labels(trend) if not x.above)])
    found = MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(low, min(high + room, ceiling))
    return [round(float(tick), 9) for tick in found]


def reach(chart: Bars) -> tuple[float, float]:
    """The least and the most that the bars and their whiskers cover, zero included."""
    ends = [0.0, *(x for bar in chart.bars for x in (bar.start, bar.end.low, bar.end.high))]
    return min(ends), max(ends) if max(ends) > min(ends) else 1.0


def width(text: str) -> float:
    """Estimate the width of text in multiples of its size, for a font as wide as Verdana."""
    return sum(map(_width, text))


def _width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF" or letter in "MW%@…▼":
        return 1.0
    if letter in "mw+±=<>":
        return 0.88
    if letter.isupper() or letter.isdigit():
        return 0.66 if letter.isdigit() else 0.73
    return 0.33 if letter in " .,:;'|!()/iljtfr-" else 0.61


def shortened(text: str, room: float) -> str:
    """Cut text to a `width`, from the middle, since long names tend to differ at their ends."""
    kept, short = min(len(text), int(room / 0.3) + 1), text
    while kept > 2 and width(short) > room:
        kept -= 1
        short = f"{text[: kept - kept // 2].rstrip()}…{text[-(kept // 2) :].lstrip()}"
    return short


def lines(text: str, room: float) -> int:
    """Count the lines that text takes when wrapped at a `width`."""
    used, count = 0.0, 1
    for word in text.split():
        size = width(word)
        if used and used + size > room:
            used, count = 0.0, count + 1
        extra, used = divmod(used + size, room)
        used, count = used + _width(" "), count + int(extra)
    return count
