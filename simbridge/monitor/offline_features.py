"""Compute features over a whole recorded drive, for training and for a driver's rested baseline."""

from collections.abc import Sequence

import polars as pl

from simbridge.monitor.context import Context
from simbridge.monitor.indicators import Feature
from simbridge.monitor.model_set import ModelSet
from simbridge.monitor.onnx_model import Model
from simbridge.monitor.streaming import Monitor


def compute_feature_table(
    features: Sequence[Feature], signals: pl.DataFrame, context: Context, models: Sequence[Model] = ()
) -> pl.DataFrame:
    """Compute features over a recorded drive, exactly as a model would receive them.

    Args:
        features: The features to compute.
        signals: A run's signals table, with one row per 30 Hz tick.
        context: The drive's context.
        models: Models to run as comparison models.

    Returns:
        One row per second: `time_s`, a column for each feature, then the outputs of `models`.
    """
    monitor = Monitor(ModelSet(comparison=tuple(models)), context=context, indicators=features, record=True)
    monitor.feed_ticks(signals)
    return monitor.take_estimates()


def compute_baseline_means(
    features: Sequence[Feature], signals: pl.DataFrame, context: Context
) -> dict[str, float]:
    """Compute `Context.baseline` from a rested drive.

    Args:
        features: Only those with `baseline` set are used.
        signals: The rested drive's signals table, with one row per 30 Hz tick.
        context: The rested drive's context.

    Returns:
        The mean of each feature over the drive, by `Feature.key`. A feature with no value is omitted.
    """
    baseline_features = {feature.key: feature for feature in features if feature.baseline}
    measured_features = [
        feature.model_copy(update={"name": key, "baseline": False, "lag_s": 0})
        for key, feature in baseline_features.items()
    ]
    means = compute_feature_table(measured_features, signals, context).drop("time_s").mean()
    return {column.name: column[0] for column in means if column[0] is not None}
