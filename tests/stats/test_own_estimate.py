"""Each term of a restated period's error, against a value worked out by hand or by simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import digline_lab as dl
from digline_lab.stats.bridge import fit
from digline_lab.stats.cells import Cells, Pairs
from digline_lab.stats.own_estimate import OwnEstimate


def one_cell(unseen, item=None):
    """200 pairs of one cell, whose new scores are 2 and 4 in turn."""
    cells = Cells(*np.array([[0], [0], [5]]), np.array([3.0]), np.array([float(unseen)]))
    new = np.repeat([2.0, 4.0], 100)
    pairs = Pairs(np.zeros(200, int), np.full(200, 3.0), new, np.ones(200), item)
    return fit(cells, pairs, old_scale=(1, 5), new_scale=(1, 5)).own_estimate(cells, np.ones(1))


@pytest.mark.parametrize("unseen", [100, 1_000_000])
def test_the_variance_is_that_of_the_pairs_and_of_the_unseen_outputs(unseen):
    assert one_cell(unseen).variance == pytest.approx(1 / 200 + 1 / unseen, rel=0.02)


def test_pairs_of_one_item_count_as_one():
    estimate = one_cell(1_000_000, item=np.arange(200) // 4)
    assert estimate.variance == pytest.approx(1 / 50, rel=0.02)


@pytest.mark.parametrize("hint", [0.0, 1.0, 2.0, 10.0])
def test_a_hinted_interval_covers_wherever_the_hint_lies(hint):
    values = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    low, high = np.array(
        [OwnEstimate(value, 1.0, 0.0, (0, 0), (-99, 99), hint).bounds(0.95) for value in values]
    ).T
    assert np.mean((low <= 0) & (high >= 0)) >= 0.949
    assert (np.mean(high - low) < 2 * 1.96) == (hint <= 2)


def test_a_missed_jump_gives_width_where_nothing_moved():
    low, high = OwnEstimate(3.0, 0.0, 0.0, (0.02, 0.02), (1, 5), None).bounds(0.95)
    assert (3 - low, high - 3) == pytest.approx([0.02 * stats.gamma.ppf(0.975, 0.5)] * 2, rel=0.02)


def blind_judge(n=4000, share=0.5, topics=(0.5, 0.5)):
    """v4 gives every output a 3. v5 gives a 1 or a 5, and has re-scored a `share` of Q3."""
    rng = np.random.default_rng(0)
    later = np.repeat([False, True], n)
    rows = pd.DataFrame({"item_id": range(2 * n), "period": np.where(later, "2026Q4", "2026Q3")})
    rows["topic"] = np.where(rng.random(2 * n) < np.repeat(topics, n), "a", "b")
    new = rng.choice([1, 5], 2 * n)
    rows = rows.assign(judge=np.where(later, "v5", "v4"), score=np.where(later, new, 3))
    sample = rows[["item_id"]].assign(judge="v5", score=new)[:n].sample(frac=share, random_state=0)
    return dl.load(rows, scale=(1, 5)).add(sample)


def test_the_predictions_variance_counts_in_the_interval():
    """An old judge that tells nothing leaves the plain mean of the 2,000 re-scores."""
    row = dl.restate(blind_judge()).to_pandas().iloc[0]
    assert row.high - row.low == pytest.approx(2 * 1.96 * 2 / 2000**0.5, rel=0.04)


def test_the_restating_error_counts_in_the_mix():
    """The mix is 0.6 times half the gap between the topics in Q3, which 200 re-scores estimate."""
    mix = dl.compare(blind_judge(share=0.05, topics=(0.2, 0.8)), by="topic").mix
    gap_error = 2 * (1 / 40 + 1 / 160) ** 0.5
    assert mix.high - mix.low == pytest.approx(2 * 1.96 * 0.3 * gap_error, rel=0.25)
