"""Served reasons against a model whose effects are known, with faults planted in them."""

import re

import numpy as np
import pandas as pd
import pytest
from external.served_kit import DATA, DICTIONARY, EFFECTS, audit, log_of, risk, score, terms

import limereport

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LOG = log_of()
RANKS = LOG.drop(columns="weight")
SHUFFLED = np.random.default_rng(0).permutation(len(DATA))


def findings(results):
    return {finding.code: finding for finding in results.findings}


def lines_of(results, *reasons):
    return results.served_reasons.query("reason in @reasons and result != 'left_out'")


def test_a_true_log_of_one_run_is_upheld_and_says_nothing_of_stability():
    results = audit(LOG)
    assert (results.rates.upheld.share, results.findings) == (1, [])
    assert (results.rates.stable, results.rates.reliable, results.comparison) == (None,) * 3
    assert set(results.rows["verdict"]) == set(results.rows["stable"]) == {"not_checked"}
    served = results.served_reasons
    assert served["effect"].to_numpy() == pytest.approx(LOG["weight"], abs=0.03)
    assert set(served["status"]) == {"size"}
    quoted = results.weights.query("status != 'none'")
    assert quoted[["row", "feature"]].to_numpy().tolist() == LOG.iloc[:, :2].to_numpy().tolist()


@pytest.mark.parametrize("column", ["effect", "rank"])
def test_a_log_of_the_tested_reasons_is_upheld(column):
    def model(frame):
        return risk(frame.assign(debt=frame["debt"] * (1 + frame["late"].abs())))

    tested = audit(None, model, adverse="above", runs=3, samples=100).reasons
    log = tested[["id", "feature", column]].rename(columns={"effect": "weight"})
    assert audit(log, model, adverse="above", seed=1).rates.upheld.share >= 0.99


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        (log_of(-EFFECTS), "other-class"),
        (LOG.assign(row=SHUFFLED[LOG["row"]]), "other-rows"),
        (RANKS.assign(row=SHUFFLED[LOG["row"]]), "other-rows"),
        (log_of(EFFECTS * [1, -1, 1, -2, 1]), "other-model"),
        (EFFECTS * [0.2, 3, 1, 2, 1], "other-model-sums"),
        (LOG.assign(model_pred=-score(DATA)[LOG["row"]].to_numpy()), "other-class-outputs"),
        (LOG.assign(model_pred=1 + score(DATA)[LOG["row"]].to_numpy()), "other-outputs"),
        (LOG.assign(model_pred=score(DATA)[LOG["row"]].round(2).to_numpy()), None),
        (EFFECTS, None),
    ],
)
def test_a_log_that_belongs_elsewhere_is_named(log, kind):
    results = audit(log)
    doubt = findings(results).get("served-mismatch")
    assert (doubt and doubt.facts[0].kind) == kind
    upheld = results.served_reasons.query("status != 'none' and stated != ''")
    truth = EFFECTS.stack()[list(zip(upheld["row"], upheld["feature"], strict=True))].to_numpy()
    assert (truth * upheld["weight"] > 0).all()


@pytest.mark.parametrize("name", ["shoe", "case"])
def test_a_column_that_the_model_never_uses_is_named(name):
    log = log_of(EFFECTS.assign(**{name: DATA["shoe"]}))
    results, citing = audit(log), set(log["row"][log["feature"] == name])
    assert list(findings(results)) == ["inert-reason"]
    assert f"“{name}” is given as a reason for {len(citing)} rows" in results.findings[0].message
    assert set(results.rows.query("served == 'fails'")["row"]) == citing
    assert set(lines_of(results, name)["status"]) == {"none"}


