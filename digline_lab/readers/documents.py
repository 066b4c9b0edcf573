"""What the readers of other tools' JSON documents share."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from digline_lab.errors import ReadError
from digline_lab.readers import limits
from digline_lab.readers.files import File, raise_together
from digline_lab.schema import Source

T = TypeVar("T")
PRODUCT_FAILED = "the product gave no output"
JUDGE_FAILED = "the judge gave no score"


def is_object(head: bytes) -> bool:
    return head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")


def decode(name: str, content: bytes, shape: type[T]) -> T:
    """Return JSON decoded into `shape`, skipping the fields that it does not name."""
    try:
        return _decode_leniently(name, content.removeprefix(codecs.BOM_UTF8), shape)
    except msgspec.DecodeError as error:
        cause, _, place = str(error).partition(" - at ")
        place = place.strip("`").removeprefix("$.") or "top level"
        cause = re.split(" ['\"]", cause)[0]  # a quoted value may be anyone's text
        raise ReadError(f"{name}, {place}: {cause}. Restore the file or leave it out.") from None


def _decode_leniently(name: str, content: bytes, shape: type[T]) -> T:
    """Decode the content as it is, then with the quick repair, then with the thorough one."""
    for repair in (bytes, _without_nan_scores):
        try:
            return msgspec.json.decode(repair(content), type=shape)
        except msgspec.ValidationError:
            raise  # the JSON is sound, and has another shape
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            continue
    return msgspec.json.decode(_as_strict_json(name, content), type=shape)


def _without_nan_scores(content: bytes) -> bytes:
    """Return the content with Inspect's unparsed grades as null. No string can hold this text."""
    return re.sub(rb'"value": ?NaN', b'"value":null', content)


def _as_strict_json(name: str, content: bytes) -> bytes:
    """Return the content without what only Python's writer allows: NaN, half a surrogate pair."""
    limits.check_nesting(name, content)
    try:
        value = json.loads(content.decode(), parse_constant=lambda _: None)
    except json.JSONDecodeError as error:
        fault = f", line {error.lineno}, column {error.colno}: broken JSON ({error.msg})"
    except UnicodeError as error:
        fault = f": this is not UTF-8, as the tool wrote it ({getattr(error, 'reason', '')})"
    except ValueError:
        fault = ": a number in it has thousands of digits"
    else:
        return json.dumps(value, ensure_ascii=False).encode(errors="replace")
    raise ReadError(f"{name}{fault}. Restore the file or leave it out.")


def read_each(files: Sequence[File], read: Callable[[File], T]) -> list[T]:
    """Read every file, and report all the bad ones in one error."""
    results, faults = [], []
    for file in files:
        try:
            results.append(read(file))
        except ReadError as error:
            faults.append(str(error))
    raise_together(faults)
    return results


def parse_time(name: str, place: str, text: str) -> datetime:
    """Return an ISO 8601 time in UTC. These tools write an offset; without one it is UTC."""
    try:
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ReadError(
            f"{name}, {place}: this is not an ISO 8601 time. Restore the file or leave it out."
        ) from None


def file_of(source: Source) -> File:
    """Return the file that a source was read from."""
    return File(str(source.location), str(source.location))


def at_rows(file: File, entries: Sequence[T], rows: Sequence[int]) -> list[T]:
    """Return a document's entries at some positions, counted from 1."""
    if not all(1 <= row <= len(entries) for row in rows):
        raise ReadError(f"{file.name}: the file has changed since it was loaded. Load it again.")
    return [entries[row - 1] for row in rows]


def without_empty(table: pa.Table, *required: str) -> pa.Table:
    """Return the table without the columns that are null throughout, unless `required`."""
    names = table.column_names
    return table.select([n for n in names if n in required or table[n].null_count < len(table)])


def by_criterion(scores: pa.Table, criteria: pa.DictionaryArray) -> dict[str, pa.Table]:
    """Split scores into one table for each criterion, keeping their order."""
    codes = criteria.indices.to_numpy()
    order = np.argsort(codes, kind="stable")
    pieces = np.split(order, np.cumsum(np.bincount(codes)))
    return {
        name: without_empty(scores.take(rows), "value")
        for name, rows in zip(criteria.dictionary.to_pylist(), pieces, strict=False)
        if len(rows)
    }
