"""Inputs on which stock lime is wrong or crashes, each with the right answer."""

import numpy as np
import pandas as pd
import pytest
from engine.engine_kit import analyze, analyze_and_record, grid, line, normal_table
from sklearn.linear_model import LinearRegression, LogisticRegression

both_engines = pytest.mark.parametrize("engine", ["batched", "lime"])


def with_column(values):
    return normal_table(len(values), 2).assign(x=values)


@both_engines
@pytest.mark.parametrize("values", [[1] * 340 + [2] * 60, [1.5] * 200 + [*np.linspace(2, 3, 200)]])
def test_ties_at_a_nonzero_minimum_keep_their_value(engine, values):
    seen = set()

    def model(frame):
        seen.add(frame["x"].min())
        return 1.0 * (frame["x"] == values[0])

    results = analyze(model, with_column(values), rows=0, row=0, samples=2000, engine=engine)
    assert min(seen) == values[0]
    assert line(results, 0, "x")["mean"] == pytest.approx(1, abs=0.02)
    assert line(results, 0, "x")["rule"] == f"x = {values[0]}"


def test_a_constant_is_held_fixed_and_never_shown():
    frame = with_column([7.5] * 400)
    results, drawn = analyze_and_record(lambda x: x["a"] * x["x"], frame, shap_rows=2)
    assert set(pd.concat(drawn)["x"]) == {7.5}
    assert "x" not in set(results.weights["feature"])


@pytest.mark.parametrize("discretize", [True, False])
@pytest.mark.parametrize("dtype", ["int64", "uint8", "float64"])
def test_whole_numbers_stay_whole_in_their_dtype(dtype, discretize):
    frame = with_column(np.random.default_rng(0).poisson(3, 400).astype(dtype))
    _, drawn = analyze_and_record(lambda x: x["a"] + x["x"], frame, discretize=discretize)
    column = pd.concat(drawn)["x"]
    assert column.dtype == dtype
    assert (column % 1 == 0).all()
    assert column.mean() == pytest.approx(frame["x"].mean(), abs=0.25)


@both_engines
def test_missing_values_have_a_bin_of_their_own(engine):
    frame = with_column([np.nan] * 80 + [*np.linspace(0, 1, 320)])

    def model(x):
        return 1.0 * x["x"].isna()

    results, drawn = analyze_and_record(model, frame, rows=0, row=0, samples=3000, engine=engine)
    assert line(results, 0, "x")["rule"] == "x is missing"
    assert line(results, 0, "x")["mean"] == pytest.approx(1, abs=0.02)
    assert pd.concat(drawn)["x"].isna().mean() == pytest.approx(0.2, abs=0.02)


def test_a_dominant_value_leaves_quantiles_of_the_rest():
    frame = with_column([0] * 360 + list(range(100, 4100, 100)))
    weights = analyze(lambda x: 1.0 * x["x"], frame, rows="all").weights
    assert set(weights.loc[weights["feature"] == "x", "rule"]) == {
        "x = 0",
        "0 < x ≤ 1000",
        "1000 < x ≤ 2000",
        "2000 < x ≤ 3000",
        "x > 3000",
    }


@both_engines
@pytest.mark.parametrize("discretize", [True, False])
@pytest.mark.parametrize("factor", [0.004, 1e-30, 1e12])
def test_rescaling_a_column_changes_no_weight_and_no_pick(engine, discretize, factor):
    frame = with_column(np.random.default_rng(3).uniform(size=400))
    options = {"discretize": discretize, "engine": engine, "rows": 40 if engine == "batched" else 3}
    plain = analyze(lambda x: x["a"] + 4 * x["x"], frame, **options)
    scaled = analyze(
        lambda x: x["a"] + 4 * x["x"] / factor, frame.assign(x=frame["x"] * factor), **options
    )
    assert grid(scaled, "mean", list(frame)) == pytest.approx(
        grid(plain, "mean", list(frame)), abs=1e-5
    )
    assert scaled.featured_rows == plain.featured_rows
    assert scaled.weights["rule"].nunique() == plain.weights["rule"].nunique()


