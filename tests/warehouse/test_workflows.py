"""Drawing, re-scoring, labelling and reporting on a connected history."""

import numpy as np
import pandas as pd
import pytest

import digline_lab as dl
from digline_lab.warehouse.engines.base import Engine
from tests.warehouse.parity import (
    SCALE,
    agree,
    as_reported,
    both,
    scored,
    traffic,
    with_rescores,
)

INDEPENDENT = {"cluster": "item_id", "weight": None}


def by_text(outputs):
    scores = dict(zip(outputs["output"], outputs["v5"].tolist(), strict=True))
    return dl.Judge(name="v6", function=lambda output: scores[output], scale=SCALE, stand_in=True)


def test_a_set_is_drawn_scored_elsewhere_and_added(warehouse):
    outputs = traffic(2_000)
    histories = both(warehouse, as_reported(outputs), columns=INDEPENDENT)
    drawn = dl.rescore_set(histories[1], 120, by="topic")
    pd.testing.assert_frame_equal(drawn.cells, dl.rescore_set(histories[0], 120, by="topic").cells)
    ids = drawn.to_pandas()["item_id"]
    # The same seed draws the same outputs on every engine.
    assert ids[:3].tolist() == ["answer-117", "answer-122", "answer-132"]
    texts = outputs.set_index("item_id")["output"]
    assert drawn._exported(text=True)["output"].to_pylist() == texts[ids].tolist()

    verdicts = scored(outputs[outputs["item_id"].isin(ids)], "v5")[["item_id", "judge", "score"]]
    agree([history.add(verdicts, drawn=drawn) for history in histories], dl.restate)


def test_rescore_fetches_the_text_of_what_was_drawn(database, tmp_path):
    outputs = traffic(2_000)
    loaded, connected = both(database, as_reported(outputs), columns=INDEPENDENT)
    result = dl.rescore(connected, by_text(outputs), n=90, into=tmp_path, progress=False)
    assert result.finding == "v6, a stand-in, scored 90 of 90 outputs."
    for extended in (result.history, connected.add(tmp_path)):
        agree([loaded.add(tmp_path), extended], dl.offsets, "v4", "v6")


def test_rescore_takes_ids_a_filter_or_everything(duck, tmp_path):
    outputs = traffic(200)
    _, connected = both(duck, as_reported(outputs), columns=INDEPENDENT)
    partial = (outputs["topic"] == "partial").sum()
    for on, n in (
        (["answer-3", "answer-7"], 2),
        (connected.filter(topic="partial"), partial),
        (None, 200),
    ):
        result = dl.rescore(connected, by_text(outputs), on=on, into=tmp_path, progress=False)
        assert result.finding.startswith(f"v6, a stand-in, scored {n} of {n} outputs")


def test_labels_in_the_table_or_added(warehouse):
    outputs = traffic(2_000)
    labelled = outputs.sample(160, random_state=2)
    first, second = (
        scored(part, "v5", "review").assign(judge="ann", kind="human", round=name)
        for name, part in labelled.groupby(labelled["produced_at"].dt.quarter > 3)
        for name in [f"round {1 + name}"]
    )
    rows = pd.concat([with_rescores(outputs), first])
    histories = [h.add(second) for h in both(warehouse, rows, columns=INDEPENDENT)]
    agree(histories, dl.agreement)
    if warehouse.name != "spark":
        agree(histories, dl.triage)
        agree(histories, dl.control)


def test_a_review_is_drawn_and_read_back(database, tmp_path):
    outputs = traffic(2_000)
    loaded, connected = both(database, as_reported(outputs), columns=INDEPENDENT)
    review = dl.review(connected, n=30, show="topic", round="autumn")
    review.write(tmp_path / "sheet.csv")
    (path,), (key,) = tmp_path.glob("*.csv"), tmp_path.glob("*.key.json")
    sheet = pd.read_csv(path)
    known = outputs.set_index("output").loc[sheet["output"]]
    assert sheet["topic"].tolist() == known["topic"].tolist()
    sheet.assign(label=known["v5"].to_numpy()).to_csv(path, index=False)
    labelled = [dl.read_review(h, path, key=key, rater="ann").history for h in (loaded, connected)]
    agree(labelled, dl.agreement)


