"""Files that the platforms wrote, and synthetic variations of them."""

import copy
import gzip
import json
import random

import pandas as pd
import pytest

import digline_lab as dl
from digline_lab import readers
from tests.readers.platforms import langfuse_pages
from tests.readers.platforms.langfuse_pages import by, page, score
from tests.readers.platforms.support import EXPORTS, follow_the_guide, summary, texts
from tests.readers.tables_support import notes, refusal

V1 = (11, 1, 2.727273)
V2 = (12, 0, 3.583333)
MLFLOW_FIRST = {("quality", "fake:/judge-v1"): V1, ("safe", "fake:/judge-v1"): (12, 0, 0.75)}
MLFLOW = MLFLOW_FIRST | {("quality", "fake:/judge-v2"): V2, ("safe", "rater-1"): (1, 0, 0)}
PHOENIX = {("quality", "v1"): (12, 0, 2.75), ("quality", "v2"): V2, ("overwritten", "v2"): V2}
DEEPEVAL = {
    ("Quality [GEval]", "fake-judge-v1"): (11, 1, 0.545455),
    ("Exact Match", "DeepEval scorer"): (12, 0, 0.75),
}
RAGAS = {("quality", "v1"): V1, ("exact_match", "v1"): (12, 0, 0.75)}
ANSWERS = {f"Answer {n}." for n in range(12)}
DEEPEVAL_RUN = "deepeval/test_run_20270104_105618.json"


def document(name):
    return json.loads((EXPORTS / name).read_text(encoding="utf-8"))


def written(content, path):
    path.write_text(json.dumps(content))
    return path


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mlflow/search_traces.jsonl", MLFLOW),
        ("mlflow/rest_search_page*.json", MLFLOW),
        ("mlflow/result_df.csv", MLFLOW_FIRST),
        ("mlflow", MLFLOW),
        ("phoenix/*span*", PHOENIX),
        ("phoenix/experiment.json", {("quality", "Phoenix scorer"): V1}),
        ("phoenix/experiment.csv", {("quality", "Phoenix scorer"): V1}),
        (DEEPEVAL_RUN, DEEPEVAL),
    ],
)
def test_an_export_loads_with_no_options_and_keeps_its_text_to_itself(name, expected, tmp_path):
    history = dl.load(EXPORTS / name)
    assert (summary(history), history.outputs.num_rows) == (expected, 12)
    history.save(tmp_path / "saved")
    reopened = dl.load(tmp_path / "saved")
    assert (summary(reopened), texts(reopened)) == (expected, ANSWERS)
    held = [history.outputs.to_pylist(), history.scores.to_pylist(), history.tables.judges]
    assert not any(word in str(held) for word in ("Answer", "Question", "because"))


@pytest.mark.parametrize("kind", ["frame", "parquet", "xlsx", "json", "csv.gz"])
def test_a_frame_reads_alike_however_it_is_saved(kind, tmp_path):
    frame = pd.read_csv(EXPORTS / "mlflow/result_df.csv").assign(topic=list("ab") * 6)
    path = tmp_path / f"result.{kind}"
    if kind != "frame":
        getattr(frame, {"xlsx": "to_excel", "csv.gz": "to_csv"}.get(kind, f"to_{kind}"))(path)
    history = dl.load(frame if kind == "frame" else path)
    assert (summary(history), texts(history)) == (MLFLOW_FIRST, ANSWERS)
    assert sorted(history.outputs["topic"].to_pylist()) == ["a"] * 6 + ["b"] * 6


def test_a_result_df_without_its_traces_needs_only_its_value_columns():
    frame = pd.read_csv(EXPORTS / "mlflow/result_df.csv").drop(columns=["trace", "assessments"])
    assert summary(dl.load(frame, judge="v1"))["quality", "v1"] == V1


def test_judging_the_same_traces_again_gives_pairs_in_the_traces_period():
    pages = [document(f"mlflow/rest_search_page{n}.json") for n in (1, 2)]
    for trace in pages[0]["traces"] + pages[1]["traces"]:
        trace["request_time"] = "2026-08-03T10:00:00Z"
    history = dl.load(pages)
    assert list(history.periods) == ["2026Q3"]
    offset = dl.offsets(history, "fake:/judge-v1", "fake:/judge-v2", criterion="quality")
    assert offset.to_pandas()["n"][0] == 11
    purposes = history.sql("select distinct purpose from scores where judge = 'rater-1'")
    assert list(purposes["purpose"]) == ["review"]


