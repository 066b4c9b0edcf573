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
from digline_lab.analyses.people.outputs import Outputs
from digline_lab.analyses.people.reviews import Reviews
from digline_lab.analyses.people.rounds import Round
from digline_lab.analyses.people.triage_facts import Effect, JudgeEvidence
from digline_lab.analyses.scope import Scope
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
from digline_lab.stats.moments import Difference
from digline_lab.stats.samples import Sample

_WEEK = pd.Timedelta(days=7)
_NIGHTS = 7  # averaged at each end of the canary
_FAILING = 5  # items short of the best score, without which leniency cannot show


def judge_evidence(before: Round | None, after: Round, *, latest: bool) -> JudgeEvidence:
    """Gather the evidence on the judge. The canary is read up to today if `after` is `latest`."""
    reviews, scope, first = after.reviews, after.reviews.scope, before or after
    if not (first.traffic.judges and after.traffic.judges):
        return JudgeEvidence()
    old, new = _two_versions(scope, first.traffic.judges, after.traffic.judges, before is None)
    evidence = _fingerprints(scope, old, new)
    criterion = scope.history.criterion(scope.criterion)
    if criterion.name in watched_criteria(scope.history):
        try:
            evidence = _with_canary(evidence, criterion, first, after, (old, new), latest=latest)
        except Error as error:  # the other checks do not depend on it
            evidence = replace(evidence, canary=f"The canary cannot be read. {error}".rstrip("."))

    # Re-scores are of real traffic, so they come before the canary unless they are few.
    rescored = _rescored(reviews, old, new) if old != new else _repeated(criterion, after, new)
    if rescored and (not evidence.offset or evidence.blind or rescored.n >= evidence.offset.n / 2):
        source = count(rescored.n, "re-scored output")
        return replace(evidence, offset=rescored, source=source, blind="")
    return evidence


def _two_versions(scope: Scope, was: list[int], now: list[int], one_round: bool) -> tuple[int, int]:
    """Return the version that left and the one that arrived, or the same one twice.

    A judge on trial beside the one in use is neither.
    """
    eras = [era.judge for era in scope.eras]
    was, now = ([judge for judge in judges if judge in eras] or judges for judges in (was, now))
    if one_round:
        in_turn = sorted(now, key=lambda judge: eras.index(judge) if judge in eras else 0)
        return in_turn[0], in_turn[-1]
    arrived = [judge for judge in now if judge not in was]
    left = [judge for judge in was if judge not in now]
    return (left or was)[0], (arrived or now)[0]


def _fingerprints(scope: Scope, old: int, new: int) -> JudgeEvidence:
    if old != new:
        detail = summarise(scope.judges[old], scope.judges[new])
        version = f"It changed from {scope.label(old)} to {scope.label(new)}{detail}"
        return JudgeEvidence(changed=True, version=version)
    if scope.judges[new].fingerprint == UNNAMED_JUDGE:
        return JudgeEvidence()
    version = f"Its fingerprint is the same in the labelled traffic ({scope.label(new)})"
    return JudgeEvidence(changed=False, version=version)


def _in_criterion(scope: Scope, criterion: Criterion, judge: int) -> int:
    """The readings may split a judge by threshold; return the version that it came from."""
    fingerprints = [version.fingerprint for version in criterion.judges]
    return fingerprints.index(without_threshold(scope.judges[judge]))


def _rescored(reviews: Reviews, old: int, new: int) -> Effect | None:
    """Compare two judges on the outputs that both scored."""
    scope, stretch, units = reviews.scope, reviews.stretch, reviews.units
    was, now = (scope.judges[judge].fingerprint for judge in (old, new))
    try:
        pairs = JudgePairs.of(scope, was, now, None)
    except NotComparableError:
        return None
    before, after = (
        replace(scores, scale=units.scale, rate=units.rate).mapped(
            stretch.shift[judge], stretch.factor[judge]
        )
        for judge, scores in zip((old, new), pairs.scores, strict=True)
    )

    def offset() -> Difference:
        return moments([], [(before, after)], scope.clustering, same_outputs=True)[1][0]

    return Effect.of(after.n, offset)


