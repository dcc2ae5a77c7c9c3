"""Train `ffnn` (Daza et al. 2014): a fallback cascade of neural networks over lagged, tuned indicators."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simbridge.core.errors import InputError
from simbridge.monitor.channels import CHANNEL_SOURCE_SIGNALS
from simbridge.monitor.indicators import Feature, create_feature
from simbridge.training import tensor_ops
from simbridge.training.datasets.dataset import Dataset
from simbridge.training.evaluation.classification import compute_balanced_accuracy, compute_balanced_weights
from simbridge.training.models.feed_forward_network import FeedForwardNetwork, fit_feed_forward
from simbridge.training.models.ffnn_indicator_tuning import SEARCH_SPACES, WINDOW_S, tune_indicator
from simbridge.training.onnx_export import FittedModel
from simbridge.training.onnx_tracer import Value

_LAGS_S = (0, 1, 2, 3)
_DRIVING_INDICATORS = ("mse_lp_opti", "lanex_opti", "tlc_below_opti", "mse_he_opti")
TABLE_6_COMBINATIONS = (
    *itertools.product(("perclos_opti", "tlc_avg"), _DRIVING_INDICATORS),
    ("perclos_opti", "lanex_opti", "mse_lp_opti"),
)
_SINGLE_SIGNAL_FALLBACKS = (("perclos_opti",), ("mse_he_opti",), ("rswm_opti",))
_MAX_SAMPLES = 8000


@dataclass(frozen=True)
class IndicatorClassifier:
    """A network over one combination of indicators. Calling it maps values of `features` to P(drowsy).

    Attributes:
        balanced_accuracy: On the validation drivers, or on the training drivers if the former lack a class.
    """

    indicators: tuple[str, ...]
    features: list[Feature]
    network: FeedForwardNetwork
    balanced_accuracy: float

    @property
    def required_signals(self) -> set[str]:
        channels = (feature.resolve_indicator().channel for feature in self.features)
        return {CHANNEL_SOURCE_SIGNALS.get(channel, channel) for channel in channels}

    def __call__(self, values: Value) -> Value:
        return self.network(_compute_signed_sqrt(values))


def tune_features(dataset: Dataset, seed: int) -> list[Feature]:
    """Return every candidate indicator at every lag, tuned with `seed` on a `dataset` of `GRID_FEATURES`."""
    tuned_indicators = [tune_indicator(space, dataset, seed) for space in SEARCH_SPACES]
    return create_lagged_features([create_feature("tlc_avg"), *tuned_indicators])


def create_lagged_features(indicators: Sequence[Feature]) -> list[Feature]:
    """Return a copy of each of `indicators` at each lag, named "<name>_<lag_s>"."""
    return [
        feature.model_copy(update={"name": f"{feature.name}_{lag_s}", "lag_s": lag_s})
        for feature in indicators
        for lag_s in _LAGS_S
    ]


def fit_model(features: Sequence[Feature], dataset: Dataset, seed: int) -> FittedModel:
    """Fit a classifier for each indicator combination, and order the reachable ones into a cascade.

    Args:
        features: The result of `tune_features`.
        dataset: Holds `features`.
        seed: Seeds the sampling, the validation split and the initial weights.

    Raises:
        InputError: The dataset lacks one of the two classes, or all of the model's signals.
    """
    dataset.require_both_classes()
    classifiers = (
        fit_classifier(indicators, features, dataset, seed)
        for indicators in (*TABLE_6_COMBINATIONS, *_SINGLE_SIGNAL_FALLBACKS)
    )
    cascade: list[IndicatorClassifier] = []
    for candidate in sorted(filter(None, classifiers), key=_get_priority):
        # A candidate is unreachable if an earlier classifier needs only a subset of its signals.
        if not any(earlier.required_signals <= candidate.required_signals for earlier in cascade):
            cascade.append(candidate)
    if not cascade:
        raise InputError("the training drives have no eye, lane position, heading or steering signal")
    return _build_model(cascade)


def fit_classifier(
    indicators: tuple[str, ...], candidate_features: Sequence[Feature], dataset: Dataset, seed: int
) -> IndicatorClassifier | None:
    """Fit a network to the lagged `candidate_features` of `indicators`, with a validation split by driver.

    Returns None unless `dataset` has complete training samples of both classes.
    """
    features = [
        feature
        for name in indicators
        for feature in candidate_features
        if feature.name == f"{name}_{feature.lag_s}"
    ]
    dataset = dataset.resample_steps(WINDOW_S)
    values, labels = dataset.stack_features(features), dataset.drowsy_labels
    is_sampled = ~np.isnan(labels) & ~np.isnan(values).any(axis=-1)
    is_sampled &= np.random.default_rng(seed).random(is_sampled.shape) * is_sampled.sum() < _MAX_SAMPLES
    is_validation = np.broadcast_to(dataset.sample_validation_mask(seed), is_sampled.shape)[is_sampled]
    inputs, labels = _compute_signed_sqrt(values[is_sampled]), labels[is_sampled]
    driver_indices = dataset.driver_indices_by_step[is_sampled]
    if len(np.unique(labels[~is_validation])) < 2:
        return None
    sample_weights = compute_balanced_weights(labels, driver_indices)
    network = fit_feed_forward(inputs, labels[:, None], sample_weights, is_validation, seed)
    is_scored = is_validation if len(np.unique(labels[is_validation])) == 2 else ~is_validation
    predictions = network(inputs[is_scored])[:, 0] > 0.5
    accuracy = compute_balanced_accuracy(predictions, labels[is_scored], driver_indices[is_scored])
    return IndicatorClassifier(indicators, features, network, accuracy)


def _compute_signed_sqrt(values: Value) -> Value:
    """Apply a smooth signed square root, which expands the range of fractions near zero."""
    return values / tensor_ops.sqrt(tensor_ops.sqrt(values * values + 1e-12))


def _get_priority(classifier: IndicatorClassifier) -> tuple[bool, float]:
    """Sort combinations of eye and driving signals first, as in the paper, and then by accuracy."""
    combines_eyes_and_driving = {"eye_openness"} < classifier.required_signals
    return not combines_eyes_and_driving, -classifier.balanced_accuracy


def _build_model(cascade: Sequence[IndicatorClassifier]) -> FittedModel:
    """Output the estimate of the first classifier in `cascade` that has no missing input, or else NaN."""
    features = list({feature.name: feature for stage in cascade for feature in stage.features}.values())

    def compute_step(values: Value) -> dict[str, Value]:
        estimates: list[Value] = []  # The cascade's result from each stage on, starting at the last stage.
        for classifier in reversed(cascade):
            inputs = values[:, [features.index(feature) for feature in classifier.features]]
            nan_if_incomplete = tensor_ops.sum_rows(inputs, len(classifier.features))
            estimate = classifier(tensor_ops.fill_nan(inputs, 0.0))
            fallback = estimates[-1] if estimates else nan_if_incomplete
            estimates.append(tensor_ops.where(tensor_ops.isnan(nan_if_incomplete), fallback, estimate))
        return {"probabilities": tensor_ops.concatenate_columns(1 - estimates[-1], estimates[-1])}

    parameters = (
        f"{feature.name.removesuffix('_0')} {feature.parameters}"
        for feature in features
        if feature.parameters and not feature.lag_s
    )
    stages = (f"{' + '.join(stage.indicators)} ({stage.balanced_accuracy:.2f})" for stage in cascade)
    fit_notes = (
        f"Parameters: {'; '.join(parameters)}.",
        f"Networks in order of use, with f: {'; '.join(stages)}.",
    )
    return FittedModel(compute_step, features, fit_notes=fit_notes)
