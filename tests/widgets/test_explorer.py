import subprocess
import sys
from functools import cache

import pandas as pd
import pytest

import digline_lab as dl
from digline_lab.charts import plot

example = cache(dl.example)
TABS = ["Series", "Compare", "What changed", "Offsets", "Transitions", "Outputs", "Plan"]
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
    assert explorer.code == f"dl.compare(h, '2026-11', '2026-12', {options})"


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
    assert "rescore_set()" in explorer.message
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
        for period in ("month", "year"):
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
        assert "h.filter(suite='support')" in explorer.code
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
