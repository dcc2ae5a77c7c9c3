"""Train `fatigue-dbn` (Lan, Ji and Looney): map features to evidence, and refine the prior tables."""

from dataclasses import replace

import autograd.numpy as anp
import numpy as np
from scipy.special import logit

from simbridge.core.errors import InputError
from simbridge.monitor.indicators import create_feature
from simbridge.training import tensor_ops
from simbridge.training.array_types import FloatArray
from simbridge.training.datasets.dataset import Dataset
from simbridge.training.models.fatigue_network import (
    CUE_COUNT,
    CUE_PARENTS,
    PRIOR_NETWORK,
    ROOT_NODES,
    STATE_COUNT,
    FatigueNetwork,
    compute_fatigue_probability,
)
from simbridge.training.onnx_export import FittedModel
from simbridge.training.onnx_tracer import Value
from simbridge.training.optimizer import (
    compute_cross_entropy,
    compute_squared_distance,
    minimize_loss,
)

_SLICE_S, _FORECAST_HORIZON_S = 10, 600

_FEATURE_BY_CUE = {
    "yawn_frequency": create_feature("mouth_openness.outside", name="yawning", parameters={"high": 0.5}),
    "facial_muscle": create_feature("mouth_openness.mean", name="slack_jaw"),
    "eyelid_movement": create_feature("eyes_closed", name="eyes_closed", window_s=30),
    "gaze": create_feature("gaze_yaw_deg.sd", name="gaze_spread"),
    "head_tilt_frequency": create_feature("head_pitch_deg.sd", name="head_tilt"),
}
# Each cue's (fully normal, fully abnormal) feature values, set by judgement.
_DEFAULT_CUE_RANGES = np.array([[0, 0.1], [0.1, 0.25], [0.02, 0.1], [8, 2], [3, 8]])
# The root nodes whose probability is a questionnaire answer, each with its context feature.
_ANSWER_BY_ROOT = {
    "random_noise": "sleep_noise",
    "light": "sleep_light",
    "heat": "sleep_heat",
    "humidity": "sleep_humidity",
    "anxiety": "anxiety",
    "time_zone": "time_zone_changed",
    "temperature": "cab_hot",
    "weather": "bad_weather",
    "noise": "cab_noisy",
    "sleep_disorders": "sleep_disorder",
    "work_type": "tedious_work",
}
_DERIVED_ROOT_INPUTS = ("slept_h", "napped", "time_of_day_h", "heavy_workload", "time_on_task_h")
FEATURES = (
    *(_FEATURE_BY_CUE[cue] for cue in CUE_PARENTS),
    *map(create_feature, (*_ANSWER_BY_ROOT.values(), *_DERIVED_ROOT_INPUTS)),
)


def fit_model(dataset: Dataset, seed: int) -> FittedModel:
    """Fit the cue ranges and the probability tables to `dataset`. The fit is deterministic; `seed` is unused.

    Raises:
        InputError: The dataset lacks one of the two classes, or has no face signal.
    """
    dataset.require_both_classes()
    dataset = dataset.resample_steps(_SLICE_S)
    step_count, drive_count = dataset.kss.shape
    values = dataset.stack_features(FEATURES).reshape(step_count * drive_count, -1)
    labels = dataset.drowsy_labels.reshape(-1, 1)
    if np.isnan(values[:, :CUE_COUNT]).all():
        raise InputError("the training drives have no face signal, and this model observes nothing else")
    cue_ranges = _fit_cue_ranges(values, labels[:, 0])
    roots, cues = _compute_root_probabilities(values), _compute_cue_evidence(values, cue_ranges)
    targets, sample_weights = np.nan_to_num(labels), (~np.isnan(labels)).astype(float)
    initial_logits = {name: logit(table) for name, table in vars(PRIOR_NETWORK).items()}
    # Fitting this table would give a single slice as much weight as it has in the static network.
    del initial_logits["next_expression_cpt"]

    def create_network(logits: dict[str, FloatArray]) -> FatigueNetwork:
        return replace(PRIOR_NETWORK, **{name: tensor_ops.sigmoid(table) for name, table in logits.items()})

    def compute_loss(logits: dict[str, FloatArray]) -> float:
        network = create_network(logits)
        context, likelihood = network.compute_context_probability(roots), network.compute_likelihood(cues)
        forward_filter = network.create_filter()
        beliefs: list[FloatArray] = [np.zeros((drive_count, STATE_COUNT))]
        for step in range(step_count):
            rows = slice(step * drive_count, (step + 1) * drive_count)
            beliefs.append(forward_filter.update_belief(beliefs[-1], context[rows], likelihood[rows]))
        cross_entropy = sum(
            compute_cross_entropy(compute_fatigue_probability(belief), targets, sample_weights)
            for belief in (
                anp.concatenate(beliefs[1:]),
                network.compute_static_posterior(context, likelihood),
            )
        )
        return cross_entropy + 1e-3 * compute_squared_distance(logits, initial_logits)

    network = create_network(minimize_loss(compute_loss, initial_logits, max_iterations=40))
    return _build_model(network, cue_ranges)


