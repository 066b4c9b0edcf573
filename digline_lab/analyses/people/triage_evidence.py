"""Triage's facts from a history: two rounds of labels, compared like for like."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from digline_lab.analyses.people.facts import Effect, Facts, Mix, went
from digline_lab.analyses.people.instrument import instrument
from digline_lab.analyses.people.labels import Labels
from digline_lab.analyses.people.rounds import Round
from digline_lab.columns import Floats, Ints
from digline_lab.history.strata import By
from digline_lab.queries.cube import Strata
from digline_lab.results import joined
from digline_lab.stats.intervals import Estimate
from digline_lab.stats.representation import evenness
from digline_lab.stats.samples import Sample
from digline_lab.stats.standardise import FEWEST, post_stratified, relabelled

_SHIFTED = 0.01  # the chance that two samples of the same traffic are said to differ in mix
_PLENTY = 5  # labels of each kind before a sample is weighted by a further column
_APART = 0.2  # rounds that share more of their traffic cannot be told apart by it


def from_rounds(held: list[Round], before: Round | None, after: Round, by: By) -> Facts:
    """Gather the facts on two of the rounds that were `held`, or on `after` alone."""
    reviews = after.reviews
    latest = after is [one for one in held if len(one.outputs)][-1]
    facts = Facts(
        reviews.units,
        before.sample if before else None,
        after.sample,
        instrument(before, after, latest=latest),
        ((before or after).traffic.mean, after.traffic.mean),
        after.gap,
    )
    first = before or after
    again, words = _second_labels(held, first, after)
    outputs, values = again.pooled()
    repeated = np.isin(outputs, first.outputs)
    second = np.full(len(first.outputs), np.nan)
    second[np.searchsorted(first.outputs, outputs[repeated])] = values[repeated]
    old, done = first.sample, ~np.isnan(second)
    if done.any():
        labels = reviews.outputs.sample(
            first.outputs[done], first.values[done], first.weights[done]
        )
        raters = Effect.paired(labels, second[done])
        facts = replace(facts, raters=raters, relabel=went(labels.values, second[done]))
        old = relabelled(old, second)
    if words:
        facts = replace(facts, relabel=f"{facts.relabel} ({words})")
    if before is None:
        return facts

    # The earlier traffic as today's raters see it: re-labels, and outputs they labelled first.
    further = ~repeated & before.traffic.holds(outputs)
    kept = np.full(len(before.outputs), done.any() or not further.any())
    outputs = np.concatenate([before.outputs[kept], outputs[further]])
    values = np.concatenate([old.values[kept], values[further]])
    weights = np.concatenate([before.weights[kept], np.ones(further.sum())])
    hidden = old.hidden * (kept.sum() / len(outputs)) ** 2
    old = replace(reviews.outputs.sample(outputs, values, weights), hidden=hidden, rate=old.rate)
    searched = reviews.searched(by)
    mix, pair = _at_one_mix(before, after, searched, old, outputs)
    if pair is None and after.traffic.shared_with(before.traffic) < _APART * after.traffic.n:
        pair = (
            _sharpened(old, outputs, before, searched),
            _sharpened(after.sample, after.outputs, after, searched),
        )
    return replace(
        facts,
        mix=mix,
        compared=tuple(name for strata in searched for name in strata.names),
        product=Effect.between(*(pair or (old, after.sample))),
        like_for_like=bool(done.any() or further.any()),
        seen=Effect.of(
            (before.traffic.n + after.traffic.n) // 2,
            lambda: after.traffic.change_since(before.traffic),
        ),
    )


def _second_labels(held: list[Round], before: Round, after: Round) -> tuple[Labels, str]:
    """Return the later raters' labels of older outputs, and anything to say of who gave them."""
    start = held.index(after) + (before is after)
    while start > held.index(before) + 1 and not len(held[start - 1].outputs):
        # A re-label between the rounds speaks for the later one only if it was closer to it.
        if held[start - 1].ended - before.ended < after.ended - held[start - 1].ended:
            break
        start -= 1
    end = next((i for i in range(held.index(after) + 1, len(held)) if len(held[i].outputs)), None)
    labels = Labels.joined([before.labels.where(slice(0)), *(r.labels for r in held[start:end])])
    if before is after:
        return labels, ""
    labels = labels.where(~np.isin(labels.output, after.outputs))
    theirs = np.isin(labels.rater, after.fresh.rater)
    unknown = ~theirs & ~np.isin(labels.rater, before.labels.rater)
    if theirs.any() or not len(theirs):
        return labels.where(theirs), ""
    if not unknown.any():
        return labels.where(unknown), "a re-label by the earlier raters says nothing of the later"
    names = joined([after.reviews.raters[r] for r in np.unique(labels.rater[unknown])])
    return labels.where(unknown), f"by {names}, taken to stand for the later round's raters"


