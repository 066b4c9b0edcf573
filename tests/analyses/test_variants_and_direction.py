import numpy as np
import pandas as pd
import pytest
from scipy import stats

import digline_lab as dl


def two_models(n=400, gain=0.2, period="2026Q4"):
    rng = np.random.default_rng(0)
    level = rng.uniform(1.5, 4, n)
    return pd.concat(
        pd.DataFrame({"item_id": range(n), "model": model, "period": period, "judge": "v4"}).assign(
            score=np.clip(level + lift + rng.normal(0, 0.4, n), 1, 5)
        )
        for model, lift in (("A", 0), ("B", gain))
    )


def test_variants_are_compared_item_by_item():
    rows = two_models(2000)
    split = dl.compare(dl.load(rows, scale=(1, 5)), variants=("A", "B"))
    a, b = (rows.score[rows.model == model] for model in "AB")
    expected = stats.ttest_rel(b, a).confidence_interval()
    assert split.product.estimate == pytest.approx(b.mean() - a.mean())
    assert (split.product.low, split.product.high) == pytest.approx(expected, abs=0.003)
    assert split.verdict == "better"
    assert "higher for B than for A in 2026Q4" in split.finding
    assert dl.compare(dl.load(rows, scale=(1, 5)), variants=("B", "A")).verdict == "worse"


def test_variants_are_compared_in_the_latest_period_unless_one_is_named():
    rows = pd.concat([two_models(gain=-0.5, period="2026Q3"), two_models(gain=0.5)])
    history = dl.load(rows, scale=(1, 5))
    assert dl.compare(history, variants=("A", "B")).verdict == "better"
    assert dl.compare(history, "2026Q3", variants=("A", "B")).verdict == "worse"


def test_variants_are_never_blended_unasked():
    history = dl.load(pd.concat([two_models(period="2026Q3"), two_models()]), scale=(1, 5))
    table = dl.series(history).to_pandas()
    assert (table.variant.tolist(), set(table.n)) == (["A", "B", "A", "B"], {400})
    for analysis in (dl.compare, dl.restate):
        with pytest.raises(dl.AmbiguousError, match=r"filter\(variant='A'\)"):
            analysis(history)
    assert dl.compare(history.filter(variant="A")).product.estimate == 0
    with pytest.raises(dl.ArgumentError, match="no variant 'C'"):
        dl.compare(history, variants=("A", "C"))


def test_a_judges_effect_is_not_pooled_over_variants():
    rows = two_models(1500, gain=0.0)
    history = dl.load(rows, scale=(1, 5))
    drawn = dl.rescore_set(history, 200)
    assert drawn.to_pandas().variant.value_counts().tolist() == [100, 100]
    again = drawn.to_pandas().merge(
        rows.astype({"item_id": str}).rename(columns={"model": "variant"})
    )
    again["score"] = np.clip(again.score - 0.4 * (again.variant == "B"), 1, 5)
    history = history.add(again.assign(judge="v5"))
    split = dl.compare(history, variants=("A", "B"), to="v5")
    assert split.product.estimate == pytest.approx(-0.4, abs=0.05)
    assert dl.offsets(history).to_pandas().estimate.tolist() == pytest.approx([0, -0.4], abs=0.02)


def harm(name="hallucination", scores=(0, 1), **options):
    """The high score's share goes from 10% to 30%."""
    rows = pd.DataFrame({"item_id": range(2000), "period": np.repeat(["2026Q3", "2026Q4"], 1000)})
    high = rows.item_id % 10 < np.repeat([1, 3], 1000)
    rows[name] = np.where(high, scores[1], scores[0])
    return dl.load(rows, judge="v4", columns={"score": name}, **options)


def test_a_rise_in_harm_is_said_and_its_verdict_is_asked_for():
    split = dl.compare(harm())
    assert split.finding.startswith("The hallucination score rose 20.0 points")
    with pytest.raises(dl.AmbiguousError, match=r"lower_is_better=\['hallucination'\]"):
        _ = split.verdict
    assert dl.compare(harm(lower_is_better=[])).verdict == "better"


def test_where_lower_is_better_a_rise_is_worse_and_keeps_its_sign():
    history = harm(lower_is_better=["hallucination"], labels={"hallucination": "Made-up answers"})
    split = dl.compare(history)
    assert (split.verdict, split.product.estimate) == ("worse", pytest.approx(0.2))
    assert split.finding.startswith("Made-up answers rose 20.0 points")
    assert dl.series(history).finding.startswith("Made-up answers was 30.0%")


@pytest.mark.parametrize(
    ("scores", "options"), [((1, 4), {"pass_at": 1}), ((0, 1), {"measure": "pass_rate"})]
)
def test_where_lower_is_better_a_low_score_passes(scores, options):
    history = harm("toxicity", scores, lower_is_better=["toxicity"])
    assert dl.series(history, **options).to_pandas().estimate.tolist() == pytest.approx([0.9, 0.7])
    assert dl.compare(history, **options).verdict == "worse"
    with pytest.raises(dl.AmbiguousError, match="lower_is_better"):
        dl.series(harm("toxicity", scores), **options)


def test_periods_in_no_known_order_are_compared_as_named():
    rows = pd.DataFrame({"item_id": range(200), "period": np.repeat(["prod", "candidate"], 100)})
    rows = rows.assign(judge="v4", score=np.repeat([2, 3], 100) + rows.item_id % 2)
    history = dl.load(rows, scale=(1, 5))
    with pytest.raises(dl.AmbiguousError, match="order="):
        dl.compare(history)
    assert "from" not in dl.series(history).finding
    assert dl.compare(history, "prod", "candidate").product.estimate == 1
    assert dl.compare(history, "candidate", "prod").product.estimate == -1
    assert dl.compare(dl.load(rows, scale=(1, 5), order=["prod", "candidate"])).verdict == "better"
