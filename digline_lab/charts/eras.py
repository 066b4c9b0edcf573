"""Where things go on a chart over time: judges along it, and scales up it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from digline_lab.charts import style
from digline_lab.results import Units

Boundary = tuple[float, str, str]  # its place along the chart, the old judge and the new
PER_LABEL_ROW = 0.07  # of the chart's height
_LABEL_ROWS = 3
_LEVELS = ["estimate", "low", "high"]


@dataclass(frozen=True)
class Eras:
    """Each period and judge's place along the chart, and the boundaries between judges.

    Judges that follow one another within a period share it from left to right. One that runs
    beside the reporting judge for several periods makes no boundary.
    """

    x: dict[tuple[str, str], float]
    boundaries: list[Boundary]
    beside: set[tuple[str, str]]

    @classmethod
    def of(cls, table: pd.DataFrame, periods: Sequence[str], judges: Sequence[str]) -> Eras:
        present: dict[str, set[str]] = {period: set() for period in periods}
        main = {}
        for period, judge, reported in table[["period", "judge", "reported"]].to_numpy():
            present[period].add(judge)
            if reported:
                main[period] = judge
        x, beside = {}, set()
        turns: list[tuple[float, str]] = []
        for i, period in enumerate(periods):
            near = [present[p] for p in periods[max(i - 1, 0) : i + 2] if p != period]
            own = []
            for judge in (j for j in judges if j in present[period]):
                pair = {judge, main.get(period, judge)}
                if len(pair) == 2 and any(pair <= others for others in near):
                    x[period, judge] = i + 0.08
                    beside.add((period, judge))
                else:
                    own.append(judge)
            own.sort(key=lambda judge: bool(turns) and judge != turns[-1][1])
            for k, judge in enumerate(own):
                x[period, judge] = i + (k - (len(own) - 1) / 2) * 0.8 / len(own)
                turns.append((x[period, judge], judge))
        boundaries = [
            ((a + b) / 2, old, new) for (a, old), (b, new) in pairwise(turns) if old != new
        ]
        return cls(x, boundaries, beside)

    def place(self, table: pd.DataFrame) -> pd.DataFrame:
        """Give rows their `x`, and mark those that run `beside` the reporting judge."""
        keys = list(zip(table["period"], table["judge"], strict=True))
        return table.assign(
            x=[self.x[key] for key in keys], beside=[key in self.beside for key in keys]
        )

    def runs(self, rows: pd.DataFrame) -> list[pd.DataFrame]:
        """Split one judge's rows wherever a line may not go: at a boundary, or over a gap."""
        rows = rows[rows["estimate"].notna()]
        era = np.searchsorted([x for x, _, _ in self.boundaries], rows["x"])
        cuts = np.flatnonzero((np.diff(era) != 0) | (np.diff(rows["x"].round()) > 1)) + 1
        return [rows.iloc[a:b] for a, b in pairwise([0, *cuts, len(rows)]) if b - a > 1]


def name_boundaries(
    boundaries: Sequence[Boundary], periods: int, width: float
) -> list[tuple[float, int, str]]:
    """Label the boundaries across `width` inches, as far as there is room: centre, row, text."""
    found, ends = [], [-np.inf] * _LABEL_ROWS
    for x, *judges in boundaries:
        old, new = (style.wrap(name, 20, 1) for name in judges)
        text = f"judge {old} → {new}" if len(boundaries) < 4 and width > 4 else f"→ {new}"
        half = (len(text) + 1) / style.letters(width, style.SMALL) * periods / 2
        centre = min(max(x, half - 0.5), periods - 0.5 - half)
        row = next((i for i, end in enumerate(ends) if end <= centre - half), None)
        if row is not None:
            ends[row] = centre + half
            found.append((centre, row, text))
    return found


def draw_boundaries(
    ax: Axes, boundaries: Sequence[Boundary], width: float, *, named: bool = True
) -> int:
    """Draw the boundaries across `width` inches; return how many rows their labels take."""
    for x, _, _ in boundaries:
        ax.axvline(x, color=style.MUTED, linewidth=1, linestyle=(0, (2, 2)), zorder=1)
    labels = name_boundaries(boundaries, round(np.ptp(ax.get_xlim())), width) if named else []
    for centre, row, text in labels:
        ax.annotate(
            text,
            (centre, 1),
            (0, -13 * row),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            ha="center",
            va="top",
            fontsize=style.SMALL,
            bbox={"facecolor": style.PAPER, "edgecolor": "none", "pad": 1.5},
        )
    return len({row for _, row, _ in labels})


class Lanes:
    """One horizontal lane per scale, each with its own ticks, so that no two scales share an axis.

    The first lane is on top and in the axes' own units.
    """

    def __init__(self, rows: pd.DataFrame, units: Mapping[str, Units], first: Units) -> None:
        self.units, self.ranges = units, {}
        theirs = [units[judge] for judge in rows["judge"]]
        lanes = dict.fromkeys([first, *reversed(theirs)])
        for unit in lanes:
            found = rows.loc[[other == unit for other in theirs], _LEVELS].to_numpy(float)
            found = found[np.isfinite(found)]
            low, high = (found.min(), found.max()) if len(found) else unit.scale
            spare = (high - low) * min(0.13 * len(lanes), 0.4)
            spare = max(spare, (0.08 * np.ptp(unit.scale) - (high - low)) / 2)
            self.ranges[unit] = low - spare, high + spare
        self.bottom, self.top = self.ranges[first]

    def y(self, unit: Units, values: np.ndarray) -> np.ndarray:
        lane, (low, high) = list(self.ranges).index(unit), self.ranges[unit]
        if not lane:
            return values
        return self.bottom + ((values - low) / (high - low) - lane) * (self.top - self.bottom)

    def place(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Move rows into their lanes. Their own estimate stays, as `value`."""
        levels = rows[_LEVELS].to_numpy(float, copy=True)
        for unit in list(self.ranges)[1:]:
            theirs = np.array([self.units[judge] == unit for judge in rows["judge"]], bool)
            levels[theirs] = self.y(unit, levels[theirs])
        return rows.assign(value=rows["estimate"], **dict(zip(_LEVELS, levels.T, strict=True)))

    def draw(self, ax: Axes, *, ticks: int, headroom: float, named: bool = True) -> None:
        """Set the vertical axis, leaving a share of it free at the top."""
        lanes, span = len(self.ranges), self.top - self.bottom
        locator = ticker.MaxNLocator(ticks // lanes + 1, steps=[1, 2, 5, 10])
        at, labels = [], []
        for lane, (unit, (low, high)) in enumerate(self.ranges.items()):
            found = np.round(locator.tick_values(low, high), 9)
            edge = (high - low) * 0.06 * (lanes > 1)
            found = found[
                (found >= max(low + edge, unit.scale[0]))
                & (found <= min(high - edge, unit.scale[1]))
            ]
            at += list(self.y(unit, found))
            labels += style.Ticks(unit).format_ticks(list(found))
            floor = self.bottom - lane * span
            if lane < lanes - 1:
                ax.axhline(floor, color=style.MUTED, linewidth=1.2, zorder=2)
            if lanes > 1 and named:
                ax.annotate(
                    unit.name if unit.rate else "{:g} to {:g}".format(*unit.scale),
                    (1, floor + span / 2),
                    (4, 0),
                    xycoords=("axes fraction", "data"),
                    textcoords="offset points",
                    rotation=90,
                    va="center",
                    color=style.MUTED,
                    fontsize=style.SMALL,
                )
        ax.set_yticks(at, labels)
        ax.set_ylim(self.top - lanes * span, self.top + lanes * span * headroom)