def test_the_canary_is_frozen_and_watched(database, tmp_path):
    outputs = traffic(2_000)
    loaded, connected = both(database, as_reported(outputs), columns=INDEPENDENT)
    frozen = dl.freeze_canary(connected, tmp_path, n=20)
    assert len(frozen.to_pandas()) > 0
    nights = pd.concat(
        scored(outputs[:20], "v5", "canary", scored_at=pd.Timestamp(2026, 12, day, tz="UTC"))
        for day in range(1, 9)
    )
    stored = both(database, pd.concat([as_reported(outputs), nights]), columns=INDEPENDENT)
    agree(stored, dl.canary)
    agree([loaded.add(nights), connected.add(nights)], dl.canary)


def test_the_deck_and_the_explorer(warehouse, tmp_path):
    histories = both(warehouse, with_rescores(traffic(2_000)), columns=INDEPENDENT)
    reports = [
        dl.report(history, tmp_path / f"{i}.pptx", by="topic")
        for i, history in enumerate(histories)
    ]
    assert reports[1].finding == reports[0].finding
    assert slide_texts(tmp_path / "1.pptx") == slide_texts(tmp_path / "0.pptx")
    if warehouse.name != "spark":
        assert shown(dl.explore(histories[1])) == shown(dl.explore(histories[0]))


def slide_texts(path):
    import pptx

    slides = pptx.Presentation(path).slides
    return [shape.text_frame.text for s in slides for shape in s.shapes if shape.has_text_frame]


def shown(widget):
    own = [widget.value] if type(widget).__name__ == "HTML" else []
    return own + [text for child in getattr(widget, "children", ()) for text in shown(child)]


def test_only_cells_and_drawn_rows_leave_the_engine(duck, monkeypatch, tmp_path):
    # Up to 20,000 re-scores are fetched singly. These limits scale that down to the table's size.
    monkeypatch.setattr("digline_lab.warehouse.cells.SINGLE_RESCORES", 1_000)
    monkeypatch.setattr("digline_lab.analyses.adjustment._MOST_PAIRS", 1_000)
    outputs = traffic(60_000).assign(produced_at=lambda t: t["produced_at"].dt.floor("30D"))
    rows = with_rescores(outputs[outputs["produced_at"] >= "2026"])
    fetched, original = [], Engine.rows
    monkeypatch.setattr(
        Engine, "rows", lambda *given: fetched.append(original(*given)) or fetched[-1]
    )
    history = dl.connect(duck.connection, duck.store(rows), scale=SCALE)
    dl.report(history, tmp_path / "deck.pptx", by="topic")
    dl.rescore_set(history, 100)
    assert max(map(len, fetched)) < 2_000
    assert not any("Text of answer" in str(table.to_pydict()) for table in fetched)


def test_only_rescores_and_labels_can_be_added(duck):
    outputs = traffic(400)
    _, connected = both(duck, as_reported(outputs[:300]))
    with pytest.raises(dl.ArgumentError, match="100 added scores of 'score' would be routine"):
        connected.add(scored(outputs[300:], "v5"))


def test_rescores_of_outputs_that_a_filter_hides_are_left_out(duck):
    outputs = traffic(1_000)
    histories = [
        h.filter(topic="partial") for h in both(duck, as_reported(outputs), columns=INDEPENDENT)
    ]
    verdicts = scored(outputs[:700], "v5")[["item_id", "judge", "score"]]
    agree([history.add(verdicts) for history in histories], dl.offsets)


def test_the_largest_moves_come_with_their_text(duck):
    outputs = traffic(6_000)
    rows = with_rescores(outputs).assign(reason=lambda t: t["judge"] + " on " + t["item_id"])
    _, connected = both(duck, rows, columns=INDEPENDENT)
    moved = dl.transitions(connected).moved(n=5, text=True)
    assert np.all(moved["new"] - moved["old"] == 1)
    assert moved["output"].tolist() == [f"Text of answer {i[7:]}" for i in moved["item_id"]]
    assert moved["new_reason"].tolist() == [f"v5 on {item}" for item in moved["item_id"]]
