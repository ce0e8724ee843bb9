"""Our SHAP values beside those of shap, shapiq and woodelf-explainer, in time and in error.

    pip install shapiq woodelf-explainer
    python benchmarks/peers.py

The models take numbers alone, so that every tool has the same players. Each runs on one thread, at
its defaults, and explains the model's own output. Time is processor time for 1,000 rows: a tool's
second call on a few rows, so without imports and compiling, and scaled up where it grows with the
rows. The error is the median relative one of each row's five main values, against the accurate
values of truth.py, which use every row of the table as a reference.
"""

import time
import warnings
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO

import numpy as np
from cases import PLAIN, load_case
from threadpoolctl import threadpool_limits
from truth import accurate_shap

from limereport.encoding.matching import prepare
from limereport.execution.workers import Workers
from limereport.explain.effects import measure_effects
from limereport.explain.shapley import shapley_values
from limereport.options.settings import Settings
from limereport.spaces.choose import open_space

ROWS, CHECKED_ROWS, BACKGROUND_ROWS = 1000, 20, 100


def ours(model, table, rows):
    """With the curves that it needs, and with building and checking the replica."""
    settings, workers = Settings.parse({}), Workers(1)
    with open_space(prepare(model, table, settings), rows, settings, workers) as space:
        effects = measure_effects(space, workers)
        return shapley_values(space, effects, np.arange(len(rows)), workers).values


def background_of(table):
    return table.sample(BACKGROUND_ROWS, random_state=0)


def output_of(model, columns, values):
    frame = type(columns)(values, columns=columns.columns)
    return model.predict_proba(frame)[:, 1] if is_classifier(model) else model.predict(frame)


def is_classifier(model):
    return hasattr(model, "predict_proba")


def shap_trees(model, table, rows):
    import shap

    output = "probability" if is_classifier(model) else "raw"
    explainer = shap.TreeExplainer(model, background_of(table), model_output=output)
    values = explainer.shap_values(table.iloc[rows], check_additivity=False)
    return values[..., 1] if values.ndim == 3 else values


def shap_permutations(model, table, rows):
    import shap

    predict = partial(output_of, model, table)
    explainer = shap.PermutationExplainer(predict, background_of(table).to_numpy(), seed=0)
    return explainer(table.to_numpy()[rows], silent=True).values


def shapiq_kernel(model, table, rows):
    """It has no default budget, so it gets shap's."""
    import shapiq

    predict, background = partial(output_of, model, table), background_of(table).to_numpy()
    explainer = shapiq.TabularExplainer(
        predict, background, index="SV", max_order=1, random_state=0
    )
    found = (explainer.explain(row, budget=500) for row in table.to_numpy()[rows])
    return np.array([own.get_n_order_values(1) for own in found])


def woodelf(model, table, rows):
    """Against every row. It explains margins alone, so it has no answer for a classifier."""
    from woodelf import WoodelfExplainer

    if is_classifier(model):
        return None
    return np.asarray(WoodelfExplainer(model, table).shap_values(table.iloc[rows]))


# Each tool, and the rows that it is timed on.
TOOLS = {
    "limereport": (ours, ROWS),
    "shap, `TreeExplainer`": (shap_trees, 50),
    "shap, `PermutationExplainer`": (shap_permutations, CHECKED_ROWS),
    "shapiq, `TabularExplainer`": (shapiq_kernel, CHECKED_ROWS),
    "woodelf-explainer": (woodelf, ROWS),
}


def measure(tool, model, table, rows, truth):
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        if tool(model, table, rows[:1]) is None:
            return "–"
        started = time.process_time()
        values = tool(model, table, rows)[:CHECKED_ROWS]
        seconds = (time.process_time() - started) * ROWS / len(rows)
    sizes = np.abs(truth)
    main = (sizes >= np.sort(sizes)[:, -5:-4]) & (sizes >= 0.1 * sizes.max(axis=1, keepdims=True))
    error = np.median(np.abs(values - truth)[main] / sizes[main])
    return f"{seconds:,.{int(seconds < 10)}f} s, {error:.1%}"


def main():
    print(f"| Model | {' | '.join(TOOLS)} |\n|---|{'--:|' * len(TOOLS)}")
    for name, case in PLAIN.items():
        model, table, _ = load_case(name)
        rows = np.random.default_rng(0).permutation(len(table))
        truth = accurate_shap(model, table, rows[:CHECKED_ROWS]).to_numpy()
        cells = [measure(tool, model, table, rows[:count], truth) for tool, count in TOOLS.values()]
        print(f"| {case.title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
