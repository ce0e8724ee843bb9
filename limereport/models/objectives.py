"""Tells from a model's training objective what kind of quantity it predicts."""

import json
import re
from typing import Any, Literal

from limereport.models.structure import booster_of, final_step, library_of, owner_of

Quantity = Literal["count", "rank", "hazard"]

# The objectives as XGBoost, LightGBM, CatBoost and scikit-learn name them.
_OBJECTIVES: dict[Quantity, str] = {
    "count": "poisson|tweedie",
    "rank": "rank|pairlogit|query|lambdamart|stochasticfilter",
    "hazard": "cox",
}


def predicted_quantity(model: Any) -> Quantity | None:
    """Return what a regression predicts, or None where that is simply its target.

    A "count" is an expected number or cost of events, which may be for one unit of exposure.
    A "rank" only orders the rows. A "hazard" falls as the target, a survival time, rises.
    """
    objective = _objective(final_step(owner_of(model))).lower()
    return next((kind for kind, names in _OBJECTIVES.items() if re.search(names, objective)), None)


def _objective(model: Any) -> str:
    match library_of(model):
        case "xgboost":
            return str(json.loads(booster_of(model).save_config())["learner"]["objective"]["name"])
        case "lightgbm":
            return str(booster_of(model).dump_model(num_iteration=1).get("objective", ""))
        case "catboost":
            return str(model.get_all_params().get("loss_function", ""))
        case "sklearn":
            loss = getattr(model, "loss", None) or getattr(model, "criterion", "")
            return f"{type(model).__name__} {loss}"
    return ""
