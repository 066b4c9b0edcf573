"""Charts of a judge against people: the confusion table, the path of a triage, and the control."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D

from digline_lab.analyses.people.agreement import Agreement
from digline_lab.analyses.people.control import Control
from digline_lab.analyses.people.triage import NO, NOT_RUN, UNCLEAR, YES, Triage
from digline_lab.analyses.people.weighing import INCONCLUSIVE, RULED_OUT, SUPPORTED, UNTESTED
from digline_lab.charts import style
from digline_lab.results import percent

# A fill, and the colour of the text on it.
_FOUND, _CLEAR = (style.RED, style.PAPER), (style.FAINT, style.INK)
_OPEN, _EMPTY = (style.AMBER, style.INK), (style.PAPER, style.MUTED)
_LOOKS = {
    YES: _FOUND, NO: _CLEAR, UNCLEAR: _OPEN, NOT_RUN: _EMPTY,
    SUPPORTED: _FOUND, RULED_OUT: _CLEAR, INCONCLUSIVE: _OPEN, UNTESTED: _EMPTY,
}  # fmt: skip
_DECIDED_BY = {"judge": (1, 2), "humans": (3, 4), "product": (5, 5)}  # rows of the checks


def agreement(result: Agreement, ax: Axes | None) -> Axes:
    """The confusion table, each row shaded by where the judge put that label's outputs."""
    counts = result.confusion.to_numpy(float)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    ax = style.axes(ax, width=7.0, grid=None)
    shades = LinearSegmentedColormap.from_list("", [style.PAPER, style.BLUE])
    ax.pcolormesh(shares, cmap=shades, vmin=0, vmax=1, edgecolors=style.FAINT, linewidth=1)
    for (row, column), n in np.ndenumerate(counts):
        share = shares[row, column]
        text = f"{n:,.1f}".removesuffix(".0") + (
            f"\n{share:.0%} of the row" if len(counts) == 2 else ""
        )
        colour = style.PAPER if share > 0.55 else style.INK
        ax.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour)
    at, grades = np.arange(len(counts)) + 0.5, [str(grade) for grade in result.confusion.index]
    ax.set_xticks(at, grades)
    ax.set_yticks(at, grades)
    ax.set(xlabel=style.wrap(result.judge, 50, 1), ylabel="people")
    ax.spines["bottom"].set_visible(False)
    return style.title(ax, result.finding)


def triage(result: Triage, ax: Axes | None) -> Axes:
    """The checks from the top, cheapest first, each leading to the explanation that it decides."""
    ax = style.axes(ax, height=6.4, grid=None)
    ax.set(xlim=(0, 1), ylim=(len(result.checks) - 0.5, -0.5))
    ax.set_axis_off()
    room = style.letters(0.7 * style.inches(ax), style.SMALL)
    ax.plot([0.045, 0.045], [0, len(result.checks) - 1], color=style.GREY, linewidth=1.5)
    for y, row in enumerate(result.checks.itertuples()):
        _badge(ax, 0.045, y, row.answer, row.answer)
        ax.text(0.11, y - 0.14, f"{y + 1}. {row.question}", fontweight="bold", va="bottom")
        evidence = style.wrap(row.evidence, room, 3)
        ax.text(0.11, y - 0.08, evidence, fontsize=style.SMALL, color=style.MUTED, va="top")
    for name, status in result.status.items():
        top, bottom = _DECIDED_BY[name]
        middle = (top + bottom) / 2
        ends = [top - 0.35, top - 0.35, bottom + 0.35, bottom + 0.35]
        ax.plot([0.8, 0.815, 0.815, 0.8], ends, color=style.GREY, linewidth=1)
        ax.plot([0.815, 0.92], [middle, middle], color=style.GREY, linewidth=1)
        _badge(ax, 0.92, middle, f"{name}:\n{status}", status)
    return style.title(ax, result.finding)


def _badge(ax: Axes, x: float, y: float, text: str, look: str) -> None:
    fill, ink = _LOOKS[look]
    edge = style.GREY if fill == style.PAPER else fill
    box = {"boxstyle": "round,pad=0.5", "facecolor": fill, "edgecolor": edge}
    ax.text(x, y, text, ha="center", va="center", color=ink, fontweight="bold", bbox=box)


def control(result: Control, ax: Axes | None) -> Axes:
    """People against the judge by round. No line joins two versions of the judge."""
    rows, x = result.table, np.arange(len(result.table))
    ax = style.axes(ax)
    stint = (rows["judge"] != rows["judge"].shift()).cumsum()
    for _, own in rows.groupby(stint):
        ax.plot(own.index, own["reported"], "s-", color=style.COLOURS[1])
        ax.annotate(
            style.wrap(own["judge"].iloc[0], 20, 1),
            (own.index[0], own["reported"].iloc[0]),
            (-9, 0),
            textcoords="offset points",
            ha="right",
            va="center",
            fontsize=style.SMALL,
        )
    ax.vlines(x + 0.04, rows["people_low"], rows["people_high"], color=style.BLUE, linewidth=2)
    ax.plot(x + 0.04, rows["people"], "o", color=style.BLUE)
    key = {
        "judge, on all outputs": Line2D([], [], marker="s", color=style.COLOURS[1]),
        f"people, with {percent(result.confidence)} interval": Line2D(
            [], [], marker="o", linestyle="", color=style.BLUE
        ),
    }
    for at in x[rows["alert"]]:
        band = ax.axvspan(at - 0.3, at + 0.3, color=style.RED, alpha=0.12, linewidth=0, zorder=0)
        key["alert"] = band  # type: ignore[assignment]
    style.values(ax.yaxis, result.units)
    style.periods(ax, [f"{style.wrap(r.round, 16, 1)}\nn = {r.n:,}" for r in rows.itertuples()])
    return style.title(ax, result.finding, key)
