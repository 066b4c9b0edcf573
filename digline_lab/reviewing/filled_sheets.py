"""`read_review`: the labels in sheets that people have filled, sorted and edited."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from digline_lab import columns, records
from digline_lab.columns import Ints
from digline_lab.errors import ArgumentError, ReadError, listing
from digline_lab.history import History, lookup
from digline_lab.readers import header_key
from digline_lab.readers.files import File, raise_together
from digline_lab.readers.tables import cell_text, excel, table_reader
from digline_lab.readers.tables.raw_batches import ROW, Fault
from digline_lab.readers.tables.score_values import MEANING, Form, read_scores
from digline_lab.results import Result, count, joined
from digline_lab.reviewing.key import Key, text_mark
from digline_lab.reviewing.saved_labels import Row, saved_in
from digline_lab.schema import DEFAULT_CRITERION, ReadOptions

_HEADERS = {"item_id": "review_id", "score": "label", "judge": "rater", "reason": "note"}


@dataclass(frozen=True, repr=False, eq=False)
class Labels(Result):
    """One scored row per label, in the form that `load` and `History.add` read.

    Attributes
    ----------
    history
        The history with the labels, in place of any that these raters gave these outputs in
        this round before.
    raters
        How many outputs each rater `labelled`, `skipped` outright, and in a sheet left `blank`.
    """

    history: History
    raters: pd.DataFrame

    def shown(self) -> pd.DataFrame:
        return self.raters


def read_review(
    history: History,
    sheets: Any,
    *,
    key: str | Path | None = None,
    rater: str | None = None,
    encoding: str = "utf-8",
) -> Labels:
    """Read a review's sheets back, and add their labels to the history.

    Rows may be sorted, deleted or left blank, and columns moved or added. A label that is
    unclear is refused with its row. Labels are dated by the draw, so reading twice adds nothing.

    Parameters
    ----------
    sheets
        An ``.xlsx`` or ``.csv`` file, or a list of them; or the folder of a widget's labels.
    key
        The key that `Review.write` wrote. A folder needs none.
    rater
        Who gave the labels, in place of the sheet's ``rater`` column.
    encoding
        Of CSV files.
    """
    if not isinstance(history, History):
        raise ArgumentError(f"Expected a History, as from load(); got {type(history).__name__}.")
    if key is None:
        return _labels(history, saved_in(sheets), None, [])
    held = Key.read(records.as_path(key))
    rater = None if rater is None else held.rater(rater)
    options = ReadOptions(columns=_HEADERS, encoding=encoding)
    found: dict[tuple[str, str], dict[str, Any]] = {}
    spellings: dict[str, str] = {}
    faults, notes = [], []
    for path in map(records.as_path, sheets if isinstance(sheets, list | tuple) else [sheets]):
        try:
            labels = list(_read(path, held, rater, options))
        except ReadError as error:
            faults.append(str(error))
            continue
        notes += [] if labels else [f"{path.name} has no label."]
        for code, name, score, note, place in labels:
            name = spellings.setdefault(name.casefold(), name)
            row = held.row(code, name, score, note, held.drawn)
            if found.setdefault((name, code), row)["score"] != row["score"]:
                faults.append(f"{path.name}, row {place}: {name} gave {code} two labels. Keep one.")
    raise_together(faults)
    if not found:
        raise ReadError("The sheets hold no label. Fill in the column 'label', and save the file.")
    return _labels(history, [found[pair] for pair in sorted(found)], len(held.entries), notes)


def _labels(history: History, rows: list[Row], drawn: int | None, notes: list[str]) -> Labels:
    """`drawn` is the size of the sample, which only its key tells."""
    names = dict.fromkeys(name for row in rows for name in row)
    table = pa.table({name: [row.get(name) for row in rows] for name in names})
    frame = table.to_pandas(integer_object_nulls=True)
    raters = frame.groupby("judge")["score"].agg(labelled="count", skipped=lambda s: s.isna().sum())
    raters = raters.assign(blank=drawn - raters.sum(axis=1)) if drawn else raters
    if raters.drop(columns="labelled").to_numpy().any():
        notes.append(
            "An output without a label counts as neither pass nor fail. If raters left out the "
            "hard ones, the rest are no fair sample."
        )
    output = lookup.locate(history.tables, lookup.keys_table(table), history.settings.calendar)
    seen = len(set(output))
    share = f"{seen:,} of {count(drawn, 'output')}" if drawn else count(seen, "output")
    finding = (
        f"{count(raters['labelled'].sum(), 'label')} by {joined(raters.index.tolist())} on "
        f"{share}, for the round {listing(frame['round'].unique().tolist())}."
    )
    added = _without(history, rows, output).add(table)
    return Labels(finding, frame, tuple(notes), added, raters.rename_axis("rater").reset_index())


def _without(history: History, rows: list[Row], output: Ints) -> History:
    """Drop the labels that `rows` replace, which would be averaged with their corrections."""
    given, scores = defaultdict(list), dict(history.tables.scores)
    for row, at in zip(rows, output, strict=True):
        given[row.get("criterion", DEFAULT_CRITERION), row["round"], row["judge"]].append(at)
    for (criterion, round, rater), outputs in given.items():
        block = scores[history.criterion(criterion).name]
        theirs = columns.among(block, "judge", rater) & columns.among(block, "round", round)
        replaced = theirs & np.isin(block["output_id"].to_numpy(), outputs)
        scores[criterion] = columns.keep(block, ~replaced)
    return History(replace(history.tables, scores=scores), history.settings)


def _read(
    path: Path, key: Key, rater: str | None, options: ReadOptions
) -> Iterator[tuple[str, str, float | None, str | None, int]]:
    """Yield each label's review id, rater, score, note and row."""
    kind = {".xlsx": "xlsx", ".xlsm": "xlsx", ".csv": "csv", ".tsv": "csv"}.get(path.suffix.lower())
    if kind is None:
        raise ReadError(f"{path.name}: a sheet is read from .xlsx or .csv. Save it as one.")
    file = File(path.name, str(path.absolute()))
    with table_reader.naming_faults(table_reader.Part(file, kind), options):
        if kind == "xlsx":
            options = replace(options, sheet=excel.choose(file, options)[0])
        batches = table_reader.FORMATS[kind](file, options, lambda raw: raw)
        table = _named([batch for batch in batches if isinstance(batch, pa.Table)])
        rows, scores = table.to_pylist(), read_scores(table["label"], "label", table[ROW])
        named = [row["rater"] for row in rows if row.get("rater")]
        sole = named[0] if len({name.casefold() for name in named}) == 1 else None
        marks = {entry.text for entry in key.entries.values()}
        for row, value, form in zip(
            rows, scores.each(scores.values), scores.each(scores.forms), strict=True
        ):
            if form == Form.BLANK:
                continue
            code, place = (row["reviewid"] or "").lower(), row[ROW]
            if code not in key.entries:
                raise Fault(
                    f"the key of {key.round!r} has no review_id {listing([code[:16]])}. Use this "
                    "sheet's own key, or restore the id.",
                    row=place,
                )
            mark = text_mark(row.get("output") or "")
            if row.get("output") and mark != key.entries[code].text and mark in marks:
                raise Fault(
                    "this id stands beside another output's text, as when only some columns are "
                    "sorted. Undo the sort.",
                    row=place,
                )
            name = rater or row.get("rater") or sole
            if name is None:
                raise Fault("no rater is named. Fill in the column, or say rater=.", row=place)
            yield code, key.rater(name), _score(key, row, value, form), row.get("note"), place


