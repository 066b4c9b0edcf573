"""Pieces that several charts use: points with intervals, and a small panel per stratum."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from digline_lab.analyses.bridging import ESTIMATED, MEASURED
from digline_lab.charts import style

MOST_STRATA = 40


def stratum_labels(table: pd.DataFrame, by: Sequence[str]) -> list[str]:
    """Name each row's stratum."""
    return [" / ".join(map(str, row)) or "all outputs" for row in table[list(by)].to_numpy(object)]


def largest(labels: Sequence[str], sizes: Any, most: int = MOST_STRATA) -> tuple[list[str], str]:
    """Choose the strata that a chart has room for, in order, and say if any are left out."""
    total = pd.Series(np.asarray(sizes)).groupby(np.asarray(labels), sort=False).sum()
    kept = total.index[total.index.isin(total.nlargest(most).index)].tolist()
    return kept, f"the {most} largest of {len(total):,} strata" * (len(total) > most)


def mark(colour: str, marker: str = "o", *, hollow: bool = False, line: str = "none") -> Line2D:
    """A legend's sample of `points`."""
    face = style.PAPER if hollow else colour
    return Line2D([], [], color=colour, marker=marker, mfc=face, mew=1.5, ls=line)


def basis_mark(colour: str, basis: str, measured: str = "o", *, line: str = "none") -> Line2D:
    """The `mark` of a mean: a diamond if it is restated, and hollow if it is estimated."""
    marker = measured if basis == MEASURED else "D"
    return mark(colour, marker, hollow=basis == ESTIMATED, line=line)


def points(ax: Axes, rows: pd.DataFrame, like: Line2D, *, size: float = 1, z: int = 3) -> None:
    """Draw each row's `estimate` at its `x`, with a whisker from `low` to `high`."""
    colour, crowded = like.get_color(), size < 0.6
    # Unlike vlines, this takes no Python step per whisker.
    ends = rows[["x", "low", "x", "high"]].to_numpy(float).reshape(-1, 2, 2)
    look: dict[str, Any] = {"linewidth": 1.6 * size, "alpha": 0.4 if crowded else 1, "zorder": z}
    ax.add_collection(LineCollection(list(ends), color=colour, **look))
    ax.plot(
        rows["x"],
        rows["estimate"],
        linestyle="none",
        marker=like.get_marker(),
        color=colour,
        markerfacecolor=like.get_markerfacecolor(),
        markersize=7 * size,
        markeredgewidth=1.5 * size,
        zorder=z + 0.5,
    )


def point_size(width: float, n: int) -> float:
    """Shrink marks so that `n` of them stay apart in `width` inches."""
    return float(np.clip(width / max(n, 1) / 0.24, 0.36, 1))


def grid(ax: Axes | None, names: Sequence[str], periods: Sequence[str]) -> tuple[Axes, list[Axes]]:
    """Divide a chart into one titled panel per name, each with the periods along its bottom."""
    across = min(len(names), 2 if len(names) == 4 else 3 if len(names) <= 9 else 4)
    down = math.ceil(len(names) / across)
    height = max(style.HEIGHT, 1.5 + 1.35 * down)
    ax = style.axes(ax, height=height, grid=None)
    ax.set_axis_off()
    width = style.inches(ax)
    tall = min(height - 1.5, ax.bbox.height / ax.figure.dpi)
    gutter, head, foot = min(0.55 / width, 0.4 / across), min(0.42 / tall, 0.4 / down), 0.25 / tall
    wide, high = (1 - 0.25 / width) / across, (1 - foot) / down
    found = []
    for i, name in enumerate(names):
        row, column = divmod(i, across)
        box = (column * wide + gutter, 1 - (row + 1) * high, wide - gutter, high - head)
        panel = style.axes(ax.inset_axes(box))
        panel.set_in_layout(False)
        room = width * (wide - gutter)
        text = style.wrap(name, style.letters(room + 0.1, style.SMALL), 2)
        panel.set_title(text, fontsize=style.SMALL, x=0, y=1, ha="left", pad=4)
        panel.tick_params(labelsize=style.SMALL - 1)
        style.periods(panel, periods, width=room * 1.2)
        if i + across < len(names):
            panel.set_xticks([])
        found.append(panel)
    return ax, found


def panel_width(ax: Axes, panel: Axes) -> float:
    """About how wide a panel of `grid` will be, in inches."""
    box = panel.get_axes_locator()(panel, None)  # type: ignore[arg-type]
    return style.inches(ax) * box.width / ax.get_position().width


def rows_in(ax: Axes | None) -> int:
    """How many named rows a chart can hold. A new figure grows with them."""
    return MOST_STRATA if ax is None else max(int(ax.bbox.height / ax.figure.dpi / 0.17), 1)


def listed(ax: Axes | None, names: Sequence[str], *, grid: str | None = None) -> Axes:
    """Start a chart with one named row at each of y = 0, 1, ..., from the top down."""
    roomy = ax is None or 2 * len(names) <= rows_in(ax)
    width = style.letters(0.34 * (style.WIDTH if ax is None else style.inches(ax)), style.SMALL)
    labels = [style.wrap(name, width, 1 + roomy) for name in names]
    each = 0.5 if len(names) <= 6 else 0.34 if any("\n" in label for label in labels) else 0.25
    ax = style.axes(ax, height=1.9 + each * len(names), grid=grid)
    size = style.NORMAL if len(names) <= 6 else style.SMALL
    ax.set_yticks(range(len(names)), labels, color=style.INK, fontsize=size, linespacing=1)
    ax.set_ylim(len(names) - 0.5, -0.5)
    return ax
