"""The leaderboard: ranks, their ranges, and the pairs that a judge reverses."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import digline_lab as dl
from digline_lab.stats import ranks

MEANS = {"a": 0.82, "b": 0.58, "c": 0.40}
REJUDGED = {"a": 0.69, "b": 0.80, "c": 0.40}


def answers(old=MEANS, new=REJUDGED, n=400, seed=0):
    rng = np.random.default_rng(seed)
    difficulty, parts = rng.random(n), []
    for variant in old:
        luck = np.where(rng.random(n) < 0.5, difficulty, rng.random(n))
        scores = {"v4": 1.0 * (luck < old[variant]), "v5": 1.0 * (luck < new[variant])}
        items = [f"q{i}" for i in range(n)]
        parts.append(pd.DataFrame({"item_id": items, "variant": variant, **scores}))
    return pd.concat(parts, ignore_index=True)


def scored(outputs, judge):
    rows = outputs.drop(columns=["v4", "v5"])
    return rows.assign(score=outputs[judge], judge=judge)


def loaded(outputs, **options):
    return dl.load(scored(outputs, "v4"), scale=(0, 1), **options)


def sampled(outputs, n, seed=0):
    history = loaded(outputs)
    drawn = dl.rescore_set(history, n, seed=seed)
    chosen = drawn.to_pandas()[["item_id", "variant"]].merge(outputs)
    return history.add(scored(chosen, "v5"), drawn=drawn)


def test_the_joint_level_is_tukeys():
    for means in (3, 12):
        z = stats.studentized_range.ppf(0.95, means, 1e6) / 2**0.5
        assert ranks.pair_confidence(0.95, means) == pytest.approx(2 * stats.norm.cdf(z) - 1, 1e-5)
    assert ranks.pair_confidence(0.95, 2) == 0.95


def test_two_variants_have_the_gap_that_compare_gives():
    history = loaded(answers().query("variant != 'c'"))
    gap = dl.leaderboard(history).pairs.iloc[0]
    product = dl.compare(history, variants=("b", "a")).product
    assert (gap.estimate, gap.low, gap.high) == pytest.approx(tuple(vars(product).values()))


def test_a_judge_that_reverses_a_pair_is_shown_to():
    outputs = answers()
    board = dl.leaderboard(loaded(outputs).add(scored(outputs, "v5")), to="v5", against="v4")
    rows = board.to_pandas()
    assert rows.variant.tolist() == ["b", "a", "c"]
    assert rows.estimate.tolist() == pytest.approx(
        outputs.groupby("variant").v5.mean()[rows.variant]
    )
    assert rows[["rank_low", "rank_high"]].to_numpy().tolist() == [[1, 1], [2, 2], [3, 3]]
    assert board.flips[["ahead", "behind", "sure"]].to_numpy().tolist() == [["b", "a", True]]
    assert board.flips.sureness[0] > 0.95
    assert "b beats a, which beat it under v4" in board.finding


def test_a_reversal_within_chance_is_listed_and_not_claimed():
    outputs = answers({"a": 0.7, "b": 0.7}, {"a": 0.7, "b": 0.7})
    outputs["v5"] = outputs.v4.to_numpy()[::-1]  # each takes the other's mean
    board = dl.leaderboard(loaded(outputs).add(scored(outputs, "v5")), to="v5", against="v4")
    assert board.flips.sure.tolist() == [False]
    assert board.flips.sureness[0] < 0.95
    assert "is not clear" in board.finding
    assert "may be chance" in board.finding


def test_the_judge_in_use_is_the_default():
    assert dl.leaderboard(sampled(answers(), 300)).to == "v4"


def test_a_sample_restates_each_variant_from_its_own_pairs():
    outputs = answers(n=1500)
    truth = outputs.groupby("variant").v5.mean()
    rows = dl.leaderboard(sampled(outputs, 900), to="v5").to_pandas().set_index("variant")
    assert rows.index.tolist() == ["b", "a", "c"]
    assert (rows.basis == "estimated").all()
    assert truth[rows.index].between(rows.rescore_low, rows.rescore_high).all()


def test_a_variant_without_rescores_is_not_ranked():
    outputs = answers()
    history = loaded(outputs).add(scored(outputs.query("variant != 'b'"), "v5"))
    board = dl.leaderboard(history, to="v5")
    assert board.to_pandas().set_index("variant")["rank"].isna().to_dict() == {
        "a": False,
        "c": False,
        "b": True,
    }
    assert "the 2 variants that can be ranked" in board.finding
    only_one = loaded(outputs).add(scored(outputs.query("variant == 'a'"), "v5"))
    with pytest.raises(dl.NotComparableError, match="rescore_set"):
        dl.leaderboard(only_one, to="v5")


def test_a_set_takes_the_same_items_from_each_variant():
    outputs = answers({"a": 0.7, "b": 0.7}, {"a": 0.7, "b": 0.7}, n=1000)
    drawn = dl.rescore_set(loaded(outputs), 200).to_pandas()
    assert drawn.variant.value_counts().tolist() == [100, 100]
    assert drawn.item_id.duplicated().sum() > 70  # by independent lots, about 10
    shuffled = dl.rescore_set(loaded(outputs.sample(frac=1, random_state=1)), 200).to_pandas()
    pd.testing.assert_frame_equal(drawn, shuffled)


def test_a_set_spreads_over_the_items_where_each_is_answered_often():
    outputs = pd.concat(answers(n=100, seed=run).assign(run=f"r{run}") for run in range(8))
    drawn = dl.rescore_set(loaded(outputs), 150).to_pandas()
    assert drawn.groupby("variant").item_id.nunique().min() > 35


def test_lower_is_better_turns_the_order_round():
    rows = scored(answers(), "v4").assign(criterion="toxicity")
    with pytest.raises(dl.AmbiguousError, match="lower_is_better"):
        dl.leaderboard(dl.load(rows, scale=(0, 1)))
    board = dl.leaderboard(dl.load(rows, scale=(0, 1), lower_is_better=["toxicity"]))
    assert board.to_pandas().variant.tolist() == ["c", "b", "a"]
    assert board.pairs.sure.all()
    assert "c is the best" in board.finding


def test_weights_decide_the_order():
    outputs = answers().query("variant != 'c'")
    outputs["weight"] = np.where((outputs.variant == "a") & (outputs.v4 == 0), 10.0, 1.0)
    rows = dl.leaderboard(loaded(outputs)).to_pandas()
    a = outputs.query("variant == 'a'")
    assert rows.variant.tolist() == ["b", "a"]
    assert rows.estimate[1] == pytest.approx(np.average(a.v4, weights=a.weight))


def test_clusters_widen_the_gaps():
    turns = answers(n=40).loc[lambda rows: rows.index.repeat(10)]
    turns = turns.assign(
        chat=turns.item_id, item_id=turns.item_id + [f"-{i}" for i in range(10)] * 120
    )
    apart = dl.leaderboard(loaded(turns, columns={"cluster": "item_id"})).pairs
    together = dl.leaderboard(loaded(turns, columns={"cluster": "chat"})).pairs
    assert ((together.high - together.low) > 2.5 * (apart.high - apart.low)).all()


def test_a_lead_that_comes_of_answering_the_easy_items_is_not_claimed():
    outputs = answers({"a": 0.6, "b": 0.6}, {"a": 0.6, "b": 0.6})
    outputs["v4"] = np.tile(outputs.v4[:400], 2)
    easy = outputs[(outputs.variant == "a") | (outputs.v4 == 1) | (outputs.index % 4 == 0)]
    board = dl.leaderboard(loaded(easy))
    assert board.pairs.low[0] > 0
    assert not board.pairs.sure[0]
    assert "same items" in board.pairs.doubt[0]


def test_a_lead_that_unscored_outputs_could_overturn_is_not_claimed():
    outputs = answers().query("variant != 'c'")
    outputs.loc[(outputs.variant == "a") & (outputs.index % 2 == 0), "v4"] = np.nan
    board = dl.leaderboard(loaded(outputs))
    assert board.to_pandas().rank_high.tolist() == [2, 2]
    assert any("unscored" in note for note in board.notes)


def test_the_period_is_the_latest_that_all_share_unless_one_is_named():
    early = answers().assign(period="2026Q1")
    late = answers(REJUDGED).query("variant != 'c'").assign(period="2026Q2")
    history = loaded(pd.concat([early, late]))
    assert dl.leaderboard(history).to_pandas().variant.tolist() == ["a", "b", "c"]
    assert dl.leaderboard(history, "2026Q2").to_pandas().variant.tolist() == ["b", "a"]


def test_bad_arguments_are_named():
    outputs = answers()
    with pytest.raises(dl.ArgumentError, match="two variants"):
        dl.leaderboard(loaded(outputs.query("variant == 'a'")))
    with pytest.raises(dl.ArgumentError, match="both name v4"):
        dl.leaderboard(loaded(outputs), against="v4")


def test_the_ranges_of_tied_variants_hold_together():
    alike = dict.fromkeys("abcde", 0.7)
    boards = (dl.leaderboard(loaded(answers(alike, alike, 100, seed))) for seed in range(40))
    assert sum(board.pairs.sure.any() for board in boards) <= 4
