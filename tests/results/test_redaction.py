"""Redaction is one step over stored results, and hides whatever is not declared safe."""

import numpy as np
import pandas as pd
import pytest
from engine.engine_kit import analyze, normal_table

from limereport.results.record import HIDDEN, Safe
from limereport.results.redaction import redact
from limereport.results.store import to_json
from limereport.results.summaries import Rate

OPTIONS = {"id": "name", "group": "ward", "rows": 30, "shap_rows": "all", "quick": False}


def model(x):
    return x["a"] + 2.0 * (x["ward"] == "zqnorth") + (x["pay"] > 864213000)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    return normal_table(200, 1).assign(
        ward=rng.choice(["zqnorth", "zqsouth"], 200),
        pay=rng.integers(864210000, 864219999, 200),
        name=[f"zqperson{number}" for number in range(200)],
    )


@pytest.fixture(scope="module")
def results(frame):
    return analyze(model, frame, **OPTIONS)


@pytest.mark.parametrize(
    ("columns", "values", "gone", "kept"),
    [
        (["ward"], False, ["zqnorth", "zqsouth"], ["zqperson", "86421"]),
        (["PAY", "name"], False, ["86421", "zqperson"], ["zqnorth"]),
        ([], True, ["zqnorth", "zqsouth", "zqperson"], ["pay ≤ 86421"]),
    ],
)
def test_a_hidden_column_is_nowhere_in_the_results(results, columns, values, gone, kept):
    stored = to_json(redact(results, columns, values)).decode()
    assert [word for word in gone if word in stored] == []
    assert [word for word in kept if word not in stored] == []


def test_redacting_later_gives_what_redacting_at_once_does(frame, results):
    at_once = analyze(model, frame, redact=["ward", "pay"], row_id="zqperson3", **OPTIONS)
    named = analyze(model, frame, row=3, **OPTIONS)
    assert to_json(redact(redact(named, ["ward"]), ["pay"])).replace(
        b"--redact pay --redact ward", b"--redact ward --redact pay"
    ) == to_json(at_once)
    assert at_once.reasons["effect"].equals(named.reasons["effect"])


def test_a_new_field_is_hidden_until_it_is_declared_safe(results):
    class Extended(Rate):
        note: str = "zqnorth"
        typical: float = 864213000.0
        vetted: Safe[str] = "shown"

    rates = results.rates.model_copy(update={"stable": Extended(**dict(results.rates.stable))})
    rate = redact(results.model_copy(update={"rates": rates}), ["name"]).rates.stable
    assert (rate.note, rate.typical, rate.vetted) == (HIDDEN, 0, "shown")
    assert rate.share == results.rates.stable.share


def test_a_group_that_is_one_of_a_hidden_features_one_hot_columns_is_hidden_too():
    faith = np.random.default_rng(0).choice(["x", "y", "z"], 200)
    frame = pd.get_dummies(pd.DataFrame({"faith": faith, "age": np.arange(200)}))
    results = analyze(lambda x: x["age"] + 9 * x["faith_x"], frame, group="faith_x", rows=20)
    hidden = results.redacted(redact="faith")
    assert "group" in results.rows and "group" not in hidden.rows
    assert set(hidden.group_table.cohort) == {"cohort 1", "cohort 2"}
