"""Where a judge and people part: the strata, and the outputs."""

from __future__ import annotations

import numpy as np
import pandas as pd

from digline_lab.analyses.people.rounds import Round
from digline_lab.queries.cube import Strata
from digline_lab.queries.draws import fetch_outputs
from digline_lab.stats.samples import paired_difference

_COLUMNS = ["column", "stratum", "n", "judge", "people", "estimate", "low", "high", "parts"]


def gaps(round_: Round, searched: list[Strata], error: float, tolerance: float) -> pd.DataFrame:
    """One row per stratum, the widest gap first: the judge less the people, on a round's outputs.

    The intervals hold together, but for a chance of `error` (Bonferroni). A stratum `parts` when
    its interval lies wholly beyond the `tolerance`.
    """
    scored = np.flatnonzero(~np.isnan(round_.judged))
    groups = [
        (strata, stratum, scored[code == stratum])
        for strata in searched
        for code in [round_.reviews.outputs.stratum(strata)[round_.outputs[scored]]]
        for stratum in np.unique(code)
    ]
    rows = []
    for strata, stratum, at in groups:
        people = round_.reviews.outputs.sample(
            round_.outputs[at], round_.values[at], round_.weights[at]
        )
        gap = paired_difference(people, round_.judged[at], 1 - error / len(groups))
        means = people.mean + gap.estimate, people.mean
        parts = gap.low > tolerance or gap.high < -tolerance
        name = " / ".join(strata.names)
        rows.append((name, strata.label(stratum), len(at), *means, *vars(gap).values(), parts))
    table = pd.DataFrame(rows, columns=_COLUMNS).astype({"parts": bool})
    return table.sort_values("estimate", key=abs, ascending=False, ignore_index=True, kind="stable")


def named(table: pd.DataFrame) -> list[str]:
    """Name the strata that part, in the one column that tells them apart best."""
    rows = table[table["parts"]]
    rows = rows[rows["column"] == rows["column"].iloc[0]] if len(rows) else rows
    return [f"{row.column} {row.stratum!r}" for row in rows.itertuples()]


def missed(round_: Round) -> pd.DataFrame:
    """The outputs that the judge passed and people failed, or graded far lower. It has no text."""
    reviews = round_.reviews
    at = np.flatnonzero(
        round_.judged - round_.values > (0.5 if reviews.units.rate else 0.25) * reviews.span
    )
    ids = reviews.outputs.ids[round_.outputs[at]]
    wanted = ["item_id", "produced_at", *reviews.scope.history.stratum_columns]
    table = fetch_outputs(reviews.scope.readings, ids, wanted)
    found = table.to_pandas().assign(
        output_id=ids, judge_score=round_.judged[at], people_score=round_.values[at]
    )
    return found.sort_values("item_id", ignore_index=True, kind="stable")
