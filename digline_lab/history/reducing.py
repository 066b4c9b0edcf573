"""Reduce a criterion's scores to a panel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from digline_lab import columns
from digline_lab.columns import Bools, Floats, Ints
from digline_lab.errors import ArgumentError
from digline_lab.history.criteria import Criterion
from digline_lab.history.panel import Panel, Readings, average, without_threshold
from digline_lab.history.scales import ROUNDING, UNIT
from digline_lab.periods import Calendar, Period
from digline_lab.results import count, joined
from digline_lab.schema import ITEM, JudgeVersion


def build(
    criterion: Criterion,
    outputs: pa.Table,
    periods: Sequence[Period],
    calendar: Calendar,
    measure: str,
    pass_at: float | None,
) -> Panel:
    """Reduce a criterion's scores to a panel."""
    block, output, period = criterion.block, criterion.output, criterion.period
    judge, judges, value = criterion.judge, criterion.judges, criterion.numbers
    if measure == "pass_rate":
        judge, judges, value = _verdicts(criterion, pass_at)
    routine, notes = _with_orphan_replays(criterion)
    watching = columns.among(block, "purpose", "canary", "calibration", "excluded")
    looks = np.flatnonzero(~routine & ~watching)

    # One routine row stands for each output; the few that have several are averaged afterward.
    row = np.full(len(outputs), -1, np.int32)
    for piece in columns.pieces(len(output)):
        rows = np.flatnonzero(routine[piece]) + piece.start
        row[output[rows].astype(np.intp)] = rows
    usable = (row >= 0) & (period >= 0)
    if undated := np.count_nonzero(row >= 0) - np.count_nonzero(usable):
        notes.append(f"Left out for want of a date: {count(undated, 'output')}.")
    if unmatched := np.count_nonzero(row[output[looks]] < 0):
        notes.append(
            f"Left out: {count(unmatched, 'score')} of outputs with no routine score. A re-score "
            "must agree with its output in item_id, run, period, produced_at and output_ref."
        )
    kept, when = np.arange(len(outputs), dtype=np.int32)[usable], period[usable]
    if not len(kept):
        raise ArgumentError(
            f"{criterion.name!r} has no routine scores, only second looks at outputs. "
            "Load them together with the scores that were reported."
        )
    sizes = columns.tally(when, len(periods))
    if (when[1:] < when[:-1]).any():
        kept = kept[np.argsort(when, kind="stable")]
    row = columns.pick(row, kept)
    reporter, reported = (
        columns.pick(judge, row),
        columns.pick(value, row).astype(float, copy=False),
    )
    del row
    position = np.full(len(outputs), -1, np.int32)
    position[kept] = np.arange(len(kept), dtype=np.int32)
    repeats = np.flatnonzero(columns.pick(criterion.scored_again & usable, output) & routine)
    repeats = repeats[judge[repeats] == reporter[position[output[repeats]]]]
    reading, example = columns.group(output[repeats])
    reported[position[output[repeats[example]]]] = average(reading, value[repeats], len(example))
    unmarked = ~columns.present(block, "repeat")[repeats]
    differing = unmarked & (np.abs(value[repeats] - reported[position[output[repeats]]]) > ROUNDING)
    if differing.any():
        blended = count(len(np.unique(reading[differing])), "output")
        notes.append(
            f"One judge's differing scores are averaged on {blended}. If they are not repeats, "
            "name the column that tells them apart in columns=, as criterion, run or period."
        )

    looks = looks[usable[output[looks]]]
    looks = looks[judge[looks] != reporter[position[output[looks]]]]
    reading, example = columns.group(position[output[looks]], judge[looks])
    design, designs = columns.codes(block, "design")
    drawn = np.full(len(example), -1, design.dtype)
    np.maximum.at(drawn, reading, design[looks])
    others = Readings(
        position[output[looks[example]]],
        judge[looks[example]],
        average(reading, value[looks], len(example)),
        drawn,
        np.bincount(reading, ~criterion.secondary[looks], len(example)) == 0,
    )
    return Panel(
        criterion.name,
        _measure(criterion, measure, value),
        calendar,
        outputs,
        [p for p, size in zip(periods, sizes, strict=True) if size],
        judges,
        np.concatenate([[0], np.cumsum(sizes[sizes > 0])]),
        kept,
        reporter,
        reported,
        outputs[ITEM].to_numpy()[kept] if ITEM in outputs.column_names else None,
        others,
        designs,
        (*notes, *_variants(outputs, kept, period), *_cautions(criterion, watching)),
    )


def _with_orphan_replays(criterion: Criterion) -> tuple[Bools, list[str]]:
    """In a period whose runs are gone, the first replay of each stands for its outputs."""
    routine = criterion.routine
    rows = np.flatnonzero(columns.present(criterion.block, "replay_of"))
    if len(rows):
        period = criterion.period[criterion.output]
        rows = rows[~np.isin(period[rows], np.unique(period[routine]))]
        rows = rows[columns.among(criterion.block, "purpose", "rescore")[rows]]
    if not len(rows):
        return routine, []
    oldest = np.full(len(criterion.period), len(criterion.judges))
    np.minimum.at(oldest, criterion.output[rows], criterion.judge[rows])
    routine = routine.copy()
    routine[rows] = criterion.judge[rows] == oldest[criterion.output[rows]]
    return routine, [
        "Some periods have only replays, whose runs were not loaded. A replay is dated by its "
        "run, and is no fresh measurement of the product."
    ]


