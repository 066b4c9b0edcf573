"""`rescore`: run a judge over stored outputs, and add its scores to the history."""

from __future__ import annotations

import sys
import tempfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd

from digline_lab import columns
from digline_lab.analyses.allocating import whole_number
from digline_lab.analyses.repeatability import judge_range
from digline_lab.errors import ArgumentError, Error
from digline_lab.history import History, editing, merging
from digline_lab.history.criteria import Criterion
from digline_lab.history.identity import STRONG_KEYS
from digline_lab.judging import naming, prompts, requests, running, store
from digline_lab.judging.budget import Budget, Prices, dollars
from digline_lab.judging.cases import Case
from digline_lab.judging.failures import StoppedError
from digline_lab.judging.gathering import cases_of
from digline_lab.judging.judge import Judge
from digline_lab.judging.providers import Endpoint
from digline_lab.judging.store import Place, Store
from digline_lab.models import ALIAS
from digline_lab.results import Result, count, joined
from digline_lab.schema import DEFAULT_CRITERION

_CHARACTERS_PER_TOKEN = 4
_REPLY_TOKENS = 150


@dataclass(frozen=True, repr=False, eq=False)
class Rescored(Result):
    """One row: how many outputs were `requested`, `reused` from the folder, `scored` and
    `unscored`, with the `calls` planned and their `estimated_usd`, and the `cost_usd` paid now.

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


class _Held(NamedTuple):
    """A verdict in the folder."""

    place: Place
    text_sha: str
    why: str | None
    judge_samples: int
    cost: float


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
    scores = requests.criterion_of(history, criterion)
    wanted = requests.request(history, scores, on, calibrating=on is None or samples > 1)
    if not isinstance(judge, Judge):
        raise requests.not_a_judge(history, judge, wanted)
    judge = judge if prices is None else replace(judge, prices=prices)
    workers = running.checked_workers(judge, concurrency, max_cost)
    job = _Job(history, judge, scores, samples)
    if on is None and samples == 1:
        wanted = job.without_scored(wanted)

    def say(message: str) -> None:
        if progress:
            print(message, flush=True)

    temporary, stopped = into is None, None
    into = tempfile.mkdtemp(prefix="rescore-") if temporary else into
    with store.opened(into, say) as folder, tempfile.TemporaryFile(buffering=0) as spool:
        job.plan(wanted, folder, spool, retry_unscored, ref_root)
        if dry_run:
            return job.result(job.statement(), history, folder.folder)
        say(job.statement())
        try:
            job.run(folder, spool, workers, max_cost, progress)
        except StoppedError as error:
            stopped = error
        if temporary:
            job.notes.append(f"The rows are in {folder.folder}, which is temporary. Use into=.")
        if stopped is None:
            return job.finished(folder.folder)
        kept = count(sum(map(len, job.places.values())), "verdict")
        again = f"call again with into={str(into)!r}" if temporary else "the same call resumes"
        stopped.args = (f"{stopped} Kept: {kept} of {job.requested:,}; {again}.",)
        with suppress(Error, OSError):  # reading them back may need room on a full disk
            stopped.result = job.finished(folder.folder)
        raise stopped


class _Job:
    """The accounts of one call of `rescore`. Text waits on disk, so memory stays flat."""

    def __init__(self, history: History, judge: Judge, criterion: Criterion, samples: int) -> None:
        self.history, self.criterion, self.samples = history, criterion, samples
        self.judge, self.version = naming.settle(history, judge, criterion)
        self.stamp = naming.stamp(self.judge)
        self.label = self.judge.name or judge.label
        self.notes = _cautions(judge, self.judge, self.stamp)
        self.requested = self.reused = self.calls = self.characters = 0
        self.paid_before, self.paid = 0.0, list[float]()
        self.outputs: Any = ()
        self.waiting = array("q", [0])  # where each case to score starts in the spool
        self.places: dict[Path, array[int]] = defaultdict(lambda: array("i"))
        self.whys: Counter[str | None] = Counter()
        self.models: set[str] = set()
        self.failed: list[dict[str, Any]] = []
        self.finished_keys: set[str] = set()
        self.outdated: set[Place] = set()

    def without_scored(self, wanted: requests.Request) -> requests.Request:
        """Leave out what this judge scored routinely: a second score of it enters no analysis."""
        scores, fingerprint = self.criterion, self.version or self.judge.fingerprint
        theirs = np.array([j.fingerprint == fingerprint for j in scores.judges])[scores.judge]
        done = theirs & ~np.isnan(scores.value) & ~columns.among(scores.block, "purpose", "canary")
        left = np.setdiff1d(wanted.outputs, scores.output[done])
        if skipped := len(wanted.outputs) - len(left):
            self.notes.append(f"Left as they are: {count(skipped, 'output')} that it had scored.")
        return replace(wanted, outputs=left)

    def _held(self, folder: Store) -> dict[str, list[_Held]]:
        held = defaultdict(list)
        for place, row in folder.rows():
            naming.check_stored(self.judge, row, folder.folder)
            if row.get("judge") == self.judge.fingerprint and row.get("purpose") in (
                "rescore",
                "calibration",
            ):
                why = None if row.get("score") is not None else sys.intern(str(row.get("why")))
                facts = row.get("text_sha", ""), why, row.get("judge_samples") or 1
                held[running.subject(row)].append(_Held(place, *facts, row.get("cost_usd") or 0))
        return held

    def plan(
        self, wanted: requests.Request, folder: Store, spool: IO[bytes], retry: bool, ref_root: Any
    ) -> None:
        """Fetch and check every text, and set aside the cases that the folder has no verdict on."""
        judge, held, name = self.judge, self._held(folder), self.criterion.name
        self.outputs, self.requested = wanted.outputs, len(wanted.outputs)
        twins = _told_apart_by_text(self.history)
        fixed = 0 if judge.function else len(prompts.system(judge) + str(prompts.schema(judge)))
        cases = cases_of(self.history, wanted.outputs, judge, ref_root=ref_root)
        for case, output in zip(cases, map(int, wanted.outputs), strict=True):
            fields = case.fields
            fields["rescore_of"] = "/".join(filter(None, (fields.get("run"), fields["item_id"])))
            fields |= wanted.fields(output) | (
                {} if name == DEFAULT_CRITERION else {"criterion": name}
            )
            sha, earlier = case.text_sha, held.get(running.subject(fields), [])
            same = [verdict for verdict in earlier if verdict.text_sha == sha]
            fit = [v for v in same if v.judge_samples >= self.samples and not (retry and v.why)]
            replaced = same if twins[output] else earlier
            self.outdated.update(v.place for v in replaced if v not in fit[-1:])
            if fit:
                self.reused += 1
                self.paid_before += fit[-1].cost
                self._count(fit[-1].place, fit[-1].why)
                self._finish(fields, sha, case)
            elif not running.lacking(judge, case):
                self._set_aside(case, spool, fixed)

    def _set_aside(self, case: Case, spool: IO[bytes], fixed: int) -> None:
        for orders in running.questions(self.judge, case):
            self.calls += len(orders) * self.samples
            if not self.judge.function:
                size = fixed + len(prompts.user(self.judge, orders[0]))
                self.characters += size * len(orders) * self.samples
        try:
            packed = msgspec.msgpack.encode(case)
            if spool.write(packed) < len(packed):
                raise OSError(0, "No space left on device")
        except OSError as error:
            raise store.cannot_write(Path(tempfile.gettempdir()), str(error.strerror)) from None
        self.waiting.append(self.waiting[-1] + len(packed))

    def _count(self, place: Place, why: str | None) -> None:
        self.places[place[0]].append(place[1])
        self.whys[why] += 1

    def _finish(self, row: dict[str, Any], sha: str, case: Case) -> None:
        if self.samples > 1 or self.judge.pairwise or len(case.samples) > 1:
            self.finished_keys.add(running.verdict_key(self.judge, row, sha))

    @property
    def estimate(self) -> float | None:
        prices = None if self.judge.function else Prices.of(self.judge.prices)
        reply = min(_REPLY_TOKENS, self.judge.max_tokens or _REPLY_TOKENS)
        return prices and prices.cost(self.characters / _CHARACTERS_PER_TOKEN, self.calls * reply)

    def statement(self) -> str:
        """Say what is about to be done, and what it should cost."""
        judge, todo = self.judge, count(len(self.waiting) - 1, "output")
        reused = f" ({self.reused:,} more are in the folder)" if self.reused else ""
        start = f"{self.label} is to score {todo}{reused} in {count(self.calls, 'call')}"
        if judge.function or not self.calls:
            return f"{start}{' to a stand-in' * judge.stand_in}."
        tokens = count(self.characters / _CHARACTERS_PER_TOKEN, "input token")
        cost = (
            "give prices=(input, output) for an estimated cost"
            if self.estimate is None
            else f"estimated cost {dollars(self.estimate)}, and more if the model reasons at length"
        )
        return f"{start} to {judge.model} at {Endpoint.of(judge).host}: about {tokens}; {cost}."

    def run(
        self, folder: Store, spool: IO[bytes], workers: int, cap: float | None, progress: bool
    ) -> None:
        def cases() -> Iterator[Case]:
            # In random order, so that a run that stops leaves a fair sample of every period.
            for i in np.random.default_rng(0).permutation(len(self.waiting) - 1):
                spool.seek(self.waiting[i])
                yield decoder.decode(spool.read(self.waiting[i + 1] - self.waiting[i]))

        def answered(case: Case, row: dict[str, Any], place: Any) -> None:
            self._count(place, row["why"])
            self._finish(row, row["text_sha"], case)
            self.models.update(filter(None, [row["resolved_model"]]))
            if row["cost_usd"] is not None:
                self.paid = [sum(self.paid) + row["cost_usd"]]

        def unanswered(case: Case, why: str) -> None:
            self.whys[why] += 1
            self.failed.append(running.row_start(self.stamp, case) | {"why": why})

        def unfinished(call: str) -> bool:
            return call.partition(" ")[0] not in self.finished_keys

        decoder, total = msgspec.msgpack.Decoder(Case), len(self.waiting) - 1
        if total and not self.judge.function:
            Endpoint.of(self.judge).key()
        folder.exclude(self.outdated)
        earlier = folder.noted_calls(unfinished)
        if total:
            spent = self.paid_before + sum(reply.cost_usd or 0 for reply in earlier.values())
            arguments = Budget(cap, spent), answered, unanswered, self.samples, earlier
            run = running.Run(self.judge, self.stamp, folder, *arguments)
            run.over(cases(), total, workers, progress)
            folder.noted_calls(unfinished)

    def finished(self, folder: Path) -> Rescored:
        history, notes = self._extended(), self.notes
        scored, unscored = self.whys[None], {why: n for why, n in self.whys.items() if why}
        finding = f"{self.label}{', a stand-in,' * self.judge.stand_in} scored {scored:,} of "
        finding += count(self.requested, "output")
        finding += f" for {dollars(self.paid[0])}" if self.paid else ""
        finding += (
            f"; {count(self.reused, 'verdict was', 'verdicts were')} reused."
            if self.reused
            else "."
        )
        if unscored:
            notes.append(f"Unscored: {joined([f'{n:,} ({why})' for why, n in unscored.items()])}.")
        if sum(unscored.values()) > len(self.failed):
            notes.append(
                "Unusable replies are in the rows' 'reply'; retry_unscored=True asks again."
            )
        if self.failed:
            notes.append("The same call asks again for the outputs that got no reply.")
        if self.outdated:
            notes.append(
                f"Replaced, and kept with purpose 'excluded': {count(len(self.outdated), 'verdict')}."
            )
        if len(self.models) > 1:
            notes.append(f"{joined(sorted(self.models))} answered. Each is a judge version.")
        if self.samples > 1:
            with suppress(Error):  # no answer has two scored judgements
                theirs = history.filter(judge=self.version or self.judge.fingerprint)
                notes.insert(0, _range(history, theirs, self.criterion.name))
        return self.result(finding, history, folder)

    def result(self, finding: str, history: History, folder: Path) -> Rescored:
        row = {
            "judge": self.label,
            "requested": self.requested,
            "reused": self.reused,
            "scored": self.whys[None],
            "unscored": self.whys.total() - self.whys[None],
            "calls": self.calls,
            "estimated_usd": np.nan if self.estimate is None else self.estimate,
            "cost_usd": self.paid[0] if self.paid else np.nan,
        }
        return Rescored(finding, pd.DataFrame([row]), tuple(self.notes), history, folder)

    def _extended(self) -> History:
        """Add the requested outputs' rows, read as `load` would read them, and no others."""
        history, calendar = self.history, self.history.settings.calendar
        parts = []
        for part in editing.read(list(self.places), calendar, {}) if self.places else ():
            source, names = columns.codes(part.outputs, "source")
            row, ours = part.outputs["row"].to_numpy(), np.zeros(len(source), bool)
            for code, name in enumerate(names):
                at = np.flatnonzero(source == code)
                ours[at] = np.isin(row[at], self.places[Path(part.sources[name].location or "")])
            parts.append(merging.select(part, ours))
        parts += editing.read(self.failed, calendar, {}) if self.failed else []
        if not parts:
            return history
        merged = merging.merge(
            [history.tables, *parts], calendar, adding=True, preferred=self.outputs
        )
        history = History(merged.tables, history.settings).checked()
        return history.with_same_judge(self.version, self.judge.digest) if self.version else history


def _range(history: History, theirs: History, criterion: str) -> str:
    return judge_range(history, criterion=criterion).finding


def _told_apart_by_text(history: History) -> columns.Bools:
    """Mark the outputs whose item recurs with nothing but the text to tell its outputs apart."""
    outputs = history.tables.outputs
    item = columns.encode(outputs["item_id"])[0]
    stated = np.logical_or.reduce([columns.present(outputs, key) for key in STRONG_KEYS])
    return ~stated & (np.bincount(item)[item] > 1)


def _cautions(given: Judge, judge: Judge, stamp: dict[str, Any]) -> list[str]:
    notes = []
    if judge.stand_in:
        notes.append("A stand-in answered, not a provider. Results built on these scores say so.")
    if given.same_as and stamp.get("same_as") != naming.CHECKED:
        notes.append(f"That this judge is {given.same_as} is declared, and could not be checked.")
    if judge.name and given.name not in (None, judge.name):
        notes.append(f"{given.name} is the judge that the history calls {judge.name}.")
    if judge.pinning == ALIAS:
        notes.append(f"{judge.model} is an alias: the model behind it can change. Pin a dated id.")
    return notes
