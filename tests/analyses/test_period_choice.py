import datetime

import numpy as np
import pandas as pd
import pytest

import digline_lab as dl
from tests import cards, worlds


def traffic(start="2025-01-01", end="2026-01-01", n=4000, seed=0):
    """Scores that drift upward through time."""
    rng = np.random.default_rng(seed)
    share = rng.random(n)
    at = pd.Timestamp(start) + share * (pd.Timestamp(end) - pd.Timestamp(start))
    score = 2 + rng.integers(0, 3, n) + (rng.random(n) < share)
    rows = {"item_id": [f"{start}-{i}" for i in range(n)], "produced_at": pd.to_datetime(at)}
    return pd.DataFrame({**rows, "score": score, "judge": "v4"})


def mean(rows, start, end):
    return rows.score[(rows.produced_at >= start) & (rows.produced_at < end)].mean()


ROWS = traffic()
DAY = datetime.date


@pytest.mark.parametrize(
    ("before", "after", "edges"),
    [
        ("2025H1", "H2 2025", "01-01 07-01 07-01 12-32"),
        ("2025Q1..2025Q3", "2025Q4", "01-01 10-01 10-01 12-32"),
        (["2025Q1", "2025Q2", "2025Q3"], "2025-11", "01-01 10-01 11-01 12-01"),
        ("2025-02-10..2025-04-20", "2025-04-21 to 2025-05-05", "02-10 04-21 04-21 05-06"),
        ("2025-02-10/2025-02-20", slice("2025-03", "2025-05"), "02-10 02-21 03-01 06-01"),
        ((DAY(2025, 1, 5), pd.Timestamp("2025-02-05")), "2025Q3", "01-05 02-06 07-01 10-01"),
        ("2025H2", "2025H1", "07-01 12-32 01-01 07-01"),
    ],
)
def test_a_span_holds_exactly_the_outputs_between_its_ends(before, after, edges):
    edges = [f"2025-{edge}".replace("2025-12-32", "2026-01-01") for edge in edges.split()]
    expected = mean(ROWS, *edges[2:]) - mean(ROWS, *edges[:2])
    history = dl.load(ROWS, scale=(1, 5))
    assert dl.compare(history, before, after).product.estimate == pytest.approx(expected)
    assert dl.scorecard(history, before, after).table.estimate[0] == pytest.approx(expected)


def test_spans_are_named_as_people_write_them():
    history = dl.load(ROWS, scale=(1, 5))
    compared = dl.compare(history, "2025-02-10..2025-02-20", "2025-03-01..2025-05-31")
    assert "from 10\N{EN DASH}20 Feb 2025 to 1 Mar\N{EN DASH}31 May 2025" in compared.finding
    assert "from 2025H1 to 2025H2" in dl.compare(history, "H1 2025", "2025-H2").finding


def test_spans_follow_the_time_zone_and_the_fiscal_year():
    rows = ROWS.assign(produced_at=ROWS.produced_at.dt.tz_localize("UTC"))
    local = rows.assign(produced_at=rows.produced_at.dt.tz_convert("Pacific/Auckland"))
    history = dl.load(rows, scale=(1, 5), tz="Pacific/Auckland", period="Q-JAN")
    compared = dl.compare(history, "FY2026H1", "FY2026H2")
    expected = mean(local, "2025-08-01", "2026-02-01") - mean(local, "2025-02-01", "2025-08-01")
    assert (compared.before, compared.product.estimate) == ("FY2026H1", pytest.approx(expected))


def test_stated_periods_make_spans_but_cannot_be_cut():
    rows = ROWS.assign(period=ROWS.produced_at.dt.to_period("Q").astype(str))
    history = dl.load(rows.drop(columns="produced_at"), scale=(1, 5))
    expected = mean(ROWS, "2025-07-01", "2026") - mean(ROWS, "2025", "2025-07-01")
    assert dl.compare(history, "2025H1", "2025H2").product.estimate == pytest.approx(expected)
    with pytest.raises(dl.ArgumentError, match="dated only as '2025Q1'"):
        dl.compare(history, "2025-01-01..2025-02-15", "2025Q3")


