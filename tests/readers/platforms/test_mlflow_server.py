"""What a real MLflow server on this machine, and its client, return for synthetic traces."""

import sys

import httpx
import pandas as pd
import pytest

import digline_lab as dl
from tests.readers.platforms.support import (
    follow_the_guide,
    free_port,
    installed,
    serving,
    summary,
    texts,
)

ANSWERS = [f"Answer {n}. " + "More. " * 400 * (n == 2) for n in range(8)]
EXPECTED = {
    ("quality", "fake:/v1"): (7, 1, round(20 / 7, 6)),
    ("quality", "fake:/v2"): (8, 0, 28 / 8),
    ("safe", "fake:/v1"): (8, 0, 0.75),
    ("safe", "rater-1"): (1, 0, 1.0),
}


@pytest.fixture(scope="module")
def mlflow(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("mlflow"), free_port()
    url = f"http://127.0.0.1:{port}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("MLFLOW_MODEL_CATALOG_URI", "")
        patch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
        patch.chdir(folder)
        mlflow = installed("mlflow")
        command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--workers=1"]
        command += ["--port", str(port), "--backend-store-uri", "sqlite:///store.db"]
        with serving(command, f"{url}/health", folder):
            mlflow.set_tracking_uri(url)
            yield mlflow


@pytest.fixture(scope="module")
def evaluated(mlflow):
    """Judge eight traces, judge them again, and let a person override and then correct."""
    from mlflow.entities import AssessmentSource, Feedback

    def scorers(version, lift):
        source = AssessmentSource("LLM_JUDGE", f"fake:/{version}")

        @mlflow.genai.scorer
        def quality(inputs):
            if inputs["n"] == 5 and not lift:
                raise RuntimeError("judge failed")
            return Feedback(value=min(inputs["n"] % 5 + 1 + lift, 5), source=source)

        @mlflow.genai.scorer
        def safe(inputs):
            return Feedback(value="yes" if inputs["n"] % 4 else "no", source=source)

        return [quality] if lift else [quality, safe]

    experiment = mlflow.set_experiment("synthetic").experiment_id
    data = [
        {"inputs": {"n": n}, "outputs": answer, "expectations": {"expected_response": "Yes."}}
        for n, answer in enumerate(ANSWERS)
    ]
    first = mlflow.genai.evaluate(data=data, scorers=scorers("v1", 0))
    mlflow.genai.evaluate(data=mlflow.search_traces(), scorers=scorers("v2", 1))
    trace = mlflow.search_traces(return_type="list")[0]
    verdict = next(each for each in trace.info.assessments if each.name == "safe")
    for value in ("no", "yes"):
        verdict = mlflow.override_feedback(
            trace_id=trace.info.trace_id,
            assessment_id=verdict.assessment_id,
            value=value,
            source=AssessmentSource("HUMAN", "rater-1"),
        )
    return experiment, first


def test_an_evaluations_result_has_mlflows_own_means(evaluated):
    _, result = evaluated
    for source in (result, result.result_df):
        read = summary(dl.load(source))
        assert read.keys() == {("quality", "fake:/v1"), ("safe", "fake:/v1")}
        for (criterion, _), (_, _, mean) in read.items():
            assert mean == pytest.approx(result.metrics[f"{criterion}/mean"])


@pytest.mark.parametrize("return_type", ["pandas", "list"])
def test_searched_traces(mlflow, evaluated, return_type):
    history = dl.load(mlflow.search_traces(return_type=return_type))
    assert summary(history) == EXPECTED
    assert texts(history) == set(ANSWERS)
    assert dl.offsets(history, "fake:/v1", "fake:/v2", criterion="quality").to_pandas()["n"][0] == 7


def test_searched_traces_saved_by_pandas(mlflow, evaluated, tmp_path):
    frame = mlflow.search_traces()
    frame.to_csv(tmp_path / "traces.csv")
    frame.to_json(tmp_path / "traces.json")
    frame.to_json(tmp_path / "traces.jsonl", orient="records", lines=True)
    for path in [*tmp_path.iterdir(), tmp_path]:
        history = dl.load(path)
        assert (summary(history), texts(history)) == (EXPECTED, set(ANSWERS))


def test_pages_of_the_api_give_no_text_that_was_cut_short(mlflow, evaluated):
    location = {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": evaluated[0]}}
    pages, token = [], {}
    while not pages or token["page_token"]:
        url = f"{mlflow.get_tracking_uri()}/api/3.0/mlflow/traces/search"
        request = {"locations": [location], "max_results": 3, **token}
        pages.append(httpx.post(url, json=request, trust_env=False).json())
        token = {"page_token": pages[-1].get("next_page_token")}
    history = dl.load(pages)
    assert summary(history) == EXPECTED
    assert texts(history) - {None} <= set(ANSWERS)


def test_the_guides_lines_on_traces_that_are_judged_months_later(mlflow, evaluated):
    from mlflow.entities import AssessmentSource

    source = AssessmentSource("LLM_JUDGE", "fake:/v1")
    for n, day in enumerate(["2026-05-04", "2026-08-03"] * 3):
        span = mlflow.start_span_no_context("answer", start_time_ns=pd.Timestamp(day).value)
        span.end(outputs="An answer.")
        mlflow.flush_trace_async_logging()
        mlflow.log_feedback(trace_id=span.trace_id, name="quality", value=n % 5 + 1, source=source)
    history = follow_the_guide("MLflow", mlflow=mlflow)
    assert list(history.periods)[:2] == ["2026Q2", "2026Q3"]
