"""Everything that release 0.1.0 stored opens whole. `data/release-0.1.0/make.py` wrote it."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import digline_lab as dl


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(Path(__file__).parent / "data/release-0.1.0", tmp_path / "stored"))


@pytest.fixture
def history(stored):
    return dl.load(stored / "scores.csv", scale=(1, 5))


def beside_routine(history, judge):
    """Each score of a judge, beside the routine score of its output."""
    return history.sql(
        """select theirs.value, routine.value as routine
           from scores theirs join scores routine using (output_id)
           where theirs.judge = ? and theirs.purpose <> 'routine'
             and routine.purpose = 'routine'""",
        [judge],
    )


def grade(output):
    return min(int(output[0]) + 1, 5)


def test_a_saved_history_gets_its_weights_and_variants(stored):
    history = dl.load(stored / "saved")
    rows = history.sql("select * from outputs join scores using (output_id)")
    assert len(rows) == 48
    assert rows.weight.tolist() == rows.value.tolist()
    assert rows.variant.tolist() == rows.model.tolist()
    assert history.stratum_columns == ["model", "variant"]


def test_verdict_rows_find_their_outputs(stored, history):
    for extended in (
        history.add(stored / "verdicts"),
        dl.load([stored / "scores.csv", stored / "verdicts"], scale=(1, 5)),
    ):
        pairs = beside_routine(extended, "v6")
        assert (len(extended.outputs), len(pairs)) == (48, 10)
        assert (pairs.value == pairs.routine + 1).all()


def test_verdicts_on_outputs_that_are_now_two_variants_find_the_one_they_judged(stored):
    rows = pd.read_csv(stored / "scores.csv").drop(columns="run")
    history = dl.load(rows, scale=(1, 5)).add(stored / "verdicts-of-merged")
    pairs = beside_routine(history, "v6")
    assert (len(history.outputs), len(pairs)) == (48, 12)
    assert (pairs.value == pairs.routine + 1).all()


def test_an_exported_set_keeps_its_design_and_weights_no_traffic(stored, history):
    extended = history.add(pd.read_csv(stored / "set.csv").assign(score=3, judge="v5"))
    assert len(beside_routine(extended, "v5")) == 10
    assert extended.sql("select count(design) as n from scores").n[0] == 10
    assert "weight" not in extended.tables.outputs.column_names


def test_a_version_log_opens(stored):
    assert sorted(dl.log_versions(None, stored / "judges.json").names.values()) == ["v4", "v5"]


def test_frozen_figures_open_and_have_not_moved(stored, history):
    figures = dl.moved_figures(history, stored / "published.json").to_pandas()
    means = pd.read_csv(stored / "scores.csv").groupby("period").score.mean()
    assert figures.published.tolist() == pytest.approx(means.tolist())


def test_a_canary_folder_opens_and_takes_another_night(stored):
    assert len(dl.canary(dl.load(stored / "canary")).to_pandas()) == 1
    dl.run_canary(stored / "canary", dl.Judge(name="v7", function=grade, scale=(1, 5)))
    assert len(dl.load(stored / "canary").scores) == 20


def test_a_review_key_and_its_sheet_find_their_outputs(stored, history):
    (sheet,) = stored.glob("review*.csv")
    labelled = dl.read_review(history, sheet, key=stored / "review.key.json").history
    pairs = beside_routine(labelled, "rater-1")
    assert len(pairs) == 6
    assert (pairs.value == pairs.routine).all()


def test_stored_verdicts_are_not_paid_for_again_now_that_outputs_have_variants(stored, history):
    judge = dl.Judge(name="v6", function=grade, scale=(1, 5))
    dl.rescore(history, judge, on=stored / "set.csv", into=stored / "verdicts", progress=False)
    assert len(dl.load(stored / "verdicts").scores) == 10
