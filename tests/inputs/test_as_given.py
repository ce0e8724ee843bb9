"""A real row reaches the model exactly as it was given, or the run is refused with the cause."""

import json
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

ROWS = 60
LONG = 2**60
CODES = [
    ["01234", "02116", "30210"],
    ["91234", "92116", "30210"],
    ["1.10", "1.1", "1.20"],
    ["true", "false"],
    ["TRUE", "FALSE"],
    ["2024-1-2", "2024-11-20", "2024-3-4"],
    ["1e3", "2e3", "5"],
    ["+1", "+44", "+49"],
    [str(LONG + 1), str(LONG + 2), str(LONG + 3)],
]
WORDS = [["NA", "EU", "None"], [" a", " b", "a"], ["Zürich", "a, b", 'say "x"']]


def predictions(prepared):
    return prepared.predict(prepared.data)[:, -1]


def kinds(prepared):
    return [doubt.kind for doubt in prepared.doubts]


def column_file(write, cells, name="data.csv"):
    return write("x,c\n" + "".join(f"{i + 0.5},{c}\n" for i, c in enumerate(cells)), name)


@pytest.mark.parametrize("options", [{}, {"categorical": "c"}])
@pytest.mark.parametrize("levels", CODES, ids=lambda levels: levels[0])
def test_a_function_that_compares_text_gets_text(levels, options, read, write):
    prepared = read(
        lambda f: f.x + 10 * (f.c.astype(object) == levels[1]),
        column_file(write, levels),
        **options,
    )
    assert list(predictions(prepared)) == [0.5, 11.5, 2.5][: len(levels)]
    assert not prepared.doubts


@pytest.mark.parametrize("options", [{}, {"categorical": "c"}])
@pytest.mark.parametrize(
    ("cells", "wanted"),
    [(["01", "02", "3"], 2), (["1.20", "1.10", "3"], 1.1), (["false", "true", "false"], True)],
)
def test_a_function_that_compares_values_gets_values(cells, wanted, options, read, write):
    prepared = read(lambda f: f.x + 10 * (f.c == wanted), column_file(write, cells), **options)
    assert list(predictions(prepared)) == [0.5, 11.5, 2.5]


def test_a_rare_code_far_down_is_asked_about(read, write):
    cells = ["11", "12"] * 400
    cells[601] = "007"
    prepared = read(lambda f: f.x + 1000 * (f.c == "007"), column_file(write, cells))
    assert predictions(prepared)[601] == 1601.5
    assert prepared.features[1].levels == ("007", "11", "12")


def test_several_columns_that_raise_unless_they_are_text(read, write):
    path = write("a,n,b\n" + "".join(f"{10 + i},{i},{200 + 50 * i}\n" for i in range(12)))
    prepared = read(lambda f: f.a.str[1].astype(int) + f.n % 5 + f.b.str[0].astype(int), path)
    assert list(predictions(prepared)[:3]) == [2, 4, 7]


def test_a_rule_that_needs_two_codes_at_once(read, write):
    path = write("a,b,idle,x\n11,21,5,1\n11,22,6,2\n12,21,7,3\n12,22,8,4\n")
    prepared = read(lambda f: f.x + 10 * ((f.a == "11") & (f.b == "22")), path)
    assert list(predictions(prepared)) == [1, 12, 3, 4]
    assert [f.kind for f in prepared.features] == ["category", "category", "whole", "whole"]


@pytest.mark.parametrize(
    "levels", [["01", "02", "03"], [" a", " b", " c"], ["'a a'", "'b b'", "c"]]
)
@pytest.mark.parametrize("seed", range(2))
def test_a_hidden_tree_reaches_a_column_only_through_others(levels, seed, read, write):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.choice(levels, (300, 5)), columns=list("vwxyz"))
    # The last column decides whether the one before it matters, and so on.
    target = (frame.iloc[:, ::-1] == levels[seed]).cumprod(axis=1).sum(axis=1)
    model = make_pipeline(
        OneHotEncoder(handle_unknown="ignore"), DecisionTreeRegressor(random_state=0)
    )
    model.fit(frame, target)
    prepared = read(lambda f: model.predict(f.astype(str)), write(frame.to_csv(index=False)))
    assert_allclose(predictions(prepared), model.predict(frame))


