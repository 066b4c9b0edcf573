"""Read tables of scored rows, whatever their format, and fetch their text again."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from digline_lab import columns as col
from digline_lab.errors import ReadError
from digline_lab.hashing import hashes
from digline_lab.readers.files import File, untagged
from digline_lab.readers.tables import (
    cell_text,
    column_roles,
    delimited,
    excel,
    frames,
    json_rows,
    plaintext,
)
from digline_lab.readers.tables.batches import Batch, shrink, texts
from digline_lab.readers.tables.normaliser import normalise, plain_table
from digline_lab.readers.tables.raw_batches import (
    ROW,
    Fault,
    LeftOut,
    MissingColumns,
    NoScores,
    OnBatch,
)
from digline_lab.schema import ITEM_HASH, TIME, Aside, ReadOptions, Source, Tables

FORMATS: dict[str, Callable[[File, ReadOptions, OnBatch], list[Any]]] = {
    "jsonl": json_rows.read_lines,
    "json": json_rows.read_document,
    "csv": delimited.read,
    "xlsx": excel.read,
    "parquet": frames.read_parquet,
}
MEMORY = "memory"
ROWS_PER_FILE = 500_000
_BULKY = {
    "item_id": pa.string(),
    "output_ref": pa.string(),
    "scored_at": TIME,
    "produced_at": TIME,
    ITEM_HASH: pa.uint64(),
}
_FETCHED_AT_ONCE = 5_000  # rows of a table in memory
TakeRow = Callable[[int, dict[str, Any]], None]  # is given a row's number and its fields
FETCHED = ("item_id", "input", "output", "output_digest", "reason")


class Unfamiliar(ReadError):
    """A table lacks our columns. It may yet be the export of a platform."""

    def __init__(self, message: str, *, looks_scored: bool = False) -> None:
        super().__init__(message)
        self.looks_scored = looks_scored


class Unrelated(Unfamiliar):
    """A file that lay in a folder holds no scores. That is a fault only if no other file does."""


@dataclass(frozen=True)
class Part:
    """One table in a file."""

    file: File
    format: str
    partitions: tuple[tuple[str, str], ...] = ()
    named: bool = True
    sheet: str | None = None
    rows: Any = None  # of a small file, already in memory: its lines, or its raw batches

    @property
    def shown(self) -> str:
        """What messages call it. A table in memory goes without its random suffix."""
        name = self.file.name
        return re.sub(r" [0-9a-f]{8}$", "", name) if self.format == MEMORY else name

    def options(self, options: ReadOptions) -> ReadOptions:
        """Return the load's options, narrowed to this part's sheet."""
        return replace(options, sheet=self.sheet) if self.sheet else options


@contextmanager
def naming_faults(part: Part, options: ReadOptions, *, find_line: bool = True) -> Iterator[None]:
    """Turn what goes wrong inside into a `ReadError` that names the file and the place."""
    try:
        yield
    except Fault as fault:
        line = fault.line
        place = ""
        if find_line and fault.row and part.format == "jsonl":
            with suppress(Fault):  # a line past the limit also stops the count
                line = json_rows.line_of(part.file, options, fault.row)
        if line or fault.row:
            unit = "line" if line or part.format == "csv" else "row"
            place = f", {unit} {line or fault.row}"
        message = f"{part.shown}{place}: {fault}"
        if isinstance(fault, NoScores) and not part.named:
            raise Unrelated(message) from None
        if isinstance(fault, MissingColumns):
            raise Unfamiliar(message, looks_scored=not isinstance(fault, NoScores)) from None
        raise ReadError(message) from None
    except OSError as error:
        raise ReadError(f"{part.shown}: {error.strerror or 'it cannot be read'}.") from None
    except (pa.ArrowException, duckdb.Error, UnicodeError) as error:
        # Their messages quote cells.
        raise ReadError(
            f"{part.shown}: a column has values that cannot be read ({type(error).__name__}). "
            "Keep to text, numbers, booleans and times."
        ) from None


def preload(part: Part, options: ReadOptions) -> tuple[Part, object]:
    """Return a small file with its rows in memory, and a key that like tables share."""
    if part.format == "jsonl":
        lines = json_rows.lines(part.file, options)
        return replace(part, rows=lines), (json_rows.keys(lines), part.partitions)
    results = FORMATS[part.format](part.file, part.options(options), lambda raw: raw)
    schemas = tuple(dict.fromkeys(raw.schema for raw in results if isinstance(raw, pa.Table)))
    return replace(part, rows=results), (part.format, schemas, part.partitions)


def held_bytes(part: Part) -> int:
    """Return the memory that a preloaded part takes."""
    if part.format == "jsonl":
        return sum(map(len, part.rows))
    return sum(raw.get_total_buffer_size() for raw in part.rows if isinstance(raw, pa.Table))


def read(
    parts: Sequence[Part], options: ReadOptions, advance: Callable[[int], int]
) -> tuple[Tables | list[Aside], list[str]]:
    """Read one table, or several small ones that are alike. Also returns their headers."""
    first = parts[0]
    in_memory: list[list[Batch]] = [[]]  # by the file that they would go to

    def on_batch(raw: pa.Table) -> Batch:
        batch = shrink(_with_partitions(raw, first.partitions), options)
        if sum(len(held.rows) for held in in_memory[-1]) >= ROWS_PER_FILE:
            in_memory.append([])
        in_memory[-1].append(batch)
        if advance(len(raw)) > col.ROWS_IN_MEMORY:
            while len(in_memory) > 1:
                _move_to_disk(in_memory.pop(0))
        return batch

    # Rows are numbered through all parts: those of part i lie above starts[i].
    starts = np.zeros(len(parts), np.int64)
    if first.rows is None:
        results = FORMATS[first.format](first.file, first.options(options), on_batch)
    elif first.format == "jsonl":
        starts[1:] = np.cumsum([len(part.rows) for part in parts[:-1]])
        text = (b"\n".join(part.rows) + b"\n" for part in parts if part.rows)
        with plaintext.on_disk(text) as path:
            try:
                results = json_rows.read_path(path, options, on_batch)
            except Fault as fault:
                raise fault.by_row() from None
    else:
        results = _read_as_one(parts, starts, on_batch)
    aside = [
        Aside(part.file.name, "left out", item.why, item.row, count=item.count)
        for part in parts
        for item in (results if part.rows is None else part.rows)
        if isinstance(item, LeftOut)
    ]
    batches = [result for result in results if isinstance(result, Batch) and len(result.rows)]
    names = [part.file.name for part in parts]
    if not batches:
        return [*aside, *(Aside(name, "left out", "it has no rows") for name in names)], []
    stored: dict[str, Any] = {"columns": dict(options.columns), "encoding": options.encoding}
    if options.remembered:
        stored |= {"remembered": dict(options.remembered), "overriding": list(options.overriding)}
    sources = {
        part.file.name: Source(part.format, part.file.location, stored | {"sheet": part.sheet})
        for part in parts
    }
    return _normalised(batches, sources, starts, options, aside), _headers(batches)


def _move_to_disk(batches: Sequence[Batch]) -> None:
    """Take the bulky columns out of memory. With the ids' hashes, merging need not read them."""

    def moved(arrays: list[pa.Array]) -> Iterator[pa.Array]:
        whole = col.on_disk(pa.concat_arrays(arrays))
        starts = accumulate(map(len, arrays), initial=0)
        return (
            whole.slice(start, len(array)) for start, array in zip(starts, arrays, strict=False)
        )

    for batch, rows in zip(batches, moved([batch.rows for batch in batches]), strict=True):
        batch.rows = rows
        batch.roles[ITEM_HASH] = pa.array(hashes(pa.chunked_array([batch.roles["item_id"]])))
    for name, kind in _BULKY.items():
        holders = [b.roles for b in batches if name in b.roles and b.roles[name].type == kind]
        if holders:
            for roles, array in zip(holders, moved([r[name] for r in holders]), strict=True):
                roles[name] = array
    pa.default_memory_pool().release_unused()


