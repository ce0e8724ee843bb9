import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from external import served_kit

import limereport
from limereport.results.store import to_json
from limereport.results.summaries import Finding, Rate


def store(results, **changes):
    Path("results.json").write_bytes(to_json(results.model_copy(update=changes)))
    return "results.json"


def of_twenty(passed):
    return Rate(passed=passed, checked=20, low=0, high=1)


@pytest.fixture
def known(project):
    """Stable 0.9, reliable 0.25, coverage 0.8, disagreement 0.3."""
    results = limereport.load("out")

    def changed(record, **changes):
        return record.model_copy(update=changes)

    rates = {"stable": of_twenty(18), "reliable": of_twenty(5)}
    results.row_table.stable[:] = ["passed"] * 18 + ["failed"] * 2
    results.row_table.verdict[:] = ["reliable"] * 5 + ["large_gap"] * 15
    counts = {"agrees": 5, "opposite": 1, "lime_only": 1, "shap_only": 1, "undecided": 2}
    return store(
        results,
        rates=changed(results.rates, **rates),
        pick=changed(results.pick, rows=[changed(results.pick.rows[0], coverage=0.8)]),
        comparison=changed(results.comparison, counts=counts),
        findings=[Finding(code="possible-leak", severity="warning", message="Debt decides all.")],
        findings_checked=["possible-leak", "off-manifold"],
    )


@pytest.mark.parametrize(
    ("gate", "passing", "failing", "line"),
    [
        ("--min-stable", 0.9, 0.901, "min-stable: 0.90 is below 0.901"),
        ("--min-reliable", 0.25, 0.26, "min-reliable: 0.25 is below 0.26"),
        ("--min-coverage", 0.8, 0.81, "min-coverage: 0.80 is below 0.81"),
        ("--max-disagreement", 0.3, 0.29, "max-disagreement: 0.30 is above 0.29"),
        ("--fail-on", "off-manifold", "possible-leak", "fail-on possible-leak: Debt decides all."),
    ],
)
def test_each_gate_turns_at_its_limit(known, run, gate, passing, failing, line):
    passed, failed = run("check", known, gate, passing), run("check", known, gate, failing)
    assert (passed.code, failed.code) == (0, 1)
    assert passed.out.startswith("pass") and failed.out == f"FAIL  {line}\n"


@pytest.mark.parametrize("gate", ["--min-with-reasons", "--min-adverse-with-reasons"])
def test_the_gates_on_reasons_count_the_rows_that_have_one(run, analyse, loans, gate):
    def flat_in_places(frame):
        """Nothing pushes a row up to the ceiling alone where both features are past it."""
        return np.maximum(frame["income"] > -0.6, frame["debt"] > -0.6) + 0 * frame["age"]

    options = {"threshold": 0.5, "adverse": "above", "shap_rows": "all", "target": None}
    results = analyse(flat_in_places, loans[["income", "debt", "age"]], runs=3, **options)
    rows = results.rows.query("adverse" if "adverse" in gate else "sampled")
    share = rows["row"].isin(results.reasons["row"]).mean()
    assert 0 < share < 1
    codes = [run("check", store(results), gate, share + more).code for more in (0, 0.001)]
    assert codes == [0, 1]
    untested = run("check", Path(__file__).parents[1] / "samples/format-1", gate, 0)
    assert untested.code == 1 and "not measured" in untested.out


@pytest.mark.parametrize("gate", ["--min-upheld", "--min-adverse-upheld"])
def test_the_gates_on_served_reasons_count_the_rows_that_hold(project, run, gate):
    log = served_kit.log_of()
    log.loc[log["row"] % 4 == 0, "weight"] *= -1
    audit = served_kit.audit(log, threshold=0, adverse="above")
    rows = audit.rows.query("adverse" if "adverse" in gate else "sampled")
    most = (rows["row"] % 4 > 0).mean()
    assert [run("check", store(audit), gate, most + more).code for more in (-0.1, 0.001)] == [0, 1]
    for location, unanswered, why in [
        (Path(__file__).parents[1] / "samples/format-2", gate, "not measured"),
        ("results.json", "--min-stable", "one run"),
        ("results.json", "--min-reliable", "several runs"),
    ]:
        result = run("check", location, unanswered, 0)
        assert result.code == 1 and why in result.out


def test_gates_and_the_folder_come_from_the_config(known, run):
    Path("limereport.toml").write_text('out = "."\nmin_stable = 0.95\nmin_reliable = 0')
    result = run("check")
    assert result.code == 1
    assert [line[:4] for line in result.out.splitlines()] == ["FAIL", "pass"]
    assert run("check", "--min-stable", "0.5").code == 0


