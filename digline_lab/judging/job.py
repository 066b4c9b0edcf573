"""The accounts of one call of `rescore`. Text waits on disk, so that memory stays flat."""

from __future__ import annotations

import errno
import os
import sys
import tempfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np

from digline_lab.columns import Ints
from digline_lab.history import History
from digline_lab.history.criteria import Criterion
from digline_lab.judging import history_update, judge_identity, prompts, store, workers
from digline_lab.judging.budget import Budget
from digline_lab.judging.case_texts import cases_of
from digline_lab.judging.cases import Case, Row
from digline_lab.judging.endpoint import Endpoint
from digline_lab.judging.prices import Prices
from digline_lab.judging.questions import questions
from digline_lab.judging.requested_outputs import Request, told_apart_by_text
from digline_lab.judging.store import Place, Store
from digline_lab.judging.verdict_rows import row_start, subject, verdict_key
from digline_lab.schema import DEFAULT_CRITERION

_CHARACTERS_PER_TOKEN = 4
_REPLY_TOKENS = 150


class _Held(NamedTuple):
    """A verdict in the folder."""

    place: Place
    text_sha: str
    why: str | None
    judge_samples: int
    cost: float | None


class Job:
    """Plans the calls, makes them, and reads the verdicts into the history.

    Attributes
    ----------
    whys
        Outputs by why they are unscored; under None, those that are scored.
    failed
        Rows for the outputs that got no reply. They are no verdicts, and stay out of the folder.
    outdated
        Stored verdicts that new ones replace.
    new
        The outputs of which the folder has no verdict at all.
    """

    def __init__(
        self,
        history: History,
        identity: judge_identity.Identity,
        criterion: Criterion,
        samples: int,
    ) -> None:
        self.history, self.identity, self.judge = history, identity, identity.judge
        self.criterion, self.samples = criterion, samples
        self.outputs: Ints = np.zeros(0, int)
        self.reused = self.calls = 0
        self.input_tokens = self._paid_before = self._dearest = 0.0
        self._prices = None if self.judge.function else Prices.of(self.judge.prices)
        self._instructions = "" if self.judge.function else prompts.instructions(self.judge)
        self.paid: float | None = None
        self.whys: Counter[str | None] = Counter()
        self.models: set[str] = set()
        self.failed: list[Row] = []
        self.outdated: set[Place] = set()
        self.new = array("q")
        self._starts = array("q", [0])  # of each waiting case in the spool
        self._places: dict[Path, array[int]] = defaultdict(lambda: array("i"))
        self._settled: set[str] = set()  # verdicts of several calls, whose replies can go

    @property
    def waiting(self) -> int:
        return len(self._starts) - 1

    @property
    def kept(self) -> int:
        return sum(map(len, self._places.values()))

    @property
    def estimate(self) -> float | None:
        if self._prices is None:
            return None
        reply = min(_REPLY_TOKENS, self.judge.max_tokens or _REPLY_TOKENS)
        return self._prices.cost(self.input_tokens, self.calls * reply)

    def plan(
        self, wanted: Request, folder: Store, spool: IO[bytes], retry: bool, ref_root: Any
    ) -> None:
        """Fetch and check every text, and set aside the cases that the folder has no verdict on."""
        judge, held, name = self.judge, self._held(folder), self.criterion.name
        self.outputs, twins = wanted.outputs, told_apart_by_text(self.history)
        criterion = {} if name == DEFAULT_CRITERION else {"criterion": name}
        # A case is skipped only where the iterator is going to refuse the whole request.
        cases = cases_of(self.history, wanted.outputs, judge, ref_root=ref_root)
        for case, output in zip(cases, map(int, wanted.outputs), strict=True):
            of = "/".join(filter(None, (case.fields.get("run"), case.fields["item_id"])))
            case.fields.update({"rescore_of": of} | wanted.fields(output) | criterion)
            sha, earlier = case.text_sha, _about(held, case.fields)
            if not earlier and "variant" in case.fields:  # judged before variants were known
                nameless = _about(held, case.fields | {"variant": None})
                earlier = [verdict for verdict in nameless if verdict.text_sha == sha]
            same = [verdict for verdict in earlier if verdict.text_sha == sha]
            fit = [v for v in same if v.judge_samples >= self.samples and not (retry and v.why)]
            replaced = same if twins[output] else earlier
            self.outdated.update(verdict.place for verdict in replaced if verdict not in fit[-1:])
            if fit:
                self.reused += 1
                self._charge(case, fit[-1].cost)
                self._count(case, fit[-1].place, fit[-1].why)
            else:
                self._set_aside(case, spool)
                if not earlier:
                    self.new.append(output)

    def _held(self, folder: Store) -> dict[str, list[_Held]]:
        held = defaultdict(list)
        for place, row in folder.rows():
            judge_identity.check_stored(self.judge, row, folder.folder)
            ours = self.identity.stamped(row)
            if ours and row.get("purpose") in ("rescore", "calibration"):
                why = None if row.get("score") is not None else sys.intern(str(row.get("why")))
                facts = row.get("text_sha", ""), why, row.get("judge_samples") or 1
                held[subject(row)].append(_Held(place, *facts, self._cost(row)))
        return held

    def _cost(self, row: Row) -> float | None:
        """What a stored verdict cost. It may date from before the prices were given."""
        if row.get("cost_usd") is None and self._prices and row.get("input_tokens") is not None:
            return self._prices.cost(row["input_tokens"], row["output_tokens"])
        return row.get("cost_usd")

    def _prompts(self, case: Case) -> list[str]:
        """Return all that each call of a case sends; nothing for a call to a function."""
        judge = self.judge
        asked = questions(judge, case).values()
        sent = [
            "" if judge.function else self._instructions + prompts.user(judge, v) for v in asked
        ]
        return sent * self.samples

    def _charge(self, case: Case, cost: float | None) -> None:
        """Count a reused verdict against the cap: at its highest, if no tokens were reported."""
        if self._prices:
            sent, limit = self._prompts(case), self.judge.reply_limit
            if cost is None:
                cost = sum(self._prices.at_most(len(text.encode()), limit) for text in sent)
            self._paid_before += cost
            self._dearest = max(self._dearest, cost / len(sent))

    def _set_aside(self, case: Case, spool: IO[bytes]) -> None:
        sent = self._prompts(case)
        self.calls += len(sent)
        self.input_tokens += sum(map(len, sent)) / _CHARACTERS_PER_TOKEN
        packed = msgspec.msgpack.encode(case)
        with store.as_stop(Path(tempfile.gettempdir())):
            if spool.write(packed) < len(packed):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._starts.append(self._starts[-1] + len(packed))

    def _count(self, case: Case, place: Place, why: str | None) -> None:
        self._places[place[0]].append(place[1])
        self.whys[why] += 1
        if self.samples > 1 or self.judge.pairwise or len(case.samples) > 1:
            self._settled.add(verdict_key(self.judge, case))

    def run(
        self, folder: Store, spool: IO[bytes], threads: int, cap: float | None, progress: bool
    ) -> None:
        """Score the waiting cases."""

        def cases() -> Iterator[Case]:
            decoder = msgspec.msgpack.Decoder(Case)
            # In random order, so that a run that stops leaves a fair sample of every period.
            for i in np.random.default_rng(0).permutation(self.waiting):
                spool.seek(self._starts[i])
                yield decoder.decode(spool.read(self._starts[i + 1] - self._starts[i]))

        def unsettled(call: str) -> bool:
            return call.partition(" ")[0] not in self._settled

        if self.waiting and not self.judge.function:
            Endpoint.of(self.judge).key()
        folder.exclude(self.outdated)
        earlier = folder.noted_calls(unsettled)
        if not self.waiting:
            return
        spent = self._paid_before + sum(reply.cost_usd or 0 for reply in earlier.values())
        run = workers.Run(
            self.identity,
            folder,
            Budget(cap, spent, self._dearest),
            self._answered,
            self._unanswered,
            judge_samples=self.samples,
            earlier=earlier,
            proven=bool(self.reused),
        )
        try:
            run.over(cases(), self.waiting, threads, progress)
        finally:
            if not folder.full.is_set():
                folder.noted_calls(unsettled)

    def _answered(self, case: Case, row: Row, place: Place) -> None:
        self._count(case, place, row["why"])
        self.models.update(filter(None, [row["resolved_model"]]))
        if row["cost_usd"] is not None:
            self.paid = (self.paid or 0.0) + row["cost_usd"]

    def _unanswered(self, case: Case, why: str) -> None:
        self.whys[why] += 1
        self.failed.append(row_start(self.identity.stamp, case) | {"why": why})

    def extended(self) -> History:
        """Add the requested outputs' rows, read as `load` would read them, and no others."""
        return history_update.with_verdicts(
            self.history,
            self.identity,
            requested=self.outputs,
            stored=self._places,
            unanswered=self.failed,
            outdated=self.outdated,
        )


def _about(held: Mapping[str, list[_Held]], fields: Row) -> list[_Held]:
    """Find an output's verdicts, also from before later rows told its run or its reference."""
    for unknown in ((), ("run",), ("output_ref",), ("run", "output_ref")) if held else ():
        if verdicts := held.get(subject(fields | dict.fromkeys(unknown))):
            return verdicts
    return []
