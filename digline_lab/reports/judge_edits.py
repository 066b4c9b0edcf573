"""Say what changed between two judges to a reader who does not know the fields' names."""

from __future__ import annotations

from collections.abc import Iterable

from digline_lab.results import joined

_FIELDS = {
    "assertion_id": "the rubric or the check's definition",
    "resolved_model": "the model behind its name",
    "declared_from": "something that the analyst declared",
    "digline_prompt": "digline's own prompt",
    "base_url": "the provider's address",
    "max_tokens": "the limit on its reply",
}


def edits_in_words(statuses: Iterable[tuple[str, str]]) -> str:
    """Return a clause such as ``the rubric changed``, from each field's name and status.

    It is empty where no field is known.
    """
    by_status: dict[str, list[str]] = {}
    for name, status in statuses:
        by_status.setdefault(status, []).append(_FIELDS.get(name, f"the {name.replace('_', ' ')}"))
    clauses = [
        f"{joined(by_status[status])} {verb}"
        for status, verb in (("different", "changed"), ("unknown", "may have changed"))
        if status in by_status
    ]
    if by_status and not clauses:
        return "nothing that is recorded changed"
    return "; ".join(clauses)
