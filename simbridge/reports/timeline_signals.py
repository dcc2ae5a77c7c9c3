"""The signals that the timelines plot, downsampled so that a drive of any length fits into a page."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl

from simbridge.core.signals import GAP_SIGNALS, TICK_S
from simbridge.monitor.channels import EYE_CLOSED_THRESHOLD
from simbridge.recording.metrics.lane_keeping import (
    LANE_KEEPING_SIGNALS,
    compute_lane_keeping,
)
from simbridge.recording.metrics.signal_arrays import (
    FloatArray,
    count_rows,
    find_last_true,
    get_column,
    iter_segments,
)
from simbridge.reports.series_encoding import compute_bucket_size, downsample_min_max

MAX_POINTS = 108_000  # An hour at the full rate.
_SENSED_SIGNALS = ("steering_wheel_deg", "eye_openness", "speed_mps")
_STORED_COLUMNS = (
    *("kss", "label", "true_propensity"),
    *GAP_SIGNALS,
    *("gaze_pitch_deg", "gaze_yaw_deg", "head_pitch_deg", "head_yaw_deg"),
    *_SENSED_SIGNALS,
    *(f"true_{name}" for name in _SENSED_SIGNALS),
)


class TimelineSignals(NamedTuple):
    """Downsampled series by name, with `step_s` between two points."""

    values: dict[str, FloatArray]
    step_s: float


def read_timeline_signals(signals: pl.LazyFrame, default_lane_width_m: float) -> TimelineSignals:
    """Downsample the plotted columns of `signals`, and the series derived from them, to MAX_POINTS.

    `default_lane_width_m` applies if the lane width was never measured.
    """
    bucket_size = compute_bucket_size(count_rows(signals), MAX_POINTS)
    segments_by_name = defaultdict(list)
    for _, rows, core_rows in iter_segments(signals, (*LANE_KEEPING_SIGNALS, *_STORED_COLUMNS), bucket_size):
        offset_m, lane_widths_m, _, _ = compute_lane_keeping(rows, default_lane_width_m)
        series = {
            "lane_width_m": lane_widths_m,
            "lane_keeping_m": offset_m,
            "lane_change_m": np.where(np.isnan(offset_m), get_column(rows, "lateral_offset_m"), np.nan),
            "closure_s": _compute_closure_duration_s(get_column(rows, "eye_openness")),
            **{name: get_column(rows, name) for name in _STORED_COLUMNS},
        }
        for name, values in series.items():
            segments_by_name[name].append(downsample_min_max(values[core_rows], bucket_size))
    values_by_name = {name: np.concatenate(segments) for name, segments in segments_by_name.items()}
    return TimelineSignals(values_by_name, TICK_S * bucket_size / 2)


def _compute_closure_duration_s(openness: FloatArray) -> FloatArray:
    """Return how long the eyes have been closed at each tick: 0 while open, NaN while not measured."""
    elapsed_ticks = np.arange(len(openness)) - find_last_true(~(openness < EYE_CLOSED_THRESHOLD))
    return np.where(np.isnan(openness), np.nan, elapsed_ticks * TICK_S)
