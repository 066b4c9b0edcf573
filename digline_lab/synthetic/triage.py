"""Synthetic worlds in which a judge and people part, each for a planted cause."""

from __future__ import annotations

from random import Random
from typing import Any

import numpy as np
import pyarrow as pa

from digline_lab.columns import Bools, Ints
from digline_lab.errors import ArgumentError, listing
from digline_lab.synthetic.support import PLAN_LIMITS, exchange

CAUSES = ("judge", "humans", "product", "slice")
EXAMPLE_SEED = 2334  # its samples pass 53 and 44 of 60, and the judge says 91% of both fortnights
_START, _DAYS, _DAILY = np.datetime64("2026-09-01", "us"), 75, 60
_WINDOW, _CHANGE = 14, 34  # days that a round samples; the day on which the causes set in
_CANARY = 100
_DAY = np.timedelta64(86_400_000_000, "us")
_TOPICS, _SHARES = np.array([PLAN_LIMITS, "how-to", "billing"]), (0.15, 0.5, 0.35)
_FLAWED = np.array([0.45, 0.05, 0.05])  # by topic; 11% in all
_EFFECT, _NOISE, _WOBBLE = 0.15, 0.02, 0.005
# Everyone fails a vague answer, and only people a silent one. People fail an invented menu, as
# does a judge until it drifts; one that is blind never does. Only strict raters fail a curt one.
_SOUND, _VAGUE, _SILENT, _INVENTED, _CURT = range(5)


def world(
    *causes: str,
    labels: int = 60,
    relabel: int | None = None,
    more: int = 0,
    drift: str = "silent",
    text: bool = True,
    seed: int = 0,
) -> pa.Table:
    """Return the scored rows of a help desk from September to mid-November 2026.

    People label a sample of the first fortnight and one of the last, and slip on 2% of labels.
    Each cause sets in on 5 October and is worth 15 points.

    Parameters
    ----------
    *causes
        ``product``: billing answers start to name menus that do not exist. ``judge``: the judge
        starts to pass such answers (otherwise it always did). ``humans``: November's raters are
        stricter. ``slice``: November's sample is rich in the hardest topic.
    labels
        The outputs in each round's sample.
    relabel
        How many of September's outputs are labelled again in November; by default all.
    more
        Further outputs of each fortnight that November's raters label.
    drift
        ``silent``, which only the nightly canary shows, or ``edit``, which gives the judge a new
        fingerprint in a world without a canary.

    Examples
    --------
    >>> import digline_lab as dl
    >>> dl.load(world("judge", "product"), period="M").periods
    ['2026-09', '2026-10', '2026-11']
    """
    if set(causes) - set(CAUSES):
        raise ArgumentError(f"The causes are {listing(CAUSES)}; got {listing(causes)}.")
    rng, size = np.random.default_rng(seed), _DAYS * _DAILY
    day = np.sort(rng.uniform(0, _DAYS, size))
    topic, late = rng.choice(len(_TOPICS), size, p=_SHARES), day >= _CHANGE
    flaw = _flaws(causes, topic, late, rng)
    ids = np.char.add("a-", np.char.zfill(np.arange(size).astype(str), 4))
    outputs = {"item_id": ids, "produced_at": _START + day * _DAY, "topic": _TOPICS[topic]}

    def judged(flaw: Ints, late: Bools) -> Bools:
        sees = ~late & ("judge" in causes)
        fails = (flaw == _VAGUE) | ((flaw == _INVENTED) & sees)
        return ~fails ^ (rng.random(len(flaw)) < _WOBBLE)

    edited = late & ("judge" in causes and drift == "edit")
    texts = _texts(topic, flaw, seed) if text else {}
    judge, scored_at = np.where(edited, "v2", "v1"), outputs["produced_at"] + _DAY // 24
    parts = [_rows(judged(flaw, late), judge, scored_at, purpose="routine", **outputs, **texts)]

    first, last = np.flatnonzero(day < _WINDOW), np.flatnonzero(day >= _DAYS - _WINDOW)
    odds = np.where((topic[last] == 0) & ("slice" in causes), 7.5, 1.0)
    old, new = rng.permutation(first), last[np.argsort(rng.exponential(1 / odds))]
    again = old[: labels if relabel is None else min(relabel, labels)]
    slips = rng.random((2, size)) < _NOISE
    november = np.concatenate([again, old[labels : labels + more], new[: labels + more]])
    for turn, (name, when, chosen) in enumerate(
        [("September", _WINDOW + 1, old[:labels]), ("November", _DAYS + 1, november)]
    ):
        strict = turn == 1 and "humans" in causes
        passes = np.isin(flaw, [_SOUND] if strict else [_SOUND, _CURT]) ^ slips[turn]
        parts.append(
            _rows(
                passes[chosen], f"rater {turn + 1}", _START + when * _DAY, kind="human",
                purpose="review", round=name, **{k: v[chosen] for k, v in outputs.items()},
            )
        )  # fmt: skip
    if drift == "silent":
        frozen = np.repeat([_INVENTED, _VAGUE, _SOUND], [15, 25, _CANARY - 40])
        night, item = np.divmod(np.arange(_DAYS * _CANARY), _CANARY)
        passes, at = judged(frozen[item], night >= _CHANGE), _START + (night + 0.1) * _DAY
        names = np.char.add("canary-", item.astype(str))
        parts.append(_rows(passes, "v1", at, purpose="canary", item_id=names, produced_at=_START))
    return pa.concat_tables(parts, promote_options="default")


def _flaws(causes: tuple[str, ...], topic: Ints, late: Bools, rng: np.random.Generator) -> Ints:
    """Give each output at most one flaw, so that the effects of the causes add up."""
    billing, flawed = topic == 2, _FLAWED[topic]
    # With no regression to hide, a drifting judge needs invented menus that were always there.
    affected = late if "product" in causes else "judge" in causes
    invented = _EFFECT / _SHARES[2] * (billing & affected)
    chances = [flawed * 0.8, flawed * 0.2, invented, np.full(len(topic), _EFFECT)]
    drawn = (rng.random(len(topic)) >= np.cumsum(chances, axis=0)).sum(axis=0)
    return np.array([_VAGUE, _SILENT, _INVENTED, _CURT, _SOUND])[drawn]


def _texts(topic: Ints, flaw: Ints, seed: int) -> dict[str, Any]:
    rng, questions, answers = Random(seed), [], []
    for name, kind in zip(_TOPICS[topic].tolist(), flaw.tolist(), strict=True):
        question, answer = exchange(name, 0, rng)
        *directions, limitation, next_step = answer.split(". ")
        kept = {
            _VAGUE: ["Have a look around the settings", next_step],
            _SILENT: [*directions, next_step],
            _INVENTED: [answer.replace("Settings > Billing", "Admin console > Finance")],
            _CURT: [*directions, limitation + "."],
        }
        questions.append(question)
        answers.append(". ".join(kept.get(kind, [answer])))
    return {"input": questions, "output": answers}


def _rows(passes: Bools, judge: Any, scored_at: Any, **rest: Any) -> pa.Table:
    given = {"judge": judge, "score": passes.astype(np.int8), "scored_at": scored_at, **rest}
    return pa.table({k: np.broadcast_to(v, len(passes)).copy() for k, v in given.items()})
