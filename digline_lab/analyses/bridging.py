"""Put a period's outputs on one judge's scale, or say why the data cannot."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from digline_lab import columns
from digline_lab.analyses.common import worst_case
from digline_lab.analyses.routes import Route, routes
from digline_lab.analyses.selection import Selection, selection
from digline_lab.columns import Bools, Floats, Ints
from digline_lab.history import History
from digline_lab.history.panel import Panel
from digline_lab.history.strata import By
from digline_lab.results import joined
from digline_lab.stats.bridge import Cells
from digline_lab.stats.intervals import UNKNOWN, Estimate, Sample, dot, mean_interval

MEASURED, RESCORED, ESTIMATED, NOT_RESTATABLE = (
    "measured",
    "re-scored",
    "estimated",
    "not restatable",
)
# Outputs unlike any that were re-scored may make up this share of a period. They are bounded by
# the ends of the scale, which costs little width; a larger share makes it not restatable.
_TOLERATED = 0.05


@dataclass(frozen=True)
class _Guess:
    """Outputs of one routine judge whose values are predictions along a route.

    `at` indexes the outputs being restated, and `entry` gives each one's place in `cells`.
    """

    route: Route
    at: Ints
    cells: Cells
    entry: Ints
    blind: Bools  # per cell: like no re-scored output
    carried: Ints  # outputs that the next judge of a chain did score


@dataclass(frozen=True)
class Restated:
    """Some outputs of one period, on the scale of judge `to`.

    Attributes
    ----------
    values
        `to`'s score where it gave one, else a prediction; NaN when unscored.
    variance
        How far each output's real score may lie from its value; None when nothing is predicted.
    rescored
        How many of the outputs `to` scored after another judge.
    doubt
        The share of the outputs that are unscored, or stood for by re-scores that failed.
    """

    panel: Panel
    to: int
    period: int
    positions: Ints
    values: Floats
    basis: str
    rescored: int = 0
    unscored: int = 0
    doubt: float = 0.0
    reason: str = ""
    notes: tuple[str, ...] = ()
    variance: Floats | None = None
    guesses: list[_Guess] = field(default_factory=list)

    @cached_property
    def scored(self) -> Bools:
        return ~np.isnan(self.values)

    def part(self, at: Ints) -> Restated:
        """Return some of the outputs, by their sorted indices in `positions`."""
        guesses = []
        for guess in self.guesses if len(at) else ():
            place, mine = _among(guess.at, at)
            carried = _among(guess.carried, at)[1]
            guesses.append(replace(guess, at=mine, entry=guess.entry[place], carried=carried))
        variance = None if self.variance is None else self.variance[at]
        positions, values = self.positions[at], self.values[at]
        return replace(self, positions=positions, values=values, variance=variance, guesses=guesses)

    def sample(self, weights: Floats | None = None) -> Sample:
        """The outputs as a sample of traffic. Predictions for one item err together."""
        sample = self.panel.sample(self.to, self.positions, self.values)
        if self.variance is None or not len(sample.values):
            return sample
        spread = np.sqrt(self.variance[self.scored])
        spread *= sample.shares() if weights is None else weights
        if sample.clusters is not None:
            spread = np.bincount(columns.group(sample.clusters)[0], spread)
        return replace(sample, hidden=dot(spread, spread))

    def error(self, confidence: float, weights: Floats | None = None) -> Estimate:
        """How far re-scoring everything could move the mean, or a weighted sum of the scored."""
        total = Estimate.exact(0.0)
        if not self.guesses:
            return total
        scored = self.scored
        weight = np.zeros(len(scored))
        weight[scored] = 1 / np.count_nonzero(scored) if weights is None else weights
        below = above = 0.0
        for guess in self.guesses:
            cells, route = guess.cells, guess.route
            summed = np.bincount(guess.entry, weight[guess.at], len(cells.size))
            if (used := summed != 0).any():
                size = columns.tally(guess.entry, len(cells.size)).astype(float)
                chosen = Cells(
                    cells.period[used],
                    cells.stratum[used],
                    cells.band[used],
                    cells.old[used],
                    size[used],
                )
                total += route.bridge.error(chosen, summed[used], confidence)
            if route.onward:
                at = np.concatenate([guess.at, guess.carried])
                stratum, count = route.grid.strata.code[self.positions[at]], len(route.grid.strata)
                sizes = np.bincount(stratum, minlength=count).astype(float)
                shares = np.bincount(stratum, weight[at], count).astype(float)
                total += route.onward_error(self.period, sizes, shares, confidence)
            if guess.blind.any():
                at = guess.at[guess.blind[guess.entry]]
                ends = weight[at] * (np.array(self.panel.scale(self.to))[:, None] - self.values[at])
                below, above = below + ends.min(axis=0).sum(), above + ends.max(axis=0).sum()
        return Estimate(0.0, total.low + float(below), total.high + float(above))

    def intervals(self, confidence: float) -> tuple[Estimate, Estimate]:
        """Where the period's true quality lies, and where a full re-score would land."""
        if self.basis == NOT_RESTATABLE:
            return UNKNOWN, UNKNOWN
        traffic, error = mean_interval(self.sample(), confidence), self.error(confidence)
        scale = self.panel.scale(self.to)
        return (traffic + error).clip(*scale), (Estimate.exact(traffic.estimate) + error).clip(
            *scale
        )

    def worst_case(self, mean: float) -> Estimate:
        return worst_case(mean, self.doubt, self.panel.scale(self.to))


