"""The streaming monitor: takes samples at any rate, and produces estimates and alerts."""

import logging
import math
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from simbridge.core.config import validate_config
from simbridge.core.errors import InputError, format_suggestion
from simbridge.core.events import Event, create_events_frame
from simbridge.core.signals import (
    MAX_DRIVE_DURATION_S,
    PASSTHROUGH_COLUMNS,
    SIGNAL_COUNT,
    SIGNAL_NAMES,
    SIGNAL_SPECS,
    TICKS_PER_S,
    Chunk,
    Signals,
    as_signal_records,
    create_signal_column,
    create_time_column,
)
from simbridge.jit.compiler import jit_kernel
from simbridge.jit.records import Array, RecordArray
from simbridge.monitor.context import Context
from simbridge.monitor.estimate_table import EstimateRow
from simbridge.monitor.indicators import Feature
from simbridge.monitor.model_set import ModelSelection, ModelSet, resolve_model_set
from simbridge.monitor.monitor_batch import MonitorBatch, create_standard_features
from simbridge.monitor.monitor_step import MonitorState, step_monitor
from simbridge.monitor.plugins.loader import PluginSource, load_plugins
from simbridge.monitor.resampler import create_resampler_state, resample_to_ticks
from simbridge.scenario.monitor_config import MonitorConfig

_INDEX_BY_SIGNAL = {name: index for index, name in enumerate(SIGNAL_NAMES)}
_TICK_BUFFER_LENGTH = 60 * TICKS_PER_S
_DISCARD_INTERVAL_TICKS = 600 * TICKS_PER_S  # Without `record`, the estimates are discarded this often.
_ROWS_PER_SLICE = 50_000
_NUMBER_TYPES = (float, int, np.number)

logger = logging.getLogger("simbridge")


