"""CSV and TSV. Arrow parses; every cell arrives as text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from digline_lab.readers import limits
from digline_lab.readers.files import File
from digline_lab.readers.tables import cell_text, header_row, plaintext
from digline_lab.readers.tables.raw_batches import Each, Fault, LeftOut, check_columns, long_line
from digline_lab.schema import ReadOptions

_DELIMITERS = ",;\t|"
_NULLS = ["", "NULL", "\\N", "#N/A"]  # "NA" is also a region, and "None" a category
# A quoted cell, or any other, and then the end of the cell.
_SOUND = r'(?:(?:"[^"]*+(?:""[^"]*+)*+" *+|(?!")[^{0}\r\n]*+)(?:[{0}\r\n]|\Z))*+'


def read(file: File, options: ReadOptions, each: Each) -> list[Any]:
    """Read a delimited file. A row's place is the one that a spreadsheet shows."""
    blocks = plaintext.utf8_blocks(file, options.encoding)
    start = list(islice(blocks, 2))
    if len(start) < 2 and not b"".join(start).strip():
        return []
    with ExitStack() as stack:
        stream: IO[bytes]
        if len(start) == 1:
            stream = io.BytesIO(start[0] + b"\n" * (not start[0].endswith(b"\n")))
        else:
            path = stack.enter_context(plaintext.on_disk(chain(start, blocks, [b"\n"])))
            stream = stack.enter_context(open(path, "rb"))
        head = start[0][: 2**17 - 1].decode(errors="ignore")
        return list(_parse(stream, head, options, each))


def _split(head: str, delimiter: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True)
    return list(islice(reader, header_row.SEARCHED))


def _parse(stream: IO[bytes], head: str, options: ReadOptions, each: Each) -> Iterator[Any]:
    tried = {d: _split(head, d) for d in _DELIMITERS if d in head or d == ","}
    headers = {d: header_row.find_header(rows, options) for d, rows in tried.items()}
    delimiter = max(headers, key=lambda d: headers[d][1])
    top, position = tried[delimiter], headers[delimiter][0]
    header = top[position] if top else []
    if not "".join(header).strip():
        raise Fault(f"there is no header in its first {header_row.SEARCHED} lines.")
    check_columns(len(header))
    below = next((row for row in top[position + 1 :] if len(row) > 1), header)
    if not "".join([*below[len(header) :], *header[len(below) :]]).strip():
        header = [*header, *[""] * len(below)][: len(below)]  # a delimiter ends only some lines
    yield from header_row.above(top[:position])

    skipped: list[int] = []
    notes: list[LeftOut] = []
    faults: list[Fault] = []

    def irregular(row: Any) -> str:
        text = row.text.strip(f' \t"{delimiter}')
        if row.number > position + 1 and text:
            if not (text.startswith("# ") or (row.actual_columns == 1 and re.search("^#| ", text))):
                faults.append(_ragged(row.actual_columns, len(header), row.number))
                return "error"
            notes.append(LeftOut("a note", row.number))
        skipped.append(row.number)
        return "skip"

    names = [str(i) for i in range(len(header))]
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    spaced = f'{delimiter} "' in head and f'{delimiter}"' not in head
    count, broken_lines = 0, False
    try:
        batches = arrow_csv.open_csv(
            pa.BufferReader(stream.getvalue()) if isinstance(stream, io.BytesIO) else stream.name,
            arrow_csv.ReadOptions(
                column_names=names, use_threads=False, block_size=min(size + 1, limits.LINE_BYTES)
            ),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=irregular,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=_NULLS,
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        for batch in batches:
            rows = np.arange(count + 1, count + 1 + len(batch) + len(skipped))
            rows = (rows[~np.isin(rows, skipped)] if skipped else rows)[: len(batch)]
            count = int(rows[-1]) if len(rows) else count
            if not broken_lines and any(cell_text.holds(c, b"\r\n") for c in batch.columns):
                broken_lines = True
                _check_quotes(stream, delimiter)
            first = int(np.searchsorted(rows, position + 2))
            columns = [_unquoted(column[first:], spaced) for column in batch.columns]
            yield from header_row.emit(header, columns, rows[first:], each)
    except pa.ArrowInvalid as error:
        _check_quotes(stream, delimiter)
        if faults:
            raise faults[0] from None
        raise (long_line(None) if "straddl" in str(error) else error) from None
    yield from notes


def _ragged(found: int, expected: int, row: int) -> Fault:
    return Fault(
        f"this row has {found} cells and the header has {expected}. Quote any cell that holds the "
        "delimiter or, if the file was cut short, export it again.",
        row=row,
    )


def _unquoted(column: pa.Array, spaced: bool) -> pa.Array:
    """Drop the quotes of ``="007"``, which keeps Excel from reading a number, and of ``a, "b"``."""
    if spaced:
        column = pc.replace_substring_regex(column, r'^ +"(.*)"$', r"\1")
    if not cell_text.holds(column, b"="):
        return column
    return pc.replace_substring_regex(column, r'^="([^"]*)"$', r"\1")


def _check_quotes(stream: IO[bytes], delimiter: str) -> None:
    """Refuse a stray quote, which would swallow the rows after it into one cell."""
    sound = re.compile(_SOUND.format(re.escape(delimiter)).encode())
    stream.seek(0)
    rest, line = b"", 1
    while block := b"".join(stream.readlines(limits.MB)):
        text = rest + block
        end = match.end() if (match := sound.match(text)) else 0
        line, rest = line + text.count(b"\n", 0, end), text[end:]
        if len(rest) > limits.LINE_BYTES:
            break
    if rest:
        raise Fault(
            "a quote opens here and does not close at the end of a cell. Write a quote inside a "
            'cell as "", and put the whole cell in quotes.',
            line=line,
        )
