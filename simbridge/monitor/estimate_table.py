"""The estimates table of one run: one row per second, with the indicators and the models' outputs."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from simbridge.monitor.feature_extractor import HISTORY_MARGIN_S, FeatureExtractor
from simbridge.monitor.indicators import Feature
from simbridge.monitor.inference import ModelRunner
from simbridge.monitor.rolling_statistics import compute_features

type EstimateRow = dict[str, float | str | None]


class EstimateTable:
    """Buffers the estimates table of a single run. The row at `time_s` uses the signals before that time.

    Args:
        features: The indicator columns.
        extractor: A single-run extractor that covers `features`.
        runners: The models, whose outputs follow the indicator columns.
        vehicle_group_names: The text for each value of the `vehicle_group` indicator.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        extractor: FeatureExtractor,
        runners: Sequence[ModelRunner],
        vehicle_group_names: Sequence[str],
    ) -> None:
        self._vehicle_group_names = pl.Series("vehicle_group", vehicle_group_names)
        self._feature_names = [feature.name for feature in features]
        self._specs, self._ring_buffers = extractor.compile_specs(features), extractor.ring_buffers
        self._feature_blocks: list[NDArray[np.float32]] = []
        self._buffered_until_s = self._drained_until_s = 0
        self._outputs_by_runner = {runner: [runner.outputs.tobytes()] for runner in runners}

    def append_outputs(self, runner: ModelRunner) -> None:
        """Store the outputs of `runner`. Call this after each of its inferences."""
        self._outputs_by_runner[runner].append(runner.outputs.tobytes())

    def buffer_features_if_due(self, second: int) -> None:
        """Compute the indicators up to `second` before the ring buffers overwrite their inputs."""
        if second - self._buffered_until_s >= HISTORY_MARGIN_S // 2:
            self._buffer_features(second)

    def _buffer_features(self, second: int) -> None:
        block = np.empty((1, second - self._buffered_until_s, len(self._feature_names)), np.float32)
        compute_features(self._specs, self._ring_buffers, second, block)
        self._feature_blocks.append(block[0])
        self._buffered_until_s = second

    def get_latest_row(self, second: int) -> EstimateRow:
        """Return the row of `second`, the last completed second, with None for missing values."""
        features = np.empty((1, 1, len(self._feature_names)), np.float32)
        compute_features(self._specs, self._ring_buffers, second, features)
        values = dict(zip(self._feature_names, features[0, 0].tolist(), strict=True))
        for runner in self._outputs_by_runner:
            values |= zip(runner.output_names, runner.outputs[0].tolist(), strict=True)
        row: EstimateRow = {name: None if math.isnan(value) else value for name, value in values.items()}
        if row.get("vehicle_group") is not None:
            row["vehicle_group"] = self._vehicle_group_names[int(values["vehicle_group"])]
        return {"time_s": float(second), **row}

    def drain_rows(self, second: int) -> pl.DataFrame:
        """Return and discard the rows since the previous call, up to and including `second`."""
        self._buffer_features(second)
        seconds = np.arange(self._drained_until_s + 1, second + 1)
        names, blocks = list(self._feature_names), [np.concatenate(self._feature_blocks)]
        for runner, outputs in self._outputs_by_runner.items():
            # The last inference may be missing if the drive was interrupted or the model failed.
            nan_row = np.full_like(runner.outputs, np.nan).tobytes()
            rows = np.frombuffer(b"".join([*outputs, nan_row]), np.float32).reshape(len(outputs) + 1, -1)
            blocks.append(rows[seconds // runner.period_s - self._drained_until_s // runner.period_s])
            names += runner.output_names
            del outputs[:-1]
        self._feature_blocks, self._drained_until_s = [], second
        values = np.hstack(blocks).T.copy()
        columns = {
            name: pl.Series(name, column, nan_to_null=True)
            for name, column in zip(names, values, strict=True)
        }
        if "vehicle_group" in columns:
            group_indices = columns["vehicle_group"].cast(pl.UInt32)
            columns["vehicle_group"] = self._vehicle_group_names.gather(group_indices)
        return pl.DataFrame([pl.Series("time_s", seconds, pl.Float64), *columns.values()])
