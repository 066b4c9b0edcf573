import json
from pathlib import Path

import pytest


@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_a_rater_labels_corrects_and_finishes(notebook, lab, tmp_path, theme):
    from playwright.sync_api import expect

    code = f"import digline_lab as dl\ndl.review(dl.example(), n=2).widget('a', into={theme!r})"
    cell = notebook(code, f"JupyterLab {theme}")

    def click(button, answer):
        cell.get_by_role("button", name=button, exact=True).click()
        expect(cell).to_contain_text(answer)

    def saved():
        (file,) = Path(lab["root_dir"], theme).glob("*.jsonl")
        return [json.loads(line) for line in file.read_text().splitlines()]

    expect(cell).to_contain_text("0 of 2 done")
    cell.get_by_placeholder("Note").fill("no next step")
    click("4", "1 of 2 done")
    assert [(row["score"], row["reason"]) for row in saved()] == [(4, "no next step")]
    click("Back", "Output 1")
    expect(cell.get_by_placeholder("Note")).to_have_value("no next step")
    cell.page.screenshot(path=tmp_path / f"labelling-{theme}.png")
    click("3", "Output 2")
    click("5", "2 of 2 done")
    assert sorted(row["score"] for row in saved()) == [3, 5]
