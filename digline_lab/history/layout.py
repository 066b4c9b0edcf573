"""The three tables as analysts see them: every column present, under plain types."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

import pyarrow as pa

from digline_lab import columns
from digline_lab.columns import Ints
from digline_lab.history.criteria import Criterion
from digline_lab.periods import Period
from digline_lab.schema import ITEM, LABEL, OUTPUT_COLUMNS, SCORE_COLUMNS

_ALWAYS = ("value", "why", "passed", "scored_at", "purpose", "round", "source", "row")


def outputs(held: pa.Table, period: Ints, periods: Sequence[Period]) -> pa.Table:
    table = columns.put(held, "period", columns.labels(period, [p.label for p in periods]))
    table = table.add_column(0, "output_id", pa.arange(0, len(table)).cast(pa.int32()))
    table = table.select([name for name in table.column_names if name != ITEM])
    return _complete(table, {"output_id": pa.int32(), **OUTPUT_COLUMNS})


def scores(held: pa.Table, criteria: Sequence[Criterion]) -> pa.Table:
    wanted = {"output_id": pa.int32(), "item_id": pa.string()}
    wanted |= dict.fromkeys(("criterion", "judge", "fingerprint"), LABEL)
    wanted |= {name: SCORE_COLUMNS[name] for name in _ALWAYS}
    ids, blocks, last = held["item_id"].combine_chunks(), [], None
    for criterion in criteria:
        block = criterion.table()
        if last is None or not block["output_id"].equals(last[0]):
            last = block["output_id"], ids.take(criterion.output)
        blocks.append(_complete(columns.put(block, "item_id", last[1]), wanted))
    return columns.widen(columns.concat(blocks))


def judges(criteria: Sequence[Criterion]) -> pa.Table:
    rows: dict[str, dict[str, object]] = {}
    judged: dict[str, list[str]] = {}
    for criterion in criteria:
        for judge in criterion.judges:
            judged.setdefault(judge.fingerprint, []).append(criterion.name)
            low, high = judge.scale or (None, None)
            row: dict[str, object] = {
                "name": judge.label,
                "fingerprint": judge.fingerprint,
                "kind": judge.kind,
                "identified": judge.identified,
                "gaps": "; ".join(judge.gaps),
                "criteria": judged[judge.fingerprint],
                "scale_low": low,
                "scale_high": high,
                "parts": json.dumps(dict(judge.parts), sort_keys=True),
            }
            rows.setdefault(judge.fingerprint, row)
    return pa.Table.from_pylist(list(rows.values()))


def _complete(table: pa.Table, wanted: Mapping[str, pa.DataType]) -> pa.Table:
    """Put the wanted columns first, adding those that are absent."""
    first = {}
    for name, kind in wanted.items():
        narrow = pa.dictionary(pa.int8(), pa.string()) if kind == LABEL else kind
        column = table[name] if name in table.column_names else pa.nulls(len(table), narrow)
        first[name] = column if kind == LABEL else column.cast(kind)
    rest = {name: table[name] for name in table.column_names if name not in wanted}
    return columns.widen(pa.table(first | rest))