def _repeated(criterion: Criterion, after: Round, judge: int) -> Effect | None:
    """Compare a judge with itself, on earlier outputs that it has lately scored again."""
    reviews, scope, start = after.reviews, after.reviews.scope, after.span[0]
    scorer = _in_criterion(scope, criterion, judge)
    places = repeated_rows(criterion, scope.readings, scorer=scorer, routine=judge)
    if not len(places):
        return None
    rows = fetch_rows(criterion, places)
    ids, entry = np.unique(rows.output, return_inverse=True)
    outputs = Outputs.fetch(scope, reviews.units, ids)
    if start == NEVER:
        usable = ~after.traffic.window.holds(outputs.period, outputs.dated_at)[entry]
    else:
        usable = columns.times(rows.table, "scored_at") >= start
        usable &= outputs.dated_at[entry] < start
    value = rows.value[usable]
    if scope.as_passes:
        value = passes(criterion, places[usable], reviews.pass_at, scope.meaning)
    again = reviews.stretch(judge, average(entry[usable], value, len(ids)))
    both = np.flatnonzero(~np.isnan(outputs.reported + again))
    if not len(both):
        return None
    first = outputs.sample(both, outputs.reported[both], outputs.weight[both])
    return Effect.paired(first, again[both])


def _with_canary(
    evidence: JudgeEvidence,
    criterion: Criterion,
    before: Round,
    after: Round,
    judges: tuple[int, int],
    *,
    latest: bool,
) -> JudgeEvidence:
    """Add the canary's alerts, and its verdicts at the later round less those at the earlier."""
    reviews, scope = after.reviews, after.reviews.scope

    def day(at: int) -> pd.Timestamp:
        """A missing date is NaT, which is neither before nor after any night."""
        return after.moment(at).tz_localize(None).floor("D")

    def stamp(judge: int) -> str:
        row = fetch_first_score(criterion, _in_criterion(scope, criterion, judge))
        return str(row.table["judge"][0].as_py())

    old, new = map(stamp, judges)
    start, end = day(before.span[0]), day(NEVER if latest else after.ended) + _WEEK
    every = nights(scope.history, criterion, None)
    early, late = _verdicts(reviews, every, old), _verdicts(reviews, every, new)
    late = late[~(late.index > end)]
    if not len(late):
        return replace(evidence, canary="The canary has not run under this judge")

    table = canary(scope.history, criterion=criterion.name).table
    alerts = table[table["alert"] & (table["fingerprint"] == new) & ~(table["night"] > end)]
    alert, words = False, f"The canary raised no alert in {count(len(late), 'night')}"
    if len(alerts) and alerts["night"].iloc[0] < start:
        words = "The canary's alert dates from before the earlier round"
    elif len(alerts):
        first_night, cause = alerts["night"].iloc[0], alerts["cause"].iloc[-1]
        alert, words = True, f"The canary alerted on {first_night:%Y-%m-%d}: {cause}"
    evidence = replace(evidence, alert=alert, canary=words)

    most = min(_NIGHTS, len(late) // 2) if old == new else _NIGHTS
    then = pd.concat([early[early.index < start].tail(1), early[~(early.index < start)]]).head(most)
    pairs = pd.concat([then.mean(), late.tail(most).mean()], axis=1).dropna().to_numpy()
    if not len(pairs):
        return replace(evidence, blind="it has no earlier verdicts to compare with")
    best = reviews.units.scale[scope.direction("Reading the canary") > 0]
    blind = ""
    if then.index[0] > day(before.ended) + _WEEK:
        blind = "it began after the earlier round"
    elif late.index[-1] < day(after.span[0]):
        blind = "it stopped before the later round"
    elif (np.abs(pairs[:, 0] - best) > 0.2 * reviews.span).sum() < _FAILING:
        blind = "it holds too few failing items to show leniency"
    offset = Effect.paired(Sample(pairs[:, 0], reviews.units.scale), pairs[:, 1])
    return replace(evidence, offset=offset, source=count(offset.n, "canary item"), blind=blind)


def _verdicts(reviews: Reviews, every: list[Nights], fingerprint: str) -> pd.DataFrame:
    """A configuration's canary verdicts on the people's scale, by night (rows) and item."""
    scope, frames = reviews.scope, [pd.DataFrame(index=pd.DatetimeIndex([]))]
    for one in every:
        if one.fingerprint != fingerprint:
            continue
        low, high = one.scale
        value: Floats = reviews.units.scale[0] + (one.verdicts - low) / (high - low) * reviews.span
        if reviews.pass_at is not None:
            value = clears(one.verdicts, reviews.pass_at, scope.meaning)
        elif scope.as_passes and scope.meaning.lower_is_better:
            value = 1 - value
        frames.append(pd.DataFrame(value, one.dates, one.items).dropna(how="all"))
    return pd.concat(frames).sort_index(kind="stable")
