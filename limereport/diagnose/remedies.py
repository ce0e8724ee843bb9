"""Seeks settings under which LIME passes the four questions more often.

A remedy is tried only where its cause was found, on top of the best settings so far. The best of
several is flattered by luck, so it is run again on new perturbations, and that gives its figures.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from limereport.analysis import Analysis
from limereport.common.arrays import Ints, seeded
from limereport.diagnose.causes import RowCauses
from limereport.diagnose.trials import Changes, Trial, Trials
from limereport.execution.workers import Workers
from limereport.models.calling import ModelFailure
from limereport.options.settings import MAX_PERTURBATIONS, Settings
from limereport.results.remedies import CLEAR_GAIN
from limereport.results.tables import KERNEL_CHANGE, STANDARD_ERRORS

# The first trials use this many rows, which tells apart settings that differ by some 7 points.
_SCREENING_ROWS = 200
# A run's noise is shared by its rows. A few runs suffice to choose, and more steady the figures.
_SCREENING_RUNS, _CONFIRMING_RUNS = 4, 10
# This multiple of the samples halves the noise. Half as many runs then do.
_MORE_SAMPLES = 4
# A cause counts where it concerns this share of the rows. Curing fewer would be no clear gain.
_COMMON_CAUSE = CLEAR_GAIN
# What a changed setting must add to the sum of the four pass rates, so that advice stays short.
_COST_OF_A_CHANGE = 0.04


@dataclass(frozen=True)
class RemedySearch:
    """What was tried, and what came of it."""

    screened: list[Trial]  # the user's settings first
    baseline: Trial  # the user's settings, on all the rows that page one is about
    retried: Trial | None  # the best of the others, on those rows

    @property
    def recommended(self) -> Trial | None:
        """The retried settings, if their gain is large and beyond the noise of the rows."""
        if self.retried is None or not _gains_clearly(self.retried, self.baseline):
            return None
        gains = (self.retried.passes - self.baseline.passes).sum(axis=0)
        is_settled = gains.mean() * np.sqrt(len(gains) - 1) > STANDARD_ERRORS * gains.std()
        return self.retried if is_settled else None


def seek_remedies(analysis: Analysis, causes: RowCauses, workers: Workers) -> RemedySearch:
    """Try remedies on the rows that page one is about."""
    workers.observer.start("Trying remedies", None)
    settings, headline = analysis.settings, np.flatnonzero(analysis.headline_rows)
    rows = np.sort(seeded(settings.seed, "remedy rows").permutation(headline)[:_SCREENING_ROWS])
    screening = Trials(analysis, rows, "remedies", workers)
    screening.reuse_perturbations()
    best, baseline = Trial.of_user(analysis, rows), Trial.of_user(analysis, headline)
    screened = [best]
    for options in _remedies_for(analysis, causes, headline):
        for option in options:
            # Perturbations around each row would cost model calls for every row.
            merged = {**best.changes, "around_row": False, **option}
            changes = {name: new for name, new in merged.items() if new != getattr(settings, name)}
            if all(changes != trial.changes for trial in screened):
                # A model that takes a logarithm fails on the negative numbers that slopes draw.
                with suppress(ModelFailure):
                    screened.append(screening.run(changes, _runs(_SCREENING_RUNS, changes)))
        best = max(screened, key=_merit)

    retried = None
    if _gains_clearly(best, screened[0]):
        runs = _runs(min(settings.runs, _CONFIRMING_RUNS), best.changes)
        with suppress(ModelFailure):
            retried = Trials(analysis, headline, "best remedy", workers).run(best.changes, runs)
    return RemedySearch(screened, baseline, retried)


def model_calls(settings: Settings) -> int:
    """Return about how many inputs the trials score: those of two other samplers, and a retrial."""
    return (2 * _SCREENING_RUNS + min(settings.runs, _CONFIRMING_RUNS)) * settings.samples


def _runs(usual: int, changes: Changes) -> int:
    return -(-usual // 2) if "samples" in changes else usual


def _merit(trial: Trial) -> tuple[bool, float]:
    """Exact settings come first. Others go by their pass rates, less a cost for each change."""
    is_perfect = trial.is_exact and trial.shares.min() > 1 - CLEAR_GAIN
    return is_perfect, trial.shares.sum() - _COST_OF_A_CHANGE * len(trial.changes)


def _gains_clearly(trial: Trial, baseline: Trial) -> bool:
    """Tell whether one pass rate rises clearly, and so does the sum of all four."""
    gains = trial.shares - baseline.shares
    return bool(min(gains.max(), gains.sum()) >= CLEAR_GAIN)


def _remedies_for(analysis: Analysis, causes: RowCauses, rows: Ints) -> list[list[Changes]]:
    """Return the remedies whose causes are common in these rows, in groups of alternatives."""
    space, settings, answers = analysis.table, analysis.settings, analysis.answers
    fails = (answers.right_sizes == 0) & (not analysis.discredited)

    def is_common(concerned: Any) -> bool:
        return bool((concerned & fails)[rows].mean() >= _COMMON_CAUSE)

    # A narrow kernel spoils every other trial, so it is widened first.
    kernels: list[Changes] = []
    if is_common(~analysis.judgement.informed | (causes.kernel_change >= KERNEL_CHANGE)):
        wider = max(2 * space.kernel_width, 0.75 * space.slots**0.5)
        kernels.append({"kernel_width": float(f"{wider:.3g}")})

    # A rule treats all the values in its range alike, and a slope cannot bend.
    forms: list[Changes] = [{}]
    at_fault = np.array(answers.left_out)
    is_right = (answers.result == "holds") & answers.has_right_size
    at_fault[answers.listed.row, answers.listed.slot] = ~is_right
    if is_common((at_fault & (space.population.spread > 0)).any(axis=1)):
        # lime drops a strong slope where the row's value is average, unless it keeps them all.
        forms += [
            {"discretize": True, "bins": "decile"},
            {"discretize": False, "selection": "none"},
        ]
    # A probability flattens near 0 and 1, which no sum of weights can follow.
    if space.rows.bounds == (0, 1):
        forms += [{**form, "scale": "log-odds"} for form in forms]

    lengths: list[Changes] = []
    if space.slots > settings.top and is_common(causes.unexplained_dropped >= _COMMON_CAUSE):
        lengths.append({"selection": "none"})
    # A short surrogate keeps what improves its fit, and so leaves out what does next to nothing.
    fewer = settings.reasons + 1
    if fewer < min(settings.top, space.slots) and is_common(answers.real_reasons == 0):
        lengths.append({"top": fewer, "top_k": min(settings.top_k, fewer), "selection": "auto"})

    samples: list[Changes] = []
    more = _MORE_SAMPLES * settings.samples
    is_noisy = (causes.instability_cause != "") | answers.rows_with("inert")
    if more * settings.runs <= MAX_PERTURBATIONS and is_common(is_noisy):
        samples.append({"samples": more})
    return [kernels, forms, lengths, samples] if is_common(fails) else []
