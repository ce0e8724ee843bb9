import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from limereport.encoding.matching import prepare
from limereport.errors import LimeReportError
from limereport.options.settings import Settings


@pytest.fixture
def loans():
    """Features with gaps, accents, a level spelled NA and integer categories, and labels."""
    rng = np.random.default_rng(0)
    size = 240
    features = pd.DataFrame(
        {
            "age": rng.integers(18, 80, size),
            "net income": rng.normal(3000, 2500, size).round(2),
            "city": rng.choice(["Zürich", "New York", "NA", "a, b"], size),
            "branch": rng.choice([10, 20, 30], size),
            "member": rng.random(size) < 0.5,
        }
    )
    risk = features.age / 30 - features["net income"] / 3000 + 2 * (features.city == "NA")
    risk += (features.branch == 20) + rng.normal(0, 0.3, size)
    features.loc[5::17, "net income"] = np.nan
    return features, pd.Series(np.where(risk > risk.median(), "bad", "good"), name="outcome")


@pytest.fixture
def encoder():
    return make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["city", "branch"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "net income"]),
        remainder="passthrough",
    )


@pytest.fixture
def pipeline(loans, encoder):
    return make_pipeline(encoder, LogisticRegression()).fit(*loans)


@pytest.fixture
def read():
    """`prepare`, with settings as keywords."""

    def call(model, data, train=None, **options):
        return prepare(model, data, Settings.parse(options), train)

    return call


@pytest.fixture
def refusal(read):
    """The message with which `prepare` refuses."""

    def call(*arguments, **options):
        with pytest.raises(LimeReportError) as caught:
            read(*arguments, **options)
        return str(caught.value)

    return call


@pytest.fixture
def write(tmp_path):
    def call(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return call
