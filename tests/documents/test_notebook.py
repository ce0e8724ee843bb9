import numpy as np
import pandas as pd
import pytest
from documents.document_kit import AWKWARD, Page

from limereport.errors import LimeReportError
from limereport.render.view import View


def test_a_notebook_shows_the_summary_alone(report):
    page = Page(report._repr_html_())
    assert View(report).headline in page.words
    assert page.values("id") == ["limereport-top", "limereport-summary"]
    assert not page.tags & {"html", "body", "script"}


@pytest.mark.parametrize(
    ("values", "column", "total"),
    [("shap", "shap", "prediction"), ("lime", "contribution", "local_prediction")],
)
def test_to_shap_holds_the_stored_values_and_adds_up(report, inputs, values, column, total):
    explanation = report.to_shap(values)
    rows = [int(name) for name in explanation.instance_names]
    lines = report.weights.dropna(subset=column)
    assert rows == sorted(set(lines["row"]))
    places = [rows.index(row) for row in lines["row"]]
    features = [explanation.feature_names.index(name) for name in lines["feature"]]
    np.testing.assert_array_equal(explanation.values[places, features], lines[column])
    np.testing.assert_allclose(
        explanation.base_values + explanation.values.sum(axis=1),
        report.rows.set_index("row").loc[rows, total],
        atol=1e-5,
    )
    data = pd.read_csv(inputs / "data.csv")
    np.testing.assert_allclose(explanation[:, AWKWARD[0]].data, data.loc[rows, AWKWARD[0]])


def test_to_shap_refuses_what_it_cannot_give(report):
    with pytest.raises(LimeReportError, match="no SHAP values"):
        report.model_copy(update={"comparison": None}).to_shap()
    with pytest.raises(LimeReportError, match="should be 'shap' or 'lime'"):
        report.to_shap("both")
