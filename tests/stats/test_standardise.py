"""The intervals of standardised samples, by simulation."""

import numpy as np

from digline_lab.stats.samples import Sample
from digline_lab.stats.standardise import post_stratified, relabelled


def covers(sample, truth):
    found = sample.interval(0.95)
    return found.low <= truth <= found.high


def test_small_kinds_without_spread_still_cover():
    rng, shares, rates = np.random.default_rng(0), [0.15, 0.15, 0.7], np.array([0.03, 0.85, 0.97])
    hits = []
    for _ in range(600):
        kind = np.append(np.repeat([0, 1, 2], 3), rng.choice(3, 51, p=shares))
        sample = Sample((rng.random(60) < rates[kind]) * 1.0, (0, 1), rate=True)
        weighted = post_stratified(sample, kind, np.array(shares), exact=True)
        hits.append(covers(weighted, rates @ shares))
    assert np.mean(hits) >= 0.95


def test_a_partial_relabel_covers_the_second_raters_rate():
    rng, hits = np.random.default_rng(0), []
    for _ in range(600):
        first = (rng.random(200) < 0.9) * 1.0
        again = np.where(np.arange(200) < 30, first * (rng.random(200) < 0.85), np.nan)
        hits.append(covers(relabelled(Sample(first, (0, 1), rate=True), again), 0.9 * 0.85))
    assert np.mean(hits) >= 0.93
