import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder


@pytest.fixture
def project(tmp_path, monkeypatch):
    """model.joblib and data.csv, with strings and gaps, in the working directory."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "income": rng.normal(size=120).round(2),
            "age": rng.integers(-3, 4, 120),
            "region": rng.choice(["north", "south", "east"], 120),
        }
    )
    margin = data["income"] + 0.3 * data["age"] + (data["region"] == "north")
    labels = np.where(margin + rng.logistic(size=120) > 0, "yes", "no")
    data.loc[::9, "income"] = np.nan
    columns = make_column_transformer(
        (OneHotEncoder(), ["region"]), (SimpleImputer(), ["income", "age"])
    )
    model = make_pipeline(columns, LogisticRegression()).fit(data, labels)
    joblib.dump(model, tmp_path / "model.joblib")
    data.assign(label=labels, note="unused").to_csv(tmp_path / "data.csv", index=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path
