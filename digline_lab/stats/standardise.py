"""Put two samples on a like footing: the same raters, and known shares of each kind of output."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from digline_lab.columns import Floats, Ints
from digline_lab.stats.samples import Sample

_UNSEEN = 0.5
FEWEST = 3  # outputs of a kind before its own mean is used


def relabelled(sample: Sample, again: Floats) -> Sample:
    """Estimate how a second set of raters would score a sample, having re-labelled part of it.

    `again` is NaN for the rest. This is the two-phase stratified estimator (Neyman 1938), by
    whether the first label was high or low; the values are its terms, not labels.
    """
    shift, done = again - sample.values, ~np.isnan(again)
    kind = (sample.values >= sample.mean).astype(int)
    if np.bincount(kind[done], minlength=2).min() < FEWEST:
        kind[:] = 0
    taken = np.bincount(kind[done])
    mean = (np.bincount(kind[done], shift[done]) / taken)[kind]
    rest = np.where(done, (shift - mean) * (np.bincount(kind) / taken)[kind], 0)
    # A few unchanged labels do not show that none would change: allow for one full reversal.
    unseen = ((sample.scale[1] - sample.scale[0]) / done.sum()) ** 2 * (1 - done.mean())
    return replace(sample, values=sample.values + mean + rest, hidden=float(unseen), rate=False)


def post_stratified(sample: Sample, kind: Ints, counts: Floats, *, exact: bool = False) -> Sample:
    """Weight a sample to the `counts` of each kind, which removes the variance between kinds.

    Outputs of kind -1 keep their weight. Unless `exact`, the counts are those of a larger sample,
    whose own variance stays in.
    """
    known, weights = kind >= 0, np.array(sample.shares())
    code, shares = kind[known], counts / counts.sum()
    n, held = (np.bincount(code, w, len(counts)) for w in (None, weights[known]))
    held = np.where(n > 0, held, 1)
    means = np.bincount(code, (weights * sample.values)[known], len(counts)) / held
    weights[known] *= (weights[known].sum() * shares / held)[code]
    mean = float(weights @ sample.values)
    values = sample.values.copy()
    values[known] = mean + (values[known] - means[code]) * np.sqrt(n / np.maximum(n - 1, 1))[code]
    # Small kinds often show no spread at all, so each is allowed a share of an unseen outlier.
    unseen = _UNSEEN * float(np.sum((shares * np.ptp(sample.scale) / np.maximum(n, 1)) ** 2))
    between = 0.0 if exact else float(shares @ (means - shares @ means) ** 2 / counts.sum())
    return replace(
        sample, values=values, weights=weights, hidden=sample.hidden + between + unseen, rate=False
    )
