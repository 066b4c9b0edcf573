"""What CSV files and sheets share: a header to be found, and lines that are not rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from digline_lab.readers.tables import cell_text, column_roles
from digline_lab.readers.tables.raw_batches import (
    ROW,
    UNTYPED,
    Each,
    Fault,
    LeftOut,
    check_columns,
    check_rows,
)
from digline_lab.schema import ReadOptions

SEARCHED = 50  # lines among which the header must be
_TOTAL = r"^\s*((grand |sub-?)?totals?|sum|average|mean|overall)\s*:?\s*$"


def find_header(rows: Sequence[Sequence[str]], options: ReadOptions) -> tuple[int, tuple[int, int]]:
    """Return the position of the likeliest header, and how many known and filled cells it has."""
    known = column_roles.known_keys(options)
    best, position = (0, 0), 0
    for index, row in enumerate(rows[:SEARCHED]):
        filled = [cell for cell in row if cell.strip()]
        ours = len({column_roles.header_key(cell) for cell in filled if len(cell) < 200} & known)
        # One known word may as well be a value, or stand in a title such as "Judge, v4".
        rank = (ours if ours > 1 else 0, len(filled))
        if rank[0] > best[0] or (not best[0] and rank > best):
            best, position = rank, index
        if ours > 1 and "itemid" in map(column_roles.header_key, filled):
            break
    return position, best


def above(rows: Sequence[Sequence[str]]) -> list[LeftOut]:
    """Account for what stands above the header."""
    filled = [number for number, row in enumerate(rows, 1) if "".join(row).strip()]
    return [LeftOut("above the header", filled[0], len(filled))] if filled else []


def emit(header: Sequence[str], columns: Sequence[pa.Array], rows: Any, each: Each) -> list[Any]:
    """Hand on a batch of text cells without its empty rows, totals and repeated headers."""
    check_columns(len(header))
    check_rows(int(rows[-1]) if len(rows) else 0)
    # A first column without a name is the index that pandas and R write.
    named = [
        (name.strip(), column)
        for i, (name, column) in enumerate(zip(header, columns, strict=True))
        if name.strip() or (i and column.null_count < len(column))
    ]
    schema = pa.schema([pa.field(name, pa.string(), metadata=UNTYPED) for name, _ in named])
    table = pa.Table.from_arrays([column for _, column in named], schema=schema)
    if not named:
        return []
    table = table.append_column(ROW, [np.asarray(rows, np.int32)])
    first, names = named[0][1], pa.array([name for name, _ in named])
    # Only a row whose first cell is odd needs a closer look.
    pattern = rf"{_TOTAL}|^\s*$|^#|^\x{{feff}}|^\S+:? \S+ "
    odd = pc.or_(pc.match_substring_regex(first, pattern, ignore_case=True), pc.is_in(first, names))
    suspects = np.flatnonzero(odd.fill_null(True))
    if not len(suspects):
        return [each(table)]
    some = [cell_text.tidy(column.take(suspects)) for _, column in named]
    filled = np.sum([np.asarray(column.is_valid()) for column in some], axis=0)
    lead = pc.coalesce(*some).fill_null("")
    same = [
        np.asarray(pc.equal(column, name).fill_null(False))
        for (name, _), column in zip(named, some, strict=True)
    ]
    heads = np.sum([np.asarray(pc.is_in(column, names)) for column in some], axis=0)
    if (moved := (heads > np.sum(same, axis=0)) & (heads >= max(3, len(named) - 1))).any():
        raise Fault(
            "the header is repeated here with its columns in another order. Split the file here.",
            row=int(rows[suspects[moved][0]]),
        )
    total = np.asarray(pc.match_substring_regex(lead, _TOTAL, ignore_case=True))
    worded = [pc.match_substring_regex(column, r"\pL").fill_null(False) for column in some]
    total = total & (np.sum(list(map(np.asarray, worded)), axis=0) == 1)  # the rest are numbers
    prose = np.asarray(pc.match_substring_regex(lead, r"^#|\s"))
    reasons = {
        "a repeated header": np.sum(same, axis=0) >= max(2, len(named) - 1),
        "a total": total & ((filled < len(named)) | (rows[suspects] == rows[-1])),
        "a note": prose & (filled == 1) & (len(named) > 2),
    }
    keep = np.ones(len(table), bool)
    keep[suspects[filled == 0]] = False
    left_out = []
    for why, mask in reasons.items():
        found = suspects[mask & keep[suspects]]
        keep[found] = False
        left_out += [LeftOut(why, int(row)) for row in rows[found]]
    return [*left_out, *([each(table.filter(keep))] if keep.any() else [])]
