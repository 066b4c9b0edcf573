"""A sample beside the outputs that it was taken from."""

from __future__ import annotations

import numpy as np

from digline_lab.columns import Bools
from digline_lab.history.strata import Column
from digline_lab.queries.cube import Cube
from digline_lab.queries.relations import Rows, run


def balance(cube: Cube, judge: int, parts: Bools, levels: Column) -> Rows:
    """Count the outputs, and those that a judge re-scored, by the levels of a column.

    The query returns one row per `level` and cell of the traffic (`home`), with `n` and `taken`.
    `parts` marks the periods (rows) and routine judges (columns) to count.
    """
    period, routine_judge = np.nonzero(parts)
    rows = run(
        cube.readings,
        """
        select period, routine_judge, stratum, routine_band, level,
            count(case when judge = routine_judge then 1 end) as n,
            count(case when judge <> routine_judge then 1 end) as taken
        from readings join parts using (period, routine_judge)
        where judge = routine_judge or judge = $judge
        group by period, routine_judge, stratum, routine_band, level
        """,
        strata=cube.strata.columns,
        per_output={"level": levels.codes},
        tables={"parts": {"period": period, "routine_judge": routine_judge}},
        judge=judge,
    )
    return rows | {"home": cube.find_home(rows)}
