"""Outputs that share one verdict count as one cluster."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import digline_lab as dl


def rescored(rng, calls, *, marked=True, sampled=600):
    """A quarter of 600 outputs with few distinct requests, which a noisy judge scored once each."""
    rows = pd.DataFrame({"item_id": np.arange(600), "period": "2026Q3", "judge": "v4", "score": 3})
    call = rng.integers(0, calls, 600)
    again = rows.assign(judge="v5", role="rescore", score=rng.integers(1, 6, calls)[call])
    if marked:
        again["shared_call"] = [f"call-{one}" for one in call]
    history = dl.load(rows, scale=(1, 5)).add(again.sample(sampled, random_state=rng))
    return dl.restate(history, "v5").to_pandas().iloc[0], again["score"], call


def test_the_interval_is_that_of_the_calls():
    row, scores, call = rescored(np.random.default_rng(0), 100)
    fit = sm.OLS(scores, np.ones(600)).fit(cov_type="cluster", cov_kwds={"groups": call})
    assert row["high"] - row["low"] == pytest.approx(2 * 1.984 * fit.bse.iloc[0], rel=0.1)


@pytest.mark.parametrize("sampled", [600, 200])
def test_it_covers_what_fresh_calls_would_average(sampled):
    rng = np.random.default_rng(1)
    rows = [rescored(rng, 30, sampled=sampled)[0] for _ in range(30)]
    assert sum(row["low"] <= 3 <= row["high"] for row in rows) >= 27


def test_calls_that_nothing_shares_change_nothing():
    marked, plain = (rescored(np.random.default_rng(2), 10**6, marked=m)[0] for m in (True, False))
    assert (marked["low"], marked["high"]) == (plain["low"], plain["high"])
