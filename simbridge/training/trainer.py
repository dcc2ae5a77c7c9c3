"""Train any of the five models on a set of drives and export them."""

import functools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from simbridge.core.errors import InputError, format_suggestion
from simbridge.monitor.indicators import Feature
from simbridge.monitor.onnx_model import Model, parse_model
from simbridge.training.datasets.dataset import Dataset, DriveSource
from simbridge.training.datasets.feature_extraction import extract_dataset
from simbridge.training.models import (
    adaptive_regression,
    adaptive_trainer,
    evidence_trainer,
    fatigue_dbn_trainer,
    ffnn_trainer,
    propensity_dbn_trainer,
)
from simbridge.training.models.ffnn_indicator_tuning import GRID_FEATURES
from simbridge.training.onnx_export import FittedModel, export_model


class _Trainer(NamedTuple):
    features: Sequence[Feature]
    fit_model: Callable[[Dataset, int], FittedModel]  # Takes the dataset and a seed.


_FIXED_FEATURE_TRAINERS = {
    "adaptive": _Trainer(adaptive_regression.FEATURES, adaptive_trainer.fit_model),
    "evidence": _Trainer(evidence_trainer.FEATURES, evidence_trainer.fit_model),
    "fatigue-dbn": _Trainer(fatigue_dbn_trainer.FEATURES, fatigue_dbn_trainer.fit_model),
    "propensity-dbn": _Trainer(propensity_dbn_trainer.FEATURES, propensity_dbn_trainer.fit_model),
}
TRAINABLE_MODELS = ("ffnn", *_FIXED_FEATURE_TRAINERS)  # The features of `ffnn` are tuned on the data.
_MAX_TUNING_DRIVES = 200

logger = logging.getLogger("simbridge")


@dataclass(frozen=True)
class TrainedModel:
    """An exported model, with sentences about its fitted values for the model card."""

    model: Model
    fit_notes: tuple[str, ...]


def validate_model_names(names: Sequence[str]) -> None:
    """Raise InputError unless all `names` are in `TRAINABLE_MODELS`."""
    for name in names:
        if name not in TRAINABLE_MODELS:
            raise InputError(f"cannot train '{name}'; {format_suggestion(name, TRAINABLE_MODELS)}")


def tune_ffnn_features(sources: Sequence[DriveSource], seed: int, worker_count: int) -> list[Feature]:
    """Return the candidate features of `ffnn`, tuned on an evenly spaced sample of `sources`."""
    logger.info("Tuning the indicators of ffnn")
    stride = -(-len(sources) // _MAX_TUNING_DRIVES)
    dataset = extract_dataset(sources[::stride], GRID_FEATURES, worker_count=worker_count)
    return ffnn_trainer.tune_features(dataset, seed)


def train_models(
    names: Sequence[str],
    sources: Sequence[DriveSource],
    trained_on: str,
    seed: int = 0,
    worker_count: int = 1,
) -> list[TrainedModel]:
    """Train and export models, which share one feature extraction pass.

    A model for which the drives lack signals or labels is skipped with a warning.

    Args:
        names: Names from `TRAINABLE_MODELS`.
        sources: The training drives.
        trained_on: A one-line description of the drives, stored in each model's metadata.
        seed: Seeds the sampling and the initial parameters.
        worker_count: The maximum number of extraction processes. It does not affect the result.

    Raises:
        InputError: A name is unknown, or none of the models can be trained on the drives.
    """
    validate_model_names(names)
    trainers = dict(_FIXED_FEATURE_TRAINERS)
    with threadpool_limits(1):  # The rounding of a BLAS sum depends on the thread count.
        if "ffnn" in names:
            tuned_features = tune_ffnn_features(sources, seed, worker_count)
            fit_ffnn = functools.partial(ffnn_trainer.fit_model, tuned_features)
            trainers["ffnn"] = _Trainer(tuned_features, fit_ffnn)
        logger.info("Extracting features from the drives")
        features = [feature for name in names for feature in trainers[name].features]
        dataset = extract_dataset(sources, features, worker_count=worker_count)
        fingerprints = sorted({fingerprint for source in sources for fingerprint in source.fingerprints})
        trained_models, errors = [], {}
        for name in names:
            logger.info(f"Fitting {name}")
            try:
                fitted_model = trainers[name].fit_model(dataset, seed)
            except InputError as error:
                errors[name] = error
                continue
            model = parse_model(export_model(fitted_model, trained_on, fingerprints), name, name)
            trained_models.append(TrainedModel(model, fitted_model.fit_notes))
    if not trained_models:
        raise errors[names[0]]
    for name, fit_error in errors.items():
        logger.warning(f"Skipped {name}: {fit_error}")
    return trained_models
