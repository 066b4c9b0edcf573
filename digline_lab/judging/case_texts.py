"""Turn the outputs of a history into cases, or refuse and name what is missing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from digline_lab import columns
from digline_lab.columns import Ints
from digline_lab.errors import ArgumentError, ReadError, listing
from digline_lab.history import History
from digline_lab.history.identity import KEYS
from digline_lab.history.texts import fetch_rows
from digline_lab.judging import references
from digline_lab.judging.cases import Case, Sample
from digline_lab.judging.judge import Judge
from digline_lab.judging.workers import lacking
from digline_lab.readers import digline
from digline_lab.results import count

_AT_ONCE = 5_000  # outputs whose text is in memory together
_DOWNLOADS = 16
_SHOWN = 5
_NO_ANSWER = "no recorded answer"
_NOT_RECORDED = (
    "No output text was recorded, so nothing can be judged again. Rows need an 'output' or "
    "'output_ref' column; a digline suite needs record_responses=True before it runs."
)


class _Faults:
    """Counts what is wrong by kind, with a few examples of each."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, list[str]] = {}

    def add(self, kind: str, example: str) -> None:
        self.counts[kind] += 1
        if self.counts[kind] <= _SHOWN:
            self.examples.setdefault(kind, []).append(example)

    def line(self, kind: str) -> str:
        shown, n = self.examples[kind], self.counts[kind]
        more = f" and {n - len(shown):,} more" if n > len(shown) else ""
        return f"{count(n, 'output has', 'outputs have')} {kind}: {', '.join(shown)}{more}"


def cases_of(
    history: History,
    output_ids: Sequence[int] | Ints,
    judge: Judge | None = None,
    *,
    ref_root: str | Path | None = None,
) -> Iterator[Case]:
    """Yield a case for each output, in order, with what `judge` reads of it.

    The error for outputs that cannot be judged comes after the last case, so exhaust the
    iterator before paying for any call.
    """
    ids = np.asarray(output_ids, int)
    needs = sorted(judge.needs - {"item_id", "trajectory"}) if judge else []
    offered = ["period", "tenant", "suite", "run", *history.stratum_columns]
    if unknown := [name for name in needs if name not in offered]:
        raise ArgumentError(
            f"The judge reads {listing(unknown)}, and the outputs have {listing(offered, 20)}. "
            "Add the column with with_strata()."
        )
    root = None if ref_root is None else Path(ref_root).expanduser()
    faults, sizes, unreadable = _Faults(), _Faults(), 0
    for start in range(0, len(ids), _AT_ONCE):
        chunk = ids[start : start + _AT_ONCE]
        outputs = columns.take(history.tables.outputs, chunk)
        rows = _rows(history, outputs, chunk, needs)
        for row, samples in zip(rows, _samples(history, outputs, rows, root), strict=True):
            item = repr(row["item_id"])
            if isinstance(samples, ReadError):
                reference, _, why = str(samples).partition(": ")
                faults.add(f"an output_ref that cannot be used ({why.rstrip('.')})", reference)
                unreadable += 1
            elif isinstance(samples, str):
                faults.add(samples, item)
            else:
                context = {name: _plain(row["context"][name]) for name in needs}
                case = Case(_keys(row), samples, context)
                missing = lacking(judge, case) if judge else []
                for name in missing:
                    faults.add(f"no {name}, which the judge reads", item)
                sizes.add(count(len(samples), "recorded sample"), item)
                if not missing:
                    yield case
        if unreadable >= _AT_ONCE:
            break
    _refuse(history, faults, sizes)


def _refuse(history: History, faults: _Faults, sizes: _Faults) -> None:
    outputs = history.tables.outputs
    held = columns.among(outputs, "has_text", True)
    if (
        faults.counts.keys() == {_NO_ANSWER}
        and not (held | columns.present(outputs, "output_ref")).any()
    ):
        raise ArgumentError(_NOT_RECORDED)
    lines = [faults.line(kind) for kind, _ in faults.counts.most_common(2 * _SHOWN)]
    if len(sizes.counts) > 1:
        lines.append("sample counts differ: " + "; ".join(map(sizes.line, sizes.counts)))
    if lines:
        example = ", such as on=history.filter(has_text=True)" * bool(held.any() and not held.all())
        raise ArgumentError(
            "Nothing was scored, since a part must not pass for the whole.\n"
            + "".join(f"- {line}.\n" for line in lines)
            + f"Supply what is missing, or narrow the request with on={example}."
        )


def _rows(history: History, outputs: pa.Table, ids: Ints, needs: list[str]) -> list[dict[str, Any]]:
    names = ("item_id", *KEYS, "scored_at", "source")
    rows = outputs.select([name for name in names if name in outputs.column_names]).to_pylist()
    periods = [*history.periods, None]
    stated = outputs.select([name for name in needs if name in outputs.column_names])
    for i, (row, context) in enumerate(
        zip(rows, stated.to_pylist() or [{}] * len(rows), strict=True)
    ):
        period = {"period": periods[history.dating[0][ids[i]]]}
        row["context"] = dict.fromkeys(needs) | context | period if needs else {}
    return rows


def _keys(row: dict[str, Any]) -> dict[str, Any]:
    """The columns by which a scored row finds its output again, and is dated by it."""
    if row.get("period") is None and row.get("produced_at") is None:
        row = row | {"produced_at": row.get("scored_at")}
    return {name: _plain(row[name]) for name in ("item_id", *KEYS) if row.get(name) is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat(timespec="microseconds").replace("+00:00", "Z")
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _samples(
    history: History, outputs: pa.Table, rows: list[dict[str, Any]], root: Path | None
) -> Iterator[list[Sample] | str | ReadError]:
    """Yield each output's recorded answers, or what is wrong with them."""
    sources = history.tables.sources
    # digline's documents are opened even without text, since they say why there is none.
    telling = [name for name, source in sources.items() if source.format == digline.FORMAT]
    held = columns.among(outputs, "has_text", True) | columns.among(outputs, "source", *telling)
    fetched = iter(fetch_rows(sources, columns.keep(outputs, held)) if held.any() else ())
    found = [_recorded(next(fetched)) if has else _NO_ANSWER for has in held]

    def referenced(row: dict[str, Any]) -> list[Sample] | ReadError:
        source = sources[row["source"]].location if row.get("source") else None
        try:
            return [references.read(row["output_ref"], row["item_id"], source, root)]
        except ReadError as error:
            return error

    elsewhere = [
        i for i, row in enumerate(rows) if found[i] == _NO_ANSWER and row.get("output_ref")
    ]
    pool = ThreadPoolExecutor(_DOWNLOADS)
    try:
        read = dict(zip(elsewhere, pool.map(referenced, (rows[i] for i in elsewhere)), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)
    return (read.get(i, samples) for i, samples in enumerate(found))


def _recorded(row: dict[str, Any]) -> list[Sample] | str:
    responses = row.get("responses") or [row]
    if any(response.get("withheld") for response in responses):
        return "an answer that was withheld"
    if any(
        r.get("oversize") or len(r.get("output") or "") > references.TEXT_BYTES for r in responses
    ):
        return "an oversize answer"
    if any(response.get("output") is None for response in responses):
        return _NO_ANSWER
    return [Sample(r["output"], r.get("input"), r.get("tool_calls")) for r in responses]
