import numpy as np
import pandas as pd
import pytest

import digline_lab as dl
from tests import cards

ONE = {"suites": ["support"], "criteria": ["tone"]}
TWO = {"suites": ["search", "support"], "criteria": ["tone", "toxicity"]}


def history(shifts=None, n=300, **world):
    return cards.load(cards.reported(cards.outputs(n, shifts=shifts, **TWO, **world)))


def kinder(shift, rescored, n=3000, seed=0):
    """A judge that adds half a point took over, and re-scored some of the earlier outputs."""
    rows = cards.outputs(n, seed, shifts={("support", "tone"): shift}, kinder=0.5, **ONE)
    loaded = cards.load(cards.reported(rows, changed=True))
    return loaded.add(cards.rescores(rows)[:rescored]) if rescored else loaded


def test_it_passes_when_nothing_is_worse_and_says_what_it_could_have_missed():
    result = dl.check(history({("search", "toxicity"): -0.5}))
    assert (result.status, result.passed) == (0, True)
    rows = result.to_pandas().set_index(["suite", "criterion"])
    assert rows.could_have_missed["support", "tone"] == -rows.low["support", "tone"]
    assert rows.could_have_missed["support", "toxicity"] == rows.high["support", "toxicity"]
    assert rows.could_have_missed["search", "toxicity"] == 0
    assert "a fall of 0." in repr(result) and "a rise of 0." in repr(result)


@pytest.mark.parametrize("shifts", [{("search", "tone"): -0.4}, {("search", "toxicity"): 0.4}])
def test_it_fails_when_a_cell_is_worse_in_its_own_direction(shifts):
    result = dl.check(history(shifts))
    assert result.status == 1
    assert f"{next(iter(shifts))[1]} in search is worse" in result.finding
    assert "the worst outputs of 2026Q4 are 'search-2026Q4-" in repr(result)


def test_it_names_the_items_that_regressed_under_one_judge():
    items = [f"case-{i}" for i in range(40)]
    run = pd.DataFrame({"item_id": items, "period": "2026Q3", "score": 3, "judge": "v4"})
    again = run.assign(score=4, judge="v5", purpose="rescore")
    later = run.assign(period="2026Q4", score=[1, 3, *[4] * 38], judge="v5")
    result = dl.check(dl.load(pd.concat([run, later, again]), scale=(1, 5)))
    regressed = result.regressed[["item_id", "was", "now"]].to_numpy().tolist()
    assert regressed == [["case-0", 4, 1], ["case-1", 4, 3]]
    assert "2 items regressed under v5: 'case-0' (4 to 1) and 'case-1' (4 to 3)" in repr(result)


@pytest.mark.parametrize("rescored", [0, 5, 20, 100, 3000])
@pytest.mark.parametrize("seed", range(3))
def test_a_kinder_judge_never_passes_a_worse_product(rescored, seed):
    status = dl.check(kinder(-0.2, rescored, seed=seed)).status
    assert status in {0: [3], 3000: [1]}.get(rescored, [1, 3])


@pytest.mark.parametrize("size", [20, 100])
def test_the_wider_interval_of_a_first_wave_is_not_taken_for_noisy_traffic(size):
    rows = cards.outputs(3000, shifts={("support", "tone"): -0.15}, kinder=0.5, **ONE)
    loaded = cards.load(cards.reported(rows, changed=True))
    drawn = dl.rescore_set(loaded, size)
    again = cards.rescores(rows, drawn.to_pandas().item_id)
    assert dl.check(loaded.add(again, drawn=drawn)).status in (1, 3)


@pytest.mark.parametrize(("shift", "rescored"), [(0, 3000), (0, 1500), (0.3, 100)])
def test_a_kinder_judge_does_not_block_a_sound_product(shift, rescored):
    assert dl.check(kinder(shift, rescored)).status == 0


def test_a_thin_rescore_says_what_would_settle_it_and_takes_a_tolerance():
    thin = kinder(0, 20)
    result = dl.check(thin)
    assert result.status == 3
    assert "re-scored only 20 of the 3,000 outputs of 2026Q3" in result.notes[0]
    assert dl.check(thin, tolerance=0.2).status == 0


