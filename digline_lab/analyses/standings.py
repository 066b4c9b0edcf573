"""Several variants under one judge: their means, and the gap between each two."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations
from typing import Any

import numpy as np

from digline_lab.analyses.claims import FELL, ROSE, Cause, Claim, Doubt
from digline_lab.analyses.restater import Restater
from digline_lab.analyses.scope import Scope
from digline_lab.analyses.sentences import during
from digline_lab.analyses.split import Split
from digline_lab.analyses.split_claim import claim_of
from digline_lab.columns import Bools, Ints
from digline_lab.errors import ArgumentError, listing
from digline_lab.history.strata import (
    LOGGED_PRODUCTS,
    NONE,
    VARIANT,
    By,
    variants_as_periods,
    within_periods,
)
from digline_lab.queries.moments import moments
from digline_lab.queries.shared_items import on_shared_items
from digline_lab.results import joined
from digline_lab.stats import ranks
from digline_lab.stats.intervals import Estimate, difference_interval
from digline_lab.stats.moments import Difference

_MOST_VARIANTS = 127  # they take the place of periods, in one byte
_OTHER_ITEMS = Doubt(
    Cause.OTHER_ITEMS,
    "they did not answer the same items, and those that they share tell another story",
    "have each answer the missing items, or filter() to the shared ones",
)


@dataclass(frozen=True)
class Entrants:
    """The variants to rank, each with the period that it is taken from.

    Attributes
    ----------
    column
        The column that names them.
    period_of
        Maps each one's code in that column to its period.
    """

    whole: Scope
    column: str
    period_of: dict[int, int]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, scope: Scope, when: Any) -> Entrants:
        """Take the period `when`, or the latest that all share, or else each one's own latest."""
        column = variant_column(scope)
        if column is None:
            raise ArgumentError(
                "A leaderboard takes two variants or more. Name their column when loading: "
                'columns={"variant": "model"}.'
            )
        cube = scope.cube(column)
        names = [cube.strata.label(stratum) for stratum in range(len(cube.strata))]
        answered = np.zeros((len(names), len(scope.periods)), bool)
        answered[cube.stratum, cube.period] = True
        named = [stratum for stratum, name in enumerate(names) if name != NONE]
        latest = {stratum: int(np.flatnonzero(answered[stratum])[-1]) for stratum in named}
        shared = np.flatnonzero(answered[named].all(axis=0))

        notes = ["Outputs that name no variant are left out."] if NONE in names else []
        if when is not None:
            period = scope.find_period(when)
            chosen = {stratum: period for stratum in named if answered[stratum, period]}
            if len(chosen) < 2:
                raise ArgumentError(
                    f"Fewer than two of {listing(names)} answered in {str(when)!r}. Name another "
                    "period, or none."
                )
        elif len(shared):
            chosen = dict.fromkeys(named, int(shared[-1]))
            if later := [names[stratum] for stratum in named if latest[stratum] > shared[-1]]:
                notes.append(
                    f"This is the last period in which all answered. {joined(later)} answered "
                    "later too: name a period to rank those that it has."
                )
        else:
            chosen = latest
            notes.append("No period has every variant, so each is taken from its own latest.")
        if len(chosen) > _MOST_VARIANTS:
            raise ArgumentError(
                f"There are {len(chosen):,} variants, and a leaderboard takes {_MOST_VARIANTS}. "
                f"Choose some with filter({column}=[...])."
            )
        period_of = {int(cube.strata.keys[stratum]): period for stratum, period in chosen.items()}
        return cls(scope, column, period_of, tuple(notes))

    @cached_property
    def scope(self) -> Scope:
        """The scope whose periods are the variants."""
        readings = self.whole.readings
        regrouped = readings.kept(
            ("variants", self.column, *self.period_of.items()),
            lambda: variants_as_periods(readings, self.column, self.period_of),
        )
        return self.whole.derived(regrouped)

    @property
    def names(self) -> list[str]:
        return [variant.label for variant in self.scope.periods]

    @property
    def periods(self) -> list[str]:
        return [self.whole.periods[period].label for period in self.period_of.values()]

    @property
    def when(self) -> str:
        """`` in 2026Q3``, or nothing where they have no one date."""
        return during(self.periods[0]) if len(set(self.periods)) == 1 else ""


def variant_column(scope: Scope) -> str | None:
    """Find the column with several variants: the history's own, or one that a tool logged."""
    held = scope.readings.outputs.column_names
    for name in [VARIANT] if VARIANT in held else LOGGED_PRODUCTS:
        if name in held and sum(values != (NONE,) for values in scope.strata(name).values) > 1:
            return name
    return None


@dataclass(frozen=True)
class Gap:
    """One variant's mean less another's.

    Attributes
    ----------
    claim
        On an interval that holds for all pairs at once.
    rescore_error
        How far re-scoring every output could move the estimate.
    worst_case
        The interval, widened by the worst that unscored outputs could do.
    """

    claim: Claim
    rescore_error: Estimate
    worst_case: Estimate

    def __neg__(self) -> Gap:
        claim = replace(self.claim, change=-self.claim.change)
        return Gap(claim, -self.rescore_error, -self.worst_case)


