"""Reads the trees of XGBoost, LightGBM and scikit-learn into one form."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from limereport.common.arrays import Floats, Ints
from limereport.models.replica.blueprint import (
    SINGLE_PRECISION,
    Blueprint,
    Channels,
    Evaluator,
    InputFormat,
    Link,
    Tree,
    Unsupported,
    logistic,
    softmax,
    unchanged,
)
from limereport.models.replica.known import has_known_options
from limereport.models.structure import booster_of

_SKLEARN_FORESTS = ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees")
# The fewest trees × inputs for which a replica is built. A library scores so many in about the time
# that numba takes to load.
_WORTH_COMPILING = 20_000_000
# A forest is split into parts only if each gets this many trees, and some tree has more nodes than
# this (a full tree of depth 6). With less work in a part, setting up its paths would dominate.
_FEWEST_TREES_IN_A_PART, _NODES_OF_A_SMALL_TREE = 12, 127
# The numbers of parts that a forest may have. Each divides the number of SHAP's permutations.
_PARTS = (16, 12, 8, 4)

# What each library stores of a tree, as far as it is known. A new field may be a new kind of split.
_SKLEARN_FIELDS = """left_child right_child feature threshold impurity n_node_samples
    weighted_n_node_samples missing_go_to_left left_cat_bitset split_kind"""
_HISTOGRAM_FIELDS = """value count feature_idx num_threshold missing_go_to_left left right gain
    depth is_leaf bin_threshold is_categorical bitset_idx"""
_XGBOOST_FIELDS = """cats gbtree_model_param iteration_indptr tree_info trees base_weights
    categories categories_nodes categories_segments categories_sizes default_left id left_children
    loss_changes parents right_children split_conditions split_indices split_type sum_hessian
    tree_param weight_drop"""
_LIGHTGBM_FIELDS = """num_leaves num_cat split_feature split_gain threshold decision_type left_child
    right_child leaf_value leaf_weight leaf_count internal_value internal_weight internal_count
    cat_boundaries cat_threshold is_linear shrinkage"""


def find_tree_reader(model: Any, missing: float | None) -> Callable[[Any], Blueprint] | None:
    """Return the function that reads this kind of model. `missing` is the value of --missing.

    A subclass may predict in any way, so only the libraries' classes count.
    """
    library, kind = type(model).__module__.partition(".")[0], type(model).__name__
    if library == "xgboost":
        return partial(_read_xgboost, missing=missing)
    if library != "sklearn":
        return _read_lightgbm if library == "lightgbm" else None
    family = kind.removesuffix("Classifier").removesuffix("Regressor")
    readers = dict.fromkeys(_SKLEARN_FORESTS, _read_forest) | {
        "GradientBoosting": _read_gradient_boosting,
        "HistGradientBoosting": _read_histogram_boosting,
    }
    return readers.get(family)


def _require(is_known: bool) -> None:
    """Refuse a replica unless the model's options are known."""
    if not is_known:
        raise Unsupported("unknown_option")


def _require_fields(found: Iterable[str], known: str) -> None:
    """Refuse a replica if the library stores a field that is not among the `known` words."""
    _require(set(found) <= set(known.split()))


