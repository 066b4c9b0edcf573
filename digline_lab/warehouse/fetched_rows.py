"""Read rows that came from an engine just as a load would read them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from digline_lab import columns
from digline_lab.errors import ReadError
from digline_lab.readers.tables import cell_text, frames
from digline_lab.readers.tables.batches import shrink
from digline_lab.readers.tables.normaliser import normalise
from digline_lab.readers.tables.raw_batches import Fault
from digline_lab.schema import LABEL, Tables
from digline_lab.warehouse.table import Field, Table


def read(table: Table, rows: Mapping[str, Any]) -> Tables:
    """Return the tables of some columns under our names. Output ``i`` is of row ``i``."""

    def locate(numbers: pa.ChunkedArray) -> tuple[Any, Any]:
        return columns.constant(table.name, len(numbers)), numbers

    try:
        batches = [shrink(raw, table.options) for raw in frames.raw_batches(pa.table(dict(rows)))]
        tables = normalise(batches, locate, table.options)
    except Fault as fault:
        raise ReadError(f"In {table.name}, {fault}") from None
    return replace(tables, notes=())  # they would count examples, and not what those stand for


def as_loaded(values: pa.ChunkedArray, field: Field) -> pa.Array:
    """Give the values of a stratum the type and the spelling that a load would."""
    values = values.combine_chunks()
    if field.type == pa.bool_():
        return pc.equal(values.cast(pa.string()), "true")
    if pa.types.is_timestamp(field.type):
        return cell_text.as_labels(values.cast(pa.int64()).cast(field.type))
    return (
        cell_text.as_labels(values.cast(pa.string()))
        if field.type == LABEL
        else values.cast(field.type)
    )
