"""`rescore`: run a judge over stored outputs, and add its scores to the history."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from digline_lab.analyses.arguments import whole_number
from digline_lab.analyses.judge_range import judge_range
from digline_lab.errors import ArgumentError, Error
from digline_lab.history import History
from digline_lab.judging import judge_identity, requested_outputs, store, workers
from digline_lab.judging.endpoint import Endpoint
from digline_lab.judging.failures import StoppedError
from digline_lab.judging.job import Job
from digline_lab.judging.judge import Judge
from digline_lab.judging.prices import dollars
from digline_lab.models import ALIAS
from digline_lab.results import Result, count, joined


@dataclass(frozen=True, repr=False, eq=False)
class Rescored(Result):
    """One row: how many outputs were `requested`, `reused` from the folder, `scored` and
    `unscored`, the `calls` that were planned, their `estimated_usd`, and the `cost_usd` of the
    new verdicts.

    Attributes
    ----------
    history
        The history with the judge's scores of the requested outputs.
    folder
        Where the scored rows are.
    """

    history: History
    folder: Path

    def shown(self) -> pd.DataFrame:
        return self.table.dropna(axis="columns").round(4)


def rescore(
    history: History,
    judge: Judge,
    *,
    on: Any = None,
    into: str | Path | None = None,
    criterion: str | None = None,
    concurrency: int | None = None,
    prices: Any = None,
    max_cost: float | None = None,
    judge_samples: int = 1,
    retry_unscored: bool = False,
    ref_root: str | Path | None = None,
    dry_run: bool = False,
    progress: bool = True,
) -> Rescored:
    """Score stored outputs with a judge. After any interruption, the same call resumes.

    Every text is fetched and checked before the first call. If the run cannot finish (a bad key,
    an outage, the cap, a full disk) it raises `StoppedError`, with the verdicts so far kept.

    Parameters
    ----------
    on
        A `rescore_set` or its exported file, a table with ``item_id``, item ids, or a filtered
        history. By default every output that this judge has not scored.
    into
        The folder that each verdict is appended to; by default a new temporary one. A verdict
        there is reused for the same output, text and judge.
    criterion
        What the judge's score is a score of.
    concurrency
        Calls at a time: by default 16 to a provider, and 1 to a function.
    prices, max_cost
        Dollars for a million input and output tokens, if the judge has none, and the most that
        the requested verdicts may cost, those of earlier attempts included.
    judge_samples
        How often to judge each answer. The first score counts; the others measure the range.
    retry_unscored
        Ask again where the folder holds an unusable reply.
    ref_root
        The folder that local ``output_ref`` files may be read from.
    dry_run
        Check everything and state the count and cost, but call nothing.
    progress
        Print the count and cost first, and show a bar.

    Examples
    --------
    >>> import digline_lab as dl
    >>> h = dl.example("before")
    >>> judge = dl.Judge(name="v6", function=lambda output: 4, scale=(1, 5), stand_in=True)
    >>> dl.rescore(h, judge, on=["q1-00001", "q1-00002"], progress=False).finding
    'v6, a stand-in, scored 2 of 2 outputs.'
    """
    if not isinstance(history, History):
        raise ArgumentError(f"rescore takes a History first; got {type(history).__name__}.")
    samples = whole_number("judge_samples", judge_samples, 1)
    scores = requested_outputs.criterion_of(history, criterion)
    wanted = requested_outputs.request(history, scores, on, calibrating=on is None or samples > 1)
    if not isinstance(judge, Judge):
        raise requested_outputs.not_a_judge(history, judge, wanted)
    # Built again, since a constant that its function reads may have been edited meanwhile.
    judge = replace(judge, prices=judge.prices if prices is None else prices)
    threads = workers.checked_workers(judge, concurrency, max_cost)
    job = Job(history, judge_identity.settle(history, judge, scores), scores, samples)
    notes = _cautions(judge, job)
    theirs = judge_identity.rows_by(scores, job.identity.fingerprint) & ~np.isnan(scores.value)
    done = np.intersect1d(wanted.outputs, scores.output[theirs])
    if on is None and samples == 1 and len(done):
        notes.append(f"Left as they are: {count(len(done), 'output')} that it had scored.")
        wanted = replace(wanted, outputs=np.setdiff1d(wanted.outputs, done))

    def say(message: str) -> None:
        if progress:
            print(message, flush=True)

    with (
        _folder(into) as path,
        store.opened(path, say) as folder,
        tempfile.TemporaryFile(buffering=0) as spool,
    ):
        job.plan(wanted, folder, spool, retry_unscored, ref_root)
        statement = _statement(job)
        if (again := int(np.isin(job.new, done).sum())) and samples == 1:
            notes.append(
                f"It had scored {count(again, 'output')} of these, and repeats are averaged. Only "
                "a verdict in the into= folder is reused."
            )
            statement += f" {notes[-1]}"
        if dry_run:
            return Rescored(statement, _table(job), tuple(notes), history, folder.folder)
        say(statement)
        if into is None:
            notes.append(f"The rows are in {path}, which is temporary. Keep them with into=.")
        try:
            job.run(folder, spool, threads, max_cost, progress)
        except StoppedError as stop:
            advice = f"call again with into={path!r}" if into is None else "the same call resumes"
            kept = f"Verdicts are kept for {job.kept:,} of {count(len(job.outputs), 'output')}"
            stop.args = (f"{stop} {kept}; {advice}.",) if job.kept else stop.args
            with suppress(Error, OSError):  # reading them back may need room on a full disk
                stop.result = _result(job, notes, folder.folder)
            raise
        return _result(job, notes, folder.folder)


@contextmanager
def _folder(into: str | Path | None) -> Iterator[str | Path]:
    """Without a folder, make one that stays if any verdict was paid for."""
    path = tempfile.mkdtemp(prefix="rescore-") if into is None else into
    try:
        yield path
    finally:
        if into is None and not any(Path(path).glob(store.PATTERN)):
            shutil.rmtree(path, ignore_errors=True)


def _cautions(given: Judge, job: Job) -> list[str]:
    judge, notes = job.judge, []
    if judge.stand_in:
        notes.append("A stand-in answered, not a provider. Results built on these scores say so.")
    if given.same_as and job.identity.stamp.get("same_as") != judge_identity.CHECKED:
        notes.append(f"That this judge is {given.same_as} is declared, and could not be checked.")
    if given.name not in (None, job.identity.label):
        notes.append(f"{given.name} is the judge that the history calls {job.identity.label}.")
    if job.identity.version:
        notes.append(
            "When you load the folder again, join its rows to their judge with "
            f"with_same_judge({job.identity.label!r}, {judge.digest!r})."
        )
    if judge.pinning == ALIAS:
        notes.append(f"{judge.model} is an alias: the model behind it can change. Pin a dated id.")
    return notes


def _statement(job: Job) -> str:
    """Say what is about to be done, and what it should cost."""
    judge, label = job.judge, job.identity.label
    reused = f" The folder has its verdicts on {count(job.reused, 'output')}." * bool(job.reused)
    if not job.calls:
        return f"{label} has nothing to score.{reused}"
    start = f"{label} is to score {count(job.waiting, 'output')} in {count(job.calls, 'call')}"
    if judge.function:
        return f"{start} to {'a stand-in' if judge.stand_in else 'its function'}.{reused}"
    cost = (
        "give prices=(input, output) for an estimated cost"
        if job.estimate is None
        else f"estimated cost {dollars(job.estimate)}, or more if the model reasons at length"
    )
    tokens = count(job.input_tokens, "input token")
    return f"{start} to {judge.model} at {Endpoint.of(judge).host}: about {tokens}; {cost}.{reused}"


def _table(job: Job) -> pd.DataFrame:
    row = {
        "judge": job.identity.label,
        "requested": len(job.outputs),
        "reused": job.reused,
        "scored": job.whys[None],
        "unscored": job.whys.total() - job.whys[None],
        "calls": job.calls,
        "estimated_usd": np.nan if job.estimate is None else job.estimate,
        "cost_usd": np.nan if job.paid is None else job.paid,
    }
    return pd.DataFrame([row])


def _result(job: Job, cautions: list[str], folder: Path) -> Rescored:
    history = job.extended()
    finding = (
        f"{job.identity.label}{', a stand-in,' * job.judge.stand_in} scored {job.whys[None]:,} of "
        + count(len(job.outputs), "output")
        + ("" if job.paid is None else f" for {dollars(job.paid)}")
        + f"; {count(job.reused, 'verdict was', 'verdicts were')} reused" * bool(job.reused)
    )
    if not len(job.outputs):
        finding = f"{job.identity.label} had nothing to score"
    notes = _ranges(history, job) if job.samples > 1 else []
    if unscored := [f"{n:,} ({why})" for why, n in job.whys.items() if why]:
        notes.append(f"Unscored: {joined(unscored)}.")
    if job.kept > job.whys[None]:
        notes.append("An unusable reply is in its row's 'reply'. retry_unscored=True asks again.")
    if job.failed:
        notes.append("The same call asks again for the outputs that got no reply.")
    if job.outdated:
        notes.append(f"Replaced, and kept as 'excluded': {count(len(job.outdated), 'verdict')}.")
    if len(job.models) > 1:
        notes.append(f"{joined(sorted(job.models))} answered. Each is a version of the judge.")
    return Rescored(f"{finding}.", _table(job), (*notes, *cautions), history, folder)


def _ranges(history: History, job: Job) -> list[str]:
    """State this judge's range, which never stands without the calibration result."""
    try:
        table = judge_range(history, criterion=job.criterion.name).to_pandas()
    except Error as error:
        return [f"No range is shown: {error}"]
    label = job.identity.label
    return [
        f"On one answer {row.judge} ranged from {row.lowest:g} to {row.highest:g}, a lower bound "
        f"on its range in production; {row.calibration}."
        for row in table.itertuples()
        if row.judge == label or row.judge.startswith(f"{label} (")
    ]
