"""Rejoin digline runs that were read apart: chains of replays, and redacted copies."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa

from digline_lab import columns
from digline_lab.readers import digline
from digline_lab.schema import Tables
from digline_lab.stats.groups import number


def rejoined(tables: Tables) -> Tables:
    """Refer each replay to its root, and give each run's check one judge."""
    if all(source.format != digline.FORMAT for source in tables.sources.values()):
        return tables
    scores = {name: _one_judge(block, tables) for name, block in tables.scores.items()}
    return replace(tables, outputs=_rooted(tables), scores=scores)


def _rooted(tables: Tables) -> pa.Table:
    """Move each replay's outputs to the first run of its chain.

    A replay that was read without its source took that for the root, although it is a replay too.
    """
    source_of: dict[str, str] = {}
    for block in tables.scores.values():
        replay, replays = columns.codes(block, "repeat")
        source, sources = columns.codes(block, "replay_of")
        for row in number(replay, source)[1]:
            if replay[row] >= 0 and source[row] >= 0:
                source_of[replays[replay[row]]] = sources[source[row]]
    run, names = columns.codes(tables.outputs, "run")
    code_of = {name: code for code, name in enumerate(names)}
    parents = [code_of.get(source_of.get(name, name), code) for code, name in enumerate(names)]
    root = np.array([*parents, -1])
    for _ in range(len(names).bit_length()):  # each turn doubles the length of chain followed
        root = root[root]
    moved = np.flatnonzero(root[run] != run)
    if not len(moved):
        return tables.outputs
    rows = np.arange(len(run))
    row_of_run = np.zeros(len(names) + 1, int)
    row_of_run[run] = rows
    rows[moved] = row_of_run[root[run[moved]]]
    outputs = columns.put(tables.outputs, "produced_at", tables.outputs["produced_at"].take(rows))
    return columns.put(outputs, "run", columns.labels(root[run], names))


def _one_judge(block: pa.Table, tables: Tables) -> pa.Table:
    """Give a run's check the judge that is best recorded in any document of that run."""
    run, _ = columns.codes(block, "repeat")
    judge, fingerprints = columns.codes(block, "judge")
    pair, examples = number(run, judge)
    judge_of = judge[examples]
    parts = [tables.judges[fingerprints[code]].parts for code in judge_of]
    fullest: dict[tuple[int, str], int] = {}
    for each in sorted(range(len(examples)), key=lambda each: -len(parts[each])):
        own_run = int(run[examples[each]])
        check = parts[each].get("assertion_id")
        if own_run >= 0 and check:
            judge_of[each] = fullest.setdefault((own_run, str(check)), judge_of[each])
    return columns.put(block, "judge", columns.labels(judge_of[pair], fingerprints))
