"""`offsets`: how far a new judge moves the scores of each kind of output."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from digline_lab import columns
from digline_lab.analyses.common import Options, prepare, worst_case
from digline_lab.analyses.grid import UNSCORED
from digline_lab.analyses.routes import Route
from digline_lab.analyses.selection import Selection, selection
from digline_lab.columns import Floats, Ints
from digline_lab.errors import ArgumentError, NotComparableError
from digline_lab.history import History
from digline_lab.history.panel import Panel
from digline_lab.history.strata import By, within_periods
from digline_lab.results import Pictured, Units, count, joined, percent
from digline_lab.stats.intervals import UNKNOWN, Estimate, paired_difference
from digline_lab.stats.stability import Stability as Test


@dataclass(frozen=True)
class Paired:
    """The outputs that two judges both scored, and how many outputs each one stands for."""

    panel: Panel
    old: int
    new: int
    positions: Ints
    before: Floats
    after: Floats
    weights: Floats | None
    failed: Ints  # positions at which both were asked, and one gave no score
    selection: Selection

    @classmethod
    def of(cls, history: History, panel: Panel, old: Any, new: Any, by: By) -> Paired:
        """By default the newest judge and the one before it."""
        second = panel.newest if new is None else panel.find_judge(new)
        earlier = max((j for j in panel.models if j < second), default=-1)
        first = earlier if old is None else panel.find_judge(old)
        if first < 0 or first == second:
            raise ArgumentError(
                f"This takes two different judges, and has only {panel.label(second)}."
            )
        looked = np.zeros(len(panel.value), bool)
        looked[panel.second(first).position] = looked[panel.second(second).position] = True
        near = np.flatnonzero(looked)
        (before, was_asked), (after, is_asked) = (panel.scores(j, near) for j in (first, second))
        both = ~np.isnan(before) & ~np.isnan(after)
        if not both.any():
            raise NotComparableError(
                f"{panel.label(first)} and {panel.label(second)} have scored no output in common. "
                f"Draw some with rescore_set(), score them with {panel.label(second)}, and "
                "add() them."
            )
        chosen = selection(history, panel, tuple(sorted((first, second))), by)
        failed = near[was_asked & is_asked & ~both]
        weights = _weights(chosen, near[both])
        return cls(
            panel, first, second, near[both], before[both], after[both], weights, failed, chosen
        )

    @property
    def names(self) -> tuple[str, str]:
        return self.panel.label(self.old), self.panel.label(self.new)

    def require_one_scale(self) -> None:
        if not self.panel.comparable(self.old, self.new):
            raise NotComparableError(
                f"{' and '.join(self.names)} have different scales or pairwise anchors, so no "
                "offset lies between them. restate() works from the new judge's own scores."
            )

    def offset(self, positions: Ints, confidence: float) -> dict[str, Any]:
        """Estimate the offset on some of the outputs."""
        at = np.searchsorted(self.positions, positions)
        sample = self.panel.sample(self.old, positions, self.before[at])
        sample = replace(sample, weights=None if self.weights is None else self.weights[at])
        change = self.after[at] - self.before[at]
        return {
            "n": len(at),
            **vars(paired_difference(sample, self.after[at], confidence) if len(at) else UNKNOWN),
            "old_mean": sample.mean,
            "new_mean": replace(sample, values=self.after[at]).mean,
            "up": int((change > 1e-9).sum()),
            "down": int((change < -1e-9).sum()),
        }

    def stability(self) -> Test:
        """The test of whether the offsets hold across periods."""
        for judges in ((self.old, self.new), (self.new, self.old)):
            if len((route := Route.along(self.selection.grid, judges)).paired.position):
                return route.bridge.stability()
        return Test("untested", np.nan, np.nan, np.nan)


def _weights(chosen: Selection, positions: Ints) -> Floats | None:
    """Undo unequal chances of being re-scored: each cell counts by its size."""
    grid = chosen.grid
    taken = grid.count(positions)
    sampled = np.isin(grid.period * len(grid.panel.judges) + grid.judge,
                      (grid.period * len(grid.panel.judges) + grid.judge)[taken > 0])  # fmt: skip
    size = grid.size * (sampled & ((grid.band != UNSCORED) | (taken > 0)))
    weights = np.ones(len(size))
    levels: list[tuple[Ints, ...]] = []
    levels += [(grid.period, grid.judge, grid.stratum, grid.band)] * chosen.by_score
    levels += [(grid.period, grid.judge, grid.stratum)] * (chosen.by_period or chosen.by_score)
    for keys in [*levels, (grid.stratum,)]:
        group, _ = columns.group(*keys)
        held = np.bincount(group, taken * weights)
        weights *= (np.bincount(group, size) / np.where(held > 0, held, 1))[group]
    found = weights[grid.cell[positions]]
    return None if np.ptp(found) < 1e-9 else found


@dataclass(frozen=True, repr=False, eq=False)
class Offsets(Pictured):
    """One row per stratum: the new judge's mean less the old one's on the same `n` outputs, of
    which `up` rose and `down` fell. It is not a number to add to a series: use `restate`."""

    old: str
    new: str
    by: tuple[str, ...]
    labels: tuple[str, ...]
    units: Units
    confidence: float

    def shown(self) -> pd.DataFrame:
        rows = self.table
        shown = rows[[*self.by, "n", "up", "down"]].assign(
            offset=list(map(self.units.change, rows["estimate"]))
        )
        shown[percent(self.confidence)] = list(map(self.units.changes, rows["low"], rows["high"]))
        return shown


def offsets(
    history: History,
    old: str | None = None,
    new: str | None = None,
    *,
    by: By = None,
    confidence: float = 0.95,
    **options: Unpack[Options],
) -> Offsets:
    """Estimate the new judge's effect on each stratum, from outputs that both judges scored.

    Outputs are weighted to undo the quotas of a re-score set. The interval is paired, treats an
    item that recurs as one cluster, and allows for a large move that the sample missed, so it
    has width even when nothing moved. It describes the stratum's kind of output, not only the
    stored ones.

    Parameters
    ----------
    old, new
        Judges, by name or fingerprint. By default the last two.
    **options
        See `Options`.

    Examples
    --------
    >>> import digline_lab as dl
    >>> found = dl.offsets(dl.example(), "v4", "v5", by="topic").to_pandas()
    >>> bool(found.estimate.max() > 0.5 > 0.1 > found.estimate.min())
    True
    """
    history, panel = prepare(history, confidence, options)
    paired = Paired.of(history, panel, old, new, by)
    paired.require_one_scale()
    strata, units = history.strata(panel, by), panel.units(paired.new)
    members = dict(strata.split(paired.positions))
    rows = pd.DataFrame(
        paired.offset(members.get(s, paired.positions[:0]), confidence) for s in range(len(strata))
    )
    rows["unscored"] = np.bincount(strata.code[paired.failed], minlength=len(strata))
    table = strata.table(range(len(strata)), rows)
    labels = tuple(map(strata.label, range(len(strata))))
    notes = []
    if empty := [repr(label) for label, n in zip(labels, rows["n"], strict=True) if not n]:
        notes.append(f"No output was scored by both judges in {joined(empty)}.")
    if failed := int(rows["unscored"].sum()):
        share = rows["unscored"] / (rows["unscored"] + rows["n"]).clip(lower=1)
        span = units.scale[1] - units.scale[0]
        worst = worst_case(rows["estimate"][share.idxmax()], share.max(), (-span, span))
        notes.append(
            f"Left out because a judge gave no score: {count(failed, 'output')}. With them the "
            f"offset on {labels[share.idxmax()]} could be {units.changes(worst.low, worst.high)}."
        )
    if paired.weights is not None:
        notes.append("Each output is weighted by how many it stands for.")
    if paired.stability().verdict == "unstable":
        notes.append("These offsets differ between periods: see stability().")
    notes.append("An offset is not to be added to a series; restate() uses each period's own mix.")
    return Offsets(
        _finding(rows, labels, paired.names, units, confidence),
        table,
        (*notes, *paired.selection.notes, *panel.notes),
        *paired.names,
        tuple(table.columns[: len(strata.names)]),
        labels,
        units,
        confidence,
    )


def _finding(
    rows: pd.DataFrame,
    labels: tuple[str, ...],
    names: tuple[str, str],
    units: Units,
    confidence: float,
) -> str:
    size = rows["estimate"].abs()
    most, least = size.idxmax(), size.idxmin()
    stated = units.stated(Estimate(*rows.loc[most, ["estimate", "low", "high"]]), confidence)
    text = f"Against {names[0]}, {names[1]} scores {labels[most]} {stated}"
    if most == least:
        return text + "."
    rest = rows["estimate"].drop(most).dropna()
    if len(rest) == 1:
        return f"{text} and {labels[least]} {units.change(rest.iloc[0])}."
    return f"{text} and the other strata {units.changes(rest.min(), rest.max())}."


@dataclass(frozen=True, repr=False, eq=False)
class Stability(Offsets):
    """The offsets of each period and stratum, and the test of whether they hold across periods.

    Attributes
    ----------
    verdict
        ``stable``, ``unstable``, or ``untested`` when the data shows neither.
    spread, spread_high
        The standard deviation of the periods' own effects, and its upper bound.
    """

    verdict: str
    p_value: float
    spread: float
    spread_high: float


def stability(
    history: History,
    old: str | None = None,
    new: str | None = None,
    *,
    by: By = None,
    confidence: float = 0.95,
    **options: Unpack[Options],
) -> Stability:
    """Test whether a judge change has the same effect in every period, given stratum and old score.

    A period with no re-scored output of its own is restated only where it has.

    Examples
    --------
    >>> import digline_lab as dl
    >>> dl.stability(dl.example(), "v4", "v5", by="topic").verdict
    'stable'
    """
    history, panel = prepare(history, confidence, options)
    paired = Paired.of(history, panel, old, new, by)
    paired.require_one_scale()
    strata, units = history.strata(panel, within_periods(by)), panel.units(paired.new)
    rows, codes = [], []
    by_period = np.split(paired.positions, np.searchsorted(paired.positions, panel.starts[1:-1]))
    for period, positions in zip(panel.periods, by_period, strict=True):
        for stratum, members in strata.split(positions):
            rows.append({"period": period.label, **paired.offset(members, confidence)})
            codes.append(stratum)
    table = strata.table(codes, pd.DataFrame(rows), at=1)
    test = paired.stability()
    high, spread = (units.change(value, "") for value in (test.spread_high, test.spread))
    opening, periods = f"The offsets from {' to '.join(paired.names)}", table["period"].nunique()
    finding = {
        "stable": f"{opening} hold across {periods} periods, to within {high}.",
        "unstable": f"{opening} differ between periods, typically by {spread}.",
    }.get(
        test.verdict,
        f"{opening} are not shown to hold across periods; re-score more outputs in each.",
    )
    return Stability(
        finding,
        table,
        (*paired.selection.notes, *panel.notes),
        *paired.names,
        tuple(table.columns[: 1 + len(strata.names)]),
        tuple(map(strata.label, codes)),
        units,
        confidence,
        test.verdict,
        test.p_value,
        test.spread,
        test.spread_high,
    )
