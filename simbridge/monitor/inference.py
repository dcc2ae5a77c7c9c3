"""Run one ONNX model for a batch of runs, on input and output buffers that are bound once."""

import math

import numpy as np
from numpy.typing import NDArray

from simbridge.core.errors import InputError
from simbridge.core.signals import TICKS_PER_S
from simbridge.jit.compiler import jit_kernel
from simbridge.jit.records import Array, RecordArray
from simbridge.monitor.channels import CHANNEL_SOURCE_SIGNALS
from simbridge.monitor.feature_extractor import FeatureExtractor
from simbridge.monitor.monitor_step import MonitorState
from simbridge.monitor.onnx_model import ESTIMATE_NAME_BY_ROLE, Model, format_error_line
from simbridge.monitor.rolling_statistics import compute_features

_BUFFER_ALIGNMENT_BYTES = 64  # onnxruntime's results can depend on a buffer's alignment.
# The MonitorState field that receives a model's estimate. Plain integers: numba dispatches an enum slowly.
_TARGET_NONE, _TARGET_P_DROWSY, _TARGET_PROPENSITY = range(3)
_TARGET_BY_ROLE = {"drowsiness": _TARGET_P_DROWSY, "propensity": _TARGET_PROPENSITY}
_PROBABILITY_SUM_TOLERANCE = 1e-2
_MIN_PROBABILITY = -1e-6


class ModelRunner:
    """Runs the inference of one model for every run of a batch.

    Args:
        model: The model to run.
        extractor: Covers the features of `model`.
        states: The `MonitorState` record of each run.
        is_primary: Write the estimate into `states`, where the alert policy reads it.

    Attributes:
        outputs: The latest outputs, of shape (runs, columns): the estimate, the class probabilities, then
            any extra outputs. NaN where there is no estimate.
        output_names: The estimates table's name for each column of `outputs`.
        has_estimated: For each run, whether the model has produced an estimate.
    """

    def __init__(
        self, model: Model, extractor: FeatureExtractor, states: RecordArray, *, is_primary: bool
    ) -> None:
        contract, run_count = model.contract, len(states)
        self.model, self.period_s = model, contract.period_s
        self.output_names = _list_output_names(model, is_primary)
        self.outputs = np.full((run_count, len(self.output_names)), np.nan, np.float32)
        self.has_estimated = np.zeros(run_count, np.bool_)
        self._states, self._ring_buffers = states, extractor.ring_buffers
        self._specs = extractor.compile_specs(contract.features)
        self._target = _TARGET_BY_ROLE[contract.role] if is_primary else _TARGET_NONE
        self._is_evidence = np.array([feature.is_evidence for feature in contract.features])
        self._class_values = np.array(contract.class_values)

        input_widths = {"features": len(contract.features)}
        output_widths = {"probabilities": len(contract.classes), **dict.fromkeys(model.extra_outputs, 1)}
        if model.state_size:
            input_widths["state"] = output_widths["next_state"] = model.state_size
        self._input_tensor_names, self._output_tensor_names = tuple(input_widths), tuple(output_widths)
        widths = input_widths | output_widths
        self._tensors = {name: _allocate_aligned(run_count, width) for name, width in widths.items()}
        self._bound_tensors = self._tensors
        if run_count > 1 and not contract.batch_exact:
            self._bound_tensors = {name: _allocate_aligned(1, width) for name, width in widths.items()}
        self._binding = model.session.io_binding()
        for name, tensor in self._bound_tensors.items():
            bind_tensor = self._binding.bind_input if name in input_widths else self._binding.bind_output
            bind_tensor(name, "cpu", 0, np.float32, tensor.shape, tensor.ctypes.data)
        self._features = self._tensors["features"][:, None]
        self._probabilities = self._tensors["probabilities"]
        self._model_state = self._tensors.get("state", _allocate_aligned(run_count, 0))
        self._next_model_state = self._tensors.get("next_state", self._model_state)

    def run_inference(self, second: int) -> None:
        """Run the model on the features at `second`, and update `outputs` for the runs that reached it.

        Raises:
            InputError: The model failed, or its output is not a probability distribution.
        """
        compute_features(self._specs, self._ring_buffers, second, self._features)
        try:
            if self._bound_tensors is self._tensors:
                self.model.session.run_with_iobinding(self._binding)
            else:
                self._run_rows_separately(second)
        except Exception as error:  # onnxruntime's errors share no base class.
            raise InputError(
                f"model {self.model.name} failed at {second} s: {format_error_line(error)}"
            ) from error
        invalid_run_index = _store_estimates(
            self._states,
            second,
            self._target,
            self._features,
            self._is_evidence,
            self._probabilities,
            self._class_values,
            self._model_state,
            self._next_model_state,
            self.outputs,
            self.has_estimated,
        )
        if invalid_run_index >= 0:
            raise InputError(
                f"model {self.model.name} returned {self._probabilities[invalid_run_index].tolist()} "
                f"at {second} s; probabilities must be finite, non-negative and sum to 1"
            )
        for column, name in enumerate(self.model.extra_outputs, start=1 + len(self._class_values)):
            self.outputs[:, column] = np.where(
                np.isnan(self.outputs[:, 0]), np.nan, self._tensors[name][:, 0]
            )

    def _run_rows_separately(self, second: int) -> None:
        for run_index in np.flatnonzero(self._states["tick"] == second * TICKS_PER_S):
            for name in self._input_tensor_names:
                self._bound_tensors[name][0] = self._tensors[name][run_index]
            self.model.session.run_with_iobinding(self._binding)
            for name in self._output_tensor_names:
                self._tensors[name][run_index] = self._bound_tensors[name][0]

    def describe_missing_inputs(self) -> str:
        """Return the note for a run without any estimate, which lists the model's input signals."""
        contract = self.model.contract
        channels = {
            feature.resolve_indicator().channel for feature in contract.features if feature.is_evidence
        }
        signals = ", ".join(sorted({CHANNEL_SOURCE_SIGNALS.get(channel, channel) for channel in channels}))
        return (
            f"no {contract.role} estimate from {self.model.name}: "
            f"the drive has too few samples of its input signals ({signals})"
        )


