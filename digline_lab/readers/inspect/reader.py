"""Inspect's logs. A sample is one output and its epochs are repeats, as in Inspect's metrics."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from digline_lab.errors import ReadError
from digline_lab.readers.documents import (
    JUDGE_FAILED,
    PRODUCT_FAILED,
    at_rows,
    file_of,
    is_object,
    moment,
    read_each,
)
from digline_lab.readers.files import File
from digline_lab.readers.inspect import judge_versions
from digline_lab.readers.inspect.judge_versions import Trace
from digline_lab.readers.inspect.log_files import ZIP, Log, Sample, Score, read_log
from digline_lab.readers.log_rows import Gathered
from digline_lab.readers.tables.score_values import MEANING, Form
from digline_lab.schema import Aside, JudgeVersion, ReadOptions, Source, Tables

FORMAT = "inspect"
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {w: value for w, (value, form) in MEANING.items() if form == Form.VERDICT and len(w) > 1}
_NO_GRADE = {
    "grader_failed": JUDGE_FAILED,
    "scoring_failed": JUDGE_FAILED,
    "excluded": "excluded from scoring in the log",
}
_ERRORED = "the sample ended in an error"
_UNPARSED = "Grade not found in model output"  # older releases store this as an incorrect answer


class _Epoch(NamedTuple):
    """A sample in one epoch, without its text."""

    number: int
    has_text: bool
    failure: str | None
    metadata: dict[str, Any] | None
    values: dict[str, Any]  # by scorer
    whys: dict[str, str | None]


class _Scorer(NamedTuple):
    criterion: str
    judge: JudgeVersion
    scored_at: datetime
    later: bool  # than the evaluation, by `inspect score`


@dataclass(frozen=True)
class _Run:
    file: File
    log: Log
    key: str
    time: datetime
    samples: dict[str, list[_Epoch]]
    scorers: dict[str, _Scorer]
    aside: list[Aside]
    edited: int


def recognises(head: bytes) -> bool:
    """Tell a log by its start: a JSON header, or a zip that opens with one of its members."""
    if head.startswith(ZIP):
        return head[30:].startswith((b"_journal/", b"header.json", b"samples/"))
    if not is_object(head):
        return False
    header = re.search(rb'"eval"\s*:\s*\{', head) and re.search(rb'"(task|eval)_id"', head)
    return bool(
        header or (b'"samples"' in head and b'"model_usage"' in head and b'"epoch"' in head)
    )


def read(files: Sequence[File], options: ReadOptions) -> Tables:
    """Read logs together, so that a re-scored copy meets its original."""
    runs = sorted(read_each(files, _read_run), key=lambda run: (run.time, run.file.name))
    latest = {run.log.eval.task_id: run.time for run in runs if run.log.eval.task_id}
    scored = {(r.key, s.criterion) for r in runs for s in r.scorers.values() if not s.later}
    gathered = Gathered()
    for run in runs:
        if run.log.status != "success" and run.time < latest.get(
            run.log.eval.task_id or "", run.time
        ):
            why = "an unfinished evaluation whose retry is loaded"
            gathered.aside.append(Aside(run.file.name, "duplicate", why))
        else:
            _gather(run, scored, gathered)
    return gathered.tables()


def _read_run(file: File) -> _Run:
    log, stream = read_log(file)
    samples: dict[str, list[_Epoch]] = {}
    traces: dict[str, Trace] = {}
    aside, edited = [], 0
    for sample in stream:
        epochs = samples.setdefault(str(sample.id), [])
        if sample.invalidation:
            aside.append(
                Aside(file.name, "left out", "an invalidated sample", None, str(sample.id))
            )
            continue
        # `inspect score` grades a failed sample's empty output, which the evaluation did not.
        failed = bool(sample.error) and not (log.eval.config.score_on_error and sample.scores)
        scores = {} if failed else sample.scores or {}
        if scores:
            judge_versions.follow(f"{file.name}, sample {sample.id}", sample, traces)
        edited += sum(bool(score.history) for score in scores.values())
        values = {key: score.value for key, score in scores.items()}
        whys = {key: _why(score) for key, score in scores.items()}
        has_text = sample.answer is not None
        failure = (_ERRORED if has_text else PRODUCT_FAILED) if failed else None
        epochs.append(_Epoch(sample.epoch, has_text, failure, sample.metadata, values, whys))
    if not samples:
        raise ReadError(
            f"{file.name}: the log holds no samples. Leave it out, or run the evaluation "
            "without --no-log-samples."
        )
    time = moment(file.name, "eval.created", log.eval.created)
    key = log.eval.eval_id or f"{log.eval.task_id}-{log.eval.created}"
    return _Run(file, log, key, time, samples, _scorers(file, log, time, traces), aside, edited)


def _why(score: Score) -> str | None:
    if (score.explanation or "").startswith(_UNPARSED) and not score.history:
        return JUDGE_FAILED
    return _NO_GRADE.get(score.reason or "")


def _scorers(file: File, log: Log, time: datetime, traces: dict[str, Trace]) -> dict[str, _Scorer]:
    """Describe each scorer. One appended under an earlier one's name judges the same criterion."""
    declared = judge_versions.declared(log)
    done = log.stats.completed_at and moment(file.name, "completed_at", log.stats.completed_at)
    scorers = {}
    for key, trace in (traces or {key: Trace() for key in declared}).items():
        name, options = declared.setdefault(key, (key, {}))
        scored_at = moment(file.name, "timestamp", trace.started) if trace.started else time
        later = bool(done and scored_at - done > timedelta(seconds=1))  # `done` is cut to seconds
        judge = judge_versions.version(file.name, name, options, trace)
        scorers[key] = _Scorer(key, judge, scored_at, later)
    original = Counter(declared[key][0] for key, scorer in scorers.items() if not scorer.later)
    for key, scorer in scorers.items():
        if scorer.later and original[name := declared[key][0]] == 1:
            scorers[key] = scorer._replace(criterion=name)
    return scorers


