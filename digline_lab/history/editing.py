"""Make the tables of a new history from an old one: narrowed, extended, or with more strata."""

from __future__ import annotations

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from digline_lab import columns, readers
from digline_lab.columns import Ints
from digline_lab.errors import AmbiguousError, ArgumentError, listing
from digline_lab.history import merging, storage
from digline_lab.history.criteria import find_judge
from digline_lab.history.identity import KEYS
from digline_lab.history.settings import EVERY, Settings, read_names, read_scales
from digline_lab.history.strata import spelled
from digline_lab.history.versions import pinned
from digline_lab.periods import Calendar
from digline_lab.results import count
from digline_lab.schema import (
    CLUSTER,
    OUTPUT_COLUMNS,
    UNNAMED_JUDGE,
    JudgeVersion,
    ReadOptions,
    Tables,
)
from digline_lab.spreadsheets import unguard

if TYPE_CHECKING:
    from digline_lab.history.core import History

_NAMES = ("item_id", "tenant", "suite", "run")


def open_saved(sources: Sequence[Any]) -> tuple[list[tuple[Tables, Settings]], list[Any]]:
    """Open the sources that are histories, saved or not, and return the others beside them."""
    held, fresh = [], []
    for source in sources:
        if isinstance(getattr(source, "settings", None), Settings):
            held.append((source.tables, source.settings))
        elif storage.is_saved(source):
            held.append(storage.reopen(Path(source)))
        else:
            fresh.append(source)
    return held, fresh


def read(sources: Sequence[Any], calendar: Calendar, options: Mapping[str, Any]) -> list[Tables]:
    known = [field.name for field in fields(ReadOptions) if field.name != "tz"]
    if unknown := options.keys() - set(known):
        raise ArgumentError(
            f"There is no option {listing(unknown)}. For reading: {listing(known)}."
        )
    given = {name: value for name, value in options.items() if value is not None}
    parts = readers.read(sources, ReadOptions(tz=calendar.tz, **given))
    drawn = [any("design" in block.column_names for block in p.scores.values()) for p in parts]
    return [_unguarded(part) if ours else part for part, ours in zip(parts, drawn, strict=True)]


def _unguarded(part: Tables) -> Tables:
    """Rows that began as an exported set may carry its guards against spreadsheet formulas."""
    outputs = part.outputs
    for name in {*_NAMES, "period", "output_ref"}.intersection(outputs.column_names):
        outputs = columns.put(outputs, name, unguard(outputs[name]).cast(OUTPUT_COLUMNS[name]))
    return replace(part, outputs=outputs)


def extend(
    history: History, source: Any, drawn: Any, scale: Any, options: dict[str, Any]
) -> tuple[Tables, Settings]:
    """Add scores to a history."""
    settings, names = history.settings, read_names(options.pop("names", None))
    if UNNAMED_JUDGE in history.tables.judges:
        options.setdefault("judge", UNNAMED_JUDGE)
    saved, fresh = open_saved(source if isinstance(source, list | tuple) else [source])
    parts = [tables for tables, _ in saved] + (
        read(fresh, settings.calendar, options) if fresh else []
    )
    parts = [_by_fingerprint(part, history) for part in parts]
    if history.unfiltered is not None:
        parts = [_marked(part, history.unfiltered, settings.calendar) for part in parts]
    chosen = None
    if drawn is not None:
        keys = keys_table(drawn)
        chosen = locate(history.tables, keys, settings.calendar)
        designs = columns.distinct(keys, "design")
        parts = [_as_rescore(_unguarded(part), designs[0] if designs else None) for part in parts]
    merged = merging.merge(
        [history.tables, *parts], settings.calendar, adding=True, preferred=chosen
    )
    if chosen is not None:
        held = len(history.tables.outputs)
        if len(strays := np.setdiff1d(merged.output[held:], merged.output[chosen])):
            ids = columns.take(merged.tables.outputs.select(["item_id"]), strays)[0].to_pylist()
            raise ArgumentError(
                f"The scores cover {count(len(ids), 'output')} outside the drawn set: "
                f"{listing(sorted(ids), 5)}. Check that the ids came back unchanged, or add "
                "those scores without drawn=."
            )
    scales = read_scales(scale)
    if whole := scales.pop(EVERY, None):
        scales |= {fingerprint: whole for part in parts for fingerprint in part.judges}
    return merged.tables, replace(
        settings, scales={**settings.scales, **scales}, names={**settings.names, **names}
    )


