"""What variants have in common: the items that they both answered."""

from __future__ import annotations

from digline_lab.history.readings import Readings
from digline_lab.queries.relations import Rows, run


def on_shared_items(readings: Readings) -> Rows:
    """Set each two periods side by side on the items that one routine judge scored in both.

    The query returns one row per `earlier` and `later` period and `judge`. It has the number of
    `items` that they share, the `fewest` that either has, and `shift`: the later's lead on the
    shared items, less its lead on all.
    """
    sql = """,
        items as (
            select period, judge, item, sum(weight) as weight, sum(weight * value) as total
            from routine
            where band >= 0
            group by period, judge, item
        ), wholes as (
            select period, judge, count(*) as items, sum(total) / sum(weight) as mean
            from items
            group by period, judge
        ), shared as (
            select a.period as earlier, b.period as later, a.judge, count(*) as items,
                sum(b.total) / sum(b.weight) - sum(a.total) / sum(a.weight) as gap
            from items as a
            join items as b on a.item = b.item and a.judge = b.judge and a.period < b.period
            group by a.period, b.period, a.judge
        )
        select earlier, later, shared.judge, shared.items, least(a.items, b.items) as fewest,
            gap - (b.mean - a.mean) as shift
        from shared
        join wholes as a on a.period = earlier and a.judge = shared.judge
        join wholes as b on b.period = later and b.judge = shared.judge
        order by earlier, later, shared.items, shared.judge
    """
    return readings.kept("shared items", lambda: run(readings, sql))
