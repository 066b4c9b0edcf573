"""Which rows speak of the same output.

Rows with one item_id are one output unless they differ in a key that both state. A row that
states fewer keys joins the one output that it fits.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from digline_lab import columns
from digline_lab.columns import NEVER, Bools, Ints
from digline_lab.errors import AmbiguousError, listing
from digline_lab.hashing import hashes
from digline_lab.periods import DAY, Calendar

STRONG_KEYS = ("run", "period", "produced_at", "output_ref")
OCCASION_KEYS = (*STRONG_KEYS, "output_digest")  # tell one answer of a product from its next
KEYS = ("tenant", "suite", "variant", *OCCASION_KEYS)
_VARIANT = KEYS.index("variant")
_PERIOD, _DIGEST, _BATCH = KEYS.index("period"), KEYS.index("output_digest"), len(KEYS)
_STRONG = [KEYS.index(key) for key in STRONG_KEYS]
_HASH_FIRST = 5_000  # below this many rows, every id is simply encoded
_EVER = -(2**62)  # the earliest date of an output that states none; a day can be taken off it
_FRESH_RUN = 10  # changed answers that mark a period's rows as a new run of the same items


@dataclass(frozen=True)
class Mentions:
    """The rows whose item_id occurs more than once, and what their scores say of them.

    Attributes
    ----------
    side
        Known to be a second look at an output: labelled so, or given by a person.
    routine
        Labelled as a routine score.
    preferred
        Wins where a row fits several outputs: the outputs of the set that was drawn.
    """

    table: pa.Table
    item: Ints
    judge: Ints
    side: Bools
    routine: Bools
    preferred: Bools


def recurring(outputs: pa.Table) -> tuple[Ints, Ints]:
    """Return the rows whose item_id occurs more than once, and a code for each one's id."""
    ids, rows = outputs.select(["item_id"]), None
    if len(ids) > _HASH_FIRST and len(ids["item_id"][:_HASH_FIRST].unique()) > _HASH_FIRST * 0.9:
        # Mostly distinct ids: sorting their hashes finds the few suspects far sooner.
        short = hashes(ids["item_id"]).astype(np.uint32)
        ordered = np.sort(short)
        repeated = ordered[1:][ordered[1:] == ordered[:-1]]
        bits = min(max(len(repeated).bit_length() + 9, 16), 26)
        sieve = np.zeros(2**bits, bool)
        sieve[repeated >> (32 - bits)] = True
        rows = np.flatnonzero(columns.pick(sieve, short >> (32 - bits)))
        ids = columns.take(ids, rows)
    item, _ = columns.encode(ids["item_id"])
    again = np.flatnonzero(np.bincount(item)[item] > 1)
    return again if rows is None else rows[again], item[again]


def identify(mentions: Mentions, calendar: Calendar) -> Ints:
    """Return a code for each mention; equal codes are one output."""
    keys, scored, earliest = _keys(mentions, calendar)
    stating = [key for key in keys if key.max(initial=-1) >= 0]
    distinct, example = columns.group(mentions.item, mentions.side, *stating)
    pattern = sum((key[example] >= 0).astype(np.int16) << i for i, key in enumerate(keys))
    if np.ptp(pattern) == 0 and not mentions.side.any():
        return distinct
    matcher = _Matcher(mentions, keys, scored, earliest, distinct, example)
    kinds, examples = columns.group(mentions.side[example], np.asarray(pattern))
    # Routine rows found outputs before second looks join them, the most specific first. A period
    # is the least specific key: it can pick among outputs that state none.
    stated = matcher.keys[examples] >= 0
    for kind in np.lexsort((stated[:, _PERIOD], -stated.sum(axis=1), matcher.side[examples])):
        matcher.place(np.flatnonzero(kinds == kind))
    return matcher.owner[distinct]