def test_a_later_export_is_added_without_counting_anything_twice():
    history = dl.load(EXPORTS / "mlflow/result_df.csv").add(EXPORTS / "mlflow/search_traces.jsonl")
    assert (summary(history), history.outputs.num_rows) == (MLFLOW, 12)


def feedback(key, value, source="LLM_JUDGE", who="m", **more):
    return {
        "assessment_id": key,
        "assessment_name": "safe",
        "source": {"source_type": source, "source_id": who},
        "feedback": {"value": value},
        "create_time": "2026-08-03T11:00:00Z",
    } | more


def trace(*assessments, key="t", **more):
    fields = {"trace_id": key, "request_time": "2026-08-03T10:00:00Z"}
    return {"traces": [fields | {"assessments": list(assessments)} | more]}


def test_a_score_that_its_own_author_overrode_does_not_count():
    history = dl.load(
        trace(
            feedback("a", "no", valid=False),
            feedback("b", "yes", overrides="a", valid=False),
            feedback("c", "yes", "HUMAN", "rater-1", overrides="b", valid=False),
            feedback("d", "no", "HUMAN", "rater-2", overrides="c"),
            {"assessment_name": "expected_response", "expectation": {"value": "Yes."}},
        )
    )
    assert summary(history) == {("safe", "m"): (1, 0, 1), ("safe", "rater-2"): (1, 0, 0)}


def test_the_latest_state_of_an_edited_score_counts():
    old = trace(feedback("a", "no", last_update_time="2026-08-03T11:00:00Z"))
    new = trace(feedback("a", "yes", last_update_time="2026-08-04T11:00:00Z"))
    assert (
        summary(dl.load([old, new])) == summary(dl.load([new, old])) == {("safe", "m"): (1, 0, 1)}
    )


@pytest.mark.parametrize(
    "key", ["mlflow.assessment.scorerDigest", "mlflow.assessment.scorerVersion", "guideline"]
)
def test_an_edit_under_one_model_is_another_judge_with_a_name_of_its_own(key):
    first = trace(feedback("a", "no", metadata={key: "1"}))
    second = trace(feedback("b", "yes", metadata={key: "2"}), key="u")
    for history in (dl.load([first, second]), dl.load(first).add(second)):
        assert len(summary(history)) == 2
        assert all(judge.identified == "partly" for judge in history.versions())


def test_metadata_of_single_calls_makes_no_judges():
    metadata = [{"prompt": f"Grade {n}", "latency": n, "topic": "ab"[n % 2]} for n in range(8)]
    pages = [trace(feedback(n, "no", metadata=metadata[n]), key=n) for n in range(8)]
    (judge,) = dl.load(pages).versions()
    assert any("'prompt'" in gap for gap in judge.gaps)


def test_a_preview_that_was_cut_short_is_not_taken_for_the_output():
    history = dl.load(trace(feedback("a", "no"), response_preview='"A long answer th...'))
    assert texts(history) == {None}


def test_tags_are_strata_whatever_their_names():
    tags = {"topic": "billing", "score": "9", "weight": "3", "api_key": "secret", "case": "c1"}
    history = dl.load(trace(feedback("a", "no"), tags=tags), columns={"item_id": "case"})
    (output,) = history.outputs.to_pylist()
    assert (output["item_id"], output["topic"], output["metadata_score"]) == ("c1", "billing", 9)
    assert "secret" not in str(output)


def test_an_added_export_is_read_as_the_first_was():
    first, second = (trace(feedback(key, "no"), key=key, tags={"case": key * 2}) for key in "tu")
    history = dl.load(first, columns={"item_id": "case"}, values={"no": 1}).add(second)
    assert history.outputs["item_id"].to_pylist() == ["tt", "uu"]
    assert summary(history) == {("safe", "m"): (2, 0, 1)}


def test_phoenixs_annotations_are_dated_by_their_spans_and_ordered_by_their_ids():
    alone = dl.load(EXPORTS / "phoenix/span_annotations.csv")
    assert (summary(alone), list(alone.periods)) == (PHOENIX, ["2027Q1"])
    assert "Load their spans" in notes(alone)
    history = dl.load(EXPORTS / "phoenix/*span*")
    assert list(history.periods) == ["2026Q4"]
    routine = (
        "select distinct judge from scores where purpose = 'routine' and criterion = 'quality'"
    )
    assert list(history.sql(routine)["judge"]) == ["v1"]
    assert "without scores" in refusal(EXPORTS / "phoenix/rest_spans.json")


