import numpy as np
import pandas as pd
import pytest

import digline_lab as dl
from tests import worlds


def in_turn(*judges, days=30):
    """Each judge scores 20 outputs a day for some days, from the first of January."""
    n = 20 * days * len(judges)
    when = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(n) * 72, unit="min")
    rows = pd.DataFrame({"item_id": range(n), "scored_at": when, "output": "text"})
    return rows.assign(score=np.arange(n) % 5 + 1, judge=np.repeat(judges, 20 * days))


@pytest.mark.parametrize("period", ["Q", "M"])
def test_a_rollback_restores_the_judge_and_is_a_change(period, tmp_path):
    history = dl.load(in_turn("v4", "v5", "v4"), scale=(1, 5), period=period)
    log = dl.changelog(history)
    assert [entry.title for entry in log.entries] == [
        "v4 to v5 (2026-01-31)",
        "v5 to v4 (2026-03-02)",
    ]
    assert log.finding.startswith("The judge changed 2 times")
    assert dl.restate(history).to == "v4"
    assert "for v4 to score" in dl.rescore_set(history).finding
    assert dl.freeze_canary(history, tmp_path).finding.endswith("of v4.")


def test_a_trial_does_not_displace_the_judge_in_use(tmp_path):
    history = dl.example()
    dl.freeze_figures(history, tmp_path / "figures.json", name="Q4", to="v5")
    drawn = dl.rescore_set(history.filter(period="2026Q4"), 200)
    tried = history.add(drawn.to_pandas().assign(score=3, judge="v6", scored_at="2027-01-03"))
    assert dl.restate(tried).to_pandas().equals(dl.restate(history).to_pandas())
    assert "to='v6'" in dl.restate(tried).notes[0]
    assert not dl.moved_figures(tried, tmp_path / "figures.json").to_pandas().moved.any()
    assert (dl.offsets(tried).old, dl.offsets(tried).new) == ("v4", "v5")
    assert dl.offsets(tried, new="v6").old == "v5"
    assert dl.changelog(tried).finding.startswith("The judge changed once from v4 to v5")


def test_a_judge_with_a_sliver_of_the_traffic_is_not_in_use():
    rows = in_turn("v4", days=150)
    rows.loc[(rows.index > 2000) & (rows.index % 20 == 7), "judge"] = "v5"
    assert dl.restate(dl.load(rows, scale=(1, 5))).to == "v4"


def test_two_periods_compare_under_a_named_judge():
    outputs = worlds.world()
    history = worlds.as_reported(outputs)
    for period in ("2026Q1", "2026Q2"):
        history = worlds.in_full(history, outputs, period)
    means = outputs.groupby("period")[["v4", "v5"]].mean().diff().loc["2026Q2"]
    split = dl.compare(history, "2026Q1", "2026Q2", to="v5")
    assert (split.product.estimate, split.reported.estimate) == pytest.approx((means.v5, means.v4))
    assert (split.under, len(split.table)) == ("v5", 4)
    with pytest.raises(dl.NotComparableError, match="2026Q3 cannot be restated"):
        dl.compare(history.filter(period=["2026Q2", "2026Q3"]), to="v5")


def test_a_judge_that_took_over_some_topics_is_compared_on_whole_periods():
    outputs = worlds.world(shares=(0.4, 0.4), lift=(0, 0))
    taken_over = (outputs.period == "2026Q2") & (outputs.topic == "complete")
    rows = worlds.scored(outputs, "v4").assign(judge=np.where(taken_over, "v5", "v4"))
    history = dl.load(rows, scale=(1, 5))
    first_only = worlds.in_full(history, outputs, "2026Q1")
    assert dl.compare(first_only).verdict == "unclear"
    assert dl.compare(first_only).finding.startswith("Cannot tell")

    sample = outputs[~taken_over].sample(400, random_state=0)
    history = history.add(worlds.scored(sample, "v5", keep=["item_id"]))
    levels = dl.restate(history, "v5").to_pandas().estimate
    assert dl.compare(history).product.estimate == pytest.approx(levels[1] - levels[0])
    assert not dl.compare(history).product.excludes_zero


def test_a_series_shows_a_judge_that_scored_nearly_everything():
    outputs = worlds.world(shares=(0.5,))
    rows = pd.concat([worlds.scored(outputs, "v4"), worlds.scored(outputs[3:], "v5")])
    result = dl.series(dl.load(rows, scale=(1, 5)), by="topic")
    table = result.to_pandas().query("judge == 'v5'")
    assert table.estimate.tolist() == pytest.approx(outputs[3:].groupby("topic").v5.mean().tolist())
    assert table.unscored.sum() == 3
    assert f"of {table.topic[table.unscored.idxmax()]!r}" in result.notes[0]
