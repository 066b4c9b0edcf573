"""The cube: the readings reduced to cells, from which most questions need no second scan."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, singledispatch
from typing import Any, SupportsIndex

import numpy as np
import pandas as pd

from digline_lab.columns import Bools, Floats, Ints
from digline_lab.history.readings import UNSCORED, Readings
from digline_lab.history.strata import MOST_STRATA, Column, check_count, column
from digline_lab.queries.relations import run
from digline_lab.stats.groups import number

# What a cell's readings have in common. Each reading lies in exactly one cell.
GRAIN = ("period", "routine_judge", "stratum", "routine_band", "rescorers", "judge", "band")
# The sums of weight**a * value**b that a mean's first three moments take, as (a, b).
POWERS = [(a, b) for a in (1, 2, 3) for b in range(a + 1)]


@dataclass(frozen=True)
class Strata:
    """The combinations of some columns' values that occur, in sorted order.

    Attributes
    ----------
    keys
        The number by which a query knows each one.
    """

    columns: tuple[Column, ...]
    keys: Ints

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def values(self) -> list[tuple[Any, ...]]:
        named = (
            [column.values[code] for code in codes]
            for column, codes in zip(self.columns, self._codes, strict=True)
        )
        return list(zip(*named, strict=True)) or [()]

    @cached_property
    def _codes(self) -> Sequence[Ints]:
        shape = [len(column.values) for column in self.columns]
        return np.unravel_index(self.keys, shape) if shape else ()

    def index(self, keys: Ints) -> Ints:
        """Return the strata that a query's ``stratum`` column names."""
        return np.searchsorted(self.keys, keys)

    def codes(self, strata: Ints) -> dict[str, Ints]:
        """Return some strata's code in each column."""
        return {name: codes[strata] for name, codes in zip(self.names, self._codes, strict=True)}

    def find(self, codes: Mapping[str, Ints], rows: int) -> Ints:
        """Return the stratum of some rows, given their code in at least these columns."""
        if not self.columns:
            return np.zeros(rows, int)
        shape = [len(column.values) for column in self.columns]
        return self.index(np.ravel_multi_index([codes[name] for name in self.names], shape))

    def within(self, coarser: Strata) -> Ints:
        """Return each stratum's place among the strata of some of its columns."""
        return coarser.find(self.codes(np.arange(len(self))), len(self))

    def label(self, stratum: SupportsIndex) -> str:
        return " / ".join(map(str, self.values[stratum])) or "all outputs"

    def table(self, strata: Ints | Sequence[int], rows: pd.DataFrame, at: int = 0) -> pd.DataFrame:
        """Insert the strata's columns into a result, renaming any that the result has too."""
        values = pd.DataFrame(self.values, columns=list(self.names), index=range(len(self)))
        values = values.iloc[np.asarray(strata, int)].reset_index(drop=True)
        values = values.rename(columns=lambda name: f"{name}_" if name in rows.columns else name)
        return pd.concat([rows.iloc[:, :at], values, rows.iloc[:, at:]], axis=1)


@dataclass(frozen=True)
class Traffic:
    """All outputs by period, routine judge, stratum and band of the routine score: the cells
    that samples are drawn from, and that predictions are made for."""

    period: Ints
    judge: Ints
    stratum: Ints
    band: Ints
    n: Ints
    weight: Floats

    def __len__(self) -> int:
        return len(self.n)


