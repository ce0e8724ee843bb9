"""`--compare`: a user's SHAP values reach the right rows and features, or are refused."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import limereport
from limereport.encoding.matching import prepare
from limereport.errors import LimeReportError, LimeReportWarning
from limereport.execution.workers import Workers
from limereport.external.shap_file import read_shapley
from limereport.options.settings import Settings
from limereport.spaces.choose import open_space

pytestmark = pytest.mark.filterwarnings("error::limereport.errors.LimeReportWarning")

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "age": RNG.normal(size=60),
        "branch": 1.5,
        "debt": RNG.normal(size=60),
        "job": RNG.choice(["cook", "vet"], 60),
    }
)
VARYING = ["age", "debt", "job"]
ROWS = np.arange(1, 60, 2)


def effects(frame):
    return frame.assign(branch=0.0, debt=-2 * frame["debt"], job=1.0 * (frame["job"] == "cook"))


def linear(frame):
    return effects(frame).sum(axis=1)


def logistic(frame):
    return np.column_stack([expit(-linear(frame)), expit(linear(frame))])


SHAP = effects(DATA) - effects(DATA).mean()
LONG = SHAP.rename_axis("row").reset_index().melt("row", var_name="feature")


def read(values, model=linear, rows=ROWS, data=DATA, **options):
    settings = Settings.parse(options)
    prepared = prepare(model, data, settings)
    with open_space(prepared, np.array(rows), settings, Workers(1)) as space:
        return read_shapley(values, space, prepared)


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    "layout",
    [
        SHAP,
        SHAP[["job", "debt", "age"]].rename(columns=str.upper),
        SHAP.set_axis(range(500, 560)),
        SHAP.sample(frac=1, random_state=0).rename_axis("row"),
        LONG.sample(frac=1, random_state=0),
        SHAP.assign(base_value=0.3),
    ],
)
def test_every_layout_gives_the_analysed_rows_values(layout, saved, tmp_path):
    layout.to_csv(tmp_path / "shap.csv")
    found = read(tmp_path / "shap.csv" if saved else layout)
    assert found.rows.tolist() == list(range(30))
    assert found.values == pytest.approx(SHAP.loc[ROWS, VARYING].to_numpy())
    assert np.isnan(found.error).all()
    assert np.isnan(found.baseline).all()


def test_a_features_own_value_is_named_and_not_read():
    with pytest.warns(LimeReportWarning, match="'value', which was not read"):
        found = read(LONG.assign(shap=LONG["value"], value=99))
    assert found.values == pytest.approx(SHAP.loc[ROWS, VARYING].to_numpy())


def test_rows_may_be_named_by_their_ids():
    data = DATA.assign(case=[f"{row:03}" for row in DATA.index])
    found = read(SHAP.assign(case=data["case"])[::-1], data=data, id="case")
    assert found.values == pytest.approx(SHAP.loc[ROWS, VARYING].to_numpy())


def test_a_file_of_some_rows_keeps_those_that_are_analysed():
    found = read(SHAP.loc[[9, 2, 3]].rename_axis("row"))
    assert ROWS[found.rows].tolist() == [3, 9]
    assert found.values == pytest.approx(SHAP.loc[[3, 9], VARYING].to_numpy())


@pytest.mark.parametrize("name", ["row", "feature"])
def test_a_feature_may_be_named_like_a_column_of_the_layout(name):
    found = read(
        SHAP.rename(columns={"age": name}),
        lambda frame: linear(frame.rename(columns={name: "age"})),
        data=DATA.rename(columns={"age": name}),
    )
    assert found.values == pytest.approx(SHAP.loc[ROWS, VARYING].to_numpy())


def test_log_odds_are_accepted_with_a_warning():
    with pytest.warns(LimeReportWarning, match="not their sizes"):
        assert read(SHAP, logistic).values == pytest.approx(SHAP.loc[ROWS, VARYING].to_numpy())


def test_a_feature_without_values_is_unknown_not_zero():
    with pytest.warns(LimeReportWarning, match="lacks values"):
        found = read(SHAP.drop(columns="debt"))
    assert np.isnan(found.values).all(axis=0).tolist() == [False, True, False]


def test_one_rows_values_serve_the_one_analysed_row():
    with pytest.warns(LimeReportWarning, match="could not be checked"):
        found = read(SHAP.loc[[7]], rows=[7])
    assert found.values == pytest.approx(SHAP.loc[[7], VARYING].to_numpy())


def test_the_other_class_is_refused_until_it_is_the_one_explained():
    with pytest.raises(LimeReportError, match="other class"):
        read(-SHAP, logistic)
    with pytest.warns(LimeReportWarning, match="log-odds"):
        assert read(-SHAP, logistic, class_=0).values[0, 0] == -SHAP["age"][1]


def test_one_classs_values_do_not_serve_rows_that_explain_others():
    def model(frame):
        return softmax(effects(frame)[VARYING].to_numpy(), axis=1)

    outputs = model(DATA)
    first, predicted = (
        pd.DataFrame(dict.fromkeys(VARYING, own / 3)) for own in (outputs[:, 0], outputs.max(1))
    )
    assert len(read(predicted, model).rows) == len(read(first, model, class_=0).rows) == 30
    with pytest.raises(LimeReportError, match="--class"):
        read(first, model)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (-SHAP, "other class"),
        (SHAP[::-1].reset_index(drop=True), "belong to other rows"),
        (SHAP[::-1], "is shuffled"),
        (SHAP.assign(row=range(1, 61)), "has the row '60'"),
        (SHAP[:59].assign(row=range(1, 60)), "belong to other rows"),
        (SHAP.assign(row=[0, *range(59)]), "has a line already"),
        (SHAP[:30], r"for 30 row\(s\), and the data has 60"),
        (SHAP[::2].rename_axis("row"), "none of the analysed rows"),
        (SHAP.assign(agee=1.0), "'agee', which"),
        (SHAP.rename(columns={"job": "job_cook"}), "one-hot"),
        (SHAP.rename(columns={"job": "cat__job_cook"}), "one-hot"),
        (SHAP.assign(AGE=1.0), "both stand for 'age'"),
        (SHAP.to_numpy(), "name them as in the data"),
        (DATA, "'job' is '(cook|vet)' on data line 1"),
        (pd.concat([LONG, LONG]), "Keep one class"),
    ],
)
def test_values_that_cannot_be_lined_up_are_refused(values, message):
    with pytest.raises(LimeReportError, match=message):
        read(values)


def test_the_report_uses_the_file_and_records_it(tmp_path):
    path = tmp_path / "mine.csv"
    SHAP[:40].rename_axis("row").to_csv(path)
    results = limereport.analyze(linear, DATA, compare=path, runs=3, samples=500)

    assert (results.comparison.method, results.comparison.rows) == ("file", 40)
    shap = results.weights.pivot(index="row", columns="feature", values="shap")
    assert shap[:40].to_numpy() == pytest.approx(SHAP[VARYING][:40].to_numpy())
    assert shap[40:].isna().all(axis=None)
    assert results.provenance.sha256["compare"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert "--compare mine.csv" in results.provenance.command
    results.write(tmp_path / "out", format="html")
    assert results.provenance.sha256["compare"] in (tmp_path / "out/report.html").read_text("utf-8")
