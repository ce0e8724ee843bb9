"""Every row of a table is scored, however few are analysed."""

import json

import joblib
import numpy as np
import pandas as pd
import pytest
from engine.engine_kit import analyze, normal_table
from sklearn.linear_model import LinearRegression, LogisticRegression

import limereport
from limereport.options.settings import Files
from limereport.results import store
from limereport.spaces import predictions
from limereport.verify.verification import verify_results

INPUTS = normal_table(600, 3)
SCORE = INPUTS @ [1.0, -2.0, 0.5] + np.random.default_rng(1).logistic(size=600)
FRAME = INPUTS.assign(key=[f"K-{number:04}" for number in range(600)], bad=(SCORE > 1) * 1)
MODEL = LogisticRegression().fit(INPUTS, FRAME["bad"])
RISK = MODEL.predict_proba(INPUTS)[:, 1]


@pytest.mark.parametrize("threshold", [None, 0.2])
def test_every_row_has_the_models_own_output_and_decision(threshold, monkeypatch):
    monkeypatch.setattr(predictions, "CELLS_PER_CALL", 500)
    results = analyze(MODEL, FRAME, id="key", target="bad", threshold=threshold, adverse="above")
    table, above = results.predictions, (threshold or 0.5) <= RISK
    assert list(table) == ["row", "id", "prediction", "side", "actual"]
    assert list(table["id"]) == list(FRAME["key"])
    assert list(table["actual"]) == list(FRAME["bad"].astype(str))
    np.testing.assert_allclose(table["prediction"], RISK, rtol=1e-12)
    np.testing.assert_array_equal(table["side"] == "above", above)
    share = results.decision.sides[0].share
    assert (share.passed, share.checked, share.low) == (above.sum(), 600, share.high)
    assert (results.profile.scored, results.profile.above) == (600, above.mean())
    assert list(results.redacted(redact="key").predictions) == ["row", *list(table)[2:]]
    assert list(results.redacted(redact_values=True).predictions) == ["row", "prediction", "side"]


@pytest.mark.parametrize("explained", [None, "mid"])
def test_a_model_of_several_classes_gives_its_choice(explained):
    model = LogisticRegression().fit(INPUTS, pd.qcut(SCORE, 3, ["low", "mid", "top"]))
    table, outputs = (
        analyze(model, INPUTS, class_=explained).predictions,
        model.predict_proba(INPUTS),
    )
    assert list(table["predicted"]) == list(model.predict(INPUTS)) and "side" not in table
    np.testing.assert_allclose(table["prediction"], outputs[:, 1] if explained else outputs.max(1))


def test_a_long_table_is_packed_though_few_rows_were_analysed(tmp_path, monkeypatch):
    results = analyze(LinearRegression().fit(INPUTS, SCORE), FRAME, id="key")
    monkeypatch.setattr(store, "MOST_PLAIN_LINES", 500)
    results.write(tmp_path, format=())
    assert (tmp_path / "results.columns").exists()
    assert store.to_json(limereport.load(tmp_path)) == store.to_json(results)


def test_verify_names_a_changed_decision_of_a_row_that_was_not_analysed(tmp_path):
    model, data, out = tmp_path / "model.joblib", tmp_path / "data.csv", tmp_path / "out"
    joblib.dump(MODEL, model)
    FRAME.to_csv(data, index=False)
    results = analyze(model, data)
    results.write(out, format=())
    row = int(np.setdiff1d(np.flatnonzero(RISK > 0.5), results.rows["row"])[0])
    stored = json.loads((out / "results.json").read_bytes())
    stored["prediction_table"]["side"][row] = "below"
    (out / "results.json").write_text(json.dumps(stored))
    failed = [o for o in verify_results(out, str(model), data, Files()) if o.status == "FAIL"]
    assert f"prediction_table.side of row {row} is 'below'" in str(failed)
    assert "predictions.csv" in str(failed)
