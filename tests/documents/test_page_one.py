"""Page one's sentences, taken literally and held to the CSV files and the model."""

import re
from pathlib import Path

import pandas as pd
import pytest
from diagnose.planted import analyse, linear, normal_table
from documents.document_kit import Page, loan_risk, loan_table, markdown_page
from external.served_kit import DATA, EFFECTS, audit, log_of, risk
from limereport.cli.conclusion import show_conclusion

import limereport
from limereport.options.settings import Document
from limereport.render.summary import answer_for
from limereport.render.view import View
from limereport.results.summaries import Finding, Mistake, Rate
from limereport.results.tables import QUESTIONS

QUICK = {"runs": 3, "samples": 300, "quick": True, "jobs": 1}


def text_of(html):
    return Page(re.sub("(<t[dh])", r" \1", html)).words


def page_one(results):
    return text_of(View(results, Document(sections=("summary",))).render("report.html.j2"))


def model_card(results):
    return View(results).render("model_card.md.j2", "text", link=lambda chart: "c.png", level=2)


def every_page_one(results, capsys):
    """As the report, the model card and the terminal give it."""
    show_conclusion(results)
    terminal = " ".join(capsys.readouterr().out.split())
    return page_one(results), markdown_page(model_card(results)).words, terminal


def rate(passed, checked=1000, margin=0.02):
    share = passed / checked
    low, high = max(0, share - margin), min(1, share + margin)
    return Rate(passed=passed, checked=checked, low=low, high=high)


def with_rates(results, passed, **changes):
    """Results with no decision, in which so many of 1,000 rows pass each question."""
    rates = results.rates.model_copy(update=dict(zip(QUESTIONS, map(rate, passed), strict=True)))
    return results.model_copy(update={"rates": rates, "decision": None} | changes)


@pytest.mark.parametrize(
    ("found", "available", "answer"),
    [
        (rate(900), 5000, "yes"),
        (rate(899), 5000, "no"),
        (rate(9, 10, 0.3), 5000, "too_few"),
        (rate(9, 10, 0.3), 10, "yes"),  # there are no more rows
        (rate(2, 10, 0.3), 5000, "no"),  # more rows would not change it
    ],
)
def test_yes_needs_nine_in_ten_and_too_few_needs_rows_that_would_settle_it(
    found, available, answer
):
    assert answer_for(found, available) == answer


@pytest.mark.parametrize(
    ("passed", "headline", "step"),
    [
        ((990, 990, 950, 910), "Yes. LIME nearly always", "LIME can be used"),
        ((990, 990, 950, 300), "For the reasons, yes. For their sizes, no.", "do not quote"),
        ((990, 990, 700, 300), "too often incomplete or out of order", "In place of LIME’s"),
        ((990, 800, 700, 300), "too often adds a false one", "In place of LIME’s"),
        ((800, 990, 700, 300), "No. LIME too often misses the main", "In place of LIME’s"),
    ],
)
def test_the_first_question_that_fails_decides(loans, passed, headline, step):
    answer, _, rest = page_one(with_rates(loans[0], passed)).partition("What to do")
    assert headline in answer and step in rest


def test_a_share_just_short_of_yes_is_not_printed_as_90(loans):
    words = page_one(with_rates(loans[0], (899, 900, 0, 0)))
    assert "main reason? 89.9% No" in words and "real reasons? 90% Yes" in words


def test_a_false_reason_is_not_hidden_behind_a_commoner_omission(loans):
    mistakes = [
        Mistake(kind="left_out", rows=400, feature="dti", feature_rows=300),
        Mistake(kind="inert", rows=200, feature="inc", feature_rows=150),
    ]
    words = page_one(with_rates(loans[0], (990, 800, 500, 0), mistakes=mistakes))
    assert "next to no difference. That happens for 200 rows, most often with “Yearly inc" in words
    assert "Among the false reasons" in words


