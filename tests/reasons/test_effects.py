"""Tested reasons and LIME's status, against the model itself and on models with planted effects."""

import numpy as np
import pandas as pd
import pytest
from engine.engine_kit import analyze, grid, normal_table
from media.media_kit import likes_great, save_table, scene, sees_patch
from sklearn.ensemble import GradientBoostingClassifier

import limereport


def reasoned(model, frame, **options):
    return analyze(model, frame, **{"shap_rows": "all", "rows": 100, "samples": 1500} | options)


def true_effects(model, frame, rows, reference=None):
    """By the definition: each feature in turn from every reference row."""
    reference, effects = frame if reference is None else reference, {}
    for name in frame:
        altered = frame.iloc[np.repeat(rows, len(reference))].reset_index(drop=True)
        altered[name] = np.tile(reference[name], len(rows))
        means = np.asarray(model(altered)).reshape(len(rows), -1).mean(axis=1)
        effects[name] = np.asarray(model(frame.iloc[rows])) - means
    return pd.DataFrame(effects, index=rows).stack().rename("truth")


def beside(lines, truth):
    return lines.join(truth, on=["row", "feature"])


def awkward_case(seed):
    """Heavy tails, a common value, gaps and many levels, under steps, bends and a product."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "tail": rng.lognormal(0, 1, 400),
            "gain": np.where(rng.random(400) < 0.8, 0, rng.exponential(3, 400)),
            "gaps": np.where(rng.random(400) < 0.1, np.nan, rng.normal(size=400)),
            "town": [f"t{number}" for number in rng.zipf(1.3, 400) % 150],
            "unused": rng.normal(size=400),
        }
    )
    a, b, c, d = rng.normal(size=4)

    def model(x):
        town = x["town"].str[1:].astype(int) % 3 == 1
        margin = (
            a * np.log1p(x["tail"].abs()) + b * (x["gain"] > 2) + c * np.tanh(x["gaps"].fillna(2))
        )
        return np.tanh(margin + d * town * np.sqrt(x["tail"].abs()) / 2)

    return model, frame


@pytest.mark.parametrize("seed", range(6))
def test_reasons_and_quoted_weights_are_true(seed):
    model, frame = awkward_case(seed)
    results = reasoned(model, frame, rows=40, discretize=seed % 2 == 0, seed=seed)
    truth = true_effects(model, frame, results.rows["row"].to_numpy())
    reasons = beside(results.reasons, truth)
    assert results.rates.reasoned.share >= 0.9
    assert (reasons["effect"] * reasons["truth"] > 0).all()
    assert ((reasons["effect"] / reasons["truth"] - 1).abs() < 0.2).mean() >= 0.9
    assert "unused" not in set(reasons["feature"])
    assert (reasons["prediction"] - reasons["effect"]).tolist() == pytest.approx(
        reasons["otherwise"].tolist(), abs=1e-6
    )
    for _, own in reasons.groupby("row"):
        assert own["rank"].tolist() == list(range(1, len(own) + 1))
        assert own["effect"].abs().is_monotonic_decreasing

    quoted = beside(results.weights.query("status != 'none'"), truth)
    assert (quoted["contribution"] * quoted["truth"] > 0).all()
    assert set(quoted["direct_test"]) <= {"agrees"} and "opposite" not in set(quoted["agreement"])
    assert quoted.query("status == 'size'").eval("contribution / truth").between(0.45, 2.2).all()


def test_a_linear_models_effects_and_direct_tests_have_their_closed_forms():
    frame, slopes = normal_table(2000, 3), np.array([3, -2, 0.5])
    rules, lines = (reasoned(lambda x: x @ slopes, frame, discretize=own) for own in (True, False))
    rows = rules.rows["row"]
    exact = ((frame - frame.mean()) * slopes).loc[rows].to_numpy()
    assert grid(rules, "effect", list(frame)) == pytest.approx(exact, abs=0.01)

    quartile = pd.qcut(frame["a"], 4, labels=False)
    outside = np.array([frame["a"][quartile != own].mean() for own in range(4)])
    step = 3 * (frame["a"] - outside[quartile])[rows].to_numpy()
    assert grid(rules, "direct_effect", ["a"])[:, 0] == pytest.approx(step, abs=0.01)
    per_deviation = np.tile(slopes * frame.std(ddof=0), (len(rows), 1))
    assert grid(lines, "direct_effect", list(frame)) == pytest.approx(per_deviation, rel=1e-4)


@pytest.fixture(scope="module")
def segment():
    """The sign of b reverses in a tenth of the rows, which LIME's average over all rows hides."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 2, (600, 3)), columns=list("abc"))
    frame["rare"] = (rng.random(600) < 0.1) * 1
    return lambda x: 4 * x["a"] + 2.5 * x["c"] + x["b"] * (1 - 2 * x["rare"]), frame


