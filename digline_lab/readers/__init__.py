"""Readers: each turns one format into the tables of `digline_lab.schema`."""

from __future__ import annotations

import codecs
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from digline_lab.errors import ArgumentError, ReadError
from digline_lab.readers.discover import Finder, untagged
from digline_lab.readers.dispatch import Copies, Reading, split
from digline_lab.readers.files import File, without_secrets
from digline_lab.readers.formats import TOOLS, identify
from digline_lab.readers.tables import column_roles, frames, table_reader
from digline_lab.readers.tables.column_roles import PROVENANCE, header_key
from digline_lab.readers.tables.table_reader import Part
from digline_lab.schema import ReadOptions, Source, Tables

__all__ = ["PROVENANCE", "fetch", "header_key", "read", "read_table"]


def read(sources: Sequence[Any], options: ReadOptions) -> list[Tables]:
    """Read paths, folders, globs, URLs, DataFrames and Arrow tables.

    Raises one `ReadError` that lists every bad file.
    """
    with Copies() as copies:
        return Reading(_checked(options), copies).run(sources)


def fetch(source: Source, rows: Sequence[int]) -> list[dict[str, Any]]:
    """Read some rows again, for their ``item_id``, ``input``, ``output`` and ``reason``."""
    if source.format in TOOLS:
        return TOOLS[source.format].fetch(source, rows)
    location = source.location or ""
    part = Part(File(without_secrets(location), location), source.format)
    if source.format == table_reader.MEMORY:
        return table_reader.fetch(source, part.file, rows)
    if source.format not in table_reader.FORMATS:
        raise ReadError(f"{part.file.name}: its format is unknown. Upgrade digline_lab.")
    with Copies() as copies, table_reader.placed(part, ReadOptions(), exact=False):
        file = copies.untorn(copies.local(part.file))
        return table_reader.fetch(
            source, copies.unpacked(file) if part.format == "parquet" else file, rows
        )


def read_table(source: Any, options: ReadOptions) -> pa.Table:
    """Read one table that lists outputs and has no scores, such as a table of strata.

    The columns that identify an output are read as `read` reads them, and ``case_id`` stands
    for ``item_id``. Text is dropped.
    """
    options = _checked(options)
    if frames.is_table(source):
        return table_reader.read_plain(
            Part(File("The table", ""), table_reader.MEMORY, rows=source), options
        )
    finder = Finder()
    finder.add(os.fsdecode(source))
    if len(finder.found) != 1:
        raise ArgumentError(f"Name one file; this has {len(finder.found):,}.")
    with Copies() as copies:
        found = finder.found[0]
        file = copies.local(replace(found.file, name=untagged(found.file.name)))
        part = Part(file, identify(replace(found, file=file, named=True)) or "")
        if part.format not in table_reader.FORMATS:
            raise ReadError(f"{file.name}: this is no plain table.")
        with table_reader.placed(part, options):
            return table_reader.read_plain(split(part, options, copies)[0], options)


def _checked(options: ReadOptions) -> ReadOptions:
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
    if options.judge is None:
        return options
    if not isinstance(options.judge, str | int | float) or not str(options.judge).strip():
        raise ArgumentError('judge is the name for rows that have none, as in judge="v4".')
    return replace(options, judge=str(options.judge).strip())
