"""The gaps to the six nearest vehicles, measured along the lane as the simulation's own sensor does."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simbridge.carla.attach.lane_locator import MAX_HEIGHT_DIFFERENCE_M, LaneMeasurement
from simbridge.core.signals import GAP_SIGNALS, REL_SPEED_SIGNALS
from simbridge.world.actors import SENSOR_RANGE_M
from simbridge.world.sensors import LANE_OVERLAP_MARGIN_M, is_in_path

# The lane (1 is left) and the direction (1 is ahead) of each of GAP_SIGNALS.
_SLOTS = [(side, direction) for side in (0, 1, -1) for direction in (1, -1)]
_MAX_OVERHANG_M = 3.0  # Beyond the ends of the path.


class NearbyVehicle(NamedTuple):
    """Another vehicle, at the centre of its box."""

    x_m: float
    y_m: float
    z_m: float
    east_mps: float
    north_mps: float
    length_m: float
    width_m: float


class _Projection(NamedTuple):
    s_m: NDArray[np.float64]  # From the path's first point.
    d_m: NDArray[np.float64]  # Infinite beyond the path's ends.
    height_m: NDArray[np.float64]
    tangents: NDArray[np.float64]  # (n, 2)


def measure_gaps(
    lane: LaneMeasurement,
    length_m: float,
    width_m: float,
    speed_mps: float,
    vehicles: Sequence[NearbyVehicle],
) -> dict[str, float]:
    """Return the gap and relative speed signals. A vehicle that straddles a line is in both lanes.

    The front gap also covers any vehicle that is in the ego's path, whichever lane it is in.

    Args:
        lane: The ego's lane.
        length_m: The ego's length.
        width_m: The ego's width.
        speed_mps: The ego's speed.
        vehicles: The other vehicles.
    """
    path = lane.path.points[:, :3]
    if len(path) < 2:
        return {}
    table = np.array(vehicles).reshape(-1, len(NearbyVehicle._fields))
    positions_m, velocities_mps, lengths_m, widths_m = table[:, :3], table[:, 3:5], table[:, 5], table[:, 6]
    s_m, d_m, height_m, tangents = _project_onto_path(path, positions_m)
    ahead_m = s_m - _project_onto_path(path, path[[lane.path.origin_index]]).s_m
    rel_speeds_mps = (velocities_mps * tangents).sum(axis=1) - speed_mps
    gaps_m = np.abs(ahead_m) - (lengths_m + length_m) / 2

    # An ego that has drifted over a line faces the traffic of the lane that it is now in, oncoming or not.
    ego_lane_shift, lane_shifts = round(lane.offset_m / lane.width_m), np.round(d_m / lane.width_m)
    is_on_carriageway = (lane_shifts >= -lane.lane_index) & (lane_shifts < lane.lane_count - lane.lane_index)
    is_in_range = (np.abs(height_m) < MAX_HEIGHT_DIFFERENCE_M) & (np.abs(ahead_m) <= SENSOR_RANGE_M)
    is_sensed = is_in_range & (is_on_carriageway | (lane_shifts == ego_lane_shift))
    lateral_mps, is_threat = speed_mps * math.sin(lane.heading_error_rad), is_in_range & (ahead_m > 0)
    for index in np.flatnonzero(is_threat):
        left_m, width_sum_m = d_m[index] - lane.offset_m, width_m + widths_m[index]
        is_threat[index] = is_in_path(gaps_m[index], rel_speeds_mps[index], left_m, lateral_mps, width_sum_m)
    max_offsets_m = (lane.width_m + widths_m) / 2 - LANE_OVERLAP_MARGIN_M

    signals = {}
    for (side, direction), gap_name, speed_name in zip(_SLOTS, GAP_SIGNALS, REL_SPEED_SIGNALS, strict=True):
        is_in_lane = np.abs(d_m - (ego_lane_shift + side) * lane.width_m) < max_offsets_m
        is_in_slot = is_sensed & is_in_lane & (direction * ahead_m >= 0)
        slot_gaps_m = np.where(
            is_in_slot | is_threat if gap_name == "gap_front_m" else is_in_slot, gaps_m, np.inf
        )
        signals[gap_name] = float(slot_gaps_m.min(initial=np.inf))
        signals[speed_name] = (
            float(rel_speeds_mps[slot_gaps_m.argmin()]) if signals[gap_name] < np.inf else np.nan
        )
    return signals


def _project_onto_path(path: NDArray[np.float64], points: NDArray[np.float64]) -> _Projection:
    """Project each of the (n, 3) `points` onto the nearest segment of the (m, 3) polyline `path`."""
    segments = np.diff(path, axis=0)
    lengths_m = np.maximum(np.hypot(segments[:, 0], segments[:, 1]), 1e-6)
    tangents = segments[:, :2] / lengths_m[:, None]
    offsets_m = points[:, None, :2] - path[:-1, :2]
    along_m = (offsets_m * tangents).sum(axis=2)
    left_m = offsets_m[..., 1] * tangents[:, 0] - offsets_m[..., 0] * tangents[:, 1]
    overhang_m = along_m - np.clip(along_m, 0, lengths_m)
    nearest = np.hypot(overhang_m, left_m).argmin(axis=1)
    along_m, left_m, overhang_m = (
        each[np.arange(len(points)), nearest] for each in (along_m, left_m, overhang_m)
    )
    road_z_m = path[nearest, 2] + segments[nearest, 2] * along_m / lengths_m[nearest]
    return _Projection(
        (np.cumsum(lengths_m) - lengths_m)[nearest] + along_m,
        np.where(np.abs(overhang_m) > _MAX_OVERHANG_M, np.inf, left_m),
        points[:, 2] - road_z_m,
        tangents[nearest],
    )
