"""The explorer's controls, and the choice that all its views share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import ipywidgets as w

from digline_lab.analyses.scope import Scope, scope_of
from digline_lab.errors import ArgumentError, listing
from digline_lab.history import History
from digline_lab.widgets.calls import Call, Calls

FITTED = {"description_width": "initial"}
_LENGTHS = {"Y": "year", "Q": "quarter", "M": "month", "W": "week", "D": "day"}


class Menu(w.Dropdown):
    """A dropdown whose options follow the data. It keeps the user's pick while that is on offer."""

    options: tuple[tuple[str, Any], ...]

    def __init__(self, description: str) -> None:
        layout = {"width": "auto", "max_width": "26em", "margin": "2px 14px 2px 0"}
        super().__init__(description=description, style=FITTED, layout=layout)
        self._picked: list[Any] = []
        self._offering = False
        self.observe(self._remember, "value")

    def offer(self, options: Iterable[tuple[str, Any]], default: int = 0) -> None:
        """Set the labels and their values, and the position to start at."""
        options = tuple(options)
        values = [value for _, value in options]
        self._offering = True
        if options != self.options:
            self.options = options
        if options:
            kept = [values.index(value) for value in self._picked if value in values]
            self.index = kept[0] if kept else default % len(options)
        self.disabled, self._offering = len(options) < 2, False

    def _remember(self, change: Any) -> None:
        if not self._offering:
            self._picked = [change.new]


def named(names: Iterable[str]) -> list[tuple[str, str]]:
    return [(name, name) for name in names]


def row(*controls: w.Widget) -> w.Box:
    return w.Box(controls, layout={"flex_flow": "row wrap", "align_items": "center"})


class Choice:
    """The suite, criterion, period length, strata and judges that the views are about."""

    def __init__(self, history: History, criterion: str | None, by: tuple[str, ...]) -> None:
        self.calls, whole = Calls(), Call("h", lambda: history)
        self.suite, self.criterion, self.period = Menu("Suite"), Menu("Criterion"), Menu("Period")
        self.by, self.then_by, self.target = Menu("Strata"), Menu("and"), Menu("Target judge")
        self.old, self.stratum = Menu("Against"), Menu("Stratum")
        suites = history.suites
        offered = [
            (" / ".join(map(str, suite.values())), self.calls.method(whole, "filter", **suite))
            if len(suites) > 1
            else ("", whole)
            for suite in suites
        ]
        sizes = [len(call.result.tables.outputs) for _, call in offered]
        self.suite.offer(offered, sizes.index(max(sizes)))
        own = history.settings.calendar.length or "as loaded"
        others = [(word, length) for length, word in _LENGTHS.items() if length != own]
        self.period.offer([(_LENGTHS.get(own, own), None), *others])
        self._strata_of = cache(_strata_of)
        if criterion or by:
            self._start_at(history, criterion, by)
        shown = [self.criterion, self.period, self.by, self.then_by, self.target]
        self.menus = [self.suite] * (len(suites) > 1) + shown

    def _start_at(self, history: History, criterion: str | None, by: tuple[str, ...]) -> None:
        offered = self._strata_of(history)
        if unknown := [name for name in by if name not in offered]:
            raise ArgumentError(
                f"There is no stratum {unknown[0]!r}. There are {listing(offered)}."
            )
        for menu, name in zip(
            (self.criterion, self.by, self.then_by), (criterion, *by), strict=False
        ):
            if name is not None:
                menu.options = (("", None), (name, name))
                menu.value = name

    def settle(self) -> None:
        """Offer what the chosen suite and criterion have."""
        history = self.history.result
        self.criterion.offer(named(history.criteria))
        strata = [name for name in self._strata_of(history) if name != self.criterion.value]
        self.by.offer([("none", None), *named(strata)])
        further = [name for name in strata if self.by.value not in (None, name)]
        self.then_by.offer([("none", None), *named(further)])
        self.target.offer(named(self.judges), self.scope.in_use)

    @property
    def history(self) -> Call:
        return self.suite.value

    @property
    def scope(self) -> Scope:
        return scope_of(
            self.history.result, criterion=self.criterion.value, period=self.period.value
        )

    @property
    def periods(self) -> list[str]:
        return [period.label for period in self.scope.periods]

    @property
    def judges(self) -> list[str]:
        return [judge.label for judge in self.scope.judges]

    @property
    def names(self) -> list[str]:
        return [menu.value for menu in (self.by, self.then_by) if menu.value is not None]

    @property
    def strata(self) -> str | list[str] | None:
        """The chosen strata, as one would write `by`."""
        return self.names[0] if len(self.names) == 1 else self.names or None

    def call(self, analysis: Callable[..., Any], /, *args: Any, **options: Any) -> Call:
        """Call an analysis on the chosen suite, criterion and period length."""
        criterion = None if self.criterion.value == "score" else self.criterion.value
        shared = {"criterion": criterion, "period": self.period.value}
        return self.calls.function(analysis, self.history, *args, **options, **shared)

    def pair(self) -> tuple[str, str]:
        """Offer the judges to set against the target; return the chosen one and the target."""
        others = [judge for judge in self.judges if judge != self.target.value]
        self.old.offer(named(others), max(self.target.index - 1, 0))
        if not others:
            raise ArgumentError(
                f"Only {self.target.value} has scored these outputs, and this view takes two "
                "judges. Before changing the judge, see Plan."
            )
        return self.old.value, self.target.value

    def where(self) -> dict[str, str] | None:
        """Offer the strata; return the chosen one, as `transitions` takes it."""
        strata = self.scope.strata(self.names)
        found = [
            (strata.label(i), dict(zip(self.names, map(str, values), strict=True)))
            for i, values in enumerate(strata.values)
            if values
        ]
        self.stratum.offer([("all outputs", None), *found])
        return self.stratum.value


def _strata_of(history: History) -> list[str]:
    """A history's stratum columns, and the criteria whose verdicts can serve as strata."""
    verdicts = [
        name
        for name in history.criteria
        if all(judge.scale == (0, 1) for judge in history.criterion(name).judges)
    ]
    return list(dict.fromkeys([*history.stratum_columns, *verdicts]))
