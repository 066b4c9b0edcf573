"""Score cases on worker threads, which also works inside a notebook's running event loop."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from digline_lab.analyses.allocating import whole_number
from digline_lab.errors import ArgumentError
from digline_lab.fingerprints import digest
from digline_lab.history.identity import KEYS
from digline_lab.judging import function_judge, judge_identity, judgements, prompts, store
from digline_lab.judging.budget import Budget
from digline_lab.judging.cases import Case, Reply
from digline_lab.judging.failures import Abandoned, Rejected, StoppedError, Unanswered
from digline_lab.judging.judge import Judge
from digline_lab.judging.store import Place, Store
from digline_lab.results import count

MOST_WORKERS = 512
_USUAL_WORKERS = 16
_FAILURES_IN_A_ROW = 10  # beyond the calls in flight, before it counts as an outage
_GRACE = 10.0  # seconds for which an interrupted run waits for the replies that it has paid for
_KEPT_TEXT = 100_000  # characters of a reply or a reason
Row = dict[str, Any]


def checked_workers(judge: Judge, concurrency: int | None, max_cost: float | None) -> int:
    """Check how a run is limited, and return its number of threads."""
    if max_cost is not None:
        if not isinstance(max_cost, int | float) or not 0 <= max_cost < math.inf:
            raise ArgumentError(f"max_cost is an amount in dollars; got {max_cost!r}.")
        if judge.function is not None and not judge.stand_in:
            raise ArgumentError("What a function spends cannot be seen, so max_cost cannot cap it.")
        if judge.function is None and judge.prices is None:
            raise ArgumentError("max_cost needs prices=(input, output), per million tokens.")
    if concurrency is None:
        return 1 if judge.function else _USUAL_WORKERS  # a function may not be safe in threads
    if (workers := whole_number("concurrency", concurrency, 1)) > MOST_WORKERS:
        raise ArgumentError(f"concurrency is at most {MOST_WORKERS}; got {workers:,}.")
    return workers


def questions(judge: Judge, case: Case) -> Iterator[list[dict[str, Any]]]:
    """Yield for each recorded answer the values of its call, or of its two calls if pairwise."""
    item = case.fields["item_id"]
    for sample in case.samples:
        values = {"item_id": item, "input": sample.input, "trajectory": sample.trajectory}
        values = case.context | values
        if judge.anchor_texts:
            pair = sample.output, judge.anchor_texts[item]
            yield [values | {"a": a, "b": b} for a, b in (pair, pair[::-1])]
        else:
            yield [values | {"output": sample.output}]


def lacking(judge: Judge, case: Case) -> list[str]:
    """Name what the judge reads and the case does not have."""
    if judge.anchor_texts and case.fields["item_id"] not in judge.anchor_texts:
        return ["text in anchor_texts"]
    needed = judge.needs | (prompts.placeholders(judge.user_template or "") & {"input"})
    asked = (values for values, *_ in questions(judge, case)) if needed else ()
    return sorted({name for values in asked for name in needed if values.get(name) is None})


def subject(row: Mapping[str, Any]) -> str:
    """Identify the output and the criterion that a row is about."""
    names = ("item_id", "criterion", *(key for key in KEYS if key != "output_digest"))
    return digest({name: str(row[name]) for name in names if row.get(name) is not None})


@dataclass
class Run:
    """One pass of a judge over cases.

    Attributes
    ----------
    answered, unanswered
        Called for each case, by one thread at a time.
    earlier
        Replies from a run that ended between the calls of one verdict. None keeps none.
    proven
        Whether the judge has given a verdict, so that a rejection is the output's fault.
    """

    identity: judge_identity.Identity
    folder: Store
    budget: Budget
    answered: Callable[[Case, Row, Place], None]
    unanswered: Callable[[Case, str], None]
    judge_samples: int = 1
    earlier: dict[str, Reply] | None = None
    proven: bool = False
    _ending: threading.Event = field(default_factory=threading.Event)
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _fault: BaseException | None = None
    _last_failure: Unanswered | None = None
    _failures: int = 0
    _done: int = 0

    @property
    def judge(self) -> Judge:
        return self.identity.judge

    def over(self, cases: Iterable[Case], total: int, workers: int, progress: bool) -> None:
        """Score the cases. Raises `StoppedError` if the run cannot go on."""
        from tqdm.auto import tqdm

        workers, queue = min(workers, total), iter(cases)
        caller = self._caller()
        self.folder.reserve(workers)
        finished = [threading.Event() for _ in range(workers)]
        bar = tqdm(
            total=total, desc=self.identity.label, unit="output", delay=1, disable=not progress
        )
        try:
            for done in finished:
                arguments = caller, queue, workers + _FAILURES_IN_A_ROW, done
                threading.Thread(target=self._work, args=arguments, daemon=True).start()
            for done in finished:
                while not done.wait(0.2):
                    bar.update(self._done - bar.n)
        finally:
            self._ending.set()
            deadline = time.monotonic() + _GRACE
            if all(done.wait(max(deadline - time.monotonic(), 0)) for done in finished):
                caller.close()
            bar.update(self._done - bar.n)
            bar.close()
        if self._fault:
            raise self._fault
        if self._last_failure and not self.proven:
            raise self._outage(self._last_failure)

    def _caller(self) -> Any:
        if self.judge.function is not None:
            return function_judge.Caller(self.judge.function, self.judge.pairwise)
        from digline_lab.judging import client

        return client.Caller(self.judge, self.budget, self._ending)

    def _work(self, caller: Any, cases: Iterator[Case], bear: int, done: threading.Event) -> None:
        try:
            while not self._ending.is_set():
                with self._lock:
                    case = next(cases, None)
                if case is None:
                    return
                if self.folder.full.is_set():
                    raise store.cannot_write(self.folder.folder, "the disk is full")
                try:
                    self._keep(case, self._score(caller, case))
                except Unanswered as failure:
                    self._fail(case, failure, bear)
        except Abandoned:
            pass
        except BaseException as error:  # raised again on the calling thread
            self._fault = self._fault or error
            self._ending.set()
        finally:
            done.set()

    def _keep(self, case: Case, row: Row) -> None:
        place = self.folder.append(row)
        with self._lock:
            self._done, self._failures, self.proven = self._done + 1, 0, True
            self.answered(case, row, place)

    def _fail(self, case: Case, failure: Unanswered, bear: int) -> None:
        with self._lock:
            self._done += 1
            self._failures += not (self.proven and isinstance(failure, Rejected))
            self._last_failure = failure
            self.unanswered(case, str(failure))
            if self._failures >= bear:
                raise self._outage(failure)

    def _outage(self, failure: Unanswered) -> StoppedError:
        detail = f': "{failure.detail}"' if failure.detail else ""
        what = "function" if self.judge.function else "provider's status and the judge's settings"
        error = StoppedError(
            f"{self.identity.label} gave no reply on {count(self._failures, 'output')} in a row: "
            f"{failure}{detail}. Check the {what}."
        )
        error.__cause__ = failure.__cause__
        return error

    def _score(self, caller: Any, case: Case) -> Row:
        judge = self.judge
        replies: list[Reply] = []
        asked = list(questions(judge, case))
        calls = len(asked) * len(asked[0]) * self.judge_samples
        key = verdict_key(judge, case) if calls > 1 and self.earlier is not None else None

        def judgement(values: Mapping[str, Any], position: str) -> judgements.Judgement:
            if (reply := (self.earlier or {}).get(call := f"{key} {position}")) is None:
                if self._ending.is_set():
                    raise Abandoned
                reply = caller.ask(values)
                if key and len(replies) + 1 < calls:
                    self.folder.note_call(call, reply)
            replies.append(reply)
            return judgements.read(judge, reply)

        def once(orders: Sequence[Mapping[str, Any]], position: str) -> judgements.Judgement:
            found = [judgement(values, f"{position}.{i}") for i, values in enumerate(orders)]
            return judgements.both_orders(judge, *found) if judge.pairwise else found[0]

        answers = [
            [once(orders, f"{answer}.{again}") for again in range(self.judge_samples)]
            for answer, orders in enumerate(asked)
        ]
        verdict = judgements.combine(answers)
        for name in ("reason", "reply"):
            verdict[name] = verdict[name] and verdict[name][:_KEPT_TEXT]
        models = sorted({reply.model for reply in replies if reply.model})
        if len(models) > 1:  # a blend of two models belongs to neither
            verdict = {"score": None, "why": "the model changed between its calls"}
        model = models[-1] if models else None
        return {
            **row_start(self.identity.stamp_for(model), case),
            **verdict,
            "resolved_model": model,
            **{
                name: _total(replies, name)
                for name in ("input_tokens", "output_tokens", "cost_usd")
            },
            "text_sha": case.text_sha,
        }


def verdict_key(judge: Judge, case: Case) -> str:
    """Identify a verdict by its judge, its output and the text that was read."""
    return f"{judge.digest}-{judge.answered_by}-{subject(case.fields)}-{case.text_sha}"


def row_start(stamp: Row, case: Case) -> Row:
    """Return the columns of a row that do not depend on the reply."""
    now = datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
    row = {"item_id": case.fields["item_id"], "score": None, **stamp, "scored_at": now}
    return row | case.fields | {"format_version": store.FORMAT_VERSION}


def _total(replies: list[Reply], name: str) -> float | None:
    values = [getattr(reply, name) for reply in replies]
    return None if None in values else sum(values)
