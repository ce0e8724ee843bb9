import re
import shlex

import numpy as np
from diagnose.planted import analyse, linear, normal_table
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier

from limereport.diagnose.remedies import Trial, _leader
from limereport.workers import Observer


def test_the_recommendation_holds_under_new_seeds():
    def model(t):
        return linear(3, 2.6, 2.2, 1.8, 1.4)(t) + 3.5 * np.sin(40 * t.x2)

    table = normal_table(6)
    results = analyse(model, table, rows="all", shap_rows=0)
    best = results.diagnosis.recommended
    assert best.rates.reliable.share > results.rates.reliable.share + 0.2
    assert set(shlex.split(best.name)) <= set(shlex.split(results.diagnosis.recommended_command))

    assert 0.3 < best.rates.reliable.share < 0.95
    options = {"rows": "all", "shap_rows": 0}
    within = 0
    for seed in range(1, 11):
        rerun = analyse(model, table, seed=seed, quick=True, **options, **best.changes)
        misses = [
            abs(getattr(rerun.rates, name).share - rate.share) for name, rate in best.rates if rate
        ]
        within += max(misses) <= 0.1
    assert within >= 9


def test_slopes_are_recommended_for_a_linear_model():
    results = analyse(linear(3, 2.5, 2, 1.5), normal_table(4))
    best = results.diagnosis.recommended
    assert best.changes == {"discretize": False}
    assert best.rates.reliable.share == 1


def test_a_kernel_that_only_inflates_the_score_is_not_recommended():
    table, labels = load_breast_cancer(return_X_y=True, as_frame=True)
    model = HistGradientBoostingClassifier(max_iter=30).fit(table, labels)
    diagnosis = analyse(model, table, samples=3000, runs=3, rows=20, shap_rows=0).diagnosis
    narrowest = min((r for r in diagnosis.remedies if r.kernel_width), key=lambda r: r.kernel_width)
    assert narrowest.fidelity > narrowest.heldout_fidelity + 0.1
    assert narrowest.rates.reliable.share == 0
    assert narrowest.name not in (diagnosis.recommended_command or "")


def test_an_analysis_around_the_row_is_diagnosed_too():
    results = analyse(lambda t: t.x0 * t.x1, normal_table(3), around_row=True, rows=12)
    names = [remedy.name for remedy in results.diagnosis.remedies]
    assert "--discretize --no-around-row" in names
    assert results.rows["unexplained_interactions"].dropna().min() > 0.8


def test_the_recommended_command_keeps_every_file(tmp_path):
    model, table = linear(3, 2.5, 2, 1.5), normal_table(4, rows=60)
    (table - table.mean()).mul([3, 2.5, 2, 1.5]).to_csv(tmp_path / "shap.csv", index=False)
    results = analyse(model, table, compare=tmp_path / "shap.csv")
    assert "--compare shap.csv" in results.diagnosis.recommended_command


def test_the_announced_model_calls_include_the_confirming_trial(monkeypatch):
    monkeypatch.setattr("limereport.preflight._SLOW_SECONDS", -1)
    told, inputs = {}, []

    class Listener(Observer):
        def inform(self, topic, text):
            told[topic] = text
            inputs.clear()

    def model(t):
        inputs.append(len(t))
        return t.x0 * t.x1 + t.x2 * t.x3 + t.x4 * t.x5

    results = analyse(model, normal_table(6), rows=120, observer=Listener())
    assert "around_row" in results.diagnosis.recommended.changes
    announced = int(re.search(r"about ([\d,]+)", told["Expect"])[1].replace(",", ""))
    assert abs(sum(inputs) / announced - 1) < 0.1


def test_a_cheap_remedy_is_preferred_to_a_costly_one_that_does_little_better():
    cheap, costly = Trial({"discretize": False}, 10), Trial({"around_row": True}, 4)
    assert _leader([cheap, costly], [0.5, 0.55]) is cheap
    assert _leader([cheap, costly], [0.3, 0.55]) is costly
    assert _leader([cheap, costly], [0.08, 0.12]) is costly
    assert _leader([cheap, costly], [0.08, 0.09]) is None


def test_a_second_trial_that_does_not_hold_is_shown(monkeypatch, tmp_path):
    # Under slopes a line is found in full, so no trial can gain on it.
    monkeypatch.setattr("limereport.diagnose.remedies._leader", lambda trials, gains: trials[0])
    results = analyse(linear(3, 2.5, 2, 1.5), normal_table(4), discretize=False)
    assert results.diagnosis.recommended is results.diagnosis.recommended_command is None
    assert results.diagnosis.unconfirmed.changes == results.diagnosis.remedies[1].changes
    results.write(tmp_path, format="html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "… tried again" in page and "gained too little" in page and 'class="chosen"' not in page
