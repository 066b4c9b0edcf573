"""The look that all charts share.

A chart is a function ``(result, ax)`` that starts with `axes` and ends with `title`. It runs
inside `applied`, where every text is literal: ``$5 to $9`` is no formula.
"""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, cast

import matplotlib as mpl
from matplotlib import font_manager, patheffects, ticker, transforms
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from digline_lab.results import Units

INK, MUTED, GREY, FAINT, PAPER = "#1f2933", "#59636e", "#969ea8", "#e7eaee", "#ffffff"
# They differ in lightness as well as hue, and so survive greyscale and colour blindness.
BLUE, AMBER, RED, GREEN = "#14508c", "#eda93b", "#b3362b", "#2f8f6b"
COLOURS = (BLUE, "#d98200", GREEN, "#a3459b")
MARKERS = ("o", "s", "^", "D")
WIDTH, HEIGHT = 9.0, 4.8  # inches
SMALL, NORMAL, LARGE = 9.0, 10.0, 13.0  # points
HALO: list[Any] = [patheffects.withStroke(linewidth=3, foreground=PAPER)]

_OWN = "digline_lab"
_MARGIN = 0.14  # inches
_FALLBACKS = ("Noto Sans CJK JP", "Hiragino Sans", "Microsoft YaHei", "Arial Unicode MS")


def applied() -> AbstractContextManager[None]:
    """The settings under which a chart's artists are made. They are undone on leaving."""
    settings: dict[Any, Any] = {
        "font.family": _fonts(),
        "font.size": NORMAL,
        "text.color": INK,
        "text.parse_math": False,
        "text.usetex": False,
        "axes.labelcolor": MUTED,
        "axes.labelsize": NORMAL,
        "lines.markersize": 6.5,
    }
    return mpl.rc_context(settings)


@cache
def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(name for name in _FALLBACKS if name in installed)]


def axes(
    ax: Axes | None, *, height: float = HEIGHT, width: float = WIDTH, grid: str | None = "y"
) -> Axes:
    """Return `ax`, or the axes of a new figure, in the house style.

    The paper is opaque, so that the chart reads on a dark page.
    """
    if ax is None:
        figure = Figure((width, height), dpi=100, facecolor=PAPER)
        figure.set_layout_engine("constrained", w_pad=_MARGIN, h_pad=_MARGIN)
        figure.set_gid(_OWN)
        FigureCanvasAgg(figure)
        ax = figure.add_subplot()
    ax.set_facecolor(PAPER)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(GREY)
    ax.tick_params(length=0, pad=5, labelcolor=MUTED, labelsize=NORMAL)
    ax.set_axisbelow(True)
    ax.grid(False)
    if grid:
        (ax.xaxis if grid == "x" else ax.yaxis).grid(True, color=FAINT, linewidth=0.8)
    return ax


def inches(ax: Axes) -> float:
    """The width that a chart has to itself: its figure's, or on the caller's figure its axes'."""
    if ax.figure.get_gid() == _OWN:
        return float(ax.figure.bbox.width / ax.figure.dpi) - 2 * _MARGIN
    return float(ax.bbox.width / ax.figure.dpi)


def letters(width: float, size: float = NORMAL) -> int:
    """How many letters of a size fit in a width, in inches."""
    return max(int(width * 72 / (0.58 * size)), 4)


def wrap(text: object, width: int, lines: int | None = None) -> str:
    """Break text into lines of `width` letters. What exceeds `lines` is cut from the middle,
    since long names tend to differ at their ends."""
    whole = " ".join(str(text).split())
    lay_out = textwrap.TextWrapper(width, break_on_hyphens=False).wrap
    found, kept = lay_out(whole), width * (lines or 0)
    while lines and len(found) > lines:
        kept -= 1
        found = lay_out(f"{whole[: kept - kept // 2]}…{whole[-(kept // 2) :]}")
    return "\n".join(found)


def title(ax: Axes, text: str, key: Mapping[str, Artist] | None = None) -> Axes:
    """Put the finding above the chart, and under it a legend of `key`'s labels and marks."""
    room, own = inches(ax), ax.figure.get_gid() == _OWN
    corner: transforms.Transform
    corner = transforms.blended_transform_factory(ax.figure.transSubfigure, ax.transAxes)
    left, pad = _MARGIN / (room + 2 * _MARGIN), 12.0
    figure = cast(Figure, ax.get_figure(root=True))
    loose = figure.get_layout_engine() is None
    if loose:
        left = ax.get_position().x0
    elif not own:
        corner, left = ax.transAxes, 0
    if key:
        labels = [wrap(label, letters(room - 0.5, SMALL), 1) for label in key]
        columns = legend_columns(labels, letters(room, SMALL))
        legend = ax.legend(
            list(key.values()),
            labels,
            loc="lower left",
            bbox_to_anchor=(left, 1),
            bbox_transform=corner,
            ncols=columns,
            frameon=False,
            fontsize=SMALL,
            labelcolor=MUTED,
            borderaxespad=0,
            borderpad=0.6,
            columnspacing=1.4,
            handletextpad=0.5,
        )
        legend.set_in_layout(False)  # the title's padding makes its room
        pad += 14.5 * math.ceil(len(labels) / columns) + 2
    size = LARGE if room > 6 else NORMAL
    width = letters(room, size)
    heading = ax.set_title(
        wrap(text, width, 5),
        fontsize=size,
        fontweight="bold",
        color=INK,
        loc="center",
        ha="left",
        x=left,
        y=1,
        pad=pad,
    )
    heading.set_transform(corner + ax.titleOffsetTrans)  # type: ignore[attr-defined]
    while width > 8 and (drawn := heading.get_window_extent().width / ax.figure.dpi) > room:
        width = max(int(width * room / drawn), 8)
        heading.set_text(wrap(text, width, 5))
    if loose:
        _make_room(ax, figure)
    return ax