def _blueprint(
    trees: Sequence[Tree], link: Link, input_format: InputFormat, **more: Any
) -> Blueprint:
    """Return the blueprint of these trees. `more` holds its other fields."""
    columns = np.unique(np.concatenate([tree.column[tree.left >= 0] for tree in trees]))
    is_deep = max(len(tree.left) for tree in trees) > _NODES_OF_A_SMALL_TREE
    most = len(trees) // _FEWEST_TREES_IN_A_PART if link is unchanged and is_deep else 1
    parts = next((count for count in _PARTS if count <= most), 1)
    # Only a replica has parts, and a row's numbers must not depend on how many are analysed.
    more |= {"parts": parts, "least_inputs": 0 if parts > 1 else _WORTH_COMPILING // len(trees)}
    return Blueprint(columns, partial(_evaluator, trees), link, input_format, **more)


def _evaluator(trees: Sequence[Tree], channels: Channels) -> Evaluator:
    # These load numba, which takes a third of a second.
    from limereport.common.compiling import can_compile
    from limereport.models.replica.descent import TreeEvaluator
    from limereport.models.replica.layout import lay_out

    if not can_compile():
        raise Unsupported("no_compiler")
    return TreeEvaluator(lay_out(trees, channels), np.arange(len(trees)))


def _sklearn_tree(member: Any, leaf: Floats, first_score: int = 0) -> Tree:
    """Read one of scikit-learn's trees, and give its nodes these `leaf` values."""
    tree = member.tree_
    _require_fields(tree.__getstate__()["nodes"].dtype.names, _SKLEARN_FIELDS)
    _require(not np.any(getattr(member, "is_categorical_", None)))
    missing_goes_right = tree.missing_go_to_left == 0
    children = tree.children_left, tree.children_right
    return Tree(*children, tree.feature, tree.threshold, missing_goes_right, leaf, first_score)


def _read_forest(model: Any) -> Blueprint:
    """Read a single tree or a forest, whose output is the mean of its leaves."""
    _require(model.n_outputs_ == 1 and has_known_options(model))
    members = getattr(model, "estimators_", [model])
    scores = slice(1 if len(getattr(model, "classes_", ())) == 2 else 0, None)
    trees = [_sklearn_tree(m, m.tree_.value[:, 0, scores] / len(members)) for m in members]
    return _blueprint(trees, unchanged, InputFormat(np.float32))


def _read_gradient_boosting(model: Any) -> Blueprint:
    _require(model.init in (None, "zero") and has_known_options(model))
    trees = [
        _sklearn_tree(member, member.tree_.value[:, 0] * model.learning_rate, score)
        for (_, score), member in np.ndenumerate(model.estimators_)
    ]
    margin = getattr(model, "decision_function", model.predict)
    return _blueprint(
        trees, model._loss.link.inverse, InputFormat(np.float32, takes_missing=False), margin=margin
    )


def _read_histogram_boosting(model: Any) -> Blueprint:
    _require(has_known_options(model, "categorical_features"))
    _require_fields(model._predictors[0][0].nodes.dtype.names, _HISTOGRAM_FIELDS)
    trees = []
    for iteration in model._predictors:
        for score, predictor in enumerate(iteration):
            nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets
            trees.append(
                Tree(
                    left=np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.intp)),
                    right=nodes["right"].astype(np.intp),
                    column=nodes["feature_idx"],
                    threshold=nodes["num_threshold"],
                    missing_goes_right=nodes["missing_go_to_left"] == 0,
                    leaf=nodes["value"][:, None],
                    first_score=score,
                    left_codes={
                        int(node): _set_bits(bitsets[nodes["bitset_idx"][node]])
                        for node in np.flatnonzero(nodes["is_categorical"])
                    },
                )
            )
    input_format = InputFormat(np.float64, partial(model._preprocess_X, reset=False))
    return _blueprint(trees, model._loss.link.inverse, input_format, margin=model._raw_predict)


def _set_bits(words: Any) -> Ints:
    """Return the positions of the set bits in some 32-bit words."""
    return np.flatnonzero(np.unpackbits(np.array(words, "<u4").view(np.uint8), bitorder="little"))


def _read_xgboost(model: Any, missing: float | None) -> Blueprint:
    """Read a Booster or an estimator. `missing` is a Booster's marker of missing values."""
    import xgboost

    is_bare = isinstance(model, xgboost.Booster)
    booster = booster_of(model)
    # An estimator stops at the best round, and so does a file that an estimator saved.
    if hasattr(booster, "best_iteration") and (not is_bare or booster.attr("scikit_learn")):
        booster = booster[: booster.best_iteration + 1]
    learner = msgspec.json.decode(booster.save_raw("json"))["learner"]
    boosting = learner["gradient_booster"]
    stored = boosting.get("gbtree", boosting)["model"]
    _require_fields(stored, _XGBOOST_FIELDS)
    # Versions differ in where they keep the weights of DART's trees.
    weights = (boosting | stored).get("weight_drop", [1.0] * len(stored["trees"]))
    trees = list(map(_xgboost_tree, stored["trees"], stored["tree_info"], weights))
    objective = learner["objective"]["name"]
    link: Link = unchanged
    if objective.startswith("multi:"):
        link = softmax
    elif objective.endswith(":logistic"):
        link = logistic
    elif objective.startswith(("count:", "survival:", "reg:gamma", "reg:tweedie")):
        link = np.exp
    margin = partial(booster.inplace_predict, predict_type="margin", validate_features=False)
    marker = missing if is_bare else model.missing
    marker = np.nan if marker is None else marker
    input_format = InputFormat(
        np.float32, _with_codes, absent_is_missing=True, missing_marker=marker
    )
    margin = partial(margin, missing=marker)
    return _blueprint(trees, link, input_format, margin=margin, rounding=SINGLE_PRECISION)


