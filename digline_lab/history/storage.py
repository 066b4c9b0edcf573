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
_BATCH_ROWS = 2**18
_ENCODINGS = {
    **dict.fromkeys(("item_id", "output_ref"), "DELTA_BYTE_ARRAY"),
    **dict.fromkeys(("output_id", "row", "scored_at", "produced_at"), "DELTA_BINARY_PACKED"),
}
_BULKY = ("item_id", "output_ref", "row", "scored_at", "produced_at")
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
    files = {"outputs": tables.outputs}
    blocks = []
    first = next(iter(tables.scores.values()))
    for number, (criterion, block) in enumerate(tables.scores.items()):
        shared = _shared_columns(block, first) if number else []
        blocks.append(_Block(criterion, shared))
        files[f"scores-{number}"] = block.drop_columns(shared)
    files |= {f"duplicates-{number}": block for number, block in enumerate(tables.duplicates)}
    manifest = _Manifest(
        format_version=FORMAT_VERSION,
        data=data.name,
        blocks=blocks,
        duplicates=len(tables.duplicates),
        judges=list(tables.judges.values()),
        sources={
            name: _Source(source.format, source.location, dict(source.options))
            for name, source in tables.sources.items()
        },
        aside=tables.aside,
        notes=tables.notes,
        verdict_criteria=sorted(tables.verdict_criteria),
        settings=settings,
        lower_is_better=dict(tables.lower_is_better),
        period_orders=tables.period_orders,
        strata_notes=dict(tables.strata_notes),
    )
    data.mkdir()
    for name, table in files.items():
        _write_table(table, data / f"{name}.parquet")
    (data / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))
    for path in data.iterdir():
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def _shared_columns(block: pa.Table, first: pa.Table) -> list[str]:
    common = [name for name in block.column_names if name in first.column_names]
    return [name for name in common if name != "value" and block[name].equals(first[name])]


def _write_table(table: pa.Table, path: Path) -> None:
    """Write ids, times and positions as differences from the row before, which read fastest."""
    table = columns.widen(table).unify_dictionaries()
    labels = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    encodings = {
        name: encoding
        for name, encoding in _ENCODINGS.items()
        if name in table.column_names and name not in labels
    }
    pq.write_table(table, path, use_dictionary=[*labels, "value"], column_encoding=encodings)


def _read_table(path: Path) -> pa.Table:
    """Read in batches, as a whole column would be built by doubling its buffer."""
    with pq.ParquetFile(path, pre_buffer=False) as file:
        batches = file.iter_batches(_BATCH_ROWS)
        if file.metadata.num_rows > columns.ROWS_IN_MEMORY:
            batches = map(_bulk_on_disk, batches)
        return pa.Table.from_batches(batches, file.schema_arrow)


def _bulk_on_disk(batch: pa.RecordBatch) -> pa.RecordBatch:
    arrays = [
        columns.on_disk(array) if name in _BULKY else array
        for name, array in zip(batch.schema.names, batch.columns, strict=True)
    ]
    return pa.record_batch(arrays, schema=batch.schema)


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
            outputs, *blocks = pool.map(_read_table, paths)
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
