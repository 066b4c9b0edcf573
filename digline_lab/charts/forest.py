"""Charts of offsets: a forest plot of the strata, and each stratum over time."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes

from digline_lab.analyses.offsets import Offsets, Stability
from digline_lab.charts import panels, style
from digline_lab.results import percent


def offsets(result: Offsets, ax: Axes | None) -> Axes:
    """One row per stratum, the highest offset first."""
    rows = result.table.assign(stratum=result.labels)
    names, left_out = panels.largest(result.labels, rows["n"], panels.rows_in(ax))
    rows = rows[rows["stratum"].isin(names)].sort_values("estimate", ascending=False, kind="stable")
    ax = panels.listed(ax, list(rows["stratum"]), grid="x")
    units, y = result.units, np.arange(len(rows))
    ax.axvline(0, color=style.MUTED, linewidth=1)
    ax.hlines(y, rows["low"], rows["high"], color=style.BLUE, linewidth=2)
    ax.plot(rows["estimate"], y, "o", color=style.BLUE)
    for at, row in enumerate(rows.itertuples()):
        text = units.number(row.estimate, "+")
        if style.inches(ax) > 6:
            text += f"  ({units.changes(row.low, row.high)})  n = {row.n:,}"
        ax.annotate(
            text if row.n else "none re-scored",
            (1, at),
            (8, 0),
            xycoords=("axes fraction", "data"),
            textcoords="offset points",
            va="center",
            fontsize=style.SMALL,
            color=style.INK if row.n else style.MUTED,
        )
    style.values(ax.xaxis, units, change=True, ticks=5)
    style.caption(ax, _what(result), left_out)
    return style.title(ax, result.finding)


def stability(result: Stability, ax: Axes | None) -> Axes:
    """A panel per stratum, in which stable offsets lie level."""
    rows = result.table.assign(stratum=result.labels)
    x, periods = rows["period"].factorize()
    names, left_out = panels.largest(result.labels, rows["n"])
    rows = rows.assign(x=x)[rows["stratum"].isin(names)]
    low, high = min(rows["low"].min(), 0), max(rows["high"].max(), 0)
    spare = 0.08 * (high - low) or 0.1
    ax, small = panels.grid(ax, names, list(periods))
    for name, panel in zip(names, small, strict=True):
        size = panels.point_size(panels.panel_width(ax, panel), len(periods))
        panel.axhline(0, color=style.MUTED, linewidth=1)
        panels.points(panel, rows[rows["stratum"] == name], panels.mark(style.BLUE), size=size)
        panel.set_ylim(low - spare, high + spare)
        style.values(panel.yaxis, result.units, change=True, ticks=6 if len(names) <= 3 else 3)
    style.caption(ax, _what(result), left_out)
    return style.title(ax, result.finding)


def _what(result: Offsets) -> str:
    unit = " in points" * result.units.rate
    return (
        f"{result.units.name}{unit} under {result.new} less under {result.old}, on the same "
        f"outputs, with {percent(result.confidence)} intervals"
    )
