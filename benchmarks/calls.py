"""Counts the inputs that a model scores in each stage of an analysis, and gives SHAP's error.

    python benchmarks/calls.py [CASE ...] [--earlier PYTHON]

A case is one of cases.py whose model has no replica, or "reviews". PYTHON is an interpreter that
has another version of limereport. Counts do not depend on how busy the machine is.
"""

import argparse
import pickle
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from cases import FOLDER, load_case
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import limereport

CHECKED_ROWS = 50
# The start of a stage's name, and the line that it counts towards. All others are diagnoses.
STAGES = {
    "Scoring perturbations": "LIME",
    "Repeating LIME": "LIME",
    "Testing each feature": "Effects and reasons",
    "Finding reasons": "Effects and reasons",
    "Computing SHAP": "SHAP",
}


class InputCounter:
    """An observer, for any version, that counts a model's inputs by the stage that asked."""

    def __init__(self, model):
        self.inputs, self.stage = Counter(), "Setting up"
        name = "predict_proba" if hasattr(model, "predict_proba") else "predict"
        predict = getattr(model, name)

        def counting(inputs):
            self.inputs[self.stage] += len(inputs)
            return predict(inputs)

        setattr(model, name, counting)

    def start(self, stage, steps):
        self.stage = STAGES.get(stage, "Diagnoses and remedies")

    def advance(self):
        pass

    def inform(self, topic, text):
        pass


def reviews():
    """Return a TF-IDF classifier, and 50 generated texts of about 100 different words."""
    rng = np.random.default_rng(0)
    frequency = 1 / np.arange(3, 2003)
    words = rng.choice(2000, (2000, 140), p=frequency / frequency.sum())
    mood = rng.laplace(size=2000)[words].sum(axis=1)
    texts = [" ".join(f"w{word}" for word in line) for line in words]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))
    return model.fit(texts, mood > np.median(mood)), pd.DataFrame({"text": texts[:50]})


def load(name):
    return reviews() if name == "reviews" else load_case(name)[:2]


def count(name):
    """Return the inputs by stage, and the lines of weights.csv."""
    model, table = load(name)
    counter, options = InputCounter(model), {"text": "text"} if name == "reviews" else {}
    results = limereport.analyze(model, table, observer=counter, jobs=1, **options)
    return counter.inputs, results.weights[["row", "feature", "shap", "shap_error"]]


def count_with(python, name):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "counts.pickle"
        subprocess.run([python, __file__, name, "--save", path], check=True)
        return pickle.loads(path.read_bytes())


def shap_of_words(model, text, pairs=250):
    """Return each word's mean step over random permutations and their reverses."""
    words = np.array(text.split())
    names, slot = np.unique(words, return_inverse=True)
    rng, steps = np.random.default_rng(0), []
    for _ in range(pairs):
        first = rng.permutation(len(names))
        for place in (first, len(names) - 1 - first):
            texts = [" ".join(words[place[slot] < size]) for size in range(len(names) + 1)]
            steps.append(np.diff(model.predict_proba(texts)[:, 1])[place])
    return pd.Series(np.mean(steps, axis=0), names)


def accurate(name, rows):
    """Return accurate SHAP values of these rows, by row and feature. They are kept on disk."""
    path = FOLDER / f"{name}.calls.pickle"
    if not path.exists():
        from truth import accurate_shap

        model, table = load(name)
        if name == "reviews":
            values = pd.concat({row: shap_of_words(model, table["text"][row]) for row in rows})
        else:
            values = accurate_shap(model, table, rows).stack()
        FOLDER.mkdir(parents=True, exist_ok=True)
        values.to_pickle(path)
    return pd.read_pickle(path)


def describe(name, inputs, weights):
    """A row's main values are its five largest that are not negligible."""
    truth = accurate(name, np.unique(weights["row"])[:CHECKED_ROWS])
    lines = weights.join(truth.rename("truth"), on=["row", "feature"], how="inner")
    sizes, miss = lines["truth"].abs(), (lines["shap"] - lines["truth"]).abs()
    by_row = sizes.groupby(lines["row"])
    main = (by_row.rank(ascending=False) <= 5) & (sizes >= 0.1 * by_row.transform("max"))
    figures = {
        "Median error of the main SHAP values": (miss / sizes)[main].median(),
        "Their mean error": (miss / sizes)[main].mean(),
        "Within two stated errors": (miss <= 2 * lines["shap_error"])[main].mean(),
        "Error of all values, over their size": (
            miss.groupby(lines["row"]).sum() / by_row.sum()
        ).mean(),
    }
    counts = {**inputs, "All inputs": inputs.total()}
    return {stage: f"{count:,}" for stage, count in counts.items()} | {
        title: f"{share:.1%}" for title, share in figures.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["calibrated", "mlp", "reviews"])
    parser.add_argument("--earlier", metavar="PYTHON")
    parser.add_argument("--save", type=Path, help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if asked.save:
        asked.save.write_bytes(pickle.dumps(count(*asked.cases)))
        sys.exit()
    columns = {}
    for name in asked.cases:
        columns[name] = describe(name, *count(name))
        if asked.earlier:
            columns[f"{name}, earlier"] = describe(name, *count_with(asked.earlier, name))
    print(pd.DataFrame(columns).fillna("–").to_string())