@pytest.mark.parametrize(
    "gate", ["--max-disagreement 1", "--min-coverage 0", "--min-stable 0", "--fail-on data-shift"]
)
def test_a_gate_that_cannot_be_answered_fails(project, run, gate):
    results = limereport.load("out")
    rates = results.rates.model_copy(update={"stable": None})
    results.row_table.stable[:] = "not_checked"
    result = run("check", store(results, comparison=None, pick=None, rates=rates), *gate.split())
    assert result.code == 1 and re.search("not measured|not looked for", result.out)


def test_passing_gates_do_not_hide_a_finding_that_discredits_the_weights(project, run):
    findings = [Finding(code="off-manifold", severity="error", message="Fooled.", discredits=True)]
    result = run("check", store(limereport.load("out"), findings=findings), "--min-reliable", "0")
    assert result.code == 0 and "no explanation can be trusted" in result.out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("out", "nothing to check"),
        ("out --fail-on leak", "is not a finding. Choose from: "),
        ("out --min-stable 90", "less than or equal to 1"),
        ("nowhere --min-stable 0.5", "Cannot read nowhere"),
    ],
)
def test_bad_usage(project, run, words, message):
    result = run("check", *words.split())
    assert result.code == 2 and message in result.err


def test_the_written_problem_matcher_finds_the_right_lines(run, loans, analyse):
    frame = loans.head(80).assign(remark=[f"applicant {row};" for row in range(80)])
    frame.loc[2, "remark"] += "\nsee\n\nfile"
    frame = frame[["remark", *loans]]
    Path("my loans.csv").write_text(
        "Loans, by quarter\n\n" + frame.to_csv(index=False, lineterminator="\n")
    )
    results = analyse(data="my loans.csv", rows=30, samples=100)
    findings = [
        Finding(code="data-shift", severity="warning", message="Odd\n[rows].", rows=[2, 3, 79]),
        Finding(code="correlated-features", severity="note", message="Alike."),
    ]
    run("init")
    tasks = json.loads(Path(".vscode/tasks.json").read_text())["tasks"]
    pattern = next(task for task in tasks if "check" in task["args"])["problemMatcher"]["pattern"]

    result = run("check", store(results, findings=findings), "--data", "my loans.csv")
    assert result.code == 0
    source, found = Path("my loans.csv").read_text().split("\n"), set()
    for line in result.out.splitlines():
        match = re.match(pattern["regexp"], line)
        assert match[pattern["file"]] == "my loans.csv"
        row = re.match(r"Row (\d+):", match[pattern["message"]])
        start = f"applicant {row[1]};" if row else "Loans"
        assert source[int(match[pattern["line"]]) - 1].lstrip('"').startswith(start)
        found.add((row and int(row[1]), match[pattern["code"]]))
    failed = results.rows.query("verdict != 'reliable'")
    assert len(failed)
    assert found == {
        *zip(failed["row"], failed["verdict"], strict=True),
        *((row, "data-shift") for row in (2, 3, 79)),
        (None, "correlated-features"),
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_lines_are_counted_past_a_blank_one(run, loans, analyse, encoding):
    text = "\n" + loans.to_json(orient="records", lines=True)
    Path("loans.jsonl").write_text(text, encoding, newline="\r\n")
    findings = [Finding(code="data-shift", severity="warning", message="Odd.", rows=[5])]
    stored = store(analyse(data="loans.jsonl", rows=2), findings=findings)
    assert run("check", stored, "--data", "loans.jsonl").out.startswith("loans.jsonl:7:1: warning")


def test_a_file_without_lines_is_refused(run, loans, analyse):
    loans.to_csv("loans.csv.gz", index=False)
    result = run("check", store(analyse(data="loans.csv.gz", rows=2)), "--data", "loans.csv.gz")
    assert result.code == 2 and "no lines" in result.err


def test_other_data_is_refused(project, run):
    Path("loans.csv").write_text(Path("loans.csv").read_text().replace("yes", "no", 1))
    result = run("check", "out", "--data", "loans.csv")
    assert result.code == 2 and "SHA-256 differs" in result.err


_IMPORTS = """
import sys
from limereport.cli.main import app

def imported(*commands):
    for command in commands:
        app(command.split(), standalone_mode=False)
    return {name.partition(".")[0] for name in sys.modules}

assert not imported("--help", "report --help") & {"numpy", "rich"}
assert not imported("check out --min-stable 0", "check out --data loans.csv") & {"pandas", "scipy"}
assert not imported("render out --format html") & {"sklearn", "shap", "lime"}
assert not imported("diff out out --out d --format html,md") & {"shap", "lime"}
"""


def test_commands_on_stored_results_import_no_model_library(project):
    subprocess.run([sys.executable, "-c", _IMPORTS], check=True)
    assert Path("d/diff.md").exists() and Path("out/report.html").exists()
