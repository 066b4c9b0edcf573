"""`compare`: how much of a movement was the product, and how much the judge."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from digline_lab.analyses.bridging import ESTIMATED, NOT_RESTATABLE, Restated, Restater
from digline_lab.analyses.common import Options, prepare
from digline_lab.analyses.mix import mix_samples
from digline_lab.analyses.wording import finding_of, notes_on, rounded_parts
from digline_lab.errors import ArgumentError, NotComparableError
from digline_lab.history import History
from digline_lab.history.panel import Panel
from digline_lab.history.strata import By, Strata, within_periods
from digline_lab.periods import UNDATED, Calendar
from digline_lab.results import Pictured, Units, joined, percent
from digline_lab.stats.intervals import Estimate, difference


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Pictured):
    """The three rows, of which neighbours differ only in the judge or only in the period.

    Attributes
    ----------
    reported, instrument, product
        ``reported = instrument + product``, each with ``estimate``, ``low`` and ``high``.
    mix
        With `by`: the part of `product` that comes from the shares of the strata.
    comparable
        False where the scale or the pairwise anchor changed: then only `product` means anything.
    headline
        The finding, short enough for a slide's title.
    product_worst_case
        `product` with its interval widened by the worst that unscored outputs could do.
    """

    before: str
    after: str
    old: str
    new: str
    reported: Estimate
    instrument: Estimate
    product: Estimate
    mix: Estimate | None
    product_worst_case: Estimate
    comparable: bool
    headline: str
    units: Units
    confidence: float
    _by_stratum: Callable[[], pd.DataFrame]

    @cached_property
    def by_stratum(self) -> pd.DataFrame:
        """Each stratum's share and mean in both periods under one judge, and its change."""
        return self._by_stratum()

    @property
    def rounded(self) -> dict[str, float]:
        """The parts as they are written, so that they add up."""
        return rounded_parts(self.units, self.reported, self.product, self.mix)

    def shown(self) -> pd.DataFrame:
        units, rows, parts = self.units, self.table, self.rounded
        shown = [
            [
                f"{r.period} under {r.judge}",
                units.level(r.estimate),
                units.levels(r.low, r.high),
                r.basis,
            ]
            for r in rows.itertuples()
        ]
        names = {"reported": "reported change", "instrument": "judge", "product": "product"}
        for key, name in (names | {"mix": "of which traffic mix"}).items():
            if (part := getattr(self, key)) is not None:
                shown.append(
                    [name, units.change(parts[key]), units.changes(part.low, part.high), ""]
                )
        return pd.DataFrame(shown, columns=["", units.name, percent(self.confidence), "basis"])


def compare(
    history: History,
    before: Any = None,
    after: Any = None,
    *,
    by: By = None,
    confidence: float = 0.95,
    **options: Unpack[Options],
) -> Comparison:
    """Split the reported change between two periods into the judge's part and the product's.

    The judge's part is the earlier period's outputs under the later judge, less the same outputs
    under their own. The product's part is the rest: the two periods under one judge. If only the
    later outputs were scored by both judges, the split is made under the earlier judge.

    Parameters
    ----------
    before, after
        Periods, as ``"2026Q3"``. By default the last two.
    by
        Strata: they sharpen a sampled re-score, and give the part that is traffic mix.
    **options
        See `Options`.

    Raises
    ------
    NotComparableError
        If nothing bridges the two judges.

    Examples
    --------
    >>> import digline_lab as dl
    >>> split = dl.compare(dl.example(), "2026Q3", "2026Q4")
    >>> round(split.instrument.estimate, 2), round(split.product.estimate, 2)
    (0.24, 0.07)
    """
    history, panel = prepare(history, confidence, fitting(history, before, options))
    first, last = two_periods(panel, before, after)
    old, new = panel.reporter(first), panel.reporter(last)
    onto_old, onto_new = (Restater(history, panel, judge, by) for judge in (old, new))
    start, end = onto_old.restate(first, old), onto_new.restate(last, new)
    middle, restater = (start, onto_new) if old == new else (onto_new.restate(first, old), onto_new)
    if middle.basis == NOT_RESTATABLE and old != new:
        backward = onto_old.restate(last, new)
        if backward.basis != NOT_RESTATABLE:
            middle, restater = backward, onto_old
    _refuse_gaps(start, middle, end)
    forward = middle.period == first
    earlier, later = (middle, end) if forward else (start, middle)

    def change(a: Restated, b: Restated) -> Estimate:
        return (
            difference(a.sample(), b.sample(), confidence)
            + b.error(confidence)
            - a.error(confidence)
        )

    product = change(earlier, later)
    instrument = Estimate.exact(0.0)
    if old != new:
        instrument = _instrument(*((start, middle) if forward else (middle, end)), confidence)
    reported = replace(change(start, end), estimate=instrument.estimate + product.estimate)
    strata = history.strata(panel, within_periods(by))
    mix = _mix(earlier, later, strata, confidence) if strata.names else None
    rows = [start, end] if old == new else [start, middle, end]
    table = pd.DataFrame([_row(row, confidence) for row in rows])
    was, now = (row.worst_case(row.sample().mean).error for row in (earlier, later))
    worst = replace(
        product, low=product.low + now.low - was.high, high=product.high + now.high - was.low
    )
    units = panel.units(later.to)
    while (
        product.excludes_zero
        and not units.rounded(min(abs(product.low), abs(product.high)))
        and units.extra_digits < 2
    ):
        units = replace(units, extra_digits=units.extra_digits + 1)
    parts = rounded_parts(units, reported, product, mix)
    finding, headline = finding_of(start, end, later.to, units, parts, product, worst, confidence)
    notes = notes_on(start, middle, end, strata, table, units)
    if mix is not None:
        interval = f"{percent(confidence)}: {units.changes(mix.low, mix.high)}"
        notes.insert(
            0,
            f"Of the product's part, {units.change(parts['mix'])} ({interval}) is the mix of "
            f"{joined(list(strata.names))}.",
        )
    if middle.basis == ESTIMATED:
        notes += [*middle.notes, *restater.selection.notes]
    return Comparison(
        finding,
        table,
        (*notes, *panel.notes),
        panel.periods[first].label,
        panel.periods[last].label,
        panel.label(old),
        panel.label(new),
        reported,
        instrument,
        product,
        mix,
        worst,
        panel.comparable(old, new),
        headline,
        units,
        confidence,
        partial(_by_stratum, earlier, later, strata, confidence),
    )