def _xgboost_tree(tree: dict[str, Any], score: int, weight: float) -> Tree:
    """Read one tree of XGBoost's JSON, and multiply its leaves by `weight`."""
    _require_fields(tree, _XGBOOST_FIELDS)
    _require(int(tree["tree_param"]["size_leaf_vector"]) <= 1)
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    condition = np.array(tree["split_conditions"], np.float32)
    missing_goes_right = np.array(tree["default_left"]) == 0
    # The categories that it lists go right, so those nodes are mirrored.
    nodes = tree["categories_nodes"]
    left[nodes], right[nodes] = right[nodes], left[nodes]
    missing_goes_right[nodes] ^= True
    spans = zip(nodes, tree["categories_segments"], tree["categories_sizes"], strict=True)
    return Tree(
        left=left,
        right=right,
        column=np.array(tree["split_indices"]),
        # A value that equals the condition goes right.
        threshold=np.nextafter(condition, np.float32(-np.inf)),
        missing_goes_right=missing_goes_right,
        leaf=condition.astype(np.float64)[:, None] * weight,
        first_score=score,
        left_codes={node: np.array(tree["categories"][at : at + size]) for node, at, size in spans},
    )


def _read_lightgbm(model: Any) -> Blueprint:
    """Read a Booster or an estimator, from the text in which LightGBM saves it."""
    booster = booster_of(model)
    # Its options act only through the trees, but for those of prediction, such as an early stop.
    options_given = {} if booster is model else model.get_params()
    _require(not any(name.startswith("pred") for name in options_given))
    text = booster.model_to_string().partition("end of trees")[0]
    header, *stored = (
        dict(line.partition("=")[::2] for line in part.splitlines())
        for part in text.split("\nTree=")
    )
    scores = int(header["num_tree_per_iteration"])
    weight = scores / len(stored) if "average_output" in header else 1.0
    trees = [_lightgbm_tree(tree, index % scores, weight) for index, tree in enumerate(stored)]
    objective, *options = header.get("objective", "custom").split()
    link: Link = unchanged
    if objective == "multiclass":
        link = softmax
    elif objective in ("binary", "multiclassova", "cross_entropy"):
        slope = dict(option.split(":") for option in options).get("sigmoid", 1)
        link = partial(logistic, slope=float(slope))
    elif objective in ("poisson", "gamma", "tweedie"):
        link = np.exp
    kinds = np.array(" ".join(tree["decision_type"] for tree in stored).split(), np.intp)
    as_numbers = partial(_with_codes, levels=booster.pandas_categorical)
    marker = 0.0 if np.any(kinds >> 2 == 1) else np.nan  # its option zero_as_missing
    return _blueprint(trees, link, InputFormat(np.float64, as_numbers, missing_marker=marker))


def _lightgbm_tree(tree: dict[str, str], score: int, weight: float) -> Tree:
    """Read the fields of one tree. In the result, its leaves follow its splits."""
    # The first line is the tree's number.
    _require_fields((name for name in tree if name and not name.isdigit()), _LIGHTGBM_FIELDS)
    _require(tree.get("is_linear") != "1")
    leaves = np.array(tree["leaf_value"].split(), np.float64) * weight

    def read(name: str, dtype: type = np.intp) -> Any:
        return np.array(tree[name].split() + ["0"] * len(leaves), dtype)

    splits = len(leaves) - 1
    left, right = (
        np.where(child < 0, splits + ~child, child)
        for child in (read("left_child"), read("right_child"))
    )
    left[splits:] = -1
    # The bits of a split's kind say: on categories, missing goes left, and what counts as missing.
    kind, threshold = read("decision_type"), read("threshold", np.float64)
    on_categories, default_left, knows_missing = kind & 1 > 0, kind & 2 > 0, kind >> 2 > 0
    left_codes = {}
    if on_categories.any():
        bounds, words = read("cat_boundaries"), read("cat_threshold", np.uint32)
        for node in np.flatnonzero(on_categories).tolist():
            index = int(threshold[node])
            left_codes[node] = _set_bits(words[bounds[index] : bounds[index + 1]])
    return Tree(
        left=left,
        right=right,
        column=read("split_feature"),
        threshold=threshold,
        # In a column that had no missing values in training, they count as 0.
        missing_goes_right=on_categories | np.where(knows_missing, ~default_left, threshold < 0),
        leaf=np.concatenate([np.zeros(splits), leaves])[:, None],
        first_score=score,
        left_codes=left_codes,
    )


def _with_codes(inputs: Any, levels: Sequence[Sequence[Any]] | None = None) -> Any:
    """Return the inputs with each category as its position in `levels`, or else in its dtype."""
    if not isinstance(inputs, pd.DataFrame):
        return inputs
    known = iter(levels or ())
    columns = []
    for _, column in inputs.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes = column.cat.set_categories(next(known, column.cat.categories)).cat.codes
            column = codes.where(codes >= 0)
        columns.append(column.to_numpy(np.float64, na_value=np.nan))
    return np.array(columns).T
