"""What a criterion's rows say of who gave them: people, a canary, or a judge that looked again."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from digline_lab import columns
from digline_lab.columns import Bools, Ints
from digline_lab.history import History
from digline_lab.history.criteria import Criterion
from digline_lab.history.readings import Readings
from digline_lab.history.scales import UNIT

WATCHING = ("canary", "calibration")  # the purposes of the rows that a canary reads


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
    block = columns.keep(criterion.block, ~dropped[criterion.judge])
    scores = {**history.tables.scores, criterion.name: block}
    return History(replace(history.tables, scores=scores), history.settings)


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
