"""All that is known of the analysed rows, as arrays. Diagnoses and the results are made from it."""

import shlex
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from limereport.checks.cohorts import name_cohorts
from limereport.checks.disagreement import Disagreement, compare_with_shap
from limereport.checks.evidence import Evidence, other_baselines
from limereport.checks.questions import Answers, ask_of_lime, run_of_rows
from limereport.checks.rates import PassRates, rate, rate_over_runs
from limereport.checks.served import Audit, audit, best_fitting
from limereport.checks.verdicts import DirectTest, Judgement, judge
from limereport.common.arrays import Bools, Floats, Ints, Texts, first_true, not_negligible, seeded
from limereport.common.sources import Source
from limereport.encoding.prepared import Prepared
from limereport.explain.effects import Effects
from limereport.explain.explainers import Explainer
from limereport.explain.main_effects import PooledPerturbations
from limereport.explain.runs import Runs
from limereport.explain.shapley import Shapley
from limereport.options.settings import Redaction, Settings
from limereport.reasons.finder import ReasonFinder, Reasons
from limereport.reasons.joint import joint_causes
from limereport.results.subject import Parity
from limereport.results.summaries import Rates
from limereport.results.tables import STANDARD_ERRORS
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
    parity: Parity | None  # of our runs with stock lime's
    effects: Effects  # of each slot alone
    finder: ReasonFinder
    found_reasons: Reasons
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
        return np.asarray(
            self.runs.weights.mean(axis=1) * self.explainer.components.contribution_per_weight
        )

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
        """Average (rows, slots) values by feature over some rows. An absent feature counts as 0."""
        components = self.space.components
        held = (components.feature >= 0) & among[:, None]
        sums = np.bincount(components.feature[held], values[held], len(components.feature_names))
        return np.asarray(sums / among.sum())

    def name(self, feature: int) -> str:
        return self.space.components.feature_names[feature]

    def command(self, **changes: object) -> str:
        """Return the command that repeats this analysis with these changes, less any redaction."""
        words = ["limereport", "report", "--no-config"]
        for role, source in self.sources.items():
            words += [source.name] if role in ("model", "data") else [f"--{role}", source.name]
        settings = self.settings.model_copy(update=changes | dict(Redaction()))
        return shlex.join(words + settings.as_flags())

    def direct_test(self, served: Audit | None, *witnesses: Shapley | None) -> DirectTest:
        """Return what the weights are held to. Any of the `witnesses` may contradict one."""
        expected, error = self.explainer.expected_weights(self.effects)
        opposed = np.zeros((2, *expected.shape), bool)
        for shapley in filter(None, witnesses):
            signs = shapley.signs(len(expected))
            opposed |= np.array([signs < 0, signs > 0])
        sizes = np.abs(self.effects.effect)
        is_clear = sizes > STANDARD_ERRORS * self.effects.error
        return DirectTest(
            expected=expected,
            error=error,
            effect=self.effects.effect,
            matters=not_negligible(sizes, self.settings.negligible) & is_clear,
            contribution_per_weight=self.explainer.components.contribution_per_weight,
            shap_negative=opposed[0],
            shap_positive=opposed[1],
            upheld=served.signed_status if served else None,
        )