def _list_output_names(model: Model, is_primary: bool) -> list[str]:
    role = model.contract.role
    names = [ESTIMATE_NAME_BY_ROLE[role]]
    names += [f"{role}_class_{name}" for name in model.contract.classes]
    names += [f"{role}_{name}" for name in model.extra_outputs]
    return names if is_primary else [f"{name}_{model.name}" for name in names]


def _allocate_aligned(row_count: int, width: int) -> NDArray[np.float32]:
    padded = np.zeros(row_count * width + _BUFFER_ALIGNMENT_BYTES, np.float32)
    start = -padded.ctypes.data % _BUFFER_ALIGNMENT_BYTES // padded.itemsize
    return padded[start : start + row_count * width].reshape(row_count, width)


@jit_kernel("the model output handler")
def _store_estimates(
    states: Array[MonitorState],
    second: int,
    target: int,
    features: NDArray[np.float32],
    is_evidence: Array[bool],
    probabilities: NDArray[np.float32],
    class_values: Array[float],
    model_state: NDArray[np.float32],
    next_model_state: NDArray[np.float32],
    outputs: NDArray[np.float32],
    has_estimated: Array[bool],
) -> int:
    """Reduce `probabilities` to an estimate per running run; return the first invalid run's index, or -1."""
    for run_index in range(len(states)):
        if states[run_index].tick != second * TICKS_PER_S:
            continue  # The run has ended.
        has_evidence, has_all_features = False, True
        for column in range(len(is_evidence)):
            is_missing = math.isnan(features[run_index, 0, column])
            has_evidence |= is_evidence[column] and not is_missing
            has_all_features &= not is_missing
        weighted_sum, probability_sum, min_probability = 0.0, 0.0, 0.0
        for column in range(len(class_values)):
            probability = probabilities[run_index, column]
            weighted_sum += probability * class_values[column]
            probability_sum += probability
            min_probability = min(min_probability, probability)
        # A NaN output is valid when an input is missing, and means that there is no estimate.
        has_estimate = has_evidence and (has_all_features or not math.isnan(probability_sum))
        is_valid = (
            abs(probability_sum - 1) < _PROBABILITY_SUM_TOLERANCE and min_probability > _MIN_PROBABILITY
        )
        if has_estimate and not is_valid:
            return run_index
        outputs[run_index, 0] = max(weighted_sum / probability_sum, 0.0) if has_estimate else math.nan
        for column in range(len(class_values)):
            outputs[run_index, 1 + column] = probabilities[run_index, column] if has_estimate else math.nan
        has_estimated[run_index] |= has_estimate
        for column in range(model_state.shape[1]):
            # A non-finite value would otherwise propagate into every later inference.
            if math.isfinite(next_model_state[run_index, column]):
                model_state[run_index, column] = next_model_state[run_index, column]
        if target == _TARGET_P_DROWSY:
            states[run_index].p_drowsy = outputs[run_index, 0]
        elif target == _TARGET_PROPENSITY:
            states[run_index].propensity = outputs[run_index, 0]
    return -1
