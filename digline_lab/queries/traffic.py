"""The routine scores of the days, or the periods, that a sample of labels stands for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from digline_lab import columns
from digline_lab.columns import Bools, Floats, Ints
from digline_lab.history.readings import Readings
from digline_lab.periods import Period
from digline_lab.queries.cube import Cube, Strata, cube
from digline_lab.queries.relations import Rows, run


@dataclass(frozen=True)
class Window:
    """The outputs dated within `span`, both ends included. Without one, those of `periods`."""

    span: tuple[int, int] | None = None
    periods: tuple[int, ...] = ()

    def holds(self, period: Ints, dated_at: Ints) -> Bools:
        """Mark the outputs that lie in the window."""
        if self.span is None:
            return np.isin(period, self.periods)
        return (period >= 0) & (dated_at >= self.span[0]) & (dated_at <= self.span[1])

    @property
    def condition(self) -> str:
        """The same in SQL, for the outputs that have a score."""
        if self.span is None:
            listed = ", ".join(str(int(period)) for period in (-1, *self.periods))
            return f"band >= 0 and period in ({listed})"
        return f"band >= 0 and dated_at between {int(self.span[0])} and {int(self.span[1])}"


def totals_by_judge(readings: Readings, window: Window) -> Rows:
    """Sum a window's routine scores: one row per `judge`, with its `n`, `weight` and `mean`."""
    sql = f"""
        select judge, count(*) as n, sum(weight) as weight,
            sum(weight * value) / sum(weight) as mean
        from routine
        where {window.condition}
        group by judge
        order by judge
    """
    return readings.kept(("totals by judge", window), lambda: run(readings, sql))


def counts_by_verdict(
    readings: Readings, window: Window, strata: Strata, bars: Floats
) -> tuple[Floats, Floats]:
    """Count a window's outputs, and sum their weights, by stratum (rows) and verdict (columns).

    The second column is for the scores that reach their judge's entry in `bars`. The query
    returns one row per stratum and verdict.
    """
    rows = run(
        readings,
        f"""
        select stratum, case when value >= bar then 1 else 0 end as high,
            count(*) as n, sum(weight) as weight
        from routine join bars using (judge)
        where {window.condition}
        group by 1, 2
        """,
        strata=strata.columns,
        tables={"bars": {"judge": np.arange(len(bars)), "bar": bars}},
    )
    n, weight = np.zeros((2, len(strata), 2))
    cell = strata.index(rows["stratum"]), rows["high"]
    n[cell], weight[cell] = rows["n"], rows["weight"]
    return n, weight


def counts_by_date(readings: Readings, window: Window, dates: Ints) -> Rows:
    """Count a window's outputs up to some dates.

    The query returns one row per distinct date, in order: how many outputs are dated `up_to` it,
    and how many exactly `at_date`.
    """
    return run(
        readings,
        f""",
        events as (
            select dated_at, 1 as is_output, 0 as is_mark from routine where {window.condition}
            union all
            select dated_at, 0 as is_output, 1 as is_mark from marks
        ), instants as (
            select dated_at, sum(is_output) as at_date, max(is_mark) as marked
            from events
            group by dated_at
        ), running as (
            select *, sum(at_date) over (order by dated_at) as up_to from instants
        )
        select at_date, up_to from running where marked = 1 order by dated_at
        """,
        tables={"marks": {"dated_at": dates}},
    )


def count_shared(readings: Readings, first: Window, second: Window) -> int:
    """Count the scored outputs that lie in both of two windows. The query returns one row."""
    sql = f"select count(*) as n from routine where {first.condition} and {second.condition}"
    return int(run(readings, sql)["n"][0])


def cells_of_windows(readings: Readings, windows: Sequence[Window]) -> tuple[Cube, list[Ints]]:
    """Reduce a few windows, which may overlap, to one cube. Also returns each one's cells."""
    period, dated_at = readings.routine["period"].to_numpy(), columns.times(readings.routine, "at")
    membership = np.zeros(len(period), np.int8)  # one bit for each window
    for bit, window in enumerate(windows):
        membership[window.holds(period, dated_at)] += 1 << bit
    groups = [Period(str(group)) for group in range(2 ** len(windows) - 1)]
    cells = cube(readings.regrouped(pa.array(membership - 1), groups))
    members = [((cells.period + 1) >> bit) % 2 == 1 for bit in range(len(windows))]
    return cells, [np.flatnonzero(cells.routine & member) for member in members]
