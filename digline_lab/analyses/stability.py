"""`stability`: whether a change of judge has the same effect in every period."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from digline_lab.analyses.judge_pairs import JudgePairs
from digline_lab.analyses.offsets import Offsets
from digline_lab.analyses.scope import scope_of
from digline_lab.history import History
from digline_lab.history.strata import By, within_periods
from digline_lab.stats.groups import number


@dataclass(frozen=True, repr=False, eq=False)
class Stability(Offsets):
    """The offsets of each period and stratum, and the test of whether they hold across periods.

    Attributes
    ----------
    verdict
        ``stable``, ``unstable``, or ``untested`` when the data shows neither.
    spread, spread_high
        The standard deviation of the periods' own effects, and its upper bound.
    ordered
        Whether the order of the periods is known.
    """

    verdict: str
    p_value: float
    spread: float
    spread_high: float
    ordered: bool


def stability(
    history: History,
    old: str | None = None,
    new: str | None = None,
    *,
    by: By = None,
    criterion: str | None = None,
    measure: str = "mean",
    pass_at: float | None = None,
    period: str | None = None,
    tz: str | None = None,
    confidence: float = 0.95,
) -> Stability:
    """Test whether a judge change has the same effect in every period, given stratum and old score.

    Where it has not, an offset from one period says little of another.

    Parameters
    ----------
    old, new, by
        As for `offsets`.
    criterion, measure, pass_at, period, tz, confidence
        As for `series`.

    Examples
    --------
    >>> import digline_lab as dl
    >>> dl.stability(dl.example(), "v4", "v5", by="topic").verdict
    'stable'
    """
    scope = scope_of(
        history,
        criterion=criterion,
        measure=measure,
        pass_at=pass_at,
        period=period,
        tz=tz,
        confidence=confidence,
    )
    pairs = JudgePairs.of(scope, old, new, by)
    pairs.require_one_scale()
    strata, units = scope.strata(within_periods(by)), scope.units(pairs.new)
    traffic, stratum = pairs.cube.traffic, pairs.stratum_of_traffic(strata)
    group, example = number(traffic.period, stratum)
    sampled = np.unique(group[pairs.counts.home])
    clustering = scope.clustering_within(strata)
    rows = pd.DataFrame(pairs.offsets(group, sampled.tolist(), clustering, confidence))
    rows.insert(0, "period", [scope.periods[i].label for i in traffic.period[example[sampled]]])
    table = strata.table(stratum[example[sampled]], rows, at=1)

    test, periods = pairs.stability(), table["period"].nunique()
    outcome = {
        "stable": f"hold across {periods} periods, to within {units.change(test.spread_high, '')}",
        "unstable": f"differ between periods, typically by {units.change(test.spread, '')}",
        "untested": "are not shown to hold across periods; re-score more outputs in each",
    }
    return Stability(
        finding=f"The offsets from {' to '.join(pairs.names)} {outcome[test.verdict]}.",
        table=table,
        notes=(*pairs.support.notes, *scope.interval_notes),
        old=pairs.names[0],
        new=pairs.names[1],
        by=tuple(table.columns[: 1 + len(strata.names)]),
        labels=tuple(map(strata.label, stratum[example[sampled]])),
        ordered=scope.ordered,
        units=units,
        confidence=confidence,
        cluster=scope.cluster,
        verdict=test.verdict,
        p_value=test.p_value,
        spread=test.spread,
        spread_high=test.spread_high,
    )
