"""Classify the surrounding traffic into Wang's eight vehicle groups.

A group combines three conditions: the ego is in a passing lane, it has a lead vehicle, and a vehicle in the
adjacent lane restricts a lane change.
"""

import math

from simbridge.core.signals import VEHICLE_GROUPS, Signals
from simbridge.jit.compiler import jit_inline
from simbridge.monitor.lead_tracker import FOLLOWING_RANGE_M

# A vehicle in the adjacent faster or slower lane restricts the ego within these distances.
_FASTER_LANE_FRONT_M, _FASTER_LANE_REAR_M = 60.0, 65.0
_SLOWER_LANE_FRONT_M, _SLOWER_LANE_REAR_M = 55.0, 50.0
# The terms of an index into VEHICLE_GROUPS.
_PASSING_LANE_OFFSET, _FOLLOWING_OFFSET, _RESTRICTED_OFFSET = 4, 2, 1


@jit_inline
def classify_vehicle_group(signals: Signals, keeps_left: bool) -> float:
    """Return the index into `VEHICLE_GROUPS` for `signals`, or NaN if a required signal is missing.

    With `keeps_left`, the traffic is mirrored, so that an index has the same meaning for a model on any
    road. Only the nearest vehicles ahead and behind in the adjacent lane are sensed, and either one
    restricts the ego. Two that are too close to merge between therefore count as one, as in the paper.
    """
    lanes_from_kerb = signals.lane_count - signals.lane - 1 if keeps_left else signals.lane
    is_in_passing_lane = lanes_from_kerb > 0
    if is_in_passing_lane == keeps_left:
        front_gap_m, rear_gap_m = signals.gap_left_front_m, signals.gap_left_rear_m
    else:
        front_gap_m, rear_gap_m = signals.gap_right_front_m, signals.gap_right_rear_m
    if math.isnan(lanes_from_kerb + signals.gap_front_m + front_gap_m + rear_gap_m):
        return math.nan
    if is_in_passing_lane:
        group_index = _PASSING_LANE_OFFSET
        is_restricted = front_gap_m < _SLOWER_LANE_FRONT_M or rear_gap_m < _SLOWER_LANE_REAR_M
    else:
        group_index = 0
        is_restricted = front_gap_m < _FASTER_LANE_FRONT_M or rear_gap_m < _FASTER_LANE_REAR_M
    if is_restricted:
        group_index += _RESTRICTED_OFFSET
    if signals.gap_front_m < FOLLOWING_RANGE_M:
        group_index += _FOLLOWING_OFFSET
    return float(group_index)


def get_vehicle_group_names(keeps_left: bool) -> tuple[str, ...]:
    """Return the name of each group index. With `keeps_left`, the names state the ego's unmirrored side."""
    if keeps_left:
        return VEHICLE_GROUPS[_PASSING_LANE_OFFSET:] + VEHICLE_GROUPS[:_PASSING_LANE_OFFSET]
    return VEHICLE_GROUPS
