"""The explorer: shared controls above a row of tabs, of which only the open one is computed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from digline_lab.errors import Error
from digline_lab.history import History
from digline_lab.widgets import markup, views
from digline_lab.widgets.calls import Call
from digline_lab.widgets.controls import Choice, row
from digline_lab.widgets.export_view import ExportView


class Explorer(w.VBox):
    """The widget that `explore` returns.

    Attributes
    ----------
    code
        The line that reproduces the open view, for a history named ``h``.
    result
        What that line returns. None in Export, and when `message` says why there is nothing.
    """

    def __init__(
        self, history: History, criterion: str | None, by: tuple[str, ...], price: float
    ) -> None:
        self.choice = choice = Choice(history, criterion, by)
        comparison, planner = views.CompareView(choice), views.PlanView(choice, price)
        table, export = views.TransitionsView(choice), ExportView(comparison, planner)
        self.views = [
            views.SeriesView(choice),
            comparison,
            views.BoundaryView(choice),
            views.OffsetsView(choice),
            table,
            views.OutputsView(table),
            planner,
            export,
        ]
        titles = [view.title for view in self.views]
        self.tabs = w.Tab([self._controls(view) for view in self.views], titles=titles)
        self.tabs.add_class("dl-tabs")
        self._line, self._text = w.HTML(), w.HTML(layout={"flex": "1 1 340px", "min_width": "0"})
        self._chart = w.Image(layout={"width": "760px", "max_width": "100%"})
        shown = w.Box(
            [self._chart, self._text],
            layout={"flex_flow": "row wrap", "align_items": "flex-start", "grid_gap": "4px 18px"},
        )
        super().__init__([w.HTML(markup.STYLE), row(*choice.menus), self.tabs, self._line, shown])
        self.add_class("dl-explorer")

        self._busy = False
        for control in {*choice.menus, *(c for view in self.views for c in view.controls)}:
            control.observe(self._changed, "value")
        self.tabs.observe(self._changed, "selected_index")
        export.button.on_click(lambda _: self._update(export.write))
        self._changed()

    def go_to(self, title: str) -> None:
        """Go to a tab."""
        self.tabs.selected_index = self.tabs.titles.index(title)

    def _controls(self, view: views.View) -> w.Box:
        if view.onward is None:
            return row(*view.controls)
        label, title = view.onward
        button = w.Button(description=f"{label} →", layout={"width": "auto"})
        button.on_click(lambda _: self.go_to(title))
        return row(*view.controls, button)

    @property
    def _view(self) -> views.View:
        return self.views[self.tabs.selected_index or 0]

    def _changed(self, _: Any = None) -> None:
        if not self._busy:  # or else this is a menu following the data, not the user
            self._update(self._view.show)

    def _update(self, show: Callable[[Call], tuple[bytes, str]]) -> None:
        self.code, self.result, self.message, self._busy = "", None, "", True
        chart, html = b"", ""
        try:
            self.choice.settle()
            call = self._view.call()
            self.code = call.code
            chart, html = show(call)
            self.result = None if isinstance(self._view, ExportView) else call.result
        except Error as refusal:
            self.message = str(refusal)
        except Exception as error:
            # Jupyter would send this to its log and leave the last view standing, as if current.
            self.message = f"This view failed unexpectedly. {type(error).__name__}: {error}"
        finally:
            self._busy = False
        self._chart.layout.display = None if chart else "none"
        self._chart.value = chart or self._chart.value
        html = markup.message(self.message) if self.message else html
        self._text.value = markup.body(html, charted=bool(chart))
        self._line.value = markup.code(self.code)