def test_its_figures_are_those_of_the_adverse_rows(loans, capsys):
    results, folder = loans
    rows = pd.read_csv(folder / "rows.csv").query("prediction >= 0.6")
    in_data = (loan_risk(loan_table())[:, 1] >= 0.6).sum()
    assert len(rows) >= 30
    shares = [f"{(rows[name] == 'passed').mean():.0%}" for name in (*QUESTIONS, "stable")]
    report, card, terminal = every_page_one(results, capsys)
    for words in (report, card):
        assert re.findall(r"\? (\d+%) (?:Yes|No|Too few)", words) == shares[:4]
    assert re.findall(r"(\d+%) Does LIME", terminal) == shares[:4]
    tested = "all" if len(rows) == in_data else f"{len(rows)} of the"
    for words in (report, card, terminal):
        assert f"explanations of {tested} {in_data} adverse rows" in words
        assert f"agree with each other for {shares[4]} of the adverse rows" in words
        assert f"show {results.pick.coverage:.0%} of what LIME finds" in words


def test_a_yes_for_adverse_rows_is_not_taken_for_the_others(loans):
    decision = loans[0].decision
    sides = [
        side.model_copy(update={"rates": with_rates(loans[0], passed).rates})
        for side, passed in zip(decision.sides, [(990,) * 4, (990, 600, 500, 0)], strict=True)
    ]
    decision = decision.model_copy(update={"sides": sides})
    words = page_one(loans[0].model_copy(update={"decision": decision}))
    assert "LIME can be used for adverse rows like these" in words
    assert "worse for favourable rows. It gives only real reasons for only 60% of them" in words


def test_exact_slopes_get_a_yes_and_no_table_of_failures():
    results = analyse(linear(3, -2), normal_table(2), discretize=False, rows=120, **QUICK)
    words = text_of(View(results).render("report.html.j2"))
    assert "Yes. LIME nearly always gives the right reasons" in words
    assert "Main reason included" not in words


def test_with_no_adverse_row_it_speaks_of_the_sample():
    table = loan_table()[["inc", "dti", "reg"]]
    options = {"threshold": 1e-6, "adverse": "below", "rows": 30}
    words = page_one(limereport.analyze(loan_risk, table, **options, **QUICK))
    assert "explanations of 30 of the 200 rows" in words and "notices.csv" not in words


def test_a_finding_that_doubts_the_analysis_withholds_the_figures(loans, capsys):
    finding = Finding(code="model-mismatch", severity="error", message="It does not fit.")
    for words in every_page_one(loans[0].model_copy(update={"findings": [finding]}), capsys):
        assert "Not known. These may not be the model’s real predictions." in words
        assert "It does not fit." in words and "Does LIME" not in words


@pytest.mark.parametrize("version", [1, 2])
def test_old_results_say_that_the_questions_were_not_asked(version, capsys):
    results = limereport.load(Path(__file__).parents[1] / f"samples/format-{version}")
    stable = (results.rows["stable"] == "passed").sum()
    for words in every_page_one(results, capsys):
        assert "Not known. An earlier version" in words and "Does LIME" not in words
        assert f"agree with each other for {stable} of the 12 rows" in words
    assert "made again with “limereport report”" in page_one(results)


@pytest.fixture(scope="module")
def spoilt_notices():
    """True notices, but 5 are dropped, 7 cite an unused column and 6 lose their main reason."""
    notices = limereport.Reasoner(risk, DATA, id="case", adverse="above").notices(DATA)
    effects = EFFECTS.loc[notices["row"]].apply(lambda row: sorted(row)[::-1], axis=1)
    is_clear = [first > 2 * second > first / 2 for first, second, *_ in effects]
    shortened, others = notices.index[is_clear][:6], notices.index[~pd.Series(is_clear)]
    reasons = [name for name in notices if name.startswith("reason")]
    notices.loc[shortened, reasons] = notices.loc[shortened, reasons].shift(-1, axis=1).fillna("")
    notices.loc[others[:7], "reason_1"] = "shoe"
    assert len(shortened) == 6
    return notices.drop(others[7:12]), len(notices)


