"""Take out of the re-scores what the rest of the history predicts of them.

A sampled output's clues (other criteria, other judges, the same item or text elsewhere) show
whether it is a better or a worse one than its cell's average. With that difference taken off its
score, fewer pairs tell the cell's mean.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from digline_lab.analyses.scope import Scope
from digline_lab.columns import Bools, Floats
from digline_lab.history.covariates import covariates
from digline_lab.queries.clues import DIGEST, Clues, clue_means, clued_pairs
from digline_lab.queries.cube import Cube
from digline_lab.queries.pairs import PairCounts
from digline_lab.stats.cells import unit
from digline_lab.stats.groups import number
from digline_lab.stats.ridge import cross_fitted

_FEWEST_PAIRS, _MOST_PAIRS = 30, 20_000  # past the most, the pairs need no help
_MOST_CLUES = 12  # criteria, and judges
_NEARLY_ALL = 0.9
_PAIRS_PER_GROUP = 10


@dataclass(frozen=True)
class Adjustment:
    """The pairs with their adjusted scores, and what puts the adjustment back.

    Attributes
    ----------
    rest
        For each cell of the traffic, the mean adjustment of the outputs that were not re-scored.
    variance
        Of one output's adjustment.
    """

    pairs: PairCounts
    rest: Floats
    variance: float


def adjustment(
    scope: Scope, cube: Cube, judges: tuple[int, int], homes: Bools, pairs: PairCounts
) -> Adjustment | None:
    """Adjust the `pairs` of some cells of the traffic. Returns None where no clue helps."""
    old, new = judges
    if not _FEWEST_PAIRS <= pairs.n.sum() <= _MOST_PAIRS:
        return None
    if not (clues := _on_offer(scope, cube, new, homes)):
        return None
    clued, traffic = clued_pairs(cube, old, new, clues, homes), cube.traffic
    own = homes[clued.home]
    home, before, after = clued.home[own], clued.old[own], clued.new[own]

    base = [np.ones(len(home)), 3 * (unit(before, scope.scale(old)) - 0.5)]
    for key in (traffic.band, traffic.period, traffic.stratum):
        group = number(key[home])[0]
        base += [group == g for g in np.flatnonzero(np.bincount(group) >= _PAIRS_PER_GROUP)]
    coefficients = cross_fitted(np.column_stack(base), clued.clues[own], after)
    if coefficients is None:
        return None

    unusual = clued.clues[own] - clue_means(cube, old, new, clues)[home]
    taken_off, weight = np.einsum("ij,ij->i", unusual, coefficients), clued.weight[own]
    # Over a whole cell the adjustments cancel, so the rest have the opposite of the sample's.
    sampled, summed = (np.bincount(home, weight * x, len(traffic)) for x in (1, taken_off))
    left = traffic.weight - sampled
    rest = np.divide(-summed, left, out=np.zeros(len(left)), where=left > 1e-9 * traffic.weight)
    adjusted = PairCounts(
        home=home,
        old=before,
        new=after - taken_off,
        n=np.ones(len(home)),
        weight=weight,
        item=clued.item[own] if scope.readings.items_recur else None,
    )
    return Adjustment(adjusted, rest, float(np.mean(taken_off**2)))


def _on_offer(scope: Scope, cube: Cube, new: int, homes: Bools) -> Clues:
    readings, outputs = scope.readings, cube.routine & homes[cube.home]
    known = covariates(readings, scope.history.criterion(scope.criterion))
    criteria = [one.column for one in known if one.name in readings.verdicts]
    judges = [
        judge
        for judge in np.unique(cube.judge[~cube.routine & homes[cube.home]]).tolist()
        if judge != new
        and cube.n[outputs & cube.scored_by(judge)].sum() >= _NEARLY_ALL * cube.n[outputs].sum()
    ]
    in_routine_use = new in scope.routine_judges
    return Clues(
        criteria=tuple(criteria[:_MOST_CLUES]),
        judges=tuple(judges[-_MOST_CLUES:]),
        same_item=in_routine_use and readings.items_recur,
        same_text=in_routine_use and DIGEST in readings.outputs.column_names,
    )
