"""Channels: the per-tick values, derived from the signals, over which indicators are computed."""

import math
from typing import Annotated

from simbridge.core.signals import LANE_CHANGE_SETTLE_TICKS, TICK_S, Signals
from simbridge.core.units import KPH_PER_MPS
from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Array, Float32, Length, Record
from simbridge.monitor.lane_tracker import (
    LANE_CHANGE_LEAD_IN_TICKS,
    LaneTracker,
    compute_lateral_margin_m,
    compute_time_to_line_crossing_s,
)
from simbridge.monitor.lead_tracker import FOLLOWING_RANGE_M, LeadTracker
from simbridge.monitor.vehicle_groups import classify_vehicle_group

MIN_MOVING_SPEED_MPS = 20 / KPH_PER_MPS
EYE_CLOSED_THRESHOLD = 0.2
EYE_HALF_CLOSED_THRESHOLD = 0.5
_MAX_TLC_S = 20.0
_RISKY_HEADWAY_S = 1.0
# The lane-keeping channels are delayed, so that a lane change can be masked before it is accumulated.
_LANE_DELAY_TICKS = LANE_CHANGE_LEAD_IN_TICKS + LANE_CHANGE_SETTLE_TICKS
_STEERING_RATE_WINDOW_TICKS = 6


class Channels(Record):
    """The value of every channel on one tick. NaN is missing. Model metadata refers to these field names."""

    # Lane keeping: delayed, and missing during lane changes and below 20 km/h.
    lateral_offset_m: Float32
    lane_use: Float32  # The offset divided by the lateral margin: at 1 or -1 a tyre is on the line.
    lateral_speed_mps: Float32
    tlc_s: Float32
    heading_error_deg: Float32
    steering_wheel_deg: Float32
    steering_rate_dps: Float32
    # Face.
    eye_openness: Float32
    closure_s: Float32  # Time for which eye_openness has been below EYE_CLOSED_THRESHOLD.
    half_closure_s: Float32  # Time for which it has been below EYE_HALF_CLOSED_THRESHOLD.
    mouth_openness: Float32
    head_pitch_deg: Float32
    head_yaw_deg: Float32
    gaze_yaw_deg: Float32
    gaze_pitch_deg: Float32
    # Speed and car following.
    speed_mps: Float32
    accel_mps2: Float32
    throttle: Float32
    brake: Float32
    following: Float32  # 1 with a lead vehicle within FOLLOWING_RANGE_M, else 0.
    headway_s: Float32
    log_headway: Float32
    rel_speed_mps: Float32
    rel_accel_mps2: Float32
    reaction_s: Float32
    lane_change: Float32  # 1 on the tick on which a lane change is confirmed, else 0.
    risky_lane_change: Float32
    conservative_lane_change: Float32
    vehicle_group: Float32
    by_index: Array[Float32]


CHANNEL_NAMES = tuple(name for name in Channels.__annotations__ if name != "by_index")
_LANE_CHANNEL_COUNT = CHANNEL_NAMES.index("eye_openness")
_DELAY_LINE_LENGTH = _LANE_DELAY_TICKS + 1

# The source signal of each channel that is not itself a signal, for messages about missing input.
CHANNEL_SOURCE_SIGNALS = {
    **dict.fromkeys(("lane_use", "lateral_speed_mps", "tlc_s", "lane_change"), "lateral_offset_m"),
    **dict.fromkeys(("risky_lane_change", "conservative_lane_change"), "lateral_offset_m"),
    **dict.fromkeys(("following", "headway_s", "log_headway", "reaction_s"), "gap_front_m"),
    **dict.fromkeys(("rel_speed_mps", "rel_accel_mps2", "vehicle_group"), "gap_front_m"),
    **dict.fromkeys(("closure_s", "half_closure_s"), "eye_openness"),
    "steering_rate_dps": "steering_wheel_deg",
}


class LaneSample(Record):
    """The lane-keeping channels of one tick, in the order of `Channels`."""

    values: Annotated[Array[Float32], Length(_LANE_CHANNEL_COUNT)]


class ChannelState(Record):
    """The parameters and history that the channels are derived with."""

    vehicle_width_m: float
    uses_keyboard: bool
    keeps_left: bool
    closed_ticks: int
    half_closed_ticks: int
    crossing_headway_s: float  # Time gap to the nearest vehicle ahead or behind at the last line crossing.
    masked_until_tick: int
    steering_history_deg: Annotated[Array[Float32], Length(_STEERING_RATE_WINDOW_TICKS)]
    delay_line: Annotated[Array[LaneSample], Length(_DELAY_LINE_LENGTH)]


