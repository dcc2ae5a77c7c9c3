"""Lane changes, lane departures and SDLP from recorded signals.

Lane changes and departures follow the rules of world/ground_truth_events.py; definitions.py defines SDLP.
"""

from collections import deque
from typing import NamedTuple

import numpy as np
import polars as pl

from simbridge.core.signals import LANE_CHANGE_SETTLE_TICKS, LANE_EXIT_HYSTERESIS_M, TURN_SIGNAL_HOLD_TICKS
from simbridge.monitor.channels import MIN_MOVING_SPEED_MPS
from simbridge.monitor.lane_tracker import LANE_CHANGE_LEAD_IN_TICKS
from simbridge.recording.metrics.definitions import (
    LANE_CHANGE_LEAD_OUT_TICKS,
    MIN_PARTIAL_WINDOW_SAMPLES,
    MIN_WINDOW_SAMPLES,
    SDLP_WINDOW_TICKS,
)
from simbridge.recording.metrics.signal_arrays import (
    BoolArray,
    FloatArray,
    IndexArray,
    find_last_true,
    find_true_spans,
    get_column,
    interpolate_gaps,
)

LANE_KEEPING_SIGNALS = ("lateral_offset_m", "lane", "lane_width_m", "turn_signal", "speed_mps")


class LaneKeeping(NamedTuple):
    """The lane keeping in a table of signals.

    Attributes:
        offset_m: The offset from the intended lane at each row; NaN during a lane change.
        lane_widths_m: The lane width at each row.
        is_moving: The speed is above the minimum for lane-keeping metrics, or was not measured.
        change_rows: The row at which each lane change is recognised.
    """

    offset_m: FloatArray
    lane_widths_m: FloatArray
    is_moving: BoolArray
    change_rows: IndexArray

    @property
    def sampled_offset_m(self) -> FloatArray:
        """`offset_m` where it counts towards the metrics, and NaN elsewhere."""
        return np.where(self.is_moving, self.offset_m, np.nan)


class Sdlp(NamedTuple):
    """An SDLP, and the number of whole windows that it averages: 0 if it is from a partial window."""

    value_m: float | None
    window_count: int


class _Crossing(NamedTuple):
    """The vehicle's centre crosses a lane line between two measured rows."""

    start_row: int  # The first after the last measurement in the old lane.
    row: int  # The first measurement in the new lane.
    direction: float  # 1 is left, -1 is right.


def get_lane_widths_m(signals: pl.DataFrame, default_width_m: float) -> FloatArray:
    """Return the lane width at each row of `signals`: interpolated in gaps, or else `default_width_m`."""
    return np.nan_to_num(interpolate_gaps(get_column(signals, "lane_width_m")), nan=default_width_m)


def compute_lane_keeping(signals: pl.DataFrame, default_width_m: float) -> LaneKeeping:
    """Separate the lane changes in `signals`, which has one row per tick, from drifts over a line.

    A crossing is a lane change once it is signalled, or once the vehicle has stayed out of its lane for
    LANE_CHANGE_SETTLE_TICKS. `default_width_m` applies if the lane width was never measured.
    """
    offset_m, widths_m = (
        get_column(signals, "lateral_offset_m").copy(),
        get_lane_widths_m(signals, default_width_m),
    )
    is_signalled = _is_signalled(signals)
    is_excluded, change_rows = is_signalled.copy(), []
    crossings = deque(_find_crossings(offset_m / widths_m, get_column(signals, "lane")))
    while crossings:
        start_row, row, lane_delta = crossings.popleft()
        signalled_rows = np.flatnonzero(is_signalled[row : row + LANE_CHANGE_SETTLE_TICKS])
        change_row = row + (signalled_rows[0] if len(signalled_rows) else LANE_CHANGE_SETTLE_TICKS)
        while lane_delta and crossings and crossings[0].row <= change_row:
            _, next_row, direction = crossings.popleft()
            offset_m[row:next_row] += lane_delta * widths_m[row:next_row]
            row, lane_delta = next_row, lane_delta + direction
        if lane_delta and change_row < len(offset_m):
            first_row = max(start_row - LANE_CHANGE_LEAD_IN_TICKS, 0)
            is_excluded[first_row : change_row + LANE_CHANGE_LEAD_OUT_TICKS] = True
            change_rows.append(change_row)
        elif lane_delta:  # The recording ends during a drift.
            offset_m[row:] += lane_delta * widths_m[row:]
    offset_m[is_excluded] = np.nan
    is_moving = ~(get_column(signals, "speed_mps") <= MIN_MOVING_SPEED_MPS)
    return LaneKeeping(offset_m, widths_m, is_moving, np.array(change_rows, np.intp))


def find_lane_departures(
    signals: pl.DataFrame, lane_widths_m: FloatArray, vehicle_width_m: float
) -> IndexArray:
    """Return the rows of `signals` at which a tyre crosses a line with no turn signal.

    `lane_widths_m` has the width at each row, which with `vehicle_width_m` locates the lines.
    """
    margin_m = (lane_widths_m - vehicle_width_m) / 2 - np.abs(get_column(signals, "lateral_offset_m"))
    is_out_of_lane = find_last_true(margin_m < 0) > find_last_true(margin_m > LANE_EXIT_HYSTERESIS_M)
    exit_rows, _ = find_true_spans(is_out_of_lane)
    return exit_rows[~_is_signalled(signals)[exit_rows]]


def compute_sdlp(sampled_offset_m: FloatArray) -> Sdlp:
    """Return the SDLP of `sampled_offset_m`, which has one value per tick and NaN where it is excluded."""
    window_count = len(sampled_offset_m) // SDLP_WINDOW_TICKS
    whole, partial = np.split(sampled_offset_m, [window_count * SDLP_WINDOW_TICKS])
    windows = whole.reshape(window_count, SDLP_WINDOW_TICKS)
    windows = windows[np.isfinite(windows).sum(axis=1) >= MIN_WINDOW_SAMPLES]
    if len(windows):
        return Sdlp(float(np.nanstd(windows, axis=1, ddof=1).mean()), len(windows))
    if np.isfinite(partial).sum() >= MIN_PARTIAL_WINDOW_SAMPLES:
        return Sdlp(float(np.nanstd(partial, ddof=1)), 0)
    return Sdlp(None, 0)


def _is_signalled(signals: pl.DataFrame) -> BoolArray:
    """Return whether the turn signal is on at each row, or was on within TURN_SIGNAL_HOLD_TICKS."""
    last_rows = find_last_true(np.abs(get_column(signals, "turn_signal")) > 0)
    return (last_rows >= 0) & (np.arange(len(signals)) - last_rows < TURN_SIGNAL_HOLD_TICKS)


def _find_crossings(offset_lanes: FloatArray, lane: FloatArray) -> list[_Crossing]:
    """Find the jumps in `offset_lanes`, the lateral offset in lane widths.

    The `lane` number is used only across a dropout, because it also changes at a ramp.
    """
    rows = np.flatnonzero(np.isfinite(offset_lanes))
    from_offset, from_lane = -np.rint(np.diff(offset_lanes[rows])), np.diff(lane[rows])
    directions = np.sign(np.where((np.diff(rows) > 1) & np.isfinite(from_lane), from_lane, from_offset))
    return [
        _Crossing(int(rows[index]) + 1, int(rows[index + 1]), float(directions[index]))
        for index in np.flatnonzero(directions)
    ]
