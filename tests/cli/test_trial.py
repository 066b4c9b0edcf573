"""``digline-lab trial``, against a provider on this machine."""

import json

import pytest

import digline_lab as dl
from digline_lab.cli import main
from tests.judging.loopback import MODEL, serving, write


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Its judge gives each answer the score that the answer says it deserves."""
    monkeypatch.chdir(tmp_path)
    with serving() as running:
        settings = {"name": "v5", "model": MODEL, "base_url": f"{running.url}/v1", "scale": [1, 5]}
        settings["rubric_text"] = "From 1 to 5."
        toml = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
        (tmp_path / "judge.toml").write_text(toml)
        yield running


def history(tmp_path, *, deserved_in_q2, judge="v4"):
    """The judge in use shows a fall of 1 from Q1 to Q2."""
    rows = []
    for i in range(400):
        late, luck = i % 2, i // 2 % 2
        deserved = luck + (deserved_in_q2 if late else 4)
        rows.append(
            {
                "item_id": f"a-{i}",
                "period": ("2026Q1", "2026Q2")[late],
                "judge": judge,
                "score": 4 + luck - late,
                "input": f"question {i}",
                "output": f"answer #{i} deserves {deserved}",
            }
        )
    return ["trial", "judge.toml", str(write(tmp_path / "scores.jsonl", rows)), "--scale", "1", "5"]


def test_an_edit_that_changes_a_conclusion_exits_1_within_its_cap(server, tmp_path, capsys):
    command = [*history(tmp_path, deserved_in_q2=4), "-n", "60", "-o", "out.md", "--chart", "c.png"]
    assert main(command) == 1
    markdown = (tmp_path / "out.md").read_text()
    assert "| 2026Q1 to 2026Q2 | worse (-1.00) |" in markdown
    assert "deserves" not in markdown
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")
    assert capsys.readouterr().out.startswith("In place of v4, v5 ")
    assert main(command) == 1
    assert len(server.calls) == 60  # the second run paid for nothing


def test_a_harmless_edit_exits_0_and_prints_only_the_markdown(server, tmp_path, capsys):
    assert main([*history(tmp_path, deserved_in_q2=3), "-n", "60"]) == 0
    assert capsys.readouterr().out.startswith("**In place of v4, v5 changes no conclusion")


def test_a_conclusion_that_cannot_be_checked_exits_3(server, tmp_path):
    fair = server.answer
    server.answer = lambda call: "no idea" if "deserves 3" in call.text else fair(call)
    command = history(tmp_path, deserved_in_q2=3)
    assert main([*command, "-n", "60", "--target", "3.2"]) == 3


def test_the_judge_in_use_is_not_called(server, tmp_path, capsys):
    in_use = dl.Judge.from_toml("judge.toml").fingerprint
    assert main(history(tmp_path, deserved_in_q2=4, judge=in_use)) == 0
    assert "nothing changes" in capsys.readouterr().out
    assert not server.calls


@pytest.mark.parametrize(
    "wrong", [["--target", "90"], ["--published", "absent.json"], ["-o", "scores.jsonl"]]
)
def test_a_bad_argument_is_refused_before_any_call(server, tmp_path, wrong):
    assert main([*history(tmp_path, deserved_in_q2=4), *wrong]) == 2
    assert not server.calls