def _named(batches: list[pa.Table]) -> pa.Table:
    """Keep the columns that we wrote, under their plain names and with their cells trimmed."""
    table = pa.concat_tables(batches) if batches else pa.table({})
    names = [header_key(name) for name in table.column_names]
    if any(names.count(name) != 1 for name in ("reviewid", "label")):
        raise Fault("it needs rows, under one column 'review_id' and one column 'label'.")
    kept = [name for name in ("reviewid", "label", "rater", "note", "output") if name in names]
    found = {name: cell_text.tidy(table[names.index(name)].combine_chunks()) for name in kept}
    return pa.table(found | {ROW: table[ROW]})


def _score(key: Key, row: dict[str, Any], value: float, form: int) -> float | None:
    if form == Form.MISSING:
        return None
    if key.tie_policy:
        value = {"a": 1, "b": 0}.get(str(row["label"]).lower(), 0.5)
        fits = value != 0.5 or MEANING.get(str(row["label"]).lower()) == (0.5, Form.PAIRWISE)
    elif key.verdicts:
        fits = form in (Form.VERDICT, Form.NUMBER) and value in (0, 1)
    else:
        fits = form == Form.NUMBER and key.scale[0] <= value <= key.scale[1]
    if not fits:
        raise Fault(f"the label should be {key.expected}. Correct it, or write skip.", row=row[ROW])
    return float(value)
