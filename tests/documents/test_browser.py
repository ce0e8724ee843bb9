import io
import os
import re
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from documents.document_kit import loan_risk, loan_table, needed, program
from pypdf import PdfReader

import limereport
from limereport.diff.changes import compare
from limereport.diff.documents import DiffDocuments
from limereport.options.settings import Document
from limereport.render import listing
from limereport.render.view import View

# A phone, a narrow window and a desktop, and both themes.
WINDOWS = [(390, "light"), (700, "dark"), (1200, "light")]
BOTH_THEMES = [(390, "dark"), (1200, "light")]
QUICK = {"rows": 0, "row": 39, "runs": 3, "samples": 100, "quick": True, "jobs": 1}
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
        if path.name == "rows.html" and script:
            page.wait_for_selector("form:not([hidden])", state="attached")
        yield page
    assert [own for own in troubles if not own.startswith(("data:", "blob:", path.as_uri()))] == []


def listed(page):
    """The numbers of the listed rows, once the page has followed its address."""
    page.evaluate("dispatchEvent(new Event('hashchange'))")
    return page.locator("#list tbody tr:visible").evaluate_all("x => x.map(y => +y.dataset.row)")


def status_after(page, query):
    """Search and press Enter. Return what the page then says, or the card that it opens."""
    page.evaluate("location.hash = ''")
    listed(page)
    page.get_by_role("searchbox").fill(query)
    page.keyboard.press("Enter")
    listed(page)
    return page.locator("#status:visible, #card:visible").inner_text()


@pytest.mark.parametrize(("width", "theme"), WINDOWS)
def test_the_report_needs_no_script_and_cuts_off_no_column(browser, written, loans, width, theme):
    for folder in (loans[1], written):
        with opened(browser, folder / "report.html", width, theme, script=False) as page:
            assert page.evaluate("document.scripts.length") == 0
            assert page.evaluate(CUT_OFF) == []
            assert page.evaluate(HIDDEN_CELLS) == 0
            if folder == loans[1]:
                steps = page.locator(".steps").bounding_box()
                assert steps["y"] + steps["height"] < 800  # on the first screen
            background = page.evaluate("getComputedStyle(document.body).backgroundColor")
            assert (background == "rgb(255, 255, 255)") == (theme == "light")
            if folder == written:
                assert page.evaluate("document.querySelector('.logo').naturalWidth") > 0


@pytest.mark.parametrize("name", ["report.html", "rows.html"])
@pytest.mark.parametrize(("width", "theme"), BOTH_THEMES)
def test_axe_finds_nothing_serious(browser, loans, name, width, theme):
    axe = Path(needed(os.environ.get("AXE_CORE"), "AXE_CORE, the path of axe.min.js,"))
    results, folder = loans
    # The rows are all alike, and axe is slow. The phone gets a card, and the desktop a short list.
    fragment = f"#row={results.decision.example_rows[0]}" if width < 500 else "#find=L-101"
    with opened(browser, folder / name, width, theme, fragment=fragment) as page:
        page.add_script_tag(path=axe)
        found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")
    assert "color-contrast" in {rule["id"] for rule in found["passes"]}
    serious = [rule for rule in found["violations"] if rule["impact"] in ("serious", "critical")]
    assert [(rule["id"], rule["nodes"][0]["html"]) for rule in serious] == []


def test_a_diff_passes_axe_and_cuts_off_no_column(browser, loans, tmp_path):
    axe = Path(needed(os.environ.get("AXE_CORE"), "AXE_CORE, the path of axe.min.js,"))
    options = {"target": "bad", "id": "loan", "threshold": 0.6, "adverse": "above"}
    poorer = loan_table().assign(inc=lambda table: table["inc"] / 2)
    later = limereport.analyze(loan_risk, poorer, **options, **QUICK | {"rows": 60})
    DiffDocuments(compare(loans[0], later), Document(format=("html",))).write(tmp_path)
    for width, theme in BOTH_THEMES:
        with opened(browser, tmp_path / "diff.html", width, theme) as page:
            assert page.evaluate(CUT_OFF) == [] and page.locator("td.review").count()
            page.add_script_tag(path=axe)
            found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")
        assert [(rule["id"], rule["nodes"][0]["html"]) for rule in found["violations"]] == []


def main_reasons(results):
    """Each row's first reason that pushes towards its own decision or class."""
    reasons = results.reasons
    sides = reasons["row"].map(results.predictions.set_index("row").get("side", {}))
    return reasons[(reasons["effect"] > 0) == (sides != "below")].groupby("row").head(1)


