"""The chart over time: what each judge reported, and the periods restated onto one of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from digline_lab.analyses.bridging import ESTIMATED, MEASURED, RESCORED
from digline_lab.analyses.common import sentence
from digline_lab.analyses.restate import Restatement
from digline_lab.reports.evidence import Evidence
from digline_lab.reports.page import Line, Point, Trend
from digline_lab.results import count, joined
from digline_lab.stats.intervals import Estimate

_MOST_PERIODS = 24
_ALL_LABELLED = 8  # with more periods than this, only the two that are compared have figures
_PARTIAL, _UNBRIDGED = "*", "†"


class Timeline:
    """The periods that a report shows: up to the later one, and back to the earlier at least."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        start = max(min(evidence.last + 1 - _MOST_PERIODS, evidence.first), 0)
        self.periods = evidence.panel.periods[start : evidence.last + 1]
        self.at = {period.label: at for at, period in enumerate(self.periods)}

    def points(self, rows: Iterable[Any], *, labelled: bool = True) -> tuple[Point, ...]:
        """Turn the rows of a result into points, leaving out those with no value."""
        e, few = self.evidence, len(self.at) <= _ALL_LABELLED
        return tuple(
            Point(
                self.at[row.period],
                Estimate(row.estimate, row.low, row.high),
                getattr(row, "basis", MEASURED),
                e.units.level(row.estimate)
                if labelled and getattr(row, "main", True) and (few or row.period in self._named)
                else "",
            )
            for row in rows
            if row.period in self.at and row.estimate == row.estimate
        )

    @property
    def _named(self) -> tuple[str, ...]:
        e = self.evidence
        # Neighbouring figures would run into each other on a long axis.
        crowded = len(self.at) > _MOST_PERIODS and e.last - e.first < len(self.at) / _MOST_PERIODS
        return (e.after,) if crowded else (e.before, e.after)

    @cached_property
    def _routine(self) -> pd.DataFrame:
        """The series' rows of the judges that scored these periods in the ordinary course."""
        panel, rows = self.evidence.panel, self.evidence.restated().reported.table
        own = {(panel.periods[p].label, panel.label(j)) for p, j in np.argwhere(panel.coverage)}
        keys = zip(rows["period"], rows["judge"], strict=True)
        return rows[[key in own and key[0] in self.at for key in keys]]

    def boundaries(self) -> tuple[tuple[float, str, str], ...]:
        from digline_lab.charts.eras import Eras  # it loads matplotlib

        return tuple(Eras.of(self._routine, list(self.at), self.evidence.judges).boundaries)

    def reported(self) -> tuple[list[Line], list[str]]:
        """A line per judge, and the judges that are left off because their scale differs."""
        e, others = self.evidence, []
        lines: list[Line] = []
        rows = self._routine.assign(main=self._routine["reported"])
        for judge, units in reversed(e.restated().reported.units.items()):
            if not (points := self.points(rows[rows["judge"] == judge].itertuples())):
                continue
            if (units.name, units.scale) != (e.units.name, e.units.scale):
                others.append(judge)
                continue
            shade = 0 if judge == e.under else 1 + sum(line.shade > 0 for line in lines)
            lines.append(Line(f"{judge}, as reported", judge, points, shade))
        return lines[::-1], others[::-1]

    def restated(
        self, restatement: Restatement, reported: Sequence[Line], *, labelled: bool = True
    ) -> list[Line]:
        """The line of the restated periods, if there are any."""
        rows = restatement.table
        points = self.points(rows[rows["basis"] != MEASURED].itertuples(), labelled=labelled)
        own = [line for line in reported if line.judge == restatement.to]
        taken = {point.at for point in points}
        joins = tuple(
            point
            for line in own
            for point in line.points
            if point.at not in taken and {point.at - 1, point.at + 1} & taken
        )
        name, shade = f"Restated under {restatement.to}", own[0].shade if own else 0
        return [Line(name, restatement.to, points, shade, True, joins)] if points else []

    def chart(self, name: str, heading: str, lines: Sequence[Line]) -> tuple[Trend, str]:
        """Return the chart of some lines, and the footnote that explains its marks."""
        e = self.evidence
        bridged = {p.at for line in lines if line.judge == e.under for p in line.points}
        marks = [
            _PARTIAL * period.partial + _UNBRIDGED * (at not in bridged)
            for at, period in enumerate(self.periods)
        ]
        notes = [f"Whiskers are {e.level} intervals."]
        notes += self._basis([point for line in lines if not line.shade for point in line.points])
        for mark, meaning in (
            (_UNBRIDGED, f"Not restatable under {e.under}."),
            (_PARTIAL, "The data covers only part of the period."),
        ):
            notes += [f"{mark} {meaning}"] * any(mark in found for found in marks)
        trend = Trend(name, heading, tuple(self.at), tuple(marks), tuple(lines), e.units)
        return trend, " ".join(notes)

    def _basis(self, points: Sequence[Point]) -> list[str]:
        parts = []
        for basis, how in (
            (RESCORED, "re-scored in full (filled)"),
            (ESTIMATED, "estimated (hollow)"),
        ):
            if names := [self.periods[p.at].label for p in points if p.basis == basis]:
                named = joined(names) if len(names) <= 3 else count(len(names), "period")
                parts.append(f"{named} {how}")
        return [f"Diamonds are restated: {'; '.join(parts)}."] * bool(parts)


def history_chart(evidence: Evidence, name: str, *also: str) -> tuple[Trend, str]:
    """Chart the series as reported and as restated, `also` onto some further judges."""
    timeline, units = Timeline(evidence), evidence.units
    reported, others = timeline.reported()
    lines = reported + timeline.restated(evidence.restated(), reported)
    for judge in also:
        lines += timeline.restated(evidence.restated(judge), reported, labelled=False)
    heading = sentence(evidence.subject.removeprefix("the ") if units.rate else units.name)
    if not units.rate:
        named = "" if evidence.panel.criterion == "score" else f" on {evidence.panel.criterion}"
        heading += f"{named}, from {units.scale[0]:g} to {units.scale[1]:g}"
    trend, footnote = timeline.chart(name, heading, lines)
    if others:
        footnote += f" Not drawn, being on another scale: {joined(others)}."
    return replace(trend, boundaries=timeline.boundaries()), footnote
