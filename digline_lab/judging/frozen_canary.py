"""Freeze a canary's items with their verdicts, and score them again each night."""

from __future__ import annotations

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from digline_lab import columns, records
from digline_lab.analyses.allocating import draw_lots, whole_number
from digline_lab.analyses.canary import Canary, canary, checked_since
from digline_lab.analyses.common import prepare
from digline_lab.columns import Floats, Ints
from digline_lab.errors import ArgumentError, listing
from digline_lab.history import History, load
from digline_lab.history.panel import Panel
from digline_lab.history.strata import By
from digline_lab.judging import judge_identity, store
from digline_lab.judging.budget import Budget
from digline_lab.judging.cases import Case, Row
from digline_lab.judging.failures import StoppedError
from digline_lab.judging.judge import Judge
from digline_lab.judging.questions import lacking
from digline_lab.judging.text_sample import readable, texts_of, with_quotas
from digline_lab.judging.verdict_rows import row_start
from digline_lab.judging.workers import Run, checked_workers
from digline_lab.results import Result, count
from digline_lab.schema import DEFAULT_CRITERION

_ITEMS, _NIGHTS = "items.canary", "nights"  # by its ending, `load` passes over the first
_MOST_ITEMS = 10_000


class _Frozen(records.Record):
    """`random` is whether the draw was blind to the verdicts. If not, it favours the judge's
    flukes, whose return to normal would look like drift."""

    what = "frozen canary"
    frozen: datetime
    criterion: str
    fingerprint: str
    resolved_model: str | None
    random: bool
    cases: list[Case]
    verdicts: list[float]


def freeze_canary(
    history: History,
    folder: str | Path,
    *,
    n: int = 100,
    by: By = None,
    seed: int = 0,
    criterion: str | None = None,
    ref_root: str | Path | None = None,
) -> Result:
    """Freeze items that the newest judge scored, with their text and verdicts, for `run_canary`.

    Strata get equal quotas, each spread over its scores. A frozen set is never overwritten.

    Parameters
    ----------
    folder
        Where the items, and later the nights, are kept. It holds the outputs' text.
    ref_root
        The folder that local ``output_ref`` files may be read from.

    Examples
    --------
    >>> import tempfile, digline_lab as dl
    >>> len(dl.freeze_canary(dl.example(), tempfile.mkdtemp(), by="topic").to_pandas())
    100
    """
    history, panel = prepare(history, 0.95, {"criterion": criterion})
    path, judge = records.as_path(folder) / _ITEMS, panel.newest
    if (n := whole_number("n", n, 1)) > _MOST_ITEMS:
        raise ArgumentError(f"A canary has at most {_MOST_ITEMS:,} items; got {n:,}.")
    strata, lots = history.strata(panel, by), draw_lots(panel, whole_number("seed", seed, 0))
    value, _ = panel.scores(judge, np.arange(len(panel.output)))
    pool = _one_per_item(panel, np.flatnonzero(readable(panel) & ~np.isnan(value)), lots)
    if not len(pool):
        raise ArgumentError(f"{panel.label(judge)} has scored no output whose text is recorded.")
    chosen = np.concatenate(
        [
            part[np.lexsort((lots[part], value[part]))][
                (2 * np.arange(size) + 1) * len(part) // (2 * size)
            ]
            for part, size in with_quotas(strata, pool, n)
        ]
    )
    scores = history.criterion(panel.criterion)
    stamp = columns.take(scores.block, np.flatnonzero(scores.judge == judge)[:1])["judge"][0]
    frozen = _Frozen(
        datetime.now(UTC),
        panel.criterion,
        stamp.as_py(),
        panel.judges[judge].parts.get("resolved_model"),
        set(strata.names).isdisjoint(history.criteria),
        _cases(history, panel, chosen, ref_root),
        value[chosen].tolist(),
    )
    with records.writing(path):
        if not path.exists():
            frozen.write(path)
        elif (held := _Frozen.read(path)) != msgspec.structs.replace(frozen, frozen=held.frozen):
            raise ArgumentError(f"{path.parent} holds another canary. Use a new folder.")
    table = pd.DataFrame(
        {"item_id": [case.fields["item_id"] for case in frozen.cases], "score": frozen.verdicts}
    )
    finding = f"{count(len(table), 'item')} frozen with the verdicts of {panel.label(judge)}."
    note = f"{path} holds their text. Score them each night with digline-lab canary run."
    return Result(finding, strata.table(strata.code[chosen], table, at=1), (note,))


def _one_per_item(panel: Panel, positions: Ints, lots: Floats) -> Ints:
    if panel.cluster is None:
        return positions
    positions = positions[np.argsort(lots[positions])]
    return np.sort(positions[np.unique(panel.cluster[positions], return_index=True)[1]])


