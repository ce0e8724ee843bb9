"""Every row's prediction as a stored table."""

import numpy as np

from limereport.common.arrays import as_texts, first_true
from limereport.encoding.prepared import Prepared
from limereport.results.tables import PredictionTable
from limereport.spaces.predictions import Predictions


def prediction_table(prepared: Prepared, predictions: Predictions) -> PredictionTable:
    above, classes = predictions.above, np.array(prepared.model.outputs, object)
    return PredictionTable(
        row=np.arange(len(prepared.data)),
        id=None if prepared.ids is None else as_texts(prepared.ids),
        prediction=predictions.output,
        side=None if above is None else first_true([above], ["above"], "below"),
        predicted=classes[predictions.predicted] if prepared.model.task == "multiclass" else None,
        actual=None if prepared.target is None else as_texts(prepared.target),
    )
