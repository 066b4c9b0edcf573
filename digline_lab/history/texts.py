"""Fetch text from the sources, which is the only way that it enters memory."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from digline_lab import columns, readers
from digline_lab.columns import Ints
from digline_lab.errors import ArgumentError, ReadError
from digline_lab.history.criteria import Criterion
from digline_lab.schema import Source, Tables


def fetch_rows(sources: Mapping[str, Source], places: pa.Table) -> list[dict[str, Any]]:
    """Read the rows at ``source`` and ``row`` again, making sure that each is still ``item_id``."""
    found: list[dict[str, Any]] = [{} for _ in range(len(places))]
    source, names = columns.codes(places, "source")
    ids = places["item_id"].to_pylist()
    for code in np.unique(source[source >= 0]):
        at, origin = np.flatnonzero(source == code), sources[names[code]]
        if origin.location is None and origin.text is None:
            continue
        rows = readers.fetch(origin, places["row"].take(at).to_pylist())
        for i, row in zip(at, rows, strict=True):
            if row.get("item_id", ids[i]) != ids[i]:
                raise ReadError(f"{names[code]} has changed since it was loaded. Load it again.")
            found[i] = row
    return found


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
