"""`agreement`: what a judge agrees with people about, and which way its errors lean."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from digline_lab.analyses.people.labels import Labels, People, Reviews
from digline_lab.analyses.people.matched import Matched, Succession, among_people
from digline_lab.analyses.people.rounds import find_round, latest, rounds
from digline_lab.analyses.restater import Restater
from digline_lab.errors import NotComparableError
from digline_lab.history import History
from digline_lab.history.strata import By
from digline_lab.queries.moments import means
from digline_lab.results import Pictured, Units, count, joined, percent
from digline_lab.schema import UNNAMED_JUDGE
from digline_lab.stats.intervals import Estimate

PEOPLE, OVERALL = "among people", "all outputs"
_RATE = Units("pass rate", (0.0, 1.0))


@dataclass(frozen=True, repr=False, eq=False)
class Agreement(Pictured):
    """One row per judge and `stratum`, starting with ``all outputs``; then ``among people``.

    `agreement` is the share of labels that the judge matches, and `recall` the share of people's
    failures that it fails too. `lean` is the judge's mean less the people's: above zero it is
    lenient. These, `kappa` and `alpha` each have a ``_low`` and a ``_high`` column.

    Attributes
    ----------
    judge
        The judge that the finding, `confusion`, `kappa`, `alpha`, `recall` and `lean` describe.
    confusion
        Outputs by the people's label (rows) and the judge's (columns). An output with several
        raters is shared between their labels.
    quality
        What people would have reported for each period that has labels, by `restate`'s estimator.
    versions
        With two judges, whether the newer is more right or only kinder; else None.
    """

    judge: str
    kappa: Estimate
    alpha: Estimate
    recall: Estimate
    lean: Estimate
    confusion: pd.DataFrame
    quality: pd.DataFrame
    versions: Succession | None
    units: Units
    confidence: float

    def shown(self) -> pd.DataFrame:
        rows, units = self.table, self.units

        def column(name: str, write: Any, bounds: Any) -> list[str]:
            found = zip(rows[name], rows[f"{name}_low"], rows[f"{name}_high"], strict=True)
            return [f"{write(x)} ({bounds(a, b)})" if x == x else "" for x, a, b in found]

        def plain(name: str) -> list[str]:
            return column(name, "{:.2f}".format, "{:.2f} to {:.2f}".format)

        shown = rows[["judge", "stratum", "n"]].assign(
            agreement=list(map(_RATE.level, rows["agreement"])),
            recall=column("recall", "{:.0%}".format, "{:.0%} to {:.0%}".format),
            lean=column("lean", lambda x: units.number(x, "+"), units.changes),
            kappa=plain("kappa"),
            alpha=plain("alpha"),
        )
        dropped = ["stratum"] * (rows["stratum"].nunique() == 1) + ["recall"] * (not units.rate)
        return shown.drop(columns=dropped).rename(columns={"recall": "recall on failures"})


def agreement(
    history: History,
    *judges: str,
    by: By = None,
    people: People = None,
    round: str | int | None = None,
    confidence: float = 0.95,
    criterion: str | None = None,
    measure: str = "mean",
    pass_at: float | None = None,
    period: str | None = None,
    tz: str | None = None,
) -> Agreement:
    """Characterise judges against people, on the outputs that both scored.

    A judge is compared with each rater in turn and an output counts once, so its figures stand
    fairly beside those among the people. Kappa is quadratically weighted on a graded scale.

    Parameters
    ----------
    *judges
        By default every judge that scored a labelled output. The finding is about the last,
        and says whether it is more right than the one before it or only kinder.
    people
        The raters to heed, by name or by a pattern such as ``"rater-*"``. By default all judges
        of kind ``human``.
    round
        Use one round's labels. By default each rater's latest label of each output counts.
    criterion, measure, pass_at, period, tz
        As for `series`. Against pass/fail labels a graded judge takes ``pass_at``.

    Examples
    --------
    >>> import digline_lab as dl
    >>> found = dl.agreement(dl.example("triage"), by="topic")
    >>> found.lean.low > 0
    True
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
    held = rounds(reviews)
    labels = latest(held if round is None else [find_round(held, round)])
    weights, strata = reviews.weights(labels), reviews.scope.strata(by)
    asked = list(dict.fromkeys(map(reviews.scope.find_judge, judges)))
    matched = [
        Matched.of(reviews, labels, weights, judge)
        for judge in asked or range(len(reviews.scope.judges))
    ]
    lacking = [one.name for one in matched if not len(one.outputs)]
    if (asked and lacking) or len(lacking) == len(matched):
        raise NotComparableError(
            f"People have labelled no output that {joined(lacking)} scored. Draw some with "
            "review(), or re-score the labelled outputs."
        )
    matched = [one for one in matched if len(one.outputs)]

    groups: list[tuple[str, int | None]] = [(OVERALL, None)]
    groups += [(strata.label(s), s) for s in range(len(strata))] if strata.names else []
    code = reviews.outputs.stratum(strata)
    rows, codes = [], []
    for one in [*matched, None]:
        for label, s in groups:
            if one:
                found = one.where(slice(None) if s is None else code[one.outputs] == s)
                row = found.figures(confidence)
            else:
                own = labels if s is None else labels.where(code[labels.output] == s)
                row = among_people(reviews, own, weights, confidence)
            if row:
                rows.append({"judge": one.name if one else PEOPLE, "stratum": label, **row})
                codes.append(-1 if s is None else s)
    table = strata.table(codes, pd.DataFrame(rows), at=2)
    for name in table.columns[2 : 2 + len(strata.names)]:
        table[name] = table[name].where(np.array(codes) >= 0)

    last = matched[-1]
    main = table[(table["judge"] == last.name) & (table["stratum"] == OVERALL)].iloc[0]
    figures = {
        name: Estimate(*map(float, main[[name, f"{name}_low", f"{name}_high"]]))
        for name in ("kappa", "alpha", "recall", "lean")
    }
    versions = Succession.of(matched[-2], last, confidence) if len(matched) > 1 else None
    quality = _quality(reviews, labels, by, confidence)
    finding = _finding(last.name, main, figures["lean"], reviews.units, confidence)
    notes = _notes(reviews, labels, last, table, quality, confidence)
    if np.ptp(weights) > 0:
        notes.append("The labelled outputs are weighted by how many each stands for.")
    if round is None and len(held) > 1:
        notes.append(f"This pools {count(len(held), 'round')}: round= takes one, control() each.")
    if lacking:
        notes.append(f"Not shown, for want of a labelled output: {joined(lacking)}.")
    if versions:
        finding, notes = versions.finding, [finding, *notes]
    elif len(matched) > 1:
        notes.append(
            f"{matched[-2].name} and {last.name} scored no labelled output in common. Re-score "
            f"the labelled outputs with {last.name} to learn which is more right."
        )
    return Agreement(
        finding, table, (*notes, *reviews.notes), last.name, **figures,
        confusion=last.confusion(), quality=quality, versions=versions, units=reviews.units,
        confidence=confidence,
    )  # fmt: skip


