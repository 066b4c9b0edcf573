"""Charts over time: the series as reported, and restated."""

from __future__ import annotations

from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from digline_lab.analyses.bridging import ESTIMATED, MEASURED, NOT_RESTATABLE, RESCORED
from digline_lab.analyses.restate import Restatement
from digline_lab.analyses.series import Series
from digline_lab.charts import panels, style
from digline_lab.charts.eras import PER_LABEL_ROW, Eras, Lanes, draw_boundaries
from digline_lab.results import Units, percent

Key = dict[str, Artist]
_INCHES_PER_VALUE = 0.6
_WRITTEN = ["period", "judge", "x", "estimate", "low", "high", "value", "blue"]
_GAP: dict[str, Any] = {"facecolor": "#f6f7f9", "hatch": "///", "linewidth": 0}


def series(result: Series, ax: Axes | None) -> Axes:
    """One segment per judge: the latest in blue, and those before it in grey."""
    table, periods = result.table, result.periods
    eras = Eras.of(table, periods, list(result.units))
    latest = table["judge"][table["reported"]].iloc[-1]
    rows, left_out = eras.place(table), ""
    if result.by:
        rows = rows.assign(stratum=panels.stratum_labels(table, result.by))
        names, left_out = panels.largest(list(rows["stratum"]), rows["n"])
        rows = rows[rows["stratum"].isin(names)]
    lanes = Lanes(rows, result.units, result.units[latest])
    rows = lanes.place(rows)
    key: Key = {}
    if result.by:
        ax, small = panels.grid(ax, names, periods)
        for name, panel in zip(names, small, strict=True):
            theirs, width = rows[rows["stratum"] == name], panels.panel_width(ax, panel)
            key |= _reported(panel, theirs, eras, latest, panels.point_size(width, len(periods)))
            used = draw_boundaries(panel, eras.boundaries, width, named=len(names) <= 4)
            lanes.draw(panel, ticks=6 if len(names) <= 3 else 3, headroom=0.1 * used, named=False)
            key |= _partial(panel, table, periods)
        if eras.boundaries:
            key["judge changed"] = Line2D([], [], color=style.MUTED, lw=1, ls=(0, (2, 2)))
    else:
        ax = style.axes(ax)
        key = _reported(ax, rows, eras, latest, _size(ax, periods))
        key |= _frame(ax, table, periods, eras, lanes)
        _values(ax, rows.assign(blue=rows["judge"] == latest), result.units, len(periods))
    _caption(ax, result, result.units[latest], left_out)
    return style.title(ax, result.finding, key)


def restatement(result: Restatement, ax: Axes | None) -> Axes:
    """Every period under one judge, over the grey line of what was reported."""
    ax, reported = style.axes(ax), result.reported
    periods, units = reported.periods, reported.units | {result.to: result.units}
    eras = Eras.of(reported.table, periods, list(reported.units))
    restated = result.table.assign(x=np.arange(len(periods)), judge=result.to)
    measured = restated["period"][restated["basis"] == MEASURED]
    old = eras.place(reported.table)
    old = old[~old["beside"] & ~(old["period"].isin(measured) & (old["judge"] == result.to))]
    lanes = Lanes(pd.concat([old, restated]), units, result.units)
    old, restated, size = lanes.place(old), lanes.place(restated), _size(ax, periods)

    key: Key = {}
    if _reported(ax, old, eras, None, size):
        key["as reported"] = panels.mark(style.GREY, line="-")
    # These points are all one judge's, so their line runs on past a boundary.
    solid = restated["basis"] == MEASURED
    inner = solid & solid.shift(1, fill_value=True) & solid.shift(-1, fill_value=True)
    for these, line in ((solid, "-"), (~inner, (0, (3, 1.5)))):
        y = restated["estimate"].where(these)
        ax.plot(restated["x"], y, color=style.BLUE, linewidth=2 * size, linestyle=line, zorder=4)
    for basis in (ESTIMATED, RESCORED, MEASURED):
        if len(rows := restated[restated["basis"] == basis]):
            measured_by = f"measured by {style.wrap(result.to, 24, 1)}"
            label = measured_by if basis == MEASURED else f"restated: {basis}"
            key[label] = panels.basis_mark(style.BLUE, basis)
            panels.points(ax, rows, panels.basis_mark(style.BLUE, basis), size=size, z=5)
    key |= _frame(ax, restated, periods, eras, lanes)
    key |= _gaps(ax, (restated["basis"] == NOT_RESTATABLE).to_numpy(), lanes)
    both = pd.concat([old.assign(blue=False), restated.assign(blue=True)], ignore_index=True)
    _values(ax, both, units, len(periods))
    _caption(ax, reported, result.units)
    return style.title(ax, result.finding, key)