def unclear(mentions: Mentions, same: Ints, calendar: Calendar) -> Bools:
    """Mark the outputs with keyless rows in several periods, one of whose judges has a keyed row.

    That row may be a re-score of the earlier output, so it does not show that they are one.
    """
    table, outputs = mentions.table, int(same.max()) + 1
    keyed = np.logical_or.reduce([columns.present(table, key) for key in OCCASION_KEYS])
    bare, when = ~keyed & ~mentions.side, columns.times(table, "scored_at")
    if not (keyed.any() and (bare := bare & (when != NEVER)).any()):
        return np.zeros(outputs, bool)
    reading, _ = columns.group(same, mentions.judge)
    twice = columns.tally(same[bare & np.isin(reading, reading[keyed])], outputs) > 0
    pairs = columns.group(same[bare], calendar.place(when[bare])[0])[1]
    return twice & (columns.tally(same[bare][pairs], outputs) > 1)


def _keys(mentions: Mentions, calendar: Calendar) -> tuple[list[Ints], Ints, Ints]:
    """Code each key (-1 where unstated); also the period first scored in, and the earliest
    instant at which the output can have been produced."""
    table = mentions.table
    keys = [
        columns.encode(table[key])[0] if key in table.column_names else columns.codes(table, key)[0]
        for key in KEYS
    ]
    stated, labels = columns.codes(table, "period")
    calendar = calendar.settled(labels)
    numbers: dict[str, int] = {}

    def numbered(found: Ints, names: list[str]) -> Ints:
        return np.array([*(numbers.setdefault(n, len(numbers)) for n in names), -1], np.int32)[
            found
        ]

    def placed(column: str) -> Ints:
        found, periods = calendar.place(columns.times(table, column))
        return numbered(found, [period.label for period in periods])

    scored = placed("scored_at")  # numbered first, so that these codes are in order of time
    keys[_PERIOD] = np.where(stated >= 0, numbered(stated, labels), placed("produced_at"))
    spans = map(calendar.parse, labels)
    starts = [_EVER if span is None else calendar.period(span).start for span in spans]
    produced = columns.times(table, "produced_at")
    earliest = np.where(produced != NEVER, produced, np.array([*starts, _EVER])[stated])

    bare = np.logical_and.reduce([keys[i] < 0 for i in _STRONG]) & ~mentions.side
    fresh = bare & mentions.routine
    if (by_text := bare & (keys[_DIGEST] >= 0) & (scored >= 0)).any():
        answered, _ = columns.group(mentions.item, keys[_VARIANT])
        parts = answered, keys[_DIGEST], mentions.judge, scored
        fresh[by_text] |= _in_fresh_run(*(part[by_text] for part in parts))
    keys[_DIGEST] = np.where(bare, keys[_DIGEST], -1)
    return [*keys, np.where(fresh, scored, -1)], scored, earliest


def _in_fresh_run(item: Ints, text: Ints, judge: Ints, period: Ints) -> Bools:
    """Tell a product that gave the same answer again from a re-score of that answer.

    A judge's rows of one period are a fresh run when each item has one answer in them, and
    either many answers are new or this judge has scored one of them before.
    """

    def first(*keys: Ints) -> Ints:
        groups, examples = columns.group(*keys)
        earliest = np.full(len(examples), period.max())
        np.minimum.at(earliest, groups, period)
        return earliest[groups]

    batch, _ = columns.group(judge, period)
    answers = np.bincount(batch[columns.group(batch, item, text)[1]])
    items = np.bincount(batch[columns.group(batch, item)[1]])
    original = first(item, text) == period
    changed = np.bincount(batch, original & (first(item) < period))
    again = np.bincount(batch, first(item, text, judge) < period)
    fresh = ((answers == items) & ((changed >= _FRESH_RUN) | (again > 0)))[batch]
    return fresh | (original & fresh.any())


