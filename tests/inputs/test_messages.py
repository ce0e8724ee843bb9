"""Guesses reach the reader, a refusal names its cause, and neither shows a redacted value."""

import traceback

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from limereport.encoding.prepared import Doubt
from limereport.errors import LimeReportError


def level_model(levels):
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LinearRegression())
    return model.fit(pd.DataFrame({"c": levels}), range(len(levels)))


def lines(*cells):
    return "n,c\n" + "".join(f"{i},{cell}\n" for i, cell in enumerate(cells))


def test_harmless_inferences_raise_no_doubt(pipeline, loans, read, write):
    text = loans[0].iloc[:, ::-1].rename(columns=str.upper).to_csv(sep=";", decimal=",")
    assert not read(pipeline, write(text.replace(";", " ; ").encode("cp1252"))).doubts
    assert not read(lambda frame: frame.age, loans[0]).doubts
    values = np.random.default_rng(0).normal(size=(9, 2))
    assert not read(LinearRegression().fit(values, values[:, 0]), values).doubts


def test_unseen_and_respelled_levels(read, write):
    prepared = read(level_model(["a", "b"]), write(lines("a", "b", "b", "B", "z", "z")))
    assert prepared.doubts == (
        Doubt("unseen", ("c",), 2, ("z",)),
        Doubt("respelled", ("c",), 1, ("B",)),
    )


def test_a_frames_second_spelling_stays_unseen(read):
    model, frame = level_model(["a", "b"]), pd.DataFrame({"c": ["a", "b", "B"]})
    prepared = read(model, frame)
    assert list(prepared.predict(prepared.data)[:, 0]) == list(model.predict(frame))
    assert prepared.doubts == (Doubt("unseen", ("c",), 1, ("B",)),)


def test_the_training_table_shows_what_a_function_has_never_seen(read, write):
    data, train = write(lines("a", "z", "z")), write(lines("a", "b"), "train.csv")
    assert read(lambda f: f.c == "a", data, train).doubts == (Doubt("unseen", ("c",), 2, ("z",)),)
    assert not read(lambda f: f.n, data, train).doubts


def test_columns_matched_by_position(pipeline, loans, read, write):
    bare = write(loans[0].to_csv(index=False, header=False))
    assert read(pipeline, bare).doubts == (Doubt("by-position", tuple(loans[0])),)
    numbers = loans[0][["age", "branch"]]
    for model in (LinearRegression().fit(numbers.to_numpy(), numbers.age), lambda x: x[:, 0]):
        assert read(model, numbers).doubts == (Doubt("by-position", ("age", "branch")),)


def test_guesses_about_words_that_a_function_cannot_confirm(read, write):
    prepared = read(lambda f: f.c.isna() + f.n, write(lines("é", "NA", "").encode("cp1252")))
    assert [(d.kind, d.values) for d in prepared.doubts] == [
        ("gap-words", ("NA",)),
        ("encoding", ("é",)),
    ]


@pytest.mark.parametrize("as_arrays", [False, True])
def test_a_model_of_dummies(as_arrays, loans, refusal):
    table = loans[0][["age", "city"]]
    dummies = pd.get_dummies(table, drop_first=True)
    model = LinearRegression().fit(dummies.to_numpy(float) if as_arrays else dummies, table.age)
    assert "get_dummies" in refusal(model, table)


def test_a_model_that_cannot_take_a_table(loans, refusal):
    message = refusal(lambda records: [record["age"] for record in records], loans[0][["age"]])
    assert "in this form" in message and "mend it or the data" not in message


def test_sentences_get_a_hint(read, refusal):
    table = pd.DataFrame({"review": [f"this one is worth {i} stars" for i in range(20)]})
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(table.review, [0, 1] * 10)
    assert "--text 'review'" in refusal(model, table)
    assert any("--text 'review'" in n for n in read(lambda f: f.review.str.len(), table).notes)


def raises_with_its_input(frame):
    raise ValueError(f"cannot take {frame.c.tolist()}")


def first_digit(frame):
    return frame.n + frame.c.astype(str).str[0].astype(int)


NUMERIC = LinearRegression().fit(pd.DataFrame({"c": [1, 2]}), [1, 2])
CLASSES = LogisticRegression().fit(pd.DataFrame({"n": [1, 2]}), ["a", "b"])
# Each has a model, the cells of a column, and any options. A message would quote 777 or 2077.
TELLTALES = {
    "unseen": (level_model(["a", "b"]), ["a", "b", "x777"], {}),
    "mostly unseen": (level_model(["a", "y777"]), ["a", "x777", "x777"], {}),
    "respelled": (level_model(["a", "x777"]), ["a", "X777"], {}),
    "not a number": (NUMERIC, ["1", "x777"], {}),
    "decimal marks": (NUMERIC, ['"777,5"', "2.5"], {}),
    "unclear mark": (NUMERIC, ['"1,777"', "2"], {}),
    "unclear dates": (np.ravel, ["01/02/2077", "03/04/2077"], {}),
    "broken date": (np.ravel, ["2024-01-02", "2024-01-03", "x777"], {}),
    "unsettled": (first_digit, ["0777", "12"], {}),
    "the model's error": (raises_with_its_input, ["x777", "y777"], {}),
    "a text model's error": (raises_with_its_input, ["x777", "y777"], {"text": "c"}),
    "labels": (CLASSES, ["a", "b", "x777"], {"target": "c"}),
    "no picture": (np.ravel, ["x777.png"], {"image": "c"}),
    "no picture inside": (np.ravel, ["data777.csv"], {"image": "c"}),
}


@pytest.mark.parametrize("redaction", [{"redact": "C"}, {"redact_values": True}])
@pytest.mark.parametrize("case", TELLTALES)
def test_no_message_shows_a_redacted_value(case, redaction, read, write):
    model, cells, options = TELLTALES[case]
    path = write(lines(*cells))
    write("not a picture", "data777.csv")

    def said(**more):
        try:
            prepared = read(model, path, **options, **more)
        except LimeReportError as error:
            causes = traceback.format_exception(error, limit=0)
            return "".join(causes).replace(str(path.parent), "")
        return str((prepared.notes, prepared.doubts))

    assert "77" in said() and "77" not in said(**redaction)


def test_a_later_failure_hides_only_what_is_redacted(read):
    def picky(frame):
        return raises_with_its_input(frame) if (frame.n > 50).any() else frame.n

    prepared = read(picky, pd.DataFrame({"n": [2, 3], "c": ["x777", "y777"]}), redact="c")
    with pytest.raises(LimeReportError, match="n=99") as caught:
        prepared.predict(np.array([[99.0, 0]]))
    assert "777" not in "".join(traceback.format_exception(caught.value, limit=0))
