"""Read a run or a log as 30 Hz signals, with its sleepiness labels as one `kss` column."""

from pathlib import Path
from typing import NamedTuple

import polars as pl

from simbridge.core.config import validate_config
from simbridge.core.events import create_events_frame
from simbridge.core.signals import KSS_BY_LABEL, RATING_PERIOD_S
from simbridge.monitor.context import Context
from simbridge.monitor.model_set import ModelSet
from simbridge.monitor.streaming import Monitor
from simbridge.recording.monitor_source import iter_log_chunks
from simbridge.recording.run_directory import load


class LabelledRun(NamedTuple):
    """30 Hz signals with a `kss` column, which is null where unlabelled, and the monitor's context."""

    signals: pl.DataFrame
    context: Context


def read_labelled_run(
    path: Path, mapping_path: Path | None = None, default_context: Context | None = None
) -> LabelledRun:
    """Read a run directory, or a log file resampled to 30 Hz.

    Args:
        path: The run directory or log file.
        mapping_path: A log's column mapping file, if its columns have other names.
        default_context: Supplies the context fields that a log does not contain.
    """
    if path.is_file():
        from simbridge.log_import import read_log

        log, resampler = read_log(path, mapping_path), Monitor(ModelSet(), record=True, indicators=())
        signals = pl.concat(chunk.signals for chunk in iter_log_chunks(resampler, log.samples))
        events, context = create_events_frame([]), dict(default_context or Context()) | log.context
    else:
        run = load(path)
        signals, events, context = run.signals, run.events, run.info.get("context", {})
    return LabelledRun(_add_kss_column(signals, events), validate_config(Context, context, path))


def _add_kss_column(signals: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Take `kss` from the `label` column, else from the `kss` column, else from `kss_rating` events."""
    if "label" in signals.columns:
        return signals.with_columns(kss=pl.col("label").replace_strict(KSS_BY_LABEL, default=None))
    if "kss" in signals.columns and signals["kss"].count():
        return signals
    ratings = events.filter(kind="kss_rating").select("time_s", kss="value").drop_nulls()
    unlabelled = signals.drop("kss", strict=False)
    return unlabelled.join_asof(ratings, on="time_s", strategy="forward", tolerance=RATING_PERIOD_S)
