"""Rounds of labelling: their order, each one's own sample, and the traffic behind it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from digline_lab.analyses.people.facts import Effect
from digline_lab.analyses.people.labels import Labels, Reviews
from digline_lab.analyses.people.traffic import RoundTraffic
from digline_lab.columns import NEVER, Bools, Floats, Ints
from digline_lab.errors import ArgumentError, listing
from digline_lab.periods import DAY, Calendar, natural
from digline_lab.queries.cube import Strata
from digline_lab.queries.traffic import Window
from digline_lab.stats.groups import number
from digline_lab.stats.moments import Difference
from digline_lab.stats.representation import evenness, sampling_weights
from digline_lab.stats.samples import Sample

_PAUSE = 4 * DAY  # without a round column, a longer pause in the labelling ends a round
_LONGEST = 45 * DAY  # and labelling that goes on for longer is cut into months
_VISIBLE = 0.001  # the chance that a random sample is called uneven
_AGAIN = re.compile(r"re.?label", re.IGNORECASE)
_NEW = 0.2  # with a smaller share of later outputs, a round samples no new dates


@dataclass(frozen=True, eq=False)
class Round:
    """One round's labels.

    Attributes
    ----------
    fresh
        The labels of its own sample. The rest are of earlier rounds' outputs, or of their dates.
    """

    reviews: Reviews
    name: str
    labels: Labels
    fresh: Labels

    @cached_property
    def outputs(self) -> Ints:
        return self.fresh.pooled()[0]

    @cached_property
    def values(self) -> Floats:
        return self.fresh.pooled()[1]

    @cached_property
    def judged(self) -> Floats:
        """The routine judge's score of each output."""
        return self.reviews.outputs.reported[self.outputs]

    @cached_property
    def weights(self) -> Floats:
        """Undo recorded quotas, and a visible preference for the judge's passes or failures.

        Any other unevenness is left in: it is a finding, the sample's mix.
        """
        reviews, weights = self.reviews, np.ones(len(self.outputs))
        scored = self.traffic.holds(self.outputs)
        if not scored.any():
            return weights
        designs = [reviews.designs[code] for code in np.unique(self.fresh.design) if code >= 0]
        strata = reviews.scope.strata([name for design in designs if design for name in design.by])
        picked = all(map(self._picked_by_score, [strata, *reviews.searched(None)]))
        size, cell = self.traffic.counts(strata)[0].ravel(), self._cells(strata)
        stratum, high = np.divmod(np.arange(len(size)), 2)
        taken = np.bincount(cell, minlength=len(size))
        stands_for = sampling_weights(size, taken, [stratum, high * picked])[cell]
        if np.ptp(stands_for):
            weights[scored] = stands_for / stands_for.mean()
        return weights

    def _cells(self, strata: Strata) -> Ints:
        """Place the outputs that are part of the traffic in its flattened counts."""
        scored = self.traffic.holds(self.outputs)
        stratum = self.reviews.outputs.stratum(strata)[self.outputs[scored]]
        return 2 * stratum + self.traffic.is_high(self.judged[scored])

    def _picked_by_score(self, strata: Strata) -> bool:
        """Whether the sample has more or fewer high scores than the rest of its strata."""
        size = self.traffic.counts(strata)[0].ravel()
        stratum, high = np.divmod(np.arange(len(size)), 2)
        taken = np.bincount(self._cells(strata), minlength=len(size))
        return evenness(size, taken, level=high, group=stratum) < _VISIBLE

    @property
    def evenly_spread(self) -> bool:
        """Whether the sample covers its traffic's dates evenly, by Kolmogorov's test."""
        if self.span[0] == NEVER:
            return True
        distance = self.traffic.distance_in_time(self.outputs)
        return special.kolmogorov(distance * len(self.outputs) ** 0.5) > _VISIBLE

    @property
    def sample(self) -> Sample:
        return self.reviews.outputs.sample(self.outputs, self.values, self.weights)

    @cached_property
    def gap(self) -> Effect | None:
        """The judge less the people: on the same outputs if it scored them, else on the traffic."""
        if (at := ~np.isnan(self.judged)).any():
            people = self.reviews.outputs.sample(
                self.outputs[at], self.values[at], self.weights[at]
            )
            return Effect.paired(people, self.judged[at])
        if not self.traffic.n:
            return None
        n = (len(self.outputs) + self.traffic.n) // 2
        return Effect.of(n, lambda: Difference(self.sample.moments, self.traffic.moments()))

    @property
    def ended(self) -> int:
        """When its labelling ended, or failing that its sample; NEVER where neither is known."""
        at = int(self.labels.at.max())
        return self.span[1] if at == NEVER and len(self.outputs) else at

    @property
    def raters(self) -> list[str]:
        return [self.reviews.raters[r] for r in np.unique(self.labels.rater)]

    @cached_property
    def span(self) -> tuple[int, int]:
        """When its first and last output were produced; NEVER where that is not known."""
        when = self.reviews.outputs.dated_at[self.outputs]
        return (int(when.min()), int(when.max())) if when.max() != NEVER else (NEVER, NEVER)

    @cached_property
    def traffic(self) -> RoundTraffic:
        """What the sample stands for: the scored outputs of its days, or else of its periods."""
        if self.span[0] != NEVER:
            return RoundTraffic(self.reviews, Window(span=self.span))
        scope = self.reviews.scope
        sampled = np.unique(self.reviews.outputs.history_period[self.outputs])
        labels = {scope.history.dating[1][period].label for period in sampled if period >= 0}
        periods = [i for i, period in enumerate(scope.periods) if period.label in labels]
        return RoundTraffic(self.reviews, Window(periods=tuple(periods)))

    def moment(self, at: int) -> pd.Timestamp:
        zone = self.reviews.scope.calendar.tz
        return pd.NaT if at == NEVER else pd.Timestamp(at, unit="us", tz="UTC").tz_convert(zone)


