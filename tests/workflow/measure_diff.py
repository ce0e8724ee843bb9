"""Prints how often `diff` raises a false alarm, and how often it names a dropped feature."""

from itertools import combinations

from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor

import limereport
from limereport.diff.changes import compare_results

SEEDS = range(20)
SETTINGS = [
    {},
    {"rows": 100, "samples": 2000},
    {"discretize": False, "top": 5, "samples": 1000},
    {"kernel_width": 1.0, "samples": 1000, "runs": 5},
    {"rows": 40, "top": 5, "samples": 200, "runs": 3},
]
data, target = load_diabetes(return_X_y=True, as_frame=True, scaled=False)


def analyse(features, seeds, **options):
    model = GradientBoostingRegressor(n_estimators=40, random_state=0).fit(features, target)
    options |= {"quick": True, "shap_rows": 0}
    return [limereport.analyze(model, data, seed=seed, **options) for seed in seeds]


by_settings = [analyse(data, SEEDS, **options) for options in SETTINGS]
for options, analyses in zip(SETTINGS, by_settings, strict=True):
    alarms = [compare_results(*pair).real for pair in combinations(analyses, 2)]
    print(f"{options}: {sum(alarms)} false alarms in {len(alarms)} pairs of seeds")

importance = by_settings[0][0].weights.groupby("feature")["mean_abs"].sum().sort_values()
for name, share in (importance / importance.max()).items():
    [new] = analyse(data.drop(columns=name), [len(SEEDS)])
    changed = [compare_results(old, new).changed_features for old in by_settings[0]]
    named = sum(name in [shift.name for shift in shifts] for shifts in changed)
    print(f"{name}, {share:.0%} of the largest importance: named in {named} of {len(changed)}")