@dataclass(frozen=True, eq=False)
class Cube:
    """One entry for each cell of GRAIN, in that order.

    Attributes
    ----------
    n, declared, designed
        How many readings a cell has, how many of them declared that they are no routine score,
        and how many came with a design.
    sums
        For each ``(a, b)`` of POWERS, the sum of ``weight**a * value**b``.
    """

    readings: Readings
    strata: Strata
    period: Ints
    routine_judge: Ints
    stratum: Ints
    routine_band: Ints
    rescorers: Ints
    judge: Ints
    band: Ints
    n: Ints
    declared: Ints
    designed: Ints
    lowest: Floats
    highest: Floats
    sums: dict[tuple[int, int], Floats]

    @property
    def weight(self) -> Floats:
        return self.sums[1, 0]

    @cached_property
    def routine(self) -> Bools:
        """Mark the cells of routine readings. Between them they hold every output once."""
        return self.judge == self.routine_judge

    @cached_property
    def scored(self) -> Bools:
        return self.band != UNSCORED

    @cached_property
    def home(self) -> Ints:
        """Each cell's place in `traffic`."""
        return number(self.period, self.routine_judge, self.stratum, self.routine_band)[0]

    @cached_property
    def traffic(self) -> Traffic:
        first = np.unique(self.home, return_index=True)[1]
        return Traffic(
            period=self.period[first],
            judge=self.routine_judge[first],
            stratum=self.stratum[first],
            band=self.routine_band[first],
            n=self.count(self.routine).astype(int),
            weight=self.count(self.routine, self.weight),
        )

    def count(self, cells: Bools | Ints, of: Floats | Ints | None = None) -> Floats:
        """Count the readings of some cells, or sum another figure, for each cell of `traffic`."""
        figure = self.n if of is None else of
        return np.bincount(self.home[cells], figure[cells], self.home[-1] + 1).astype(float)

    def in_period(self, period: int) -> Ints:
        return np.arange(*np.searchsorted(self.period, [period, period + 1]))

    def rescored_by(self, judge: int) -> Bools:
        """Mark the cells of a judge's own re-scores, failed or not."""
        return (self.judge == judge) & ~self.routine

    def asked(self, judge: int) -> Bools:
        """Mark the cells whose outputs a judge was asked to score."""
        return self._by_judge(judge)[0]

    def scored_by(self, judge: int) -> Bools:
        """Mark the cells whose outputs have a score from a judge."""
        return self._by_judge(judge)[1]

    def _by_judge(self, judge: int) -> tuple[Bools, Bools]:
        def mark() -> tuple[Bools, Bools]:
            rescorers, own = self.readings.rescorers, self.routine_judge == judge
            asked = np.array([judge in judges for judges in rescorers])[self.rescorers]
            scored = np.array([judges.get(judge, False) for judges in rescorers])[self.rescorers]
            return own | asked, (own & (self.routine_band != UNSCORED)) | scored

        return self.readings.kept(("scored by", self.strata.names, judge), mark)

    def find_home(self, rows: dict[str, np.ndarray]) -> Ints:
        """Return the place in `traffic` of rows from a query with this cube's strata."""
        traffic = self.traffic
        ours = traffic.period, traffic.judge, traffic.stratum, traffic.band
        theirs = [rows[name] for name in GRAIN[:4]]
        theirs[2] = self.strata.index(theirs[2])
        keys = [np.concatenate(pair) for pair in zip(ours, theirs, strict=True)]
        return number(*keys)[0][len(traffic) :]


def cube(readings: Readings, names: tuple[str, ...] = ()) -> Cube:
    """Reduce the readings to cells, with strata from the named columns. The result is kept."""
    return readings.kept(("cube", names), lambda: reduce_to_cells(readings, names))


@singledispatch
def reduce_to_cells(readings: Readings, names: tuple[str, ...]) -> Cube:
    columns = tuple(column(readings, name) for name in names)
    if math.prod(len(one.values) for one in columns) > 2**62:
        check_count(" and ".join(names), MOST_STRATA + 1)
    # Without weights, the sums for a = 2 and a = 1 are among those for a = 3.
    powers = [(a, b) for a, b in POWERS if readings.weighted or a == 3]
    sums = ", ".join(
        f"coalesce(sum({' * '.join(['weight'] * a + ['value'] * b)}), 0) as sum_{a}_{b}"
        for a, b in powers
    )
    grain = ", ".join(GRAIN)
    rows = run(
        readings,
        f"""
        select {grain}, count(*) as n, min(value) as lowest, max(value) as highest,
            count(case when declared then 1 end) as declared,
            count(case when design >= 0 then 1 end) as designed,
            {sums}
        from readings
        group by {grain}
        order by {grain}
        """,
        strata=columns,
    )
    keys, stratum = np.unique(rows.pop("stratum"), return_inverse=True)
    check_count(" and ".join(names), len(keys))
    summed = {(a, b): rows.pop(f"sum_{a}_{b}") for a, b in powers}
    return Cube(
        readings=readings,
        strata=Strata(columns, keys),
        stratum=stratum,
        sums={(a, b): summed.get((a, b), summed[3, b]) for a, b in POWERS},
        **rows,
    )
