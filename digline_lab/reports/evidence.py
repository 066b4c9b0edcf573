"""The results that a report rests on. Each is asked for once per history, and then kept.

This is the only module of the reports that looks inside a history.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd

from digline_lab.analyses.compare import Comparison, compare, length_of, two_periods
from digline_lab.analyses.judge_changes import summarise
from digline_lab.analyses.restate import Restatement, restate
from digline_lab.analyses.scope import Scope, scope_of
from digline_lab.analyses.segments import suggested_strata
from digline_lab.errors import ArgumentError, NotComparableError
from digline_lab.history import History
from digline_lab.history.strata import By, names_of
from digline_lab.queries.timeline import latest_date
from digline_lab.results import Units, joined, percent

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Two periods of one criterion, and the analyses of them.

    Attributes
    ----------
    first, last
        The positions of the two periods among `periods`.
    keywords
        What every analysis is called with: the criterion, the measure and the calendar.
    """

    history: History
    _scope: Scope
    first: int
    last: int
    by: tuple[str, ...]
    confidence: float
    keywords: dict[str, Any]

    @classmethod
    def of(
        cls, history: History, before: Any, after: Any, *, by: By, confidence: float, keywords: Any
    ) -> Evidence:
        keywords = keywords | {"period": keywords.get("period") or length_of(history, before)}
        scope = scope_of(history, confidence=confidence, **keywords)
        scope.strata(by)  # refuses an unknown column
        first, last = two_periods(scope, before, after)
        if first > last:
            raise ArgumentError(f"Name the earlier period first: {after!r}, then {before!r}.")
        return cls(
            history=scope.history,
            _scope=scope,
            first=first,
            last=last,
            by=names_of(by),
            confidence=confidence,
            keywords=keywords,
        )

    def result(self, analysis: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
        """Run an analysis with the report's strata, confidence and keywords."""
        keywords = {"by": self.by, "confidence": self.confidence} | keywords
        return self._scope.readings.kept(
            (analysis, arguments, *sorted(keywords.items())),
            lambda: analysis(self.history, *arguments, **keywords, **self.keywords),
        )

    @cached_property
    def outcome(self) -> Comparison | NotComparableError:
        """The comparison of the two periods, or why there is none."""
        try:
            return self.result(compare, self.before, self.after)
        except NotComparableError as refusal:
            return refusal

    @property
    def comparison(self) -> Comparison | None:
        """None when nothing bridges the two periods."""
        return self.outcome if isinstance(self.outcome, Comparison) else None

    def restated(self, judge: str | None = None, **keywords: Any) -> Restatement:
        """Restate every period, by default onto the judge of the comparison."""
        return self.result(restate, judge or self.under, **keywords)

    def segmented(self) -> Evidence:
        """Return the same periods by the strata that the data suggests, if it leaves one choice.

        Those are the strata that the re-score set was drawn by, or else the only usable column.
        """
        by = suggested_strata(self._scope, (self.first, self.last))
        segmented = replace(self, by=by)
        try:
            return segmented if segmented.comparison and segmented.under == self.under else self
        except ArgumentError:  # the set was drawn by a column that this history lacks
            return self

    @property
    def criterion(self) -> str:
        return self._scope.criterion

    @property
    def periods(self) -> list[str]:
        return [period.label for period in self._scope.periods]

    @property
    def before(self) -> str:
        return self.periods[self.first]

    @property
    def after(self) -> str:
        return self.periods[self.last]

    @property
    def old(self) -> str:
        """The judge that reported the earlier period."""
        return self._scope.label(self._scope.reporter(self.first))

    @property
    def new(self) -> str:
        """The judge that reported the later period."""
        return self._scope.label(self._scope.reporter(self.last))

    @property
    def under(self) -> str:
        """The judge on whose scale the two periods are compared."""
        return self.new if self.comparison is None else self.comparison.under

    @property
    def judges(self) -> list[str]:
        return [judge.label for judge in self._scope.judges]

    @property
    def has_labels(self) -> bool:
        """Whether people labelled any of the outputs."""
        judges = self.history.criterion(self.criterion).judges
        return any(judge.kind == "human" for judge in judges)

    def judge_named(self, name: object) -> str:
        """Return the label of the judge that a name or a fingerprint stands for."""
        return self._scope.label(self._scope.find_judge(name))

    def routine_judges(self, period: str) -> list[str]:
        """Return the judges that scored a period in the ordinary course."""
        coverage = self._scope.coverage[self.periods.index(period)]
        return [judge for judge, outputs in zip(self.judges, coverage, strict=True) if outputs]

    def outputs(self, period: str) -> int:
        """Count a period's outputs."""
        return int(self._scope.coverage[self.periods.index(period)].sum())

    def units_of(self, judge: str) -> Units:
        return self._scope.units(self._scope.find_judge(judge))

    @property
    def units(self) -> Units:
        """Those of the comparison."""
        return self.units_of(self.under) if self.comparison is None else self.comparison.units

    @property
    def one_scale(self) -> bool:
        """Whether a difference between the two periods' judges means anything."""
        return self._scope.comparable(*map(self._scope.reporter, (self.first, self.last)))

    @property
    def what_changed(self) -> str:
        """How the new judge differs from the old, as a clause to follow their names."""
        old, new = map(self._scope.reporter, (self.first, self.last))
        return summarise(self._scope.judges[old], self._scope.judges[new])

    @property
    def subject(self) -> str:
        """What a finding is about, as ``quality``."""
        return self._scope.subject(self._scope.find_judge(self.under))

    @property
    def level(self) -> str:
        """The intervals' confidence, as ``95%``."""
        return percent(self.confidence)

    @cached_property
    def source(self) -> str:
        """The footnote of every page: n, unscored, fingerprints and the data's date."""
        rows = self.restated().reported.table
        rows = rows[rows["reported"] & rows["period"].isin([self.before, self.after])]
        sizes = [
            f"{row.n:,} in {row.period} ({row.unscored:,} unscored)" for row in rows.itertuples()
        ]
        fingerprints = dict(rows[["judge", "fingerprint"]].to_numpy())
        judges = [
            name if name == fingerprint else f"{name} ({fingerprint})"
            for name, fingerprint in fingerprints.items()
        ]
        noun = "Judges" if len(judges) > 1 else "Judge"
        dated = self._dated()
        return f"n = {joined(sizes)}. {noun}: {joined(judges)}. {dated}."

    def _dated(self) -> str:
        latest = latest_date(self._scope.readings, self.history.criterion(self.criterion))
        if latest is None:
            return f"Data through {self.periods[-1]}"
        return f"Data as of {pd.Timestamp(latest, unit='us', tz=self._scope.calendar.tz):%Y-%m-%d}"
