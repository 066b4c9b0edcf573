"""The report's charts as pictures: for .svg, .png and .pdf, and inside the web page."""

from __future__ import annotations

import io
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from digline_lab.charts.cards import Card
from digline_lab.charts.descriptions import Chart, Trend, Waterfall
from digline_lab.charts.palette import MUTED, PAPER
from digline_lab.charts.pictures import bars, card_table, style, trend
from digline_lab.charts.typography import letters, wrap
from digline_lab.reports.page import Page, Table

_WIDTH, _HEIGHT, _MARGIN = 12.0, 6.75, 0.4  # inches
# Text stays text, to be searched and edited, and a file does not vary from run to run.
_SAVING = {"svg.fonttype": "none", "svg.hashsalt": "report", "pdf.fonttype": 42}
_UNDATED: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": None}


def render(page: Page, kind: str) -> bytes:
    """Return a page as one picture: its title, its charts and its footnote."""
    room = _WIDTH - 2 * _MARGIN
    title, title_size = _title(page.title, room)
    points = wrap(" ".join(page.points), letters(room, 11), 4)
    footnote = wrap(page.footnote, letters(room, 7.4), 8)
    # These are shares of the picture.
    left = _MARGIN / _WIDTH
    points_top = 0.94 - 0.0025 * title_size * len(title.splitlines())
    top = points_top - 0.015 - 0.033 * len(points.splitlines())
    bottom = 0.04 + 0.023 * len(footnote.splitlines())
    charts = [exhibit for exhibit in page.exhibits if not isinstance(exhibit, Table)]
    shares = page.shares[: len(charts)]

    with style.applied(_SAVING):
        figure = Figure((_WIDTH, _HEIGHT), facecolor=PAPER)
        figure.text(left, 0.955, title, size=title_size, weight="bold", va="top")
        figure.text(left, points_top, points, size=11, va="top", linespacing=1.4)
        figure.text(left, 0.03, footnote, size=8, color=MUTED, linespacing=1.4)
        body = (left, bottom, 1 - 2 * left, top - bottom)
        figure.set_layout_engine("constrained", rect=body, wspace=0.06)
        parts = figure.subfigures(1, len(charts), squeeze=False, width_ratios=shares)[0]
        for chart, part, share in zip(charts, parts, shares, strict=True):
            width = 0.95 * room * share / sum(shares)
            heading = wrap(chart.heading, letters(width, 11.5), 2)
            part.suptitle(heading, x=0.005, ha="left", size=11, weight="bold")
            _draw(chart, part.add_subplot(), width)
        return _saved(figure, kind)


def _title(text: str, room: float) -> tuple[str, float]:
    """Wrap a title, in the largest type that keeps it to three lines. None of it is cut."""
    for size in (17, 15, 13, 11):
        wrapped = wrap(text, letters(room, 1.08 * size))
        if len(wrapped.splitlines()) <= 3:
            break
    return wrapped, size


def svg(chart: Chart, width: float) -> bytes:
    """Return one chart, `width` inches wide."""
    height = 4.0 if isinstance(chart, Trend | Waterfall) else 0.5 + 0.36 * len(chart.bars)
    with style.applied(_SAVING):
        figure = Figure((width, height), facecolor=PAPER, layout="constrained")
        _draw(chart, figure.add_subplot(), width)
        return _saved(figure, "svg")


def _saved(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=160, metadata=_UNDATED[kind])
    return file.getvalue()


def _draw(chart: Chart, ax: Axes, width: float) -> None:
    ax = style.axes(ax)
    if isinstance(chart, Trend):
        legend = trend.draw(chart, ax, width)
        if legend:
            style.draw_legend(ax, legend, width - 0.3, bbox_to_anchor=(0, 1.01))
    elif isinstance(chart, Card):
        card_table.draw(chart, ax, width)
    elif isinstance(chart, Waterfall):
        bars.draw_waterfall(chart, ax, width)
    else:
        bars.draw_rows(chart, ax, width)
