import html
import subprocess
import sys
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

import digline_lab as dl
from digline_lab.charts import plot
from tests.reports import untidy

example = cache(dl.example)
TABS = [
    "Series",
    "Compare",
    "Scorecard",
    "What changed",
    "Offsets",
    "Transitions",
    "Outputs",
    "Plan",
]
MARKUP = "<img src=x>"


@pytest.fixture(autouse=True)
def charts_by_name(request, monkeypatch):
    """Drawing has its own tests, and would take most of the time here."""
    if "drawn" not in request.node.name:
        monkeypatch.setattr(plot, "png", lambda result: result.finding.encode())


def descendants(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from descendants(child)


def control(explorer, description):
    return next(c for c in descendants(explorer) if getattr(c, "description", "") == description)


def page(explorer):
    return "".join(c.value for c in descendants(explorer) if type(c).__name__ == "HTML")


def chart(explorer):
    (image,) = (c for c in descendants(explorer) if type(c).__name__ == "Image")
    return b"" if image.layout.display == "none" else bytes(image.value)


def assert_reproduced(explorer, h):
    assert explorer.message == ""
    again, shown = eval(explorer.code, {"dl": dl, "h": h}), explorer.result
    pd.testing.assert_frame_equal(*(getattr(r, "table", r) for r in (again, shown)))


def two_suites():
    rows = pd.DataFrame(
        {
            "item_id": f"{MARKUP}{suite}{quarter}{i}",
            "suite": suite,
            "criterion": criterion,
            "period": f"2026Q{quarter}",
            "topic": [MARKUP, "it's $5 to $9"][i % 2],
            "judge": judge,
            "score": i % 4 + 1 + (judge != "old"),
            "output": MARKUP,
            "reason": f"{judge} says {MARKUP}",
        }
        for suite, criterion in (("sales", "tone"), ("support", "accuracy"))
        for quarter, judge in ((1, "old"), (1, MARKUP), (2, MARKUP))
        for i in range(12)
    )
    first = rows[(rows["judge"] == "old") | (rows["period"] == "2026Q2")]
    return dl.load(first, scale=(1, 5)).add(rows.drop(first.index))


@pytest.mark.parametrize("tab", TABS)
@pytest.mark.parametrize("by", [None, ["topic", "names_setting"]])
def test_each_view_is_what_its_line_of_code_returns(tab, by):
    explorer = dl.explore(example(), by=by)
    explorer.go_to(tab)
    assert_reproduced(explorer, example())


def test_the_chart_is_drawn():
    assert chart(dl.explore(example())).startswith(b"\x89PNG")


def test_the_controls_choose_the_call():
    explorer = dl.explore(example())
    control(explorer, "Strata").value = "topic"
    control(explorer, "Target judge").value = "v4"
    control(explorer, "Criterion").value = "names_setting"
    control(explorer, "Period").label = "month"
    options = "by='topic', criterion='names_setting', period='M'"
    assert explorer.code == f"dl.restate(h, to='v4', {options})"
    explorer.views[0].basis.value = "As reported"
    assert explorer.code == f"dl.series(h, {options})"
    assert chart(explorer).decode() == explorer.result.finding
    explorer.go_to("Compare")
    assert explorer.code == (
        "dl.compare(h, '2026-11', '2026-12', by='topic', to='v4', "
        "criterion='names_setting', period='M')"
    )


def test_from_a_stratum_to_the_outputs_that_flipped():
    explorer = dl.explore(example(), by="topic")
    explorer.go_to("Offsets")
    control(explorer, "Stratum").label = "plan limits"
    control(explorer, "See its transitions →").click()
    assert explorer.code == "dl.transitions(h, 'v4', 'v5', where={'topic': 'plan limits'})"
    control(explorer, "Move").value = ("3", "4")
    control(explorer, "See the outputs →").click()
    assert_reproduced(explorer, example())
    moved = explorer.result
    assert {*moved[["topic", "old", "new"]].itertuples(index=False)} == {("plan limits", 3, 4)}
    assert all(reason in page(explorer) for reason in moved.loc[0, ["old_reason", "new_reason"]])


def test_the_slider_plans_further_calls_and_their_cost():
    explorer = dl.explore(example(), by="topic", cost_per_call=0.01)
    explorer.go_to("Plan")
    wide = explorer.result.width
    control(explorer, "Judge calls").value = 2000
    assert (explorer.result.calls, explorer.result.cost) == (2000, 20)
    assert explorer.result.width < wide
    assert "$20.00" in page(explorer)


def test_a_refusal_is_a_message_and_the_next_view_works():
    explorer = dl.explore(example("before"))
    explorer.go_to("Compare")
    assert "in the Plan and Export tabs" in explorer.message
    assert (explorer.result, chart(explorer)) == (None, b"")
    control(explorer, "to").value = "2026Q3"
    assert explorer.code == "dl.compare(h, '2026Q2', '2026Q3')"
    assert_reproduced(explorer, example("before"))


def test_an_unexpected_failure_leaves_no_stale_view(monkeypatch):
    explorer = dl.explore(example())
    monkeypatch.setattr(plot, "png", lambda result: 1 / 0)
    explorer.go_to("Compare")
    assert "ZeroDivisionError" in page(explorer)
    assert not chart(explorer)


@pytest.mark.parametrize(
    "history",
    [
        lambda: example("digline"),
        lambda: dl.load(pd.DataFrame({"item_id": ["a"], "score": 1, "judge": "j", "period": "x"})),
    ],
    ids=["digline", "one score"],
)
def test_every_view_of_a_thin_history_answers_or_explains(history):
    explorer = dl.explore(history())
    for criterion in history().criteria:
        control(explorer, "Criterion").value = criterion
        for period in options(explorer, "Period")[:3]:
            control(explorer, "Period").label = period
            for tab in explorer.tabs.titles:
                explorer.go_to(tab)
                assert explorer.code or explorer.message
                assert "unexpectedly" not in explorer.message


def test_a_suite_brings_its_own_criteria_and_its_text_stays_text():
    h = two_suites()
    explorer = dl.explore(h, by="topic")
    control(explorer, "Suite").label = "support"
    assert control(explorer, "Criterion").value == "accuracy"
    explorer.go_to("Offsets")
    control(explorer, "Stratum").label = "it's $5 to $9"
    for tab in TABS:
        explorer.go_to(tab)
        assert "h.filter(suite='support')" in explorer.code or tab == "Scorecard"
        assert_reproduced(explorer, h)
        assert "<img" not in page(explorer)


def test_the_largest_suite_opens_first():
    rows = pd.DataFrame({"item_id": range(30), "suite": ["edge"] * 4 + ["support"] * 26})
    h = dl.load(rows.assign(score=3, judge="v4", period="2026Q3"), scale=(1, 5))
    assert "h.filter(suite='support')" in dl.explore(h).code


def test_export_writes_on_request_and_keeps_an_existing_file(tmp_path):
    explorer, path = dl.explore(example()), tmp_path / "q4.md"
    explorer.go_to("Export")
    control(explorer, "File").value = str(path)
    assert not path.exists()
    control(explorer, "Write the file").click()
    assert "0.07" in path.read_text()
    path.write_text("edited")
    control(explorer, "Write the file").click()
    assert "exists" in explorer.message
    assert path.read_text() == "edited"
    control(explorer, "Replace it").value = True
    control(explorer, "Write the file").click()
    assert "0.07" in path.read_text()


def test_export_writes_the_planned_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    explorer = dl.explore(example())
    control(explorer, "Judge calls").value = 150
    explorer.go_to("Export")
    control(explorer, "What").label = "re-score set"
    control(explorer, "Write the file").click()
    assert len(pd.read_csv("to-rescore.csv")) == 150


@pytest.mark.parametrize(
    "options",
    [{"by": "colour"}, {"criterion": "tone"}, {"cost_per_call": "1"}, {"by": ["a", "b", "c"]}],
)
def test_a_bad_argument_is_refused(options):
    with pytest.raises(dl.ArgumentError):
        dl.explore(example(), **options)


def test_importing_the_library_imports_no_widgets_or_charts():
    check = "import sys, digline_lab; assert not {'ipywidgets', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def options(explorer, description):
    return [label for label, _ in control(explorer, description).options]


def export(explorer, path, what="report", replace=False):
    explorer.go_to("Export")
    control(explorer, "What").label = what
    control(explorer, "File").value = str(path)
    control(explorer, "Replace it").value = replace
    control(explorer, "Write the file").click()


def test_a_file_under_the_home_folder_is_not_replaced_unasked(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "q4.md").write_text("edited")
    explorer = dl.explore(example())
    export(explorer, "~/q4.md")
    assert "exists" in explorer.message
    assert (tmp_path / "q4.md").read_text() == "edited"


def test_the_tick_holds_for_one_file_and_a_source_is_never_replaced(tmp_path):
    scores = tmp_path / "scores.csv"
    rows = untidy.outputs(["2026Q3", "2026Q4"], n=60)
    rows.assign(score=untidy.graded(rows)).to_csv(scores, index=False)
    before = scores.read_bytes()
    explorer = dl.explore(dl.load(scores, scale=(1, 5)))
    export(explorer, tmp_path / "q4.md", replace=True)
    assert not control(explorer, "Replace it").value
    control(explorer, "Replace it").value = True
    control(explorer, "What").label = "re-score set"
    assert not control(explorer, "Replace it").value
    export(explorer, scores, "re-score set", replace=True)
    assert "made from" in explorer.message
    assert scores.read_bytes() == before


def test_export_gives_the_count_the_folder_and_the_price(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    explorer = dl.explore(example(), cost_per_call=0.01)
    export(explorer, "set.csv", "re-score set")
    assert f"Wrote 400 outputs ($4.00 to score) to {tmp_path / 'set.csv'}" in page(explorer)
    export(explorer, "q4.html")
    assert "$78.00" in (tmp_path / "q4.html").read_text()


def test_an_empty_set_is_not_written(tmp_path):
    explorer = dl.explore(untidy.dated(untidy.ON_TIME, rescored=["v5"]))
    export(explorer, tmp_path / "set.csv", "re-score set")
    assert "the set is empty" in explorer.message
    assert not list(tmp_path.iterdir())


def test_each_takeover_is_a_boundary():
    dates = {"2026-01-01": "v4", "2026-04-01": "v5", "2026-07-01": "v4", "2026-10-01": "v6"}
    explorer = dl.explore(untidy.dated(dates))
    explorer.go_to("What changed")
    assert options(explorer, "Boundary") == [
        "2026Q2: v4 → v5",
        "2026Q3: v5 → v4",
        "2026Q4: v4 → v6",
    ]


def test_the_target_starts_at_the_judge_in_use():
    for history in (
        untidy.dated(untidy.ROLLBACK),
        untidy.dated({"2026-04-01": "v4"}, rescored=["v6"]),
    ):
        assert control(dl.explore(history), "Target judge").value == "v4"


def test_compare_is_under_the_target_judge():
    explorer = dl.explore(example(), by="topic")
    explorer.go_to("Compare")
    control(explorer, "to").value = "2026Q2"
    assert explorer.result.under == "v5"
    assert (
        explorer.result.product
        == dl.compare(example(), "2026Q1", "2026Q2", to="v5", by="topic").product
    )
    control(explorer, "Target judge").value = "v4"
    assert (explorer.result.under, round(explorer.result.product.estimate, 2)) == ("v4", -0.19)
    assert f"Verdict: {explorer.result.verdict}." in page(explorer)


def test_the_store_opens_on_values_and_says_in_words_what_changed():
    explorer = dl.explore(example("digline"))
    assert explorer.result.table.estimate.notna().all()
    explorer.go_to("Compare")
    assert "This is under v2" in page(explorer)
    explorer.go_to("What changed")
    control(explorer, "Boundary").index = 0
    assert "the rubric or the check's definition changed" in html.unescape(page(explorer))
    assert 'class="dl-diff"' not in page(explorer)


def test_a_judge_that_is_partly_identified_is_not_said_to_be_unchanged():
    store = Path(__file__).parents[1] / "data/digline/schemas/07-digline-0.1.3"
    history = dl.load(store)
    name = next(name for name in history.criteria if history.criterion(name).judges[0].gaps)
    explorer = dl.explore(history, criterion=name)
    explorer.go_to("What changed")
    assert "only partly identified" in explorer.message


def test_another_suite_clears_the_move_and_criterion_finds_its_suite():
    explorer = dl.explore(two_suites(), criterion="accuracy")
    assert (control(explorer, "Suite").label, control(explorer, "Criterion").value) == (
        "support",
        "accuracy",
    )
    explorer.go_to("Transitions")
    control(explorer, "Move").index = 1
    control(explorer, "Suite").label = "sales"
    assert control(explorer, "Move").label == "the largest"


def test_transitions_name_their_stratum_and_do_not_call_a_range_unchanged():
    explorer = dl.explore(example("digline"), by="topic")
    control(explorer, "Target judge").value = "v2"
    explorer.go_to("Transitions")
    control(explorer, "Stratum").index = 1
    assert (
        chart(explorer)
        .decode()
        .startswith(f"Where topic is {control(explorer, 'Stratum').label}: ")
    )
    ax = plot.figure(
        dl.transitions(example("digline"), "v1", "v2", criterion="answer_quality")
    ).axes[0]
    assert "unchanged" not in [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_line_uses_the_callers_own_names():
    variables = {"lab": dl, "h": example("before"), "scores": example()}
    explorer = eval("lab.explore(scores)", variables)
    assert explorer.code == "lab.restate(scores, to='v5')"
    explorer = eval("explore(scores)", {"explore": dl.explore, "scores": example()})
    assert explorer.code == "import digline_lab; digline_lab.restate(scores, to='v5')"


def test_every_stratum_on_offer_is_accepted():
    rows = untidy.outputs(["2026Q3", "2026Q4"], n=5200).assign(user=lambda r: "u" + r.item_id)
    graded = rows.assign(criterion="tone", score=rows.lot.round(2))
    passed = rows.assign(criterion="safe", score=(rows.lot > 0.1).astype(int))
    explorer = dl.explore(
        untidy.load(
            pd.concat([rows.assign(criterion="score", score=3), graded, passed]),
            scale={"score": (1, 5), "tone": (0, 1)},
        )
    )
    assert options(explorer, "Strata") == ["none", "topic", "safe"]
    assert options(explorer, "Period") == ["as loaded", "year", "quarter"]


def test_a_menu_that_returns_to_its_first_option_shows_it():
    explorer = dl.explore(example())
    for description, first in (("Period", "as loaded"), ("Strata", "none")):
        control(explorer, description).index = 1
        control(explorer, description).index = 0
        assert control(explorer, description).label == first


def test_a_long_table_shows_its_latest_rows_and_says_so():
    explorer = dl.explore(example())
    control(explorer, "Period").label = "week"
    assert "The latest 40 of 53 rows" in page(explorer)
    assert "<td>2026-W52</td>" in page(explorer)


def test_variants_are_shown_side_by_side_compared_or_followed_one_at_a_time(tmp_path):
    h = untidy.variants()
    explorer = dl.explore(h)
    assert explorer.code == "dl.series(h)"
    explorer.views[0].basis.value = "Restated"
    assert "Choose one of them under Variant" in explorer.message
    explorer.go_to("Compare")
    assert explorer.code == "dl.compare(h, variants=('A', 'B'), to='v4')"
    control(explorer, "in").value = "2026Q2"
    assert_reproduced(explorer, h)
    export(explorer, tmp_path / "ab.md")
    assert "higher for B than for A in 2026Q2" in (tmp_path / "ab.md").read_text()
    control(explorer, "Variant").value = "B"
    explorer.go_to("Compare")
    assert explorer.code.startswith("dl.compare(h.filter(variant='B'), '2026Q3', '2026Q4'")
    assert_reproduced(explorer, h)


def test_the_explorer_asks_for_an_unknown_order_or_direction():
    explorer = dl.explore(untidy.named())
    explorer.go_to("Compare")
    assert "in which order" in explorer.message
    control(explorer, "From").value = "prod"
    control(explorer, "to").value = "candidate"
    assert explorer.result.verdict == "better"
    for declared, said in ((None, "lower_is_better="), (["attack"], "Verdict: worse.")):
        explorer = dl.explore(untidy.attacks(lower_is_better=declared))
        explorer.go_to("Compare")
        assert said in page(explorer)


@pytest.mark.parametrize("shape", untidy.SHAPES)
def test_every_view_of_an_untidy_history_answers_or_explains(shape):
    h, _ = untidy.SHAPES[shape]()
    explorer = dl.explore(h, by="topic")
    for tab in TABS:
        explorer.go_to(tab)
        assert "unexpectedly" not in explorer.message
        if not explorer.message:
            assert_reproduced(explorer, h)


def test_the_trial_opens_on_the_candidate_and_the_leaderboard_on_the_judge_in_use():
    variants = dl.example("variants")
    explorer = dl.explore(variants)
    explorer.go_to("Trial")
    assert explorer.code == "dl.trial(variants, 'v6', against='v5')"
    assert explorer.result.status == "changes"
    explorer.go_to("Leaderboard")
    explorer.views[explorer.tabs.selected_index].against.value = "v6"
    assert explorer.code == "dl.leaderboard(variants, to='v5', against='v6')"
    assert explorer.result.flips.ahead.tolist() == ["thorough"]
    explorer.choice.variant.value = "small"
    assert "side by side" in explorer.message


def test_the_scorecard_covers_every_suite_and_criterion():
    h = example("suites")
    explorer = dl.explore(h)
    explorer.go_to("Scorecard")
    assert (explorer.code, len(explorer.result.table)) == ("dl.scorecard(h)", 18)
    control(explorer, "to period").value = "2026Q2"
    assert (explorer.result.before, explorer.result.after) == ("2026Q1", "2026Q2")
    explorer = dl.explore(untidy.variants())
    explorer.go_to("Scorecard")
    assert explorer.code == "dl.scorecard(h, variants=('A', 'B'))"


def test_compare_does_not_open_on_a_period_that_has_barely_begun():
    explorer = dl.explore(untidy.SHAPES["one week of January"]()[0])
    explorer.go_to("Compare")
    assert explorer.result.after == "2026Q4"
    assert options(explorer, "to")[-1] == "2027Q1"