def _read_as_one(parts: Sequence[Part], starts: col.Ints, on_batch: OnBatch) -> list[Any]:
    """Hand on the preloaded batches of several parts as one, and fill in `starts`."""
    raws = []
    rows = []
    end = 0
    for index, part in enumerate(parts):
        starts[index] = end
        for raw in part.rows:
            if isinstance(raw, pa.Table) and len(raw):
                raws.append(raw)
                rows.append(raw[ROW].to_numpy() + int(starts[index]))
                end = int(rows[-1][-1])
    if not raws:
        return []
    return [on_batch(col.put(pa.concat_tables(raws), ROW, np.concatenate(rows)))]


def _with_partitions(raw: pa.Table, partitions: Sequence[tuple[str, str]]) -> pa.Table:
    for name, value in partitions:
        known = set(map(column_roles.header_key, raw.column_names))
        if column_roles.header_key(name) not in known and value != "__HIVE_DEFAULT_PARTITION__":
            raw = raw.append_column(name, col.constant(value, len(raw)))
    return raw


def _headers(batches: Sequence[Batch]) -> list[str]:
    return list(dict.fromkeys(header for batch in batches for header in batch.headers))


def _normalised(
    batches: Sequence[Batch],
    sources: dict[str, Source],
    starts: col.Ints,
    options: ReadOptions,
    aside: Sequence[Aside] = (),
) -> Tables:
    """Return the tables of some batches, with each row traced to its source."""
    names = list(sources)

    def locate(rows: pa.ChunkedArray) -> tuple[Any, Any]:
        if len(names) == 1:
            return col.constant(names[0], len(rows)), rows
        through = rows.to_numpy()
        index = np.searchsorted(starts, through) - 1
        return col.labels(index, names), pa.array((through - starts[index]).astype(np.int32))

    tables = normalise(batches, locate, options)
    where = untagged(names[0]) + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")
    notes = tuple(f"In {where}, {note}" for note in tables.notes)
    return replace(tables, sources=sources, aside=(*aside, *tables.aside), notes=notes)


