"""Weigh the facts: a status, the evidence and the cheapest next step for each explanation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from digline_lab.analyses.people.facts import Effect, Facts
from digline_lab.results import joined
from digline_lab.stats.intervals import UNKNOWN, Estimate, z_value

SUPPORTED, RULED_OUT, INCONCLUSIVE, UNTESTED = "supported", "ruled out", "inconclusive", "untested"
# The tests share one allowance for naming a cause that is absent; these are their two-sided parts
# of it. One side of a whole part goes to a fall in the product, and to raters who moved the way
# that the labels clearly did. Once the raters are named, the product inherits some of theirs.
_STRICT, _WHOLE, _INHERITED = 0.2, 1.0, 1.4
_POWER = 0.8
_RESCORE = "Re-score 100 of the earlier round's outputs with today's judge, and add() the scores."


class Verdict(NamedTuple):
    status: str
    evidence: str
    next_step: str
    size: Estimate = UNKNOWN
    more: int = 0


class _Weighed(NamedTuple):
    status: str
    size: Estimate
    words: str
    more: int


@dataclass(frozen=True)
class Scales:
    """Turns effects into statuses.

    Attributes
    ----------
    margin
        The smallest effect that matters. An explanation is ruled out when its interval stops
        short of it, and is never supported by less than half of it.
    """

    facts: Facts
    confidence: float
    margin: float

    @property
    def way(self) -> int:
        """The direction in which the people moved, or 0 where noise could account for it."""
        people = self.facts.people and self.facts.people.at(self.confidence)
        return int(math.copysign(1, people.estimate)) if people and people.excludes_zero else 0

    def weigh(self, effect: Effect, way: int = 0, part: float = _STRICT) -> _Weighed:
        """`way` is the direction that has to be excluded to rule the effect out; 0 for both."""
        level = round(max(1 - (1 - self.confidence) * part, self.confidence / 2), 9)
        proof, bounds = effect.at(level), effect.at(self.confidence)
        size = abs(bounds.estimate)
        if proof.excludes_zero and size >= self.margin / 2:
            return _Weighed(SUPPORTED, bounds, self.facts.units.stated(proof, level), 0)
        reach = max(-bounds.low * (way <= 0), bounds.high * (way >= 0))
        if reach < self.margin:
            return _Weighed(RULED_OUT, bounds, self.facts.units.stated(bounds, self.confidence), 0)
        # Enough outputs to show the effect or to rule it out. An estimate halfway between the two
        # would take many more, but is unlikely to stay there.
        error = (bounds.high - bounds.low) / 2 / z_value(self.confidence)
        toward, power = bounds.estimate * way if way else size, z_value(2 * _POWER - 1)
        wanted = max(
            toward / (z_value(level) + power),
            max(self.margin - toward, 0.7 * self.margin) / (z_value(self.confidence) + power),
        )
        more = 5 * math.ceil(max(effect.n * ((error / wanted) ** 2 - 1), 10) / 5)
        shown = (proof, level) if bounds.excludes_zero else (bounds, self.confidence)
        return _Weighed(INCONCLUSIVE, bounds, self.facts.units.stated(*shown), more)

    def judge(self) -> Verdict:
        known = self.facts.instrument
        evidence = f"{known.version}. {known.canary}"
        evidence += f", but {known.blind}." if known.blind and not known.alert else "."
        found = self.weigh(known.offset) if known.offset else None
        if found:
            evidence += f" On {known.source}, today's judge differs by {found.words}."
        status = self._judge_status(found)
        if known.changed and not found:
            evidence += " No output was scored by both versions, so the size is not known."
        next_step = {
            SUPPORTED: "Pin the judge, and put the series on one scale with restate()."
            if found
            else _RESCORE,
            RULED_OUT: "None.",
        }.get(status, _RESCORE)
        more = found.more if found and status == INCONCLUSIVE and not known.blind else 0
        if more:
            next_step = f"Re-score {more:,} more earlier outputs with today's judge."
        return Verdict(status, evidence, next_step, found.size if found else UNKNOWN, more)

    def _judge_status(self, found: _Weighed | None) -> str:
        facts, known = self.facts, self.facts.instrument
        if found is None:
            if known.alert:
                return SUPPORTED
            if known.changed:
                # A new version explains nothing where neither it nor the people moved.
                moves = facts.judge[1] - facts.judge[0], (facts.product or _NONE).estimate
                return INCONCLUSIVE if all(abs(m) < self.margin / 2 for m in moves) else SUPPORTED
            if known.alert is None:
                return UNTESTED
            return INCONCLUSIVE if known.blind or known.changed is None else RULED_OUT
        size = abs(found.size.estimate)
        if known.alert:  # an alert that left the mean where it was does not explain a gap
            return SUPPORTED if size >= 0.01 * facts.span else INCONCLUSIVE
        if known.changed and size >= self.margin:
            return SUPPORTED
        return INCONCLUSIVE if known.blind and found.status == RULED_OUT else found.status

    def raters(self) -> Verdict:
        facts = self.facts
        if facts.raters is None:
            n = min(len((facts.before or facts.after).values), 100)
            return Verdict(
                UNTESTED,
                f"{facts.relabel}, so the raters can be neither blamed nor cleared.",
                f"Have today's raters re-label {n} earlier outputs, blinded: see review().",
                more=n,
            )
        along = facts.raters.estimate * self.way > 0
        found = self.weigh(facts.raters, self.way, _WHOLE if along else _STRICT)
        left = len((facts.before or facts.after).values) - facts.raters.n
        more = min(found.more, left) or found.more
        next_step = {
            SUPPORTED: "Go through the labels that changed with the raters, and settle the rubric.",
            RULED_OUT: "None.",
            INCONCLUSIVE: f"Re-label {more:,} more earlier outputs, blinded."
            if left
            else f"Have both rounds' raters label {more:,} more of the earlier outputs, blinded.",
        }[found.status]
        evidence = f"{facts.relabel}: {found.words}."
        return Verdict(found.status, evidence, next_step, found.size, more)

    def mix(self) -> Verdict:
        mix = self.facts.mix
        if mix is None:
            names = joined([repr(name) for name in self.facts.compared], 4)
            alike = f"The samples do not visibly differ in their mix of {names}."
            return Verdict(UNTESTED, alike if names else "The samples' mix is not known.", "None.")
        found = self.weigh(mix.effect, self.way, _WHOLE)
        return Verdict(
            found.status,
            f"The samples differ in {mix.column}: {mix.shift}, which accounts for {found.words}.",
            f"Draw the next sample at the usual mix of {mix.column}, and compare by stratum.",
            found.size,
        )

    def humans(self) -> Verdict:
        """The raters and the sample's mix: either one is a change in the human measurement."""
        raters, mix = self.raters(), self.mix()
        evidence = f"{raters.evidence} {mix.evidence}"
        if raters.status == SUPPORTED:
            size = raters.size + mix.size if mix.status == SUPPORTED else raters.size
            return raters._replace(evidence=evidence, size=size)
        if mix.status == SUPPORTED or (mix.status, raters.status) == (INCONCLUSIVE, RULED_OUT):
            return mix._replace(evidence=evidence)
        return raters._replace(evidence=evidence)

    def product(self, lead: str) -> Verdict:
        """`lead` is where to start looking for a regression."""
        facts = self.facts
        if facts.product is None:
            n = len(facts.after.values)
            return Verdict(
                UNTESTED,
                "One sample shows no change over time.",
                f"Have the same raters label {n} outputs of another date, blinded.",
                more=n,
            )
        part = _INHERITED if self.raters().status == SUPPORTED else _WHOLE
        found = self.weigh(
            facts.product, self.way or -1, _STRICT if facts.product.estimate > 0 else part
        )
        footing = "By the same raters" if facts.like_for_like else "By each round's own raters"
        footing += " and at one mix" if facts.mix else ""
        evidence = f"{footing}, the later outputs differ from the earlier by {found.words}."
        if not facts.like_for_like:
            if found.status != SUPPORTED or not self._judge_saw_it(found.size.estimate):
                evidence += " Without a re-label, that could be the raters."
                return Verdict(INCONCLUSIVE, evidence, self.raters().next_step, found.size)
            evidence += " The judge, which has not drifted, saw it too."
        next_step = {
            SUPPORTED: lead if found.size.estimate < 0 else "None: the product improved.",
            RULED_OUT: "None.",
            INCONCLUSIVE: f"Label {found.more:,} more outputs from each round's dates, blinded.",
        }[found.status]
        return Verdict(found.status, evidence, next_step, found.size, found.more)

    def _judge_saw_it(self, change: float) -> bool:
        """Whether a steady judge confirms a change, which new raters could not make it do."""
        if self.facts.seen is None or self.facts.mix or self.judge().status != RULED_OUT:
            return False
        seen = self.weigh(self.facts.seen)
        return seen.status == SUPPORTED and seen.size.estimate * change > 0


_NONE = Effect(0, lambda confidence: UNKNOWN)
