"""JSON Lines, and JSON documents that hold rows. DuckDB parses; every value arrives as text."""

from __future__ import annotations

import codecs
import glob
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import duckdb
import msgspec
import pyarrow as pa

from digline_lab import engine
from digline_lab.errors import listing
from digline_lab.readers import cells, layout, limits, plaintext
from digline_lab.readers.batches import DEPTH
from digline_lab.readers.files import File, is_url
from digline_lab.readers.raw import (
    UNTYPED,
    Each,
    Fault,
    batch_rows,
    check_columns,
    long_line,
    numbered,
)
from digline_lab.schema import ReadOptions

_SAMPLES, _SAMPLE_BYTES = 16, 2**15
_FIELDS = 200  # a nested object with more keys than this is keyed by data, and stays whole
_SETTINGS = (
    "format = 'newline_delimited', compression = 'uncompressed', hive_partitioning = false, "
    f"maximum_object_size = {limits.LINE_BYTES}"
)
Path = tuple[str, ...]


class NoRows(Fault):
    """A JSON document is sound, and is something else than a table."""


def read_lines(file: File, options: ReadOptions, each: Each) -> list[Any]:
    """Read JSON Lines. A row's place counts the lines that are not blank."""
    path = file.copy or file.location
    direct = (
        not is_url(path)
        and codecs.lookup(options.encoding).name == "utf-8"
        and _starts_plainly(path)
    )
    staged = nullcontext(path) if direct else plaintext.on_disk(_blocks(file, options))
    with staged as path:
        return read_path(path, options, each)


def _starts_plainly(path: str) -> bool:
    with open(path, "rb") as stream:
        head = stream.read(2**16)
    return head.startswith(b'{"') and (b"\n" in head or b"\r" not in head)


def _blocks(file: File, options: ReadOptions) -> Iterator[bytes]:
    for block in plaintext.utf8_blocks(file, options.encoding):
        yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def lines(file: File, options: ReadOptions) -> list[bytes]:
    """Return the rows of a small file, to be parsed along with others."""
    text = b"".join(plaintext.utf8_blocks(file, options.encoding))
    return [line for line in text.splitlines() if line.strip()]


def keys(lines: Sequence[bytes]) -> frozenset[str] | None:
    """Return the keys of the first row: files that agree in them are of one kind."""
    try:
        return frozenset(msgspec.json.decode(lines[0], type=dict[str, msgspec.Raw]))
    except (IndexError, ValueError, RecursionError, msgspec.DecodeError):
        return None


def line_of(file: File, options: ReadOptions, row: int) -> int:
    """Turn a row's place into its line number."""
    with plaintext.on_disk(_blocks(file, options)) as path:
        filled = (number for number, line in _lines(path) if line.strip())
        return next((number for place, number in enumerate(filled, 1) if place == row), row)


def read_document(file: File, options: ReadOptions, each: Each) -> list[Any]:
    """Read a list of rows, by itself or inside an object, or a table as pandas writes one."""
    size = 0
    for block in plaintext.utf8_blocks(file, options.encoding, by_line=False):
        size += len(block)  # measured first, so that a refusal takes no memory
        if size > limits.DOCUMENT_BYTES:
            raise limits.too_large(file.name, "the document", limits.DOCUMENT_BYTES)
    text = b"".join(plaintext.utf8_blocks(file, options.encoding, by_line=False))
    if not text.strip():
        return []
    limits.check_nesting(file.name, text)
    try:
        rows = [bytes(row) for row in msgspec.json.decode(text, type=list[msgspec.Raw])]
    except msgspec.DecodeError:  # not a list, or it has the NaN that Python writes
        rows = [json.dumps(row).encode() for row in _rows(_documents(text.decode()), options)]
    if rows and not any(row.startswith(b"{") for row in rows):
        raise NoRows("it is a list of values, not of rows.")
    del text
    with plaintext.on_disk(row.translate(None, b"\r\n") + b"\n" for row in rows) as path:
        try:
            return read_path(path, options, each)
        except Fault as fault:
            raise Fault(str(fault), row=fault.row or fault.line) from None


def _documents(text: str) -> list[Any]:
    """Parse one JSON value, or several in a row as jq prints them."""
    found, position, decoder, start = [], 0, json.JSONDecoder(), re.compile(r"\S")
    try:
        while match := start.search(text, position):
            value, position = decoder.raw_decode(text, match.start())
            found.append(value)
    except ValueError as error:
        raise _not_json(error, getattr(error, "lineno", None)) from None
    return found


def _not_json(error: ValueError, line: int | None) -> Fault:
    cause = f"{error.msg}: column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
    return Fault(
        f"this is not valid JSON ({cause or 'a value cannot be read'}). "
        "Repair it or, if it was cut short, export it again.",
        line=line,
    )


