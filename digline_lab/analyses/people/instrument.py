"""What a history shows of its judge between two rounds: fingerprints, canary and re-scores."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from digline_lab import columns
from digline_lab.analyses.canary import canary
from digline_lab.analyses.judge_changes import summarise
from digline_lab.analyses.nights import Nights, nights, watching
from digline_lab.analyses.offsets import Paired
from digline_lab.analyses.people.facts import Effect, Instrument
from digline_lab.analyses.people.labels import Reviews, verdicts
from digline_lab.analyses.people.rounds import Round
from digline_lab.columns import NEVER, Floats
from digline_lab.errors import Error, NotComparableError
from digline_lab.history.criteria import Criterion
from digline_lab.history.pass_fail import without_threshold
from digline_lab.periods import dates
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
    panel, was, now = reviews.panel, first.judges(), after.judges()
    if not (was and now):
        return Instrument()
    arrived = [j for j in now if j not in was] or [j for j in now if j > min(was) and not before]
    left = [j for j in was if j not in now]
    old, new = (left or was)[0], (arrived or now)[0]
    old = min(was) if old == new and arrived else old
    found = Instrument(False, f"Its fingerprint is the same throughout ({panel.label(new)})")
    if old != new:
        detail = summarise(panel.judges[old], panel.judges[new])
        found = Instrument(
            True, f"It changed from {panel.label(old)} to {panel.label(new)}{detail}"
        )
    elif panel.judges[new].fingerprint == UNNAMED_JUDGE:
        found = Instrument()
    criterion = reviews.history.criterion(panel.criterion)
    if watching(criterion.block).any():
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
    """A panel may split a judge by threshold; return the version that it came from."""
    prints = [version.fingerprint for version in criterion.judges]
    return prints.index(without_threshold(reviews.panel.judges[judge]))


def _rescored(reviews: Reviews, old: int, new: int) -> Effect | None:
    panel = reviews.panel
    try:
        was, now = (panel.judges[j].fingerprint for j in (old, new))
        both = Paired.of(reviews.history, panel, was, now, None)
    except NotComparableError:
        return None
    first = reviews.stretch(old, both.before)
    sample = reviews.sample(panel.output[both.positions], first, both.weights)
    return Effect.paired(sample, reviews.stretch(new, both.after))


def _repeated(criterion: Criterion, after: Round, judge: int) -> Effect | None:
    """Compare a judge with itself, on earlier outputs that it has lately scored again."""
    reviews, block = after.reviews, criterion.block
    own = criterion.judge == _in_criterion(reviews, criterion, judge)
    rows = np.flatnonzero(own & columns.among(block, "purpose", "rescore"))
    output, start = criterion.output[rows], after.span[0]
    position = reviews.position[output]
    usable = (position >= 0) & (reviews.panel.judge[position] == judge)
    usable &= ~np.isin(position, after.traffic)
    if start != NEVER:
        usable &= columns.times(block, "scored_at")[rows] >= start
        usable &= dates(reviews.panel.outputs)[output] < start
    rows = rows[usable]
    outputs, entry = np.unique(criterion.output[rows], return_inverse=True)
    value = criterion.value[rows]
    if reviews.units.rate:
        value = verdicts(criterion, rows, reviews.pass_at)
    again = reviews.stretch(judge, average(entry, value, len(outputs)))
    first = reviews.reported[reviews.position[outputs]]
    if not (both := ~np.isnan(first + again)).any():
        return None
    return Effect.paired(reviews.sample(outputs[both], first[both]), again[both])


def _with_canary(
    found: Instrument,
    criterion: Criterion,
    before: Round,
    after: Round,
    judges: tuple[int, int],
    latest: bool,
) -> Instrument:
    reviews = after.reviews
    codes, prints = columns.codes(criterion.block, "judge")
    old, new = (
        prints[codes[np.argmax(criterion.judge == _in_criterion(reviews, criterion, judge))]]
        for judge in judges
    )
    start, begun, recent, end = (
        after.moment(at).tz_localize(None).floor("D")
        for at in (before.span[0], before.ended, after.span[0], NEVER if latest else after.ended)
    )
    every = nights(reviews.history, criterion, None)
    early, late = (_verdicts(reviews, every, configured) for configured in (old, new))
    late = late[~(late.index > end + _WEEK)]
    if not len(late):
        return replace(found, canary="The canary has not run under this judge")
    table = canary(reviews.history, criterion=criterion.name).table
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
                value = np.where(np.isnan(value), np.nan, one.verdicts >= reviews.pass_at - 1e-9)
            frames.append(pd.DataFrame(value, one.dates, one.items).dropna(how="all"))
    return pd.concat(frames).sort_index(kind="stable")
