"""Strata: the groups that a panel's outputs fall into by some columns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, SupportsIndex

import numpy as np
import pandas as pd

from digline_lab import columns
from digline_lab.columns import Ints
from digline_lab.errors import ArgumentError, listing
from digline_lab.history.names import spelled
from digline_lab.history.panel import Panel
from digline_lab.periods import natural
from digline_lab.schema import stratum_columns

By = str | Sequence[str] | None
NONE = "(none)"
MOST_STRATA = 10_000


@dataclass(frozen=True)
class Strata:
    """Each position's stratum, as an index into `values`, which are sorted."""

    names: tuple[str, ...]
    code: Ints
    values: list[tuple[Any, ...]]

    def __len__(self) -> int:
        return len(self.values)

    def label(self, stratum: SupportsIndex) -> str:
        return " / ".join(map(str, self.values[stratum])) or "all outputs"

    def frame(self, strata: Ints | Sequence[int]) -> pd.DataFrame:
        """Return one row per given stratum, with a column per name."""
        values = pd.DataFrame(self.values, columns=list(self.names), index=range(len(self)))
        return values.iloc[np.asarray(strata, int)].reset_index(drop=True)

    def table(self, strata: Ints | Sequence[int], rows: pd.DataFrame, at: int = 0) -> pd.DataFrame:
        """Insert the strata's columns into a result, renaming any that the result has too."""
        mine = self.frame(strata).rename(columns=lambda c: f"{c}_" if c in rows.columns else c)
        return pd.concat([rows.iloc[:, :at], mine, rows.iloc[:, at:]], axis=1)

    def split(self, positions: Ints) -> list[tuple[int, Ints]]:
        """Divide sorted positions by stratum, leaving out the strata that have none."""
        return [(stratum, positions[at]) for stratum, at in self.divide(positions)]

    def divide(self, positions: Ints) -> list[tuple[int, Ints]]:
        """The same as `split`, as indices into `positions`."""
        code = self.code[positions]
        parts = np.split(np.argsort(code, kind="stable"), np.cumsum(columns.tally(code))[:-1])
        return [(stratum, part) for stratum, part in enumerate(parts) if len(part)]


def names_of(by: By) -> tuple[str, ...]:
    if by is None:
        return ()
    if isinstance(by, str):
        return (by,)
    if not isinstance(by, list | tuple) or not all(isinstance(name, str) for name in by):
        raise ArgumentError(f"by is a column name or a list of names; got {type(by).__name__}.")
    return tuple(dict.fromkeys(by))


def within_periods(by: By) -> tuple[str, ...]:
    """The names of the strata, for an analysis that tells periods apart in any case."""
    return tuple(name for name in names_of(by) if name != "period")


def stratify(
    panel: Panel, names: tuple[str, ...], criteria: Mapping[str, Callable[[], Panel]]
) -> Strata:
    """Group a panel by columns of its outputs, or by the routine verdicts on other criteria."""
    codes: list[Ints] = [np.zeros(len(panel.output), np.int8)]
    values = []
    offered = stratum_columns(panel.outputs) + ["variant"] * (
        "variant" in panel.outputs.column_names
    )
    for name in map(partial(spelled, [*offered, *criteria, "run", "item_id", "period"]), names):
        if name in offered or (name in ("run", "item_id") and name in panel.outputs.column_names):
            code, found = columns.codes(panel.outputs, name)
        elif name == "period":
            code, found = np.zeros(len(panel.outputs), int), [p.label for p in panel.periods]
            code[panel.output] = np.repeat(range(len(found)), np.diff(panel.starts))
        elif name in criteria:
            code, found = _verdicts(criteria[name]())
        else:
            raise ArgumentError(
                f"There is no stratum {name!r}. There are {listing([*offered, *criteria], 20)}. "
                "History.with_strata adds more; the receipt names any column that was dropped."
            )
        _limit(name, len(found))
        found = [NONE if value != value or value == "" else value for value in [*found, NONE]]
        ordered = sorted(set(found), key=_order)
        rank = {value: i for i, value in enumerate(ordered)}
        ranks = np.array([rank[value] for value in found], np.int16)
        codes.append(columns.pick(ranks, columns.pick(code, panel.output)))
        values.append(ordered)
    if not names:
        return Strata(names, codes[0], [()])
    stratum, examples = columns.group(*codes[1:])
    _limit(" and ".join(names), len(examples))
    combinations = [
        tuple(found[code[row]] for found, code in zip(values, codes[1:], strict=True))
        for row in examples
    ]
    return Strata(names, stratum.astype(np.int16), combinations)


def _limit(name: str, count: int) -> None:
    if count > MOST_STRATA:
        raise ArgumentError(
            f"by={name!r} makes {count:,} strata, and the limit is {MOST_STRATA:,}. "
            "Group the values first."
        )


def _order(value: Any) -> tuple[bool, Any]:
    return value == NONE, natural(value) if isinstance(value, str) else value


def _verdicts(panel: Panel) -> tuple[Ints, list[Any]]:
    if panel.measure != "pass rate" or any(judge.scale != (0, 1) for judge in panel.judges):
        raise ArgumentError(f"{panel.criterion!r} is a graded criterion; a stratum is pass/fail.")
    code = np.full(len(panel.outputs), -1, np.int8)
    code[panel.output] = np.where(np.isnan(panel.value), -1, panel.value > 0.5)
    return code, ["fail", "pass"]
