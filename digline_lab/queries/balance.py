"""A sample beside the outputs that it was taken from."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from digline_lab.columns import Bools
from digline_lab.history.strata import Column
from digline_lab.queries.cube import Cube
from digline_lab.queries.relations import Rows, run

_FEW_COMBINATIONS = 100_000


def balance(cube: Cube, judge: int, parts: Bools, columns: Sequence[Column]) -> list[Rows]:
    """Count the outputs, and those that a judge re-scored, by the levels of each of some columns.

    The query returns one row per column, `level` and cell of the traffic (`home`), with `n` and
    `taken`. `parts` marks the periods (rows) and routine judges (columns) to count.
    """
    period, routine_judge = np.nonzero(parts)
    levels = {f"level_{number}": column.codes for number, column in enumerate(columns)}
    cell = "period, routine_judge, stratum, routine_band"
    which = " + ".join(f"{number} * (1 - grouping({name}))" for number, name in enumerate(levels))
    sets = ", ".join(f"({cell}, {name})" for name in levels)
    # Where the levels combine in few ways, counting those first spares a pass for each column.
    counts, first = "case when judge = routine_judge then 1 else 0 end as n, 1 as readings", ""
    if math.prod(len(column.values) for column in columns) <= _FEW_COMBINATIONS:
        counts = "count(case when judge = routine_judge then 1 end) as n, count(*) as readings"
        first = f"group by {cell}, {', '.join(levels)}"
    rows = run(
        cube.readings,
        f""",
        counted as (
            select {cell}, {", ".join(levels)}, {counts}
            from readings join parts using (period, routine_judge)
            where judge = routine_judge or judge = $judge
            {first}
        )
        select {cell}, {which} as which, coalesce({", ".join(levels)}) as level,
            cast(sum(n) as bigint) as n, cast(sum(readings - n) as bigint) as taken
        from counted
        group by grouping sets ({sets})
        """,
        strata=cube.strata.columns,
        per_output=levels,
        tables={"parts": {"period": period, "routine_judge": routine_judge}},
        judge=judge,
    )
    rows["home"] = cube.find_home(rows)
    return [
        {name: values[rows["which"] == number] for name, values in rows.items()}
        for number in range(len(columns))
    ]
