import hashlib

import pytest

import digline_lab as dl

CONFIG = {
    "system_prompt": "Grade é.",
    "rubric_text": "1 to 5",
    "output_schema": {"type": "object"},
    "model": "m-1",
    "effort": "low",
    "protocol": "pointwise",
    "aggregation": "mean",
}


def test_the_eight_field_digest_matches_rows_that_pipelines_stamp():
    text = (
        '{"aggregation": "mean", "effort": "low", "model": "m-1", "protocol": "pointwise", '
        '"rubric": "1 to 5", "schema": {"type": "object"}, "system_prompt": "Grade \\u00e9.", '
        '"tie_policy": null}'
    )
    assert dl.fingerprint(CONFIG) == hashlib.sha256(text.encode()).hexdigest()[:12]


@pytest.mark.parametrize(
    "change",
    [{"rubric_text": "1 to 5 "}, {"temperature": 0}, {"max_tokens": 9}, {"scale": (1, 5)}],
)
def test_whatever_changes_verdicts_moves_it(change):
    assert dl.fingerprint(CONFIG | change) != dl.fingerprint(CONFIG)


def test_nothing_else_moves_it():
    assert dl.fingerprint(CONFIG | {"name": "v5", "temperature": None}) == dl.fingerprint(CONFIG)
    assert dl.fingerprint(CONFIG | {"scale": [1.0, 5.0]}) == dl.fingerprint(
        CONFIG | {"scale": (1, 5)}
    )


def test_a_missing_field_is_named():
    with pytest.raises(dl.Error, match="rubric_text"):
        dl.fingerprint({k: v for k, v in CONFIG.items() if k != "rubric_text"})


def test_changes_between_two_configurations():
    found = dl.judge_changes(CONFIG, CONFIG | {"rubric_text": "1 to 5\nBe kind.", "temperature": 1})
    status = found.to_pandas().set_index("field").status
    assert status[status != "same"].to_dict() == {"rubric": "different", "temperature": "different"}
    assert "+Be kind." in found.diff()
