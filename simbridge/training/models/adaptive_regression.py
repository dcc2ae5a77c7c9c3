"""The `adaptive` model: a monotone regression on exponential moving averages of drowsiness indicators.

The log-odds are a weighted mean of the averages' logarithms, and an average gains weight with the amount of
data in it. Slopes are positive by construction, so more weaving or longer closures never lower the estimate,
even far outside the training distribution.
"""

from dataclasses import dataclass
from typing import TypedDict

import autograd.numpy as anp
import numpy as np

from simbridge.monitor.indicators import Feature, create_feature
from simbridge.training import tensor_ops
from simbridge.training.array_types import FloatArray
from simbridge.training.datasets.dataset import STEP_S
from simbridge.training.onnx_tracer import Value


@dataclass(frozen=True)
class InputFeature:
    """One drowsiness indicator of the model.

    Attributes:
        symptom: Features of the same symptom share a slope.
        sensor: "face", "lane" or "wheel".
        typical_value: The value on which the regression is centred.
        log_offset: Added before the logarithm, which makes much smaller differences negligible.
    """

    feature: Feature
    symptom: str
    sensor: str
    typical_value: float
    log_offset: float


def _create_input(name: str, indicator: str, window_s: int, **bounds: float) -> Feature:
    return create_feature(indicator, name=name, window_s=window_s, parameters=bounds)


# Limited to symptoms that have been measured in real drowsy people. The short weaving window separates
# virtual drivers best, but published figures are for a minute or more, so both windows share one slope.
INPUT_FEATURES = (
    InputFeature(_create_input("quick_weaving", "std_lp", 15), "weaving", "lane", 0.2, 0.02),
    InputFeature(_create_input("weaving", "std_lp", 60), "weaving", "lane", 0.27, 0.02),
    InputFeature(_create_input("heading_spread", "std_he", 30), "heading", "lane", 0.4, 0.05),
    InputFeature(
        _create_input("rapid_steering", "rswm", 30, low=-8, high=8), "steering", "wheel", 0.02, 0.005
    ),
    InputFeature(_create_input("eyes_closed", "eyes_closed", 30), "eyes closed", "face", 0.03, 0.005),
    InputFeature(
        _create_input("closure_length", "eye_openness.episode", 30, low=0.5),
        "slow blinks",
        "face",
        0.17,
        0.02,
    ),
    InputFeature(
        _create_input("long_closure_rate", "long_closure_rate", 30), "long closures", "face", 0.8, 0.2
    ),
    InputFeature(
        _create_input("yawning", "mouth_openness.outside", 30, high=0.5),
        "yawning",
        "face",
        0.002,
        0.003,
    ),
)
_INPUT_COUNT = len(INPUT_FEATURES)
SYMPTOMS = list(dict.fromkeys(item.symptom for item in INPUT_FEATURES))
_SYMPTOM_INDICES = [SYMPTOMS.index(item.symptom) for item in INPUT_FEATURES]
_INPUT_CHANNELS = [item.feature.resolve_indicator().channel for item in INPUT_FEATURES]
_UNIQUE_CHANNELS = list(dict.fromkeys(_INPUT_CHANNELS))
# The graph's input columns: the current values, their rested baselines, and each channel's coverage.
FEATURES = (
    *(item.feature for item in INPUT_FEATURES),
    *(
        item.feature.model_copy(update={"name": f"rested_{item.feature.name}", "baseline": True})
        for item in INPUT_FEATURES
    ),
    *(create_feature(f"{channel}.coverage") for channel in _UNIQUE_CHANNELS),
)

TIME_CONSTANTS_S = (90, 600)
_MAX_LOG_ODDS = 7.0  # An asymptote, so that the estimate never saturates.

