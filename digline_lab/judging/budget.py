"""A cap on spending that concurrent calls cannot overrun."""

from __future__ import annotations

import threading

from digline_lab.judging.failures import StoppedError
from digline_lab.judging.prices import dollars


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