def rounds(reviews: Reviews) -> list[Round]:
    """Return the rounds, earliest first."""
    code, names = _assigned(reviews)
    labels, seen = replace(reviews.labels, round=code), np.zeros(0, int)
    found: list[Round] = []
    for r in _ordered(reviews, labels, names):
        own = labels.where(code == r)
        unseen = own.where(~np.isin(own.output, seen))
        samples = [one for one in found if len(one.outputs)]
        later = _later(unseen, samples[-1]) if samples else np.ones(len(own.output), bool)
        if later.sum() >= _NEW * len(later):
            found.append(Round(reviews, names[r], own, unseen.where(later)))
        elif _extends(own, samples):
            # More labels of the same dates, as triage asks for, join the round that they extend.
            last = samples[-1]
            fresh = Labels.joined([last.fresh, unseen.where(_later(unseen, samples[-2]))])
            merged = replace(last, labels=Labels.joined([last.labels, own]), fresh=fresh)
            found[found.index(last)] = merged
        else:
            found.append(Round(reviews, names[r], own, unseen))
        seen = np.union1d(seen, own.output)
    if (labels.at == NEVER).any():  # a re-label has no date of its own, and serves the latest round
        found.sort(key=lambda one: not len(one.outputs))
    return found


def _extends(labels: Labels, samples: list[Round]) -> bool:
    """Whether labels of no new dates are by the raters of a round that did move on in time."""
    if len(samples) < 2 or not _later(samples[-1].fresh, samples[-2]).all():
        return False
    return bool(np.isin(labels.rater, samples[-1].labels.rater).any())


def _later(labels: Labels, earlier: Round) -> Bools:
    """Mark the labels of outputs that are known to be later than a round's sample."""
    produced = earlier.reviews.outputs.dated_at[labels.output]
    if earlier.span[1] == NEVER:
        period = earlier.reviews.outputs.history_period
        return period[labels.output] > period[earlier.outputs].max()
    start, end = earlier.span
    if (produced <= end).any():  # drawn from the same days, they may just outlast its sample
        end += 5 * (end - start) // max(len(earlier.outputs), 20)
    return produced > end


