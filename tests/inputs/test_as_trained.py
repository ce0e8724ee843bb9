"""A table reaches the model as its training script read it, whichever library that used."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

pytestmark = pytest.mark.filterwarnings("ignore")

RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "age": RNG.integers(20, 70, 120) * 1.0,
        "job": RNG.choice(["clerk", "chef", "rené", ""], 120),
        "school": RNG.integers(1, 4, 120) * 1.0,
    }
)
PAY = PEOPLE.age / 10 + PEOPLE.school**2 + PEOPLE.job.map({"": 5, "rené": 3}).fillna(0)
SCHOOLS = {1: "none", 2: "college", 3: "doctorate"}


def assert_predicts(prepared, truth):
    """Check the outputs after pickling too, as a stored model must survive that."""
    for copy in (prepared, pickle.loads(pickle.dumps(prepared))):
        assert_allclose(copy.predict(copy.data)[:, -1], truth, rtol=1e-6)


def encoding(column, *before):
    encoder = make_pipeline(*before, OneHotEncoder(handle_unknown="ignore"))
    columns = make_column_transformer((encoder, [column]), ("passthrough", ["age"]))
    return make_pipeline(columns, LinearRegression())


def catboost(*categories):
    options = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return pytest.importorskip("catboost").CatBoostRegressor(5, cat_features=categories, **options)


@pytest.fixture
def sas_file(tmp_path):
    pytest.importorskip("pyreadstat").write_xport(PEOPLE, path := tmp_path / "people.xpt")
    return path


JOBS = {
    "empty": PEOPLE.job,
    "missing": PEOPLE.job.mask(PEOPLE.job == ""),
    "bytes": PEOPLE.job.mask(PEOPLE.job == "").str.encode("utf-8"),
    "empty bytes": PEOPLE.job.str.encode("utf-8"),
}


@pytest.mark.parametrize(
    ("make", "reading"),
    [
        (lambda: encoding("job"), "empty"),
        (lambda: encoding("job"), "missing"),
        (lambda: encoding("job", SimpleImputer(strategy="most_frequent")), "missing"),
        (lambda: encoding("job", SimpleImputer(strategy="most_frequent")), "bytes"),
        (lambda: encoding("job"), "empty bytes"),
        (lambda: catboost("job"), "empty"),
    ],
)
def test_a_model_gets_sas_text_as_it_was_trained_on_it(make, reading, sas_file, read):
    inputs = PEOPLE.assign(job=JOBS[reading])
    model = make().fit(inputs, PAY)
    prepared = read(model, sas_file)
    assert_predicts(prepared, model.predict(inputs))
    assert prepared.doubts == ()
    assert "rené" in prepared.features[1].levels


def pay_if_empty(frame):
    return frame.age + 9 * (frame.job == "") + (frame.job == "chef")


def pay_if_missing(frame):
    return frame.age + 9 * frame.job.isna() + (frame.job == "chef")


def pay_if_bytes(frame):
    return frame.age + 9 * (frame.job == "rené".encode())


@pytest.mark.parametrize(
    ("function", "reading"),
    [(pay_if_empty, "empty"), (pay_if_missing, "missing"), (pay_if_bytes, "bytes")],
)
def test_a_function_shows_how_it_reads_sas_text(function, reading, sas_file, read):
    assert_predicts(read(function, sas_file), function(PEOPLE.assign(job=JOBS[reading])))


@pytest.fixture(params=["sav", "dta"])
def labelled(request, tmp_path):
    """Save a frame for SPSS or Stata, with labels for the codes of some columns."""

    def save(frame, **labels):
        path = tmp_path / f"people.{request.param}"
        if request.param == "dta":
            frame.to_stata(path, write_index=False, value_labels=labels)
        else:
            pytest.importorskip("pyreadstat").write_sav(frame, path, variable_value_labels=labels)
        return path

    return save


@pytest.mark.parametrize(
    ("make", "takes_labels"),
    [
        (LinearRegression, False),
        (lambda: encoding("school"), False),
        (lambda: encoding("school"), True),
        (lambda: catboost("school"), True),
    ],
)
def test_a_model_gets_codes_or_their_labels(make, takes_labels, labelled, read):
    codes = PEOPLE[["age", "school"]]
    inputs = codes.assign(school=codes.school.map(SCHOOLS)) if takes_labels else codes
    model = make().fit(inputs, PAY)
    assert_predicts(read(model, labelled(codes, school=SCHOOLS)), model.predict(inputs))


def test_a_function_shows_whether_it_takes_codes(labelled, read):
    codes = PEOPLE[["age", "school"]]
    path = labelled(codes, school=SCHOOLS, age={69: "69 or more"})
    for doctorate in (3, "doctorate"):
        prepared = read(lambda frame, level=doctorate: frame.age * (frame.school == level), path)
        assert_allclose(prepared.predict(prepared.data)[:, 0], codes.age * (codes.school == 3))


def test_labels_that_could_pass_for_codes_are_refused(labelled, refusal):
    codes = PEOPLE[["age", "school"]]
    path = labelled(codes, school={1: "9", 2: "16", 3: "21"})
    assert "can be read in two ways" in refusal(LinearRegression().fit(codes, PAY), path)


def test_a_labelled_target_is_read_as_the_model_s_classes_or_values(labelled, read):
    codes = PEOPLE[["age", "school"]]
    path, names = labelled(codes, school=SCHOOLS), codes.school.map(SCHOOLS)
    for classes in (codes.school.astype(int), names):
        model = LogisticRegression().fit(codes[["age"]], classes)
        assert list(read(model, path, target="school").target) == list(classes.astype(str))
    model = LinearRegression().fit(codes[["age"]], codes.school)
    assert list(read(model, path, target="school").target) == list(codes.school)


def polars_columns(frame):
    import polars

    return frame.select(polars.col("age") * 2, polars.col("job").str.len_chars())


def test_a_pipeline_of_polars_expressions_gets_polars_from_any_table(read, tmp_path):
    polars = pytest.importorskip("polars")
    people = PEOPLE[PEOPLE.job != ""]
    frame = polars.from_pandas(people)
    model = make_pipeline(FunctionTransformer(polars_columns), LinearRegression())
    model.fit(frame, PAY[people.index])
    people.to_csv(path := tmp_path / "people.csv", index=False)
    for data in (frame, people, path):
        assert_predicts(read(model, data), model.predict(frame))


def test_a_polars_frame_keeps_its_dtypes(read):
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame(
        {
            "visits": [1, None, 3, 4],
            "size": polars.Series(list("SLML"), dtype=polars.Enum(list("SML"))),
            "day": polars.Series([19000, 19001, 19005, 19009]).cast(polars.Date),
        }
    )

    def spend(table):
        assert table.schema == frame.schema
        return table["visits"].fill_null(9) + table["size"].to_physical() + table["day"].dt.day()

    prepared = read(spend, frame)
    assert_allclose(prepared.predict(prepared.data)[:, 0], spend(frame))


def test_a_pandas_function_may_be_given_a_polars_frame(read):
    frame = pytest.importorskip("polars").from_pandas(PEOPLE)
    assert_predicts(read(pay_if_empty, frame), pay_if_empty(PEOPLE))


def spending(frame):
    return frame["spend"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: pytest.importorskip("xgboost").XGBRegressor(n_estimators=3, n_jobs=1),
        catboost,
        LinearRegression,
        lambda: make_pipeline(FunctionTransformer(spending), LinearRegression()),
    ],
)
def test_columns_with_two_levels(make, read):
    names = pd.MultiIndex.from_tuples([("spend", "jan"), ("spend", "feb"), ("visits", "")])
    inputs = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)), columns=names)
    model = make().fit(inputs, inputs["spend", "feb"])
    prepared = read(model, inputs.assign(pay=PAY), target="pay")
    assert_predicts(prepared, model.predict(inputs))
    assert [feature.name for feature in prepared.features] == ["spend jan", "spend feb", "visits"]
