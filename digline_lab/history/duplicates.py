"""Find the scores that were read twice, and the labels that were corrected."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from digline_lab import columns
from digline_lab.columns import NEVER, Bools, Ints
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
    if "scored_at" in block.column_names:  # JSON is often written to the millisecond
        block = columns.put(block, "scored_at", columns.times(block, "scored_at") // 1000)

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


def corrected(block: pa.Table, reading: Ints, by_people: Bools, added: Bools) -> Ints:
    """Return the labels that their rater replaced with a later one in the same round.

    Only labels that this library wrote, or that are being added, are taken for corrections: in
    another table one name may stand for several people.
    """
    rows = np.flatnonzero(by_people & ~columns.present(block, "repeat"))
    if not len(rows):
        return rows
    labels = columns.take(block, rows)
    in_round, _ = columns.codes(labels, "round")
    scored_at = columns.times(labels, "scored_at")
    _, moment = np.unique(scored_at, return_inverse=True)
    # Without a round, a label of another date is a re-label, which is compared with the first.
    group, groups = number(reading[rows], in_round, np.where(in_round < 0, moment, -1))
    rank, _ = number(np.where(scored_at == NEVER, -1, moment), added[rows])
    corrects = added[rows] | columns.present(labels, "format_version")
    latest = np.full(len(groups), -1)
    np.maximum.at(latest, group[corrects], rank[corrects])
    return rows[rank < latest[group]]


def _turn_within(group: Ints) -> Ints:
    """Count the earlier rows of each row's group."""
    order = np.argsort(group, kind="stable")
    turn = np.empty(len(group), int)
    turn[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return turn
