import inspect
import re
import tomllib

import pandas as pd
import pytest

import digline_lab as dl
from digline_lab.cli import main
from digline_lab.history.project import KEYS
from tests import cards

LOAD = '[load]\nsource = "data/*.csv"\nscale = [1, 5]\nlower_is_better = ["toxicity"]\n'
TWO = {"suites": ["search", "support"], "criteria": ["tone", "toxicity"]}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A project's folder, with a name that looks like a pattern. The command runs elsewhere."""
    folder = tmp_path / "evals [2026]"
    (folder / "data").mkdir(parents=True)
    rows = cards.outputs(200, shifts={("support", "tone"): -0.5}, **TWO)
    cards.reported(rows).to_csv(folder / "data/scores.csv", index=False)
    monkeypatch.chdir(tmp_path)
    return folder


def project(folder, text):
    (folder / "digline-lab.toml").write_text(text, encoding="utf-8")
    return str(folder / "digline-lab.toml")


def test_load_reads_the_keywords_and_finds_paths_beside_the_file(folder):
    pd.DataFrame({"item_id": ["search-2026Q3-0"], "team": "a"}).to_csv(
        folder / "t.csv", index=False
    )
    more = 'labels = { tone = "Tone of voice" }\nstrata = "t.csv"\nfilter = { suite = "search" }\n'
    history = dl.load(project(folder, LOAD + more + "boundaries = [2026-11-01]"))
    assert history.suites == [{"suite": "search"}]
    assert history.meaning("toxicity").lower_is_better
    assert history.meaning("tone").label == "Tone of voice"
    assert "team" in history.stratum_columns and len(history.versions()) == 2


def test_keywords_override_the_file_and_further_sources_join_it(folder):
    path = project(folder, LOAD)
    assert len(dl.load(path, period="M").periods) == 6
    more = cards.reported(cards.outputs(5, suites=["billing"], criteria=["tone"]))
    both = dl.load([path, more])
    assert len(both.suites) == 3 and both.meaning("toxicity").lower_is_better


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LOAD + "scael = 1", r"under \[load\], has the unknown key 'scael'. Did you mean 'scale'"),
        (LOAD + "[report]\noutput = 'a.pptx'", r"\[report\], has the unknown key 'output'"),
        (LOAD + "[check]\ntargets = 4", "Did you mean 'target'"),
        (LOAD + "[reports]", "unknown key 'reports'"),
        ("source = 'a.csv'", "unknown key 'source'"),
        ("[load]\nscale = [1, 5]", "names no source"),
        ("[load]\nsource = 3", "source is a path"),
        ("load = 3", "load is a table"),
        ("[load\n", "not valid TOML"),
        ("[load]\nsource = 'digline-lab.toml'", "names a project file"),
        ("[load]\nsource = 'gone.csv'", "gone.csv"),
    ],
)
def test_a_bad_file_is_refused_by_load_and_by_both_commands(folder, capsys, text, message):
    path = project(folder, text)
    with pytest.raises(dl.Error, match=message):
        dl.load(path)
    for command in ("report", "check"):
        assert main([command, path]) == 2
        assert re.search(message, capsys.readouterr().err)


@pytest.mark.parametrize("table", KEYS)
def test_a_table_takes_every_keyword_of_its_function(table):
    assert set(KEYS[table]) == set(inspect.signature(getattr(dl, table)).parameters) - {"history"}


def test_report_without_arguments_rebuilds_what_the_nearest_file_describes(folder, monkeypatch):
    report = "[report]\npath = ['out/q.md', 'out/q.xlsx']\ncriterion = 'tone'\n"
    project(folder, LOAD + "filter = { suite = 'support' }\n" + report)
    monkeypatch.chdir(folder / "data")
    assert main(["report"]) == 0
    assert (folder / "out/q.md").read_text(encoding="utf-8").startswith("# The tone score fell")
    assert (folder / "out/q.xlsx").exists()
    assert main(["report", "--criterion", "toxicity"]) == 0
    assert "toxicity" in (folder / "out/q.md").read_text(encoding="utf-8").splitlines()[0]


def test_a_report_written_among_the_sources_does_not_stop_the_next(folder):
    formats = ["data/q.xlsx", "data/q.pptx", "data/q.md"]
    path = project(folder, LOAD.replace("/*.csv", "") + f"[report]\npath = {formats}")
    assert [main(["report", path]), main(["report", path])] == [0, 0]


def test_without_a_file_or_a_source_the_commands_say_how_to_begin(folder, capsys):
    assert [main(["report"]), main(["check"])] == [2, 2]
    assert capsys.readouterr().err.count("digline-lab init SOURCE") == 2


def test_check_exits_with_the_verdict(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    project(folder, LOAD)
    assert main(["check"]) == 1
    assert capsys.readouterr().out.startswith("Failed: tone in support is worse")
    assert main(["check", "--filter", "suite=search"]) == 0
    assert main(["check", "--criterion", "tone", "--criterion", "toxicity"]) == 1
    assert main(["check", "--before", "2025Q1"]) == 2
    assert main(["check", "--boundary", "2026-10-01=v5"]) == 3
    project(folder, LOAD + "[check]\ncriterion = 'toxicity'\n")
    assert [main(["check"]), main(["check", "--target", "toxicity=2"])] == [0, 1]


def test_a_crash_is_never_taken_for_a_finding(folder, monkeypatch):
    monkeypatch.setattr("digline_lab.cli.check.check", lambda *_, **__: 1 / 0)
    assert main(["check", project(folder, LOAD)]) == 2


def test_init_writes_a_file_that_works_and_questions_whose_answers_do(folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert main(["init", str(folder / "data"), "--label", 'tone=Tone "of" voice']) == 0
    text = (folder / "digline-lab.toml").read_text(encoding="utf-8")
    assert tomllib.loads(text)["load"] == {"source": "data", "labels": {"tone": 'Tone "of" voice'}}
    assert dl.load("digline-lab.toml").meaning("toxicity").lower_is_better is None
    assert "Is a lower score better on toxicity?" in text

    answered = re.sub(r"^# (?=(scale|lower_is_better|by|target) = )", "", text, flags=re.M)
    settings = tomllib.loads(answered)
    assert settings["load"]["scale"] == [1, 5] and settings["report"]["by"] == "topic"
    assert dl.load(project(folder, answered)).meaning("toxicity").lower_is_better
    assert main(["check"]) == 1


def test_init_keeps_an_existing_file(folder, monkeypatch):
    monkeypatch.chdir(folder)
    project(folder, "# mine")
    assert main(["init", "data"]) == 2
    assert (folder / "digline-lab.toml").read_text() == "# mine"
    assert main(["init", "data", "--force"]) == 0


def test_init_asks_for_the_order_and_the_variants(folder, monkeypatch):
    monkeypatch.chdir(folder)
    rows = pd.DataFrame({"item_id": range(8), "score": [1, 5] * 4, "judge": "v4"})
    pd.concat([rows.assign(period="prod"), rows.assign(period="next")]).to_csv("p.csv", index=False)
    pd.concat([rows.assign(variant="a"), rows.assign(variant="b")]).to_csv("v.csv", index=False)
    for source, line in (("p.csv", '# order = ["next", "prod"]'), ("v.csv", '# variants = ["a"')):
        assert main(["init", source, "--force"]) == 0
        assert line in (folder / "digline-lab.toml").read_text(encoding="utf-8")


def test_init_writes_nothing_for_a_source_that_is_not_there(folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert main(["init", "gone.csv"]) == 2
    assert not (folder / "digline-lab.toml").exists()
