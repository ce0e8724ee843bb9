"""Tables and models that are built to have one property."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import limereport

SMALL = {"rows": 60, "runs": 6, "samples": 2000, "shap_rows": 30}


def normal_table(features, rows=600, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, features))
    return pd.DataFrame(values, columns=[f"x{index}" for index in range(features)])


def linear(*coefficients):
    return lambda table: table.iloc[:, : len(coefficients)].to_numpy() @ np.array(coefficients)


def analyse(model, table, **options):
    return limereport.analyze(model, table, **SMALL | options)


def codes(results):
    return {finding.code for finding in results.findings}


def scaffold(table, biased_by, innocent, seed=0):
    """Slack et al. (2020): biased on real rows, and innocent where a forest sees perturbations.

    The forest learns from the very inputs that our sampler sends to a model.
    """
    seen = []

    def recorder(inputs):
        seen.append(inputs.copy())
        return inputs[biased_by].to_numpy(float)

    limereport.analyze(recorder, table, rows=1, runs=3, shap_rows=0, quick=True, seed=seed + 1)
    perturbed = pd.concat(batch for batch in seen if len(batch) == 4999)
    real = pd.concat([table] * (len(perturbed) // len(table)))
    is_real = np.repeat([1, 0], [len(real), len(perturbed)])
    detector = RandomForestClassifier(20, random_state=seed)
    detector.fit(pd.concat([real, perturbed]), is_real)

    def model(inputs):
        biased, harmless = (inputs[name] > table[name].median() for name in (biased_by, innocent))
        chosen = np.where(detector.predict(inputs) == 1, biased, harmless).astype(float)
        return np.column_stack([1 - chosen, chosen])

    return model
