import numpy as np
import pandas as pd
import pytest

import digline_lab as dl
from digline_lab.analyses.card_rows import each_of
from tests import cards

SHIFTS = {("support", "tone"): -0.6, ("search", "toxicity"): -0.4, ("billing", "toxicity"): 0.4}
FEW = {"criteria": ("tone", "toxicity")}


def rows_of(card):
    return card.to_pandas().set_index(["suite", "criterion"])


@pytest.fixture(scope="module")
def outputs():
    return cards.outputs(shifts=SHIFTS, kinder=0.5, **FEW)


@pytest.fixture(scope="module")
def rescored(outputs):
    return cards.load(cards.reported(outputs, changed=True)).add(cards.rescores(outputs))


def test_every_cell_has_its_parts_and_a_verdict_that_respects_direction(outputs, rescored):
    rows = rows_of(dl.scorecard(rescored))
    late = outputs.produced_at >= "2026-10-01"
    was, now = (
        part.groupby(["suite", "criterion"])[["v4", "v5"]].mean()
        for part in (outputs[~late], outputs[late])
    )
    assert rows.estimate.tolist() == pytest.approx((now.v5 - was.v5).tolist())
    assert rows.instrument.tolist() == pytest.approx((was.v5 - was.v4).tolist())
    assert rows.reported.tolist() == pytest.approx((now.v5 - was.v4).tolist())
    assert rows.verdict[rows.verdict != "unclear"].to_dict() == {
        ("billing", "toxicity"): "worse",
        ("search", "toxicity"): "better",
        ("support", "tone"): "worse",
    }


def test_the_finding_names_the_cell_that_moved_most_and_the_periods(rescored):
    finding = dl.scorecard(rescored).finding
    assert finding.startswith("The biggest change from 2026Q3 to 2026Q4: tone in support fell 0.")
    assert finding.endswith("Of 6 results: 2 worse, 1 better, 3 unclear.")


def test_cells_are_ranked_by_their_share_of_their_own_scale():
    table = cards.reported(cards.outputs(shifts={("support", "tone"): -0.6}, **FEW))
    table.loc[table.criterion == "toxicity", "score"] *= 20
    table.loc[(table.criterion == "toxicity") & (table.produced_at >= "2026-10-01"), "score"] += 8
    history = cards.load(table, scale={"tone": (1, 5), "toxicity": (0, 100)})
    assert "tone in support fell" in dl.scorecard(history).finding


def test_a_row_is_the_comparison_at_the_level_that_makes_all_hold_together(rescored):
    card = dl.scorecard(rescored)
    assert 1 - 0.05 / 6 <= card.cell_confidence < 0.992
    alone = dl.compare(
        rescored.filter(suite="search"), criterion="tone", confidence=card.cell_confidence
    )
    row = rows_of(card).loc["search", "tone"]
    assert (row.low, row.high) == pytest.approx((alone.product.low, alone.product.high))
    assert card.comparison("search", "tone").product == alone.product


@pytest.mark.parametrize("intervals", [2, 3, 5, 18, 50, 1000])
def test_the_risks_of_the_cells_add_up_to_nearly_the_risk_of_the_card(intervals):
    assert 0.045 < (1 - each_of(0.95, intervals)) * intervals <= 0.05 + 1e-12


def test_a_card_of_one_cell_is_the_comparison():
    card = dl.scorecard(dl.example(), criterion="score")
    assert card.to_pandas().low[0] == dl.compare(dl.example()).product.low


def test_a_cell_that_cannot_be_compared_says_why_and_stops_no_other(outputs):
    table = cards.reported(outputs, changed=True)
    late = table.produced_at >= "2026-10-01"
    table = table[~(late & (table.suite == "search") & (table.criterion == "tone"))]
    table.loc[late & (table.suite == "support") & (table.criterion == "toxicity"), "score"] = np.nan
    history = cards.load(table).add(cards.rescores(outputs[outputs.suite != "billing"]))
    card = dl.scorecard(history)
    rows = rows_of(card)
    assert "v5 has re-scored none" in rows.why["billing", "tone"]
    assert rows.why["search", "tone"] == "It has no scores in 2026Q4."
    assert "no output of 2026Q4 a score" in rows.why["support", "toxicity"]
    stopped = rows[rows.why != ""]
    assert len(stopped) == 4 and set(stopped.verdict) == {"unclear"}
    assert stopped.estimate.isna().all()
    assert rows.verdict["support", "tone"] == "worse"
    assert card.cell_confidence == 0.975


def test_an_unknown_direction_gives_the_movement_and_asks(outputs):
    card = dl.scorecard(cards.load(cards.reported(outputs), lower_is_better=None))
    row = rows_of(card).loc["billing", "toxicity"]
    assert (row.movement, row.verdict) == ("rose", "unclear")
    assert "lower_is_better=['toxicity']" in row.why
    assert "1 worse, 2 moved" in card.finding