@jit_inline
def derive_lane_keeping_channels(
    channels: Channels, state: ChannelState, lane: LaneTracker, signals: Signals, tick: int
) -> None:
    """Write the lane-keeping fields of `channels`, delayed by 10 s and NaN around a lane change."""
    margin_m = compute_lateral_margin_m(lane.width_m, state.vehicle_width_m)
    channels.lateral_offset_m = lane.offset_m
    channels.lane_use = lane.offset_m / margin_m
    channels.lateral_speed_mps = lane.lateral_speed_mps
    channels.tlc_s = compute_time_to_line_crossing_s(
        lane.offset_m, lane.lateral_speed_mps, margin_m, _MAX_TLC_S
    )
    channels.heading_error_deg = signals.heading_error_deg
    channels.steering_wheel_deg = signals.steering_wheel_deg
    history_index = tick % _STEERING_RATE_WINDOW_TICKS
    steering_change_deg = signals.steering_wheel_deg - state.steering_history_deg[history_index]
    channels.steering_rate_dps = steering_change_deg / (_STEERING_RATE_WINDOW_TICKS * TICK_S)
    state.steering_history_deg[history_index] = signals.steering_wheel_deg

    if lane.has_changed_lane:
        state.masked_until_tick = lane.crossing_tick + LANE_CHANGE_SETTLE_TICKS
        first_masked_tick = max(lane.crossing_tick - LANE_CHANGE_LEAD_IN_TICKS, tick - _LANE_DELAY_TICKS, 0)
        for past_tick in range(first_masked_tick, tick):
            for index in range(_LANE_CHANNEL_COUNT):
                state.delay_line[past_tick % _DELAY_LINE_LENGTH].values[index] = math.nan
    is_masked = (
        state.uses_keyboard or tick < state.masked_until_tick or signals.speed_mps < MIN_MOVING_SPEED_MPS
    )
    newest = state.delay_line[tick % _DELAY_LINE_LENGTH]
    oldest = state.delay_line[(tick + 1) % _DELAY_LINE_LENGTH]
    for index in range(_LANE_CHANNEL_COUNT):
        newest.values[index] = math.nan if is_masked else channels.by_index[index]
        channels.by_index[index] = oldest.values[index]


@jit_inline
def derive_face_channels(channels: Channels, state: ChannelState, signals: Signals) -> None:
    """Write the eye, mouth, head and gaze fields of `channels` from `signals`."""
    openness = signals.eye_openness
    state.closed_ticks = state.closed_ticks + 1 if openness < EYE_CLOSED_THRESHOLD else 0
    state.half_closed_ticks = state.half_closed_ticks + 1 if openness < EYE_HALF_CLOSED_THRESHOLD else 0
    channels.eye_openness = openness
    channels.closure_s = math.nan if math.isnan(openness) else state.closed_ticks * TICK_S
    channels.half_closure_s = math.nan if math.isnan(openness) else state.half_closed_ticks * TICK_S
    channels.mouth_openness = signals.mouth_openness
    channels.head_pitch_deg = signals.head_pitch_deg
    channels.head_yaw_deg = signals.head_yaw_deg
    channels.gaze_yaw_deg = signals.gaze_yaw_deg
    channels.gaze_pitch_deg = signals.gaze_pitch_deg


@jit_inline
def derive_following_channels(
    channels: Channels, state: ChannelState, lead: LeadTracker, signals: Signals
) -> None:
    """Write the speed, pedal, car-following and vehicle-group fields of `channels`."""
    channels.speed_mps = signals.speed_mps
    channels.accel_mps2 = lead.ego_accel_mps2
    channels.throttle = signals.throttle
    channels.brake = signals.brake
    is_following = 0 < signals.gap_front_m < FOLLOWING_RANGE_M
    channels.following = math.nan if math.isnan(signals.gap_front_m) else 1.0 if is_following else 0.0
    has_headway = is_following and signals.speed_mps >= MIN_MOVING_SPEED_MPS
    channels.headway_s = signals.gap_front_m / signals.speed_mps if has_headway else math.nan
    channels.log_headway = math.log(channels.headway_s) if has_headway else math.nan
    channels.rel_speed_mps = lead.rel_speed_mps if is_following else math.nan
    channels.rel_accel_mps2 = lead.rel_accel_mps2 if is_following else math.nan
    channels.reaction_s = lead.reaction_time_s
    channels.vehicle_group = classify_vehicle_group(signals, state.keeps_left)


@jit_inline
def derive_lane_change_channels(
    channels: Channels, state: ChannelState, lane: LaneTracker, signals: Signals, tick: int
) -> None:
    """Write the lane-change fields of `channels`.

    A lane change is risky if the time gap to the new lead or following vehicle is under 1 s.
    """
    if tick == lane.crossing_tick:
        gap_m = signals.gap_rear_m if signals.gap_rear_m < signals.gap_front_m else signals.gap_front_m
        state.crossing_headway_s = gap_m / signals.speed_mps
    lane_change = math.nan if math.isnan(signals.lateral_offset_m) else 1.0 if lane.has_changed_lane else 0.0
    channels.lane_change = lane_change
    if math.isnan(lane_change + signals.gap_front_m + signals.speed_mps):
        channels.risky_lane_change = channels.conservative_lane_change = math.nan
    else:
        headway_s = state.crossing_headway_s
        channels.risky_lane_change = lane_change if headway_s < _RISKY_HEADWAY_S else 0.0
        channels.conservative_lane_change = lane_change if headway_s >= _RISKY_HEADWAY_S else 0.0
