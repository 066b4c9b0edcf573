"""The leaderboard's slide, and the charts of a leaderboard and a trial."""

import pptx
import pytest

import digline_lab as dl
from digline_lab.charts import plot
from digline_lab.reports.files import FORMATS


@pytest.fixture(scope="module")
def board():
    return dl.leaderboard(dl.example("variants"), to="v6", against="v5")


@pytest.mark.parametrize("extension", FORMATS)
def test_every_format_is_written(board, tmp_path, extension):
    assert board.save(tmp_path / f"board{extension}").stat().st_size > 300


def test_the_slide_has_the_finding_a_native_chart_and_the_ranks(board, tmp_path):
    (slide,) = pptx.Presentation(board.save(tmp_path / "board.pptx")).slides
    assert slide.shapes.title.text == board.headline
    (chart,) = (shape.chart for shape in slide.shapes if shape.has_chart)
    gaps = [0, *-board.pairs.estimate[:3]]
    assert chart.plots[0].series[0].values == pytest.approx(gaps)
    (table,) = (shape.table for shape in slide.shapes if shape.has_table)
    assert [cell.text for cell in table.rows[2].cells][:4] == ["thorough", "4.50", "2", "2 to 3"]


def test_the_chart_has_a_row_for_each_variant(board):
    ax = plot.figure(board).axes[0]
    assert [name.get_text() for name in ax.get_yticklabels()] == board.table.variant.tolist()
    assert "rank 1, was 2" in ax.texts[0].get_text()


def test_a_trials_chart_sets_the_stratum_beside_the_rest():
    ax = plot.figure(dl.trial(dl.example(), "v5")).axes[0]
    names = [name.get_text() for name in ax.get_yticklabels()]
    assert names == ["all outputs", "topic 'plan limits'", "the rest"]
