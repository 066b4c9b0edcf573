"""A change that comes from outputs with no counterpart is doubted, and a real one is not."""

import numpy as np
import pandas as pd
import pytest

import digline_lab as dl


def suite(gain):
    """Fifty hard cases join 150 that stay."""
    rng = np.random.default_rng(0)
    level = np.append(rng.uniform(3, 4, 150), rng.uniform(1.5, 2.5, 50))
    runs = [
        pd.DataFrame({"item_id": range(n), "period": period, "score": level[:n] + lift})
        for period, n, lift in (("2026Q3", 150, 0), ("2026Q4", 200, gain))
    ]
    return pd.concat(runs)


def traffic(gain, *, harder, kept):
    rng, times = np.random.default_rng(0), pd.date_range("2026-07-01", "2026-12-31", periods=8000)
    later, age = times.quarter == 4, (times - times.to_period("Q").start_time).days
    rows = pd.DataFrame({"item_id": range(8000), "produced_at": times, "age": age})
    rows["weekday"] = times.day_of_week
    rows["score"] = rng.uniform(2.5, 4, 8000) - 0.6 * rows.eval(harder) + gain * later
    return rows[~later | rows.eval(kept)].drop(columns=["age", "weekday"])


WORLDS = {
    "the items that both have": suite,
    "the weekdays that both have": lambda g: traffic(g, harder="weekday > 4", kept="weekday < 5"),
    "the same part of each period": lambda g: traffic(g, harder="age / 90", kept="age < 55"),
}


def compared(ground, gain):
    return dl.compare(dl.load(WORLDS[ground](gain), judge="v4", scale=(1, 5)))


@pytest.mark.parametrize("ground", WORLDS)
def test_no_claim_rests_on_outputs_without_a_counterpart(ground):
    split = compared(ground, 0.0)
    assert split.product.excludes_zero and split.verdict == "unclear"
    figure = split.finding.split(f"on {ground} it is ")[1].split(",")[0]
    assert abs(float(figure)) < 0.03


@pytest.mark.parametrize("ground", WORLDS)
def test_a_real_fall_is_still_named(ground):
    assert compared(ground, -0.4).verdict == "worse"
