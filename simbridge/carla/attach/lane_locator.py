"""Locate a vehicle in its lane on the server's map.

The nearest lane, which is CARLA's own answer, flips as a car crosses the centre line, and in a junction it is
often a crossing lane. So the lane is selected here, among those that run in the vehicle's direction.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from simbridge.carla.attach.lane_paths import PATH_STEP_M, LaneCursor, LaneNavigator, LanePath
from simbridge.carla.lane_graph import LaneGraph, LanePoint
from simbridge.carla.transforms import Pose, wrap_angle

LANE_SPACING_M = 2.0
MAX_HEIGHT_DIFFERENCE_M = 2.5  # Anything farther above or below is on another level.
_SEARCH_RADIUS_M = 20.0  # Across five lanes.
_MAX_OFFSET_M = 9.0  # Farther from every lane, the vehicle has left the road.
_MAX_HEADING_ERROR_RAD = 1.2
_MAX_IN_LANE_HEADING_ERROR_RAD = 0.25
_MAX_PARALLEL_ANGLE_RAD = 0.2
_HEADING_COST_M_PER_RAD = 8.0
_HYSTERESIS_M = 0.6  # Where lanes overlap at a fork, another must fit this much better to take over.
_MAX_MARKED_CURVATURE_PER_M = 1 / 50  # A sharper junction lane is a turn: it is unmarked, and drivers cut it.
_MAX_TRACKED_BRANCHES = 6
_MIN_LANE_WIDTH_M, _MAX_BORDER_GAP_M = 2.0, 0.4


class LaneMeasurement(NamedTuple):
    lane_index: int  # From the right.
    lane_count: int
    width_m: float
    offset_m: float
    heading_error_rad: float
    curvature_per_m: float
    is_marked: bool  # False in a turn, where the offset says nothing about lane keeping.
    path: LanePath


class LaneLocator:
    def __init__(self, graph: LaneGraph, range_m: float) -> None:
        """`graph` must be sampled at `LANE_SPACING_M`. Each path reaches `range_m` in both directions."""
        self._graph, self._navigator = graph, LaneNavigator(range_m)
        self._tree = KDTree(graph.points[:, :2])
        self._branches: list[LaneCursor] = []
        self._previous: LaneMeasurement | None = None

    def locate_pose(self, pose: Pose) -> LaneMeasurement | None:
        """Return the lane at `pose`, or None off the road. Call it with the poses of one drive, in order."""
        graph = self._graph
        indices = np.array(self._tree.query_ball_point(pose[:2], _SEARCH_RADIUS_M), int)
        x_m, y_m, z_m, heading_rad, width_m = graph.points[indices].T
        along_m, left_m = _rotate_into_heading(pose.x_m - x_m, pose.y_m - y_m, heading_rad)
        heading_error_rad = np.abs(wrap_angle(pose.heading_rad - heading_rad))
        is_abreast = (
            (np.abs(along_m) < LANE_SPACING_M)
            & (np.abs(z_m - pose.z_m) < MAX_HEIGHT_DIFFERENCE_M)
            & (heading_error_rad < _MAX_HEADING_ERROR_RAD)
        )
        is_candidate = is_abreast & (np.abs(left_m) < _MAX_OFFSET_M)
        if not is_candidate.any():
            self._branches, self._previous = [], None
            return None
        # Adjacent lanes tie on the line between them, whatever their widths.
        costs_m = (
            np.abs(left_m)
            - width_m / 2
            + _HEADING_COST_M_PER_RAD * heading_error_rad
            + 0.02 * np.abs(along_m)
        )
        index = indices[np.where(is_candidate, costs_m, np.inf).argmin()]
        nearest = LaneCursor(
            graph.lanes[graph.point_lane_indices[index]], float(graph.point_distances_m[index])
        )
        cursor = self._select_branch(next(iter(self._move_abreast(nearest, pose)), nearest), pose)
        center = cursor.point
        offset_m, error_rad = _compute_errors(center, pose)

        if cursor.lane.is_junction and self._previous:
            # Lanes start and end inside a junction. The numbering is held, or each would be a lane change.
            lane_count = self._previous.lane_count
            lane_shift = round((self._previous.offset_m - offset_m) / max(center.width_m, _MIN_LANE_WIDTH_M))
            lane_index = min(max(self._previous.lane_index + lane_shift, 0), lane_count - 1)
        else:
            is_parallel = is_abreast & (
                np.abs(wrap_angle(heading_rad - center.heading_rad)) < _MAX_PARALLEL_ANGLE_RAD
            )
            centers_m, widths_m = (offset_m - left_m)[is_parallel], width_m[is_parallel]
            lane_index = _count_adjacent_lanes(-centers_m, widths_m, center.width_m)
            lane_count = lane_index + 1 + _count_adjacent_lanes(centers_m, widths_m, center.width_m)

        path = self._navigator.trace_path(cursor)
        curvature_per_m = _compute_curvature(path)
        is_marked = not cursor.lane.is_junction or (
            _is_in_lane(center, offset_m, error_rad) and abs(curvature_per_m) < _MAX_MARKED_CURVATURE_PER_M
        )
        self._previous = LaneMeasurement(
            lane_index, lane_count, center.width_m, offset_m, error_rad, curvature_per_m, is_marked, path
        )
        return self._previous

    def _select_branch(self, nearest: LaneCursor, pose: Pose) -> LaneCursor:
        """Junction lanes overlap. Prefer those that continue the previous lane and contain `pose`."""
        continuations = [moved for branch in self._branches for moved in self._move_abreast(branch, pose)]
        costs_m: dict[LaneCursor, float] = {}
        for rank, cursor in enumerate(continuations):
            # At the start of a fork, the nearest lane may be a branch while ours has not ended yet.
            if cursor.lane.is_junction or nearest.lane.is_junction:
                center = cursor.point
                offset_m, error_rad = _compute_errors(center, pose)
                if _is_in_lane(center, offset_m, error_rad):
                    bonus_m = _HYSTERESIS_M if rank == 0 else 0.0
                    costs_m.setdefault(
                        cursor, abs(offset_m) + _HEADING_COST_M_PER_RAD * abs(error_rad) - bonus_m
                    )
        self._branches = sorted(costs_m, key=costs_m.__getitem__)[:_MAX_TRACKED_BRANCHES] or [nearest]
        return self._branches[0]

    def _move_abreast(self, cursor: LaneCursor, pose: Pose) -> list[LaneCursor]:
        """Return the positions beside `pose` on the lane of `cursor`; past a fork, one for each branch."""
        center = cursor.point
        east_m, north_m = pose.x_m - center.x_m, pose.y_m - center.y_m
        if math.hypot(east_m, north_m) > _SEARCH_RADIUS_M:
            return []
        along_m, _ = _rotate_into_heading(east_m, north_m, center.heading_rad)
        return self._navigator.advance_cursor(cursor, float(along_m))


def _rotate_into_heading[T: (float, NDArray[np.float64])](
    east_m: T, north_m: T, heading_rad: T
) -> tuple[T, T]:
    """Return the components along `heading_rad` and to its left."""
    cos, sin = np.cos(heading_rad), np.sin(heading_rad)
    return east_m * cos + north_m * sin, north_m * cos - east_m * sin


def _compute_errors(center: LanePoint, pose: Pose) -> tuple[float, float]:
    """Return the lateral offset and the heading error of `pose` from `center`."""
    _, left_m = _rotate_into_heading(pose.x_m - center.x_m, pose.y_m - center.y_m, center.heading_rad)
    return float(left_m), wrap_angle(pose.heading_rad - center.heading_rad)


def _is_in_lane(center: LanePoint, offset_m: float, heading_error_rad: float) -> bool:
    return (
        abs(offset_m) < center.width_m / 2 + 0.05 and abs(heading_error_rad) < _MAX_IN_LANE_HEADING_ERROR_RAD
    )


def _compute_curvature(path: LanePath) -> float:
    headings_rad = path.points[max(path.origin_index - 1, 0) : path.origin_index + 2, 3]
    return float(headings_rad[-1] - headings_rad[0]) / (PATH_STEP_M * max(len(headings_rad) - 1, 1))


def _count_adjacent_lanes(
    centers_m: NDArray[np.float64], widths_m: NDArray[np.float64], own_width_m: float
) -> int:
    """Count contiguous lanes towards positive `centers_m`. They may belong to other roads."""
    lane_count, edge_m = 0, own_width_m / 2
    inner_edges_m, is_wide = centers_m - widths_m / 2, widths_m > _MIN_LANE_WIDTH_M
    while (is_adjacent := is_wide & (np.abs(inner_edges_m - edge_m) < _MAX_BORDER_GAP_M)).any():
        lane_count, edge_m = lane_count + 1, edge_m + widths_m[is_adjacent][0]
    return lane_count
