"""How a set of outputs was drawn. It travels with their rows, as text in a ``design`` column."""

from __future__ import annotations

import json
from dataclasses import dataclass

from digline_lab.errors import ReadError

_VERSION = 1


@dataclass(frozen=True)
class Design:
    """The strata that a set was drawn by, which wave it was, and its seed."""

    by: tuple[str, ...]
    wave: int
    seed: int

    def __str__(self) -> str:
        return json.dumps({"version": _VERSION, **vars(self)}, ensure_ascii=False)

    @classmethod
    def read(cls, text: str) -> Design | None:
        """Return None for text that is not a design of this library's."""
        try:
            fields = json.loads(text)
            if fields["version"] > _VERSION:
                raise ReadError("A re-score set was drawn by a newer digline_lab. Upgrade it.")
            by = [fields["by"]] if isinstance(fields["by"], str) else fields["by"] or []
            return cls(tuple(map(str, by)), int(fields["wave"]), int(fields["seed"]))
        except (ValueError, KeyError, TypeError):
            return None