def test_one_idle_citation_of_a_feature_that_matters_elsewhere_fails_only_its_row():
    def model(frame):
        return frame["debt"] + frame["late"] * (frame["job"] == "cook")

    log = pd.DataFrame({"row": DATA.index, "feature": "debt", "rank": 1})
    vets = DATA.index[DATA["job"] == "vet"]
    for rows, is_named in ((vets[:1], False), (vets[:3], True)):
        more = pd.DataFrame({"row": rows, "feature": "late", "rank": 2})
        results = audit(pd.concat([log, more]), model, shap_rows=0)
        assert results.served_reasons.query("result == 'inert'")["row"].nunique() == len(rows)
        assert ("inert-reason" in findings(results)) == is_named


def test_a_trace_on_an_unused_column_is_a_reason_only_where_it_was_chosen():
    values = EFFECTS.assign(shoe=1e-4)
    chosen = log_of(values, top=6).query("rank < 3 or feature == 'shoe'")
    assert "inert-reason" in findings(audit(chosen))
    assert findings(audit(values)) == {}


@pytest.mark.parametrize("columns", [["weight"], ["rank"]])
def test_a_main_reason_that_is_left_out_is_named(columns):
    results = audit(log_of(skip=1)[["row", "feature", *columns]])
    assert list(findings(results)) == ["omitted-reason"]
    assert results.findings[0].features[0] == "debt"
    left_out = results.served_reasons.query("result == 'left_out'")
    main = log_of(top=1)
    assert set(zip(left_out["row"], left_out["reason"], strict=True)) <= set(
        zip(main["row"], main["feature"], strict=True)
    )
    assert len(left_out) > 0.95 * len(DATA)


def test_a_short_list_and_one_of_a_single_direction_leave_nothing_out():
    raising = log_of(EFFECTS[EFFECTS > 0.5], top=2)
    for log in (log_of(top=1), raising):
        assert "left_out" not in set(audit(log).served_reasons["result"])


def test_a_size_is_upheld_only_near_the_effect():
    assert set(audit(log_of(EFFECTS * 3)).served_reasons["status"]) == {"direction"}
    row = int((EFFECTS["debt"].abs() / EFFECTS["job"].abs()).idxmax())
    log = pd.DataFrame({"row": row, "feature": ["job", "debt"]})
    log["weight"] = np.sign(EFFECTS.loc[row, ["job", "debt"]].to_numpy())
    assert audit(log).served_reasons["result"][:2].tolist() == ["overstated", "misordered"]


def test_a_ranked_code_has_no_size_and_pushes_towards_the_adverse_side():
    log = pd.DataFrame({"case": DATA["case"], "reason_1": "Income too low"})
    results = audit(log, dictionary=DICTIONARY, threshold=0, adverse="above")
    lines = lines_of(results, "Income too low").set_index("row")
    adverse, effect = score(DATA) >= 0, EFFECTS["income"]
    assert set(lines["result"][adverse & (effect > 0.3)]) == {"holds"}
    assert set(lines["result"][adverse & (effect < -0.3)]) == {"opposite"}
    assert set(lines["stated"][~adverse]) == {""}
    assert set(lines["status"]) == {"direction", "none"}
    assert results.weights["mean"].isna().all()
    assert results.pick is None
    holding = (results.rows["served"] == "holds")[adverse]
    assert results.decision.sides[0].rates.upheld.share == holding.mean()
    assert "Credit record" in findings(results)["omitted-reason"].features


def test_the_columns_of_a_code_are_taken_from_the_same_reference_row():
    """Replaced one at a time, or from different rows, twins would seem to matter a great deal."""
    data = DATA.assign(late=DATA["debt"])

    def model(frame):
        return 5 * (frame["debt"] - frame["late"]) ** 2 + frame["debt"] + frame["income"]

    effect = data["debt"] - data["debt"].mean()
    log = pd.DataFrame({"row": data.index, "feature": "Credit record", "weight": effect})
    lines = lines_of(audit(log, model, data, dictionary=DICTIONARY), "Credit record")
    assert lines["effect"].to_numpy() == pytest.approx(effect, abs=0.1)
    assert (np.abs(lines["effect"].to_numpy() - effect) <= 3 * lines["effect_error"].max()).all()


