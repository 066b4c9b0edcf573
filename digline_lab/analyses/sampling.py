"""`rescore_set`: which stored outputs to score again with the new judge."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from digline_lab import columns
from digline_lab.analyses.allocating import Pool, whole_number
from digline_lab.analyses.common import Options, prepare
from digline_lab.analyses.selection import Design
from digline_lab.columns import Ints
from digline_lab.errors import ArgumentError
from digline_lab.history import History
from digline_lab.history.identity import KEYS
from digline_lab.history.strata import By
from digline_lab.records import as_path, replace_file
from digline_lab.results import Pictured, count, joined
from digline_lab.spreadsheets import csv_bytes


@dataclass(frozen=True, repr=False, eq=False)
class RescoreSet(Pictured):
    """One row per drawn output. `weight` is the number of outputs that it stands for, and
    `design` records how it was drawn: keep that column and scores come back correctly weighted.

    Attributes
    ----------
    cells
        Per period and stratum: how many outputs there are, were re-scored before, and are drawn.
    keys_table
        The columns that identify the outputs, for `History.add`.
    """

    design: Design
    cells: pd.DataFrame
    keys_table: pa.Table
    _history: History
    _outputs: Ints

    def __len__(self) -> int:
        return len(self.table)

    def shown(self) -> pd.DataFrame:
        return self.cells

    def export(self, path: str | Path, *, text: bool = False) -> Path:
        """Write the set as ``.jsonl`` or ``.csv``, to be scored anywhere.

        Add ``score``, ``judge`` and ``scored_at`` to its rows and give them to `History.add`.
        The old scores stay out, and so does the text unless `text` is true.
        """
        path = as_path(path)
        if path.suffix.lower() not in (".csv", ".jsonl", ".ndjson"):
            raise ArgumentError(f"A set exports to .jsonl or .csv, not {path.suffix!r}.")
        return (self.to_csv if path.suffix.lower() == ".csv" else self.to_jsonl)(path, text=text)

    def to_csv(self, path: str | Path, *, text: bool = False) -> Path:
        """Write the set as CSV; see `export`."""
        replace_file(path := as_path(path), csv_bytes(self._exported(text)))
        return path

    def to_jsonl(self, path: str | Path, *, text: bool = False) -> Path:
        """Write the set as JSON Lines; see `export`."""
        lines = msgspec.json.Encoder().encode_lines(self._exported(text).to_pylist())
        replace_file(path := as_path(path), lines)
        return path

    def _exported(self, text: bool) -> pa.Table:
        table = self.table.drop(columns="has_text").assign(purpose="rescore")
        if text:
            table[["input", "output"]] = self._history.texts(self._outputs)[["input", "output"]]
        mixed = {name: "str" for name in table.columns if table[name].dtype == object}
        return pa.Table.from_pandas(table.astype(mixed), preserve_index=False)


def rescore_set(
    history: History,
    n: int = 400,
    *,
    by: By = None,
    to: Any = None,
    seed: int = 0,
    confidence: float = 0.95,
    **options: Unpack[Options],
) -> RescoreSet:
    """Draw stored outputs for a new judge to score.

    A first set gives equal quotas to each period and stratum, spread over the old scores; a small
    cell hands its quota on. The draw depends on the seed and never on the order of the rows.

    Parameters
    ----------
    n
        The size of the set.
    by
        The strata that the judge change may affect differently.
    to
        The judge that will score the set; outputs that it has scored are not drawn. By default
        the newest, or a judge to come if there is only one. Naming it makes a second wave: the
        outputs that it has re-scored count toward `n`, and the further ones go where scores
        moved, with a floor in every cell.
    **options
        See `Options`.

    Examples
    --------
    >>> import digline_lab as dl
    >>> drawn = dl.rescore_set(dl.example("before"), n=400, by="topic", seed=0)
    >>> len(drawn), round(drawn.to_pandas().weight.sum())
    (400, 12300)
    """
    history, panel = prepare(history, confidence, options)
    n, seed = whole_number("n", n, 1), whole_number("seed", seed, 0)
    pool = Pool.of(history, panel, to, by)
    grid = pool.grid
    counts = pool.allocate(n, np.random.default_rng([seed, pool.spent]))
    positions = pool.pick(counts, seed)
    design = Design(grid.strata.names, 2 if pool.spent else 1, seed)

    outputs = columns.plain(columns.take(panel.outputs, panel.output[positions]))
    periods = np.array([period.label for period in panel.periods])[panel.period_of(positions)]
    outputs = columns.put(outputs, "period", pa.array(periods, pa.string()))
    # Times and digests suffer in a spreadsheet, so they leave only where nothing else would do.
    spare = (
        ("produced_at", "output_digest")
        if panel.cluster is None or "run" in outputs.column_names
        else ()
    )
    keys = [
        "item_id",
        "period",
        *(k for k in KEYS if k in outputs.column_names and k not in (*spare, "period")),
    ]
    order = outputs.select(keys).append_column("rank", [panel.period_of(positions)])
    order = pc.sort_indices(order, [(key, "ascending") for key in ("rank", *keys)]).to_numpy()
    positions, outputs = positions[order], outputs.take(order)
    listed = columns.put(
        outputs.select(keys), "design", pa.array([str(design)] * len(outputs), pa.string())
    )
    if "output_digest" in keys:
        listed = columns.put(listed, "output_digest", listed["output_digest"].cast(pa.string()))

    if pool.spent:
        weight = grid.size / np.maximum(pool.taken + counts, 1)
    else:
        weight = (
            np.bincount(pool.group, pool.free) / np.maximum(np.bincount(pool.group, counts), 1)
        )[pool.group]
    has_text = columns.among(outputs, "has_text", True) | columns.present(outputs, "output_ref")
    table = listed.to_pandas().assign(weight=weight[grid.cell[positions]], has_text=has_text)
    table = grid.strata.table(grid.strata.code[positions], table, at=2)
    table = table.drop(columns=["run_", "item_id_"], errors="ignore")
    cells = _cells(pool, counts)
    notes = []
    if not has_text.all():
        notes.append(
            f"No text or output_ref is recorded for {count((~has_text).sum(), 'drawn output')}: "
            "see the column has_text."
        )
    if empty := int(((cells["drawn"] + cells["re-scored"]) == 0).sum()):
        notes.append(
            f"{count(empty, 'cell has', 'cells have')} no output in the set. "
            "Raise n, or use fewer strata."
        )
    finding = _finding(pool, len(positions), n, cells)
    return RescoreSet(
        finding,
        table,
        (*notes, *panel.notes),
        design,
        cells,
        listed,
        history,
        panel.output[positions],
    )


def _cells(pool: Pool, counts: Ints) -> pd.DataFrame:
    grid = pool.grid
    first = columns.group(pool.group)[1]
    free, taken, drawn = (
        np.bincount(pool.group, c).astype(int) for c in (pool.free, pool.taken, counts)
    )
    labels = np.array([period.label for period in grid.panel.periods])[grid.period[first]]
    table = pd.DataFrame(
        {"period": labels, "outputs": free + taken, "re-scored": taken, "drawn": drawn}
    )
    return grid.strata.table(grid.stratum[first], table, at=1)[free > 0].reset_index(drop=True)


def _finding(pool: Pool, drawn: int, n: int, cells: pd.DataFrame) -> str:
    if not pool.free.any():
        return f"Nothing to draw: {pool.name} has scored every output."
    if not drawn:
        return f"Nothing to draw: {pool.name} has re-scored {pool.spent:,} outputs, and n is {n:,}."
    periods = cells["period"].unique().tolist()
    where = f"from {joined(periods, 4)}, for {pool.name} to score"
    if drawn == pool.free.sum():
        return f"All {count(drawn, 'output')} {where}."
    if pool.spent:
        return f"{count(drawn, 'further output')} {where}, bringing the set to {n:,}."
    return f"{count(drawn, 'output')} in {count(len(cells), 'cell')} {where}."