def _among(held: Ints, wanted: Ints) -> tuple[Ints, Ints]:
    """Return the indices, in each of two sorted arrays, of the values that they share."""
    place = np.searchsorted(held, wanted)
    found = np.flatnonzero(place < len(held))
    found = found[held[place[found]] == wanted[found]]
    return place[found], found


class Restater:
    """Restates the periods of a panel onto one judge."""

    def __init__(self, history: History, panel: Panel, to: int, by: By) -> None:
        self.panel, self.to = panel, to
        # Besides `to`, only a judge that scored routinely can be a link of a chain.
        links = set(np.flatnonzero(columns.tally(panel.others.judge)).tolist())
        links &= {to, *np.flatnonzero(panel.coverage.any(axis=0)).tolist()}
        self.selection: Selection = selection(history, panel, tuple(sorted(links)), by)
        self.grid = self.selection.grid

    def restate(self, period: int, judge: int | None = None) -> Restated:
        """Restate a period's outputs, or those that one judge scored routinely."""
        panel, to = self.panel, self.to
        positions = panel.positions(period, judge)
        values, asked = panel.scores(to, positions)
        routine, scored = panel.judge[positions], ~np.isnan(values)
        own = routine == to
        base = Restated(
            panel, to, period, positions, values, MEASURED if own.all() else RESCORED,
            rescored=int(np.count_nonzero(scored & ~own)),
        )  # fmt: skip
        guesses, notes, doubt = [], [], 0.0
        if not asked.all():
            open_ = ~scored & ~own & ~np.isnan(panel.value[positions])
            variance = np.zeros(len(positions))
            for old in np.flatnonzero(columns.tally(routine[open_ & ~asked])).tolist():
                at = np.flatnonzero(open_ & (routine == old))
                guess, words = self._guess(old, period, positions, at)
                if guess is None:
                    return self._refused(base, words[0])
                route = guess.route
                mean, spread = route.predict(guess.cells)
                values[guess.at] = columns.pick(mean, guess.entry)
                variance[guess.at] = columns.pick(spread, guess.entry)
                pair = np.searchsorted(route.paired.position, positions[guess.carried])
                values[guess.carried], variance[guess.carried] = (c[pair] for c in route.carried)
                doubt += self._stood_for(route, period)
                guesses.append(guess)
                notes += words
        missing = np.isnan(values)
        if missing.all():
            return self._refused(base, f"{panel.label(to)} gave none of its outputs a score")
        if guesses:
            base = replace(base, basis=ESTIMATED, variance=variance, guesses=guesses)
        return replace(
            base,
            unscored=int(np.count_nonzero(missing | (asked & ~scored))),
            doubt=min((np.count_nonzero(missing) + doubt) / len(positions), 1.0),
            notes=tuple(notes),
        )

    def _refused(self, base: Restated, reason: str) -> Restated:
        nothing = np.full(len(base.values), np.nan)
        return replace(base, values=nothing, basis=NOT_RESTATABLE, reason=reason)

    def _stood_for(self, route: Route, period: int) -> float:
        """How many outputs of the period the re-scores that failed were drawn to represent."""
        second = self.panel.second(route.judges[1])
        if not np.isnan(second.value).any():
            return 0.0
        grid = self.grid
        theirs = (grid.period == period) & (grid.judge == route.judges[0])
        size, asked, failed = (
            np.bincount(grid.stratum[theirs], counts[theirs])
            for counts in (
                grid.size,
                grid.count(second.position),
                grid.count(second.position[np.isnan(second.value)]),
            )
        )
        return float((size * failed / np.maximum(asked, 1)).sum())

    def _guess(
        self, old: int, period: int, positions: Ints, at: Ints
    ) -> tuple[_Guess | None, list[str]]:
        """Choose a route for some outputs. Returns it with notes, or else the reason for none."""
        found = routes(self.grid, old, self.to)
        reasons = []
        # Re-scores of the period's own outputs come before borrowing, and direct before chained.
        for route in sorted(found, key=lambda r: not r.sampled[period].any()):
            unseen, carried = at, at[:0]
            if route.onward:
                linked = np.isin(positions[at], route.paired.position)
                unseen, carried = at[~linked], at[linked]
            rest = self.panel.judge[positions] == old
            rest[unseen] = False
            known = positions[rest]
            cells, place = self.grid.cells_without(
                period, old, known[~np.isnan(self.panel.value[known])]
            )
            entry = columns.pick(place, self.grid.cell[positions][unseen])
            blind, notes, reason = self._support(route, period, cells, len(positions))
            if not reason:
                return _Guess(route, unseen, cells, entry, blind, carried), notes
            reasons.append(reason)
        old_name, new_name = self.panel.label(old), self.panel.label(self.to)
        return None, reasons or [f"{new_name} has re-scored none of {old_name}'s outputs"]

    def _support(
        self, route: Route, period: int, cells: Cells, total: int
    ) -> tuple[Bools, list[str], str]:
        """Decide which cells the re-scored outputs can speak for."""
        panel, strata = self.panel, self.grid.strata
        name, notes = panel.periods[period].label, []
        here, anywhere = route.sampled[period], route.sampled.sum(axis=0) > 0
        elsewhere = ~here[cells.stratum] & anywhere[cells.stratum]
        stable = elsewhere.any() and route.stability == "stable"
        blind = ~(anywhere if stable else here)[cells.stratum]
        why_not = {"unstable": "offsets differ between periods"}.get(
            route.stability if elsewhere.any() else "", "offsets are not shown to be stable"
        )
        if not here.any() and not stable:
            old, new = map(panel.label, route.judges[:2])
            return blind, [], f"{new} re-scored none of {old}'s outputs there, and {why_not}"
        for link in route.links[1:]:
            if link.stability == "unstable":
                names = " and ".join(map(panel.label, link.judges[:2]))
                return blind, [], f"the offsets between {names} differ between periods"
            lacking = np.setdiff1d(
                [*np.flatnonzero(here), *cells.stratum], link.sampled.nonzero()[1]
            )
            if len(lacking):
                judge = panel.label(link.judges[1])
                return blind, [], f"{judge} re-scored nothing in {self._named(lacking)}"
        what = self._named(cells.stratum[blind])
        if self.selection.hand_picked_scores and not blind.any():
            picked = self.grid.band[self.grid.cell[route.paired.position]]
            blind, what = ~np.isin(cells.band, picked), "some ranges of the old score"
        share = cells.size[blind].sum() / total
        if share > _TOLERATED:
            cause = f", and {why_not}" if (blind & elsewhere).any() else ""
            return blind, [], f"nothing was re-scored in {what} ({share:.0%} of its outputs){cause}"
        if blind.any():
            notes.append(
                f"{name}: nothing was re-scored in {what} ({share:.1%} of its outputs); the "
                "interval allows them any score."
            )
        if stable:
            part = (
                f" for {self._named(cells.stratum[elsewhere])}"
                if here.any() and strata.names
                else ""
            )
            notes.append(f"{name} borrows offsets{part} from other periods, where they are stable.")
        if route.onward:
            chain = " to ".join(map(panel.label, route.judges))
            notes.append(
                f"{name} is restated along a chain, {chain}. Its interval carries every link's "
                "error, and assumes that the later links hold for it."
            )
        return blind, notes, ""

    def _named(self, strata: Ints) -> str:
        return joined([repr(self.grid.strata.label(s)) for s in np.unique(strata)], 4)