def annotation(n, name="hallucination", kind="LLM", **result):
    return {"id": f"{kind}{n}", "span_id": f"s{n}", "name": name, "annotator_kind": kind} | {
        "result": result,
        "created_at": "2026-08-03T10:00:00Z",
    }


def test_a_label_takes_its_number_from_its_like_or_from_the_config():
    rows = [annotation(0, label="made up", score=1), annotation(1, label="factual", score=0)]
    rows += [annotation(0, kind="HUMAN", label="factual"), annotation(1, kind="HUMAN", label="odd")]
    config = {"name": "hallucination", "optimization_direction": "MINIMIZE"}
    config["values"] = [{"label": "odd", "score": 0.5}]
    history = dl.load([{"data": rows}, {"data": [config]}])
    assert summary(history) == {
        ("hallucination", "Phoenix judge"): (2, 0, 0.5),
        ("hallucination", "human"): (2, 0, 0.25),
    }
    assert history.tables.lower_is_better == {"hallucination": True}
    flipped = dl.load({"data": rows}, values={"made up": 0, "factual": 1, "odd": None})
    assert summary(flipped)["hallucination", "human"] == (1, 1, 1)


def test_categories_without_numbers_do_not_stop_the_other_scores():
    rows = [annotation(n, score=n) for n in range(2)]
    rows += [annotation(n + 2, "intent", label=label) for n, label in enumerate(["buy", "ask"])]
    history = dl.load(rows)
    assert summary(history)["intent", "Phoenix judge"] == (0, 2, None)
    assert 'values={"intent": {"ask": ..., "buy": ...}}' in notes(history)


def test_langfuses_pages(tmp_path):
    for number, content in enumerate(langfuse_pages.PAGES):
        written(content, tmp_path / f"{number}.json")
    for source in (langfuse_pages.PAGES, tmp_path):
        history = dl.load(source)
        assert summary(history) == langfuse_pages.EXPECTED
        assert list(history.periods) == ["2026Q3", "2026Q4"]
        assert texts(history) == {f"Answer {n}." for n in range(4)}
    first = next(judge for judge in history.versions() if judge.name == "grader v1")
    assert "Rubric 1" in first.parts["rubric"]
    assert first.fingerprint in dl.load(langfuse_pages.SCORES).tables.judges


def test_a_langfuse_score_written_twice_is_one_output():
    twice = [score(0, "q", 1.0), score(0, "q", 1.0, id="again"), score(1, "q", 0.0)]
    series = dl.series(dl.load(page(twice))).to_pandas()
    assert (series["n"][0], series["estimate"][0]) == (2, 0.5)


def test_langfuse_scores_without_their_subject_are_refused():
    assert 'fields="details,subject,annotation"' in refusal(page([score(0, "q", 1, subject=None)]))


def test_langfuses_older_layout_with_cells_encoded_as_json(tmp_path):
    rows = [
        {"id": f"s{n}", "traceId": f"t{n}", "name": "verdict", "source": "EVAL", "value": 0}
        | {"dataType": "CATEGORICAL", "stringValue": label, "timestamp": "2026-09-30 23:00:00.000"}
        | by("ev1")
        for n, label in enumerate(["correct"] * 3 + ["incorrect"])
    ]
    pd.DataFrame(rows).map(json.dumps).to_csv(tmp_path / "scores.csv", index=False)
    history = dl.load(tmp_path / "scores.csv", tz="Europe/Rome")
    assert (list(summary(history).values()), list(history.periods)) == ([(4, 0, 0.75)], ["2026Q4"])


def deepeval_run(tmp_path, stamp, edit=lambda case: None):
    run = document(DEEPEVAL_RUN)
    for case in run["testCases"]:
        edit(case)
    return written(run, tmp_path / f"test_run_{stamp}.json")


def reword(case):
    metric = case["metricsData"][0]
    metric["verboseLogs"] = metric["verboseLogs"].replace("helpful", "kind")


def add_a_metric(case):
    case["metricsData"].append({"name": "Length", "score": 1})


def answer_anew(case):
    reword(case)
    case["actualOutput"] += " Anything else?"


