"""Are the reasons, weights and SHAP values true? Each is held to an accurate value of its own.

    python benchmarks/truth.py [CASE ...]
    python benchmarks/truth.py --intervals

Accurate effects come from the model's own `predict` on pandas frames, over every value that a
column has (or 400 evenly spaced ones). Accurate SHAP values are plain means over walks from
every reference row, and about 6,000 more pairs from the extreme ones.
"""

import argparse
import pickle

import numpy as np
import pandas as pd
from cases import FOLDER, REAL, load_case

import limereport
from limereport.encoding.matching import prepare
from limereport.settings import Settings
from limereport.spaces.base import Walks
from limereport.spaces.choose import open_space
from limereport.workers import Workers

ROWS, CHECKED_ROWS = 1000, 100
MOST_VALUES, PAIRS = 400, 6000


def outputs_of(model, frame, explained):
    if not hasattr(model, "predict_proba"):
        return model.predict(frame)
    position = pd.Index(model.classes_.astype(str)).get_indexer(explained)
    return model.predict_proba(frame)[np.arange(len(frame)), position]


def accurate_effects(model, table, rows, explained):
    """(rows, features): the output, less its mean with that feature from each reference row."""
    own, effects = outputs_of(model, table.iloc[rows], explained), {}
    for name, column in table.items():
        column = column.sort_values()
        if column.nunique() > MOST_VALUES:
            column = column.iloc[
                (np.arange(MOST_VALUES) * 2 + 1) * len(column) // (2 * MOST_VALUES)
            ]
        values = column.drop_duplicates()
        counts = np.bincount(pd.factorize(column, use_na_sentinel=False)[0])
        altered = table.iloc[np.repeat(rows, len(values))].reset_index(drop=True)
        altered[name] = pd.concat([values] * len(rows), ignore_index=True)
        outputs = outputs_of(model, altered, np.repeat(explained, len(values)))
        effects[name] = own - np.average(outputs.reshape(len(rows), -1), axis=1, weights=counts)
    return pd.DataFrame(effects, index=rows)


def accurate_shap(model, table, rows):
    settings, rng = Settings.parse({}), np.random.default_rng(0)
    with open_space(prepare(model, table, settings), rows, settings, Workers(1)) as space:
        values = []
        for row in range(len(rows)):
            # An extreme reference has large credits, so it is walked from many times.
            outputs = space.reference_outputs(row)
            distance = np.abs(outputs - np.median(outputs))
            repeats = 1 + np.round(PAIRS * distance / distance.sum()).astype(int)
            references = np.repeat(np.arange(len(table)), repeats)
            order = rng.random((len(references), space.slots)).argsort(axis=1).astype(np.int16)
            paths = space.walk(Walks(np.full(len(references), row), references, order))
            credits = np.take_along_axis(np.diff(paths[:, 0] - paths[:, 1]), order, axis=1) / 2
            values.append(np.average(credits, axis=0, weights=1 / repeats[references]))
        return pd.DataFrame(values, index=rows, columns=list(space.inputs))


def accurate_values(name, model, table, results):
    """For a random sample of rows, and as many again of those that have a weight to quote."""
    path = FOLDER / f"{name}.truth.pickle"
    if not path.exists():
        rows = results.rows.query("sampled").set_index("row")
        quotable = rows.index.isin(results.weights.query("status != 'none'")["row"])
        chosen = rows.sample(CHECKED_ROWS, random_state=0)
        more = rows[quotable].sample(frac=1, random_state=0).head(CHECKED_ROWS // 2)
        both = pd.concat([chosen, more]).pipe(lambda own: own[~own.index.duplicated()])
        effects = accurate_effects(
            model, table, both.index.to_numpy(), both["explained"].to_numpy()
        )
        shap = accurate_shap(model, table, np.sort(chosen.index))
        path.write_bytes(pickle.dumps((effects.stack(), shap.stack())))
    return pickle.loads(path.read_bytes())


def measure(name):
    model, table, _ = load_case(name)
    options = {"rows": ROWS, "quick": True}
    results = limereport.analyze(model, table, **options)
    effect, shap = accurate_values(name, model, table, results)

    def beside(lines, truth):
        return lines.join(truth.rename("truth"), on=["row", "feature"], how="inner")

    rows, reasons = results.rows, beside(results.reasons, effect)
    highest = rows["prediction"] >= rows["prediction"].quantile(0.9)
    quoted = beside(results.weights.query("status != 'none'"), effect)
    sized = quoted.query("status == 'size'").eval("contribution / truth")
    values = beside(results.weights, shap)
    largest = values["truth"].abs().groupby(values["row"])
    main = values[
        (largest.rank(ascending=False) <= 5)
        & (values["truth"].abs() >= 0.1 * largest.transform("max"))
    ]
    miss = (main["shap"] - main["truth"]).abs()

    # The highest tenth is taken to be adverse. LIME has no part in a reason, so it is cut short.
    adverse = {"rows": 0, "row": rows.loc[highest, "row"].tolist(), "runs": 3, "samples": 100}
    if results.subject.task != "multiclass":
        adverse |= {"threshold": rows.loc[highest, "prediction"].min(), "adverse": "above"}
    first, second = (
        limereport.analyze(model, table, seed=seed, **options | adverse).reasons for seed in (0, 1)
    )
    return {
        "Rows with a reason": (rows["basis"] == "tested").mean(),
        "Highest tenth": (rows.loc[highest, "basis"] == "tested").mean(),
        "Adverse rows": first["row"].nunique() / highest.sum(),
        "Reasons checked": len(reasons),
        "Wrong sign": (reasons["effect"] * reasons["truth"] <= 0).mean(),
        "Within 20%": ((reasons["effect"] / reasons["truth"] - 1).abs() <= 0.2).mean(),
        "Kept by another seed": len(first.merge(second, on=["row", "feature"])) / len(first),
        "Quotable rows": results.rates.quotable.share,
        "Weights checked": len(quoted),
        "Weights: wrong sign": (quoted["contribution"] * quoted["truth"] <= 0).mean(),
        "Sizes checked": len(sized),
        "Sizes: off by 2": (~sized.between(0.5, 2)).mean(),
        "SHAP within 2 errors": (miss <= 2 * main["shap_error"]).mean(),
        "SHAP: median error": (miss / main["truth"].abs()).median(),
    }


def intervals_of(results):
    """Every 95% interval that a report prints, as (share, low, high) by name."""
    groups = {"all": results.rates}
    groups |= {f"band {at}": band.rates for at, band in enumerate(results.bands)}
    groups |= {f"cohort {cohort.name}": cohort.rates for cohort in results.cohorts}
    groups |= {f"side {side.side}": side.rates for side in results.decision.sides}
    found = {(group, name): own for group, rates in groups.items() for name, own in rates if own}
    found = {key: (own.share, own.low, own.high) for key, own in found.items()}
    agreement = results.comparison
    return found | {
        ("all", "SHAP agrees"): (
            agreement.share("agrees"),
            agreement.agrees_low,
            agreement.agrees_high,
        )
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
            lines += [(name, *key, *own) for key, own in found.items()]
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
    lines += [[name, *(cell(name, value) for value in own)] for name, own in frame.iterrows()]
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
