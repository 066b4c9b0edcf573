"""The bundled histories, and the generator behind the synthetic one."""

import pyarrow.parquet as pq
import pytest

import digline_lab as dl
from digline_lab import synthetic
from digline_lab.errors import ArgumentError
from digline_lab.examples import SAMPLES, example
from digline_lab.fingerprints import fingerprint
from digline_lab.synthetic import history


@pytest.fixture(scope="module")
def scores():
    return example().sql(
        "select o.item_id, o.period, o.topic, s.judge, s.value"
        " from scores s join outputs o using (output_id) where s.criterion = 'score'"
    )


def test_the_three_rows(scores):
    cells = scores.groupby(["period", "judge"]).value.agg(["mean", "size"])
    three = cells.loc[[("2026Q3", "v4"), ("2026Q3", "v5"), ("2026Q4", "v5")]]
    assert three["mean"].round(2).tolist() == [3.81, 4.05, 4.12]
    assert three["size"].tolist() == [4100] * 3


def test_the_offset_is_on_partial_answers(scores):
    third = scores[scores.period == "2026Q3"]
    both = third.pivot(index=["topic", "item_id"], columns="judge", values="value")
    offsets = (both.v5 - both.v4).groupby("topic")
    assert offsets.mean().round(2).to_dict() == {
        "billing": 0.02,
        "how-to": 0.02,
        "plan limits": 0.61,
    }
    assert (offsets.min() < 0).all()


def test_the_first_half_is_restated_from_a_set_of_400(scores):
    early = scores[scores.period.isin(["2026Q1", "2026Q2"])]
    assert (early.judge == "v5").sum() == 400
    restated = dl.restate(example(), to="v5", by="topic").to_pandas()
    assert restated.basis.tolist() == ["estimated", "estimated", "re-scored", "measured"]
    assert restated.estimate[:2].tolist() == pytest.approx([3.954, 4.002], abs=0.05)


def test_the_judges_differ_in_their_rubric_alone():
    v4, v5 = example("before").versions()
    assert [v4.fingerprint, v5.fingerprint] == [fingerprint(c) for c in synthetic.JUDGES.values()]
    assert [part for part in v4.parts if v4.parts[part] != v5.parts[part]] == ["rubric"]


def test_nothing_is_rescored_before():
    assert len(example("before").scores) == 4 * 4100 * 4


def test_a_verdict_follows_from_the_text(scores):
    h = example()
    texts = h.texts(range(0, len(h.outputs), 97)).merge(scores)
    assert len(texts) > 200
    for row in texts.itertuples():
        assert synthetic.grade(row.input, row.output, judge=row.judge)["score"] == row.value


def test_the_generator_still_makes_the_stored_rows():
    rows = history.routine()
    assert (
        pq.read_table(SAMPLES / "history/1-routine.parquet", columns=list(rows[0])).to_pylist()
        == rows
    )


def test_the_digline_store_has_topics_and_three_versions():
    h = example("digline")
    assert [judge.label for judge in h.criterion("answer_quality").judges] == ["v1", "v2", "v3"]
    assert "topic" in h.stratum_columns


def test_an_unknown_example_lists_the_others():
    with pytest.raises(ArgumentError, match="'before'"):
        example("after")
