"""A card's words, read as a person would and put back into the model."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from documents.document_kit import loan_risk, loan_table
from scipy.special import expit, logit, softmax

import limereport
from limereport.options.settings import Document
from limereport.render.cards import build_cards
from limereport.render.listing import decompress
from limereport.render.text import Amounts
from limereport.render.view import View

QUICK = {"runs": 3, "samples": 300, "quick": True, "jobs": 1}
DECISION = {"target": "bad", "id": "loan", "threshold": 0.6, "adverse": "above"}
WORDS = pd.DataFrame(
    [
        ("(row)", "Applicant", ""),
        ("(output)", "risk", ""),
        ("(adverse)", "declined", ""),
        ("(favourable)", "approved", ""),
        ("inc", "", "Cannot afford it"),
        ("dti", "", "Cannot afford it"),
    ],
    columns=["column", "label", "reason"],
)
SAMPLES = Path(__file__).parents[1] / "samples"


def text_of(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split()).replace(" ,", ",")


def cards_in(results):
    """By row, the markup of each card's two parts in rows.html."""
    page = decompress(View(results).render("rows.html.j2", "rows").encode()).decode()
    cards = re.findall(r'<div class="decision">(.*?)<label.*?"review">(.*?)</article>', page, re.S)
    return dict(zip(results.rows["row"], cards, strict=True))


def reasons_in(part):
    """Each reason as (its text, {column: (value, example)}, what the output would be)."""
    for body in part.split("<tbody>")[1:]:
        cells = [
            text_of(cell) for cell in re.findall(r'"(?:column|value)">(.*?)(?=<t|$)', body, re.M)
        ]
        lines = zip(*[iter(cells)] * 3, strict=True)
        changes = {name.split()[-1]: values for name, *values in lines}
        yield text_of(body), changes, text_of(re.search('"output"[^>]*>(.*)', body)[1])


def number(text):
    return float(text.replace(",", "").replace("−", "-").rstrip("%"))


def is_printed_as(value, text):
    return abs(value - number(text)) <= 0.5001 * 10 ** -len(text.rstrip("%").partition(".")[2])


def analyse(model=loan_risk, **options):
    return limereport.analyze(model, loan_table(), rows=20, **QUICK | DECISION | options)


@pytest.fixture(scope="module")
def coded():
    return analyse(dictionary=WORDS)


@pytest.mark.parametrize("options", [{}, {"scale": "log-odds"}, {"reference": "best"}])
def test_each_reason_can_be_recomputed_from_its_card(options):
    table, said = loan_table(), []
    for row, (part, _) in cards_in(analyse(dictionary=WORDS, **options)).items():
        person = table.loc[[row]]
        risk = loan_risk(person)[0, 1]
        decision = "declined" if risk >= 0.6 else "approved"
        opening = f"Applicant L-{1000 + row}: {decision} The risk is (.*?), and the cut-off is 60%"
        assert is_printed_as(100 * risk, re.match(opening, text_of(part))[1])
        for _, changes, outcome in reasons_in(part):
            assert set(changes) in ({"inc", "dti"}, {"reg"})
            if "at its best" in changes.get("inc", []):  # The best values are too rare to show.
                continue
            values = {k: v if k == "reg" else [*map(number, v)] for k, v in changes.items()}
            assert all(person[name].item() == value for name, (value, _) in values.items())
            altered = person.assign(**{name: example for name, (_, example) in values.items()})
            output, (printed, after) = loan_risk(altered)[0, 1], outcome.split(", ")
            assert is_printed_as(100 * output, printed)
            expected = "declined" if output >= 0.6 else "approved"
            assert after == "still " * (expected == decision) + expected
            said.append(after)
    assert {"approved", "still declined"} <= set(said)


