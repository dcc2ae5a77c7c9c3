"""Build a dataset by running the monitor's feature extraction, and any models, over labelled drives."""

import contextlib
import functools
import sys
from collections.abc import Callable, Generator, Sequence

import numpy as np
import polars as pl
from rich.console import Console
from rich.progress import track

from simbridge.core.executors import map_in_workers
from simbridge.core.signals import TICKS_PER_S
from simbridge.monitor.indicators import Feature
from simbridge.monitor.offline_features import compute_baseline_means, compute_feature_table
from simbridge.monitor.onnx_model import ESTIMATE_NAME_BY_ROLE, Model, parse_model
from simbridge.training.array_types import FloatArray
from simbridge.training.datasets.dataset import (
    LABEL_COLUMNS,
    STEP_S,
    Dataset,
    DriveSource,
    concatenate_padded,
    get_column_key,
)
from simbridge.training.datasets.plugin_estimates import PluginEstimator

_MIN_DRIVES_PER_WORKER = 12  # With fewer, starting a worker costs more time than it saves.
_TICKS_PER_STEP = STEP_S * TICKS_PER_S


def extract_dataset(
    sources: Sequence[DriveSource],
    features: Sequence[Feature],
    models: Sequence[Model] = (),
    worker_count: int = 1,
    estimators: Sequence[PluginEstimator] = (),
) -> Dataset:
    """Load or simulate each drive and sample its features, estimates and labels.

    Args:
        sources: The drives, in the order of the dataset's drive axis.
        features: The features to compute. Duplicates are computed once.
        models: Each model's estimates become the column with the model's name.
        worker_count: The maximum number of processes. It does not affect the result.
        estimators: Plug-ins, whose estimates become columns like those of `models`.
    """
    features_by_key = {get_column_key(feature): feature for feature in features}
    extract_drive = functools.partial(
        _extract_drive,
        [feature.model_copy(update={"name": key}) for key, feature in features_by_key.items()],
        [(model.content, model.name) for model in models],
        estimators,
    )
    worker_count = min(worker_count, len(sources) // _MIN_DRIVES_PER_WORKER)
    with contextlib.closing(_map_sources(extract_drive, sources, worker_count)) as drive_arrays:
        progress = track(
            drive_arrays,
            "Extracting features",
            len(sources),
            console=Console(stderr=True),
            transient=True,
            disable=not sys.stderr.isatty(),
        )
        values = concatenate_padded(list(progress))
    *columns, kss, propensity = values.reshape(len(values), len(sources), -1).transpose(2, 0, 1)
    column_keys = [*features_by_key, *(model.name for model in models), *(each.name for each in estimators)]
    driver_indices = np.unique([source.driver for source in sources], return_inverse=True)[1]
    return Dataset(dict(zip(column_keys, columns, strict=True)), kss, propensity, driver_indices)


def _map_sources(
    function: Callable[[DriveSource], FloatArray], sources: Sequence[DriveSource], worker_count: int
) -> Generator[FloatArray]:
    """Yield `function(source)` for each of `sources`, in order."""
    yield function(sources[0])  # Fills the compile cache, so that the workers do not each compile.
    yield from map_in_workers(function, sources[1:], worker_count, chunk_size=4)


def _extract_drive(
    features: Sequence[Feature],
    model_files: Sequence[tuple[bytes, str]],
    estimators: Sequence[PluginEstimator],
    source: DriveSource,
) -> FloatArray:
    """Return one drive as (steps, features + estimates + labels). `model_files` holds (content, name)."""
    models = tuple(parse_model(content, name, name) for content, name in model_files)
    run = source.load_run()
    context = run.context
    all_features = [*features, *(feature for model in models for feature in model.contract.features)]
    if any(feature.baseline for feature in all_features) and (baseline_run := source.load_baseline_run()):
        baseline = compute_baseline_means(all_features, baseline_run.signals, baseline_run.context)
        context = context.model_copy(update={"baseline": baseline})
    table = compute_feature_table(features, run.signals, context, models).gather_every(STEP_S, STEP_S - 1)
    signals = run.signals.gather_every(_TICKS_PER_STEP, _TICKS_PER_STEP - 1)
    columns = [
        *(table[feature.name] for feature in features),
        *(table[f"{ESTIMATE_NAME_BY_ROLE[model.contract.role]}_{model.name}"] for model in models),
        *(
            each.compute_estimates(run.signals, context).gather_every(STEP_S, STEP_S - 1)
            for each in estimators
        ),
        *(signals.get_column(name, default=pl.Series(name, [None] * table.height)) for name in LABEL_COLUMNS),
    ]
    return np.column_stack([column.cast(pl.Float32).to_numpy() for column in columns])
