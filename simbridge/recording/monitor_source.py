"""Turn a streaming monitor's output into chunks, with the passthrough columns that it never reads."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypedDict, Unpack

import polars as pl

from simbridge.core.events import Event, create_events_frame
from simbridge.core.signals import SIGNAL_NAMES, TICK_S, Chunk
from simbridge.monitor.resampler import TICK_TOLERANCE_S
from simbridge.monitor.streaming import Monitor
from simbridge.recording.recorder import get_chunk_ticks
from simbridge.recording.run_metadata import DriverKind, RunMetadata, RunOutcome, VehicleSize
from simbridge.recording.run_summary import SummaryValue

# Clocks and positions can be far from their origin. Other passthrough columns are Float32.
_FLOAT64_COLUMNS = ("time_s", "wall_time_s", "lsl_time_s", "x_m", "y_m", "s_m")


class _MetadataFields(TypedDict, total=False):
    name: str | None
    backend: str | None
    backend_details: Mapping[str, object] | None
    vehicle: VehicleSize | None
    opendrive: str | None
    details: Mapping[str, object]


class MonitorSource:
    """The `RunSource` of an attached or a served drive. `monitor` must have `record=True`."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._passthrough_rows: list[dict[str, float | None]] = []
        self._added_events: list[Event] = []
        self._ended_by: str | None = None
        self._summary: Mapping[str, SummaryValue] = {}

    def create_metadata(self, driver: DriverKind, **fields: Unpack[_MetadataFields]) -> RunMetadata:
        """Return a `RunMetadata` with `driver`, `fields` and the monitor's settings, context and models."""
        monitor = self._monitor
        return RunMetadata(
            driver=driver,
            monitor_settings=monitor.settings,
            context=monitor.context,
            model_set=monitor.model_set,
            **fields,
        )

    def add_passthrough_values(self, time_s: float, values: Mapping[str, float | None]) -> None:
        """Record `values` from `time_s`, on the run's clock, until each is replaced.

        The first call must come before the first chunk is taken, and name every column.
        """
        held_values = self._passthrough_rows[-1] if self._passthrough_rows else {}
        self._passthrough_rows.append({**held_values, **values, "time_s": time_s})

    def add_events(self, events: Iterable[Event]) -> None:
        """Record `events` beside the monitor's."""
        self._added_events += events

    def set_outcome(self, ended_by: str, summary: Mapping[str, SummaryValue] | None = None) -> None:
        """Record that the drive was not cut short but `ended_by`, with additional `summary` entries."""
        self._ended_by, self._summary = ended_by, summary or {}

    def defer_chunk(self) -> Callable[[], Chunk]:
        """Take the rows since the last call, and return a function that joins them, on any thread."""
        chunk, rows, events = self._monitor.take(), self._passthrough_rows, self._added_events
        # The next tick can lie before the last sample, and then needs the row before it.
        self._passthrough_rows, self._added_events = rows[-2:], []

        def build_chunk() -> Chunk:
            joined = chunk
            if rows:
                schema = {name: pl.Float64 if name in _FLOAT64_COLUMNS else pl.Float32 for name in rows[0]}
                joined = join_passthrough_columns(joined, pl.DataFrame(rows, schema))
            if events:
                joined = joined._replace(events=pl.concat([joined.events, create_events_frame(events)]))
            return joined

        return build_chunk

    def take_chunk(self) -> Chunk:
        """Return the rows since the last call."""
        return self.defer_chunk()()

    def get_outcome(self) -> RunOutcome:
        """Return what `set_outcome` was given, with the monitor's notes."""
        return RunOutcome(ended_by=self._ended_by, summary=self._summary, notes=self._monitor.notes)


def join_passthrough_columns(chunk: Chunk, passthrough_columns: pl.DataFrame) -> Chunk:
    """As-of join `passthrough_columns` (position, ground truth) onto `chunk.signals` by `time_s`."""
    shifted_columns = passthrough_columns.with_columns(pl.col("time_s") - TICK_TOLERANCE_S)
    return chunk._replace(signals=chunk.signals.join_asof(shifted_columns, on="time_s"))


def iter_log_chunks(monitor: Monitor, samples: pl.DataFrame) -> Iterator[Chunk]:
    """Feed a log's `samples` to `monitor`, and yield its output in chunks of a headless run's length."""
    held_columns = pl.exclude("time_s", *SIGNAL_NAMES).forward_fill().fill_nan(None)
    passthrough_columns = samples.select("time_s", held_columns)
    chunk_s = get_chunk_ticks(is_live=False) * TICK_S
    row_counts = (samples["time_s"] // chunk_s).rle().struct.field("len")
    for first_row, row_count in zip(row_counts.cum_sum() - row_counts, row_counts, strict=True):
        monitor.feed(samples.slice(first_row, row_count))
        chunk_columns = passthrough_columns.slice(max(first_row - 1, 0), row_count + 1)
        yield join_passthrough_columns(monitor.take(), chunk_columns)