def _gather(run: _Run, scored: set[tuple[str, str]], gathered: Gathered) -> None:
    name = run.file.name
    mentions = []
    for row, (item, epochs) in enumerate(run.samples.items(), 1):
        if epochs:
            output = {
                "item_id": item,
                "suite": run.log.eval.task,
                "run": run.key,
                "produced_at": run.time,
                "has_text": any(epoch.has_text for epoch in epochs),
                "source": name,
                "row": row,
                "model": run.log.eval.model,
            }
            output_id = gathered.add_output(output, min(epochs, key=lambda e: e.number).metadata)
            mentions += [(output_id, row, epoch) for epoch in epochs]
    criteria = {}
    for key, scorer in run.scorers.items():
        values = [epoch.values.get(key) for _, _, epoch in mentions]
        # Later scores are a re-score only beside earlier ones; alone they are the measurement.
        again = "rescore" if (run.key, scorer.criterion) in scored else None
        criteria[key] = scorer.criterion
        for criterion, found in _split(scorer.criterion, values).items():
            in_words = all(_in_words(value) for value in found if value is not None)
            judge = replace(
                scorer.judge, scale=(0.0, 1.0) if in_words and found is values else None
            )
            known = gathered.judges.setdefault(judge.fingerprint, judge)
            if known.scale != judge.scale:
                gathered.judges[judge.fingerprint] = replace(known, scale=None)
            for (output_id, row, epoch), value in zip(mentions, found, strict=True):
                number, why = _reading(value, epoch.failure or epoch.whys.get(key))
                gathered.scores.append(
                    {
                        "criterion": criterion,
                        "output_id": output_id,
                        "judge": judge.fingerprint,
                        "value": number,
                        "why": why,
                        "scored_at": scorer.scored_at,
                        "purpose": again if scorer.later else "routine",
                        "repeat": f"epoch {epoch.number}",
                        "source": name,
                        "row": row,
                    }
                )
    gathered.sources[name] = Source(FORMAT, run.file.location, {"criteria": criteria})
    gathered.aside += run.aside
    gathered.notes += _notes(run)


def _split(criterion: str, values: list[Any]) -> dict[str, list[Any]]:
    """Give each key of a scorer's dictionaries a criterion of its own."""
    mappings = [value if isinstance(value, dict) else {} for value in values]
    keys = dict.fromkeys(key for mapping in mappings for key in mapping)
    return {f"{criterion}.{k}": [m.get(k) for m in mappings] for k in keys} or {criterion: values}


def _in_words(value: Any) -> bool:
    return (
        value in _GRADES or value.lower() in _WORDS
        if isinstance(value, str)
        else type(value) is bool
    )


def _reading(value: Any, why: str | None) -> tuple[float | None, str | None]:
    """Convert a value as Inspect's metrics do, except that what they cannot read is no zero."""
    if why or value is None:
        return None, why or JUDGE_FAILED
    if isinstance(value, str):
        value = _GRADES.get(value, _WORDS.get(value.lower(), value))
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    return (number, None) if math.isfinite(number) else (None, "not a number or a grade")


def _notes(run: _Run) -> Iterable[str]:
    if run.log.status != "success":
        yield f"{run.file.name}: the evaluation did not finish, so samples may be missing."
    if (run.log.eval.config.epochs_reducer or ["mean"]) != ["mean"]:
        yield f"{run.file.name}: epochs are averaged here, and the log reduces them another way."
    if run.edited:
        yield f"{run.file.name}: scores edited in the log count as edited ({run.edited:,})."


def fetch(source: Source, rows: Sequence[int]) -> list[dict[str, Any]]:
    """Return the text of samples, by the position of their id in the log, from 1.

    `output` and `reason` are those of the first epoch with an output; `responses` has each epoch's.
    """
    file = file_of(source)
    criteria = source.options.get("criteria", {})
    samples: dict[str, list[Sample]] = {}
    for sample in read_log(file)[1]:
        sample.events = []
        samples.setdefault(str(sample.id), []).append(sample)
    fetched = []
    for item, epochs in at_rows(file, list(samples.items()), rows):
        epochs = (
            sorted((s for s in epochs if s.answer is not None), key=lambda s: s.epoch) or epochs
        )
        reasons: dict[str, str | None] = {}
        for key, score in (epochs[0].scores or {}).items():
            reasons.setdefault(criteria.get(key, key), score.explanation)
        fetched.append(
            {
                "item_id": item,
                "input": epochs[0].question,
                "output": epochs[0].answer,
                "reason": next(iter(reasons.values()), None),
                "reasons": reasons,
                "responses": [{"input": s.question, "output": s.answer} for s in epochs],
            }
        )
    return fetched
