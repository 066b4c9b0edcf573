"""What a judge is given, and what it gives back."""

from __future__ import annotations

import hashlib
from typing import Any

import msgspec

Row = dict[str, Any]  # a scored row, as `load` reads it


class Sample(msgspec.Struct, frozen=True):
    """One recorded answer, with the prompt and the tool calls that led to it."""

    output: str
    input: str | None = None
    trajectory: list[Any] | None = None


class Case(msgspec.Struct, frozen=True):
    """One output to score.

    Attributes
    ----------
    fields
        Copied into its row as they are: ``item_id``, its other keys, any further column.
    samples
        Each is judged by itself, and the scores are averaged.
    context
        The strata that the judge's template or function names.
    """

    fields: dict[str, Any]
    samples: list[Sample]
    context: dict[str, Any] = {}

    @property
    def text_sha(self) -> str:
        """A hash of all that a judge could read of this case."""
        text = msgspec.json.encode([self.samples, self.context], order="deterministic")
        return hashlib.sha256(text).hexdigest()[:32]


class Reply(msgspec.Struct, frozen=True):
    """What came back from one call. `unusable` is why the provider itself gave no verdict."""

    text: str
    unusable: str | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
