"""Two means in parts: by day, or by whether an output's item occurs on both sides."""

from __future__ import annotations

from digline_lab.queries.cube import GRAIN
from digline_lab.queries.moments import Scores, terms_of
from digline_lab.queries.relations import Rows, run

_DEVIATION = "(deviation + slope * coalesce(value, 0))"
_SUMS = f"""
    count(*) as n, sum(weight * share) as share, sum(weight * share * {_DEVIATION}) as total,
    sum(weight * share * {_DEVIATION} * {_DEVIATION}) as squares
    from readings join terms using ({", ".join(GRAIN)})
"""


def by_day(before: Scores, after: Scores) -> Rows:
    """Return one row per side (`is_after`) and `day`, which is null for undated outputs.

    Each has its `n`, its `share` of the side's mean, and the `total` and the `squares` of its
    deviations from that mean, weighted by their shares.
    """
    return _run(before, after, f"select is_after, day, {_SUMS} group by 1, 2 order by 1, 2")


def by_sharing(before: Scores, after: Scores) -> Rows:
    """Return the same with `shared` in place of `day`: 1 for the items that both sides have."""
    sql = f""",
        items as (select is_after, item, {_SUMS} group by is_after, item),
        marked as (select *, count(*) over (partition by item) - 1 as shared from items)
        select is_after, shared, count(*) as n, sum(share) as share, sum(total) as total,
            sum(total * total / share) as squares
        from marked
        group by 1, 2
        order by 1, 2
    """
    return _run(before, after, sql)


def _run(before: Scores, after: Scores, sql: str) -> Rows:
    cube, terms = after.cube, terms_of([(before, after)])
    return run(cube.readings, sql, strata=cube.strata.columns, tables={"terms": terms})
