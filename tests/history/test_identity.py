import numpy as np
import pandas as pd
import pytest

import digline_lab as dl
from tests.worlds import rows

AUGUST, NOVEMBER = {"scored_at": "2026-08-10"}, {"scored_at": "2026-11-14"}


def points(history, **options):
    table = dl.series(history, **options).to_pandas()
    return list(table[["period", "judge", "n", "estimate"]].itertuples(index=False, name=None))


def load(*tables, **options):
    return dl.load(list(tables), scale=(1, 5), **options)


@pytest.mark.parametrize(
    "says",
    [{"output_ref": "s3://b/a"}, {"output": "same"}, {"run": "r1"}, {"produced_at": "2026-08-10"}],
)
def test_an_output_rescored_in_november_counts_in_its_own_quarter(says):
    history = load(rows(("a", 3, AUGUST), ("a", 4, NOVEMBER | {"judge": "v5"}), **says))
    table = dl.restate(history, to="v5").to_pandas()
    assert table[["period", "reported", "estimate", "basis"]].to_numpy().tolist() == [
        ["2026Q3", 3, 4, "re-scored"]
    ]


@pytest.mark.parametrize(
    "says", [{"produced_at": "2026-08-10"}, {"period": "2026Q3"}, {"run": "r"}]
)
def test_a_row_with_only_an_id_and_a_later_date_joins_its_output(says):
    first, again = rows(("a", 3), **AUGUST, **says), rows(("a", 4), judge="v5", **NOVEMBER)
    for history in (load(first, again), load(first).add(again)):
        assert (len(history.outputs), history.periods) == (1, ["2026Q3"])


def test_a_recurring_id_with_only_a_scoring_date_is_refused_with_both_fixes():
    with pytest.raises(dl.AmbiguousError, match=r"new outputs.*run.*purpose='rescore'"):
        load(rows(("a", 3, AUGUST), ("a", 4, NOVEMBER)))


def test_a_rescore_that_states_its_period_does_not_settle_the_question():
    bare = rows(("a", 3, AUGUST), ("a", 4, NOVEMBER | {"judge": "v5"}))
    with pytest.raises(dl.AmbiguousError, match="new outputs"):
        load(bare, rows(("a", 4), judge="v5", period="2026Q3"))
    chain = load(rows(("a", 2), judge="v3", period="2026Q1", scored_at="2026-02-01"), bare)
    assert chain.periods == ["2026Q1"]


def test_shorter_periods_raise_the_same_question():
    history = load(rows(("a", 3, AUGUST), ("a", 4, {"scored_at": "2026-09-10"})))
    with pytest.raises(dl.AmbiguousError):
        dl.series(history, period="M")


@pytest.mark.parametrize("key", ["run", "output_ref", "output"])
def test_rows_that_differ_in_a_key_are_new_outputs(key):
    history = load(rows(("a", 3, AUGUST | {key: "x"}), ("a", 4, NOVEMBER | {key: "y"})))
    assert points(history) == [("2026Q3", "v4", 1, 3), ("2026Q4", "v4", 1, 4)]


def test_routine_rows_of_another_period_are_new_outputs():
    history = load(rows(("a", 3, AUGUST), ("a", 4, NOVEMBER), purpose="routine"))
    assert len(history.outputs) == 2


def test_a_product_that_repeats_some_answers_keeps_them_in_the_new_period():
    first = rows(*[(i, 3, {"output": f"old {i}"}) for i in range(30)], **AUGUST)
    second = rows(
        *[(i, 4, {"output": f"{'new' if i < 20 else 'old'} {i}"}) for i in range(30)],
        judge="v5",
        **NOVEMBER,
    )
    assert points(load(first, second)) == [("2026Q3", "v4", 30, 3), ("2026Q4", "v5", 30, 4)]


def test_an_output_cannot_be_scored_before_it_was_produced():
    history = load(rows(("a", 3), **AUGUST), rows(("a", 4), judge="v5", period="2026Q4"))
    assert points(history) == [("2026Q3", "v4", 1, 3), ("2026Q4", "v5", 1, 4)]


