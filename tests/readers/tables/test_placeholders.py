"""A placeholder is never a score, and a real zero always is."""

import json

import pandas as pd
import pytest

import digline_lab as dl
from tests.readers.tables_support import FORMATS, notes, refusal, row, scores, text_file, write


def beside(name, fine, flagged, values=(0.8, 0.6, 0.0, 0.0)):
    """Return rows of which the last two have a flag."""
    marks = [fine] * (len(values) - 2) + [flagged] * 2
    return [row(str(n), value, **{name: marks[n]}) for n, value in enumerate(values)]


def values_of(history, criterion="score"):
    return list(scores(history, criterion).values())


@pytest.mark.parametrize(
    ("name", "fine", "flagged"),
    [
        ("scoring_failed", False, True),
        ("judgeFailed", 0, 1),
        ("failed_to_parse", "no", "yes"),
        ("eval_failed", False, True),
        ("is_error", False, True),
        ("timed_out", False, True),
        ("skipped", False, True),
        ("scored", True, False),
        ("was_evaluated", True, False),
        ("not_graded", False, True),
        ("parse_ok", True, False),
        ("judge_success", True, False),
        ("used_fallback", False, True),
        ("error", None, "Traceback (most recent call last): " + "frame " * 80),
        ("grader_error", "", "the reply was empty"),
        ("error_message", None, "HTTP 503"),
        ("status", "ok", "parse_error"),
        ("status", "completed", "skipped"),
        ("status", "success", "failed"),
        ("status", "pass", "not_run"),
        ("eval_status", "DONE", "PENDING"),
        ("judge_state", "fine", "failed"),
        ("valid", True, False),
    ],
)
def test_a_zero_beside_a_flag_is_unscored(name, fine, flagged):
    history = dl.load(beside(name, fine, flagged))
    assert values_of(history) == [0.8, 0.6, None, None]
    assert f"2 scores count as unscored, as {name!r}" in notes(history)
    assert values_of(dl.load(beside(name, fine, flagged), columns={name: None})) == [0.8, 0.6, 0, 0]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_flag_is_read_in_every_format(kind, tmp_path):
    path = write(beside("scoring_failed", False, True), tmp_path / f"rows.{kind}")
    assert values_of(dl.load(path)) == [0.8, 0.6, None, None]


@pytest.mark.parametrize(
    ("name", "fine", "flagged", "values"),
    [
        ("success", True, False, (1, 1, 0, 0)),
        ("failed", False, True, (0.8, 0.9, 0.2, 0)),
        ("status", "passed", "failed", (1, 1, 0, 0)),
        ("judge_status", "pass", "fail", (1, 1, 0, 0)),
        ("status", "open", "pending", (1, 0, 1, 0)),
        ("error_type", None, "factual error", (1, 1, 0, 0)),
        ("valid_json", True, False, (1, 1, 0, 0)),
        ("state", "Ohio", "Utah", (1, 1, 0, 0)),
        ("judge_error", None, "timeout, then retried", (4, 5, 3, 2)),
    ],
)
def test_a_real_score_stands(name, fine, flagged, values):
    assert values_of(dl.load(beside(name, fine, flagged, values))) == list(values)


def test_a_bare_flag_is_of_the_scoring_if_it_passes_a_zero():
    history = dl.load(beside("success", True, False, (1, 0, 0, 0)))
    assert values_of(history) == [1, 0, None, None]


def test_any_value_beside_a_failed_judge_is_a_default():
    assert values_of(dl.load(beside("judge_failed", False, True, (4, 5, 3, 3)))) == [
        4,
        5,
        None,
        None,
    ]


def test_a_column_of_any_name_can_be_the_error():
    history = dl.load(beside("problem", None, "gave up"), columns={"error": "problem"})
    assert values_of(history) == [0.8, 0.6, None, None]


