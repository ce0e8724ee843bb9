"""Notices: their codes fit the values, they pass our own audit, and they tell nothing hidden."""

import json

import numpy as np
import pandas as pd
import pytest
from engine.engine_kit import analyze
from reasons.reason_kit import DECISION, DICTIONARY, LOANS, fitted

from limereport import LimeReportWarning, Reasoner


def dislikes_the_rich_too(x):
    """Low incomes are the usual risk, but so are the very highest."""
    return 1.0 * (x["income"] < 40_000) + 0.9 * (x["income"] > 130_000) + x["age"] / 1000


@pytest.mark.parametrize("kind", ["linear", "trees", "network"])
@pytest.mark.parametrize("dictionary", [None, DICTIONARY])
def test_our_notices_pass_our_audit(kind, dictionary):
    options = DECISION | {"dictionary": dictionary}
    notices = Reasoner(fitted(kind), LOANS, **options).notices(LOANS)
    results = analyze(
        fitted(kind), LOANS, explanations=notices, rows="all", shap_rows=50, **options
    )
    assert results.rates.upheld.checked == len(notices) > 100
    assert results.rates.upheld.share >= 0.99
    assert {finding.code for finding in results.findings} <= {"unexpected-reason"}


def test_each_code_is_true_of_its_row():
    reasons = Reasoner(fitted("trees"), LOANS, dictionary=DICTIONARY, **DECISION).reasons(LOANS)
    told = {code: LOANS.iloc[lines["row"]] for code, lines in reasons.groupby("code")}
    assert (told["Income too low"]["income"] < LOANS["income"].quantile(0.9)).all()
    assert (told["Debt too high"]["debt"] > LOANS["debt"].quantile(0.1)).all()
    assert told["Debts not stated"]["debt"].isna().all()
    assert (told["Short history"]["age"] < LOANS["age"].quantile(0.9)).all()
    assert set(told["Rents"]["home"]) == {"rent"}
    assert set(reasons.query("effect < 0")["code"]).isdisjoint(DICTIONARY["reason"])


def test_a_high_income_is_never_called_too_low():
    options = {
        "threshold": 0.5,
        "adverse": "above",
        "dictionary": DICTIONARY.head(1),
        "rows": "all",
    }
    results = analyze(dislikes_the_rich_too, LOANS, samples=50, **options)
    first = results.notices.set_index("row")["reason_1"]
    is_rich = LOANS["income"][first.index] > 130_000
    assert set(first[is_rich]) == {"Yearly income"} and set(first[~is_rich]) == {"Income too low"}
    (finding,) = (found for found in results.findings if found.code == "unexpected-reason")
    assert f"For {is_rich.sum()} of {len(first)} " in finding.message

    high = pd.DataFrame([("income", "high", "", "Income not verified")], columns=DICTIONARY.columns)
    options["dictionary"] = pd.concat([DICTIONARY.head(1), high])
    results = analyze(dislikes_the_rich_too, LOANS, samples=50, **options)
    assert set(results.notices.set_index("row")["reason_1"][is_rich]) == {"Income not verified"}
    assert "unexpected-reason" not in {found.code for found in results.findings}


def test_a_notice_gives_each_code_once():
    shared = pd.DataFrame(
        {"column": ["income", "age"], "value": "low", "label": "", "reason": "R1"}
    )
    options = DECISION | {"dictionary": shared}
    notices = Reasoner(fitted("linear"), LOANS, **options).notices(LOANS)
    assert set((notices.filter(like="reason") == "R1").sum(axis=1)) == {0, 1}
    audited = analyze(fitted("linear"), LOANS, explanations=notices, rows="all", **options)
    assert audited.rates.upheld.share >= 0.99


@pytest.mark.parametrize(("together", "is_cited"), [((), False), ("home,income", True)])
def test_a_group_column_on_a_notice_is_named(together, is_cited):
    options = {"threshold": 0.5, "adverse": "above", "group": "home", "together": together}
    results = analyze(dislikes_the_rich_too, LOANS, rows=50, **options)
    assert ("group-as-reason" in {found.code for found in results.findings}) == is_cited
    direct = analyze(fitted("linear"), LOANS, rows="all", samples=50, group="home", **DECISION)
    (finding,) = (found for found in direct.findings if found.code == "group-as-reason")
    cited = (direct.notices.filter(like="reason") == "home").any(axis=1).sum()
    assert f"is a tested reason for {cited} of {len(direct.notices)} " in finding.message
    steps = direct._repr_html_().partition("What to do")[2]
    assert steps.index("Before any notice is sent") < steps.index("</li>")


def test_an_example_shows_no_value_that_few_rows_have():
    frame = pd.DataFrame(
        {"town": ["big"] * 195 + ["tiny"] * 5, "cars": [0] * 150 + [1] * 47 + [9] * 3}
    )
    reasons = Reasoner(lambda x: 50.0 * (x["town"] == "tiny") + x["cars"] ** 2, frame).reasons(
        frame
    )
    shown = {value for text in reasons["example"] if text for value in json.loads(text).values()}
    assert shown == {"big", 0, 1}
    assert np.isnan(reasons.query("example == ''")["example_output"]).all()


def test_a_hidden_column_with_few_values_beside_the_ids_gets_a_warning():
    with pytest.warns(LimeReportWarning, match="cannot keep 'home' secret"):
        Reasoner(
            fitted("linear"), LOANS.assign(loan=LOANS.index), id="loan", redact=["home", "age"]
        )


def test_redaction_hides_examples_and_the_codes_that_tell_a_value():
    options = DECISION | {"dictionary": DICTIONARY, "redact": ["home", "value"]}
    results = analyze(fitted("linear"), LOANS, rows=60, **options)
    reasoner = Reasoner(fitted("linear"), LOANS, **options)
    for reasons in (results.reasons, reasoner.reasons(LOANS)):
        hidden = reasons["feature"].isin(["home", "value", "mortgage"])
        assert set(reasons["example"][hidden]) == {"(hidden)"}
        assert "(hidden)" not in set(reasons["example"][~hidden])
    for notices in (results.notices, reasoner.notices(LOANS)):
        assert "home" in set(notices["reason_2"]) and "Rents" not in notices.to_csv()
