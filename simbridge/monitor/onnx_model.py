"""Load ONNX models and validate their contract: the metadata that declares their inputs and outputs."""

import functools
import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import onnxruntime
from pydantic import Field, model_validator

from simbridge.core.config import ConfigModel, validate_config
from simbridge.core.errors import InputError
from simbridge.core.files import read_limited_bytes, validate_format_version
from simbridge.core.resources import MODELS
from simbridge.core.signals import PROPENSITIES
from simbridge.monitor.indicators import Feature

MAX_MODEL_BYTES = 256_000_000
MODEL_FORMAT_VERSION = 1
ESTIMATE_NAME_BY_ROLE = {"drowsiness": "p_drowsy", "propensity": "propensity"}
MAX_ESTIMATE_BY_ROLE = {"drowsiness": 1, "propensity": len(PROPENSITIES) - 1}
_PLAIN_TEXT_KEYS = ("role", "trained_on")
_FATAL_LOG_SEVERITY = 4
_MAX_ERROR_LENGTH = 300


class ModelContract(ConfigModel):
    """A model's metadata. Each field is one entry: `role` and `trained_on` as text, the others as JSON.

    Attributes:
        format: The version of this schema.
        role: The estimate that the model produces.
        classes: The names of the columns of the `probabilities` output.
        class_values: The value of each class. The estimate is their probability-weighted mean. By default
            they are evenly spaced over the role's range.
        period_s: The interval between inferences.
        features: The columns of the `features` input.
        trained_on: A description of the training data.
        batch_exact: A row's output is independent of the batch size and of its index in the batch.
    """

    format: int = MODEL_FORMAT_VERSION
    role: Literal["drowsiness", "propensity"]
    classes: tuple[str, ...] = Field(min_length=2, max_length=64)
    class_values: tuple[float, ...]
    period_s: int = Field(ge=1, le=600)
    features: tuple[Feature, ...] = Field(min_length=1, max_length=512)
    trained_on: str
    batch_exact: bool = False

    @model_validator(mode="before")
    @classmethod
    def _apply_default_class_values(cls, fields: dict[str, object]) -> dict[str, object]:
        if isinstance(classes := fields.get("classes"), list | tuple) and len(classes) > 1:
            max_estimate = MAX_ESTIMATE_BY_ROLE.get(str(fields.get("role")), 1)
            class_values = [max_estimate * index / (len(classes) - 1) for index in range(len(classes))]
            return {"class_values": class_values, **fields}
        return fields

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        max_estimate = MAX_ESTIMATE_BY_ROLE[self.role]
        if len(set(self.classes)) != len(self.classes):
            raise ValueError("two classes have the same name")
        if len({feature.name for feature in self.features}) != len(self.features):
            raise ValueError("two features have the same name")
        is_in_range = all(0 <= value <= max_estimate for value in self.class_values)
        if len(self.class_values) != len(self.classes) or not is_in_range:
            raise ValueError(f"class_values needs one value from 0 to {max_estimate} for each class")
        if not any(feature.is_evidence for feature in self.features):
            raise ValueError("no feature measures the driver or the vehicle")
        return self

    def to_metadata(self) -> dict[str, str]:
        """Return the fields as ONNX metadata entries."""
        fields = self.model_dump(mode="json")
        return {key: value if key in _PLAIN_TEXT_KEYS else json.dumps(value) for key, value in fields.items()}


@dataclass(frozen=True)
class Model:
    """A loaded and validated model.

    Attributes:
        name: The file name without its extension.
        content: The bytes of the ONNX file, with any external weights inlined.
        sha256: The hexadecimal digest of `content`.
        contract: The parsed metadata.
        session: A single-threaded CPU session.
        state_size: The width of the `state` input, which starts as zeros; 0 for a stateless model.
        extra_outputs: The names of further outputs of shape (batch, 1), which a run records.
    """

    name: str
    content: bytes
    sha256: str
    contract: ModelContract
    session: onnxruntime.InferenceSession
    state_size: int
    extra_outputs: tuple[str, ...]


def load_model(name_or_path: str | Path) -> Model:
    """Load the shipped model or ONNX file `name_or_path`. Raises InputError if it is absent or invalid."""
    path = MODELS.resolve_path(name_or_path)
    content = read_limited_bytes(path, MAX_MODEL_BYTES)
    if b"location" in content:  # Every external tensor has this key. Importing onnx is slow.
        content = _inline_external_weights(content, path)
    return parse_model(content, path.stem, str(path))


