"""Join a table of further columns, such as topics or weights, to the outputs that it names."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from digline_lab import columns
from digline_lab.columns import Ints
from digline_lab.errors import AmbiguousError, ArgumentError, listing
from digline_lab.history.contents import Contents
from digline_lab.history.lookup import NAMES, id_table
from digline_lab.results import count
from digline_lab.schema import ITEM, OUTPUT_COLUMNS, ReadOptions, Tables
from digline_lab.stats.groups import number

_RESERVED = {*OUTPUT_COLUMNS, "output_id", ITEM} - {"weight", "variant"}


def join_strata(history: Contents, source: Any, options: ReadOptions) -> Tables:
    """Give outputs the further columns of the rows that name them."""
    tables = history.tables
    outputs = tables.outputs
    table = id_table(source, options)
    keys = [name for name in (*NAMES, "period") if name in table.column_names]
    for name in {"variant", "turn"}.intersection(keys).difference(outputs.column_names):
        keys.remove(name)  # the table gives it to the outputs
    dated = outputs
    if "period" in keys:
        stated, labels = columns.codes(table, "period")
        labels = [history.settings.calendar.spell(label) for label in labels]
        table = columns.put(table, "period", columns.labels(stated, labels))
        dated = columns.put(outputs, "period", columns.labels(history.dating[0], history.periods))
    new = [name for name in table.column_names if name not in keys]
    _check(table, dated, keys, new)

    first_alike, row = _matching_rows(table, dated, keys)
    lacking = np.zeros(len(outputs), bool)
    for name in new:
        codes, _ = columns.encode(table[name])
        if (torn := codes != codes[first_alike]).any():
            ids = table["item_id"].filter(torn).unique().to_pylist()
            raise AmbiguousError(
                f"The table gives several values of {name!r} to {listing(ids, 5)}."
            )
        lacking |= (row < 0) & ~columns.present(outputs, name)
        outputs = columns.put(outputs, name, _joined(outputs, table, name, row))
    notes = {names: note for names, note in tables.strata_notes.items() if names != listing(new)}
    if lacking.any():
        unlisted = count(lacking.sum(), "output")
        notes[listing(new)] = f"Not in the table of {listing(new)}: {unlisted}."
    return replace(tables, outputs=outputs, strata_notes=notes)


def _check(table: pa.Table, outputs: pa.Table, keys: list[str], new: list[str]) -> None:
    if reserved := [name for name in new if name in _RESERVED]:
        raise ArgumentError(f"{listing(reserved)} cannot be a stratum's name. Rename the column.")
    if missing := [name for name in keys if name not in outputs.column_names]:
        raise ArgumentError(f"The outputs have no {listing(missing)} to match the table's.")
    if not new:
        raise ArgumentError("The table has no column besides its ids.")
    for name in new:
        if pa.types.is_nested(table[name].type):
            raise ArgumentError(f"{name!r} holds lists or objects; a stratum is a single value.")
    if (negative := columns.floats(table, "weight") < 0).any():
        ids = table["item_id"].filter(negative).to_pylist()
        raise ArgumentError(f"The table gives a negative weight to {listing(ids, 5)}.")


def _matching_rows(table: pa.Table, outputs: pa.Table, keys: list[str]) -> tuple[Ints, Ints]:
    """Return the table's first row with the same keys: for each of its rows, and for each output.

    An output that the table does not list gets -1.
    """
    codes = []
    for name in keys:
        listed = table[name].cast(pa.string())
        held = outputs[name].cast(pa.string())
        both = pa.chunked_array([*listed.chunks, *held.chunks], pa.string())
        codes.append(pc.index_in(both, listed.drop_null().unique()).fill_null(-1).to_numpy())
    group, first = number(*codes)
    first_alike, row = np.split(first[group], [len(table)])
    has_listed_id = codes[0][len(table) :] >= 0
    row[(row >= len(table)) | ~has_listed_id] = -1
    if (row < 0).all():
        raise ArgumentError(
            f"No id of the table ({listing(table['item_id'][:3].to_pylist())}) is among the "
            f"outputs' ({listing(outputs['item_id'][:3].to_pylist())})."
        )
    return first_alike, row


def _joined(outputs: pa.Table, table: pa.Table, name: str, row: Ints) -> pa.Array:
    """Return a column with each output's value from its `row` of the table, or else its own."""
    keeps_its_own = (row < 0) & columns.present(outputs, name)
    given = table.select([name])
    if keeps_its_own.any():
        given = columns.concat([given, outputs.select([name])])
        row = np.where(keeps_its_own, len(table) + np.arange(len(outputs)), row)
    codes, values = columns.encode(given[name])
    codes = np.append(codes, -1)[row]
    if values.type in (pa.string(), pa.large_string()):
        return columns.labels(codes, values.to_pylist())
    return values.take(pa.array(codes, mask=codes < 0))
