"""Prints how often `diff` raises a false alarm, and how often it names a dropped feature.

With --time ROWS, it prints how long `diff` takes on two tables of that size.

Every comparison is of two analyses with different seeds, and no analysis is in two false-alarm
comparisons, so these are independent.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

import limereport
from limereport.diff.changes import compare

SMALL = {"rows": 100, "samples": 300, "runs": 3, "quick": True, "jobs": 1}
COMPARISONS = 20

patients, progress = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
tumours, benign = load_breast_cancer(return_X_y=True, as_frame=True)
tumours = tumours.iloc[:, :10]


def boost(features):
    return GradientBoostingRegressor(n_estimators=40, random_state=0).fit(features, progress)


def analyse(model, data, seed, **options):
    return limereport.analyze(model, data, seed=seed, **SMALL | options)


def false_alarms():
    boosted = boost(patients)
    classifier = GradientBoostingClassifier(n_estimators=40, random_state=0).fit(tumours, benign)
    cases = {
        "regression": (boosted, patients, {}),
        "every row": (boosted, patients[:150], {"rows": "all", "top": 5}),
        "30 rows, slopes": (boosted, patients, {"rows": 30, "discretize": False, "runs": 5}),
        "adverse rows": (classifier, tumours, {"threshold": 0.2, "adverse": "below", "rows": 60}),
        "no SHAP": (classifier, tumours, {"shap_rows": 0, "runs": 10}),
    }
    for name, (model, data, options) in cases.items():
        alarms, topics = 0, Counter()
        for pair in range(COMPARISONS):
            changes = compare(
                *(analyse(model, data, 2 * pair + side, **options) for side in (0, 1))
            )
            raised = changes.with_status("review", "small")
            alarms += bool(raised)
            topics.update(raised)
        print(f"{name}: {alarms} false alarms in {COMPARISONS}", *topics, flush=True)


def power():
    """The feature stays an input, so that only its effects can give it away."""
    for kind, model in (("boosted", boost(patients)), ("linear", LinearRegression())):
        model.fit(patients, progress)
        drivers = analyse(model, patients, 0, rows="all").drivers.features
        shares = {driver.feature: driver.importance / drivers[0].importance for driver in drivers}
        name = min(shares, key=lambda feature: abs(np.log(shares[feature] / 0.05)))
        if kind == "linear":
            model.coef_[patients.columns.get_loc(name)] *= 0.05 / shares[name]
            shares[name] = 0.05

        def without(inputs, model=model, name=name):
            return model.predict(inputs.assign(**{name: patients[name].median()}))

        named = others = 0
        for pair in range(COMPARISONS):
            old, new = analyse(model, patients, 2 * pair), analyse(without, patients, 2 * pair + 1)
            importance = compare(old, new).topics["reasons"].importance
            found = [shift.name for shift in importance if shift.reading == "review"]
            named += name in found
            others += bool(set(found) - {name})
        print(
            f"{kind}, {name} at {shares[name]:.1%} of the largest importance: named in {named} of "
            f"{COMPARISONS}, and another feature in {others}",
            flush=True,
        )


def large(rows):
    """Time the whole command on a champion and a challenger, whose rows are in another order."""
    rng = np.random.default_rng(0)
    inputs = pd.DataFrame(rng.normal(size=(rows, 10)).round(3)).add_prefix("x")
    bad = 1 * (inputs @ np.linspace(1, 0, 10) + rng.logistic(size=rows) > 2)
    data = inputs.assign(loan=[f"L-{row:07}" for row in range(rows)], bad=bad)
    sides = {
        "old": (inputs, data),
        "new": (inputs.drop(columns="x1"), data.sample(frac=1, random_state=0)),
    }
    options = {"id": "loan", "target": "bad", "threshold": 0.3, "adverse": "above"}
    with tempfile.TemporaryDirectory() as folder:
        for name, (features, table) in sides.items():
            model = LogisticRegression().fit(features[:5000], bad[:5000])
            analyse(model, table, 0, **options).write(Path(folder, name), format=())
        command = Path(sys.executable).with_name("limereport"), "diff", "old", "new", "--out", "out"
        start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        listed = len(pd.read_csv(Path(folder, "out/changed_rows.csv"), usecols=["row"]))
    processor = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(
        f"{rows:,} rows a side, {listed:,} changed: {wall:.1f} s, "
        f"{processor:.1f} s of processor time"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", type=int, metavar="ROWS", help="time two tables of this size")
    if size := parser.parse_args().time:
        large(size)
    else:
        false_alarms()
        power()
