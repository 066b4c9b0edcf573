"""`read_review`: the labels in sheets that people have filled, sorted and edited."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from digline_lab import columns, records
from digline_lab.columns import Ints
from digline_lab.errors import ArgumentError, ReadError, listing
from digline_lab.history import History, lookup
from digline_lab.judging.cases import Row
from digline_lab.readers import header_key
from digline_lab.readers.files import File, raise_together
from digline_lab.readers.tables import cell_text, excel, table_reader
from digline_lab.readers.tables.raw_batches import ROW, Fault
from digline_lab.readers.tables.score_values import MEANING, Form, read_scores
from digline_lab.results import Result, count, joined
from digline_lab.reviewing.key import Key, rater_name, text_mark
from digline_lab.reviewing.saved_labels import saved_in
from digline_lab.schema import DEFAULT_CRITERION, ReadOptions

_HEADERS = {"item_id": "review_id", "score": "label", "judge": "rater", "reason": "note"}
_FORMATS = {".xlsx": "xlsx", ".xlsm": "xlsx", ".csv": "csv", ".tsv": "csv"}


class _Label(NamedTuple):
    """One filled row of a sheet. A score of None is a skip."""

    review_id: str
    rater: str
    score: float | None
    note: str | None
    row: int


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
        Who gave the labels, in place of the sheet's ``rater`` column. From a folder with
        several raters, the one to read.
    encoding
        Of CSV files.
    """
    if not isinstance(history, History):
        raise ArgumentError(f"Expected a History, as from load(); got {type(history).__name__}.")
    if rater is not None:
        rater = rater_name(rater, _model_judges(history))
    if not isinstance(sheets, list | tuple) and records.as_path(sheets).is_dir():
        rows, notes = saved_in(records.as_path(sheets), rater)
        return _result(history, rows, drawn=None, notes=notes)
    if key is None:
        raise ArgumentError(
            "Give a folder in which a widget has saved labels, or sheets with the key that was "
            "written beside them: key='NAME.key.json'."
        )
    review_key = Key.read(records.as_path(key))
    paths = sheets if isinstance(sheets, list | tuple) else [sheets]
    rows, notes = _read_sheets(
        [records.as_path(path) for path in paths],
        review_key,
        rater=rater,
        options=ReadOptions(columns=_HEADERS, encoding=encoding),
    )
    return _result(history, rows, drawn=len(review_key.entries), notes=notes)


def _read_sheets(
    paths: list[Path], key: Key, *, rater: str | None, options: ReadOptions
) -> tuple[list[Row], list[str]]:
    """Return a scored row for each rater and output, and notes on the sheets."""
    rows: dict[tuple[str, str], Row] = {}
    spellings: dict[str, str] = {}
    faults, notes = [], []
    for path in paths:
        try:
            labels = list(_read_sheet(path, key, rater=rater, options=options))
        except ReadError as error:
            faults.append(str(error))
            continue
        if not labels:
            notes.append(f"{path.name} has no label.")
        for label in labels:
            name = spellings.setdefault(label.rater.casefold(), label.rater)
            row = key.row(label.review_id, name, score=label.score, note=label.note, when=key.drawn)
            first = rows.setdefault((name, label.review_id), row)
            if first["score"] != row["score"]:
                faults.append(
                    f"{path.name}, row {label.row}: {name} gave {label.review_id} two labels. "
                    "Keep one."
                )
    raise_together(faults)
    if not rows:
        raise ReadError("The sheets hold no label. Fill in the column 'label', and save the file.")
    return [rows[rater_and_id] for rater_and_id in sorted(rows)], notes


def _result(history: History, rows: list[Row], *, drawn: int | None, notes: list[str]) -> Labels:
    """Add the labels to the history. `drawn` is the sample's size, which only its key tells."""
    rows = _with_one_spelling(history, rows)
    names = dict.fromkeys(name for row in rows for name in row)
    table = pa.table({name: [row.get(name) for row in rows] for name in names})
    frame = table.to_pandas(integer_object_nulls=True)
    raters = frame.groupby("judge")["score"].agg(labelled="count", skipped=lambda s: s.isna().sum())
    if drawn:
        raters["blank"] = drawn - raters.sum(axis=1)
    if raters.drop(columns="labelled").to_numpy().any():
        notes.append(
            "An output without a label counts as neither pass nor fail. If raters left out the "
            "hard ones, the rest are no fair sample."
        )
    keys = lookup.keys_table(table)
    history = history.holding_named(keys)
    outputs = lookup.locate(history.tables, keys, history.settings.calendar)
    seen = len(set(outputs))
    share = f"{seen:,} of {count(drawn, 'output')}" if drawn else count(seen, "output")
    finding = (
        f"{count(raters['labelled'].sum(), 'label')} by {joined(raters.index.tolist())} on "
        f"{share}, for the round {listing(frame['round'].unique().tolist())}."
    )
    return Labels(
        finding=finding,
        table=frame,
        notes=tuple(notes),
        history=_without_replaced(history, rows, outputs).add(table),
        raters=raters.rename_axis("rater").reset_index(),
    )


