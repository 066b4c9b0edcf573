"""The calls that a verdict takes, and the values that each is filled with."""

from __future__ import annotations

from typing import Any, NamedTuple

from digline_lab.judging import prompts
from digline_lab.judging.cases import Case, Sample
from digline_lab.judging.judge import Judge

Values = dict[str, Any]  # what a template or a function can ask for, by name


class Position(NamedTuple):
    """Which call of a verdict: the recorded answer, the repeat, and the order if pairwise."""

    answer: int
    repeat: int
    order: int

    def __str__(self) -> str:
        return f"{self.answer}.{self.repeat}.{self.order}"


def questions(judge: Judge, case: Case, *, repeats: int = 1) -> dict[Position, Values]:
    """Return the values of each call that a verdict on the case takes."""
    return {
        Position(answer, repeat, order): values
        for answer, sample in enumerate(case.samples)
        for repeat in range(repeats)
        for order, values in enumerate(_orders(judge, case, sample))
    }


def _orders(judge: Judge, case: Case, sample: Sample) -> list[Values]:
    item = case.fields["item_id"]
    values = case.context | {
        "item_id": item,
        "input": sample.input,
        "trajectory": sample.trajectory,
    }
    if not judge.anchor_texts:
        return [values | {"output": sample.output}]
    anchor = judge.anchor_texts[item]
    return [values | {"a": sample.output, "b": anchor}, values | {"a": anchor, "b": sample.output}]


def lacking(judge: Judge, case: Case) -> list[str]:
    """Name what the judge reads and the case does not have."""
    if judge.anchor_texts and case.fields["item_id"] not in judge.anchor_texts:
        return ["text in anchor_texts"]
    needed = judge.needs | (prompts.placeholders(judge.user_template or "") & {"input"})
    if not needed:
        return []
    calls = questions(judge, case).values()
    return sorted({name for values in calls for name in needed if values.get(name) is None})
