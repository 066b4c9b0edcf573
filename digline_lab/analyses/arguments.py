"""Checks of the arguments that several analyses take."""

from __future__ import annotations

from typing import Any

import numpy as np

from digline_lab.errors import ArgumentError
from digline_lab.history import History


def checked_history(history: Any) -> History:
    if not isinstance(history, History):
        raise ArgumentError(f"Expected a History, as from load(); got {type(history).__name__}.")
    return history


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise ArgumentError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)
