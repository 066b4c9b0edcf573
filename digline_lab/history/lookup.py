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
from digline_lab.schema import OUTPUT_COLUMNS, JudgeVersion, ReadOptions, Tables
from digline_lab.spreadsheets import unguard

NAMES = ("item_id", "tenant", "suite", "variant", "run")


def keys_table(source: Any, tz: str = "UTC") -> pa.Table:
    """Read a table that lists outputs: a drawn set, its export, a DataFrame or an Arrow table."""
    table = id_table(getattr(source, "keys_table", source), ReadOptions(tz=tz))
    wanted = OUTPUT_COLUMNS | {"design": OUTPUT_COLUMNS["run"]}
    found = {}
    for name in ("item_id", *KEYS, "design"):
        if name in table.column_names and table[name].null_count < max(len(table), 1):
            try:
                text = pa.types.is_string(wanted[name]) or pa.types.is_dictionary(wanted[name])
                found[name] = (unguard(table[name]) if text else table[name]).cast(wanted[name])
            except pa.ArrowException:
                raise ArgumentError(f"The column {name!r} is not as it was exported.") from None
    return pa.table(found)


def locate(tables: Tables, keys: pa.Table, calendar: Calendar) -> Ints:
    """Return the output that each row of a `keys_table` names."""
    held = [name for name in ("item_id", *KEYS, "scored_at") if name in tables.outputs.column_names]
    asked = keys.select([name for name in keys.column_names if name != "design"])

    def listed(outputs: pa.Table, purpose: str | None) -> Tables:
        block = {"output_id": np.arange(len(outputs), dtype=np.int32)}
        table = columns.put(pa.table(block), "judge", columns.constant("any", len(outputs)))
        if purpose:
            table = columns.put(table, "purpose", columns.constant(purpose, len(outputs)))
        return Tables(outputs, {purpose or "": table}, {"any": JudgeVersion("any")})

    rows = np.flatnonzero(pc.is_in(tables.outputs["item_id"], asked["item_id"].unique()).to_numpy())
    near = columns.take(tables.outputs.select(held), rows)
    became = merge.merge(
        [listed(near, None), listed(asked, "rescore")], calendar, adding=True
    ).output
    output = np.full(len(became), -1)
    output[became[: len(rows)]] = rows
    found = output[became[len(rows) :]]
    if (found < 0).any():
        ids = asked["item_id"].filter(found < 0).to_pylist()
        raise ArgumentError(f"The history has no output for the item_id {listing(ids, 5)}.")
    return found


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