def _cases(history: History, panel: Panel, positions: Ints, ref_root: Any) -> list[Case]:
    """The items with all their strata, any of which a later judge's template may name."""
    outputs = panel.output[positions]
    names = [*history.stratum_columns, *{"tenant", "suite", "run"} & {*panel.outputs.column_names}]
    described = columns.take(panel.outputs, outputs).select(["item_id", *names]).to_pylist()
    criterion = {} if panel.criterion == DEFAULT_CRITERION else {"criterion": panel.criterion}
    return [
        Case(
            case.fields | criterion,
            case.samples,
            msgspec.json.decode(msgspec.json.encode(row | {"period": panel.periods[period].label})),
        )
        for case, row, period in zip(
            texts_of(history, outputs, ref_root), described, panel.period_of(positions), strict=True
        )
    ]


def run_canary(
    folder: str | Path,
    judge: Judge,
    *,
    since: Any = None,
    concurrency: int | None = None,
    max_cost: float | None = None,
) -> Canary:
    """Score the frozen items afresh, add the night to the folder, and return `canary` of it all.

    Each run is a night, and no verdict is ever reused. For the judge that gave them, the frozen
    verdicts are the first night. A provider that does not answer makes an outage, not an error.

    Parameters
    ----------
    since
        As for `canary`.
    concurrency, max_cost
        Calls at a time, and the most dollars that this night may cost.
    """
    if not isinstance(judge, Judge):
        raise ArgumentError(f"run_canary takes a Judge; got {type(judge).__name__}.")
    checked_since(since)
    frozen = _Frozen.read(records.as_path(folder) / _ITEMS)
    workers = checked_workers(judge, concurrency, max_cost)
    for case in frozen.cases:
        if missing := lacking(judge, case):
            raise ArgumentError(
                f"{judge.label} reads {listing(missing)}, which {case.fields['item_id']!r} lacks."
            )
    nights = records.as_path(folder) / _NIGHTS
    with store.opened(nights) as night_store:
        _start_with_frozen_verdicts(judge, frozen, night_store)
        why_stopped = _score_night(judge, frozen.cases, night_store, workers=workers, cap=max_cost)
    result = canary(load(nights), criterion=frozen.criterion, since=since)
    notes = [why_stopped] if why_stopped else []
    if frozen.fingerprint != judge.fingerprint:
        notes.append(
            f"The frozen verdicts are those of {frozen.fingerprint}, so {judge.label}'s own first "
            "nights are its reference. If it is that judge, give it same_as."
        )
    return replace(result, notes=(*notes, *result.notes))


def _start_with_frozen_verdicts(judge: Judge, frozen: _Frozen, nights: store.Store) -> None:
    """Store the frozen verdicts as the first night, if they are this judge's and it has none."""
    has_a_night = False
    for _, row in nights.rows():
        judge_identity.check_stored(judge, row, nights.folder.parent)
        has_a_night |= row.get("judge") == judge.fingerprint
    if has_a_night or not frozen.random or frozen.fingerprint != judge.fingerprint:
        return
    stamp = judge_identity.Identity(judge).stamp | {"purpose": "canary"}
    when = frozen.frozen.isoformat()
    night = {"night": when, "scored_at": when, "resolved_model": frozen.resolved_model}
    for case, verdict in zip(frozen.cases, frozen.verdicts, strict=True):
        nights.append(row_start(stamp, case) | night | {"score": verdict})


def _score_night(
    judge: Judge, items: list[Case], nights: store.Store, *, workers: int, cap: float | None
) -> str | None:
    """Append a row for every item, answered or not. Returns why the run stopped, if it did."""
    night = {"purpose": "canary", "night": datetime.now(UTC).isoformat()}
    cases = [msgspec.structs.replace(case, fields=case.fields | night) for case in items]
    identity = judge_identity.Identity(judge)
    why_unanswered = {id(case): "not asked" for case in cases}

    def answered(case: Case, row: Row, place: store.Place) -> None:
        del why_unanswered[id(case)]

    def unanswered(case: Case, why: str) -> None:
        why_unanswered[id(case)] = why

    run = Run(identity, nights, Budget(cap), answered=answered, unanswered=unanswered)
    why_stopped = None
    try:
        run.over(cases, total=len(cases), workers=workers, progress=False)
    except StoppedError as stop:
        why_stopped = str(stop)
    for case in cases:
        if id(case) in why_unanswered:
            nights.append(row_start(identity.stamp, case) | {"why": why_unanswered[id(case)]})
    return why_stopped
