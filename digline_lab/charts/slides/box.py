"""Rectangles on a slide."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

POINT = 12_700  # in a deck's own unit, the EMU


@dataclass(frozen=True)
class Box:
    """A rectangle, in points."""

    left: float
    top: float
    width: float
    height: float

    @classmethod
    def of(cls, shape: Any) -> Box:
        return cls(*((n or 0) / POINT for n in (shape.left, shape.top, shape.width, shape.height)))

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def emu(self) -> list[int]:
        return [round(n * POINT) for n in (self.left, self.top, self.width, self.height)]

    def place(self, shape: Any) -> None:
        shape.left, shape.top, shape.width, shape.height = self.emu

    def inset(self, *, top: float = 0, bottom: float = 0) -> Box:
        return Box(self.left, self.top + top, self.width, self.height - top - bottom)

    def columns(self, shares: list[float], gap: float) -> list[Box]:
        """Divide the box from left to right, in proportion to `shares`."""
        share_width = (self.width - gap * (len(shares) - 1)) / sum(shares)
        columns = []
        left = self.left
        for share in shares:
            columns.append(Box(left, self.top, share * share_width, self.height))
            left += share * share_width + gap
        return columns