def _make_room(ax: Axes, figure: Figure) -> None:
    """Shrink the caller's axes until their text is on the page, where no layout engine will."""
    drawn, box, page = ax.get_tightbbox(for_layout_only=True), ax.bbox, figure.bbox.padded(-6)
    cell = ax.get_subplotspec()
    if drawn is None or cell is None:
        return
    place = cell.get_position(figure).transformed(ax.figure.transSubfigure).padded(0.2 * figure.dpi)
    floor = page.y0 if cell.is_last_row() else place.y0
    ceiling = page.y1 if cell.is_first_row() else place.y1
    fitted = transforms.Bbox.from_extents(
        box.x0 + max(page.x0 - drawn.x0, 0),
        box.y0 + max(floor - drawn.y0, 0),
        box.x1 - max(drawn.x1 - page.x1, 0),
        box.y1 - max(drawn.y1 - ceiling, 0),
    )
    if min(fitted.size) > 0:
        ax.set_position(fitted.transformed(ax.figure.transSubfigure.inverted()))
        ax.set_in_layout(True)  # so that a later tight_layout() still counts them


def legend_columns(labels: Sequence[str], room: int) -> int:
    """The most columns in which a legend fits, each mark taking the room of seven letters."""
    for columns in range(len(labels), 1, -1):
        if sum(sorted(len(label) + 7 for label in labels)[-columns:]) <= room:
            return columns
    return 1


def values(axis: Axis, units: Units, *, change: bool = False, ticks: int = 6) -> None:
    """Tick an axis in a measure's units: levels, or with `change` signed differences."""
    axis.set_major_locator(ticker.MaxNLocator(ticks, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(Ticks(units, "+" * change))


class Ticks(ticker.Formatter):
    """Writes ticks with as few decimals as they need. Differences take a `sign`, + or ±."""

    def __init__(self, units: Units, sign: str = "") -> None:
        self.units, self.sign = units, sign

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        shown = [round(value * self.units.factor, 9) + 0.0 for value in values]
        digits = next((d for d in range(6) if all(round(v, d) == v for v in shown)), 6)
        suffix = "%" if self.units.rate and not self.sign else ""
        return [f"{self.sign if v > 0 else ''}{v:.{digits}f}{suffix}" for v in shown]


def caption(ax: Axes, *clauses: str) -> None:
    """Say under a chart what it measures. Empty clauses are dropped."""
    text, room = "; ".join(filter(None, clauses)), inches(ax)
    text = wrap(text[:1].upper() + text[1:], letters(room, SMALL), 3)
    if ax.figure.get_gid() == _OWN:
        left = _MARGIN / (room + 2 * _MARGIN)
        ax.figure.supxlabel(text, x=left, ha="left", fontsize=SMALL, color=MUTED)
    elif ax.axison:
        ax.set_xlabel(text, fontsize=SMALL)
    else:
        ax.text(0, 0, text, transform=ax.transAxes, va="top", fontsize=SMALL, color=MUTED)


def periods(ax: Axes, labels: Sequence[str], *, width: float | None = None) -> None:
    """Name x = 0, 1, ... along the bottom: as many as fit in `width` inches, the last always."""
    longest = max((len(line) for label in labels for line in label.split("\n")), default=1)
    room = letters(inches(ax) - 0.8 if width is None else width)
    step = max(math.ceil(len(labels) * (longest + 2) / room), 1)
    at = range((len(labels) - 1) % step, len(labels), step)
    ax.set_xticks(at, [labels[i] for i in at])
    ax.tick_params("x", length=3 * (step > 1), color=GREY)
    ax.set_xlim(-0.5, max(len(labels), 1) - 0.5)


def write(ax: Axes, text: str, x: float, y: float, lift: float, **look: Any) -> None:
    """Centre a figure `lift` points above a place, or below it, clear of the lines behind it."""
    paper = {"facecolor": PAPER, "edgecolor": "none", "pad": 0.5, "alpha": 0.85}
    place: dict[str, Any] = {"ha": "center", "va": "bottom" if lift > 0 else "top", "zorder": 7}
    ax.annotate(text, (x, y), (0, lift), textcoords="offset points", bbox=paper, **place, **look)


def message(ax: Axes | None, text: str) -> Axes:
    """Stand in for a chart that has nothing to show."""
    ax = axes(ax, height=1.2, grid=None)
    ax.set_axis_off()
    return title(ax, text)
