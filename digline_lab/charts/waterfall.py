"""The chart of a comparison: from one reported figure to the next, part by part."""

from __future__ import annotations

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from digline_lab.analyses.bridging import ESTIMATED, MEASURED
from digline_lab.analyses.compare import Comparison
from digline_lab.charts import panels, style
from digline_lab.results import percent

_BAR = 0.56
_FIGURE = {"size": 11.5, "weight": "bold"}
_LOOKS: dict[str, dict[str, Any]] = {
    "instrument": {"facecolor": style.AMBER, "edgecolor": style.AMBER},
    "product": {"facecolor": style.BLUE, "edgecolor": style.BLUE},
    "mix": {"facecolor": style.PAPER, "edgecolor": style.BLUE, "hatch": "///"},
}


def comparison(result: Comparison, ax: Axes | None) -> Axes:
    """A waterfall. Levels are points and only changes are bars, as the axis starts above zero."""
    ax, rows = style.axes(ax), list(result.table.itertuples())
    parts = ["product"]
    if len(rows) == 3:
        forward = rows[1].period == result.before
        if not result.comparable:
            rows = rows[1:] if forward else rows[:2]
        else:
            parts = ["instrument", "product"] if forward else ["product", "instrument"]
    columns = len(parts) + 2 + (result.mix is not None)
    room = (style.inches(ax) - 0.6) / columns
    width = style.letters(room)
    old, new = (style.wrap(name, width - 4, 1) for name in (result.old, result.new))
    gap = " " if len(old + new) + 3 <= width else "\n"
    names = {"instrument": f"Judge\n{old}{gap}→ {new}", "product": "Product"}

    labels, level = [_level(ax, 0, rows[0], result, width)], rows[0].estimate
    joint = 0.0
    for part in parts:
        x = len(labels)
        ax.plot([joint, x], [level, level], color=style.GREY, linewidth=1, zorder=1)
        _step(ax, x, level, part, result, room)
        labels.append(names[part])
        if part == "product" and result.mix is not None:
            _step(ax, x + 1, level, "mix", result, room)
            labels.append("of which\ntraffic mix")
        level, joint = level + getattr(result, part).estimate, x
    ax.plot([joint, len(labels)], [level, level], color=style.GREY, linewidth=1, zorder=1)
    labels.append(_level(ax, len(labels), rows[-1], result, width))

    ax.set_xticks(range(columns), labels, color=style.INK)
    ax.set_xlim(-0.5, columns - 0.5)
    ax.use_sticky_edges = False
    ax.margins(y=0.22)
    style.values(ax.yaxis, result.units)
    sampled = [
        f"{row.period} under {row.judge} is estimated from {row.rescored:,} re-scored outputs"
        for row in result.table.itertuples()
        if row.basis == ESTIMATED
    ]
    style.caption(ax, f"{result.units.name}, with {percent(result.confidence)} intervals", *sampled)
    return style.title(ax, result.headline)


def _level(ax: Axes, x: int, row: Any, result: Comparison, width: int) -> str:
    colour = style.BLUE if row.judge == result.new else style.MUTED
    like = panels.basis_mark(colour, row.basis)
    panels.points(ax, pd.DataFrame([row._asdict()]).assign(x=x), like, size=1.3)
    style.write(ax, result.units.level(row.estimate), x, row.high, 6, **_FIGURE)
    restated = "" if row.basis == MEASURED else "\n(restated)"
    return f"{row.period}\nunder {style.wrap(row.judge, width - 7, 1)}{restated}"


def _step(ax: Axes, x: int, base: float, part: str, result: Comparison, room: float) -> None:
    change, units = getattr(result, part), result.units
    ax.bar(x, change.estimate, _BAR, base, zorder=2, **_LOOKS[part])
    low, high = base + change.low, base + change.high
    ax.plot([x, x], [low, high], color=style.INK, marker="_", lw=1.3, path_effects=style.HALO)
    top = max(base, high, base + change.estimate)
    interval = room > 1.1
    if interval:
        text = units.changes(change.low, change.high)
        style.write(ax, text, x, top, 5, color=style.MUTED, fontsize=style.SMALL)
    write = units.change if interval else lambda value: units.number(value, "+")
    style.write(ax, write(result.rounded[part]), x, top, 5 + 13 * interval, **_FIGURE)
