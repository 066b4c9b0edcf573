"""The explorer's tabs. Each has its own controls, and turns them into one plain call."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import ipywidgets as w

from digline_lab.analyses.compare import compare
from digline_lab.analyses.judge_changes import judge_changes
from digline_lab.analyses.offsets import offsets
from digline_lab.analyses.plan import plan
from digline_lab.analyses.rescore_set import rescore_set
from digline_lab.analyses.restate import restate
from digline_lab.analyses.series import series
from digline_lab.analyses.transitions import transitions
from digline_lab.errors import ArgumentError
from digline_lab.widgets import markup
from digline_lab.widgets.calls import Call
from digline_lab.widgets.controls import FITTED, Choice, Menu, named

_SIZES = (50, 100, 150, 200, 300, 400, 600, 800, 1000, 1500, 2000, 3000, 5000, 10_000, 20_000)
_OUTPUTS_SHOWN = 10


class View:
    """A tab. `onward` is the label of a button, and the title of the tab that it leads to."""

    title: str
    controls: list[w.Widget]
    onward: tuple[str, str] | None = None

    def __init__(self, choice: Choice) -> None:
        self.choice = choice

    def call(self) -> Call:
        """Bring the controls' options up to date, and return the call that they stand for."""
        raise NotImplementedError

    def show(self, call: Call) -> tuple[bytes, str]:
        """Return the chart, and the HTML beside it."""
        return call.chart, call.result._repr_html_()


class SeriesView(View):
    title = "Series"

    def __init__(self, choice: Choice) -> None:
        super().__init__(choice)
        self.basis = w.ToggleButtons(options=["As reported", "Restated"], value="Restated")
        self.controls = [self.basis]

    def call(self) -> Call:
        choice = self.choice
        if self.basis.value == "Restated":
            return choice.call(restate, to=choice.target.value, by=choice.strata)
        return choice.call(series, by=choice.strata)


class CompareView(View):
    title = "Compare"

    def __init__(self, choice: Choice) -> None:
        super().__init__(choice)
        self.before, self.after = self.controls = [Menu("From"), Menu("to")]

    def periods(self) -> tuple[str, str]:
        labels = self.choice.periods
        self.after.offer(named(labels[1:] or labels), -1)
        self.before.offer(named(labels[: self.after.index + 1]), -1)
        return self.before.value, self.after.value

    def call(self) -> Call:
        return self.choice.call(compare, *self.periods(), by=self.choice.strata)


class BoundaryView(View):
    title = "What changed"

    def __init__(self, choice: Choice) -> None:
        super().__init__(choice)
        (self.boundary,) = self.controls = [Menu("Boundary")]

    def call(self) -> Call:
        choice = self.choice
        starts = choice.call(series).result.table.drop_duplicates("judge")
        # Two criteria may each have a judge of one name, which only a fingerprint tells apart.
        labels = [judge.label for judge in choice.history.result.versions()]
        key = {
            row.judge: row.judge if labels.count(row.judge) == 1 else row.fingerprint
            for row in starts.itertuples()
        }
        self.boundary.offer(
            [
                (f"{new.period}: {old.judge} → {new.judge}", (key[old.judge], key[new.judge]))
                for old, new in pairwise(starts.itertuples())
            ],
            -1,
        )
        if len(starts) < 2:
            raise ArgumentError(f"There is no boundary: {next(iter(key))} scored every period.")
        return choice.calls.function(judge_changes, choice.history, *self.boundary.value)

    def show(self, call: Call) -> tuple[bytes, str]:
        return b"", markup.changes(call.result)


class OffsetsView(View):
    title, onward = "Offsets", ("See its transitions", "Transitions")

    def __init__(self, choice: Choice) -> None:
        super().__init__(choice)
        self.controls = [choice.old, choice.stratum]

    def call(self) -> Call:
        self.choice.where()
        return self.choice.call(offsets, *self.choice.pair(), by=self.choice.strata)


class TransitionsView(View):
    title, onward = "Transitions", ("See the outputs", "Outputs")

    def __init__(self, choice: Choice) -> None:
        super().__init__(choice)
        self.move = Menu("Move")
        self.controls = [choice.old, choice.stratum, self.move]

    def call(self) -> Call:
        call = self.choice.call(transitions, *self.choice.pair(), where=self.choice.where())
        cells, matrix = call.result.table, call.result.matrix
        differ = (cells["old"] != cells["new"]) | (not matrix.index.equals(matrix.columns))
        moves = cells[differ & (cells["n"] > 0)].sort_values("n", ascending=False, kind="stable")
        listed = [(f"{m.old} → {m.new} ({m.n:,})", (m.old, m.new)) for m in moves.itertuples()]
        self.move.offer([("the largest", None), *listed])
        return call


class OutputsView(View):
    title = "Outputs"

    def __init__(self, table: TransitionsView) -> None:
        super().__init__(table.choice)
        self.table, self.controls = table, table.controls

    def call(self) -> Call:
        table = self.table.call()
        cell = dict(zip(("old", "new"), self.table.move.value or (), strict=False))
        return self.choice.calls.method(table, "moved", _OUTPUTS_SHOWN, **cell, text=True)

    def show(self, call: Call) -> tuple[bytes, str]:
        return b"", markup.outputs(call.result, *self.choice.pair())


class PlanView(View):
    title = "Plan"

    def __init__(self, choice: Choice, price: float) -> None:
        super().__init__(choice)
        self.calls = w.SelectionSlider(
            options=[(f"{n:,}", n) for n in _SIZES],
            value=400,
            description="Judge calls",
            style=FITTED,
            layout={"width": "32em"},
        )
        self.price = w.FloatText(
            price, description="Dollars a call", step=0.0001, style=FITTED, layout={"width": "15em"}
        )
        self.controls = [self.calls, self.price]

    def options(self) -> dict[str, Any]:
        """The arguments that `plan` and `rescore_set` share. `n` counts the earlier waves too."""
        shared = {"by": self.choice.strata, "to": self.choice.target.value}
        least = self.choice.call(plan, n=1, **shared).result
        return {"n": least.n - least.calls + self.calls.value, **shared}

    def call(self) -> Call:
        return self.choice.call(plan, **self.options(), cost_per_call=self.price.value or None)

    def drawn(self) -> Call:
        return self.choice.call(rescore_set, **self.options())

    def show(self, call: Call) -> tuple[bytes, str]:
        chart, html = super().show(call)
        hint = "" if self.price.value else "<p>Enter the price of a call to see the cost.</p>"
        return chart, html + hint
