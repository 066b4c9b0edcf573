"""Under which fingerprint and name a judge's rows are recorded. A name is never reused."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from digline_lab import columns
from digline_lab.errors import ArgumentError, listing
from digline_lab.fingerprints import CORE_FIELDS, digest
from digline_lab.history import History
from digline_lab.history.criteria import Criterion
from digline_lab.judging.judge import Judge
from digline_lab.schema import UNNAMED_JUDGE, JudgeVersion

CHECKED, DECLARED = "checked", "declared"


def _core(judge: Judge) -> dict[str, Any]:
    return {name: judge.parts[name] for name in CORE_FIELDS.values()}


def stamp(judge: Judge) -> dict[str, Any]:
    """Return the columns that say which judge gave a score."""
    # The parts are what the fingerprint was made from, which a mere declaration does not tell.
    parts = {digest(_core(judge)): _core(judge), judge.digest: judge.parts}.get(judge.fingerprint)
    if judge.function is not None and judge.fingerprint != judge.digest:
        parts = None
    found = {
        "judge": judge.fingerprint,
        "judge_name": judge.name,
        "judge_parts": parts,
        "judge_digest": judge.digest,
        "scale_low": judge.bounds[0],
        "scale_high": judge.bounds[1],
        "answered_by": judge.answered_by,
    }
    if judge.same_as:
        found["same_as"] = CHECKED if parts else DECLARED
    if judge.pairwise:
        found["anchor"] = judge.parts["anchor"]
    return found


def settle(history: History, judge: Judge, criterion: Criterion) -> tuple[Judge, str | None]:
    """Fit a judge to those of a history, or refuse it.

    Returns the judge as its rows will name it and, if it is a version that only the history
    knows (split off by a boundary or a resolved model), that version's fingerprint.
    """
    versions = history.versions()
    plain = judge.function is None and judge.parts.keys() - _core(judge).keys() <= {"scale"}
    wanted = [judge.same_as] if judge.same_as else [judge.digest, *[digest(_core(judge))] * plain]
    known = next((v for w in wanted for v in versions if w in (v.fingerprint, v.name)), None)
    if judge.same_as:
        _check_same(judge, known, criterion)
    fingerprint = known.fingerprint if known else judge.fingerprint
    fingerprint = history.settings.same.get(fingerprint, fingerprint)
    for version in versions:
        if version.label == judge.name and version.fingerprint != fingerprint:
            raise ArgumentError(
                f"{judge.name!r} already names the judge {version.fingerprint} in this history, "
                f"and this one is {fingerprint}. A changed judge takes a new name. If it is the "
                f"judge that gave those scores, say same_as={version.fingerprint!r}."
            )
    if known is None:
        return judge, None
    if not judge.stand_in and _stood_in(criterion, fingerprint):
        raise ArgumentError(
            f"The history holds scores that a stand-in gave as {known.label}, and real ones must "
            "not be averaged with them. Load it again without them."
        )
    if fingerprint not in history.tables.judges or fingerprint == UNNAMED_JUDGE:
        return replace(judge, same_as=None, name=None), fingerprint
    same_as = fingerprint if judge.same_as or fingerprint != judge.digest else None
    return replace(judge, same_as=same_as, name=known.name or judge.name), None


def _check_same(judge: Judge, known: JudgeVersion | None, criterion: Criterion) -> None:
    """Refuse `same_as` where the record shows another judge."""
    fingerprint = known.fingerprint if known else judge.fingerprint
    recorded = known.parts if known else {}
    # A function stands for a whole configuration, so only what it states can disagree.
    stated = {k: v for k, v in judge.parts.items() if v is not None or not judge.function}
    differing = [k for k in stated.keys() & recorded.keys() if stated[k] != recorded[k]]
    scales = {v.scale for v in criterion.judges if v.fingerprint == fingerprint} - {judge.bounds}
    differing += ["scale"] * bool(scales and not criterion.scale_inferred)
    if differing and fingerprint != judge.digest:
        raise ArgumentError(
            f"This judge is not the same as {judge.same_as}: it differs in "
            f"{listing(sorted(set(differing)))}. Match those, or leave out same_as and give it "
            "a new name."
        )
    whole = judge.output_schema is not None and judge.function is None and not recorded
    ours = digest(_core(judge))
    if (
        whole
        and re.fullmatch("[0-9a-f]{12}", fingerprint)
        and fingerprint not in (ours, judge.digest)
    ):
        raise ArgumentError(
            f"This judge is not the same as {fingerprint}: the digest of its eight fields is "
            f"{ours}. Check {listing(CORE_FIELDS)}. If the pipeline makes its fingerprints "
            "another way, leave out same_as and join the two with with_same_judge()."
        )


def _stood_in(criterion: Criterion, fingerprint: str) -> bool:
    block = criterion.block
    faked = columns.among(block, "answered_by", "stand-in") & columns.among(
        block, "judge", fingerprint
    )
    return bool(np.any(faked & ~columns.among(block, "purpose", "canary", "excluded")))


def check_stored(judge: Judge, row: Mapping[str, Any], folder: object) -> None:
    """Refuse a judge whose rows would be taken for those of another in its folder."""
    same = row.get("judge") == judge.fingerprint
    if same and (row.get("answered_by") == "stand-in") != judge.stand_in:
        raise ArgumentError(
            f"A stand-in and a real judge would both have scores as {judge.label} in {folder}. "
            "Give each a folder of its own."
        )
    named = judge.name is not None and row.get("judge_name") == judge.name
    if (same or named) and row.get("judge_digest") != judge.digest:
        raise ArgumentError(
            f"{judge.label!r} already names the judge {row.get('judge_digest')} in {folder}, and "
            f"this one is {judge.digest}. A changed judge takes a new name."
        )
    if named and not same:
        raise ArgumentError(
            f"{folder} has this judge's scores under the fingerprint {row.get('judge')}. "
            f"Say same_as={row.get('judge')!r}, or use another folder."
        )
