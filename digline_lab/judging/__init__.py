"""Calling a judge: the only code that talks to a model.

`rescore` scores the outputs of a history and reuses what its folder holds. Whatever needs fresh
verdicts on texts of its own, as the canary does, calls `score_afresh`::

    cases = [Case({"item_id": "a-1", "night": "2026-12-01"}, [Sample("answer", "question")])]
    run = score_afresh(judge, cases, purpose="canary", into="canary/")
    run.rows       # a scored row per answered case; "score" is None where the reply was unusable
    run.failed     # (case, why) for each case that got no answer: an outage, and never a verdict
    run.stopped    # the StoppedError that ended the run early (bad key, quota, cap), or None

A case's `fields` are copied into its row: the output's keys, and any further column. Its
`context` holds the strata that the judge's template or function names, which are
``judge.needs``. To freeze the outputs of a history, `cases_of` gives their cases, with the same
refusals as `rescore`; `Case` is a ``msgspec.Struct``, so it can be stored as JSON.
"""

from digline_lab.judging.cases import Case, Sample
from digline_lab.judging.failures import StoppedError
from digline_lab.judging.gathering import cases_of
from digline_lab.judging.judge import Judge
from digline_lab.judging.rescoring import Rescored, rescore
from digline_lab.judging.running import Afresh, score_afresh

__all__ = [
    "Afresh",
    "Case",
    "Judge",
    "Rescored",
    "Sample",
    "StoppedError",
    "cases_of",
    "rescore",
    "score_afresh",
]
