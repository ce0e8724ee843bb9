"""The four questions, on honest logs, on logs with planted faults and on our own LIME."""

import numpy as np
import pandas as pd
import pytest
import shap
from engine.engine_kit import analyze, normal_table
from external.served_kit import DATA, EFFECTS, audit, log_of, risk, score, terms
from xgboost import XGBClassifier

from limereport.options.settings import Gates
from limereport.results.tables import QUESTIONS
from limereport.workflow.gates import apply_gates

ADVERSE = {"threshold": 0, "adverse": "above"}
IS_ADVERSE = score(DATA) >= 0


def shares(results):
    rates = results.decision.sides[0].rates if results.settings.adverse else results.rates
    return [rate and rate.share for rate in (getattr(rates, name) for name in QUESTIONS)]


def codes(results):
    return {finding.code for finding in results.findings} - {"unexpected-reason"}


def notices(values):
    """The adverse rows' largest pushes towards the adverse side, as ranked reasons."""
    return log_of(values[values > 0][IS_ADVERSE], top=4).drop(columns="weight")


def test_exact_contributions_pass_every_question():
    results = audit(EFFECTS, **ADVERSE)
    assert shares(results) == pytest.approx([1, 1, 1, 1], abs=0.02) and not codes(results)
    assert shares(audit(notices(EFFECTS), **ADVERSE)) == [1, 1, 1, None]


@pytest.mark.parametrize("weights", [False, True])
def test_reversed_ranks_are_named(weights):
    log = log_of(EFFECTS[EFFECTS > 0][IS_ADVERSE], top=4)
    log["rank"] = log.groupby("row")["rank"].transform("max") + 1 - log["rank"]
    results = audit(log if weights else log.drop(columns="weight"), **ADVERSE)
    sizes = log.groupby("row")["weight"]
    clear, close = sizes.max() > 1.5 * sizes.min(), sizes.max() < 1.1 * sizes.min()
    upheld = results.rows.set_index("row")["upheld"]
    assert set(upheld[clear]) == {"failed"} and set(upheld[close]) == {"passed"}
    assert results.mistakes[0].kind == "misordered" and shares(results)[0] == 1


def test_a_dropped_main_reason_and_a_hidden_feature_are_named():
    dropped = audit(notices(EFFECTS).query("rank > 1"), partial_log=True, **ADVERSE)
    assert shares(dropped)[0] < 0.1 and dropped.mistakes[0].kind == "left_out"
    hidden = audit(notices(EFFECTS.drop(columns="income")), partial_log=True, **ADVERSE)
    assert (hidden.mistakes[0].kind, hidden.mistakes[0].feature) == ("left_out", "income")
    assert [found.features for found in hidden.findings if found.code == "omitted-reason"] == [
        ["income"]
    ]


@pytest.mark.parametrize("ranked", [False, True])
def test_points_below_the_maximum_are_named_as_such_and_not_accused(ranked):
    below_best = terms(DATA) - terms(DATA).min()
    log = notices(below_best) if ranked else below_best[IS_ADVERSE].rename_axis("row")
    results = audit(log, **ADVERSE)
    assert codes(results) == {"other-baseline"}
    assert "with --reference best." in results.findings[0].message
    again = audit(log, reference="best", **ADVERSE)
    assert shares(again)[2] > 0.98 and not codes(again)


def test_an_exact_log_is_not_accused_under_another_reference():
    results = audit(EFFECTS, risk, reference="near-threshold", adverse="above")
    assert codes(results) == {"other-baseline"}
    assert "inert" not in set(results.served_reasons["result"])
    assert "--reference all" in results.findings[0].message


@pytest.mark.parametrize("perturbation", ["interventional", "tree_path_dependent"])
def test_tree_shap_raises_no_severe_finding(perturbation):
    frame = normal_table(500, 5)
    outcome = frame["a"] + frame["b"] * (frame["c"] > 0) - frame["d"] ** 2 / 2 > frame["e"] / 4
    model = XGBClassifier(n_estimators=40, max_depth=3, n_jobs=1).fit(frame, outcome)
    background = frame.head(100) if perturbation == "interventional" else None
    values = shap.TreeExplainer(model, background, feature_perturbation=perturbation).shap_values(
        frame
    )
    log = pd.DataFrame(values, columns=frame.columns).rename_axis("row")
    results = analyze(model, frame, explanations=log, adverse="above", rows=150, shap_rows="all")
    assert [found.code for found in results.findings if found.severity == "error"] == []
    assert shares(results)[0] > 0.9


def test_lime_with_slopes_on_a_straight_line_passes_and_is_gated():
    frame = normal_table()
    results = analyze(lambda x: x @ [3, -2, 1, 0.5], frame, rows=100, discretize=False)
    assert shares(results) == pytest.approx([1, 1, 1, 1], abs=0.02)
    assert [outcome.status for outcome in apply_gates(results, Gates(min_upheld=0.9))] == ["pass"]


def test_limes_habit_of_citing_a_feature_that_does_nothing_here_is_its_commonest_mistake():
    frame = normal_table(600, 3).assign(c=lambda x: x["c"] > 0)

    def model(x):
        return 2 * x["a"] + 3 * x["b"] * x["c"]

    results = analyze(model, frame, rows=200, samples=2000, reasons=2)
    rows = results.rows.set_index("row")
    false = rows["real_reasons"] == "failed"
    assert false[~frame["c"]].mean() > 0.8 and shares(results)[1] == 1 - false.mean()
    assert (results.mistakes[0].kind, results.mistakes[0].feature) == ("inert", "b")
    assert [outcome.status for outcome in apply_gates(results, Gates(min_upheld=0.9))] == ["FAIL"]


def test_each_question_is_harder_than_the_last():
    results = analyze(
        lambda x: np.tanh(x["a"] * x["b"]) + x["c"] ** 2 + x["d"], normal_table(), rows=150
    )
    main, real, upheld, sized = (results.rows[name] == "passed" for name in QUESTIONS)
    assert (upheld <= (main & real)).all() and (sized <= upheld).all()
    assert 0 < sized.sum() < upheld.sum() < main.sum()
