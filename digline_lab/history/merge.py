"""Merge what the readers found into one row per output, counting each score once."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pyarrow as pa

from digline_lab import columns
from digline_lab.columns import NEVER, Bools, Ints
from digline_lab.errors import AmbiguousError, listing
from digline_lab.history import identity, runs
from digline_lab.periods import Calendar
from digline_lab.schema import ITEM, OUTPUT_COLUMNS, SIDE_PURPOSES, JudgeVersion, Tables

T = TypeVar("T")
_SAME_OCCASION = ("scored_at", "round", "repeat", "resolved_model", "anchor")


@dataclass(frozen=True)
class Merged:
    """The merged tables, and for each row that came in, the output that it became."""

    tables: Tables
    output: Ints


def merge(
    parts: Sequence[Tables],
    calendar: Calendar,
    *,
    adding: bool = False,
    preferred: Ints | None = None,
) -> Merged:
    """Merge tables. With `adding`, the first is a history that the others cannot contradict."""
    tables = stack(parts, calendar)
    if len(parts) > 1:
        tables = runs.rejoined(tables)
    outputs = tables.outputs
    rows, item = identity.recurring(outputs)
    if not len(rows):
        return Merged(tables, np.arange(len(outputs), dtype=np.int32))

    recurs = np.zeros(len(outputs), bool)
    recurs[rows] = True
    touched = _per_criterion(tables.scores, lambda ids: np.flatnonzero(columns.pick(recurs, ids)))
    held = len(parts[0].outputs) if adding else len(outputs)
    mentions, drawn = _mentions(tables, rows, item, touched, preferred)
    same, leader = columns.group(identity.identify(mentions, calendar))
    notes: list[str] = []
    if len(leader) < len(rows):
        added = rows >= held
        unclear = identity.unclear(mentions, same, calendar) & (not adding)
        outputs, leader = _coalesce(outputs, mentions, rows, same, drawn, added, unclear, notes)
        kept = ~recurs
        kept[rows[leader]] = True
        outputs = columns.keep(outputs, kept)
        outputs = outputs.select(
            [c for c in outputs.column_names if outputs[c].null_count < len(outputs)]
        )
        renumber = _places(kept)
        renumber[rows] = renumber[rows[leader]][same]
        tables = _move_scores(tables, renumber, touched, held)
    else:
        renumber = np.arange(len(outputs), dtype=np.int32)
    if np.bincount(item[leader]).max() > 1:
        cluster = np.arange(len(outputs), dtype=np.int32)
        first = np.zeros(item.max() + 1, np.int32)
        first[item[leader]] = renumber[rows[leader]]
        cluster[renumber[rows[leader]]] = first[item[leader]]
        outputs = columns.put(outputs, ITEM, cluster)
    return Merged(replace(tables, outputs=outputs, notes=(*tables.notes, *notes)), renumber)


def stack(parts: Sequence[Tables], calendar: Calendar) -> Tables:
    """Put tables end to end, with one spelling of each period."""
    blocks: dict[str, list[pa.Table]] = {}
    judges: dict[str, JudgeVersion] = {}
    duplicates: list[pa.Table] = []
    start = 0
    for part in parts:
        for name, block in _renumbered(part.scores, start).items():
            blocks.setdefault(name, []).append(block)
        for fingerprint, judge in part.judges.items():
            judges[fingerprint] = _fuller(judges.get(fingerprint, judge), judge)
        duplicates += [_moved(block, start) for block in part.duplicates]
        start += len(part.outputs)
    outputs = columns.concat([part.outputs for part in parts])
    outputs = outputs.select([name for name in outputs.column_names if name != ITEM])
    stated, labels = columns.codes(outputs, "period")
    if labels:
        spelled, codes = np.unique([calendar.spell(label) for label in labels], return_inverse=True)
        relabelled = columns.labels(np.append(codes, -1)[stated], spelled.tolist())
        outputs = columns.put(outputs, "period", relabelled)
    return Tables(
        outputs,
        {name: columns.concat(found) for name, found in blocks.items()},
        judges,
        {name: source for part in parts for name, source in part.sources.items()},
        tuple(aside for part in parts for aside in part.aside),
        tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        frozenset().union(*(part.verdict_criteria for part in parts)),
        tuple(duplicates),
        lower_is_better={
            name: lower for part in reversed(parts) for name, lower in part.lower_is_better.items()
        },
        period_orders=tuple(
            dict.fromkeys(
                tuple(map(calendar.spell, order)) for part in parts for order in part.period_orders
            )
        ),
    )


def _per_criterion(scores: Mapping[str, pa.Table], make: Callable[[Ints], T]) -> dict[str, T]:
    """Compute something from each criterion's `output_id`, once for all that share the column."""
    found: dict[str, T] = {}
    last = ""
    for name, block in scores.items():
        shared = found and block["output_id"].equals(scores[last]["output_id"])
        found[name] = found[last] if shared else make(block["output_id"].to_numpy())
        last = name
    return found


