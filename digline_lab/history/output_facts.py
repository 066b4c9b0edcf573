"""Pool what the several rows of one output say about it into one of them, its leader."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from digline_lab import columns
from digline_lab.columns import NEVER, Bools, Ints
from digline_lab.history.identity import OCCASION_KEYS
from digline_lab.history.mentions import Mentions
from digline_lab.schema import OUTPUT_COLUMNS


@dataclass(frozen=True)
class Pooled:
    """The outputs table with its leaders filled in, and each output's leader among the mentions."""

    outputs: pa.Table
    leader: Ints
    notes: list[str]


def pool(outputs: pa.Table, mentions: Mentions, output: Ints, unclear: Bools) -> Pooled:
    """Fill in the leaders. `output` codes the mentions, and `unclear` marks doubtful outputs."""
    table = mentions.table
    donors = _Donors(mentions, output)
    notes = []
    for name in table.column_names:
        stated = columns.present(table, name)
        if name in OCCASION_KEYS:
            stated &= ~unclear[output]  # left without keys, an unclear output is refused later
        donor = donors.of(name, stated)
        if name not in OUTPUT_COLUMNS:
            values, _ = columns.encode(table[name])
            differs = stated & stated[donor][output] & (values != values[donor][output])
            differs &= ~mentions.drawn
            if (differs & ~mentions.added).any():
                notes.append(f"Column {name!r} differs between rows of one output: no stratum.")
                outputs = outputs.drop_columns(name)
                continue
            if differs.any():
                notes.append(
                    f"Added rows differ in {name!r}; their outputs keep the earlier value."
                )
        if (donor != donors.leader).any():
            source = np.arange(len(outputs), dtype=np.int32)
            source[mentions.rows[donors.leader]] = mentions.rows[donor]
            patched = columns.widen(outputs.select([name])).take(source)
            outputs = columns.put(outputs, name, patched[name])
    return Pooled(outputs, donors.leader, notes)


class _Donors:
    """Chooses the mention from which each output takes a column.

    Routine rows go before secondary ones, held rows before added ones, and earlier before later.
    """

    def __init__(self, mentions: Mentions, output: Ints) -> None:
        self.output = output
        self.has_text = columns.among(mentions.table, "has_text", True)
        self.scored_at = columns.times(mentions.table, "scored_at")
        self.best_last = np.lexsort((self.scored_at, mentions.added, mentions.secondary))[::-1]
        self.leader: Ints = np.zeros(output.max() + 1, int)
        self.leader = self._best(np.ones(len(output), bool))
        # Were a re-scored sample to date or describe its outputs, they would differ from the rest.
        later = mentions.secondary | mentions.added
        self.trusted = ~later | later[self.leader][output]

    def of(self, name: str, stated: Bools) -> Ints:
        """Return each output's donor of a column, given the mentions that state it."""
        if name in ("has_text", "source", "row"):
            return self._best(self.has_text)
        if name == "scored_at":
            earliest = np.full(len(self.leader), NEVER)
            np.minimum.at(earliest, self.output[self.trusted], self.scored_at[self.trusted])
            return self._best(self.trusted & (self.scored_at == earliest[self.output]))
        if name in ("period", "produced_at"):
            undated = self.scored_at[self.leader] == NEVER
            return self._best(stated & (self.trusted | undated[self.output]))
        if name in OUTPUT_COLUMNS and name != "variant":
            return self._best(stated)
        return self._best(stated & self.trusted)

    def _best(self, eligible: Bools) -> Ints:
        """Return each output's best eligible mention, or else its leader."""
        ranked = self.best_last[eligible[self.best_last]]
        chosen = self.leader.copy()
        chosen[self.output[ranked]] = ranked
        return chosen
