"""People's labels of one criterion, on one scale with the other judges' scores."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np

from digline_lab import columns
from digline_lab.analyses.arguments import checked_history
from digline_lab.analyses.people.outputs import Outputs, Stretch
from digline_lab.analyses.scope import Scope, scope_of
from digline_lab.analyses.support import support
from digline_lab.columns import Bools, Floats, Ints
from digline_lab.errors import ArgumentError, listing
from digline_lab.history import History, pass_fail
from digline_lab.history.criteria import Criterion, find_judge
from digline_lab.history.design import Design
from digline_lab.history.readings import NO_DESIGN
from digline_lab.history.scales import UNIT
from digline_lab.history.strata import By, has_few_values, names_of
from digline_lab.queries.cube import Strata
from digline_lab.queries.raters import WATCHING, has_grades, only_reviews, without_judges
from digline_lab.queries.scores import ScoreRows, fetch_rows, fetch_scores
from digline_lab.results import Units, count, joined
from digline_lab.schema import JudgeVersion
from digline_lab.stats.groups import average
from digline_lab.stats.representation import sampling_weights

People = str | Sequence[str] | None
_RATER = re.compile(r"human([:/].+|[ _#-]?[0-9]+)", re.IGNORECASE)
_ENOUGH = 20  # labels of 0 and 1 before one rater among graders is taken to give verdicts
_MOST_LEVELS = 50  # a column with more values is not searched unasked


@dataclass(frozen=True)
class Labels:
    """One entry per label that a person gave.

    Attributes
    ----------
    output
        An entry of `Reviews.outputs`.
    rater, round, design
        Positions in `Reviews.raters`, `Reviews.rounds` and `Reviews.designs`; -1 where unstated.
    """

    output: Ints
    rater: Ints
    round: Ints
    design: Ints
    at: Ints
    value: Floats

    @classmethod
    def joined(cls, parts: Sequence[Labels]) -> Labels:
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def where(self, chosen: Bools | Ints | slice) -> Labels:
        return Labels(*(column[chosen] for column in vars(self).values()))

    def pooled(self) -> tuple[Ints, Floats]:
        """Return the labelled outputs, in order, and the mean label of each."""
        outputs, entry = np.unique(self.output, return_inverse=True)
        return outputs, average(entry, self.value, len(outputs))


@dataclass(frozen=True)
class Reviews:
    """One criterion's labels. `scope` holds every judge but the people.

    Attributes
    ----------
    outputs
        The labelled outputs.
    pass_at
        The bar that turned the judges' grades into verdicts, if one did.
    """

    scope: Scope
    outputs: Outputs
    labels: Labels
    raters: list[str]
    rounds: list[str]
    designs: list[Design | None]
    units: Units
    pass_at: float | None
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        history: History,
        *,
        people: People,
        criterion: str | None,
        measure: str,
        pass_at: float | None,
        period: str | None,
        tz: str | None,
        confidence: float,
    ) -> Reviews:
        """Check an analysis's keywords, and fetch the labels that they name."""
        if not isinstance(pass_at, int | float | np.number | None):
            raise ArgumentError(f"pass_at is the lowest passing score; got {pass_at!r}.")
        history = checked_history(history).with_period(period, tz=tz)
        scores, human, heeded = _with_people(history, criterion, people)
        models = without_judges(history, scores, human)
        raters = np.flatnonzero(heeded).tolist()
        rows = fetch_scores(scores, judges=raters)
        aside = columns.among(rows.table, "purpose", *WATCHING, "excluded")
        rows = fetch_rows(scores, rows.rows[~aside])
        value, graded = _read(rows)

        judges_grade, measure = has_grades(models.criterion(scores.name)), measure or "mean"
        asked = pass_at is not None or measure == "pass_rate"
        contests = not asked and models.readings(scores.name, measure).measure == "win rate"
        if asked or not (contests or (graded.all() and judges_grade)):
            measure = "pass_rate"
        bar = pass_at if judges_grade else None
        scope = scope_of(
            models, criterion=scores.name, measure=measure, pass_at=bar, confidence=confidence
        )
        if measure == "pass_rate":
            if graded.any():
                value[graded] = pass_fail.passes(scores, rows.rows[graded], pass_at, scope.meaning)
            value[~graded] = pass_fail.clears(value[~graded], 0.5, scope.meaning)
            units = Units("pass rate", UNIT)
        else:
            ends = np.array([scores.judges[rater].scale for rater in raters])
            name = "win rate" if contests else "mean score"
            units = Units(name, (float(ends.min()), float(ends.max())))

        given = ~np.isnan(value)
        if not given.any():
            raise ArgumentError(f"Every label of {scores.name!r} is blank or off the scale.")
        notes = []
        if blank := np.count_nonzero(~given):
            notes.append(f"Left out as blank or off the scale: {count(blank, 'label')}.")
        if stretched := [judge.label for judge in scope.judges if judge.scale != units.scale]:
            notes.append(f"The scores of {joined(stretched)} are stretched to the people's scale.")

        ids = np.unique(rows.output[given])
        round_, rounds = columns.codes(rows.table, "round")
        design, designs = columns.codes(rows.table, "design")
        labels = Labels(
            output=np.searchsorted(ids, rows.output),
            rater=np.searchsorted(raters, rows.judge),
            round=round_,
            design=design,
            at=columns.times(rows.table, "scored_at"),
            value=value,
        )
        return cls(
            scope=scope,
            outputs=Outputs.fetch(scope, units, ids),
            labels=labels.where(given),
            raters=[scores.judges[rater].label for rater in raters],
            rounds=[str(name) for name in rounds],
            designs=[Design.read(text) for text in designs],
            units=units,
            pass_at=bar,
            notes=(*notes, *scope.notes),
        )

    @cached_property
    def stretch(self) -> Stretch:
        return Stretch.onto(self.units, self.scope)

    @property
    def span(self) -> float:
        return self.units.scale[1] - self.units.scale[0]

    def with_people(self, labels: Labels) -> Scope:
        """Return the scope with one more judge, the last: the people, pooled."""
        labels = labels.where(self.outputs.period[labels.output] >= 0)
        outputs, values = labels.pooled()
        readable = np.array([*(design is not None for design in self.designs), False])
        stated = np.where(readable[labels.design], labels.design, NO_DESIGN)
        design = np.full(len(outputs), NO_DESIGN)
        np.maximum.at(design, np.searchsorted(outputs, labels.output), stated)
        readings = self.scope.readings.with_judge(
            JudgeVersion("people", kind="human", scale=self.units.scale),
            outputs=self.outputs.ids[outputs],
            values=values,
            design=design,
            designs=self.designs,
        )
        return self.scope.derived(readings)

    def weights(self, labels: Labels) -> Floats:
        """Undo quotas and visible bias in the choice of outputs to label, period by period.

        Returns a weight for each entry of `outputs`.
        """
        weights, outputs = np.ones(len(self.outputs)), np.unique(labels.output)
        outputs = outputs[self.outputs.period[outputs] >= 0]
        if not len(outputs):
            return weights
        chosen = support(self.with_people(labels), (len(self.scope.judges),), None)
        if chosen.by_score or chosen.cube.strata.names:
            traffic, home = chosen.cube.traffic, self.outputs.homes(chosen.cube, outputs)
            taken = np.bincount(home, minlength=len(traffic))
            kinds = [traffic.period, traffic.stratum, traffic.band * chosen.by_score]
            stands_for = sampling_weights(traffic.n, taken, kinds)[home]
            period = self.outputs.period[outputs]
            weights[outputs] = stands_for / average(period, stands_for, period.max() + 1)[period]
        return weights

    def searched(self, by: By) -> list[Strata]:
        """The groupings to search: `by`, or else every column that tells kinds of output apart."""
        scope = self.scope
        if names_of(by):
            return [scope.strata(by)]
        return [
            scope.strata(name)
            for name in scope.history.stratum_columns
            if has_few_values(scope.readings, name, _MOST_LEVELS)
            and not has_few_values(scope.readings, name, 1)
        ]