# There is one moving average for each time constant and input feature. The state holds each average's
# coverage-weighted sum, and then each average's total weight.
_INPUT_INDICES = np.tile(range(_INPUT_COUNT), len(TIME_CONSTANTS_S))
AVERAGE_COUNT = len(_INPUT_INDICES)
STATE_SIZE = 2 * AVERAGE_COUNT
_COVERAGE_COLUMNS = [2 * _INPUT_COUNT + _UNIQUE_CHANNELS.index(_INPUT_CHANNELS[i]) for i in _INPUT_INDICES]
_STATE_DECAY = np.tile(np.repeat(np.exp(-STEP_S / np.array(TIME_CONSTANTS_S)), _INPUT_COUNT), 2)
# The regressors are the logarithm of each average, and then the logarithm of each average's baseline.
REGRESSOR_INPUTS = INPUT_FEATURES * (2 * len(TIME_CONSTANTS_S))
_LOG_OFFSETS = np.array([item.log_offset for item in REGRESSOR_INPUTS])
_TYPICAL_REGRESSORS = np.log(np.array([item.typical_value for item in REGRESSOR_INPUTS]) + _LOG_OFFSETS)


class RegressionParameters(TypedDict):
    """The fitted parameters, in unconstrained form."""

    log_slope: FloatArray  # (time constants, symptoms)
    rested_fraction_logit: FloatArray  # (averages): the fraction of the log baseline to subtract
    offset: FloatArray  # (regressors)
    log_gain: FloatArray  # (regressors): the factor that an observed regressor applies to the score
    log_half_confidence_steps: FloatArray  # (averages): the total weight at which an average counts by half
    bias: FloatArray  # A scalar.


def update_moving_averages(features: Value, state: Value) -> Value:
    """Decay `state` by one step and add the `features` that are not missing, weighted by their coverage."""
    coverage = features[:, _COVERAGE_COLUMNS]
    weighted_values = features[:, _INPUT_INDICES] * coverage
    is_missing = tensor_ops.isnan(weighted_values)
    return state * _STATE_DECAY + tensor_ops.concatenate_columns(
        tensor_ops.where(is_missing, 0.0, weighted_values), tensor_ops.where(is_missing, 0.0, coverage)
    )


def compute_regressors(features: Value, state: Value) -> tuple[Value, Value]:
    """Return the regressors (NaN where unobserved) and the total weight of each average in `state`."""
    sums, weights = state[:, :AVERAGE_COUNT], state[:, AVERAGE_COUNT:]
    means = tensor_ops.concatenate_columns(sums / weights, features[:, _INPUT_COUNT + _INPUT_INDICES])
    return tensor_ops.log(means + _LOG_OFFSETS), weights


def compute_probabilities(parameters: RegressionParameters, regressors: Value, weights: Value) -> Value:
    """Return the (alert, drowsy) probabilities for the `regressors` and `weights` of `compute_regressors`."""
    average_slopes = anp.ravel(anp.exp(parameters["log_slope"])[:, _SYMPTOM_INDICES])
    baseline_slopes = -average_slopes * tensor_ops.sigmoid(parameters["rested_fraction_logit"])
    slopes = anp.concatenate([average_slopes, baseline_slopes])
    confidence = weights / (weights + anp.exp(parameters["log_half_confidence_steps"]))
    is_missing = tensor_ops.isnan(regressors)
    confidence = tensor_ops.where(is_missing, 0.0, tensor_ops.concatenate_columns(confidence, confidence))
    weighted_regressors = confidence * tensor_ops.where(is_missing, 0.0, regressors)
    terms = tensor_ops.concatenate_columns(weighted_regressors, confidence)
    score = terms @ anp.concatenate([slopes, parameters["offset"] - slopes * _TYPICAL_REGRESSORS])[:, None]
    # The features are correlated, so each one that is present scales down the others.
    score = score * tensor_ops.exp(confidence @ parameters["log_gain"][:, None]) + parameters["bias"]
    return tensor_ops.softmax(tensor_ops.softsign(score) * np.array([0, _MAX_LOG_ODDS]))