def test_the_first_part_has_the_notices_codes_and_nothing_of_lime_or_the_outcome(coded):
    cards, table = cards_in(coded), loan_table()
    for row, (part, review) in cards.items():
        assert not re.search("LIME|Weight|outcome", part)
        assert f"The outcome recorded in the data is bad = {table['bad'][row]}." in text_of(review)
    notices = coded.notices.set_index("row").filter(like="reason_")
    declined = notices.loc[notices.index.intersection(cards)]
    assert "Cannot afford it" in set(declined["reason_1"])
    for row, codes in declined.iterrows():
        lines = [text for text, _, _ in reasons_in(cards[row][0])]
        for rank, (line, code) in enumerate(zip(lines, filter(None, codes), strict=True), 1):
            assert line.startswith(f"{rank} {code} ")


def test_a_card_explains_its_order_where_the_examples_have_another():
    # The example of a skewed feature is its median, which is far from its mean.
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"skewed": rng.lognormal(size=200), "even": rng.normal(size=200)})
    results = limereport.analyze(lambda t: t["skewed"] + t["even"], table, rows="all", **QUICK)
    view, seen = View(results), set()
    for row, card in build_cards(results, range(200), view.labels, view.words("card")).items():
        lines = results.reasons.query("row == @row")
        moves = (lines["example_output"] - results.rows["prediction"][row]).abs().dropna()
        is_explained = "not by these examples" in card.words.say("reasons_key", card)
        assert is_explained == (not moves.is_monotonic_decreasing)
        seen.add(is_explained)
    assert seen == {True, False}


def test_a_weight_is_shown_with_its_range_on_the_scale_that_was_asked_for():
    results = analyse(scale="log-odds")
    weights = results.weights.set_index(["row", "feature"])
    for row, (_, review) in cards_in(results).items():
        assert "Weight: log-odds added Range over 3 runs" in text_of(review)
        line = re.search(r"reg = (\w) (\S+) (\S+) to (\S+) real", text_of(review))
        assert number(line[2]) == pytest.approx(1 if line[1] == "N" else -1, abs=0.25)
        stored = weights.loc[(row, "reg"), ["mean", "low", "high"]]
        assert all(map(is_printed_as, stored, line.groups()[1:]))


def test_a_reason_that_lime_drops_is_named():
    cards = cards_in(analyse(top=1, top_k=1)).values()
    assert any("LIME missed" in review for _, review in cards)
    for part, review in cards:
        kept = set(re.findall(r"<tr><td>(\w+)", review))
        missed = re.search(r"LIME missed (.*?)\.", review)
        reasons = {name for _, changes, _ in reasons_in(part) for name in changes}
        assert set(re.findall("“(.*?)”", missed[1] if missed else "")) == reasons - kept


@pytest.mark.parametrize("shift", [-16, 16])
def test_a_change_shows_where_the_output_is_nearly_certain(shift):
    def certain(table):
        return softmax(np.outer(logit(loan_risk(table)[:, 1]) + shift, [0, 1]), axis=1)

    results = analyse(certain, threshold=None, adverse=None, scale="log-odds")
    for row, (part, _) in cards_in(results).items():
        printed = number(re.search(r" is (\S+%)", text_of(part))[1])
        true = 100 * certain(loan_table().loc[[row]])[0, 1]
        assert min(printed, 100 - printed) == pytest.approx(min(true, 100 - true), rel=0.06)
        assert printed not in [number(outcome) for _, _, outcome in reasons_in(part)]


@pytest.mark.parametrize(
    ("value", "others", "text"),
    [
        (0.381, [0.25, 0.091], "38.1%"),
        (0.25004, [0.25], "25.004%"),
        (0.99987, [], "99.987%"),
        (1.0, [0.5], "100.0%"),
        (1.23e-40, [0.5], "1.2e−38%"),
    ],
)
def test_an_output_has_the_digits_that_set_it_apart(value, others, text):
    assert Amounts(0.2, is_probability=True).apart(value, others) == text


def test_a_hidden_column_hides_its_whole_example_but_not_the_output(coded):
    for part, _ in cards_in(coded.redacted(redact="inc")).values():
        for _, changes, outcome in reasons_in(part):
            if "inc" in changes:
                assert [*changes["inc"], changes["dti"][1]] == ["(hidden)"] * 3
                assert "%" in outcome


