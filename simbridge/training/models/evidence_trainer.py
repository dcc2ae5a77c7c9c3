"""Train `evidence` (Sun et al. 2015): a face and a vehicle fuzzy network, fused by Dempster's rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from simbridge.core.errors import InputError
from simbridge.core.signals import DROWSY_FROM_KSS
from simbridge.monitor.indicators import create_feature
from simbridge.training import tensor_ops
from simbridge.training.array_types import FloatArray, IntArray
from simbridge.training.datasets.dataset import Dataset
from simbridge.training.evaluation.classification import compute_auc
from simbridge.training.models import dempster_shafer
from simbridge.training.models.dempster_shafer import CLASS_COUNT, MASS_COUNT, VACUOUS_MASSES
from simbridge.training.models.takagi_sugeno_network import TakagiSugenoNetwork, fit_takagi_sugeno
from simbridge.training.onnx_export import FittedModel
from simbridge.training.onnx_tracer import Value

FACE_FEATURES = (
    create_feature("eyes_closed", name="BF"),
    create_feature("closure_s.outside", name="ECD", window_s=60, parameters={"high": 2}),
    create_feature("eye_openness.mean", name="MEOL", window_s=60),
    create_feature("mouth_openness.outside", name="YF", window_s=60, parameters={"high": 0.5}),
)
VEHICLE_FEATURES = (
    create_feature(
        "steering_rate_dps.inside", name="PNS", window_s=10, parameters={"low": -0.1, "high": 0.1}
    ),
    create_feature("std_sw", name="SDSA", window_s=10),
    create_feature("lanex", name="FALD", window_s=60, parameters={"low": -0.5, "high": 0.5}),
    create_feature("speed_mps.sd", name="SDVS", window_s=10, supporting=True),
)
FEATURES = FACE_FEATURES + VEHICLE_FEATURES
PERIOD_S = 10
_CLASSES = ("non_fatigue", "moderate_fatigue", "severe_fatigue")
_CLASS_BOUNDARIES_KSS = (5.5, DROWSY_FROM_KSS)  # The classes are KSS 1 to 5, 6 and 7, and 8 and 9.
_SIGNIFICANCE_LEVEL = 0.05
_SCREENING_SAMPLE_COUNT = 1200  # The size of the paper's data set.
# Candidate discount factors for the previous fusion result. A factor of 1 would latch the decision.
_DISCOUNT_FACTORS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.98)
_CLASSES_TO_MASSES = np.eye(CLASS_COUNT, MASS_COUNT)


@dataclass(frozen=True)
class ScreeningResult:
    """The statistical tests of one feature.

    Attributes:
        column_index: The feature's index in `FEATURES`.
        log_offset: A feature that fails the normality test is used as log(value + `log_offset`). Else None.
        correlation: Pearson's correlation with the fatigue class.
        is_significant: True if that correlation is significant.
    """

    column_index: int
    log_offset: float | None
    correlation: float
    is_significant: bool


@dataclass(frozen=True)
class EvidenceSource:
    """A fuzzy network with the features that are its inputs."""

    inputs: Sequence[ScreeningResult]
    network: TakagiSugenoNetwork

    def compute_masses(self, features: Value) -> Value:
        """Return the dynamic BPA of Equation 2, discounted by the fraction of `features` that is missing."""
        inputs, input_count = _transform_inputs(features, self.inputs), len(self.inputs)
        missing_count = tensor_ops.sum_rows(tensor_ops.to_float(tensor_ops.isnan(inputs)), input_count)
        reliability = 1 - missing_count / input_count
        return dempster_shafer.apply_discount(self.network(inputs) @ _CLASSES_TO_MASSES, reliability)


def fit_model(dataset: Dataset, seed: int, select_features: bool = True) -> FittedModel:
    """Fit both fuzzy networks, and choose the discount factor with the highest training AUC.

    Args:
        dataset: Holds `FEATURES`.
        seed: Seeds the sampling and the particle swarms.
        select_features: Drop the features that have no significant correlation with fatigue.

    Raises:
        InputError: The dataset lacks alert or drowsy samples, or no feature is selected.
    """
    dataset.require_both_classes()
    dataset = dataset.resample_steps(PERIOD_S)
    values, labels = get_labelled_samples(dataset)
    results = screen_features(values, labels, seed)
    sources = [
        fit_source(inputs, values, labels, seed)
        for group in (results[: len(FACE_FEATURES)], results[len(FACE_FEATURES) :])
        if (inputs := [result for result in group if result.is_significant or not select_features])
    ]
    if not sources:
        raise InputError("none of the model's eight features correlates with fatigue in the training drives")

    def compute_training_auc(discount_factor: float) -> float:
        model = _build_model(sources, discount_factor)
        p_drowsy = model.predict_sequence(dataset.stack_features(FEATURES)) @ [0, 0.5, 1]
        return compute_auc(p_drowsy, dataset.drowsy_labels)

    discount_factor = max(_DISCOUNT_FACTORS, key=compute_training_auc)
    used_columns = {result.column_index for source in sources for result in source.inputs}
    correlations = (
        f"{feature.name} {result.correlation:+.2f}"
        + ("" if result.column_index in used_columns else " (dropped)")
        for feature, result in zip(FEATURES, results, strict=True)
    )
    return replace(
        _build_model(sources, discount_factor),
        features=[
            feature if index in used_columns else feature.model_copy(update={"supporting": True})
            for index, feature in enumerate(FEATURES)
        ],
        fit_notes=(
            f"Correlation with fatigue: {', '.join(correlations)}.",
            f"Rules: {' and '.join(str(len(source.network.consequents)) for source in sources)}.",
            f"Discount factor of the previous result: {discount_factor}.",
        ),
    )


def get_labelled_samples(dataset: Dataset) -> tuple[FloatArray, IntArray]:
    """Return the values of `FEATURES` and the fatigue class (0 to 2) for each rated step of `dataset`."""
    is_labelled = ~np.isnan(dataset.kss)
    labels = np.digitize(dataset.kss[is_labelled], _CLASS_BOUNDARIES_KSS)
    return dataset.stack_features(FEATURES)[is_labelled], labels


def screen_features(values: FloatArray, labels: IntArray, seed: int) -> list[ScreeningResult]:
    """Test each column of `values` against `labels`, on a subsample drawn with `seed` (Section 4.4)."""
    rows = np.random.default_rng(seed).permutation(len(labels))[:_SCREENING_SAMPLE_COUNT]
    return [_screen_feature(index, values[rows, index], labels[rows]) for index in range(len(FEATURES))]


def fit_source(
    inputs: Sequence[ScreeningResult], values: FloatArray, labels: IntArray, seed: int
) -> EvidenceSource:
    """Fit a fuzzy network to `labels`, on the rows of `values` that have at least one of its `inputs`."""
    input_values = _transform_inputs(values, inputs)
    is_observed = ~np.isnan(input_values).all(axis=1)
    network = fit_takagi_sugeno(input_values[is_observed], labels[is_observed], CLASS_COUNT, seed)
    return EvidenceSource(inputs, network)


def _screen_feature(column_index: int, values: FloatArray, labels: IntArray) -> ScreeningResult:
    """Run a Kolmogorov-Smirnov test of normality, and then Pearson's test against the fatigue class."""
    values, labels = values[~np.isnan(values)], labels[~np.isnan(values)]
    if len(values) < 3 or np.ptp(values) == 0 or np.ptp(labels) == 0:
        return ScreeningResult(column_index, None, 0.0, False)
    is_normal = stats.kstest(stats.zscore(values), "norm").pvalue > _SIGNIFICANCE_LEVEL
    log_offset = None if is_normal else 0.2 * float(np.abs(values).mean())
    if log_offset is not None:
        values = np.log(np.maximum(values, 0) + log_offset)
    pearson = stats.pearsonr(values, labels)
    return ScreeningResult(column_index, log_offset, pearson.statistic, pearson.pvalue < _SIGNIFICANCE_LEVEL)


