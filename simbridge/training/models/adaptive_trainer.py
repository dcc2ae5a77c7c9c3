"""Train `adaptive`, the default drowsiness model."""

import numpy as np
from scipy.special import ndtr

from simbridge.core.errors import InputError
from simbridge.core.signals import AWAKE_BELOW_KSS, DROWSY_FROM_KSS
from simbridge.training.array_types import FloatArray
from simbridge.training.datasets.dataset import STEP_S, Dataset
from simbridge.training.models.adaptive_regression import (
    AVERAGE_COUNT,
    FEATURES,
    REGRESSOR_INPUTS,
    STATE_SIZE,
    SYMPTOMS,
    RegressionParameters,
    compute_probabilities,
    compute_regressors,
    update_moving_averages,
)
from simbridge.training.onnx_export import FittedModel
from simbridge.training.onnx_tracer import Value
from simbridge.training.optimizer import (
    compute_cross_entropy,
    compute_squared_distance,
    minimize_loss,
)

_BOUNDARY_KSS = (AWAKE_BELOW_KSS + DROWSY_FROM_KSS) / 2
_RATING_NOISE_KSS = 0.5
_MAX_SAMPLES = 80_000  # Consecutive steps are highly correlated, so subsampling loses little.
_INITIAL_PARAMETERS: RegressionParameters = {
    "log_slope": np.log([[0.05] * len(SYMPTOMS), [0.2] * len(SYMPTOMS)]),
    "rested_fraction_logit": np.zeros(AVERAGE_COUNT),
    "offset": np.zeros(len(REGRESSOR_INPUTS)),
    "log_gain": np.zeros(len(REGRESSOR_INPUTS)),
    "log_half_confidence_steps": np.full(AVERAGE_COUNT, np.log(4.0)),
    "bias": np.array(-0.1),
}


def fit_model(dataset: Dataset, seed: int) -> FittedModel:
    """Fit the regression to the probability that KSS is above 7. `seed` draws the samples of `dataset`.

    Raises:
        InputError: The dataset lacks one of the two classes, or all of the model's signals.
    """
    dataset.require_both_classes()
    feature_values = dataset.stack_features(FEATURES)
    states: list[FloatArray] = [np.zeros((len(dataset.driver_indices), STATE_SIZE))]
    for step_values in feature_values:
        states.append(update_moving_averages(step_values, states[-1]))
    rng = np.random.default_rng(seed)
    is_sampled = ~np.isnan(dataset.kss)
    is_sampled &= rng.random(is_sampled.shape) * is_sampled.sum() < _MAX_SAMPLES
    with np.errstate(invalid="ignore"):
        regressors, weights = compute_regressors(feature_values[is_sampled], np.array(states[1:])[is_sampled])
    regressors = _apply_sensor_dropout(regressors, rng)
    targets = ndtr((dataset.kss[is_sampled, None] - _BOUNDARY_KSS) / _RATING_NOISE_KSS)
    sample_weights = (~np.isnan(regressors[:, :AVERAGE_COUNT]).all(axis=1, keepdims=True)).astype(float)
    if not sample_weights.any():
        raise InputError("the training drives have no eye, lane position, heading or steering signal")

    # The fewer the drivers, the closer the parameters stay to their initial values.
    regularization = 1e-4 * (600 / len(np.unique(dataset.driver_indices)))

    def compute_loss(parameters: RegressionParameters) -> float:
        penalty = compute_squared_distance(parameters, _INITIAL_PARAMETERS)
        p_drowsy = compute_probabilities(parameters, regressors, weights)[:, 1:]
        return compute_cross_entropy(p_drowsy, targets, sample_weights) + penalty * regularization

    return _build_model(minimize_loss(compute_loss, _INITIAL_PARAMETERS, max_iterations=150))


def _apply_sensor_dropout(regressors: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Keep a single sensor in half of the samples, so that the model is also calibrated on each alone."""
    column_sensors = np.array([item.sensor for item in REGRESSOR_INPUTS])
    kept_sensors = rng.choice(
        ["all", "face", "lane", "wheel"], (len(regressors), 1), p=[0.5, 0.25, 0.15, 0.1]
    )
    return np.where((kept_sensors == "all") | (kept_sensors == column_sensors), regressors, np.nan)


def _build_model(parameters: RegressionParameters) -> FittedModel:
    def compute_step(features: Value, state: Value) -> dict[str, Value]:
        next_state = update_moving_averages(features, state)
        probabilities = compute_probabilities(parameters, *compute_regressors(features, next_state))
        return {"probabilities": probabilities, "next_state": next_state}

    slopes = np.exp(parameters["log_slope"]).sum(axis=0)
    listing = ", ".join(f"{symptom} {slope:.2f}" for symptom, slope in zip(SYMPTOMS, slopes, strict=True))
    fit_notes = (f"Weight of each symptom's logarithm: {listing}.",)
    return FittedModel(compute_step, FEATURES, STATE_SIZE, STEP_S, fit_notes=fit_notes)
