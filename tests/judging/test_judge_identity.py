import pytest

import digline_lab as dl
from tests.judging.loopback import MODEL, completion, deserved, history, rows, scores, write

PIPELINE = {
    "system_prompt": "You grade answers.",
    "rubric_text": "From 1 to 5.",
    "output_schema": {"type": "object", "properties": {"score": {"enum": [1, 2, 3, 4, 5]}}},
    "model": MODEL,
    "effort": None,
    "protocol": "pointwise",
    "aggregation": "holistic",
}
STAMP = dl.fingerprint(PIPELINE)


def two_quarters(judge=STAMP, **options):
    later = {"item_id": "b", "judge": judge, "scored_at": "2026-11-10T10:00:00Z"}
    names = {} if judge == "v5" else {judge: "v5"}
    return dl.load([*rows(3), rows(1)[0] | later], scale=(1, 5), names=names, **options)


def labels(history):
    return [judge.label for judge in history.versions()]


def test_a_changed_judge_cannot_take_a_used_name(server, tmp_path):
    after = dl.rescore(history(), server.judge(), into=tmp_path / "a").history
    changed = server.judge(rubric_text="A small fix.")
    named_ahead = dl.load(rows(), names={"0123456789ab": "v5"})
    for h, folder in (
        (after, "b"),
        (history(), "a"),
        (two_quarters("v5"), "c"),
        (named_ahead, "d"),
    ):
        with pytest.raises(dl.ArgumentError, match="'v5' already names"):
            dl.rescore(h, changed, into=tmp_path / folder)
    assert len(server.calls) == 6


def test_an_edited_constant_makes_a_changed_judge(tmp_path):
    level = 4
    judge = dl.Judge(name="v5", function=lambda output: level, scale=(1, 5))
    dl.rescore(history(), judge, into=tmp_path)
    level = 5
    with pytest.raises(dl.ArgumentError, match="already names"):
        dl.rescore(history(), judge, into=tmp_path)


@pytest.mark.parametrize("same_as", [STAMP, "v5", None])
def test_the_eight_field_digest_joins_a_pipelines_rows(server, tmp_path, same_as):
    result = dl.rescore(two_quarters(), server.judge(**PIPELINE, same_as=same_as), into=tmp_path)
    assert labels(result.history) == ["v4", "v5"] and "declared" not in repr(result)
    assert scores(result.history) == deserved(3) | {"b": 3} and len(server.calls) == 3
    assert server.calls[0].body["messages"][0]["content"] == "You grade answers.\n\nFrom 1 to 5."


@pytest.mark.parametrize("stamp", ["v5", "5be0c1d27a94"])
def test_what_cannot_be_checked_is_recorded_as_declared(server, tmp_path, stamp):
    result = dl.rescore(two_quarters(stamp), server.judge(same_as=stamp), into=tmp_path)
    assert labels(result.history) == ["v4", "v5"] and "is declared" in repr(result)
    assert set(dl.load(tmp_path).scores["same_as"].to_pylist()) == {"declared"}
    with pytest.raises(dl.ArgumentError, match="already names"):
        dl.rescore(two_quarters(stamp), server.judge(same_as=stamp, effort="high"), into=tmp_path)


def test_same_as_is_refused_where_the_record_disagrees(server):
    with pytest.raises(dl.ArgumentError, match="digest of its eight fields"):
        dl.rescore(two_quarters(), server.judge(**PIPELINE | {"effort": "low"}, same_as=STAMP))
    with pytest.raises(dl.ArgumentError, match="differs in 'scale'"):
        dl.rescore(two_quarters("v5"), server.judge(same_as="v5", scale=(0, 10)))
    with pytest.raises(dl.ArgumentError, match=r"differs in .*'rubric'"):
        dl.rescore(dl.example("before"), server.judge(same_as="v5"))
    assert not server.calls


def test_the_same_judge_keeps_its_name(server, tmp_path):
    first = dl.rescore(history(), server.judge(), on="a-0", into=tmp_path).history
    result = dl.rescore(first, server.judge(name="v6"), into=tmp_path)
    assert labels(result.history) == ["v4", "v5"] and "the history calls v5" in repr(result)


