"""One table of scores for each criterion, from a long or a wide table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from digline_lab import columns as col
from digline_lab.errors import listing
from digline_lab.readers.tables.raw_batches import Fault
from digline_lab.readers.tables.score_values import WHY, Form, Scores
from digline_lab.schema import DEFAULT_CRITERION

# These describe a row's own score, or would be counted again with each of its criteria.
_OF_THE_SCORE = (
    *("passed", "threshold", "criterion", "judge_samples", "judge_min", "judge_max"),
    *("band_low", "band_high"),
)
_OF_THE_CALL = ("cost_usd", "input_tokens", "output_tokens")
_REASONS = sorted(set(WHY.values()))
_REASON_OF_FORM = np.array([_REASONS.index(WHY[f]) if f in WHY else -1 for f in Form], np.int8)
Occasions = Callable[[], col.Ints]


@dataclass(frozen=True)
class Given:
    """The columns of a table that hold scores."""

    main: Scores | None
    criteria: Mapping[str, Scores]
    by_judge: Mapping[str, Scores]
    failed: col.Bools | None  # rows whose status is an error

    def scored(self) -> col.Bools:
        """Mark the rows that have any score."""
        columns = [*self.criteria.values(), *([self.main] if self.main else [])]
        return np.any([~np.isnan(scores.values)[scores.codes] for scores in columns], axis=0)


@dataclass(frozen=True)
class ScoreTables:
    """A table's scores by criterion, and which of them were given in words."""

    tables: dict[str, pa.Table]
    verdict_criteria: frozenset[str]
    verdict_judges: set[str]  # give only words, on a criterion that another judge grades


def occasions(roles: Mapping[str, Any]) -> Occasions:
    """Return a function that numbers each row's period or, without one, its month."""

    def number() -> col.Ints:
        if "period" in roles:
            return col.encode(roles["period"])[0]
        for name in ("produced_at", "scored_at"):
            if name in roles:
                return col.encode(pc.floor_temporal(roles[name], unit="month"))[0]
        return np.zeros(len(roles["item_id"]), np.int8)

    return number


def usual_judge(marks: Sequence[col.Bools], names: Sequence[str], when: Occasions) -> col.Ints:
    """Return for each row the judge with most rows in its period, or else most rows overall."""
    period = when().astype(np.int64) + 1
    order = np.argsort(names)  # so that a tie does not depend on the order of rows
    counts = np.array([np.bincount(period, marks[judge]) for judge in order])
    overall = counts.sum(axis=1, keepdims=True) / (len(period) + 1)  # below 1: it only breaks ties
    return order[(counts + overall).argmax(axis=0)][period]


def score_tables(shared: pa.Table, given: Given, when: Occasions, notes: list[str]) -> ScoreTables:
    """Split a table's scores by criterion. `shared` has the columns that go with each."""
    shared = shared.add_column(0, "output_id", [np.arange(len(shared), dtype=np.int32)])
    parts: dict[str, list[pa.Table]] = {}
    words: set[tuple[str, str]] = set()  # criterion and judge
    grades: set[tuple[str, str]] = set()
    for criterion, table, scores in _columns(shared, given, when):
        if not len(table):
            continue
        graded = (scores.forms == Form.NUMBER) & ~np.isin(scores.values, (0, 0.5, 1))
        forms = scores.forms.copy()
        if criterion in given.criteria and not graded.any():  # there, 1 and 0 are pass and fail
            forms[(forms == Form.NUMBER) & (scores.values != 0.5)] = Form.VERDICT
        forms = scores.each(forms)
        if given.failed is not None:
            forms[given.failed[table["output_id"].to_numpy()]] = Form.ERROR
        worded = (forms == Form.VERDICT.value) | (forms == Form.PAIRWISE.value)
        grading = _judges_of(table, scores.each(graded)) if graded.any() else []
        settled = criterion in given.criteria and not grading
        wording = [] if settled else _judges_of(table, worded)
        both = set(grading) & set(wording)
        if both:  # a stray "pass" among grades is not a 1
            forms[worded & col.among(table, "judge", *both)] = Form.UNREADABLE
        grades.update((criterion, judge) for judge in grading)
        words.update((criterion, judge) for judge in wording if judge not in both)
        unreadable = int(np.count_nonzero(forms == Form.UNREADABLE.value))
        if unreadable:
            examples = scores.examples(Form.UNREADABLE)
            notes.append(
                f"{criterion!r} has {unreadable:,} values that are not scores{examples}. "
                "They count as unscored."
            )
        parts.setdefault(criterion, []).append(_with_values(table, scores, forms))
    _require_a_score(given)
    graded_criteria = {criterion for criterion, _ in grades}
    verdicts = {criterion for criterion, _ in words} | set(given.criteria)
    return ScoreTables(
        tables={criterion: col.concat(tables) for criterion, tables in parts.items()},
        verdict_criteria=frozenset((verdicts - graded_criteria) & set(parts)),
        verdict_judges={judge for criterion, judge in words if criterion in graded_criteria}
        - {judge for _, judge in grades},
    )


