"""Properties that hold on any table, tried on seeded random ones."""

import operator
import re

import numpy as np
import pandas as pd
import pytest
from engine.engine_kit import analyze, analyze_and_record, grid, normal_table

import limereport
from limereport.encoding.prepared import Feature
from limereport.results.results import TABLES
from limereport.results.store import to_json
from limereport.spaces.bins import bin_rules, fit_bins


def some(rng, values, *replacements):
    """The values, a few of them replaced."""
    return np.where(rng.random(len(values)) < 0.25, rng.choice(replacements, len(values)), values)


NUMBERS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "gaps": lambda rng, n: some(rng, rng.normal(size=n), np.nan),
    "infinite": lambda rng, n: some(rng, rng.normal(size=n), np.inf, -np.inf, np.nan),
    "counts": lambda rng, n: rng.poisson(4, n),
    "negative": lambda rng, n: rng.integers(-9, 3, n),
    "gappy_counts": lambda rng, n: some(rng, rng.poisson(9, n), np.nan),
    "tiny": lambda rng, n: rng.random(n) * 1e-200,
    "huge": lambda rng, n: rng.normal(size=n) * 1e200,
    "thousands": lambda rng, n: rng.normal(12345, 40, n),
    "offset": lambda rng, n: 1e9 + rng.random(n) * 1e-3,
    "single": lambda rng, n: rng.normal(size=n).astype(np.float32),
    "never": lambda rng, n: np.where(rng.random(n) < 0.85, -1, rng.integers(100, 200, n)),
    "mostly": lambda rng, n: np.where(rng.random(n) < 0.85, 1 / 3, rng.random(n)),
    "ties": lambda rng, n: rng.choice([0.1, 0.1 + 0.2, 0.3, 2.5], n),
}
OTHERS = {
    "dates": lambda rng, n: pd.to_datetime(rng.integers(-900, 20000, n), unit="D"),
    "words": lambda rng, n: rng.choice(["cook", "pilot", "vet", None], n),
    "flags": lambda rng, n: rng.random(n) < 0.3,
}
COMPARISONS = {"<": operator.lt, "≤": operator.le, ">": operator.gt, "=": operator.eq}


def holds(rule, name, value):
    """Whether a printed rule is true of a value, as a reader would take it."""
    if rule.endswith("missing"):
        return pd.isna(value) != rule.endswith("not missing")
    if isinstance(value, str | bool | np.bool_):
        return rule == f"{name} = {value}"

    def read(word):
        if word == name:
            return value
        if isinstance(value, pd.Timestamp):
            return pd.Timestamp(word)
        return type(value + 0.0)(word.replace("−", "-").replace("∞", "inf"))

    parts = re.split(" ([<≤>=]) ", rule)
    steps = zip(parts[::2], parts[1::2], parts[2::2], strict=False)
    return len(parts) > 1 and all(COMPARISONS[sign](read(a), read(b)) for a, sign, b in steps)


def random_case(seed):
    """Training rows, other rows to explain, and a model that uses every column."""
    rng = np.random.default_rng(seed)
    makers, rows = NUMBERS | OTHERS, rng.choice([10, 40, 300])
    names = rng.choice(list(makers), rng.choice([1, 3, 8]), replace=False).tolist()
    both = pd.DataFrame({name: makers[name](rng, rows + 30) for name in names})
    known = {name: both[name].dropna().sort_values().to_numpy() for name in names}

    def model(x):
        total = np.zeros(len(x))
        for name, ordered in known.items():
            present = x[name].notna().to_numpy()
            total[present] += ordered.searchsorted(x[name][present].to_numpy()) / len(ordered) + 1
        return total**2

    return model, both[rows:].reset_index(drop=True), both[:rows]


@pytest.mark.parametrize("seed", range(25))
def test_rules_are_true_and_perturbations_are_legal(seed):
    model, data, train = random_case(seed)
    options = {"rows": "all", "samples": 200, "bins": ["quartile", "decile"][seed % 2]}
    results, drawn = analyze_and_record(model, data, train=train, **options)
    for own in results.weights.itertuples():
        assert holds(own.rule, own.feature, data[own.feature][own.row]), own.rule

    for name, column in pd.concat(drawn).items():
        real = train[name]
        assert column.dtype == real.dtype
        assert real.hasnans or not column.hasnans
        column, real = column.dropna(), real.dropna()
        if name in ("words", "flags"):
            assert set(column) <= set(real)
            continue
        finite = real if name == "dates" else real[np.isfinite(real)]
        assert (column.between(finite.min(), finite.max()) | column.isin(real)).all()
        if name == "dates":
            assert (column == column.dt.normalize()).all()
        elif "counts" in name:
            assert (column % 1 == 0).all()


