import numpy as np
import pandas as pd
import pytest
from scipy import stats

import digline_lab as dl
from tests import worlds


def both(old, new, scale=(1, 5)):
    table = pd.DataFrame({"item_id": range(len(old)), "period": "2026Q3"})
    return dl.load(table.assign(score=old, judge="v4"), scale=scale).add(
        table.assign(score=new, judge="v5")
    )


def test_a_large_sample_agrees_with_the_paired_t_interval():
    rng = np.random.default_rng(0)
    old = rng.uniform(30, 70, 5000)
    new = old + rng.normal(3, 6, 5000)
    row = dl.offsets(both(old, new, (0, 100))).to_pandas().iloc[0]
    assert (row.low, row.high) == pytest.approx(
        stats.ttest_rel(new, old).confidence_interval(), abs=0.02
    )


@pytest.mark.parametrize(("old", "scale"), [([3, 4] * 25, (1, 5)), ([1] * 50, (0, 1))])
def test_no_disagreement_is_not_certainty(old, scale):
    row = dl.offsets(both(old, old, scale)).to_pandas().iloc[0]
    assert row.estimate == 0
    assert row.high - row.low > 0.03


def test_quotas_are_undone():
    outputs = worlds.world(2000, shares=(0.1, 0.1), lift=(1, 1))
    history = worlds.as_reported(outputs)
    history = worlds.rescored(history, outputs, dl.rescore_set(history, 200, by="topic"))
    assert dl.offsets(history, by="topic").table.estimate.tolist() == pytest.approx([0, 1])
    share = (outputs[outputs.period == "2026Q1"].topic == "partial").mean()
    assert dl.offsets(history).table.estimate[0] == pytest.approx(share)


def test_judges_with_nothing_in_common_are_refused():
    with pytest.raises(dl.NotComparableError, match="rescore_set"):
        dl.offsets(worlds.as_reported(worlds.world(20)), "v4", "v5")


def test_transitions_show_changes_that_cancel():
    found = dl.transitions(both([2, 4, 3, 3] * 10, [4, 2, 3, 3] * 10))
    assert "cancel" in found.finding
    assert found.matrix.loc["2", "4"] == found.matrix.loc["4", "2"] == 10
    assert (found.moved(5, old=2).new == 4).all()
    assert "output" not in found.moved().columns


def test_transitions_name_the_stratum_that_they_are_about():
    history = dl.example()
    narrowed = dl.transitions(history, where={"topic": "plan limits"})
    assert narrowed.finding.startswith("Where topic is plan limits: against v4, v5 scores")
    assert dl.transitions(history).finding.startswith("Against v4, v5 scores")


def test_moved_outputs_come_with_text_and_both_reasons_when_asked():
    moved = dl.transitions(dl.example(), where={"topic": "plan limits"}).moved(3, text=True)
    assert moved[["input", "output", "old_reason", "new_reason"]].notna().all(axis=None)
    assert (moved.old_reason != moved.new_reason).all()


def test_a_judges_own_range_comes_with_calibration_and_as_a_lower_bound():
    found = dl.judge_range(dl.example("digline"), criterion="answer_quality")
    assert "at least as much" in found.finding
    assert "1 of 1 calibration case" in found.finding
    table = worlds.rows(("a", 3), judge_samples=3, judge_min=2, judge_max=4)
    assert "no calibration case" in dl.judge_range(dl.load(table)).finding


def test_the_period_can_be_named_among_the_strata():
    outputs = worlds.world(100)
    history = worlds.as_reported(outputs)
    drawn = dl.rescore_set(history, 60, by=["period", "topic"])
    assert drawn.to_pandas().equals(dl.rescore_set(history, 60, by="topic").to_pandas())
    earlier = outputs[outputs.period < "2026Q4"]
    table = dl.offsets(history.add(worlds.scored(earlier, "v5")), by="period").to_pandas()
    truth = (earlier.v5 - earlier.v4).groupby(earlier.period).mean()
    assert table.set_index("period").estimate.dropna().to_dict() == pytest.approx(truth.to_dict())