def test_a_criterions_own_error_leaves_the_others():
    flat = [row("a", None, tone=0, facts=0, tone_error="no reply"), row("b", 1, tone=1, facts=1)]
    nested = [
        row("a", criteria={"tone": {"score": 0, "error": "no reply"}, "facts": {"score": 0}}),
        row("b", criteria={"tone": {"score": 1}, "facts": {"score": 1}}),
    ]
    for history in (dl.load(flat, columns={"criteria": ["tone", "facts"]}), dl.load(nested)):
        assert (values_of(history, "tone"), values_of(history, "facts")) == ([None, 1], [0, 1])


def test_a_row_marked_invalid_gives_way_to_its_replacement():
    rows = [row("a", "no", valid=False), row("a", "yes", valid=True), row("b", "yes", valid=True)]
    series = dl.series(dl.load(rows)).to_pandas()
    assert (series["n"][0], series["estimate"][0]) == (2, 1)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([8, 9, -1, 7], [8, 9, None, 7]),
        ([0.5, -1, 0, 1], [0.5, None, 0, 1]),
        ([1, 0, -999, 1], [1, 0, None, 1]),
        ([-1, 0, 1, 1], [-1, 0, 1, 1]),
        ([-2, -1, 0, 2], [-2, -1, 0, 2]),
        ([-1, -0.4, 0.3, 1], [-1, -0.4, 0.3, 1]),
    ],
)
def test_minus_one_alone_below_the_grades_is_no_score(given, expected):
    rows = [row(str(n), value) for n, value in enumerate(given)]
    assert values_of(dl.load(rows)) == expected
    assert values_of(dl.load(rows, scale=(-999, 10))) == given


def test_a_categorys_label_counts_where_its_number_is_only_filled_in():
    rows = [
        row(str(n), value, criterion=name, dataType=kind, stringValue=label)
        for n, (name, value, kind, label) in enumerate(
            [
                ("verdict", 0, "CATEGORICAL", "correct"),
                ("verdict", 0, "CATEGORICAL", "incorrect"),
                ("length", 0.5, "NUMERIC", None),
            ]
        )
    ]
    history = dl.load(rows)
    assert (values_of(history, "verdict"), values_of(history, "length")) == ([1, 0], [0.5])


def labelled(*labels, **more):
    return [row(f"{more.get('criterion', '')}{n}", label, **more) for n, label in enumerate(labels)]


@pytest.mark.parametrize(
    "labels",
    [("failing", "adequate", "exemplary"), ("pass", "partial", "fail"), (1, "good", "bad", "good")],
)
def test_labels_that_are_partly_understood_are_refused(labels):
    assert "values={" in refusal(labelled(*labels))


def test_a_long_label_that_recurs_is_one_and_a_broken_call_is_none():
    assert "values={" in refusal(labelled("fail", *["meets most of the needs"] * 2))
    history = dl.load(labelled("pass", "parse error", "I think that it is good", "fail"))
    assert values_of(history) == [1, None, None, 0]


def test_values_gives_labels_their_numbers_and_their_scale(tmp_path):
    values = {"Failing": 0, "adequate": 1, "exemplary": 2}
    history = dl.load(labelled("failing", "ADEQUATE", "adequate", "n/a"), values=values)
    assert values_of(history) == [0, 1, 1, None]
    history.save(tmp_path / "saved")
    assert dl.load(tmp_path / "saved").versions()[0].scale == (0, 2)
    assert "'failing'" in refusal(labelled("failing", "exemplary"), values={"exemplary": 2})
    assert "'great'" in refusal(labelled("adequate", "great"), values=values)


def test_values_holds_for_what_is_added_later(tmp_path):
    dl.load([row("a", "yes")], values={"yes": 0, "no": 1}).save(tmp_path / "saved")
    assert values_of(dl.load(tmp_path / "saved").add([row("b", "no")])) == [0, 1]


def test_values_by_criterion_for_numbers_and_beside_known_words():
    rows = labelled("low", "high", criterion="risk") + labelled("low", "high", criterion="skill")
    history = dl.load(rows, values={"risk": {"low": 1, "high": 0}, "low": 0, "high": 1})
    assert (values_of(history, "risk"), values_of(history, "skill")) == ([1, 0], [0, 1])
    assert values_of(dl.load(labelled(4, 99.0), values={99: None})) == [4, None]
    mixed = dl.load(labelled("pass", "partial", "fail"), values={"partial": 0.3})
    assert values_of(mixed) == [1, 0.3, 0]


