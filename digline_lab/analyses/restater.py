"""Put a period's outputs on one judge's scale, or say why the data cannot."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from digline_lab.analyses.restated import (
    ESTIMATED,
    MEASURED,
    NOT_RESTATABLE,
    RESCORED,
    Prediction,
    Restated,
)
from digline_lab.analyses.routes import Route, describe, paths
from digline_lab.analyses.scope import Scope
from digline_lab.analyses.support import support
from digline_lab.columns import Bools, Ints
from digline_lab.history.readings import UNSCORED
from digline_lab.history.strata import By
from digline_lab.queries.moments import Scores
from digline_lab.results import joined
from digline_lab.stats.cells import Cells
from digline_lab.stats.representation import sampling_weights

# Outputs unlike any that were re-scored may make up this share of a period. They are bounded by
# the ends of the scale, which costs little width; a larger share makes it not restatable.
_TOLERATED = 0.05


@dataclass(frozen=True)
class _Refusal:
    reason: str


class Restater:
    """Restates the periods of a scope onto any of the judges `targets`.

    Parameters
    ----------
    pooled
        Whether periods may learn from each other's re-scores.
    """

    def __init__(
        self, scope: Scope, targets: Iterable[int], by: By, *, pooled: bool = True
    ) -> None:
        self.scope, self.pooled = scope, pooled
        whole = scope.cube()
        # Besides a target, only a judge that scored routinely can be a link of a chain.
        links = set(whole.judge[~whole.routine].tolist()) & {*targets, *scope.routine_judges}
        self.support = support(scope, tuple(sorted(links)), by)
        self.cube = self.support.cube

    def restate(self, period: int, to: int, judge: int | None = None) -> Restated:
        """Restate a period's outputs, or those that one judge scored routinely."""
        cube, cells = self.cube, self.cube.in_period(period)
        if judge is not None:
            cells = cells[cube.routine_judge[cells] == judge]
        outputs = cells[cube.routine[cells]]
        own = cube.routine_judge[outputs] == to
        asked, scored = cube.asked(to)[outputs], cube.scored_by(to)[outputs]
        measured = Restated(
            period=period,
            to=to,
            scores=self.scope.scores(cube, cells[cube.judge[cells] == to], to),
            basis=MEASURED if own.all() else RESCORED,
            outputs=int(cube.n[outputs].sum()),
            rescored=int(cube.n[outputs[scored & ~own]].sum()),
        )

        predictable = ~scored & ~own & cube.scored[outputs]
        olds = np.unique(cube.routine_judge[outputs[predictable & ~asked]]).tolist()
        total, predictions, notes = float(cube.weight[outputs].sum()), [], []
        for old in olds:
            chosen = self._predict(period, old, to, cells, total)
            if isinstance(chosen, _Refusal):
                return _refused(measured, chosen.reason)
            predictions.append(chosen[0])
            notes += chosen[1]
        missing = ~scored & ~(predictable & np.isin(cube.routine_judge[outputs], olds))
        if missing.all():
            return _refused(measured, f"{self.scope.label(to)} gave none of its outputs a score")

        unknown = cube.weight[outputs[missing]].sum()
        unknown += sum(self._stood_for(one.route, cells) for one in predictions)
        restated = replace(
            measured,
            unscored=int(cube.n[outputs[missing | (asked & ~scored)]].sum()),
            unknown=min(float(unknown) / total, 1.0),
            notes=tuple(notes),
        )
        if not predictions:
            return restated
        scores = self._with_predictions(measured.scores, predictions, outputs)
        return replace(restated, scores=scores, basis=ESTIMATED, predictions=tuple(predictions))

    def routes(self, old: int, to: int, period: int | None = None) -> list[Route]:
        """Return the routes between two judges, the shortest first."""
        alone = None if self.pooled else period
        routes = [Route.along(self.scope, self.cube, p, alone) for p in paths(self.cube, old, to)]
        return [route for route in routes if len(route.pairs.n)]

    def _predict(
        self, period: int, old: int, to: int, cells: Ints, total: float
    ) -> tuple[Prediction, list[str]] | _Refusal:
        """Choose a route for one routine judge's outputs among `cells`. Returns it with notes."""
        cube, refusals = self.cube, []
        cells = cells[(cube.routine_judge[cells] == old) & (cube.routine_band[cells] != UNSCORED)]
        cells = cells[~cube.scored_by(to)[cells]]
        routes = self.routes(old, to, period)
        # Re-scores of the period's own outputs come before borrowing, and direct before chained.
        for route in sorted(routes, key=lambda route: not route.sampled[period].any()):
            following = route.judges[1]
            unseen = cells[cube.routine[cells] & ~cube.scored_by(following)[cells]]
            carried = cells[(cube.judge[cells] == following) & cube.scored[cells]]
            described, place = describe(cube, unseen)
            reach = self._reach(route, period, described, total)
            if not isinstance(reach, _Refusal):
                blind, notes = reach
                mean, variance = route.predict(described)
                prediction = Prediction(
                    route=route,
                    unseen=unseen,
                    carried=carried,
                    cells=described,
                    place=place,
                    mean=mean,
                    variance=variance,
                    blind=blind,
                )
                return prediction, notes
            refusals.append(reach)
        old_name, new_name = self.scope.label(old), self.scope.label(to)
        unbridged = _Refusal(f"{new_name} has re-scored none of {old_name}'s outputs")
        return refusals[0] if refusals else unbridged

    def _reach(
        self, route: Route, period: int, cells: Cells, total: float
    ) -> tuple[Bools, list[str]] | _Refusal:
        """Mark the cells that the re-scored outputs cannot speak for, unless those are too many."""
        scope, name = self.scope, self.scope.periods[period].label
        here, anywhere = route.sampled[period], route.sampled_anywhere
        elsewhere = ~here[cells.stratum] & anywhere[cells.stratum]
        borrows = elsewhere.any() and route.stability == "stable"
        blind = ~(anywhere if borrows else here)[cells.stratum]
        why_not = "offsets are not shown to be stable"
        if elsewhere.any() and route.stability == "unstable":
            why_not = "offsets differ between periods"
        if not here.any() and not borrows:
            old, new = map(scope.label, route.judges[:2])
            return _Refusal(f"{new} re-scored none of {old}'s outputs there, and {why_not}")
        if broken := self._broken_link(route, [*np.flatnonzero(here), *cells.stratum]):
            return broken

        what = self._named(cells.stratum[blind])
        if self.support.hand_picked_scores and not blind.any():
            picked = self.cube.traffic.band[route.pairs.home]
            blind, what = ~np.isin(cells.band, picked), "some ranges of the old score"
        share, notes = cells.weight[blind].sum() / total, []
        if share > _TOLERATED:
            cause = f", and {why_not}" if (blind & elsewhere).any() else ""
            return _Refusal(f"nothing was re-scored in {what} ({share:.0%} of its outputs){cause}")
        if blind.any():
            notes.append(
                f"{name}: nothing was re-scored in {what} ({share:.1%} of its outputs); the "
                "interval allows them any score."
            )
        if borrows:
            in_part = here.any() and self.cube.strata.names
            part = f" for {self._named(cells.stratum[elsewhere])}" if in_part else ""
            notes.append(f"{name} borrows offsets{part} from other periods, where they are stable.")
        if route.onward:
            chain = " to ".join(map(scope.label, route.judges))
            notes.append(
                f"{name} is restated along a chain, {chain}. Its interval carries every link's "
                "error, and assumes that the later links hold for it."
            )
        return blind, notes

    def _broken_link(self, route: Route, strata: list[int]) -> _Refusal | None:
        """Refuse a chain of which a later link is unstable, or lacks one of some strata."""
        for link in route.links[1:]:
            old, new = map(self.scope.label, link.judges[:2])
            if link.stability == "unstable":
                return _Refusal(f"the offsets between {old} and {new} differ between periods")
            if len(lacking := np.setdiff1d(strata, link.sampled.nonzero()[1])):
                return _Refusal(f"{new} re-scored nothing in {self._named(lacking)}")
        return None

    def _stood_for(self, route: Route, cells: Ints) -> float:
        """Return the weight of the outputs that failed re-scores were drawn to represent."""
        cube = self.cube
        cells = cells[cube.routine_judge[cells] == route.judges[0]]
        asked = cube.judge[cells] == route.judges[1]
        if not (failed := asked & ~cube.scored[cells]).any():
            return 0.0
        weight = cube.weight[cells]
        each = sampling_weights(weight * cube.routine[cells], weight * asked, [cube.stratum[cells]])
        return float((each * weight)[failed].sum())

    def _with_predictions(
        self, measured: Scores, predictions: list[Prediction], outputs: Ints
    ) -> Scores:
        """Join the predicted values to the judge's own."""
        parts = [(measured.cells, measured.offset, measured.spread)]
        for one in predictions:
            parts.append((one.unseen, one.mean[one.place], one.variance[one.place]))
            if len(one.carried):
                parts.append((one.carried, *one.route.carry(one.carried)))
        cells, offset, variance = map(np.concatenate, zip(*parts, strict=True))
        slope = (np.arange(len(cells)) < len(measured.cells)).astype(float)
        scores = replace(
            measured,
            cells=cells,
            offset=offset,
            slope=slope,
            boost=np.ones(len(cells)),
            spread=np.sqrt(variance),
            expanded=(offset, slope),
        ).where(np.argsort(cells))
        return self._expanded(scores, predictions, outputs) if self.scope.clustering else scores

    def _expanded(self, scores: Scores, predictions: list[Prediction], outputs: Ints) -> Scores:
        """Let each re-scored output's residual count for the outputs that it stands for.

        Predictions alone would understate how much the real scores differ between clusters.
        """
        cube, cells = self.cube, scores.cells
        offset, slope = scores.offset.copy(), scores.slope.copy()
        for route in (one.route for one in predictions):
            theirs = route.homes[cube.home[cells]]
            sampled = theirs & (scores.slope > 0)
            if not sampled.any():
                continue
            weight = cube.weight[cells]
            stands_for = sampling_weights(weight * theirs, weight * sampled, [cube.stratum[cells]])
            population = outputs[route.homes[cube.home[outputs]]]
            place = np.searchsorted(np.unique(cube.home[population]), cube.home[cells[sampled]])
            predicted = route.predict(describe(cube, population)[0])[0][place]
            slope[sampled] = stands_for[sampled]
            offset[sampled] = predicted * (1 - stands_for[sampled])
        return replace(scores, expanded=(offset, slope))

    def _named(self, strata: Ints) -> str:
        return joined([repr(self.cube.strata.label(s)) for s in np.unique(strata)], 4)


def _refused(measured: Restated, reason: str) -> Restated:
    nothing = measured.scores.where(np.zeros(0, int))
    return replace(measured, scores=nothing, basis=NOT_RESTATABLE, reason=reason)
