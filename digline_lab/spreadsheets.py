"""CSV that a spreadsheet shows as text, and that still comes back as it left."""

from __future__ import annotations

import io

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from digline_lab import columns

_FORMULA = r"'*[=+\-@\t\r]"


def csv_bytes(table: pa.Table) -> bytes:
    """Spell a table, with an apostrophe before any text that would run as a formula."""
    table = columns.plain(table)
    guarded = [_guard(c) if pa.types.is_string(c.type) else c for c in _strings(table).columns]
    names = _guard(pa.array(table.column_names)).to_pylist()
    pyarrow.csv.write_csv(pa.table(guarded, names=names), sink := io.BytesIO())
    return sink.getvalue()


def unguard(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Take off the apostrophes that `csv_bytes` put on."""
    return pc.replace_substring_regex(column.cast(pa.string()), f"^'({_FORMULA})", r"\1")


def _guard(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(column, f"^({_FORMULA})", r"'\1")


def _strings(table: pa.Table) -> pa.Table:
    fields = (f.with_type(pa.string()) if f.type == pa.large_string() else f for f in table.schema)
    return table.cast(pa.schema(fields))
