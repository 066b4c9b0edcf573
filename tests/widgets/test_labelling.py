import ipywidgets as w
import pytest

import digline_lab as dl
from tests.reviewing.support import history, human, rows


def parts(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from parts(child)


def click(widget, *labels):
    for label in labels:
        next(p for p in parts(widget) if isinstance(p, w.Button) and p.description == label).click()


def page(widget):
    return " ".join(p.value for p in parts(widget) if isinstance(p, w.HTML))


@pytest.fixture(scope="module")
def h():
    return history()


def test_each_label_is_saved_and_the_same_call_resumes(h, tmp_path):
    click(dl.review(h, 4, round="Nov").widget("ana", into=tmp_path), "5", "Skip")
    after = h.add(tmp_path)
    assert human(after).value.count() == 1
    again = dl.review(after, 4, round="Nov").widget("ana", into=tmp_path)
    assert "Output 3 · 2 of 4" in page(again)
    click(again, "1", "2", "3")
    assert "Finished" in page(again)
    assert sorted(human(h.add(tmp_path)).value.dropna()) == [1, 2, 5]


def test_a_correction_replaces_the_label_and_raters_stay_apart(h, tmp_path):
    drawn = dl.review(h, 3)
    click(drawn.widget("ana", into=tmp_path), "5", "Back", "2")
    click(drawn.widget("ben", into=tmp_path), "4")
    assert human(h.add(tmp_path))[["judge", "value"]].to_numpy().tolist() == [
        ["ana", 2],
        ["ben", 4],
    ]


def test_text_stays_text_and_the_key_stays_hidden(tmp_path):
    shown = page(dl.review(history(output="<img src=x>"), 2).widget("<b>", into=tmp_path))
    assert "&lt;img src=x&gt;" in shown
    assert not any(word in shown for word in ("<img", "day", "2026", "v5"))


def test_a_fine_scale_takes_a_number(tmp_path):
    h = dl.load(rows(), scale=(0, 100))
    widget = dl.review(h, 2).widget("ana", into=tmp_path)
    for typed, said in (("170", "Not saved"), ("72,5", "Saved for output 1")):
        [p for p in parts(widget) if isinstance(p, w.Text)][-1].value = typed
        click(widget, "Save")
        assert said in page(widget)
    assert human(h.add(tmp_path)).value.tolist() == [72.5]


def test_a_failed_save_is_shown_and_does_not_move_on(h, tmp_path):
    widget = dl.review(h, 2).widget("ana", into=tmp_path / "labels")
    (tmp_path / "labels").write_text("a file")
    click(widget, "3")
    assert "Not saved" in page(widget)
    assert "Output 1 · 0 of 2" in page(widget)


def test_a_label_corrected_after_it_was_read_is_not_averaged(h, tmp_path):
    widget = dl.review(h, 3).widget("ana", into=tmp_path)
    with pytest.raises(dl.ArgumentError, match="key="):
        dl.read_review(h, tmp_path)
    click(widget, "5")
    before = dl.read_review(h, tmp_path).history
    click(widget, "Back", "2", "Skip")
    read = dl.read_review(before, tmp_path)
    assert human(read.history).value.dropna().tolist() == [2]
    assert read.finding == "1 label by ana on 2 outputs, for the round 'round 1'."
