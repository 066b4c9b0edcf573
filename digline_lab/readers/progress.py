"""A progress line that appears only once a load has taken a while."""

from __future__ import annotations

import time
from typing import Any

DELAY = 3.0  # seconds


class Progress:
    """Counts rows as they are read."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._rows = 0
        self._bar: Any = None

    def advance(self, rows: int) -> int:
        """Count more rows, and return how many there have been."""
        self._rows += rows
        if self._bar is not None:
            self._bar.update(rows)
        elif time.monotonic() - self._start > DELAY:
            from tqdm.auto import tqdm

            self._bar = tqdm(
                desc="Reading", unit=" rows", unit_scale=True, initial=self._rows, leave=False
            )
        return self._rows

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
