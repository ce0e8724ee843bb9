"""The scale on which outputs are explained: the model's own, or log-odds."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from limereport.common.arrays import Floats
from limereport.errors import LimeReportError
from limereport.models.model import Model

# Double precision tells no nearer probability from 1, so log-odds stop at about ±34.5.
_NEAREST_TO_CERTAIN = 1e-15


@dataclass(frozen=True)
class OutputScale:
    """Converts the model's outputs to the scale of weights, effects and SHAP values."""

    # For log-odds: how near to 0 or 1 a probability is taken to be at most. None changes nothing.
    floor: float | None = None

    @property
    def is_log_odds(self) -> bool:
        return self.floor is not None

    def apply(self, outputs: Floats) -> Floats:
        if self.floor is None:
            return outputs
        return np.asarray(logit(np.clip(outputs, self.floor, 1 - self.floor, dtype=float)))

    def invert(self, scaled: Floats) -> Floats:
        return scaled if self.floor is None else np.asarray(expit(scaled))


def choose_scale(name: str, model: Model, training_outputs: Floats) -> OutputScale:
    """Return the scale that --scale names."""
    if name != "log-odds":
        return OutputScale()
    if model.scale != "probability":
        raise LimeReportError(
            f"--scale log-odds converts probabilities, and {model.source.name} gives a "
            f"{'margin' if model.scale == 'margin' else 'value'}. Leave it out."
        )
    return log_odds_scale(training_outputs)


def log_odds_scale(training_outputs: Floats) -> OutputScale:
    """Return the log-odds scale, on which 0% counts as half of the least real probability."""
    floors = [_NEAREST_TO_CERTAIN]
    for distance in (training_outputs[:, -1], 1 - training_outputs[:, -1]):
        if (distance <= 0).any():
            floors.append(float(distance[distance > 0].min(initial=0.02)) / 2)
    return OutputScale(max(floors))