def _rows(documents: list[Any], options: ReadOptions) -> list[Any]:
    if len(documents) > 1 or isinstance(documents[0], list):
        return [row for part in documents for row in (part if isinstance(part, list) else [part])]
    document = documents[0] if isinstance(documents[0], dict) else {}
    known = layout.known_keys(options)

    def has_id(keys: Iterable[str]) -> bool:
        return "item_id" in layout.arrange(list(keys), options).roles

    def is_row(keys: Iterable[str]) -> bool:
        return len(known.intersection(map(layout.header_key, keys))) >= 2 or has_id(keys)

    values = list(document.values())
    if _all(document.get("columns"), str) and _all(document.get("data"), list):
        return [dict(zip(document["columns"], row, strict=False)) for row in document["data"]]
    if is_row(document) and _all(values, dict):
        labels = dict.fromkeys(label for column in values for label in column)
        return [{name: document[name].get(label) for name in document} for label in labels]
    if is_row(document) and _all(values, list) and len(set(map(len, values))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if _all(values, dict) and all(map(has_id, values)):
        return values
    tables = [key for key, rows in document.items() if _all(rows, dict) and is_row(rows[0])]
    if has_id(document):
        return [document]
    if len(tables) > 1:
        raise Fault(f"it has rows under {listing(tables)}. Save each list as a file of its own.")
    if not tables:
        raise NoRows(
            "it is not a list of scored rows, a digline run, or a log of Inspect or promptfoo. "
            'If its rows use other names, give them: columns={"item_id": "id", "score": "grade"}.'
        )
    # What the object says once, such as the judge, holds for each of its rows.
    common = {key: document[key] for key in _COMMON if _is_scalar(document.get(key))}
    return [common | row for row in document[tables[0]]]


_COMMON = ("judge", "run", "period", "suite", "tenant", "scored_at", "produced_at", "purpose")


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


def _all(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(v, kind) for v in values)


@dataclass
class _Shape:
    """The keys that were seen at one place in the rows, and the types of its other values."""

    fields: dict[str, _Shape] = field(default_factory=dict)
    types: set[type] = field(default_factory=set)

    def add(self, value: Any, whole: set[str], path: Path = ()) -> None:
        if isinstance(value, dict) and _opens(path, whole):
            for key, inner in value.items():
                shape = self.fields.get(key) or self.fields.setdefault(key, _Shape())
                shape.add(inner, whole, (*path, key))
        elif value is not None:
            self.types.add(type(value))

    def template(self) -> Any:
        nested = 0 < len(self.fields) <= _FIELDS
        return {key: inner.template() for key, inner in self.fields.items()} if nested else "x"

    def leaves(self, path: Path = ()) -> Iterator[tuple[Path, _Shape]]:
        for key, inner in self.fields.items():
            if 0 < len(inner.fields) <= _FIELDS:
                yield from inner.leaves((*path, key))
            else:
                yield (*path, key), inner


def _opens(path: Path, whole: set[str]) -> bool:
    return len(path) < DEPTH and layout.header_key(".".join(path)) not in whole


def read_path(path: str, options: ReadOptions, each: Each) -> list[Any]:
    """Read UTF-8 JSON Lines from a local file."""
    whole = layout.whole_keys(options)
    shape, row_bytes = _sample(path, whole)
    check_columns(len(shape.fields))
    types = {".".join(path): leaf.types for path, leaf in shape.leaves()}
    with engine.cursor() as connection:

        def run(sql: str, names: Sequence[str], skip: int = 0) -> list[Any]:
            results, first = [], 1
            for batch in connection.sql(sql).to_arrow_reader(batch_rows(row_bytes)):
                batch, skip = batch.slice(skip), 0
                if len(batch):
                    results.append(each(numbered(_as_raw(batch, names, types), first)))
                    first += len(batch)
            return results

        connection.execute("set streaming_buffer_size = '32MB'")
        try:
            # DuckDB takes its columns from a first file that has every sampled key, and raises
            # on any other key. A list of columns would make it skip that key in silence.
            template = {key: inner.template() for key, inner in shape.fields.items()}
            with plaintext.on_disk([json.dumps(template).encode()]) as first:
                sql = (
                    f"from read_json(?, {_SETTINGS}, records = true, maximum_sample_files = 1, "
                    "sample_size = 1, map_inference_threshold = -1, field_appearance_threshold = 0)"
                )
                if template and _distinct(shape):
                    return run(_literal(sql, [first, path]), list(types), skip=1)
        except (duckdb.Error, OSError, Fault):
            pass  # a key or a type that the sample lacked, or a broken line
        try:
            rows = _literal(f"read_json_objects(?, {_SETTINGS})", [path])
            found = _survey(connection, rows, whole, path)
            if not found:
                return []
            picks = ", ".join(
                f"case when starts_with(v[{i}], '{{') then null else v[{i}] end"
                if is_parent
                else f"v[{i}]"
                for i, is_parent in enumerate(found.values(), 1)
            )
            pointers = _list([_pointer(path) for path in found])
            sql = (
                f"select {picks} from (select json_extract_string(json, {pointers}) v from {rows})"
            )
            return run(sql, [".".join(path) for path in found])
        except (duckdb.Error, OSError):
            raise _diagnose(path) from None


def _distinct(shape: _Shape) -> bool:
    """Tell whether DuckDB, which ignores case in names, can tell all keys apart."""
    keys = {key.lower() for key in shape.fields if key}
    return len(keys) == len(shape.fields) and all(map(_distinct, shape.fields.values()))


def _list(texts: Sequence[str]) -> str:
    return "[" + ", ".join(str(duckdb.ConstantExpression(text)) for text in texts) + "]"


def _literal(sql: str, paths: Sequence[str]) -> str:
    """Put paths into a query. DuckDB takes each as a pattern."""
    return sql.replace("?", _list([glob.escape(path) for path in paths]))


def _pointer(path: Path) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path)


