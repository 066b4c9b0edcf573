"""Score cases on worker threads, which also works inside a notebook's running event loop."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from digline_lab.analyses.arguments import whole_number
from digline_lab.errors import ArgumentError
from digline_lab.judging import function_judge, judge_identity, store
from digline_lab.judging.budget import Budget
from digline_lab.judging.cases import Case, Reply, Row
from digline_lab.judging.failures import Abandoned, Rejected, StoppedError, Unanswered
from digline_lab.judging.judge import Judge
from digline_lab.judging.questions import Position, questions
from digline_lab.judging.store import Place, Store
from digline_lab.judging.verdict_rows import row_start, verdict_columns, verdict_key
from digline_lab.results import count

MOST_WORKERS = 512
_USUAL_WORKERS = 16
_FAILURES_IN_A_ROW = 10  # beyond the calls in flight, before it counts as an outage
_GRACE = 10.0  # seconds for which an interrupted run waits for the replies that it has paid for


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

    def _work(
        self, caller: Any, cases: Iterator[Case], most_failures: int, done: threading.Event
    ) -> None:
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
                    self._fail(case, failure, most_failures)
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

    def _fail(self, case: Case, failure: Unanswered, most_failures: int) -> None:
        with self._lock:
            self._done += 1
            self._failures += not (self.proven and isinstance(failure, Rejected))
            self._last_failure = failure
            self.unanswered(case, str(failure))
            if self._failures >= most_failures:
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
        """Make the calls of one verdict, other than those that an earlier run made."""
        calls = questions(self.judge, case, repeats=self.judge_samples)
        journalled = len(calls) > 1 and self.earlier is not None
        key = verdict_key(self.judge, case) if journalled else None
        replies: dict[Position, Reply] = {}
        for position, values in calls.items():
            call = f"{key} {position}"
            reply = (self.earlier or {}).get(call)
            if reply is None:
                if self._ending.is_set():
                    raise Abandoned
                reply = caller.ask(values)
                if journalled and len(replies) + 1 < len(calls):
                    self.folder.note_call(call, reply)
            replies[position] = reply
        verdict = verdict_columns(self.judge, replies)
        stamp = self.identity.stamp_for(verdict["resolved_model"])
        return row_start(stamp, case) | verdict | {"text_sha": case.text_sha}
