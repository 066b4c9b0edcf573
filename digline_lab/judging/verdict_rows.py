"""The scored row that a verdict becomes, and what identifies it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any

from digline_lab.fingerprints import digest
from digline_lab.history.identity import KEYS
from digline_lab.judging import judgements
from digline_lab.judging.cases import Case, Reply, Row
from digline_lab.judging.judge import Judge
from digline_lab.judging.judgements import Judgement
from digline_lab.judging.questions import Position
from digline_lab.judging.store import FORMAT_VERSION

_KEPT_TEXT = 100_000  # characters of a reply or a reason
_COSTS = ("input_tokens", "output_tokens", "cost_usd")


def subject(row: Mapping[str, Any]) -> str:
    """Identify the output and the criterion that a row is about."""
    names = ("item_id", "criterion", *(key for key in KEYS if key != "output_digest"))
    return digest({name: str(row[name]) for name in names if row.get(name) is not None})


def verdict_key(judge: Judge, case: Case) -> str:
    """Identify a verdict by its judge, its output and the text that was read."""
    return f"{judge.digest}-{judge.answered_by}-{subject(case.fields)}-{case.text_sha}"


def row_start(stamp: Row, case: Case) -> Row:
    """Return the columns of a row that do not depend on the reply."""
    now = datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
    row = {"item_id": case.fields["item_id"], "score": None, **stamp, "scored_at": now}
    return row | case.fields | {"format_version": FORMAT_VERSION}


def verdict_columns(judge: Judge, replies: Mapping[Position, Reply]) -> Row:
    """Return the columns that the replies decide: the verdict, the model and the cost."""
    models = sorted({reply.model for reply in replies.values() if reply.model})
    verdict: Row
    if len(models) > 1:  # a blend of two models belongs to neither
        verdict = {"score": None, "why": "the model changed between its calls"}
    else:
        verdict = judgements.combine(_by_answer(judge, replies))
        for name in ("reason", "reply"):
            verdict[name] = verdict[name] and verdict[name][:_KEPT_TEXT]
    verdict["resolved_model"] = models[-1] if models else None
    return verdict | {name: _total(replies.values(), name) for name in _COSTS}


def _by_answer(judge: Judge, replies: Mapping[Position, Reply]) -> list[list[Judgement]]:
    """Read the replies into each recorded answer's judgements, one for each repeat."""
    answers = defaultdict(list)
    for position, reply in replies.items():
        if position.order:
            continue
        judgement = judgements.read(judge, reply)
        if judge.pairwise:
            swapped = judgements.read(judge, replies[position._replace(order=1)])
            judgement = judgements.both_orders(judge, judgement, swapped)
        answers[position.answer].append(judgement)
    return list(answers.values())


def _total(replies: Collection[Reply], name: str) -> float | None:
    values = [getattr(reply, name) for reply in replies]
    return None if None in values else sum(values)
