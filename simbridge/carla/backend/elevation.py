"""The road's height along the route. The simulation's road is flat, but CARLA's need not be."""

import numpy as np
from numpy.typing import NDArray

from simbridge.carla.lane_graph import LaneGraph
from simbridge.carla.transforms import Pose
from simbridge.jit.records import to_namespace
from simbridge.world.road.corridor import Corridor, compute_pose

LANE_SPACING_M = 5.0  # On a crest of 300 m radius, interpolating between such points errs by 1 cm.
_FLAT_TOLERANCE_M = 0.003
_CANDIDATE_COUNT = 24
_MISALIGNMENT_COST_M = 5.0  # For a lane at right angles to the route.


class ElevationProfile:
    def __init__(self, corridor: Corridor, lanes: LaneGraph) -> None:
        """Read the height at each station of `corridor` from the map's `lanes`."""
        self._stations = corridor.stations
        self._route = to_namespace(corridor.route)  # A record's fields are slow to read from Python.
        self._loop_length_m = float(corridor.route.length_m) if corridor.route.closed else None
        self._s_m = np.arange(len(corridor.stations)) * corridor.route.step_m
        self._z_m = _compute_station_heights(corridor, lanes)
        self._pitch_rad = np.arctan(np.gradient(self._z_m, self._s_m))

    def interpolate_height_m[T: (float, NDArray[np.float64])](self, s_m: T) -> T:
        return self._interpolate_profile(s_m, self._z_m)

    def interpolate_pitch_rad[T: (float, NDArray[np.float64])](self, s_m: T) -> T:
        return self._interpolate_profile(s_m, self._pitch_rad)

    def _interpolate_profile[T: (float, NDArray[np.float64])](self, s_m: T, values: NDArray[np.float64]) -> T:
        return np.interp(s_m % self._loop_length_m if self._loop_length_m else s_m, self._s_m, values)

    def compute_pose(self, s_m: float, d_m: float) -> Pose:
        """Return the pose on the road's surface at `s_m` and `d_m`, heading along the road."""
        x_m, y_m, heading_rad = compute_pose(self._stations, self._route, s_m, d_m)
        return Pose(x_m, y_m, self.interpolate_height_m(s_m), heading_rad, self.interpolate_pitch_rad(s_m))


def _compute_station_heights(corridor: Corridor, lanes: LaneGraph) -> NDArray[np.float64]:
    """Match each station's first lane to a map lane. At a bridge, continuity in height selects the level."""
    stations, point_z_m = corridor.stations, lanes.points[:, 2]
    if len(point_z_m) == 0 or np.ptp(point_z_m) < _FLAT_TOLERANCE_M:
        return np.full(len(stations), point_z_m[0] if len(point_z_m) else 0.0)
    from scipy.spatial import KDTree  # Slow to import, and a flat road does not need it.

    rows, first_lane_indices = np.arange(len(stations)), stations["first_lane_index"]
    d_m = (
        stations["edges_m"][rows, first_lane_indices] + stations["edges_m"][rows, first_lane_indices + 1]
    ) / 2
    x_m, y_m = (
        stations["x_m"] - d_m * stations["sin_heading"],
        stations["y_m"] + d_m * stations["cos_heading"],
    )
    ranks = np.arange(1, min(_CANDIDATE_COUNT, len(point_z_m)) + 1)
    _, candidates = KDTree(lanes.points[:, :2]).query(np.column_stack([x_m, y_m]), ranks)

    lane_x_m, lane_y_m, lane_z_m, heading_rad, _ = np.moveaxis(lanes.points[candidates], -1, 0)
    east_m, north_m = x_m[:, None] - lane_x_m, y_m[:, None] - lane_y_m
    slopes = np.concatenate([np.gradient(lane.points[:, 2], lane.distances_m) for lane in lanes.lanes])
    heights_m = lane_z_m + slopes[candidates] * (east_m * np.cos(heading_rad) + north_m * np.sin(heading_rad))
    misalignments = np.abs(np.sin(heading_rad - stations["heading_rad"][:, None]))
    costs_m = np.hypot(east_m, north_m) + _MISALIGNMENT_COST_M * misalignments

    z_m = np.empty(len(stations))
    z_m[0] = heights_m[0, costs_m[0].argmin()]
    for index in range(1, len(stations)):
        z_m[index] = heights_m[index, (costs_m[index] + np.abs(heights_m[index] - z_m[index - 1])).argmin()]
    return z_m