def _quality(reviews: Reviews, labels: Labels, by: By, confidence: float) -> pd.DataFrame:
    """Restate each period onto the people from its own labels.

    Periods share nothing here: a blind spot that is new would be averaged away.
    """
    scope, people, rows = reviews.scope, len(reviews.scope.judges), []
    periods = reviews.outputs.period[labels.output]
    for period in np.unique(periods[periods >= 0]).tolist():
        with_people = reviews.with_people(labels.where(periods == period))
        restated = Restater(with_people, [people], by).restate(period, people)
        (moments,) = means([restated.scores], None)
        rows.append(
            {
                "period": scope.periods[period].label,
                "reported": scope.reported(scope.cube(), period).mean,
                **vars(restated.intervals(moments, confidence)[0]),
                "basis": restated.basis,
                "reason": restated.reason,
                "n": restated.outputs,
                "labelled": restated.rescored,
            }
        )
    return pd.DataFrame(rows)


def _finding(name: str, row: pd.Series, lean: Estimate, units: Units, confidence: float) -> str:
    name = "The judge" if name == UNNAMED_JUDGE else name
    kappa = f" (kappa {row['kappa']:.2f})" if row["kappa"] == row["kappa"] else ""
    text = f"{name} agrees with people on {row['agreement']:.0%} of {count(row['n'], 'output')}"
    text += kappa
    if row["recall"] == row["recall"]:
        text += f", catches {row['recall']:.0%} of their failures"
    way = "shows no clear lean"
    if lean.excludes_zero:
        way = f"leans {'lenient' if lean.estimate > 0 else 'strict'}"
    return f"{text} and {way}: {units.stated(lean, confidence)}."


def _notes(
    reviews: Reviews,
    labels: Labels,
    last: Matched,
    table: pd.DataFrame,
    quality: pd.DataFrame,
    confidence: float,
) -> list[str]:
    units, notes = reviews.units, []
    if known := [
        f"{units.level(row.estimate)} in {row.period} ({units.levels(row.low, row.high)})"
        for row in quality.dropna(subset="estimate").tail(4).itertuples()
    ]:
        notes.append(f"People would have reported {joined(known)}.".replace(" in undated", ""))
    notes.append(f"Intervals are {percent(confidence)}. The confusion table is in .confusion.")
    if not (table["judge"] == PEOPLE).any():
        notes.append("No output has two raters, so how far people agree is not known.")
    if left := len(np.unique(labels.output)) - len(last.outputs):
        notes.append(f"Labelled, but without a score from {last.name}: {count(left, 'output')}.")
    return notes