def _by_fingerprint(part: Tables, history: History) -> Tables:
    """Added rows may call a judge of the history by its name."""
    if part.judges.keys() <= history.tables.judges.keys():
        return part
    named = {judge.name: judge for judge in history.versions() if judge.name}
    meant = {
        key: replace(named[key], scale=None)
        for key in part.judges
        if key in named and key not in history.tables.judges
    }
    scores = dict(part.scores)
    for name, block in scores.items() if meant else ():
        codes, keys = columns.codes(block, "judge")
        fingerprints = pa.array([meant[k].fingerprint if k in meant else k for k in keys])
        scores[name] = columns.put(block, "judge", fingerprints.take(codes).dictionary_encode())
    judges = [meant.get(key, judge) for key, judge in part.judges.items()]
    return replace(part, scores=scores, judges={judge.fingerprint: judge for judge in judges})


def _marked(part: Tables, unfiltered: Tables, calendar: Calendar) -> Tables:
    """Label the re-scores of outputs that a filter took away, lest they pass for new outputs."""
    try:
        became = merging.merge([unfiltered, part], calendar, adding=True).output
    except AmbiguousError:  # the filter may be what tells the outputs apart
        return part
    held, scores = len(unfiltered.outputs), dict(part.scores)
    for name in scores.keys() & unfiltered.scores.keys():
        was, block = unfiltered.scores[name], scores[name]
        old, new = became[was["output_id"].to_numpy()], became[held:][block["output_id"].to_numpy()]
        again = np.isin(new, old) & ~columns.present(block, "purpose")
        for judge in columns.distinct(block, "judge"):
            theirs = old[columns.among(was, "judge", judge)]
            again &= ~(columns.among(block, "judge", judge) & np.isin(new, theirs))
        again &= ~merging.second_looks(block, part.judges)
        scores[name] = columns.relabel(block, "purpose", np.flatnonzero(again), "rescore")
    return replace(part, scores=scores)


def _as_rescore(part: Tables, design: str | None) -> Tables:
    human = all(judge.kind == "human" for judge in part.judges.values())
    scores = {}
    for name, block in part.scores.items():
        unstated = np.flatnonzero(columns.among(block, "purpose", None, "routine"))
        block = columns.relabel(block, "purpose", unstated, "review" if human else "rescore")
        scores[name] = (
            columns.relabel(block, "design", np.arange(len(block)), design) if design else block
        )
    return replace(part, scores=scores)


def keys_table(source: Any) -> pa.Table:
    """Read a table that lists outputs: a drawn set, its export, a DataFrame or an Arrow table."""
    table = _table(getattr(source, "keys_table", source))
    wanted = OUTPUT_COLUMNS | {"design": OUTPUT_COLUMNS["run"]}
    found = {}
    for name in ("item_id", *KEYS, "design"):
        if name in table.column_names and table[name].null_count < max(len(table), 1):
            try:
                text = pa.types.is_string(wanted[name]) or pa.types.is_dictionary(wanted[name])
                found[name] = (unguard(table[name]) if text else table[name]).cast(wanted[name])
            except pa.ArrowException:
                raise ArgumentError(f"The column {name!r} is not as it was exported.") from None
    return pa.table(found)


