"""A dictionary's lines reach their columns and values, or a warning names them."""

import io
import warnings

import pandas as pd
import pytest
from external.served_kit import DATA, audit, log_of

from limereport.encoding.dictionary import TERMS, blank_dictionary, read_dictionary
from limereport.errors import LimeReportWarning

LOG = log_of()[:6]


def warnings_for(lines, **options):
    dictionary = pd.DataFrame([("debt", ""), *lines], columns=["column", "value"]).assign(label="L")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        data = DATA.assign(clerk="Ann")
        results = audit(LOG, model, data, dictionary=dictionary, shap_rows=0, **options)
    said = [str(warning.message) for warning in caught if warning.category is LimeReportWarning]
    return " ".join(message for message in said if "--dictionary" in message), results


def model(frame):
    return frame["debt"] + frame["age"] + (frame["job"] == "cook")


def test_lines_that_match_nothing_are_named_outside_the_results():
    said, results = warnings_for([("incom", ""), ("job", "kook"), ("age", "7"), ("job", "high")])
    assert [word for word in ("'incom'", "'kook'", "'7'", "'high'") if word not in said] == []
    assert "incom'" not in results.model_dump_json().replace('"', "'")
    assert "kook" not in results.model_dump_json()


def test_sides_missing_values_and_loose_spellings_match():
    age = f"{DATA['age'][0]}.0"
    lines = [("age", "high"), ("age", "Low"), ("age", age), ("job", "missing"), ("JOB", "Cook")]
    assert warnings_for(lines)[0] == ""


def test_a_redacted_columns_value_is_not_quoted():
    said, _ = warnings_for([("job", "kook")], redact="job")
    assert ("'job'" in said, "kook" in said) == (True, False)


def test_a_heading_that_is_not_read_is_named():
    lines = pd.DataFrame({"column": ["debt"], "label": "Debt", "reason code": "01"})
    with pytest.warns(LimeReportWarning, match="'reason code'"):
        read_dictionary(lines, ["debt"])


def test_a_new_dictionary_holds_no_formula_and_reads_back(tmp_path):
    levels = ["=1+1", "-a", "@b", "-1", "007"]
    lines = pd.read_csv(io.StringIO(blank_dictionary(pd.DataFrame({"+x": levels * 2}))), dtype=str)
    assert set(lines["column"]) == {"'+x", *TERMS}
    assert set(lines["value"].dropna()) == {"'=1+1", "'-a", "'@b", "-1", "007"}
    lines = lines[~lines["column"].isin(TERMS)]
    lines.assign(label="L").to_csv(tmp_path / "d.csv", index=False)
    labels = read_dictionary(tmp_path / "d.csv", ["+x"])
    assert {(line.column, line.value) for line in labels} == {("+x", v) for v in [None, *levels]}
