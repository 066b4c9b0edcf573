import json

import pytest

import digline_lab as dl
from tests.judging.loopback import fair, rows, scores, stored, write


def repeating(n=12):
    """Outputs with three distinct requests."""
    texts = [{"input": "q", "output": f"#{i % 3} deserves {i % 3 + 1}"} for i in range(n)]
    return [row | text for row, text in zip(rows(n), texts, strict=True)]


def repeating_history(n=12):
    return dl.load(repeating(n), scale=(1, 5))


def test_identical_requests_are_sent_once_and_marked_alike(server, tmp_path):
    source = write(tmp_path / "rows.jsonl", repeating())
    result = dl.rescore(dl.load(source), server.judge(prices=(1, 2)), into=tmp_path / "v5")
    assert scores(result.history) == {f"a-{i}": i % 3 + 1 for i in range(12)}
    assert len(server.calls) == result.to_pandas().calls[0] == 3
    for h in (result.history, dl.load([source, tmp_path / "v5"])):
        new = h.sql("select * from scores where judge = 'v5'")
        assert (
            new.groupby("shared_call").value.agg(["size", "nunique"]).values.tolist()
            == [[4, 1]] * 3
        )
        assert new.cost_usd.sum() == pytest.approx(3 * 120e-6) and h.stratum_columns == ["topic"]


def test_a_later_call_shares_with_the_folder(server, tmp_path):
    for n in (2, 12):
        dl.rescore(repeating_history(n), server.judge(), into=tmp_path)
    assert len(server.calls) == len({row["shared_call"] for row in stored(tmp_path)}) == 3
    dl.rescore(repeating_history(), server.judge(name="v6", effort="low"), into=tmp_path)
    assert len(server.calls) == 6


def test_only_what_the_judge_reads_decides(server, tmp_path):
    dl.rescore(repeating_history(), server.judge(user_template="{topic} {output}"), into=tmp_path)
    assert len(server.calls) == 6
    asked = []
    judge = dl.Judge(function=lambda output, item_id: asked.append(item_id) or 1, scale=(1, 5))
    dl.rescore(repeating_history(), judge)
    assert len(asked) == 12


def test_repeats_and_the_canary_always_ask_afresh(server, tmp_path):
    dl.rescore(repeating_history(), server.judge(), into=tmp_path / "v5")
    dl.rescore(repeating_history(), server.judge(), into=tmp_path / "v5", judge_samples=2)
    assert len(server.calls) == 3 + 24
    dl.freeze_canary(repeating_history(), tmp_path / "canary")
    dl.run_canary(tmp_path / "canary", server.judge())
    assert len(server.calls) == 3 + 24 + 12
    assert not any("shared_call" in row for row in stored(tmp_path / "canary/nights"))


def test_a_failure_or_an_unusable_reply_is_shared_and_asked_again_once(server, tmp_path):
    server.answer = lambda call: {0: "no idea", 1: (400, {}, {}), 2: fair(call)}[call.item]
    result = dl.rescore(repeating_history(), server.judge(), into=tmp_path)
    assert (result.to_pandas().unscored[0], len(server.calls)) == (8, 3)
    server.answer = fair
    result = dl.rescore(repeating_history(), server.judge(), into=tmp_path, retry_unscored=True)
    assert (result.to_pandas().scored[0], len(server.calls)) == (12, 5)


def test_a_text_that_comes_back_is_not_paid_for_again(server):
    for score in (1, 5, 1):
        h = dl.load(rows(1, output=f"deserves {score}"), scale=(1, 5))
        assert scores(dl.rescore(h, server.judge()).history) == {"a-0": score}
    assert len(server.calls) == 2


def test_rows_from_before_calls_were_shared_are_reused(server, tmp_path):
    dl.rescore(repeating_history(), server.judge(), into=tmp_path)
    (file,) = tmp_path.glob("*.jsonl")
    older = [{k: v for k, v in row.items() if k != "shared_call"} for row in stored(tmp_path)]
    file.write_text("".join(json.dumps(row) + "\n" for row in older))
    assert (
        dl.rescore(repeating_history(), server.judge(), into=tmp_path).to_pandas().reused[0] == 12
    )
