"""Times limereport beside stock lime and shap, and prints the tables of docs/performance.md.

python benchmarks/speed.py [CASE ...]

A case is a name in cases.py, or your own MODEL.joblib,DATA.csv. By default all the named ones run.
"""

import compileall
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
from cases import CASES, load_case
from stock import Stock
from threadpoolctl import threadpool_limits

import limereport
import limereport.cli
from limereport.encoding.matching import prepare
from limereport.explain.shapley import shapley_values
from limereport.render.pdf import render_pdf
from limereport.render.view import View
from limereport.settings import Document, Settings
from limereport.spaces.choose import open_space
from limereport.spaces.scorer import Scorer
from limereport.workers import Observer, Workers

STOCK_EXPLANATIONS, SHAP_ROWS, REFERENCE_ORDERS = 20, 10, 3000
# The time depends on which remedy is confirmed, and so on the seed.
SEEDS = range(5)
LIME_STAGES = ("Scoring perturbations", "Repeating LIME")


class Stopwatch(Observer):
    """Each stage's seconds, with the inputs that the model scored and its processor time."""

    def __init__(self):
        self.seconds, self.inputs, self.model_seconds = Counter(), Counter(), Counter()
        self.start("Reading", None)

    def start(self, stage, steps):
        self.stage, self.last = stage, time.perf_counter()

    def advance(self):
        now = time.perf_counter()
        self.seconds[self.stage] += now - self.last
        self.last = now

    def watch(self, call):
        def watched(scorer, inputs):
            started = time.thread_time()
            outputs = call(scorer, inputs)
            self.model_seconds[self.stage] += time.thread_time() - started
            self.inputs[self.stage] += len(outputs)
            return outputs

        return watched


def through_python(model, table, options):
    stopwatch, call = Stopwatch(), Scorer.__call__
    Scorer.__call__ = stopwatch.watch(call)
    try:
        started = time.perf_counter()
        results = limereport.analyze(model, table, observer=stopwatch, **options)
        return results, stopwatch, time.perf_counter() - started
    finally:
        Scorer.__call__ = call


def through_cli(*arguments):
    return in_new_python("-m", "limereport.cli", *arguments)


def in_new_python(*arguments):
    """Wall seconds and peak megabytes. A small parent keeps this process's memory out of it."""
    parent = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, "
        "capture_output=True); print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-S", "-c", parent, sys.executable]
    started = time.perf_counter()
    peak = subprocess.run([*command, *map(str, arguments)], check=True, capture_output=True).stdout
    return time.perf_counter() - started, int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def shap_errors(model, table, stock):
    """Ours and shap's relative error on one background, and shap's seconds for a row."""
    settings, workers, rows = Settings.parse({}), Workers(), np.arange(SHAP_ROWS)
    prepared = prepare(model, table, settings)
    with open_space(prepared, rows, settings, workers) as space:
        ours = shapley_values(space, rows, workers).values
        space.orders = REFERENCE_ORDERS
        truth = shapley_values(space, rows, workers).values
        background = stock.code(prepared.decode(space.population.background))
    theirs, seconds = stock.shap(stock.values[rows], space.rows.explained, background)
    return *(np.linalg.norm(own - truth) / np.linalg.norm(truth) for own in (ours, theirs)), seconds


def blas_rate():
    """Single-precision operations a second, on every core."""
    matrix, seconds = np.ones((1500, 1500), np.float32), []
    with threadpool_limits(1):
        for _ in range(5):
            started = time.perf_counter()
            matrix @ matrix.copy()
            seconds.append(time.perf_counter() - started)
    return 2 * 1500**3 / min(seconds) * joblib.cpu_count()


def fixed_seconds(model_file, results):
    """What no engine can shorten: Python loading the model, and WeasyPrint setting the PDF."""
    loading, _ = in_new_python("-c", "import joblib, sys; joblib.load(sys.argv[1])", model_file)
    html, seconds = View(results, Document()).render("report.html.j2", "print"), []
    for _ in range(3):
        started = time.perf_counter()
        render_pdf(html, Document())
        seconds.append(time.perf_counter() - started)
    return loading, min(seconds)


