"""Runs an ONNX file, and reads its columns, encoders and classes from the graph."""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from limereport.common.names import listed
from limereport.common.sources import require
from limereport.errors import LimeReportError
from limereport.models.schema import Schema
from limereport.models.scoring import Scoring
from limereport.options.settings import Settings

_DTYPES = {"float": "float32", "double": "float64", "string": "object"}
# Operators that pass their values on unchanged, and those that pick some by position.
_RESHAPES = {"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}
_LOOKUPS = ("Gather", "ArrayFeatureExtractor")


def _library(module: str = "onnx") -> Any:
    return require(module, "An ONNX file")


def _dtype(node: Any) -> "np.dtype[Any]":
    name = node.type.removeprefix("tensor(").removesuffix(")")
    return np.dtype(_DTYPES.get(name, name))


def _width(node: Any) -> int | None:
    """Return the columns of a graph's input or output, or None if the number is not fixed."""
    width = node.shape[-1] if len(node.shape) > 1 else 1
    return width if isinstance(width, int) else None


def _text(value: Any) -> Any:
    return value.decode() if isinstance(value, bytes) else value


def _attributes(node: Any) -> dict[str, Any]:
    helper = _library("onnx.helper")
    return {item.name: helper.get_attribute_value(item) for item in node.attribute}


def external_files(path: Path) -> list[Path]:
    """List the files beside a graph that hold its weights."""
    graph = _library().load(path, load_external_data=False)
    locations = {
        entry.value
        for tensor in _library("onnx.external_data_helper")._get_all_tensors(graph)
        for entry in tensor.external_data
        if entry.key == "location"
    }
    files = [path.parent / location for location in sorted(locations)]
    for file in files:
        if not (file.is_file() and file.resolve().is_relative_to(path.parent.resolve())):
            raise LimeReportError(
                f"{path.name} keeps its weights in {file.name}, which is not in its folder. "
                "Put it there."
            )
    return files


class OnnxModel:
    """Holds an ONNX graph that takes one matrix, or one named input for each column."""

    def __init__(self, path: Path) -> None:
        # Any external weights are read into it, so that it can travel to a cluster.
        self.content = _library().load(path).SerializeToString()
        inputs = self.session.get_inputs()
        if len(inputs) > 1 and any(_width(node) != 1 for node in inputs):
            raise LimeReportError(
                f"The ONNX inputs {listed(node.name for node in inputs)} are not single columns. "
                "Write a function that feeds them, and give FILE.py:NAME."
            )

    def __getstate__(self) -> dict[str, bytes]:
        return {"content": self.content}

    @cached_property
    def session(self) -> Any:
        runtime = _library("onnxruntime")
        options = runtime.SessionOptions()
        options.log_severity_level = 4
        return runtime.InferenceSession(self.content, options, ["CPUExecutionProvider"])

    @cached_property
    def graph(self) -> Any:
        return _library().load_from_string(self.content).graph

    @cached_property
    def constants(self) -> dict[str, Any]:
        return {tensor.name: tensor for tensor in self.graph.initializer}

    def constant(self, name: str) -> list[Any]:
        return list(_library("onnx.numpy_helper").to_array(self.constants[name]).ravel().tolist())

    def producers(self, output: str) -> Iterator[Any]:
        """Yield the node that produces an output, then that of its first input, and so on."""
        by_output = {name: node for node in self.graph.node for name in node.output}
        while output in by_output:
            node = by_output[output]
            yield node
            output = next(iter(node.input), "")

    def run(self, output: str, inputs: Any) -> Any:
        """Return one of the graph's outputs for these inputs."""
        nodes, count = self.session.get_inputs(), len(inputs)
        feed = {}
        for position, node in enumerate(nodes):
            values = inputs if len(nodes) == 1 else inputs.iloc[:, position]
            if _dtype(node).kind == "O":
                values = np.where(pd.isna(values), "", values).astype(str)
            elif _dtype(node).kind in "iu" and np.any(np.asarray(values, float) % 1 != 0):
                raise ValueError(f"the input {node.name} takes only whole numbers")
            shape = (count, -1) if len(node.shape) != 1 else (count,)
            feed[node.name] = np.asarray(values, _dtype(node)).reshape(shape)

        fixed = next(iter(nodes[0].shape), None)
        if not isinstance(fixed, int) or fixed < 1:
            return self.session.run([output], feed)[0]
        # The graph takes just this many rows, so the last batch is filled with its last row.
        rows = np.minimum(np.arange(count + -count % fixed), count - 1).reshape(-1, fixed)
        batches = ({name: values[batch] for name, values in feed.items()} for batch in rows)
        parts = [self.session.run([output], batch)[0] for batch in batches]
        if isinstance(parts[0], list):
            return [row for part in parts for row in part][:count]
        return np.concatenate([np.atleast_1d(part) for part in parts])[:count]


def read_scoring(model: OnnxModel, settings: Settings) -> Scoring:
    """Choose the graph's output of scores, and read its classes."""
    types = {node.name: node.type for node in model.session.get_outputs()}
    outputs = [name for name, kind in types.items() if "float" in kind or "double" in kind]
    if not outputs:
        raise LimeReportError("The ONNX model gives only labels. Export it with its probabilities.")
    if len(outputs) > 1 and settings.output not in outputs:
        raise LimeReportError(f"The model has several outputs. Give --output: {listed(outputs)}.")
    output = outputs[outputs.index(settings.output) if settings.output in outputs else 0]
    label = next((name for name, kind in types.items() if name not in outputs), None)
    classes = _classes(model, label)
    score = partial(_scores, model, output, classes)
    # skl2onnx, onnxmltools and CatBoost give these names to a regression's output.
    if label is None:
        is_value = output in ("variable", "predictions") and not classes
        return Scoring(score, "value" if is_value else None, classes, output_name=output)
    if not classes and (label, output) == ("label", "scores") and _is_one_column(model, output):
        return Scoring(score, "margin", meaning="anomaly_score", output_name=output)

    choose = partial(model.run, label)
    source = next(n for n in model.producers(output) if n.op_type not in {*_RESHAPES, "ZipMap"})
    is_svm_margin = source.op_type == "SVMClassifier" and not _attributes(source).get("prob_a")
    if is_svm_margin and len(classes) == 2:
        margin = partial(_signed_margin, score, choose, classes[1])
        return Scoring(margin, "margin", classes, output_name=output)
    return Scoring(score, None, classes, choose, output_name=output)


def _is_one_column(model: OnnxModel, output: str) -> bool:
    return any(node.name == output and _width(node) == 1 for node in model.session.get_outputs())


def _classes(model: OnnxModel, label: str | None) -> list[Any]:
    """Return the last labels in the graph. They are the user's, where it maps positions to them."""
    for node in model.producers(label or ""):
        if node.op_type in _LOOKUPS and node.input[0] in model.constants:
            return list(map(_text, model.constant(node.input[0])))
    for node in reversed(model.graph.node):
        for name, labels in _attributes(node).items():
            if name.startswith("classlabels_") and labels:
                return list(map(_text, labels))
    return []


def _scores(model: OnnxModel, output: str, classes: list[Any], inputs: Any) -> Any:
    scores = model.run(output, inputs)
    return pd.DataFrame(scores)[classes] if isinstance(scores, list) else scores


def _signed_margin(score: Any, choose: Any, second_class: Any, inputs: Any) -> Any:
    """Return an SVM's margin with its label's sign, which ONNX and scikit-learn set differently."""
    size = np.abs(np.asarray(score(inputs))[:, -1])
    return np.where(np.ravel(choose(inputs)) == second_class, size, -size)


def read_schema(model: OnnxModel) -> Schema:
    """Read the columns from the graph's inputs, and their levels from its encoders."""
    nodes = model.session.get_inputs()
    if len(nodes) == 1:
        schema = Schema(count=_width(nodes[0]))
        flow = {nodes[0].name: list(range(schema.count or 0))}
    else:
        schema = Schema([node.name for node in nodes], len(nodes))
        flow = {node.name: [position] for position, node in enumerate(nodes)}
    for node in nodes:
        for position in flow[node.name]:
            schema.at(position).categorical = _dtype(node).kind == "O"
            schema.at(position).numeric = _dtype(node).kind != "O"
    _find_levels(model, flow, schema)
    return schema


def _find_levels(model: OnnxModel, flow: dict[str, list[int]], schema: Schema) -> None:
    """Follow the columns through the graph, as far as its encoders."""
    for node in model.graph.node:
        # An imputer of words picks between its filler and, last, the column itself.
        source = node.input[-1] if node.op_type == "Where" else next(iter(node.input), "")
        if source not in flow:
            continue
        columns, output = flow[source], node.output[0]
        if node.op_type in {*_RESHAPES, "Imputer", "Where"}:
            flow[output] = columns
        elif node.op_type == "Concat" and all(name in flow for name in node.input):
            flow[output] = [column for name in node.input for column in flow[name]]
        elif node.op_type in _LOOKUPS and node.input[1] in model.constants:
            flow[output] = [columns[i] for i in model.constant(node.input[1]) if i < len(columns)]
        elif node.op_type in ("OneHotEncoder", "LabelEncoder") and len(columns) == 1:
            for name, levels in _attributes(node).items():
                if not (name.startswith(("cats_", "keys_")) and isinstance(levels, list)):
                    continue
                expected = schema.at(columns[0])
                if node.op_type == "LabelEncoder" and len(levels) == 1:
                    expected.missing_words.append(_text(levels[0]))
                else:
                    expected.add_levels(list(map(_text, levels)))
