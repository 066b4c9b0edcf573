"""Rejoin digline runs that were read apart: chains of replays, and redacted copies."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa

from digline_lab import columns
from digline_lab.readers import digline
from digline_lab.schema import Tables


def rejoined(tables: Tables) -> Tables:
    """Refer each replay to its root, and give each run's check one judge."""
    if all(source.format != digline.FORMAT for source in tables.sources.values()):
        return tables
    scores = {name: _one_judge(block, tables) for name, block in tables.scores.items()}
    return replace(tables, outputs=_rooted(tables), scores=scores)


def _rooted(tables: Tables) -> pa.Table:
    """A replay read without its source took that for the root, although it is a replay too."""
    replayed: dict[str, str] = {}
    for block in tables.scores.values():
        (run, runs), (root, roots) = (columns.codes(block, c) for c in ("repeat", "replay_of"))
        rows = columns.group(run, root)[1]
        replayed |= {runs[run[i]]: roots[root[i]] for i in rows if min(run[i], root[i]) >= 0}
    run, keys = columns.codes(tables.outputs, "run")
    place = {key: i for i, key in enumerate(keys)}
    step = np.array([*(place.get(replayed.get(key, key), i) for i, key in enumerate(keys)), -1])
    for _ in range(len(keys).bit_length()):  # each turn doubles the length of chain followed
        step = step[step]
    if not len(moved := np.flatnonzero(step[run] != run)):
        return tables.outputs
    example = np.zeros(len(keys) + 1, int)
    donor = np.arange(len(run))
    example[run] = donor
    donor[moved] = example[step[run[moved]]]
    produced = tables.outputs["produced_at"].take(donor)
    outputs = columns.put(tables.outputs, "produced_at", produced)
    return columns.put(outputs, "run", columns.labels(step[run], keys))


def _one_judge(block: pa.Table, tables: Tables) -> pa.Table:
    """Documents of one run that record more or less of its judge mean the same one."""
    run, (judge, fingerprints) = columns.codes(block, "repeat")[0], columns.codes(block, "judge")
    groups, rows = columns.group(run, judge)
    parts = [tables.judges[fingerprints[code]].parts for code in judge[rows]]
    fullest: dict[object, int] = {}
    became = judge[rows]
    for g in sorted(range(len(rows)), key=lambda g: -len(parts[g])):
        if run[rows[g]] >= 0 and (check := parts[g].get("assertion_id")):
            became[g] = fullest.setdefault((run[rows[g]], str(check)), became[g])
    return columns.put(block, "judge", columns.labels(became[groups], fingerprints))
