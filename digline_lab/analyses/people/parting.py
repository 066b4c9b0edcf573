"""Where a judge and people part: the strata, and the outputs."""

from __future__ import annotations

import numpy as np
import pandas as pd

from digline_lab import columns
from digline_lab.analyses.people.rounds import Round
from digline_lab.queries.cube import Strata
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
        for code in [strata.code[round_.positions[scored]]]
        for stratum in np.unique(code)
    ]
    rows = []
    for strata, stratum, at in groups:
        people = round_.reviews.sample(round_.outputs[at], round_.values[at], round_.weights[at])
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
    outputs = columns.take(reviews.panel.outputs, round_.outputs[at])
    wanted = ["item_id", "produced_at", *reviews.history.stratum_columns]
    table = columns.plain(outputs.select([c for c in wanted if c in outputs.column_names]))
    found = table.to_pandas().assign(
        output_id=round_.outputs[at], judge_score=round_.judged[at], people_score=round_.values[at]
    )
    return found.sort_values("item_id", ignore_index=True, kind="stable")
