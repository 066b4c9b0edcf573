"""Dropdowns whose options follow the data."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import ipywidgets as w

FITTED = {"description_width": "initial"}
NOTHING = ""  # the value of an option such as "none"; a dropdown whose value is None goes blank


class Menu(w.Dropdown):
    """A dropdown that keeps the user's pick for as long as that is on offer."""

    options: tuple[tuple[str, Any], ...]

    def __init__(self, description: str) -> None:
        layout = {"width": "auto", "max_width": "26em", "margin": "2px 14px 2px 0"}
        super().__init__(description=description, style=FITTED, layout=layout)
        self._pick: Any = None
        self._offering = False
        self.observe(self._remember, "value")

    @property
    def chosen(self) -> Any:
        """The value, with None for `NOTHING`."""
        return None if self.value == NOTHING else self.value

    @property
    def picked(self) -> bool:
        """Whether the value is the user's own, and no default."""
        return self._pick is not None and self._pick == self.value

    def offer(self, options: Iterable[tuple[str, Any]], default: int = 0) -> None:
        """Set the labels and their values, and the position to start at."""
        options = tuple(options)
        values = [value for _, value in options]
        self._offering = True
        if options != self.options:
            self.options = options
        if self._pick in values:
            self.index = values.index(self._pick)
        elif options:
            self.index = default % len(options)
        self.disabled = len(options) < 2
        self._offering = False

    def prefer(self, value: Any) -> None:
        """Take a value as the user's pick from the next offer on. None forgets the pick."""
        self._pick = value

    def show(self, shown: bool) -> None:
        self.layout.display = None if shown else "none"

    def _remember(self, change: Any) -> None:
        if not self._offering:
            self._pick = change.new


def named(names: Iterable[str], nothing: str | None = None) -> list[tuple[str, str]]:
    """Make options of names. `nothing` labels a first option that chooses none of them."""
    options = [(name, name) for name in names]
    return options if nothing is None else [(nothing, NOTHING), *options]


def row(*controls: w.Widget) -> w.Box:
    return w.Box(controls, layout={"flex_flow": "row wrap", "align_items": "center"})
