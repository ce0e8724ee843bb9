"""A log in any ordinary spelling gives the same audit, or one message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from external.served_kit import DATA, DICTIONARY, EFFECTS, audit, log_of, terms

from limereport.encoding.prepared import Feature
from limereport.errors import LimeReportError, LimeReportWarning
from limereport.external.printed_rules import match_rule, satisfies

LOG = log_of(top=5).query("row % 10 == 3").drop(columns="rank").reset_index(drop=True)
BY_ID = LOG.assign(row=DATA["case"][LOG["row"]].to_numpy()).rename(columns={"row": "case"})
LABELS = {"debt": "debt ratio", "late": "Late payments", "job": "remainder__job"}


def essence(results):
    return results.served_reasons.drop(columns=["served", "id"]).round(6).to_dict("list")


@pytest.fixture(scope="module")
def expected():
    return essence(audit(LOG))


@pytest.mark.parametrize(
    ("log", "saving"),
    [
        (LOG[::-1], {}),
        (BY_ID.assign(row=0), {"sep": ";", "decimal": ",", "index": False}),
        (BY_ID.assign(case=BY_ID["case"].str.lower()), {"encoding": "utf-16", "sep": "\t"}),
        (LOG.set_axis([" Row", "Reason", "SHAP"], axis=1), {"index": False}),
        (LOG.replace({"feature": LABELS}), {}),
        (EFFECTS[3::10].rename_axis("row"), {}),
        (EFFECTS.assign(case=DATA["case"], shoe=0, base_value=2)[3::10], {"index": False}),
    ],
)
def test_every_spelling_gives_the_same_audit(log, saving, expected, tmp_path):
    log.to_csv(tmp_path / "log.csv", **saving)
    labels = DICTIONARY.drop(columns="reason")
    assert essence(audit(tmp_path / "log.csv", dictionary=labels)) == expected


def test_ids_that_lost_their_zeros_still_match(expected):
    data = DATA.assign(case=DATA["case"].str[1:])
    assert essence(audit(LOG.rename(columns={"row": "case"}), data=data)) == expected


def test_rows_are_drawn_from_the_log():
    results = audit(LOG, rows=5, row=13)
    assert set(results.rows["row"]) <= set(LOG["row"])
    assert (results.served.rows, results.served.available_rows) == (5, 12)
    with pytest.raises(LimeReportError, match="no line for it"):
        audit(LOG, row=14)


def test_one_hot_columns_make_one_reason():
    data = pd.get_dummies(DATA[["case", "debt", "job"]], columns=["job"], dtype=int)
    cook = data["job_cook"] == 1
    log = pd.concat(
        pd.DataFrame({"row": data.index, "feature": text, "weight": weight})
        for text, weight in [
            (np.where(cook, "job_cook > 0.00", "job_cook <= 0.00"), np.where(cook, 1, -1)),
            ("job_vet=" + data["job_vet"].astype(str), 0.01),
        ]
    )
    served = audit(log, lambda frame: frame["job_cook"] + frame["debt"] / 50, data).served_reasons
    assert set(zip(served["reason"], served["status"], strict=True)) == {("job", "size")}
    assert served["weight"].to_numpy() == pytest.approx(terms(DATA)["job"] - cook.mean(), abs=0.01)


def test_shap_values_of_one_hot_columns_are_read_from_a_wide_table():
    data = pd.get_dummies(DATA[["case", "job"]], columns=["job"], dtype=int)
    values = (data.drop(columns="case") - data.mean(numeric_only=True)) * [1, 0, 3]
    results = audit(values, lambda frame: frame["job_cook"] + 3.0 * frame["job_vet"], data)
    assert results.served_reasons["effect"].to_numpy() == pytest.approx(values.sum(axis=1))
    assert results.rates.upheld.share == 1


@pytest.mark.filterwarnings("ignore:DataFrame has 2 to 3 runs")
def test_several_runs_measure_stability_and_the_first_is_tested():
    flipped = LOG.assign(weight=np.where(LOG["row"] == 3, -3, 1) * LOG["weight"])
    runs = [flipped.assign(run=10), LOG.assign(run=9), LOG[:5].assign(run=11)]
    results = audit(pd.concat(runs).assign(score=0.9))
    assert results.served.runs == 2
    assert results.rows["verdict"].tolist() == ["unstable", *["stable_only"] * 11]
    assert "opposite" not in set(results.served_reasons["result"])
    assert set(results.weights.query("row == 3")["status"]) == {"none"}
    assert (results.rates.faithful.share, results.rates.close) == (1, None)


def audit_text(text, tmp_path, codes=None, **options):
    """The served lines of a log that is given as the text of its file."""
    (tmp_path / "log.csv").write_text(text, "utf-8")
    if codes:
        columns = ["debt", "late", "income"]
        options["dictionary"] = pd.DataFrame({"column": columns, "label": "", "reason": codes})
    served = audit(tmp_path / "log.csv", shap_rows=0, **options).served_reasons
    return served[served["rank"].notna()]


def test_an_id_is_text_and_an_exact_match_comes_first(tmp_path):
    data = DATA.assign(case=["007", "7", "8.0", *DATA["case"][3:]])
    served = audit_text("case,reason_1\n007,debt\n8,late\n", tmp_path, data=data, row_id="8")
    assert served[["row", "reason"]].to_numpy().tolist() == [[0, "debt"], [2, "late"]]


@pytest.mark.parametrize(
    ("codes", "cells"),
    [
        (["01", "02", "03"], "02,01,"),
        (["01", "02", "03"], "2.0,1,NA"),
        (["1.1", "1.10", "1.2"], "1.10,1.1,"),
        (["DE", "NA", "IN"], "NA,DE,NULL"),
        (["=debt", "-late", "@"], "'-late,'=debt,"),
    ],
)
def test_a_reason_code_is_text(codes, cells, tmp_path):
    text = f"\ufeffrow,case,Reason #1,adverse-reason 2,3rd reason\n0,A000,{cells}\n"
    assert audit_text(text, tmp_path, codes)["feature"].tolist() == ["late", "debt"]


@pytest.mark.parametrize("options", [{}, {"id": None}])
def test_a_row_column_tells_apart_rows_that_share_an_id(options, tmp_path):
    text = "row,case,reason_1,reason_2\n3,A,AGE,\n4,A,debt ratio,Yearly income\n"
    labels = DICTIONARY.drop(columns="reason")
    served = audit_text(text, tmp_path, data=DATA.assign(case="A"), dictionary=labels, **options)
    assert served[["row", "reason"]].to_numpy().tolist() == [[3, "age"], [4, "debt"], [4, "income"]]


def test_a_rule_and_its_weight_may_have_a_decimal_comma(tmp_path):
    text = "row;feature;weight\n0;debt > 1,500;0,250\n0;-9,5 < late <= 9,5;1,5\n"
    served = audit_text(text, tmp_path, data=DATA.assign(debt=DATA["debt"] + 2))
    assert served["weight"].tolist() == [1.5, 0.25]
    assert "untrue" not in set(served["result"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("row,reason_1,next one,score\n0,debt,age,700\n", "'next one', 'score', which was not"),
        ("row,reason_1\n0,debt\n1,\n", "no reason for 1 of its rows"),
        ("row,reason_1,reason_2\n0,debt,debt\n", "a reason twice for 1 "),
    ],
)
def test_what_is_left_out_of_a_log_is_named(text, message, tmp_path):
    with pytest.warns(LimeReportWarning, match=message):
        assert audit_text(text, tmp_path)["reason"].tolist() == ["debt"]


@pytest.mark.parametrize("log", [EFFECTS, pd.DataFrame({"row": DATA.index, "reason_1": "debt"})])
def test_logged_outputs_are_checked_in_every_layout(log):
    found = audit(log.assign(model_pred=9), rows=20, shap_rows=0).findings
    assert (found[0].code, found[0].facts[0].kind) == ("served-mismatch", "other-outputs")


NUMBER, WHOLE = Feature("x", "number"), Feature("x", "whole")
LEVELS = Feature("x", "category", ("100<=X<500", "no", "missing"), 2)


@pytest.mark.parametrize(
    ("feature", "rule", "true", "untrue"),
    [
        (NUMBER, "0.00 < x <= 0.00", [0.002], [0, 0.01, np.nan]),
        (NUMBER, "x > 1.50", [1.497, 9], [1.5, 1.49, np.nan]),
        (NUMBER, "−2 < x ≤ 1.5e+04", [15000], [-2, 16000]),
        (NUMBER, "x = 0.33", [1 / 3], [0.34]),
        (NUMBER, "0,20 < x <= 1.500,5", [0.21, 1500.5], [0.19, 1501]),
        (NUMBER, "x is missing", [np.nan], [0]),
        (NUMBER, "x is not missing", [0], [np.nan]),
        (WHOLE, "x <= 40.00", [40], [41]),
        (WHOLE, "x != 3", [2], [3]),
        (LEVELS, "x=100<=X<500", [0], [1, 2]),
        (LEVELS, "x = NO", [1], [0]),
        (LEVELS, "x=nan", [2], [1]),
        (LEVELS, "x=never seen", [], [0, 1, 2]),
        (Feature("x", "category", ("False", "True")), "0.00 < x <= 1.00", [1], [0]),
        (Feature("x", "category", ("0", "1")), "x=1.0", [1], [0]),
        (Feature("x", "date", seconds_per_unit=86400), "x > 1970-01-03", [3], [2]),
    ],
)
def test_a_rule_is_true_of_just_its_values(feature, rule, true, untrue):
    met = satisfies(feature, np.array([*true, *untrue], float), match_rule(rule, ["x"]).conditions)
    assert met.tolist() == [True] * len(true) + [False] * len(untrue)


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (LOG.replace({"debt": "dept"}), {}, "cites 'dept', which no column matches"),
        (LOG.replace({"debt": "dept=3"}), {"redact": "debt"}, r"cites 1 hidden reason\(s\)"),
        (LOG.replace({"job": "job=2"}), {}, "categorical_names"),
        (LOG.replace({"debt": "debt=high"}), {}, "another kind of value"),
        (BY_ID.replace({"A003": "B1"}), {}, "the id 'B1', which no row of the data has"),
        (BY_ID.replace({"A003": "B1"}), {"redact": "case"}, r"has 1 id\(s\)"),
        (BY_ID.replace({"A003": None}), {}, "'case' is empty on data line 1"),
        (BY_ID, {"data": DATA.replace({"A004": "A003"})}, "several rows of the data share"),
        (BY_ID, {"id": None}, "name its column of ids with --id"),
        (LOG.assign(row=LOG["row"] + 10), {}, "has the row '123'"),
        (pd.concat([LOG, LOG]), {}, "tell runs apart with a 'run' column"),
        (LOG.rename(columns={"weight": "phi"}), {}, "holds the weights 'weight'"),
        (LOG.rename(columns={"feature": "what"}), {}, "no column 'feature'"),
        (LOG.assign(weight=0), {}, "only weights of 0"),
        (LOG.assign(weight=LOG["weight"][1:]), {}, "'weight' is empty on data line 1"),
        (DATA[["case", "debt", "age"]].round(3), {}, "holds the rows' own values"),
        (DATA[["case", "debt"]].melt("case", var_name="feature"), {}, "the rows' own values"),
        (DATA, {}, "Check that this is the right file"),
        (LOG.replace({"debt": "debt > 1,500"}), {}, "give --decimal"),
        (pd.DataFrame({"row": [1], "reason_1": "age", "Reason 1": "job"}), {}, "more than once"),
        (pd.DataFrame({"row": ["1", "1.0"], "reason_1": "age"}), {}, "one row in two ways"),
        (EFFECTS[:50], {}, "for 50 row"),
        ("explain.py", {}, "as explain.py:NAME"),
    ],
)
def test_a_log_that_cannot_be_matched_is_refused(log, options, message):
    with pytest.raises(LimeReportError, match=message):
        audit(log, **options)
