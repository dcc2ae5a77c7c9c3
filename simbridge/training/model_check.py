"""Run an ONNX model on synthetic features, to check its contract or to inspect its predictions."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
import polars as pl

from simbridge.core.errors import InputError, format_suggestion
from simbridge.core.signals import VEHICLE_GROUPS
from simbridge.monitor.indicators import Feature
from simbridge.monitor.onnx_model import ESTIMATE_NAME_BY_ROLE, Model, format_error_line
from simbridge.training.array_types import FloatArray

_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_ROW_COUNT, _STEP_COUNT = 37, 40
_MAX_BY_UNIT = {"1": 1, "m": 1.5, "deg": 10, "deg/s": 60, "s": 10, "1/min": 40, "m/s": 40, "m/s2": 2, "h": 24}


def run_sequence(model: Model, feature_values: FloatArray) -> dict[str, FloatArray]:
    """Run `model` in onnxruntime for each step, starting from a zero state.

    Args:
        model: The model to run.
        feature_values: Shape (steps, rows, features).

    Returns:
        Every output by name, with shape (steps, rows, width).

    Raises:
        InputError: The graph fails, or its probabilities have the wrong shape.
    """
    row_count, class_count = feature_values.shape[1], len(model.contract.classes)
    output_names = ["probabilities", *model.extra_outputs]
    inputs = {}
    if model.state_size:
        output_names.append("next_state")
        inputs["state"] = np.zeros((row_count, model.state_size), np.float32)
    step_outputs = []
    for step_values in feature_values:
        inputs["features"] = np.array(step_values, np.float32)
        try:
            outputs = model.session.run(output_names, inputs)
        except Exception as error:  # onnxruntime's errors share no base class.
            raise InputError(
                f"model {model.name} fails on {row_count} rows: {format_error_line(error)}"
            ) from error
        if outputs[0].shape != (row_count, class_count):
            raise InputError(
                f"model {model.name} returns probabilities of shape {outputs[0].shape} for {row_count} rows "
                f"and {class_count} classes"
            )
        if model.state_size:
            inputs["state"] = outputs[-1]
        step_outputs.append(outputs)
    return {name: np.array(values) for name, *values in zip(output_names, *step_outputs, strict=True)}


def predict_from_evidence(
    model: Model, evidence: Mapping[str, Sequence[float]], step_count: int
) -> pl.DataFrame:
    """Run `model` on feature values that the user supplies.

    Args:
        model: The model to run.
        evidence: A value for each step, by feature name. The last value is held. Omitted features are
            NaN, except for coverage features, which are 1.
        step_count: The number of steps to run.

    Returns:
        One row for each step, with `time_s`, the estimate and the model's extra outputs.

    Raises:
        InputError: A feature name is unknown, or the model needs a feature that was omitted.
    """
    contract = model.contract
    names = [feature.name for feature in contract.features]
    feature_values = np.full((step_count, 1, len(names)), np.nan)
    feature_values[..., [feature.indicator.endswith(".coverage") for feature in contract.features]] = 1
    for name, values in evidence.items():
        if name not in names:
            raise InputError(f"{model.name} has no feature '{name}'; {format_suggestion(name, names)}")
        feature_values[:, 0, names.index(name)] = np.take(values, range(step_count), mode="clip")
    outputs = run_sequence(model, feature_values)
    omitted_names = [name for name in names if name not in evidence]
    if omitted_names and np.isnan(outputs["probabilities"]).all():
        raise InputError(
            f"{model.name} returns no estimate while a feature is missing; "
            f"also set {', '.join(omitted_names):.200}"
        )
    return pl.DataFrame(
        {
            "time_s": contract.period_s * np.arange(1, step_count + 1),
            ESTIMATE_NAME_BY_ROLE[contract.role]: outputs["probabilities"][:, 0] @ contract.class_values,
            **{name: outputs[name][:, 0, 0] for name in model.extra_outputs},
        }
    )


def check_model(model: Model) -> list[str]:
    """Test `model` against the contract on random features, and return a sentence for each passed check.

    Raises:
        InputError: The model violates the contract. The message names the first violation.
    """
    domains = {node.domain for node in onnx.load_from_string(model.content).graph.node}
    if custom_domains := domains.difference(_STANDARD_DOMAINS):
        raise InputError(
            f"model {model.name} uses operators from the non-standard domain '{min(custom_domains)}'"
        )
    rng = np.random.default_rng(0)
    complete_values = np.stack([_sample_feature(feature, rng) for feature in model.contract.features], -1)
    is_missing = rng.random(complete_values.shape) < rng.random((_ROW_COUNT, 1))
    incomplete_values = np.where(is_missing, np.nan, complete_values)

    if np.ptp(_predict_and_validate(model, complete_values) @ model.contract.class_values) == 0:
        raise InputError(f"model {model.name} returns the same estimate for all feature values")
    probabilities = _predict_and_validate(model, incomplete_values)
    has_estimate = ~np.isnan(probabilities[..., 0])[is_missing.any(axis=-1)]
    report = [
        "Outputs are finite probabilities that sum to 1.",
        f"It returns an estimate for {has_estimate.mean():.0%} of rows with missing features.",
    ]
    if model.contract.batch_exact:
        batch_probabilities = run_sequence(model, incomplete_values)["probabilities"]
        if not np.array_equal(batch_probabilities, probabilities, equal_nan=True):
            raise InputError(
                f"model {model.name} declares batch_exact, "
                "but a row's result depends on its index in the batch"
            )
        report.append("A row's result does not depend on its index in the batch.")
    return report


def _sample_feature(feature: Feature, rng: np.random.Generator) -> FloatArray:
    """Draw values skewed towards 0, like real ones, with exact zeros to expose unguarded logarithms."""
    shape = _STEP_COUNT, _ROW_COUNT
    if feature.indicator == "vehicle_group":
        return rng.integers(0, len(VEHICLE_GROUPS), shape).astype(float)
    scale = feature.resolve_indicator().scale if feature.window_s else 1
    return scale * _MAX_BY_UNIT.get(feature.unit, 1) * rng.random(shape) ** 3 * (rng.random(shape) > 0.1)


def _predict_and_validate(model: Model, feature_values: FloatArray) -> FloatArray:
    """Return validated probabilities, computed one row at a time as the monitor does for a user's model."""
    row_outputs = [run_sequence(model, feature_values[:, [row]]) for row in range(feature_values.shape[1])]
    outputs = {name: np.concatenate([row[name] for row in row_outputs], axis=1) for name in row_outputs[0]}
    probabilities = outputs["probabilities"]
    is_valid = (np.abs(probabilities.sum(axis=-1) - 1) < 1e-2) & (probabilities > -1e-6).all(axis=-1)
    is_abstention = np.isnan(probabilities).any(axis=-1) & np.isnan(feature_values).any(axis=-1)
    if len(invalid_indices := np.argwhere(~is_valid & ~is_abstention)):
        step, row = invalid_indices[0]
        inputs = ", ".join(
            f"{feature.name} = {value:.3g}"
            for feature, value in zip(model.contract.features, feature_values[step, row], strict=True)
        )
        raise InputError(
            f"model {model.name} returns {probabilities[step, row].tolist()}, which are not finite "
            f"probabilities that sum to 1, for {inputs:.300}"
        )
    if not np.isfinite(outputs.get("next_state", 0)).all():
        raise InputError(f"model {model.name} returns a next_state that is NaN or infinite")
    return probabilities
