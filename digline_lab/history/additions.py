"""Read sources, and add their scores to a history."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from digline_lab import columns, readers
from digline_lab.errors import AmbiguousError, ArgumentError, listing
from digline_lab.history import merge, storage
from digline_lab.history.lookup import NAMES, keys_table, locate
from digline_lab.history.settings import EVERY, Settings, read_names, read_scales
from digline_lab.periods import Calendar
from digline_lab.results import count
from digline_lab.schema import (
    OUTPUT_COLUMNS,
    UNNAMED_JUDGE,
    ReadOptions,
    Tables,
)
from digline_lab.spreadsheets import unguard

if TYPE_CHECKING:
    from digline_lab.history.core import History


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
    for name in {*NAMES, "period", "output_ref"}.intersection(outputs.column_names):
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
        keys = keys_table(drawn, settings.calendar.tz)
        chosen = locate(history.tables, keys, settings.calendar)
        designs = columns.distinct(keys, "design")
        parts = [_as_rescore(_unguarded(part), designs[0] if designs else None) for part in parts]
    merged = merge.merge([history.tables, *parts], settings.calendar, adding=True, preferred=chosen)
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
        became = merge.merge([unfiltered, part], calendar, adding=True).output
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
        again &= ~merge.second_looks(block, part.judges)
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
