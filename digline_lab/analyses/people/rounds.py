"""Rounds of labelling: their order, the outputs that each saw first, and the traffic behind them."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from digline_lab import columns
from digline_lab.analyses.people.labels import Labels, Reviews
from digline_lab.columns import NEVER, Floats, Ints
from digline_lab.errors import ArgumentError, listing
from digline_lab.periods import DAY, Calendar, dates, natural
from digline_lab.stats.intervals import Sample

_PAUSE = 4 * DAY  # without a round column, a longer pause in the labelling ends a round
_LONGEST = 45 * DAY  # and labelling that goes on for longer is cut into months
_NOTICEABLE = 0.05  # a judge with a smaller share of the outputs was only being tried out


@dataclass(frozen=True)
class Round:
    """One round's labels.

    Attributes
    ----------
    fresh
        Its labels of outputs that no earlier round labelled. The rest are re-labels.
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
    def positions(self) -> Ints:
        return self.reviews.position[self.outputs]

    @cached_property
    def judged(self) -> Floats:
        """The routine judge's score of each output."""
        return self.reviews.reported[self.positions]

    @cached_property
    def weights(self) -> Floats:
        weights = self.reviews.weights(self.reviews.with_people(self.fresh))
        return np.append(weights, 1.0)[self.positions]

    @property
    def sample(self) -> Sample:
        return self.reviews.sample(self.outputs, self.values, self.weights)

    @property
    def raters(self) -> list[str]:
        return [self.reviews.raters[r] for r in np.unique(self.labels.rater)]

    @cached_property
    def span(self) -> tuple[int, int]:
        """When its first and last output were produced; NEVER where that is not known."""
        when = dates(self.reviews.panel.outputs)[self.outputs]
        return (int(when.min()), int(when.max())) if when.max() != NEVER else (NEVER, NEVER)

    @cached_property
    def traffic(self) -> Ints:
        """The scored positions that the sample stands for: those of its days, or its periods."""
        panel, own = self.reviews.panel, self.positions[self.positions >= 0]
        if self.span[0] != NEVER:
            when = dates(panel.outputs)[panel.output]
            inside = (when >= self.span[0]) & (when <= self.span[1])
        else:
            held = np.bincount(panel.period_of(own), minlength=len(panel.periods)) > 0
            inside = np.repeat(held, np.diff(panel.starts))
        return np.flatnonzero(inside & ~np.isnan(panel.value))

    def judges(self, positions: Ints | None = None) -> list[int]:
        """The versions that routinely scored its traffic, the one that scored most first."""
        scored = np.bincount(
            self.reviews.panel.judge[self.traffic if positions is None else positions]
        )
        order = np.argsort(-scored, kind="stable")
        return [int(j) for j in order if scored[j] >= max(_NOTICEABLE * scored.sum(), 1)]

    def moment(self, at: int) -> pd.Timestamp:
        zone = self.reviews.panel.calendar.tz
        return pd.NaT if at == NEVER else pd.Timestamp(at, unit="us", tz="UTC").tz_convert(zone)


def rounds(reviews: Reviews) -> list[Round]:
    """Return the rounds, earliest first."""
    code, names = _assigned(reviews)
    labels, seen, found = replace(reviews.labels, round=code), np.zeros(0, int), []
    for r in _ordered(reviews, labels, names):
        own = labels.where(code == r)
        found.append(Round(reviews, names[r], own, own.where(~np.isin(own.output, seen))))
        seen = np.union1d(seen, own.output)
    if (labels.at == NEVER).any():  # a re-label has no date of its own, and serves the latest round
        found.sort(key=lambda one: not len(one.outputs))
    return found


def find_round(found: list[Round], wanted: object) -> Round:
    for one in found:
        if one.name == str(wanted):
            return one
    raise ArgumentError(
        f"No round is called {str(wanted)!r}. There are {listing(one.name for one in found)}."
    )


def latest(found: list[Round]) -> Labels:
    """Each rater's last word on each output. Repeats within a round are averaged."""
    parts = zip(*(vars(one.labels).values() for one in found), strict=True)
    labels = Labels(*map(np.concatenate, parts))
    turn = np.repeat(np.arange(len(found)), [len(one.labels.output) for one in found])
    entry, first = columns.group(labels.output, labels.rater)
    last = np.zeros(len(first), int)
    np.maximum.at(last, entry, turn)
    final = turn == last[entry]
    value = np.bincount(entry[final], labels.value[final]) / np.bincount(entry[final])
    return replace(labels.where(first), value=value)


def _assigned(reviews: Reviews) -> tuple[Ints, list[str]]:
    """Give a round to the labels that state none: by when they were given, else by period."""
    labels, panel = reviews.labels, reviews.panel
    code, open_ = labels.round.astype(int), labels.round < 0
    at, calendar = labels.at[open_], panel.calendar
    if not open_.any():
        return code, reviews.rounds
    if at.max() == NEVER:
        period, periods = reviews.history.dating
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
    """Order by when the labels were given, the newest output, a number in the name, the rows."""
    used, first = np.unique(labels.round, return_index=True)
    timed = labels.at.max() != NEVER
    numbered = [re.sub(r"[0-9]+", "#", names[r]) for r in used]
    alike = len(set(numbered)) == 1
    produced, period = dates(reviews.panel.outputs), reviews.history.dating[0]

    def key(i: int) -> tuple[object, ...]:
        own = labels.round == used[i]
        outputs, name = labels.output[own], natural(names[used[i]])
        given = np.median(labels.at[own]) // DAY if timed else 0
        if alike:
            return given, name
        return given, period[outputs].max(), produced[outputs].max() // DAY, first[i]

    return [int(used[i]) for i in sorted(range(len(used)), key=key)]
