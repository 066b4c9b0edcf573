"""What a refusal or a note says to pass works when pasted, and gives the right number."""

import re

import duckdb
import pandas as pd
import pytest

import digline_lab as dl
from tests.readers.platforms.support import EXPORTS, summary
from tests.readers.tables_support import notes, refusal, row, text_file

KEYWORD = r"""\w+=(?:\{(?:[^{}]|\{[^{}]*\})*\}|\[[^\]]*\]|"[^"]*"|'[^']*'|True|False)"""


def suggestions(message):
    """Return the keyword arguments of each call that a message spells out, in order."""
    calls = re.findall(rf"{KEYWORD}(?:, {KEYWORD})*", message)
    return [eval(f"dict({call})") for call in calls]


def pasted(source, choice=0, **options):
    """Load with the arguments that the refusal suggests, in place of their namesakes."""
    return dl.load(source, **options | suggestions(refusal(source, **options))[choice])


def means(history):
    return {key: mean for key, (_, _, mean) in summary(history).items()}


def long_rows(item, metric, value, **more):
    return [
        {"id": f"row{n}{name}", item: f"t{n}", metric: name, value: score, **more}
        for n in range(6)
        for name, score in (("helpfulness", 0.9), ("toxicity", 0.1))
    ]


@pytest.mark.parametrize(
    "names", [("traceId", "name", "value"), ("run_id", "key", "score"), ("case", "metric", "grade")]
)
def test_a_long_table_keeps_its_metrics_apart(names):
    history = pasted(long_rows(*names, created_at="2026-08-03T10:00:00Z"))
    assert means(history) == {("helpfulness", "v4"): 0.9, ("toxicity", "v4"): 0.1}
    assert (history.outputs.num_rows, list(history.periods)) == (6, ["2026Q3"])


def test_the_number_is_the_score_and_a_kind_is_no_judge():
    rows = [
        {"span": f"s{n}", "span_key": f"s{n}", "rater_type": kind, "grader_model": who}
        | {"result": {"label": "fine", "score": score}}
        for n in range(3)
        for kind, who, score in (("LLM", "a", 2), ("LLM", "b", 4), ("HUMAN", "rater-1", 3))
    ]
    history = pasted(rows)
    assert means(history) == {("score", "a"): 2, ("score", "b"): 4, ("score", "rater-1"): 3}
    assert [judge.label for judge in history.versions() if judge.kind == "human"] == ["rater-1"]


def test_a_wide_table_by_criterion_or_by_judge():
    frame = pd.DataFrame({"id": ["a", "b"], "old": [2, 3], "new": [4, 5], "tokens": [70, 80]})
    assert means(pasted(frame)) == {("old", "v4"): 2.5, ("new", "v4"): 4.5}
    assert means(pasted(frame, choice=1)) == {("score", "old"): 2.5, ("score", "new"): 4.5}


def test_rows_under_one_key_of_a_document(tmp_path):
    path = text_file(tmp_path / "r.json", '{"results": [{"case": "a", "rating": 4}]}')
    assert means(pasted(path)) == {("score", "v4"): 4}


def test_a_boundary_in_place_of_a_judge():
    rows = [{"item_id": day, "score": 4, "scored_at": day} for day in ("2026-08-03", "2026-11-03")]
    assert len(pasted(rows, choice=1).versions()) == 2


def test_nothing_is_suggested_that_the_table_lacks():
    assert suggestions(refusal([{"score": 4, "judge": "v4"}])) == []


def test_metrics_in_a_further_column():
    rows = long_rows("item_id", "metric_name", "score", judge="v4")
    assert means(pasted(rows)) == {("helpfulness", "v4"): 0.9, ("toxicity", "v4"): 0.1}
    assert means(pasted(rows, choice=1)) == {("score", "v4"): 0.5}


def test_judges_in_a_further_column():
    rows = [{"id": who, "score": score, "judge_model": who} for who, score in (("a", 2), ("b", 4))]
    options = {"columns": {"item_id": "id"}, "judge": "v4"}
    assert means(pasted(rows, **options)) == {("score", "a"): 2, ("score", "b"): 4}
    assert means(pasted(rows, choice=1, **options)) == {("score", "v4"): 3}


