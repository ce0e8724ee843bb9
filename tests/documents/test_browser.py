import os
from pathlib import Path

import pytest
from documents.document_kit import needed, program

PHONE = {"width": 390, "height": 800}
THEMES = ["light", "dark"]


@pytest.fixture(scope="module")
def browser():
    path = program("chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.mark.parametrize("theme", THEMES)
def test_page_needs_no_script_or_request_and_fits_a_phone(browser, written, theme):
    address, requests = (written / "report.html").as_uri(), []
    with browser.new_context(
        offline=True, java_script_enabled=False, viewport=PHONE, color_scheme=theme
    ) as context:
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        assert [url for url in requests if not url.startswith("data:")] == [address]
        assert page.evaluate("document.scripts.length") == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        assert page.evaluate("document.querySelector('.logo').naturalWidth") > 0
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (background == "rgb(255, 255, 255)") == (theme == "light")


@pytest.mark.parametrize("theme", THEMES)
def test_axe_finds_nothing_serious(browser, written, theme):
    axe = Path(needed(os.environ.get("AXE_CORE"), "AXE_CORE, the path of axe.min.js,"))
    with browser.new_context(offline=True, viewport=PHONE, color_scheme=theme) as context:
        page = context.new_page()
        page.goto((written / "report.html").as_uri())
        page.add_script_tag(path=axe)
        found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")
    assert "color-contrast" in {rule["id"] for rule in found["passes"]}
    serious = [rule for rule in found["violations"] if rule["impact"] in ("serious", "critical")]
    assert [(rule["id"], rule["nodes"][0]["html"]) for rule in serious] == []


def test_long_names_leave_tables_whole_on_a_desktop(browser, written):
    with browser.new_context(offline=True, viewport={"width": 1200, "height": 800}) as context:
        page = context.new_page()
        page.goto((written / "report.html").as_uri())
        overflow = page.locator(".scroll").evaluate_all(
            "boxes => boxes.map(box => [box.ariaLabel, box.scrollWidth - box.clientWidth])"
        )
    assert overflow
    assert [label for label, excess in overflow if excess > 1] == []


def test_fragment_and_host_leave_each_other_alone(browser, written):
    host = (
        "<!doctype html><style>h2 { text-transform: uppercase }</style>"
        "<main><h2>Host</h2><p class='note card'>Text</p><table><tr><td>1</td></tr></table></main>"
    )
    styles = """elements => elements.map(element => {
        const style = getComputedStyle(element);
        return [...style].map(name => style.getPropertyValue(name)).join();
    })"""
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.set_content(host)
        alone = page.locator("main *").evaluate_all(styles)
        page.set_content(host + (written / "report_fragment.html").read_text())
        assert page.locator("main *").evaluate_all(styles) == alone
        heading = page.locator(".limereport h2").first
        assert heading.evaluate("own => getComputedStyle(own).textTransform") == "none"
        assert "Report Serif" in heading.evaluate("own => getComputedStyle(own).fontFamily")