def find_round(found: list[Round], wanted: object) -> Round:
    for one in found:
        if one.name == str(wanted):
            return one
    raise ArgumentError(
        f"No round is called {str(wanted)!r}. There are {listing(one.name for one in found)}."
    )


def latest(found: list[Round]) -> Labels:
    """Each rater's last word on each output. Repeats within a round are averaged."""
    labels = Labels.joined([one.labels for one in found])
    turn = np.repeat(np.arange(len(found)), [len(one.labels.output) for one in found])
    entry, first = number(labels.output, labels.rater)
    last = np.zeros(len(first), int)
    np.maximum.at(last, entry, turn)
    final = turn == last[entry]
    value = np.bincount(entry[final], labels.value[final]) / np.bincount(entry[final])
    return replace(labels.where(first), value=value)


def _assigned(reviews: Reviews) -> tuple[Ints, list[str]]:
    """Give a round to the labels that state none: by when they were given, else by period."""
    labels = reviews.labels
    code, open_ = labels.round.astype(int), labels.round < 0
    at, calendar = labels.at[open_], reviews.scope.calendar
    if not open_.any():
        return code, reviews.rounds
    if at.max() == NEVER:
        period, periods = reviews.outputs.history_period, reviews.scope.history.dating[1]
        found, names = period[labels.output[open_]], [p.label for p in periods] + ["undated"]
        found = found % len(names)
    else:
        times = np.unique(at)
        pauses = np.flatnonzero(np.diff(times) > _PAUSE)
        starts, ends = times[[0, *(pauses + 1)]], times[[*pauses, -1]]
        found = np.searchsorted(starts, at, side="right") - 1
        endless = (ends - starts).max() > _LONGEST
        found, periods = Calendar("M" if endless else "D", calendar.tz).place(
            at if endless else starts[found]
        )
        names = [p.label for p in periods]
    code[open_] = found + len(reviews.rounds)
    return code, [*reviews.rounds, *names]


def _ordered(reviews: Reviews, labels: Labels, names: list[str]) -> list[int]:
    """Order rounds by the day of labelling, then by the numbers in like names, then by outputs."""
    used, first = np.unique(labels.round, return_index=True)
    own = [labels.where(labels.round == r) for r in used]
    given = [np.median(one.at) if labels.at.max() != NEVER else 0 for one in own]
    days = [at // DAY for at in given]
    keys: list[tuple[Any, ...]] = list(zip(days, (natural(names[r]) for r in used), strict=True))
    if len(set(days)) < len(days) and len({re.sub(r"[0-9]+", "#", names[r]) for r in used}) > 1:
        age = reviews.outputs.dated_at
        age = reviews.outputs.history_period if age[labels.output].max() == NEVER else age
        # Of two rounds on the same outputs, the re-label is by those who went on to newer ones.
        keys = [
            (
                days[i],
                _reach(one, own, age),
                given[i],
                bool(_AGAIN.search(names[used[i]])),
                age[labels.output[np.isin(labels.rater, one.rater)]].max(),
                -len(np.unique(one.output)) * any(_within(one, o) or _within(o, one) for o in own),
                first[i],
            )
            for i, one in enumerate(own)
        ]
    return [int(used[i]) for i in sorted(range(len(used)), key=keys.__getitem__)]


def _within(part: Labels, whole: Labels) -> bool:
    return part is not whole and bool(np.isin(part.output, whole.output).all())


def _reach(one: Labels, every: list[Labels], age: Ints) -> int:
    """A round's newest output, or that of the round of which it labels a part again."""
    newest = age[one.output].max()
    wholes = [age[other.output] for other in every if _within(one, other)]
    return int(max([newest, *(w.max() for w in wholes if (w > newest).mean() < _NEW)]))
