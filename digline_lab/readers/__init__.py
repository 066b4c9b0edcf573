"""Readers: each turns one format into the tables of `digline_lab.schema`."""

from __future__ import annotations

import codecs
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from digline_lab.errors import ArgumentError, ReadError
from digline_lab.readers.discover import Discovery
from digline_lab.readers.dispatch import Dispatcher, parts_of
from digline_lab.readers.files import File, untagged, without_secrets
from digline_lab.readers.formats import TOOLS, identify
from digline_lab.readers.local_copies import LocalCopies
from digline_lab.readers.platforms import exports
from digline_lab.readers.platforms.judge_versions import with_longer_name
from digline_lab.readers.tables import column_roles, dates, frames, table_reader
from digline_lab.readers.tables.cell_text import digests
from digline_lab.readers.tables.column_roles import (
    PROVENANCE,
    WEIGHT_KEYS,
    check_mapping,
    header_key,
    remedy,
)
from digline_lab.readers.tables.score_values import checked_values
from digline_lab.readers.tables.table_reader import Part, TakeRow
from digline_lab.schema import ReadOptions, Source, Tables

__all__ = [
    "PROVENANCE",
    "WEIGHT_KEYS",
    "check_mapping",
    "checked",
    "checked_values",
    "digests",
    "fetch_each",
    "header_key",
    "is_from_tool",
    "is_tool",
    "read",
    "read_table",
    "remedy",
    "untagged",
    "with_longer_name",
]


def read(sources: Sequence[Any], options: ReadOptions) -> list[Tables]:
    """Return the tables of paths, folders, globs, URLs, DataFrames and Arrow tables.

    Raises one `ReadError` that lists every bad file.
    """
    with LocalCopies() as copies:
        return Dispatcher(checked(options), copies).read(sources)


def is_from_tool(tables: Tables) -> bool:
    """Whether every source is a tool's own store or log, whose reader says what an output is."""
    return bool(tables.sources) and all(map(is_tool, tables.sources.values()))


def is_tool(source: Source) -> bool:
    return source.format in TOOLS


def fetch_each(source: Source, rows: Sequence[int], take: TakeRow) -> None:
    """Hand over the ``item_id``, ``input``, ``output`` and ``reason`` of some rows of a source.

    The source is read once. `take` may be called from any thread, in any order, and for a row
    again if the source had to be parsed anew. A table's rows also have the ``output_digest`` that
    loading them now would give. A tool's file is refused unless it is as it was loaded.
    """

    def take_all(fetched: list[dict[str, Any]]) -> None:
        for row, fields in zip(rows, fetched, strict=True):
            take(row, fields)

    if source.query:
        return take_all(source.query(rows))
    if source.format in TOOLS:
        return take_all(_fetch_from_tool(source, rows))
    is_export = source.format in exports.PLATFORMS
    location = source.location or ""
    file = File(without_secrets(location), location)
    if source.format == table_reader.MEMORY:
        return table_reader.fetch_each(source, file, rows, take)
    if is_export and not location:
        return take_all(exports.fetch(source, None, rows))
    file_format = source.options["format"] if is_export else source.format
    if file_format not in table_reader.FORMATS:
        raise ReadError(f"{file.name}: its format is unknown. Upgrade digline_lab.")
    part = Part(file, file_format, sheet=source.options.get("sheet"))
    with LocalCopies() as copies, table_reader.naming_faults(part, ReadOptions(), find_line=False):
        file = copies.without_torn_line(copies.downloaded(file))
        if file_format == "parquet":
            file = copies.decompressed(file)
        if is_export:
            return take_all(_with_digests(exports.fetch(source, replace(part, file=file), rows)))
        return table_reader.fetch_each(source, file, rows, take)


def _fetch_from_tool(source: Source, rows: Sequence[int]) -> list[dict[str, Any]]:
    location = str(source.location)
    with LocalCopies() as copies:
        file = copies.downloaded(File(without_secrets(location), location))
        if source.checksum is not None and source.checksum != file.checksum():
            raise ReadError(f"{file.name} has changed since it was loaded. Load it again.")
        return TOOLS[source.format].fetch(replace(source, location=file.copy or location), rows)


def _with_digests(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    computed = digests(pa.array([row.get("output") for row in rows], pa.string())).to_pylist()
    return [row | {"output_digest": digest} for row, digest in zip(rows, computed, strict=True)]


def read_table(source: Any, options: ReadOptions) -> pa.Table:
    """Read one table that lists outputs and has no scores, such as a table of strata.

    The columns that identify an output are read as `read` reads them, and ``case_id`` stands
    for ``item_id``. Text is dropped.
    """
    options = checked(options)
    if frames.is_table(source):
        part = Part(File("The table", ""), table_reader.MEMORY, rows=source)
        return table_reader.read_plain(part, options)
    candidates = Discovery().add(os.fsdecode(source))
    if len(candidates) != 1:
        raise ArgumentError(f"Name one file; this has {len(candidates):,}.")
    (candidate,) = candidates
    with LocalCopies() as copies:
        file = copies.downloaded(replace(candidate.file, name=untagged(candidate.file.name)))
        file_format = identify(replace(candidate, file=file, named=True))
        if file_format is None or file_format not in table_reader.FORMATS:
            raise ReadError(f"{file.name}: this is no plain table.")
        whole = Part(file, file_format)
        with table_reader.naming_faults(whole, options):
            return table_reader.read_plain(parts_of(whole, options, copies)[0], options)


def checked(options: ReadOptions) -> ReadOptions:
    """Return the options with the judge's name tidied. Refuse those of the wrong shape."""
    column_roles.check_mapping(options.columns)
    try:
        "".encode(options.encoding)
        codecs.getincrementaldecoder(options.encoding)
    except (LookupError, TypeError, ValueError):
        raise ArgumentError(
            f'There is no encoding {options.encoding!r}. Try "utf-8", "cp1252" or "utf-16".'
        ) from None
    if options.dayfirst not in (None, True, False):
        raise ArgumentError("dayfirst is True (day/month/year) or False (month/day/year).")
    sheet = options.sheet
    names = sheet if isinstance(sheet, list | tuple) and sheet else [sheet]
    if sheet is not None and not all(isinstance(name, str) for name in names):
        raise ArgumentError("sheet is the name of a sheet, or a list of names.")
    options = replace(options, values=checked_values(options.values), date=_checked_date(options))
    if options.judge is None:
        return options
    if not isinstance(options.judge, str | int | float) or not str(options.judge).strip():
        raise ArgumentError('judge is the name for rows that have none, as in judge="v4".')
    return replace(options, judge=str(options.judge).strip())


def _checked_date(options: ReadOptions) -> str | None:
    """Return the `date` option as text."""
    date = frames.spell(options.date)
    if date is not None and not dates.instants_or_zero([date], options)[0]:
        raise ArgumentError('date is that of rows that state none, as in date="2026-10-01".')
    return date
