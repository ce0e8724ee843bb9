"""Prints how often `diff` raises a false alarm, and how often it names a dropped feature.

Every comparison is of two analyses with different seeds, and no analysis is in two false-alarm
comparisons, so these are independent.
"""

from collections import Counter

import numpy as np
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import LinearRegression

import limereport
from limereport.diff.changes import Changes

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
            changes = Changes(*(analyse(model, data, 2 * pair + own, **options) for own in (0, 1)))
            raised = [topic for topic, answer in changes.answers.items() if answer != "same"]
            alarms += bool(raised)
            topics.update(raised)
        print(f"{name}: {alarms} false alarms in {COMPARISONS}", *topics, flush=True)


def power():
    """The feature stays an input, so that only its effects can give it away."""
    for kind, model in (("boosted", boost(patients)), ("linear", LinearRegression())):
        model.fit(patients, progress)
        drivers = analyse(model, patients, 0, rows="all").drivers.features
        shares = {own.feature: own.importance / drivers[0].importance for own in drivers}
        name = min(shares, key=lambda feature: abs(np.log(shares[feature] / 0.05)))
        if kind == "linear":
            model.coef_[patients.columns.get_loc(name)] *= 0.05 / shares[name]
            shares[name] = 0.05

        def without(inputs, model=model, name=name):
            return model.predict(inputs.assign(**{name: patients[name].median()}))

        named = others = 0
        for pair in range(COMPARISONS):
            old, new = analyse(model, patients, 2 * pair), analyse(without, patients, 2 * pair + 1)
            found = [own.name for own in Changes(old, new).importance if own.reading == "changed"]
            named += name in found
            others += bool(set(found) - {name})
        print(
            f"{kind}, {name} at {shares[name]:.1%} of the largest importance: named in {named} of "
            f"{COMPARISONS}, and another feature in {others}",
            flush=True,
        )


if __name__ == "__main__":
    false_alarms()
    power()
