"""Workbooks: the report's own, and the one behind each native chart. No text becomes a formula."""

from __future__ import annotations

import io
import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from xlsxwriter import Workbook

from digline_lab.reports.page import Page, plain

_LONGEST_CELL = 32_767


def render(pages: Sequence[Page]) -> bytes:
    """A sheet of findings, and then a sheet per chart and table, unrounded."""
    file = io.BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        bold = book.add_format({"bold": True, "bottom": 1})
        wrapped = book.add_format({"text_wrap": True, "valign": "top"})
        sheet = book.add_worksheet("Findings")
        rows = [(p.title, ", ".join(p.tables), p.footnote, " ".join(p.method)) for p in pages]
        _fill(sheet, [("finding", "sheets", "footnote", "method"), *rows], bold)
        for column, width in enumerate((48, 20, 56, 110)):
            sheet.set_column(column, column, width, wrapped)
        for page in pages:
            for name, table in page.tables.items():
                sheet = book.add_worksheet(name)
                _fill(sheet, [table.columns, *table.itertuples(index=False)], bold)
                sheet.freeze_panes(1, 0)
                sheet.autofit(360)
    return file.getvalue()


def single(rows: Iterable[Iterable[Any]]) -> bytes:
    """A workbook with these rows on ``Sheet1``."""
    file = io.BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        _fill(book.add_worksheet("Sheet1"), rows, None)
    return file.getvalue()


def _fill(sheet: Any, rows: Iterable[Iterable[Any]], header: Any) -> None:
    for r, row in enumerate(rows):
        look = None if r else header
        for c, value in enumerate(row):
            if isinstance(value, bool | np.bool_):
                sheet.write_boolean(r, c, bool(value), look)
            elif isinstance(value, Real) and math.isfinite(value):
                sheet.write_number(r, c, value, look)
            elif not pd.isna(value) and (text := plain(str(value))[:_LONGEST_CELL]):
                if text.startswith("<r>"):  # XlsxWriter would take it for its own markup
                    sheet.write_rich_string(r, c, text[:1], text[1:2], text[2:])
                else:
                    sheet.write_string(r, c, text, look)
