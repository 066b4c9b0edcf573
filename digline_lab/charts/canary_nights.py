"""The canary's nights: verdicts that rose above the line, and those that fell below it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from digline_lab.charts import style

if TYPE_CHECKING:
    from digline_lab.analyses.canary import Canary

_BARS = {"reference": style.GREY, "quiet": style.BLUE, "drift": style.RED}


def canary(result: Canary, ax: Axes | None) -> Axes:
    ax, rows = style.axes(ax), result.table
    x = np.arange(len(rows))
    reach = max(rows["up"].max(), rows["down"].max(), 4) * 1.2
    key: dict[str, Artist] = {}
    for status, colour in _BARS.items():
        if (these := rows["status"] == status).any():
            down, moved = rows["down"][these], rows["moved"][these]
            key[status] = ax.bar(x[these], moved, 0.8, -down, color=colour, linewidth=0)[0]
            ax.plot(x[these], x[these] * 0, "_", color=colour, markersize=min(400 / len(x), 12))
    if rows["noise"].notna().any():
        half = rows["noise"].where(rows["status"] != "outage").ffill() / 2
        key["noise floor"] = ax.fill_between(
            x, -half, half, step="mid", color=style.AMBER, alpha=0.35, linewidth=0, zorder=0.8
        )
    for label, marked, marker, height, colour in (
        ("alert", rows["alert"], "v", -0.95 * reach, style.RED),
        ("outage", rows["status"] == "outage", "x", 0, style.INK),
    ):
        if marked.any():
            marks = ax.plot(x[marked], [height] * marked.sum(), marker, color=colour, markersize=5)
            key[label] = marks[0]
    for column, line in (("model", ":"), ("fingerprint", "-")):
        known = rows[column][rows[column] != ""]
        changes = known.index[known != known.shift()][1:]
        for at in changes if len(changes) <= 6 else ():
            label = "another resolved model" if column == "model" else "another configuration"
            key[label] = ax.axvline(at - 0.5, color=style.INK, linestyle=line, linewidth=1)
    ax.set_ylim(-reach, reach)
    ax.yaxis.set_major_locator(ticker.MaxNLocator(7, integer=True, symmetric=True))
    ax.yaxis.set_major_formatter(lambda value, _: f"{abs(value):.0f}")
    ax.set_ylabel("verdicts that fell  |  verdicts that rose")
    style.periods(ax, rows["night"].dt.strftime("%Y-%m-%d").tolist())
    return style.title(ax, result.finding, key)