def test_an_answer_that_settles_nothing_is_refused_with_the_option(read, refusal, write):
    def first_digit(frame):
        return frame.x + frame.c.astype(str).str[0].astype(int)

    path = column_file(write, ["012", "034", "567"])
    assert "--categorical 'c'" in refusal(first_digit, path)
    prepared = read(first_digit, path, categorical="c")
    assert (list(predictions(prepared)), kinds(prepared)) == ([0.5, 1.5, 7.5], ["as-written"])


def test_a_model_that_reads_the_digits_of_a_version(read, refusal, write):
    def minor(frame):
        return frame.c.astype(str).str[2:].astype(int)

    path = column_file(write, ["1.10", "2.3", "2.20"])
    assert "--categorical 'c'" in refusal(minor, path)
    assert list(predictions(read(minor, path, categorical="c"))) == [10, 3, 20]


def test_a_failure_on_one_number_is_not_hidden_by_passing_text(refusal, write):
    path = column_file(write, [3, 4, 0, 5])
    assert "c=0" in refusal(lambda f: np.where(f.c == 0, np.nan, f.x), path)


def test_a_typed_training_table_says_that_codes_are_text(read, write):
    train = pd.DataFrame({"x": [1.5, 2.5], "c": ["01", "02"]})
    prepared = read(lambda f: f.x + 10 * (f.c == "02"), column_file(write, ["01", "02"]), train)
    assert list(predictions(prepared)) == [0.5, 11.5]


@pytest.mark.parametrize("trained_on", [str, int])
def test_catboost_gets_codes_as_it_was_trained(trained_on, read, write):
    catboost = pytest.importorskip("catboost")
    cells = CODES[0] * 20
    frame = pd.DataFrame({"x": np.arange(ROWS) + 0.5, "c": list(map(trained_on, cells))})
    model = catboost.CatBoostRegressor(15, cat_features=["c"], allow_writing_files=False)
    model.fit(frame, [0, 5, 2] * 20, verbose=0)
    assert_allclose(predictions(read(model, column_file(write, cells))), model.predict(frame))


@pytest.mark.parametrize("gap", [False, True])
@pytest.mark.parametrize("source", ["frame", "csv", "jsonl"])
def test_long_integers(source, gap, read, write):
    cells = [5] * 250 + [LONG + 1, LONG + 2, -LONG - 3, LONG + 1] + [None] * gap
    frame = pd.DataFrame({"x": 1.5, "c": pd.array(cells, "Int64" if gap else "int64")})
    records = "".join(json.dumps({"x": 1.5, "c": cell}) + "\n" for cell in cells)
    data = {"frame": frame, "csv": write(frame.to_csv()), "jsonl": write(records, "data.jsonl")}
    prepared = read(lambda f: (f.c % 10).fillna(-1), data[source])
    assert prepared.decode(prepared.data).c.tolist() == frame.c.tolist()
    assert prepared.features[1].kind == "whole"


def test_integers_beyond_64_bits(read, write):
    cells = [10**25 + 1, 10**25 + 2]
    assert list(predictions(read(lambda f: f.c % 10, column_file(write, cells)))) == [1, 2]


@pytest.fixture
def times():
    return pd.Series(pd.date_range("2024-01-01", periods=30, freq="199h", tz="America/New_York"))


@pytest.mark.parametrize("hour", [lambda c: c.str[11:13].astype(int), lambda c: c.dt.hour])
def test_times_keep_their_offset(hour, times, read, write):
    winter = times[:8]
    prepared = read(lambda f: hour(f.c), column_file(write, winter))
    assert list(predictions(prepared)) == list(winter.dt.hour)
    later = prepared.decode(prepared.data[[3]] + [0, 3600]).c.iloc[0]
    assert str(later) == str(times[3] + pd.Timedelta("1h"))


