import shlex
import subprocess
import sys

import pandas as pd
import pytest

import digline_lab as dl
from digline_lab.cli import main
from digline_lab.examples import SAMPLES
from tests import worlds
from tests.reports import untidy

HISTORY = [str(SAMPLES / "history"), "--scale", "1", "5"]


def test_the_module_writes_each_output_and_prints_the_finding(tmp_path):
    command = [
        sys.executable,
        "-m",
        "digline_lab",
        "report",
        *HISTORY,
        "-o",
        "q.md",
        "-o",
        "q.xlsx",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == dl.report(dl.example()).finding + "\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["q.md", "q.xlsx"]


def test_the_options_of_the_report_are_flags(tmp_path):
    flags = "--before 2026Q2 --by topic --pass-at 4 --confidence 0.9 --target v5=0.8"
    path = tmp_path / "q.xlsx"
    assert main(["report", *HISTORY, *flags.split(), "--cost-per-call", "1", "-o", str(path)]) == 0
    expected = dl.report(
        dl.example(), before="2026Q2", by="topic", pass_at=4, confidence=0.9, target={"v5": 0.8},
        cost_per_call=1,
    )  # fmt: skip
    assert pd.read_excel(path, engine="calamine").finding.tolist() == [
        page.title for page in expected.pages
    ]


def test_the_options_of_load_are_flags(tmp_path):
    rows = worlds.scored(worlds.world(n=40), "v4").rename(columns={"score": "stars"})
    rows.assign(judge="abc").to_csv(tmp_path / "rows.csv", index=False, encoding="utf-16")
    flags = "--column score=stars --name abc=v7 --filter topic=partial --encoding utf-16"
    path = tmp_path / "q.md"
    assert main(["report", str(tmp_path / "rows.csv"), *flags.split(), "-o", str(path)]) == 0
    n = len(rows.query("topic == 'partial' and period == '2026Q4'"))
    assert f"{n} in 2026Q4 (0 unscored). Judge: v7 (abc)" in path.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv", "-o", "q.md"], "absent.csv"),
        ([*HISTORY, "-o", "q.doc"], ".pptx"),
        ([*HISTORY, "-o", "q.md", "--after", "2031Q1"], "2031Q1"),
        ([*HISTORY, "-o", "q.md", "--target", "4", "--target", "v4=3"], "each one's judge"),
    ],
)
def test_an_error_is_one_message(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["report", *arguments]) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err
    assert not list(tmp_path.iterdir())


def test_an_error_suggests_flags_that_work(tmp_path, capsys):
    rows = worlds.scored(worlds.world(n=40), "v4")
    rows = [rows.assign(suite=s, criterion=c) for s in ("help desk", "sales") for c in "ab"]
    pd.concat(rows).to_csv(tmp_path / "rows.csv", index=False)
    command = ["canary", "freeze", str(tmp_path / "rows.csv"), "--into", str(tmp_path / "canary")]
    for flags in ("--filter 'suite=help desk'", "--criterion a"):
        assert main(command) == 2
        assert flags in capsys.readouterr().err
        command += shlex.split(flags)


def test_a_repeated_criterion_makes_a_scorecard_of_those_named(tmp_path, capsys):
    flags = ["--criterion", "score", "--criterion", "names_setting"]
    assert main(["report", *HISTORY, "-o", str(tmp_path / "q.md"), *flags]) == 0
    assert "Of 2 results" in capsys.readouterr().out


@pytest.mark.parametrize("flag", ["--before", "--period"])
def test_a_flag_that_takes_one_value_refuses_two(flag, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["report", *HISTORY, "-o", str(tmp_path / "q.md"), flag, "a", flag, "b"])
    assert f"{flag}: takes one value" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("history", "first", "flags", "finding"),
    [
        (untidy.variants, "", "--variants A B", "higher for B than for A"),
        (untidy.named, "", "--before EARLIER --after LATER", "from prod to candidate"),
        (untidy.attacks, "--target 0.1", "--lower-is-better attack", "attack rate rose"),
    ],
)
def test_an_open_question_is_asked_in_flags(history, first, flags, finding, tmp_path, capsys):
    saved = str(history().save(tmp_path / "saved"))
    command = ["report", saved, "-o", str(tmp_path / "q.md"), *first.split()]
    assert main(command) == 2
    assert flags in capsys.readouterr().err
    answer = flags.replace("EARLIER", "prod").replace("LATER", "candidate")
    assert main(command + answer.split()) == 0
    assert finding in capsys.readouterr().out


def test_to_names_the_judge(tmp_path, capsys):
    saved = untidy.dated(untidy.ON_TIME, rescored=["v6"]).save(tmp_path / "saved")
    assert main(["report", str(saved), "--to", "v6", "-o", str(tmp_path / "q.md")]) == 0
    assert capsys.readouterr().out.endswith("under v6\n")
