"""The report's charts in matplotlib: for .svg, .png and .pdf, and inside the web page."""

from __future__ import annotations

import io
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from digline_lab.analyses.bridging import ESTIMATED
from digline_lab.charts import eras, panels, style
from digline_lab.reports import geometry
from digline_lab.reports.page import Bars, Page, Table, Trend, Waterfall

_TONES = {
    "product": style.BLUE,
    "judge": style.AMBER,
    "total": style.GREY,
    "neutral": style.GREY,
    "worse": style.RED,
}
_MARKERS = "s^XvP*p"
_WIDTH, _HEIGHT, _MARGIN = 12.0, 6.75, 0.4  # inches
# Text stays text, to be searched and edited, and a file does not vary from run to run.
_SAVING: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "report", "pdf.fonttype": 42}
_UNDATED: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": None}


def render(page: Page, kind: str) -> bytes:
    """A page as one picture: its title, its charts and its footnote."""
    with style.applied():
        figure, room = Figure((_WIDTH, _HEIGHT), facecolor=style.PAPER), _WIDTH - 2 * _MARGIN
        title = style.wrap(page.title, style.letters(room, 18 * 1.02), 3)
        points = style.wrap(" ".join(page.points), style.letters(room, 11), 4)
        under = style.wrap(page.footnote, style.letters(room, 7.4), 8)
        left = _MARGIN / _WIDTH
        figure.text(left, 0.955, title, size=17, weight="bold", va="top")
        figure.text(left, 0.03, under, size=8, color=style.MUTED, linespacing=1.4)
        top = 0.94 - 0.043 * len(title.splitlines())
        figure.text(left, top, points, size=11, va="top", linespacing=1.4)
        top -= 0.015 + 0.033 * len(points.splitlines())
        bottom = 0.04 + 0.023 * len(under.splitlines())
        figure.set_layout_engine(
            "constrained", rect=(left, bottom, 1 - 2 * left, top - bottom), wspace=0.06
        )
        charts = [chart for chart in page.exhibits if not isinstance(chart, Table)]
        shares = page.shares[: len(charts)]
        grid = figure.subfigures(1, len(charts), squeeze=False, width_ratios=shares)[0]
        for chart, part, share in zip(charts, grid, shares, strict=True):
            width = room * share / sum(shares)
            heading = style.wrap(chart.heading, style.letters(width, 12), 1)
            part.suptitle(heading, x=0.005, ha="left", size=11, weight="bold")
            _draw(chart, part.add_subplot(), width)
        return _saved(figure, kind)


def svg(chart: Trend | Bars, width: float) -> bytes:
    """One chart, `width` inches wide."""
    height = 4.0 if isinstance(chart, Trend | Waterfall) else 0.5 + 0.36 * len(chart.bars)
    with style.applied():
        figure = Figure((width, height), facecolor=style.PAPER, layout="constrained")
        _draw(chart, figure.add_subplot(), width)
        return _saved(figure, "svg")


