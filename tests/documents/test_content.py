"""What the report says is what the results and the model say, and every link leads somewhere."""

import re
from pathlib import Path

import joblib
import pandas as pd
from documents.document_kit import Page, loan_risk, loan_table, markdown_page

import limereport
from limereport.render.plot import text_width
from limereport.render.view import View
from limereport.results.summaries import Fact, Finding


def page_of(folder, name="report.html"):
    return Page((folder / name).read_text("utf-8"))


def test_page_one_links_to_the_row_that_was_asked_for():
    options = {"rows": 5, "runs": 3, "samples": 200, "quick": True, "jobs": 1}
    table = loan_table().drop(columns="bad")
    results = limereport.analyze(loan_risk, table, id="loan", row_id=["L-1008"], **options)
    first_page = View(results).render("report.html.j2").partition("</section>")[0]
    assert 'explains <a href="#limereport-row-8">loan L-1008</a>' in first_page


def test_a_chart_names_each_of_a_few_levels():
    prices = {"no account": 0, "overdrawn": 1, "under 200": 2, "200 or more": 3, "unknown": 4}
    table = loan_table()[["dti"]].assign(account=list(prices) * 40)
    options = {"rows": 30, "runs": 3, "samples": 200, "quick": True, "shap_rows": 0, "jobs": 1}
    results = limereport.analyze(lambda t: t.account.map(prices) + t.dti / 99, table, **options)
    names = [own for own in View(results).effect_charts[0].captions if own.anchor == "middle"]
    assert [own.text for own in names] == list(prices)
    for left, right in zip(names, names[2:], strict=False):
        assert right.x - left.x > (text_width(left.text) + text_width(right.text)) / 2
    assert names[0].y == names[2].y < names[1].y


def test_the_ranking_gives_each_features_true_direction(loans):
    ranking = {feature.driver.feature: feature for feature in View(loans[0]).ranking}
    leader, other = ranking
    assert (ranking[leader].shape, other) == ({"dti": "rises", "inc": "falls"}[leader], "reg")
    assert ranking["reg"].peak.label == "N"


def test_every_link_has_a_target_and_every_card_a_link(loans):
    page = page_of(loans[1])
    targets, links = page.values("id"), {link[1:] for link in page.values("href") if link[0] == "#"}
    assert len(set(targets)) == len(targets)
    assert links <= set(targets)
    assert {f"limereport-row-{row}" for row in loans[0].featured_rows} <= links


def test_every_row_that_the_report_names_opens_its_card(loans):
    html = (loans[1] / "report.html").read_text("utf-8")
    named = {int(number) - 1000 for number in re.findall(r"L-(\d+)", html)}
    elsewhere = {int(row) for row in re.findall(r'href="rows.html#row=(\d+)"', html)}
    view = View(loans[0])
    assert named == {*view.cards, *elsewhere}
    assert elsewhere and elsewhere <= {card.row for card in view.listing.cards}


def test_a_card_adds_under_a_kilobyte_to_rows_html(loans):
    html = (loans[1] / "rows.html").read_bytes()
    cards = re.search(rb'<template id="cards">(.*?)</template>', html)[1]
    assert 50 < len(cards) / len(loans[0].rows) < 1000


def test_a_model_that_hides_is_blamed_and_its_decoy_is_not_named(loans):
    finding = Finding(
        code="off-manifold", severity="error", message="", facts=[Fact()], discredits=True
    )
    view = View(loans[0].model_copy(update={"findings": [finding]}))
    for page in (Page(view.render("report.html.j2")), Page(view.render("rows.html.j2", "rows"))):
        assert "Debt ratio" not in page.words
        assert page.words.index("Severe finding") < page.words.index("Quote no explanation")
        assert "Severe finding" in page.words[:500]
    assert view.headline == "No. The model may be hiding from LIME."


def test_only_files_get_a_command(loans, inputs, written):
    assert "limereport report" in page_of(written).words
    assert "limereport report" not in page_of(loans[1]).words
    assert "limereport report" not in markdown_page((loans[1] / "model_card.md").read_text()).text
    frame = pd.read_csv(inputs / "data.csv")[:40]
    options = {"target": "label", "rows": 2, "runs": 3, "samples": 50, "quick": True}
    assert View(limereport.analyze(inputs / "model.joblib", frame, **options)).command is None


def test_an_anomaly_score_is_named(tmp_path):
    from sklearn.ensemble import IsolationForest

    table = loan_table()[["inc", "dti"]]
    joblib.dump(IsolationForest(n_estimators=5, random_state=0).fit(table), tmp_path / "m.joblib")
    results = limereport.analyze(
        tmp_path / "m.joblib", table, rows=3, runs=3, samples=50, quick=True
    )
    words = Page(View(results).render("report.html.j2")).words
    assert "is the anomaly score. A lower score is more unusual." in words


def test_results_of_format_1_render_without_the_new_sections(tmp_path):
    results = limereport.load(Path(__file__).parents[1] / "samples/format-1")
    results.write(tmp_path, format="html,rows,md")
    page = page_of(tmp_path)
    sections = [own["class"] for tag, own in page.elements if tag == "section"]
    assert sections == ["summary", "stability", "pick", "shap", "diagnosis", "method", "evidence"]
    assert "tested reason" not in (page.words + page_of(tmp_path, "rows.html").words).lower()
    assert page_of(tmp_path, "rows.html").values("class").count("card") == len(results.rows)
