"""Send every source of one load to its reader, and gather every fault into one error."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from digline_lab import columns as col
from digline_lab.errors import ArgumentError, ReadError, listing
from digline_lab.readers import limits
from digline_lab.readers.discover import Candidate, Discovery
from digline_lab.readers.files import File, is_url, raise_together, untagged
from digline_lab.readers.formats import TOOLS, identify, may_be_data
from digline_lab.readers.local_copies import LocalCopies
from digline_lab.readers.platforms import exports, long_table
from digline_lab.readers.platforms.fields import plain
from digline_lab.readers.progress import Progress
from digline_lab.readers.tables import column_roles, excel, frames, json_rows, table_reader
from digline_lab.readers.tables.table_reader import Part, Unfamiliar, Unrelated
from digline_lab.schema import OUTPUT_COLUMNS, Aside, ReadOptions, Tables

_SMALL_FILE = limits.MB // 4  # files up to this size are read together, to share the fixed costs
_SMALL_GZIP = _SMALL_FILE // 64  # a gzipped file may be far larger than it looks
_MOST_BYTES_WAITING = 32 * limits.MB
_MOST_FAULTS = 100  # past this, no more are looked for
_DOWNLOAD_THREADS = 8


class Dispatcher:
    """Reads the sources of one load."""

    def __init__(self, options: ReadOptions, copies: LocalCopies) -> None:
        self.options = options
        self.copies = copies
        self.results: list[Tables] = []
        self.aside: list[Aside] = []
        self.faults: list[str] = []
        self.unrelated: list[str] = []  # why each file in a folder was taken to hold no scores
        self.headers: dict[str, None] = {}  # of all tables, in order of appearance
        self.progress = Progress()
        copies.callback(self.progress.close)
        self._waiting: dict[object, list[Part]] = {}  # small tables, grouped by their layout
        self._waiting_bytes = 0
        self._tool_files: dict[str, list[File]] = {}
        self._exports: dict[str, list[exports.Export]] = {}  # by platform
        self._if_no_export: dict[str, list[str]] = {}  # their faults as plain tables

    def read(self, sources: Sequence[Any]) -> list[Tables]:
        """Return the tables of all sources, or raise one error that lists every bad file."""
        discovery = Discovery()
        for source in _each_source(sources):
            with self._collecting_faults():
                if isinstance(source, str | os.PathLike):
                    self._read_files(discovery.add(os.fsdecode(source)))
                else:
                    self._read_waiting()
                    part = table_reader.memory_part(source)
                    with self._or_as_export(part):
                        self._keep(*table_reader.read_memory(part, self.options))
        self._read_waiting()
        for tool, files in self._tool_files.items():
            with self._collecting_faults():
                tables = TOOLS[tool].read(files, self.options)
                self._keep(_with_checksums(tables, files), headers=[])
        for platform in self._exports:
            with self._collecting_faults():
                self._read_exports(platform)
        raise_together([untagged(fault) for fault in self.faults])
        aside = (*discovery.aside, *self.aside)
        if not self.results:
            raise_together(self.unrelated)
            raise _nothing_to_read(aside)
        self._check_mapping()
        first, *rest = _with_one_spelling(self.results)
        return [replace(first, aside=(*first.aside, *aside)), *rest]

    @contextmanager
    def _collecting_faults(self, *files: File) -> Iterator[None]:
        """Note a `ReadError` and carry on. `files` are set aside if they hold no scores."""
        try:
            yield
        except Unrelated as error:
            self.unrelated.append(untagged(str(error)))
            self.aside += [Aside(file.name, "left out", "a file without scores") for file in files]
        except ReadError as error:
            self.faults.append(str(error))

    @contextmanager
    def _or_as_export(self, part: Part) -> Iterator[None]:
        """If the table turns out to lack our columns, read it as a platform's export."""
        try:
            yield
        except Unfamiliar as error:
            with table_reader.naming_faults(part, self.options):
                export = exports.read(part, self.options)
            if export is None:
                raise
            if error.looks_scored:
                self._if_no_export.setdefault(export.platform.format, []).append(str(error))
            self._exports.setdefault(export.platform.format, []).append(export)
            self.progress.advance(len(export.outputs))

    def _read_exports(self, platform: str) -> None:
        group = self._exports[platform]
        if not any(output.assessments for export in group for output in export.outputs):
            # Such as spans to which the analyst added a column of grades.
            self.faults += self._if_no_export.get(platform, [])
        headers = [header for export in group for header in export.headers]
        self._keep(long_table.tables(group, self.options), headers)

    def _keep(self, result: Tables | list[Aside], headers: list[str]) -> None:
        self.headers.update(dict.fromkeys(headers))
        if isinstance(result, list):
            self.aside += result
        elif len(result.outputs):
            self.results.append(result)
        else:
            self.aside += result.aside

    def _read_files(self, candidates: list[Candidate]) -> None:
        for candidate in self._downloaded(candidates):
            file = candidate.file
            with self._collecting_faults(file):
                file_format = identify(candidate)
                if file_format is None:
                    self.aside.append(Aside(file.name, "left out", "not a data file"))
                elif file_format in TOOLS:
                    self._tool_files.setdefault(file_format, []).append(file)
                else:
                    self._read_table_file(candidate, file_format)

    def _downloaded(self, candidates: list[Candidate]) -> list[Candidate]:
        """Return the candidates with local copies, leaving out those that failed to download."""
        remote = [each for each in candidates if is_url(each.file.location) and may_be_data(each)]
        if not remote:
            return candidates
        copied: dict[Candidate, Candidate | None] = dict.fromkeys(remote)

        def download(candidate: Candidate, path: str) -> None:
            with self._collecting_faults():
                file = self.copies.downloaded(candidate.file, path)
                copied[candidate] = replace(candidate, file=file)

        paths = [self.copies.new_path() for _ in remote]
        with ThreadPoolExecutor(_DOWNLOAD_THREADS) as pool:
            list(pool.map(download, remote, paths))
        local = [copied.get(candidate, candidate) for candidate in candidates]
        return [candidate for candidate in local if candidate]

    def _read_table_file(self, candidate: Candidate, file_format: str) -> None:
        """Read a large file at once, and let a small one wait for others like it."""
        whole = Part(
            candidate.file, file_format, partitions=candidate.partitions, named=candidate.named
        )
        with table_reader.naming_faults(whole, self.options):
            parts = parts_of(whole, self.options, self.copies)
            file = parts[0].file
            size = os.path.getsize(file.copy or file.location)
        is_large = size > _SMALL_FILE or (size > _SMALL_GZIP and file.is_gzipped())
        for part in parts:
            if is_large:
                self._read_waiting()
                self._read_parts([part])
            else:
                self._add_waiting(part)

    def _add_waiting(self, part: Part) -> None:
        with self._or_as_export(part), table_reader.naming_faults(part, self.options):
            part, layout = table_reader.preload(part, self.options)
            self._waiting.setdefault((layout, part.named), []).append(part)
            self._waiting_bytes += table_reader.held_bytes(part)
        self.progress.advance(0)
        if self._waiting_bytes > _MOST_BYTES_WAITING:
            self._read_waiting()

    def _read_waiting(self) -> None:
        for parts in self._waiting.values():
            self._read_parts(parts)
        self._waiting = {}
        self._waiting_bytes = 0

    def _read_parts(self, parts: list[Part]) -> None:
        """Read tables as one. On a fault, halve them until each fault has its file."""
        try:
            with table_reader.naming_faults(parts[0], self.options, find_line=len(parts) == 1):
                self._keep(*table_reader.read(parts, self.options, self.progress.advance))
        except ReadError:
            if len(parts) == 1:
                with self._collecting_faults(parts[0].file), self._or_as_export(parts[0]):
                    raise
            elif len(self.faults) < _MOST_FAULTS:
                middle = len(parts) // 2
                self._read_parts(parts[:middle])
                self._read_parts(parts[middle:])

    def _check_mapping(self) -> None:
        """Refuse a `columns=` entry that no table took up: the wrong column may be in use."""
        unused = column_roles.unused(self.options.columns, list(self.headers))
        if self.headers and unused:
            raise ArgumentError(
                f"columns= names {listing(unused)}, which no table has. "
                f"They have {listing(self.headers, 20)}."
            )


