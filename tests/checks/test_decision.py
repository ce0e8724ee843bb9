"""The cut-off, the rows that it adds, and the rates by side, band and group."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from engine.engine_kit import analyze, normal_table
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

from limereport.errors import LimeReportError

FRAME = normal_table(2000, 3)


def risk(x):
    high = 1 / (1 + np.exp(4 - 1.5 * x["a"] - x["b"] * x["c"]))
    return np.column_stack([1 - high, high])


def test_the_rarer_side_is_added_and_changes_no_figure_of_the_dataset():
    options = {"rows": 60, "shap_rows": "all", "max_reversal": 1}
    plain = analyze(risk, FRAME, **options)
    results = analyze(risk, FRAME, threshold=0.3, adverse="above", row=5, **options)
    above, rows = risk(FRAME)[:, 1] >= 0.3, results.rows
    assert rows.query("sampled")["row"].tolist() == plain.rows["row"].tolist()
    assert len(rows) == 121 and above[rows.query("not sampled and row != 5")["row"]].all()
    assert (rows["side"] == np.where(above[rows["row"]], "above", "below")).all()
    for name in ("stable", "close", "reliable", "quotable"):
        assert getattr(results.rates, name).share == getattr(plain.rates, name).share
    assert [own.row for own in results.pick.rows] == [own.row for own in plain.pick.rows]
    assert results.comparison.rows == 60

    first, second = results.decision.sides
    assert (first.side, first.share.low, first.share.high) == ("above", above.mean(), above.mean())
    assert first.rates.reliable.checked == (rows.query("row != 5")["side"] == "above").sum()
    assert first.rates.reliable.checked + second.rates.reliable.checked == 120
    assert above[results.decision.example_rows].all()


@pytest.mark.parametrize(("label", "threshold"), [(1, 0.25), (0, 0.75)])
def test_the_models_own_threshold_decides(label, threshold):
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.25)
    model.fit(FRAME, (FRAME["a"] + FRAME["b"] * FRAME["c"] > 0.5) * 1)
    results = analyze(model, FRAME, rows=80, class_=label)
    decided = model.predict(FRAME)[results.rows["row"]]
    assert (results.rows["predicted"].astype(int) == decided).all()
    assert ((results.rows["side"] == "above") == (decided == label)).all()
    assert (results.decision.threshold, results.decision.source) == (threshold, "model")


def test_a_band_that_the_overall_rate_hides_is_named():
    def price(x):
        return 20 + x["a"] + 0.5 * x["b"] + 3 * np.maximum(x["a"] + 0.5 * x["b"] - 1.5, 0)

    results = analyze(price, FRAME, rows=300, discretize=False, samples=2000)
    rows, top = results.rows.sort_values("prediction"), results.bands[-1]
    assert [band.rates.reliable.checked for band in results.bands] == [30, 60, 120, 60, 30]
    assert top.rates.reliable.share == (rows["verdict"][-30:] == "reliable").mean()
    assert top.low == rows["prediction"].iloc[-30]
    assert "right_sizes" in results.bands[-2].lagging and not results.bands[0].lagging


def test_a_group_that_is_a_feature_is_counted_by_the_decisions_it_changes():
    rng = np.random.default_rng(0)
    frame = FRAME.assign(race=rng.choice(["p", "q", "r"], 2000), site=rng.choice(["x", "y"], 2000))

    def model(x):
        return x["a"] + 0.3 * (x["race"] == "q")

    options = {"rows": 200, "threshold": 0.4, "shap_rows": "all", "group": ["race", "site"]}
    results = analyze(model, frame, **options)
    sampled = results.rows.query("sampled")["row"]
    race, site = results.group_effects
    assert race.decisions_changed == frame["a"][sampled].between(0.1, 0.4).sum() > 0
    assert race.reason_rows == results.reasons.query("feature == 'race'")["row"].isin(sampled).sum()
    assert (site.decisions_changed, site.reason_rows) == (0, 0)
    assert [cohort.column for cohort in results.cohorts] == ["race"] * 3 + ["site"] * 2


def test_a_row_is_found_by_its_id():
    frame = FRAME[:50].assign(name=[f"A-{number % 49}" for number in range(50)])
    results = analyze(risk, frame, id="name", rows=0, row_id=["A-7", "a-9 "])
    assert results.rows["id"].tolist() == ["A-7", "A-9"]
    for wanted, told in (("B", "not in the column"), ("A-0", "in 2 rows")):
        with pytest.raises(LimeReportError, match=told):
            analyze(risk, frame, id="name", row_id=wanted)


@pytest.mark.parametrize(
    ("model", "options", "told"),
    [
        (risk, {"threshold": 5}, "0.05 for 5%"),
        (risk, {"reference": "near-threshold"}, "Give --adverse"),
        (risk, {"row_id": "A"}, "--id"),
        (risk, {"around_row": True, "discretize": True}, "Give one of them"),
        (risk, {"threshold": 1e-9, "adverse": "above", "reference": "near-threshold"}, "are none"),
        (lambda x: x["a"], {"adverse": "above"}, "Give --threshold"),
        (lambda x: np.exp(x).div(np.exp(x).sum(axis=1), axis=0), {"threshold": 0.5}, "--class"),
    ],
)
def test_a_decision_that_makes_no_sense_is_refused(model, options, told):
    with pytest.raises(LimeReportError, match=told):
        analyze(model, FRAME[:100], **options)


def test_the_ranking_and_the_curves_follow_the_effects():
    results = analyze(lambda x: x["b"] ** 2 + 0.3 * x["a"], FRAME, rows=200)
    sizes = results.weights["effect"].abs().groupby(results.weights["feature"]).sum() / 200
    first, second, unused = results.drivers.features
    assert [first.feature, second.feature, unused.feature] == ["b", "a", "c"]
    assert [first.importance, unused.importance] == pytest.approx([sizes["b"], 0])
    curve = pd.DataFrame([point.model_dump() for point in first.curve if point.kind == "rounded"])
    expected = curve["value"] ** 2 - (FRAME["b"] ** 2).mean()
    # A value is rounded to two digits or more, and its effect is that of the real value.
    rounding = 2 * curve["value"].abs() * 0.1 * (curve["value"].abs() >= 1) + 0.01
    for name in ("mean", "low", "high"):
        assert len(curve) > 10 and ((curve[name] - expected).abs() < 0.03 + rounding).all()


def test_scikit_learns_config_reaches_every_worker():
    seen = set()

    def model(x):
        seen.add(sklearn.get_config()["transform_output"])
        return x["a"]

    with sklearn.config_context(transform_output="pandas"):
        analyze(model, FRAME, jobs=2)
    assert seen == {"pandas"}


def test_a_group_changes_as_many_decisions_whoever_the_reference_rows_are():
    frame = FRAME.assign(race=np.where(np.arange(2000) % 20, "p", "q"))

    def model(x):
        return x["a"] - 9 * (x["race"] == "q")

    options = {"rows": 100, "threshold": 0.4, "adverse": "above", "group": "race"}
    for more in ({}, {"reference": "near-threshold"}, {"train": frame.query("race == 'p'")}):
        results = analyze(model, frame, **options | more)
        sampled = frame.iloc[results.rows.query("sampled")["row"]]
        assert results.group_effects[0].decisions_changed == (sampled["a"] >= 0.4).sum()


def test_the_rows_near_the_cut_off_do_not_depend_on_the_order_of_the_file():
    def leaves(x):
        return 1.0 * (x["a"] > 1) + 1.0 * (x["a"] + x["b"] > 2)

    options = {"threshold": 0.5, "adverse": "above", "reference": "near-threshold", "rows": 20}
    first, second = (
        analyze(leaves, FRAME, train=FRAME.sort_values("b", ascending=way), **options)
        for way in (True, False)
    )
    assert first.subject.reference_rows == (leaves(FRAME) == 0).sum()
    effects = [own.weights.groupby("feature")["effect"].sum().tolist() for own in (first, second)]
    assert effects[0] == pytest.approx(effects[1])