def _survey(connection: Any, rows: str, whole: set[str], file: str) -> dict[Path, bool]:
    """Find every key in the file, a level at a time. True marks one that also holds objects."""
    found: dict[Path, bool] = {}
    level: list[Path] = [()]
    while level:
        pointers = _list([_pointer(path) if path else "$" for path in level])
        keys: dict[Path, dict[str, None]] = {path: {} for path in level}
        sql = (
            f"select json_keys(json, {pointers}) k, bool_and(starts_with(json, '{{')) from {rows} "
            "group by k order by len(flatten(k)) desc, k"
        )
        result = connection.execute(sql)
        while row := result.fetchone():
            if not row[1]:
                raise _diagnose(file)
            for path, seen in zip(level, row[0], strict=True):
                if len(keys[path]) <= _FIELDS or not path:
                    keys[path].update(dict.fromkeys(seen or ()))
            check_columns(len(keys.get((), ())))
        level = []
        for path, seen in keys.items():
            if seen and (len(seen) <= _FIELDS or not path):
                found |= ({path: True} if path else {}) | {(*path, key): False for key in seen}
                level += [(*path, key) for key in seen if _opens((*path, key), whole)]
        check_columns(len(found))
    return found


def _as_raw(batch: pa.RecordBatch, names: Sequence[str], types: dict[str, set[type]]) -> pa.Table:
    table = pa.Table.from_batches([batch])
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    fields, columns = [], []
    for name, column in zip(names, table.columns, strict=True):
        seen = types.get(name, set())
        if float in seen and str not in seen:
            column = cells.without_point(column)
        fields.append(pa.field(name, column.type, metadata=None if str in seen else UNTYPED))
        columns.append(column)
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _sample(path: str, whole: set[str]) -> tuple[_Shape, float]:
    """Look at rows from all over a file. Returns their shape and their mean length."""
    shape, size, lengths = _Shape(), os.path.getsize(path), []
    starts = [(size - _SAMPLE_BYTES) * i // _SAMPLES for i in range(1, _SAMPLES + 1)]
    with open(path, "rb") as stream:
        for start in [0, *(start for start in starts if start > 0)]:
            if start > stream.tell():
                stream.seek(start)
                stream.readline(limits.LINE_BYTES)
            while stream.tell() < start + _SAMPLE_BYTES and (
                line := stream.readline(limits.LINE_BYTES + 1)
            ):
                if len(line) > limits.LINE_BYTES:
                    raise _diagnose(path)
                try:
                    shape.add(json.loads(line), whole)
                except (ValueError, RecursionError):
                    continue  # DuckDB has the last word on what is valid
                lengths.append(len(line))
    return shape, sum(lengths) / max(len(lengths), 1)


def _lines(path: str) -> Iterator[tuple[int, bytes]]:
    with open(path, "rb") as stream:
        yield from enumerate(iter(lambda: stream.readline(limits.LINE_BYTES + 1), b""), 1)


def _diagnose(path: str) -> Fault:
    """Find the line that DuckDB refused. Its own message would quote the row's text."""
    for number, line in _lines(path):
        if len(line) > limits.LINE_BYTES:
            return long_line(number)
        try:
            if line.strip():
                msgspec.json.decode(line, type=dict)
        except (msgspec.DecodeError, ValueError, RecursionError):
            if fault := _fault_in(line, number):
                return fault
    return Fault("it cannot be read as JSON Lines. Write one JSON object on each line.")


def _fault_in(line: bytes, number: int) -> Fault | None:
    try:
        row = json.loads(line.decode())
        json.dumps(row, ensure_ascii=False).encode()
    except UnicodeDecodeError:
        return plaintext.undecodable("utf-8", number)
    except UnicodeEncodeError:
        return Fault("a text holds half of an escaped character. Remove it.", line=number)
    except RecursionError:
        return Fault(f"the JSON nests deeper than {limits.NESTING} levels.", line=number)
    except ValueError as error:
        return _not_json(error, number)
    if isinstance(row, dict):
        return None
    return Fault('each line should be an object, such as {"item_id": "a", ...}.', line=number)