def _renumbered(scores: Mapping[str, pa.Table], by: int | Ints) -> dict[str, pa.Table]:
    """Shift or map `output_id`."""
    if isinstance(by, int) and not by:
        return dict(scores)
    moved = _per_criterion(
        scores,
        lambda ids: ids.astype(np.int32) + by if isinstance(by, int) else columns.pick(by, ids),
    )
    return {name: columns.put(block, "output_id", moved[name]) for name, block in scores.items()}


def _places(kept: Bools) -> Ints:
    """Where each row will stand once the others are gone."""
    places = np.zeros(len(kept), np.int32)
    places[kept] = np.arange(np.count_nonzero(kept), dtype=np.int32)
    return places


def _moved(block: pa.Table, by: int | Ints) -> pa.Table:
    return _renumbered({"": block}, by)[""]


def select(tables: Tables, kept: Bools) -> Tables:
    """Keep some outputs, with their scores."""
    renumber = _places(kept)

    def theirs(block: pa.Table) -> pa.Table:
        return columns.keep(block, kept[block["output_id"].to_numpy()])

    scores = _renumbered({name: theirs(block) for name, block in tables.scores.items()}, renumber)
    return replace(
        tables,
        outputs=columns.keep(tables.outputs, kept),
        scores={name: block for name, block in scores.items() if len(block)},
        duplicates=tuple(_moved(theirs(block), renumber) for block in tables.duplicates),
    )


def _fuller(first: JudgeVersion, second: JudgeVersion) -> JudgeVersion:
    """Keep all that two sources know of one judge."""
    return JudgeVersion(
        first.fingerprint,
        first.name or second.name,
        second.kind if first.kind == "model" else first.kind,
        {**second.parts, **first.parts},
        (first if len(first.parts) >= len(second.parts) else second).gaps,
        first.scale or second.scale,
    )


def _mentions(
    tables: Tables,
    rows: Ints,
    item: Ints,
    touched: Mapping[str, Ints],
    preferred: Ints | None,
) -> tuple[identity.Mentions, Bools]:
    """Gather what the scores say of each recurring row; also whether it came from a drawn set."""
    side, routine = np.ones(len(rows), bool), np.zeros(len(rows), bool)
    drawn, judge = side.copy(), np.full(len(rows), -1)
    place = np.empty(len(tables.outputs), np.intp)
    place[rows] = np.arange(len(rows))
    numbers = {fingerprint: i for i, fingerprint in enumerate(tables.judges)}
    for name, block in tables.scores.items():
        wanted = [c for c in ("output_id", "judge", "purpose", "design") if c in block.column_names]
        block = columns.take(block.select(wanted), touched[name])
        at = columns.pick(place, block["output_id"].to_numpy())
        side[at[~secondary_scores(block, tables.judges)]] = False
        routine[at[columns.among(block, "purpose", "routine")]] = True
        drawn[at[~columns.present(block, "design")]] = False
        codes, fingerprints = columns.codes(block, "judge")
        judge[at] = np.array([numbers.get(f, -1) for f in fingerprints], int)[codes]
    favoured = np.isin(rows, preferred if preferred is not None else [])
    table = columns.take(tables.outputs, rows)
    return identity.Mentions(table, item, judge, side, routine, favoured), drawn


