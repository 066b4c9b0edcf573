"""Calls that carry their own code, so that a view and the line beneath it cannot disagree."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from digline_lab.charts import plot
from digline_lab.results import Pictured

_MOST_KEPT = 48


@dataclass(frozen=True)
class Call:
    """A line of code and what it returns. Nothing runs until `result` is asked for."""

    code: str
    run: Callable[[], Any]

    @cached_property
    def result(self) -> Any:
        return self.run()

    @cached_property
    def chart(self) -> bytes:
        """The result's chart as a PNG, or nothing if it has none."""
        return plot.png(self.result) if isinstance(self.result, Pictured) else b""

    def __repr__(self) -> str:
        return self.code


class Calls:
    """Makes calls, and keeps the latest so that going back to a view costs nothing."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, Call] = OrderedDict()

    def function(self, function: Callable[..., Any], on: Call, /, *args: Any, **given: Any) -> Call:
        """``dl.function(on, ...)``, leaving out the options that are None."""
        options = {name: value for name, value in given.items() if value is not None}
        code = f"dl.{function.__name__}({_written((on, *args), options)})"
        return self._keep(Call(code, lambda: function(on.result, *args, **options)))

    def method(self, on: Call, name: str, /, *args: Any, **options: Any) -> Call:
        """``on.name(...)``."""
        code = f"{on.code}.{name}({_written(args, options)})"
        return self._keep(Call(code, lambda: getattr(on.result, name)(*args, **options)))

    def _keep(self, call: Call) -> Call:
        call = self._kept.setdefault(call.code, call)
        self._kept.move_to_end(call.code)
        if len(self._kept) > _MOST_KEPT:
            self._kept.popitem(last=False)
        return call


def _written(args: tuple[Any, ...], options: dict[str, Any]) -> str:
    return ", ".join([*map(repr, args), *(f"{name}={value!r}" for name, value in options.items())])
