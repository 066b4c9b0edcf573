"""What calls cost, and a cap that concurrent calls cannot overrun."""

from __future__ import annotations

import math
import threading
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any

from digline_lab.errors import ArgumentError
from digline_lab.judging.failures import StoppedError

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
            prices = cls(
                **dict.fromkeys(("cached_input", "cache_write"), given["input"]) | {**given}
            )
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


class Budget:
    """Sets aside the most that a call can cost before it is made.

    `spent` is what earlier attempts cost, and `dearest` the dearest call among them.
    """

    def __init__(self, cap: float | None, spent: float = 0.0, dearest: float = 0.0) -> None:
        self._cap, self._spent = cap, spent
        self._held: list[float] = []
        self._dearest, self._tried = dearest, False
        self._changed = threading.Condition()

    def reserve(self, most: float) -> float:
        """Wait until a call fits under the cap, and return what was set aside for it."""
        if self._cap is None:
            return 0.0
        with self._changed:
            while True:
                # A server may bill more than it should, so one call goes alone to find out.
                amount = max(most, self._dearest)
                fits = self._spent + sum(self._held) + amount <= self._cap
                if fits and (self._tried or not self._held):
                    self._held.append(amount)
                    return amount
                if not self._held:
                    raise StoppedError(
                        f"Stopped at the cap of {dollars(self._cap)}: {dollars(self._spent)} is "
                        f"spent, and the next call could cost {dollars(amount)} if its reply took "
                        "all of max_tokens. Raise max_cost.",
                        "cap",
                    )
                self._changed.wait()

    def settle(self, reserved: float, cost: float | None) -> None:
        """Release a reservation. A call whose cost is not known counts with all of it."""
        if self._cap is None:
            return
        with self._changed:
            self._held.remove(reserved)
            self._spent += reserved if cost is None else cost
            self._dearest = max(self._dearest, cost or 0.0)
            self._tried |= cost != 0 or not reserved
            self._changed.notify_all()