@pytest.mark.parametrize("options", [{}, {"shap_rows": 0}, {"shap_rows": 5}, {"quick": False}])
def test_a_sign_that_reverses_in_a_segment_is_never_quoted_wrongly(segment, options):
    model, frame = segment
    results = reasoned(model, frame, rows=200, **options)
    true = (1 - 2 * frame["rare"]) * (2 * frame["b"] - 1)
    weights = results.weights.query("feature == 'b'").set_index("row")
    wrong = np.sign(weights["mean"]) != true[weights.index]
    assert wrong.sum() > 10 and (weights["status"] != "none").sum() > 100
    assert set(weights.loc[wrong, "status"]) == {"none"}
    reasons = results.reasons.query("feature == 'b'").set_index("row")
    assert (np.sign(reasons["effect"]) == true[reasons.index]).all()
    assert ((reasons["lime"] == "opposite") == wrong[reasons.index]).all()


def test_reasons_depend_on_neither_shap_nor_the_seed():
    model, frame = awkward_case(0)
    every, none = (
        reasoned(model, frame, rows="all", samples=50, shap_rows=rows, seed=seed).reasons
        for rows, seed in ((5, 1), (0, 2))
    )
    compared = ["shap", "shap_error", "lime"]
    assert len(every) > len(frame)
    assert every.drop(columns=compared).equals(none.drop(columns=compared))


def test_a_weight_that_does_next_to_nothing_for_its_row_has_no_status():
    """LIME's rule for a common level claims the whole step to the rare one."""
    frame = normal_table(1000, 1).assign(rare=np.arange(1000) < 12)
    results = reasoned(lambda x: x["a"] + 3.0 * x["rare"], frame, samples=5000)
    rows = results.rows["row"]
    usual = rows[~frame["rare"][rows].to_numpy() & (frame["a"][rows].abs() > 0.8).to_numpy()]
    weights = results.weights[results.weights["row"].isin(usual)].set_index("feature")
    assert (weights["mean"]["rare"] < -2).all() and (weights["effect"]["rare"].abs() < 0.05).all()
    assert set(weights["status"]["rare"]) == {"none"} and "none" not in set(weights["status"]["a"])
    assert set(weights["test"]["rare"]) == {"overstated"} and set(weights["test"]["a"]) == {"real"}


@pytest.mark.parametrize("small", [0, 0.02])
def test_redundant_causes_are_named_together(small):
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (400, 3)), columns=list("abc"))
    results = reasoned(lambda x: (x["a"] | x["b"]) + small * x["c"], frame)
    rows = results.rows.set_index("row")
    both = (frame["a"] & frame["b"])[rows.index] == 1
    assert set(rows.loc[both, "basis"]) == {"tested" if small else "joint"}
    assert set(results.reasons["feature"][results.reasons["row"].isin(rows.index[both])]) <= {"c"}
    neither = 1 - (frame["a"] | frame["b"]).mean()
    assert rows.loc[both, "joint_effect"].tolist() == pytest.approx(
        [neither] * both.sum(), abs=0.03
    )
    assert rows.loc[~both, "joint_effect"].isna().all()


