"""Refuse ids that recur with nothing to say whether they are new outputs or re-scores."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from digline_lab import columns
from digline_lab.columns import Bools
from digline_lab.errors import AmbiguousError, listing
from digline_lab.history.identity import OCCASION_KEYS, STRONG_KEYS
from digline_lab.history.mentions import secondary_scores
from digline_lab.periods import Calendar
from digline_lab.schema import Tables
from digline_lab.stats.groups import number


def refuse_unclear_recurrence(tables: Tables, calendar: Calendar) -> None:
    """Refuse an output without keys that has routine scores in several periods.

    Either guess can turn a change in the product into a change in the judge.
    """
    outputs = tables.outputs
    if any(not column.null_count for column in columns.only(outputs, *STRONG_KEYS).columns):
        return
    keyless = ~columns.any_present(outputs, *OCCASION_KEYS)
    if keyless.any():
        for block in tables.scores.values():
            _refuse_in(block, tables, keyless, calendar)


def _refuse_in(block: pa.Table, tables: Tables, keyless: Bools, calendar: Calendar) -> None:
    output = block["output_id"].to_numpy()
    suspect = keyless & columns.repeated(output, len(keyless))
    block = columns.keep(block, suspect[output])
    period, periods = calendar.place(columns.times(block, "scored_at"))
    routine = ~secondary_scores(block, tables.judges) & columns.present(block, "value")
    routine &= period >= 0
    output = block["output_id"].to_numpy()[routine]
    period = period[routine]
    _, visits = number(output, period)
    returns = np.flatnonzero(np.diff(output[visits]) == 0)
    if not len(returns):
        return
    first = periods[period[visits[returns[0]]]].label
    second = periods[period[visits[returns[0] + 1]]].label
    ids = columns.values_at(tables.outputs, "item_id", np.unique(output[visits[returns]]))
    raise AmbiguousError(
        f"The item_id {listing(sorted(ids), 3)} is scored in more than one period, as in {first} "
        f"and {second}. Are the later rows new outputs or re-scores? For new outputs, give each "
        "row a run, period or produced_at column. For re-scores, give those rows "
        "purpose='rescore', or pass them to History.add."
    )
