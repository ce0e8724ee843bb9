"""Columns that make one reason, and the baselines and scales that reasons are measured on."""

import json

import numpy as np
import pandas as pd
import pytest
from engine.engine_kit import analyze, normal_table
from reasons.reason_kit import DECISION, LOANS, fitted
from scipy.special import expit

from limereport import Reasoner


def test_age_beside_its_square_is_one_reason():
    frame = LOANS[["age", "income"]].assign(age2=LOANS["age"] ** 2)

    def model(x):
        return x["age2"] / 100 - x["age"] + x["income"] / 1e5

    reasoner = Reasoner(model, frame)
    assert [sorted(group) for group in reasoner.groups] == [["age", "age2"]]
    reasons = reasoner.reasons(frame.head(100)).query("feature != 'income'")
    assert reasons["row"].is_unique and len(reasons) > 80
    part = frame["age2"] / 100 - frame["age"]
    assert reasons["effect"].tolist() == pytest.approx(
        (part - part.mean())[reasons["row"]].tolist(), abs=0.1
    )
    assert all(line["age2"] == line["age"] ** 2 for line in map(json.loads, reasons["example"]))


@pytest.mark.parametrize("kind", ["trees", "network"])
def test_a_groups_effect_is_that_of_taking_its_columns_from_each_reference_row(kind):
    model, rows = fitted(kind), LOANS.head(80)
    reasoner = Reasoner(model, LOANS)
    ((leader, other),) = reasoner.groups
    reasons = reasoner.reasons(rows).query("feature == @leader")
    altered = rows.iloc[reasons["row"].repeat(len(LOANS))].reset_index(drop=True)
    altered[[leader, other]] = np.tile(LOANS[[leader, other]], (len(reasons), 1))
    means = model.predict_proba(altered)[:, 1].reshape(len(reasons), -1).mean(axis=1)
    error = (reasons["effect"] / (reasons["prediction"] - means) - 1).abs()
    assert {leader, other} == {"value", "mortgage"} and len(reasons) > 30
    assert (error < 0.2).mean() >= 0.95


@pytest.mark.parametrize(
    ("together", "groups"),
    [
        ("Age, income", [{"age", "income"}, {"value", "mortgage"}]),
        ("value", []),
        (["age,income", "income,value"], [{"age", "income", "value"}]),
    ],
)
def test_together_makes_and_prevents_groups(together, groups):
    assert list(map(set, Reasoner(fitted("linear"), LOANS, together=together).groups)) == groups


def test_the_report_names_its_groups_and_ranks_each_once():
    results = analyze(fitted("linear"), LOANS, rows=30)
    (group,) = results.reason_groups
    assert (set(group.columns), group.cause) == ({"value", "mortgage"}, "association")
    ranked = [driver.feature for driver in results.drivers.features]
    assert group.columns[0] in ranked and group.columns[1] not in ranked


def points(x):
    return pd.DataFrame(
        {
            "income": np.select([x["income"] < 31_234, x["income"] < 66_000], [5, 20], 42),
            "age": np.select([x["age"] < 23, x["age"] < 47], [0, 14], 25),
            "debt": np.select([x["debt"].isna(), x["debt"] > 0.413], [3, 8], 30),
            "home": x["home"].map({"own": 18, "rent": 4, "other": 9}),
        },
        index=x.index,
    )


@pytest.mark.parametrize(("reference", "baseline"), [("all", "mean"), ("best", "max")])
def test_a_scorecards_reasons_are_its_points_below_the_baseline(reference, baseline):
    options = {"threshold": 70, "adverse": "below", "reference": reference}
    reasons = Reasoner(lambda x: points(x).sum(axis=1), LOANS, **options).reasons(LOANS)
    reasons = reasons.query("prediction < 70").set_index(["row", "feature"])["effect"]
    below = (points(LOANS) - points(LOANS).agg(baseline))[points(LOANS).sum(axis=1) < 70]
    expected = below[below.le(0.1 * below.min(axis=1), axis=0)].stack().dropna()
    assert len(expected) > 300
    assert reasons.to_dict() == pytest.approx(expected.to_dict(), abs=1e-4)


@pytest.mark.parametrize(("reference", "baseline"), [("all", "mean"), ("best", "min")])
def test_a_logistic_models_reasons_in_log_odds_are_its_terms(reference, baseline):
    frame, slopes = normal_table(2000, 3), np.array([2, -1, 0.5])

    def model(x):
        return np.column_stack([expit(-x @ slopes), expit(x @ slopes)])

    options = {"scale": "log-odds", "reference": reference} | DECISION
    reasons = Reasoner(model, frame, **options).reasons(frame.head(100))
    terms = (frame * slopes - (frame * slopes).agg(baseline)).stack()
    expected = terms[list(zip(reasons["row"], reasons["feature"], strict=True))]
    assert reasons["effect"].tolist() == pytest.approx(expected.tolist(), abs=0.005)
    assert reasons["example_output"].dropna().between(0, 1).all()


def test_log_odds_find_a_word_that_a_confident_probability_hides():
    def model(texts):
        margin = [
            2 - 5 * ("awful" in text) - 3 * ("bad" in text) - ("nasty" in text) for text in texts
        ]
        return np.column_stack([expit(-np.array(margin)), expit(np.array(margin))])

    texts = pd.DataFrame({"text": ["awful bad nasty", "fine"]})
    plain, scaled = (
        Reasoner(lambda x: model(x["text"]), texts, text="text", scale=scale).reasons(texts)
        for scale in ("probability", "log-odds")
    )
    assert "nasty" not in set(plain["feature"])
    assert dict(zip(scaled["feature"], scaled["effect"], strict=True)) == pytest.approx(
        {"awful": -5, "bad": -3, "nasty": -1}
    )
