"""Awkward tables and odd settings go through every stage, and print no NaN and no warning."""

import re

import numpy as np
import pandas as pd
import pypdf
import pytest

import limereport
from limereport.diagnose.findings import CHECKS
from limereport.results.summaries import Finding

COLUMNS = {
    "plain": lambda rng, n: rng.normal(size=n),
    "tiny": lambda rng, n: rng.normal(size=n) * 1e-12,
    "huge": lambda rng, n: rng.lognormal(size=n) * 1e15,
    "whole": lambda rng, n: rng.integers(0, 5, n),
    "zeros": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.15),
    "gaps": lambda rng, n: np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n)),
    "infinite": lambda rng, n: np.where(rng.random(n) < 0.1, np.inf, rng.normal(size=n)),
    "flag": lambda rng, n: rng.random(n) < 0.5,
    "word": lambda rng, n: rng.choice(["a", "b", "c"], n),
    "many": lambda rng, n: rng.integers(0, 200, n).astype(str).astype(object) + "x",
    "date": lambda rng, n: pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
}
OPTIONS = [
    {},
    {"discretize": False},
    {"around_row": True, "rows": 4},
    {"top": 1, "picks": 12},
    {"bins": "decile", "selection": "lasso_path"},
    {"kernel_width": 0.01},
    {"kernel_width": 0.05, "discretize": False},
    {"shap_rows": 0, "rows": 1},
    {"engine": "lime", "rows": 3},
    {"redact_values": True, "shap_rows": 1},
]


def numbers_of(column):
    if column.dtype.kind == "M":
        return (column - pd.Timestamp("2020")).dt.days.to_numpy(float)
    if column.dtype.kind in "fiub":
        return np.nan_to_num(column.to_numpy(float), nan=0, posinf=0)
    return column.str.contains("a|1").to_numpy(float)


def random_case(seed):
    rng = np.random.default_rng(seed)
    names, size = rng.choice(list(COLUMNS), rng.choice([1, 2, 7]), False), rng.choice([10, 150])
    table = pd.DataFrame({name: COLUMNS[name](rng, size) for name in names})
    spreads = {name: numbers_of(table[name]).std() or 1 for name in names}
    scale, classes = rng.choice([1e-9, 1, 1e9]), rng.choice([0, 2, 3])

    def model(inputs):
        total = sum(np.cos(numbers_of(inputs[n]) / spreads[n] + i) for i, n in enumerate(names, 1))
        if not classes:
            return scale * total
        odds = np.exp(np.outer(total, np.arange(classes)))
        return odds / odds.sum(axis=1, keepdims=True)

    return model, table


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(30))
def test_any_table_gives_a_clean_report(seed, tmp_path):
    model, table = random_case(seed)
    options = {"rows": 25, "runs": 3, "samples": 200, "shap_rows": 8} | OPTIONS[seed % len(OPTIONS)]
    results = limereport.analyze(model, table, **options)
    results.write(tmp_path, format="html,md")
    assert limereport.load(tmp_path).rows.equals(results.rows)
    for name in ("report.html", "model_card.md"):
        text = re.sub(r"<style>.*</style>", "", (tmp_path / name).read_text("utf-8"), flags=re.S)
        assert not re.search(r"\bnan\b|\binf%|None\b(?! of| here)", text)


@pytest.mark.filterwarnings("ignore:No PDF can be written")
def test_page_one_is_one_page_at_its_fullest(project):
    results = limereport.analyze("model.joblib", "data.csv", target="label", samples=500)
    name = "a rather long name for a single feature"
    message = f"The data differs from the training data in {f'“{name}” (PSI 0.52), ' * 3}"
    message += "and so on, for as long again as the real message goes on. " * 2
    findings = [
        Finding(code=code, severity=check.severity, message=message)
        for code, check in CHECKS.items()
        if check.severity != "error" or code == "model-mismatch"
    ]
    diagnosis = results.diagnosis.model_copy(
        update={"recommended": results.diagnosis.remedies[1], "recommended_command": "word " * 21}
    )
    full = results.model_copy(update={"findings": findings, "diagnosis": diagnosis})
    marks = {"owner": name, "model_name": name, "confidentiality": "Internal"}
    full.write("out", paper="letter", sections="summary,method", **marks)
    if not (project / "out/report.pdf").exists():
        pytest.skip("needs Pango")
    pages = pypdf.PdfReader("out/report.pdf").pages
    assert pages[1].extract_text().split()[:2] == ["1", "Method"]
