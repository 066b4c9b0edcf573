"""The sums from cells, from SQL and from fetched rows are the same sums."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest

import digline_lab as dl
from digline_lab.analyses.scope import scope_of
from digline_lab.queries.moments import moments
from digline_lab.stats.intervals import difference_interval, mean_interval
from digline_lab.stats.samples import Sample, difference


@pytest.mark.parametrize("recurring", [False, True])
@pytest.mark.parametrize("clustered", [False, True])
def test_a_query_and_fetched_rows_give_the_same_intervals(recurring, clustered):
    n, rng = 600, np.random.default_rng(0)
    rows = pd.DataFrame({"item_id": np.arange(n) % (300 if recurring else n), "judge": "v4"})
    rows = rows.assign(score=rng.uniform(1, 5, n), weight=rng.uniform(1, 9, n))
    rows = rows.assign(period=np.repeat(["2026Q3", "2026Q4"], n // 2), team=rows.item_id % 30)
    history = dl.load(rows, scale=(1, 5), columns={"cluster": "team" if clustered else "item_id"})
    scope = scope_of(history)
    scores = [scope.reported(scope.cube(), period) for period in (0, 1)]
    means, (change,) = moments(scores, [tuple(scores)], scope.clustering)

    samples = [
        Sample(
            part.score.to_numpy(),
            (1, 5),
            items=part.item_id.to_numpy(),
            weights=part.weight.to_numpy(),
            clusters=part.team.to_numpy() if clustered else None,
            clustering=scope.clustering,
        )
        for _, part in rows.groupby("period")
    ]
    for mean, sample in zip(means, samples, strict=True):
        assert astuple(mean_interval(mean, 0.95)) == pytest.approx(astuple(sample.interval(0.95)))
    expected = astuple(difference(*samples, 0.95))
    assert astuple(difference_interval(change, 0.95)) == pytest.approx(expected)