def test_rules_are_held_to_the_row_and_weighed_as_limes_are():
    rules = np.where(DATA["job"] == "cook", "job=cook", "job=vet")
    log = pd.DataFrame({"row": DATA.index, "feature": rules, "weight": 1.0})
    lines = lines_of(audit(log, lambda frame: terms(frame)["job"]), "job")
    found = set(zip(DATA["job"], lines["result"], lines["status"], strict=True))
    assert found == {("cook", "holds", "size"), ("vet", "opposite", "none")} | {
        ("pilot", "untrue", "none")
    }


def test_with_no_discretize_a_weight_is_a_slope():
    slopes = pd.DataFrame({"debt": 2 * DATA["debt"].std(), "income": -1.5}, DATA.index)
    lines = lines_of(audit(log_of(slopes), discretize=False), "debt").set_index("row")
    assert set(lines["status"][EFFECTS["debt"].abs() > 0.5]) == {"size"}
    assert "opposite" not in set(lines["result"])
    assert "opposite" in set(lines_of(audit(log_of(slopes)), "debt")["result"])


def test_redundant_causes_are_not_called_inert():
    def model(frame):
        return 1.0 * ((frame["debt"] > 0) | (frame["late"] > 0)) + frame["income"] / 100

    both = DATA.index[(DATA["debt"] > 0) & (DATA["late"] > 0)]
    results = audit(pd.DataFrame({"row": both, "feature": "debt", "weight": 0.1}), model)
    assert set(lines_of(results, "debt")["result"]) == {"undecided"}


def test_the_words_of_a_text_are_audited():
    def model(frame):
        return frame["text"].str.count("good") - 2.0 * frame["text"].str.count("bad")

    data = pd.DataFrame({"text": ["a good day", "a bad day", "good and bad", "good night"]})
    log = [(0, "good", 1), (1, "bad", 2), (2, "good", 1), (2, "and", -1), (3, "bad", -2)]
    log = pd.DataFrame(log, columns=["row", "feature", "weight"])
    results = limereport.analyze(model, data, text="text", explanations=log)
    assert results.served_reasons["result"].tolist() == [
        *("holds", "opposite", "holds", "inert", "left_out", "untrue", "left_out")
    ]
    hidden = results.redacted(redact="text").model_dump_json()
    assert [word for word in ('"good"', '"bad"', '"and"') if word in hidden] == []


@pytest.mark.parametrize("options", [{"redact": ["job", "age", "case"]}, {"redact_values": True}])
def test_redaction_hides_the_cells_in_rules_and_labels(options, tmp_path):
    job = np.where(DATA["job"] == "cook", "Works in a kitchen", "job=" + DATA["job"])
    texts = [job, "age > 18.25", "age = " + DATA["age"].astype(str), "shoe > -77.25"]
    log = pd.concat(
        pd.DataFrame({"row": DATA.index, "feature": text, "weight": 1.0})[at % 2 :: 2]
        for at, text in enumerate(texts)
    )
    results = audit(log, dictionary=DICTIONARY)
    assert "job=pilot" in set(results.served_reasons["served"])
    hidden = results.redacted(**options)
    assert (
        hidden.model_dump_json() == audit(log, dictionary=DICTIONARY, **options).model_dump_json()
    )
    paths = hidden.write(tmp_path, format="html,rows")
    written = "".join(path.read_text("utf-8") for path in paths)
    secrets = ["pilot", "kitchen", "A007", r"\bage = \d", *[r"> 18\.25"] * ("redact" in options)]
    assert [secret for secret in secrets if re.search(secret, written)] == []
    assert limereport.load(tmp_path).served == hidden.served


def test_a_rule_about_a_column_that_is_no_input_is_stored_without_its_value():
    results = audit(LOG.replace({"feature": {"age": "case=A007"}}))
    assert set(lines_of(results, "case")["served"]) == {"case"}