def _model_judges(history: History) -> list[str]:
    judges = [judge for judge in history.versions() if judge.kind != "human"]
    return [name for judge in judges for name in (judge.label, judge.fingerprint)]


def _with_one_spelling(history: History, rows: list[Row]) -> list[Row]:
    """Make "Ann" and "ann" one rater, spelled as the history or else the first row has it."""
    people = [judge.fingerprint for judge in history.versions() if judge.kind == "human"]
    spellings: dict[str, str] = {}
    for name in [*people, *(row["judge"] for row in rows)]:
        spellings.setdefault(name.casefold(), name)
    return [row | {"judge": spellings[row["judge"].casefold()]} for row in rows]


def _without_replaced(history: History, rows: list[Row], outputs: Ints) -> History:
    """Drop the labels that `rows` replace, which would be averaged with their corrections."""
    labelled = defaultdict(list)
    for row, output in zip(rows, outputs, strict=True):
        labelled[row.get("criterion", DEFAULT_CRITERION), row["round"], row["judge"]].append(output)
    scores = dict(history.tables.scores)
    for (criterion, round, rater), output_ids in labelled.items():
        block = scores[history.criterion(criterion).name]
        by_rater = columns.among(block, "judge", rater) & columns.among(block, "round", round)
        replaced = by_rater & np.isin(block["output_id"].to_numpy(), output_ids)
        scores[criterion] = columns.keep(block, ~replaced)
    return history.replaced(replace(history.tables, scores=scores))


def _read_sheet(
    path: Path, key: Key, *, rater: str | None, options: ReadOptions
) -> Iterator[_Label]:
    file_format = _FORMATS.get(path.suffix.lower())
    if file_format is None:
        raise ReadError(f"{path.name}: a sheet is read from .xlsx or .csv. Save it as one.")
    file = File(path.name, str(path.absolute()))
    with table_reader.naming_faults(table_reader.Part(file, file_format), options):
        if file_format == "xlsx":
            options = replace(options, sheet=excel.choose(file, options)[0])
        batches = table_reader.FORMATS[file_format](file, options, lambda raw: raw)
        table = _named([batch for batch in batches if isinstance(batch, pa.Table)])
        yield from _labels_in(table, key, rater=rater)


def _labels_in(table: pa.Table, key: Key, *, rater: str | None) -> Iterator[_Label]:
    """Yield the filled rows. A sheet that names a single rater is all theirs."""
    rows = table.to_pylist()
    scores = read_scores(table["label"], "label", table[ROW])
    named = [row["rater"] for row in rows if row.get("rater")]
    only_rater = named[0] if len({name.casefold() for name in named}) == 1 else None
    marks = {entry.text for entry in key.entries.values()}
    for row, value, form in zip(
        rows, scores.each(scores.values), scores.each(scores.forms), strict=True
    ):
        if form == Form.BLANK:
            continue
        review_id = _checked_id(row, key, marks)
        name = rater or row.get("rater") or only_rater
        if name is None:
            raise Fault("no rater is named. Fill in the column, or say rater=.", row=row[ROW])
        yield _Label(
            review_id=review_id,
            rater=key.rater(name),
            score=_score(key, row, value, form),
            note=row.get("note"),
            row=row[ROW],
        )


def _checked_id(row: Row, key: Key, marks: set[str]) -> str:
    """Return a row's review id, if the key has it and it stands beside its own text."""
    review_id = (row["reviewid"] or "").lower()
    if review_id not in key.entries:
        raise Fault(
            f"the key of {key.round!r} has no review_id {listing([review_id[:16]])}. Use this "
            "sheet's own key, or restore the id.",
            row=row[ROW],
        )
    mark = text_mark(row.get("output") or "")
    if row.get("output") and mark != key.entries[review_id].text and mark in marks:
        raise Fault(
            "this id stands beside another output's text, as when only some columns are "
            "sorted. Undo the sort.",
            row=row[ROW],
        )
    return review_id


def _named(batches: list[pa.Table]) -> pa.Table:
    """Keep the columns that we wrote, under their plain names and with their cells trimmed."""
    table = pa.concat_tables(batches) if batches else pa.table({})
    names = [header_key(name) for name in table.column_names]
    if any(names.count(name) != 1 for name in ("reviewid", "label")):
        raise Fault("it needs rows, under one column 'review_id' and one column 'label'.")
    kept = [name for name in ("reviewid", "label", "rater", "note", "output") if name in names]
    trimmed = {name: cell_text.tidy(table[names.index(name)].combine_chunks()) for name in kept}
    return pa.table(trimmed | {ROW: table[ROW]})


def _score(key: Key, row: Row, value: float, form: int) -> float | None:
    """Return a label as a number, or None for a skip. Refuse one that the key does not offer."""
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
