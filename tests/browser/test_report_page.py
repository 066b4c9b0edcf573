import pytest

import digline_lab as dl
from tests.reports import cases

CLIPPED = """() => [...document.querySelectorAll("html, figure")]
    .filter(box => box.scrollWidth > box.clientWidth).length"""


@pytest.mark.parametrize("shape", ["a rate", "a fall"])
def test_nothing_is_cut_off_on_a_phone(browser, shape, tmp_path):
    h, options = cases.SHAPES[shape]()
    page = browser.new_page(viewport={"width": 360, "height": 740})
    page.set_content(dl.report(h, **options).render(".html").decode())
    page.screenshot(path=tmp_path / "phone.png", full_page=True)
    assert page.locator("td").count() > 20
    assert page.evaluate(CLIPPED) == 0
    page.close()
