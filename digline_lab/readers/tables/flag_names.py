"""Which columns say that a row was not scored, going by their names."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache


class Says(Enum):
    """What a column says where it is true, or filled."""

    ERROR = auto()  # scoring broke
    SKIPPED = auto()  # scoring did not happen
    FAILED = auto()  # the scoring failed, or else the output did
    STATUS = auto()  # its value names one of those
    INVALID = auto()  # the score was withdrawn


@dataclass(frozen=True)
class Flag:
    """How to read one such column.

    Attributes
    ----------
    when
        The truth value that marks a row: False for ``scored`` or ``valid``.
    of_scoring
        Whether the name says that it is about the scoring, as ``judge_failed`` does.
    of_a_score
        Whether it could be about the scoring or about its result, as ``eval_failed`` could.
    column
        The one column of scores that it is about, as in ``faithfulness_error``.
    """

    says: Says
    when: bool = True
    of_scoring: bool = False
    of_a_score: bool = False
    column: str | None = None


_STEMS = {
    (Says.ERROR, True): "err errors? errored exception timeout timedout ratelimited crashed",
    (Says.SKIPPED, True): (
        "skip skipped unscored ungraded unjudged unrated unevaluated unparsed unparse?able missing "
        "pending aborted cancell?ed abstained fallback default defaulted placeholder imputed na"
    ),
    (Says.SKIPPED, False): "scored graded judged evaluated rated parsed applicable completed? ran",
    (Says.FAILED, True): "fail failed failure",
    (Says.FAILED, False): "success successful succeeded ok",
    (Says.STATUS, True): "status state outcome",
    (Says.INVALID, True): "invalid invalidated deleted superseded overridden voided retracted",
    (Says.INVALID, False): "valid",
}
_SCORING = r"scor(ing|er)|judg(e|ing)|grad(er|ing)|evaluator|rater|pars(e|er|ing)|api|call|llm"
_A_SCORE = r"score|grade|rating|eval|evaluation|metric|assessment|annotation|label|verdict|row"
_FILLER = (
    r"used|is|has|had|was|did|flag|message|msg|type|code|reason|text|details?|occurred|meta(data)?"
)
_NAME = re.compile(
    rf"(?:(?P<scoring>{_SCORING})|(?P<score>{_A_SCORE})|(?P<negated>not)|{_FILLER})*"
    rf"(?P<stem>{'|'.join(' '.join(_STEMS.values()).split())})"
    rf"(?:to|(?P<scoring_after>{_SCORING})|(?P<score_after>{_A_SCORE})|{_FILLER})*"
)
_LONGEST_NAME = 40


def flag_of(name: str, score_columns: Iterable[str] = ()) -> Flag | None:
    """Return how to read a column, or None if its name does not make it a flag."""
    letters = _letters(name)
    for column in score_columns:
        own = _letters(column).removesuffix("score")
        flag = _flag(letters.removeprefix(own)) if own and letters.startswith(own) else None
        if flag:
            return Flag(flag.says, when=flag.when, of_a_score=True, column=column)
    return _flag(letters)


@lru_cache(maxsize=4096)
def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


@lru_cache(maxsize=4096)
def _flag(letters: str) -> Flag | None:
    if letters in ("hasscore", "noscore"):
        return Flag(Says.SKIPPED, when=letters == "noscore", of_a_score=True)
    match = _NAME.fullmatch(letters) if len(letters) <= _LONGEST_NAME else None
    if not match:
        return None
    stem = match["stem"]
    says, when = next(
        meaning for meaning, stems in _STEMS.items() if re.fullmatch(stems.replace(" ", "|"), stem)
    )
    return Flag(
        says,
        when=when != bool(match["negated"]),
        of_scoring=bool(match["scoring"] or match["scoring_after"]),
        of_a_score=bool(match["score"] or match["score_after"]),
    )