def _with_checksums(tables: Tables, files: Sequence[File]) -> Tables:
    """Record the checksum of each of a tool's files that holds text."""
    outputs = tables.outputs
    with_text = col.keep(outputs, col.among(outputs, "has_text", True))
    wanted = set(col.distinct(with_text, "source"))
    sources = dict(tables.sources)
    for file in files:
        if file.name in wanted:
            sources[file.name] = replace(sources[file.name], checksum=file.checksum())
    return replace(tables, sources=sources)


def parts_of(whole: Part, options: ReadOptions, copies: LocalCopies) -> list[Part]:
    """Return the tables in a file, ready to be read."""
    file = whole.file
    if whole.format == "parquet":
        return [replace(whole, file=copies.decompressed(file))]
    if whole.format == "jsonl":
        return [replace(whole, file=copies.without_torn_line(file))]
    if whole.format == "xlsx":
        return [
            replace(whole, sheet=sheet, file=replace(file, name=f"{file.name}, sheet {sheet}"))
            for sheet in excel.choose(file, options)
        ]
    return [whole]


def _each_source(sources: Sequence[Any]) -> Iterator[Any]:
    """Yield each path and table. Loose dicts are the rows of one table, and come as a list."""
    rows = []
    others = []
    for source in map(exports.client_rows, sources):
        if isinstance(source, str | os.PathLike) or frames.is_table(source):
            others.append(source)
        elif isinstance(source, Mapping) and not exports.is_whole(source):
            rows.append(source)
        elif isinstance(source, Mapping):
            others.append([] if json_rows.is_empty_page(source) else [source])
        elif isinstance(source, list) and all(isinstance(plain(row), Mapping) for row in source):
            others.append([plain(row) for row in source])
        else:
            raise ArgumentError(
                "A source is a path, a folder, a glob, a URL, a DataFrame or an Arrow table, "
                f"not {type(source).__name__}."
            )
    if rows:
        cells = rows[0].values()
        has_columns = all(isinstance(cell, Sized) and not isinstance(cell, str) for cell in cells)
        if has_columns and not exports.platform_of(rows[0]):
            raise ArgumentError("A dict is read as one row. For columns, use pd.DataFrame(...).")
        yield rows
    yield from others