@dataclass(frozen=True)
class _Pair(Split):
    """Two variants as `compare` splits them, from moments that one query gave for all pairs."""

    difference: Difference
    error_of: Callable[[int, float], Estimate]

    @cached_property
    def rescore_error(self) -> Estimate:
        before, after = (self.error_of(row.period, self.product_confidence) for row in self.rows)
        return after - before

    @cached_property
    def product(self) -> Estimate:
        change = difference_interval(self.difference, self.product_confidence, afresh=True)
        return change + self.rescore_error


class Standings:
    """The variants under one judge. Variants go by their positions among the entrants.

    Attributes
    ----------
    ranked
        The variants that the judge's scores can speak for.
    levels
        For each of those, where its true mean lies and where a full re-score would land.
    """

    def __init__(self, entrants: Entrants, judge: int, by: By, confidence: float) -> None:
        self.entrants, self.judge, self.confidence = entrants, judge, confidence
        self.scope = scope = entrants.scope
        strata = [name for name in within_periods(by) if name != entrants.column]
        # A judge may treat two variants differently, so none learns from another's re-scores.
        restater = Restater(scope, [judge], strata, pooled=False)
        self.rows = [restater.restate(variant, judge) for variant in range(len(scope.periods))]
        self.notes = (*(note for row in self.rows for note in row.notes), *restater.support.notes)
        self.ranked = [row.period for row in self.rows if row.restatable]
        self.pair_confidence = ranks.pair_confidence(confidence, len(self.ranked))

        scores = {variant: self.rows[variant].scores for variant in self.ranked}
        pairs = list(combinations(self.ranked, 2))
        means, differences = moments(
            list(scores.values()), [(scores[a], scores[b]) for a, b in pairs], scope.clustering
        )
        self.levels = {
            variant: self.rows[variant].intervals(mean, confidence)
            for variant, mean in zip(self.ranked, means, strict=True)
        }
        error_of = cache(lambda variant, level: self.rows[variant].error(level))
        self._gaps: dict[tuple[int, int], Gap] = {}
        for (a, b), difference in zip(pairs, differences, strict=True):
            pair = _Pair(
                scope=scope,
                restater=restater,
                strata=scope.strata(strata),
                start=self.rows[a],
                earlier=self.rows[a],
                later=self.rows[b],
                end=self.rows[b],
                confidence=self.pair_confidence,
                difference=difference,
                error_of=error_of,
            )
            gap = Gap(self._claim(pair), pair.rescore_error, pair.product_worst_case)
            self._gaps[b, a], self._gaps[a, b] = gap, -gap

    @property
    def name(self) -> str:
        return self.scope.label(self.judge)

    @property
    def direction(self) -> int:
        return self.scope.direction("A ranking")

    def gap(self, variant: int, other: int) -> Gap:
        """Return `variant` less `other`."""
        return self._gaps[variant, other]

    def surely_ahead(self, variant: int, other: int) -> bool:
        if variant == other:
            return False
        return self.gap(variant, other).claim.movement == (ROSE if self.direction > 0 else FELL)

    @cached_property
    def rank(self) -> dict[int, int]:
        """Each ranked variant's rank, the best first."""
        merit = np.array([self.direction * self.levels[v][0].estimate for v in self.ranked])
        places = zip(self.ranked, ranks.ranks(merit).tolist(), strict=True)
        return dict(sorted(places, key=lambda place: place[1]))

    @cached_property
    def rank_range(self) -> dict[int, tuple[int, int]]:
        """The best and the worst rank that each could have. The ranges hold together."""
        ahead: Bools = np.array(
            [[self.surely_ahead(a, b) for b in self.ranked] for a in self.ranked], bool
        )
        best, worst = ranks.rank_ranges(ahead)
        return {v: (int(best[at]), int(worst[at])) for at, v in enumerate(self.ranked)}

    def _claim(self, pair: _Pair) -> Claim:
        shift = self._shifts.get((pair.earlier.period, pair.later.period))
        in_full = not any(row.predictions or row.unknown for row in pair.rows)
        if in_full and shift is not None:  # on the same items, no mix of strata needs looking for
            meaning = None if self.scope.as_passes else self.scope.meaning
            claim = Claim.about(pair.product, self.scope.scale(self.judge), meaning)
        else:
            claim = claim_of(pair)
        return claim.doubted(_OTHER_ITEMS, pair.product + Estimate.exact(shift or 0.0))

    @cached_property
    def _shifts(self) -> dict[tuple[int, int], float]:
        """How each gap would move on shared items alone, where most of one side's are shared."""
        if not self.scope.readings.items_recur:
            return {}
        rows, scope = on_shared_items(self.scope.readings), self.scope
        spans = np.array([np.ptp(scope.scale(judge)) for judge in range(len(scope.judges))])
        shift = rows["shift"] / spans[rows["judge"]] * spans[self.judge]
        mostly: Ints = np.flatnonzero(2 * rows["items"] >= rows["fewest"])
        return {(int(rows["earlier"][i]), int(rows["later"][i])): float(shift[i]) for i in mostly}