def _inline_external_weights(content: bytes, path: Path) -> bytes:
    """Return the model `content` with the weights that it references beside `path`, or else unchanged."""
    import onnx

    try:
        model = onnx.load_from_string(content)
        original_content = model.SerializeToString()
        onnx.load_external_data_for_model(model, str(path.parent))
        inlined_content: bytes = model.SerializeToString()
    except Exception as error:  # The errors of onnx and protobuf share no base class.
        raise InputError(
            f"{path}: cannot read the model or its weights: {format_error_line(error)}"
        ) from error
    if len(inlined_content) > MAX_MODEL_BYTES:
        raise InputError(f"{path}: with its weights, larger than the limit of {MAX_MODEL_BYTES // 10**6} MB")
    return content if inlined_content == original_content else inlined_content


@functools.lru_cache(maxsize=32)
def parse_model(content: bytes, name: str, source: str) -> Model:
    """Create a model from the bytes of an ONNX file. Results are cached.

    Args:
        content: The bytes of the file.
        name: The model's name.
        source: The prefix of error messages, usually the file's path.

    Raises:
        InputError: onnxruntime cannot load `content`, or the metadata or tensors violate the contract.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_LOG_SEVERITY
    # By default, external weights are read from the working directory, and `sha256` would not cover them.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    try:
        session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base class.
        raise InputError(f"{source}: onnxruntime cannot load it: {format_error_line(error)}") from error
    contract = _parse_contract(session.get_modelmeta().custom_metadata_map, source)
    inputs = {tensor.name: tensor for tensor in session.get_inputs()}
    outputs = {tensor.name: tensor for tensor in session.get_outputs()}
    if unknown := inputs.keys() - {"features", "state"}:
        raise InputError(f"{source}: unknown input '{min(unknown)}'; a model takes 'features' and 'state'")
    _validate_tensor(inputs, "features", source, len(contract.features))
    _validate_tensor(outputs, "probabilities", source, len(contract.classes))
    state_size = _validate_tensor(inputs, "state", source) if "state" in inputs else 0
    if state_size:
        _validate_tensor(outputs, "next_state", source, state_size)
    extra_outputs = tuple(
        tensor.name
        for tensor in outputs.values()
        if tensor.name != "next_state" and tensor.type == "tensor(float)" and tensor.shape[1:] == [1]
    )
    sha256 = hashlib.sha256(content).hexdigest()
    return Model(name, content, sha256, contract, session, state_size, extra_outputs)


def format_error_line(error: Exception) -> str:
    """Return the message of `error` as a single line of at most 300 characters."""
    return " ".join(str(error).split())[:_MAX_ERROR_LENGTH]


def _parse_contract(metadata: dict[str, str], source: str) -> ModelContract:
    if "role" not in metadata:
        raise InputError(
            f"{source}: its metadata names no role or features; `simbridge model wrap` adds them"
        )
    fields = {}
    for key in metadata.keys() & ModelContract.model_fields.keys():
        try:
            fields[key] = metadata[key] if key in _PLAIN_TEXT_KEYS else json.loads(metadata[key])
        except ValueError as error:
            raise InputError(f"{source}: the metadata entry '{key}' is not JSON: {error}") from error
    validate_format_version(fields, MODEL_FORMAT_VERSION, source)
    return validate_config(ModelContract, fields, f"{source}: metadata")


def _validate_tensor(
    tensors: dict[str, onnxruntime.NodeArg], name: str, source: str, expected_width: int | None = None
) -> int:
    """Check that the tensor `name` is float32 of shape (batch, width), and return its width."""
    if name not in tensors:
        raise InputError(f"{source}: the graph has no '{name}'; it has {sorted(tensors)}")
    tensor_type, shape = tensors[name].type, tensors[name].shape
    is_batched_matrix = len(shape) == 2 and not isinstance(shape[0], int) and isinstance(shape[1], int)
    if tensor_type != "tensor(float)" or not is_batched_matrix or expected_width not in (None, shape[1]):
        raise InputError(
            f"{source}: '{name}' must be float32 of shape (batch, {expected_width or 'n'}), "
            f"not {tensor_type} {shape}"
        )
    return shape[1]
