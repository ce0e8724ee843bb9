"""Served explanations that seem to be for the other class, for other rows or for another model."""

import numpy as np

from limereport.analysis import Analysis
from limereport.checks.served import Audit
from limereport.common.arrays import Floats
from limereport.diagnose.findings.check import NOTHING, Check, Observation
from limereport.external.shap_file import relation_to_outputs
from limereport.reasons.finder import sizes_towards
from limereport.results.summaries import Fact

# With fewer, a high share of faults could be chance.
_FEWEST_REASONS, _FEWEST_ROWS = 5, 10
# Shares of the reasons. LIME on the right model gets up to about a tenth wrong.
_NEARLY_ALL, _MANY = 0.8, 0.2
# The R² between what is said of a feature and its effect, over rows, that chance stays under.
_UNRELATED = 0.1
# In standard deviations of the output. It allows for a log that rounds.
_SAME_OUTPUT = 0.05


def _look(analysis: Analysis) -> Observation | None:
    """Report the most direct evidence that the log belongs to another model or other rows."""
    if (audit := analysis.fairest_audit) is None:
        return None
    for evidence in (_recorded_outputs, _reversed, _untrue, _unrelated, _sums, _contradicted):
        if fact := evidence(analysis, audit):
            return Observation([fact], rows=np.flatnonzero(audit.outcome == "fails"))
    return NOTHING


def _recorded_outputs(analysis: Analysis, audit: Audit) -> Fact | None:
    rows, known = analysis.space.rows, ~np.isnan(audit.claims.logged_output)
    logged, output = audit.claims.logged_output[known], rows.prediction[known]
    tolerance = _SAME_OUTPUT * rows.spread[known]
    differs = np.abs(logged - output) > tolerance
    if not known.any() or differs.mean() < _MANY:
        return None
    is_other = np.abs(logged + output - (rows.bounds == (0, 1))) <= tolerance
    kind = "other-class-outputs" if is_other.mean() >= _NEARLY_ALL else "other-outputs"
    return Fact(kind=kind, figures={"share": differs.mean()})


def _reversed(_: Analysis, audit: Audit) -> Fact | None:
    opposite = _among(audit, ["opposite"], ["holds", "misordered"])
    return (
        Fact(kind="other-class", figures={"share": opposite}) if opposite >= _NEARLY_ALL else None
    )


def _untrue(_: Analysis, audit: Audit) -> Fact | None:
    served = audit.claims.reasons
    untrue = served.untrue[np.isin(served.kind, ["range", "value"]) | served.untrue]
    if len(untrue) < _FEWEST_REASONS or untrue.mean() < _MANY or served.untrue.mean() < _MANY / 2:
        return None
    return Fact(kind="other-rows-rules", figures={"share": served.untrue.mean()})


def _unrelated(analysis: Analysis, audit: Audit) -> Fact | None:
    """Find weights that do not follow their features' effects, as when the rows are mismatched."""
    served, evidence = audit.claims.reasons, audit.evidence
    effect = evidence.effects.effect
    told = ~audit.lacks_notice
    count = told.sum()
    failing = (audit.outcome == "fails").sum() / max(count, 1)
    if not analysis.space.has_columns or count < _FEWEST_ROWS or failing < _MANY:
        return None
    if audit.claims.form == "ranks":
        said = _by_slot(audit, 1 / served.rank)
        effect = sizes_towards(effect, analysis.space.rows.adverse)
    else:
        said = _by_slot(audit, served.contribution)
    said = evidence.summed(said[:, :-1])
    said, effect = said[told] - said[told].mean(axis=0), effect[told] - effect[told].mean(axis=0)
    varies = ~evidence.by_group.inert.all(axis=0) & (effect.std(axis=0) > 0)
    said, effect = said[:, varies], effect[:, varies]
    explained = ((said * effect).sum(axis=0) ** 2 / (effect**2).sum(axis=0)).sum()
    if explained >= (_UNRELATED + 1 / count) * (said**2).sum():
        return None
    return Fact(kind="other-rows", figures={"share": failing})


def _sums(analysis: Analysis, audit: Audit) -> Fact | None:
    """Contributions of all the features should add up to the output, less one baseline."""
    rows, told = analysis.space.rows, ~audit.lacks_notice
    said = _by_slot(audit, audit.claims.reasons.contribution)
    is_whole = (said[:, :-1] != 0)[~audit.evidence.inert & told[:, None]].all()
    is_one_output = len(set(rows.explained)) == 1 and analysis.space.has_columns
    if (
        audit.claims.form != "contributions"
        or analysis.fitting_baseline
        or not (is_whole and is_one_output)
    ):
        return None
    if told.sum() < _FEWEST_ROWS:
        return None
    relation = relation_to_outputs(said[told], rows.prediction[told], rows.spread[0])
    return Fact(kind="other-model-sums") if relation == "unrelated" else None


def _contradicted(_: Analysis, audit: Audit) -> Fact | None:
    wrong = _among(audit, ["opposite", "overstated"], ["holds", "misordered"])
    return Fact(kind="other-model", figures={"share": wrong}) if wrong >= _MANY else None


def _by_slot(audit: Audit, values: Floats) -> Floats:
    """(rows, slots + 1): the sums of the lines' values. The last is for what the model ignores."""
    served, (rows, slots) = audit.claims.reasons, audit.evidence.inert.shape
    sums = np.zeros((rows, slots + 1))
    np.add.at(sums, (served.row, served.slot), values)
    return sums


def _among(audit: Audit, results: list[str], others: list[str]) -> float:
    """Return the share with `results`, of the signed reasons that have `results` or `others`."""
    result = audit.answers.result[audit.claims.reasons.stated != 0]
    named, rest = (np.isin(result, names).sum() for names in (results, others))
    return float(named / (named + rest)) if named + rest >= _FEWEST_REASONS else 0.0


CHECK = Check("served-mismatch", "error", _look, needs="nothing")
