"""Arrow columns as NumPy arrays and back, without a copy wherever Arrow allows it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from digline_lab import parking

T = TypeVar("T")
Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
_PIECE = 65_536
NEVER = np.iinfo(np.int64).max  # a missing time sorts last


def labels(indices: Ints, values: Sequence[str]) -> pa.DictionaryArray:
    """Build a label column from codes; a negative code is null."""
    missing = indices < 0
    narrow = indices.astype(np.min_scalar_type(-len(values) - 1), copy=False)
    return pa.DictionaryArray.from_arrays(
        pa.array(narrow, mask=missing if missing.any() else None),
        pa.array(values, pa.string()),
        safe=False,
    )


def constant(value: str, length: int) -> pa.DictionaryArray:
    """Build a label column that holds one value."""
    return labels(np.zeros(length, np.int8), [value])


def encode(column: pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """Return a code for each row (-1 for null) and the values that the codes stand for."""
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    if not (chunks := column.chunks):
        return np.zeros(0, np.int32), pa.array([], column.type.value_type)
    values = chunks[0].dictionary
    if not values.null_count and all(chunk.dictionary.equals(values) for chunk in chunks[1:]):
        return _filled(pa.chunked_array([chunk.indices for chunk in chunks]), -1), values
    joint = pa.concat_arrays([chunk.dictionary for chunk in chunks]).dictionary_encode()
    found = np.empty(len(column), np.min_scalar_type(-len(joint.dictionary) - 1))
    meant = joint.indices.fill_null(-1).to_numpy().astype(found.dtype)
    start = seen = 0
    for chunk in chunks:
        own = np.append(meant[seen : seen + len(chunk.dictionary)], found.dtype.type(-1))
        found[start : start + len(chunk)] = pick(own, _filled(chunk.indices, -1))
        start, seen = start + len(chunk), seen + len(chunk.dictionary)
    return found, joint.dictionary


def codes(table: pa.Table, name: str) -> tuple[Ints, list[Any]]:
    """Encode a column, as `encode` does. An absent column is null throughout."""
    if name not in table.column_names:
        return np.broadcast_to(np.int8(-1), len(table)), []
    indices, values = encode(table[name])
    return indices, values.to_pylist()


def among(table: pa.Table, name: str, *wanted: object) -> Bools:
    """Mark the rows whose label is one of `wanted`; None stands for null."""
    if name not in table.column_names:
        return np.full(len(table), None in wanted)
    indices, values = codes(table, name)
    return pick(np.array([value in wanted for value in [*values, None]]), indices)


def distinct(table: pa.Table, name: str) -> list[Any]:
    """Return the values that occur in a column, sorted, without null."""
    indices, values = codes(table, name)
    seen = np.zeros(len(values) + 1, bool)
    if values:
        seen[indices] = True
    return sorted(values[code] for code in np.flatnonzero(seen[:-1]))


def floats(table: pa.Table, name: str) -> Floats:
    """Return a numeric or boolean column, with NaN for null."""
    if name not in table.column_names:
        return np.broadcast_to(np.nan, len(table))
    return table[name].cast(pa.float64()).to_numpy()


def times(table: pa.Table, name: str) -> Ints:
    """Return a time column as microseconds since 1970, with NEVER for null."""
    if name not in table.column_names:
        return np.broadcast_to(np.int64(NEVER), len(table))
    if table[name].num_chunks == 1:
        return _filled(table[name].cast(pa.int64()), NEVER)
    found, start = np.empty(len(table), np.int64), 0
    for chunk in table[name].chunks:
        found[start : start + len(chunk)] = _filled(chunk.cast(pa.int64()), NEVER)
        start += len(chunk)
        parking.release()
    return found


def present(table: pa.Table, name: str) -> Bools:
    """Mark the rows where a column is not null."""
    if name not in table.column_names or not table[name].null_count:
        return np.full(len(table), name in table.column_names)
    return table[name].is_valid().to_numpy()


def _filled(column: pa.ChunkedArray, filler: int) -> Ints:
    return (pc.fill_null(column, filler) if column.null_count else column).to_numpy()


def put(table: pa.Table, name: str, column: Any) -> pa.Table:
    """Return the table with a column replaced or added."""
    if name in table.column_names:
        return table.set_column(
            table.column_names.index(name),
            name,
            [column] if isinstance(column, np.ndarray) else column,
        )
    return table.append_column(name, [column] if isinstance(column, np.ndarray) else column)


def relabel(table: pa.Table, name: str, rows: Ints, value: str) -> pa.Table:
    """Return the table with a label set on some rows."""
    if not len(rows):
        return table
    indices, values = codes(table, name)
    values = values if value in values else [*values, value]
    indices = indices.astype(np.min_scalar_type(-len(values) - 1))
    indices[rows] = values.index(value)
    return put(table, name, labels(indices, values))


def take(table: pa.Table, rows: Ints) -> pa.Table:
    """Take rows batch by batch. Arrow's own `take` first copies each column into one piece."""
    batches = table.to_batches()
    if len(batches) <= 1 or not len(rows):
        return table.take(rows) if len(rows) else table.slice(0, 0)
    if len(rows) > len(table) / 4 and (rows[1:] > rows[:-1]).all():
        mask = np.zeros(len(table), bool)
        mask[rows] = True
        return keep(table, mask)
    order = np.argsort(rows, kind="stable")
    starts = np.cumsum([0, *map(len, batches)])
    parts = np.split(rows[order], np.searchsorted(rows[order], starts[1:-1]))
    found = []
    for batch, part, start in zip(batches, parts, starts, strict=False):
        if len(part):
            found.append(batch.take(part - start))
            parking.release()
    taken = pa.Table.from_batches(found)
    return taken if (np.diff(rows) >= 0).all() else widen(taken).take(np.argsort(order))


