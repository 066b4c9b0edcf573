"""`judge_changes`: what differs between two judges, field by field."""

from __future__ import annotations

import difflib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from digline_lab.errors import ArgumentError
from digline_lab.fingerprints import CORE_FIELDS, digest, material, without_secrets
from digline_lab.history import History
from digline_lab.history.criteria import find_judge
from digline_lab.results import Result, joined
from digline_lab.schema import JudgeVersion

_ADDED_LATER = ("resolved_model", "declared_from", "threshold", "anchor")
_IN_WORDS = {
    "assertion_id": "the rubric or the check's definition",
    "resolved_model": "the model behind its name",
    "declared_from": "something that the analyst declared",
    "digline_prompt": "digline's own prompt",
    "base_url": "the provider's address",
    "max_tokens": "the limit on its reply",
}


@dataclass(frozen=True, repr=False, eq=False)
class JudgeChanges(Result):
    """One row per `field`: its `old` and `new` value, and a `status` of same, different or
    unknown. An absent or withheld value proves neither change nor sameness."""

    def shown(self) -> pd.DataFrame:
        return self.table.map(lambda text: text if len(text) <= 60 else text[:57] + "...")

    def diff(self) -> str:
        """Return the changed fields as a unified diff."""
        changed = self.table[self.table["status"] == "different"]
        return "\n".join(
            line
            for field, old, new in changed[["field", "old", "new"]].to_numpy()
            for line in difflib.unified_diff(
                old.splitlines(), new.splitlines(), field, field, lineterm=""
            )
        )


def judge_changes(
    history: History | Mapping[str, Any], old: Any, new: str | None = None
) -> JudgeChanges:
    """Account for what changed between two judges of a history, or two configurations.

    Examples
    --------
    >>> import digline_lab as dl
    >>> set(dl.judge_changes(dl.example(), "v4", "v5").to_pandas().status)  == {"same", "different"}
    True
    """
    if isinstance(history, History):
        if new is None:
            raise ArgumentError("Name two judges, as judge_changes(history, 'v4', 'v5').")
        versions = history.versions()
        first, second = (versions[find_judge(versions, judge)] for judge in (old, new))
    else:
        first, second = (JudgeVersion(digest(p), parts=p) for p in map(material, (history, old)))
    gaps = dict.fromkeys(first.gaps + second.gaps)
    detail = summarise(first, second) or ": the rows record nothing but these labels"
    return JudgeChanges(
        f"From {first.label} to {second.label}{detail}.",
        pd.DataFrame(fields(first, second), columns=["field", "status", "old", "new"], dtype=str),
        tuple(f"Not visible in the fingerprint: {gap}." for gap in gaps),
    )


def fields(old: JudgeVersion, new: JudgeVersion) -> list[tuple[str, str, str, str]]:
    """Compare each part that either judge has: field, status, old value, new value."""
    rows = []
    for name in {**old.parts, **new.parts}:
        was, now = _part(old, name), _part(new, name)
        status = "unknown" if None in (was, now) else "same" if was == now else "different"
        rows.append((name, status, was or "", now or ""))
    return sorted(rows, key=lambda row: ("different", "unknown", "same").index(row[1]))


def _part(judge: JudgeVersion, name: str) -> str | None:
    if name in judge.parts:
        value = without_secrets(judge.parts)[name]  # which earlier releases stored as they were
        return value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    # A whole configuration leaves out only the settings that are unset.
    whole = judge.parts.keys() >= set(CORE_FIELDS.values()) and name not in _ADDED_LATER
    return "null" if whole or name == "declared_from" else None


def summarise(old: JudgeVersion, new: JudgeVersion) -> str:
    """The changes as a clause to follow the judges' names, or nothing where no part is known."""
    rows = fields(old, new)
    if not rows:
        return ""
    changed = [name for name, status, *_ in rows if status == "different"]
    unknown = [name for name, status, *_ in rows if status == "unknown"]
    if changed == ["declared_from"]:
        return ": a boundary that the analyst declared"
    clauses = [f"{_in_words(changed)} changed"] if changed else []
    clauses += [f"{_in_words(unknown)} may have changed"] if unknown else []
    return ": " + ("; ".join(clauses) or "nothing that is recorded changed")


def _in_words(names: list[str]) -> str:
    """List some fields for a reader who does not know their names."""
    return joined([_IN_WORDS.get(name, f"the {name.replace('_', ' ')}") for name in names])