def _compute_root_probabilities(features: Value) -> Value:
    """Return the probability that each root node is true, in the order of `ROOT_NODES`."""
    first_column = len(FEATURES) - len(_DERIVED_ROOT_INPUTS)
    slept_h, napped, time_of_day_h, heavy_workload, time_on_task_h = (
        features[:, column : column + 1] for column in range(first_column, len(FEATURES))
    )
    derived_roots: dict[str, Value] = {
        "sleep_time": tensor_ops.interpolate_linear(slept_h, [3.5, 7.5], [1, 0]),
        "napping": 1 - napped,
        # The circadian trough before dawn, and the smaller post-lunch dip.
        "time": tensor_ops.interpolate_linear(
            time_of_day_h, [0, 2, 6, 9, 12, 15, 18, 21, 24], [0.6, 1, 1, 0, 0, 0.3, 0, 0, 0.6]
        ),
        "workload": tensor_ops.where(
            tensor_ops.isnan(heavy_workload),
            tensor_ops.interpolate_linear(time_on_task_h, [0, 2], [0, 1]),
            heavy_workload,
        ),
    }
    names = [*_ANSWER_BY_ROOT, *derived_roots]
    roots = tensor_ops.concatenate_columns(features[:, CUE_COUNT:first_column], *derived_roots.values())
    return roots[:, [names.index(name) for name in ROOT_NODES]]


def _compute_cue_evidence(features: Value, cue_ranges: FloatArray) -> Value:
    """Map each cue's feature linearly from its range onto 0 (normal) to 1 (abnormal). NaN stays NaN."""
    fraction = (features[:, :CUE_COUNT] - cue_ranges[:, 0]) / (cue_ranges[:, 1] - cue_ranges[:, 0])
    return tensor_ops.where(fraction < 0.0, 0.0, tensor_ops.where(fraction > 1.0, 1.0, fraction))


def _fit_cue_ranges(values: FloatArray, labels: FloatArray) -> FloatArray:
    """Set each cue's range from the alert median to the outer quartile of the drowsy samples.

    A cue keeps its default range if it lacks data, or if the data would reverse its direction.
    """
    cue_ranges = _DEFAULT_CUE_RANGES.copy()
    for cue_range, column in zip(cue_ranges, values.T, strict=False):
        alert_values, drowsy_values = (column[(labels == label) & ~np.isnan(column)] for label in (0, 1))
        if alert_values.size and drowsy_values.size:
            direction = cue_range[1] - cue_range[0]
            normal, abnormal = (
                np.median(alert_values),
                np.percentile(drowsy_values, 75 if direction > 0 else 25),
            )
            if (abnormal - normal) * direction > 0:
                cue_range[:] = normal, abnormal
    return cue_ranges


def _build_model(network: FatigueNetwork, cue_ranges: FloatArray) -> FittedModel:
    forward_filter = network.create_filter()

    def compute_step(features: Value, state: Value) -> dict[str, Value]:
        context = network.compute_context_probability(_compute_root_probabilities(features))
        likelihood = network.compute_likelihood(_compute_cue_evidence(features, cue_ranges))
        belief = forward_filter.update_belief(state, context, likelihood)
        fatigue = compute_fatigue_probability(belief)
        return {
            "probabilities": tensor_ops.concatenate_columns(1 - fatigue, fatigue),
            "static": compute_fatigue_probability(network.compute_static_posterior(context, likelihood)),
            "forecast": network.predict_fatigue(fatigue, context, _FORECAST_HORIZON_S // _SLICE_S),
            "next_state": belief,
        }

    listing = ", ".join(
        f"{feature.name} {normal:.3g} to {abnormal:.3g}"
        for feature, (normal, abnormal) in zip(FEATURES, cue_ranges, strict=False)
    )
    fit_notes = (f"Normal to abnormal: {listing}.",)
    return FittedModel(compute_step, FEATURES, STATE_COUNT, _SLICE_S, fit_notes=fit_notes)