def test_an_audit_counts_each_person_once(spoilt_notices, capsys):
    log, due = spoilt_notices
    report, card, terminal = every_page_one(audit(log, risk, adverse="above"), capsys)
    counts = [str(count) for count in (due - 18, 7, 6, 5)]
    for words in (report, card):
        assert re.findall(rf"(?:order|reason|all) (\d+) of {due}\b", words) == counts
    assert re.findall(rf"(\d+) of {due} [A-Z]", terminal) == counts
    for words in (report, card, terminal):
        assert f"No. 5 of {due} adverse rows got no reasons at all." in words
        assert "That happens for 7 adverse rows, most often with “shoe”." in words
    assert "Review the 13 adverse rows" in report and "Stop giving “shoe”" in report
    assert "missing_notices.csv" in report and "served_reasons.csv" in report


def test_missing_notices_are_counted_over_all_rows_when_a_sample_is_audited(spoilt_notices):
    log, due = spoilt_notices
    results = audit(log, risk, adverse="above", rows=25)
    with_notice = results.rows["row"].isin(log["row"]).sum()
    counts = re.findall(r"(?:order|reason|all) (\d+) of (\d+)\b", page_one(results))
    assert counts.pop() == ("5", str(due))
    assert {base for _, base in counts} == {str(with_notice)}
    assert sum(int(count) for count, _ in counts) == with_notice


def test_a_function_that_explained_a_sample_is_not_said_to_have_explained_all():
    results = audit(lambda row: EFFECTS.loc[row.index[0]], risk, adverse="above", rows=60, runs=3)
    tested, in_data = results.rows["adverse"].sum(), (risk(DATA)[:, 1] > 0.5).sum()
    words = page_one(results)
    assert f"for {tested} of the {in_data} adverse rows" in words
    # Its weights are on the scale of the score, and not of the probability.
    assert "do not quote their sizes" in words


def test_a_report_keeps_to_its_budget_of_words(loans):
    words = text_of((loans[1] / "report.html").read_text("utf-8"))
    assert len(page_one(loans[0]).split()) <= 350 and len(words.split()) <= 3500


def test_a_log_with_another_baseline_is_not_accused():
    best = limereport.Reasoner(risk, DATA, id="case", adverse="above", reference="best")
    words = text_of(View(audit(best.notices(DATA), risk, adverse="above")).render("report.html.j2"))
    assert "Not known yet. These reasons were measured from another baseline" in words
    assert "Run the audit again with --reference best." in words
    assert not re.search("Review the|commonest mistake|Left out", words)


@pytest.mark.parametrize("explanations", [log_of(), lambda row: EFFECTS.loc[row.index[0]]])
def test_an_audit_never_speaks_of_lime(explanations, capsys):
    results = audit(explanations, rows="all", runs=3)
    view = View(results)
    pages = [Page(view.render("report.html.j2")), Page(view.render("rows.html.j2", "rows"))]
    texts = every_page_one(results, capsys)
    assert all("Yes. The reasons are right for all 120 rows." in words for words in texts)
    assert not [words for words in (*texts, *(page.words for page in pages)) if "LIME" in words]


def test_the_report_names_the_columns_that_it_tested_together(loans):
    words = Page((loans[1] / "report.html").read_text("utf-8")).words
    assert re.search("“(Debt ratio|Yearly income)” and “[^”]+”, because they share a reason", words)


def test_regulations_on_decisions_need_an_adverse_side(loans, report):
    with_side, without = (text_of(View(r).render("report.html.j2")) for r in (loans[0], report))
    for provision in ("Regulation B", "FCRA", "Article 86", "GDPR"):
        assert provision in with_side and provision not in without


def test_every_file_that_is_named_is_linked_and_written(loans):
    html = (loans[1] / "report.html").read_text("utf-8")
    linked = {link.partition("#")[0] for link in Page(html).values("href")} - {""}
    assert {"notices.csv", "rows.html"} <= linked <= {path.name for path in loans[1].iterdir()}
    body = html.partition("<h3>Provenance")[0]
    assert not re.search(r"\w\.(csv|html)", Page(re.sub("<a .*?</a>", "", body)).words)


def test_a_model_card_is_short_and_can_be_published_as_it_is(loans):
    card = model_card(loans[0].model_copy(update={"findings": []}))
    assert len(markdown_page(card).words.split()) <= 700 and 0 < card.count("![") <= 4
    assert not re.search(r" --[a-z]|\.csv|\.html|\bcards?\b|L-1\d", card)
