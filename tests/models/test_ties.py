"""The sentence about the cut-off counts the rows that lie exactly on it."""

import operator
import re

import numpy as np
import pandas as pd
import pytest
from diagnose.planted import analyse
from documents.document_kit import Page
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.tree import DecisionTreeClassifier

# A tree gives these three groups of 20, 30 and 50 rows the outputs 0, 0.5 and 1.
X = pd.DataFrame({"grade": np.repeat([1, 2, 3], [20, 30, 50])})
Y = np.r_[[0] * 35, [1] * 65]
COMPARISONS = {
    "above": operator.gt,
    "below": operator.lt,
    "at or above": operator.ge,
    "at or below": operator.le,
}


@pytest.mark.parametrize("adverse", ["above", "below"])
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (DecisionTreeClassifier(), {"threshold": 0.5}),
        (DecisionTreeClassifier(), {}),
        (DecisionTreeClassifier(), {"class_": "0"}),
        (FixedThresholdClassifier(DecisionTreeClassifier(), threshold=0.5), {}),
    ],
)
def test_the_sentence_agrees_with_the_count(model, options, adverse, tmp_path):
    results = analyse(model.fit(X, Y), X, adverse=adverse, quick=True, shap_rows=0, **options)
    results.write(tmp_path, format="html")
    words = Page((tmp_path / "report.html").read_text("utf-8")).words.lower()
    outputs = model.predict_proba(X)[:, int(options.get("class_", 1))]
    (comparison,) = set(re.findall(rf"((?:at or )?{adverse}) 50%", words))
    share = COMPARISONS[comparison](outputs, 0.5).mean()
    assert results.decision.sides[0].share.share == pytest.approx(share)