def _verdicts(
    criterion: Criterion, pass_at: float | None
) -> tuple[Ints, list[JudgeVersion], Floats]:
    """Turn scores into pass and fail. A judge with another threshold is another instrument."""
    unscored = np.isnan(criterion.value)
    judges = [replace(judge, scale=UNIT) for judge in criterion.judges]
    if pass_at is not None:
        for judge in criterion.judges:
            if judge.scale and not judge.scale[0] < pass_at <= judge.scale[1]:
                raise ArgumentError(
                    f"pass_at={pass_at!r} would pass all or none on {judge.label}'s scale, "
                    f"{judge.scale[0]:g} to {judge.scale[1]:g}."
                )
        return (
            criterion.judge,
            judges,
            np.where(unscored, np.nan, criterion.value >= pass_at - 1e-9),
        )
    threshold = columns.floats(criterion.block, "threshold")
    passed = columns.floats(criterion.block, "passed")
    passed = np.where(np.isnan(passed) & ~np.isnan(threshold), criterion.value >= threshold, passed)
    binary = np.array([judge.scale == UNIT for judge in criterion.judges])[criterion.judge]
    binary &= (criterion.value == 0) | (criterion.value == 1)
    passed = np.where(np.isnan(passed) & binary, criterion.value, passed)
    if (np.isnan(passed) & ~unscored).any():
        raise ArgumentError(
            f"Some scores of {criterion.name!r} say neither pass nor fail. "
            "Give the lowest passing score, as pass_at=4."
        )
    passed[unscored] = np.nan
    bar, bars = columns.codes(criterion.block, "threshold")
    groups, examples = columns.group(criterion.judge, bar)
    since = np.full(len(examples), columns.NEVER)
    np.minimum.at(since, groups, columns.times(criterion.block, "scored_at"))
    became = np.zeros(len(examples), np.int16)
    split: list[JudgeVersion] = []
    for g in sorted(
        range(len(examples)),
        key=lambda g: (criterion.judge[examples[g]], bar[examples[g]] < 0, since[g]),
    ):
        base, code = judges[criterion.judge[examples[g]]], bar[examples[g]]
        again = [i for i, j in enumerate(split) if without_threshold(j) == base.fingerprint]
        if again and code < 0:  # rows that state no threshold, such as errors, found no version
            became[g] = again[0]
            continue
        if code >= 0:
            base = replace(base, parts={**base.parts, "threshold": bars[code]})
        if again:
            name, fingerprint = (
                f"{base.label} at {bars[code]:g}",
                f"{base.fingerprint}@{bars[code]:g}",
            )
            base = replace(base, name=name, fingerprint=fingerprint)
        became[g] = len(split)
        split.append(base)
    return became[groups], split, passed


def _measure(criterion: Criterion, measure: str, value: Floats) -> str:
    """Name what is measured on a scale of 0 to 1: verdicts, contests or graded scores."""
    if measure != "mean":
        return measure.replace("_", " ")
    unit = np.array([judge.scale == UNIT for judge in criterion.judges])
    if not unit.any():
        return "mean score"
    value = value if unit.all() else value[unit[criterion.judge]]
    between = value[(value > 0) & (value < 1)]
    pairwise = any(
        judge.parts.get("protocol") == "pairwise" or "anchor" in judge.parts
        for judge in criterion.judges
    )
    # Of the words, only those of a contest say neither pass nor fail.
    contest = len(between) or "passed" not in criterion.block.column_names
    if pairwise or (criterion.in_words and contest and (between == 0.5).all()):
        return "win rate"
    return "mean score" if len(between) else "pass rate"


def _variants(outputs: pa.Table, kept: Ints, period: Ints) -> list[str]:
    """Say when a period holds the same items as answered by several variants of the product."""
    notes = []
    for name in ("model", "prompt", "provider") if ITEM in outputs.column_names else ():
        if name in outputs.column_names:
            item, first = columns.group(period[kept], outputs[ITEM].to_numpy()[kept])
            variant = columns.codes(outputs, name)[0][kept]
            if (variant != variant[first][item]).any():
                notes.append(f"A mean covers every {name}. Follow one with filter({name}=...).")
    return notes


def _cautions(criterion: Criterion, watching: Bools) -> list[str]:
    """What the receipt knows that could change a finding."""
    notes = []
    if criterion.scale_inferred:
        notes.append(f"The scale was inferred as {criterion.ranges}; scale= states it.")
    if len(criterion.off_scale):
        notes.append(
            f"Off the scale, and counted as unscored: {count(len(criterion.off_scale), 'score')}. "
            "See receipt.rows('off scale')."
        )
    faked = columns.among(criterion.block, "answered_by", "stand-in") & ~watching
    if faked.any():
        names = joined([criterion.judges[j].label for j in np.unique(criterion.judge[faked])])
        notes.append(f"A stand-in, not a provider, gave {count(faked.sum(), 'score')} of {names}.")
    gaps: dict[tuple[str, ...], list[str]] = {}
    for judge in criterion.judges:
        gaps.setdefault(judge.gaps, []).append(judge.label)
    return notes + [
        f"Only partly identified: {joined(names)} ({'; '.join(missing)}). If the judge changed "
        "unseen, declare it with with_boundary()."
        for missing, names in gaps.items()
        if missing
    ]