def _transform_inputs(features: Value, inputs: Sequence[ScreeningResult]) -> Value:
    """Select the columns of `inputs`, and take the logarithm of those that have a `log_offset`."""
    values = features[:, [result.column_index for result in inputs]]
    log_offsets = np.array([result.log_offset or 1 for result in inputs])
    logarithms = tensor_ops.log(tensor_ops.where(values < 0.0, 0.0, values) + log_offsets)
    is_logarithmic = np.array([result.log_offset is not None for result in inputs], float)
    return logarithms * is_logarithmic + values * (1 - is_logarithmic)


def _build_model(sources: Sequence[EvidenceSource], discount_factor: float) -> FittedModel:
    """Fuse `sources` with the previous result. The state holds the class masses, and then the decision."""
    discount_matrix = discount_factor * (_CLASSES_TO_MASSES - VACUOUS_MASSES)

    def compute_step(features: Value, state: Value) -> dict[str, Value]:
        masses = [source.compute_masses(features) for source in sources]
        current_masses = dempster_shafer.combine_masses(*masses) if len(masses) == 2 else masses[0]
        previous_masses = state[:, :CLASS_COUNT] @ discount_matrix + VACUOUS_MASSES
        fused_masses = dempster_shafer.combine_masses(current_masses, previous_masses)
        decision = dempster_shafer.select_class(fused_masses, state[:, CLASS_COUNT:])
        next_state = tensor_ops.concatenate_columns(fused_masses[:, :CLASS_COUNT], decision)
        return {
            "probabilities": dempster_shafer.compute_pignistic_probabilities(fused_masses),
            "decision": decision,
            "next_state": next_state,
        }

    return FittedModel(compute_step, FEATURES, CLASS_COUNT + 1, PERIOD_S, classes=_CLASSES)