def test_pure_noise_has_no_reasons():
    def noise(x):
        return pd.util.hash_pandas_object(x, index=False).to_numpy() / 2.0**64

    results = reasoned(noise, normal_table(1000, 6))
    assert (results.rows["basis"] == "none").mean() >= 0.9
    assert results.rates.quotable.share <= 0.1


def test_an_adverse_row_has_only_reasons_that_go_against_it():
    frame = normal_table()
    for side, sign in (("above", 1), ("below", -1)):
        results = reasoned(lambda x: x.sum(axis=1), frame, threshold=0.5, adverse=side, reasons=3)
        rows = results.rows.set_index("row")
        assert (rows["adverse"] == (sign * (rows["prediction"] - 0.5) > 0)).all()
        against = rows["adverse"][results.reasons["row"]].to_numpy()
        assert set(np.sign(results.reasons["effect"][against])) == {sign}
        assert set(np.sign(results.reasons["effect"][~against])) == {-1, 1}
        assert rows["reasons"].max() == 3


def test_near_threshold_compares_with_the_rows_only_just_favoured():
    frame, model = normal_table(1000, 3), lambda x: x["a"] + x["b"] * x["c"]
    options = {"threshold": 1, "adverse": "above", "reference": "near-threshold", "rows": 20}
    results = reasoned(model, frame, **options)
    favoured = model(frame)[model(frame) < 1].sort_values()
    near = frame.loc[favoured.index[-round(0.1 * len(favoured)) :]]
    assert results.subject.reference_rows == len(near)
    assert results.rows["shap_baseline"][0] == pytest.approx(model(near).mean())
    truth = true_effects(model, frame, results.rows["row"].to_numpy(), near)
    reasons = beside(results.reasons, truth)
    assert reasons["effect"].tolist() == pytest.approx(reasons["truth"].tolist(), abs=0.05)


def test_several_classes_are_each_tested_on_their_own_output():
    frame = normal_table(300, 3)
    labels = np.digitize(frame["a"] + frame["b"] * frame["c"], [-0.5, 0.5])
    model = GradientBoostingClassifier(n_estimators=15, random_state=0).fit(frame, labels)
    results = reasoned(model, frame, rows=15)
    assert results.rows["explained"].nunique() == 3
    for name, rows in results.rows.groupby("explained")["row"]:
        output = lambda x, at=int(name): model.predict_proba(x)[:, at]  # noqa: E731
        reasons = beside(results.reasons, true_effects(output, frame, rows.to_numpy())).dropna()
        assert reasons["effect"].tolist() == pytest.approx(reasons["truth"].tolist(), abs=0.02)


def test_a_words_effect_is_that_of_removing_it():
    frame = pd.DataFrame({"text": ["a great little phone", "a poor phone"]})
    results = limereport.analyze(likes_great, frame, text="text", samples=200)
    assert results.reasons[["row", "feature", "lime"]].to_numpy().tolist() == [
        [0, "great", "found"]
    ]
    assert results.reasons["effect"][0] == pytest.approx(0.8)


def test_a_regions_effect_is_that_of_greying_it(tmp_path):
    path = save_table(tmp_path, [scene(0, True), scene(1, False)])
    results = limereport.analyze(sees_patch, path, image="file", samples=100, runs=3, quick=True)
    first = results.reasons.query("row == 0").iloc[0]
    grey = scene(0, True)
    grey[:16, :16] = 128
    assert first["example_output"] == pytest.approx(sees_patch(grey[None])[0, 1], abs=0.03)


def test_a_wave_is_not_taken_for_noise():
    frame = normal_table(1000, 2)
    results = reasoned(lambda x: np.sin(2.5 * x["a"]) + 0.02 * x["b"], frame)
    rows = results.rows["row"][
        np.abs(np.sin(2.5 * frame["a"][results.rows["row"]])).to_numpy() > 0.3
    ]
    first = results.reasons.query("rank == 1").set_index("row")["feature"]
    assert (first.reindex(rows) == "a").mean() > 0.95
