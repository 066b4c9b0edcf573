"""Charts of a judge against people: the confusion table, the path of a triage, and the control."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D

from digline_lab.analyses.people.agreement import Agreement
from digline_lab.analyses.people.control import Control
from digline_lab.analyses.people.triage import Triage
from digline_lab.analyses.people.triage_in_words import NO, NOT_RUN, UNCLEAR, YES
from digline_lab.analyses.people.triage_rules import INCONCLUSIVE, RULED_OUT, SUPPORTED, UNTESTED
from digline_lab.charts import palette
from digline_lab.charts.pictures import style
from digline_lab.charts.typography import SMALL, letters, wrap
from digline_lab.results import percent

# A fill, and the colour of the text on it.
_FOUND, _CLEAR = (palette.RED, palette.PAPER), (palette.FAINT, palette.INK)
_OPEN, _EMPTY = (palette.AMBER, palette.INK), (palette.PAPER, palette.MUTED)
_LOOKS = {
    YES: _FOUND, NO: _CLEAR, UNCLEAR: _OPEN, NOT_RUN: _EMPTY,
    SUPPORTED: _FOUND, RULED_OUT: _CLEAR, INCONCLUSIVE: _OPEN, UNTESTED: _EMPTY,
}  # fmt: skip
_DECIDED_BY = {"judge": (1, 2), "humans": (3, 4), "product": (5, 5)}  # rows of the checks


def agreement(result: Agreement, ax: Axes | None) -> Axes:
    """The confusion table, each row shaded by where the judge put that label's outputs."""
    counts = result.confusion.to_numpy(float)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    ax = style.axes(ax, width=7.0)
    shades = LinearSegmentedColormap.from_list("", [palette.PAPER, palette.BLUE])
    ax.pcolormesh(shares, cmap=shades, vmin=0, vmax=1, edgecolors=palette.FAINT, linewidth=1)
    for (row, column), n in np.ndenumerate(counts):
        share = shares[row, column]
        text = f"{n:,.1f}".removesuffix(".0")
        if len(counts) == 2:
            text += f"\n{share:.0%} of the row"
        colour = palette.PAPER if share > 0.55 else palette.INK
        ax.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour)
    at = np.arange(len(counts)) + 0.5
    grades = [str(grade) for grade in result.confusion.index]
    ax.set_xticks(at, grades)
    ax.set_yticks(at, grades)
    ax.set(xlabel=wrap(result.judge, 50, 1), ylabel="people")
    ax.spines["bottom"].set_visible(False)
    return style.title(ax, result.finding)


def triage(result: Triage, ax: Axes | None) -> Axes:
    """The checks from the top, cheapest first, each leading to the explanation that it decides."""
    ax = style.axes(ax, height=6.4)
    ax.set(xlim=(0, 1), ylim=(len(result.checks) - 0.5, -0.5))
    ax.set_axis_off()
    room = letters(0.7 * style.inches(ax), SMALL)
    ax.plot([0.045, 0.045], [0, len(result.checks) - 1], color=palette.GREY, linewidth=1.5)
    for y, row in enumerate(result.checks.itertuples()):
        _badge(ax, 0.045, y, row.answer, row.answer)
        ax.text(0.11, y - 0.14, f"{y + 1}. {row.question}", fontweight="bold", va="bottom")
        evidence = wrap(row.evidence, room, 3)
        ax.text(0.11, y - 0.08, evidence, fontsize=SMALL, color=palette.MUTED, va="top")
    for name, status in result.status.items():
        top, bottom = _DECIDED_BY[name]
        middle = (top + bottom) / 2
        ends = [top - 0.35, top - 0.35, bottom + 0.35, bottom + 0.35]
        ax.plot([0.8, 0.815, 0.815, 0.8], ends, color=palette.GREY, linewidth=1)
        ax.plot([0.815, 0.92], [middle, middle], color=palette.GREY, linewidth=1)
        _badge(ax, 0.92, middle, f"{name}:\n{status}", status)
    return style.title(ax, result.finding)


def _badge(ax: Axes, x: float, y: float, text: str, look: str) -> None:
    fill, ink = _LOOKS[look]
    edge = palette.GREY if fill == palette.PAPER else fill
    box = {"boxstyle": "round,pad=0.5", "facecolor": fill, "edgecolor": edge}
    ax.text(x, y, text, ha="center", va="center", color=ink, fontweight="bold", bbox=box)


def control(result: Control, ax: Axes | None) -> Axes:
    """People against the judge by round. No line joins two versions of the judge."""
    rows = result.table
    x = np.arange(len(rows))
    ax = style.axes(ax)
    style.gridlines(ax)
    stint = (rows["judge"] != rows["judge"].shift()).cumsum()
    for _, own in rows.groupby(stint):
        ax.plot(own.index, own["reported"], "s-", color=palette.ORANGE)
        ax.annotate(
            wrap(own["judge"].iloc[0], 20, 1),
            (own.index[0], own["reported"].iloc[0]),
            (-9, 0),
            textcoords="offset points",
            ha="right",
            va="center",
            fontsize=SMALL,
        )
    ax.vlines(x + 0.04, rows["people_low"], rows["people_high"], color=palette.BLUE, linewidth=2)
    ax.plot(x + 0.04, rows["people"], "o", color=palette.BLUE)
    legend: style.Legend = {
        "judge, on all outputs": Line2D([], [], marker="s", color=palette.ORANGE),
        f"people, with {percent(result.confidence)} interval": Line2D(
            [], [], marker="o", linestyle="", color=palette.BLUE
        ),
    }
    for at in x[rows["alert"]]:
        band = ax.axvspan(at - 0.3, at + 0.3, color=palette.RED, alpha=0.12, linewidth=0, zorder=0)
        legend["alert"] = band
    style.tick_values(ax.yaxis, result.units)
    style.name_periods(ax, [f"{wrap(r.round, 16, 1)}\nn = {r.n:,}" for r in rows.itertuples()])
    return style.title(ax, result.finding, legend)
