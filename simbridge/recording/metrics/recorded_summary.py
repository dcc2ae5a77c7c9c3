"""Compute a run's summary from its recorded tables, for sources that accumulate no metrics online."""

from collections.abc import Callable, Collection, Iterable, Mapping

import polars as pl
import polars.selectors as cs

from simbridge.core.config import validate_config
from simbridge.core.events import Event
from simbridge.core.signals import TICKS_PER_S
from simbridge.monitor.context import MonitorSetup
from simbridge.recording.metrics.definitions import SDLP_WINDOW_TICKS
from simbridge.recording.metrics.driving_summary import DRIVING_SIGNALS, DrivingSummary
from simbridge.recording.metrics.monitor_summary import ESTIMATE_COLUMNS, GROUND_TRUTH_COLUMNS, MonitorSummary
from simbridge.recording.metrics.signal_arrays import select_true_signals, split_into_segments
from simbridge.recording.run_summary import SummaryValue, count_alerts, count_events, sort_summary_keys


def compute_recorded_summary(
    info: Mapping[str, object],
    events: pl.DataFrame,
    iter_frames: Callable[[str], Iterable[pl.DataFrame]],
    known_keys: Collection[str] = (),
) -> dict[str, SummaryValue]:
    """Return every summary key, with None for `ended_by` and for what the tables do not determine.

    Memory use is one segment of the signals, plus a few numbers per second of the run.

    Args:
        info: The content of run.json.
        events: The events table, in time order.
        iter_frames: Given "signals" or "estimates", yields that table in at least one consecutive frame.
        known_keys: The keys that the caller has values for. They may be skipped, and left None.
    """
    stored_setup = {key: info.get(key, {}) for key in MonitorSetup.model_fields}
    setup = validate_config(MonitorSetup, stored_setup, "run.json")
    driving = DrivingSummary(setup.context)
    monitor = MonitorSummary(events, setup.monitor.alerts if info.get("models") else None)
    needs_driving = not all(key in known_keys for key in driving.compute_metrics())
    names = (*DRIVING_SIGNALS, *GROUND_TRUTH_COLUMNS) if needs_driving else GROUND_TRUTH_COLUMNS
    tick_count = 0
    frames = (select_true_signals(frame, names) for frame in iter_frames("signals"))
    for segment in split_into_segments(frames, SDLP_WINDOW_TICKS):
        if needs_driving:
            driving.add_segment(segment)
        monitor.add_segment(segment)
        tick_count += len(segment.signals[segment.core_rows])
    estimate_columns = cs.by_name("time_s", *ESTIMATE_COLUMNS, require_all=False)
    estimates = pl.concat(
        (frame.select(estimate_columns) for frame in iter_frames("estimates")), how="diagonal_relaxed"
    )
    duration_s = tick_count / TICKS_PER_S
    # Only a simulated run records its ground-truth events.
    count_kinds = count_events if "scenario" in info else count_alerts
    return sort_summary_keys(
        {
            "duration_s": duration_s,
            **driving.compute_metrics(),
            **monitor.compute_metrics(estimates),
            **count_kinds(list(map(Event._make, events.iter_rows())), duration_s),
        }
    )
