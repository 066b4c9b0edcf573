"""What identifies a function that is a judge."""

from __future__ import annotations

import ast
import dis
import inspect
import textwrap
from collections.abc import Callable, Iterator
from functools import partial
from types import CodeType, FunctionType
from typing import Any

from digline_lab.fingerprints import digest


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
        name: _material(held, seen)
        if isinstance(held, FunctionType)
        and (name not in loaded or held.__module__ == function.__module__)
        else _constant(held)
        for name, held in sorted(outer.items())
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
