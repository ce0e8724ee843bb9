"""Lists the steps and the options that the shortcuts are known to handle.

A step or an option may matter too rarely for a trial to show it. So anything that is not listed
here, such as a library's next option, is left to the model itself.
"""

import inspect
from typing import Any

import numpy as np

# For each scaler: the attributes that it subtracts, divides by, multiplies by and adds, in turn.
SCALERS = {
    "StandardScaler": ("mean_", "scale_", None, None),
    "RobustScaler": ("center_", "scale_", None, None),
    "MaxAbsScaler": (None, "scale_", None, None),
    "MinMaxScaler": (None, None, "scale_", "min_"),
}
ENCODERS = {"OneHotEncoder", "OrdinalEncoder", "TargetEncoder", "SimpleImputer"}
_CURVES = {"PowerTransformer", "QuantileTransformer"}
_SELECTORS = {
    *("MissingIndicator", "VarianceThreshold", "SelectFromModel", "SelectKBest"),
    *("SelectPercentile", "RFE", "RFECV"),
}
_CATEGORY_ENCODERS = {
    *("OneHotEncoder", "OrdinalEncoder", "TargetEncoder", "WOEEncoder", "CatBoostEncoder"),
    *("BinaryEncoder", "CountEncoder", "JamesSteinEncoder", "LeaveOneOutEncoder"),
    *("MEstimateEncoder", "QuantileEncoder"),
}
# None of these is flat over a range, so a few values show which columns depend on a number.
_FUNCTIONS = (np.log, np.log1p, np.log2, np.log10, np.exp, np.sqrt, np.cbrt, np.square, np.abs)

# Each of these either acts only in training, or has an effect that the shortcuts reproduce.
_OPTIONS_BY_FAMILY = {
    "all": "class_weight copy cv max_iter n_jobs random_state scoring tol verbose warm_start",
    "pipelines": """memory remainder sparse_threshold steps transform_input transformer_list
        transformers verbose_feature_names_out force_int_remainder_cols""",
    "encoders": """categories drop dtype encoded_missing_value feature_name_combiner handle_unknown
        max_categories min_frequency shuffle smooth sparse_output target_type unknown_value""",
    "category_encoders": """a base cols drop_invariant handle_missing m mapping model normalize
        randomized regularization return_df sigma smoothing use_cat_names""",
    "imputers": """add_indicator error_on_new features fill_value keep_empty_features
        missing_values sparse strategy""",
    "scalers": """clip feature_range quantile_range unit_variance with_centering with_mean
        with_scaling with_std method n_quantiles output_distribution standardize""",
    "functions": "accept_sparse check_inverse feature_names_out func inverse_func validate",
    "selectors": """estimator k min_features_to_select n_features_to_select percentile prefit
        score_func step threshold""",
    "trees": """bootstrap ccp_alpha criterion early_stopping init interaction_cst l2_regularization
        learning_rate loss max_bins max_depth max_features max_leaf_nodes max_samples
        min_impurity_decrease min_samples_leaf min_samples_split min_weight_fraction_leaf
        monotonic_cst n_estimators n_iter_no_change oob_score quantile splitter subsample
        validation_fraction""",
    "linear models": """C Cs alpha alphas average copy_X dual eps epsilon eta0 fit_intercept
        intercept_scaling l1_ratio l1_ratios link multi_class n_alphas penalty positive power
        power_t precompute priors refit selection shrinkage solver use_legacy_attributes""",
}
_OPTIONS = {option for options in _OPTIONS_BY_FAMILY.values() for option in options.split()}


def sklearn_class(step: Any) -> str:
    """Name a step's class if it is scikit-learn's, and return "" for a subclass or any other."""
    return type(step).__name__ if type(step).__module__.startswith("sklearn.") else ""


def has_known_options(estimator: Any, *others: str) -> bool:
    """Tell whether each option that was changed from its default is listed, or is in `others`."""
    return all(
        repr(getattr(estimator, name, parameter.default)) == repr(parameter.default)
        for name, parameter in inspect.signature(type(estimator)).parameters.items()
        if name not in _OPTIONS and name not in others
    )


def is_by_column(step: Any) -> bool:
    """Tell whether each of a step's outputs is known to depend on one input alone."""
    if type(step).__module__.startswith("category_encoders."):
        return type(step).__name__ in _CATEGORY_ENCODERS
    if sklearn_class(step) == "FunctionTransformer":
        return step.func is None or step.func in _FUNCTIONS
    return sklearn_class(step) in {*SCALERS, *ENCODERS, *_CURVES, *_SELECTORS}


def missing_marker(step: Any) -> float:
    """Return the number that an imputer takes for a missing value, and NaN if there is none."""
    marker = getattr(step, "missing_values", None)
    return float(marker) if isinstance(marker, int | float | np.number) else np.nan


def matches_values(step: Any) -> bool:
    """Tell whether a step singles out certain values, as an encoder does."""
    return not np.isnan(missing_marker(step)) or type(step).__name__.endswith("Encoder")


def hides_values(step: Any) -> bool:
    """Tell whether a step changes numbers or drops columns, unlike an encoder or an imputer."""
    if sklearn_class(step) == "FunctionTransformer":
        return step.func is not None
    return sklearn_class(step) in {*SCALERS, *_CURVES, *_SELECTORS}


def bends_numbers(step: Any) -> bool:
    """Tell whether a step that acts by column does more to a number than shift and scale it."""
    has_function = getattr(step, "func", None) is not None
    return has_function or getattr(step, "clip", False) or sklearn_class(step) in _CURVES
