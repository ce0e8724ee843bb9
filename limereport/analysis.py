"""All that is known of the analysed rows, as arrays. Diagnoses and the results are made from it."""

import shlex
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from limereport.arrays import Bools, Floats, Ints, Texts
from limereport.checks.disagreement import Disagreement, compare_with_shap
from limereport.checks.rates import pass_rates
from limereport.checks.verdicts import Judgement
from limereport.encoding.prepared import Prepared
from limereport.explain.explainers import Explainer
from limereport.explain.main_effects import PooledPerturbations
from limereport.explain.runs import Runs
from limereport.explain.shapley import Shapley
from limereport.results.summaries import Rates
from limereport.settings import Redaction, Settings
from limereport.sources import Source
from limereport.spaces.base import Space
from limereport.spaces.tabular import TabularSpace

_MOST_COHORTS = 12


@dataclass(frozen=True)
class Measurements:
    """What the model and the explainers said, before any of it is judged."""

    prepared: Prepared
    sources: dict[str, Source]  # the files, by role
    explainer: Explainer
    runs: Runs
    shapley: Shapley | None
    shap_sample: Ints  # the rows among its own that were drawn by chance, not for being shown
    perturbations: PooledPerturbations  # of a table; drawn when they are first asked for

    @property
    def space(self) -> Space:
        return self.explainer.space

    @property
    def table(self) -> TabularSpace:
        """The space, for work that applies to tables alone."""
        assert isinstance(self.space, TabularSpace)
        return self.space

    @property
    def settings(self) -> Settings:
        return self.space.settings

    @cached_property
    def contribution(self) -> Floats:
        """(rows, slots): each mean weight on the scale of an effect or a SHAP value."""
        return np.asarray(self.runs.weights.mean(axis=1) * self.explainer.components.leverage)

    @cached_property
    def importance(self) -> Floats:
        """(features,): what ranks the features of a table."""
        return np.asarray(np.abs(self.contribution).mean(axis=0))

    def command(self, **changes: object) -> str:
        """The command that repeats this analysis with these changes. Redaction adds its flags."""
        words = ["limereport", "report"]
        for role, source in self.sources.items():
            words += [source.name] if role in ("model", "data") else [f"--{role}", source.name]
        settings = self.settings.model_copy(update=changes | dict(Redaction()))
        return shlex.join(words + settings.as_flags())

    def name(self, feature: int) -> str:
        return self.space.components.feature_names[feature]


@dataclass(frozen=True)
class Analysis(Measurements):
    """The measurements, with each row's verdict and what may be quoted."""

    judgement: Judgement

    @cached_property
    def disagreement(self) -> Disagreement | None:
        if self.shapley is None:
            return None
        rows, components = self.shapley.rows, self.explainer.components
        return compare_with_shap(
            self.runs.weights[rows] * components.leverage[rows, None],
            self.judgement.stability.settled[rows],
            self.shapley.values,
            self.shapley.error,
            self.settings,
            present=(components.feature[rows] >= 0) & ~np.isnan(self.shapley.values),
        )

    def rates(self, among: Bools) -> Rates | None:
        """The pass rates of some of the rows, if there are any."""
        rows = np.flatnonzero(among)
        return pass_rates(self.runs, self.judgement, self.settings, rows) if len(rows) else None

    @cached_property
    def cohorts(self) -> dict[str, Texts]:
        """Each row's cohort, by --group column. The smallest are merged if there are too many."""
        cohorts = {}
        for column, cells in self.prepared.groups.items():
            values = cells[self.space.rows.numbers].astype(str)
            distinct, position, counts = np.unique(values, return_inverse=True, return_counts=True)
            names = distinct.astype(object)
            if len(names) > _MOST_COHORTS:
                smallest = np.argsort(-counts, kind="stable")[_MOST_COHORTS - 1 :]
                names[smallest] = f"{len(smallest)} smaller groups"
            cohorts[column] = names[position]
        return cohorts

    def over_all_rows(self, values: Any, blank: Any, rows: Ints | None = None) -> Any:
        """Values of some rows, by default those with SHAP values, with `blank` for the others."""
        if rows is None:
            rows = self.shapley.rows if self.shapley else np.empty(0, int)
        spread = np.full((len(self.space.rows), *values.shape[1:]), blank, values.dtype)
        spread[rows] = values
        return spread
