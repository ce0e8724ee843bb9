"""Are the tested reasons and the SHAP values true? Each is held to an accurate value of its own.

    python benchmarks/truth.py [CASE ...]
    python benchmarks/truth.py --intervals

Accurate effects come from the model's own `predict` on pandas frames, over every value that a
reason has (or 400 evenly spaced ones). Accurate SHAP values are plain means over permutations from
every reference row, and about 6,000 more pairs from the extreme ones. verdict.py does the same
for what the report says of LIME.
"""

import argparse

import numpy as np
import pandas as pd
from cases import REAL, load_case

import limereport
from limereport.encoding.matching import prepare
from limereport.execution.workers import Workers
from limereport.explain.permutations import Permutations, marginal_contributions
from limereport.options.settings import Settings
from limereport.spaces.choose import open_space

ROWS, CHECKED_ROWS = 1000, 100
MOST_VALUES, PAIRS = 400, 6000


def outputs_of(model, frame, explained):
    if not hasattr(model, "predict_proba"):
        return model.predict(frame)
    position = pd.Index(model.classes_.astype(str)).get_indexer(explained)
    return model.predict_proba(frame)[np.arange(len(frame)), position]


def accurate_effects(model, table, rows, explained, columns):
    """Return each row's output, less its mean with these columns from each reference row."""
    values = table[columns].sort_values(columns)
    if len(values.drop_duplicates()) > MOST_VALUES:
        values = values.iloc[(np.arange(MOST_VALUES) * 2 + 1) * len(values) // (2 * MOST_VALUES)]
    counts = values.groupby(columns, dropna=False, sort=False, observed=True).size().to_numpy()
    values = values.drop_duplicates()
    altered = table.iloc[np.repeat(rows, len(values))].reset_index(drop=True)
    altered[columns] = pd.concat([values] * len(rows), ignore_index=True)
    outputs = outputs_of(model, altered, np.repeat(explained, len(values)))
    mean = np.average(outputs.reshape(len(rows), -1), axis=1, weights=counts)
    return outputs_of(model, table.iloc[rows], explained) - mean


def accurate_shap(model, table, rows):
    settings, rng = Settings.parse({}), np.random.default_rng(0)
    with open_space(prepare(model, table, settings), rows, settings, Workers(1)) as space:
        values = []
        for row in range(len(rows)):
            # An extreme reference has large contributions, so it gets many permutations.
            outputs = space.reference_outputs(row)
            distance = np.abs(outputs - np.median(outputs))
            repeats = 1 + np.round(PAIRS * distance / distance.sum()).astype(int)
            references = np.repeat(np.arange(len(table)), repeats)
            order = rng.random((len(references), space.slots)).argsort(axis=1).astype(np.int16)
            drawn = Permutations(np.full(len(references), row), references, order)
            found = marginal_contributions(space, drawn)
            values.append(np.average(found, axis=0, weights=1 / repeats[references]))
        return pd.DataFrame(values, index=rows, columns=list(space.inputs))


def measure(name):
    model, table, _ = load_case(name)
    results = limereport.analyze(model, table, rows=ROWS, quick=True)
    rows = results.rows.set_index("row")
    checked = np.sort(rows.sample(CHECKED_ROWS, random_state=0).index)

    groups = {column: group.columns for group in results.reason_groups for column in group.columns}
    ratios = []
    for feature, reasons in results.reasons.query("row in @checked").groupby("feature"):
        numbers, columns = reasons["row"].to_numpy(), list(groups.get(feature, [feature]))
        explained = rows.loc[numbers, "explained"].to_numpy()
        ratios += list(
            reasons["effect"] / accurate_effects(model, table, numbers, explained, columns)
        )

    shap = accurate_shap(model, table, checked).stack().rename("truth")
    values = results.weights.join(shap, on=["row", "feature"], how="inner")
    largest = values["truth"].abs().groupby(values["row"])
    main = values[
        (largest.rank(ascending=False) <= 5)
        & (values["truth"].abs() >= 0.1 * largest.transform("max"))
    ]
    miss = (main["shap"] - main["truth"]).abs()
    return {
        "Rows with a reason": (rows["basis"] == "tested").mean(),
        "Reasons checked": len(ratios),
        "Wrong sign": np.mean(np.array(ratios) <= 0),
        "Within 20%": np.mean(np.abs(np.array(ratios) - 1) <= 0.2),
        "SHAP within 2 errors": (miss <= 2 * main["shap_error"]).mean(),
        "SHAP: median error": (miss / main["truth"].abs()).median(),
    }


def intervals_of(results):
    """Every 95% interval that a report prints, as (share, low, high) by name."""
    groups = {"all": results.rates}
    groups |= {f"band {at}": band.rates for at, band in enumerate(results.bands)}
    groups |= {f"cohort {cohort.name}": cohort.rates for cohort in results.cohorts}
    groups |= {f"side {side.side}": side.rates for side in results.decision.sides}
    return {
        (group, name): (rate.share, rate.low, rate.high)
        for group, rates in groups.items()
        for name, rate in rates
        if rate
    }


def measure_intervals(seeds):
    """A figure's truth is its mean over the seeds, each of which draws other rows and runs.

    Each cell is the coverage on the worse of two models.
    """
    lines = []
    for name, group, threshold in (("credit", "Records", 0.6), ("forest", "voice_mail_plan", 0.3)):
        model, table, _ = load_case(name)
        options = {"rows": 200, "quick": True, "group": group, "threshold": threshold}
        for seed in range(seeds):
            found = intervals_of(limereport.analyze(model, table, seed=seed, **options))
            lines += [(name, *key, *figures) for key, figures in found.items()]
    frame = pd.DataFrame(lines, columns=["case", "rows", "rate", "share", "low", "high"])
    truth = frame.groupby(["case", "rows", "rate"])["share"].transform("mean")
    frame["covers"] = truth.between(frame["low"], frame["high"])
    frame["rows"] = frame["rows"].str.split().str[0]
    return (
        frame.groupby(["rate", "rows", "case"])["covers"]
        .mean()
        .groupby(["rate", "rows"])
        .min()
        .unstack()
    )


def as_markdown(frame):
    def cell(name, value):
        return "–" if pd.isna(value) else f"{value:.0f}" if "checked" in name else f"{value:.1%}"

    lines = [["", *map(str, frame.columns)], ["---"] * (frame.shape[1] + 1)]
    lines += [
        [name, *(cell(name, value) for value in figures)] for name, figures in frame.iterrows()
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(REAL))
    parser.add_argument("--intervals", type=int, nargs="?", const=30, metavar="SEEDS")
    asked = parser.parse_args()
    if asked.intervals:
        print(as_markdown(measure_intervals(asked.intervals)))
    else:
        print(as_markdown(pd.DataFrame({name: measure(name) for name in asked.cases})))
