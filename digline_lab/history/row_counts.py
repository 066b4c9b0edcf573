"""Count rows, of which some may be examples that stand for many in an engine."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from digline_lab.columns import Bools, Ints
from digline_lab.schema import STANDS_FOR


def stands_for(table: pa.Table) -> Ints:
    """Return how many rows each row of a table of outputs or scores counts for."""
    if STANDS_FOR not in table.column_names:
        return np.broadcast_to(1, len(table))
    return table[STANDS_FOR].fill_null(1).to_numpy()


def how_many(table: pa.Table, rows: Bools | Ints) -> int:
    """Count the marked or listed rows of a table."""
    if STANDS_FOR in table.column_names:
        return int(stands_for(table)[rows].sum())
    return int(np.count_nonzero(rows)) if rows.dtype == bool else len(rows)
