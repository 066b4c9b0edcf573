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
from digline_lab.readers import limits
from digline_lab.readers.tables import vocabulary
from digline_lab.readers.tables.raw_batches import Fault, check_sparseness
from digline_lab.readers.tables.score_values import WHY, Form, Scores
from digline_lab.schema import DEFAULT_CRITERION, ReadOptions, Scale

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
    label_scales: dict[str, Scale]  # of the criteria that `values=` gave all their numbers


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


def score_tables(
    shared: pa.Table, given: Given, when: Occasions, options: ReadOptions, notes: list[str]
) -> ScoreTables:
    """Split a table's scores by criterion. `shared` has the columns that go with each."""
    shared = shared.add_column(0, "output_id", [np.arange(len(shared), dtype=np.int32)])
    _check_sparseness(len(shared), given)
    parts: dict[str, list[pa.Table]] = {}
    words: set[tuple[str, str]] = set()  # criterion and judge
    grades: set[tuple[str, str]] = set()
    label_scales = {}
    unknown: list[str] = []
    for criterion, table, scores in _columns(shared, given, when):
        if not len(table):
            continue
        values = options.values_of(criterion)
        scores = vocabulary.understood(scores, criterion, values)
        label_scales[criterion] = vocabulary.scale_of_labels(scores, values)
        forms, grading, wording = _forms(table, scores, is_verdicts=criterion in given.criteria)
        grades.update((criterion, judge) for judge in grading)
        words.update((criterion, judge) for judge in wording)
        unreadable = int(np.count_nonzero(forms == Form.UNREADABLE.value))
        if unreadable:
            labels = vocabulary.unknown_labels(scores)
            unknown += labels
            notes.append(_unreadable_note(criterion, scores, unreadable, labels, values))
        parts.setdefault(criterion, []).append(_with_values(table, scores, forms))
    tables = {criterion: col.concat(pieces) for criterion, pieces in parts.items()}
    _require_a_score(tables, given, unknown)
    graded_criteria = {criterion for criterion, _ in grades}
    verdicts = {criterion for criterion, _ in words} | set(given.criteria)
    # One `values=` may hold the labels of several criteria, and then says nothing of their ranges.
    sharing = [name for name, scale in label_scales.items() if scale and name not in options.values]
    return ScoreTables(
        tables=tables,
        verdict_criteria=frozenset((verdicts - graded_criteria) & set(parts)),
        verdict_judges={judge for criterion, judge in words if criterion in graded_criteria}
        - {judge for _, judge in grades},
        label_scales={
            name: scale
            for name, scale in label_scales.items()
            if scale and (name not in sharing or len(sharing) == 1 or _spans(tables[name], scale))
        },
    )


def _forms(table: pa.Table, scores: Scores, *, is_verdicts: bool) -> tuple[Any, set[str], set[str]]:
    """Return the form of each row, the judges that give grades, and those that give only words.

    With `is_verdicts`, 1 and 0 are pass and fail unless there are grades beside them.
    """
    is_number = scores.forms == Form.NUMBER
    is_grade = is_number & ~np.isin(scores.values, (0, 0.5, 1))
    if is_verdicts and not np.isin(scores.values, (0, 1)).any():
        is_grade = is_number  # without a pass or a fail, 0.5 is no partial credit
    forms = scores.forms.copy()
    if is_verdicts and not is_grade.any():
        forms[is_number & (scores.values != 0.5)] = Form.VERDICT
    forms = scores.each(forms)
    grading = set(_judges_of(table, scores.each(is_grade))) if is_grade.any() else set()
    if is_verdicts and not grading:
        return forms, grading, set()
    worded = (forms == Form.VERDICT.value) | (forms == Form.PAIRWISE.value)
    wording = set(_judges_of(table, worded))
    if grading & wording:  # a stray "pass" among grades is not a 1
        forms[worded & col.among(table, "judge", *grading & wording)] = Form.UNREADABLE
    return forms, grading, wording - grading


def _spans(table: pa.Table, scale: Scale) -> bool:
    return tuple(pc.min_max(table["value"]).as_py().values()) == scale


def _check_sparseness(rows: int, given: Given) -> None:
    if len(given.criteria) > limits.SPARSENESS:
        filled = sum(int(np.count_nonzero(scores.codes >= 0)) for scores in given.criteria.values())
        check_sparseness(rows, len(given.criteria), filled=filled)


def _unreadable_note(
    criterion: str, scores: Scores, count: int, labels: list[str], values: vocabulary.Values
) -> str:
    note = (
        f"{criterion!r} has {count:,} values that are not scores"
        f"{scores.examples(Form.UNREADABLE)}. They count as unscored."
    )
    if len(labels) < 2:
        return note
    return f"{note} To score them, fill in {vocabulary.values_call(labels, values, criterion)}."


def _require_a_score(tables: dict[str, pa.Table], given: Given, unknown: list[str]) -> None:
    """Refuse a table whose scores are all in a vocabulary that we do not know."""
    main = given.main
    is_prose = main and np.isnan(main.values).all() and (main.forms == Form.UNREADABLE).sum() > 1
    has_a_score = any(table["value"].null_count < len(table) for table in tables.values())
    if has_a_score or not (is_prose or len(set(unknown)) > 1):
        return
    labels = sorted(set(unknown))
    known = listing(["pass", "fail", "win", "tie", "loss"])
    advice = "Name the right column in columns=."
    if labels:
        call = vocabulary.values_call(labels, {})
        advice = f"For {listing(labels)}, say {call}, with a number for each."
    raise Fault(f"no value of 'score' is a score. Scores are numbers or {known}. {advice}")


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
            givers = _judges_of(shared, ~blank)
            # One that nobody gave is unscored throughout, and so stays in the receipt.
            mask = col.among(shared, "judge", *givers) if givers else blank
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
