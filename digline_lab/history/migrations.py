"""Bring the tables of an earlier saved format up to date."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa

from digline_lab import columns, readers
from digline_lab.schema import Tables


def from_version_1(tables: Tables) -> Tables:
    """Give the strata that were named as a weight or a variant those roles."""
    outputs = tables.outputs
    by_key = {readers.header_key(name): name for name in outputs.column_names}
    renamed = {}
    if "variant" in by_key:
        name = by_key["variant"]
        outputs = columns.put(outputs, name, outputs[name].cast(pa.string()).dictionary_encode())
        renamed[name] = "variant"
    if "weight" in outputs.column_names:
        renamed["weight"] = "weight_"
    for name in (by_key[key] for key in readers.WEIGHT_KEYS if key in by_key):
        if _is_traffic_weight(tables, name):
            outputs = columns.put(outputs, name, outputs[name].cast(pa.float64()))
            renamed[name] = "weight"
            break
    return replace(tables, outputs=outputs.rename_columns(renamed))


def _is_traffic_weight(tables: Tables, name: str) -> bool:
    kind = tables.outputs[name].type
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        return False
    weight = columns.floats(tables.outputs, name)
    if ((weight < 0) | np.isinf(weight)).any():
        return False
    # Where only re-scored outputs have one, it came with their drawn set.
    scored_again = np.zeros(len(weight), bool)
    for block in tables.scores.values():
        scored_again |= np.bincount(block["output_id"].to_numpy(), minlength=len(weight)) > 1
    missing = np.isnan(weight)
    return not (missing.any() and scored_again[~missing].all())
