"""Write rows to a worksheet, such as the one behind a chart. No text becomes a formula."""

from __future__ import annotations

import io
import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from xlsxwriter import Workbook

from digline_lab.charts.typography import plain

_LONGEST_CELL = 32_767


def as_workbook(rows: Iterable[Iterable[Any]]) -> bytes:
    """Return a workbook with these rows on ``Sheet1``."""
    file = io.BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        fill(book.add_worksheet("Sheet1"), rows)
    return file.getvalue()


def fill(sheet: Any, rows: Iterable[Iterable[Any]], header_format: Any = None) -> None:
    """Write rows from the top left of a sheet, leaving missing values blank."""
    for row, values in enumerate(rows):
        look = header_format if row == 0 else None
        for column, value in enumerate(values):
            if isinstance(value, bool | np.bool_):
                sheet.write_boolean(row, column, bool(value), look)
            elif isinstance(value, Real) and math.isfinite(value):
                sheet.write_number(row, column, value, look)
            elif not pd.isna(value):
                _write_text(sheet, row, column, plain(str(value))[:_LONGEST_CELL], look)


def _write_text(sheet: Any, row: int, column: int, text: str, look: Any) -> None:
    if text.startswith("<r>"):  # XlsxWriter would take it for its own markup
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    elif text:
        sheet.write_string(row, column, text, look)