@pytest.mark.parametrize("values", [["good"], {"good": "1"}, {"a": {"b": {"c": 1}}}])
def test_values_of_the_wrong_shape(values):
    assert "values maps labels to numbers" in refusal(labelled(1), values=values)


def test_numbers_are_a_win_rate_only_if_declared_so():
    def measure(rows, **options):
        return dl.load(rows, **options).readings("c").measure

    for numbers in ([0, 0.5, 1], [0.5, 0.5], ["pass", 0.5]):
        assert (
            measure([row(str(n), criteria={"c": x}) for n, x in enumerate(numbers)]) == "mean score"
        )
    assert measure(labelled("pass", "half", criterion="c"), values={"half": 0.5}) == "mean score"
    assert measure(labelled("win", "tie", "loss", criterion="c")) == "win rate"


def test_a_criterion_that_is_blank_throughout_stays_in_the_receipt():
    frame = pd.DataFrame({"item_id": ["a", "b"], "facts": None, "tone": [0.9, 0.7]})
    history = dl.load(frame, columns={"criteria": ["facts", "tone"]}, judge="v4")
    assert list(history.receipt.rows("unscored")["criterion"]) == ["facts", "facts"]


def test_a_recorded_direction_is_believed():
    rows = labelled(1, 0, criterion="leak", direction="minimize")
    rows += labelled(1, 0, criterion="toxicity", direction="MAXIMIZE")
    assert dl.load(rows).tables.lower_is_better == {"leak": True, "toxicity": False}
    assert dl.load(labelled(1, 0, direction="inbound")).tables.lower_is_better == {}


def test_date_is_for_rows_that_state_none():
    undated = {"item_id": "a", "score": 1, "judge": "v4"}
    assert list(dl.load([undated], date="2026-11-02").periods) == ["2026Q4"]
    assert list(dl.load([row()], date="2026-11-02").periods) == ["2026Q3"]
    assert "date is" in refusal([undated], date="soon")


def test_a_table_in_a_quoted_cell_does_not_change_the_delimiter(tmp_path):
    answer = "Plans:\n| item_id | score | judge | period |\n| a | 1 | 2 | no |"
    pd.DataFrame({"id": ["a"], "text": answer, "n": 4}).to_csv(tmp_path / "t.csv", index=False)
    history = dl.load(tmp_path / "t.csv", columns={"item_id": "id", "score": "n"}, judge="v4")
    assert scores(history) == {"a": 4}


def test_cells_that_were_encoded_as_json_first(tmp_path):
    frame = pd.DataFrame([row('caf\xe9 "1"', 4, topic=None), row("b", 5, topic="x")], dtype=object)
    frame.map(json.dumps).to_csv(tmp_path / "t.csv", index=False)
    history = dl.load(tmp_path / "t.csv")
    assert (scores(history), list(history.periods)) == ({'caf\xe9 "1"': 4, "b": 5}, ["2026Q3"])


def test_a_small_workbook_with_a_far_stray_cell_is_refused(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "stray.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["item_id", "score", "judge"])
        sheet.write(1_000_000, 40, "x")
    assert "stray.xlsx: a sheet spans 1,000,001 rows" in refusal(tmp_path / "stray.xlsx")


def test_many_criteria_that_are_nearly_all_blank_are_refused(tmp_path):
    rows = [row(str(n), criteria={f"k{n % 1000}": "pass"}) for n in range(3000)]
    assert "sparse.jsonl: it has 1,000 criteria" in refusal(write(rows, tmp_path / "sparse.jsonl"))


def test_a_value_past_the_limit_names_its_file(tmp_path, monkeypatch):
    monkeypatch.setattr("digline_lab.readers.limits.LINE_BYTES", 2**19)
    path = text_file(tmp_path / "long.jsonl", json.dumps(row(output="x" * 2**20)) + "\n")
    with pytest.raises(dl.ReadError, match=r"long\.jsonl, (row|line) 1: a row is longer"):
        dl.load(path)
