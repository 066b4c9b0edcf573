"""Describe where a candidate judge acts, as rows of bars."""

from __future__ import annotations

from dataclasses import replace

from digline_lab.analyses.trial.trial import Trial
from digline_lab.charts.descriptions import Bars
from digline_lab.charts.differences import bar_of
from digline_lab.stats.intervals import Estimate


def of_trial(trial: Trial) -> Bars:
    """A row for all outputs, for each stratum that stands out, and for the rest."""
    bars = []
    for row in trial.moves.itertuples():
        move = Estimate(row.estimate, row.low, row.high)
        bar = bar_of(row.stratum, move, trial.units, "judge" if row.stands_out else "neutral")
        bars.append(replace(bar, remark=f"n = {row.n:,}"))
    heading = f"Same outputs, from {trial.old} to {trial.new}: the change in score"
    return Bars("Moves", heading, tuple(bars))