@dataclass(frozen=True)
class Analysis(Measurements):
    """The measurements and SHAP's values, from which verdicts, reasons and rates follow."""

    shapley: Shapley | None  # our own, which is a second opinion on the reasons
    users_shapley: Shapley | None  # from --compare; LIME is then compared with these
    shap_sample: Ints  # the rows that give the dataset's figures for that comparison
    discredited: bool  # whether a finding rules out quoting anything

    @cached_property
    def judgement(self) -> Judgement:
        test = self.direct_test(self.audit, self.shapley, self.users_shapley)
        return judge(self.runs, self.settings, test, self.discredited)

    @cached_property
    def evidence(self) -> Evidence:
        further = self.found_reasons.further_curves
        return Evidence.gather(
            self.space, self.finder.baselines, self.effects, further, self.shapley
        )

    @cached_property
    def audit(self) -> Audit | None:
        """The test of the served reasons. Our own LIME serves none."""
        return self._audit_against(self.evidence) if self.explainer.claims else None

    @cached_property
    def fitting_baseline(self) -> tuple[str, Audit] | None:
        """The options under which the served reasons pass clearly more often, and that audit."""
        if self.audit is None or self.discredited:
            return None
        further = self.found_reasons.further_curves
        others = other_baselines(self.space, self.finder.baselines, self.effects, further)
        audits = {options: self._audit_against(evidence) for options, evidence in others}
        options = best_fitting(self.audit, audits)
        return (options, audits[options]) if options else None

    @property
    def fairest_audit(self) -> Audit | None:
        """The audit that findings rest on, so that no log is accused of using another baseline."""
        return self.fitting_baseline[1] if self.fitting_baseline else self.audit

    def _audit_against(self, evidence: Evidence) -> Audit:
        claims, adverse = self.explainer.claims, self.space.rows.adverse
        assert claims is not None
        return audit(claims, evidence, adverse, self.settings, self.discredited)

    @cached_property
    def answers(self) -> Answers:
        """To the four questions: of the served reasons, or of one run of our LIME for each row."""
        if self.audit:
            return self.audit.answers
        return ask_of_lime(self.runs.weights, self.space, self.evidence, self.discredited)

    @cached_property
    def headline_rows(self) -> Bools:
        """The rows that page one is about: the random adverse ones, or else the whole sample."""
        adverse = self.choice.drawn & (self.space.rows.adverse != 0)
        return np.asarray(adverse if adverse.any() else self.choice.sampled)

    @cached_property
    def reasons(self) -> Reasons:
        return self.found_reasons.withheld() if self.discredited else self.found_reasons

    @cached_property
    def is_reason(self) -> Bools:
        """(rows, slots): where a slot leads one of the row's tested reasons."""
        return self.reasons.by_slot(self.space.slots)

    @cached_property
    def joint(self) -> Bools:
        """(rows, slots): what acts together, in the rows that no single reason moves far."""
        evidence, adverse = self.evidence, self.space.rows.adverse
        shap = evidence.settled_shap * (not self.discredited)
        return joint_causes(evidence.effects.effect, shap, adverse, self.settings)

    @cached_property
    def basis(self) -> Texts:
        """(rows,): what each row's explanation rests on, as one of `results.tables.BASES`."""
        conditions = [self.is_reason.sum(axis=1) > 0, self.joint.sum(axis=1) > 0]
        return first_true(
            conditions, ["tested", "joint"], "untested" if self.discredited else "none"
        )

    def cited_name(self, rows: Ints, slots: Ints) -> Texts:
        """Return the name under which each slot of a row is served: its code's or its feature's."""
        claims, components = self.explainer.claims, self.space.components
        code_of = claims.code_of if claims else {}
        names = np.array([code_of.get(name) or name for name in components.feature_names], object)
        return np.asarray(names[components.feature[rows, slots]])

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
        contributions *= components.contribution_per_weight[rows, None]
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
        """Return the pass rates of some of the rows, or None if there are none."""
        if not among.any():
            return None
        # A team's own runs share no noise between rows, so they count as one.
        runs = 1 if self.audit else self.settings.runs
        run = run_of_rows(self.space.rows.numbers[among], runs)
        asked = self.answers.by_question.items()
        found = {name: rate_over_runs(passes[among], run) for name, passes in asked}
        found["reasoned"] = (
            None if self.discredited else rate((self.basis[among] == "tested") * 1.0)
        )
        return self.pass_rates.among(among).model_copy(update=found)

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
        """Extend the values of some `rows` to all analysed rows, with `blank` for the others."""
        if np.array_equal(rows, np.arange(len(self.space.rows))):
            return values
        spread = np.full((len(self.space.rows), *values.shape[1:]), blank, values.dtype)
        spread[rows] = values
        return spread
