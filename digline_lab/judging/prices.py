"""What calls cost."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any

from digline_lab.errors import ArgumentError

_FRAMING = 1000  # tokens that a provider may add around the messages and the schema


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.2g}"


@dataclass(frozen=True)
class Prices:
    """Dollars for a million tokens."""

    input: float
    output: float
    cached_input: float
    cache_write: float

    @classmethod
    def of(cls, given: Any) -> Prices | None:
        """Check a ``prices=`` argument. Cached tokens cost as much as others unless it says."""
        if given is None:
            return None
        try:
            if not isinstance(given, Mapping):
                given = dict(zip(("input", "output"), given, strict=True))
            defaults = dict.fromkeys(("cached_input", "cache_write"), given["input"])
            prices = cls(**defaults | dict(given))
            if all(0 <= price < math.inf for price in astuple(prices)):
                return prices
        except (TypeError, ValueError, KeyError):
            pass
        raise ArgumentError(
            "prices are dollars for a million tokens, as (2.5, 10) for input and output, or a "
            "dict of 'input', 'output' and optionally 'cached_input' and 'cache_write'."
        )

    def cost(self, input: float, output: float, cached: int = 0, written: int = 0) -> float:
        """Price a call. `input` includes the tokens read from and written to the cache."""
        plain = max(input - cached - written, 0) * self.input + output * self.output
        return (plain + cached * self.cached_input + written * self.cache_write) / 1e6

    def at_most(self, size: int, output: int) -> float:
        """Bound the cost of a request of `size` bytes. No token is shorter than a byte."""
        dearest = max(self.input, self.cached_input, self.cache_write)
        return ((size + _FRAMING) * dearest + output * self.output) / 1e6
