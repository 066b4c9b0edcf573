"""A sample beside the outputs that it was taken from."""

from __future__ import annotations

import numpy as np

from digline_lab.history.readings import Readings
from digline_lab.history.strata import Column
from digline_lab.queries.relations import Rows, run

# Where in its period an output lies: the first fourth is 0. Any other date, or none, gives -1.
_FOURTH = """case when dated_at >= starts and dated_at < ends
    then cast(floor(4e0 * (dated_at - starts) / (ends - starts)) as integer) else -1 end"""


def balance(
    readings: Readings, judge: int, strata: tuple[Column, ...], level: Column | None
) -> Rows:
    """Count the outputs, and those that a judge re-scored without a recorded design.

    The query returns one row per `period`, `routine_judge`, `stratum` and `level`, with `n` and
    `taken`. The levels are a column's values or, for None, the fourths of the period.
    """
    dated = {i: one for i, one in enumerate(readings.periods) if one.start is not None}
    periods = {
        "period": np.array(list(dated), int),
        "starts": np.array([period.start for period in dated.values()], int),
        "ends": np.array([period.end for period in dated.values()], int),
    }
    return run(
        readings,
        f"""
        select period, routine_judge, stratum, {"level_code" if level else _FOURTH} as level,
            count(case when judge = routine_judge then 1 end) as n,
            count(case when judge <> routine_judge then 1 end) as taken
        from readings {"" if level else "left join periods using (period)"}
        where judge = routine_judge or (judge = $judge and design < 0)
        group by 1, 2, 3, 4
        order by 1, 2, 3, 4
        """,
        strata=strata,
        per_output={"level_code": level.codes} if level else {},
        tables={"periods": periods},
        judge=judge,
    )