class _Matcher:
    """Joins each distinct set of keys to the one known output that it fits, or founds one."""

    def __init__(
        self,
        mentions: Mentions,
        keys: list[Ints],
        scored: Ints,
        earliest: Ints,
        distinct: Ints,
        example: Ints,
    ) -> None:
        self.ids = mentions.table["item_id"]
        self.example = example
        self.item, self.side = mentions.item[example], mentions.side[example]
        self.keys = np.column_stack([key[example] for key in keys]).astype(np.int32)
        self.preferred = np.bincount(distinct, mentions.preferred) > 0
        self.earliest = earliest[example]
        self.scored_at = np.full(len(example), NEVER)
        np.minimum.at(self.scored_at, distinct, columns.times(mentions.table, "scored_at"))
        # What an output would say if asked: its text, and the period it was first scored in.
        self.hints = self.keys.copy()
        self.hints[:, _DIGEST] = columns.codes(mentions.table, "output_digest")[0][example]
        self.dated = self.hints.copy()
        undated = self.keys[:, _PERIOD] < 0
        self.dated[undated, _PERIOD] = scored[example][undated]
        variant, names = columns.codes(mentions.table, "variant")
        self.variant_names = np.argsort(np.argsort([*names, ""]))[variant[example]]
        self.owner = np.full(len(example), -1)

    def place(self, rows: Ints) -> None:
        """Place rows that state the same keys."""
        known = np.flatnonzero(self.owner == np.arange(len(self.owner)))
        fits, owner = self._match(rows, self.keys, known, self.hints)
        for among in (known, known[self.preferred[known]]):
            if len(among) and (tied := fits > 1).any():
                again, owner[tied] = self._match(rows[tied], self.hints, among, self.dated)
                fits[tied] = np.where((again == 0) & self.side[rows[tied]], 2, again)
        if (tied := (fits > 1) & self.side[rows] & (self.hints[rows, _DIGEST] >= 0)).any():
            # Variants that gave the very same answer: a score of that text suits the first.
            again, first = self._match(rows[tied], self.hints, self._first_twins(known), self.dated)
            fits[tied] = np.where(again == 1, 1, fits[tied])
            owner[tied] = first
        unrelated = ((self.keys[rows] < 0) | (self.keys[owner] < 0))[:, _STRONG].all(axis=1)
        scored_before_it_existed = (self.earliest[rows] - DAY > self.scored_at[owner]) | (
            self.earliest[owner] - DAY > self.scored_at[rows]
        )
        fits[(fits == 1) & unrelated & scored_before_it_existed] = 0
        joining = fits == 1
        contested = joining & (np.bincount(owner[joining], minlength=len(self.owner))[owner] > 1)
        if (unclear := (fits > 1) | (contested & ~self.side[rows])).any():
            ids = self.ids.take(self.example[rows[unclear]]).unique().to_pylist()
            raise AmbiguousError(
                f"Several outputs have the item_id {listing(sorted(ids), 3)}, and some rows do "
                "not say which they score. Give those rows the variant, run, period, produced_at "
                "or output_ref of their output; an exported re-score set has the columns to keep."
            )
        self.owner[rows] = np.where(joining, owner, rows)
        for filled in (self.keys, self.hints):
            held = filled[owner[joining]]
            filled[owner[joining]] = np.where(held < 0, filled[rows[joining]], held)

    def _first_twins(self, known: Ints) -> Ints:
        """Keep one of the outputs that have the same text, and differ only in their variant."""
        known = known[self.hints[known, _DIGEST] >= 0]
        known = known[np.argsort(self.variant_names[known], kind="stable")]
        others = np.delete(self.dated[known], _VARIANT, axis=1)
        return known[columns.group(self.item[known], *others.T)[1]]

    def _match(self, rows: Ints, asked: Ints, known: Ints, held: Ints) -> tuple[Ints, Ints]:
        """Count the known outputs that each row agrees with on the keys both state; name one."""
        fits, owner = np.zeros(len(rows), int), np.zeros(len(rows), int)
        bits = 1 << np.arange(asked.shape[1])
        asking, holding = (asked[rows] >= 0) @ bits, (held[known] >= 0) @ bits
        for mine in np.unique(asking):
            at = np.flatnonzero(asking == mine)
            for theirs in np.unique(holding):
                others = known[holding == theirs]
                shared = np.flatnonzero(mine & theirs & bits)
                groups, examples = columns.group(
                    self.item[np.concatenate([others, rows[at]])],
                    *(np.concatenate([held[others, k], asked[rows[at], k]]) for k in shared),
                )
                theirs_in, mine_in = np.split(groups, [len(others)])
                found = np.bincount(theirs_in, minlength=len(examples))[mine_in]
                fits[at] += found
                owner[at[found > 0]] = others[examples[mine_in[found > 0]]]
        return fits, owner
