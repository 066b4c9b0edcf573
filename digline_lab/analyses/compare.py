"""`compare`: how much of a movement was the product, and how much the judge."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from digline_lab.analyses.claims import Claim, Doubt
from digline_lab.analyses.period_choice import choose_periods, in_periods
from digline_lab.analyses.scope import Scope, scope_of
from digline_lab.analyses.sentences import during
from digline_lab.analyses.split import Split
from digline_lab.analyses.split_claim import claim_of
from digline_lab.analyses.split_in_words import Wording, rounded_parts, units_for
from digline_lab.errors import ArgumentError, listing
from digline_lab.history import History
from digline_lab.history.strata import LOGGED_PRODUCTS, VARIANT, By, variants_as_periods
from digline_lab.results import Pictured, Units, percent
from digline_lab.stats.intervals import Estimate

_PARTS = {
    "reported": "reported change",
    "instrument": "judge",
    "product": "product",
    "mix": "of which traffic mix",
}


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Pictured):
    """Two to four rows, of which neighbours differ only in the judge or only in the period.

    Attributes
    ----------
    before, after
        The two periods or, if `of_variants`, the two variants.
    old, new, under
        The judges that reported them, and the one under which they are compared.
    reported, instrument, product
        ``reported = instrument + product``, each with ``estimate``, ``low`` and ``high``. They
        keep their sign, whichever way is better.
    mix
        With `by`: the part of `product` that comes from the shares of the strata.
    product_worst_case
        `product` with its interval widened by the worst that unscored outputs could do.
    comparable
        False where the scale or the pairwise anchor changed: then only `product` means anything.
    headline
        The finding, short enough for a slide's title.
    subject, lower_is_better, cluster
        As for `Series`.
    """

    before: str
    after: str
    of_variants: bool
    old: str
    new: str
    under: str
    reported: Estimate
    instrument: Estimate
    product: Estimate
    mix: Estimate | None
    product_worst_case: Estimate
    claim: Claim
    comparable: bool
    headline: str
    units: Units
    confidence: float
    subject: str
    lower_is_better: bool | None
    cluster: str | None
    _by_stratum: Callable[[], pd.DataFrame]
    _errors: Callable[[], tuple[Estimate, Estimate]]

    @property
    def verdict(self) -> str:
        """``better``, ``worse``, ``same`` (within 1% of the scale) or ``unclear``.

        Where the score moved and its name suggests harm, this asks for ``lower_is_better=``.
        """
        return self.claim.verdict

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        """What could overturn the product's change. Any makes the verdict ``unclear``."""
        return self.claim.doubts

    @cached_property
    def by_stratum(self) -> pd.DataFrame:
        """Each stratum's share and mean in both periods under one judge, and its change."""
        return self._by_stratum()

    @cached_property
    def errors(self) -> tuple[Estimate, Estimate]:
        """The error of `product` that a full re-score would leave, and that which it would end."""
        return self._errors()

    @property
    def rounded(self) -> dict[str, float]:
        """The parts as they are written, so that they add up."""
        return rounded_parts(self.units, self.reported, self.product, self.mix)

    def shown(self) -> pd.DataFrame:
        units, rounded = self.units, self.rounded
        means = [
            (
                f"{r.period} under {r.judge}",
                units.level(r.estimate),
                units.levels(r.low, r.high),
                r.basis,
            )
            for r in self.table.itertuples()
        ]
        changes = [
            (name, units.change(rounded[key]), units.changes(part.low, part.high), "")
            for key, name in _PARTS.items()
            if (part := getattr(self, key)) is not None
        ]
        headers = ["", units.name, percent(self.confidence), "basis"]
        return pd.DataFrame([*means, *changes], columns=headers)


