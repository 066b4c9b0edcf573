from datetime import UTC, datetime

import pandas as pd
import pytest

import digline_lab as dl
from tests.readers.tables_support import notes, outputs, refusal

MOMENT = datetime(2026, 8, 13, 14, 15, tzinfo=UTC)
DAY = datetime(2026, 8, 13, tzinfo=UTC)


def frame(*times):
    return pd.DataFrame(
        {"item_id": range(len(times)), "score": 4, "judge": "v4", "scored_at": times}
    )


def read(*times, **options):
    return list(outputs(dl.load(frame(*times), **options), "scored_at").values())


MOMENTS = [
    *("2026-08-13T14:15:00Z", "2026-08-13 14:15", "2026-08-13T19:45:00+05:30"),
    *("2026-08-13 14:15:00.000000000 UTC", "2026-08-13 07:15:00 -0700", "20260813T141500Z"),
    *("13/08/2026 14:15", "8/13/26 2:15 PM", "13.08.2026, 16:15:00 CEST", "2026/08/13 14:15"),
    *("Thu, 13 Aug 2026 14:15:00 GMT", "August 13th, 2026 at 2:15pm", 46247.59375),
    "8/13/2026, 2:15:00\u202fPM",
    *(1786630500, 1786630500_000, 1786630500_000_000, "1786630500.0", MOMENT),
]


@pytest.mark.parametrize("written", MOMENTS)
def test_spellings_of_a_time(written):
    assert read(written) == [MOMENT]


@pytest.mark.parametrize("written", ["2026-08-13", "13-Aug-26", 20260813, 46247, DAY.date()])
def test_spellings_of_a_day(written):
    assert read(written) == [DAY]


def test_spellings_may_be_mixed():
    assert read("2026-08-13T14:15:00Z", "2026-08-13 14:15", 1786630500, None) == [MOMENT] * 3 + [
        None
    ]


def test_the_order_of_day_and_month():
    message = refusal(frame("03/08/2026", "04/08/2026"))
    assert "row 1" in message
    assert "'03/08/2026'" in message
    assert "dayfirst=True" in message
    assert read("03/08/2026", dayfirst=False)[0].month == 3
    assert read("03/08/2026", "13/08/2026")[0].month == 8
    assert "another order" in refusal(frame("13/08/2026", "08/14/2026"))
    assert "another order" in refusal(frame("13/08/2026"), dayfirst=False)


def test_only_times_without_an_offset_take_the_zone():
    times = read("2026-08-13 16:15", "2026-08-13T14:15Z", 1786630500, tz="Europe/Rome")
    assert times == [MOMENT] * 3
    skipped, repeated = read("2026-03-29 02:30", "2026-10-25 02:30", tz="Europe/Rome")
    assert (skipped.hour, repeated.hour) == (1, 0)


@pytest.mark.parametrize(
    "written", ["Q3 2026", "2026-02-30", "0001-01-01", "2026-08-13 25:00", 3, 202608131015]
)
def test_what_is_no_date_is_refused(written):
    assert f"row 2: 'scored_at' has '{written}'" in refusal(frame("2026-08-13", written))


def test_a_date_column_by_another_name_is_pointed_out():
    history = dl.load(frame("2026-08-13").rename(columns={"scored_at": "timestamp"}))
    assert 'columns={"scored_at": "timestamp"}' in notes(history)
