import argparse
import re
import shlex

import pytest

import digline_lab as dl
from digline_lab.cli import sources
from tests.worlds import rows


def loaded(path, flags):
    parser = argparse.ArgumentParser()
    sources.add_arguments(parser)
    return sources.history(parser.parse_args([str(path), *shlex.split(flags)]))


@pytest.fixture
def path(tmp_path):
    table = rows(("a", 1, {"period": "prod"}), ("b", 0, {"period": "candidate"}))
    table = table.assign(criterion="toxicity", sample_rate=[0.5, 0.1], user=[1, 2], team="x")
    table.to_csv(tmp_path / "scores.csv", index=False)
    return tmp_path / "scores.csv"


def test_the_model_has_flags(path):
    history = loaded(
        path,
        "--weight sample_rate --cluster user --variant team --order prod,candidate "
        "--lower-is-better toxicity --label 'toxicity=Toxic answers'",
    )
    assert history.outputs.select(["weight", "variant"]).to_pylist()[1] == {
        "weight": 0.1,
        "variant": "x",
    }
    assert (history.settings.cluster, history.periods) == ("user", ["prod", "candidate"])
    assert (history.meaning().lower_is_better, history.meaning().label) == (True, "Toxic answers")


def test_a_remedy_is_given_as_flags_that_work(path):
    with pytest.raises(dl.AmbiguousError) as asked:
        loaded(path, "")
    share, _, neither = re.findall(r"--column \w+=\w*", sources.as_flags(str(asked.value)))
    assert loaded(path, share).outputs["weight"].to_pylist() == [2, 10]
    history = loaded(path, f"{neither} {sources.as_flags('lower_is_better=[]')}")
    assert history.meaning().lower_is_better is False
