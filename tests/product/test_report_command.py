import io
import json
import re
import signal
import subprocess
import sys

import joblib
import pandas as pd
import pytest
from commands.terminal_kit import run_command
from limereport.cli.main import main
from sklearn.linear_model import LogisticRegression

import limereport
from limereport.options.settings import Document, Execution, Files, Settings, flag

REPORT = ["report", "model.joblib", "data.csv", "--target", "label"]
SMALL = ["--samples", "300", "--runs", "3", "--shap-rows", "10", "--format", "html"]


def test_report_says_what_it_inferred_and_writes_the_contract(project, capsys):
    code, out, err = run_command(capsys, *REPORT, *SMALL, "--row", "7")
    assert code == 0
    for inferred in ("binary classifier", "“yes”", "1 categorical: region", "Ignored    note"):
        assert inferred in err
    folder = project / "limereport-out"
    names = {"report.html", "results.json", "rows.csv", "weights.csv", "reasons.csv"}
    names.add("predictions.csv")
    assert {path.name for path in folder.iterdir()} == {*names, "limereport.manifest.json"}
    assert all(name in out for name in names)

    rows, data = pd.read_csv(folder / "rows.csv"), pd.read_csv("data.csv")
    assert rows["prediction"].to_numpy() == pytest.approx(
        joblib.load("model.joblib").predict_proba(data)[:, 1], abs=1e-12
    )
    assert list(rows)[:8] == (
        "row prediction verdict jaccard fidelity heldout_fidelity local_gap pick_rank".split()  # noqa: SIM905
    )
    weights = pd.read_csv(folder / "weights.csv")
    assert ",".join(list(weights)[:13]) == (
        "row,feature,rule,mean,std,cv,sign_consistency,top_k_share,status,contribution,shap,"
        "shap_error,agreement"
    )
    assert weights.query("row == 7")["shap"].notna().all()
    assert json.loads((folder / "results.json").read_text("utf-8"))["format_version"] == 3


def test_render_gives_the_same_page_without_the_model(project, capsys):
    run_command(capsys, *REPORT, *SMALL, "--quick")
    (project / "model.joblib").unlink()
    assert (
        run_command(capsys, "render", "limereport-out", "--out", "b", "--format", "html").code == 0
    )
    for name in ("report.html", "results.json", "rows.csv", "weights.csv"):
        assert (project / "b" / name).read_bytes() == (
            project / "limereport-out" / name
        ).read_bytes()


