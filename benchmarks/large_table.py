"""Prints what a table of a million rows adds to `report`, beside one of 5,000 rows.

The target is at most 10 s and 500 MB for a tree ensemble. Both tables have an id, a target, a group
and 19 features, and both reports analyse the same number of rows.

Usage: python benchmarks/large_table.py [ROWS [FOLDER]]
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

SMALL_ROWS = 5000
OPTIONS = "--target label --id applicant --group word0 --threshold 0.5 --adverse below"


def write_inputs(folder: Path, rows: int) -> None:
    """Write the two tables, and a LightGBM model of 300 trees."""
    import joblib
    import numpy as np
    from lightgbm import LGBMClassifier
    from reading import make_table

    table = make_table(rows)
    margin = table["number1"] + table["number2"] * table["number3"] + table["count0"] / 50 - 1
    is_good = margin + np.random.default_rng(1).logistic(size=rows) > 0
    table["label"] = np.where(is_good, "good", "bad")
    small = table[:SMALL_ROWS]
    features = small.drop(columns="label").astype({f"word{i}": "category" for i in range(5)})
    model = LGBMClassifier(n_estimators=300, verbose=-1).fit(features, small["label"])
    joblib.dump(model, folder / "model.joblib")
    table.insert(0, "applicant", [f"A-{row:07}" for row in range(rows)])
    table[:SMALL_ROWS].to_csv(folder / "small.csv", index=False)
    table.to_csv(folder / "large.csv", index=False)


def report(folder: Path, name: str) -> tuple[float, float, float]:
    """Return the wall seconds, the CPU seconds and the peak megabytes of one report."""
    command = f"report model.joblib {name}.csv --out {name} {OPTIONS}".split()
    start = time.perf_counter()
    process = subprocess.Popen(
        [Path(sys.executable).with_name("limereport"), *command],
        cwd=folder,
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(rows: int, folder: Path) -> None:
    # A child's peak memory starts at its parent's, so this process must stay small.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_inputs, folder, rows).result()
    report(folder, "small")  # fills the caches of compiled code
    small, large = report(folder, "small"), report(folder, "large")
    added = [after - before for before, after in zip(small, large, strict=True)]
    for name, figures in {f"{SMALL_ROWS:,}": small, f"{rows:,}": large, "added": added}.items():
        print("{:>10}  {:5.1f} s wall  {:5.1f} s CPU  {:5.0f} MB".format(name, *figures))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        size = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
        main(size, Path(sys.argv[2] if sys.argv[2:] else temporary))
