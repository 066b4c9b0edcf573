"""One call's worth of reading: every source to its reader, and every fault into one error."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from fnmatch import fnmatch
from itertools import count
from typing import Any

from digline_lab.errors import ArgumentError, ReadError, listing
from digline_lab.readers import limits
from digline_lab.readers.discover import Finder, Found, untagged
from digline_lab.readers.files import File, is_url, raise_together
from digline_lab.readers.formats import TOOLS, identify, may_be_data
from digline_lab.readers.progress import Progress
from digline_lab.readers.tables import column_roles, excel, frames, json_rows, table_reader
from digline_lab.readers.tables.table_reader import Part, Unrelated
from digline_lab.schema import OUTPUT_COLUMNS, Aside, ReadOptions, Tables

_SMALL = limits.MB // 4  # files up to this size are read together, to share the fixed costs
_ENOUGH = 100  # faults, past which no more are looked for
_TOGETHER = 32 * limits.MB


class Copies(ExitStack):
    """Local copies of remote files, which last until the end of the ``with`` block."""

    def __init__(self) -> None:
        super().__init__()
        self._folder: str | None = None
        self._numbers = count()

    def path(self) -> str:
        self._folder = self._folder or self.enter_context(tempfile.TemporaryDirectory())
        return os.path.join(self._folder, str(next(self._numbers)))

    def local(self, file: File, path: str | None = None) -> File:
        if file.copy or not is_url(file.location):
            return file
        file.download(path := path or self.path())
        return replace(file, copy=path)

    def untorn(self, file: File) -> File:
        """Leave out the unfinished last line that a power cut can leave in a file of verdicts."""
        if not fnmatch(os.path.basename(file.location), "verdicts-*.jsonl"):
            return file
        with file.open() as stream:
            stream.seek(max(stream.seek(0, os.SEEK_END) - 1, 0))
            if stream.read(1) in b"\n":
                return file
            stream.seek(0)
            with open(path := self.path(), "wb") as target:
                target.writelines(
                    line for line in stream if line.endswith(b"\n") or json_rows.keys([line])
                )
        return replace(file, copy=path)

    def unpacked(self, file: File) -> File:
        """Decompress a gzipped file of a format that is not read from start to end."""
        if not file.is_gzipped():
            return file
        with open(path := self.path(), "wb") as target:
            target.writelines(file.blocks())
        return replace(file, copy=path)


class Reading:
    """Reads the sources of one call."""

    def __init__(self, options: ReadOptions, copies: Copies) -> None:
        self.options, self.copies = options, copies
        self.results: list[Tables] = []
        self.aside: list[Aside] = []
        self.faults: list[str] = []
        self.unrelated: list[str] = []
        self.headers: dict[str, None] = {}
        self.progress = Progress()
        copies.callback(self.progress.close)
        self._waiting: dict[object, list[Part]] = {}
        self._waiting_bytes = 0
        self._documents: dict[str, list[File]] = {}

    def run(self, sources: Sequence[Any]) -> list[Tables]:
        finder = Finder()
        for source in _gathered(sources):
            with self._noted():
                if isinstance(source, str | os.PathLike):
                    known = len(finder.found)
                    finder.add(os.fsdecode(source))
                    self._read_files(finder.found[known:])
                else:
                    self._flush()
                    self._keep(*table_reader.read_memory(source, self.options))
        self._flush()
        for name, files in self._documents.items():
            with self._noted():
                self._keep(TOOLS[name].read(files, self.options), [])
        raise_together([untagged(fault) for fault in self.faults])
        aside = (*finder.aside, *self.aside)
        if not self.results:
            raise_together(self.unrelated)
            skipped = [f"{untagged(item.source)} ({item.why})" for item in aside]
            raise ReadError(
                "There are no scores to read"
                + (f" in {'; '.join(skipped[:5])}{'; ...' * (len(skipped) > 5)}" * bool(aside))
                + ". Give files of JSON Lines, JSON, CSV, TSV, XLSX or Parquet, a .digline store, "
                "logs of Inspect or promptfoo, or a table."
            )
        self._check_mapping()
        first, *rest = _one_spelling(self.results)
        return [replace(first, aside=(*first.aside, *aside)), *rest]

    @contextmanager
    def _noted(self, *files: File) -> Iterator[None]:
        try:
            yield
        except Unrelated as error:
            self.unrelated.append(untagged(str(error)))
            self.aside += [Aside(file.name, "left out", "a file without scores") for file in files]
        except ReadError as error:
            self.faults.append(str(error))

    def _keep(self, result: Tables | list[Aside], headers: list[str]) -> None:
        self.headers.update(dict.fromkeys(headers))
        if isinstance(result, list):
            self.aside += result
        elif len(result.outputs):
            self.results.append(result)
        else:
            self.aside += result.aside

    def _read_files(self, found: list[Found]) -> None:
        for item in self._downloaded(found):
            with self._noted(item.file):
                kind = identify(item)
                if kind is None:
                    self.aside.append(Aside(item.file.name, "left out", "not a data file"))
                elif kind in TOOLS:
                    self._documents.setdefault(kind, []).append(item.file)
                else:
                    self._read_table(item, kind)

    def _downloaded(self, found: list[Found]) -> list[Found]:
        remote = [item for item in found if is_url(item.file.location) and may_be_data(item)]
        if not remote:
            return found
        fetched: dict[Found, Found | None] = dict.fromkeys(remote)

        def fetch(item: Found, path: str) -> None:
            with self._noted():
                fetched[item] = replace(item, file=self.copies.local(item.file, path))

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(fetch, remote, [self.copies.path() for _ in remote]))
        return [local for item in found if (local := fetched.get(item, item))]

    def _read_table(self, item: Found, kind: str) -> None:
        whole = Part(item.file, kind, item.partitions, item.named)
        with table_reader.placed(whole, self.options):
            parts = split(whole, self.options, self.copies)
            file = parts[0].file
            size = os.path.getsize(file.copy or file.location)
        for part in parts:
            # A gzipped file may be far larger than it looks.
            if size > _SMALL or (size > _SMALL // 64 and file.is_gzipped()):
                self._flush()
                self._read_parts([part])
                continue
            with table_reader.placed(part, self.options):
                part, key = table_reader.preload(part, self.options)
            self._waiting.setdefault((key, part.named), []).append(part)
            self._waiting_bytes += table_reader.held_bytes(part)
            self.progress.advance(0)
            if self._waiting_bytes > _TOGETHER:
                self._flush()

    def _flush(self) -> None:
        for parts in self._waiting.values():
            self._read_parts(parts)
        self._waiting, self._waiting_bytes = {}, 0

    def _read_parts(self, parts: list[Part]) -> None:
        try:
            with table_reader.placed(parts[0], self.options, exact=len(parts) == 1):
                self._keep(*table_reader.read(parts, self.options, self.progress.advance))
        except ReadError:
            if len(parts) == 1:
                with self._noted(parts[0].file):
                    raise
            elif len(self.faults) < _ENOUGH:  # halve them until each fault has its file
                self._read_parts(parts[: len(parts) // 2])
                self._read_parts(parts[len(parts) // 2 :])

    def _check_mapping(self) -> None:
        """A mapping that no table took up is a slip, which may leave the wrong column in use."""
        if self.headers and (
            unused := column_roles.unused(self.options.columns, list(self.headers))
        ):
            raise ArgumentError(
                f"columns= names {listing(unused)}, which no table has. "
                f"They have {listing(self.headers, 20)}."
            )


def split(part: Part, options: ReadOptions, copies: Copies) -> list[Part]:
    """Return the tables in a file, ready to be read."""
    if part.format == "parquet":
        return [replace(part, file=copies.unpacked(part.file))]
    if part.format == "jsonl":
        return [replace(part, file=copies.untorn(part.file))]
    if part.format != "xlsx":
        return [part]
    chosen = excel.choose(part.file, options)
    return [
        replace(part, sheet=name, file=replace(part.file, name=f"{part.file.name}, sheet {name}"))
        for name in chosen
    ]


def _gathered(sources: Sequence[Any]) -> Iterator[Any]:
    """Yield each source; dicts are the rows of one table."""
    if rows := [source for source in sources if isinstance(source, Mapping)]:
        if all(
            isinstance(value, Sized) and not isinstance(value, str) for value in rows[0].values()
        ):
            raise ArgumentError("A dict is read as one row. For columns, use pd.DataFrame(...).")
        yield rows
    for source in sources:
        if isinstance(source, str | os.PathLike) or frames.is_table(source):
            yield source
        elif not isinstance(source, Mapping):
            raise ArgumentError(
                "A source is a path, a folder, a glob, a URL, a DataFrame or an Arrow table, "
                f"not {type(source).__name__}."
            )


def _one_spelling(results: list[Tables]) -> list[Tables]:
    """Make ``Topic`` in one file and ``topic`` in another the same stratum."""
    spelling: dict[str, str] = {}
    for name in sorted({n for tables in results for n in tables.outputs.column_names}):
        if name not in OUTPUT_COLUMNS and not name.endswith("_"):
            spelling[column_roles.header_key(name)] = name  # the last in order, which is lower case

    def spelled(tables: Tables) -> Tables:
        names = [
            name
            if name in OUTPUT_COLUMNS or name.endswith("_")
            else spelling[column_roles.header_key(name)]
            for name in tables.outputs.column_names
        ]
        distinct = len(set(names)) == len(names)
        return replace(tables, outputs=tables.outputs.rename_columns(names)) if distinct else tables

    return results if len(results) == 1 else list(map(spelled, results))
