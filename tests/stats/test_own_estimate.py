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


def test_the_restating_error_counts_in_a_stratums_change():
    change = dl.compare(blind_judge(share=0.05), by="topic").by_stratum.iloc[0]
    expected = 2 * 1.96 * 2 * (1 / 100 + 1 / 2000) ** 0.5
    assert change.high - change.low == pytest.approx(expected, rel=0.2)


def traffic_variance(row):
    """Return the variance that a row's interval has beyond its re-score interval's."""
    return ((row.high - row.low) ** 2 - (row.rescore_high - row.rescore_low) ** 2) / 3.92**2


def test_what_a_clue_predicts_still_varies_in_the_traffic():
    new = np.random.default_rng(0).choice([1, 5], 4000)
    rows = pd.DataFrame({"item_id": range(4000), "period": "2026Q3", "judge": "v4", "score": 3})
    clue = rows.assign(judge="cheap", role="rescore", score=new)
    sample = rows.assign(judge="v5", score=new).sample(400, random_state=0)
    row = dl.restate(dl.load([rows, clue], scale=(1, 5)).add(sample), "v5").to_pandas().iloc[0]
    assert row.rescore_high - row.rescore_low < 0.1
    assert traffic_variance(row) == pytest.approx(4 / 4000, rel=0.1)


def test_a_later_links_noise_varies_in_the_traffic_too():
    """v4 repeats v3's constant 3, so all of v5's variance comes in along the second link."""
    rows = pd.DataFrame({"item_id": range(4400), "judge": "v3", "period": "2026Q1", "score": 3})
    rows.loc[400:, "judge"] = "v4"
    rows.loc[400:, "period"] = np.repeat(["2026Q2", "2026Q3", "2026Q4", "2027Q1"], 1000)
    first = rows[:200].assign(judge="v4")
    second = rows[400:].assign(judge="v5", score=np.tile([1, 5], 2000))
    history = dl.load(rows, scale=(1, 5)).add(pd.concat([first, second]))
    row = dl.restate(history, "v5").to_pandas().iloc[0]
    assert traffic_variance(row) == pytest.approx(4 / 400, rel=0.2)


def test_a_noisy_cell_answers_for_its_own_pairs():
    """One of 40 strata is noisy and stands for most outputs; the model alone would smooth that."""
    sizes = np.append(1e6, np.full(39, 1e3))
    cells = Cells(np.zeros(40, int), np.arange(40), np.full(40, 5), np.full(40, 3.0), sizes)
    cell = np.repeat(np.arange(40), 20)
    new = 3 + np.tile([-1.0, 1.0], 400) * np.where(cell == 0, 2, 0.1)
    pairs = Pairs(cell, np.full(800, 3.0), new, np.ones(800), None)
    bridge = fit(cells, pairs, old_scale=(1, 5), new_scale=(1, 5))
    variance = bridge.own_estimate(cells, sizes / sizes.sum()).variance
    assert variance >= 0.95 * (sizes[0] / sizes.sum()) ** 2 * 4 / 20


def test_other_periods_move_the_decisive_one_least():
    own = OwnEstimate(3.0, 0.01, 0.0, (0, 0), (1, 5), None)
    assert [own.limited(4.0, decisive=d) for d in (False, True)] == pytest.approx([3.1, 3.02])
