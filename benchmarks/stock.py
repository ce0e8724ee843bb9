"""The script that limereport replaces: stock lime and shap, with their defaults."""

import time

import numpy as np
import pandas as pd


class Stock:
    """lime and shap take numbers, so categories are coded and decoded around the model."""

    def __init__(self, model, table):
        self.model, self.columns = model, list(table)
        words = table.select_dtypes(exclude="number")
        self.levels = {name: np.unique(words[name].to_numpy(object)) for name in words}
        self.values = self.code(table)

    def code(self, table):
        codes = {
            n: np.searchsorted(own, table[n].to_numpy(object)) for n, own in self.levels.items()
        }
        return table.assign(**codes).to_numpy(float)

    def predict(self, values):
        columns = dict(zip(self.columns, values.T, strict=True))
        for name, own in self.levels.items():
            columns[name] = pd.Series(own[columns[name].astype(int)], dtype=object)
        return getattr(self.model, "predict_proba", self.model.predict)(pd.DataFrame(columns))

    def output(self, values):
        """A regression's prediction, or the probability of the last class."""
        return self.predict(values).reshape(len(values), -1)[:, -1]

    def lime_arguments(self):
        """What `LimeTabularExplainer` must be told of the table."""
        names = {self.columns.index(name): levels for name, levels in self.levels.items()}
        return {
            "training_data": self.values,
            "feature_names": self.columns,
            "categorical_features": list(names),
            "categorical_names": names,
        }

    def lime_explainer(self):
        from lime.lime_tabular import LimeTabularExplainer

        mode = "classification" if hasattr(self.model, "predict_proba") else "regression"
        return LimeTabularExplainer(**self.lime_arguments(), mode=mode, random_state=0)

    def lime_seconds(self, explanations):
        """The median for one explanation."""
        explainer, seconds = self.lime_explainer(), []
        for row in self.values[:explanations]:
            started = time.perf_counter()
            explainer.explain_instance(row, self.predict)
            seconds.append(time.perf_counter() - started)
        return float(np.median(seconds))

    def shap_seconds(self, rows):
        """The median for one row, which leaves out compiling."""
        import shap

        explainer, seconds = shap.PermutationExplainer(self.output, self.values[-100:], seed=0), []
        for row in self.values[:rows]:
            started = time.perf_counter()
            explainer(row[None], silent=True)
            seconds.append(time.perf_counter() - started)
        return float(np.median(seconds))