def _saved(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    with mpl.rc_context(_SAVING):
        figure.savefig(file, format=kind, dpi=160, metadata=_UNDATED[kind])
    return file.getvalue()


def _draw(chart: Trend | Bars, ax: Axes, width: float) -> None:
    if isinstance(chart, Trend):
        _trend(chart, style.axes(ax), width)
    elif isinstance(chart, Waterfall):
        _waterfall(chart, style.axes(ax, grid=None))
    else:
        _rows(chart, style.axes(ax, grid=None), width)


def _trend(chart: Trend, ax: Axes, width: float) -> None:
    n, key = len(chart.periods), {}
    size = panels.point_size(width, n)
    for line in chart.lines:
        colour, dash = style.GREY if line.shade else style.BLUE, "--" if line.restated else "-"
        symbol = _MARKERS[(line.shade - 1) % len(_MARKERS)] if line.shade else "o"
        ax.plot(np.array(line.path(n), float), color=colour, linestyle=dash, linewidth=2 * size)
        rows = pd.DataFrame({"x": p.at, "basis": p.basis, **vars(p.value)} for p in line.points)
        for basis, theirs in rows.groupby("basis") if len(rows) else ():
            panels.points(ax, theirs, panels.basis_mark(colour, str(basis), symbol), size=size)
        key[line.name] = panels.mark(colour, "D" if line.restated else symbol, line=dash)
    if any(point.basis == ESTIMATED for line in chart.lines for point in line.points):
        key["Estimated"] = panels.basis_mark(style.BLUE, ESTIMATED)
    for i, (name, goal) in enumerate(chart.targets):
        key[name] = ax.axhline(goal, color=style.INK, lw=1.2, ls=(":", "-.")[i % 2])
    for label in geometry.labels(chart):
        grey = chart.lines[label.line].shade
        look: dict[str, Any] = {"color": style.MUTED} if grey else {"weight": "bold", "size": 11}
        style.write(
            ax, label.point.label, label.point.at, label.clear, 5 if label.above else -5, **look
        )
    ticks = geometry.ticks(chart)
    ax.set_yticks(ticks, style.Ticks(chart.units).format_ticks(ticks))
    style.periods(ax, [style.wrap(tick, 20, 1) for tick in chart.ticks], width=width - 0.6)
    headroom = eras.PER_LABEL_ROW * eras.draw_boundaries(ax, chart.boundaries, width - 0.6)
    ax.set_ylim(ticks[0], ticks[-1] + (ticks[-1] - ticks[0]) * headroom)
    room = style.letters(width - 0.5, style.SMALL)
    names = [style.wrap(name, room - 7, 1) for name in key]
    across = style.legend_columns(names, room + 6)
    if key:
        place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1.03), "ncols": across}
        look = {"fontsize": style.SMALL, "labelcolor": style.MUTED, "columnspacing": 1.2}
        ax.legend(key.values(), names, frameon=False, borderaxespad=0, **place, **look)


def _waterfall(chart: Waterfall, ax: Axes) -> None:
    for x, bar in enumerate(chart.bars):
        ax.bar(x, bar.value.estimate, 0.6, bar.start, color=_TONES[bar.tone], zorder=2)
        if x + 1 < len(chart.bars):
            ax.plot([x, x + 1], [bar.end.estimate] * 2, color=style.GREY, lw=0.8, zorder=1)
        if bar.interval:
            _whisker(ax, [x, x], [bar.end.low, bar.end.high], "_")
        top = max(bar.start, bar.end.high)
        style.write(ax, bar.interval, x, top, 5, color=style.MUTED, size=8.5)
        style.write(ax, bar.figure, x, top, 18 if bar.interval else 5, weight="bold", size=12)
    low, high = geometry.reach(chart)
    middle = (len(chart.bars) - 1) / 2
    ax.set(xlim=(middle - 1.5, middle + 1.5), yticks=[])
    ax.set_ylim(low - 0.03 * (high - low), high + 0.2 * (high - low))
    ax.set_xticks(range(len(chart.bars)), [bar.name for bar in chart.bars], color=style.INK)
    ax.spines["bottom"].set_visible(False)
    ax.axhline(0, color=style.GREY, linewidth=0.8, zorder=1)


def _rows(chart: Bars, ax: Axes, width: float) -> None:
    for y, bar in enumerate(chart.bars):
        ax.barh(y, bar.value.estimate, 0.55, color=_TONES[bar.tone])
        if bar.interval:
            _whisker(ax, [bar.value.low, bar.value.high], [y, y], "|")
    names = [style.wrap(bar.name, style.letters(0.36 * width), 2) for bar in chart.bars]
    ax.set_yticks(range(len(names)), names, color=style.INK, linespacing=1)
    figures = [bar.figure + f"  ({bar.interval})" * bool(bar.interval) for bar in chart.bars]
    right = ax.secondary_yaxis("right")
    right.set_ticks(range(len(names)), figures)
    right.tick_params(length=0, labelcolor=style.INK)
    right.spines[:].set_visible(False)
    low, high = geometry.reach(chart)
    spare = 0.03 * (high - low)
    ax.set(xlim=(low - spare, high + spare), ylim=(len(names) - 0.5, -0.5), xticks=[])
    ax.spines["bottom"].set_visible(False)
    ax.axvline(0, color=style.GREY, linewidth=0.8)


def _whisker(ax: Axes, x: list[float], y: list[float], cap: str) -> None:
    ax.plot(x, y, color=style.INK, marker=cap, lw=1.1, zorder=3, path_effects=style.HALO)
