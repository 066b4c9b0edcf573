import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
LEFT_BEHIND = {"quarterly-slide": {"q4.pptx"}, "your-data": {"to-rescore.csv", "quality.pptx"}}


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def charts(notebook):
    return sum("image/png" in output.get("data", ()) for output in outputs(notebook))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_without_warnings_and_shows_the_charts_it_was_saved_with(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    saved = charts(notebook)
    NotebookClient(notebook, timeout=600).execute(cwd=str(tmp_path))
    assert charts(notebook) == saved > 0
    assert not [output.text for output in outputs(notebook) if output.get("name") == "stderr"]
    assert LEFT_BEHIND.get(path.stem, set()) <= {file.name for file in tmp_path.rglob("*")}


def test_each_chart_of_the_walkthrough_shows_once():
    notebook = nbformat.read(FOLDER / "walkthrough.ipynb", as_version=4)
    code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    assert charts(notebook) == "".join(code).count(".plot()")


def test_the_walkthrough_runs_from_the_command_line(tmp_path):
    command = [sys.executable, FOLDER / "run_walkthrough.py"]
    printed = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
    assert "Quality rose 0.07" in printed.stdout
    assert "the other 0.24" in printed.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["restated.png"]
    assert (tmp_path / "restated.png").read_bytes().startswith(b"\x89PNG")
