"""Runs an ONNX file, and reads its columns and encoders from the graph."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from limereport.errors import LimeReportError
from limereport.models.schema import Schema
from limereport.names import listed
from limereport.sources import require

_DTYPES = {"float": "float32", "double": "float64", "string": "object"}
_KEEP_COLUMNS = {
    "Identity",
    "Cast",
    "Reshape",
    "Flatten",
    "Squeeze",
    "Unsqueeze",
    "Imputer",
    "Where",
}


def _dtype(node: Any) -> "np.dtype[Any]":
    name = node.type.removeprefix("tensor(").removesuffix(")")
    return np.dtype(_DTYPES.get(name, name))


def _width(node: Any) -> int | None:
    width = node.shape[-1] if len(node.shape) > 1 else 1
    return width if isinstance(width, int) else None


def _text(value: Any) -> Any:
    return value.decode() if isinstance(value, bytes) else value


class OnnxModel:
    """A graph that takes one matrix, or one named input for each column."""

    def __init__(self, content: bytes) -> None:
        self.content = content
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
        runtime = require("onnxruntime", "An ONNX file")
        options = runtime.SessionOptions()
        options.log_severity_level = 4
        return runtime.InferenceSession(self.content, options, ["CPUExecutionProvider"])

    @cached_property
    def _graph(self) -> Any:
        return require("onnx", "An ONNX file").load_from_string(self.content).graph

    def _attributes(self, node: Any) -> dict[str, Any]:
        helper = require("onnx.helper", "An ONNX file")
        return {item.name: helper.get_attribute_value(item) for item in node.attribute}

    def classes(self) -> list[Any]:
        # The last are the user's own, where the graph maps positions to labels.
        for node in reversed(self._graph.node):
            for name, labels in self._attributes(node).items():
                if name.startswith("classlabels_") and labels:
                    return list(map(_text, labels))
        return []

    def score_outputs(self) -> list[str]:
        """The outputs that are not predicted labels."""
        return [
            node.name
            for node in self.session.get_outputs()
            if "float" in node.type or "double" in node.type
        ]

    def run(self, output: str, inputs: Any) -> Any:
        nodes = self.session.get_inputs()
        feed = {}
        for position, node in enumerate(nodes):
            values = inputs if len(nodes) == 1 else inputs.iloc[:, position]
            if _dtype(node).kind == "O":
                values = np.where(pd.isna(values), "", values).astype(str)
            elif _dtype(node).kind in "iu" and np.any(np.asarray(values, float) % 1 != 0):
                raise ValueError(f"the input {node.name} takes only whole numbers")
            shape = (len(inputs), -1) if len(node.shape) != 1 else (len(inputs),)
            feed[node.name] = np.asarray(values, _dtype(node)).reshape(shape)
        scores = self.session.run([output], feed)[0]
        return pd.DataFrame(scores)[self.classes()] if isinstance(scores, list) else scores

    def schema(self) -> Schema:
        nodes = self.session.get_inputs()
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
        self._find_levels(flow, schema)
        return schema

    def _find_levels(self, flow: dict[str, list[int]], schema: Schema) -> None:
        """Follow the columns through the graph, as far as its encoders."""
        to_array = require("onnx.numpy_helper", "An ONNX file").to_array
        constants = {tensor.name: tensor for tensor in self._graph.initializer}
        for node in self._graph.node:
            # An imputer of words picks between its filler and, last, the column itself.
            source = node.input[-1] if node.op_type == "Where" else next(iter(node.input), "")
            if source not in flow:
                continue
            columns, output = flow[source], node.output[0]
            if node.op_type in _KEEP_COLUMNS:
                flow[output] = columns
            elif node.op_type == "Concat" and all(name in flow for name in node.input):
                flow[output] = [column for name in node.input for column in flow[name]]
            elif node.op_type in ("Gather", "ArrayFeatureExtractor") and node.input[1] in constants:
                chosen = to_array(constants[node.input[1]]).ravel()
                flow[output] = [columns[i] for i in chosen if i < len(columns)]
            elif node.op_type in ("OneHotEncoder", "LabelEncoder") and len(columns) == 1:
                for name, levels in self._attributes(node).items():
                    if not (name.startswith(("cats_", "keys_")) and isinstance(levels, list)):
                        continue
                    expected = schema.at(columns[0])
                    if node.op_type == "LabelEncoder" and len(levels) == 1:
                        expected.gap_words.append(_text(levels[0]))
                    else:
                        expected.add_levels(list(map(_text, levels)))