def test_the_stored_command_gives_the_same_settings(project, capsys):
    flags = [
        "--top",
        "2",
        "--no-discretize",
        "--class",
        "no",
        "--row",
        "3",
        "--row",
        "5",
        "--quick",
    ]
    run_command(capsys, *REPORT, *SMALL, *flags)
    first = limereport.load("limereport-out")
    run_command(capsys, *first.provenance.command.split()[1:], "--out", "b", "--format", "html")
    again = limereport.load("b")
    assert again.settings == first.settings
    assert again.weights.equals(first.weights)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["report", "nowhere.joblib", "data.csv"], "nowhere.joblib"),
        (["report", "model.joblib", "nowhere.csv"], "nowhere.csv"),
        (["report", "model.joblib", "narrow.csv"], "income"),
        ([*REPORT[:3], "--target", "outcome"], "outcome"),
        (["report", "unfitted.joblib", "data.csv"], "not been fitted"),
        (["report", "broken.py:predict", "data.csv"], "out of order"),
        (["report", "broken.py:predict", "data.csv"], "service or file"),
        (["report", ".", "data.csv"], "FILE.py:NAME"),
        ([*REPORT, "--runs", "many"], "--runs got 'many'"),
        ([*REPORT, "--bins", "tercile"], "'quartile', 'decile' or 'entropy'"),
        ([*REPORT, "--rows", "-1"], "--rows got"),
        ([*REPORT, "--top", "3", "--top-k", "4"], "Lower --top-k"),
        ([*REPORT, "--class", "maybe"], "Choose from: no, yes"),
        ([*REPORT, "--row", "120"], "0 to 119"),
        ([*REPORT, "--samples", "9000000"], "limit"),
        ([*REPORT, "--redact", "salary"], "nothing would be hidden"),
        ([*REPORT, "--format", "docx"], "--format got 'docx'"),
        (["render", "nowhere"], "nowhere"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(project, capsys, words, cause):
    pd.read_csv("data.csv").drop(columns="income").to_csv("narrow.csv", index=False)
    joblib.dump(LogisticRegression(), "unfitted.joblib")
    (project / "broken.py").write_text("def predict(table):\n    raise OSError('out of order')\n")
    code, out, err = run_command(capsys, *words)
    assert (code, out) == (2, "")
    assert err.count("Error: ") - err.count("OSError: ") == 1
    assert cause in err
    assert not (project / "limereport-out").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_exits_cleanly(project):
    command = [sys.executable, "-m", "limereport.cli", *REPORT, "--around-row", "--runs", "100"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if line.startswith("Repeating LIME"))
        process.send_signal(signal.SIGINT)
        rest = process.stderr.read()
    assert process.returncode == 130
    assert "Traceback" not in rest
    assert not (project / "limereport-out").exists()


def test_a_job_too_large_for_memory_is_refused_with_the_most_that_fit(project, capsys, monkeypatch):
    monkeypatch.setattr("limereport.preflight.validation.MAX_CELLS", 3000)
    code, _, err = run_command(capsys, *REPORT, *SMALL)
    assert code == 2 and "--rows is 120, above the limit of 100 for 3 features" in err
    assert run_command(capsys, *REPORT, *SMALL, "--rows", 100).code == 0


@pytest.mark.parametrize("code_page", ["cp1252", "ascii"])
def test_redirected_output_is_utf_8_whatever_the_code_page(monkeypatch, code_page):
    stream = io.TextIOWrapper(io.BytesIO(), code_page, write_through=True)
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(sys, "argv", ["limereport", "render", "−0.5 ≤ 收入"])
    with pytest.raises(SystemExit, match="2"):
        main()
    assert "Cannot read −0.5 ≤ 收入" in stream.buffer.getvalue().decode()


_LOUD_AND_UNTIDY = """
import os, weakref

alive = weakref.WeakSet()

class Cycle:
    def __init__(self):
        self.itself, self.objects = self, [[] for _ in range(500)]
        alive.add(self)

def predict(table):
    for _ in range(100):
        Cycle()
    os.write(1, f"NOISE {len(alive)} ".encode())
    return table["age"]
"""


def test_a_models_native_prints_stay_out_of_the_json_and_its_cycles_are_collected(project):
    (project / "loud.py").write_text(_LOUD_AND_UNTIDY)
    words = ["explain", "loud.py:predict", *REPORT[2:], *SMALL[:4], "--row=1", "--quick", "--json"]
    done = subprocess.run([sys.executable, "-m", "limereport.cli", *words], capture_output=True)
    assert json.loads(done.stdout)["row"] == 1
    alive = [int(count) for count in re.findall(rb"NOISE (\d+)", done.stderr)]
    assert len(alive) > 3 and max(alive) < 200


def test_help_lists_every_option_once_and_the_usual_ones_first(capsys):
    listed = run_command(capsys, "report", "--help").out
    flags = re.findall(r"(?m)^  (--[\w-]+)", listed)
    fields = [
        name for group in (Files, Settings, Execution, Document) for name in group.model_fields
    ]
    assert sorted(flags) == sorted(map(flag, [*fields, "out", "config", "no_config", "help"]))
    first = listed.partition("Most often needed:\n")[2].partition("\n\n")[0]
    assert "The table of rows to explain.  [required]" in listed
    assert flags[0] == "--target" and 5 <= first.count("\n  --") <= 12


def test_help_imports_no_heavy_library():
    script = "import sys, limereport.cli.main; print({'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