@pytest.mark.parametrize(
    "hour",
    [
        lambda c: c.str[11:13].astype(int),
        lambda c: c.map(lambda t: int(str(t)[11:13])),
        lambda c: c.map(lambda t: t.hour),
        lambda c: c.dt.tz_convert("America/New_York").dt.hour,
    ],
)
def test_times_keep_their_offsets_across_daylight_saving(hour, times, read, write):
    prepared = read(lambda f: hour(f.c), column_file(write, times))
    assert list(predictions(prepared)) == list(times.dt.hour)
    # A made-up time takes the commonest offset, which here is that of summer.
    later = prepared.decode(prepared.data[[3]] + [0, 3600]).c.iloc[0]
    assert str(later) == str((times[3] + pd.Timedelta("1h")).tz_convert("-04:00"))

    winter, summer = column_file(write, times[:8], "a.csv"), column_file(write, times[20:], "b.csv")
    prepared = read(lambda f: hour(f.c), winter, summer)
    assert list(predictions(prepared)) == list(times[:8].dt.hour)
    assert list(prepared.predict(prepared.train)[:, 0]) == list(times[20:].dt.hour)


def test_times_with_several_offsets_keep_the_day_first(times, read, write):
    path = column_file(write, [*times.dt.strftime("%d/%m/%Y %H:%M%z"), ""])
    prepared = read(lambda f: f.c.map(lambda t: t.month, na_action="ignore").fillna(0), path)
    assert list(predictions(prepared)) == [*times.dt.month, 0]


def test_a_zone_that_the_file_has_lost_is_refused(times, refusal, write):
    assert "depends on the time zone" in refusal(lambda f: f.c.dt.hour, column_file(write, times))
    assert "only some" in refusal(np.ravel, column_file(write, [*times[:3], "2024-05-01 10:00:00"]))
    frame = pd.DataFrame({"c": times})
    assert "two time zones" in refusal(np.ravel, frame, frame.assign(c=times.dt.tz_convert("UTC")))


def test_a_named_zone_and_times_as_categories_are_passed_unchanged(times, read, write):
    for prepared in (
        read(lambda f: f.c.dt.hour, pd.DataFrame({"c": times})),
        read(lambda f: f.c.str[11:13].astype(int), column_file(write, times), categorical="c"),
    ):
        assert list(predictions(prepared)) == list(times.dt.hour)


@pytest.mark.parametrize(
    "cells",
    [
        pd.to_datetime([1_700_000_000 * 10**9 + i for i in (1, 2, 7)]),
        ["2024-01-02T03:04:05.5Z", "2024-01-02T03:04:05Z", "2024-01-02T04:04:05Z"],
        ["2024-01-02T03:04:05.5Z", "2024-01-02T03:04:05Z", "2024-01-02T04:04:05+01:00"],
        pd.Series([pd.Timestamp(f"2024-01-02 0{h}:00+0{h // 2}:00") for h in (3, 4, 5)]),
        ["1/2/2024", "1/20/2024", None],
        pd.Series([datetime(2024, 1, 2, 3), datetime(1960, 1, 2, 3, 4, 5, 6), None], dtype=object),
        pd.Series([pd.Timestamp(f"2024-01-02 0{h}:00+02:00") for h in (3, 4, 9)], dtype=object),
        pd.Series(["a", None, "b"], dtype=object),
    ],
)
def test_a_frames_cells_are_passed_unchanged(cells, read):
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5], "c": cells})
    prepared = read(lambda f: f.x, frame)
    assert list(map(repr, prepared.decode(prepared.data).c)) == list(map(repr, frame.c))


@pytest.mark.parametrize("month", [lambda c: c.dt.month, lambda c: pd.to_datetime(c).dt.month])
def test_serial_numbers_are_dates_to_a_model_of_dates(month, read, write):
    data, train = (
        column_file(write, [45292, 45352, 45657]),
        column_file(write, [45400, ""], "t.csv"),
    )
    prepared = read(lambda f: f.x + month(f.c).fillna(0), data, train)
    assert (list(predictions(prepared)), kinds(prepared)) == ([1.5, 4.5, 14.5], ["serial-dates"])
    assert list(prepared.predict(prepared.train)[:, 0]) == [4.5, 1.5]


@pytest.mark.parametrize(
    "use", [lambda f: f.c / 2, lambda f: f.x, lambda f: f.to_numpy(float)[:, 1]]
)
def test_salaries_are_not_dates(use, read, write):
    prepared = read(use, column_file(write, [45292, 45352, 45657]))
    assert (prepared.features[1].kind, kinds(prepared)) == ("whole", [])


