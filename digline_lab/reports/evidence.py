"""The results that a report rests on. Each is asked for once per history, and then kept.

This is the only module of the reports that looks inside a history.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from digline_lab import columns
from digline_lab.analyses.changes import summarise
from digline_lab.analyses.common import prepare, subject
from digline_lab.analyses.compare import Comparison, compare, fitting, two_periods
from digline_lab.analyses.restate import Restatement, restate
from digline_lab.errors import ArgumentError, NotComparableError
from digline_lab.history import History
from digline_lab.history.design import Design
from digline_lab.history.panel import Panel
from digline_lab.history.strata import By, names_of, within_periods
from digline_lab.periods import dates
from digline_lab.results import Units, joined, percent

T = TypeVar("T")
# A column past these limits is no segment. It may hold identifiers, or the outputs' own text.
_MOST_SEGMENTS, _FEWEST_OUTPUTS, _LONGEST_NAME = 50, 10, 80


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
    _panel: Panel
    first: int
    last: int
    by: tuple[str, ...]
    confidence: float
    keywords: dict[str, Any]

    @classmethod
    def of(
        cls, history: History, before: Any, after: Any, *, by: By, confidence: float, keywords: Any
    ) -> Evidence:
        keywords = fitting(history, before, keywords)
        history, panel = prepare(history, confidence, keywords)
        history.strata(panel, by)  # refuses an unknown column
        first, last = two_periods(panel, before, after)
        return cls(
            history=history,
            _panel=panel,
            first=first,
            last=last,
            by=names_of(by),
            confidence=confidence,
            keywords=keywords,
        )

    def result(self, analysis: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
        """Run an analysis with the report's strata, confidence and keywords."""
        keywords = {"by": self.by, "confidence": self.confidence} | keywords
        return self._panel.kept(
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
        designs = [Design.read(text) for text in self._panel.designs]
        by = within_periods([name for design in designs if design for name in design.by])
        if not by:
            usable = tuple(islice(filter(self._is_segment, self.history.stratum_columns), 2))
            by = usable if len(usable) == 1 else ()
        segmented = replace(self, by=by)
        try:
            return segmented if segmented.comparison and segmented.under == self.under else self
        except ArgumentError:  # the set was drawn by a column that this history lacks
            return self

    def _is_segment(self, column: str) -> bool:
        """Whether a column has a few short values, of which several occur in both periods."""
        try:
            strata = self.history.strata(self._panel, column)
        except ArgumentError:
            return False
        was, now = (strata.code[self._panel.positions(at)] for at in (self.first, self.last))
        return (
            len(strata) <= min(_MOST_SEGMENTS, len(strata.code) / _FEWEST_OUTPUTS)
            and all(len(strata.label(i)) <= _LONGEST_NAME for i in range(len(strata)))
            and len(np.intersect1d(was, now)) > 1
        )

    @property
    def criterion(self) -> str:
        return self._panel.criterion

    @property
    def periods(self) -> list[str]:
        return [period.label for period in self._panel.periods]

    @property
    def before(self) -> str:
        return self.periods[self.first]

    @property
    def after(self) -> str:
        return self.periods[self.last]

    @property
    def old(self) -> str:
        """The judge that reported the earlier period."""
        return self._panel.label(self._panel.reporter(self.first))

    @property
    def new(self) -> str:
        """The judge that reported the later period."""
        return self._panel.label(self._panel.reporter(self.last))

    @property
    def under(self) -> str:
        """The judge on whose scale the two periods are compared."""
        return self.new if self.comparison is None else self.comparison.table["judge"].iloc[1]

    @property
    def judges(self) -> list[str]:
        return [judge.label for judge in self._panel.judges]

    @property
    def has_labels(self) -> bool:
        """Whether people labelled any of the outputs."""
        judges = self.history.criterion(self.criterion).judges
        return any(judge.kind == "human" for judge in judges)

    def judge_named(self, name: object) -> str:
        """Return the label of the judge that a name or a fingerprint stands for."""
        return self._panel.label(self._panel.find_judge(name))

    def routine_judges(self, period: str) -> list[str]:
        """Return the judges that scored a period in the ordinary course."""
        coverage = self._panel.coverage[self.periods.index(period)]
        return [judge for judge, outputs in zip(self.judges, coverage, strict=True) if outputs]

    def outputs(self, period: str) -> int:
        """Count a period's outputs."""
        return int(self._panel.coverage[self.periods.index(period)].sum())

    def units_of(self, judge: str) -> Units:
        return self._panel.units(self._panel.find_judge(judge))

    @property
    def units(self) -> Units:
        """Those of the comparison."""
        return self.units_of(self.under) if self.comparison is None else self.comparison.units

    @property
    def one_scale(self) -> bool:
        """Whether a difference between the two periods' judges means anything."""
        return self._panel.comparable(*map(self._panel.reporter, (self.first, self.last)))

    @property
    def what_changed(self) -> str:
        """How the new judge differs from the old, as a clause to follow their names."""
        old, new = map(self._panel.reporter, (self.first, self.last))
        return summarise(self._panel.judges[old], self._panel.judges[new])

    @property
    def subject(self) -> str:
        """What a finding is about, as ``quality``."""
        return subject(self._panel, self._panel.find_judge(self.under))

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
        dated = self._panel.kept("dated", self._dated)
        return f"n = {joined(sizes)}. {noun}: {joined(judges)}. {dated}."

    def _dated(self) -> str:
        block = self.history.criterion(self.criterion).block
        for times in (columns.times(block, "scored_at"), dates(self._panel.outputs)):
            known = times[times != columns.NEVER]
            if len(known):
                moment = pd.Timestamp(np.max(known), unit="us", tz=self._panel.calendar.tz)
                return f"Data as of {moment:%Y-%m-%d}"
        return f"Data through {self.periods[-1]}"
