import pandas as pd
import pytest

import digline_lab as dl
from digline_lab.periods import Calendar
from tests.worlds import rows


@pytest.mark.parametrize(
    ("options", "label"),
    [
        ({}, "2026Q3"),
        ({"tz": "Asia/Tokyo"}, "2026Q4"),
        ({"period": "month"}, "2026-09"),
        ({"period": "W"}, "2026-W40"),
        ({"period": "D", "tz": "Europe/Rome"}, "2026-10-01"),
        ({"period": "Q-JAN"}, "FY2027Q3"),
        ({"period": "Y"}, "2026"),
    ],
)
def test_an_instant_falls_in_the_period_of_the_stated_zone(options, label):
    assert dl.load(rows(("a", 1), scored_at="2026-09-30T23:30:00Z"), **options).periods == [label]


@pytest.mark.parametrize(
    "text", ["2026Q3", "Q3 2026", "2026-q3", "q3/2026", "Q3'26", "3Q26", " 2026 Q3 "]
)
def test_spellings_of_a_quarter(text):
    assert Calendar().spell(text) == "2026Q3"


def test_named_periods_sort_naturally():
    table = rows(*[(i, 1, {"period": f"sprint {i}"}) for i in (10, 2, 1)])
    assert dl.load(table).periods == ["sprint 1", "sprint 2", "sprint 10"]


@pytest.mark.parametrize("labels", [["July", "August"], ["Dec-25", "Jan-26"], ["4Q26", "1Q27"]])
def test_periods_as_people_type_them_sort_by_time(labels):
    table = rows(("a", 2, {"period": labels[1]}), ("b", 1, {"period": labels[0]}))
    assert dl.series(dl.load(table, scale=(1, 5))).to_pandas().estimate.tolist() == [1, 2]


def test_stated_months_are_kept_and_roll_up_but_quarters_do_not_split():
    history = dl.load(rows(("a", 1, {"period": "2026-08"}), ("b", 1, {"period": "Sep 2026"})))
    assert history.periods == ["2026-08", "2026-09"]
    assert history.with_period("Q").periods == ["2026Q3"]
    with pytest.raises(dl.Error, match="produced_at"):
        dl.series(dl.load(rows(("a", 1), period="2026Q3")), period="M")


@pytest.mark.parametrize(
    ("days", "partial"),
    [
        (pd.date_range("2025-02-20", "2025-07-20"), [True, False, True]),
        (pd.date_range("2025-01-15", periods=9, freq="30D"), [False, False, False]),
    ],
)
def test_partial_periods_are_marked(days, partial):
    table = rows(*[(i, i % 2, {"scored_at": day}) for i, day in enumerate(days)])
    assert dl.series(dl.load(table)).to_pandas().partial.tolist() == partial


@pytest.mark.parametrize("options", [{"period": "fortnight"}, {"tz": "Mars/Base"}])
def test_bad_calendars_are_refused(options):
    with pytest.raises(dl.ArgumentError):
        dl.load(rows(("a", 1)), **options)


def test_a_set_drawn_from_undated_outputs_leaves_the_others_in_when_it_comes_back():
    rows = pd.DataFrame({"item_id": list("abcdefghij"), "score": [1, 2, 3, 4, 5] * 2, "judge": "a"})
    history = dl.load(rows, scale=(1, 5))
    drawn = dl.rescore_set(history, 4).to_pandas()[["item_id", "period", "design"]]
    assert dl.series(history.add(drawn.assign(score=3, judge="b"))).to_pandas().n.tolist() == [10]
