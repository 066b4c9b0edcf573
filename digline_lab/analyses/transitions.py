"""`transitions`: old score against new, which shows changes that cancel in the mean."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Unpack

import numpy as np
import pandas as pd

from digline_lab import columns
from digline_lab.analyses.common import Options, prepare
from digline_lab.analyses.offsets import Paired
from digline_lab.columns import Floats, Ints
from digline_lab.errors import ArgumentError, listing
from digline_lab.history import History
from digline_lab.history.panel import without_threshold
from digline_lab.history.texts import fetch_reasons
from digline_lab.results import Pictured, count
from digline_lab.schema import Scale

_MOST_LEVELS = 11


@dataclass(frozen=True, repr=False, eq=False)
class Transitions(Pictured):
    """One row per `old` and `new` score (or range of scores): `n` outputs, and their `share` of
    all outputs once the quotas of the re-score set are undone.

    Attributes
    ----------
    matrix
        The counts, with old scores down the side and new ones across.
    """

    old: str
    new: str
    matrix: pd.DataFrame
    _history: History
    _paired: Paired
    _at: Ints
    _levels: tuple[Ints, Ints]

    def shown(self) -> pd.DataFrame:
        return self.matrix.rename_axis(
            index=f"{self.old} \\ {self.new}", columns=None
        ).reset_index()

    def moved(
        self, n: int = 10, *, old: Any = None, new: Any = None, text: bool = False
    ) -> pd.DataFrame:
        """List the outputs whose score moved most.

        Parameters
        ----------
        old, new
            Only those in this row or column of the matrix.
        text
            Also fetch each output's text and both judges' reasons.
        """
        paired, panel = self._paired, self._paired.panel
        before, after = paired.before[self._at], paired.after[self._at]
        size = np.abs(_moves(paired, self._at))
        wanted = size > 1e-9 if old is None or new is None else size >= 0
        for level, codes, names in zip((old, new), self._levels, self.matrix.axes, strict=True):
            if level is not None:
                label = level if isinstance(level, str) else f"{level:g}"
                if label not in names:
                    raise ArgumentError(
                        f"The table has no score {label!r}; it has {listing(names, 12)}."
                    )
                wanted &= codes == names.get_loc(label)
        rows = np.flatnonzero(wanted)
        rows = rows[np.argsort(-size[rows], kind="stable")[:n]]
        positions = paired.positions[self._at[rows]]
        outputs = panel.output[positions]
        listed = pd.DataFrame(
            {
                "item_id": columns.take(panel.outputs.select(["item_id"]), outputs)[0].to_pylist(),
                "period": [panel.periods[p].label for p in panel.period_of(positions)],
                "old": before[rows],
                "new": after[rows],
            }
        )
        strata = paired.selection.grid.strata
        listed = strata.table(strata.code[positions], listed, at=2)
        if text:
            listed[["input", "output"]] = self._history.texts(outputs)[["input", "output"]]
            scores = self._history.criterion(panel.criterion)
            for name, judge in (("old_reason", paired.old), ("new_reason", paired.new)):
                fingerprint = without_threshold(panel.judges[judge])
                listed[name] = fetch_reasons(self._history.tables, scores, fingerprint, outputs)
        return listed


def transitions(
    history: History,
    old: str | None = None,
    new: str | None = None,
    *,
    where: Mapping[str, Any] | None = None,
    confidence: float = 0.95,
    **options: Unpack[Options],
) -> Transitions:
    """Cross-tabulate two judges' scores of the same outputs.

    Parameters
    ----------
    old, new
        Judges, by name or fingerprint. By default the last two.
    where
        Only one stratum, as ``{"topic": "billing"}``.
    **options
        See `Options`.

    Examples
    --------
    >>> import digline_lab as dl
    >>> dl.transitions(dl.example(), "v4", "v5").matrix.shape
    (5, 5)
    """
    history, panel = prepare(history, confidence, options)
    if where is not None and not isinstance(where, Mapping):
        raise ArgumentError(f"where names a stratum, as {{'topic': 'billing'}}; got {where!r}.")
    paired = Paired.of(history, panel, old, new, list(where or {}))
    strata = history.strata(panel, list(where or {}))
    wanted = [
        tuple(map(str, values)) == tuple(map(str, (where or {}).values()))
        for values in strata.values
    ]
    at = np.flatnonzero(np.array(wanted)[strata.code[paired.positions]])
    if not len(at):
        offered = map(strata.label, np.unique(strata.code[paired.positions]))
        raise ArgumentError(
            f"No output with {where} was scored by both; there are {listing(offered)}."
        )
    (row, rows), (column, names) = (
        _levels(values, panel.scale(judge), panel.measure == "pass rate")
        for values, judge in ((paired.before, paired.old), (paired.after, paired.new))
    )
    row, column = row[at], column[at]
    weights = np.ones(len(at)) if paired.weights is None else paired.weights[at]
    weights = weights / weights.sum()
    cell, size = row * len(names) + column, len(rows) * len(names)
    table = pd.MultiIndex.from_product([rows, names], names=["old", "new"]).to_frame(index=False)
    table = table.assign(
        n=np.bincount(cell, minlength=size), share=np.bincount(cell, weights, size)
    )
    matrix = pd.DataFrame(table["n"].to_numpy().reshape(len(rows), -1), index=rows, columns=names)
    moves = _moves(paired, at)
    up, down = weights[moves > 1e-9].sum(), weights[moves < -1e-9].sum()
    cancel = (
        "; these largely cancel in the mean"
        if abs(weights @ moves) < weights @ np.abs(moves) / 3
        else ""
    )
    first, second = paired.names
    finding = (
        f"Against {first}, {second} scores {up:.0%} of outputs higher and {down:.0%} lower, "
        f"going by {count(len(at), 'output')} that both scored{cancel}."
    )
    notes = ["The shares undo the quotas of the re-score set; the counts do not."] * (
        paired.weights is not None
    )
    if not panel.comparable(paired.old, paired.new):
        notes.append(
            "The scales or anchors differ: higher and lower are by place within each scale."
        )
    if len(paired.failed):
        notes.append(
            f"Left out because a judge gave no score: {count(len(paired.failed), 'output')}."
        )
    return Transitions(
        finding,
        table,
        (*notes, *panel.notes),
        first,
        second,
        matrix,
        history,
        paired,
        at,
        (row, column),
    )


def _moves(paired: Paired, at: Ints) -> Floats:
    """Each output's move, as a share of the scale."""
    before, after = (
        np.interp(values[at], paired.panel.scale(judge), (0, 1))
        for values, judge in ((paired.before, paired.old), (paired.after, paired.new))
    )
    return np.asarray(after - before)


def _levels(values: Floats, scale: Scale, verdicts: bool) -> tuple[Ints, list[str]]:
    """Code scores by themselves where they are few, and else by tenths of the scale."""
    low, high = scale
    found = np.unique(values)
    if (found == found.round()).all() and high - low < _MOST_LEVELS:
        found = np.arange(np.ceil(low), np.floor(high) + 1)
    if verdicts and found.tolist() == [0, 1]:
        return values.astype(int), ["fail", "pass"]
    if len(found) <= _MOST_LEVELS:
        return np.searchsorted(found, values), [f"{value:.4g}" for value in found]
    edges = np.linspace(low, high, 11).round(9)
    names = [f"{a:g} to {b:g}" for a, b in pairwise(edges)]
    return np.searchsorted(edges[1:-1], values, side="right"), names
