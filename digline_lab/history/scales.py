"""The scale of each judge on a criterion: declared, stated by the source, or inferred."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from digline_lab import columns
from digline_lab.columns import Floats, Ints
from digline_lab.history.settings import EVERY
from digline_lab.schema import DEFAULT_CRITERION, JudgeVersion, Scale

UNIT = (0.0, 1.0)
_USUAL = (UNIT, (1.0, 5.0), (0.0, 3.0), (0.0, 5.0), (1.0, 10.0), (0.0, 10.0), (0.0, 100.0))
ROUNDING = 1e-6  # a cosine of 1.0000001 is a 1 in single precision, and is on the scale
_STRAYS = 0.005  # so few scores far from the rest are errors, not signs of a wider scale
_ENOUGH = 20  # scores before a judge's own range is believed over the others'


def scales(
    criterion: str,
    judges: Sequence[JudgeVersion],
    judge: Ints,
    value: Floats,
    declared: Mapping[str, Scale],
    verdicts: bool,
) -> tuple[list[Scale], bool]:
    """Return each judge's scale, and whether any had to be inferred."""
    general = declared.get(criterion)
    worded = np.full(len(judges), verdicts)
    if verdicts and general is None and np.nanmax(value, initial=0) > 1:
        # One judge may give words where another grades.
        graded, scored = (columns.tally(judge[c], len(judges)) for c in (value > 1, value == value))
        worded = 2 * graded <= scored
    if general is None and EVERY in declared and not worded.all():
        # One scale= for a whole table is not meant for its pass/fail criteria.
        binary = criterion != DEFAULT_CRITERION and _binary(value)
        general = UNIT if binary and declared[EVERY][0] > 0 else declared[EVERY]
    known = [
        declared.get(criterion, UNIT)
        if words
        else declared.get(j.label) or declared.get(j.fingerprint) or j.scale or general
        for j, words in zip(judges, worded, strict=True)
    ]
    if all(known):
        return [scale for scale in known if scale], False
    open_ = np.array([scale is None for scale in known])[judge] & ~np.isnan(value)
    judge, value = (judge, value) if open_.all() else (judge[open_], value[open_])
    order = np.argsort(judge, kind="stable")
    theirs = np.split(value[order], np.cumsum(np.bincount(judge, minlength=len(judges)))[:-1])
    own = [_infer(scores) if len(scores) >= _ENOUGH else None for scores in theirs]
    found = []
    for scale, mine in zip(known, own, strict=True):
        if scale is None and mine is not None:
            alike = [
                s for s in own if (s and max(s[1], mine[1]) < 2 * min(s[1], mine[1])) or s == mine
            ]
            scale = min(s[0] for s in alike if s), max(s[1] for s in alike if s)
        found.append(scale)
    pooled = _infer(value) if not all(found) else UNIT
    return [scale or pooled for scale in found], True


def _binary(value: Floats) -> bool:
    return bool((value == 0).any() and ((value == 0) | (value == 1) | np.isnan(value)).all())


def _infer(value: Floats) -> Scale:
    """The first of the usual scales that holds the scores, apart from a few far strays."""
    if not len(value):
        return UNIT
    lowest, highest = float(value.min()) + ROUNDING, float(value.max()) - ROUNDING
    for low, high in _USUAL:
        if lowest >= low and highest <= high:
            return low, high
        outside = value[(value < low) | (value > high)]
        if len(outside) <= _STRAYS * len(value) and ((outside < 0) | (outside > 2 * high)).all():
            return low, high
    return float(np.floor(min(lowest, 0))), float(np.ceil(max(highest, 1)))