def keep(table: pa.Table, mask: Bools) -> pa.Table:
    """Filter rows, sharing the batches that lose none."""
    if mask.all():
        return table
    batches, start = [], 0
    for batch in table.to_batches():
        part = mask[start : start + len(batch)]
        start += len(batch)
        batches.append(batch if part.all() else batch.filter(part))
    return pa.Table.from_batches(batches, table.schema)


def widen(table: pa.Table) -> pa.Table:
    """Give every label column an index wide enough for the labels of all its chunks."""
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_dictionary(kind := column.type) and column.num_chunks > 1:
            count = len(pa.chunked_array([chunk.dictionary for chunk in column.chunks]).unique())
            if count >= 2 ** (kind.index_type.bit_width - 1) - 1:
                table = put(table, name, column.cast(pa.dictionary(pa.int32(), kind.value_type)))
    return table


def plain(table: pa.Table) -> pa.Table:
    """Decode every label column to its values."""
    return table.cast(
        pa.schema(
            f.with_type(f.type.value_type) if pa.types.is_dictionary(f.type) else f
            for f in table.schema
        )
    )


def concat(tables: Sequence[pa.Table]) -> pa.Table:
    """Stack tables whose columns differ. A column whose types do not agree becomes labels."""
    if len(tables) == 1:
        return tables[0]
    types: dict[str, set[pa.DataType]] = {}
    for table in tables:
        for f in table.schema:
            types.setdefault(f.name, set()).add(f.type)
    clashing = {name for name, found in types.items() if not _agree(found)}
    aligned = []
    for table in tables:
        for name in clashing.intersection(table.column_names):
            table = put(table, name, table[name].cast(pa.string()).dictionary_encode())
        aligned.append(table)
    return pa.concat_tables(aligned, promote_options="permissive")


def _agree(types: set[pa.DataType]) -> bool:
    try:
        pa.unify_schemas([pa.schema([("x", t)]) for t in types], promote_options="permissive")
    except pa.ArrowException:
        return False
    return True


def group(*keys: Ints | Bools) -> tuple[Ints, Ints]:
    """Number the distinct combinations of codes (each from -1), in sorted order.

    Returns each row's group, and the first row of each group.
    """
    joint: Any = None
    size = 1
    for key in keys:
        width = int(key.max(initial=0)) + 2
        if size * width > 2**62:
            joint, examples = group(joint)
            size = len(examples)
        size *= width
        kind: Any = np.int16 if size < 2**15 else np.int32 if size < 2**31 else np.int64
        part = key.astype(kind) + kind(1)
        joint = part if joint is None else joint.astype(kind, copy=False) * kind(width) + part
    if size > max(4 * len(joint), 2**16):
        _, examples, groups = np.unique(joint, return_index=True, return_inverse=True)
        return groups, examples
    # Few enough combinations to number without sorting. Going backward leaves each first row,
    # and a handful of them have usually all been met within the first piece.
    example, parts = np.full(size, -1, np.int32), pieces(len(joint))
    wanted = np.count_nonzero(tally(joint)) if size < _PIECE and len(parts) > 1 else None
    for attempt in (parts[:1], parts) if wanted else (parts,):
        for piece in reversed(attempt):
            backward = np.arange(piece.stop - 1, piece.start - 1, -1)
            example[joint[piece][::-1].astype(np.intp)] = backward
        if np.count_nonzero(used := example >= 0) == wanted:
            break
    return pick(np.cumsum(used, dtype=np.int32) - 1, joint), example[used]


def pieces(length: int) -> list[slice]:
    """Cut a pass over many rows into pieces whose temporaries stay in the processor's cache."""
    return [slice(start, min(start + _PIECE, length)) for start in range(0, length, _PIECE)]


def in_parallel(work: Callable[..., T], *arguments: Iterable[Any], rows: int) -> list[T]:
    """Map over parts of some rows, on threads where that pays and their temporaries are small."""
    if not 2 * _PIECE < rows < 64 * _PIECE:
        return list(map(work, *arguments))
    with ThreadPoolExecutor(min(pa.cpu_count(), 4)) as pool:
        return list(pool.map(work, *arguments))


def pick(values: NDArray[Any], indices: Ints) -> NDArray[Any]:
    """Return ``values[indices]``, piece by piece: NumPy widens narrow indices to eight bytes."""
    found = np.empty(len(indices), values.dtype)
    for piece in pieces(len(indices)):
        values.take(indices[piece], out=found[piece], mode="wrap")
    return found


def tally(codes: Ints, size: int = 0) -> Ints:
    """Count each code from 0 to at least ``size - 1``, piece by piece."""
    size = max(size, int(codes.max(initial=-1)) + 1)
    if size > _PIECE:
        return np.bincount(codes, minlength=size)
    counts = np.zeros(size, int)
    for piece in pieces(len(codes)):
        counts += np.bincount(codes[piece], minlength=size)
    return counts
