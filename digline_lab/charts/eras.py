"""Where each judge's points stand within the periods, and the boundaries between judges."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

from digline_lab.analyses.series import Series
from digline_lab.charts.descriptions import Boundary

_SHARED_WIDTH = 0.8  # of a period, divided among the judges that took turns in it
_BESIDE = 0.08


@dataclass(frozen=True)
class Eras:
    """Judges that follow one another within a period share it from left to right.

    Attributes
    ----------
    shifts
        By period and judge, the distance of the point from the middle of the period.
    beside
        The periods and judges that ran beside the judge in use. They make no boundary.
    """

    shifts: dict[tuple[str, str], float]
    beside: set[tuple[str, str]]
    boundaries: tuple[Boundary, ...]

    @classmethod
    def of(cls, series: Series) -> Eras:
        """Lay out a series by its takeovers."""
        present = _judges_by_period(series)
        shifts: dict[tuple[str, str], float] = {}
        turns: list[tuple[float, str]] = []
        for at, period in enumerate(series.periods):
            in_turn = [judge for when, judge in series.takeovers if when == period]
            if turns and turns[-1][1] in present[period] and in_turn[:1] != [turns[-1][1]]:
                in_turn.insert(0, turns[-1][1])
            for place, judge in enumerate(in_turn):
                shift = (place - (len(in_turn) - 1) / 2) * _SHARED_WIDTH / len(in_turn)
                shifts[period, judge] = shift
                turns.append((at + shift, judge))
        points = {(period, judge) for period, judges in present.items() for judge in judges}
        beside = points - shifts.keys()
        boundaries = tuple(
            Boundary((left + right) / 2, old, new)
            for (left, old), (right, new) in pairwise(turns)
            if old != new
        )
        return cls(shifts | dict.fromkeys(beside, _BESIDE), beside, boundaries)


def _judges_by_period(series: Series) -> dict[str, set[str]]:
    present: dict[str, set[str]] = {period: set() for period in series.periods}
    for period, judge in series.table[["period", "judge"]].to_numpy():
        present[period].add(judge)
    return present
