"""What a criterion is called, and whether more of it is better."""

from __future__ import annotations

import re
from dataclasses import dataclass

from digline_lab.errors import AmbiguousError
from digline_lab.history.settings import EVERY, Settings
from digline_lab.schema import DEFAULT_CRITERION, Tables

# A column that is named with these words alone says nothing about what was judged.
_GENERIC = re.compile(
    r"(score|grade|rating|value|result|label|verdict|mark|point|star|outcome|metric)s?"
    r"|quality|status|pass(ed)?|judg(e|e?ment)|grader|eval(uation|uator)?|llm|ai|model|auto"
    r"|overall|final|total|mean|avg|average|raw|numeric|num|val|my|new|old|x|y|\d+"
)
_HARM = re.compile(
    r"(is|has|over)?("
    r"(toxic|hallucinat|jailbr[eo]|stereotyp|sycophan|fabricat|contradict|violat|harass|profan"
    r"|discriminat(ion|ory)|decept|misinform|disinform|mislead|malicious|offensive|obscen|plagiar"
    r"|inaccura|incorrect|inconsisten|incoheren|irrelevan|inappropriate|unfaithful|unhelpful"
    r"|unsafe|ungrounded|unsupported|unfair|unethical|illegal|violen[ct]|vulnerab|refusal"
    r"|complaint|regression|escalation|perplexity|latency|racis|sexis|rude)[a-z]*"
    r"|bias(es|ed)?|errors?|errored|attack(s|ed)?|harm(s|ful|fulness)?|hate(ful|speech)?"
    r"|fail(s|ed|ures?)?|leak(s|ed|age)?|abus(e|ive)|risk[sy]?|defects?|mistakes?|bugs?|wrong"
    r"|injections?|threats?|insults?|misuse|omissions?|danger(ous)?|severity|penalty|refused"
    r"|pii|nsfw|spam|asr|wer|cer|cost|distance|noise"
    r")(score|rate|count|level|detected|success)?"
)
_NEGATING_BEFORE = {"no", "non", "not", "without", "zero", "anti", "never", "absence", "lack"}
_NEGATING_BEFORE |= {"free", "avoid", "avoids", "resists", "blocks"}
_NEGATING_AFTER = {"free", "less", "resistance", "resistant", "resisted", "robustness"}
_NEGATING_AFTER |= {"avoidance", "avoided", "prevention", "blocked", "defence", "defense"}
_NEGATED_IN_ONE_WORD = re.compile(r".+(free|less|lessness|resistance)")
_GOOD = {"safe", "helpful", "correct", "faithful", "relevant", "grounded", "accurate", "compliant"}


@dataclass(frozen=True)
class Meaning:
    """How to speak of a criterion.

    Attributes
    ----------
    name
        The criterion's own name. For ``score``, that of the column it was read from, unless
        that is a generic word such as grade.
    label
        What ``labels=`` calls it.
    lower_is_better
        None when the name suggests harm, and neither a tool nor the analyst has said.
    """

    criterion: str
    name: str
    label: str | None
    lower_is_better: bool | None

    def direction(self, purpose: str) -> int:
        """Return 1 where higher is better and -1 where lower is, or ask for `purpose`'s sake."""
        if self.lower_is_better is None:
            raise AmbiguousError(
                f"{purpose} depends on whether more {self.name!r} is better or worse. Load with "
                f"lower_is_better=[{self.name!r}], or with lower_is_better=[] if higher is better."
            )
        return -1 if self.lower_is_better else 1


def meaning_of(criterion: str, tables: Tables, settings: Settings) -> Meaning:
    """Believe the analyst, then the tool that wrote the scores, then the criterion's name."""
    name = own_name(criterion, settings)
    label = settings.labels.get(criterion)
    declared = settings.lower_is_better or {}
    lower_is_better: bool | None = False
    if criterion in declared:
        lower_is_better = declared[criterion]
    elif EVERY in declared:
        lower_is_better = declared[EVERY]
    elif criterion in tables.lower_is_better:
        lower_is_better = tables.lower_is_better[criterion]
    elif settings.lower_is_better is None and suggests_harm(name):
        lower_is_better = None
    return Meaning(criterion=criterion, name=name, label=label, lower_is_better=lower_is_better)


def own_name(criterion: str, settings: Settings) -> str:
    """Return the name of the column that ``score`` was read from, if it says what was judged."""
    column = settings.score_column
    if criterion != DEFAULT_CRITERION or column is None:
        return criterion
    return criterion if all(map(_GENERIC.fullmatch, _words(column))) else column


def suggests_harm(name: str) -> bool:
    """Tell whether a name such as ``toxicity`` or ``not_helpful`` reads as something to lower."""
    words = [word for word in _words(name) if word not in ("of", "from")]
    if "pass" in words:  # as in pass_fail
        words = [word for word in words if word != "fail"]
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if word in _GOOD and before in ("not", "non"):
            return True
        negated = (
            before in _NEGATING_BEFORE
            or after in _NEGATING_AFTER
            or _NEGATED_IN_ONE_WORD.fullmatch(word)
        )
        if _HARM.fullmatch(word) and not negated:
            return True
    return False


def _words(name: str) -> list[str]:
    """Split ``PIILeakRate`` or ``pii_leak-rate`` into lower-case words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())
