"""Redaction is one step over stored results, and hides whatever is not declared safe."""

import warnings

import numpy as np
import pandas as pd
import pytest
from engine.engine_kit import analyze, normal_table

from limereport.errors import LimeReportWarning
from limereport.results.record import HIDDEN, Safe
from limereport.results.redaction import redact
from limereport.results.rules import RuleIndex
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


@pytest.mark.parametrize(
    ("options", "exposed"),
    [
        ({"redact": "sex"}, "'sex'"),
        ({"redact": ["a", "children", "ward"]}, "'children', 'ward'"),
        ({"redact": "a"}, None),
        ({"redact": ["sex", "name"]}, None),
        ({"redact": "sex", "redact_values": True}, None),
    ],
)
def test_hiding_a_column_with_few_values_but_not_the_ids_gets_a_warning(frame, options, exposed):
    people = frame.drop(columns="pay").assign(sex=["f", "m"] * 100, children=[0, 1, 2, 3] * 50)
    risk = lambda x: x["a"] + (x["sex"] == "f") + x["children"]  # noqa: E731
    with warnings.catch_warnings(record=True, action="always") as caught:
        analyze(risk, people, id="name", group="ward", rows=30, **options)
    said = [str(warning.message) for warning in caught if warning.category is LimeReportWarning]
    expected = (
        f"--redact cannot keep {exposed} secret. The effects and groups of a column with few "
        "values give those values away, beside each row's id. To hide the ids too, add "
        "--redact name."
    )
    assert said == ([expected] if exposed else [])


def test_a_rule_is_hidden_for_its_kind_and_not_for_its_spelling(results):
    index = RuleIndex(results.rules)
    table = results.weight_table
    kinds = {
        line[0]: index.find(*line).kind for line in zip(table.feature, table.rule, strict=True)
    }
    assert kinds == {"a": "range", "pay": "range", "ward": "value"}
    respelt = [rule.model_copy(update={"text": f"if {rule.text}"}) for rule in results.rules]
    changes = {
        "rules": respelt,
        "weight_table": table.model_copy(update={"rule": "if " + table.rule}),
    }
    hidden = redact(results.model_copy(update=changes), values=True).weight_table
    assert set(hidden.rule[hidden.feature == "ward"]) == {"ward (hidden)"}
    assert (hidden.rule == "if " + table.rule)[hidden.feature == "pay"].all()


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