def locate(tables: Tables, keys: pa.Table, calendar: Calendar) -> Ints:
    """Return the output that each row of a `keys_table` names."""
    held = [name for name in ("item_id", *KEYS, "scored_at") if name in tables.outputs.column_names]
    asked = keys.select([name for name in keys.column_names if name != "design"])

    def listed(outputs: pa.Table, purpose: str | None) -> Tables:
        block = {"output_id": np.arange(len(outputs), dtype=np.int32)}
        table = columns.put(pa.table(block), "judge", columns.constant("any", len(outputs)))
        if purpose:
            table = columns.put(table, "purpose", columns.constant(purpose, len(outputs)))
        return Tables(outputs, {purpose or "": table}, {"any": JudgeVersion("any")})

    rows = np.flatnonzero(pc.is_in(tables.outputs["item_id"], asked["item_id"].unique()).to_numpy())
    near = columns.take(tables.outputs.select(held), rows)
    became = merging.merge(
        [listed(near, None), listed(asked, "rescore")], calendar, adding=True
    ).output
    output = np.full(len(became), -1)
    output[became[: len(rows)]] = rows
    found = output[became[len(rows) :]]
    if (found < 0).any():
        ids = asked["item_id"].filter(found < 0).to_pylist()
        raise ArgumentError(f"The history has no output for the item_id {listing(ids, 5)}.")
    return found


def _table(source: Any) -> pa.Table:
    """Read a plain table whose id column becomes ``item_id``."""
    if isinstance(source, Mapping):
        by_id = not {"item_id", "case_id"} & source.keys()
        try:
            source = pd.Series(dict(source)) if by_id else pd.DataFrame(dict(source))
        except ValueError as error:
            raise ArgumentError(f"The mapping makes no table: {error}.") from None
    if isinstance(source, pd.Series):
        source = source.rename_axis("item_id").rename(source.name or "stratum").to_frame()
    if isinstance(source, pd.DataFrame) and source.index.name in ("item_id", "case_id"):
        source = source.reset_index(drop=source.index.name in source.columns)
    if not isinstance(source, str | os.PathLike | pd.DataFrame | pa.Table):
        raise ArgumentError(f"Expected a table or a file; got {type(source).__name__}.")
    table = readers.read_table(source)
    if "item_id" not in table.column_names:
        if "case_id" not in table.column_names:
            raise ArgumentError(
                f"The table needs a column 'item_id' or 'case_id'; it has "
                f"{listing(table.column_names)}."
            )
        table = table.rename_columns({"case_id": "item_id"})
    return table


def join_strata(history: History, source: Any) -> Tables:
    """Give outputs the further columns of the rows that name them."""
    tables = history.tables
    table, outputs = _table(source), tables.outputs
    keys = [name for name in (*_NAMES, "period") if name in table.column_names]
    ours = outputs
    if "period" in keys:
        stated, labels = columns.codes(table, "period")
        labels = [history.settings.calendar.spell(label) for label in labels]
        table = columns.put(table, "period", columns.labels(stated, labels))
        ours = columns.put(outputs, "period", columns.labels(history.dating[0], history.periods))
    new = [name for name in table.column_names if name not in keys]
    if reserved := [name for name in new if name in (*OUTPUT_COLUMNS, "output_id", CLUSTER)]:
        raise ArgumentError(f"{listing(reserved)} cannot be a stratum's name. Rename the column.")
    if missing := [name for name in keys if name not in ours.column_names]:
        raise ArgumentError(f"The outputs have no {listing(missing)} to match the table's.")
    if not new:
        raise ArgumentError("The table has no column besides its ids.")
    codes = []
    for name in keys:
        theirs = table[name].cast(pa.string())
        both = pa.chunked_array([*theirs.chunks, *ours[name].cast(pa.string()).chunks], pa.string())
        codes.append(pc.index_in(both, theirs.drop_null().unique()).fill_null(-1).to_numpy())
    groups, first = columns.group(*codes)
    row = first[groups[len(table) :]]
    unlisted = (row >= len(table)) | (codes[0][len(table) :] < 0)
    if unlisted.all():
        raise ArgumentError(
            f"No id of the table ({listing(table['item_id'][:3].to_pylist())}) is among the "
            f"outputs' ({listing(outputs['item_id'][:3].to_pylist())})."
        )
    lacking = np.zeros(len(outputs), bool)
    for name in new:
        if pa.types.is_nested(table[name].type):
            raise ArgumentError(f"{name!r} holds lists or objects; a stratum is a single value.")
        code, values = columns.encode(table[name])
        if (torn := code != code[first[groups[: len(table)]]]).any():
            ids = table["item_id"].filter(torn).unique().to_pylist()
            raise AmbiguousError(
                f"The table gives several values of {name!r} to {listing(ids, 5)}."
            )
        taken = np.where(unlisted, -1, code[np.where(unlisted, 0, row)])
        if (kept := unlisted & columns.present(outputs, name)).any():
            both = columns.concat([outputs.select([name]), pa.table({name: values})])
            place = np.where(kept, np.arange(len(outputs)), taken.astype(int) + len(outputs))
            code, values = columns.encode(both[name])
            taken = np.where(kept | (taken >= 0), code[place], -1)
        lacking |= unlisted & ~kept
        if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
            outputs = columns.put(outputs, name, columns.labels(taken, values.to_pylist()))
        else:
            outputs = columns.put(outputs, name, values.take(pa.array(taken, mask=taken < 0)))
    opening = f"Not in the table of {listing(new)}"
    notes = [note for note in tables.notes if not note.startswith(opening)]
    notes += [f"{opening}: {count(lacking.sum(), 'output')}."] * bool(lacking.any())
    return replace(tables, outputs=outputs, notes=tuple(notes))


