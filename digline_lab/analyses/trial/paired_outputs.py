"""The outputs that the candidate and the judge in use both scored, one by one."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from digline_lab.analyses.judge_pairs import MOVED, JudgePairs
from digline_lab.columns import Floats, Ints
from digline_lab.errors import ReadError
from digline_lab.history import History
from digline_lab.queries.draws import fetch_outputs
from digline_lab.queries.pairs import fetch_pairs, largest_moves
from digline_lab.schema import Scale
from digline_lab.stats.allocation import quotas
from digline_lab.stats.samples import Sample

MOST_FETCHED = 10_000  # of more pairs, about this many are drawn by lot


@dataclass(frozen=True, eq=False)
class PairedOutputs:
    """One entry for each fetched output.

    Attributes
    ----------
    ids
        Rows of the history's outputs, in order.
    weight
        How much of the traffic each stands for.
    """

    pairs: JudgePairs
    ids: Ints
    period: Ints
    item: Ints
    cluster: Ints | None
    weight: Floats
    old: Floats
    new: Floats

    @classmethod
    def fetch(cls, pairs: JudgePairs) -> PairedOutputs:
        cube, counts, scope = pairs.cube, pairs.counts, pairs.scope
        size = np.bincount(counts.home, counts.n, len(cube.traffic)).astype(int)
        rates = np.ones(len(size))
        if size.sum() > MOST_FETCHED:
            need = np.bincount(counts.home, counts.weight, len(size)) * pairs.stands_for
            wanted = np.maximum(quotas(size, MOST_FETCHED, need + MOVED), 1)
            rates = np.minimum(wanted / np.maximum(size, 1), 1)
        rows = fetch_pairs(cube, pairs.old, pairs.new, rates=rates, cluster=scope.cluster)
        home, cluster = rows["home"], None
        if scope.clustering:  # an output that names no cluster is one with the rest of its item
            alone = np.isnan(rows["cluster"])
            keys = np.column_stack([alone, np.where(alone, rows["item"], rows["cluster"])])
            cluster = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        return cls(
            pairs=pairs,
            ids=rows["output"],
            period=cube.traffic.period[home],
            item=rows["item"],
            cluster=cluster,
            weight=rows["weight"] * pairs.stands_for[home] / rates[home],
            old=rows["old_value"],
            new=rows["new_value"],
        )

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def comparable(self) -> bool:
        return self.pairs.scope.comparable(self.pairs.old, self.pairs.new)

    def expected(self, old: Floats) -> Floats:
        """Put old scores on the candidate's scale: across two scales, by mean and spread."""
        if self.comparable:
            return old
        (old_mean, old_sd), (new_mean, new_sd) = map(self._mean_and_sd, (self.old, self.new))
        return new_mean + (old - old_mean) * new_sd / (old_sd or 1.0)

    @cached_property
    def move(self) -> Floats:
        """The candidate's score less the old one."""
        move = self.new - self.expected(self.old)
        return np.where(np.abs(move) > MOVED, move, 0.0)

    def sample(self, values: Floats, scale: Scale, *, rate: bool = False) -> Sample:
        """Return a value for each output as a sample of the traffic."""
        scope = self.pairs.scope
        return Sample(
            values,
            scale,
            items=self.item if scope.readings.items_recur else None,
            weights=self.weight,
            rate=rate,
            clusters=self.cluster,
            clustering=scope.clustering,
            weighted_traffic=scope.readings.weighted,
        )

    def moved_most(self, n: int) -> pd.DataFrame:
        """List the `n` outputs that moved furthest, of all pairs. It has no text."""
        pairs, counts, scope = self.pairs, self.pairs.counts, self.pairs.scope
        size = np.abs(counts.new - self.expected(counts.old))
        moved = size > MOVED
        rows = largest_moves(
            pairs.cube, pairs.old, pairs.new, among=counts.where(moved), size=size[moved], n=n
        )
        keys = ["item_id", "variant", "run"]
        table = fetch_outputs(scope.readings, rows["output"], keys).to_pandas()
        return table.assign(
            period=[scope.periods[period].label for period in rows["period"]],
            old=rows["old_value"],
            new=rows["new_value"],
            output_id=rows["output"],
        )

    def _mean_and_sd(self, values: Floats) -> tuple[float, float]:
        mean = float(np.average(values, weights=self.weight))
        return mean, float(np.average((values - mean) ** 2, weights=self.weight)) ** 0.5


def text_lengths(history: History, ids: Ints) -> tuple[Floats, list[str]]:
    """Count the characters of some outputs, NaN without text. Says why, if none can be read."""
    try:
        texts = history.texts(ids)["output"]
    except ReadError as error:
        return np.full(len(ids), np.nan), [f"The outputs' lengths are left out: {error}"]
    return np.array([np.nan if text is None else len(str(text)) for text in texts], float), []
