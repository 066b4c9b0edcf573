"""People's labels, beside a panel of the other judges and on one scale with it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np

from digline_lab import columns
from digline_lab.analyses.common import Options, prepare
from digline_lab.analyses.selection import selection
from digline_lab.columns import Bools, Floats, Ints
from digline_lab.errors import ArgumentError, listing
from digline_lab.history import History
from digline_lab.history.criteria import Criterion, find_judge
from digline_lab.history.panel import Panel, Readings
from digline_lab.history.scales import UNIT
from digline_lab.history.strata import By, names_of
from digline_lab.queries.cube import Strata
from digline_lab.results import Units, count, joined
from digline_lab.schema import JudgeVersion, Scale
from digline_lab.stats.groups import average
from digline_lab.stats.samples import Sample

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
        A row of the history's outputs.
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
    """One criterion's labels. `history` and `panel` hold everything but the people."""

    history: History
    panel: Panel
    labels: Labels
    raters: list[str]
    rounds: list[str]
    designs: list[str]
    units: Units
    pass_at: float | None
    notes: tuple[str, ...]

    @classmethod
    def of(cls, history: History, people: People, confidence: float, options: Options) -> Reviews:
        if not isinstance(history, History):
            raise ArgumentError(
                f"Expected a History, as from load(); got {type(history).__name__}."
            )
        history = history.with_period(options.get("period"), tz=options.get("tz"))
        criterion, human, heeded = _with_people(history, options.get("criterion"), people)
        theirs = human[criterion.judge]
        tables = history.tables
        scores = {**tables.scores, criterion.name: columns.keep(criterion.block, ~theirs)}
        models = History(replace(tables, scores=scores), history.settings)

        aside = columns.among(criterion.block, "purpose", "canary", "calibration", "excluded")
        rows = np.flatnonzero(heeded[criterion.judge] & ~aside)
        value, graded = _read(criterion, rows)
        pass_at, theirs_graded = options.get("pass_at"), _graded(models.criterion(criterion.name))
        measure = options.get("measure") or "mean"
        asked = pass_at is not None or measure == "pass_rate"
        contests = not asked and models.panel(criterion.name, measure).measure == "win rate"
        if asked or (not contests and not (graded.all() and theirs_graded)):
            measure = "pass_rate"
        if not isinstance(pass_at, int | float | np.number | None):
            raise ArgumentError(f"pass_at is the lowest passing score; got {pass_at!r}.")
        bar = pass_at if theirs_graded else None
        settled: Options = {"criterion": criterion.name, "measure": measure, "pass_at": bar}
        models, panel = prepare(models, confidence, options | settled)
        if measure == "pass_rate":
            value[graded] = verdicts(criterion, rows[graded], pass_at)
            units = Units("pass rate", UNIT)
        else:
            ends = np.array([criterion.judges[j].scale for j in np.flatnonzero(heeded)])
            name = "win rate" if contests else "mean score"
            units = Units(name, (float(ends.min()), float(ends.max())))

        block = columns.take(criterion.block, rows)
        (round_, rounds), (design, designs) = (columns.codes(block, c) for c in ("round", "design"))
        rater = (np.cumsum(heeded) - 1)[criterion.judge[rows]]
        at = columns.times(block, "scored_at")
        labels = Labels(criterion.output[rows], rater, round_, design, at, value)
        blank = np.isnan(value)
        if blank.all():
            raise ArgumentError(f"Every label of {criterion.name!r} is blank or off the scale.")
        notes = [f"Left out as blank or off the scale: {count(blank.sum(), 'label')}."]
        notes = notes if blank.any() else []
        if stretched := [j.label for j in panel.judges if j.scale != units.scale]:
            notes.append(f"The scores of {joined(stretched)} are stretched to the people's scale.")
        raters = [criterion.judges[j].label for j in np.flatnonzero(heeded)]
        return cls(
            models, panel, labels.where(~blank), raters, [str(name) for name in rounds], designs,
            units, bar, (*notes, *panel.notes),
        )  # fmt: skip

    @cached_property
    def position(self) -> Ints:
        """Each output's position in the panel, or -1 where no judge scored it routinely."""
        position = np.full(len(self.panel.outputs), -1)
        position[self.panel.output] = np.arange(len(self.panel.output))
        return position

    @cached_property
    def reported(self) -> Floats:
        """The routine score at each position on the people's scale, and then a NaN for -1."""
        return np.append(self.stretch(self.panel.judge, self.panel.value), np.nan)

    def stretch(self, judge: int | Ints, values: Floats) -> Floats:
        """Put judges' scores on the people's scale."""
        if all(version.scale == self.units.scale for version in self.panel.judges):
            return values
        low, high = np.array([version.scale for version in self.panel.judges])[judge].T
        return self.units.scale[0] + (values - low) / (high - low) * self.span

    @property
    def span(self) -> float:
        return self.units.scale[1] - self.units.scale[0]

    def cluster(self, outputs: Ints) -> Ints:
        """A code for each output's item."""
        if self.panel.cluster is None:
            return outputs
        position = self.position[outputs]
        return np.where(position < 0, outputs, self.panel.cluster[position])

    def sample(self, outputs: Ints, values: Floats, weights: Floats | None = None) -> Sample:
        return Sample(
            values, self.units.scale, self.cluster(outputs), weights, rate=self.units.rate
        )

    def with_people(self, labels: Labels) -> Panel:
        """Return the panel with one more judge, the last: the people, pooled."""
        labels = labels.where(self.position[labels.output] >= 0)
        position, entry = np.unique(self.position[labels.output], return_inverse=True)
        design = np.full(len(position), -1)
        np.maximum.at(design, entry, labels.design)
        panel = self.panel
        theirs = Readings(
            position,
            np.full(len(position), len(panel.judges)),
            average(entry, labels.value, len(position)),
            np.where(design < 0, -1, design + len(panel.designs)),
            np.ones(len(position), bool),
        )
        both = zip(vars(panel.others).values(), vars(theirs).values(), strict=True)
        others = [np.concatenate(pair) for pair in both]
        order = np.argsort(others[0], kind="stable")
        people = JudgeVersion("people", kind="human", scale=self.units.scale)
        return replace(
            panel,
            judges=[*panel.judges, people],
            others=Readings(*(column[order] for column in others)),
            designs=[*panel.designs, *self.designs],
        )

    def weights(self, panel: Panel) -> Floats:
        """Undo quotas and visible bias in the choice of outputs to label, period by period.

        `panel` comes from `with_people`. Returns a weight for each of its positions.
        """
        people = len(panel.judges) - 1
        chosen = selection(self.history, panel, (people,), None)
        weights, at = np.ones(len(panel.output)), panel.second(people).position
        if len(at) and (chosen.by_score or chosen.grid.strata.names):
            grid, period = chosen.grid, panel.period_of(at)
            kind = columns.group(grid.period, grid.stratum, grid.band * chosen.by_score)[0]
            size, taken = np.bincount(kind, grid.size), np.bincount(kind, grid.count(at))
            found = (size / np.maximum(taken, 1))[kind[grid.cell[at]]]
            weights[at] = found / average(period, found, len(panel.periods))[period]
        return weights

    def searched(self, by: By) -> list[Strata]:
        """The groupings to search: `by`, or else every column that tells kinds of output apart."""
        if names_of(by):
            return [self.history.strata(self.panel, by)]
        return [
            self.history.strata(self.panel, name)
            for name in self.history.stratum_columns
            if 1 < len(columns.encode(self.panel.outputs[name])[1]) <= _MOST_LEVELS
        ]


