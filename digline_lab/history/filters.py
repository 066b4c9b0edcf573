"""Make the tables of a history that is filtered, or has more strata."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from digline_lab import columns
from digline_lab.errors import AmbiguousError, ArgumentError, listing
from digline_lab.history import merge
from digline_lab.history.contents import Contents
from digline_lab.history.criteria import find_judge
from digline_lab.history.lookup import NAMES, id_table
from digline_lab.history.names import spelled
from digline_lab.history.versions import pinned
from digline_lab.results import count
from digline_lab.schema import ITEM, OUTPUT_COLUMNS, ReadOptions, Tables


def join_strata(history: Contents, source: Any, options: ReadOptions) -> Tables:
    """Give outputs the further columns of the rows that name them."""
    tables = history.tables
    table, outputs = id_table(source, options), tables.outputs
    keys = [name for name in (*NAMES, "period") if name in table.column_names]
    if "variant" in keys and "variant" not in outputs.column_names:
        keys.remove("variant")  # the table gives the outputs their variants
    ours = outputs
    if "period" in keys:
        stated, labels = columns.codes(table, "period")
        labels = [history.settings.calendar.spell(label) for label in labels]
        table = columns.put(table, "period", columns.labels(stated, labels))
        ours = columns.put(outputs, "period", columns.labels(history.dating[0], history.periods))
    new = [name for name in table.column_names if name not in keys]
    ours_alone = {*OUTPUT_COLUMNS, "output_id", ITEM} - {"weight", "variant"}
    if reserved := [name for name in new if name in ours_alone]:
        raise ArgumentError(f"{listing(reserved)} cannot be a stratum's name. Rename the column.")
    if missing := [name for name in keys if name not in ours.column_names]:
        raise ArgumentError(f"The outputs have no {listing(missing)} to match the table's.")
    if "weight" in new and (negative := columns.floats(table, "weight") < 0).any():
        ids = table["item_id"].filter(negative).to_pylist()
        raise ArgumentError(f"The table gives a negative weight to {listing(ids, 5)}.")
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


def narrow(history: Contents, wanted: Mapping[str, list[Any]]) -> Tables:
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
    narrowed = merge.select(tables, kept)
    if not narrowed.scores:
        raise ArgumentError(f"No score has all of {dict(wanted)}.")
    return narrowed