def awkward_table(rng):
    """Draw a table with two columns of text, two of numbers, and a target that needs them all."""
    choices = [*CODES, *WORDS]
    frame, target = pd.DataFrame(), np.zeros(ROWS)
    for name in ("code", "kind of thing"):
        levels = choices[rng.integers(len(choices))]
        drawn = rng.permutation(ROWS) % len(levels)
        frame[name] = pd.Series(np.array(levels, object)[drawn], dtype=object)
        target += rng.permutation([0, 2, 5])[drawn]
    frame["Income ($)"] = (rng.lognormal(size=ROWS) * 1000).round(rng.choice([0, 2, 9]))
    frame["count"] = rng.integers(0, rng.choice([2, 9, 10**6]), ROWS)
    target += np.log(frame["Income ($)"]) + frame["count"] / frame["count"].max()
    frame.loc[rng.random(ROWS) < rng.choice([0, 0.1]), "Income ($)"] = np.nan
    return frame, target


def fit(library, frame, target):
    """Return a fitted model, and its own outputs on the frame."""
    words, numbers = ["code", "kind of thing"], ["Income ($)", "count"]
    filled = make_pipeline(SimpleImputer(), StandardScaler())
    native = frame.astype(dict.fromkeys(words, "category"))
    if library == "function":
        effects = [target.groupby(frame[name]).mean().to_dict() for name in words]

        def function(rows):
            pairs = zip(words, effects, strict=True)
            total = sum(rows[name].astype(object).map(known).fillna(0) for name, known in pairs)
            return total + rows["Income ($)"].fillna(0) / 1000 + rows["count"] % 7

        return function, function(frame)
    if library == "one-hot":
        encoder = OneHotEncoder(handle_unknown="ignore")
        model = make_pipeline(make_column_transformer((encoder, words), (filled, numbers)), Ridge())
    elif library == "histogram":
        model, frame = HistGradientBoostingRegressor(max_iter=8, min_samples_leaf=3), native
    elif library == "category_encoders":
        model = make_pipeline(pytest.importorskip(library).TargetEncoder(), filled, Ridge())
    elif library == "feature_engine":
        encoder = pytest.importorskip("feature_engine.encoding").MeanEncoder(words, unseen="encode")
        model = make_pipeline(encoder, filled, LinearRegression())
    elif library == "statsmodels":
        formula = "y ~ code + Q('kind of thing') + count"
        ols = pytest.importorskip("statsmodels.formula.api").ols
        results = ols(formula, frame.assign(y=target)).fit()
        return results, results.predict(frame)
    elif library == "lightgbm":
        options = {"min_child_samples": 3, "min_data_per_group": 3, "verbose": -1}
        model, frame = pytest.importorskip(library).LGBMRegressor(n_estimators=8, **options), native
    elif library == "xgboost":
        kind = pytest.importorskip(library).XGBRegressor
        model, frame = kind(n_estimators=8, enable_categorical=True), native
    else:
        kind = pytest.importorskip(library).CatBoostRegressor
        model = kind(10, cat_features=words, verbose=0, allow_writing_files=False, thread_count=1)
    return model.fit(frame, target), model.predict(frame)


LIBRARIES = [
    "function",
    "one-hot",
    "histogram",
    "category_encoders",
    "feature_engine",
    "statsmodels",
    "lightgbm",
    "xgboost",
    "catboost",
]


@pytest.mark.parametrize("seed", range(3 * len(LIBRARIES)))
def test_random_tables_give_the_models_own_predictions(seed, read, tmp_path):
    pytest.importorskip("openpyxl")
    pytest.importorskip("pyarrow")
    rng = np.random.default_rng(seed)
    frame, target = awkward_table(rng)
    model, own = fit(LIBRARIES[seed % len(LIBRARIES)], frame, target)
    saved = frame[rng.permutation(frame.columns)]
    index = bool(rng.integers(2))
    saved.to_csv(tmp_path / "data.csv", sep=rng.choice([",", ";", "\t"]), index=index)
    saved.to_excel(tmp_path / "data.xlsx", index=index)
    saved.to_parquet(tmp_path / "data.parquet")
    for path in sorted(tmp_path.iterdir()):
        prepared = read(model, path)
        assert_allclose(predictions(prepared), own, rtol=1e-6, err_msg=path.name)
