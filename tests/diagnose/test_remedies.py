"""Remedies, held to fresh analyses and to the lime package run as the report prints it."""

import runpy
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from diagnose.planted import analyse, linear, normal_table
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

import limereport
from limereport.diagnose.remedies import RemedySearch
from limereport.diagnose.trials import Trial
from limereport.render.view import View

ROOT = Path(__file__).parents[2]
ADVERSE = {"threshold": 0.5, "adverse": "above", "shap_rows": "all"}
SLOPES = {"discretize": False, "selection": "none"}


@pytest.fixture(scope="module")
def bench():
    """The functions of benchmarks/verdict.py."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "benchmarks")
        return runpy.run_path(str(ROOT / "benchmarks" / "verdict.py"))


class Classifier:
    def __init__(self, scores):
        self.scores = scores

    def predict_proba(self, table):
        return softmax(np.column_stack(self.scores(table)), axis=1)

    def predict(self, table):
        return self.predict_proba(table).argmax(axis=1)


def fit_logistic(table, log_odds):
    labels = np.random.default_rng(0).random(len(table)) < expit(log_odds)
    return LogisticRegression().fit(table, labels * 1)


@pytest.fixture(scope="module")
def logistic():
    table = normal_table(5)
    model = fit_logistic(table, linear(2, 1.7, 1.4, 1.1, 0.8)(table))
    return model, table, analyse(model, table, **ADVERSE)


def steps(table):
    """Each feature matters only in its highest tenth, which a quartile blurs."""
    return (table.to_numpy()[:, :4] > 1.28) @ np.array([3, 2.6, 2.2, 1.8])


def shares(remedy):
    return np.array([rate.share for rate in remedy.answers.values()])


def advice(results):
    return View(results).words("remedies").say("advice")


def test_a_logistic_model_is_told_how_to_make_lime_exact(logistic):
    diagnosis = logistic[2].diagnosis
    assert diagnosis.recommended.changes == SLOPES | {"scale": "log-odds"}
    assert shares(diagnosis.recommended).min() == 1
    assert set(shlex.split(diagnosis.recommended.name)) < set(diagnosis.recommended_command.split())
    before = diagnosis.baseline.answers["right_sizes"].share
    assert advice(logistic[2]) == (
        "To make LIME exact, run it with log-odds, slopes and every feature. In a trial, this "
        f"change raised the share whose reasons have the right sizes from {before:.0%} to 100%."
    )


def test_the_printed_code_gives_a_logistic_models_own_terms(logistic, bench):
    model, table, results = logistic
    stock = bench["Stock"](model, table)
    reasons = bench["run_code"](bench["printed_code"](results), stock, table[:1])["reasons"]
    terms = model.coef_[0] * (table.iloc[0] - table.mean())
    pd.testing.assert_series_equal(pd.Series(reasons)[terms.index], terms, rtol=0.01)


def test_the_figures_are_for_the_rows_of_page_one(logistic):
    results = logistic[2]
    adverse = results.decision.sides[0].rates
    for question, rate in results.diagnosis.baseline.answers.items():
        assert rate == getattr(adverse, question)
        assert results.diagnosis.recommended.answers[question].checked == rate.checked
    assert adverse.upheld.checked != results.rates.upheld.checked


def test_stock_lime_on_log_odds_keeps_the_promise_and_is_read_as_log_odds(bench):
    table = normal_table(3).assign(kind=np.resize(["a"] * 8 + ["b", "c"], 600))
    model = Classifier(lambda t: [0 * t.x0, linear(2, 1.6, 1.2)(t) + 2 * (t.kind == "a") - 2])
    results, stock = analyse(model, table, **ADVERSE), bench["Stock"](model, table)
    assert results.diagnosis.recommended.changes == SLOPES | {"scale": "log-odds"}
    code, rows = bench["printed_code"](results), table[model.predict(table) == 1][:40]
    followed, _ = bench["audit"](
        model,
        rows,
        lambda row: bench["run_code"](code, stock, row)["explanation"],
        train=table,
        scale="log-odds",
        **ADVERSE,
    )
    promised = shares(results.diagnosis.recommended)
    assert promised.min() > 0.95
    np.testing.assert_allclose(bench["shares"](followed.rates), promised, atol=0.1)
    assert followed.rates.close.share == 1
    assert "served-mismatch" not in {finding.code for finding in followed.findings}

    # The printed ranking weighs a common level by how few rows lack it, as the trial did.
    reasons = bench["run_code"](code, stock, table[:1])["reasons"]
    assert reasons["kind"] == pytest.approx(2 * 0.2, rel=0.02)


def test_stock_lime_agrees_with_page_one_and_with_the_promise_of_decile_bins(bench):
    class Steps:
        def predict(self, table):
            return steps(table) + 0.01 * table.to_numpy().sum(axis=1)

    figures = bench["measure"](Steps(), normal_table(5), 60)
    np.testing.assert_allclose(figures["Ours"][:2], figures["Stock lime"][:2], atol=0.1)
    assert figures["Advice"] == "`--bins decile`"
    np.testing.assert_allclose(figures["Promised"], figures["Followed"], atol=0.1)
    assert figures["Followed"][3] > figures["Stock lime"][3] + 0.3


@pytest.mark.parametrize("options", [{}, {"scale": "log-odds"}, {"class_": 2}])
def test_the_printed_code_explains_the_class_that_the_report_does(bench, options):
    table = normal_table(3)
    model = Classifier(lambda t: [t.x0, t.x1, t.x2])
    results, stock = analyse(model, table, **options), bench["Stock"](model, table)
    code = bench["printed_code"](results)
    for label, name in enumerate(table):
        row = table[model.predict(table) == label].nlargest(1, name)
        by_label = bench["run_code"](code, stock, row)["explanation"].as_map()
        weights = by_label[1 if "regression" in code else options.get("class_", label)]
        own_score = dict(weights)[label]
        assert (own_score > 0) == (label == options.get("class_", label))


def test_a_trial_gives_what_an_analysis_with_its_settings_does(logistic):
    model, table, _ = logistic
    options = ADVERSE | {"rows": 400}
    tried = analyse(model, table, **options).diagnosis.remedies
    for changes in ({"bins": "decile"}, {"scale": "log-odds"}, SLOPES):
        (trial,) = (remedy for remedy in tried if remedy.changes == changes)
        rates = analyse(model, table, quick=True, **options | changes).decision.sides[0].rates
        for question, rate in trial.answers.items():
            assert rate.share == pytest.approx(getattr(rates, question).share, abs=0.08)


def test_nothing_is_tried_where_lime_passes():
    results = analyse(linear(3, 2, 1), normal_table(3), discretize=False)
    assert [remedy.changes for remedy in results.diagnosis.remedies] == [{}]
    assert advice(results) == ""


def test_a_remedy_is_tried_only_where_its_cause_was_found():
    def tried(table, **options):
        def model(t):
            return (t.x0 > 0) * (t.x1 > 0) + 0.5 * (t.x2 > 0) * (t.x3 > 0) + 0.1 * (t.x4 > 0)

        remedies = analyse(model, table, **options).diagnosis.remedies
        return {name for remedy in remedies for name in remedy.changes}

    table = normal_table(5)
    usual = tried(table)
    assert {"bins", "discretize"} <= usual and not {"scale", "kernel_width"} & usual
    assert "kernel_width" in tried(table, kernel_width=0.1)
    assert "samples" in tried(table, samples=30)


def test_categories_get_no_remedy_for_numbers():
    table = normal_table(4).map(lambda value: "high" if value > 0 else "low")
    model = Classifier(lambda t: [np.zeros(len(t)), 4 * (t == "high").prod(axis=1) - 2])
    remedies = analyse(model, table).diagnosis.remedies
    assert {"scale": "log-odds"} in [remedy.changes for remedy in remedies]
    assert not any({"bins", "discretize"} & remedy.changes.keys() for remedy in remedies)


def test_log_odds_cost_no_model_call_and_the_rest_cost_few(monkeypatch):
    inputs = []

    def scores(t):
        inputs.append(len(t))
        return [0 * t.x0, linear(2, 1.7, 1.4)(t)]

    def seek(*arguments):
        inputs.clear()
        found = seek_remedies(*arguments)
        # Decile bins and slopes have four runs each, and the best of all has the user's six.
        assert sum(inputs) == (4 + 4 + 6) * 1999
        return found

    seek_remedies = limereport.diagnose.remedies.seek_remedies
    monkeypatch.setattr("limereport.diagnose.remedies.seek_remedies", seek)
    remedies = analyse(Classifier(scores), normal_table(3)).diagnosis.remedies
    assert sum("scale" in remedy.changes for remedy in remedies) == 3


def test_a_best_trial_that_was_only_lucky_is_shown_and_not_recommended(monkeypatch, tmp_path):
    run = limereport.diagnose.trials.Trials.run

    def lucky_at_first(trials, changes, runs):
        trial = run(trials, changes, runs)
        is_first = trials._purpose == "remedies"
        return Trial(changes, np.full_like(trial.passes, is_first), trial.run)

    monkeypatch.setattr("limereport.diagnose.trials.Trials.run", lucky_at_first)
    results = analyse(steps, normal_table(4))
    diagnosis = results.diagnosis
    assert diagnosis.recommended is diagnosis.recommended_command is None
    assert shares(diagnosis.unconfirmed).max() == 0
    count = len(diagnosis.remedies) - 1
    assert advice(results) == f"None of the {count} other settings for LIME did clearly better."
    results.write(tmp_path, format="html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "It then gained too little." in page and "LimeTabularExplainer" not in page


@pytest.mark.parametrize(("rows", "is_recommended"), [(5, False), (50, True)])
def test_a_gain_in_one_row_of_five_is_no_ground_for_advice(rows, is_recommended):
    before = np.tile(np.arange(rows) % 5 > 0, (4, 1)) * 1.0
    run = np.zeros(rows, int)
    search = RemedySearch([], Trial({}, before, run), Trial(SLOPES, np.ones_like(before), run))
    assert bool(search.recommended) == is_recommended


def test_a_question_that_the_advice_makes_worse_is_named(logistic):
    results = logistic[2]
    best = results.diagnosis.recommended
    fallen = best.answers["main_reason"].model_copy(update={"passed": 1, "checked": 2})
    worse = best.model_copy(update={"answers": best.answers | {"main_reason": fallen}})
    diagnosis = results.diagnosis.model_copy(update={"recommended": worse})
    before = diagnosis.baseline.answers["main_reason"].share
    assert advice(results.model_copy(update={"diagnosis": diagnosis})).endswith(
        f"It lowered the share whose main reason LIME names from {before:.0%} to 50%."
    )


def test_trials_after_an_analysis_around_the_row_share_their_perturbations():
    results = analyse(lambda t: t.x0 * t.x1, normal_table(3), around_row=True, rows=12)
    others = results.diagnosis.remedies[1:]
    assert others and all(remedy.changes["around_row"] is False for remedy in others)
    assert results.rows["unexplained_interactions"].dropna().min() > 0.8


def test_the_recommended_command_keeps_every_file(tmp_path):
    model, table = linear(3, 2.5, 2, 1.5), normal_table(4, rows=60)
    (table - table.mean()).mul([3, 2.5, 2, 1.5]).to_csv(tmp_path / "shap.csv", index=False)
    results = analyse(model, table, compare=tmp_path / "shap.csv")
    assert "--compare shap.csv" in results.diagnosis.recommended_command


@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_formats_advice_promises_no_figure(version):
    results = limereport.load(ROOT / f"tests/samples/format-{version}/results.json")
    slopes = next(r for r in results.diagnosis.remedies if r.changes == {"discretize": False})
    diagnosis = results.diagnosis.model_copy(update={"recommended": slopes})
    results = results.model_copy(update={"diagnosis": diagnosis})
    assert advice(results) == "If you keep LIME, run it with slopes."
    assert View(results).words("remedies").say("details").endswith("--no-discretize")


def test_remedies_are_the_same_when_rows_are_judged_in_blocks(logistic, monkeypatch):
    model, table, whole = logistic
    assert whole.diagnosis.recommended.changes["scale"] == "log-odds"
    monkeypatch.setattr("limereport.diagnose.trials._ROWS_AT_ONCE", 37)
    assert analyse(model, table, **ADVERSE).diagnosis == whole.diagnosis
