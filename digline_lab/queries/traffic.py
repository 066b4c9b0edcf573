"""The routine scores of the days, or the periods, that a sample of labels stands for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np
import pyarrow as pa

from digline_lab import columns
from digline_lab.columns import Bools, Ints
from digline_lab.history.readings import Readings
from digline_lab.periods import Period
from digline_lab.queries.cube import Cube, Strata, cube
from digline_lab.queries.relations import Rows, run


@dataclass(frozen=True)
class Window:
    """The outputs of some `periods`. With `spans`, only those dated within one, ends included."""

    periods: tuple[int, ...]
    spans: tuple[tuple[int, int], ...] = ()

    def holds(self, period: Ints, dated_at: Ints) -> Bools:
        """Mark the outputs that lie in the window."""
        dated = np.full(len(period), not self.spans)
        for start, end in self.spans:
            dated |= (dated_at >= start) & (dated_at <= end)
        return np.isin(period, self.periods) & dated

    @property
    def condition(self) -> str:
        """The same in SQL, for the outputs that have a score."""
        return f"band >= 0 and {self.extent}"

    @property
    def extent(self) -> str:
        """The same in SQL, with or without a score."""
        periods = ", ".join(str(int(period)) for period in (-1, *self.periods))
        spans = [f"dated_at between {int(start)} and {int(end)}" for start, end in self.spans]
        return f"period in ({periods}) and ({' or '.join(spans) or 'true'})"


def window_cells(readings: Readings, window: Window, strata: Strata) -> Rows:
    """Sum a window's routine scores: one row per `stratum`, `judge` and `band`, in that order.

    Each has its `n`, its `mean`, and the sum of its weights (`weight`) and of their `squares`.
    """
    sql = f"""
        select stratum, judge, band, count(*) as n, sum(weight * value) / sum(weight) as mean,
            sum(weight) as weight, sum(weight * weight) as squares
        from routine
        where {window.condition}
        group by stratum, judge, band
        order by stratum, judge, band
    """

    def cells() -> Rows:
        rows = run(readings, sql, strata=strata.columns)
        return rows | {"stratum": strata.index(rows["stratum"])}

    return readings.kept(("window cells", window, strata.names), cells)


def counts_by_date(readings: Readings, window: Window, dates: Ints) -> Rows:
    """Count a window's outputs up to some dates.

    The query returns one row per distinct date, in order: how many outputs are dated `up_to` it,
    how many exactly `at_date`, and the `total` that have any date.
    """
    return run(
        readings,
        f""",
        events as (
            select dated_at, 1 as is_output, 0 as is_mark from routine
            where {window.condition} and dated_at is not null
            union all
            select dated_at, 0 as is_output, 1 as is_mark from marks
        ), instants as (
            select dated_at, sum(is_output) as at_date, max(is_mark) as marked
            from events
            group by dated_at
        ), running as (
            select *, sum(at_date) over (order by dated_at) as up_to,
                sum(at_date) over () as total
            from instants
        )
        select at_date, up_to, total from running where marked = 1 order by dated_at
        """,
        tables={"marks": {"dated_at": dates}},
    )


def cells_of_windows(readings: Readings, windows: Sequence[Window]) -> tuple[Cube, list[Ints]]:
    """Reduce a few windows, which may overlap, to one cube. Also returns each one's cells."""
    groups = [Period(str(group)) for group in range(2 ** len(windows) - 1)]
    cells = cube(readings.regrouped(window_codes(readings, windows), groups))
    members = [((cells.period + 1) >> bit) % 2 == 1 for bit in range(len(windows))]
    return cells, [np.flatnonzero(cells.routine & member) for member in members]


@singledispatch
def window_codes(readings: Readings, windows: Sequence[Window]) -> Any:
    """Code the windows that each output lies in; -1 is none."""
    period, dated_at = readings.routine["period"].to_numpy(), columns.times(readings.routine, "at")
    membership = np.zeros(len(period), np.int8)  # one bit for each window
    for bit, window in enumerate(windows):
        membership[window.holds(period, dated_at)] += 1 << bit
    return pa.array(membership - 1)
