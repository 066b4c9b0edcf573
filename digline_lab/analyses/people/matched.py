"""A judge's scores matched with people's labels of the same outputs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from digline_lab.analyses.people.labels import Labels, Reviews
from digline_lab.columns import Bools, Floats, Ints
from digline_lab.history.scales import UNIT
from digline_lab.results import count
from digline_lab.stats import concordance
from digline_lab.stats.concordance import Ratings
from digline_lab.stats.intervals import UNKNOWN, Estimate
from digline_lab.stats.samples import Sample, paired_difference

_MOST_GRADES = 11  # a finer scale is tabulated in five steps
_SLIGHT = 0.02  # of the scale: a smaller gain in closeness to people is none


@dataclass(frozen=True)
class Matched:
    """The labelled outputs that a judge scored: its `scores`, and the people's mean `values`."""

    reviews: Reviews
    name: str
    labels: Labels
    outputs: Ints
    scores: Floats
    values: Floats
    weights: Floats

    @classmethod
    def of(cls, reviews: Reviews, labels: Labels, weights: Floats, judge: int) -> Matched:
        """`weights` has an entry for each of `reviews.outputs`."""
        outputs, values = labels.pooled()
        scores = reviews.outputs.scores[outputs, judge]
        every = cls(
            reviews=reviews,
            name=reviews.scope.label(judge),
            labels=labels,
            outputs=outputs,
            scores=scores,
            values=values,
            weights=weights[outputs],
        )
        return every.where(~np.isnan(scores))

    def where(self, chosen: Bools | slice) -> Matched:
        outputs = self.outputs[chosen]
        labels = self.labels.where(np.isin(self.labels.output, outputs))
        rest = (column[chosen] for column in (self.scores, self.values, self.weights))
        return Matched(self.reviews, self.name, labels, outputs, *rest)

    def sample(self, values: Floats) -> Sample:
        return self.reviews.outputs.sample(self.outputs, values, self.weights)

    def lean(self, confidence: float) -> Estimate:
        """The judge's mean less the people's."""
        return paired_difference(self.sample(self.values), self.scores, confidence)

    def ratings(self) -> Ratings:
        """Each label paired with the judge's score."""
        at = np.searchsorted(self.outputs, self.labels.output)
        weight = self.weights[at] / np.bincount(at)[at] / self.weights.mean()
        first, second = (_unit(self.reviews, v) for v in (self.labels.value, self.scores[at]))
        return Ratings(first, second, weight, self.reviews.outputs.item[self.labels.output])

    def distance(self) -> Sample:
        """How far the judge is from an output's labels, on average, as a share of the scale."""
        pairs, at = self.ratings(), np.searchsorted(self.outputs, self.labels.output)
        apart = np.bincount(at, np.abs(pairs.first - pairs.second)) / np.bincount(at)
        return replace(self.sample(apart), scale=UNIT)

    def figures(self, confidence: float) -> dict[str, Any]:
        if not len(self.outputs):
            return {}
        pairs, recall = self.ratings(), UNKNOWN
        if self.reviews.units.rate and (failed := self.values < 1).any():
            caught = 1 - self.scores[failed]
            weights = (self.weights * (1 - self.values))[failed]
            sample = self.reviews.outputs.sample(self.outputs[failed], caught, weights)
            recall = sample.interval(confidence)
        return {
            "n": len(self.outputs),
            "judge_mean": self.sample(self.scores).mean,
            "people_mean": self.sample(self.values).mean,
            **spelled("recall", recall),
            **spelled("lean", self.lean(confidence)),
            **_concordance(self.reviews, pairs, pairs, confidence),
        }

    def confusion(self) -> pd.DataFrame:
        pairs, grades = self.ratings(), _grades(self.reviews)
        table = np.zeros((len(grades), len(grades)))
        np.add.at(table, (_step(pairs.first, grades), _step(pairs.second, grades)), pairs.weight)
        whole = np.allclose(table, table.round())
        return pd.DataFrame(
            table.round().astype(int) if whole else table,
            pd.Index(grades, name="people"),
            pd.Index(grades, name=self.name),
        )


