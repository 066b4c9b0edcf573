"""A trial against people's labels, and the draw of the outputs that are worth labelling."""

import numpy as np
import pandas as pd
import pytest

import digline_lab as dl


def world(edit, n=1000, seed=0):
    """Verdicts. v5 fails a fifth of the good outputs, and passes a quarter of the bad."""
    rng = np.random.default_rng(seed)
    good, long = rng.random(n) < 0.7, rng.random(n) < 0.5
    old = np.where(good, rng.random(n) > 0.2, rng.random(n) < 0.25)
    new = {
        "mends": np.where(rng.random(n) < 0.6, good, old),
        "passes more": old | (rng.random(n) < np.where(good, 0.2, 0.45)),
        "likes length": np.where(rng.random(n) < 0.5, long, old),
    }[edit]
    return pd.DataFrame(
        {
            "item_id": [f"o{i}" for i in range(n)],
            "period": "2026Q1",
            "output": [f"{i}:" + "x" * (20 + 200 * size) for i, size in enumerate(long)],
            "v5": old * 1,
            "v6": new * 1,
            "truth": good * 1,
        }
    )


def tried(outputs):
    history = dl.load(outputs[["item_id", "period", "output"]].assign(score=outputs.v5, judge="v5"))
    return history.add(outputs[["item_id"]].assign(score=outputs.v6, judge="v6"))


def labelled(history, outputs, chosen):
    truth = outputs.set_index("item_id").truth[chosen.item_id].to_numpy()
    return history.add(chosen.assign(score=truth, judge="rater-1", kind="human"))


def at_random(outputs, n):
    return labelled(tried(outputs), outputs, outputs[["item_id"]].sample(n, random_state=0))


def test_random_labels_give_the_verdict_and_figures_of_agreement():
    history = at_random(world("mends"), 400)
    result, agreement = dl.trial(history), dl.agreement(history, "v5", "v6")
    assert result.people.versions == agreement.versions
    assert result.finding.endswith("by people's labels it is more right.")
    rows = result.people.to_pandas().set_index("judge")
    assert rows.recall["v6"] == agreement.recall.estimate
    assert rows.lean["v6"] == agreement.lean.estimate
    assert rows.discrimination_low["v5"] < 0.55 < rows.discrimination_high["v5"]


def test_a_taste_for_length_is_shown():
    people = dl.trial(at_random(world("likes length"), 400)).people
    rows = people.to_pandas().set_index("judge")
    assert rows.length_lean_low["v6"] < 0.5 < rows.length_lean_high["v6"]
    assert rows.length_lean_low["v5"] < 0 < rows.length_lean_high["v5"]
    assert any("v6 favours longer answers" in note for note in people.notes)


def test_without_labels_it_says_what_to_draw():
    result = dl.trial(tried(world("mends")))
    assert result.people is None
    assert "review()" in result.to_markdown()


def test_the_draw_is_mostly_disagreements_and_ignores_the_order_of_the_rows():
    outputs = world("mends")
    chosen = dl.trial(tried(outputs)).to_label(60)
    rows = chosen.merge(outputs, on="item_id")
    assert (len(rows), (rows.v5 != rows.v6).sum()) == (60, 45)
    shuffled = dl.trial(tried(outputs.sample(frac=1, random_state=0))).to_label(60)
    pd.testing.assert_frame_equal(chosen, shuffled)


def test_drawn_labels_are_weighted_back_to_the_traffic():
    outputs = world("passes more")
    history = tried(outputs)
    first = dl.trial(history)
    gains, leans = [], []
    for seed in range(12):
        people = dl.trial(labelled(history, outputs, first.to_label(100, seed=seed))).people
        assert people.verdict != "more right"
        gains.append(people.versions.closer.estimate)
        leans.append(people.to_pandas().lean[0])
    gain = (outputs.v6 == outputs.truth).mean() - (outputs.v5 == outputs.truth).mean()
    assert np.mean(gains) == pytest.approx(gain, abs=0.01)
    assert np.mean(leans) == pytest.approx((outputs.v5 - outputs.truth).mean(), abs=0.05)


def test_the_gain_is_that_of_all_outputs_and_not_of_the_disagreements():
    outputs = world("mends").assign(period=None)
    history = tried(outputs)
    closer = dl.trial(
        labelled(history, outputs, dl.trial(history).to_label())
    ).people.versions.closer
    gain = (outputs.v6 == outputs.truth).mean() - (outputs.v5 == outputs.truth).mean()
    assert closer.estimate == pytest.approx(gain)  # every disagreement is a correction


def test_a_review_goes_round_through_a_sheet_and_settles_the_question(tmp_path):
    outputs = world("mends")
    history = tried(outputs)
    (sheet,) = dl.trial(history).review(40).write(tmp_path / "labels.csv")
    rows = pd.read_csv(sheet, dtype=str)
    truth = outputs.truth[rows.output.str.partition(":")[0].astype(int)].to_numpy()
    rows.assign(label=np.where(truth, "pass", "fail"), rater="rater-1").to_csv(sheet, index=False)
    history = dl.read_review(history, sheet, key=tmp_path / "labels.key.json").history
    assert dl.trial(history).people.verdict == "more right"


def test_drawn_labels_stay_out_of_every_other_figure():
    outputs = world("mends")
    chosen = dl.trial(tried(outputs)).to_label(60)
    with pytest.raises(dl.NotComparableError, match="drawn for a trial"):
        dl.agreement(labelled(tried(outputs), outputs, chosen))
    history = at_random(outputs, 200)
    both = dl.agreement(labelled(history, outputs, chosen))
    assert both.kappa == dl.agreement(history).kappa
    assert any("Left to trial()" in note for note in both.notes)


def test_judges_that_agree_throughout_need_no_labels():
    outputs = world("mends").assign(v6=lambda rows: rows.v5)
    with pytest.raises(dl.ArgumentError, match="agree on every output"):
        dl.trial(tried(outputs)).review()
