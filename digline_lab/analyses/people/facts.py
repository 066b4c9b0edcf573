"""What triage weighs, whether it came from a history or from bare counts."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from digline_lab.columns import Floats
from digline_lab.results import Units
from digline_lab.stats.intervals import Estimate, difference_interval
from digline_lab.stats.moments import Difference
from digline_lab.stats.samples import Sample, difference, paired_difference


@dataclass(frozen=True)
class Effect:
    """A difference measured on `n` outputs. `at` gives its interval at any confidence."""

    n: int
    at: Callable[[float], Estimate]

    @classmethod
    def of(cls, n: int, moments: Callable[[], Difference]) -> Effect:
        """Return the effect whose `moments` a query gives. It runs once, when first needed."""
        kept = cache(moments)
        return cls(n, lambda confidence: difference_interval(kept(), confidence))

    @classmethod
    def between(cls, before: Sample, after: Sample) -> Effect:
        n = (len(before.values) + len(after.values)) // 2
        return cls(n, partial(difference, before, after))

    @classmethod
    def paired(cls, before: Sample, after: Floats) -> Effect:
        return cls(len(after), partial(paired_difference, before, after))

    @property
    def estimate(self) -> float:
        return self.at(0.5).estimate


@dataclass(frozen=True)
class Instrument:
    """What is known of the judge between two rounds.

    Attributes
    ----------
    changed
        Whether its fingerprint moved; None when that is not known. `version` says it in words.
    alert
        Whether the canary raised an alert; None without a canary. `canary` says it in words.
    offset
        Today's judge less the earlier one, on the same outputs: those that `source` names.
    blind
        Why the canary cannot clear the judge even when it is quiet.
    """

    changed: bool | None = None
    version: str = "Whether its fingerprint moved is not known"
    alert: bool | None = None
    canary: str = "There is no canary"
    offset: Effect | None = None
    source: str = ""
    blind: str = ""


@dataclass(frozen=True)
class Mix:
    """A difference between two samples' kinds of output, and how far it moved the labels."""

    column: str
    shift: str
    effect: Effect


@dataclass(frozen=True)
class Facts:
    """Two rounds of labels, and the evidence on each explanation.

    Attributes
    ----------
    before, after
        The people's labels. `before` is None when there is only one sample.
    judge
        The judge's mean over each round's traffic.
    gap
        The judge less the people, in the later round.
    raters
        The re-labels less the first labels of the same outputs; `relabel` says how they went.
    mix
        How the samples differ, if they visibly do in any of the columns `compared`.
    product
        The change in the people's mean, at one mix of outputs. It is also by the same raters if
        `like_for_like`.
    seen
        The change in the judge's own mean.
    """

    units: Units
    before: Sample | None
    after: Sample
    instrument: Instrument
    judge: tuple[float, float] = (math.nan, math.nan)
    gap: Effect | None = None
    raters: Effect | None = None
    relabel: str = "No earlier output has been labelled again"
    mix: Mix | None = None
    compared: tuple[str, ...] = ()
    product: Effect | None = None
    like_for_like: bool = False
    seen: Effect | None = None

    @property
    def span(self) -> float:
        return self.units.scale[1] - self.units.scale[0]

    @property
    def people(self) -> Effect | None:
        """The change in the people's mean, as they reported it."""
        return Effect.between(self.before, self.after) if self.before else None


def went(before: Floats, after: Floats) -> str:
    """Say how a re-label went."""
    down, up = (after < before).sum(), (after > before).sum()
    return f"Of {len(after):,} earlier outputs labelled again, {down:,} went down and {up:,} up"
