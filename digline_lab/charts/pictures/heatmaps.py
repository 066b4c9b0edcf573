"""Charts that are shaded tables: transitions between judges, and the cells of a re-score set."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch, Rectangle

from digline_lab.analyses.rescore_set import RescoreSet
from digline_lab.analyses.transitions import Transitions
from digline_lab.charts.palette import BLUE, GREY, INK, PALE_BLUE, PAPER
from digline_lab.charts.pictures import style
from digline_lab.charts.stratum_names import largest, stratum_names
from digline_lab.charts.typography import SMALL, letters, wrap

_SHADES = LinearSegmentedColormap.from_list("shades", ["#f7f9fb", PALE_BLUE, BLUE])


def transitions(result: Transitions, ax: Axes | None) -> Axes:
    """Old scores down the side and new ones across. What lies off the diagonal moved."""
    ax = style.axes(ax)
    matrix = result.matrix
    counts = matrix.to_numpy()
    _shade(ax, counts, np.vectorize("{:,}".format)(counts))
    column_letters = letters((style.inches(ax) - 1) / matrix.shape[1], SMALL)
    across = [wrap(name, column_letters) for name in matrix.columns]
    ax.set_xticks(range(len(across)), across, fontsize=SMALL)
    ax.set_yticks(range(len(matrix)), matrix.index, fontsize=SMALL)
    ax.set_ylim(len(matrix) - 0.5, -0.5)
    ax.set_xlabel(f"score under {wrap(result.new, 30, 1)}")
    ax.set_ylabel(f"score under {wrap(result.old, 20, 1)}")
    legend: style.Legend = {"number of outputs": Patch(color=_SHADES(0.5))}
    if _in_ranges(matrix.index) or _in_ranges(matrix.columns):
        style.caption(
            ax, "Scores are grouped in ranges. The title also counts moves within a range."
        )
    elif matrix.index.equals(matrix.columns):
        for at in range(len(matrix)):
            corner = (at - 0.5, at - 0.5)
            ax.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor=INK, clip_on=False))
        legend["unchanged"] = Patch(fill=False, edgecolor=INK, linewidth=1.2)
    return style.title(ax, result.finding, legend)


def _in_ranges(levels: pd.Index) -> bool:
    """Whether a table's levels are ranges of scores: neither single scores nor two verdicts."""
    return len(levels) > 2 and bool(pd.to_numeric(levels, errors="coerce").isna().any())


def rescore_set(result: RescoreSet, ax: Axes | None) -> Axes:
    """How many outputs are drawn from each period and stratum."""
    if not len(result):
        return style.message(ax, result.finding)
    cells = result.cells
    strata = stratum_names(cells, list(cells.columns[1:-3]))
    names, left_out = largest(strata, cells["outputs"], style.rows_in(ax))
    columns, periods = cells["period"].factorize()
    rows = pd.Index(names).get_indexer(strata)
    ax = style.axes_for_rows(ax, names)
    style.name_rows(ax, names, style.inches(ax))

    name_lines = [line for tick in ax.get_yticklabels() for line in tick.get_text().split("\n")]
    names_share = (max(map(len, name_lines)) + 2) / letters(style.inches(ax))
    width = style.inches(ax) * (1 - names_share)
    cell_letters = letters(width, SMALL) / len(periods)
    drawn = np.full((len(names), len(periods)), np.nan)
    texts = np.full(drawn.shape, "", object)
    for row, column, n, outputs in zip(
        rows, columns, cells["drawn"], cells["outputs"], strict=True
    ):
        if row >= 0:
            drawn[row, column] = n
            texts[row, column] = f"{n:,} of {outputs:,}" if cell_letters > 15 else f"{n:,}"
    texts_fit = max(map(len, texts.flat)) + 0.5 < cell_letters
    _shade(ax, drawn, texts if texts_fit else None, darkest=0.55)
    style.name_periods(ax, list(periods), width=width)
    darkest = "" if texts_fit else f"; the darkest cell has {np.nanmax(drawn):,.0f}"
    style.caption(ax, f"Outputs drawn{darkest}{left_out}")
    return style.title(ax, result.finding)


def _shade(ax: Axes, counts: np.ndarray, texts: np.ndarray | None, darkest: float = 1) -> None:
    # By square root, or the few outputs that moved would vanish beside the many that did not.
    depths = darkest * np.sqrt(counts / max(np.nanmax(counts), 1))
    down, across = (np.arange(n + 1) - 0.5 for n in counts.shape)
    gap = 0 if texts is None else 1.5
    ax.pcolormesh(across, down, depths, cmap=_SHADES, vmin=0, vmax=1, ec=PAPER, lw=gap)
    ax.spines["bottom"].set_visible(False)
    if texts is None:
        return
    for row, column in np.argwhere(~np.isnan(depths)):
        text = ax.text(column, row, texts[row, column], color=_ink_on(depths[row, column]))
        text.set(fontsize=SMALL, ha="center", va="center", in_layout=False)


def _ink_on(depth: float) -> str:
    if depth == 0:
        return GREY
    return PAPER if depth > 0.7 else INK
