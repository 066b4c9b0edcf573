"""What may be claimed of a split's product change, and the doubts that stand in the way."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from digline_lab.analyses import claims, common_ground
from digline_lab.analyses.claims import FELL, ROSE, Cause, Claim, Doubt
from digline_lab.analyses.restated import Restated
from digline_lab.analyses.segments import traffic_columns
from digline_lab.analyses.split import Split
from digline_lab.errors import NotComparableError
from digline_lab.results import joined
from digline_lab.stats.intervals import UNKNOWN, Estimate


def claim_of(split: Split) -> Claim:
    """Return the claim on the product's change, with every doubt that could overturn it."""
    scope = split.scope
    meaning = None if scope.as_passes else scope.meaning
    claim = Claim.about(split.product, scope.scale(split.under), meaning)
    for doubt, at_worst in _doubts(split):
        claim = claim.doubted(doubt, at_worst)
    if claim.movement in (ROSE, FELL) and (by_strata := _explained_by_mix(split)):
        within = scope.units(split.under).stated(by_strata.like_for_like, split.confidence)
        names = joined(list(by_strata.strata.names))
        why = f"the mix of {names} shifted, and like for like the change is {within}"
        claim = claim.doubted(Doubt(Cause.MIX, why, f"follow each {names} by itself"))
    if claim.movement in (ROSE, FELL):
        for doubt, on_common_ground in common_ground.doubts(split):
            claim = claim.doubted(doubt, on_common_ground)
    return claim


def _doubts(split: Split) -> Iterator[tuple[Doubt, Estimate]]:
    """Yield each doubt with the interval that allows for it."""
    scope, judge, rows = split.scope, split.scope.label(split.under), (split.earlier, split.later)

    def named(chosen: list[Restated]) -> str:
        return joined([scope.periods[row.period].label for row in chosen])

    if short := [row for row in rows if any(one.not_returned for one in row.predictions)]:
        why = f"part of the set drawn from {named(short)} has not been re-scored"
        yield Doubt(Cause.NOT_RETURNED, why, "score the rest of it"), split.product_worst_case
    else:
        yield claims.UNSCORED_DOUBT, split.product_worst_case
    if parts := [row for row in rows if split.left_out(row)]:
        why = f"{judge} covers only part of {named(parts)}"
        was, now = (_with_the_rest(split, row) for row in rows)
        doubt = Doubt(Cause.PARTLY_SCORED, why, "re-score a sample of the rest")
        yield doubt, claims.widened(split.product, was, now)
    if split.restater.support.whole_runs and (sampled := [r for r in rows if r.predictions]):
        why = f"{judge} has judged only some runs of {named(sampled)}"
        yield (
            Doubt(Cause.SOME_RUNS, why, "judge the others again too"),
            _whatever_is_predicted(split),
        )
    if chained := [row for row in rows if any(one.route.onward for one in row.predictions)]:
        why = f"{judge} has scored too little of {named(chained)} itself"
        yield Doubt(Cause.CHAIN, why, f"re-score a sample of it with {judge}"), UNKNOWN


def _whatever_is_predicted(split: Split) -> Estimate:
    """Return the product's interval, were the outputs with predicted values to have any score."""
    was, now = (
        claims.worst_case(scores.mean, float(scores.shares[scores.slope == 0].sum()), scores.scale)
        for scores in (split.earlier.scores, split.later.scores)
    )
    return claims.widened(split.product, was, now)


def _with_the_rest(split: Split, row: Restated) -> Estimate:
    """Return where a row's whole period could lie, whatever its other outputs deserve."""
    cube, share = row.scores.cube, row.unknown
    if split.left_out(row):
        whole = cube.traffic.weight[cube.traffic.period == row.period].sum()
        share = max(1 - cube.weight[row.scores.cells].sum() / whole, share)
    return claims.worst_case(row.scores.mean, share, row.scores.scale)


def _explained_by_mix(split: Split) -> Split | None:
    """Return the split by strata whose shares moved the mean, while no change within them shows."""
    way = 1 if split.product.estimate > 0 else -1

    def goes_along(change: Estimate | None) -> bool:
        return change is not None and change.excludes_zero and change.estimate * way > 0

    return next(
        (
            one
            for one in _by_strata(split)
            if goes_along(one.mix) and not goes_along(one.like_for_like)
        ),
        None,
    )


def _by_strata(split: Split) -> Iterator[Split]:
    """Yield the split by the strata that were asked for or, without any, by each that is known."""
    if split.strata.names:
        yield split
        return
    periods = split.earlier.period, split.later.period
    for name in traffic_columns(split.scope, periods):
        with suppress(NotComparableError):
            yield Split.of(
                split.scope,
                periods,
                split.under,
                name,
                split.confidence,
                pooled=split.restater.pooled,
            )
