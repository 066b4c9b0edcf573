"""Fetch text from the sources, which is the only way that it enters memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from digline_lab import columns, readers
from digline_lab.columns import Ints
from digline_lab.errors import ArgumentError, ReadError
from digline_lab.history.criteria import Criterion
from digline_lab.schema import Source, Tables


def fetch_each(
    sources: Mapping[str, Source], places: pa.Table, take: Callable[[int, dict[str, Any]], None]
) -> None:
    """Read the rows at ``source`` and ``row`` again, making sure that each is still ``item_id``.

    Each source is read once, and `take` is given a position in `places` with its row as it
    comes, from any thread. So no more text is in memory than `take` keeps.
    """
    source, names = columns.codes(places, "source")
    for code in np.unique(source[source >= 0]):
        origin = sources[names[code]]
        if origin.location is not None or origin.text is not None:
            _fetch_from(origin, names[code], places, np.flatnonzero(source == code), take)


def _fetch_from(
    origin: Source,
    name: str,
    places: pa.Table,
    positions: Ints,
    take: Callable[[int, dict[str, Any]], None],
) -> None:
    expected = defaultdict(list)  # by row: its positions, each with its item
    theirs = columns.take(places.select(["row", "item_id"]), positions).to_pydict()
    for row, position, item in zip(
        theirs["row"], positions.tolist(), theirs["item_id"], strict=True
    ):
        expected[row].append((position, item))

    def check(row: int, fields: dict[str, Any]) -> None:
        for position, item in expected[row]:
            if fields.get("item_id", item) != item:
                raise ReadError(f"{name} has changed since it was loaded. Load it again.")
            take(position, fields)

    readers.fetch_each(origin, list(expected), check)


def fetch_rows(sources: Mapping[str, Source], places: pa.Table) -> list[dict[str, Any]]:
    """Return the rows that `fetch_each` reads, in the order of `places`."""
    rows: list[dict[str, Any]] = [{} for _ in range(len(places))]
    fetch_each(sources, places, rows.__setitem__)
    return rows


def fetch_texts(tables: Tables, output_ids: Ints) -> pd.DataFrame:
    """Return ``output_id``, ``item_id``, ``input`` and ``output``; None where there is no text."""
    if ((output_ids < 0) | (output_ids >= len(tables.outputs))).any():
        raise ArgumentError(f"An output_id lies between 0 and {len(tables.outputs) - 1:,}.")
    outputs = columns.take(tables.outputs, output_ids)
    held = columns.among(outputs, "has_text", True)
    rows = iter(fetch_rows(tables.sources, columns.keep(outputs, held)))
    found = [next(rows) if has else {} for has in held]
    texts = {
        key: pd.Series([row.get(key) for row in found], dtype=object) for key in ("input", "output")
    }
    return pd.DataFrame(
        {"output_id": output_ids, "item_id": outputs["item_id"].to_pylist(), **texts}
    )


def fetch_reasons(
    tables: Tables, criterion: Criterion, fingerprint: str, output_ids: Ints
) -> list[str | None]:
    """Return a judge's reason for its first score of each output; None where it gave none."""
    judge = [version.fingerprint for version in criterion.judges].index(fingerprint)
    rows = np.flatnonzero(np.isin(criterion.output, output_ids) & (criterion.judge == judge))
    rows = rows[np.unique(criterion.output[rows], return_index=True)[1]]
    ids = columns.take(tables.outputs.select(["item_id"]), criterion.output[rows])["item_id"]
    places = columns.put(columns.take(criterion.block, rows), "item_id", ids)
    reasons = {
        output: row.get("reasons", {}).get(criterion.name, row.get("reason"))
        for output, row in zip(
            criterion.output[rows], fetch_rows(tables.sources, places), strict=True
        )
    }
    return [reasons.get(output) for output in output_ids]