def part_of_scale(name: str, value: float, span: float, *, zero: bool = False) -> float:
    """Refuse a difference that the scale cannot hold."""
    if not (isinstance(value, int | float) and 0 <= value < span and (zero or value)):
        raise ArgumentError(
            f"{name} is a difference in score below {span:g}, as {0.05 * span:g}; got {value!r}."
        )
    return value


def _read(rows: ScoreRows) -> tuple[Floats, Bools]:
    """Return the labels, and mark the grades among them.

    A scale declared for the judge puts a person's 0 off the scale; here it is a fail again.
    """
    raw, rater = columns.floats(rows.table, "value"), rows.judge
    grades = np.bincount(rater, (raw != 0) & (raw != 1) & ~np.isnan(raw))
    graded = ((grades > 0) | ((np.bincount(rater) < _ENOUGH) & grades.any()))[rater]
    return np.where(graded, rows.value, raw), graded


def _with_people(
    history: History, name: str | None, people: People
) -> tuple[Criterion, Bools, Bools]:
    """Choose the criterion, by default the only one that people labelled.

    Also marks its judges that are people, and those among them whose labels count.
    """
    named = _named(history.versions(), people)
    found = {
        c: _people(history.criterion(c), named) for c in ([name] if name else history.criteria)
    }
    labelled = [c for c, human in found.items() if human.any()]
    if not labelled:
        raise ArgumentError(
            f"There are no labels by people{f' of {name!r}' if name else ''}; the judges are "
            f"{listing(judge.label for judge in history.versions())}. Draw a sample with "
            "review(), or say which of these are people, as people=['ann', 'rater-*']."
        )
    criterion = history.criterion(labelled[0] if len(labelled) == 1 else name)
    if criterion.name not in labelled:
        raise ArgumentError(
            f"People labelled {listing(labelled)}. Choose one, as criterion={labelled[0]!r}."
        )
    if found[criterion.name].all():
        raise ArgumentError(f"Only people scored {criterion.name!r}. Load a judge's scores too.")
    asked = np.array([named is None or j.fingerprint in named for j in criterion.judges])
    return criterion, found[criterion.name], found[criterion.name] & asked


def _named(judges: list[JudgeVersion], people: People) -> set[str] | None:
    if people is None:
        return None
    names = [people] if isinstance(people, str) else people
    if not isinstance(names, list | tuple | set) or not all(isinstance(n, str) for n in names):
        raise ArgumentError(f"people is a judge's name or a list of names; got {people!r}.")
    return {
        judge.fingerprint
        for name in names
        for judge in [j for j in judges if j.label == name or fnmatchcase(j.label, name)]
        or [judges[find_judge(judges, name)]]
    }


def _people(criterion: Criterion, named: set[str] | None) -> Bools:
    """Mark the judges that are people: of that kind, named so, or with nothing but reviews."""
    reviewers = only_reviews(criterion)
    return np.array(
        [
            judge.kind == "human"
            or bool(_RATER.fullmatch(judge.label))
            or (bool(reviews) and not judge.parts)
            or judge.fingerprint in (named or ())
            for judge, reviews in zip(criterion.judges, reviewers, strict=True)
        ]
    )
