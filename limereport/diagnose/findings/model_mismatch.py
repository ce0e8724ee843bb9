"""Finds a model whose outputs do not fit --target, as when a step of its training is missing.

A weak or reweighted model still ranks the rows and stays near the target's scale, so only the loss
of one of those two is reported.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import softmax

from limereport.analysis import Analysis
from limereport.checks.rates import Z_95
from limereport.common.arrays import Floats, Ints, Texts, seeded
from limereport.diagnose.findings.check import NOTHING, Check, Observation
from limereport.errors import LimeReportError
from limereport.models.calling import Caller
from limereport.models.libraries.xgboost import could_be_sparse, was_trained_sparse
from limereport.models.loading import load_model
from limereport.models.model import Model
from limereport.models.objectives import predicted_quantity
from limereport.models.structure import fitted_parts, library_of, owner_of
from limereport.results.summaries import Fact

# Rows that are scored. 5,000 give a rank correlation to within 0.03; texts and pictures cost more.
_MOST_ROWS = {"table": 5000, "text": 2000, "image": 200}
# With fewer labelled rows, in all or of one class, a poor fit may be bad luck.
_FEWEST_ROWS, _FEWEST_OF_A_CLASS = 20, 10
# The rows must rule out a rank correlation of this size, which for two classes is an AUC of 0.6.
_WEAK_RANKING = 0.2
# A regression that explains this much of the target is on its scale, however it ranks the rows.
_USEFUL_R2 = 0.1
# Outputs this many times wider or narrower than the target are on another scale, not just weak.
_OTHER_SCALE = 3
# Passing zeros as numbers must lose this share of the variance that the model explains, and the
# loss must exceed this many standard errors. A model that was trained on dense data gains instead.
_SPARSE_GAIN, _SPARSE_STANDARD_ERRORS = 0.05, 3


@dataclass(frozen=True)
class _Ranking:
    """Holds a rank correlation, which for two classes is 2 × AUC − 1, and its 95% margin."""

    correlation: float
    margin: float


def _look(analysis: Analysis) -> Observation | None:
    """Look for signs that the model gets other inputs than it was trained on."""
    model = analysis.prepared.model
    if _trees_show_sparse_training(analysis):
        return Observation([Fact(kind="sparse")])
    if analysis.prepared.target is None:
        return None
    target = _numeric_target(model, analysis.prepared.target)
    rows, outputs = _score(analysis, _choose_rows(analysis, target))
    if len(rows) < _FEWEST_ROWS or np.ptp(target[rows]) == 0:
        return None
    if _fits_better_without_zeros(analysis, rows, outputs, target[rows]):
        return Observation([Fact(kind="sparse-fit")])
    if model.task == "regression":
        ranking, off_scale = _judge_values(model, outputs[:, 0], target[rows])
    else:
        ranking, off_scale = _judge_classes(model, outputs, target, rows)

    is_backwards = ranking.correlation < -ranking.margin
    if off_scale:
        seen = off_scale
    elif ranking.correlation > ranking.margin:
        return NOTHING
    elif ranking.correlation + ranking.margin < _WEAK_RANKING:
        figures = {"correlation": ranking.correlation, "rows": len(rows)}
        seen = Fact(kind="backwards" if is_backwards else "no-ranking", figures=figures)
    else:
        return None  # These rows are too few to tell a weak model from a useless one.
    return Observation([seen, *(Fact(kind=cause) for cause in _causes(analysis, seen))])


def _trees_show_sparse_training(analysis: Analysis) -> bool:
    """Tell whether XGBoost's splits show that it took zeros for missing values in training."""
    prepared, model = analysis.prepared, owner_of(analysis.prepared.model.estimator)
    if library_of(model) != "xgboost" or analysis.settings.missing == 0:
        return False
    return was_trained_sparse(model, prepared.decode(prepared.train[: _MOST_ROWS["table"]]))


def _fits_better_without_zeros(
    analysis: Analysis, rows: Ints, outputs: Floats, target: Floats
) -> bool:
    """Tell whether XGBoost predicts the target far better when it takes zeros for missing values.

    That shows training on a sparse matrix, where no column of counts shows it in the trees.
    """
    prepared, settings = analysis.prepared, analysis.settings
    model = prepared.model
    if not analysis.space.has_columns or settings.missing is not None:
        return False
    if not (isinstance(model.call, Caller) and could_be_sparse(model.estimator)):
        return False
    scoring = load_model(model.estimator, settings.model_copy(update={"missing": 0.0})).scoring
    other = replace(model.call, score=scoring.score)(prepared.decode(prepared.data[rows]))
    is_class = target[:, None] == np.arange(outputs.shape[1])
    truth = target[:, None] if model.task == "regression" else 1.0 * is_class
    errors = _calibrated_errors(other, truth)
    gains = _calibrated_errors(outputs, truth) - errors
    explained = truth.var(axis=0).sum() - errors.mean()
    noise = _SPARSE_STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
    return bool(gains.mean() > max(noise, _SPARSE_GAIN * explained))


def _calibrated_errors(outputs: Floats, truth: Floats) -> Floats:
    """Return each row's squared error after a linear fit of the truth to the outputs.

    The fit keeps a reweighted model from seeming better merely because its outputs are lower.
    """
    outputs, truth = outputs - outputs.mean(axis=0), truth - truth.mean(axis=0)
    slopes = (outputs * truth).sum(axis=0) / np.maximum((outputs**2).sum(axis=0), 1e-300)
    return np.asarray(((truth - slopes * outputs) ** 2).sum(axis=1))


