"""Turn a query over outputs into the same query over cells, each of which counts for many.

This is safe where the query does nothing with the outputs but aggregate them, and reads no column
in which the outputs of a cell can differ. Any other query goes to the engine as it is.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from digline_lab.warehouse.channel import translator

COUNT = "cell_outputs"
_OF_SINGLE_OUTPUTS = {"output", "item", "dated_at", "scored_at"}
_OPENING = "with relations as (select 1)"  # what a query that opens with a comma follows on from


@lru_cache(maxsize=256)
def counting_cells(sql: str, *, single_rescores: bool) -> str | None:
    """Rewrite a query's counts, sums and means. Returns None if it needs single outputs.

    With `single_rescores`, each row of ``rescores`` is still one output.
    """
    sqlglot = translator()
    exp = sqlglot.exp
    tree = sqlglot.parse_one(f"{_OPENING} {sql}", read="duckdb")
    in_cells = {"routine", "readings", *(() if single_rescores else ("rescores",))}
    selects = [table.parent_select for table in tree.find_all(exp.Table) if table.name in in_cells]
    if len(set(map(id, selects))) < len(selects):  # a join of outputs with outputs
        return None
    for select in selects:
        aggregates = [call for call in select.find_all(exp.AggFunc) if call.parent_select is select]
        if not _only_aggregates(select, aggregates, exp):
            return None
        for call in aggregates:
            if weighted := _weighted(call, exp):
                call.replace(sqlglot.parse_one(weighted, read="duckdb"))
    return str(tree.sql("duckdb"))[len(_OPENING) :]


def _only_aggregates(select: Any, aggregates: list[Any], exp: Any) -> bool:
    if not (aggregates or select.args.get("group")) or select.is_star:
        return False
    if any(window.parent_select is select for window in select.find_all(exp.Window, exp.Filter)):
        return False
    known = (exp.Count, exp.Sum, exp.Avg, exp.Min, exp.Max)
    if not all(isinstance(call, known) and not call.find(exp.Distinct) for call in aggregates):
        return False
    for name in select.find_all(exp.Identifier):
        is_extreme = name.name == "scored_at" and isinstance(name.parent.parent, exp.Min | exp.Max)
        if name.name in _OF_SINGLE_OUTPUTS and name.parent_select is select and not is_extreme:
            return False
    return True


def _weighted(call: Any, exp: Any) -> str | None:
    """Write an aggregate in which each row counts COUNT times; None if that changes nothing."""
    argument = "1" if isinstance(call.this, exp.Star) else f"({call.this.sql('duckdb')})"
    count = f"sum(case when {argument} is not null then {COUNT} end)"
    total = f"sum({argument} * {COUNT})"
    return {
        exp.Count: f"cast(coalesce({count}, 0) as bigint)",
        exp.Sum: total,
        exp.Avg: f"({total} / {count})",
    }.get(type(call))