def measure(case, model, table, folder, rate):
    stock, cores = Stock(model, table), joblib.cpu_count()
    lime_each = stock.lime_seconds(case.slopes, STOCK_EXPLANATIONS)
    our_error, their_error, shap_each = shap_errors(model, table, stock)

    options = {"rows": case.rows, "discretize": not case.slopes}
    results, watch, python_seconds = through_python(model, table, options)
    explanations, shap_rows = (
        len(results.rows) * results.settings.runs,
        results.rows["shap_baseline"].count(),
    )
    lime_seconds = sum(watch.seconds[stage] for stage in LIME_STAGES)
    shap_seconds = watch.seconds["Computing SHAP"]
    shap_ratio = shap_each * shap_rows / shap_seconds
    products = explanations * results.settings.samples * (case.features + 2) ** 2
    lime_floor = watch.model_seconds[LIME_STAGES[0]] / cores + products / rate

    joblib.dump(model, folder / "model.joblib")
    table.to_csv(folder / "data.csv", index=False)
    out, flags = folder / "out", Settings.parse(options).as_flags()
    command = ["report", folder / "model.joblib", folder / "data.csv", "--out", out, *flags]
    quick_seconds, _ = through_cli(*command, "--quick")
    is_small = case.rows * case.features <= 30_000
    timings = [through_cli(*command, "--seed", seed) for seed in (SEEDS if is_small else [0])]
    seconds, peaks = np.transpose(timings)
    cli_seconds, spread = np.median(seconds), f" ({min(seconds):.1f}–{max(seconds):.1f})"
    loading, typesetting = fixed_seconds(folder / "model.joblib", results)
    work = watch.model_seconds.total() / cores + products / rate
    stock_seconds = explanations * lime_each + shap_rows * shap_each
    later = {
        "`render`": through_cli("render", out),
        "`check`": through_cli("check", out, "--min-stable", 0),
        "`diff`": through_cli("diff", out, out, "--out", folder / "diff"),
    }
    return {
        "LIME, for one explanation": {
            "Stock": f"{lime_each * 1e3:.0f} ms",
            "Ours": f"{lime_seconds / explanations * 1e3:.3f} ms",
            "Floor": f"{lime_floor / explanations * 1e3:.3f} ms",
            "Faster": f"{lime_each * explanations / lime_seconds:,.0f}×",
        },
        "SHAP, for one row": {
            "Stock": f"{shap_each * 1e3:.0f} ms",
            "Ours": f"{shap_seconds / shap_rows * 1e3:.1f} ms",
            "Floor": f"{watch.model_seconds['Computing SHAP'] / cores / shap_rows * 1e3:.1f} ms",
            "Faster": f"{shap_ratio:.{int(shap_ratio < 1)}f}×",
            "Stock error": f"{their_error:.1%}",
            "Our error": f"{our_error:.1%}",
        },
        "The whole job": {
            "Stock": f"{stock_seconds:,.0f} s",
            "Command": f"{cli_seconds:.1f} s{spread if is_small else ''}",
            "Floor": f"{loading:.1f} + {work:.1f} + {typesetting:.1f} s",
            "Faster": f"{stock_seconds / cli_seconds:.0f}×",
            "`--quick`": f"{quick_seconds:.1f} s",
            "`analyze()`": f"{python_seconds:.1f} s",
            "Peak memory": f"{max(peaks):,.0f} MB",
        },
        "Stages of `analyze()`, and thousands of model inputs": {
            "LIME": f"{lime_seconds:.1f} s, {watch.inputs[LIME_STAGES[0]] // 1000:,}",
            **{
                name: f"{watch.seconds[stage]:.1f} s, {watch.inputs[stage] // 1000:,}"
                for name, stage in (
                    ("SHAP", "Computing SHAP"),
                    ("Causes", "Finding causes"),
                    ("Direct test", "Testing reasons"),
                    ("Remedies", "Trying remedies"),
                )
            },
            "The rest": f"{python_seconds - watch.seconds.total():.1f} s",
        },
        "From stored results": {
            **{name: f"{own[0]:.1f} s, {own[1]:,.0f} MB" for name, own in later.items()},
            "HTML": f"{(out / 'report.html').stat().st_size / 1e3:,.0f} kB",
            "`results.json`": f"{(out / 'results.json').stat().st_size / 1e6:,.1f} MB",
        },
    }


def demo_against_stock(folder):
    from limereport.cli.demo import train_demo_model

    model, table, _ = train_demo_model()
    stock_seconds = 150 * Stock(model, table[model.feature_names_in_]).lime_seconds(
        False, STOCK_EXPLANATIONS
    )
    seconds = np.median([through_cli("demo", "--out", folder / "demo")[0] for _ in range(3)])
    return f"The demo takes {seconds:.1f} s, and 150 stock explanations {stock_seconds:.1f} s."


def main(names):
    # pip compiled the stock tools as it installed them, but not an editable install of ours.
    for package in (limereport, limereport.cli):
        compileall.compile_dir(package.__path__[0], quiet=1)
    rate, measured = blas_rate(), {}
    print(f"{os.cpu_count()} cores, {rate / 1e9:.0f} GFLOP/s in single precision.")
    for name in names or CASES:
        print(name, file=sys.stderr)
        case, model, table = load_case(name)
        with TemporaryDirectory() as folder:
            measured[case] = measure(case, model, table, Path(folder), rate)
    for title, columns in next(iter(measured.values())).items():
        print(f"\n### {title}\n\n| Case | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
        for case, tables in measured.items():
            print(f"| {case} | {' | '.join(tables[title].values())} |")
    with TemporaryDirectory() as folder:
        print(f"\n{demo_against_stock(Path(folder))}")


if __name__ == "__main__":
    main(sys.argv[1:])