@pytest.mark.parametrize(("width", "theme"), WINDOWS)
def test_rows_are_filtered_and_sorted(browser, loans, width, theme):
    results, folder = loans
    rows, risk = results.rows, loan_risk(loan_table())[:, 1]
    main = main_reasons(results).query("feature == 'dti'")["row"]
    verdict = rows["verdict"].mode()[0]
    with opened(browser, folder / "rows.html", width, theme) as page:
        assert listed(page) == list(range(100))
        page.get_by_role("button", name="Show more").click()
        assert listed(page) == list(range(200))
        assert page.evaluate(CUT_OFF) == []
        for name, choice, expected in (
            ("verdict", verdict, rows["row"][rows["verdict"] == verdict]),
            ("decision", "Adverse", (risk >= 0.6).nonzero()[0]),
            ("group", "Region </script>: North <b>", rows["row"][rows["group"] == "N"]),
            ("reason", "Debt ratio and Yearly income", main),
        ):
            page.select_option(f"[name={name}]", choice)
            assert listed(page) == list(expected) != []
            caveat = f"not analysed ({200 - len(rows)})"
            assert (caveat in page.inner_text("#status")) == (name != "decision")
            page.select_option(f"[name={name}]", "")
        page.select_option("[name=order]", "highest")
        assert listed(page) == list((-risk).argsort()[:100])
        status_after(page, f"row {main.iloc[0]}")
        assert page.evaluate(CUT_OFF) == []


def test_a_row_that_was_not_analysed_has_its_decision_and_output(browser, loans):
    results, folder = loans
    row = min(set(range(200)) - set(results.rows["row"]))
    with opened(browser, folder / "rows.html") as page:
        text = status_after(page, f" l-{1000 + row}")
        assert page.url.endswith(f"id=L-{1000 + row}")
    shown = float(re.search(r"Decision: Favourable. Probability of “default”: (.+?)%", text)[1])
    assert shown == pytest.approx(100 * loan_risk(loan_table())[row, 1], abs=0.05)
    assert f"L-{1000 + row}" in text and "was not analysed" in text


def test_an_adverse_row_that_was_not_analysed_has_the_reasons_of_its_notice(browser, tmp_path):
    options = QUICK | {"rows": 3, "threshold": 0.6, "adverse": "above"}
    results = limereport.analyze(loan_risk, loan_table(), id="loan", target="bad", **options)
    results.write(tmp_path, format="rows")
    notices = pd.read_csv(tmp_path / "notices.csv").dropna(subset="reason_2")
    notice = notices[~notices["row"].isin(results.rows["row"])].iloc[0]
    with opened(browser, tmp_path / "rows.html", fragment=f"#id={notice['loan']}") as page:
        assert "was not analysed in full" in page.inner_text("#card")
        shown = page.locator("#card li").all_inner_texts()
    assert shown == list(notice.filter(like="reason_").dropna())


def test_a_search_or_a_link_never_opens_someone_elses_card(browser, tmp_path):
    ids = ["A-0824", "AP125102", "0", "twin", "twin", "ab", "AB", "", '=1+1 &#,"', "A-0002"]
    table = loan_table()[:40].assign(loan=[*ids, *(f"Z{letter}" for letter in range(100, 130))])
    results = limereport.analyze(loan_risk, table, id="loan", target="bad", **QUICK)
    results.write(tmp_path, format="rows")
    with opened(browser, tmp_path / "rows.html") as page:
        for query, rows in {"0002": [9], "125102": [1], "twin": [3, 4], "ab": [5, 6]}.items():
            status_after(page, query)
            assert listed(page) == rows
        for query in ("7 ", "0823", "</script>"):
            status_after(page, query)
            assert not page.locator("#card").is_visible()
        assert "“0823” is not in the data" in status_after(page, "0823")
        for row in (2, 4, 6, 7, 8):
            status_after(page, "")
            page.locator(f"[data-row='{row}'] a").click()
            page.reload()
            assert f"--row {row}”" in page.locator("#card:visible").inner_text()
        for fragment, rows in {"id=twin": [3, 4], "id=A-082&row=0": [], "row=40": []}.items():
            page.evaluate("hash => { location.hash = hash }", fragment)
            assert listed(page) == rows and not page.locator("#card").is_visible()
        status_after(page, "=1")
        assert list(downloaded(page)["Loan"]) == [f"'{ids[8]}"]

    results.write(tmp_path / "hidden", format="rows", redact="loan")
    with opened(browser, tmp_path / "hidden/rows.html") as page:
        assert "This file has no ids" in status_after(page, "0002")
        assert status_after(page, "2").startswith("Row 2")