def among_people(
    reviews: Reviews, labels: Labels, weights: Floats, confidence: float
) -> dict[str, Any]:
    """The agreement of the raters with each other, on the outputs that several of them labelled."""
    one, other, raters = concordance.among(labels.output, labels.rater)
    if not len(one):
        return {}
    output, value = labels.output[one], _unit(reviews, labels.value)
    weight = weights[output]
    weight /= weight.mean() * (raters - 1)
    by_label = Ratings(value[one], value[other], weight, reviews.outputs.item[output])
    by_output = replace(by_label, weight=weight * 2 / raters)
    return {"n": len(np.unique(output)), **_concordance(reviews, by_output, by_label, confidence)}


def spelled(name: str, found: Estimate) -> dict[str, float]:
    """An estimate as three columns."""
    return {name: found.estimate, f"{name}_low": found.low, f"{name}_high": found.high}


def _concordance(
    reviews: Reviews, pairs: Ratings, for_alpha: Ratings, confidence: float
) -> dict[str, float]:
    grades = _grades(reviews)
    same = (_step(pairs.first, grades) == _step(pairs.second, grades)).astype(float)
    if reviews.units.rate:
        same = 1 - np.abs(pairs.first - pairs.second)
    share = Sample(same, UNIT, pairs.cluster, pairs.weight, rate=True)
    return {
        **spelled("agreement", share.interval(confidence)),
        **spelled("kappa", concordance.kappa(pairs, confidence)),
        **spelled("alpha", concordance.alpha(for_alpha, confidence)),
    }


def _unit(reviews: Reviews, values: Floats) -> Floats:
    return (values - reviews.units.scale[0]) / reviews.span


def _grades(reviews: Reviews) -> list[Any]:
    if reviews.units.rate:
        return ["fail", "pass"]
    low, high = reviews.units.scale
    if float(low).is_integer() and reviews.span in range(2, _MOST_GRADES):
        return list(range(int(low), int(high) + 1))
    return np.linspace(low, high, 5).tolist()


def _step(values: Floats, grades: list[Any]) -> Ints:
    return np.floor(values * (len(grades) - 1) + 0.5).astype(int)


@dataclass(frozen=True)
class Succession:
    """Two judges against people, on the `n` labelled outputs that both scored.

    Attributes
    ----------
    offset
        The new judge's mean less the old one's: above zero it is kinder.
    closer
        How much closer the new judge is to people's labels. On verdicts, the gain in agreement.
    verdict
        ``more right``, ``less right``, ``only kinder``, ``only stricter``, ``alike`` or
        ``inconclusive``. "Only" needs the interval to exclude a gain, not merely to include none.
    """

    old: str
    new: str
    n: int
    offset: Estimate
    closer: Estimate
    verdict: str
    finding: str

    @classmethod
    def of(cls, old: Matched, new: Matched, confidence: float) -> Succession | None:
        """Return None where the two scored no labelled output in common."""
        old = old.where(np.isin(old.outputs, new.outputs))
        new = new.where(np.isin(new.outputs, old.outputs))
        if not len(new.outputs):
            return None
        units, span = new.reviews.units, new.reviews.span
        offset = paired_difference(old.sample(old.scores), new.scores, confidence)
        gain = -paired_difference(old.distance(), new.distance().values, confidence)
        closer = Estimate(*(span * x for x in vars(gain).values()))
        way = "kinder" if offset.estimate > 0 else "stricter"
        # If every changed score were a correction, the gain would be as large as the offset.
        no_gain = closer.high < max(_SLIGHT * span, abs(offset.estimate) / 2)
        if closer.low > 0:
            verdict, claim = "more right", f"is more right than {old.name}"
        elif offset.excludes_zero and abs(offset.estimate) >= _SLIGHT * span and no_gain:
            verdict, right = f"only {way}", "less" if closer.high < 0 else "no more"
            claim = f"is only {way} than {old.name}, and {right} right"
        elif closer.high < 0:
            verdict, claim = "less right", f"is less right than {old.name}"
        elif max(-closer.low, closer.high, -offset.low, offset.high) < _SLIGHT * span:
            verdict, claim = "alike", f"differs little from {old.name}"
        else:
            verdict, claim = "inconclusive", f"is not shown to be more right than {old.name}"
        what = "agreement with people" if units.rate else "closeness to people"
        finding = (
            f"{new.name} {claim}: on {count(len(new.outputs), 'labelled output')} its {what} "
            f"differs by {units.stated(closer, confidence)} and its {units.name} by "
            f"{units.stated(offset, confidence)}."
        )
        return cls(old.name, new.name, len(new.outputs), offset, closer, verdict, finding)
