"""When each judge scored, and which items each period holds."""

from __future__ import annotations

from functools import singledispatch
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from digline_lab.columns import NEVER
from digline_lab.history.criteria import Criterion
from digline_lab.history.readings import Readings
from digline_lab.queries.relations import Rows, run

UNDATED_DAY = 2**31 - 1


def daily_counts(readings: Readings) -> Rows:
    """Count the routine readings: one row per `period`, `day` and `judge`, in that order.

    Each has its `n`, and when the first and the last of them was scored (NEVER and -NEVER where
    that is not known). Outputs without a date have the day UNDATED_DAY.
    """
    sql = f"""
        select period, coalesce(day, {UNDATED_DAY}) as day, judge, count(*) as n,
            coalesce(min(scored_at), {NEVER}) as first_scored,
            coalesce(max(scored_at), -{NEVER}) as last_scored
        from routine
        group by 1, 2, 3
        order by 1, 2, 3
    """
    return readings.kept("daily counts", lambda: run(readings, sql))


def latest_date(readings: Readings, criterion: Criterion) -> int | None:
    """Return when a criterion was last scored or, failing that, its newest output's date."""
    for table, name in ((criterion.block, "scored_at"), (readings.routine, "at")):
        if name in table.column_names and (latest := pc.max(table[name])).is_valid:
            return int(latest.cast(pa.int64()).as_py())
    return None


def shared_items(readings: Readings, first: int, last: int) -> tuple[int, int, int]:
    """Count the items that are in both of two periods, only in the first, and only in the last."""
    rows = run(
        readings,
        """,
        items as (
            select max(case when period = $first then 1 else 0 end) as in_first,
                max(case when period = $last then 1 else 0 end) as in_last
            from routine
            where period in ($first, $last)
            group by item
        )
        select count(case when in_first = in_last then 1 end) as shared,
            count(case when in_first > in_last then 1 end) as only_first,
            count(case when in_first < in_last then 1 end) as only_last
        from items
        """,
        first=first,
        last=last,
    )
    return int(rows["shared"][0]), int(rows["only_first"][0]), int(rows["only_last"][0])


def share_also_in(readings: Readings, other: Readings) -> float:
    """Return the share of one criterion's outputs that another criterion of the suite has too."""
    sql = "select avg(case when other_period >= 0 then 1e0 else 0e0 end) as share from routine"
    return float(run(readings, sql, per_output={"other_period": period_on(other)})["share"][0])


@singledispatch
def period_on(other: Readings) -> Any:
    """Return each output's period among those of another criterion; -1 where that lacks it."""
    return other.routine["period"]
