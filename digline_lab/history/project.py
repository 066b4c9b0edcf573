"""``digline-lab.toml``: what to load, what to report and what to check, written down once."""

from __future__ import annotations

import difflib
import functools
import glob
import importlib
import inspect
import os
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ParamSpec

from digline_lab.errors import ReadError, listing
from digline_lab.history.core import History

P = ParamSpec("P")
FILE_NAME = "digline-lab.toml"
_COMPARING = (
    *("before", "after", "by", "to", "variants", "criterion", "measure", "pass_at"),
    *("period", "tz", "confidence", "target"),
)
# [load] takes whatever `load` does. The other two are for commands of later layers.
KEYS = {
    "report": ("path", *_COMPARING, "cost_per_call", "published", "template", "text"),
    "check": (*_COMPARING, "tolerance"),
}
_CONNECTING = ("engine", "table")
_AFTER_LOADING = ("strata", "filter")
_PATHS = {"load": ("source", "strata"), "report": ("path", "published", "template")}
_TAKE_SEVERAL = ("source", "path")


@dataclass(frozen=True)
class Project:
    """A project file's three tables, with every path made absolute."""

    path: Path
    load: dict[str, Any]
    report: dict[str, Any]
    check: dict[str, Any]

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Project:
        """Read and check a file. The keys of ``[load]`` are checked when it is loaded."""
        path = Path(os.path.abspath(os.path.expanduser(path)))
        try:
            content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise ReadError(f"Cannot read {path}: {error.strerror}.") from None
        except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
            raise ReadError(f"{path.name} is not valid TOML in UTF-8: {error}.") from None
        _refuse_unknown(path.name, content, ("load", *KEYS))
        tables = {name: _table(path, name, content.get(name, {})) for name in ("load", *KEYS)}
        if tables["load"].keys().isdisjoint(("source", *_CONNECTING)):
            raise ReadError(f'{path.name} names no source. Add source = "scores.csv" under [load].')
        return cls(path, **tables)


def is_project(source: Any) -> bool:
    """Whether a source is a local ``.toml`` file."""
    is_path = isinstance(source, str | os.PathLike) and "://" not in str(source)
    return is_path and str(source).lower().endswith(".toml")


def nearest(folder: Path) -> Path | None:
    """Find the project file in a folder, or in the nearest one above it."""
    files = (each / FILE_NAME for each in (folder, *folder.parents))
    return next((file for file in files if file.is_file()), None)


def reading_projects(load: Callable[P, History]) -> Callable[P, History]:
    """Let `load` take a project file for a source. Keywords that are passed override its own."""
    known = (*inspect.signature(load).parameters, *_CONNECTING, *_AFTER_LOADING)
    plain_load: Callable[..., History] = load

    def of_project(path: Any, given: Mapping[str, Any]) -> History:
        project = Project.read(path)
        _refuse_unknown(f"{project.path.name}, under [load],", project.load, known)
        keywords = overridden(project.load, given)
        if any(map(is_project, keywords.get("source", ()))):
            raise ReadError(f"{project.path.name} names a project file as its source. Name data.")
        strata, wanted = (keywords.pop(name, None) for name in _AFTER_LOADING)
        if keywords.keys().isdisjoint(_CONNECTING):
            history = plain_load(**keywords)
        else:  # found by name, as it lies in a later layer
            warehouse = importlib.import_module("digline_lab.warehouse.project_source")
            history = warehouse.connected(project.path, keywords)
        history = history.with_strata(strata) if strata else history
        return history.filter(wanted) if wanted else history

    @functools.wraps(load)
    def load_any(source: Any, **keywords: Any) -> History:
        sources = source if isinstance(source, list | tuple) else [source]
        if len(sources) == 1 and is_project(sources[0]):
            return of_project(sources[0], keywords)
        if any(map(is_project, sources)):
            source = [of_project(each, {}) if is_project(each) else each for each in sources]
        return plain_load(source, **keywords)

    return load_any  # type: ignore[return-value]


def overridden(keywords: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Lay the keywords that were given over a file's. Two mappings are merged."""
    merged = dict(keywords)
    for name, value in given.items():
        if isinstance(value, Mapping) and isinstance(merged.get(name), Mapping):
            merged[name] = {**merged[name], **value}
        elif value is not None:
            merged[name] = value
    return merged


def _table(path: Path, name: str, table: Any) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise ReadError(f"In {path.name}, {name} is a table: write [{name}] on a line of its own.")
    if name in KEYS:
        _refuse_unknown(f"{path.name}, under [{name}],", table, KEYS[name])
    for key in table.keys() & set(_PATHS.get(name, ())):
        several = key in _TAKE_SEVERAL
        given = table[key] if several and isinstance(table[key], list) else [table[key]]
        if not given or not all(isinstance(each, str) and each for each in given):
            raise ReadError(f"In {path.name}, {key} is a path in quotes; got {table[key]!r:.60}.")
        paths = [_beside(path.parent, each, pattern=key == "source") for each in given]
        table[key] = paths if several else paths[0]
    for key in table.keys() & {"columns", "values"}:
        table[key] = _with_nulls(table[key])
    return table


def _beside(folder: Path, location: str, *, pattern: bool) -> str:
    """Make a path relative to the project's folder, whose own name is never a pattern."""
    if "://" in location:
        return location
    location = os.path.expanduser(location)
    path = os.path.join(folder, location)
    if pattern and glob.has_magic(location) and not os.path.exists(path):
        return os.path.join(glob.escape(str(folder)), location)
    return path


def _with_nulls(value: Any) -> Any:
    """TOML has no null, so an empty string stands for None."""
    if isinstance(value, dict):
        return {key: _with_nulls(inner) for key, inner in value.items()}
    return None if value == "" else value


def _refuse_unknown(where: str, table: Mapping[str, Any], known: Collection[str]) -> None:
    if unknown := [key for key in table if key not in known]:
        close = difflib.get_close_matches(unknown[0], known, 1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise ReadError(
            f"{where} has the unknown key{'s' * (len(unknown) > 1)} {listing(unknown)}.{hint} "
            f"It takes {listing(known, 30)}."
        )
