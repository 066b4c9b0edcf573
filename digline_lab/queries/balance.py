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
    names = ", ".join(levels)
    n, taken = (f"count(case when judge {same} routine_judge then 1 end)" for same in ("=", "<>"))
    source = """readings join parts using (period, routine_judge)
        where judge = routine_judge or judge = $judge"""
    if math.prod(len(column.values) for column in columns) <= _FEW_COMBINATIONS:
        # Counting the combinations first spares a pass over the outputs for each column.
        counts = f"select {cell}, {names}, {n} as n, {taken} as taken"
        source = f"({counts} from {source} group by {cell}, {names}) as combinations"
        n, taken = "cast(sum(n) as bigint)", "cast(sum(taken) as bigint)"
    rows = run(
        cube.readings,
        f"""
        select {cell}, {which} as which, coalesce({names}) as level, {n} as n, {taken} as taken
        from {source}
        group by grouping sets ({", ".join(f"({cell}, {name})" for name in levels)})
        order by {cell}, which, level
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