def test_a_stand_in_and_a_provider_are_never_averaged(server, tmp_path):
    faked = dl.rescore(history(), server.judge(stand_in=True), into=tmp_path / "a").history
    for h, folder in ((history(), "a"), (faked, "b")):
        with pytest.raises(dl.ArgumentError, match="stand-in"):
            dl.rescore(h, server.judge(), into=tmp_path / folder)


def test_a_judge_behind_a_declared_boundary(server, tmp_path):
    lines = [*rows(3), rows(1)[0] | {"item_id": "b", "scored_at": "2026-11-10T10:00:00Z"}]
    source = write(tmp_path / "rows.jsonl", [row | {"judge": None} for row in lines])
    h = dl.load(source, scale=(1, 5), boundaries={"2026-10-01": "v5"})
    for on in (["a-0"], None):
        h = dl.rescore(h, server.judge(same_as="v5"), on=on, into=tmp_path / "v5").history
    assert scores(h) == deserved(3) | {"b": 3} and len(server.calls) == 3


def test_a_model_that_digline_did_not_record_is_another_version(server, tmp_path):
    h = dl.example("digline").filter(item_id="q-001", period="2026Q3")
    settings = {"model": "grader-latest", "scale": (0, 1), "name": None, "same_as": "v2"}
    server.answer = lambda call: completion("0.5", model="grader-2027-01-01")
    for _ in range(2):
        after = dl.rescore(h, server.judge(**settings), on=h, into=tmp_path).history
        assert "v2 (grader-2027-01-01)" in labels(after) and len(server.calls) == 3


def test_a_changed_judge_cannot_repeat_a_declaration_in_another_folder(server, tmp_path):
    judge = server.judge(same_as="v5")
    h = dl.rescore(two_quarters("v5"), judge, on="a-0", into=tmp_path / "a").history
    with pytest.raises(dl.ArgumentError, match="Another configuration has scored as v5"):
        dl.rescore(h, server.judge(same_as="v5", rubric_text="Edited."), into=tmp_path / "b")
    assert len(scores(dl.rescore(h, judge, into=tmp_path / "c").history)) == 4


def test_an_edited_dict_never_reuses_the_old_verdicts(tmp_path):
    weights = {"score": 2}
    judge = dl.Judge(name="v5", function=lambda output: weights["score"], scale=(1, 5))
    dl.rescore(history(1), judge)
    dl.rescore(history(1), judge, into=tmp_path)
    weights["score"] = 5
    assert scores(dl.rescore(history(1), judge).history) == {"a-0": 5}
    with pytest.raises(dl.ArgumentError, match="list or dict"):
        dl.rescore(history(1), judge, into=tmp_path)


def test_a_token_in_extra_body_is_sent_and_written_nowhere(server, tmp_path):
    token = "tok-0123456789"
    body = {"gateway": {"headers": [token]}, "response_format": {"type": "json_object"}}
    server.answer = lambda call: token if call.item else "4"
    judge = server.judge(extra_body=body)
    result = dl.rescore(history(2), judge, into=tmp_path / "v5")
    result.history.save(tmp_path / "saved")
    assert server.calls[0].body["gateway"] == body["gateway"]
    assert not any(token.encode() in p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())
    assert token not in str(judge.parts) and "json_object" in str(judge.parts)
    assert dl.rescore(result.history, judge, on="a-0", into=tmp_path / "v5").to_pandas().reused[0]


def test_a_token_that_an_earlier_release_stored_is_no_change_and_is_not_shown(server):
    body = {"api_token": "tok-0123456789"}
    judge = server.judge(extra_body=body)
    stored_before = dict(judge.parts) | {"extra_body": body, "effort": "low"}
    h = dl.rescore(history(1, judge_parts=stored_before), judge).history
    assert dl.judge_changes(h, "v4", "v5").finding.startswith("From v4 to v5: the effort changed")
    assert "tok-" not in repr(dl.judge_changes(h, "v4", "v5"))
