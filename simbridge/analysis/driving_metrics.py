"""Driving performance metrics by interval, after SAE J2944. docs/reports.md states the options used.

A metric that is also in a run's summary has the same definition there: see recording/metrics/definitions.py.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from simbridge.analysis.signal_processing import apply_low_pass_filter, find_steering_reversals
from simbridge.core.signals import TICKS_PER_S
from simbridge.monitor.channels import EYE_CLOSED_THRESHOLD, EYE_HALF_CLOSED_THRESHOLD
from simbridge.monitor.context import Context
from simbridge.recording.metrics.following import FOLLOWING_SIGNALS, compute_headway_s, compute_ttc_s
from simbridge.recording.metrics.lane_keeping import LANE_KEEPING_SIGNALS, compute_lane_keeping, compute_sdlp
from simbridge.recording.metrics.signal_arrays import (
    FloatArray,
    Segment,
    find_true_spans,
    get_column,
    iter_segments,
    select_true_signals,
)

DEFAULT_INTERVAL_S = 300.0
METRIC_NAMES = (
    *("kss", "mean_speed_mps", "sd_speed_mps", "sdlp_m", "tlc_p15_s", "min_tlc_s"),
    *("large_reversals_per_min", "small_reversals_per_min", "median_headway_s", "min_ttc_s"),
    *("eyes_closed", "long_closures_per_min"),
)
_TICKS_PER_MIN = 60 * TICKS_PER_S
_LONG_CLOSURE_TICKS = TICKS_PER_S // 2
_LATERAL_SPEED_CUTOFF_HZ = 1.0
_INPUT_SIGNALS = (*LANE_KEEPING_SIGNALS, *FOLLOWING_SIGNALS, "kss", "steering_wheel_deg", "eye_openness")
_SDLP_SCHEMA = {"sdlp_m": pl.Float64, "sdlp_minutes": pl.Int64}


def _drop_non_finite(value: pl.Expr) -> pl.Expr:
    return pl.when(value.is_finite()).then(value)


# Each metric but SDLP, as an aggregation over the columns of `_compute_tick_values`.
_AGGREGATIONS = {
    "kss": pl.col("kss").mean(),
    "mean_speed_mps": pl.col("speed_mps").mean(),
    "sd_speed_mps": pl.col("speed_mps").std(),
    "tlc_p15_s": _drop_non_finite(pl.col("tlc_s").quantile(0.15, "lower")),
    "min_tlc_s": _drop_non_finite(pl.col("tlc_s").min()),
    "large_reversals_per_min": pl.col("large_reversal").mean() * _TICKS_PER_MIN,
    "small_reversals_per_min": pl.col("small_reversal").mean() * _TICKS_PER_MIN,
    "median_headway_s": pl.col("headway_s").median(),
    "min_ttc_s": pl.col("ttc_s").min(),
    "eyes_closed": pl.col("eye_closed").mean(),
    "long_closures_per_min": pl.col("long_closure").mean() * _TICKS_PER_MIN,
}


def compute_interval_metrics(
    signals: pl.LazyFrame, context: Context, interval_s: float = DEFAULT_INTERVAL_S
) -> pl.DataFrame:
    """Return `start_s`, `duration_s`, each metric and `sdlp_minutes`, with one row per interval.

    `sdlp_minutes` is the number of whole minutes that `sdlp_m` averages, and is null with it.

    Args:
        signals: One row per tick. A metric whose signals are missing is null.
        context: Supplies the vehicle's width, and the lane width if it was not measured.
        interval_s: The length of each interval but the last.
    """
    interval_ticks = round(interval_s * TICKS_PER_S)
    segments = iter_segments(select_true_signals(signals, _INPUT_SIGNALS), _INPUT_SIGNALS, interval_ticks)
    return pl.concat(_compute_segment_metrics(segment, context, interval_ticks) for segment in segments)


def pool_interval_metrics(intervals: pl.DataFrame, group_columns: Sequence[str] = ()) -> pl.DataFrame:
    """Pool `intervals` into one row, or one for each value of `group_columns`.

    A `min_` metric is the minimum over the intervals, SDLP is the mean over their whole minutes if they have
    any, and any other metric is their mean, weighted by duration.
    """

    def compute_mean(name: str, weight_column: str) -> pl.Expr:
        value, weight = pl.col(name), pl.col(weight_column)
        return ((value * weight).sum() / weight.filter(value.is_not_null()).sum()).fill_nan(None)

    def pool_metric(name: str) -> pl.Expr:
        if name.startswith("min_"):
            return pl.col(name).min()
        mean = compute_mean(name, "duration_s")
        return compute_mean(name, "sdlp_minutes").fill_null(mean) if name == "sdlp_m" else mean

    columns = [pl.col("duration_s").sum(), *map(pool_metric, METRIC_NAMES)]
    if group_columns:
        return intervals.group_by(group_columns, maintain_order=True).agg(columns)
    return intervals.select(columns)


def _compute_segment_metrics(segment: Segment, context: Context, interval_ticks: int) -> pl.DataFrame:
    tick_values = _compute_tick_values(segment.signals, context)
    offset_m = tick_values["offset_m"][segment.core_rows]
    sdlps = [
        compute_sdlp(offset_m[start : start + interval_ticks])
        for start in range(0, len(offset_m), interval_ticks)
    ]
    return (
        pl.DataFrame(tick_values, nan_to_null=True)[segment.core_rows]
        .with_row_index("tick", segment.first_tick)
        .group_by(
            start_s=pl.col("tick") // interval_ticks * interval_ticks / TICKS_PER_S, maintain_order=True
        )
        .agg(duration_s=pl.len() / TICKS_PER_S, **_AGGREGATIONS)
        .hstack(pl.DataFrame(sdlps, _SDLP_SCHEMA, orient="row"))
        .select(
            "start_s",
            "duration_s",
            *METRIC_NAMES,
            pl.when(pl.col("sdlp_m").is_not_null()).then("sdlp_minutes"),
        )
    )


def _compute_tick_values(signals: pl.DataFrame, context: Context) -> dict[str, FloatArray]:
    lane_keeping = compute_lane_keeping(signals, context.lane_width_m)
    offset_m = lane_keeping.sampled_offset_m
    clearance_m = (lane_keeping.lane_widths_m - context.vehicle_width_m) / 2
    steering_deg, openness = get_column(signals, "steering_wheel_deg"), get_column(signals, "eye_openness")
    closure_starts, closure_ends = find_true_spans(openness < EYE_HALF_CLOSED_THRESHOLD)
    long_closure_ticks = closure_starts[closure_ends - closure_starts > _LONG_CLOSURE_TICKS].tolist()
    large_reversal_ticks = find_steering_reversals(steering_deg, cutoff_hz=0.6, gap_deg=3.0)
    small_reversal_ticks = find_steering_reversals(steering_deg, cutoff_hz=2.0, gap_deg=0.1)
    return {
        "kss": get_column(signals, "kss"),
        "speed_mps": get_column(signals, "speed_mps"),
        "offset_m": offset_m,
        "tlc_s": _compute_time_to_line_crossing_s(offset_m, clearance_m),
        "large_reversal": _mark_ticks(steering_deg, large_reversal_ticks),
        "small_reversal": _mark_ticks(steering_deg, small_reversal_ticks),
        "headway_s": compute_headway_s(signals),
        "ttc_s": compute_ttc_s(signals),
        "eye_closed": np.where(np.isnan(openness), np.nan, openness < EYE_CLOSED_THRESHOLD),
        "long_closure": _mark_ticks(openness, long_closure_ticks),
    }


def _compute_time_to_line_crossing_s(offset_m: FloatArray, clearance_m: FloatArray) -> FloatArray:
    """Return the first-order TLC. `clearance_m` is from the side of a centred vehicle to the line."""
    raw_speed_mps = np.diff(offset_m, prepend=np.nan) * TICKS_PER_S
    lateral_speed_mps = apply_low_pass_filter(raw_speed_mps, _LATERAL_SPEED_CUTOFF_HZ)
    with np.errstate(divide="ignore", invalid="ignore"):
        tlc_s = (clearance_m - np.sign(lateral_speed_mps) * offset_m) / np.abs(lateral_speed_mps)
    return np.where(np.abs(offset_m) >= clearance_m, 0.0, tlc_s)


def _mark_ticks(signal: FloatArray, ticks: list[int]) -> FloatArray:
    """Return 1 at `ticks`, 0 elsewhere and NaN where `signal` is, so the mean is a rate per measured tick."""
    marks = signal * 0
    marks[ticks] += 1
    return marks