@both_engines
def test_the_model_gets_its_own_names_dtypes_and_levels(engine):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "job": rng.choice(["cook", "pilot"], 200),
            "owner": rng.random(200) < 0.5,
            "size": pd.Categorical(rng.choice(["S", "L"], 200), ["S", "M", "L"], ordered=True),
            "rate": rng.choice([0.25, 0.75], 200),
        }
    )
    frame.loc[0] = ["cook", True, "L", 0.75]

    def model(x):
        assert x.dtypes.to_dict() == frame.dtypes.to_dict()
        assert all(set(x[name]) <= set(frame[name]) for name in frame)
        return 4.0 * (x["job"] == "cook") + 3 * x["owner"] + 2 * (x["size"] == "L") + 2 * x["rate"]

    weights = analyze(model, frame, rows=0, row=0, categorical="rate", engine=engine).weights
    assert weights["rule"].tolist() == ["job = cook", "owner = True", "size = L", "rate = 0.75"]
    assert weights["mean"].tolist() == pytest.approx([4, 3, 2, 1], rel=0.02)


def test_one_hot_columns_are_one_feature():
    jobs = np.random.default_rng(0).choice(["clerk", "cook", "pilot"], 300)
    frame = pd.get_dummies(with_column(jobs).rename(columns={"x": "job"}), dtype=int)
    results, drawn = analyze_and_record(lambda x: x["a"] + x["job_cook"], frame)
    assert (pd.concat(drawn).filter(like="job_").sum(axis=1) == 1).all()
    assert set(results.weights["feature"]) == {"a", "b", "job"}


@both_engines
def test_regression_weights_have_the_true_sign(engine):
    frame = normal_table()
    model = LinearRegression().fit(frame, 3 * frame["a"] - 3 * frame["b"])
    row = int(frame[["a", "b"]].min(axis=1).idxmax())
    results = analyze(model, frame, rows=0, row=row, engine=engine)
    assert line(results, row, "a")["mean"] > 4
    assert line(results, row, "b")["mean"] < -4


def test_each_class_has_its_own_name_weights_and_score():
    frame = normal_table(columns=3)
    labels = np.array(["oak", "elm", "ash"])[frame.to_numpy().argmax(axis=1)]
    model = LogisticRegression().fit(frame, labels)
    by_row = analyze(model, frame, rows=12, discretize=False).rows.set_index("row")
    assert by_row["explained"].tolist() == model.predict(frame.loc[by_row.index]).tolist()

    for label, cause in {"oak": "a", "elm": "b", "ash": "c"}.items():
        stated = analyze(model, frame, rows=12, discretize=False, class_=label)
        assert (grid(stated, "mean", list(frame)).argmax(axis=1) == "abc".index(cause)).all()
        same = by_row["explained"] == label
        fidelity = stated.rows.set_index("row")["fidelity"]
        assert same.any()
        assert (np.isclose(fidelity, by_row["fidelity"], atol=1e-6) == same).all()


def test_the_strongest_slope_is_kept_for_a_row_at_its_mean():
    frame = normal_table()
    frame.loc[0] = [frame["a"][1:].mean(), 1, 1, 1]
    options = {"discretize": False, "selection": "highest_weights", "top": 2}
    results = analyze(lambda x: x.to_numpy() @ [10, 1, 0.5, 0.2], frame, rows=0, row=0, **options)
    assert results.weights.query("selected_share > 0")["feature"].tolist() == ["a", "b"]
    assert results.rows["fidelity"][0] > 0.99


def test_picks_are_real_row_numbers_and_repeatable():
    frame = normal_table()
    first, again = (analyze(lambda x: x["a"] + x["b"], frame, rows=30) for _ in range(2))
    assert first.pick == again.pick
    for picked in first.pick.rows:
        assert float(line(first, picked.row, "a")["value"]) == pytest.approx(frame["a"][picked.row])


@both_engines
def test_each_run_and_each_seed_draws_afresh(engine):
    def weights(seed):
        options = {"rows": 0, "row": 0, "seed": seed, "engine": engine}
        return analyze(lambda x: x["a"] + x["b"], normal_table(), **options).weights

    assert (weights(0)["std"] > 1e-4).all()
    assert weights(0).equals(weights(0))
    assert not set(weights(0)["mean"]) & set(weights(1)["mean"])