def secondary_scores(block: pa.Table, judges: Mapping[str, JudgeVersion]) -> Bools:
    """Mark the scores that are known not to be an output's routine score."""
    marked = columns.among(block, "purpose", *SIDE_PURPOSES)
    unstated = columns.present(block, "design")
    if people := [fingerprint for fingerprint, judge in judges.items() if judge.kind == "human"]:
        unstated |= columns.among(block, "judge", *people)
    return marked | (unstated & ~columns.present(block, "purpose"))


def _coalesce(
    outputs: pa.Table,
    mentions: identity.Mentions,
    rows: Ints,
    same: Ints,
    drawn: Bools,
    added: Bools,
    unclear: Bools,
    notes: list[str],
) -> tuple[pa.Table, Ints]:
    """Give each output's leading row what its other rows know. Returns the leading rows too."""
    table = mentions.table
    secondary = mentions.side | added
    scored_at = columns.times(table, "scored_at")
    order = np.lexsort((scored_at, added, mentions.side))[::-1]

    def first(eligible: Bools, otherwise: Ints) -> Ints:
        chosen, ranked = otherwise.copy(), order[eligible[order]]
        chosen[same[ranked]] = ranked
        return chosen

    leader = first(np.ones(len(rows), bool), np.zeros(same.max() + 1, int))
    # Were a re-scored sample to date or describe its outputs, it would differ from the rest.
    trusted = ~secondary | secondary[leader][same]
    dated = (scored_at[leader] != NEVER)[same]
    earliest = np.full(len(leader), NEVER)
    np.minimum.at(earliest, same[trusted], scored_at[trusted])
    with_text = first(columns.among(table, "has_text", True), leader)
    for name in table.column_names:
        stated = columns.present(table, name)
        if name in identity.OCCASION_KEYS:  # left without keys, an unclear output is refused
            stated &= ~unclear[same]
        if name in ("has_text", "source", "row"):
            donor = with_text
        elif name == "scored_at":
            donor = first(trusted & (scored_at == earliest[same]), leader)
        elif name in ("period", "produced_at"):
            donor = first(stated & (trusted | ~dated), leader)
        elif name == "variant":
            donor = first(stated & trusted, leader)
        elif name in OUTPUT_COLUMNS:
            donor = first(stated, leader)
        else:
            donor = first(stated & trusted, leader)
            values = columns.encode(table[name])[0]
            differs = stated & stated[donor][same] & (values != values[donor][same]) & ~drawn
            if (differs & ~added).any():
                notes.append(f"Column {name!r} differs between rows of one output: no stratum.")
                outputs = outputs.drop_columns(name)
                continue
            if differs.any():
                notes.append(
                    f"Added rows differ in {name!r}; their outputs keep the earlier value."
                )
        if (donor != leader).any():
            source = np.arange(len(outputs), dtype=np.int32)
            source[rows[leader]] = rows[donor]
            patched = columns.widen(outputs.select([name])).take(source)
            outputs = columns.put(outputs, name, patched[name])
    return outputs, leader


