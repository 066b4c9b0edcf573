"""`metrics.json` is what promptfoo 0.126.0 wrote for weighted, templated and returned metrics."""

import json

import pytest

import digline_lab as dl
from tests.readers.documents_support import ROOT
from tests.readers.tables_support import scores

METRICS = ROOT / "tests/data/promptfoo/metrics.json"


def evaluation(path, day, *tests):
    """Write results in which each test is a list of assertions with their outcomes."""
    results = [
        {
            "promptIdx": 0,
            "response": {"output": "An answer."},
            "testCase": {"description": f"t{number}"},
            "gradingResult": {"componentResults": components},
        }
        for number, components in enumerate(tests)
    ]
    summary = {"timestamp": f"2026-{day}T00:00:00Z", "results": results}
    (path / f"{day}.json").write_text(json.dumps({"evalId": day, "results": summary}))


def outcome(kind, score=1.0, reason="Fine.", **assertion):
    assertion |= {"type": kind, "metric": "quality"}
    return {"assertion": assertion, "score": score, "pass": score > 0, "reason": reason}


def test_every_metric_equals_promptfoos_named_score():
    history = dl.load(METRICS)
    results = json.loads(METRICS.read_text(encoding="utf-8"))["results"]["results"]
    expected = {}
    for result in results:
        for name, score in result["namedScores"].items():
            expected.setdefault(name, {})[result["testCase"]["description"]] = score
    assert {name: scores(history, name) for name in expected} == expected
    assert set(history.criteria) - set(expected) == {"javascript", "contains"}
    for name in expected:
        assert len(set(scores(history, name, "judge").values())) == 1


def test_one_broken_grade_leaves_its_whole_metric_unscored(tmp_path):
    broken = outcome("llm-rubric", 0, "Could not extract JSON from llm-rubric response")
    weighted = [outcome("contains", 1), outcome("llm-rubric", 0, weight=3)]
    evaluation(tmp_path, "08-03", [outcome("contains"), broken], weighted, [outcome("contains")])
    history = dl.load(tmp_path)
    assert scores(history, "quality") == {"t0": None, "t1": 0.25, "t2": 1}
    assert len(history.versions()) == 1


def test_another_weight_is_another_judge(tmp_path):
    for day, weight in (("08-03", 1), ("11-03", 3)):
        evaluation(tmp_path, day, [outcome("contains"), outcome("llm-rubric", weight=weight)])
    assert len(dl.load(tmp_path).versions()) == 2


@pytest.mark.parametrize(
    ("kind", "judges"),
    [
        *((kind, 2) for kind in ("trajectory:goal-success", "pi", "not-pi", "agent-rubric")),
        *((kind, 2) for kind in ("context-recall", "similar:cosine", "g-eval", "not-yet-invented")),
        *((kind, 1) for kind in ("icontains", "not-equals", "trajectory:tool-used")),
    ],
)
def test_a_change_of_grader_shows_in_every_type_that_calls_one(tmp_path, kind, judges):
    for day, grader in (("08-03", "a"), ("11-03", "b")):
        evaluation(tmp_path, day, [outcome(kind, provider=grader)])
    assert len(dl.load(tmp_path).versions()) == judges