def _nothing_to_read(aside: Sequence[Aside]) -> ReadError:
    skipped = [f"{untagged(entry.source)} ({entry.why})" for entry in aside]
    if len(skipped) > 5:
        skipped = [*skipped[:5], "..."]
    where = f" in {'; '.join(skipped)}" if skipped else ""
    return ReadError(
        f"There are no scores to read{where}. Give files of JSON Lines, JSON, CSV, TSV, XLSX or "
        "Parquet, a .digline store, another tool's logs or exports with their scores, or a table."
    )


def _with_one_spelling(results: list[Tables]) -> list[Tables]:
    """Return the tables with ``Topic`` in one file and ``topic`` in another as one stratum."""
    if len(results) == 1:
        return results
    names = {name for tables in results for name in tables.outputs.column_names}
    strata = sorted(name for name in names if name not in OUTPUT_COLUMNS and not name.endswith("_"))
    # The last spelling in order wins, which is the one in lower case.
    by_key = {column_roles.header_key(name): name for name in strata}
    spelling = {name: by_key[column_roles.header_key(name)] for name in strata}

    def respelled(tables: Tables) -> Tables:
        new_names = [spelling.get(name, name) for name in tables.outputs.column_names]
        if len(set(new_names)) < len(new_names):
            return tables
        return replace(tables, outputs=tables.outputs.rename_columns(new_names))

    return [respelled(tables) for tables in results]