def fitting(history: History, label: Any, options: Options) -> Options:
    """Asked for two months of a history kept in quarters, switch to months."""
    if label is None or options.get("period") or not isinstance(history, History):
        return options
    calendar = history.settings.calendar
    if calendar.spell(label) in history.periods or calendar.parse(str(label)) is None:
        return options
    length = Calendar().settled([str(label)]).length
    return options if length == (calendar.length or "Q")[0] else options | {"period": length}


def two_periods(panel: Panel, before: Any, after: Any) -> tuple[int, int]:
    if panel.periods[0].label == UNDATED and len(panel.periods) == 1:
        raise ArgumentError(
            "A comparison takes two periods, and the rows have no date. Give them a period, "
            "produced_at or scored_at column, or name yours with columns={'scored_at': ...}."
        )
    last = len(panel.periods) - 1 if after is None else panel.find_period(after)
    first = last - 1 if before is None else panel.find_period(before)
    if first < 0 or first == last:
        raise ArgumentError(
            f"A comparison takes two periods, and has only {panel.periods[last].label}. "
            "Name two, or shorten them with period='M'."
        )
    if first > last:
        raise ArgumentError(f"Name the earlier period first: {str(after)!r}, then {str(before)!r}.")
    return first, last


def _refuse_gaps(start: Restated, middle: Restated, end: Restated) -> None:
    panel = start.panel
    before, after = (panel.periods[row.period].label for row in (start, end))
    # Scores that seem to be missing may have been given, and set aside.
    aside = "".join(f" {n}" for n in panel.notes if n.startswith(("Left out", "Off the scale")))
    for row, name in ((start, before), (end, after)):
        if row.basis == NOT_RESTATABLE:
            raise NotComparableError(f"{name} has no mean: {row.reason}.{aside}")
    if middle.basis == NOT_RESTATABLE:
        old, new = panel.label(start.to), panel.label(end.to)
        raise NotComparableError(
            f"{before} was scored by {old} and {after} by {new}, and {before} cannot be restated "
            f"because {middle.reason}. Re-score outputs of {before} with {new}: all "
            f"{len(start.positions):,}, or a set drawn with rescore_set(). Then add() the scores."
            + aside
        )


def _instrument(old: Restated, new: Restated, confidence: float) -> Estimate:
    """The same outputs under two judges: every output is paired with itself."""
    before, after = old.sample(), new.sample()
    if before.clusters is None:
        before = replace(before, clusters=np.flatnonzero(old.scored))
        after = replace(after, clusters=np.flatnonzero(new.scored))
    return difference(before, after, confidence) + new.error(confidence) - old.error(confidence)


def _mix(before: Restated, after: Restated, strata: Strata, confidence: float) -> Estimate:
    was, now = (strata.code[row.positions[row.scored]] for row in (before, after))
    samples, weights = mix_samples(before.sample(), after.sample(), was, now, len(strata))
    mix = difference(samples[0], samples[1], confidence)
    return mix + before.error(confidence, weights[0]) + after.error(confidence, weights[1])


def _by_stratum(
    before: Restated, after: Restated, strata: Strata, confidence: float
) -> pd.DataFrame:
    was, now = (dict(strata.split(row.positions[row.scored])) for row in (before, after))
    found, rows = sorted(was.keys() | now.keys()), []
    for stratum in found:
        row: dict[str, float] = {}
        samples, errors = [], []
        for name, side, members in (("before", before, was), ("after", after, now)):
            at = np.searchsorted(side.positions, members.get(stratum, side.positions[:0]))
            part = side.part(at)
            samples.append(part.sample())
            errors.append(part.error(confidence))
            row |= {
                f"share_{name}": len(at) / sum(map(len, members.values())),
                name: samples[-1].mean,
            }
        rows.append(
            row | vars(difference(samples[0], samples[1], confidence) + errors[1] - errors[0])
        )
    return strata.table(found, pd.DataFrame(rows))


def _row(row: Restated, confidence: float) -> dict[str, Any]:
    slide, full = row.intervals(confidence)
    worst = row.worst_case(slide.estimate)
    return {
        "period": row.panel.periods[row.period].label,
        "judge": row.panel.label(row.to),
        "n": int(row.scored.sum()),
        "unscored": row.unscored,
        **vars(slide),
        "basis": row.basis,
        "rescored": row.rescored,
        "rescore_low": full.low,
        "rescore_high": full.high,
        "worst_low": worst.low,
        "worst_high": worst.high,
        "fingerprint": row.panel.judges[row.to].fingerprint,
    }
