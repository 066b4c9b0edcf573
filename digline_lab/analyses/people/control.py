"""`control`: rounds of human labels as a standing check on the judge."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from digline_lab.analyses.people import disagreements
from digline_lab.analyses.people.labels import People, Reviews, part_of_scale
from digline_lab.analyses.people.matched import Matched, Succession, spelled
from digline_lab.analyses.people.rounds import Round, latest, rounds
from digline_lab.columns import Ints
from digline_lab.history import History
from digline_lab.history.strata import By
from digline_lab.results import Pictured, Units, count, joined, percent
from digline_lab.stats.intervals import UNKNOWN, Estimate
from digline_lab.stats.samples import difference

CHANGED, REFITTED = "judge changed", "refitted"
_TOLERANCE = 0.05  # of the scale; raters' own slips open a gap of a point or two
_MOVE = 0.03  # of the scale: a smaller difference between two readings is no movement


@dataclass(frozen=True, repr=False, eq=False)
class Control(Pictured):
    """One row per `round`: the `people`, the judge's `reported` mean over the same days, and the
    `gap` between the two on the labelled outputs, with `alert` and the `strata` that part.

    Attributes
    ----------
    strata
        The gap by round and stratum.
    flags
        One row per `flag`, with its `judge` and `evidence`: ``judge changed`` between two rounds
        or since the last, and ``refitted`` for a version that moves back toward an earlier
        reading while agreeing less with people.
    """

    strata: pd.DataFrame
    flags: pd.DataFrame
    units: Units
    confidence: float

    def shown(self) -> pd.DataFrame:
        rows, units = self.table, self.units
        return rows[["round", "n", "judge"]].assign(
            reported=list(map(units.level, rows["reported"])),
            people=list(map(units.level, rows["people"])),
            gap=list(map(units.change, rows["gap"])),
            interval=list(map(units.changes, rows["gap_low"], rows["gap_high"])),
            alert=np.where(rows["alert"], "alert", ""),
            strata=rows["strata"],
        )


def control(
    history: History,
    *,
    by: By = None,
    people: People = None,
    tolerance: float | None = None,
    confidence: float = 0.95,
    criterion: str | None = None,
    measure: str = "mean",
    pass_at: float | None = None,
    period: str | None = None,
    tz: str | None = None,
) -> Control:
    """Set each round of human labels against the judge, and alert where the two diverge.

    Parameters
    ----------
    by
        The strata to watch. By default every column with at most 50 values.
    people
        The raters, as for `agreement`.
    tolerance
        The gap that is acceptable, by default 5% of the scale (5 points of a pass rate).
    confidence
        A judge within the tolerance everywhere raises no alert in at least this share of rounds.
    criterion, measure, pass_at, period, tz
        As for `series`.

    Examples
    --------
    >>> import digline_lab as dl
    >>> dl.control(dl.example("triage")).to_pandas().alert.tolist()
    [False, True]
    """
    reviews = Reviews.of(
        history,
        people=people,
        criterion=criterion,
        measure=measure,
        pass_at=pass_at,
        period=period,
        tz=tz,
        confidence=confidence,
    )
    tolerance = _TOLERANCE * reviews.span if tolerance is None else tolerance
    part_of_scale("tolerance", tolerance, reviews.span, zero=True)
    every, searched = rounds(reviews), reviews.searched(by)
    held = [one for one in every if len(one.outputs)]
    error = (1 - confidence) / (2 if searched else 1)  # shared between the whole and the strata
    strata = [disagreements.gaps(one, searched, error, tolerance) for one in held]
    table = pd.DataFrame(
        _row(one, gaps, confidence, 1 - error, tolerance)
        for one, gaps in zip(held, strata, strict=True)
    )
    flags = pd.DataFrame(
        [*_changes(held), *_refits(every, confidence)], columns=["flag", "judge", "evidence"]
    )
    notes = [
        *flags["evidence"],
        f"Where the judge is within {reviews.units.change(tolerance, '')} of people, at most "
        f"{percent(round(1 - confidence, 9))} of rounds raise an alert. The gap is measured on the "
        f"labelled outputs, and its interval is {percent(round(1 - error, 9))}.",
        *(["triage() looks for the cause."] if table["alert"].iloc[-1] else []),
        *reviews.notes,
    ]
    by_round = pd.concat(strata, keys=table["round"]).reset_index(0).reset_index(drop=True)
    finding = _finding(table, flags, reviews.units)
    return Control(finding, table, tuple(notes), by_round, flags, reviews.units, confidence)


def _row(
    one: Round, gaps: pd.DataFrame, confidence: float, level: float, tolerance: float
) -> dict[str, Any]:
    gap = one.gap.at(level) if one.gap else UNKNOWN
    where = disagreements.named(gaps)
    return {
        "round": one.name,
        "start": one.moment(one.span[0]),
        "end": one.moment(one.span[1]),
        "n": len(one.outputs),
        "raters": joined(one.raters),
        "judge": joined([one.reviews.scope.label(j) for j in sorted(one.traffic.judges)]),
        "reported": one.traffic.mean,
        **spelled("people", one.sample.interval(confidence)),
        **spelled("gap", gap),
        "alert": bool(gap.low > tolerance or gap.high < -tolerance or where),
        "strata": joined(where),
    }


def _changes(held: list[Round]) -> list[tuple[str, str, str]]:
    """Flag the versions that came into use between two rounds, or after the last."""
    reviews, found = held[0].reviews, []
    for was, now in pairwise(held):
        for judge in (
            sorted(set(now.traffic.judges) - set(was.traffic.judges)) if was.traffic.judges else ()
        ):
            name = reviews.scope.label(judge)
            words = f"{name} came into use between rounds {was.name} and {now.name}"
            found.append((CHANGED, name, f"{words}, so their readings are two instruments'."))
    known = max((j for one in held for j in one.traffic.judges), default=-1)
    for judge in np.flatnonzero(reviews.scope.coverage.any(axis=0)).tolist():
        if judge > known >= 0:
            name = reviews.scope.label(judge)
            words = f"{name} came into use after round {held[-1].name}"
            found.append((CHANGED, name, f"{words}, and no round has sampled its traffic."))
    return found


def _refits(every: list[Round], confidence: float) -> list[tuple[str, str, str]]:
    """Flag the versions that return to an earlier reading at the cost of agreement."""
    reviews, labels, found = every[0].reviews, latest(every), []
    scope, units, move = reviews.scope, reviews.units, _MOVE * reviews.span
    weights = reviews.weights(labels)
    matched = [Matched.of(reviews, labels, weights, j) for j in range(len(scope.judges))]
    for old, new in pairwise(range(len(matched))):
        readings = _readings(every, old)
        if not (readings and len(matched[old].outputs) and len(matched[new].outputs)):
            continue
        if both := Succession.of(matched[old], matched[new], confidence):
            now, further = readings[-1] + both.offset.estimate, -both.closer
        else:  # each judge has only its own rounds
            now = (_readings(every, new) or readings)[-1]
            recent = matched[old].where(np.isin(matched[old].outputs, _last_seen(every, old)))
            recent = recent if len(recent.outputs) else matched[old]
            share = difference(recent.distance(), matched[new].distance(), confidence)
            further = Estimate(*(reviews.span * x for x in vars(share).values()))
        wanted = min(readings, key=lambda reading: abs(reading - now))
        if abs(wanted - now) + move <= abs(wanted - readings[-1]) and further.low > 0:
            name = scope.label(new)
            words = (
                f"{name} reads {units.level(now)} where {scope.label(old)} read "
                f"{units.level(readings[-1])}: back toward the earlier {units.level(wanted)}, and "
                f"further from people's labels by {units.stated(further, confidence)}."
            )
            found.append((REFITTED, name, words))
    return found


def _last_seen(every: list[Round], judge: int) -> Ints:
    own = [one.outputs for one in every if len(one.outputs) and judge in one.traffic.judges]
    return own[-1] if own else np.zeros(0, int)


def _readings(every: list[Round], judge: int) -> list[float]:
    """The means reported by period and round up to a judge's time, ending with its own latest."""
    reviews = every[0].reviews
    scope = reviews.scope
    by_period = [
        float(reviews.stretch(j, np.array(scope.reported(scope.cube(), period, j).mean)))
        for j, period in np.argwhere(scope.coverage.T).tolist()
        if j <= judge
    ]
    held = [one.traffic for one in every if len(one.outputs) and one.traffic.judges]
    earlier = [traffic.mean for traffic in held if traffic.judges[0] < judge]
    own = [traffic.mean for traffic in held if traffic.judges[0] == judge]
    means = earlier + by_period + own
    return [mean for mean in means if not np.isnan(mean)]


def _finding(table: pd.DataFrame, flags: pd.DataFrame, units: Units) -> str:
    last, alerts = table.iloc[-1], int(table["alert"].sum())
    text = f"No alert in round {last['round']}"
    if last["alert"]:
        where = f" for {last['strata']}" if last["strata"] else ""
        text = (
            f"Alert in round {last['round']}: the judge reports {units.level(last['reported'])} "
            f"and people {units.level(last['people'])}, so it should not be the only gate{where}"
        )
    elif np.isnan(last["gap"]):
        text = f"The judge scored none of the outputs of round {last['round']}"
    else:
        text += f", where the judge is {units.changes(last['gap_low'], last['gap_high'])}"
        text += f"{' points' * units.rate} from people"
        text += f"; {count(alerts, 'earlier round')} raised one" if alerts else ""
    if len(refitted := flags["judge"][flags["flag"] == REFITTED]):
        text += f"; {joined(list(refitted))} moved back toward an old reading, away from people"
    return text + "."