@pytest.mark.parametrize(("name", "flagged"), [("failed", True), ("success", False)])
def test_a_flag_that_could_be_a_verdict(name, flagged):
    rows = [row("a", 0.8, **{name: not flagged}), row("b", 0, **{name: flagged})]
    assert means(pasted(rows)) == {("score", "v4"): 0.8}
    assert means(pasted(rows, choice=1)) == {("score", "v4"): 0.4}


@pytest.mark.parametrize(
    "further",
    [{"threshold": "strict"}, {"kind": "human"}, {"sample_rate": 0.5}, {"produced_at": "x"}],
)
def test_a_remedy_keeps_the_mapping_that_was_given(further):
    (name,) = further
    rows = [{"id": "a", "grade": 4, "judge": "v4"} | further for _ in range(2)]
    rows[1] |= {"id": "b", "grade": 2} | ({name: "alien"} if name == "kind" else {})
    history = pasted(rows, columns={"item_id": "id", "score": "grade"})
    assert means(history) == {("score", "v4"): 3}


def test_a_judge_column_beside_a_column_for_each_judge():
    frame = pd.DataFrame({"item_id": ["a"], "judge": "panel", "old": 2, "new": 4})
    history = pasted(frame, columns={"judges": ["old", "new"]})
    assert means(history) == {("score", "old"): 2, ("score", "new"): 4}


def test_a_row_without_a_judge():
    assert means(pasted([row("a", 2, judge="v3"), row("b", 4, judge=None)])) == {
        ("score", "v3"): 2,
        ("score", "v4"): 4,
    }


@pytest.mark.parametrize("labels", [("failing", "adequate", "exemplary"), ("bad", "fair", "good")])
def test_values_with_its_numbers_filled_in(labels):
    rows = [row(label, label) for label in labels]
    (call,) = suggestions(refusal(rows))
    values = {label: labels.index(label) for label in call["values"]}
    assert means(dl.load(rows, values=values)) == {("score", "v4"): 1}


def test_the_order_of_day_and_month():
    rows = [{"item_id": "a", "score": 4, "judge": "v4", "scored_at": "03/08/2026"}]
    assert [list(pasted(rows, choice).periods) for choice in (0, 1)] == [["2026Q3"], ["2026Q1"]]


@pytest.mark.parametrize(("choice", "encoding"), [(0, "cp1252"), (1, "utf-16")])
def test_an_encoding(tmp_path, choice, encoding):
    path = text_file(tmp_path / "t.csv", "item_id,score,judge\na,4,caf\xe9\n".encode(encoding))
    assert means(pasted(path, choice)) == {("score", "caf\xe9"): 4}


def test_one_sheet_or_all(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for name, score in (("Q3", 2), ("Q4", 4)):
            pd.DataFrame([row(name, score)]).to_excel(book, sheet_name=name, index=False)
    assert [means(pasted(tmp_path / "t.xlsx", choice))["score", "v4"] for choice in (0, 1)] == [
        2,
        3,
    ]


def test_ragas():
    history = pasted(EXPORTS / "ragas/results.csv")
    assert (means(history)["quality", "v4"], list(history.periods)) == (2.727273, ["2026Q4"])


def test_half_a_mapping_of_an_export_is_completed_rightly():
    columns = {"item_id": "span_id", "score": "result.score"}
    assert means(pasted(EXPORTS / "phoenix/span_annotations.csv", columns=columns)) == {
        ("quality", "v1"): 2.75,
        ("quality", "v2"): 3.583333,
        ("overwritten", "v4"): 3.583333,
    }


def test_a_duckdb_file(tmp_path):
    path = tmp_path / "scores.duckdb"
    with duckdb.connect(path) as connection:
        connection.execute("create table scores as select 'a' item_id, 4 score, 'v4' judge")
    call = re.search(r"dl\.load\(.*\)", refusal(path))[0]
    assert means(eval(call, {"dl": dl, "duckdb": duckdb, "path": path})) == {("score", "v4"): 4}
    assert 'dl.connect(path, "scores")' in refusal(path)


def test_what_a_note_suggests():
    rows = [
        {"id": "a", "grade": 4, "judge": "v4", "day_at": "2026-08-03", "timed_out": False},
        {"id": "b", "grade": 0, "judge": "v4", "day_at": "2026-08-04", "timed_out": True},
    ]
    dated, counted = suggestions(notes(dl.load(rows, columns={"item_id": "id", "score": "grade"})))
    assert list(dl.load(rows, **dated).periods) == ["2026Q3"]
    assert means(dl.load(rows, **counted)) == {("score", "v4"): 2}