def _numeric_target(model: Model, target: Texts | Floats) -> Floats:
    """Return each row's value, or the position of its class, with NaN where it is unknown."""
    if model.task == "regression":
        values = target.astype(float)
        return np.where(np.isfinite(values), values, np.nan)
    positions = pd.Index(model.outputs, dtype=object).get_indexer(pd.Index(target, dtype=object))
    return np.where(positions < 0, np.nan, positions)


def _choose_rows(analysis: Analysis, target: Floats) -> Ints:
    """Sample the labelled rows. The classes take turns, so that a rare one is not left out."""
    rng = seeded(analysis.settings.seed, "mismatch")
    rows = rng.permutation(np.flatnonzero(~np.isnan(target)))
    if analysis.prepared.model.task != "regression":
        turns = pd.Series(rows).groupby(target[rows]).cumcount().to_numpy()
        rows = rows[np.argsort(turns, kind="stable")]
    return np.sort(rows[: _MOST_ROWS[analysis.space.kind]])


def _score(analysis: Analysis, rows: Ints) -> tuple[Ints, Floats]:
    """Return the rows that could be scored, and their outputs."""
    prepared = analysis.prepared
    if analysis.space.kind != "image" and len(rows):
        return rows, prepared.outputs_of(rows)
    # Pictures differ in size, and one that is not analysed need not be readable.
    scored = {}
    for row in rows:
        with suppress(LimeReportError):
            scored[row] = prepared.outputs_of(np.array([row]))[0]
    return np.array(list(scored), int), np.array(list(scored.values()))


def _rank(outputs: Floats, target: Floats) -> _Ranking:
    """Regress the outputs' ranks on the target's, so that ties in the target cost nothing."""
    ranks, true = (pd.Series(values).rank().to_numpy() for values in (outputs, target))
    slope = np.mean((ranks - ranks.mean()) * (true - true.mean())) / true.var()
    error = ranks.std() / true.std() / np.sqrt(len(true) - 1)
    return _Ranking(float(slope), float(Z_95 * error))


def _judge_classes(
    model: Model, outputs: Floats, target: Floats, rows: Ints
) -> tuple[_Ranking, Fact | None]:
    """Rank each class against the rest, and look for one that the model all but rules out."""
    labels = target[rows].astype(int)
    present, counts = np.unique(labels, return_counts=True)
    rankings = [_rank(outputs[:, label], 1.0 * (labels == label)) for label in present]
    ranking = _Ranking(
        float(np.average([each.correlation for each in rankings], weights=counts)),
        float(np.average([each.margin for each in rankings], weights=counts)),
    )
    if model.scale == "margin":
        # A binary margin comes with its negative, so each holds half of the log-odds.
        outputs = softmax(outputs / (2 if model.task == "binary" else 1), axis=1)
    shares = np.bincount(target[~np.isnan(target)].astype(int)) / np.sum(~np.isnan(target))
    expected = shares[present] @ [outputs[labels == label].mean(axis=0) for label in present]
    for label in present[counts >= _FEWEST_OF_A_CLASS]:
        # A deep tree is certain and wrong about many rows too, but it keeps the classes' shares.
        is_ruled_out = np.median(outputs[labels == label, label]) < shares[label] / 1000
        if is_ruled_out and expected[label] < shares[label] / 5:
            return ranking, Fact(kind="class-ruled-out", figures={"share": shares[label]})
    return ranking, None


def _judge_values(model: Model, outputs: Floats, target: Floats) -> tuple[_Ranking, Fact | None]:
    """Rank the rows, and look for outputs that are far wider, narrower, higher or lower."""
    ranking = _rank(outputs, target)
    quantity = predicted_quantity(model.estimator)
    if quantity == "rank":
        return ranking, None
    if quantity == "hazard":
        # XGBoost and CatBoost write a censored time as a negative number.
        return _rank(-outputs, np.abs(target)), None
    if model.scale == "margin" or len(np.unique(target)) == 2:
        # A score for an outcome, such as a scorecard's points, may have any scale and direction.
        return _Ranking(abs(ranking.correlation), ranking.margin), None
    r2 = 1 - np.mean((outputs - target) ** 2) / target.var()
    if r2 > _USEFUL_R2:
        return _Ranking(1, 0), None
    # The middle 68% of the outputs are used, since an honest model may have a few wild ones.
    is_wider = np.ptp(np.quantile(outputs, [0.16, 0.84])) / 2 > _OTHER_SCALE * target.std()
    # A model that was shrunk towards the mean is narrower too, but it errs to both sides.
    is_narrower = np.cov(outputs, target)[0, 1] > _OTHER_SCALE * outputs.var(ddof=1)
    is_to_one_side = max(np.mean(outputs < target), np.mean(outputs > target)) > 0.95
    if not (is_wider or (is_to_one_side and (is_narrower or r2 < -_OTHER_SCALE))):
        return ranking, None
    figures = {
        "output_mean": outputs.mean(),
        "output_spread": outputs.std(),
        "target_mean": target.mean(),
        "target_spread": target.std(),
    }
    return ranking, Fact(kind="other-scale", figures=figures)


def _causes(analysis: Analysis, seen: Fact) -> list[str]:
    """List the usual causes that could apply to this model, the likeliest first."""
    model, is_table = analysis.prepared.model, analysis.space.has_columns
    parts = fitted_parts(owner_of(model.estimator))
    applies = {
        "labels": seen.kind == "backwards" and model.task != "regression",
        "exposure": seen.kind == "other-scale" and predicted_quantity(model.estimator) == "count",
        "target": seen.kind == "other-scale",
        "scaler": is_table,
        "order": is_table,
        "xgboost": is_table and any(library_of(part) == "xgboost" for part in parts),
        "preparation": not is_table,
    }
    return [cause for cause, could_be in applies.items() if could_be]


CHECK = Check("model-mismatch", "error", _look, needs="nothing")
