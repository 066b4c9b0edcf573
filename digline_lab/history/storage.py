"""Save a history as versioned Parquet, and open it again.

A folder holds ``digline_lab.json`` and the data folder that it names. A save writes a new data
folder and then replaces the manifest in one step, so a crash leaves the earlier save whole.
"""

from __future__ import annotations

import os
import re
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from digline_lab import columns
from digline_lab.errors import ArgumentError, Error, ReadError
from digline_lab.history import migrations
from digline_lab.history.contents import Contents
from digline_lab.history.settings import Settings
from digline_lab.schema import Aside, JudgeVersion, Source, Tables

MANIFEST = "digline_lab.json"
FORMAT_VERSION = 2
_LOCK = ".lock"
_DATA = re.compile(r"data-[0-9a-f]{32}")


class _Version(msgspec.Struct):
    format_version: int


class _Block(msgspec.Struct):
    """A criterion's scores. Its `shared` columns are those of the first criterion."""

    criterion: str
    shared: list[str]


class _Source(msgspec.Struct):
    format: str
    location: str | None
    options: dict[str, object]


class _Manifest(_Version):
    data: str
    blocks: list[_Block]
    duplicates: int
    judges: list[JudgeVersion]
    sources: dict[str, _Source]
    aside: tuple[Aside, ...]
    notes: tuple[str, ...]
    verdict_criteria: list[str]
    settings: Settings
    lower_is_better: dict[str, bool] = {}
    period_orders: tuple[tuple[str, ...], ...] = ()
    strata_notes: dict[str, str] = {}


def is_saved(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and os.path.isfile(Path(source) / MANIFEST)


def save(tables: Tables, settings: Settings, folder: Path) -> Path:
    """Write a history into a new or empty folder, or over an earlier save."""
    from filelock import FileLock

    try:
        folder.mkdir(parents=True, exist_ok=True)
        ours = (_DATA.fullmatch(p.name) or p.name == _LOCK for p in folder.iterdir())
        if is_saved(folder):
            _check_version(folder, (folder / MANIFEST).read_bytes())
        elif not all(ours):
            raise ArgumentError(f"{folder} holds other files. Save to a new or empty folder.")
        with FileLock(folder / _LOCK):
            data = folder / f"data-{uuid.uuid4().hex}"
            try:
                _write(tables, settings, data)
            except BaseException:
                shutil.rmtree(data, ignore_errors=True)
                raise
            os.replace(data / MANIFEST, folder / MANIFEST)
            for old in folder.iterdir():
                if old != data and _DATA.fullmatch(old.name):
                    shutil.rmtree(old, ignore_errors=True)
    except OSError as error:
        raise Error(f"Cannot save to {folder}: {error}. An earlier save is unharmed.") from None
    return folder


def _write(tables: Tables, settings: Settings, data: Path) -> None:
    files, blocks = {"outputs": tables.outputs}, []
    first = next(iter(tables.scores.values()))
    for i, (criterion, block) in enumerate(tables.scores.items()):
        shared = [
            name
            for name in block.column_names
            if i
            and name != "value"
            and name in first.column_names
            and block[name].equals(first[name])
        ]
        blocks.append(_Block(criterion, shared))
        files[f"scores-{i}"] = block.drop_columns(shared)
    files |= {f"duplicates-{i}": block for i, block in enumerate(tables.duplicates)}
    manifest = _Manifest(
        FORMAT_VERSION,
        data.name,
        blocks,
        len(tables.duplicates),
        list(tables.judges.values()),
        {n: _Source(s.format, s.location, dict(s.options)) for n, s in tables.sources.items()},
        tables.aside,
        tables.notes,
        sorted(tables.verdict_criteria),
        settings,
        dict(tables.lower_is_better),
        tables.period_orders,
        dict(tables.strata_notes),
    )
    data.mkdir()
    for name, table in files.items():
        table = columns.widen(table).unify_dictionaries()
        labels = [f.name for f in table.schema if pa.types.is_dictionary(f.type)]
        pq.write_table(table, data / f"{name}.parquet", use_dictionary=[*labels, "value"])
    (data / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))
    for path in data.iterdir():
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def _check_version(folder: Path, text: bytes) -> None:
    try:
        version = msgspec.json.decode(text, type=_Version).format_version
    except msgspec.DecodeError as error:
        raise ReadError(f"{folder / MANIFEST} is damaged: {error}.") from None
    if version > FORMAT_VERSION:
        raise ReadError(
            f"{folder} was saved in format version {version}, newer than this digline_lab reads "
            f"({FORMAT_VERSION}). Upgrade digline_lab."
        )


def reopen(folder: Path) -> Contents:
    """Read a saved history."""
    try:
        text = (folder / MANIFEST).read_bytes()
        _check_version(folder, text)
        manifest = msgspec.json.decode(text, type=_Manifest)
        if not _DATA.fullmatch(manifest.data):
            raise ValueError("the manifest names no data folder")
        names = ["outputs", *(f"scores-{i}" for i in range(len(manifest.blocks)))]
        names += [f"duplicates-{i}" for i in range(manifest.duplicates)]
        paths = [folder / manifest.data / f"{name}.parquet" for name in names]
        with ThreadPoolExecutor(2) as pool:
            outputs, *blocks = pool.map(lambda path: pq.ParquetFile(path).read(), paths)
        scores = {}
        for entry, block in zip(manifest.blocks, blocks, strict=False):
            for name in entry.shared:
                block = block.append_column(name, blocks[0][name])
            scores[entry.criterion] = block
    except (OSError, ValueError, KeyError, pa.ArrowException, msgspec.DecodeError) as error:
        raise ReadError(f"The history saved in {folder} is damaged: {error}") from None
    tables = Tables(
        outputs,
        scores,
        {judge.fingerprint: judge for judge in manifest.judges},
        {name: Source(s.format, s.location, s.options) for name, s in manifest.sources.items()},
        manifest.aside,
        manifest.notes,
        frozenset(manifest.verdict_criteria),
        duplicates=tuple(blocks[len(scores) :]),
        lower_is_better=manifest.lower_is_better,
        period_orders=manifest.period_orders,
        strata_notes=manifest.strata_notes,
    )
    if manifest.format_version == 1:
        tables = migrations.from_version_1(tables)
    return Contents(tables, manifest.settings)
