"""Results as a `shap.Explanation`, for shap's own plots."""

from typing import Any

import numpy as np
import pandas as pd

from limereport.errors import LimeReportError
from limereport.results.results import Results

_COLUMNS = {"shap": "shap", "lime": "contribution"}


def to_explanation(results: Results, values: str) -> Any:
    """Return the SHAP values or LIME's contributions, as `values` says, of the analysed rows."""
    if values not in _COLUMNS:
        raise LimeReportError(f"to_shap got {values!r}, but should be 'shap' or 'lime'.")
    lines = results.weight_table.frame().rename(columns={_COLUMNS[values]: "amount"})
    rows = results.row_table.frame().set_index("row")
    if values == "shap":
        if results.comparison is None:
            raise LimeReportError(
                "These results hold no SHAP values. Analyse with shap_rows above 0, or call "
                "to_shap('lime') for LIME's contributions."
            )
        known = rows.index.isin(lines.loc[lines["amount"].notna(), "row"])
        rows = rows[known | rows["shap_sampled"]]
    lines = lines[lines["row"].isin(rows.index)]

    # The model's inputs in order, unless what is explained is parts of one input.
    names = [feature.name for feature in results.subject.features]
    if not lines["feature"].isin(names).all():
        names = list(lines["feature"].unique())
    cells = lines.groupby(["row", "feature"]).agg({"amount": "sum", "value": "first"})
    amounts, texts = (cells[name].unstack().reindex(rows.index, columns=names) for name in cells)
    amounts = amounts.fillna(0.0)
    # A user's file may have no values for a feature.
    amounts.loc[:, amounts.columns.isin(lines.loc[lines["amount"].isna(), "feature"])] = np.nan
    baseline = (
        rows["shap_baseline"]
        if values == "shap"
        else rows["local_prediction"] - amounts.sum(axis=1)
    )

    import shap

    return shap.Explanation(
        values=amounts.to_numpy(float),
        base_values=baseline.to_numpy(float),
        data=texts.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan),
        display_data=texts.astype(object).fillna("").to_numpy(),
        feature_names=names,
        instance_names=[str(row) for row in rows.index],
    )
