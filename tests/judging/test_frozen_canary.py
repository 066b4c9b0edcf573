import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest

import digline_lab as dl
from digline_lab.cli import main
from tests.reviewing.support import history, rows


class Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        asked = self.rfile.read(int(self.headers["Content-Length"])).decode()
        score = min(1 + int(re.search(r"answer (\d+)", asked)[1]) % 5 + server.lift, 5)
        server.calls.append(asked)
        message = {"role": "assistant", "content": json.dumps({"score": score, "reason": "r"})}
        choice = {"message": message, "finish_reason": "stop"}
        body = json.dumps({"model": f"m-{server.lift}", "choices": [choice]}).encode()
        self.send_response(server.status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.lift, server.status, server.calls = 0, 200, []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_nights_from_the_command_line(server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows().to_csv("scores.csv", index=False)
    (tmp_path / "judge.toml").write_text(
        f'base_url = "http://127.0.0.1:{server.server_port}/v1"\nmodel = "m"\nsame_as = "v5"\n'
        'rubric_text = "Grade it."\nscale = [1, 5]\nmax_retries = 0\n'
    )
    run = ["canary", "run", "watch", "--judge", "judge.toml", "--concurrency", "4"]
    assert main(run) == 2
    assert main(["canary", "freeze", "scores.csv", "--into", "watch", "-n", "40"]) == 0
    assert [main(run), main(run)] == [0, 0]
    assert len(server.calls) == 80
    server.status = 503
    assert main(run) == 3
    server.status, server.lift = 200, 1
    assert main([*run, "--chart", "canary.png"]) == 1
    assert "from m-0 to m-1" in capsys.readouterr().out
    assert (tmp_path / "canary.png").read_bytes().startswith(b"\x89PNG")
    assert main(["canary", "check", "watch"]) == 1
    statuses = dl.canary(dl.load("watch")).to_pandas().status.tolist()
    assert statuses == ["reference"] * 3 + ["outage", "drift"]


def stand_in(function, **options):
    return dl.Judge(function=function, scale=(1, 5), stand_in=True, **options)


def test_the_frozen_verdicts_are_the_first_night(tmp_path):
    h = history()
    frozen = dl.freeze_canary(h, tmp_path, by="topic").to_pandas()
    assert frozen.topic.value_counts().tolist() == [50, 50]
    assert frozen[frozen.topic == "billing"].score.nunique() == 5
    found = dl.run_canary(tmp_path, stand_in(lambda output, topic: 5, same_as="v5"))
    assert found.to_pandas().alert.tolist() == [False, True]
    assert any("stand-in" in note for note in found.notes)
    both = h.add(tmp_path)
    assert (len(both.outputs), both.periods) == (600, h.periods)
    pd.testing.assert_frame_equal(dl.series(both).to_pandas(), dl.series(h).to_pandas())


def test_another_judge_has_its_own_reference_and_name(tmp_path):
    dl.freeze_canary(history(), tmp_path)
    found = dl.run_canary(tmp_path, stand_in(lambda output: 5, name="v6"))
    assert found.to_pandas().status.tolist() == ["reference"]
    with pytest.raises(dl.Error, match="takes a new name"):
        dl.run_canary(tmp_path, stand_in(lambda output: 4, name="v6"))


def test_a_frozen_set_is_not_overwritten(tmp_path):
    for _ in range(2):
        dl.freeze_canary(history(), tmp_path)
    with pytest.raises(dl.Error, match="another canary"):
        dl.freeze_canary(history(), tmp_path, seed=1)


def test_a_recurring_item_is_frozen_once(tmp_path):
    h = dl.example("digline")
    frozen = dl.freeze_canary(h, tmp_path, criterion="answer_quality").to_pandas()
    assert frozen.item_id.is_unique
    judge = dl.Judge(function=lambda output: 0.5, scale=(0, 1), stand_in=True)
    assert dl.run_canary(tmp_path, judge).to_pandas().n.tolist() == [len(frozen)]


def test_a_stopped_night_has_a_row_for_each_item_and_says_why(tmp_path):
    dl.freeze_canary(history(), tmp_path, n=20)
    judge = dl.Judge(name="v6", function=lambda output: 1 / 0, scale=(1, 5))
    found = dl.run_canary(tmp_path, judge)
    assert (found.status, found.to_pandas().unscored.tolist()) == ("outage", [20])
    assert "ZeroDivisionError" in found.notes[0]
    with pytest.raises(dl.ArgumentError, match="reads 'region'"):
        dl.run_canary(tmp_path, dl.Judge(function=lambda output, region: 1, scale=(1, 5)))
