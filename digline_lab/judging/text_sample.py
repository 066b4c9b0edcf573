"""Draw outputs that have text, for people to label or for the canary."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from digline_lab import columns
from digline_lab.columns import Bools, Ints
from digline_lab.errors import ArgumentError
from digline_lab.history import History
from digline_lab.history.panel import Panel
from digline_lab.history.strata import Strata
from digline_lab.judging.case_texts import MissingTexts, cases_of
from digline_lab.judging.cases import Case
from digline_lab.stats.allocation import quotas


def readable(panel: Panel) -> Bools:
    """Mark the positions whose text is recorded, or refuse if there is none."""
    held = columns.among(panel.outputs, "has_text", True)
    found = (held | columns.present(panel.outputs, "output_ref"))[panel.output]
    if not found.any():
        raise ArgumentError(
            "No output text was recorded, so there is nothing to read. Load rows that have an "
            "'output' or 'output_ref' column."
        )
    return found


def with_quotas(strata: Strata, positions: Ints, n: int) -> list[tuple[Ints, int]]:
    """Split positions by stratum, each part with its equal share of `n`."""
    parts = [part for _, part in strata.split(positions)]
    if len(parts) > n:
        raise ArgumentError(f"{n:,} outputs cannot cover {len(parts):,} strata. Use fewer strata.")
    shares = quotas(np.array([len(part) for part in parts]), min(n, len(positions)))
    return list(zip(parts, map(int, shares), strict=True))


def texts_of(history: History, outputs: Ints, ref_root: str | Path | None) -> list[Case]:
    """Fetch the outputs' cases. Their numbers of samples may differ, as no mean is taken."""
    try:
        return list(cases_of(history, outputs, ref_root=ref_root))
    except MissingTexts as error:
        opening = "Some drawn outputs cannot be read. Supply them, or narrow with filter()."
        raise ArgumentError("\n".join([opening, *error.faults])) from None
