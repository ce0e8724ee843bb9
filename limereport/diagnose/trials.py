"""Runs LIME once for each row under other settings, and asks the four questions of its reasons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from limereport.analysis import Analysis
from limereport.checks.evidence import Evidence, rescale_curves
from limereport.checks.questions import Answers, ask_of_lime, run_of_rows
from limereport.checks.rates import rate_over_runs
from limereport.common.arrays import Floats, Ints, blocks, concatenate, evenly, ratio, seeded, take
from limereport.diagnose.refitting import refit
from limereport.execution.workers import Workers
from limereport.explain.effects import effects_from
from limereport.explain.runs import Runs
from limereport.results.remedies import Remedy
from limereport.results.tables import QUESTIONS
from limereport.spaces.bins import fit_bins
from limereport.spaces.scale import log_odds_scale
from limereport.spaces.tabular import TabularNeighbourhood, TabularSpace

Changes = Mapping[str, Any]  # to the settings, by their names

# The settings that decide how perturbations are drawn.
_SAMPLER_SETTINGS = ("bins", "discretize", "around_row")
# Rows in a task: enough to outweigh NumPy's overhead, and few enough to share among workers.
_ROWS_PER_TASK = 500
# Rows that are judged at once. In log-odds, each takes about 10 kB meanwhile with 20 features.
_ROWS_AT_ONCE = 20 * _ROWS_PER_TASK
# A surrogate is exact from this R² on. The ridge's shrinkage keeps it just under 1.
_EXACT_FIT = 0.999
# Reference rows that give the mean slope of the log-odds, which they settle to a few percent.
_SLOPE_ROWS = 200


@dataclass(frozen=True)
class Trial:
    """How some rows fared under some settings."""

    changes: Changes
    passes: Floats  # (questions, rows): 1 or 0
    run: Ints  # (rows,): the run that each was judged on
    is_exact: bool = False  # whether every surrogate equals the model

    @classmethod
    def of_user(cls, analysis: Analysis, rows: Ints) -> "Trial":
        """Return what the analysis itself found for these rows."""
        run = run_of_rows(analysis.space.rows.numbers[rows], analysis.settings.runs)
        return cls({}, _passes(analysis.answers)[:, rows], run)

    @property
    def shares(self) -> Floats:
        """(questions,): of the rows that pass."""
        return np.asarray(self.passes.mean(axis=1))

    def as_remedy(self) -> Remedy:
        rates = (rate_over_runs(passes, self.run) for passes in self.passes)
        answers = dict(zip(QUESTIONS, rates, strict=True))
        return Remedy(changes=self.changes, answers=answers, is_exact=self.is_exact)


class Trials:
    """Tries settings on some analysed rows. Those with one sampler share its model calls."""

    def __init__(self, analysis: Analysis, rows: Ints, purpose: str, workers: Workers) -> None:
        """Trials with another `purpose` draw other perturbations."""
        self._analysis, self._rows, self._purpose, self._workers = analysis, rows, purpose, workers
        self._space = analysis.table.subset(rows)
        # By bins, or None for slopes: the space that draws perturbations, and its runs so far.
        self._samplers: dict[str | None, tuple[TabularSpace, list[TabularNeighbourhood]]] = {}

    def reuse_perturbations(self) -> None:
        """Start from those that the model has scored for the user's own settings."""
        if drawn := self._analysis.explainer.neighbourhoods:
            self._sampler({})[1].extend(cast(Sequence[TabularNeighbourhood], drawn))

    def run(self, changes: Changes, runs: int) -> Trial:
        """Judge each row on one run. Rows take turns among at least this many."""
        sampler, drawn = self._sampler(changes)
        space = sampler.subset(np.arange(len(self._rows)), **changes)
        # A run with more samples is made of several runs of the user's size.
        size = space.settings.samples // sampler.settings.samples
        drawn += self._workers.map(_draw, (sampler, self._purpose), range(len(drawn), runs * size))
        runs = len(drawn) // size
        joined = [TabularNeighbourhood.join(drawn[run * size :][:size]) for run in range(runs)]
        parts = [
            self._judge(changes, space.subset(some), self._rows[some], joined)
            for some in blocks(np.arange(len(self._rows)), _ROWS_AT_ONCE)
        ]
        passes = np.hstack([part.passes for part in parts])
        run = np.concatenate([part.run for part in parts])
        return Trial(changes, passes, run, is_exact=all(part.is_exact for part in parts))

    def _judge(
        self, changes: Changes, space: TabularSpace, places: Ints, runs: list[TabularNeighbourhood]
    ) -> Trial:
        """Fit and judge the rows of a space, which have these places in the analysis."""
        evidence = take(self._analysis.evidence, places)
        if "scale" in changes:
            space, evidence = self._in_log_odds(space, places, evidence)
            runs = [replace(run, outputs=space.rows.scale.apply(run.outputs)) for run in runs]
        run = run_of_rows(space.rows.numbers, len(runs))
        tasks = [
            (number, rows)
            for number in range(len(runs))
            for rows in blocks(np.flatnonzero(run == number), _ROWS_PER_TASK)
        ]
        parts = self._workers.map(_fit, (space, runs), tasks)
        fits = take(concatenate(parts), np.argsort(np.concatenate([rows for _, rows in tasks])))
        assert fits.heldout_score is not None
        is_exact = bool((fits.heldout_score >= _EXACT_FIT).all())
        return Trial(changes, _passes(ask_of_lime(fits.weights, space, evidence)), run, is_exact)

    def _sampler(self, changes: Changes) -> tuple[TabularSpace, list[TabularNeighbourhood]]:
        space = self._space
        drawing = {name: changes[name] for name in _SAMPLER_SETTINGS if name in changes}
        settings, background = space.settings.model_copy(update=drawing), space.background
        key = None if settings.slopes else settings.bins
        if key not in self._samplers:
            if "bins" in changes:
                columns = zip(space.population.features, space.population.train.T, strict=True)
                bins = tuple(fit_bins(*column, settings.bins, None) for column in columns)
                background = replace(background, population=replace(space.population, bins=bins))
            self._samplers[key] = TabularSpace(background, settings, space.rows, space.values), []
        return self._samplers[key]

    def _in_log_odds(
        self, space: TabularSpace, places: Ints, given: Evidence
    ) -> tuple[TabularSpace, Evidence]:
        """Convert the rows and the evidence from probabilities, with no model call.

        Effects convert exactly. SHAP values, which can only excuse a reason, convert roughly: by
        the mean slope of the log-odds between a row and the reference rows.
        """
        analysis, rows, scale = self._analysis, space.rows, log_odds_scale(space.sample_outputs)
        curves, further = (
            rescale_curves(part[places], rows, scale)
            for part in (analysis.effects.curves, analysis.found_reasons.further_curves)
        )
        spread = scale.apply(space.sample_outputs).std(axis=0)[rows.explained]
        rows = replace(rows, scale=scale, scaled=scale.apply(rows.prediction), scaled_spread=spread)
        space, effects = space.with_rows(rows, space.values), effects_from(space.grid, curves)
        evidence = Evidence.gather(space, analysis.finder.baselines, effects, further)

        outputs = np.sort(space.reference.outputs, axis=0)
        outputs = outputs[evenly(len(outputs), _SLOPE_ROWS)][:, rows.explained]
        rise, step = np.abs(scale.apply(outputs) - rows.scaled), np.abs(outputs - rows.prediction)
        slope = ratio(rise.sum(axis=0), step.sum(axis=0), 0.0)[:, None]
        return space, replace(
            evidence, shap=given.shap * slope, shap_error=given.shap_error * slope
        )


def _passes(answers: Answers) -> Floats:
    return np.array([*answers.by_question.values()])


def _draw(job: tuple[TabularSpace, str], run: int) -> TabularNeighbourhood:
    space, purpose = job
    rng = seeded(space.settings.seed, purpose, run)
    return TabularNeighbourhood.join([space.neighbourhood(rng, space.settings.samples - 1, None)])


def _fit(job: tuple[TabularSpace, list[TabularNeighbourhood]], task: tuple[int, Ints]) -> Runs:
    (space, runs), (run, rows) = job, task
    return refit(space.subset(rows), [runs[run]])
