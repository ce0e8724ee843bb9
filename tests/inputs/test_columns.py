"""Which column is which, and what its values mean."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from limereport.encoding.prepared import Feature


def level_model(levels, *before):
    """A model that returns the position of a value among `levels`."""
    steps = (*before, OneHotEncoder(handle_unknown="ignore"), LinearRegression())
    frame = pd.DataFrame({"c": pd.Series(levels, dtype=object)})
    return make_pipeline(*steps).fit(frame, range(len(levels)))


def predictions(prepared):
    return prepared.predict(prepared.data)[:, -1]


def test_kinds_and_levels(pipeline, loans, read):
    assert read(pipeline, loans[0]).features == (
        Feature("age", "whole"),
        Feature("net income", "number"),
        Feature("city", "category", ("NA", "New York", "Zürich", "a, b")),
        Feature("branch", "category", ("10", "20", "30")),
        Feature("member", "category", ("False", "True")),
    )


def test_roles(pipeline, loans, read, write):
    ids = [f"{i:03}" for i in range(240)]
    path = write(loans[0].assign(ref=ids, sex="f", secret=1, y=loans[1]).to_csv(index=False))
    prepared = read(pipeline, path, id="REF", group="sex", target="y", categorical="age")
    assert (list(prepared.ids), set(prepared.groups["sex"])) == (ids, {"f"})
    assert (prepared.ignored, prepared.features[0].kind) == (("secret",), "category")
    assert prepared.data_source.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    groups = read(pipeline, path, group=["Branch", "sex"]).groups
    assert list(groups) == ["Branch", "sex"]
    assert list(groups["Branch"]) == list(map(str, loans[0].branch))


def test_a_frames_hash_covers_only_what_is_used(pipeline, loans, read):
    frames = (loans[0], loans[0].assign(other=1), loans[0].assign(age=loans[0].age + 1))
    plain, extended, changed = (read(pipeline, frame).data_source.sha256 for frame in frames)
    assert plain == extended != changed


@pytest.mark.parametrize("option", ["target", "id", "group", "categorical"])
def test_an_unknown_column_in_an_option(option, pipeline, loans, refusal):
    message = refusal(pipeline, loans[0], **{option: "citty"})
    assert f"--{option} got 'citty'" in message and "Did you mean 'city'" in message


def test_columns_that_do_not_fit(pipeline, loans, refusal):
    features = loans[0]
    assert "takes: 'age'" in refusal(pipeline, features.drop(columns="age"))
    assert "as an input" in refusal(pipeline, features, target="age")
    assert "'old' in row 0" in refusal(pipeline, features.assign(age="old"))
    assert "2 columns" in refusal(pipeline, features.rename(columns=str.upper).assign(Age=1))


def test_a_column_that_the_model_drops_is_not_a_feature(loans, read):
    features, labels = loans
    model = make_pipeline(make_column_transformer(("passthrough", ["age"])), LogisticRegression())
    prepared = read(model.fit(features, labels), features[["age", "city"]])
    assert ([f.name for f in prepared.features], prepared.ignored) == (["age"], ("city",))
    assert_allclose(prepared.predict(prepared.data), model.predict_proba(features))


@pytest.mark.parametrize(
    ("levels", "cells"),
    [
        ([" Private", " ?"], ["Private", "?"]),
        (["Private", "x"], [" PRIVATE", "x "]),
        (["'no checking'", "x"], ["no checking", "x"]),
        (["a", "A", " a"], ["a", "A", " a"]),
        (["NA", np.nan], ["NA", ""]),
        (["none", np.nan], ["none", "None"]),
        (["x", None], ["x", ""]),
        (["", "x"], ["", "x"]),
        (["007", "7", "07"], ["007", "7", "07"]),
        ([0.75, 1.0], ["0.750", "1"]),
        ([True, False], ["TRUE", "false"]),
        (["2024-01-02", "2024-03-04"], ["2024-01-02", "2024-03-04"]),
    ],
)
def test_the_models_levels_say_how_values_are_spelled(levels, cells, read, write):
    prepared = read(level_model(levels), write("n,c\n" + "".join(f"1,{c}\n" for c in cells)))
    assert_allclose(predictions(prepared), range(len(levels)), atol=1e-6)
    assert len(set(prepared.features[0].levels)) == len(levels)


@pytest.mark.parametrize(
    ("levels", "cells"),
    [
        ([" a", " b", " ?"], [" a", " b", " ?"]),
        (["a", "b", "?"], [" a", " b", " ?"]),
        (["a", "b", np.nan], ["a", "b", "?"]),
        (["a", "b", np.nan], ["a", "b", "NA"]),
        (["a", "b", "NA", np.nan], ["a", "b", "NA", ""]),
        (["'a a'", "'b b'", "c", "d"], ["'a a'", "'b b'", "c", "d"]),
    ],
)
def test_a_function_gets_the_spelling_that_it_responds_to(levels, cells, read, write):
    def position(frame):
        return pd.Index(levels, dtype=object).get_indexer(frame["c"].astype(object))

    prepared = read(position, write("n,c\n" + "".join(f"1,{c}\n" for c in cells)))
    assert list(predictions(prepared)) == list(range(len(levels)))


def test_a_function_that_rejects_gaps_gets_the_word(read, write):
    prepared = read(lambda frame: [len(word) for word in frame.c], write("c\nNone\nab\n"))
    assert list(predictions(prepared)) == [4, 2]


def test_an_imputers_word_for_a_gap_reaches_it(read, write):
    imputer = SimpleImputer(missing_values="?", strategy="most_frequent")
    prepared = read(level_model(["a", "a", "b", "?"], imputer), write("c\na\nb\n?\n"))
    assert_allclose(predictions(prepared), [4 / 3, 2, 4 / 3], atol=1e-6)


def test_levels_behind_a_custom_step_are_not_forced_on_the_data(read, write):
    rename = FunctionTransformer(lambda frame: frame.assign(c=frame.c.map({"Y": "y", "N": "n"})))
    prepared = read(level_model(["N", "Y"], rename), write("c\nN\nY\n"))
    assert_allclose(predictions(prepared), [0, 1], atol=1e-6)


def test_mostly_unseen_values_show_both_spellings(refusal, write):
    message = refusal(level_model(["male", "female"]), write("c\nM\nF\nmale\n"))
    assert "'M', 'F'" in message and "'female', 'male'" in message


def test_a_level_seen_only_in_the_data(pipeline, loans, read):
    data = loans[0][:10].copy()
    data.loc[3, "city"] = "Oslo"
    prepared = read(pipeline, data, train=loans[0].iloc[:, ::-1])
    assert prepared.features[2].show(prepared.data[3, 2]) == "Oslo"
    assert any("never seen 'Oslo'" in note for note in prepared.notes)
    assert_allclose(prepared.predict(prepared.data), pipeline.predict_proba(data))
    assert_allclose(prepared.predict(prepared.train), pipeline.predict_proba(loans[0]))


def test_codes_that_look_numeric_in_one_table_only(read, write):
    data, train = write("c\n1\n2\n"), write("c\n1\nA\n", "train.csv")
    prepared = read(lambda frame: frame.c == "2", data, train=train)
    assert (prepared.features[0].levels, list(predictions(prepared))) == (("1", "2", "A"), [0, 1])


def test_a_model_fitted_on_arrays(read, refusal, write):
    values = np.random.default_rng(0).normal(size=(10, 2))
    model = LinearRegression().fit(values, values @ [1, 10])
    frame = pd.DataFrame(values, columns=["p", "q"]).assign(y=values[:, 0])
    headed, bare = write(frame.to_csv()), write(frame.to_csv(header=False, index=False), "b.csv")
    for prepared in (
        read(model, values),
        read(model, headed, target="y"),
        read(model, bare, target=2),
    ):
        assert_allclose(predictions(prepared), values @ [1, 10])
    assert_array_equal(read(model, headed, frame[["q", "p"]], target="y").train, values)
    assert "takes 2 and data.csv has 3" in refusal(model, headed)
    assert "takes 2 and b.csv has 3" in refusal(model, bare)


@pytest.mark.parametrize("drop_first", [False, True])
def test_one_hot_groups_are_one_feature(drop_first, loans, read, write):
    features, labels = loans
    dummies = pd.get_dummies(features[["age", "city"]], drop_first=drop_first)
    dummies = dummies.assign(is_old=features.age > 78, is_young=features.age < 19)
    model = LogisticRegression(max_iter=500).fit(dummies, labels)
    prepared = read(model, write(dummies.to_csv(index=False)))
    assert [f.name for f in prepared.features] == ["age", "city", "is_old", "is_young"]
    cities = features.city.replace("NA", "none of these") if drop_first else features.city
    assert [prepared.features[1].show(value) for value in prepared.data[:, 1]] == list(cities)
    pd.testing.assert_frame_equal(prepared.decode(prepared.data), dummies)
    assert any("one-hot" in note for note in prepared.notes)


def test_one_hot_groups_without_names(loans, read):
    values = pd.get_dummies(loans[0][["member", "city", "branch"]].astype({"branch": str}))
    prepared = read(lambda x: x @ np.arange(8), values.to_numpy(float))
    assert [f.name for f in prepared.features] == ["x0", "x1 to x4", "x5 to x7"]
    assert_array_equal(prepared.decode(prepared.data), values.to_numpy(float))


@pytest.mark.parametrize(
    "cells",
    ["2024-01-31 2024-02-01", "31/01/2024 01/02/2024", "1/31/2024 2/1/2024", "31.01.2024 1.2.2024"],
)
def test_dates(cells, read, write):
    prepared = read(lambda frame: frame.d.dt.day, write("d\n" + cells.replace(" ", "\n")))
    assert [prepared.features[0].show(v) for v in prepared.data[:, 0]] == [
        "2024-01-31",
        "2024-02-01",
    ]
    assert list(predictions(prepared)) == [31, 1]


def test_a_model_that_wants_dates_as_text(read, write):
    prepared = read(lambda f: f.d.str[:2].astype(int), write("d\n31/01/2024\n01/02/2024\n"))
    assert (prepared.features[0].kind, list(predictions(prepared))) == ("date", [31, 1])


def test_ambiguous_dates(read, refusal, write):
    path = write("d\n01/02/2024\n03/04/2024\n")
    assert "--date-format" in refusal(lambda frame: frame.d.dt.day, path)
    assert list(predictions(read(lambda f: f.d.dt.day, path, date_format="%d/%m/%Y"))) == [1, 3]


def test_a_stated_date_format_is_not_overruled_by_one_cell(read, refusal, write):
    path = write("d\n01/02/2024\n03/04/2024\n01/13/2024\n")
    assert "'01/13/2024' cannot be read" in refusal(np.ravel, path, date_format="%d/%m/%Y")
    path = write("d,e\n01/02/2024,2024-05-06\n03/04/2024,2024-07-08\n")
    prepared = read(lambda f: f.d.dt.day + f.e.dt.day, path, date_format="%d/%m/%Y")
    assert list(predictions(prepared)) == [7, 11]


def test_infinities_and_sentinels_reach_the_model(read, write):
    prepared = read(lambda f: np.arctan(f.a.fillna(0)), write("a,b\ninf,1\n-inf,1\n-999,1\n,1\n"))
    assert_array_equal(prepared.data[:, 0], [np.inf, -np.inf, -999, np.nan])


def test_hostile_names_and_values_stay_text(read, write):
    words = ["<script>", "=1+1", "$a$", "[red]", "a|b", "x" * 200, "مرحبا", "汉字"]
    frame = pd.DataFrame(dict.fromkeys(words, words)).assign(n=range(8))
    prepared = read(lambda f: f.n, write(frame.to_csv(index=False)))
    assert [feature.name for feature in prepared.features] == [*words, "n"]
    assert prepared.features[0].levels == tuple(sorted(words))


def test_labels(loans, read, refusal, pipeline):
    features, labels = loans
    assert "'bad', 'good'" in refusal(pipeline, features.assign(y="maybe"), target="y")
    ages = features[["age"]]
    recoded = LogisticRegression().fit(ages, (labels == "bad").astype(int))
    answers = ages.assign(y=labels.map({"bad": "Yes", "good": "No"}))
    assert list(read(recoded, answers, target="y").target) == [str(+(y == "bad")) for y in labels]
    # The label 1 is the model's class 0, so even the labels that match cannot be trusted.
    shifted = ages.assign(y=1 + (labels == "bad"))
    assert set(read(recoded, shifted, target="y").target) == {None}
