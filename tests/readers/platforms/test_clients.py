"""The objects that the clients of Langfuse, DeepEval, Ragas and Spark return. None calls out."""

import datetime as dt
from types import SimpleNamespace

import httpx
import pandas as pd
import pytest

import digline_lab as dl
from tests.readers.platforms import langfuse_pages
from tests.readers.platforms.support import follow_the_guide, installed, summary, texts


def langfuse_api(pages):
    """Return the SDK's client, whose calls get some pages in turn and validate them."""
    installed("langfuse")
    from langfuse.api import LangfuseAPI

    pages = iter(pages)
    transport = httpx.MockTransport(lambda request: httpx.Response(200, json=next(pages)))
    return LangfuseAPI(base_url="http://127.0.0.1", httpx_client=httpx.Client(transport=transport))


@pytest.fixture
def langfuse():
    api = langfuse_api(langfuse_pages.PAGES)
    return [
        api.scores.get_many(fields="details,subject,annotation"),
        api.observations.get_many(fields="core,basic,io,metadata"),
        api.score_configs.get(),
        api.evaluators.list_versions("e"),
    ]


@pytest.mark.parametrize(
    "convert",
    [
        lambda page: page,
        lambda page: page.data,
        lambda page: pd.DataFrame([record.dict() for record in page.data]),
        lambda page: pd.json_normalize([record.model_dump() for record in page.data]),
    ],
    ids=["pages", "lists", "frames", "flat frames"],
)
def test_langfuses_models(langfuse, convert):
    history = dl.load([convert(page) for page in langfuse])
    assert summary(history) == langfuse_pages.EXPECTED
    assert list(history.periods) == ["2026Q3", "2026Q4"]
    assert texts(history) == {f"Answer {n}." for n in range(4)}


def test_langfuses_models_as_files(langfuse, tmp_path):
    for number, page in enumerate(langfuse):
        (tmp_path / f"{number}.json").write_text(page.json())
    assert summary(dl.load(tmp_path)) == langfuse_pages.EXPECTED


def test_the_guides_lines_for_langfuse(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    scores = [langfuse_pages.score(n, "quality", n / 4) for n in range(4)]
    pages = [{"data": scores[:2], "meta": {"limit": 2, "cursor": "on"}}]
    pages += [langfuse_pages.page(scores[2:]), *langfuse_pages.PAGES[1:]]
    history = follow_the_guide("Langfuse", langfuse=SimpleNamespace(api=langfuse_api(pages)))
    assert summary(history) == {("quality", "Langfuse judge"): (4, 0, 0.375)}


def test_what_deepevals_evaluate_returns_and_writes(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DEEPEVAL_TELEMETRY_OPT_OUT", "1")
    monkeypatch.setenv("DEEPEVAL_RESULTS_FOLDER", str(tmp_path / "results"))
    deepeval = installed("deepeval")
    from deepeval.metrics import ExactMatchMetric
    from deepeval.test_case import LLMTestCase

    cases = [LLMTestCase(input=a, actual_output=a, expected_output="a") for a in "abcd"]
    result = deepeval.evaluate(cases, [ExactMatchMetric()])
    for source in (result, result.test_results, tmp_path / "results"):
        history = dl.load(source)
        assert (list(summary(history).values()), texts(history)) == ([(4, 0, 0.25)], set("abcd"))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_what_ragas_evaluate_returns(monkeypatch):
    monkeypatch.setenv("RAGAS_DO_NOT_TRACK", "true")
    ragas = installed("ragas")
    from ragas.metrics import ExactMatch

    samples = [{"user_input": a, "response": a, "reference": "a"} for a in "abcd"]
    result = ragas.evaluate(ragas.EvaluationDataset.from_list(samples), [ExactMatch()])
    history = dl.load(result, judge="v1", date="2026-10-01")
    assert summary(history) == {("exact_match", "v1"): (4, 0, 0.25)}


def test_a_spark_frame_keeps_the_instants_of_its_timestamps(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    builder = installed("pyspark.sql").SparkSession.builder.master("local[1]")
    builder = builder.config("spark.ui.enabled", "false").config("spark.driver.host", "127.0.0.1")
    with builder.config("spark.sql.session.timeZone", "America/Los_Angeles").getOrCreate() as spark:
        produced = dt.datetime(2026, 10, 1, 2, tzinfo=dt.UTC)
        frame = spark.sql(
            "select 'a' item_id, 4 score, 'v4' judge, timestamp'2026-10-01 02:00:00Z' produced_at"
        )
        history = dl.load(frame)
    assert list(history.periods) == ["2026Q4"]
    assert history.outputs["produced_at"].to_pylist() == [produced]
