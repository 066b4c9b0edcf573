"""The vertical axis of a trend: a lane for each scale, so that no two scales share ticks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from digline_lab.charts import geometry
from digline_lab.charts.descriptions import Trend
from digline_lab.charts.palette import MUTED
from digline_lab.charts.typography import SMALL, tick_labels
from digline_lab.results import Units
from digline_lab.schema import Scale


class Lanes:
    """The lanes that some trends share. The first is on top, and in the axes' own units."""

    def __init__(self, trends: Sequence[Trend]) -> None:
        first = trends[0]
        lines = [line for trend in trends for line in trend.lines]
        self.signed = first.signed
        self.units = {first.units.scale: first.units}
        for line in reversed(lines):
            self.units.setdefault(line.units.scale, line.units)
        self.ranges: dict[Scale, tuple[float, float]] = {}
        for scale in self.units:
            heights = geometry.heights([line for line in lines if line.units.scale == scale])
            if scale == first.units.scale:
                heights += [target.level for target in first.targets]
            if self.signed:
                heights.append(0.0)
            low, high = (min(heights), max(heights)) if heights else scale
            spare = (high - low) * min(0.13 * len(self.units), 0.4)
            # Too narrow a range would make a mountain of a trifle.
            spare = max(spare, (0.08 * (scale[1] - scale[0]) - (high - low)) / 2)
            self.ranges[scale] = low - spare, high + spare
        self.bottom, self.top = self.ranges[first.units.scale]

    def y(self, units: Units, values: ArrayLike) -> np.ndarray:
        """Return the heights at which values on a scale are drawn."""
        values = np.asarray(values, float)
        lane = list(self.ranges).index(units.scale)
        if lane == 0:
            return values
        low, high = self.ranges[units.scale]
        return self.bottom + ((values - low) / (high - low) - lane) * (self.top - self.bottom)

    def draw(self, ax: Axes, *, ticks: int, headroom: float, named: bool) -> None:
        """Set the vertical axis, leaving the share `headroom` of it free at the top."""
        lanes = len(self.ranges)
        lane_height = self.top - self.bottom
        heights, labels = [], []
        for lane, units in enumerate(self.units.values()):
            values = self._round_values(units, ticks // lanes + 1)
            heights += list(self.y(units, values))
            labels += tick_labels(values, units, "+" if self.signed else "")
            floor = self.bottom - lane * lane_height
            if lane < lanes - 1:
                ax.axhline(floor, color=MUTED, linewidth=1.2, zorder=2)
            if lanes > 1 and named:
                _name_lane(ax, units, floor + lane_height / 2)
        ax.set_yticks(heights, labels)
        ax.set_ylim(self.top - lanes * lane_height, self.top + lanes * lane_height * headroom)

    def _round_values(self, units: Units, most: int) -> list[float]:
        """Return the round values within a lane, away from its neighbours and on its scale."""
        low, high = self.ranges[units.scale]
        locator = ticker.MaxNLocator(most, steps=geometry.ROUND_STEPS)
        values = np.round(locator.tick_values(low, high), 9)
        edge = (high - low) * 0.06 if len(self.ranges) > 1 else 0
        low, high = low + edge, high - edge
        if not self.signed:
            low, high = max(low, units.scale[0]), min(high, units.scale[1])
        return [float(value) for value in values if low <= value <= high]


def _name_lane(ax: Axes, units: Units, height: float) -> None:
    ax.annotate(
        units.name if units.rate else f"{units.scale[0]:g} to {units.scale[1]:g}",
        (1, height),
        (4, 0),
        xycoords=("axes fraction", "data"),
        textcoords="offset points",
        rotation=90,
        va="center",
        color=MUTED,
        fontsize=SMALL,
    )