def _require_a_score(given: Given) -> None:
    """Refuse a score column in a vocabulary that we do not know."""
    scores = given.main
    if scores and np.isnan(scores.values).all() and (scores.forms == Form.UNREADABLE).sum() > 1:
        raise Fault(
            f"no value of 'score' is a score{scores.examples(Form.UNREADABLE)}. Scores are numbers "
            f"or {listing(['pass', 'fail', 'win', 'tie', 'loss'])}. Convert them, or name the "
            'right column with columns={"score": ...}.'
        )


def _judges_of(table: pa.Table, mask: col.Bools) -> list[str]:
    """Return the judges of the marked rows."""
    if not mask.any():
        return []
    codes, names = col.codes(table, "judge")
    seen = pc.unique(pa.array(codes).filter(mask)).to_pylist() if len(names) > 1 else [0]
    return [names[code] for code in seen]


def _without(table: pa.Table, names: Sequence[str]) -> pa.Table:
    return table.drop_columns([name for name in names if name in table.column_names])


def _kept(table: pa.Table, scores: Scores, mask: col.Bools) -> tuple[pa.Table, Scores]:
    return col.keep(table, mask), replace(scores, codes=scores.codes[mask])


def _columns(
    shared: pa.Table, given: Given, when: Occasions
) -> Iterator[tuple[str, pa.Table, Scores]]:
    """Yield each criterion with its rows and their scores."""
    if given.by_judge:
        # A blank means that this judge was not asked. A row of blanks is still unscored.
        names = list(given.by_judge)
        asked = [(s.forms != Form.BLANK)[s.codes] for s in given.by_judge.values()]
        nobody = ~np.any(asked, axis=0)
        usual = usual_judge(asked, names, when) if nobody.any() else -1
        for code, (name, scores) in enumerate(given.by_judge.items()):
            table = shared.append_column("judge", col.constant(name, len(shared)))
            mask = asked[code] | (nobody & (usual == code))
            yield from _by_criterion(*_kept(table, scores, mask))
        if given.criteria:
            raise Fault(
                "it has columns for both judges and criteria. Give it a row for each judge."
            )
    elif given.main:
        yield from _by_criterion(shared, given.main)
        shared = _without(shared, _OF_THE_CALL)
    shared = _without(shared, _OF_THE_SCORE)
    for criterion, scores in given.criteria.items():
        # A judge that never gives this criterion left nothing unscored.
        if scores.codes.min() < 0 or Form.BLANK in scores.forms[:-1]:
            blank = (scores.forms == Form.BLANK)[scores.codes]
            mask = col.among(shared, "judge", *_judges_of(shared, ~blank))
            yield criterion, *_kept(shared, scores, mask)
        else:
            yield criterion, shared, scores
        shared = _without(shared, _OF_THE_CALL)


def _by_criterion(table: pa.Table, scores: Scores) -> Iterator[tuple[str, pa.Table, Scores]]:
    codes, names = col.codes(table, "criterion")
    table = _without(table, ["criterion"])
    if not names:
        yield DEFAULT_CRITERION, table, scores
        return
    order = np.argsort(codes, kind="stable")
    ends = np.searchsorted(codes[order], np.arange(len(names)))
    for name, rows in zip([DEFAULT_CRITERION, *names], np.split(order, ends), strict=True):
        yield name, col.take(table, rows), replace(scores, codes=scores.codes[rows])


def _with_values(table: pa.Table, scores: Scores, forms: col.Ints) -> pa.Table:
    """Add `value`, and `passed` and `why` where they have something to say."""
    values = np.nan_to_num(scores.values)
    if (np.abs(values) < 128).all() and not (values % 1).any():
        values = values.astype(np.int8)
    values = scores.each(values)
    unscored = forms >= Form.BLANK.value
    gaps = unscored if unscored.any() else None
    table = table.append_column("value", pa.array(values, mask=gaps))
    verdict = forms == Form.VERDICT.value
    if "passed" in table.column_names:
        passed = table["passed"]
        if verdict.any():
            passed = pc.coalesce(passed, pa.array(values == 1, mask=~verdict))
        table = col.put(table, "passed", passed if gaps is None else pc.if_else(gaps, None, passed))
    elif verdict.any():
        mask = None if verdict.all() else ~verdict
        table = table.append_column("passed", pa.array(values == 1, mask=mask))
    if gaps is None:
        return _without(table, ["why"])
    reasons = list(_REASONS)
    why = _REASON_OF_FORM[forms].astype(np.int32)
    stated, said = col.codes(table, "why")
    # A `why` that also explains scores is the judge's reasoning, which is never held.
    if said and not (stated[~unscored] >= 0).any():
        reasons += [reason for reason in said if reason not in reasons]
        position = {reason: code for code, reason in enumerate(reasons)}
        why = np.where(stated >= 0, np.array([position[r] for r in said])[stated], why)
    return col.put(table, "why", col.labels(why, reasons))
