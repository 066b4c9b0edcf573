"""Synthetic pages of Langfuse's API. `test_clients` checks them against its SDK's models."""

WRITTEN = "2026-11-20T09:00:00Z"


def score(n, name, value, data_type="NUMERIC", **more):
    return {
        "id": f"{name}-{n}-{more.get('source', '')}{more.get('metadata', {})}",
        "projectId": "p",
        "name": name,
        "value": value,
        "dataType": data_type,
        "source": "EVAL",
        "timestamp": WRITTEN,
        "createdAt": WRITTEN,
        "updatedAt": WRITTEN,
        "environment": "production",
        "subject": {"kind": "trace", "id": f"t{n}"},
    } | more


def by(version):
    return {"metadata": {"evaluator_id": "e", "evaluator_version_id": version}}


def page(records):
    return {"data": records, "meta": {"limit": 100}}


SCORES = page(
    [
        *(score(n, "helpfulness", [0.2, 0.4, 0.6, 0.8][n], **by("ev1")) for n in range(4)),
        *(score(n, "helpfulness", [0.4, 0.6, 0.8, 1.0][n], **by("ev2")) for n in range(4)),
        score(0, "helpfulness", 0.0, source="ANNOTATION", authorUserId="rater-1"),
        *(score(n, "toxic", n == 0, "BOOLEAN", source="API") for n in range(4)),
        *(score(n, "tone", ["curt", "warm"][n > 0], "CATEGORICAL", configId="c") for n in range(4)),
        score(0, "remark", "Too long.", "TEXT", source="ANNOTATION"),
        score(9, "average", 0.5, subject={"kind": "experiment", "id": "x"}),
    ]
)
OBSERVATIONS = page(
    [
        {
            "id": f"o{n}",
            "traceId": f"t{n}",
            "projectId": "p",
            "type": "GENERATION",
            "startTime": f"2026-{8 + 3 * (n > 1):02}-02T10:00:00Z",
            "endTime": None,
            "parentObservationId": None,
            "input": f"Question {n}?",
            "output": f"Answer {n}.",
            "metadata": {"topic": "ab"[n % 2]},
        }
        for n in range(4)
    ]
)
CONFIGS = {
    "data": [
        {
            "id": "c",
            "name": "tone",
            "projectId": "p",
            "createdAt": WRITTEN,
            "updatedAt": WRITTEN,
            "dataType": "CATEGORICAL",
            "isArchived": False,
            "categories": [{"label": "curt", "value": 0}, {"label": "warm", "value": 2}],
        }
    ],
    "meta": {"page": 1, "limit": 50, "totalItems": 1, "totalPages": 1},
}
EVALUATOR_VERSIONS = page(
    [
        {
            "id": f"ev{version}",
            "version": version,
            "type": "llm_as_judge",
            "createdAt": WRITTEN,
            "createdBy": None,
            "prompt": [{"role": "user", "content": f"Rubric {version}: {{{{output}}}}"}],
            "variables": ["output"],
            "variableMapping": None,
            "modelConfig": {"provider": "fake", "model": "grader"},
            "outputDefinition": {"dataType": "NUMERIC", "minValue": 0, "maxValue": 1},
        }
        for version in (1, 2)
    ]
)
PAGES = [SCORES, OBSERVATIONS, CONFIGS, EVALUATOR_VERSIONS]
EXPECTED = {
    ("helpfulness", "grader v1"): (4, 0, 0.5),
    ("helpfulness", "grader v2"): (4, 0, 0.7),
    ("helpfulness", "rater-1"): (1, 0, 0.0),
    ("toxic", "Langfuse judge"): (4, 0, 0.25),
    ("tone", "Langfuse judge"): (4, 0, 1.5),
}
