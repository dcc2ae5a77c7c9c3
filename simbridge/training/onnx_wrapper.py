"""Wrap a plain ONNX classifier so that it satisfies the model contract."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper

from simbridge.core.config import validate_config
from simbridge.core.errors import InputError, Parameter, format_suggestion
from simbridge.core.files import read_limited_bytes
from simbridge.core.signals import PROPENSITIES
from simbridge.monitor.onnx_model import (
    MAX_ESTIMATE_BY_ROLE,
    MAX_MODEL_BYTES,
    ModelContract,
    format_error_line,
    parse_model,
)
from simbridge.training import tensor_ops
from simbridge.training.model_check import check_model
from simbridge.training.onnx_export import DROWSINESS_CLASSES
from simbridge.training.onnx_tracer import OPSET, GraphBuilder, Tensor, create_value_info

_FEATURES_PARAMETER, _CLASSES_PARAMETER = Parameter("features", option="--feature"), Parameter("classes")
_NAME_PREFIX = "plain_"  # Keeps the classifier's tensor names apart from the wrapper's.
_DEFAULT_CLASSES_BY_ROLE = {"drowsiness": DROWSINESS_CLASSES, "propensity": PROPENSITIES}


def wrap_classifier(
    path: Path,
    features: Sequence[Mapping[str, object]],
    *,
    role: str = "drowsiness",
    classes: Sequence[str] = (),
    period_s: int = 5,
    trained_on: str = "not stated",
    handles_missing: bool = False,
) -> bytes:
    """Add the contract's tensors and metadata to a classifier, check it, and return the file's content.

    Args:
        path: An ONNX file with one input and one floating-point output. An output with a single column
            is the probability of the second of two classes.
        features: The fields of a `Feature` for each input column, in order.
        role: "drowsiness" or "propensity".
        classes: The class names, from the lowest estimate to the highest. Defaults to those of `role`.
        period_s: The interval between calls.
        trained_on: A one-line description of the training data.
        handles_missing: Keep the classifier's output when a feature is NaN, instead of returning NaN.

    Raises:
        InputError: The file does not match the arguments, or the wrapped model fails `check_model`.
    """
    model = onnx.compose.add_prefix(_read_classifier(path), _NAME_PREFIX)
    graph, feature_count = model.graph, len(features)
    class_labels = _get_class_labels(graph)
    graph_input = _get_single_input(graph, feature_count, path)
    _remove_zip_maps(graph)
    output_name, output_width = _find_probability_output(model, graph_input, feature_count, path)
    class_count = max(output_width, 2)
    contract = {"role": role, "features": features, "period_s": period_s, "trained_on": trained_on}
    contract |= _resolve_classes(role, class_labels, classes, class_count, path)
    metadata = validate_config(ModelContract, contract, path).to_metadata()

    input_type = graph_input.type.tensor_type.elem_type
    graph.node.insert(0, helper.make_node("Cast", ["features"], [graph_input.name], to=input_type))
    builder = GraphBuilder()
    float_output = builder.add_node("Cast", Tensor(builder, output_name), to=TensorProto.FLOAT)
    probabilities = builder.add_node("Flatten", float_output, axis=1)
    if output_width == 1:
        probabilities = tensor_ops.concatenate_columns(1 - probabilities, probabilities)
    if not handles_missing:
        # Propagate NaN: a decision tree would otherwise take one branch and return a confident estimate.
        feature_values = Tensor(builder, "features")
        probabilities = probabilities + tensor_ops.sum_rows(feature_values - feature_values, feature_count)
    graph.node.extend([*builder.nodes, helper.make_node("Identity", [probabilities.name], ["probabilities"])])
    graph.initializer.extend(builder.constants.values())
    graph.input.remove(graph_input)
    graph.input.append(create_value_info("features", feature_count))
    del graph.output[:], graph.value_info[:]
    graph.output.append(create_value_info("probabilities", class_count))
    helper.set_model_props(model, metadata)
    content = model.SerializeToString()
    check_model(parse_model(content, path.stem, str(path)))
    return content


def _read_classifier(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load_from_string(read_limited_bytes(path, MAX_MODEL_BYTES))
        onnx.load_external_data_for_model(model, str(path.parent))
    except onnx.checker.ValidationError as error:  # Its external data file is missing.
        raise InputError(f"{path}: {format_error_line(error)}") from error
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.node:
        raise InputError(f"{path}: not an ONNX file; export the classifier first, for example with skl2onnx")
    # A graph without default-domain operators may import no default opset, or one too old for the wrapper.
    if all(node.domain for node in model.graph.node):
        other_opsets = [opset for opset in model.opset_import if opset.domain]
        del model.opset_import[:]
        model.opset_import.extend([*other_opsets, helper.make_opsetid("", OPSET)])
    return model


def _get_single_input(graph: onnx.GraphProto, feature_count: int, path: Path) -> onnx.ValueInfoProto:
    constant_names = {initializer.name for initializer in graph.initializer}
    inputs = [value_info for value_info in graph.input if value_info.name not in constant_names]
    if len(inputs) != 1:
        raise InputError(
            f"{path}: the graph has {len(inputs)} inputs; export it with one, of shape (batch, features)"
        )
    shape = [dimension.dim_value or None for dimension in inputs[0].type.tensor_type.shape.dim]
    if len(shape) != 2 or shape[1] not in (None, feature_count):
        raise InputError(
            t"{path}: the input has shape {shape}, but {_FEATURES_PARAMETER} names {feature_count}"
        )
    return inputs[0]


def _get_class_labels(graph: onnx.GraphProto) -> list[str]:
    """Return scikit-learn's string label for each output column. Integer or absent labels give none."""
    for node in reversed(graph.node):
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_"):
                return [label.decode() for label in attribute.strings]
    return []


