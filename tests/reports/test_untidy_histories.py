"""Reports on histories with weights, clusters, variants, direction, named periods and rollbacks."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import digline_lab as dl
from digline_lab.charts import geometry
from tests.reports import untidy


def report_on(shape, **more):
    history, options = untidy.SHAPES[shape]()
    return dl.report(history, **options | more)


def page(report, word):
    (matching,) = (page for page in report.pages if word in page.question)
    return matching


def tones(page):
    return {bar.name: bar.tone for bar in page.exhibits[0].bars}


def test_weighted_means_are_shown_and_called_weighted():
    report = report_on("weighted")
    assert report.to_pandas().estimate.tolist() == pytest.approx([4.4, 4.4])
    assert all("weighted" in each.footnote for each in report.pages)
    assert report.pages[0].exhibits[1].bars[1].tone == "unclear"


def test_clusters_are_named_in_the_footnotes_and_the_method():
    report = report_on("conversations")
    assert all("conversation_id as a cluster" in each.footnote for each in report.pages)
    assert "conversation_id" in " ".join(page(report, "real").method)
    assert "conversation_id" in report.render(".md").decode()


def test_where_lower_is_better_a_rise_is_worse_and_a_target_is_a_ceiling():
    report = report_on("attacks")
    assert report.finding.startswith("Successful attacks rose")
    assert tones(page(report, "real"))["Product"] == "worse"
    assert re.match(r"Missed .*28\.6% against a ceiling of 10\.0%", page(report, "target").answer)
    assert page(report_on("attacks", target=0.35), "target").answer.startswith("Met")
    assert tones(page(report, "segment")) == {"refunds": "worse", "billing": "better"}
    assert page(report, "segment").answer.startswith("“refunds”, up")
    assert "uality" not in " ".join(each.title + each.exhibits[0].heading for each in report.pages)


def test_where_the_direction_is_unknown_nothing_is_called_better_or_worse():
    report = report_on("unknown direction")
    said = " ".join(text for each in report.pages for text in (each.title, *each.points))
    assert not re.search("worse|better|easier|harder|gain", said)
    assert set(tones(page(report, "segment")).values()) == {"unclear"}
    assert any("lower_is_better=['attack']" in note for note in report.notes)
    with pytest.raises(dl.AmbiguousError, match="lower_is_better"):
        report_on("unknown direction", target=0.1)


def test_more_of_the_traffic_that_draws_attacks_is_harder_traffic():
    rows = untidy.outputs(["2026Q3", "2026Q4"], n=2000)
    risky = rows.index % 10 < np.where(rows.period == "2026Q4", 7, 2)
    rows = rows.assign(topic=np.where(risky, "risky", "calm"), criterion="attack")
    rows["score"] = (rows.lot < np.where(risky, 0.5, 0.05)).astype(int)
    traffic = page(dl.report(untidy.load(rows, lower_is_better=["attack"])), "traffic")
    assert traffic.question == "Is it only harder traffic?"
    assert traffic.answer.startswith(("It may well be", "In part"))


def test_two_variants_are_compared_and_never_blended():
    history = untidy.variants()
    report = report_on("variants")
    assert f"{report.finding}." == dl.compare(history, variants=("A", "B")).finding
    own = dl.series(history).to_pandas().sort_values(["variant", "period"])
    assert report.to_pandas().estimate.tolist() == own.estimate.tolist()
    assert page(report, "target").answer.startswith("Missed for A")
    assert page(report, "segment").title.startswith("In which segment is B worse? “refunds”")
    earlier = dl.report(history, before="2026Q2", variants=("A", "B"))
    assert "in 2026Q2" in earlier.finding
    for options in ({}, {"by": "variant"}):
        with pytest.raises(dl.AmbiguousError, match="variants="):
            dl.report(history, **options)


def test_an_earlier_period_of_two_variants_is_left_off_the_chart():
    report = report_on("earlier variants")
    for each in report.pages:
        assert all("2026Q2" not in set(table.get("period", [])) for table in each.tables.values())
    assert "side by side: 2026Q2" in report.pages[0].footnote


def test_periods_of_unknown_order_take_the_order_of_the_arguments():
    report = report_on("named")
    assert report.finding.startswith("Quality rose")
    assert report.pages[0].exhibits[0].periods == ("prod", "candidate")
    assert report_on("named", before="candidate", after="prod").finding.startswith("Quality fell")
    with pytest.raises(dl.AmbiguousError, match="order"):
        dl.report(untidy.named())
    ordered = dl.report(untidy.named(order=["nightly", "prod", "candidate"]))
    assert ordered.pages[0].exhibits[0].periods == ("nightly", "prod", "candidate")


@pytest.mark.parametrize("shape", ["rollback", "brief rollback"])
def test_a_rollback_has_two_boundaries_and_ends_under_the_judge_in_use(shape):
    trend = report_on(shape).pages[0].exhibits[0]
    assert [(each.old, each.new) for each in trend.boundaries] == [("v4", "v5"), ("v5", "v4")]
    assert {line.judge for line in trend.lines if not line.grey} == {"v4"}


def test_a_trial_judge_changes_nothing_until_it_is_asked_for():
    history = untidy.dated(untidy.ON_TIME, rescored=["v5", "v6"], share=0.4)
    assert "v6" not in " ".join(each.title for each in dl.report(history).pages)
    report = dl.report(history, to="v6", target=3)
    assert f"{report.finding}." == dl.compare(history, to="v6").finding
    assert page(report, "number change").answer.endswith("under v6")
    assert page(report, "target").answer.startswith("Missed in 2026Q4 under v6")


def test_a_judge_that_cannot_speak_for_a_period_is_told_what_to_re_score():
    headline = report_on("no third judge").pages[0]
    assert headline.title == "2026Q3 and 2026Q4 cannot be compared under v4 yet"
    assert "re-score 2026Q4 with v4" in headline.points[-1]


@pytest.mark.parametrize("rescored", [["v5"], ["v4"], ["v4", "v5"]])
@pytest.mark.parametrize("day", ["2026-08-10", "2026-10-25", "2026-12-05"])
def test_a_change_within_a_quarter_gives_it_one_figure_under_a_judge(day, rescored):
    history = untidy.dated({"2026-04-01": "v4", day: "v5"}, rescored=rescored, share=0.3)
    figures = geometry.point_figures(dl.report(history).pages[0].exhibits[0])
    written = [(f.point.at, f.line.judge, f.point.figure) for f in figures if f.point.at]
    assert len({(at, judge) for at, judge, _ in written}) == len(written)
    for row in dl.compare(history).table.itertuples():
        assert (int(row.period[-1]) - 2, row.judge, f"{row.estimate:.2f}") in written


def test_a_period_that_has_barely_begun_is_skipped_unless_it_is_named():
    report = report_on("one week of January")
    assert "from 2026Q3 to 2026Q4" in report.finding
    assert "2027Q1 has barely begun" in report.pages[0].footnote
    assert "after='2027Q1'" in report.notes[0]
    assert "to 2027Q1" in report_on("one week of January", after="2027Q1").finding
    assert "to 2027Q1" in dl.report(untidy.dated({"2026-04-01": "v4"}, end="2027-02-10")).finding


def test_a_whole_run_of_a_fixed_suite_counts_on_its_first_day():
    days = [*pd.date_range("2026-04-01", "2026-04-03"), pd.Timestamp.now().normalize()]
    rows = pd.DataFrame({"item_id": i, "produced_at": day} for day in days[2:] for i in range(30))
    rows = pd.concat([rows, rows[:30].assign(produced_at=pd.Timestamp("2026-01-05"))])
    history = dl.load(rows.assign(judge="v4", score=rows.item_id % 2))
    assert history.periods[-1] in dl.report(history).finding


def test_re_scoring_is_not_offered_where_only_more_outputs_could_help():
    history = untidy.dated(untidy.ON_TIME, rescored=["v5"], share=0.995)
    assert dl.compare(history).verdict == "unclear"
    assert page(dl.report(history), "cost").answer.startswith("More outputs, not more re-scoring")


@pytest.mark.parametrize("shape", ["attacks", "mid-quarter", "third judge", "named"])
def test_every_title_names_a_period(shape):
    report = report_on(shape)
    assert all(re.search("2026Q[34]|candidate", each.title) for each in report.pages)


def test_the_footnote_names_the_suite():
    rows = untidy.outputs(["2026Q3", "2026Q4"], n=40).assign(suite="help desk", score=3)
    assert "Suite: help desk." in dl.report(untidy.load(rows, scale=(1, 5))).pages[0].footnote


def test_where_lower_is_better_a_lean_below_zero_is_called_kinder():
    rows = untidy.outputs(["2026Q3", "2026Q4"]).assign(criterion="toxicity")
    early = rows[rows.period == "2026Q3"]
    purpose = np.where(rows.period == "2026Q3", "rescore", "routine")
    parts = [
        early.assign(score=untidy.graded(early)),
        rows.assign(score=untidy.graded(rows, -0.5), judge="v5", purpose=purpose),
        early.assign(score=untidy.graded(early), judge="rater", kind="human", purpose="review"),
    ]
    history = untidy.load(pd.concat(parts), scale=(1, 5), lower_is_better=["toxicity"])
    kinder = page(dl.report(history), "kinder")
    assert kinder.answer == dl.agreement(history, "v4", "v5").versions.verdict.capitalize()
    assert kinder.exhibits[1].rows[1][-1].startswith("-")
    assert "Below zero, the judge is kinder" in kinder.points[-1]


def test_a_long_title_is_whole_in_a_picture():
    report = dl.report(dl.example("digline"), criterion="answer_quality")
    drawn = " ".join(ElementTree.fromstring(report.render(".svg")).itertext())
    assert report.finding in " ".join(drawn.split())


def test_variants_that_different_judges_scored_are_put_under_one():
    rows = untidy.outputs(["2026Q4"])
    a = rows.assign(variant="A", score=untidy.graded(rows))
    b = rows.assign(variant="B", judge="v5", score=untidy.graded(rows, 0.5))
    unbridged = dl.report(untidy.load(pd.concat([a, b]), scale=(1, 5)), variants=("A", "B"))
    assert unbridged.finding == "A and B cannot be compared yet: different judges scored them"
    again = a.assign(judge="v5", score=b.score, purpose="rescore")
    history = untidy.load(pd.concat([a, b, again]), scale=(1, 5))
    report = dl.report(history, variants=("A", "B"), target=3.5)
    judge, product, _ = report.pages[0].exhibits[1].bars
    assert (judge.value.estimate, product.value.estimate) == pytest.approx((0.5, 0), abs=0.05)
    assert "| reported |" not in report.render(".md").decode()
    assert all(each.render(kind) for each in (unbridged, report) for kind in (".pptx", ".html"))
