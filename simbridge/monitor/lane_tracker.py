"""Track the lane position, and distinguish lane changes from drifts by the offset and the turn signal.

The offset jumps by a lane width when the vehicle's centre crosses a line. A crossing is a lane change if it
was signalled, or once the vehicle has settled in the new lane. Until then it is a drift, and the offset is
still measured from the reference lane, which is the one that the vehicle left.
"""

import math
from typing import Annotated

from simbridge.core.signals import (
    LANE_CHANGE_SETTLE_TICKS,
    TICK_S,
    TICKS_PER_S,
    TURN_SIGNAL_HOLD_TICKS,
    Signals,
)
from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Array, Length, Record, RecordArray, set_fields
from simbridge.monitor.target_tracker import (
    TargetTracker,
    drop_tracks,
    extrapolate_track,
    initialize_trackers,
    update_tracker,
)

# A lane change starts this long before the line crossing, and ends LANE_CHANGE_SETTLE_TICKS after it.
LANE_CHANGE_LEAD_IN_TICKS = 4 * TICKS_PER_S
_SETTLED_OFFSET_FRACTION = 0.3  # Of the lane width.
_LATERAL_SPEED_WINDOW_TICKS = 12  # A whole number of samples at 5, 10 and 30 Hz.
_MAX_LATERAL_SPEED_MPS = 9
_REPORT_TICKS = 6
_MAX_BRIDGED_TICKS = TICKS_PER_S


class LaneTracker(Record):
    """The vehicle's lateral state relative to its reference lane."""

    width_m: float
    previous_offset_m: float  # The last valid lateral_offset_m signal.
    lanes_from_reference: int  # Left is positive.
    crossing_tick: int
    has_changed_lane: bool  # True only on the tick on which a crossing is confirmed as a lane change.
    signalled_until_tick: int
    jump_sum_m: float
    unwrapped_offsets_m: Annotated[Array[float], Length(_LATERAL_SPEED_WINDOW_TICKS)]  # Jumps removed.
    offset_m: float  # From the centre of the reference lane.
    lateral_speed_mps: float  # Averaged over 0.4 s. Like `offset_m`, it is unfiltered, for the indicators.
    tracker: TargetTracker  # Of `offset_m`, for the lane departure warning.


def initialize_lane_trackers(lanes: RecordArray, width_m: float) -> None:
    """Reset the `LaneTracker` records `lanes`. `width_m` is assumed until the lane width is measured."""
    nan = math.nan
    set_fields(lanes, width_m=width_m, previous_offset_m=nan, unwrapped_offsets_m=nan, lateral_speed_mps=nan)
    initialize_trackers(
        lanes["tracker"],
        initial_noise_sd=0.03,
        jerk_density_m2ps5=0.1,
        initial_speed_sd_mps=0.4,
        initial_accel_sd_mps2=0.3,
        min_position_sd_m=0.002,
        min_gate_m=0.25,
        noise_window_count=16,
        min_report_ticks=_REPORT_TICKS,
    )


@jit_inline
def update_lane_tracker(lane: LaneTracker, signals: Signals, tick: int) -> None:
    """Advance `lane` by one tick of `signals`: detect line crossings and confirm lane changes."""
    if not math.isnan(signals.lane_width_m):
        lane.width_m = signals.lane_width_m
    if abs(signals.turn_signal) > 0.5:
        lane.signalled_until_tick = tick + TURN_SIGNAL_HOLD_TICKS
    offset_m = float(signals.lateral_offset_m)
    jump_m = offset_m - lane.previous_offset_m
    if abs(jump_m) > 0.5 * lane.width_m:
        if lane.lanes_from_reference == 0:
            lane.crossing_tick = tick
        lane.lanes_from_reference += 1 if jump_m < 0 else -1
        has_valid_speed = abs(lane.lateral_speed_mps) < _MAX_LATERAL_SPEED_MPS  # False for NaN.
        lane.jump_sum_m += jump_m - lane.lateral_speed_mps * TICK_S if has_valid_speed else jump_m
    if not math.isnan(offset_m):
        lane.previous_offset_m = offset_m

    is_settled = (
        tick - lane.crossing_tick >= LANE_CHANGE_SETTLE_TICKS
        and not abs(offset_m) > _SETTLED_OFFSET_FRACTION * lane.width_m
    )
    is_deliberate = is_signalled(lane, tick) or abs(lane.lanes_from_reference) > 1
    lane.has_changed_lane = lane.lanes_from_reference != 0 and (is_settled or is_deliberate)
    if lane.has_changed_lane:
        lane.lanes_from_reference = 0
        drop_tracks(lane.tracker, tick)
    lane.offset_m = offset_m + lane.lanes_from_reference * lane.width_m
    update_tracker(lane.tracker, lane.offset_m, math.nan, 1.0, tick)

    history_index = tick % _LATERAL_SPEED_WINDOW_TICKS
    unwrapped_offset_m = offset_m - lane.jump_sum_m
    displacement_m = unwrapped_offset_m - lane.unwrapped_offsets_m[history_index]
    lane.lateral_speed_mps = displacement_m / (_LATERAL_SPEED_WINDOW_TICKS * TICK_S)
    lane.unwrapped_offsets_m[history_index] = unwrapped_offset_m


@jit_inline
def estimate_lateral_motion(lane: LaneTracker, bridges_dropout: bool, tick: int) -> tuple[float, float]:
    """Return the tracked (offset_m, lateral_speed_mps) of `lane` at `tick`.

    Both are NaN while the offset is missing, except for the first second if `bridges_dropout` is set.
    """
    track = lane.tracker.tracks[lane.tracker.current_index]
    age_ticks = tick - track.report_tick
    if not math.isnan(lane.offset_m):
        return extrapolate_track(track, min(age_ticks, _REPORT_TICKS) * TICK_S)  # A held value may be exact.
    if bridges_dropout and age_ticks <= _MAX_BRIDGED_TICKS:
        return track.position_m + track.speed_mps * age_ticks * TICK_S, track.speed_mps
    return math.nan, math.nan


@jit_inline
def is_signalled(lane: LaneTracker, tick: int) -> bool:
    """Return whether the turn signal was on within 3 s before `tick`."""
    return tick < lane.signalled_until_tick


@jit_inline
def compute_lateral_margin_m(lane_width_m: float, vehicle_width_m: float) -> float:
    """Return the offset from the lane's centre at which a tyre touches the line, at least 0.1 m."""
    return max(0.5 * (lane_width_m - vehicle_width_m), 0.1)


@jit_inline
def compute_time_to_line_crossing_s(
    offset_m: float, lateral_speed_mps: float, margin_m: float, max_time_s: float
) -> float:
    """Return the first-order time to line crossing (TLC), Daza's Equation 4.

    Args:
        offset_m: The offset from the lane's centre; left is positive.
        lateral_speed_mps: The rate of change of `offset_m`.
        margin_m: The result of `compute_lateral_margin_m`.
        max_time_s: The upper limit of the result.

    Returns:
        0 when a tyre is on or over the line, and NaN when the offset or the speed is NaN.
    """
    if math.isnan(offset_m + lateral_speed_mps):
        return math.nan
    if abs(offset_m) >= margin_m:
        return 0.0
    distance_m = margin_m - offset_m if lateral_speed_mps > 0 else margin_m + offset_m
    speed_mps = abs(lateral_speed_mps)
    return distance_m / speed_mps if distance_m < max_time_s * speed_mps else max_time_s
