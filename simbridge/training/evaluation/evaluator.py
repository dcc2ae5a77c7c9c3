"""Evaluate models on held-out drivers, alongside two threshold rules for reference."""

import json
import logging
from collections.abc import Sequence

import numpy as np

from simbridge.core.errors import InputError, Parameter
from simbridge.monitor.indicators import create_feature
from simbridge.monitor.onnx_model import Model
from simbridge.monitor.plugins.loader import PluginSpec
from simbridge.scenario.monitor_config import AlertConfig
from simbridge.training.array_types import FloatArray
from simbridge.training.datasets.dataset import Dataset, DriveSource, concatenate_datasets, get_column_key
from simbridge.training.datasets.feature_extraction import extract_dataset
from simbridge.training.datasets.plugin_estimates import PluginEstimator, find_plugin_estimators
from simbridge.training.evaluation.bootstrap import MetricEstimate
from simbridge.training.evaluation.metrics import compute_drowsiness_metrics, compute_propensity_metrics
from simbridge.training.onnx_export import TRAINING_DRIVERS_KEY
from simbridge.training.trainer import train_models, validate_model_names

type Scores = dict[str, dict[str, MetricEstimate]]  # By model name, then by metric name.

_VEHICLE_GROUP = create_feature("vehicle_group")
# Each rule's feature and alert threshold. The PERCLOS threshold is the conventional one.
_THRESHOLD_RULES = {
    "PERCLOS over 15 %": (create_feature("eyes_closed"), 0.15),
    "30 min timer": (create_feature("time_on_task_h"), 0.5),
}
_EVALUATION_FEATURES = (_VEHICLE_GROUP, *(feature for feature, _ in _THRESHOLD_RULES.values()))

logger = logging.getLogger("simbridge")


def evaluate_models(
    models: Sequence[Model],
    sources: Sequence[DriveSource],
    worker_count: int = 1,
    plugins: Sequence[PluginSpec] = (),
) -> Scores:
    """Score all `models` on the same drives: those of `sources` whose drivers trained none of them.

    Args:
        models: Models with distinct names.
        sources: The labelled drives.
        worker_count: The maximum number of extraction processes.
        plugins: Their `p_drowsy` and `propensity` are scored too.

    Raises:
        InputError: Two models share a name, no held-out driver remains, or the drives lack the labels.
    """
    estimators = find_plugin_estimators(plugins)
    names = [*(model.name for model in models), *(each.name for each in estimators)]
    if len(set(names)) < len(names):
        raise InputError("two of the models have the same name; rename one file")
    fingerprints = {fingerprint for model in models for fingerprint in _read_training_fingerprints(model)}
    training_drivers = {source.driver for source in sources if fingerprints.intersection(source.fingerprints)}
    test_sources = [source for source in sources if source.driver not in training_drivers]
    if not test_sources:
        folds = Parameter("fold_count", option="--folds")
        raise InputError(
            t"the models were trained on all of these drivers; use others, or cross-validate with {folds}"
        )
    if skipped_count := len(sources) - len(test_sources):
        logger.warning(f"Skipped {skipped_count} drives by drivers that a model was trained on")
    dataset = extract_dataset(test_sources, _EVALUATION_FEATURES, models, worker_count, estimators)
    return _compute_scores(models, dataset, estimators)


def cross_validate(
    names: Sequence[str],
    sources: Sequence[DriveSource],
    fold_count: int,
    seed: int = 0,
    worker_count: int = 1,
) -> Scores:
    """Run k-fold cross-validation grouped by driver, and score the pooled held-out estimates.

    Args:
        names: The models to train, from `TRAINABLE_MODELS`.
        sources: The labelled drives.
        fold_count: The number of folds, at most the number of drivers.
        seed: Seeds the fold assignment and the training.
        worker_count: The maximum number of extraction processes.
    """
    validate_model_names(names)
    drivers = np.random.default_rng(seed).permutation(sorted({source.driver for source in sources}))
    if len(drivers) < fold_count:
        raise InputError(f"{fold_count} folds need at least {fold_count} drivers, got {len(drivers)}")
    test_datasets = []
    for test_drivers in map(set, np.array_split(drivers, fold_count)):
        training_sources = [source for source in sources if source.driver not in test_drivers]
        test_sources = [source for source in sources if source.driver in test_drivers]
        trained_models = train_models(names, training_sources, "the other folds", seed, worker_count)
        models = [trained.model for trained in trained_models]
        test_datasets.append(extract_dataset(test_sources, _EVALUATION_FEATURES, models, worker_count))
    return _compute_scores(models, concatenate_datasets(test_datasets))


def _compute_scores(
    models: Sequence[Model], dataset: Dataset, estimators: Sequence[PluginEstimator] = ()
) -> Scores:
    """Score `models`, `estimators` and the threshold rules, from their columns in `dataset`."""
    scores = {}
    roles_by_name: dict[str, str] = {model.name: model.contract.role for model in models}
    for name, role in (roles_by_name | {each.name: each.role for each in estimators}).items():
        estimates, is_drowsiness = dataset.columns[name], role == "drowsiness"
        if np.isnan(dataset.drowsy_labels if is_drowsiness else dataset.propensity).all():
            logger.warning(f"Cannot score {name}: the drives have no {role} labels")
        elif is_drowsiness:
            scores[name] = compute_drowsiness_metrics(estimates, dataset)
        else:
            vehicle_groups = dataset.columns[get_column_key(_VEHICLE_GROUP)]
            scores[name] = compute_propensity_metrics(estimates, vehicle_groups, dataset)
    if not scores:
        raise InputError("the drives have no labels for these models; expected kss, label or true_propensity")
    if any("f" in metrics for metrics in scores.values()):
        for name, (feature, threshold) in _THRESHOLD_RULES.items():
            estimates = _convert_to_estimate(dataset.columns[get_column_key(feature)] / threshold)
            scores[name] = compute_drowsiness_metrics(estimates, dataset, is_probability=False)
    return scores


def _convert_to_estimate(threshold_ratio: FloatArray) -> FloatArray:
    """Map `threshold_ratio` monotonically to 0..1, so that a ratio of 1 just exceeds `warn_at`."""
    warn_at = AlertConfig().warn_at
    odds = warn_at / (1 - warn_at) * (threshold_ratio.astype(float) + 1e-3) ** 2
    return odds / (1 + odds)


def _read_training_fingerprints(model: Model) -> list[str]:
    metadata = model.session.get_modelmeta().custom_metadata_map
    try:
        return [str(fingerprint) for fingerprint in json.loads(metadata.get(TRAINING_DRIVERS_KEY, "[]"))]
    except (ValueError, TypeError) as error:
        raise InputError(
            f"model {model.name}: the metadata entry '{TRAINING_DRIVERS_KEY}' is not a JSON list"
        ) from error
