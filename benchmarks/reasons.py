"""Tested reasons beside shap's TreeExplainer, for a 400-tree XGBoost on a real table.

    python benchmarks/reasons.py [ROWS]

Both run on one thread in one process, and are timed after a first call. shap uses its fastest
exact mode, `tree_path_dependent`, with no additivity check. Our reasons include their groups, their
examples and the DataFrame. Last, the command is run on ROWS rows (default: a million) and on a
tenth of them, with all cores.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import joblib
import numpy as np
import shap
from cases import cells, churn, credit, numbers_of
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from limereport import Reasoner

BATCH = 10_000
DECISION = {"threshold": 0.3, "adverse": "above"}
TABLES = {"Credit": credit, "Churn": churn, "Cells": cells}


def fitted(source):
    table, target = numbers_of(source)
    model = XGBClassifier(n_estimators=400, learning_rate=0.05, n_jobs=1, random_state=0)
    return model.fit(table, target == target.value_counts().idxmin()), table


def new_rows(table, count):
    """Real rows, with each continuous value moved by about 1% so that no two rows are equal."""
    rng = np.random.default_rng(0)
    rows = table.iloc[rng.integers(len(table), size=count)].reset_index(drop=True)
    continuous = table.columns[table.nunique() > 100]
    rows[continuous] = (rows[continuous] * rng.normal(1, 0.01, (count, len(continuous)))).round(3)
    return rows


def median_seconds(call, inputs):
    call(inputs[0])
    times = []
    for given in inputs:
        started = time.process_time()
        call(given)
        times.append(time.process_time() - started)
    return float(np.median(times))


def beside_shap(name, model, table):
    rows = new_rows(table, BATCH)
    singles = [rows.iloc[[row]] for row in range(200)]
    reasoner = Reasoner(model, table, jobs=1, **DECISION)
    explainer = shap.TreeExplainer(model, feature_perturbation="tree_path_dependent")
    ours = BATCH / median_seconds(reasoner.reasons, [rows] * 3)
    theirs = 1000 / median_seconds(
        lambda batch: explainer.shap_values(batch, check_additivity=False), [rows[:1000]] * 3
    )
    one, prediction = (
        median_seconds(call, singles) for call in (reasoner.reasons, model.predict_proba)
    )
    print(
        f"| {name}, {table.shape[1]} columns, {len(reasoner.groups)} groups | {ours:,.0f} | "
        f"{theirs:,.0f} | {ours / theirs:.1f}× | {1000 * one:.1f} ms | {1000 * prediction:.1f} ms "
        f"| {one / prediction:.1f}× |",
        flush=True,
    )


def whole_command(model, table, count):
    with tempfile.TemporaryDirectory() as folder:
        joblib.dump(model, Path(folder, "model.joblib"))
        table.to_csv(Path(folder, "train.csv"), index=False)
        new_rows(table, count).to_csv(Path(folder, "data.csv"), index=False)
        command = [Path(sys.executable).with_name("limereport"), "reasons", "model.joblib"]
        command += ["data.csv", "--train", "train.csv", "--threshold", "0.3", "--adverse", "above"]
        started = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        seconds = time.perf_counter() - started
        print(f"{count:,} rows: {seconds:.0f} s, {usage.ru_maxrss / 1024:,.0f} MiB", flush=True)


def main():
    models = {name: fitted(source) for name, source in TABLES.items()}
    print("| Table | Our rows a second | shap's | | One row | Its prediction | |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with threadpool_limits(1):
        for name, (model, table) in models.items():
            beside_shap(name, model, table)
    most = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    for count in (most // 10, most):
        whole_command(*models["Churn"], count)


if __name__ == "__main__":
    main()