@pytest.mark.parametrize("kind", NUMBERS)
@pytest.mark.parametrize("method", ["quartile", "decile", "entropy"])
def test_a_label_is_true_of_its_bin_and_of_no_other(kind, method):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        given = NUMBERS[kind](rng, 60)
        values = given.astype(float)
        train = values[: rng.choice([8, 60])]
        whole = (values[np.isfinite(values)] % 1 == 0).all() and kind != "huge"
        feature = Feature("x", "whole" if whole else "number")
        classes = rng.integers(2, size=len(train)).astype(object) if method == "entropy" else None
        bins = fit_bins(feature, train, method, classes)
        labels = [rule.text for rule in bin_rules(feature, bins, values)]
        located = bins.locate(values)
        for value, own in zip(given, located, strict=True):
            assert holds(labels[own], "x", value), (labels[own], value)
            others = set(located[np.isfinite(values)]) - {own} if np.isfinite(value) else ()
            assert not any(holds(labels[other], "x", value) for other in others), (labels, value)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([12000, 12345.2, 12345.4, 13000, 14000], "12345.2 < x ≤ 12345.4"),
        ([1, 2, 3.00001, 3.00002, 5], "3.00001 < x ≤ 3.00002"),
        (np.float32([0.1, 0.2, 0.3, 0.4, 0.5]), "0.2 < x ≤ 0.3"),
    ],
)
def test_edges_get_the_digits_that_they_need(values, expected):
    train, feature = np.array(values, float), Feature("x", "number")
    between = np.convolve(train, [0.5, 0.5], "valid")
    bins = fit_bins(feature, train, "quartile", None)
    assert expected in [rule.text for rule in bin_rules(feature, bins, np.append(train, between))]


def test_nothing_is_drawn_between_a_code_for_never_and_the_real_values():
    frame = normal_table(columns=1).assign(days=NUMBERS["never"](np.random.default_rng(0), 400))
    _, drawn = analyze_and_record(lambda x: x["a"] + x["days"], frame)
    days = pd.concat(drawn)["days"]
    assert ((days == -1) | (days >= 100)).all()
    assert (days == -1).mean() == pytest.approx((frame["days"] == -1).mean(), abs=0.03)


VARIANTS = [
    {"selection": "lasso_path", "top": 2},
    {"discretize": False, "top": 2},
    {"around_row": True},
    {"engine": "lime"},
    {"engine": "lime", "discretize": False},
    {"kernel_width": 0.05, "selection": "lasso_path"},
    {"kernel_width": 0.05, "selection": "lasso_path", "discretize": False},
    {"kernel_width": 0.05, "selection": "lasso_path", "discretize": False, "engine": "lime"},
    {"kernel_width": 0.05, "top": 2, "discretize": False},
]


@pytest.mark.parametrize("seed", range(27))
def test_numbers_are_finite_add_up_and_survive_storage(seed, tmp_path):
    model, data, train = random_case(100 + seed)
    options = {"rows": 3, "samples": 100, "shap_rows": "all"} | VARIANTS[seed % len(VARIANTS)]
    results = analyze(model, data, train=train, **options)
    rows, weights = results.rows, results.weights

    assert rows["prediction"].tolist() == pytest.approx(model(data.loc[rows["row"]]))
    assert np.isfinite(weights[["mean", "std", "contribution", "shap", "shap_error"]]).all(
        axis=None
    )
    assert rows.query("verdict != 'no_signal'")["fidelity"].between(-1e-6, 1).all()
    assert grid(results, "shap", list(data)).sum(axis=1) == pytest.approx(
        (rows["prediction"] - rows["shap_baseline"]).to_numpy(), abs=1e-4
    )

    (tmp_path / "results.json").write_bytes(to_json(results))
    loaded = limereport.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.rows, rows, check_exact=True)
    pd.testing.assert_frame_equal(loaded.weights, weights, check_exact=True)
    pd.testing.assert_frame_equal(loaded.reasons, results.reasons, check_exact=True)
    tables = set(TABLES)
    assert loaded.model_dump(exclude=tables) == results.model_dump(exclude=tables)


@pytest.mark.parametrize("mode", [{"discretize": False}, {"around_row": True}])
@pytest.mark.parametrize("distance", [1e3, 1e7, 1e25])
def test_a_far_outlier_is_right_or_not_quoted(mode, distance):
    train = normal_table(columns=2)
    data = train[:2].assign(a=[0, distance])
    results = analyze(lambda x: np.tanh(x["a"]) + x["b"], data, train=train, **mode)
    assert np.isfinite(results.weights["mean"]).all()
    assert results.rows["verdict"][0] == "reliable"
    quoted = results.weights.query("row == 1 and status != 'none'")
    assert quoted["feature"].tolist() == ["b"] * len(quoted)
    assert quoted["mean"].tolist() == pytest.approx([train["b"].std()] * len(quoted), rel=0.02)


@pytest.mark.parametrize(("factor", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e8), (-1, 0)])
@pytest.mark.parametrize("selection", ["forward_selection", "lasso_path"])
def test_the_outputs_units_change_no_verdict(factor, offset, selection):
    def model(x):
        return x["a"] + 0.6 * x["b"] + 0.5 * x["c"] * x["d"]

    frame, options = normal_table(), {"rows": 30, "selection": selection, "top": 2}
    plain = analyze(model, frame, **options)
    scaled = analyze(lambda x: model(x) * factor + offset, frame, **options)
    assert grid(scaled, "mean", list(frame)) / factor == pytest.approx(
        grid(plain, "mean", list(frame)), abs=1e-5
    )
    assert scaled.rows["verdict"].equals(plain.rows["verdict"])