def _size(ax: Axes, periods: tuple[str, ...]) -> float:
    return panels.point_size(style.inches(ax), len(periods))


def _reported(ax: Axes, rows: pd.DataFrame, eras: Eras, latest: str | None, size: float) -> Key:
    key: Key = {}
    earlier = set(rows["judge"][~rows["beside"]]) - {latest}
    others = rows["judge"][rows["beside"] & (rows["judge"] != latest)].unique().tolist()
    for (judge, beside), theirs in rows.groupby(["judge", "beside"], sort=False):
        if judge == latest:
            label, like = f"under {judge}", panels.mark(style.BLUE, line="-")
        elif beside:
            marker = style.MARKERS[1 + others.index(judge) % 3]
            label, like = f"also scored by {judge}", panels.mark(style.GREY, marker, line=":")
        else:
            label = f"under {judge}" if len(earlier) == 1 else "under other judges"
            like = panels.mark(style.GREY, line="-")
        for run in eras.runs(theirs):
            colour, dashes = like.get_color(), like.get_linestyle()
            ax.plot(run["x"], run["estimate"], color=colour, ls=dashes, lw=2 * size, zorder=3)
        panels.points(ax, theirs, like, size=size)
        key[label] = like
    return key


def _frame(
    ax: Axes, table: pd.DataFrame, periods: tuple[str, ...], eras: Eras, lanes: Lanes
) -> Key:
    partial = set(table["period"][table["partial"]])
    roomy = style.inches(ax) / len(periods) > 1
    style.periods(ax, [p + "\n(partial)" * (roomy and p in partial) for p in periods])
    used = draw_boundaries(ax, eras.boundaries, style.inches(ax) - 0.8)
    lanes.draw(ax, ticks=7, headroom=PER_LABEL_ROW * used)
    return {} if roomy else _partial(ax, table, periods)


def _partial(ax: Axes, table: pd.DataFrame, periods: tuple[str, ...]) -> Key:
    at = [periods.index(period) for period in table["period"][table["partial"]].unique()]
    if not at:
        return {}
    (stars,) = ax.plot(
        at,
        np.zeros(len(at)),
        "*",
        color=style.INK,
        transform=ax.get_xaxis_transform(),
        clip_on=False,
        zorder=6,
    )
    return {"partial period": stars}


def _gaps(ax: Axes, missing: np.ndarray, lanes: Lanes) -> Key:
    """Hatch and label each stretch of periods that is not restatable."""
    edges = np.flatnonzero(np.diff(np.r_[False, missing, False])).reshape(-1, 2) - 0.5
    for start, end in edges:
        ax.axvspan(start, end, zorder=0, edgecolor="#d9dde2", **_GAP)
        width = (end - start) / len(missing) * (style.inches(ax) - 0.8)
        if width > 0.75:
            ax.annotate(
                style.wrap(NOT_RESTATABLE, style.letters(width, style.SMALL)),
                ((start + end) / 2, lanes.bottom),
                (0, 4),
                textcoords="offset points",
                ha="center",
                va="bottom",
                color=style.MUTED,
                fontsize=style.SMALL,
                fontstyle="italic",
            )
    return {NOT_RESTATABLE: Patch(edgecolor=style.GREY, **_GAP)} if len(edges) else {}


def _values(ax: Axes, rows: pd.DataFrame, units: dict[str, Units], periods: int) -> None:
    """Write the values at the points if there is room, and otherwise only the last."""
    rows = rows.loc[rows["estimate"].notna(), _WRITTEN]
    if style.inches(ax) / max(periods, rows["x"].nunique()) < _INCHES_PER_VALUE:
        rows = rows[rows["blue"]].tail(1)
    by_height = rows.sort_values(["period", "estimate"]).itertuples()
    for _, together in groupby(by_height, lambda row: row.period):
        ordered = list(together)
        for row in ordered if len(ordered) < 3 or style.inches(ax) / periods > 2 else ordered[-1:]:
            above = row is not ordered[0] or len(ordered) == 1
            end = row.high if above else row.low
            look = {"color": style.BLUE, "weight": "bold"} if row.blue else {"color": style.MUTED}
            text, y = units[row.judge].level(row.value), row.estimate if np.isnan(end) else end
            style.write(ax, text, row.x, y, 5 if above else -5, in_layout=False, **look)


def _caption(ax: Axes, result: Series, units: Units, left_out: str = "") -> None:
    what = units.name + ("" if result.criterion == "score" else f" of {result.criterion}")
    scales = "each scale has its own lane" * (len({*result.units.values(), units}) > 1)
    style.caption(ax, f"{what}, with {percent(result.confidence)} intervals", scales, left_out)
