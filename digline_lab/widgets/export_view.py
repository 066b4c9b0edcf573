"""The explorer's last tab, the only one that writes a file."""

from __future__ import annotations

from pathlib import Path

import ipywidgets as w

from digline_lab.errors import ArgumentError
from digline_lab.reports.report import report
from digline_lab.widgets import markup
from digline_lab.widgets.calls import Call
from digline_lab.widgets.controls import FITTED, Menu
from digline_lab.widgets.views import CompareView, PlanView, View

_REPORT, _SET = "report", "set"
_FILES = {_REPORT: "report.pptx", _SET: "to-rescore.csv"}
_ABOUT = {
    _REPORT: "The report on the two periods of Compare, as .pptx, .html, .xlsx, .md, .svg, .png or "
    ".pdf.",
    _SET: "The set of the size chosen in Plan, as .csv or .jsonl.",
}


class ExportView(View):
    title = "Export"

    def __init__(self, comparison: CompareView, planner: PlanView) -> None:
        super().__init__(comparison.choice)
        self.comparison, self.planner = comparison, planner
        self.what = Menu("What")
        self.what.offer([("report", _REPORT), ("re-score set", _SET)])
        self.path = w.Text(_FILES[_REPORT], description="File", style=FITTED)
        self.replace = w.Checkbox(description="Replace it", indent=False, layout={"width": "8em"})
        self.button = w.Button(description="Write the file", button_style="primary")
        self.controls = [self.what, self.path, self.replace, self.button]
        self.what.observe(lambda change: setattr(self.path, "value", _FILES[change.new]), "value")

    def call(self) -> Call:
        choice, path = self.choice, self.path.value
        if self.what.value == _SET:
            return choice.calls.method(self.planner.drawn(), "export", path)
        before, after = self.comparison.periods()
        return choice.call(report, path, before=before, after=after, by=choice.strata)

    def show(self, call: Call) -> tuple[bytes, str]:
        return b"", f"<p>{_ABOUT[self.what.value]} It holds no output text.</p>"

    def write(self, call: Call) -> tuple[bytes, str]:
        path = Path(self.path.value)
        if path.is_file() and not self.replace.value:
            raise ArgumentError(f"{path} exists. Choose another name, or tick “Replace it”.")
        call.run()
        return b"", markup.message(f"Wrote {path}.", done=True)
