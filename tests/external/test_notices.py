"""An adverse row that got no reason counts against an audit, however few rows are analysed."""

import numpy as np
import pandas as pd
import pytest
from external.served_kit import DATA, EFFECTS, audit, score

import limereport
from limereport.options.settings import Gates
from limereport.workflow.gates import apply_gates

DECISION = {"threshold": 0, "adverse": "above"}
ADVERSE = DATA.index[score(DATA) >= 0]
NOTICES = pd.DataFrame({"case": DATA["case"], "reason_1": EFFECTS.idxmax(axis=1)}).loc[ADVERSE]
BLANK, ABSENT = ADVERSE[:3], ADVERSE[-20:]
FAULTY = NOTICES.assign(reason_1=NOTICES["reason_1"].drop(BLANK)).drop(ABSENT)


def passes(results, **gates):
    return apply_gates(results, Gates(**gates))[0].status == "pass"


def test_a_notice_for_every_adverse_row_raises_nothing():
    blank_for_the_others = NOTICES.reindex(DATA.index).assign(case=DATA["case"])
    results = audit(blank_for_the_others, **DECISION)
    assert (results.findings, results.missing_notice_table) == ([], None)
    assert (results.rates.upheld.share, results.rates.upheld.checked) == (1, len(ADVERSE))


def test_blank_and_absent_notices_count_against_the_audit(tmp_path):
    results = audit(FAULTY, **DECISION)
    assert results.rows.query("served == 'missing'")["row"].tolist() == [*BLANK, *ABSENT]
    for rate in (results.rates.upheld, results.decision.sides[0].rates.upheld):
        assert (rate.passed, rate.checked) == (len(ADVERSE) - 23, len(ADVERSE))
    (finding,) = results.findings
    assert finding.message.startswith(
        f"No reason was given for 23 of {len(ADVERSE)} adverse rows. "
        "The notice is blank for 3, and the log has no line for 20."
    )
    assert "--partial-log" in finding.message
    results.write(tmp_path, format="html,rows,md")
    assert "got no reasons at all" in (tmp_path / "report.html").read_text("utf-8")
    assert results.redacted(redact="case").missing_notice_table.id is None


def test_a_small_sample_lists_every_missing_notice_and_cannot_pass_a_gate_by_luck(tmp_path):
    results = audit(NOTICES[1:], rows=3, **DECISION)
    assert results.rates.upheld.share == 1
    assert passes(results, min_adverse_upheld=0.98)
    assert not passes(results, min_adverse_upheld=0.99)
    assert not passes(results, min_upheld=0.99)
    results.write(tmp_path, format="html")
    assert f"No. 1 of {len(ADVERSE)} adverse rows" in (tmp_path / "report.html").read_text("utf-8")
    listed = pd.read_csv(tmp_path / "missing_notices.csv").to_numpy().tolist()
    assert listed == [[ADVERSE[0], DATA["case"][ADVERSE[0]], "absent"]]
    assert limereport.load(tmp_path).findings == results.findings


@pytest.mark.parametrize("log", [NOTICES.assign(reason_1=""), (EFFECTS * np.nan)])
def test_a_log_of_blank_notices_upholds_nothing(log, tmp_path):
    results = audit(log, rows=5, **DECISION)
    assert set(results.rows["served"]) == {"missing"}
    assert results.missing_notice_table.row.tolist() == list(ADVERSE)
    assert "--partial-log" not in results.findings[0].message
    results.write(tmp_path, format="html,rows,md")
    assert limereport.load(tmp_path).rates.upheld.passed == 0


def test_a_partial_log_is_held_only_to_its_own_rows(tmp_path):
    results = audit(FAULTY, partial_log=True, **DECISION)
    assert results.missing_notice_table.row.tolist() == list(BLANK)
    assert (results.rates.upheld.passed, results.rates.upheld.checked) == (
        len(FAULTY) - 3,
        len(FAULTY),
    )
    results.write(tmp_path, format="html")
    page = " ".join((tmp_path / "report.html").read_text("utf-8").split())
    assert f"from row {ADVERSE[0]} to row {ADVERSE[-21]}" in page
    assert f"other {len(ADVERSE) - len(FAULTY)} adverse rows in the data were not audited" in page


def test_ranked_reasons_are_not_said_to_hold_without_an_adverse_side():
    results = audit(NOTICES, rows=10)
    assert set(results.rows["served"]) == {"undecided"}
    assert set(results.served_reasons["status"]) == {"none"}
    assert not passes(results, min_upheld=0)