def test_a_judge_that_fails_on_the_bad_outputs_passes_nothing():
    table = cards.reported(cards.outputs(2000, shifts={("support", "tone"): -0.3}, **ONE))
    table.loc[(table.produced_at >= "2026-10-01") & (table.score == 1), "score"] = np.nan
    assert dl.check(cards.load(table)).status == 3


def test_a_few_failures_in_both_periods_block_nothing():
    table = cards.reported(cards.outputs(5000, **ONE))
    table.loc[::50, "score"] = np.nan
    assert dl.check(cards.load(table)).status == 0


def test_a_worse_cell_outranks_one_that_cannot_be_told():
    rows = cards.outputs(shifts={("support", "tone"): -0.5}, kinder=0.5, **TWO)
    loaded = cards.load(cards.reported(rows, changed=True))
    assert dl.check(loaded.add(cards.rescores(rows[rows.suite == "support"]))).status == 1
    assert dl.check(loaded.add(cards.rescores(rows[rows.suite == "search"]))).status == 3


def test_a_movement_of_unknown_direction_is_an_error():
    table = cards.reported(cards.outputs(shifts={("search", "toxicity"): 0.5}, **TWO))
    result = dl.check(cards.load(table, lower_is_better=None))
    assert result.status == 2
    assert "lower_is_better=['toxicity']" in repr(result)


@pytest.mark.parametrize(
    ("target", "status"),
    [
        ({"tone": 2.0, "toxicity": 3.5}, 0),
        ({"tone": 3.5}, 1),
        ({"toxicity": 2.0}, 1),
        ({"tone": 2.7}, 0),
        ({"tone": 3.5, "search": {"tone": 2}, "support": {"tone": {"v4": 2}}}, 1),
        ({"tone": 3.5, "search": {"tone": 2}, "support": {"tone": 2}}, 0),
    ],
)
def test_targets_are_floors_or_ceilings(target, status):
    assert dl.check(history(), target=target).status == status


def test_a_kinder_judge_does_not_clear_a_target_that_names_no_judge():
    rescored = kinder(0, 3000)
    assert dl.check(rescored, target=2.5).status == 0
    assert dl.check(rescored, target=3.0).status == 3
    assert dl.check(rescored, target={"v5": 3.0}).status == 0
    assert dl.check(rescored, target={"v4": 3.0}).status in (1, 3)


@pytest.mark.parametrize(
    "keywords",
    [{"target": {"tome": 3}}, {"target": 90}, {"target": {"tone": "4"}}, {"tolerance": 5}],
)
def test_a_bad_target_or_tolerance_is_refused(keywords):
    with pytest.raises(dl.ArgumentError):
        dl.check(history(n=30), **keywords)


def test_a_period_that_has_barely_begun_can_still_fail_the_check():
    table = cards.reported(cards.outputs(periods=list(cards.STARTS)[1:], **ONE))
    begun = table[:80].assign(produced_at=pd.Timestamp("2027-01-02"))
    begun["item_id"] += "-new"
    steady = dl.check(cards.load(pd.concat([table, begun])))
    assert (steady.status, steady.scorecard.after) == (0, "2026Q4")
    broken = dl.check(cards.load(pd.concat([table, begun.assign(score=1)])))
    assert broken.status == 1 and "from 2026Q4 to 2027Q1" in broken.finding
    assert dl.check(cards.load(pd.concat([table, begun.assign(judge="v5")]))).status == 3


def test_a_release_is_checked_by_its_name():
    table = cards.reported(cards.outputs(shifts={("support", "tone"): -0.4}, fixed=True, **ONE))
    table["release"] = np.where(table.pop("produced_at") >= "2026-10-01", "candidate", "prod")
    as_periods = cards.load(table, columns={"period": "release"})
    assert dl.check(as_periods, "prod", "candidate").status == 1
    assert dl.check(as_periods, "candidate", "prod").status == 0
    as_variants = cards.load(table, columns={"variant": "release"})
    assert dl.check(as_variants, variants=("prod", "candidate")).status == 1


def test_a_criterion_that_was_blank_until_now_blocks_nothing():
    table = cards.reported(cards.outputs(100, **TWO))
    table.loc[(table.criterion == "tone") & (table.produced_at < "2026-10-01"), "score"] = np.nan
    result = dl.check(cards.load(table))
    assert result.status == 0 and result.finding.endswith("for want of scores: tone.")
