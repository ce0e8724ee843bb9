"""All that is known of the analysed rows, as arrays. Diagnoses and the results are made from it."""

import shlex
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from limereport.arrays import Bools, Floats, Ints, Texts, seeded
from limereport.checks.cohorts import name_cohorts
from limereport.checks.disagreement import Disagreement, compare_with_shap
from limereport.checks.rates import PassRates, rate
from limereport.checks.reasons import Reasons, find_reasons
from limereport.checks.served import Audit, audit
from limereport.checks.verdicts import DirectTest, Judgement, judge
from limereport.encoding.prepared import Prepared
from limereport.explain.effects import Effects
from limereport.explain.explainers import Explainer
from limereport.explain.main_effects import PooledPerturbations
from limereport.explain.moves import Moves, measure_moves
from limereport.explain.runs import Runs
from limereport.explain.shapley import Shapley
from limereport.results.summaries import Rates
from limereport.settings import Redaction, Settings
from limereport.sources import Source
from limereport.spaces.base import Space
from limereport.spaces.rows import RowChoice
from limereport.spaces.tabular import TabularSpace


@dataclass(frozen=True)
class Measurements:
    """What the model and the explainer said, before any of it is judged."""

    prepared: Prepared
    sources: dict[str, Source]  # the files, by role
    in_memory: tuple[str, ...]  # the roles that were given as objects
    choice: RowChoice
    explainer: Explainer
    runs: Runs
    effects: Effects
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
        """(features,): the mean |effect|, which is the one ranking of features."""
        return self.mean_by_feature(np.abs(self.effects.effect), self.choice.sampled)

    @cached_property
    def sampled_for_shap(self) -> Bools:
        """Other sampled rows get SHAP values for what LIME said of them, so they give no figure."""
        settings, rows = self.settings, np.flatnonzero(self.choice.sampled)
        if settings.shap_rows != "all":
            rows = seeded(settings.seed, "shap rows").permutation(rows)[: settings.shap_rows]
        return np.isin(np.arange(len(self.space.rows)), rows)

    def mean_by_feature(self, values: Any, among: Bools) -> Floats:
        """The mean of (rows, slots) values over some rows. A row without the feature gives 0."""
        components = self.space.components
        held = (components.feature >= 0) & among[:, None]
        sums = np.bincount(components.feature[held], values[held], len(components.feature_names))
        return np.asarray(sums / among.sum())

    def name(self, feature: int) -> str:
        return self.space.components.feature_names[feature]

    def command(self, **changes: object) -> str:
        """The command that repeats this analysis with these changes. Redaction adds its flags."""
        words = ["limereport", "report", "--no-config"]
        for role, source in self.sources.items():
            words += [source.name] if role in ("model", "data") else [f"--{role}", source.name]
        settings = self.settings.model_copy(update=changes | dict(Redaction()))
        return shlex.join(words + settings.as_flags())

    def direct_test(self, served: Audit | None, *witnesses: Shapley | None) -> DirectTest:
        """What the weights are held to. Any of the `witnesses` may contradict one."""
        expected, error = self.explainer.expected_weights(self.effects)
        opposed = np.zeros((2, *expected.shape), bool)
        for shapley in filter(None, witnesses):
            signs = shapley.signs(len(expected))
            opposed |= np.array([signs < 0, signs > 0])
        leverage = self.explainer.components.leverage
        upheld = served.upheld_by_slot if served else None
        return DirectTest(
            expected, error, self.effects.effect, leverage, opposed[0], opposed[1], upheld
        )

    def audit_with(self, shapley: Shapley | None, discredited: bool = False) -> Audit | None:
        """The tests of the served reasons. Our own LIME serves none."""
        if (claims := self.explainer.claims) is None:
            return None
        adverse = self.space.rows.adverse
        return audit(claims, self._moves, shapley, adverse, self.settings, discredited)

    @cached_property
    def _moves(self) -> Moves:
        assert self.explainer.claims is not None
        return measure_moves(self.space, self.effects, self.explainer.claims.members)

    def unit_names(self, rows: Ints, units: Ints) -> Texts:
        """The name under which each unit of a row would be served: a code's, or a feature's."""
        claims, components, slots = self.explainer.claims, self.space.components, self.space.slots
        assert claims is not None
        features = [claims.code_of.get(name, name) for name in components.feature_names]
        feature = components.feature[rows, np.minimum(units, slots - 1)]
        position = np.where(units < slots, feature, units - slots + len(features))
        return np.array([*features, *claims.codes], object)[position]


@dataclass(frozen=True)
class Analysis(Measurements):
    """The measurements and SHAP's values, from which verdicts, reasons and rates follow."""

    shapley: Shapley | None  # our own, which tests the reasons
    users_shapley: Shapley | None  # from --compare; LIME is then compared with these
    shap_sample: Ints  # the rows that give the dataset's figures for that comparison
    discredited: bool  # whether a finding rules out quoting anything

    @cached_property
    def judgement(self) -> Judgement:
        test = self.direct_test(self.audit, self.shapley, self.users_shapley)
        return judge(self.runs, self.settings, test, self.discredited)

    @cached_property
    def audit(self) -> Audit | None:
        return self.audit_with(self.shapley, self.discredited)

    @cached_property
    def reasons(self) -> Reasons:
        shapley = None if self.discredited else self.shapley
        return find_reasons(self.effects, shapley, self.space.rows.adverse, self.settings)

    @property
    def compared(self) -> Shapley | None:
        return self.users_shapley or self.shapley

    @cached_property
    def disagreement(self) -> Disagreement | None:
        """It is read beside the disagreement between runs, so it needs several, with sizes."""
        is_repeated = self.runs.weights.shape[1] > 1
        if (shapley := self.compared) is None or not (self.explainer.sized and is_repeated):
            return None
        rows, components = shapley.rows, self.explainer.components
        contributions = self.runs.weights[rows]
        contributions *= components.leverage[rows, None]
        return compare_with_shap(
            contributions,
            self.judgement.stability.settled[rows],
            shapley.values,
            shapley.error,
            self.settings,
            present=(components.feature[rows] >= 0) & ~np.isnan(shapley.values),
        )

    @cached_property
    def pass_rates(self) -> PassRates:
        return PassRates(self.runs, self.judgement, self.settings)

    def rates(self, among: Bools) -> Rates | None:
        """The pass rates of some of the rows, if there are any."""
        if not among.any():
            return None
        basis = self.reasons.basis[among]
        reasoned = None if self.shapley is None else rate((basis == "tested").astype(float))
        upheld = self.audit and rate((self.audit.outcome[among] == "holds").astype(float))
        rates = self.pass_rates.among(among)
        return rates.model_copy(update={"reasoned": reasoned, "upheld": upheld})

    @cached_property
    def cohorts_of_data(self) -> dict[str, Texts]:
        """The cohort of every row of the data, by --group column."""
        return {column: name_cohorts(cells) for column, cells in self.prepared.groups.items()}

    @cached_property
    def cohorts(self) -> dict[str, Texts]:
        """The cohort of each analysed row, by --group column."""
        rows = self.space.rows.numbers
        return {column: names[rows] for column, names in self.cohorts_of_data.items()}

    def over_all_rows(self, values: Any, blank: Any, rows: Ints) -> Any:
        """The values of some `rows`, with `blank` for the others."""
        if np.array_equal(rows, np.arange(len(self.space.rows))):
            return values
        spread = np.full((len(self.space.rows), *values.shape[1:]), blank, values.dtype)
        spread[rows] = values
        return spread