def compare(
    history: History,
    before: Any = None,
    after: Any = None,
    *,
    by: By = None,
    to: str | None = None,
    variants: Sequence[Any] | None = None,
    criterion: str | None = None,
    measure: str = "mean",
    pass_at: float | None = None,
    period: str | None = None,
    tz: str | None = None,
    confidence: float = 0.95,
) -> Comparison:
    """Split the reported change between two periods into the judge's part and the product's.

    The product's part is `after` less `before`, both whole and under one judge. The judge's part
    is the rest: the same outputs under that judge and under their own.

    Parameters
    ----------
    before, after
        Periods, as ``"2026Q3"``; by default the last two, skipping one that has barely begun. Or
        spans: ``"2026H1"``, ``"2026Q1..2026Q3"``, ``("2026-07-01", "2026-08-15")``. A range
        includes both of its ends.
    by
        Strata: they sharpen a sampled re-score, and give the part that is traffic mix.
    to
        The judge to compare under. By default the one that reported `after` or, if that cannot
        speak for both periods, another that scored them.
    variants
        Two variants, to compare the second with the first on one period: `before` if that is
        given, or else the latest that has both. Answers to the same item are paired.
    criterion, measure, pass_at, period, tz, confidence
        As for `series`.

    Raises
    ------
    NotComparableError
        If nothing bridges the two judges.
    AmbiguousError
        If no periods are named and their order is not known, or they hold several variants.

    Examples
    --------
    >>> import digline_lab as dl
    >>> split = dl.compare(dl.example(), "2026Q3", "2026Q4")
    >>> round(split.instrument.estimate, 2), round(split.product.estimate, 2), split.verdict
    (0.24, 0.07, 'better')
    """
    history, before, after = in_periods(history, before, after, period=period, tz=tz)
    scope = scope_of(
        history, criterion=criterion, measure=measure, pass_at=pass_at, confidence=confidence
    )
    judge = None if to is None else scope.find_judge(to)
    if variants is None:
        choice = choose_periods(history, [scope], before, after)
        scope.require_one_variant(by, choice.positions(scope))
        comparison = comparison_of(scope, choice.positions(scope), judge, by, confidence)
        return replace(comparison, notes=(*choice.notes, *comparison.notes))
    if before is not None and after is not None:
        raise ArgumentError("Variants are compared within one period. Name only that one.")
    side_by_side, when = variants_scope(scope, variants, after if before is None else before)
    return comparison_of(side_by_side, (0, 1), judge, by, confidence, variants_in=when)


def comparison_of(
    scope: Scope,
    periods: tuple[int, int],
    to: int | None,
    by: By,
    confidence: float,
    *,
    variants_in: str | None = None,
) -> Comparison:
    """Compare two periods of a scope. `variants_in` is as `variants_scope` returns it."""
    # A judge may treat two variants differently, so neither learns from the other's re-scores.
    split = Split.of(scope, periods, to, by, confidence, pooled=variants_in is None)
    claim, table = claim_of(split), split.table()
    wording = Wording(split, claim, units_for(split), variants_in)
    old, new = split.start.to, split.end.to
    return Comparison(
        finding=wording.finding(),
        table=table,
        notes=(*wording.notes(table), *scope.interval_notes),
        before=wording.names[0],
        after=wording.names[1],
        of_variants=variants_in is not None,
        old=scope.label(old),
        new=scope.label(new),
        under=scope.label(split.under),
        reported=split.reported,
        instrument=split.instrument,
        product=split.product,
        mix=split.mix,
        product_worst_case=split.product_worst_case,
        claim=claim,
        comparable=all(scope.comparable(judge, split.under) for judge in (old, new)),
        headline=wording.headline(),
        units=wording.units,
        confidence=confidence,
        subject=scope.subject(split.under),
        lower_is_better=scope.lower_is_better,
        cluster=scope.cluster,
        _by_stratum=split.by_stratum,
        _errors=split.product_errors,
    )


def variants_scope(scope: Scope, variants: Any, period: Any) -> tuple[Scope, str]:
    """Return a scope whose two periods are two variants, and the words for when they answered."""
    names = [str(name) for name in variants] if isinstance(variants, list | tuple) else []
    if len(set(names)) != 2 or len(names) != 2:
        raise ArgumentError(f"variants is two names, as ('A', 'B'); got {variants!r}.")
    name = _variant_column(scope, names)
    cube = scope.cube(name)
    labels = [cube.strata.label(stratum) for stratum in range(len(cube.strata))]
    strata = [labels.index(variant) for variant in names]
    answered = [np.unique(cube.period[cube.stratum == stratum]) for stratum in strata]
    shared = np.intersect1d(answered[0], answered[1])
    if period is not None:
        if scope.find_period(period) not in shared:
            raise ArgumentError(f"{listing(names)} did not both answer in {str(period)!r}.")
        shared = np.array([scope.find_period(period)])
    periods = [int((shared if len(shared) else own)[-1]) for own in answered]
    period_of = dict(zip(cube.strata.keys[strata].tolist(), periods, strict=True))
    readings = scope.readings.kept(
        ("variants", name, *period_of.items()),
        lambda: variants_as_periods(scope.readings, name, period_of),
    )
    first, second = (scope.periods[i].label for i in periods)
    return scope.derived(readings), during(first) if first == second else f" ({second} and {first})"


def _variant_column(scope: Scope, names: list[str]) -> str:
    """Find the column that holds two variants: the history's own, or one that a tool logged."""
    outputs = scope.readings.outputs
    logged = [name for name in LOGGED_PRODUCTS if name in outputs.column_names]
    offered: list[str] = []
    for name in [VARIANT] if VARIANT in outputs.column_names else logged:
        strata = scope.strata(name)
        labels = [strata.label(stratum) for stratum in range(len(strata))]
        if set(names) <= set(labels):
            return name
        offered += labels
    if offered:
        missing = [name for name in names if name not in offered] or names
        raise ArgumentError(
            f"There is no variant {listing(missing)}. There are {listing(offered)}."
        )
    raise ArgumentError(
        'The history has no variants. Name their column when loading: columns={"variant": "model"}.'
    )
