"""Recognise re-scores of the outputs that a filter took away, lest they pass for new outputs.

A filtered history keeps the tables that it was cut from. Saved, it keeps only their outline:
which judge scored which output, with every name replaced by a hash, and no value or stratum.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from digline_lab import columns
from digline_lab.errors import AmbiguousError
from digline_lab.hashing import hashes
from digline_lab.history import merge
from digline_lab.history.mentions import secondary_scores
from digline_lab.history.restored_keys import without_zeros
from digline_lab.periods import Calendar
from digline_lab.schema import JudgeVersion, Tables, Unfiltered

_NAMES = ("item_id", "tenant", "suite", "variant", "turn", "run", "output_ref")
_FACTS = ("period", "produced_at", "scored_at", "output_digest", "source")
_OF_SCORES = ("output_id", "judge", "purpose", "design")


def outline(unfiltered: Unfiltered) -> Unfiltered:
    """Return what a saved history keeps of the tables that it was filtered from."""
    if unfiltered.is_outline:
        return unfiltered
    return Unfiltered(_outline(unfiltered.tables), is_outline=True)


def _outline(tables: Tables) -> Tables:
    outputs = columns.only(tables.outputs, *_NAMES, *_FACTS)
    for name in columns.only(outputs, *_NAMES, "source").column_names:
        text = outputs[name].cast(pa.string())
        hashed = hashes(without_zeros(text) if name == "item_id" else text)
        masked = pa.array(hashed, mask=~columns.present(outputs, name)).cast(pa.string())
        is_label = name not in ("item_id", "output_ref")
        outputs = columns.put(outputs, name, masked.dictionary_encode() if is_label else masked)
    return Tables(
        outputs=outputs,
        scores={name: columns.only(block, *_OF_SCORES) for name, block in tables.scores.items()},
        judges={key: JudgeVersion(key, kind=judge.kind) for key, judge in tables.judges.items()},
    )


def with_rescores_labelled(
    parts: Sequence[Tables], unfiltered: Sequence[Unfiltered], calendar: Calendar
) -> list[Tables]:
    """Label the scores that a further judge gives to the outputs of the `unfiltered` tables."""
    labelled = list(parts)
    for whole in unfiltered:
        labelled = [_labelled(part, whole, calendar) for part in labelled]
    return labelled


def _labelled(part: Tables, whole: Unfiltered, calendar: Calendar) -> Tables:
    comparable = _outline(part) if whole.is_outline else part
    try:
        became = merge.merge([whole.tables, comparable], calendar, adding=True).output
    except AmbiguousError:  # the filter may be what tells the outputs apart
        return part
    held_became, added_became = np.split(became, [len(whole.tables.outputs)])
    scores = dict(part.scores)
    for name in scores.keys() & whole.tables.scores.keys():
        held = whole.tables.scores[name]
        added = scores[name]
        held_output = held_became[held["output_id"].to_numpy()]
        added_output = added_became[added["output_id"].to_numpy()]
        rescores = np.isin(added_output, held_output) & ~columns.present(added, "purpose")
        rescores &= ~secondary_scores(added, part.judges)
        for judge in columns.distinct(added, "judge"):
            scored_before = np.isin(added_output, held_output[columns.among(held, "judge", judge)])
            rescores &= ~(columns.among(added, "judge", judge) & scored_before)
        scores[name] = columns.relabel(added, "purpose", np.flatnonzero(rescores), "rescore")
    return replace(part, scores=scores)