class Monitor:
    """Monitors one driver. Times in its results are relative to the first sample.

    Args:
        model: A model's name or file, or one for each role, to use instead of the configured models.
        settings: A scenario's `[monitor]` table.
        context: A `Context`, or its fields.
        record: Keep the tables for `take`. Otherwise memory use is constant.
        indicators: The indicator columns of the estimates table, instead of the standard ones.
        plugins: Plug-ins whose alerts and estimates replace the built-in ones. Commands are only recorded.

    Attributes:
        tick: The number of 30 Hz ticks processed.
    """

    def __init__(
        self,
        model: ModelSelection | ModelSet = None,
        *,
        settings: MonitorConfig | Mapping[str, object] | None = None,
        context: Context | Mapping[str, object] | None = None,
        record: bool = False,
        indicators: Sequence[Feature] | None = None,
        plugins: Sequence[PluginSource] = (),
    ) -> None:
        settings = validate_config(MonitorConfig, settings or {}, "settings")
        model_set = model if isinstance(model, ModelSet) else resolve_model_set(settings, model)
        context = validate_config(Context, context or {}, "context")
        features = create_standard_features() if indicators is None else indicators
        specs = load_plugins(plugins)
        self._batch = MonitorBatch(
            settings, context, model_set, recorded_features=features, has_plugins=bool(specs)
        )
        if host := self._batch.plugin_host:
            for spec in specs:
                host.add_plugin(spec.name, spec.create_instance())
        self.tick = self._drained_tick = 0
        self._is_recording = record
        self._resampler_state = create_resampler_state()
        self._tick_buffer = np.empty((_TICK_BUFFER_LENGTH, SIGNAL_COUNT), np.float32)
        self._out_of_range_counts = self._resampler_state["out_of_range_counts"][0]
        self._warned_signals: set[str] = set()
        self._first_time_s, self._last_time_s = math.nan, -math.inf
        self._recorded_ticks: list[NDArray[np.float32]] = []
        self._recorded_events: list[Event] = []

    def update(self, time_s: float, **signals: float | None) -> list[Event]:
        """Process one sample.

        Args:
            time_s: The sample's time, from any origin. It must increase from call to call.
            **signals: Values by signal name. An omitted signal keeps its last value until that expires.
                None or NaN means that it could not be measured.

        Returns:
            The alert and intervention events that the sample raised.

        Raises:
            InputError: `time_s` or a signal is invalid. The monitor is unchanged.
        """
        values, is_present = np.empty((1, SIGNAL_COUNT), np.float32), np.zeros((1, SIGNAL_COUNT), np.bool_)
        for name, value in signals.items():
            if name not in _INDEX_BY_SIGNAL:
                _validate_column_name(name)
                continue
            try:
                values[0, _INDEX_BY_SIGNAL[name]] = math.nan if value is None else value
            except TypeError, ValueError, OverflowError:
                raise InputError(f"{name} must be a number, not {value!r:.40}") from None
            is_present[0, _INDEX_BY_SIGNAL[name]] = True
        self._advance_clock(time_s, time_s)
        return self._process_samples(np.array([time_s - self._first_time_s], np.float64), values, is_present)

    def feed(self, samples: pl.DataFrame) -> list[Event]:
        """Process a table of samples.

        Args:
            samples: An increasing `time_s` column and any signal columns. Null omits a signal from that
                row, and NaN means that it could not be measured. Position and ground truth are ignored.

        Returns:
            The alert and intervention events that the samples raised.

        Raises:
            InputError: A column is unknown or not numeric, or `time_s` is invalid.
        """
        if not isinstance(samples, pl.DataFrame) or "time_s" not in samples.columns:
            raise InputError("feed takes a polars DataFrame with a time_s column")
        for name in samples.columns:
            _validate_column_name(name)
            if name in _INDEX_BY_SIGNAL and not samples[name].dtype.is_numeric() and samples[name].count():
                raise InputError(f"{name} must have a numeric type, not {samples[name].dtype}")
        events = []
        for rows in samples.iter_slices(_ROWS_PER_SLICE):
            times_s = rows["time_s"].cast(pl.Float64).to_numpy()
            if not np.all(np.diff(times_s) > 0):
                raise InputError("time_s must increase from row to row")
            self._advance_clock(times_s[0], times_s[-1])
            is_present = np.zeros((rows.height, SIGNAL_COUNT), np.bool_)
            for name in _INDEX_BY_SIGNAL.keys() & set(rows.columns):
                is_present[:, _INDEX_BY_SIGNAL[name]] = rows[name].is_not_null().to_numpy()
            events += self._process_samples(times_s - self._first_time_s, _to_signal_matrix(rows), is_present)
        return events

    def feed_ticks(self, signals: pl.DataFrame) -> list[Event]:
        """Process a run's `signals` table, one row per tick, without resampling, and return the events."""
        events = []
        for rows in signals.iter_slices(_ROWS_PER_SLICE):
            events += self._process_ticks(_to_signal_matrix(rows))
        return events

    def take(self) -> Chunk:
        """Return and discard the signals, estimates and events since the previous call.

        Raises:
            InputError: The monitor was created without `record=True`.
        """
        if not self._is_recording:
            raise InputError("take() requires a Monitor that was created with record=True")
        columns = np.concatenate([self._tick_buffer[:0], *self._recorded_ticks]).T
        signals = [
            create_signal_column(name, column) for name, column in zip(SIGNAL_NAMES, columns, strict=True)
        ]
        chunk = Chunk(
            pl.DataFrame([create_time_column(self._drained_tick, self.tick - self._drained_tick), *signals]),
            self._batch.drain_estimates(self.tick),
            create_events_frame(self._recorded_events),
        )
        self._recorded_ticks, self._recorded_events, self._drained_tick = [], [], self.tick
        return chunk

    def take_estimates(self) -> pl.DataFrame:
        """Return and discard only the estimates, without building the other tables. Needs `record=True`."""
        return self._batch.drain_estimates(self.tick)

    @property
    def estimates(self) -> EstimateRow:
        """The latest row of the estimates table, with None for missing values."""
        return self._batch.get_latest_estimates(self.tick)

    @property
    def active(self) -> dict[str, int]:
        """The level of each active alert and requested intervention, by event kind."""
        return self._batch.get_alert_levels()

    @property
    def intervention_requests(self) -> dict[str, int]:
        """The tick on which each currently requested intervention began, by event kind."""
        return self._batch.get_intervention_requests()

    @property
    def foreground(self) -> str | None:
        """The kind of the alert to present to the driver now, or None."""
        return self._batch.get_foreground_alert()

    @property
    def impossible(self) -> dict[str, int]:
        """The number of out-of-range samples of each signal that had any. They are treated as missing."""
        counts = zip(SIGNAL_NAMES, self._out_of_range_counts.tolist(), strict=True)
        return {name: count for name, count in counts if count}

    @property
    def notes(self) -> list[str]:
        """An explanation for each model that has produced no estimate, and for a rejected eye channel."""
        return self._batch.get_notes()

    @property
    def settings(self) -> MonitorConfig:
        """The validated `settings` argument."""
        return self._batch.settings

    @property
    def context(self) -> Context:
        """The validated `context` argument."""
        return self._batch.context

    @property
    def model_set(self) -> ModelSet:
        """The loaded models."""
        return self._batch.model_set

    def _advance_clock(self, start_s: float, end_s: float) -> None:
        if not (isinstance(start_s, _NUMBER_TYPES) and math.isfinite(start_s)):
            raise InputError(f"time_s must be a finite number, not {start_s!r:.40}")
        if start_s <= self._last_time_s:
            raise InputError(f"time_s must increase, but {start_s} follows {self._last_time_s}")
        first_time_s = start_s if math.isnan(self._first_time_s) else self._first_time_s
        if end_s - first_time_s > MAX_DRIVE_DURATION_S:
            raise InputError(
                f"time_s {end_s} exceeds the limit of {MAX_DRIVE_DURATION_S // 3600} hours for a drive"
            )
        self._first_time_s, self._last_time_s = first_time_s, end_s

    def _process_samples(
        self, times_s: NDArray[np.float64], values: NDArray[np.float32], is_present: NDArray[np.bool_]
    ) -> list[Event]:
        events = []
        while len(times_s):
            consumed, tick_count = resample_to_ticks(
                self._resampler_state, times_s, values, is_present, self._tick_buffer
            )
            events += self._process_ticks(self._tick_buffer[:tick_count])
            times_s, values, is_present = times_s[consumed:], values[consumed:], is_present[consumed:]
        if np.count_nonzero(self._out_of_range_counts) > len(self._warned_signals):
            for name in sorted(self.impossible.keys() - self._warned_signals):
                self._warned_signals.add(name)
                spec = SIGNAL_SPECS[name]
                logger.warning(
                    "%s outside %g to %g is treated as missing; check its unit", name, spec.low, spec.high
                )
        return events

    def _process_ticks(self, ticks: NDArray[np.float32]) -> list[Event]:
        batch, rows, first_tick = self._batch, as_signal_records(ticks), self.tick
        host, events = batch.plugin_host, []
        try:
            while len(rows):
                row_count = (
                    1 if host else min(batch.get_next_inference_tick(self.tick) - self.tick, len(rows))
                )
                event_count = _step_rows(
                    batch.states, rows[:row_count], batch.accumulators, batch.ring_buffers
                )
                if host:
                    host.observation.signals[0] = ticks[self.tick - first_tick]
                    host.call_plugins(self.tick)
                rows, self.tick = rows[row_count:], self.tick + row_count
                batch.run_due_models(self.tick)
                if host.finish_tick() if host else event_count:
                    events += batch.drain_events()
        finally:  # The ticks before a plug-in's failure are kept.
            if self._is_recording:
                self._recorded_ticks.append(ticks[: self.tick - first_tick].copy())
                self._recorded_events += events
        if not self._is_recording and self.tick - self._drained_tick >= _DISCARD_INTERVAL_TICKS:
            batch.drain_estimates(self.tick)
            self._drained_tick = self.tick
        return events


def _validate_column_name(name: str) -> None:
    if name not in _INDEX_BY_SIGNAL and name not in PASSTHROUGH_COLUMNS and name != "time_s":
        raise InputError(f"unknown signal '{name}'; {format_suggestion(name, SIGNAL_NAMES)}")


def _to_signal_matrix(table: pl.DataFrame) -> NDArray[np.float32]:
    """Return `table` as an array of shape (rows, SIGNAL_COUNT), with NaN for nulls and absent columns."""
    values = np.full((table.height, SIGNAL_COUNT), np.nan, np.float32)
    for name in _INDEX_BY_SIGNAL.keys() & set(table.columns):
        values[:, _INDEX_BY_SIGNAL[name]] = table[name].cast(pl.Float32).to_numpy()
    return values


@jit_kernel("the monitor")
def _step_rows(
    states: Array[MonitorState],
    rows: Array[Signals],
    accumulators: RecordArray,
    ring_buffers: RecordArray,
) -> int:
    """Step the batch's only monitor once for each of `rows`, and return its number of buffered events."""
    for index in range(len(rows)):
        step_monitor(states[0], rows[index], accumulators[0], ring_buffers[0])
    return states[0].alerts.events.count