def test_a_card_leads_with_the_reasons_for_the_predicted_class():
    def grade(table):
        return softmax(table[["a", "b", "c"]].add([2, 0, 0]).to_numpy(), axis=1)

    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)).round(1), columns=[*"abc"])
    results = limereport.analyze(grade, table, rows=40, **QUICK)
    assert (results.reasons.query("rank == 1")["effect"] < 0).any()
    for row, (part, _) in cards_in(results).items():
        reasons, best = list(reasons_in(part)), 100 * grade(table.loc[[row]]).max()
        against = [text.startswith("Against:") for text, _, _ in reasons]
        assert against == sorted(against)
        assert against == [number(outcome) > best for _, _, outcome in reasons]


def test_two_sufficient_causes_are_named_together():
    def either(table):
        risk = expit(20 * np.maximum(table["a"], table["b"]) - 10)
        return np.column_stack([1 - risk, risk])

    table = pd.DataFrame(np.random.default_rng(0).random((200, 2)) < 0.2, columns=[*"ab"]) * 1
    row = table.query("a == 1 and b == 1").index[0]
    card = View(limereport.analyze(either, table, rows=5, row=[row], **QUICK)).card(row)
    assert card.sentence.startswith("No feature has much effect alone.")
    assert sorted(card.joint) == ["a", "b"]
    fall = number(re.search(r"would lower the .* by (\S+) points on average", card.sentence)[1])
    assert fall == pytest.approx(100 - 100 * either(table)[:, 1].mean(), abs=4)


def test_an_audits_card_sets_each_served_reason_beside_the_tested_one(coded):
    log = coded.notices[["loan"]].assign(feature="reg", rank=1)
    results, table = analyse(explanations=log, dictionary=WORDS), loan_table()
    seen = set()
    for row, (part, review) in cards_in(results).items():
        numbers = {name: text[0] for text, changes, _ in reasons_in(part) for name in changes}
        line = text_of(review.split("<tr>")[2])
        if table["reg"][row] == "S":
            assert line.endswith("wrong way")
        elif "reg" in numbers:
            assert line.endswith(f"real (reason {numbers['reg']} above)")
        seen.add(table["reg"][row])
    assert seen == {"N", "S"}


@pytest.mark.parametrize(
    ("sample", "words"), [("format-1", "tested no reasons"), ("format-2", "on average")]
)
def test_old_results_show_no_example(sample, words):
    parts = [text_of(part) for part, _ in cards_in(limereport.load(SAMPLES / sample)).values()]
    assert any(words in part for part in parts)


def test_a_reason_of_many_columns_is_cut_short_and_says_so():
    table = pd.DataFrame(np.random.default_rng(0).integers(3, size=(200, 10))).add_prefix("x")
    options = {"rows": 0, "row": [0], "together": [",".join(table)], "shap_rows": 0}
    results = limereport.analyze(lambda rows: rows.sum(axis=1), table, **options, **QUICK)
    ((part, _),) = cards_in(results).values()
    assert len(re.findall(r"\bx\d", part)) == 8
    assert "and 2 more columns, in reasons.csv" in part


def test_a_mention_of_a_row_opens_its_card_in_the_report_or_in_rows_html(coded):
    def links(**document):
        view = View(coded, Document(**document))
        return view, re.findall(
            r'href="([^"]*?)(\d+)">[aA]pplicant L-(\d+)', view.render("report.html.j2")
        )

    view, found = links()
    assert {start for start, _, _ in found} == {"#limereport-row-", "rows.html#row="}
    for start, row, name in found:
        assert (int(name), start[0] == "#") == (1000 + int(row), int(row) in view.cards)
    assert {start for start, _, _ in links(format=("html",))[1]} == {"#limereport-row-"}
    assert not re.search('href="[^#]', view.render("fragment.html.j2", "fragment"))
