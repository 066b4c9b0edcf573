"""The engine and the table that a project file names, with credentials from the environment."""

from __future__ import annotations

import inspect
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from digline_lab.errors import Error, ReadError, listing
from digline_lab.history import History
from digline_lab.warehouse.connection import connect

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_WRITTEN_PASSWORD = re.compile(r"://[^/:@]*:(?!\$\{\w+\}@).+@|password=(?!\$\{\w+\}(&|$))")
_OF_ADDED_FILES = ("encoding", "dayfirst", "sheet", "date")


def connected(path: Path, keywords: dict[str, Any]) -> History:
    """Connect as a project's ``[load]`` says, and add the verdicts and labels of its `source`."""
    sources = keywords.pop("source", None)
    of_files = {name: keywords.pop(name) for name in _OF_ADDED_FILES if name in keywords}
    if not all(isinstance(keywords.get(name), str) for name in ("engine", "table")):
        raise ReadError(
            f'In {path.name}, engine and table go together, as engine = "${{DATABASE_URL}}" and '
            'table = "scores".'
        )
    if unknown := keywords.keys() - inspect.signature(connect).parameters.keys():
        raise ReadError(f"In {path.name}, {listing(sorted(unknown))} cannot go with an engine.")
    history = connect(**keywords | {"engine": _engine(path, keywords["engine"])})
    return history.add(sources, **of_files) if sources else history


def _engine(path: Path, written: str) -> Any:
    if _WRITTEN_PASSWORD.search(written):
        raise ReadError(
            f"{path.name} has a password in it. Leave it out and set PGPASSWORD, or write "
            "${NAME} for a variable of the environment."
        )
    if missing := [name for name in _VARIABLE.findall(written) if not os.environ.get(name)]:
        raise ReadError(f"{path.name} needs the environment variable {listing(missing)}.")

    def value(variable: re.Match[str]) -> str:
        text = os.environ[variable[1]]
        return quote(text, safe="") if "://" in written else text

    engine = _VARIABLE.sub(value, written)
    if engine == "spark":
        try:
            from pyspark.sql import SparkSession
        except ImportError:
            raise Error("Spark needs pyspark: pip install pyspark.") from None
        return SparkSession.builder.getOrCreate()
    return engine if "://" in engine else str(path.parent / os.path.expanduser(engine))
