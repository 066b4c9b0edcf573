from datetime import datetime

import openpyxl

import digline_lab as dl
from tests.readers.tables_support import outputs, refusal, scores, text_file

HEADER = ["Item ID", "Score", "Judge", "Scored at"]
AUGUST = datetime(2026, 8, 3, 10, 15)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def test_the_table_is_found_in_a_workbook(tmp_path):
    rows = [["Q3 scores"], [], HEADER, [17, 4, "v4", AUGUST], ["007", "#N/A", None, AUGUST]]
    book = workbook(Notes=[["Read me"]], Data=[[None, *row] for row in rows])
    book["Data"].merge_cells("D4:D5")
    book.save(path := tmp_path / "scores.xlsx")
    history = dl.load(path)
    assert scores(history) == {"17": 4, "007": None}
    assert outputs(history, "row") == {"17": 4, "007": 5}
    assert outputs(history, "scored_at")["17"].replace(tzinfo=None) == AUGUST
    assert "no judge" not in " ".join(history.receipt.notes)


def test_several_sheets_of_scores_need_a_choice(tmp_path):
    book = workbook(Q3=[HEADER, ["a", 4, "v4", AUGUST]], Q4=[HEADER, ["b", 5, "v4", AUGUST]])
    book.save(path := tmp_path / "scores.xlsx")
    assert "sheet=['Q3', 'Q4']" in refusal(path)
    assert scores(dl.load(path, sheet="Q4")) == {"b": 5}
    assert scores(dl.load(path, sheet=["Q3", "Q4"])) == {"a": 4, "b": 5}
    assert "no sheet 'Q5', only 'Q3', 'Q4'" in refusal(path, sheet="Q5")


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path):
    book = workbook(Data=[HEADER, ["a", 4, "v4", AUGUST]])
    book["Data"]["XFD1048576"] = 1
    book.save(path := tmp_path / "scores.xlsx")
    assert "over the limit" in refusal(path)


def test_what_is_no_workbook(tmp_path):
    assert "save it again as .xlsx" in refusal(text_file(tmp_path / "old.xls", b"\xd0\xcf\x11\xe0"))
