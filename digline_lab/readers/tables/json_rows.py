"""JSON Lines, and JSON documents that hold rows. DuckDB parses; every value arrives as text."""

from __future__ import annotations

import codecs
import glob
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import duckdb
import msgspec

from digline_lab import engine
from digline_lab.errors import listing
from digline_lab.readers import limits
from digline_lab.readers.files import File, is_url
from digline_lab.readers.tables import column_roles, json_values, plaintext
from digline_lab.readers.tables.raw_batches import (
    Fault,
    MissingColumns,
    NoScores,
    OnBatch,
    batch_rows,
    check_columns,
    long_line,
    numbered,
)
from digline_lab.schema import ReadOptions

_ESCAPE = re.compile(rb"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.I)
_CELL_BYTES = 8
_COMMON = ("judge", "run", "period", "suite", "tenant", "scored_at", "produced_at", "purpose")
_SETTINGS = (
    "format = 'newline_delimited', compression = 'uncompressed', hive_partitioning = false, "
    f"maximum_object_size = {limits.LINE_BYTES}"
)


class _NotAllObjects(Exception):
    """A line holds a JSON value that is no object."""


class _HalfCharacter(Fault):
    """A text was cut inside an emoji, as JavaScript does. DuckDB refuses the half that is left."""


def read_lines(file: File, options: ReadOptions, on_batch: OnBatch) -> list[Any]:
    """Read JSON Lines. A row's place counts the lines that are not blank."""
    path = file.copy or file.location
    direct = (
        not is_url(path)
        and codecs.lookup(options.encoding).name == "utf-8"
        and _starts_plainly(path)
    )
    staged = nullcontext(path) if direct else plaintext.on_disk(_blocks(file, options))
    with staged as path:
        return read_path(path, options, on_batch)


def _starts_plainly(path: str) -> bool:
    """Tell whether DuckDB can take the file as it is: no gzip, mark or old Mac line ends."""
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
    """Return the line number of a row, which blank lines do not count towards."""
    with plaintext.on_disk(_blocks(file, options)) as path:
        filled = (number for number, line in _lines(path) if line.strip())
        return next((number for place, number in enumerate(filled, 1) if place == row), row)


def read_document(file: File, options: ReadOptions, on_batch: OnBatch) -> list[Any]:
    """Read a list of rows, by itself or inside an object, or a table as pandas writes one."""
    text = _whole_text(file, options)
    if not text.strip():
        return []
    try:
        rows = [bytes(row) for row in msgspec.json.decode(text, type=list[msgspec.Raw])]
    except msgspec.DecodeError:  # not a list, or it has the NaN that Python writes
        rows = [json.dumps(row).encode() for row in _rows(_parsed(text.decode()), options)]
    if rows and not any(row.startswith(b"{") for row in rows):
        raise NoScores("it is a list of values, not of rows.")
    del text
    with plaintext.on_disk(row.translate(None, b"\r\n") + b"\n" for row in rows) as path:
        try:
            return read_path(path, options, on_batch)
        except Fault as fault:
            raise fault.by_row() from None


def documents(file: File, options: ReadOptions) -> list[Any]:
    """Return the JSON values in a file, as Python's."""
    return _parsed(_whole_text(file, options).decode())


def objects(file: File, options: ReadOptions) -> Iterator[Any]:
    """Yield the object on each line of JSON Lines, as Python's."""
    with plaintext.on_disk(_blocks(file, options)) as path:
        for number, line in _lines(path):
            if line.strip():
                yield _object_on(line, number)


def pandas_rows(document: Mapping[Any, Any]) -> list[dict[Any, Any]] | None:
    """Return the rows of a table in the "split" or "columns" layout of pandas, or else None."""
    if _is_list_of(document.get("columns"), str) and _is_list_of(document.get("data"), list):
        return [dict(zip(document["columns"], row, strict=False)) for row in document["data"]]
    columns = list(document.values())
    if len(columns) < 2 or not _is_list_of(columns, dict):
        return None
    if any(column.keys() != columns[0].keys() for column in columns):
        return None
    return [{name: document[name][label] for name in document} for label in columns[0]]


def _whole_text(file: File, options: ReadOptions) -> bytes:
    """Return a document as UTF-8, if it is within the limits."""
    size = 0
    for block in plaintext.utf8_blocks(file, options.encoding, by_line=False):
        size += len(block)  # measured first, so that a refusal takes no memory
        if size > limits.DOCUMENT_BYTES:
            raise limits.too_large(file.name, "the document", limits.DOCUMENT_BYTES)
    text = b"".join(plaintext.utf8_blocks(file, options.encoding, by_line=False))
    limits.check_nesting(file.name, text)
    return text


def _parsed(text: str) -> list[Any]:
    """Return the JSON values in a text: one, or several in a row as jq prints them."""
    decoder = json.JSONDecoder()
    start = re.compile(r"\S")
    values = []
    position = 0
    try:
        while match := start.search(text, position):
            value, position = decoder.raw_decode(text, match.start())
            values.append(value)
    except ValueError as error:
        raise _not_json(error, getattr(error, "lineno", None)) from None
    return values


def _not_json(error: ValueError, line: int | None) -> Fault:
    cause = f"{error.msg}: column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
    return Fault(
        f"this is not valid JSON ({cause or 'a value cannot be read'}). "
        "Repair it or, if it was cut short, export it again.",
        line=line,
    )


def _rows(documents: list[Any], options: ReadOptions) -> list[Any]:
    """Return the rows in parsed JSON, in whichever of the usual layouts they are."""
    if len(documents) > 1 or isinstance(documents[0], list):
        return [row for part in documents for row in (part if isinstance(part, list) else [part])]
    document = documents[0] if isinstance(documents[0], dict) else {}
    known = column_roles.known_keys(options)

    def has_id(keys: Iterable[str]) -> bool:
        return "item_id" in column_roles.arrange(list(keys), options).roles

    def is_row(keys: Iterable[str]) -> bool:
        return len(known.intersection(map(column_roles.header_key, keys))) >= 2 or has_id(keys)

    values = list(document.values())
    # The layouts of pandas' `to_json`: "split", "columns", lists by column, and "index".
    if _is_list_of(document.get("columns"), str) and _is_list_of(document.get("data"), list):
        return pandas_rows(document) or []
    if is_row(document) and _is_list_of(values, dict):
        labels = dict.fromkeys(label for column in values for label in column)
        return [{name: document[name].get(label) for name in document} for label in labels]
    if is_row(document) and _is_list_of(values, list) and len(set(map(len, values))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if _is_list_of(values, dict) and all(map(has_id, values)):
        return values
    tables = [key for key, rows in document.items() if _is_list_of(rows, dict) and is_row(rows[0])]
    if has_id(document):
        return [document]
    if is_empty_page(document):
        return []
    lists = [key for key, rows in document.items() if _is_list_of(rows, dict)]
    if not tables and len(lists) == 1:
        tables = lists  # its rows are then asked for their columns
    if len(tables) > 1:
        raise MissingColumns(
            f"it has rows under {listing(tables)}. Save each list as a file of its own."
        )
    if not tables:
        raise NoScores(
            "it is not a list of scored rows, nor a log or an export of a tool that is read. "
            "Save its rows as a list of objects."
        )
    # What the object says once, such as the judge, holds for each of its rows.
    common = {key: document[key] for key in _COMMON if _is_scalar(document.get(key))}
    return [common | row for row in document[tables[0]]]


def is_empty_page(document: Mapping[Any, Any]) -> bool:
    """Tell the page without rows that may end an API's answer."""
    lists = [value for value in document.values() if isinstance(value, list)]
    return lists == [[]] and not document.keys().isdisjoint(("data", "traces"))


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


def _is_list_of(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(v, kind) for v in values)


def read_path(path: str, options: ReadOptions, on_batch: OnBatch) -> list[Any]:
    """Read UTF-8 JSON Lines from a local file."""
    whole = column_roles.whole_keys(options)
    row_bytes = _row_bytes(path)
    source = f"{json_values.literal(glob.escape(path))}, {_SETTINGS}"

    def run(relation: Any, keys: Sequence[str]) -> list[Any]:
        results = []
        first = 1
        size = batch_rows(max(row_bytes, _CELL_BYTES * len(keys)))  # a missing key takes room too
        for batch in filter(len, relation.to_arrow_reader(size)):
            json_values.check_limits(batch, first)
            raw = numbered(json_values.spread(batch, keys, whole), first)
            results.append(on_batch(raw))
            first += len(batch)
        return results

    with engine.cursor() as connection:
        # A larger buffer lets DuckDB parse on while `on_batch` runs.
        connection.execute("set streaming_buffer_size = '32MB'")
        try:
            # Left to find the keys in a single file, DuckDB raises on one that it did not sample.
            # Given a list of columns, or several files, it would skip that key in silence.
            relation = connection.sql(
                f"from read_json({source}, records = true, maximum_depth = 1, "
                "map_inference_threshold = -1, field_appearance_threshold = 0, sample_size = 4096)"
            )
            keys = relation.columns
            check_columns(len(keys))
            if all(str(kind) == "JSON" for kind in relation.types) and not _renamed(keys):
                return run(relation, keys)
        except (duckdb.Error, OSError):
            pass  # a late key or a broken line
        try:
            rows = f"read_json_objects({source})"
            keys = _all_keys(connection, rows)
            return run(connection.sql(json_values.keys_query(keys, rows)), keys) if keys else []
        except (duckdb.Error, OSError, _NotAllObjects):
            fault = _diagnose(path)
    if not isinstance(fault, _HalfCharacter):
        raise fault
    with plaintext.on_disk(_ESCAPE.sub(_mended, line) for _, line in _lines(path)) as mended:
        return read_path(mended, options, on_batch)


def _mended(escape: re.Match[bytes]) -> bytes:
    return rb"\ufffd" if escape[1] else escape[0]


def _renamed(keys: Sequence[str]) -> bool:
    """Tell whether DuckDB may have renamed a key: an empty one, or a twin in another case."""
    lower = {key.lower() for key in keys}
    return any(
        re.fullmatch(r"c\d+", key) or re.sub(r"_\d+$", "", key) in lower - {key} for key in lower
    )


def _all_keys(connection: Any, rows: str) -> list[str]:
    """Return every key of every row, those of the commonest layout first."""
    keys: dict[str, None] = {}
    result = connection.execute(
        "select json_keys(json) k, bool_and(starts_with(json, '{') or json = 'null') "
        f"from {rows} group by k order by count(*) desc, k"
    )
    while row := result.fetchone():
        row_keys, all_objects = row
        if not all_objects:
            raise _NotAllObjects
        keys.update(dict.fromkeys(row_keys or ()))
        check_columns(len(keys))
    return list(keys)


def _row_bytes(path: str) -> float:
    with open(path, "rb") as stream:
        head = stream.read(limits.MB)
    return len(head) / (head.count(b"\n") + 1)


def _lines(path: str) -> Iterator[tuple[int, bytes]]:
    with open(path, "rb") as stream:
        yield from enumerate(iter(lambda: stream.readline(limits.LINE_BYTES + 1), b""), 1)


def _diagnose(path: str) -> Fault:
    """Return the fault in the line that DuckDB refused. Its own message would quote the row."""
    for number, line in _lines(path):
        if len(line) > limits.LINE_BYTES:
            return long_line(line=number)
        try:
            if line.strip():
                msgspec.json.decode(line, type=dict)
        except (msgspec.DecodeError, ValueError, RecursionError):
            try:
                _object_on(line, number)
            except Fault as fault:
                return fault
            if any(escape[1] for escape in _ESCAPE.finditer(line)):
                return _HalfCharacter("a text holds half a character.", line=number)
    return Fault("it cannot be read as JSON Lines. Write one JSON object on each line.")


def _object_on(line: bytes, number: int) -> dict[str, Any]:
    """Return the object on a line, allowing what Python's own writer does."""
    try:
        row = json.loads(line.decode())
    except UnicodeDecodeError:
        raise plaintext.undecodable("utf-8", number) from None
    except RecursionError:
        raise Fault(limits.TOO_DEEP, line=number) from None
    except ValueError as error:
        raise _not_json(error, number) from None
    if not isinstance(row, dict):
        raise Fault('each line should be an object, such as {"item_id": "a", ...}.', line=number)
    return row
