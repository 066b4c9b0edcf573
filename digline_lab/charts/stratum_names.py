"""Name the strata of a result's table, and choose those that a chart has room for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

MOST_STRATA = 40


def stratum_names(table: pd.DataFrame, by: Sequence[str]) -> list[str]:
    """Return the name of each row's stratum, as ``billing / EU``."""
    rows = table[list(by)].to_numpy(object)
    return [" / ".join(map(str, row)) or "all outputs" for row in rows]


def largest(
    names: Sequence[str], sizes: Iterable[float], most: int = MOST_STRATA
) -> tuple[list[str], str]:
    """Return the largest strata in their own order, and a clause that counts any others."""
    totals = pd.Series(list(sizes)).groupby(np.asarray(names), sort=False).sum()
    kept = totals.index[totals.index.isin(totals.nlargest(most).index)].tolist()
    left_out = f"; the {most} largest of {len(totals):,} strata" if len(totals) > most else ""
    return kept, left_out
