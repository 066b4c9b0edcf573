"""What a real Phoenix server on this machine, and its client, return for synthetic spans."""

import sys
import time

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

PROJECT = "support"
IDS = [f"{n:016x}" for n in range(1, 9)]
ANSWERS = {f"Answer {n}." for n in range(8)}
EXPECTED = {
    ("hallucination", "v1"): (8, 0, 0.25),
    ("hallucination", "v2"): (8, 0, 0.5),
    ("hallucination", "rater-1"): (2, 0, 0.5),
}
# Phoenix's gRPC listener binds every interface whatever its host is, so it is left off.
SERVE = """
import sys
from phoenix.server.grpc_server import GrpcServer
async def stay_off(self): pass
GrpcServer.__aenter__ = stay_off
from phoenix.server.main import main
sys.argv = ["phoenix", "serve"]
main()
"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("phoenix"), free_port()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PHOENIX_TELEMETRY_ENABLED", "false")
        patch.setenv("PHOENIX_ALLOW_EXTERNAL_RESOURCES", "false")
        patch.setenv("PHOENIX_WORKING_DIR", str(folder))
        patch.setenv("PHOENIX_HOST", "127.0.0.1")
        patch.setenv("PHOENIX_PORT", str(port))
        installed("phoenix.client")
        with serving([sys.executable, "-c", SERVE], f"http://127.0.0.1:{port}/healthz", folder):
            yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def client(url):
    """Log eight spans of two quarters, two judges' verdicts on them, and a person's labels."""
    client = installed("phoenix.client").Client(base_url=url)
    spans = [
        {
            "name": "answer",
            "context": {"trace_id": span_id * 2, "span_id": span_id},
            "span_kind": "LLM",
            "start_time": f"2026-{8 + 3 * (n >= 4):02}-02T10:00:00+00:00",
            "end_time": f"2026-{8 + 3 * (n >= 4):02}-02T10:00:01+00:00",
            "status_code": "OK",
            "attributes": {
                "input.value": f"Question {n}?",
                "output.value": f"Answer {n}.",
                "metadata.topic": "ab"[n % 2],
            },
        }
        for n, span_id in enumerate(IDS)
    ]
    client.spans.log_spans(project_identifier=PROJECT, spans=spans)
    for _ in range(120):  # spans are stored in the background
        page = httpx.get(f"{url}/v1/projects/{PROJECT}/spans", trust_env=False)
        if page.is_success and len(page.json()["data"]) == len(spans):
            break
        time.sleep(0.5)

    def annotate(span_id, kind, identifier, **result):
        client.spans.add_span_annotation(
            span_id=span_id,
            annotation_name="hallucination",
            annotator_kind=kind,
            identifier=identifier,
            sync=True,
            **result,
        )

    for version, every in (("v1", 4), ("v2", 2)):
        for n, span_id in enumerate(IDS):
            label = "factual" if n % every else "hallucinated"
            score = float(label == "hallucinated")
            metadata = {"direction": "minimize", "latency": n}
            annotate(span_id, "LLM", version, label=label, score=score, metadata=metadata)
    annotate(IDS[0], "HUMAN", "rater-1", label="hallucinated")
    annotate(IDS[1], "HUMAN", "rater-1", label="factual")
    client.spans.add_span_note(span_id=IDS[0], note="Looks odd.")
    return client


def check(history):
    assert summary(history) == EXPECTED
    assert (list(history.periods), texts(history)) == (["2026Q3", "2026Q4"], ANSWERS)
    assert history.tables.lower_is_better == {"hallucination": True}
    assert set(history.outputs["topic"].to_pylist()) == {"a", "b"}
    routine = history.sql("select distinct judge from scores where purpose = 'routine'")
    assert list(routine["judge"]) == ["v1"]


def test_the_clients_frames_and_their_files(client, tmp_path):
    spans = client.spans.get_spans_dataframe(project_identifier=PROJECT)
    annotations = client.spans.get_span_annotations_dataframe(
        spans_dataframe=spans, project_identifier=PROJECT
    )
    check(dl.load([annotations, spans]))
    spans.to_csv(tmp_path / "spans.csv")
    annotations.to_csv(tmp_path / "annotations.csv")
    check(dl.load(tmp_path))


def test_the_clients_lists(client):
    spans = client.spans.get_spans(project_identifier=PROJECT)
    annotations = client.spans.get_span_annotations(spans=spans, project_identifier=PROJECT)
    check(dl.load([spans, annotations]))
    check(dl.load(annotations + spans))


def test_pages_of_the_api(client, url):
    def page(path, **params):
        return httpx.get(f"{url}/v1/projects/{PROJECT}/{path}", params=params, trust_env=False)

    annotations = page("span_annotations", span_ids=IDS, limit=100).json()
    check(dl.load([annotations, page("spans").json()]))


def test_a_traces_annotation_is_dated_by_its_root_span(client, url):
    client.traces.add_trace_annotation(
        trace_id=IDS[0] * 2, annotation_name="tone", annotator_kind="LLM", score=0.5, sync=True
    )
    address = f"{url}/v1/projects/{PROJECT}/trace_annotations"
    page = httpx.get(address, params={"trace_ids": [IDS[0] * 2]}, trust_env=False).json()
    history = dl.load([page, client.spans.get_spans(project_identifier=PROJECT)])
    assert summary(history) == {("tone", "Phoenix judge"): (1, 0, 0.5)}
    assert (list(history.periods), texts(history)) == (["2026Q3"], {"Answer 0."})


def test_an_experiment(client, url, tmp_path):
    def task(input):
        if input["n"] == 0:
            raise RuntimeError("product failed")
        return f"Answer {input['n']}."

    def quality(input):
        if input["n"] == 1:
            raise RuntimeError("judge failed")
        return float(input["n"])

    dataset = client.datasets.create_dataset(name="synthetic", inputs=[{"n": n} for n in range(6)])
    ran = client.experiments.run_experiment(
        dataset=dataset, task=task, evaluators=[quality], repetitions=2, retries=0
    )
    for kind in ("json", "csv"):
        address = f"{url}/v1/experiments/{ran['experiment_id']}/{kind}"
        (tmp_path / f"experiment.{kind}").write_bytes(httpx.get(address, trust_env=False).content)
    for source in (ran, *tmp_path.iterdir()):
        (read,) = summary(dl.load(source)).values()
        assert read == (10, 2, 2.8)  # Phoenix also evaluates a task that failed


def test_an_evaluated_frame(url):
    evals = installed("phoenix.evals")

    @evals.create_evaluator(name="leak", direction="minimize")
    def leak(output):
        if output == "c":
            raise RuntimeError("judge failed")
        return float(output == "a")

    frame = pd.DataFrame({"input": list("1234"), "output": list("abcd")})
    evaluated = evals.evaluate_dataframe(
        dataframe=frame, evaluators=[leak], exit_on_error=False, max_retries=0
    )
    history = dl.load(evaluated)
    assert list(summary(history).values()) == [(3, 1, 0.333333)]
    assert history.tables.lower_is_better == {"leak": True}


def test_the_guides_lines(client, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for n, span_id in enumerate(IDS):
        client.spans.add_span_annotation(
            span_id=span_id, annotation_name="quality", annotator_kind="LLM", score=n, sync=True
        )
    assert summary(follow_the_guide("Phoenix", client=client))["quality", "Phoenix judge"][2] == 3.5
