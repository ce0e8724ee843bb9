"""`limereport explain`"""

import json
import re

import joblib
import numpy as np
import pandas as pd
import pytest
from commands.terminal_kit import run_command
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import limereport

OPTIONS = {"target": "risk", "runs": 3, "samples": 800, "jobs": 1, "encoding": "utf-8"}
FLAGS = [word for name, value in OPTIONS.items() for word in (f"--{name}", value)]
JOB = "[bold]job[/]"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": rng.integers(20, 70, 200),
            "debt": rng.normal(size=200).round(2),
            JOB: rng.choice(["cook", "vet \x1b[31m:smile:"], 200),
        }
    )
    frame.loc[7, JOB] = "vet \x1b[31m:smile:"
    risk = frame["debt"] - (frame["age"] - 45) / 20 + (frame[JOB] == "cook") + rng.normal(size=200)
    labels = np.where(risk > 0, "high", "low")
    encode = make_column_transformer((OneHotEncoder(), [JOB]), remainder="passthrough")
    folder = tmp_path_factory.mktemp("explain")
    joblib.dump(make_pipeline(encode, LogisticRegression()).fit(frame, labels), folder / "m.joblib")
    frame.assign(risk=labels).to_csv(folder / "data.csv", index=False)
    return folder / "m.joblib", folder / "data.csv"


@pytest.fixture(scope="module")
def report(files):
    return limereport.analyze(*files, rows=30, row=[7, 3], **OPTIONS)


def test_it_prints_examples_that_the_model_confirms_and_the_reports_weights(capsys, files, report):
    code, out, _ = run_command(capsys, "explain", *files, "--row", 3, *FLAGS)
    model, person = joblib.load(files[0]), pd.read_csv(files[1]).drop(columns="risk").loc[[3]]
    decision, review = out.split("How LIME did.")
    assert code == 0
    assert f"that risk = low is {model.predict_proba(person)[0, 1]:.1%}" in decision
    examples = re.findall(r"(age|debt) +(\S+) +(\S+) +(\S+%)", decision.replace("−", "-"))
    assert examples
    for column, value, example, output in examples:
        assert person[column].item() == float(value)
        altered = person.assign(**{column: float(example)})
        assert output == f"{model.predict_proba(altered)[0, 1]:.1%}"
    for weight in report.weights.query("row == 3 and main").itertuples():
        figures = (f"{100 * figure:+.1f}" for figure in (weight.mean, weight.low, weight.high))
        assert "{} {} to {}".format(*figures) in " ".join(review.replace("−", "-").split())


def test_json_has_a_line_for_each_row_with_the_reports_numbers(capsys, files, report):
    words = "--row", 7, "--row", 3, "--json", "--quick"
    lines = run_command(capsys, "explain", *files, *words, *FLAGS).out.splitlines()
    assert len(lines) == 2
    for number, row in zip((7, 3), map(json.loads, lines), strict=True):
        expected = report.rows.set_index("row").loc[number]
        for column in ("prediction", "verdict", "jaccard", "fidelity", "local_gap"):
            assert row[column] == pytest.approx(expected[column], abs=1e-6)
        columns = ["row", "feature", "rule", "mean", "status", "shap", "agreement"]
        weights = report.weights.query(f"row == {number}")[columns]
        pd.testing.assert_frame_equal(
            pd.DataFrame(row["weights"])[columns], weights.reset_index(drop=True), atol=1e-6
        )
        reasons = report.reasons.query(f"row == {number}")
        assert [reason["feature"] for reason in row["reasons"]] == list(reasons["feature"]) != []
        assert row["sentence"].startswith("If “")


def test_users_text_stays_text(capsys, files):
    _, out, err = run_command(capsys, "explain", *files, "--row", 7, "--quick", *FLAGS)
    assert f"{JOB} = vet \ufffd[31m:smile:" in out.replace("\xa0", " ")
    assert "\x1b" not in out + err


def test_shap_can_be_left_out(capsys, files):
    words = "explain", *files, "--row", 7, "--quick", "--shap-rows", 0, *FLAGS
    out = run_command(capsys, *words).out
    assert "Our test" in out
    assert "SHAP" not in out
    weights = json.loads(run_command(capsys, *words, "--json").out)["weights"]
    assert [weight["shap"] for weight in weights] == [None] * 3


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_redacted_value_is_not_printed(capsys, files, form):
    words = "--row", 7, "--quick", "--redact", JOB, *form
    code, out, _ = run_command(capsys, "explain", *files, *words, *FLAGS)
    assert (code, "(hidden)" in out, "vet" in out) == (0, True, False)


@pytest.mark.parametrize(
    ("words", "message"), [([], "with --row N"), (["--row", 200], "rows are 0 to 199")]
)
def test_a_missing_or_impossible_row_is_refused(capsys, files, words, message):
    code, out, err = run_command(capsys, "explain", *files, *words, *FLAGS)
    assert (code, out) == (2, "")
    assert message in err