def verdicts(criterion: Criterion, rows: Ints, pass_at: float | None) -> Floats:
    """Turn some scores into pass and fail, by `pass_at` or else by the rows' own status."""
    value = criterion.value[rows]
    if pass_at is not None:
        return np.where(np.isnan(value), np.nan, value >= pass_at - 1e-9)
    passed = columns.floats(criterion.block, "passed")[rows]
    binary = np.array([judge.scale == UNIT for judge in criterion.judges])[criterion.judge[rows]]
    passed = np.where(np.isnan(passed) & binary & np.isin(value, UNIT), value, passed)
    if (np.isnan(passed) & ~np.isnan(value)).any():
        raise ArgumentError(
            "Some scores are grades, and are to be compared with verdicts. "
            "Give the lowest passing grade, as pass_at=4."
        )
    return np.where(np.isnan(value), np.nan, passed)


def part_of_scale(name: str, value: float, span: float, *, zero: bool = False) -> float:
    """Refuse a difference that the scale cannot hold."""
    if not (isinstance(value, int | float) and 0 <= value < span and (zero or value)):
        raise ArgumentError(
            f"{name} is a difference in score below {span:g}, as {0.05 * span:g}; got {value!r}."
        )
    return value


def _graded(criterion: Criterion) -> bool:
    """Whether any score is other than pass or fail."""
    value = criterion.value
    scales: set[Scale | None] = {judge.scale for judge in criterion.judges}
    return scales != {UNIT} or bool(((value > 0) & (value < 1)).any())


def _read(criterion: Criterion, rows: Ints) -> tuple[Floats, Bools]:
    """Return the labels, and mark the grades among them.

    A scale declared for the judge puts a person's 0 off the scale; here it is a fail again.
    """
    raw, rater = columns.floats(criterion.block, "value")[rows], criterion.judge[rows]
    grades = np.bincount(rater, (raw != 0) & (raw != 1) & ~np.isnan(raw))
    graded = ((grades > 0) | ((np.bincount(rater) < _ENOUGH) & grades.any()))[rater]
    return np.where(graded, criterion.value[rows], raw), graded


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
    size = len(criterion.judges)
    other = ~columns.among(criterion.block, "purpose", "review")
    reviewers = np.bincount(criterion.judge[other], minlength=size) == 0
    return np.array(
        [
            judge.kind == "human"
            or bool(_RATER.fullmatch(judge.label))
            or (bool(reviews) and not judge.parts)
            or judge.fingerprint in (named or ())
            for judge, reviews in zip(criterion.judges, reviewers, strict=True)
        ]
    )
