"""Turns settings into the arguments with which the lime package does the same."""

from limereport.analysis import Analysis
from limereport.diagnose.trials import Changes
from limereport.options.settings import Settings
from limereport.results.remedies import LimeCall
from limereport.spaces.scale import log_odds_scale

# lime's name for each of our settings. Their defaults are the same.
_OF_EXPLAINER = {
    "discretize": "discretize_continuous",
    "bins": "discretizer",
    "selection": "feature_selection",
    "kernel_width": "kernel_width",
}
_OF_EXPLANATION = {"top": "num_features", "samples": "num_samples"}


def lime_call(analysis: Analysis, changes: Changes) -> LimeCall:
    """Describe the call for the user's settings with these changes."""
    space, model = analysis.table, analysis.prepared.model
    settings = space.settings.model_copy(update=changes)
    explainer, explanation = (
        {
            argument: getattr(settings, name)
            for name, argument in arguments.items()
            if getattr(settings, name) != Settings.model_fields[name].default
        }
        for arguments in (_OF_EXPLAINER, _OF_EXPLANATION)
    )
    scale = log_odds_scale(space.sample_outputs) if "scale" in changes else space.rows.scale
    if scale.is_log_odds or (model.scale != "probability" and model.task != "multiclass"):
        explainer["mode"] = "regression"
    return LimeCall(
        explainer=explainer,
        explanation=explanation,
        label=space.background.describer.fixed,
        log_odds_floor=scale.floor,
    )
