"""The results that a report rests on. Each is asked for once per history, and then kept."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from digline_lab import columns
from digline_lab.analyses.common import Options, prepare, subject
from digline_lab.analyses.compare import Comparison, compare, fitting, two_periods
from digline_lab.analyses.restate import Restatement, restate
from digline_lab.analyses.selection import Design
from digline_lab.errors import ArgumentError, NotComparableError
from digline_lab.history import History
from digline_lab.history.panel import Panel
from digline_lab.history.strata import By, names_of, within_periods
from digline_lab.periods import dates
from digline_lab.results import Units, count, joined, percent

T = TypeVar("T")
# A column past these limits is no segment. It may hold identifiers, or the outputs' own text.
_MOST_SEGMENTS, _FEWEST_OUTPUTS, _LONGEST_NAME = 50, 10, 80


@dataclass(frozen=True)
class Evidence:
    """Two periods of one panel, as positions `first` and `last`, and the analyses of them."""

    history: History
    panel: Panel
    first: int
    last: int
    by: tuple[str, ...]
    confidence: float
    options: Options

    @classmethod
    def of(
        cls, history: History, before: Any, after: Any, by: By, confidence: float, options: Options
    ) -> Evidence:
        options = fitting(history, before, options)
        history, panel = prepare(history, confidence, options)
        history.strata(panel, by)
        first, last = two_periods(panel, before, after)
        return cls(history, panel, first, last, names_of(by), confidence, options)

    def result(self, analysis: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
        """Run an analysis with the report's strata, confidence and options."""
        keywords = {"by": self.by, "confidence": self.confidence} | keywords
        return self.panel.kept(
            (analysis, arguments, *sorted(keywords.items())),
            lambda: analysis(self.history, *arguments, **keywords, **self.options),
        )

    @cached_property
    def outcome(self) -> Comparison | NotComparableError:
        try:
            return self.result(compare, self.before, self.after)
        except NotComparableError as refusal:
            return refusal

    @property
    def comparison(self) -> Comparison | None:
        """None when nothing bridges the two periods."""
        return self.outcome if isinstance(self.outcome, Comparison) else None

    def segmented(self) -> Evidence:
        """The same periods by the strata that the data suggests, if it leaves just one choice:
        those that the re-score set was drawn by, or else the only column that can serve."""
        designs = [Design.read(text) for text in self.panel.designs]
        by = within_periods([name for design in designs if design for name in design.by])
        if not by:
            usable = tuple(islice(filter(self._segments, self.history.stratum_columns), 2))
            by = usable if len(usable) == 1 else ()
        found = replace(self, by=by)
        try:
            return found if found.comparison and found.under == self.under else self
        except ArgumentError:  # the set was drawn by a column that this history lacks
            return self

    def _segments(self, column: str) -> bool:
        """Whether a column has a few short values, of which several occur in both periods."""
        try:
            strata = self.history.strata(self.panel, column)
        except ArgumentError:
            return False
        was, now = (strata.code[self.panel.positions(at)] for at in (self.first, self.last))
        return (
            len(strata) <= min(_MOST_SEGMENTS, len(strata.code) / _FEWEST_OUTPUTS)
            and all(len(strata.label(i)) <= _LONGEST_NAME for i in range(len(strata)))
            and len(np.intersect1d(was, now)) > 1
        )

    def restated(self, judge: str | None = None, **keywords: Any) -> Restatement:
        return self.result(restate, judge or self.under, **keywords)

    @property
    def before(self) -> str:
        return self.panel.periods[self.first].label

    @property
    def after(self) -> str:
        return self.panel.periods[self.last].label

    @property
    def old(self) -> str:
        return self.panel.label(self.panel.reporter(self.first))

    @property
    def new(self) -> str:
        return self.panel.label(self.panel.reporter(self.last))

    @property
    def judges(self) -> list[str]:
        return [judge.label for judge in self.panel.judges]

    @property
    def under(self) -> str:
        """The judge on whose scale the two periods are compared."""
        return self.new if self.comparison is None else self.comparison.table["judge"].iloc[1]

    @property
    def units(self) -> Units:
        if self.comparison is not None:
            return self.comparison.units
        return self.panel.units(self.panel.find_judge(self.under))

    @property
    def one_scale(self) -> bool:
        """Whether a difference between the two periods' judges means anything."""
        return self.panel.comparable(*map(self.panel.reporter, (self.first, self.last)))

    @property
    def subject(self) -> str:
        return subject(self.panel, self.panel.find_judge(self.under))

    @property
    def level(self) -> str:
        """The intervals' confidence, as ``95%``."""
        return percent(self.confidence)

    @cached_property
    def source(self) -> str:
        """The footnote of every page: n, unscored, fingerprints and the data's date."""
        rows = self.restated().reported.table
        rows = rows[rows["reported"] & rows["period"].isin([self.before, self.after])]
        sizes = [f"{r.n:,} in {r.period} ({r.unscored:,} unscored)" for r in rows.itertuples()]
        judges = [
            name if name == fingerprint else f"{name} ({fingerprint})"
            for name, fingerprint in dict(rows[["judge", "fingerprint"]].to_numpy()).items()
        ]
        return (
            f"n = {joined(sizes)}. Judge{'s' * (len(judges) > 1)}: {joined(judges)}. "
            f"{self.panel.kept('dated', self._dated)}."
        )

    def _dated(self) -> str:
        block = self.history.criterion(self.panel.criterion).block
        for times in (columns.times(block, "scored_at"), dates(self.panel.outputs)):
            if len(known := times[times != columns.NEVER]):
                moment = pd.Timestamp(np.max(known), unit="us", tz=self.panel.calendar.tz)
                return f"Data as of {moment:%Y-%m-%d}"
        return f"Data through {self.panel.periods[-1].label}"

    def outputs(self, period: int) -> str:
        return count(len(self.panel.positions(period)), "output")