def _sharpened(sample: Sample, outputs: Ints, round_: Round, searched: list[Strata]) -> Sample:
    """Weight a sample to its traffic's share of high scores, and of each stratum among those.

    This needs no trust in the judge: it only removes the luck of the draw.
    """
    reviews, traffic = round_.reviews, round_.traffic
    scored = traffic.holds(outputs)
    if not (scored.any() and round_.evenly_spread):
        return sample
    high = traffic.is_high(reviews.outputs.reported[outputs[scored]])
    split_off = min(high.sum(), (~high).sum()) >= FEWEST

    def kinds(names: tuple[str, ...]) -> tuple[Ints, Floats]:
        """Return each scored output's kind, and the traffic of each. Low scores are one kind."""
        strata = reviews.scope.strata(names)
        counts, stratum = (
            traffic.counts(strata)[0],
            reviews.outputs.stratum(strata)[outputs[scored]],
        )
        kind, size = stratum, counts.sum(axis=1)
        if split_off:
            kind, size = np.where(high, stratum + 1, 0), np.append(counts[:, 0].sum(), counts[:, 1])
        return (np.cumsum(size > 0) - 1)[kind], size[size > 0]

    names: tuple[str, ...] = ()
    for strata in searched:
        kind, size = kinds(names + strata.names)
        if np.bincount(kind, minlength=len(size)).min() >= _PLENTY:
            names += strata.names
    kind, size = kinds(names)
    if len(size) == 1:
        return sample
    own = np.full(len(outputs), -1)
    own[scored] = kind
    return post_stratified(sample, own, size)


def _at_one_mix(
    before: Round, after: Round, searched: list[Strata], old: Sample, outputs: Ints
) -> tuple[Mix | None, tuple[Sample, Sample] | None]:
    """Find the grouping in which the samples differ most, and weight both to one mix of it.

    A kind of output that only one sample holds has no counterpart, and keeps its weight.
    """
    if not searched:
        return None, None
    counts = [np.array([_counts(r, strata) for r in (before, after)]) for strata in searched]
    p_values = [_same_mix(table) * len(searched) for table in counts]
    most = int(np.argmin(p_values))
    strata, table = searched[most], counts[most]
    if p_values[most] >= _SHIFTED:
        return None, None
    shared = table.min(axis=0) > 0
    common = table.prod(axis=0) / np.maximum(table.sum(axis=0), 1)  # Mantel and Haenszel's weights
    code = after.reviews.outputs.stratum(strata)
    code = np.where(shared[code], code, -1)
    pair = (
        post_stratified(old, code[outputs], common, exact=True),
        post_stratified(after.sample, code[after.outputs], common, exact=True),
    )
    shares = table / table.sum(axis=1, keepdims=True)
    grew = int(np.argmax(np.where(shared, shares[1] - shares[0], -1)))
    shift = f"{strata.label(grew)!r} went from {shares[0, grew]:.0%} to {shares[1, grew]:.0%}"

    def effect(confidence: float) -> Estimate:
        then, now = (_by_mix(r, code[r.outputs], common, confidence) for r in (before, after))
        return now - then

    column = joined([repr(name) for name in strata.names])
    return Mix(column, shift, Effect(len(after.outputs), effect)), pair


def _counts(round_: Round, strata: Strata) -> Floats:
    """How many of a round's outputs each stratum holds. Weighted, they count for fewer (Kish)."""
    stratum = round_.reviews.outputs.stratum(strata)[round_.outputs]
    known = stratum >= 0
    weights = round_.weights * round_.weights.sum() / (round_.weights**2).sum()
    return np.bincount(stratum[known], weights[known], len(strata)).astype(float)


def _same_mix(table: Floats) -> float:
    """Pearson's test that two samples hold the kinds that they share in the same proportions."""
    table = table[:, table.min(axis=0) > 0]
    return evenness(table.sum(axis=0), table[1], level=np.arange(table.shape[1]))


def _by_mix(round_: Round, kind: Ints, common: Floats, confidence: float) -> Estimate:
    """How far a round's own mix puts its mean from its mean at the common mix."""
    total, known = Estimate.exact(0.0), kind >= 0
    own = np.bincount(kind[known], round_.sample.shares()[known], len(common))
    for k, excess in enumerate(own - common / common.sum() * own.sum()):
        if (members := kind == k).any():
            sample = round_.reviews.outputs.sample(round_.outputs[members], round_.values[members])
            mean = sample.interval(confidence)
            total += Estimate(
                excess * mean.estimate, *sorted(excess * x for x in (mean.low, mean.high))
            )
    return total