def test_named_periods_make_spans_in_their_order():
    rows = ROWS.assign(period="sprint " + ROWS.produced_at.dt.month.astype(str))
    history = dl.load(rows.drop(columns="produced_at"), scale=(1, 5))
    compared = dl.compare(history, "sprint 8..sprint 10", ("sprint 11", "sprint 12"))
    expected = mean(ROWS, "2025-11-01", "2026") - mean(ROWS, "2025-08-01", "2025-11-01")
    assert compared.product.estimate == pytest.approx(expected)


def test_a_span_that_the_data_does_not_fill_is_called_partial():
    history = dl.load(ROWS[ROWS.produced_at < "2025-10-01"], scale=(1, 5))
    notes = dl.compare(history, "2025H1", "2025H2").notes
    assert "The data covers only part of 2025H2." in notes


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("2025H1", "2025Q2", "overlap"),
        ("2025H1", None, "Name both"),
        ("2025-03-01..2025-02-01", "2025H2", "earlier end"),
        ("2025-02-30..2025-03-31", "2025H2", "got '2025-02-30'"),
        (["2025Q1", "2025Q3", "2025Q4"], "2026H1", "leaves out '2025Q2'"),
        ("2024H1", "2025H2", "is dated '2024H1'"),
        ([], "2025H2", "empty"),
    ],
)
def test_a_bad_span_is_refused(before, after, message):
    with pytest.raises(dl.ArgumentError, match=message):
        dl.compare(dl.load(ROWS, scale=(1, 5)), before, after)


def test_the_periods_of_a_span_are_each_weighted_by_their_own_sample():
    """v5 lifts Q1 and leaves Q2 alone. The rows have no dates that could show the imbalance."""
    outputs = worlds.world(n=2000, shares=(0.5,) * 4, lift=(1, 0, 0, 0))
    history = worlds.as_reported(outputs)
    for period in ("2026Q2", "2026Q3"):
        history = worlds.in_full(history, outputs, period)
    with pytest.raises(dl.NotComparableError, match="nothing was re-scored in 2026Q1"):
        dl.compare(history, "2026H1", "2026H2", to="v5")
    history = worlds.in_full(history, outputs[:150], "2026Q1")
    product = dl.compare(history, "2026H1", "2026H2").product
    assert product.low < outputs.v5[4000:].mean() - outputs.v5[:4000].mean() < product.high
    assert product.high - product.low < 0.2


def test_a_deck_takes_spans():
    report = dl.report(dl.example(), None, "2026H1", "2026H2", cost_per_call=0.01, target=4)
    assert report.finding + "." == dl.compare(dl.example(), "2026H1", "2026H2").finding
    assert len(report.pages) > 3


def test_a_period_that_has_barely_begun_is_skipped_and_named():
    january = traffic("2026-01-01", "2026-01-08", n=1000).assign(score=1)
    history = dl.load(pd.concat([ROWS, january]), scale=(1, 5))
    for result in (dl.compare(history), dl.scorecard(history)):
        assert (result.before, result.after) == ("2025Q3", "2025Q4")
        assert result.notes[0].startswith("2026Q1 has barely begun")
    assert dl.compare(history, after="2026Q1").verdict == "worse"


def test_a_period_that_is_well_under_way_is_compared():
    history = dl.load(pd.concat([ROWS, traffic("2026-01-01", "2026-02-10", n=400)]), scale=(1, 5))
    assert dl.compare(history).after == "2026Q1"


def test_with_nothing_earlier_a_period_that_has_barely_begun_is_still_compared():
    rows = traffic("2025-10-01", "2026-01-06")
    assert dl.compare(dl.load(rows, scale=(1, 5))).after == "2026Q1"


def test_one_suite_that_has_begun_a_period_does_not_move_the_whole_card():
    table = cards.reported(cards.outputs(100, criteria=["tone"], periods=list(cards.STARTS)[1:]))
    last_week = table[(table.suite == "search") & (table.produced_at >= "2026-10-01")][:20]
    early = last_week.assign(produced_at=pd.Timestamp("2027-01-02"), item_id=range(20))
    card = dl.scorecard(cards.load(pd.concat([table, early.astype({"item_id": str})])))
    assert (card.after, card.skipped) == ("2026Q4", "2027Q1")
