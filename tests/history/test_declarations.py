"""Clusters, direction, labels and the order of periods."""

from dataclasses import replace

import pandas as pd
import pytest

import digline_lab as dl
from digline_lab.history.meaning import suggests_harm
from tests.worlds import rows


def scored(*criteria, **more):
    return rows(*[("a", 1, {"criterion": name}) for name in criteria], period="2026Q3", **more)


def named(*labels, dates=None, column="produced_at"):
    """Twenty outputs in each period, listed last period first."""
    return rows(
        *[
            (f"{label}-{i}", 1, {"period": label} | ({column: dates[k]} if dates else {}))
            for k, label in reversed(list(enumerate(labels)))
            for i in range(20)
        ]
    )


@pytest.mark.parametrize(
    ("given", "held"), [("Session ID", "session_id"), ("job", "run"), ("week", "week")]
)
def test_a_cluster_is_recorded(given, held):
    table = scored("score", session_id=7, job="r", produced_at="2026-08-01")
    history = dl.load(table, columns={"cluster": given, "run": "job"})
    assert (history.settings.cluster, history.stratum_columns) == (held, ["session_id"])


@pytest.mark.parametrize("cluster", ["customer", "day", ["a", "b"]])
def test_a_cluster_that_is_not_there_is_refused(cluster):
    with pytest.raises(dl.ArgumentError, match="cluster"):
        dl.load(scored("score"), columns={"cluster": cluster})


@pytest.mark.parametrize(
    "name",
    [
        "toxicity",
        "Hallucination_Rate",
        "isBiased",
        "PIILeakage",
        "errors",
        "jailbroken",
        "attack_success",
        "harmful",
        "not_helpful",
        "unsafe",
        "toxicityscore",
        "factual-error",
    ],
)
def test_names_that_suggest_harm(name):
    assert suggests_harm(name)


@pytest.mark.parametrize(
    "name",
    [
        "no_hallucination",
        "error_free",
        "harmlessness",
        "unbiased",
        "nontoxic",
        "non-toxic",
        "NoPII",
        "harmony",
        "mirror",
        "pharmacy",
        "pass_fail",
        "jailbreak_resistance",
        "free_of_bias",
        "answer",
        "helpfulness",
        "toxicityfree",
    ],
)
def test_names_that_do_not(name):
    assert not suggests_harm(name)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (None, [None, False, True]),
        ([], [False, False, True]),
        ("toxicity", [True, False, True]),
        (True, [True, True, True]),
        ({"wait": False}, [False, False, False]),
    ],
)
def test_the_analyst_is_believed_then_the_tool_then_the_name(given, expected):
    history = dl.load(scored("toxicity", "tone", "wait"))
    recorded = dl.History(replace(history.tables, lower_is_better={"wait": True}), history.settings)
    history = dl.load(recorded, lower_is_better=given)
    assert [history.meaning(c).lower_is_better for c in ("toxicity", "tone", "wait")] == expected


@pytest.mark.parametrize(
    ("column", "name"), [("hallucination", "hallucination"), ("Overall Rating", "score")]
)
def test_score_goes_by_the_name_of_its_column(column, name):
    table = scored("score").rename(columns={"score": column})
    assert dl.load(table, columns={"score": column}).meaning("score").name == name
    for key in ("score", column):
        history = dl.load(table, columns={"score": column}, lower_is_better=key, labels={key: "X"})
        assert (history.meaning("score").lower_is_better, history.meaning().label) == (True, "X")


@pytest.mark.parametrize(
    "options",
    [
        {"lower_is_better": ["toxic"]},
        {"lower_is_better": 3},
        {"labels": {"toxic": "Toxic"}},
        {"labels": ["Toxic"]},
        {"order": ["2026Q3", "Q3 2026"]},
        {"order": ["later"]},
        {"order": "2026Q3"},
    ],
)
def test_a_slip_in_a_declaration_is_refused(options):
    with pytest.raises(dl.ArgumentError, match=next(iter(options))):
        dl.load(scored("toxicity"), **options)


def test_declarations_outlive_add_filter_and_save(tmp_path):
    table = named("prod", "candidate").assign(criterion="toxicity", user=1)
    history = dl.load(
        table,
        columns={"cluster": "user"},
        lower_is_better=["toxicity"],
        labels={"toxicity": "Toxic answers"},
        order=["prod", "candidate"],
    )
    changed = history.add(table.assign(judge="v5")).filter(user=1)
    reopened = dl.load(changed.save(tmp_path))
    assert reopened.settings == history.settings
    assert (reopened.periods, reopened.periods_ordered) == (["prod", "candidate"], True)


@pytest.mark.parametrize(
    "labels",
    [
        ("sprint 2", "Sprint 10"),
        ("v1.9", "v1.10", "v2"),
        ("March", "Oct"),
        ("2025 sprint 9", "2026 sprint 1"),
        ("2.0.0-rc1", "2.0.0-rc2"),
    ],
)
def test_a_spelling_that_counts_gives_the_order(labels):
    history = dl.load(named(*labels))
    assert (history.periods, history.periods_ordered) == (list(labels), True)


@pytest.mark.parametrize(
    "labels",
    [
        ("before", "after"),
        ("a3f19c2", "a1f20c7"),
        ("9912345", "1234567"),
        ("2.0.0-rc1", "2.0.0"),
        ("Nov", "Dec", "Jan"),
        ("t 0.25", "t 0.5"),
        ("2026Q3", "a pilot"),
    ],
)
def test_other_names_follow_their_dates_or_a_categorical_and_are_else_unordered(labels, tmp_path):
    assert not dl.load(named(*labels)).periods_ordered
    assert not dl.load(named(*labels, dates=["2026-08-01"] * 3)).periods_ordered
    dated = dl.load(named(*labels, dates=["2026-08-01", "2026-08-20", "2026-09-05"]))
    table = named(*labels)
    table["period"] = pd.Categorical(table.period, labels, ordered=True)
    table.to_parquet(tmp_path / "scores.parquet")
    saved = dl.load(dl.load(table).save(tmp_path / "saved"))
    declared = dl.load(named(*labels)).with_order(labels)
    for history in (dated, saved, dl.load(tmp_path / "scores.parquet"), declared):
        assert (history.periods, history.periods_ordered) == (list(labels), True)
        assert all(
            item.startswith(period)
            for item, period in history.sql("select item_id, period from outputs").to_numpy()
        )


def test_dates_beat_spelling_unless_they_are_one_sitting_of_the_judge():
    assert dl.load(named("v2", "v1", dates=["2026-08-01", "2026-08-02"])).periods == ["v2", "v1"]
    backfill = named("v2", "v1", dates=["2026-08-01 10:00", "2026-08-01 10:05"], column="scored_at")
    assert dl.load(backfill).periods == ["v1", "v2"]


def test_a_declared_order_beats_dates_and_may_name_only_some():
    history = dl.load(named("x", "y", "z", dates=["2026-07-01", "2026-08-01", "2026-09-01"]))
    assert history.with_order(["z", "x"]).periods == ["z", "y", "x"]
    undated = dl.load(named("x", "y", "z")).with_order(["z", "y"])
    assert (undated.periods, undated.periods_ordered) == (["x", "z", "y"], False)
