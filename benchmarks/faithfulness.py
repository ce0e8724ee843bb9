"""Do explanations of 10 features recover those that a transparent model really uses for a row?

The experiment of Ribeiro, Singh and Guestrin (2016), section 5.2.

Usage: python benchmarks/faithfulness.py [SENTENCES...]
Each file has a sentence, a tab and a label of 0 or 1 on every line.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lime.lime_tabular import LimeTabularExplainer
from lime.lime_text import LimeTextExplainer
from sklearn.datasets import load_breast_cancer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import limereport

TOP = 10
WORDS = 100
OPTIONS = {"top": TOP, "runs": 3, "shap_rows": 0, "quick": True}

Recalls = dict[str, dict[str, float]]  # by model, then by method


def transparent_models(x: Any, y: Any, present: Any, test: Any) -> Iterator[tuple[str, Any, Any]]:
    """Each with the (rows, features) mask of those that it uses and that a test row has."""
    for strength in np.geomspace(1, 1e-3, 60):
        linear = LogisticRegression(C=strength, l1_ratio=1, solver="liblinear", random_state=0)
        used = present & (linear.fit(x, y).coef_ != 0)
        if used.sum(axis=1).max() <= TOP:
            break
    yield "sparse logistic regression", linear, used

    tree = DecisionTreeClassifier(max_depth=TOP, random_state=0).fit(x, y)
    splits_on = tree.tree_.feature[:, None] == np.arange(x.shape[1])
    yield "tree", tree, present & (tree.decision_path(test) @ splits_on > 0)


def recalls(
    used: Any, present: Any, names: Any, weights: pd.DataFrame, stock: Callable[[int], list[str]]
) -> dict[str, float]:
    """Of a single run, averaged over the rows for which the model uses any feature."""
    found = []
    for row in np.flatnonzero(used.any(axis=1)):
        own = weights[(weights["row"] == row) & weights["feature"].isin(names[used[row]])]
        ours = own["selected_share"].sum() / used[row].sum()
        theirs = np.isin(names[used[row]], stock(row)).mean()
        found.append([ours, theirs, min(1, TOP / present[row].sum())])
    return dict(zip(("limereport", "lime", "random"), np.mean(found, axis=0), strict=True))


def passages(sentences: pd.DataFrame, count: int) -> tuple[list[str], list[int]]:
    """Sentences of one label, drawn at random until they hold enough words."""
    rng, texts, labels = np.random.default_rng(0), [], [number % 2 for number in range(count)]
    for label in labels:
        pool, words = sentences["text"][sentences["label"] == label].tolist(), []
        while len(words) < WORDS:
            words += pool[rng.integers(len(pool))].split()
        texts.append(" ".join(words))
    return texts, labels


def on_texts(sentences: pd.DataFrame, rows: int = 50, samples: int = 5000) -> Recalls:
    known, unseen = train_test_split(sentences, test_size=0.3, random_state=0)
    (train, labels), (texts, _) = passages(known, 1600), passages(unseen, rows)
    # Words as LIME sees them, and all of them, so that random choice is judged fairly.
    words = CountVectorizer(lowercase=False, binary=True, token_pattern=r"\w+").fit(train + texts)
    test, names, results = words.transform(texts), words.get_feature_names_out(), {}
    present = test.toarray() > 0
    explainer = LimeTextExplainer(random_state=0)
    for name, model, used in transparent_models(words.transform(train), labels, present, test):
        predict = make_pipeline(words, model).predict_proba

        def stock(row: int, predict: Any = predict) -> list[str]:
            found = explainer.explain_instance(
                texts[row], predict, num_features=TOP, num_samples=samples
            )
            return [word for word, _ in found.as_list()]

        frame = pd.DataFrame({"text": texts})
        ours = limereport.analyze(
            predict, frame, text="text", rows=rows, samples=samples, **OPTIONS
        )
        results[name] = recalls(used, present, names, ours.weights, stock)
    return results


def on_table(rows: int = 100, samples: int = 5000) -> Recalls:
    x, y = load_breast_cancer(return_X_y=True, as_frame=True)
    train, test, labels, _ = train_test_split(
        (x - x.mean()) / x.std(), y, test_size=rows, random_state=0
    )
    present, names, results = np.ones(test.shape, bool), x.columns.to_numpy(), {}
    explainer = LimeTabularExplainer(train.to_numpy(), random_state=0)
    for name, model, used in transparent_models(train.to_numpy(), labels, present, test.to_numpy()):

        def stock(row: int, model: Any = model) -> list[str]:
            found = explainer.explain_instance(
                test.to_numpy()[row], model.predict_proba, num_features=TOP, num_samples=samples
            )
            return [names[feature] for feature, _ in found.as_map()[1]]

        ours = limereport.analyze(model, test, train=train, samples=samples, **OPTIONS)
        results[name] = recalls(used, present, names, ours.weights, stock)
    return results


def main(paths: list[Path]) -> None:
    results = {}
    for path in paths:
        sentences = pd.read_csv(path, sep="\t", names=["text", "label"], quoting=3)
        results[path.name] = on_texts(sentences)
    results["breast cancer"] = on_table()
    table = pd.concat({name: pd.DataFrame(own).T for name, own in results.items()})
    print(table.to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