def test_back_reload_and_the_keyboard_keep_the_filters_and_the_card(browser, loans):
    results, folder = loans
    adverse = list(results.rows.query("adverse")["row"])
    with opened(browser, folder / "rows.html") as page:
        for key in ("Tab", "Tab", "ArrowDown"):
            page.keyboard.press(key)
        assert listed(page) == adverse
        for key in ["Tab"] * 7 + ["Enter"]:
            page.keyboard.press(key)
        page.wait_for_url(f"**#decision=above&id=L-{1000 + adverse[0]}")
        assert f"L-{1000 + adverse[0]}" in page.locator("#card:visible").inner_text()
        page.go_back()
        assert page.inner_text("#list a:focus") == f"L-{1000 + adverse[0]}"
        page.reload()
        page.wait_for_selector("#list:visible")
        assert listed(page) == adverse
        page.go_back()
        assert listed(page) == list(range(100))


def test_awkward_names_and_classes_work_as_filters(browser, report, written):
    main, classes = main_reasons(report), report.predictions
    with opened(browser, written / "rows.html") as page:
        for name, table, column in (
            ("reason", main, "feature"),
            ("decision", classes, "predicted"),
        ):
            for value, lines in table.groupby(column):
                page.evaluate("x => { location.hash = new URLSearchParams(x) }", {name: value})
                assert listed(page) == list(lines["row"])[:100]


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    return pd.read_csv(download.value.path(), encoding="utf-8-sig")


def printed(page):
    return [
        " ".join(sheet.extract_text().split()) for sheet in PdfReader(io.BytesIO(page.pdf())).pages
    ]


def test_the_whole_filtered_list_is_downloaded_and_printed(browser, loans):
    results, folder = loans
    expected = results.predictions.query("side == 'below'")
    with opened(browser, folder / "rows.html", fragment="#decision=below") as page:
        assert len(listed(page)) < len(expected)
        lines, text = downloaded(page), " ".join(printed(page))
    assert list(lines["row"]) == list(expected["row"]) and list(lines["Loan"]) == list(
        expected["id"]
    )
    assert list(lines.iloc[:, 3]) == pytest.approx(list(expected["prediction"]), rel=1e-12)
    assert set(lines["Decision"]) == {"Favourable"}
    assert "Debt ratio and Yearly income" in set(lines["Main reason"])
    assert f"Decision: Favourable Found {len(expected)} of the 200 rows" in text
    assert re.findall(r"L-\d+", text) == list(expected["id"])


def test_a_link_opens_one_card_which_prints_on_one_page(browser, loans):
    results, folder = loans
    name = results.rows["id"].iloc[-1]
    with opened(browser, folder / "rows.html", fragment=f"#id={name}") as page:
        (text,) = printed(page)
    assert set(re.findall(r"L-\d+", text)) == {name}


def test_without_script_the_page_says_what_it_needs(browser, loans):
    with opened(browser, loans[1] / "rows.html", script=False) as page:
        assert "needs JavaScript" in page.inner_text("#status")
        assert not page.locator("form").is_visible()


def test_past_its_sizes_it_keeps_the_adverse_rows_and_says_so(
    browser, loans, tmp_path, monkeypatch
):
    results, rows = loans[0], loans[0].rows
    room = int(rows["adverse"].sum()) + 3
    monkeypatch.setitem(listing.MOST_CARDS, "table", room)
    monkeypatch.setattr(listing, "MOST_LISTED", 199)
    results.write(tmp_path, format="rows")
    kept = {card.row for card in View(results).listing.cards}
    assert len(kept) == room and {*rows["row"][rows["adverse"]], *results.featured_rows} <= kept
    with opened(browser, tmp_path / "rows.html") as page:
        assert listed(page) == list(rows["row"])
        assert f"room for the explanations of {room} rows" in page.inner_text(".conclusion")
        assert "predictions.csv" in page.inner_text(".conclusion")
        assert "has no room" in status_after(page, f"L-{1000 + min(set(rows['row']) - kept)}")
        unlisted = min(set(range(200)) - set(rows["row"]))
        assert "It may be among the rows" in status_after(page, f"L-{1000 + unlisted}")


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


@pytest.mark.parametrize("name", ["report.html", "rows.html"])
def test_a_cards_first_part_prints_alone(browser, loans, name):
    row = loans[0].featured_rows[0]
    with opened(browser, loans[1] / name, fragment=f"#row={row}") as page:
        card = page.locator(".card", has_text=f"L-{1000 + row}")
        card.get_by_label("Print the part above alone").check()
        expected = card.locator(".decision").inner_text()
        (sheet,) = PdfReader(io.BytesIO(page.pdf())).pages
        assert sorted("".join(sheet.extract_text().split())) == sorted("".join(expected.split()))
        if name == "rows.html":
            page.get_by_text("Back to the list").click()
            assert len(listed(page)) > 1
            assert "L-1000" in PdfReader(io.BytesIO(page.pdf())).pages[0].extract_text()
