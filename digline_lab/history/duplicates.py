"""Find the scores that were read twice."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from digline_lab import columns
from digline_lab.columns import Ints
from digline_lab.schema import SECONDARY_PURPOSES
from digline_lab.stats.groups import number

_OCCASION = ("scored_at", "round", "repeat", "resolved_model", "anchor")


def find(block: pa.Table, reading: Ints) -> Ints:
    """Return the scores that repeat an earlier one in every respect.

    `reading` codes each score's output and judge. Where one source gives an output several values
    at once (4, 4, 5), those are repeats, and only another source can copy them.
    """
    rows = np.flatnonzero(np.bincount(reading)[reading] > 1)
    if not len(rows):
        return rows
    block = columns.take(block, rows)

    def codes(*names: str) -> list[Ints]:
        return [columns.encode(column)[0] for column in columns.only(block, *names).columns]

    # A routine score may have been read again as a re-score; every other purpose sets one apart.
    purposes = [columns.among(block, "purpose", p) for p in SECONDARY_PURPOSES if p != "rescore"]
    occasion, _ = number(reading[rows], *purposes, *codes(*_OCCASION))
    alike, examples = number(occasion, *codes("value", "passed"))
    has_several_values = (np.bincount(occasion[examples]) > 1)[occasion]
    turn = _turn_within(number(alike, *codes("source"))[0])
    _, originals = number(alike, np.where(has_several_values, turn, 0))
    return np.delete(rows, originals)


def _turn_within(group: Ints) -> Ints:
    """Count the earlier rows of each row's group."""
    order = np.argsort(group, kind="stable")
    turn = np.empty(len(group), int)
    turn[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return turn
