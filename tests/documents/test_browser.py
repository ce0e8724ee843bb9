import io
import os
from contextlib import contextmanager
from pathlib import Path

import pytest
from documents.document_kit import loan_table, needed, program
from pypdf import PdfReader

from limereport.render import listing

# A phone, a narrow window and a desktop, and both themes.
WINDOWS = [(390, "light"), (700, "dark"), (1200, "light")]
BOTH_THEMES = [(390, "dark"), (1200, "light")]
CUT_OFF = """() => [...document.querySelectorAll("html, .scroll, .card, th, td")]
    .filter(own => own.checkVisibility() && own.scrollWidth > own.clientWidth + 1)
    .map(own => own.innerText.slice(0, 40))"""
HIDDEN_CELLS = """() => [...document.querySelectorAll("td:not(.plot)")]
    .filter(own => getComputedStyle(own).display == "none").length"""


@pytest.fixture(scope="module")
def browser():
    path = program("chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def opened(browser, path, width=1200, theme="light", script=True, fragment=""):
    """Offline. The page may make no request and raise no error."""
    troubles, viewport = [], {"width": width, "height": 800}
    with browser.new_context(
        offline=True, java_script_enabled=script, viewport=viewport, color_scheme=theme
    ) as context:
        page = context.new_page()
        page.on("request", lambda request: troubles.append(request.url))
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.goto(path.as_uri() + fragment)
        yield page
    assert [own for own in troubles if not own.startswith(("data:", path.as_uri()))] == []


def listed(page):
    script = "rows => rows.map(row => Number(row.id.slice(4)))"
    return page.locator("details:not([hidden])").evaluate_all(script)


def status_after(page, query):
    page.get_by_role("searchbox").fill(query)
    return page.get_by_role("status").inner_text()


@pytest.mark.parametrize(("width", "theme"), WINDOWS)
def test_the_report_needs_no_script_and_cuts_off_no_column(browser, written, loans, width, theme):
    for folder in (loans[1], written):
        with opened(browser, folder / "report.html", width, theme, script=False) as page:
            assert page.evaluate("document.scripts.length") == 0
            assert page.evaluate(CUT_OFF) == []
            assert page.evaluate(HIDDEN_CELLS) == 0
            background = page.evaluate("getComputedStyle(document.body).backgroundColor")
            assert (background == "rgb(255, 255, 255)") == (theme == "light")
            if folder == written:
                assert page.evaluate("document.querySelector('.logo').naturalWidth") > 0


@pytest.mark.parametrize("name", ["report.html", "rows.html"])
@pytest.mark.parametrize(("width", "theme"), BOTH_THEMES)
def test_axe_finds_nothing_serious(browser, loans, name, width, theme):
    axe = Path(needed(os.environ.get("AXE_CORE"), "AXE_CORE, the path of axe.min.js,"))
    results, folder = loans
    row = results.decision.example_rows[0]
    with opened(browser, folder / name, width, theme, fragment=f"#row-{row}") as page:
        if name == "rows.html":
            # The rows are all alike, and axe is slow.
            page.get_by_role("searchbox").fill(f"L-{1000 + row}"[:-1])
        page.add_script_tag(path=axe)
        found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")
    assert "color-contrast" in {rule["id"] for rule in found["passes"]}
    serious = [rule for rule in found["violations"] if rule["impact"] in ("serious", "critical")]
    assert [(rule["id"], rule["nodes"][0]["html"]) for rule in serious] == []


@pytest.mark.parametrize(("width", "theme"), WINDOWS)
def test_rows_are_found_filtered_and_sorted(browser, loans, width, theme):
    results, folder = loans
    rows, reasons, table = results.rows, results.reasons, loan_table()
    with opened(browser, folder / "rows.html", width, theme) as page:
        assert listed(page) == list(rows["row"])
        one = int(rows["row"].iloc[5])
        for query in (f" l-{1000 + one}", f"row {one}", str(one)):
            status_after(page, query)
            assert listed(page) == [one]
            assert page.locator(f"#row-{one} .card").is_visible()
        assert page.evaluate(CUT_OFF) == []
        absent = min(set(table.index) - set(rows["row"]))
        for query, verb in ((table["loan"][absent], "appears to be"), (str(absent), "is")):
            assert f"{verb} in the data, but was not analysed" in status_after(page, query)
        for query in ("L-9", "200", "</script>"):
            assert f"“{query}” was not found" in status_after(page, query)
        status_after(page, "")

        verdict = rows["verdict"].mode()[0]
        for name, choice, expected in (
            ("verdict", verdict, rows["row"][rows["verdict"] == verdict]),
            ("side", "Adverse", rows["row"][rows["prediction"] > 0.6]),
            ("cohorts", "Region </script>: North <b>", rows["row"][rows["group"] == "N"]),
            ("reasons", "Yearly income", reasons["row"][reasons["feature"] == "inc"]),
        ):
            page.select_option(f"[name={name}]", choice)
            assert listed(page) == list(expected) != []
            page.select_option(f"[name={name}]", "")
        page.select_option("[name=order]", "highest")
        assert listed(page) == list(rows.sort_values("prediction", ascending=False)["row"])
        page.locator("summary").first.click()
        assert page.locator(".card").first.is_visible()


def test_the_keyboard_alone_reaches_a_card_and_its_link(browser, loans):
    results, folder = loans
    first = results.rows.query("adverse")["row"].iloc[0]
    with opened(browser, folder / "rows.html") as page:
        for key in ("Tab", "Tab", "Tab", "ArrowDown", "Tab", "Tab", "Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        page.get_by_role("link", name="Link to this row").wait_for()
        assert page.locator(f"#row-{first} .card").is_visible()
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        assert page.url.endswith(f"#row-{first}")


def test_a_link_opens_one_card_which_prints_on_one_page(browser, loans):
    results, folder = loans
    other, row = results.rows["row"].iloc[[0, -1]]
    with opened(browser, folder / "rows.html", fragment=f"#row-{row}") as page:
        assert page.locator(f"#row-{row} .card").is_visible()
        page.locator(f"#row-{other} summary").click()
        page.evaluate("window.print = () => {}")
        page.locator(f"#row-{row} button").click()
        (printed,) = PdfReader(io.BytesIO(page.pdf())).pages
    text = printed.extract_text()
    assert f"L-{1000 + row}" in text
    assert f"L-{1000 + other}" not in text


def test_without_script_the_browser_finds_and_opens_a_row(browser, loans):
    results, folder = loans
    row = results.rows["row"].iloc[-1]
    with opened(browser, folder / "rows.html", script=False) as page:
        assert not page.locator("form").is_visible()
        assert page.evaluate(f"window.find('L-{1000 + row}')")
        page.locator(f"#row-{row} summary").click()
        assert page.locator(f"#row-{row} .card").is_visible()


def test_past_its_size_it_keeps_the_adverse_rows_and_says_so(browser, loans, tmp_path, monkeypatch):
    results, rows = loans[0], loans[0].rows
    room = int(rows["adverse"].sum()) + 3
    monkeypatch.setitem(listing.MOST_ROWS, "table", room)
    results.write(tmp_path, format="rows")
    with opened(browser, tmp_path / "rows.html") as page:
        kept = listed(page)
        assert len(kept) == room < len(rows)
        assert {*rows["row"][rows["adverse"]], *results.featured_rows} <= set(kept)
        assert f"It has room for {room} of the {len(rows)}" in page.inner_text(".conclusion")
        left_out = min(set(rows["row"]) - set(kept))
        for query in (f"L-{1000 + left_out}", str(left_out)):
            assert "was analysed, but this file has no room" in status_after(page, query)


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
