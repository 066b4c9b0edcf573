"""The errors that the library raises. Their messages never quote output text or keys."""

from __future__ import annotations

from collections.abc import Iterable


class Error(Exception):
    """Base class of every error raised by digline_lab."""


class ReadError(Error):
    """A source cannot be read. The message names the file, the place and the cause."""


class AmbiguousError(Error):
    """The data allows several readings. The message lists them and says how to choose."""


class ArgumentError(Error, ValueError):
    """An argument is out of range, or names something that the history lacks."""


class NotComparableError(Error):
    """Nothing bridges two judges. The message says what to re-score."""


def listing(values: Iterable[object], limit: int = 8) -> str:
    """Quote the first few values for a message, and count the rest."""
    quoted = [repr(value if len(value) <= 60 else value[:57] + "...") for value in map(str, values)]
    rest = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return (", ".join(quoted[:limit]) + rest) or "none"