@pytest.mark.parametrize(
    ("edit", "outputs", "judges"),
    [(lambda case: None, 24, 1), (add_a_metric, 24, 1), (reword, 12, 2), (answer_anew, 24, 2)],
    ids=["a further run", "a further metric", "judged again", "both changed"],
)
def test_a_later_deepeval_run(tmp_path, edit, outputs, judges):
    deepeval_run(tmp_path, "20260803_100000")
    deepeval_run(tmp_path, "20261103_100000", edit)
    history = dl.load(tmp_path)
    assert history.outputs.num_rows == outputs
    assert sum(criterion == "Quality [GEval]" for criterion, _ in summary(history)) == judges
    assert list(history.periods) == ["2026Q3", "2026Q4"][: outputs // 12]


def test_the_guides_lines_for_deepeval(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "results").mkdir()
    for stamp in ("20260803_100000", "20261103_100000"):
        deepeval_run(tmp_path / "results", stamp)
    assert list(follow_the_guide("DeepEval").periods) == ["2026Q3", "2026Q4"]


def test_steps_that_g_eval_wrote_anew_for_each_case_make_no_judges(tmp_path):
    def generate(case):
        metric = case["metricsData"][0]
        log = metric["verboseLogs"].replace("Criteria:\nNone", "Criteria:\nHelps.")
        metric["verboseLogs"] = log.replace("helpful", case["name"])

    assert summary(dl.load(deepeval_run(tmp_path, "20260803_100000", generate))) == DEEPEVAL


def test_deepevals_verdicts_show_the_direction(tmp_path):
    def as_a_ceiling(case):
        metric = case["metricsData"][0]
        metric["success"] = metric.get("score", 1) <= metric["threshold"]

    old = deepeval_run(tmp_path, "20260803_100000", as_a_ceiling)
    assert dl.load(old).tables.lower_is_better["Quality [GEval]"] is True
    assert "Load them apart" in refusal([old, EXPORTS / DEEPEVAL_RUN])
    with pytest.raises(dl.ReadError, match="Load them apart"):
        dl.load(old).add(EXPORTS / DEEPEVAL_RUN)


def test_deepevals_positional_names_do_not_pair_different_questions(tmp_path):
    def rename(case):
        case["name"] = f"test_case_{11 - case['order']}"

    def number(case):
        case["name"] = f"test_case_{case['order']}"

    runs = deepeval_run(tmp_path, "20260803_100000", rename), deepeval_run(tmp_path, "x", number)
    first, second = (dl.load(run).outputs["item_id"].to_pylist() for run in runs)
    assert first == second


def test_ragas_asks_only_for_what_it_lacks():
    path = EXPORTS / "ragas/results.csv"
    assert 'Say judge="v4", date="2026-10-01".' in refusal(path)
    assert list(dl.load(path, judge="v1").periods) == ["undated"]
    history = dl.load(path, judge="v1", date="2026-08-03")
    assert (summary(history), list(history.periods), texts(history)) == (RAGAS, ["2026Q3"], ANSWERS)
    assert history.add(path, judge="v2").outputs.num_rows == 12
    assert history.add(path, judge="v1", date="2026-11-03").outputs.num_rows == 24


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}])
def test_a_csv_with_its_index_or_another_delimiter(tmp_path, options):
    for name, expected in (("ragas/results.csv", RAGAS), ("mlflow/result_df.csv", MLFLOW_FIRST)):
        pd.read_csv(EXPORTS / name).to_csv(tmp_path / "saved.csv", **options)
        assert summary(dl.load(tmp_path / "saved.csv", judge="v1")) == expected


def test_names_that_differ_only_in_their_accents_spelling_are_one():
    rows = [annotation(n, name, score=n) for n, name in enumerate(["caf\xe9", "cafe\u0301"])]
    assert summary(dl.load(rows)) == {("caf\xe9", "Phoenix judge"): (2, 0, 0.5)}


def test_a_langfuse_category_without_its_label_is_no_zero():
    older = {"traceId": "t", "name": "tone", "dataType": "CATEGORICAL", "value": 0}
    assert summary(dl.load([older])) == {("tone", "Langfuse judge"): (0, 1, None)}


def test_columns_added_to_a_ragas_frame_have_their_usual_roles():
    frame = pd.read_csv(EXPORTS / "ragas/results.csv")
    frame = frame.assign(judge="v1", period="2026Q3", topic=["a", None] * 6, faithfulness=None)
    history = dl.load(frame, columns={"item_id": "user_input"})
    assert summary(history) == RAGAS | {("faithfulness", "v1"): (0, 12, None)}
    (output, *_) = history.outputs.to_pylist()
    assert (output["item_id"], output["period"], output["topic"]) == ("Question 0?", "2026Q3", "a")


