import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import digline_lab as dl

STARTS = {"2026Q3": "2026-07-01", "2026Q4": "2026-10-01"}


def traffic(seed=0, n=2400, *, conversations=0.0, days=0.0, rate=False):
    """Two quarters with no true change. Scores share a shock by conversation, or by day."""
    rng, parts = np.random.default_rng(seed), []
    for period, start in STARTS.items():
        turn, day = np.arange(n) // 8, rng.integers(0, 90, n)
        quality = rng.normal(0, 0.8, n) + rng.normal(0, conversations, n)[turn]
        quality += rng.normal(0, days, 90)[day]
        score = 1.0 * (quality > -1) if rate else np.clip(np.round(3.4 + quality), 1, 5)
        parts.append(
            pd.DataFrame(
                {
                    "item_id": [f"{period}-{i}" for i in range(n)],
                    "chat": [f"{period}-{i}" for i in turn],
                    "produced_at": pd.Timestamp(start) + pd.to_timedelta(day, unit="D"),
                    "score": score,
                    "judge": "v4",
                }
            )
        )
    return pd.concat(parts, ignore_index=True)


def width(estimate):
    return estimate.high - estimate.low


@pytest.mark.parametrize("rate", [False, True])
@pytest.mark.parametrize(("weighted", "clustered"), [(True, False), (False, True), (True, True)])
def test_intervals_agree_with_statsmodels(weighted, clustered, rate):
    rows = traffic(conversations=0.6 * clustered, rate=rate)
    low = rows.score <= (0 if rate else 2)
    rows["w"] = np.where(low, 0.3, 1) * np.tile([1, 2, 5], len(rows) // 3) if weighted else 1.0
    columns = {"weight": "w", "cluster": "chat" if clustered else "item_id"}
    history = dl.load(rows, scale=(0, 1) if rate else (1, 5), columns=columns)

    rows["later"] = 1 * (rows.produced_at >= "2026-10-01")
    robust = {"cov_type": "HC1"}
    if clustered:
        robust = {"cov_type": "cluster", "cov_kwds": {"groups": pd.factorize(rows.chat)[0]}}
    fitted = smf.wls("score ~ later", rows, weights=rows.w).fit(use_t=True, **robust)
    (level, change), widths = fitted.params, fitted.conf_int().diff(axis=1)[1]

    first, product = dl.series(history).to_pandas().iloc[0], dl.compare(history).product
    assert (first.estimate, product.estimate) == pytest.approx((level, change))
    assert (width(first), width(product)) == pytest.approx(tuple(widths), rel=0.04)


def test_an_oversampled_kind_counts_by_its_weight():
    rows = [
        {"item_id": f"{period}{i}", "period": period, "judge": "v4"}
        | {"score": (2 if i < k else 4) + i % 2, "weight": 0.05 / k if i < k else 0.95 / (1000 - k)}
        for period, k in (("2026Q3", 100), ("2026Q4", 400))
        for i in range(1000)
    ]
    history = dl.load(rows, scale=(1, 5))
    assert dl.series(history).to_pandas().estimate.tolist() == pytest.approx([4.4, 4.4])
    assert dl.compare(history).product.estimate == pytest.approx(0)


def test_whole_weights_give_the_means_of_repeated_rows():
    rng = np.random.default_rng(1)
    rows = traffic(n=400).drop(columns="chat").assign(weight=rng.integers(1, 4, 800))
    rows["topic"], rows["v5"] = rng.choice(["a", "b"], 800), rng.integers(1, 6, 800)
    repeated = rows.loc[rows.index.repeat(rows.weight)].drop(columns="weight")
    repeated["item_id"] = np.arange(len(repeated))

    def figures(table):
        again = table[["item_id"]].assign(judge="v5", score=table.v5)
        history = dl.load(table.drop(columns="v5"), scale=(1, 5)).add(again)
        split = dl.compare(history, by="topic", to="v5")
        return [
            *dl.series(history, by="topic", mix="first").to_pandas().estimate,
            *dl.restate(history, "v5").to_pandas().estimate,
            *dl.offsets(history, by="topic").to_pandas().estimate,
            *dl.transitions(history).to_pandas().share,
            *split.by_stratum.share_after,
            split.mix.estimate,
            split.instrument.estimate,
        ]

    assert figures(rows) == pytest.approx(figures(repeated))


def test_a_sampled_restatement_is_of_the_weighted_traffic():
    """The new judge differs only on flagged outputs: half of the rows, and 5% of the traffic."""
    rows = traffic().drop(columns="chat")[:2400]
    flagged = np.arange(2400) % 2 == 0
    rows["weight"], new = np.where(flagged, 1, 19), np.where(flagged, 1, rows.score)
    history = dl.load(rows, scale=(1, 5))
    drawn = dl.rescore_set(history, 200)
    assert drawn.to_pandas().weight.sum() == pytest.approx(rows.weight.sum())
    again = rows[["item_id"]].assign(judge="v5", score=new)
    again = again[again.item_id.isin(drawn.to_pandas().item_id)]
    for added in (history.add(again, drawn=drawn), history.add(again)):
        restated = dl.restate(added, "v5").to_pandas().iloc[0]
        assert restated.estimate == pytest.approx(np.average(new, weights=rows.weight), abs=0.02)


def test_weights_for_only_part_of_a_period_are_refused():
    rows = traffic(n=16).assign(weight=[2.0] * 30 + [None] * 2)
    with pytest.raises(dl.ArgumentError, match=r"2026Q4.*missing for 2"):
        dl.series(dl.load(rows, scale=(1, 5)))


@pytest.mark.parametrize("rate", [False, True])
@pytest.mark.parametrize(
    ("shock", "name"), [({"conversations": 0.6}, "chat"), ({"days": 0.3}, "day")]
)
def test_undeclared_clusters_are_found_and_named(shock, name, rate):
    rows = traffic(rate=rate, **shock)
    split = dl.compare(dl.load(rows))
    ignored = dl.compare(dl.load(rows, columns={"cluster": "item_id"}))
    assert (split.cluster, ignored.cluster) == (name, None)
    assert any(name in note and "cluster" in note for note in split.notes)
    assert width(split.product) > 1.3 * width(ignored.product)


def test_few_clustered_comparisons_claim_a_change():
    histories = (dl.load(traffic(seed, 800, conversations=0.6)) for seed in range(40))
    assert sum(dl.compare(history).product.excludes_zero for history in histories) <= 4


def test_a_covariate_a_stratum_and_a_version_are_no_clusters():
    rng, rows = np.random.default_rng(2), traffic().drop(columns="chat")
    length, intent = rng.integers(0, 300, len(rows)), rng.integers(0, 120, len(rows))
    week = rows.produced_at.dt.isocalendar().week.astype(int)
    later = rows.produced_at >= "2026-10-01"
    topic = np.where(rng.random(len(rows)) < np.where(later, 0.6, 0.2), 0, rng.integers(1, 9, 4800))
    rows["score"] += length / 300 + intent % 2 + (topic == 0) + week * 7 % 5 / 5
    rows = rows.assign(length=length, intent=intent.astype(str), topic=topic.astype(str))
    rows["intent"], rows["release"] = "intent " + rows.intent, "r" + week.astype(str)
    assert dl.compare(dl.load(rows, scale=(0, 10))).cluster is None


def test_one_release_within_a_period_is_no_shock():
    rows = traffic().drop(columns="chat")
    rows["score"] += 0.5 * (rows.produced_at >= "2026-11-15")
    split = dl.compare(dl.load(rows, scale=(0, 10)))
    assert (split.cluster, split.verdict) == (None, "better")


def test_one_failing_conversation_is_no_fall():
    rows = traffic(rate=True).assign(score=1)
    rows.loc[rows.chat.isin(["2026Q4-0", "2026Q4-1"]), "score"] = 0
    assert not dl.compare(dl.load(rows, columns={"cluster": "chat"})).product.excludes_zero


def test_runs_of_one_suite_that_vary_together_are_clusters():
    rng = np.random.default_rng(3)
    item, run = np.tile(np.arange(200), 24), np.repeat(np.arange(24), 200)
    score = rng.normal(0, 1, 200)[item] + rng.normal(0, 0.3, 24)[run] + rng.normal(0, 0.4, 4800)
    rows = pd.DataFrame({"item_id": item, "run": run, "score": 5 + score, "judge": "v4"})
    split = dl.compare(dl.load(rows.assign(period=np.repeat(list(STARTS), 2400)), scale=(0, 10)))
    assert split.cluster == "run"
    assert width(split.product) > 2 * 1.96 * 0.3 * (2 / 12) ** 0.5 * 0.8


def test_clusters_that_the_old_judge_cannot_see_widen_a_restated_period():
    rows = traffic(conversations=0.9, n=4800)[:4800]
    rows["chat"] = np.arange(4800) // 120
    seen = np.clip(rows.score + np.random.default_rng(0).normal(0, 0.7, 40)[rows.chat], 1, 5)
    history = dl.load(rows, scale=(1, 5), columns={"cluster": "chat"})
    again = rows[["item_id"]].assign(judge="v5", score=seen)
    full, sampled = (
        dl.restate(history.add(part), "v5").to_pandas().iloc[0]
        for part in (again, again.sample(800, random_state=0))
    )
    assert 0.9 < width(sampled) / width(full) < 1.3


def test_a_cluster_that_was_searched_for_gets_an_allowance():
    rows = traffic(conversations=0.6)
    found, declared = (
        dl.compare(dl.load(rows, scale=(1, 5), columns=columns))
        for columns in ({}, {"cluster": "chat"})
    )
    assert found.cluster == declared.cluster == "chat"
    assert width(found.product) ** 2 / width(declared.product) ** 2 == pytest.approx(1.15, abs=0.02)