def _move_scores(tables: Tables, renumber: Ints, touched: Mapping[str, Ints], held: int) -> Tables:
    """Point the scores at their merged outputs, and set the copies aside."""
    scores, duplicates = {}, [_moved(table, renumber) for table in tables.duplicates]
    for name, block in _renumbered(tables.scores, renumber).items():
        at = touched[name]
        part = columns.take(block, at)
        output, judge = part["output_id"].to_numpy(), columns.codes(part, "judge")[0]
        reading, _ = columns.group(output, judge)
        if held < len(renumber):
            added = (
                columns.take(tables.scores[name].select(["output_id"]), at)[0].to_numpy() >= held
            )
            # An added score on a scored output is a re-score, unless it retries a failed one.
            routine = ~added & ~columns.among(part, "purpose", *SIDE_PURPOSES)
            failed = routine & ~columns.present(part, "value")
            again = np.isin(output, output[routine]) & ~np.isin(reading, reading[failed])
            again &= added & ~columns.present(part, "purpose")
            people = [f for f, judge in tables.judges.items() if judge.kind == "human"]
            again &= ~columns.among(part, "judge", *people)
            block = columns.relabel(block, "purpose", at[again], "rescore")
        repeated = np.flatnonzero(columns.pick(columns.tally(reading) > 1, reading))
        copies = repeated[_copies(columns.take(part, repeated), reading[repeated])]
        if len(copies):
            copied = columns.take(part, copies)
            duplicates.append(
                copied.append_column("criterion", columns.constant(name, len(copies)))
            )
            unique = np.ones(len(block), bool)
            unique[at[copies]] = False
            block = columns.keep(block, unique)
        scores[name] = block
    return replace(tables, scores=scores, duplicates=tuple(duplicates))


def _copies(block: pa.Table, reading: Ints) -> Bools:
    """Mark the scores that repeat another in every respect.

    Where one source gives an output several values at once (4, 4, 5), those are repeats, and
    only another source can copy them.
    """
    if not len(block):
        return np.zeros(0, bool)

    def code(name: str) -> Ints:
        return columns.encode(block[name])[0] if name in block.column_names else reading

    watching = [columns.among(block, "purpose", p) for p in SIDE_PURPOSES if p != "rescore"]
    occasion, _ = columns.group(reading, *watching, *map(code, _SAME_OCCASION))
    alike, examples = columns.group(occasion, code("value"), code("passed"))
    several = (np.bincount(occasion[examples]) > 1)[occasion]
    in_source, _ = columns.group(alike, code("source"))
    order = np.argsort(in_source, kind="stable")
    nth = np.empty(len(order), int)
    nth[order] = np.arange(len(order)) - np.searchsorted(in_source[order], in_source[order])
    copies = np.ones(len(block), bool)
    copies[columns.group(alike, np.where(several, nth, 0))[1]] = False
    return copies


def refuse_unclear_recurrence(tables: Tables, calendar: Calendar) -> None:
    """Refuse ids that recur in another period with nothing to say whether they are new outputs.

    Either guess can turn a change in the product into a change in the judge.
    """
    outputs = tables.outputs
    if any(
        key in outputs.column_names and not outputs[key].null_count for key in identity.STRONG_KEYS
    ):
        return
    bare = ~np.logical_or.reduce(
        [columns.present(outputs, key) for key in (*identity.STRONG_KEYS, "output_digest")]
    )
    for block in tables.scores.values() if bare.any() else ():
        output = block["output_id"].to_numpy()
        rows = np.flatnonzero((bare & (np.bincount(output, minlength=len(bare)) > 1))[output])
        block = columns.take(block, rows)
        period, periods = calendar.place(columns.times(block, "scored_at"))
        open_ = (
            ~secondary_scores(block, tables.judges)
            & columns.present(block, "value")
            & (period >= 0)
        )
        output, period = output[rows][open_], period[open_]
        seen = columns.group(output, period)[1] if len(output) else rows[:0]
        if len(twice := np.flatnonzero(np.diff(output[seen]) == 0)):
            first, second = (periods[period[seen[twice[0] + i]]].label for i in (0, 1))
            ids = columns.take(outputs.select(["item_id"]), np.unique(output[seen[twice]]))
            raise AmbiguousError(
                f"The item_id {listing(sorted(ids[0].to_pylist()), 3)} is scored in more than one "
                f"period, as in {first} and {second}. Are the later rows new outputs or "
                "re-scores? For new outputs, give each row a run, period or produced_at column. "
                "For re-scores, give those rows purpose='rescore', or pass them to History.add."
            )