def test_variants_are_compared_in_every_cell(outputs):
    table = cards.reported(cards.outputs(shifts=SHIFTS, fixed=True, **FEW))
    table["variant"] = np.where(table.pop("produced_at") >= "2026-10-01", "new", "prod")
    history = cards.load(table)
    card = dl.scorecard(history, variants=("prod", "new"))
    assert rows_of(card).verdict["support", "tone"] == "worse"
    assert "difference for new against prod" in card.finding
    with pytest.raises(dl.ArgumentError, match="variants="):
        dl.scorecard(history)


def test_a_named_judge_leaves_alone_the_criteria_that_it_never_scored(outputs):
    table = cards.reported(outputs)
    table.loc[table.criterion == "toxicity", "judge"] = "regex"
    tone = outputs[(outputs.criterion == "tone") & (outputs.suite != "billing")]
    history = cards.load(table).add(cards.scored(tone, "v5").assign(purpose="rescore"))
    rows = rows_of(dl.scorecard(history, to="v5"))
    assert rows.under["search"].to_dict() == {"tone": "v5", "toxicity": "regex"}
    assert rows.why["billing", "tone"].startswith("v5 has scored none")


def test_tenants_and_rows_without_a_suite_are_told_apart(outputs):
    table = cards.reported(outputs).assign(tenant="acme")
    table.loc[table.suite == "billing", ["tenant", "suite"]] = ["zenith", "support"]
    table.loc[table.suite == "search", "suite"] = None
    shown = dl.scorecard(cards.load(table), criterion="tone").shown()
    assert sorted(shown.suite) == ["acme", "acme / support", "zenith / support"]


def test_pass_rates_take_a_threshold_for_each_criterion(rescored):
    rows = rows_of(dl.scorecard(rescored, pass_at={"toxicity": 3}))
    assert rows.measure["billing"].to_dict() == {"tone": "mean score", "toxicity": "pass rate"}
    assert rows.estimate["billing", "toxicity"] < 0
    assert rows.verdict["billing", "toxicity"] == "worse"


def test_the_order_of_the_rows_changes_nothing(outputs):
    table = cards.reported(outputs)
    first, second = (dl.scorecard(cards.load(t)).table for t in (table, table.sample(frac=1)))
    pd.testing.assert_frame_equal(first, second)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"by": "nothing"}, "no stratum 'nothing'"),
        ({"measure": "median"}, "measure is one of"),
        ({"criterion": ["tone", "tome"]}, "No criterion is called 'tome'"),
        ({"criterion": []}, "list of names"),
        ({"before": "2025Q1"}, "No output is dated '2025Q1'"),
        ({"to": "v9"}, "No judge is called 'v9'"),
        ({"confidence": 95}, "between 0 and 1"),
        ({"variants": ("a", "b")}, "no variants"),
    ],
)
def test_a_fault_in_the_call_is_an_error(rescored, keywords, message):
    with pytest.raises(dl.ArgumentError, match=message):
        dl.scorecard(rescored, **keywords)


def test_the_chart_writes_every_row(rescored):
    card = dl.scorecard(rescored)
    texts = [text.get_text() for text in card.plot().texts]
    assert texts.count("worse") == 2 and texts.count("toxicity (lower is better)") == 3
    for column in ("reported", "judge", "product"):
        assert set(card.shown()[column]) <= set(texts)


def test_suites_that_are_dated_in_other_ways_share_the_cards_periods(outputs):
    table = cards.reported(outputs)
    dates = table.pop("produced_at")
    table["period"] = dates.dt.to_period("Q").astype(str)
    table.loc[table.suite == "support", "period"] = dates.dt.to_period("M").astype(str)
    table.loc[table.suite == "search", "period"] = None
    rows = rows_of(dl.scorecard(cards.load(table)))
    assert rows.verdict["support", "tone"] == "worse"
    assert rows.why["search", "tone"] == "It has no scores in 2026Q3 and 2026Q4."


@pytest.mark.parametrize(("failures", "verdict"), [(7, "unclear"), (12, "worse")])
def test_a_few_flipped_verdicts_are_no_fall_at_the_level_of_a_large_card(failures, verdict):
    """Seven flips all go one way once in 64 times, far oftener than a card of 18 can allow."""
    run = pd.DataFrame({"item_id": range(150), "period": "2026Q3", "score": 1, "judge": "v4"})
    later = run.assign(period="2026Q4", score=(run.item_id >= failures).astype(int))
    history = dl.load(pd.concat([run, later]), scale=(0, 1))
    assert dl.compare(history, confidence=each_of(0.95, 18)).verdict == verdict
