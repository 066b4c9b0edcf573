"""Which judge's number was reported, and that narrowing or extending a history keeps it so."""

import pandas as pd
import pytest

import digline_lab as dl
from tests import worlds
from tests.worlds import rows, scored

OUTPUTS = worlds.world(100, shares=(0.4, 0.4))
FIRST, SECOND = (OUTPUTS[OUTPUTS.period == period] for period in worlds.QUARTERS[:2])
REPORTED = pd.concat([scored(FIRST, "v4"), scored(SECOND, "v5")])


def points(history):
    return dl.series(history).to_pandas()[["period", "judge", "n"]].to_numpy().tolist()


AS_REPORTED = [["2026Q1", "v4", 100], ["2026Q2", "v5", 100]]


@pytest.mark.parametrize("says", [{}, {"scored_at": "2026-06-20"}])
@pytest.mark.parametrize("order", [1, -1])
def test_a_full_unlabelled_rescore_is_not_what_was_reported(says, order):
    history = dl.load([REPORTED, scored(FIRST, "v5", **says)][::order])
    split = dl.compare(history)
    assert split.instrument.estimate == pytest.approx((FIRST.v5 - FIRST.v4).mean())


@pytest.mark.parametrize(("old", "new"), [("2026-02-01", None), (None, "2026-06-20")])
def test_one_judges_times_can_show_which_came_first(old, new):
    tables = [scored(FIRST, "v5", scored_at=new), scored(FIRST, "v4", scored_at=old)]
    assert dl.load(tables).judges["name"].to_pylist() == ["v4", "v5"]


def test_a_judge_that_lost_a_few_rows_is_still_the_reported_one():
    history = dl.load([REPORTED[2:], scored(FIRST, "v5")])
    assert points(history) == [["2026Q1", "v4", 98], ["2026Q1", "v5", 100], AS_REPORTED[1]]
    assert dl.compare(history).old == "v4"


def test_repeats_do_not_make_a_sample_cover_its_period():
    repeats = [scored(FIRST[:30], "v5", repeat=i) for i in range(5)]
    assert points(dl.load([REPORTED, *repeats])) == AS_REPORTED


def test_filtering_by_judge_never_turns_its_sample_into_a_mean():
    sample, whole = (dl.load([REPORTED, scored(part, "v5")]) for part in (FIRST[:30], FIRST))
    assert points(sample.filter(judge="v5")) == AS_REPORTED[1:]
    assert points(whole.filter(judge="v5"))[0] == ["2026Q1", "v5", 100]


@pytest.mark.parametrize("wanted", [{"period": "2026Q2"}, {"judge": "v5"}])
def test_a_version_outlasts_the_rows_that_set_it_apart(wanted, tmp_path):
    declared = dl.load(REPORTED.assign(judge="v4"), boundaries={"2026-04-01": "v5"})
    assert points(dl.load(declared.filter(**wanted).save(tmp_path))) == AS_REPORTED[1:]
    aliased = dl.load(REPORTED.assign(resolved_model=REPORTED.judge, judge="j"))
    assert points(aliased.filter(period="2026Q2")) == [["2026Q2", "j (v5)", 100]]


def test_a_filtered_history_takes_a_further_boundary():
    outputs = scored(worlds.world(40), "v4")
    history = dl.load(outputs, boundaries={"2026-04-01": "v5"}).filter(topic="partial")
    later = history.with_boundary("2026-10-01", name="v6")
    assert [judge for _, judge, _ in points(later)] == ["v4", "v5", "v5", "v6"]


def test_rescores_of_outputs_that_were_filtered_away_are_not_new_outputs():
    narrowed = dl.load(REPORTED).filter(topic="partial")
    added = narrowed.add(scored(FIRST, "v5", keep=["item_id"], scored_at="2026-06-20"))
    assert points(added) == points(narrowed)
    assert dl.compare(added).to_pandas().basis[1] == "re-scored"


def test_rows_that_were_filtered_away_can_come_back():
    history = dl.load(REPORTED)
    assert points(history.filter(judge="v4").add(scored(SECOND, "v5"))) == AS_REPORTED
    assert points(history.filter(judge="v4").add(history.filter(judge="v5"))) == AS_REPORTED


@pytest.mark.parametrize("key", ["run", "output_ref"])
def test_an_added_period_picks_among_outputs_whatever_key_they_state(key):
    history = dl.load(
        rows(
            ("a", 3, {key: "one", "scored_at": "2026-08-10"}),
            ("a", 4, {key: "two", "scored_at": "2026-11-10", "judge": "v5"}),
        )
    )
    added = history.add(rows(("a", 5), judge="v5", period="2026Q3"))
    assert dl.compare(added).instrument.estimate == 2


def test_a_judge_that_grades_can_follow_one_that_gave_words():
    words = scored(FIRST, "v4").assign(score=(FIRST.v4 > 3).map({True: "pass", False: "fail"}))
    table = dl.series(dl.load([words, scored(SECOND, "v5")])).to_pandas()
    assert table.estimate.tolist() == pytest.approx([(FIRST.v4 > 3).mean(), SECOND.v5.mean()])


def test_strata_can_come_piece_by_piece_by_period_or_as_a_mapping():
    bare = dl.load(REPORTED.drop(columns="topic"))
    pieces = bare.with_strata(FIRST[["item_id", "topic"]])
    pieces = pieces.with_strata(SECOND[["item_id", "period", "topic"]])
    mapped = bare.with_strata(dict(zip(OUTPUTS.item_id, OUTPUTS.topic, strict=True)))
    assert pieces.outputs["topic"].to_pylist() == OUTPUTS.topic.tolist()
    assert mapped.outputs["stratum"].to_pylist() == OUTPUTS.topic.tolist()
    assert not any("Not in the table" in note for note in pieces.receipt.notes)


@pytest.mark.parametrize(
    "call",
    [
        lambda h: h.sql(None),
        lambda h: h.save(None),
        lambda h: h.filter("topic"),
        lambda h: h.filter(topic=[["partial"]]),
        lambda h: h.with_names(["v4"]),
        lambda h: h.with_strata({"item_id": "a", "topic": "b"}),
        lambda h: dl.load(h, names=["v4"]),
        lambda h: dl.series(h, criterion=["score"]),
        lambda h: dl.series(h, by="topic", mix=["first"]),
        lambda h: dl.transitions(h, where="topic"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(call):
    with pytest.raises(dl.Error):
        call(dl.load(REPORTED))
