"""What else the history knows that predicts a new judge's score of an output."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from digline_lab.columns import Bools, Floats, Ints
from digline_lab.history.strata import Column
from digline_lab.queries.cube import Cube
from digline_lab.queries.relations import Rows, run

DIGEST = "output_digest"
_CELL = "period, routine_judge, stratum, routine_band"


@dataclass(frozen=True)
class Clues:
    """The clues that are on offer, none of which depends on which outputs were sampled.

    Attributes
    ----------
    criteria, judges
        The routine scores on other criteria, and further judges that scored nearly everything.
    same_item, same_text
        Whether to look up the new judge's routine scores of the same item, and of the same text.
    """

    criteria: tuple[Column, ...]
    judges: tuple[int, ...]
    same_item: bool
    same_text: bool

    def __bool__(self) -> bool:
        return bool(self.criteria or self.judges or self.same_item or self.same_text)


@dataclass(frozen=True)
class CluedPairs:
    """One entry per output that both judges scored. `clues` has a column for each clue."""

    home: Ints
    old: Floats
    new: Floats
    weight: Floats
    item: Ints
    clues: Floats


def clued_pairs(cube: Cube, old: int, new: int, clues: Clues, homes: Bools) -> CluedPairs:
    """Fetch the pairs of the periods of some `homes`, with their clues.

    The query returns one row per re-scored output.
    """
    columns = f"{_CELL}, routine_value, value, weight, item"
    sql = f"select {columns}, {{names}} from clued order by output"
    periods = ", ".join(map(str, np.unique(cube.traffic.period[homes])))
    source = f"rescores where judge = $new and band >= 0 and period in ({periods}) and"
    rows = _over_clues(cube, old, new, clues, source=source, sql=sql)
    return CluedPairs(
        home=cube.find_home(rows),
        old=rows["routine_value"],
        new=rows["value"],
        weight=rows["weight"],
        item=rows["item"],
        clues=_matrix(rows),
    )


def clue_means(cube: Cube, old: int, new: int, clues: Clues) -> Floats:
    """Return each clue's mean (columns) in each cell of the traffic (rows) that `old` scored.

    The query returns one row per cell.
    """
    sql = f"select {_CELL}, {{means}} from clued group by {_CELL}"
    rows = _over_clues(cube, old, new, clues, source="routine where", sql=sql)
    means = np.zeros((len(cube.traffic), _matrix(rows).shape[1]))
    means[cube.find_home(rows)] = _matrix(rows)
    return means


def _over_clues(cube: Cube, old: int, new: int, clues: Clues, *, source: str, sql: str) -> Rows:
    """Run a query over ``clued``: the outputs of `source` that `old` scored, with their clues."""
    joins, expressions = _lookups(clues)
    for i, column in enumerate(clues.criteria):
        stated = f"criterion_{i} < {len(column.values) - 1}"
        expressions += [_only(stated, f"criterion_{i}"), _only(stated, "1")]
    names = [f"clue_{i}" for i in range(len(expressions))]
    columns = ", ".join(f"{e} as {name}" for e, name in zip(expressions, names, strict=True))
    means = ", ".join(f"sum(weight * {name}) / sum(weight) as {name}" for name in names)
    return run(
        cube.readings,
        f""",
        own as (
            select * from {source} routine_judge = $old and routine_band >= 0 and $new >= 0
        ), clued as (
            select own.*, {columns} from own {" ".join(joins)}
        )
        {sql.format(names=", ".join(names), means=means)}
        """,
        strata=cube.strata.columns,
        cluster=DIGEST if clues.same_text else None,
        per_output={f"criterion_{i}": column.codes for i, column in enumerate(clues.criteria)},
        numbered=bool(clues.judges),
        old=old,
        new=new,
    )


def _lookups(clues: Clues) -> tuple[list[str], list[str]]:
    """Write the joins that find other scores, and the clues that follow from them."""
    joins, expressions = [], []
    for judge in clues.judges:
        name = f"judge_{judge}"
        scores = f"select output, value from rescores where judge = {judge}"
        joins.append(f"left join ({scores}) as {name} on {name}.output = own.output")
        expressions += [f"coalesce({name}.value, 0)", _only(f"{name}.value is not null", "1")]
    keys = {"same_text": ["cluster"]} if clues.same_text else {}
    if clues.same_item:
        keys = {name: ["item", *held] for name, held in keys.items()} | {"same_item": ["item"]}
    closer = "true"
    for name, held in keys.items():
        listed, matched = ", ".join(held), " and ".join(f"{name}.{k} = own.{k}" for k in held)
        scores = f"select {listed}, avg(value) as value from routine where judge = $new"
        joins.append(f"left join ({scores} group by {listed}) as {name} on {matched}")
        known = f"{closer} and {name}.value is not null"
        expressions += [_only(known, x) for x in (f"{name}.value", "own.routine_value", "1")]
        closer = f"{name}.value is null"
    return joins, expressions


def _only(condition: str, value: str) -> str:
    return f"case when {condition} then cast({value} as double precision) else 0 end"


def _matrix(rows: Rows) -> Floats:
    return np.column_stack([values for name, values in rows.items() if name.startswith("clue_")])
