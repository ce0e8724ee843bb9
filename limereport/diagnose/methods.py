"""Whose reasons really move the output, and are named again with another seed?"""

import numpy as np

from limereport.analysis import Analysis
from limereport.arrays import Bools, Floats, Ints, ranks, seeded
from limereport.checks.reasons import counted, find_reasons, worth_settling
from limereport.explain.shapley import joint_effects, shapley_values
from limereport.results.summaries import MethodComparison, MethodTrial
from limereport.workers import Workers

_TABLE_ROWS, _MEDIA_ROWS = 100, 10
_DRAWS = 32


def compare_methods(analysis: Analysis, workers: Workers) -> MethodComparison | None:
    """On adverse rows if there are any. Any other row's reasons lead away from the baseline."""
    space, settings, shapley = analysis.space, analysis.settings, analysis.shapley
    if shapley is None or analysis.discredited:
        return None
    direction = np.zeros(len(space.rows), int)
    direction[shapley.rows] = np.sign(space.rows.prediction[shapley.rows] - shapley.baseline)
    choice, sampled = analysis.choice, analysis.sampled_for_shap
    pool = (sampled | (choice.drawn & ~choice.sampled)) & (space.rows.adverse * direction != 0)
    adverse = bool(pool.any())
    if adverse:
        direction = space.rows.adverse
    else:
        pool = sampled & (direction != 0)
    tested = find_reasons(analysis.effects, shapley, direction, settings).tested
    rng = seeded(settings.seed, "methods")
    most = _TABLE_ROWS if space.kind == "table" else _MEDIA_ROWS
    rows = np.sort(rng.permutation(np.flatnonzero(pool & tested.any(axis=1)))[:most])
    if not len(rows):
        return None

    # Each method names as many reasons as were tested, so that none wins by naming more.
    ours, way = tested[rows], direction[rows]
    count = ours.sum(axis=1, keepdims=True)

    def top(values: Floats) -> Bools:
        sizes = counted(values, way)
        return np.asarray((ranks(sizes) < count) & (sizes > 0))

    own = shapley.of_rows(rows)
    wanted = worth_settling(analysis.effects, direction, settings)
    again = shapley_values(space, analysis.effects, wanted, rows, workers, "shap again")
    ours_again = find_reasons(analysis.effects, again, direction, settings).tested[rows]
    components = analysis.explainer.components
    by_run = analysis.runs.weights[rows] * components.leverage[rows, None]
    by_chance = rng.random(ours.shape) * (components.feature[rows] >= 0) * way[:, None]
    named = {
        "tested": ours,
        "shap": top(own.values),
        "lime": top(analysis.contribution[rows]),
        "random": top(by_chance),
    }
    changes = {
        "tested": 1 - _kept(ours, ours_again),
        "shap": 1 - _kept(named["shap"], top(again.values)),
    }
    if by_run.shape[1] > 1:
        changes["lime"] = 1 - _kept(top(by_run[:, 0]), top(by_run[:, 1]))

    cases: Ints = np.tile(rows, len(named))
    moves = joint_effects(space, cases, np.concatenate(list(named.values())), _DRAWS)
    trials = [
        MethodTrial(
            method=method,
            move=move.mean(),
            move_error=move.std(ddof=len(move) > 1) / np.sqrt(len(move)),
            matches=None if method == "tested" else _kept(ours, reasons),
            changes=changes.get(method),
        )
        for (method, reasons), move in zip(
            named.items(), moves.reshape(-1, len(rows)) * way, strict=True
        )
    ]
    distance = ((space.rows.prediction[rows] - own.baseline) * way).mean()
    return MethodComparison(rows=len(rows), adverse=adverse, distance=distance, trials=trials)


def _kept(first: Bools, second: Bools) -> float:
    """The share of the first reasons that are among the second."""
    return float((first & second).sum() / first.sum()) if first.any() else 1.0
