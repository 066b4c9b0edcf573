"""The traffic that a round's sample stands for, as counts and means."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from digline_lab.analyses.people.labels import Reviews
from digline_lab.columns import Bools, Floats, Ints
from digline_lab.queries import traffic as query
from digline_lab.queries.cube import Strata
from digline_lab.queries.moments import Scores, moments
from digline_lab.queries.relations import Rows
from digline_lab.queries.traffic import Window
from digline_lab.stats.moments import Difference, Mean

_NOTICEABLE = 0.05  # a judge with a smaller share of the outputs was only being tried out
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class RoundTraffic:
    """The routinely scored outputs of a window. Scores are on the people's scale."""

    reviews: Reviews
    window: Window

    @cached_property
    def _totals(self) -> Rows:
        return query.totals_by_judge(self.reviews.scope.readings, self.window)

    @property
    def n(self) -> int:
        return int(self._totals["n"].sum())

    @cached_property
    def mean(self) -> float:
        """The mean that was reported."""
        if not self.n:
            return math.nan
        means = self.reviews.stretch(self._totals["judge"], self._totals["mean"])
        return float(np.average(means, weights=self._totals["weight"]))

    @cached_property
    def judges(self) -> list[int]:
        """The versions that scored it, the one that scored most first."""
        counts = self._totals["n"]
        order = np.argsort(-counts, kind="stable")
        order = order[counts[order] >= _NOTICEABLE * self.n]
        return self._totals["judge"][order].tolist()

    def holds(self, outputs: Ints) -> Bools:
        """Mark which of some labelled outputs are part of it."""
        known = self.reviews.outputs
        inside = self.window.holds(known.period[outputs], known.dated_at[outputs])
        return inside & ~np.isnan(known.reported[outputs])

    def is_high(self, scores: Floats) -> Bools:
        """Mark the scores that reach its mean: on verdicts, the passes."""
        return scores >= self.mean - _ROUNDING

    def counts(self, strata: Strata) -> tuple[Floats, Floats]:
        """Count its outputs, and sum their weights, by stratum and by whether they score high."""
        readings, bars = self.reviews.scope.readings, self.reviews.stretch.undone(self.mean)
        return readings.kept(
            ("counts by verdict", self.window, strata.names),
            lambda: query.counts_by_verdict(readings, self.window, strata, bars - _ROUNDING),
        )

    def distance_in_time(self, outputs: Ints) -> float:
        """Return Kolmogorov's distance between some labelled outputs' dates and its own."""
        dates, counts = np.unique(self.reviews.outputs.dated_at[outputs], return_counts=True)
        rows = query.counts_by_date(self.reviews.scope.readings, self.window, dates)
        up_to = np.cumsum(counts) / len(outputs) - rows["up_to"] / self.n
        before = up_to - counts / len(outputs) + rows["at_date"] / self.n
        return float(np.abs([before, up_to]).max())

    def shared_with(self, other: RoundTraffic) -> int:
        return query.count_shared(self.reviews.scope.readings, self.window, other.window)

    def moments(self) -> Mean:
        return moments(self._scores([self.window]), [], None)[0][0]

    def change_since(self, earlier: RoundTraffic) -> Difference:
        before, after = self._scores([earlier.window, self.window])
        return moments([], [(before, after)], None)[1][0]

    def _scores(self, windows: list[Window]) -> list[Scores]:
        units, stretch = self.reviews.units, self.reviews.stretch
        cube, cells = query.cells_of_windows(self.reviews.scope.readings, windows)
        stretched = []
        for own in cells:
            scores = Scores.read(cube, own, units.scale, units.rate)
            judge = cube.judge[scores.cells]
            stretched.append(scores.mapped(stretch.shift[judge], stretch.factor[judge]))
        return stretched
