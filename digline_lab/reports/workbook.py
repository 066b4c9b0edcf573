"""The report as a workbook."""

from __future__ import annotations

import io
from collections.abc import Sequence

from xlsxwriter import Workbook

from digline_lab.charts.slides import worksheet
from digline_lab.reports.page import Page


def render(pages: Sequence[Page]) -> bytes:
    """A sheet of findings, and then a sheet per chart and table, unrounded."""
    file = io.BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        bold = book.add_format({"bold": True, "bottom": 1})
        wrapped = book.add_format({"text_wrap": True, "valign": "top"})
        sheet = book.add_worksheet("Findings")
        rows = [
            (page.title, ", ".join(page.tables), page.footnote, " ".join(page.method))
            for page in pages
        ]
        worksheet.fill(sheet, [("finding", "sheets", "footnote", "method"), *rows], bold)
        for column, width in enumerate((48, 20, 56, 110)):
            sheet.set_column(column, column, width, wrapped)
        for page in pages:
            for name, table in page.tables.items():
                sheet = book.add_worksheet(name)
                worksheet.fill(sheet, [table.columns, *table.itertuples(index=False)], bold)
                sheet.freeze_panes(1, 0)
                sheet.autofit(360)
    return file.getvalue()