def test_a_mapping_that_names_the_scores_is_followed():
    columns = {"item_id": "user_input", "criteria": ["quality"]}
    history = dl.load(EXPORTS / "ragas/results.csv", columns=columns, judge="v1")
    assert summary(history) == {("quality", "v1"): V1}


def test_a_judges_reason_is_fetched_from_its_own_record(tmp_path):
    path = tmp_path / "run.json.gz"
    path.write_bytes(gzip.compress((EXPORTS / DEEPEVAL_RUN).read_bytes()))
    (source,) = dl.load(path).tables.sources.values()
    fetched = {}
    readers.fetch_each(source, [2], fetched.__setitem__)
    assert fetched[2]["reasons"]["Quality [GEval]"] == "because"
    path.write_text("[]")
    with pytest.raises(dl.ReadError, match="has changed"):
        readers.fetch_each(source, [2], fetched.__setitem__)


def test_an_empty_last_page_is_no_fault(tmp_path):
    pages = [page([score(0, "q", 1)]), page([])]
    files = [written(content, tmp_path / f"{n}.json") for n, content in enumerate(pages)]
    for source in (pages, files, [pages[0]["data"], []]):
        assert list(summary(dl.load(source)).values()) == [(1, 0, 1)]


def test_a_langfuse_trace_dates_the_scores_of_its_observations():
    subject = {"kind": "observation", "id": "o", "traceId": "t"}
    traces = page([{"id": "t", "timestamp": "2026-08-03T10:00:00Z", "output": "The whole."}])
    history = dl.load([page([score(0, "q", 1, subject=subject)]), traces])
    assert (list(history.periods), texts(history)) == (["2026Q3"], {None})


def test_a_verdict_that_says_it_is_none_is_unscored():
    history = dl.load([trace(feedback("a", "yes")), trace(feedback("b", "unknown"), key="u")])
    assert list(summary(history).values()) == [(1, 1, 1)]
    rows = [annotation(0, label="toxic", score=1), annotation(1, label="NOT_PARSABLE", score=0)]
    assert list(summary(dl.load(rows)).values()) == [(1, 1, 1)]


def test_spans_with_grades_of_the_analysts_own_are_a_plain_table():
    frame = pd.DataFrame({"context.span_id": ["a"], "start_time": "2026-08-03", "grade": 4})
    assert '"score": "grade"' in refusal(frame)


def test_a_bad_record_is_named_by_file_and_row(tmp_path):
    content = document("mlflow/rest_search_page1.json")
    content["traces"][2]["assessments"] = "a customer's words"
    message = refusal(written(content, tmp_path / "page.json"))
    assert message.startswith("page.json, row 3: 'assessments' should be a list")
    content["traces"][2] |= {"assessments": [feedback("a", 1)], "request_time": "someday"}
    assert refusal(written(content, tmp_path / "page.json")).startswith("page.json, row 3: ")


def places(value):
    """Yield each container in a document with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize(
    "name", ["mlflow/rest_search_page2.json", "phoenix/experiment.json", DEEPEVAL_RUN, "pages"]
)
def test_a_damaged_field_gives_a_result_or_our_error(name, tmp_path):
    rng = random.Random(0)
    original = document(name) if name != "pages" else langfuse_pages.PAGES
    junk = [None, "", "x", "{", -1, 1e308, 10**400, True, [], [1], [[]], {}, {"a": {}}, "\ud83d"]
    outcomes = set()
    for _ in range(25):
        damaged = copy.deepcopy(original)
        for container, key in rng.sample(list(places(damaged)), 6):
            container[key] = rng.choice(junk)
        try:
            outcomes.add(type(dl.load(written(damaged, tmp_path / "damaged.json"))))
        except dl.Error as error:
            outcomes.add(type(error))
    assert dl.History in outcomes


@pytest.mark.parametrize("name", ["mlflow", "phoenix/*span*", "deepeval", "ragas"])
def test_the_outputs_can_be_scored_again(name, tmp_path):
    history = dl.load(EXPORTS / name, judge="v1")
    criterion = next(name for name in history.criteria if name.lower().startswith("quality"))

    def grade(output):
        return int(output.removeprefix("Answer ").rstrip(".")) / 11

    judge = dl.Judge(name="new", function=grade, scale=(0, 1))
    rescored = dl.rescore(history, judge, criterion=criterion, into=tmp_path, progress=False)
    assert summary(rescored.history)[criterion, "new"] == (12, 0, 0.5)
    assert rescored.history.outputs.num_rows == 12
