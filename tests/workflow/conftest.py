import shutil
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from commands.terminal_kit import run_command
from sklearn.linear_model import LogisticRegression

import limereport

FEATURES = ["income", "debt", "age", "tenure", "noise"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    return partial(run_command, capsys)


@pytest.fixture(scope="session")
def loans():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 5)).round(3), columns=FEATURES)
    margin = frame @ [2.0, -1.5, 0.8, 0.4, 0] + rng.logistic(size=400)
    return frame.assign(repaid=np.where(margin > 0, "yes", "no"))


@pytest.fixture(scope="session")
def fit(loans):
    return lambda features=FEATURES: LogisticRegression().fit(loans[features], loans["repaid"])


@pytest.fixture(scope="session")
def analyse(loans, fit):
    def call(model=None, data=loans, **options):
        small = {"target": "repaid", "samples": 1000, "rows": 60, "shap_rows": 0, "quick": True}
        return limereport.analyze(model or fit(), data, jobs=1, **small | options)

    return call


@pytest.fixture(scope="session")
def _project(tmp_path_factory, loans, fit, analyse):
    folder = tmp_path_factory.mktemp("project")
    joblib.dump(fit(), folder / "model.joblib")
    loans.to_csv(folder / "loans.csv", index=False)
    results = analyse(folder / "model.joblib", folder / "loans.csv", rows=20, runs=5, shap_rows=5)
    results.write(folder / "out", format=())
    return folder


@pytest.fixture
def project(_project, tmp_path):
    """model.joblib, loans.csv and their results in out/, in the working directory."""
    shutil.copytree(_project, tmp_path, dirs_exist_ok=True)
    return tmp_path
