"""What a history shows of its judge between two rounds: fingerprints, canary and re-scores."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from digline_lab import columns
from digline_lab.analyses.canary import canary
from digline_lab.analyses.judge_changes import summarise
from digline_lab.analyses.judge_pairs import JudgePairs
from digline_lab.analyses.nights import Nights, nights
from digline_lab.analyses.people.facts import Effect, Instrument
from digline_lab.analyses.people.labels import Reviews
from digline_lab.analyses.people.outputs import Outputs
from digline_lab.analyses.people.rounds import Round
from digline_lab.columns import NEVER, Floats
from digline_lab.errors import Error, NotComparableError
from digline_lab.history.criteria import Criterion
from digline_lab.history.pass_fail import clears, passes, without_threshold
from digline_lab.queries.moments import moments
from digline_lab.queries.raters import repeated_rows, watched_criteria
from digline_lab.queries.scores import fetch_first_score, fetch_rows
from digline_lab.results import count
from digline_lab.schema import UNNAMED_JUDGE
from digline_lab.stats.groups import average
from digline_lab.stats.samples import Sample

_WEEK = pd.Timedelta(days=7)
_NIGHTS = 7  # averaged at each end of the canary
_FAILING = 5  # items below the top of the scale, without which leniency cannot show


def instrument(before: Round | None, after: Round, *, latest: bool) -> Instrument:
    """Gather the evidence on the judge. The canary is read up to today if `after` is `latest`."""
    reviews, first = after.reviews, before or after
    scope, was, now = reviews.scope, first.traffic.judges, after.traffic.judges
    if not (was and now):
        return Instrument()
    arrived = [j for j in now if j not in was] or [j for j in now if j > min(was) and not before]
    left = [j for j in was if j not in now]
    old, new = (left or was)[0], (arrived or now)[0]
    old = min(was) if old == new and arrived else old
    found = Instrument(False, f"Its fingerprint is the same throughout ({scope.label(new)})")
    if old != new:
        detail = summarise(scope.judges[old], scope.judges[new])
        found = Instrument(
            True, f"It changed from {scope.label(old)} to {scope.label(new)}{detail}"
        )
    elif scope.judges[new].fingerprint == UNNAMED_JUDGE:
        found = Instrument()
    criterion = reviews.scope.history.criterion(scope.criterion)
    if criterion.name in watched_criteria(scope.history):
        try:
            found = _with_canary(found, criterion, first, after, (old, new), latest)
        except Error as error:  # the other checks do not depend on it
            found = replace(found, canary=f"The canary cannot be read. {error}".rstrip("."))
    # Re-scores are of real traffic, so they come before the canary unless they are few.
    again = _rescored(reviews, old, new) if old != new else _repeated(criterion, after, new)
    if again and (not found.offset or found.blind or again.n >= found.offset.n / 2):
        return replace(found, offset=again, source=count(again.n, "re-scored output"), blind="")
    return found


def _in_criterion(reviews: Reviews, criterion: Criterion, judge: int) -> int:
    """The readings may split a judge by threshold; return the version that it came from."""
    prints = [version.fingerprint for version in criterion.judges]
    return prints.index(without_threshold(reviews.scope.judges[judge]))


def _rescored(reviews: Reviews, old: int, new: int) -> Effect | None:
    """Compare two judges on the outputs that both scored."""
    scope, stretch, units = reviews.scope, reviews.stretch, reviews.units
    try:
        pairs = JudgePairs.of(
            scope, scope.judges[old].fingerprint, scope.judges[new].fingerprint, None
        )
    except NotComparableError:
        return None
    before, after = (
        replace(scores, scale=units.scale, rate=units.rate).mapped(
            stretch.shift[judge], stretch.factor[judge]
        )
        for judge, scores in zip((old, new), pairs.scores, strict=True)
    )
    return Effect.of(after.n, lambda: moments([], [(before, after)], None, same_outputs=True)[1][0])


def _repeated(criterion: Criterion, after: Round, judge: int) -> Effect | None:
    """Compare a judge with itself, on earlier outputs that it has lately scored again."""
    reviews, scope, start = after.reviews, after.reviews.scope, after.span[0]
    scorer = _in_criterion(reviews, criterion, judge)
    places = repeated_rows(criterion, scope.readings, scorer=scorer, routine=judge)
    if not len(places):
        return None
    rows = fetch_rows(criterion, places)
    ids, entry = np.unique(rows.output, return_inverse=True)
    outputs = Outputs.fetch(scope, reviews.units, ids)
    usable = ~after.traffic.window.holds(outputs.period, outputs.dated_at)[entry]
    if start != NEVER:
        usable &= columns.times(rows.table, "scored_at") >= start
        usable &= outputs.dated_at[entry] < start
    value = rows.value[usable]
    if scope.as_passes:
        value = passes(criterion, places[usable], reviews.pass_at, scope.meaning)
    again = reviews.stretch(judge, average(entry[usable], value, len(ids)))
    both = np.flatnonzero(~np.isnan(outputs.reported + again))
    if not len(both):
        return None
    return Effect.paired(outputs.sample(both, outputs.reported[both]), again[both])


def _with_canary(
    found: Instrument,
    criterion: Criterion,
    before: Round,
    after: Round,
    judges: tuple[int, int],
    latest: bool,
) -> Instrument:
    reviews = after.reviews
    first_rows = (
        fetch_first_score(criterion, _in_criterion(reviews, criterion, judge)) for judge in judges
    )
    old, new = (row.table["judge"][0].as_py() for row in first_rows)
    start, begun, recent, end = (
        after.moment(at).tz_localize(None).floor("D")
        for at in (before.span[0], before.ended, after.span[0], NEVER if latest else after.ended)
    )
    every = nights(reviews.scope.history, criterion, None)
    early, late = (_verdicts(reviews, every, configured) for configured in (old, new))
    late = late[~(late.index > end + _WEEK)]
    if not len(late):
        return replace(found, canary="The canary has not run under this judge")
    table = canary(reviews.scope.history, criterion=criterion.name).table
    alerts = table[table["alert"] & (table["fingerprint"] == new) & ~(table["night"] > end + _WEEK)]
    words = f"The canary raised no alert in {count(len(late), 'night')}"
    if alert := bool(len(alerts) and not alerts["night"].iloc[0] < start):
        words = (
            f"The canary alerted on {alerts['night'].iloc[0]:%Y-%m-%d}: {alerts['cause'].iloc[-1]}"
        )
    elif len(alerts):
        words = "The canary's alert dates from before the earlier round"
    found = replace(found, alert=alert, canary=words)

    most = min(_NIGHTS, len(late) // 2) if old == new else _NIGHTS
    then = pd.concat([early[early.index < start].tail(1), early[~(early.index < start)]]).head(most)
    pairs = pd.concat([then.mean(), late.tail(most).mean()], axis=1).dropna().to_numpy()
    if not len(pairs):
        return replace(found, blind="it has no earlier verdicts to compare with")
    blind = ""
    if then.index[0] > begun + _WEEK:
        blind = "it began after the earlier round"
    elif late.index[-1] < recent:
        blind = "it stopped before the later round"
    elif (pairs[:, 0] < reviews.units.scale[1] - 0.2 * reviews.span).sum() < _FAILING:
        blind = "it holds too few failing items to show leniency"
    offset = Effect.paired(Sample(pairs[:, 0], reviews.units.scale), pairs[:, 1])
    return replace(found, offset=offset, source=count(offset.n, "canary item"), blind=blind)


def _verdicts(reviews: Reviews, every: list[Nights], configured: str) -> pd.DataFrame:
    """A configuration's canary verdicts on the people's scale, by night (rows) and item."""
    frames = [pd.DataFrame(index=pd.DatetimeIndex([]))]
    for one in every:
        if one.fingerprint == configured:
            low, high = one.scale
            value: Floats = (
                reviews.units.scale[0] + (one.verdicts - low) / (high - low) * reviews.span
            )
            if reviews.pass_at is not None:
                value = clears(one.verdicts, reviews.pass_at, reviews.scope.meaning)
            frames.append(pd.DataFrame(value, one.dates, one.items).dropna(how="all"))
    return pd.concat(frames).sort_index(kind="stable")