def _remove_zip_maps(graph: onnx.GraphProto) -> None:
    """Output the probability tensor in place of the list of dictionaries that skl2onnx emits by default."""
    for node in [node for node in graph.node if node.op_type == "ZipMap"]:
        graph.node.remove(node)
        for output in graph.output:
            if output.name == node.output[0]:
                output.CopyFrom(helper.make_empty_tensor_value_info(node.input[0]))


def _find_probability_output(
    model: onnx.ModelProto, graph_input: onnx.ValueInfoProto, feature_count: int, path: Path
) -> tuple[str, int]:
    """Run `model` on one row, and return the name and width of its only floating-point output."""
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
        dtype = helper.tensor_dtype_to_np_dtype(graph_input.type.tensor_type.elem_type)
        inputs = {graph_input.name: np.ones((1, feature_count), dtype)}
        arrays = [np.asarray(value) for value in session.run(None, inputs)]
    except Exception as error:  # onnxruntime's errors share no base class.
        raise InputError(
            f"{path}: onnxruntime cannot run the graph on {feature_count} features: "
            f"{format_error_line(error)}"
        ) from error
    float_outputs = [
        (output.name, array.size)
        for output, array in zip(model.graph.output, arrays, strict=True)
        if array.dtype.kind == "f"
    ]
    if len(float_outputs) != 1:
        raise InputError(
            f"{path}: the graph has {len(float_outputs)} floating-point outputs; "
            "expected one, the probabilities"
        )
    return float_outputs[0]


def _resolve_classes(
    role: str, class_labels: list[str], requested_classes: Sequence[str], class_count: int, path: Path
) -> dict[str, object]:
    """Return the contract's `classes`, and `class_values` if the columns have their own `class_labels`."""
    if role not in _DEFAULT_CLASSES_BY_ROLE:
        raise InputError(f"unknown role '{role}'; {format_suggestion(role, _DEFAULT_CLASSES_BY_ROLE)}")
    if requested_classes and len(requested_classes) != class_count:
        raise InputError(
            f"{path}: the classifier has {class_count} classes, but {len(requested_classes)} are named"
        )
    ordered_classes = requested_classes or _DEFAULT_CLASSES_BY_ROLE[role]
    if class_labels:  # scikit-learn sorts its columns alphabetically.
        if not set(class_labels) <= set(ordered_classes):
            raise InputError(
                t"{path}: the classifier's classes are {class_labels}; "
                t"list them in {_CLASSES_PARAMETER}, from lowest to highest"
            )
        class_values = [
            MAX_ESTIMATE_BY_ROLE[role] * ordered_classes.index(label) / (len(ordered_classes) - 1)
            for label in class_labels
        ]
        return {"classes": class_labels, "class_values": class_values}
    if len(ordered_classes) != class_count:
        raise InputError(
            t"{path}: the classifier has {class_count} classes; "
            t"name them in {_CLASSES_PARAMETER}, from lowest to highest"
        )
    return {"classes": list(ordered_classes)}
