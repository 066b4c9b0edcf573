"""The description of a report, from which every format is drawn: pages of charts and tables."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any, Literal

import pandas as pd

from digline_lab.analyses.bridging import MEASURED
from digline_lab.results import Units
from digline_lab.stats.intervals import Estimate

Tone = Literal["product", "judge", "total", "neutral", "worse"]

_LONGEST_NAME = 24
_IN_FULL = ("judge", "footnote", "method")
# What XML cannot hold, and what would reorder the text around it.
_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Point:
    """A mean at position `at` of a trend. A `label` is written beside it."""

    at: int
    value: Estimate
    basis: str
    label: str = ""

    @property
    def restated(self) -> bool:
        return self.basis != MEASURED


@dataclass(frozen=True)
class Line:
    """Points under one judge.

    Attributes
    ----------
    shade
        0 for the line that the page is about; others are grey, with a marker per number.
    joins
        Points of the same judge's measured line, which a restated line runs up to.
    """

    name: str
    judge: str
    points: tuple[Point, ...]
    shade: int = 0
    restated: bool = False
    joins: tuple[Point, ...] = ()

    def path(self, length: int) -> list[float | None]:
        """The line's height at each position, with None for a gap."""
        known = {point.at: point.value.estimate for point in self.joins + self.points}
        return [known.get(at) for at in range(length)]


@dataclass(frozen=True)
class Trend:
    """Means by period. `marks` follow the periods' names, and a footnote explains them.

    A boundary is the position at which the judge changed, the old judge and the new.
    """

    name: str
    heading: str
    periods: tuple[str, ...]
    marks: tuple[str, ...]
    lines: tuple[Line, ...]
    units: Units
    boundaries: tuple[tuple[float, str, str], ...] = ()
    targets: tuple[tuple[str, float], ...] = ()

    @property
    def ticks(self) -> list[str]:
        return [period + mark for period, mark in zip(self.periods, self.marks, strict=True)]

    @property
    def values(self) -> pd.DataFrame:
        rows = [
            (line.name, self.periods[p.at], line.judge, *vars(p.value).values(), p.basis)
            for line in self.lines
            for p in line.points
        ]
        rows += [(name, None, None, value, None, None, "target") for name, value in self.targets]
        names = ["series", "period", "judge", "estimate", "low", "high", "basis"]
        return pd.DataFrame(rows, columns=names)


@dataclass(frozen=True)
class Bar:
    """A change that begins at `start`, written as `figure` and `interval`."""

    name: str
    value: Estimate
    figure: str
    interval: str
    tone: Tone
    start: float = 0.0

    @property
    def end(self) -> Estimate:
        return Estimate.exact(self.start) + self.value


@dataclass(frozen=True)
class Bars:
    """Changes with their intervals, in rows that each start from zero."""

    name: str
    heading: str
    bars: tuple[Bar, ...]

    @property
    def values(self) -> pd.DataFrame:
        return pd.DataFrame({"name": bar.name, **vars(bar.value)} for bar in self.bars)


@dataclass(frozen=True)
class Waterfall(Bars):
    """Changes in columns, each starting where the last one ended, and then their total."""


@dataclass(frozen=True)
class Table:
    """Rows as they are written, and the unrounded `values` behind them.

    The first `words` columns hold text and the rest figures. Rows in `strong` are emphasised.
    A table of `prose` has room for several lines in a cell.
    """

    name: str
    heading: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    values: pd.DataFrame
    words: int = 1
    strong: tuple[int, ...] = ()
    prose: bool = False


Exhibit = Trend | Bars | Table


@dataclass(frozen=True)
class Page:
    """One slide: a question, its answer, and one or two exhibits that show it.

    Attributes
    ----------
    points
        A few short things to take from the exhibits.
    method
        How the figures were made, and every caveat: the speaker notes.
    data
        Further tables for the workbook, by sheet.
    """

    question: str
    answer: str
    exhibits: tuple[Exhibit, ...]
    points: tuple[str, ...]
    footnote: str
    method: tuple[str, ...]
    data: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"{self.question} {self.answer}".strip()

    @property
    def shares(self) -> list[float]:
        """Each exhibit's share of the width."""
        if len(self.exhibits) == 1:
            return [1.0]
        return [0.6, 0.4] if isinstance(self.exhibits[1], Waterfall) else [0.5, 0.5]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {exhibit.name: exhibit.values for exhibit in self.exhibits} | dict(self.data)


def plain(text: str) -> str:
    """Put text on one line, and spell out its control characters, as ``\\x07``."""
    text = re.sub(r"[\t\n\r\u2028\u2029]+", " ", text)
    return _UNSHOWABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def showable(page: Page, judges: Iterable[str]) -> Page:
    """Make every text `plain`, and abridge judges' long names except in the small print."""
    short = _abridged([name for name in judges if len(name) > _LONGEST_NAME])
    pattern = re.compile("|".join(map(re.escape, sorted(short, key=len, reverse=True))))

    def tidy(item: Any, abridge: bool) -> Any:
        if isinstance(item, str):
            return plain(pattern.sub(lambda found: short[found[0]], item) if abridge else item)
        if isinstance(item, tuple):
            return tuple(tidy(part, abridge) for part in item)
        if is_dataclass(item) and not isinstance(item, type):
            parts = vars(item).items()
            return replace(item, **{k: tidy(v, abridge and k not in _IN_FULL) for k, v in parts})
        return item

    return tidy(page, bool(short))


def _abridged(names: list[str]) -> dict[str, str]:
    """Keep the stretch of each name where it starts to differ from the others, if that is enough
    to tell them apart."""
    shared = next((i for i, c in enumerate(zip(*names, strict=False)) if len(set(c)) > 1), 0)
    start, short = max(shared - _LONGEST_NAME // 3, 0), {}
    for name in names:
        end = start + _LONGEST_NAME - 4
        short[name] = "…" * (start > 0) + name[start:end] + "…" * (end < len(name))
    return short if len(set(short.values())) == len(names) else {}
