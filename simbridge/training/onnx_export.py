"""Export a fitted model as an ONNX file that satisfies the model contract."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx

from simbridge.monitor.indicators import Feature
from simbridge.monitor.onnx_model import ModelContract
from simbridge.training.array_types import FloatArray
from simbridge.training.onnx_tracer import Tensor, TraceableFunction, trace_function

TRAINING_DRIVERS_KEY = "training_drivers"  # The metadata entry with the fingerprints of the training data.
DROWSINESS_CLASSES = ("alert", "drowsy")


@dataclass(frozen=True)
class FittedModel:
    """A model's step function, with its fitted parameters bound, and the fields of its contract.

    Attributes:
        step_function: Takes the features, and the state if `state_size` is not 0. Returns the graph's
            outputs by name.
        fit_notes: Sentences about the fitted values, for the model card.
    """

    step_function: TraceableFunction
    features: Sequence[Feature]
    state_size: int = 0
    period_s: int = 5
    role: str = "drowsiness"
    classes: tuple[str, ...] = DROWSINESS_CLASSES
    fit_notes: tuple[str, ...] = ()

    def predict_sequence(self, feature_values: FloatArray, output_name: str = "probabilities") -> FloatArray:
        """Compute the output `output_name` in NumPy, from `feature_values` (steps, drives, features)."""
        state: list[FloatArray | Tensor] = (
            [np.zeros((feature_values.shape[1], self.state_size))] if self.state_size else []
        )
        predictions = []
        for step_values in feature_values:
            outputs = self.step_function(step_values, *state)
            state = [outputs["next_state"]] if state else []
            predictions.append(outputs[output_name])
        return np.array(predictions)


def export_model(model: FittedModel, trained_on: str, fingerprints: Sequence[str] = ()) -> bytes:
    """Trace `model` and return the ONNX file's content.

    Args:
        model: The model to export.
        trained_on: A one-line description of the training data.
        fingerprints: Identify the training drivers and drives, which evaluation then excludes.
    """
    input_widths = {"features": len(model.features)}
    if model.state_size:
        input_widths["state"] = model.state_size
    onnx_model = trace_function(model.step_function, **input_widths)
    fields = {key: getattr(model, key) for key in ("role", "classes", "period_s", "features")}
    contract = ModelContract.model_validate({**fields, "trained_on": trained_on, "batch_exact": True})
    metadata = {**contract.to_metadata(), TRAINING_DRIVERS_KEY: json.dumps(list(fingerprints))}
    onnx.helper.set_model_props(onnx_model, metadata)
    onnx.checker.check_model(onnx_model, full_check=True)
    return onnx_model.SerializeToString()
