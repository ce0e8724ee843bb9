"""Times whole commands, for docs/performance.md.

    python benchmarks/speed.py [--earlier PATH] [PART ...]

The parts are commands, stock, row and scale, and by default all run. PATH is the `limereport`
program of an earlier version, to time beside this one. Leave the machine alone meanwhile.
"""

import argparse
import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from cases import CASES, FOLDER, UNTUNED, case_files, load_case
from stock import Stock

OURS = (sys.executable, "-m", "limereport.cli")
COMMANDS = ("loans", "ames", "forest", "classes", "mlp", "pipeline", "wide", *UNTUNED)
SCALE, REPEATS = ("10k", "100k"), 3
ONCE_FROM_SECONDS = 22
# The default command's explanations, and the sample of them that stock lime and shap are timed on.
ROWS, RUNS, STOCK_EXPLANATIONS, STOCK_SHAP_ROWS = 1000, 10, 20, 8
# A small parent keeps this process's memory out of the child's peak.
PARENT = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
THROUGH_PYTHON = """
import joblib, limereport, sys
limereport.analyze(joblib.load(sys.argv[1]), sys.argv[2])
"""


def timed(*command):
    """Wall seconds and peak megabytes."""
    # An editable install may have no bytecode, which no user's install lacks.
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(FOLDER / "bytecode")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    parent = [sys.executable, "-S", "-c", PARENT, *map(str, command)]
    run = subprocess.run(parent, env=environment, cwd=FOLDER, capture_output=True, text=True)
    if run.returncode:
        sys.exit(run.stderr)
    seconds, peak = map(float, run.stdout.split())
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def with_ours(earlier):
    return (OURS, earlier) if earlier else (OURS,)


def report(program, name, out, *options):
    return timed(
        *program, "report", *case_files(name), "--out", out, *CASES[name].options, *options
    )


@cache
def default_command(programs, name):
    """Each program's median seconds and peak. They take turns, so that a busy minute hits both."""
    rounds = []
    while len(rounds) < REPEATS and (not rounds or rounds[0][-1][0] < ONCE_FROM_SECONDS):
        with TemporaryDirectory() as folder:
            rounds.append(
                [report(own, name, Path(folder, str(n))) for n, own in enumerate(programs)]
            )
    return [tuple(map(median, zip(*own, strict=True))) for own in zip(*rounds, strict=True)]


def warm_up(programs):
    """Fit the models, and let Python and numba compile what they keep."""
    for name in (*COMMANDS, *SCALE):
        case_files(name)
    small, brief = ("--rows", 3, "--runs", 3, "--samples", 100), ("--quick", "--format", "html")
    commands = [(own, "pipeline", small) for own in programs]
    commands += [(own, name, small + brief) for own in programs for name in ("loans", "ames")]
    commands += [(OURS, name, ("--rows", 50, *brief)) for name in ("loans", "ames", "forest")]
    commands += [(OURS, name, ("--rows", 20, "--format", "html")) for name in ("wide", "hotels")]
    commands += [(OURS, "wide", ("--rows", 50, *brief))]
    for program, name, options in commands:
        with TemporaryDirectory() as folder:
            report(program, name, Path(folder, "out"), *options)


def print_table(title, lines):
    """Each line is a dict of its cells by heading."""
    print(f"\n## {title}\n")
    for number, line in enumerate(lines):
        if not number:
            print(f"| {' | '.join(line)} |\n|---|{'--:|' * (len(line) - 1)}")
        print(f"| {' | '.join(line.values())} |", flush=True)


def commands(earlier):
    for name in COMMANDS:
        (seconds, peak), *others = default_command(with_ours(earlier), name)
        line = {
            "Case": CASES[name].title,
            "Command": f"{seconds:.1f} s",
            "Memory": f"{peak:,.0f} MB",
        }
        for before, _ in others:
            line |= {"Earlier": f"{before:.1f} s", "Faster": f"{before / seconds:.1f}×"}
        yield line


def stock(earlier):
    model, table, _ = load_case("pipeline")
    tools = Stock(model, table)
    each_row = RUNS * tools.lime_seconds(STOCK_EXPLANATIONS) + tools.shap_seconds(STOCK_SHAP_ROWS)
    with TemporaryDirectory() as folder:
        ways = {
            "The command": default_command(with_ours(earlier), "pipeline")[0],
            "With `--format html`": report(
                OURS, "pipeline", Path(folder, "out"), "--format", "html"
            ),
            "`analyze()`, from starting Python": timed(
                sys.executable, "-c", THROUGH_PYTHON, *case_files("pipeline")
            ),
        }
    for way, (seconds, _) in ways.items():
        yield {
            "Way": way,
            "Ours": f"{seconds:.1f} s",
            "Stock": f"{ROWS * each_row:,.0f} s",
            "Faster": f"{ROWS * each_row / seconds:.0f}×",
        }


def row(earlier):
    files = case_files("pipeline")
    ways = {
        "Python loading the model": (
            sys.executable,
            "-c",
            "import joblib, sys; joblib.load(sys.argv[1])",
            files[0],
        ),
        "`explain`": (*OURS, "explain", *files, "--row", 3),
    }
    if earlier:
        ways["`explain`, earlier"] = (*earlier, "explain", *files, "--row", 3)
    rounds = [[timed(*command)[0] for command in ways.values()] for _ in range(REPEATS)]
    times = [median(own) for own in zip(*rounds, strict=True)]
    for way, seconds in zip(ways, times, strict=True):
        yield {"Work": way, "Time": f"{seconds:.2f} s", "Ratio": f"{seconds / times[0]:.2f}"}


def scale(earlier):
    for name in SCALE:
        with TemporaryDirectory() as folder:
            out = Path(folder, "out")
            seconds, peak = report(OURS, name, out)
            checking, _ = timed(*OURS, "check", out, "--min-stable", 0)
            stored = sum(path.stat().st_size for path in out.glob("results.*"))
        yield {
            "Case": CASES[name].title,
            "Command": f"{seconds:.0f} s",
            "Memory": f"{peak:,.0f} MB",
            "`check`": f"{checking:.1f} s",
            "Stored results": f"{stored / 1e6:,.0f} MB",
        }


PARTS = {
    "commands": ("The default command", commands),
    "stock": ("Beside stock lime and shap", stock),
    "row": ("One row", row),
    "scale": ("Many rows", scale),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(PARTS))
    parser.add_argument("--earlier", type=Path, metavar="PATH")
    asked = parser.parse_args()
    started, earlier = time.perf_counter(), asked.earlier and (asked.earlier.absolute(),)
    warm_up(with_ours(earlier))
    for title, measure in map(PARTS.__getitem__, asked.parts):
        print_table(title, measure(earlier))
    print(f"\n{os.cpu_count()} cores, {(time.perf_counter() - started) / 60:.0f} minutes.")
