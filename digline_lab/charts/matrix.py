"""Charts that are shaded tables: transitions between judges, and the cells of a re-score set."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch, Rectangle

from digline_lab.analyses.sampling import RescoreSet
from digline_lab.analyses.transitions import Transitions
from digline_lab.charts import panels, style

_SHADES = LinearSegmentedColormap.from_list("shades", ["#f7f9fb", "#8fb4d9", style.BLUE])


def transitions(result: Transitions, ax: Axes | None) -> Axes:
    """Old scores down the side and new ones across. What lies off the diagonal moved."""
    matrix, ax = result.matrix, style.axes(ax, grid=None)
    counts = matrix.to_numpy()
    _shade(ax, counts, np.vectorize("{:,}".format)(counts))
    width = style.letters((style.inches(ax) - 1) / matrix.shape[1], style.SMALL)
    across = [style.wrap(name, width) for name in matrix.columns]
    ax.set_xticks(range(len(across)), across, fontsize=style.SMALL)
    ax.set_yticks(range(len(matrix)), matrix.index, fontsize=style.SMALL)
    ax.set_ylim(len(matrix) - 0.5, -0.5)
    ax.set_xlabel(f"score under {style.wrap(result.new, 30, 1)}")
    ax.set_ylabel(f"score under {style.wrap(result.old, 20, 1)}")
    outline = Patch(fill=False, edgecolor=style.INK, linewidth=1.2)
    same = matrix.index.equals(matrix.columns)
    for i in range(len(matrix) * same):
        ax.add_patch(Rectangle((i - 0.5, i - 0.5), 1, 1, fill=False, ec=style.INK, clip_on=False))
    key = {"number of outputs": Patch(color=_SHADES(0.5))} | (
        {"unchanged": outline} if same else {}
    )
    return style.title(ax, result.finding, key)


def rescore_set(result: RescoreSet, ax: Axes | None) -> Axes:
    """How many outputs are drawn from each period and stratum."""
    cells = result.cells
    if not len(result):
        return style.message(ax, result.finding)
    labels = panels.stratum_labels(cells, list(cells.columns[1:-3]))
    names, left_out = panels.largest(labels, cells["outputs"], panels.rows_in(ax))
    x, periods = cells["period"].factorize()
    y = pd.Index(names).get_indexer(labels)
    ax = panels.listed(ax, names)
    longest = max(len(line) for t in ax.get_yticklabels() for line in t.get_text().split("\n"))
    width = style.inches(ax) * (1 - (longest + 2) / style.letters(style.inches(ax)))
    room = style.letters(width, style.SMALL) / len(periods)
    drawn = np.full((len(names), len(periods)), np.nan)
    texts = np.full(drawn.shape, "", object)
    for row, column, n, outputs in zip(y, x, cells["drawn"], cells["outputs"], strict=True):
        if row >= 0:
            drawn[row, column] = n
            texts[row, column] = f"{n:,} of {outputs:,}" if room > 15 else f"{n:,}"
    written = max(map(len, texts.flat)) + 0.5 < room
    _shade(ax, drawn, texts if written else None, darkest=0.55)
    style.periods(ax, list(periods), width=width)
    darkest = "" if written else f"the darkest cell has {np.nanmax(drawn):,.0f}"
    style.caption(ax, "outputs drawn", darkest, left_out)
    return style.title(ax, result.finding)


def _shade(ax: Axes, counts: np.ndarray, texts: np.ndarray | None, darkest: float = 1) -> None:
    # By square root, or the few outputs that moved would vanish beside the many that did not.
    depth = darkest * np.sqrt(counts / max(np.nanmax(counts), 1))
    down, across = (np.arange(n + 1) - 0.5 for n in counts.shape)
    gap = 1.5 * (texts is not None)
    ax.pcolormesh(across, down, depth, cmap=_SHADES, vmin=0, vmax=1, ec=style.PAPER, lw=gap)
    ax.spines["bottom"].set_visible(False)
    if texts is None:
        return
    for row, column in np.argwhere(~np.isnan(depth)):
        shade = depth[row, column]
        colour = style.PAPER if shade > 0.7 else style.INK if shade else style.GREY
        text = ax.text(column, row, texts[row, column], color=colour, fontsize=style.SMALL)
        text.set(ha="center", va="center", in_layout=False)
