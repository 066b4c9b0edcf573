"""Traffic mix: the part of a change that comes from the shares of the strata."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from digline_lab.columns import Floats, Ints
from digline_lab.errors import ArgumentError
from digline_lab.history.panel import Panel, average
from digline_lab.history.strata import Strata
from digline_lab.results import joined
from digline_lab.stats.intervals import Sample


def shares_of(stratum: Ints, count: int) -> Floats:
    return np.bincount(stratum, minlength=count) / max(len(stratum), 1)


def reference_mix(panel: Panel, strata: Strata, mix: str) -> Floats:
    """Return the shares of the strata in a period, or in the first, the last or all of them."""
    if not strata.names:
        raise ArgumentError("mix= holds the shares of strata fixed. Name them with by=.")
    if mix == "all":
        return shares_of(strata.code, len(strata))
    ends = {"first": 0, "last": len(panel.periods) - 1}
    period = ends[mix] if str(mix) in ends else panel.find_period(mix)
    return shares_of(strata.code[panel.span(period)], len(strata))


def mix_weights(stratum: Ints, strata: Strata, shares: Floats) -> tuple[Floats, str]:
    """Weigh outputs so that their strata have given shares; also name the strata they lack."""
    own = shares_of(stratum, len(strata))
    absent = joined([repr(strata.label(s)) for s in np.flatnonzero((shares > 0) & (own == 0))])
    return (shares / np.where(own > 0, own, 1))[stratum] / max(len(stratum), 1), absent


def at_mix(
    panel: Panel, judge: int, positions: Ints, values: Floats, strata: Strata, shares: Floats
) -> tuple[Sample, str]:
    """Reweight scores to a fixed mix. If they lack some strata, return none and name those."""
    sample = panel.sample(judge, positions, values)
    stratum = strata.code[positions[~np.isnan(values)]]
    weights, absent = mix_weights(stratum, strata, shares)
    if absent:
        return Sample(values[:0], sample.scale), absent
    # With the shares fixed, the spread between strata is no longer sampling error.
    means = np.nan_to_num(average(stratum, sample.values, len(strata)))
    centred = sample.values - means[stratum] + shares @ means
    return replace(sample, values=centred, weights=weights), ""


def mix_samples(
    before: Sample, after: Sample, was: Ints, now: Ints, count: int
) -> tuple[list[Sample], list[Floats]]:
    """Recast two periods so that the difference of their means is the effect of mix.

    That effect is each stratum's change of share times its mean over both periods (Kitagawa
    1955); a new or vanished stratum counts at its one mean. Each value becomes its output's
    influence on the effect. Also returns how much each original value counts in it.
    """
    shares = [shares_of(was, count), shares_of(now, count)]
    means = [average(was, before.values, count), average(now, after.values, count)]
    seen = np.maximum((shares[0] > 0).astype(int) + (shares[1] > 0), 1)
    middle = np.nansum(means, axis=0) / seen
    reach = (float(middle[shares[0] + shares[1] > 0].min()), float(middle.max()))
    samples, weights = [], []
    for sign, sample, stratum, share, mean in zip(
        (-1, 1), (before, after), (was, now), shares, means, strict=True
    ):
        pull = ((shares[1] - shares[0]) / seen / np.where(share > 0, share, 1))[stratum]
        values = middle[stratum] + sign * pull * (sample.values - mean[stratum])
        scale = (min(reach[0], float(values.min())), max(reach[1], float(values.max())))
        samples.append(Sample(values, scale, sample.clusters))
        weights.append(pull / len(stratum))
    return samples, weights
