"""Find the outputs that a plain table names: a drawn set, a review's key, a table of strata."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from digline_lab import columns, readers
from digline_lab.columns import Ints
from digline_lab.errors import ArgumentError, listing
from digline_lab.history import merge
from digline_lab.history.identity import KEYS
from digline_lab.periods import Calendar
from digline_lab.schema import LABEL, OUTPUT_COLUMNS, JudgeVersion, ReadOptions, Tables
from digline_lab.spreadsheets import unguard

NAMES = ("item_id", "tenant", "suite", "variant", "run")


def keys_table(source: Any, tz: str = "UTC") -> pa.Table:
    """Read a table that lists outputs: a drawn set, its export, a DataFrame or an Arrow table."""
    table = id_table(getattr(source, "keys_table", source), ReadOptions(tz=tz))
    types = OUTPUT_COLUMNS | {"design": LABEL}
    keys = {}
    for name in columns.only(table, "item_id", *KEYS, "design").column_names:
        column = table[name]
        if len(column) and column.null_count == len(column):
            continue
        try:
            is_text = types[name] in (pa.string(), LABEL)
            keys[name] = (unguard(column) if is_text else column).cast(types[name])
        except pa.ArrowException:
            raise ArgumentError(f"The column {name!r} is not as it was exported.") from None
    return pa.table(keys)


def locate(tables: Tables, keys: pa.Table, calendar: Calendar) -> Ints:
    """Return the output that each row of a `keys_table` names, as merging a re-score would."""
    asked = columns.without(keys, "design")
    has_id = pc.is_in(tables.outputs["item_id"], asked["item_id"].unique())
    candidates = np.flatnonzero(has_id.to_numpy())
    held = columns.take(columns.only(tables.outputs, "item_id", *KEYS, "scored_at"), candidates)
    parts = [_scored_once(held, purpose=None), _scored_once(asked, purpose="rescore")]
    became = merge.merge(parts, calendar, adding=True).output
    held_became, asked_became = np.split(became, [len(candidates)])
    output_of = np.full(len(became), -1)
    output_of[held_became] = candidates
    outputs = output_of[asked_became]
    if (outputs < 0).any():
        ids = asked["item_id"].filter(outputs < 0).to_pylist()
        raise ArgumentError(f"The history has no output for the item_id {listing(ids, 5)}.")
    return outputs


def _scored_once(outputs: pa.Table, purpose: str | None) -> Tables:
    """Give each output a score without a value, so that it can be merged."""
    size = len(outputs)
    block = {"output_id": np.arange(size, dtype=np.int32), "judge": columns.constant("any", size)}
    if purpose:
        block["purpose"] = columns.constant(purpose, size)
    return Tables(outputs, {purpose or "": pa.table(block)}, {"any": JudgeVersion("any")})


def id_table(source: Any, options: ReadOptions) -> pa.Table:
    """Read a plain table whose id column becomes ``item_id``."""
    if isinstance(source, Mapping):
        by_id = not {"item_id", "case_id"} & source.keys()
        try:
            source = pd.Series(dict(source)) if by_id else pd.DataFrame(dict(source))
        except ValueError as error:
            raise ArgumentError(f"The mapping makes no table: {error}.") from None
    if isinstance(source, pd.Series):
        source = source.rename_axis("item_id").rename(source.name or "stratum").to_frame()
    if isinstance(source, pd.DataFrame) and source.index.name in ("item_id", "case_id"):
        source = source.reset_index(drop=source.index.name in source.columns)
    if not isinstance(source, str | os.PathLike | pd.DataFrame | pa.Table):
        raise ArgumentError(f"Expected a table or a file; got {type(source).__name__}.")
    table = readers.read_table(source, options)
    if "item_id" not in table.column_names:
        raise ArgumentError(
            f"The table needs a column 'item_id' or 'case_id'; it has "
            f"{listing(table.column_names)}."
        )
    return table
