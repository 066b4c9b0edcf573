"""Find a column by a name that the analyst typed."""

from __future__ import annotations

from collections.abc import Sequence

from digline_lab.readers import header_key


def spelled(known: Sequence[str], name: str) -> str:
    """Find a name whatever its case or spacing: ``topic`` finds ``Topic``. Else return it."""
    alike = (other for other in known if header_key(other) == header_key(name))
    return name if name in known else next(alike, name)
