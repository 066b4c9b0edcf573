"""Read sources, and add their scores to a history."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from digline_lab import columns, readers
from digline_lab.columns import Ints
from digline_lab.errors import AmbiguousError, ArgumentError, listing
from digline_lab.history import merge, storage, weights
from digline_lab.history.contents import Contents
from digline_lab.history.declarations import ColumnRoles
from digline_lab.history.lookup import NAMES, keys_table, locate
from digline_lab.history.settings import EVERY
from digline_lab.history.variants import with_variants
from digline_lab.periods import Calendar
from digline_lab.results import count
from digline_lab.schema import (
    DEFAULT_CRITERION,
    OUTPUT_COLUMNS,
    ReadOptions,
    Scale,
    Tables,
)
from digline_lab.spreadsheets import unguard


def gather(source: Any) -> tuple[list[Contents], list[Any]]:
    """Open the sources that are histories, saved or not, and return the others beside them."""
    histories, others = [], []
    for each in source if isinstance(source, list | tuple) else [source]:
        if isinstance(each, Contents):
            histories.append(each)
        elif storage.is_saved(each):
            histories.append(storage.reopen(Path(each)))
        else:
            others.append(each)
    return histories, others


def read(sources: Sequence[Any], options: ReadOptions) -> list[Tables]:
    """Read sources that are no histories."""
    return [
        _unguarded(part)
        if any("design" in block.column_names for block in part.scores.values())
        else part
        for part in readers.read(sources, options)
    ]


def _unguarded(part: Tables) -> Tables:
    """Rows that began as an exported set may carry its guards against spreadsheet formulas."""
    outputs = part.outputs
    for name in {*NAMES, "period", "output_ref"}.intersection(outputs.column_names):
        outputs = columns.put(outputs, name, unguard(outputs[name]).cast(OUTPUT_COLUMNS[name]))
    return replace(part, outputs=outputs)


def extend(
    history: Contents,
    source: Any,
    options: ReadOptions,
    roles: ColumnRoles,
    *,
    unfiltered: Tables | None,
    drawn: Any,
    scales: Mapping[str, Scale],
    names: Mapping[str, str],
) -> Contents:
    """Return a history's contents with further scores."""
    settings = history.settings
    calendar = settings.calendar
    saved, others = gather(source)
    parts = [contents.tables for contents in saved]
    if others:
        parts += read(others, options)
    parts = [_by_fingerprint(part, history) for part in parts]
    chosen = None
    if drawn is not None:
        keys = keys_table(drawn, calendar.tz)
        chosen = locate(history.tables, keys, calendar)
        design = next(iter(columns.distinct(keys, "design")), None)
        parts = [_as_rescore(_unguarded(part), design) for part in parts]
    variant_columns = settings.variant_columns if roles.variant is None else roles.variant
    (held, *parts), variant_columns = with_variants(
        [history.tables, *parts], variant_columns, calendar
    )
    if unfiltered is not None:
        parts = [_marked(part, unfiltered, calendar) for part in parts]
    merged = merge.merge([held, *parts], calendar, adding=True, preferred=chosen)
    held_outputs, added_outputs = np.split(merged.output, [len(held.outputs)])
    if chosen is not None:
        _refuse_strays(merged.tables, np.setdiff1d(added_outputs, held_outputs[chosen]))

    scales = dict(scales)
    if whole := scales.pop(EVERY, None):
        scales |= {fingerprint: whole for part in parts for fingerprint in part.judges}
    had_score = DEFAULT_CRITERION in history.tables.scores
    settings = replace(
        settings,
        scales={**settings.scales, **scales},
        names={**settings.names, **names},
        variant_columns=variant_columns,
        score_column=settings.score_column if had_score else roles.score,
    )
    tables = weights.moved_to_outputs(Contents(merged.tables, settings), settled=held_outputs)
    return Contents(tables, settings)


def _refuse_strays(tables: Tables, strays: Ints) -> None:
    if len(strays):
        ids = columns.take(tables.outputs.select(["item_id"]), strays)[0].to_pylist()
        raise ArgumentError(
            f"The scores cover {count(len(ids), 'output')} outside the drawn set: "
            f"{listing(sorted(ids), 5)}. Check that the ids came back unchanged, or add "
            "those scores without drawn=."
        )


def _by_fingerprint(part: Tables, history: Contents) -> Tables:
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
        again &= ~merge.secondary_scores(block, part.judges)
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