def narrow(history: History, wanted: Mapping[str, list[Any]]) -> Tables:
    """Keep the outputs and scores that have one of the wanted values in each named column."""
    tables, kept = history.tables, np.ones(len(history.tables.outputs), bool)
    scores = {history.criterion(c).name for c in wanted.get("criterion", history.criteria)}
    blocks = {name: block for name, block in tables.scores.items() if name in scores}
    rows = {name: np.ones(len(block), bool) for name, block in blocks.items()}
    if "judge" in wanted:
        versions = history.versions()
        chosen = {versions[find_judge(versions, judge)].fingerprint for judge in wanted["judge"]}
        for name, block in blocks.items():
            criterion = history.criterion(name)
            # Without the judge that it followed, a sample would pass for its period's mean.
            blocks[name] = columns.relabel(block, "purpose", criterion.sampled(), "rescore")
            theirs = np.array([judge.fingerprint in chosen for judge in criterion.judges])
            rows[name] = theirs[criterion.judge]
    if wanted.keys() & {"criterion", "judge"}:
        kept[:] = False
        for name, block in blocks.items():
            kept[block["output_id"].to_numpy()[rows[name]]] = True
    for key in wanted.keys() - {"criterion", "judge"}:
        name, values = spelled(["period", *history.stratum_columns], key), wanted[key]
        if name == "period":
            code, found = history.dating[0], history.periods
            values = [history.settings.calendar.spell(value) for value in values]
        elif name in tables.outputs.column_names:
            code, found = columns.codes(tables.outputs, name)
        else:
            offered = ["period", "criterion", "judge", *tables.outputs.column_names]
            raise ArgumentError(f"There is no column {name!r}. There are {listing(offered, 24)}.")
        if not all(isinstance(value, Hashable) for value in values):
            raise ArgumentError(f"{name} takes a value or a flat list of values.")
        accepted = {*values, *(str(value) for value in values if value is not None)}
        matches = np.array([value in accepted for value in [*found, None]])[code]
        if not matches.any():
            raise ArgumentError(
                f"No output has the {name} {listing(values)}. "
                f"There are {listing(sorted(map(str, found)), 12)}."
            )
        kept &= matches
    tables = pinned(replace(tables, scores=blocks), history.settings, kept, rows)
    if "judge" in wanted:
        blocks = {name: columns.keep(block, rows[name]) for name, block in tables.scores.items()}
        tables = replace(tables, scores=blocks)
    narrowed = merging.select(tables, kept)
    if not narrowed.scores:
        raise ArgumentError(f"No score has all of {dict(wanted)}.")
    return narrowed
