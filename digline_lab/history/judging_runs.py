"""Tell a run of the judge from a run of the product.

A pipeline that scores stored outputs again often stamps the rows with a `run` of its own. Read as
the product's, that run would turn every re-score into a new output.
"""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from digline_lab import columns, readers
from digline_lab.columns import NEVER, Bools, Ints
from digline_lab.errors import AmbiguousError
from digline_lab.history.mentions import Mentions
from digline_lab.periods import DAY, dates
from digline_lab.schema import Tables
from digline_lab.stats.groups import number

_NAMED_SO = re.compile(r"(?<![a-z])re[-_ ]?(scor|judg|grad|label)", re.I)
_NEARLY_ALL = 0.9
_OTHER_KEYS = ("tenant", "suite", "variant", "turn", "period", "produced_at", "output_ref")


def without_judging_runs(mentions: Mentions, tables: Tables) -> Mentions:
    """Blank the `run` of the rows that score an earlier run's outputs again. Ask if unsure."""
    run, names = columns.codes(mentions.table, "run")
    if len(names) < 2 or mentions.judge.min() == mentions.judge.max():
        return mentions
    tools = [name for name, source in tables.sources.items() if readers.is_tool(source)]
    open_to_doubt = (run >= 0) & ~columns.among(mentions.table, "source", *tools)
    if not open_to_doubt.any():
        return mentions
    every_run, every_name = columns.codes(tables.outputs, "run")
    rows_by_name = dict(zip([None, *every_name], np.bincount(every_run + 1), strict=False))
    runs = _Runs(mentions, run, names, np.array([rows_by_name.get(name, 0) for name in names]))
    of_the_judge = open_to_doubt & (runs.labelled(open_to_doubt) | runs.unlabelled(open_to_doubt))
    if not of_the_judge.any():
        return mentions
    blanked = columns.labels(np.where(of_the_judge, -1, run), names)
    return replace(mentions, table=columns.put(mentions.table, "run", blanked))


class _Runs:
    """The runs of some mentions. `row_counts` includes the rows whose id does not recur."""

    def __init__(self, mentions: Mentions, run: Ints, names: list[str], row_counts: Ints) -> None:
        self.mentions = mentions
        self.run = run
        self.names = names
        self.named_so = np.array([bool(_NAMED_SO.search(name)) for name in names])
        self.new_items = row_counts - self._count(run >= 0)
        _, first_of_item = number(run, mentions.item)
        self.items = np.bincount(run[first_of_item] + 1, minlength=len(names) + 1)[1:]
        self.items += self.new_items

    def labelled(self, open_to_doubt: Bools) -> Bools:
        """Mark the re-scores and reviews whose run is none of the product's.

        The keys that we handed out name the output's own run, which may just not be loaded.
        """
        mentions = self.mentions
        if not (open_to_doubt & mentions.secondary).any():
            return np.zeros(len(self.run), bool)
        of_the_product = self._count(~mentions.secondary) > 0
        handed_out = (mentions.drawn | mentions.ours) & ~mentions.preferred_item
        unknown = mentions.secondary & ~of_the_product[self.run]
        return unknown & (~handed_out | self.named_so[self.run])

    def unlabelled(self, open_to_doubt: Bools) -> Bools:
        """Mark the runs in which a judge scored, once, only what another had scored before."""
        mentions = self.mentions
        pair, pairs = number(mentions.item, mentions.judge)
        _, visits = number(pair, self.run)
        once = (np.bincount(pair[visits], minlength=len(pairs)) == 1)[pair]
        doubtful = open_to_doubt & once & ~mentions.secondary & ~mentions.routine
        if not doubtful.any():
            return doubtful
        original = self._originals()
        doubtful &= (self.run[original] >= 0) & (self.run[original] != self.run)
        doubtful &= mentions.judge[original] != mentions.judge
        doubtful &= (self._all(doubtful) & (self.new_items == 0))[self.run] & (self.run >= 0)
        if not doubtful.any():
            return doubtful

        compared = {key: self._compare(key, doubtful) for key in (*_OTHER_KEYS, "output_digest")}
        agrees = {key: self._all(same) for key, (same, _) in compared.items()}
        differs = np.any([differing for _, differing in compared.values()], axis=0)
        possible = (self._count(doubtful) > 0) & (self._count(differs) == 0)
        produced_at = columns.times(mentions.table, "produced_at")
        same_instants = agrees["produced_at"] & self._all(produced_at % DAY != 0)
        same_answers = agrees["output_digest"] | agrees["output_ref"] | same_instants
        dated = columns.any_present(mentions.table, "period", "produced_at")
        lacks_dates = self._all(~dated & dated[original])
        is_sample = self._all(self.items[self.run] < _NEARLY_ALL * self.items[self.run[original]])
        same_date = agrees["period"] | agrees["produced_at"]

        suspect = possible & (is_sample | lacks_dates)
        certain = possible & (self.named_so | (same_answers & (suspect | same_date)))
        if (suspect & ~certain).any():
            self._ask(int(np.argmax(suspect & ~certain)), original)
        return doubtful & certain[self.run]

    def _originals(self) -> Ints:
        """Return, for each mention, the one of its item that came first."""
        mentions = self.mentions
        when = dates(mentions.table)
        when = np.where(when == NEVER, -NEVER, when)
        size = self.items[self.run]
        order = np.lexsort(
            (-size, when, self.named_so[self.run], mentions.added, mentions.secondary)
        )
        first = np.full(mentions.item.max() + 1, len(order))
        np.minimum.at(first, mentions.item[order], np.arange(len(order)))
        return order[first[mentions.item]]

    def _compare(self, key: str, doubtful: Bools) -> tuple[Bools, Bools]:
        """Mark the doubtful rows whose key another row of their item shares, and contradicts."""
        table, item = self.mentions.table, self.mentions.item
        if key not in table.column_names:
            return np.zeros_like(doubtful), np.zeros_like(doubtful)
        codes, _ = columns.encode(table[key])
        others = ~doubtful & (codes >= 0)
        value, _ = number(item, codes)
        asking = doubtful & (codes >= 0)
        same = asking & np.isin(value, pd.unique(value[others]))
        return same, asking & ~same & np.isin(item, pd.unique(item[others]))

    def _count(self, marked: Bools) -> Ints:
        """Count the marked mentions of each run."""
        return np.bincount(self.run[marked & (self.run >= 0)], minlength=len(self.names))

    def _all(self, marked: Bools) -> Bools:
        """Mark the runs whose mentions are all marked."""
        return self._count(~marked) == 0

    def _ask(self, run: int, original: Ints) -> None:
        earlier = self.run[original[np.argmax(self.run == run)]]
        raise AmbiguousError(
            f"The run {self.names[run]!r} holds only items of the run {self.names[earlier]!r}, "
            "scored by another judge. If those are the same outputs, scored again, give the rows "
            "a column purpose='rescore'. If the product answered anew, give them purpose='routine'."
        )