def test_a_bare_id_joins_its_one_output_and_is_refused_among_several():
    history = load(
        rows(
            ("a", 3, {"period": "2026Q3"}),
            ("a", 4, {"period": "2026Q4"}),
            ("b", 2, {"period": "2026Q3"}),
        )
    )
    assert len(history.add(rows(("b", 5), judge="v5")).outputs) == 3
    assert len(history.add(rows(("a", 5), judge="v5", period="Q3 2026")).outputs) == 3
    with pytest.raises(dl.AmbiguousError, match="'a'"):
        history.add(rows(("a", 5), judge="v5"))


def test_a_period_picks_among_runs_that_are_dated_only_by_their_scores():
    history = load(rows(("a", 3, AUGUST | {"run": "1"}), ("a", 4, NOVEMBER | {"run": "2"})))
    added = history.add(rows(("a", 5), judge="v5", period="2026Q3"))
    assert added.sql(
        "select run from scores join outputs using (output_id) where judge = 'v5'"
    ).run.tolist() == ["1"]


def test_adding_scores_adds_rows_and_changes_none():
    history = load(rows(*[(i, 3) for i in "abcde"], **AUGUST))
    added = history.add(rows(("a", 4), ("b", 5), judge="v5", **NOVEMBER))
    query = "select item_id, judge, value, purpose from scores order by all"
    assert (
        added.sql(query).query("judge == 'v4'").to_numpy().tolist()
        == history.sql(query).to_numpy().tolist()
    )
    assert added.sql(query).query("judge == 'v5'").purpose.tolist() == ["rescore"] * 2
    assert len(history.scores) == 5


def test_the_same_judge_looking_again_leaves_the_reported_number_alone():
    history = load(rows(("a", 3), ("b", 3), **AUGUST))
    assert points(history.add(rows(("a", 5), **NOVEMBER))) == points(history)


@pytest.mark.parametrize("dated", [True, False])
def test_an_unlabelled_sample_is_never_a_periods_mean(dated):
    when = [AUGUST, NOVEMBER] if dated else [{}, {}]
    routine = rows(*[(i, 3) for i in range(10)], period="2026Q3", **when[0])
    sample = rows((1, 5), (2, 5), judge="v5", period="2026Q3", **when[1])
    assert points(load(sample, routine)) == [("2026Q3", "v4", 10, 3)]


def test_copies_count_once_and_repeats_are_averaged():
    table = rows(("a", 4), ("a", 4), ("a", 1), ("b", 5), ("b", 5), period="2026Q3")
    history = load(table, table.copy())
    assert points(history) == [("2026Q3", "v4", 2, 4)]
    assert history.receipt.counts["used"] == 4
    assert history.receipt.counts["duplicate"] == 6


def test_retried_items_count_once():
    tries = [rows(*[(i, score) for i in range(30)], **AUGUST) for score in (None, 4)]
    table = dl.series(load(*tries)).to_pandas()
    assert (table.n[0], table.unscored[0], table.estimate[0]) == (30, 0, 4)


def test_a_column_that_differs_within_an_output_is_no_stratum():
    history = load(rows(("a", 3, {"record": 1}), ("a", 4, {"record": 2, "judge": "v5"}), topic="x"))
    assert history.stratum_columns == ["topic"]
    assert "'record'" in repr(history.receipt)


def test_added_rows_cannot_take_a_stratum_away():
    history = load(rows(("a", 3), topic="x")).add(rows(("a", 4), judge="v5", topic="y", extra=1))
    assert history.stratum_columns == ["topic"]
    assert history.outputs["topic"].to_pylist() == ["x"]


def test_large_tables_find_their_few_recurring_ids():
    ids = np.arange(60_000).astype(str)
    table = pd.DataFrame({"item_id": ids, "score": 3, "judge": "v4", "period": "2026Q3"})
    history = load(table, table.iloc[::1000].assign(judge="v5", score=4))
    assert len(history.outputs) == 60_000
    assert dl.offsets(history).to_pandas()[["n", "estimate"]].to_numpy().tolist() == [[60, 1]]