def memory_part(source: Any) -> Part:
    """Return a DataFrame, an Arrow table or a list of dicts as a part, with a name of its own."""
    kind = "rows" if isinstance(source, list) else type(source).__name__
    part = Part(File(f"{kind} {uuid.uuid4().hex[:8]}", ""), MEMORY)
    with naming_faults(part, ReadOptions()):
        return replace(part, rows=frames.in_memory(source))


def read_memory(part: Part, options: ReadOptions) -> tuple[Tables | list[Aside], list[str]]:
    """Read a table in memory. Also returns its headers."""
    name = part.file.name
    with naming_faults(part, options):
        raws = frames.raw_batches(part.rows)
        if not raws:
            return [Aside(name, "left out", "it has no rows")], []
        batches = [shrink(raw, options) for raw in raws]
        text = None
        if any(batch.has_texts for batch in batches):
            text = pa.concat_tables(texts(raw, options) for raw in raws).drop_columns(ROW)
        sources = {name: Source(MEMORY, text=text)}
        return _normalised(batches, sources, np.zeros(1, int), options), _headers(batches)


def read_plain(part: Part, options: ReadOptions) -> pa.Table:
    """Read a table without scores. One in memory is the part's `rows`."""
    on_batch = partial(shrink, options=options, scored=False)
    with naming_faults(part, options):
        if part.format == MEMORY:
            results = list(map(on_batch, frames.raw_batches(part.rows)))
        else:
            results = FORMATS[part.format](part.file, part.options(options), on_batch)
        batches = [result for result in results if isinstance(result, Batch)]
        if not batches:
            raise Fault("it has no rows.")
        return plain_table(batches, options)


def _with_digests(fetched: pa.Table) -> pa.Table:
    """Give each row that has text its ``output_digest``: the one it states, or that of its text."""
    if "output" not in fetched.column_names:
        return col.without(fetched, "output_digest")
    digests = cell_text.digests(cell_text.as_text(fetched["output"].combine_chunks()))
    if "output_digest" in fetched.column_names:
        digests = pc.coalesce(fetched["output_digest"], digests)
    return col.put(fetched, "output_digest", digests)


def fetch_each(source: Source, file: File, rows: Sequence[int], take: TakeRow) -> None:
    """Hand over the id and the text of some rows, reading the source again in one pass.

    A row that the source no longer has is handed over empty.
    """
    wanted = np.unique(np.asarray(rows, np.int32))
    unseen = set(wanted.tolist())

    def hand_over(numbers: list[int], table: pa.Table) -> None:
        for number, row in zip(numbers, table.to_pylist(), strict=True):
            take(number, {name: row.get(name) for name in FETCHED})
            unseen.discard(number)

    def on_batch(raw: pa.Table) -> None:
        numbers = raw[ROW].to_numpy()
        nearest = np.searchsorted(wanted, numbers).clip(max=len(wanted) - 1)
        is_wanted = wanted[nearest] == numbers
        if is_wanted.any():
            fetched = texts(raw, options).filter(is_wanted)
            hand_over(numbers[is_wanted].tolist(), _with_digests(fetched))

    if source.format != MEMORY and len(wanted):
        options = ReadOptions(**source.options)
        with naming_faults(Part(file, source.format), options):
            FORMATS[source.format](file, options, on_batch)
    elif source.text is not None:
        inside = wanted[(wanted > 0) & (wanted <= len(source.text))]
        for start in range(0, len(inside), _FETCHED_AT_ONCE):
            numbers = inside[start : start + _FETCHED_AT_ONCE]
            hand_over(numbers.tolist(), col.take(source.text, numbers - 1))
    for number in unseen:
        take(number, dict.fromkeys(FETCHED))
