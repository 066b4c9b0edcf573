"""Which outputs `rescore` is asked for."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from digline_lab import columns
from digline_lab.columns import Bools, Ints
from digline_lab.errors import ArgumentError, listing
from digline_lab.history import History, lookup
from digline_lab.history.criteria import Criterion
from digline_lab.history.identity import KEYS
from digline_lab.readers import digline
from digline_lab.schema import DEFAULT_CRITERION


@dataclass(frozen=True)
class Request:
    """Outputs in ascending order, and for some the further columns of their rows."""

    outputs: Ints
    designs: dict[int, str]
    bands: dict[int, tuple[float, float]]

    def fields(self, output: int) -> dict[str, Any]:
        if output in self.bands:
            low, high = self.bands[output]
            return {"purpose": "calibration", "band_low": low, "band_high": high}
        design = self.designs.get(output)
        return {"purpose": "rescore"} | ({"design": design} if design else {})


def criterion_of(history: History, name: str | None) -> Criterion:
    """The criterion to score: as named, ``score``, or the only one that a model judges."""
    if name is None and DEFAULT_CRITERION not in history.criteria:
        judged = [
            c
            for c in history.criteria
            if any(j.kind == "model" for j in history.criterion(c).judges)
        ]
        name = judged[0] if len(judged) == 1 else None
    return history.criterion(name)


def request(history: History, criterion: Criterion, on: Any, *, calibrating: bool) -> Request:
    """Resolve ``on=``. With `calibrating`, calibration cases that have text come along."""
    block, outputs = criterion.block, history.tables.outputs
    watching = columns.among(block, "purpose", "canary", "calibration", "excluded")
    wanted = _marked(len(outputs), criterion.output[~watching])
    designs: dict[int, str] = {}
    if isinstance(on, History):
        held = on.tables.outputs
        keys = held.select([name for name in ("item_id", *KEYS) if name in held.column_names])
        if "period" not in keys.column_names and "produced_at" not in keys.column_names:
            keys = columns.put(keys, "period", columns.labels(on.dating[0], on.periods))
        wanted &= _marked(len(outputs), lookup.locate(history.tables, keys, on.settings.calendar))
    elif (
        hasattr(on, "keys_table")
        or isinstance(on, pd.DataFrame | pa.Table | Mapping | os.PathLike)
        or (isinstance(on, str) and os.path.isfile(on))
    ):
        named, designs = _listed(history, on)
        wanted = _marked(len(outputs), named)
    elif on is not None:
        wanted &= _with_ids(outputs["item_id"], on)
    bands = {}
    if calibrating:
        low, high = (columns.floats(block, name) for name in ("band_low", "band_high"))
        text = columns.among(outputs, "has_text", True) | columns.present(outputs, "output_ref")
        for row in np.flatnonzero(~np.isnan(low) & text[criterion.output]):
            bands[int(criterion.output[row])] = float(low[row]), float(high[row])
        wanted[list(bands)] = True
    return Request(np.flatnonzero(wanted), designs, bands)


def _marked(size: int, positions: Ints) -> Bools:
    marks = np.zeros(size, bool)
    marks[positions] = True
    return marks


def _listed(history: History, on: Any) -> tuple[Ints, dict[int, str]]:
    if not isinstance(on, str | os.PathLike) and not len(on):
        return np.zeros(0, int), {}
    keys = lookup.keys_table(on, history.settings.calendar.tz)
    if keys.column_names == ["item_id"]:
        return np.flatnonzero(_with_ids(history.tables.outputs["item_id"], keys[0].to_pylist())), {}
    named = lookup.locate(history.tables, keys, history.settings.calendar)
    code, designs = columns.codes(keys, "design")
    return named, {int(o): designs[c] for o, c in zip(named, code, strict=True) if c >= 0}


def _with_ids(ids: pa.ChunkedArray, on: Any) -> Bools:
    """Mark every output of the given items."""
    given = list(on) if isinstance(on, Iterable) and not isinstance(on, str) else [on]
    given = [item.as_py() if isinstance(item, pa.Scalar) else item for item in given]
    if not all(isinstance(i, str | int | np.integer) and not isinstance(i, bool) for i in given):
        raise ArgumentError("on is a drawn set, a table with item_id, item ids or a History.")
    asked = pa.array(map(str, given), pa.string())
    if unknown := asked.filter(pc.invert(pc.is_in(asked, ids))).to_pylist():
        raise ArgumentError(f"The history has no output for the item_id {listing(unknown, 5)}.")
    return pc.is_in(ids, asked).to_numpy()


def not_a_judge(history: History, judge: Any, wanted: Request) -> ArgumentError:
    """Refuse what is no `Judge`. One that lives in a digline suite is run by digline."""
    outputs = columns.take(history.tables.outputs, wanted.outputs)
    stores = [name for name, s in history.tables.sources.items() if s.format == digline.FORMAT]
    runs = columns.distinct(columns.keep(outputs, columns.among(outputs, "source", *stores)), "run")
    if not runs or not isinstance(judge, str | os.PathLike):
        return ArgumentError(
            "The judge to score with is a dl.Judge(...) or dl.Judge.from_toml(path); "
            f"got {type(judge).__name__}."
        )
    suite = str(judge) if str(judge).endswith((".py", ".toml")) else "PATH/TO/suite.py"
    commands = [shlex.join(["digline", "rejudge", "--suite", suite, "--run", run]) for run in runs]
    return ArgumentError(
        "A judge that lives in a digline suite is run by digline. With the suite at the version "
        "that you want, run these and load the store again:\n" + "\n".join(commands)
    )
