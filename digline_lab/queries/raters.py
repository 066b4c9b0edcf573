"""What a criterion's rows say of who gave them: people, a canary, or a judge that looked again."""

from __future__ import annotations

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from digline_lab import columns
from digline_lab.columns import Bools, Ints
from digline_lab.history import History
from digline_lab.history.criteria import Criterion
from digline_lab.history.readings import Readings
from digline_lab.history.scales import UNIT
from digline_lab.stats.groups import average

WATCHING = ("canary", "calibration")  # the purposes of the rows that a canary reads
# Kept for as long as their history lives, so that a further analysis repeats no query.
_WITHOUT: WeakKeyDictionary[History, dict[tuple[str, bytes], History]] = WeakKeyDictionary()


def only_reviews(criterion: Criterion) -> Bools:
    """Mark the judges all of whose rows are reviews."""
    other = ~columns.among(criterion.block, "purpose", "review")
    return np.bincount(criterion.judge[other], minlength=len(criterion.judges)) == 0


def has_grades(criterion: Criterion) -> bool:
    """Whether any score is other than a 0 or a 1 on a scale of 0 to 1."""
    if any(judge.scale != UNIT for judge in criterion.judges):
        return True
    return bool(((criterion.numbers > 0) & (criterion.numbers < 1)).any())


def without_judges(history: History, criterion: Criterion, dropped: Bools) -> History:
    """Return the history without some judges' rows of a criterion. Outputs keep their numbers."""
    kept, key = _WITHOUT.setdefault(history, {}), (criterion.name, dropped.tobytes())
    if key not in kept:
        block = columns.keep(criterion.block, ~dropped[criterion.judge])
        scores = {**history.tables.scores, criterion.name: block}
        kept[key] = history.replaced(replace(history.tables, scores=scores))
    return kept[key]


def watched_criteria(history: History) -> list[str]:
    """Name the criteria that have canary rows."""
    blocks = history.tables.scores
    return [name for name in blocks if set(columns.distinct(blocks[name], "purpose")) & {*WATCHING}]


def repeated_rows(criterion: Criterion, readings: Readings, *, scorer: int, routine: int) -> Ints:
    """Find a judge's re-scores of the outputs that it also scored routinely.

    `scorer` is its position among the criterion's judges, and `routine` among the readings'.
    """
    rescores = (criterion.judge == scorer) & columns.among(criterion.block, "purpose", "rescore")
    rows = np.flatnonzero(rescores)
    return rows[readings.routine["judge"].to_numpy()[criterion.output[rows]] == routine]


def cost_per_score(criterion: Criterion) -> dict[str, float]:
    """Return the mean cost of a score, in dollars, for each judge whose rows record one."""
    if "cost_usd" not in criterion.block.column_names:
        return {}
    cost = average(
        criterion.judge, columns.floats(criterion.block, "cost_usd"), len(criterion.judges)
    )
    return {judge.fingerprint: float(cost[i]) for i, judge in enumerate(criterion.judges)}
