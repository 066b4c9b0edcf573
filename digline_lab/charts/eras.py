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
        The periods and judges that ran beside the reporting judge. They make no boundary.
    """

    shifts: dict[tuple[str, str], float]
    beside: set[tuple[str, str]]
    boundaries: tuple[Boundary, ...]

    @classmethod
    def of(cls, series: Series) -> Eras:
        present: dict[str, set[str]] = {period: set() for period in series.periods}
        reporters = {}
        for row in series.table.itertuples():
            present[row.period].add(row.judge)
            if row.reported:
                reporters[row.period] = row.judge
        shifts, beside = {}, set()
        turns: list[tuple[float, str]] = []
        for at, period in enumerate(series.periods):
            around = series.periods[max(at - 1, 0) : at + 2]
            neighbours = [present[other] for other in around if other != period]
            in_turn = []
            for judge in series.units:
                if judge not in present[period]:
                    continue
                pair = {judge, reporters.get(period, judge)}
                if len(pair) == 2 and any(pair <= judges for judges in neighbours):
                    shifts[period, judge] = _BESIDE
                    beside.add((period, judge))
                else:
                    in_turn.append(judge)
            if turns:
                in_turn.sort(key=lambda judge: judge != turns[-1][1])
            for place, judge in enumerate(in_turn):
                shift = (place - (len(in_turn) - 1) / 2) * _SHARED_WIDTH / len(in_turn)
                shifts[period, judge] = shift
                turns.append((at + shift, judge))
        boundaries = tuple(
            Boundary((left + right) / 2, old, new)
            for (left, old), (right, new) in pairwise(turns)
            if old != new
        )
        return cls(shifts, beside, boundaries)
