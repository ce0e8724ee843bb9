"""One small analysis, of a table whose every name, value and label is awkward."""

import shutil

import joblib
import numpy as np
import pandas as pd
import pytest
from documents.document_kit import (
    ALL_FORMATS,
    AWKWARD,
    DICTIONARY,
    EPOCH,
    LETTERHEAD,
    MARKERS,
    SETTINGS,
    SVG_LOGO,
    loan_risk,
    loan_table,
)
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import limereport


@pytest.fixture(scope="package")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp(MARKERS["folder"])
    random, rows = np.random.default_rng(0), 400
    numeric, categorical = AWKWARD[::2], AWKWARD[1::2]
    frame = pd.DataFrame(
        {name: random.normal(size=rows).round(2) for name in numeric}
        | {name: random.choice(AWKWARD, rows) for name in categorical}
        | {
            "clinic": random.choice([MARKERS["category"] + end for end in "ab"], rows),
            "salary": int(MARKERS["number"] + "00") + random.integers(100, size=rows),
        }
    )
    encoder = make_column_transformer(
        (StandardScaler(), [*numeric, "salary"]),
        (OneHotEncoder(sparse_output=False), [*categorical, "clinic"]),
    )
    encoded = encoder.fit_transform(frame)
    scores = encoded @ random.normal(size=(encoded.shape[1], len(AWKWARD)))
    labels = np.array(AWKWARD)[(scores - scores.mean(axis=0)).argmax(axis=1)]
    model = make_pipeline(encoder, LogisticRegression(C=0.1)).fit(frame, labels)
    joblib.dump(model, folder / "model.joblib")
    names = [f"{AWKWARD[row % len(AWKWARD)]} {row}" for row in range(rows)]
    table = frame.assign(label=labels, name=names, notes=MARKERS["unused"])
    table.to_csv(folder / "data.csv", index=False)
    (folder / "logo.svg").write_text(SVG_LOGO)
    return folder


@pytest.fixture(scope="package")
def report(inputs):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOURCE_DATE_EPOCH", EPOCH)
        return limereport.analyze(inputs / "model.joblib", inputs / "data.csv", **SETTINGS)


@pytest.fixture(scope="package")
def later_report(report):
    return report.model_copy(
        update={"provenance": report.provenance.model_copy(update={"date": "2031-02-03"})}
    )


@pytest.fixture(scope="package")
def written(report, inputs):
    """A folder with every format and a card. Tests must not change it."""
    folder = inputs / "out"
    folder.mkdir()
    (folder / "README.md").write_text("# A model\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOURCE_DATE_EPOCH", EPOCH)
        report.write(
            folder,
            format=ALL_FORMATS,
            logo=inputs / "logo.svg",
            card=folder / "README.md",
            attach_results=True,
            **LETTERHEAD,
        )
    return folder


@pytest.fixture
def folder(written, tmp_path):
    """A copy of `written` to change."""
    return shutil.copytree(written, tmp_path / "out")


@pytest.fixture(scope="package")
def loans(tmp_path_factory):
    """A decision with an adverse side, ids, groups and a dictionary, and its written folder."""
    folder, table = tmp_path_factory.mktemp("loans"), loan_table()
    (folder / "dictionary.csv").write_text(DICTIONARY, "utf-8")
    results = limereport.analyze(
        loan_risk,
        table,
        dictionary=folder / "dictionary.csv",
        target="bad",
        id="loan",
        group="reg",
        threshold=0.6,
        adverse="above",
        rows=60,
        runs=3,
        samples=600,
        picks=2,
        jobs=1,
    )
    results.write(folder / "out", format="html,rows,md")
    return results, folder / "out"
