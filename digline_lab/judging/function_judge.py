"""A Python function as a judge: what it is given, and what identifies it."""

from __future__ import annotations

import ast
import dis
import inspect
import json
import textwrap
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType
from typing import Any

from digline_lab.errors import ArgumentError
from digline_lab.fingerprints import digest
from digline_lab.judging.cases import Reply
from digline_lab.judging.failures import Unanswered
from digline_lab.judging.prompts import judged


def arguments(function: Callable[..., Any], pairwise: bool) -> dict[int | str, str]:
    """Map each position or keyword of a function to the value that it takes.

    The texts come first, as ``(input, output)`` or ``(output)``, unless they are asked for by
    name. Other arguments without a default are asked for by name.
    """
    texts = ("input", *judged(pairwise))
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return dict(enumerate(texts[1:]))
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    asked = [p for p in named if p.default is p.empty or p.name in texts]
    found: dict[int | str, str] = {}
    if not {p.name for p in asked} >= set(texts[1:]):
        leading = [p for p in asked if p.kind != p.KEYWORD_ONLY][: len(texts)]
        takes = len(texts) if any(p.kind == p.VAR_POSITIONAL for p in parameters) else len(leading)
        if takes < len(texts) - 1:
            raise ArgumentError(f"A judge's function takes ({', '.join(texts)}).")
        found.update(enumerate(texts[-takes:]))
        asked = asked[len(leading) :]
    return found | {p.name: "input" if p.name in ("question", "prompt") else p.name for p in asked}


class Caller:
    """Asks a function."""

    def __init__(self, function: Callable[..., Any], pairwise: bool) -> None:
        self._function, self._arguments = function, arguments(function, pairwise)

    def ask(self, values: Mapping[str, Any]) -> Reply:
        given = {key: values[name] for key, name in self._arguments.items()}
        positional = [given.pop(key) for key in list(given) if isinstance(key, int)]
        try:
            found = self._function(*positional, **{str(key): v for key, v in given.items()})
            if inspect.iscoroutine(found):
                import asyncio

                found = asyncio.run(found)
        except Exception as error:
            raise Unanswered(f"the function raised {type(error).__name__}") from error
        text = found if isinstance(found, str) else json.dumps(found, default=_plain)
        model = found.get("model") if isinstance(found, Mapping) else None
        return Reply(text, model=model and str(model))

    def close(self) -> None:
        """A function holds no connection."""


def _plain(value: Any) -> Any:
    return value.item() if getattr(value, "shape", None) == () else str(value)


def describe(function: Callable[..., Any]) -> str:
    """Return a digest of a function's code and of the constants and helpers that it names.

    Mutable state, and code in other modules, is beyond its reach.
    """
    return digest({"code": _material(function, set())})


def _material(value: Any, seen: set[int]) -> Any:
    if isinstance(value, partial):
        bound = [*value.args, *sorted(value.keywords.items())]
        return [_material(value.func, seen), [_constant(part) for part in bound]]
    function, owner = getattr(value, "__func__", value), getattr(value, "__self__", None)
    if not isinstance(function, FunctionType):
        function, owner = getattr(value, "__wrapped__", type(value).__call__), value
    if not isinstance(function, FunctionType):
        return getattr(value, "__qualname__", type(value).__qualname__)
    if id(function) in seen:
        return None
    seen.add(id(function))
    steps = list(_steps(function.__code__))
    stored = {s.argval for s in steps if s.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")}
    loaded = {s.argval for s in steps if s.opname == "LOAD_GLOBAL"} & function.__globals__.keys()
    outer = {name: function.__globals__[name] for name in loaded}
    read = {s.argval for s in steps if s.opname == "LOAD_ATTR"}
    outer |= {name: held for name, held in getattr(owner, "__dict__", {}).items() if name in read}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            outer[name] = cell.cell_contents
        except ValueError:  # not assigned yet
            continue
    named = {
        name: _material(found, seen)
        if isinstance(found, FunctionType)
        and (name not in loaded or found.__module__ == function.__module__)
        else _constant(found)
        for name, found in sorted(outer.items())
        if name not in stored  # a counter is no part of a judge
    }
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    return [_code(function, steps), named, [_constant(default) for default in defaults]]


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _steps(inner)


def _code(function: FunctionType, steps: list[dis.Instruction]) -> Any:
    """The source without comments or layout; else the bytecode, which varies between Pythons."""
    try:
        if function.__code__.co_name != "<lambda>":  # whose source is its whole line
            return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function.__code__))))
    except (OSError, SyntaxError):
        pass
    return [(step.opname, _constant(step.argval)) for step in steps]


def _constant(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_constant(part) for part in value]
    if isinstance(value, frozenset):
        return sorted(str(_constant(part)) for part in value)
    return value if isinstance(value, str | int | float) else None
