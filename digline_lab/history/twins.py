"""Twins: answers to one item that agree in every key, and differ only in their text."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from digline_lab import columns
from digline_lab.columns import Bools, Ints
from digline_lab.errors import AmbiguousError, listing
from digline_lab.history.mentions import Mentions
from digline_lab.stats.groups import number


def told_apart_by_text(mentions: Mentions, keys: Sequence[Ints], text: Ints, keyed: Bools) -> Bools:
    """Mark the routine rows among those `keyed` whose text says which output they are.

    Those are the rows of an item that one judge scored with two texts under the same `keys`,
    as it does the turns of a conversation. `text` codes the digests.
    """
    rows = np.flatnonzero(keyed & ~mentions.secondary & ~mentions.repeat & (text >= 0))
    marked = np.zeros(len(text), bool)
    if not len(rows):
        return marked
    item = mentions.item[rows]
    occasion, occasions = number(item, *(codes[rows] for codes in keys))
    if not _several(occasion, text[rows]).any():
        return marked

    def varies_within(*groups: Ints) -> Bools:
        """Mark the occasions on which the text differs within a group."""
        group, examples = number(occasion, *groups)
        varying = np.zeros(len(occasions), bool)
        varying[occasion[examples[_several(group, text[rows])]]] = True
        return varying

    criterion = mentions.criterion[rows]
    twinned = varies_within(criterion, mentions.judge[rows])
    said_routine = np.zeros(len(occasions), bool)
    said_routine[occasion[mentions.routine[rows]]] = True
    across_judges = varies_within(criterion) & ~twinned
    if (unclear := across_judges & ~said_routine).any():
        _ask(mentions, rows[unclear[occasion]])
    twinned |= across_judges
    # Rows of these items that state fewer keys need their text as well, to find their twin.
    return np.isin(mentions.item, item[twinned[occasion]]) & ~mentions.secondary & (text >= 0)


def _several(group: Ints, text: Ints) -> Bools:
    """Mark the groups that have more than one text."""
    return np.bincount(group[number(group, text)[1]]) > 1


def _ask(mentions: Mentions, rows: Ints) -> None:
    ids = sorted(set(columns.values_at(mentions.table, "item_id", rows)))
    raise AmbiguousError(
        f"Two judges scored different texts for the item_id {listing(ids, 3)}, and nothing else "
        "tells the outputs apart. If the later rows are other answers, such as further turns, "
        "give them a column purpose='routine'. If they score the same answers again, give them "
        "purpose='rescore'."
    )
