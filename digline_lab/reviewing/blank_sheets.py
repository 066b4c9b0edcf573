"""Write a review's sheets, in which every cell is text, and their key."""

from __future__ import annotations

import codecs
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd
import pyarrow as pa

from digline_lab import records
from digline_lab.errors import ArgumentError
from digline_lab.reviewing.key import Key, file_name
from digline_lab.spreadsheets import csv_bytes

FILLED = ("label", "note", "rater")
OURS = ("review_id", "input", "output", *FILLED)
_CELL = 16_000  # Excel cuts a cell at 32,767 UTF-16 units, and a character can take two
_WIDTHS = {"review_id": 13, "input": 45, "output": 75, "label": 9, "note": 30}
_LINE, _TALLEST = 15, 409  # points


def write(
    table: pd.DataFrame,
    key: Key,
    instructions: str,
    path: Any,
    raters: Sequence[str],
    key_path: Any,
) -> list[Path]:
    """Write the sheets that do not exist yet. One that does may already hold labels."""
    path = records.as_path(path)
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise ArgumentError(f"A sheet is an .xlsx or a .csv file, not {path.suffix!r}.")
    key_path = path.with_suffix(".key.json") if key_path is None else records.as_path(key_path)
    names = map(key.rater, raters if isinstance(raters, list | tuple) else [raters])
    paths = {path.with_stem(f"{path.stem}-{file_name(name)}"): name for name in names} or {path: ""}
    if key_path.resolve() in map(Path.resolve, paths):
        raise ArgumentError("The key goes in a file of its own, which the raters do not see.")
    with records.writing(key_path):
        if key_path.exists():
            held = Key.read(key_path)
            if msgspec.structs.replace(held, drawn=key.drawn, judges=key.judges) != key:
                raise ArgumentError(f"{key_path} is the key of another sample. Use a new name.")
        elif taken := [sheet for sheet in paths if sheet.exists()]:
            raise ArgumentError(f"{taken[0]} exists, and may hold labels. Use a new name.")
        else:
            key.write(key_path)
    for sheet, rater in paths.items():
        cells = _spilled(table).assign(label="", note="", rater=rater)
        with records.writing(sheet):
            if not sheet.exists():
                as_csv = sheet.suffix.lower() == ".csv"
                records.replace_file(
                    sheet, _csv(cells) if as_csv else _xlsx(cells, key, instructions)
                )
    return list(paths)


def _spilled(table: pd.DataFrame) -> pd.DataFrame:
    """Continue a text that is too long for a cell in further columns."""
    return pd.DataFrame(
        {
            f"{name} (continued {at // _CELL})" if at else name: texts.str[at : at + _CELL]
            for name, texts in table.items()
            for at in range(0, max(texts.str.len().max(), 1), _CELL)
        }
    )


def _csv(cells: pd.DataFrame) -> bytes:
    text = csv_bytes(pa.Table.from_pandas(cells, preserve_index=False))
    return codecs.BOM_UTF8 + text  # without the mark, Excel misreads UTF-8


def _xlsx(cells: pd.DataFrame, key: Key, instructions: str) -> bytes:
    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet, guide = book.add_worksheet("Review"), book.add_worksheet("Instructions")
        wrapped = {"text_wrap": True, "valign": "top", "bottom": 1, "bottom_color": "#d0d4d9"}
        text, head = book.add_format(wrapped), book.add_format({"bold": True, "bottom": 1})
        # As text, since Excel would turn the label 4/5 into a date.
        blank = book.add_format(wrapped | {"bg_color": "#fff6dd", "num_format": "@"})
        widths = [_WIDTHS.get(name.partition(" (")[0], 14) for name in cells.columns]
        for column, name in enumerate(cells.columns):
            sheet.set_column(column, column, widths[column])
            sheet.write_string(0, column, _literal(name), head)
            for row, cell in enumerate(cells[name], 1):
                if cell:
                    sheet.write_string(row, column, _literal(cell), text)
                else:
                    sheet.write_blank(row, column, None, blank if name in FILLED else text)
        for row, values in enumerate(cells.to_numpy(), 1):
            sheet.set_row(row, min(max(map(_lines, values, widths)) * _LINE + 6, _TALLEST))
        label = list(cells.columns).index("label")
        rule = {"validate": "list", "source": list(key.choices)} if key.choices else {}
        rule = {"validate": "any", "error_type": "warning", "input_message": key.expected} | rule
        sheet.data_validation(1, label, len(cells), label, rule)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(cells), cells.shape[1] - 1)
        guide.set_column(0, 0, 110)
        advice = "Fill in label and rater. You may sort whole rows. Leave review_id as it is."
        for row, line in enumerate([*instructions.splitlines(), advice]):
            guide.write_string(row, 0, _literal(line), book.add_format({"text_wrap": True}))
    return content.getvalue()


def _literal(text: str) -> str:
    """XlsxWriter takes text between these tags for markup."""
    return f"{text} " if text.startswith("<r>") and text.endswith("</r>") else text


def _lines(text: str, width: int) -> int:
    return sum(len(line) // (width - 2) + 1 for line in text.split("\n"))
