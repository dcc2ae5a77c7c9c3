"""Movement along the lane graph. At a fork, the through lane comes first."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simbridge.carla.lane_graph import LanePoint, MapLane
from simbridge.carla.transforms import wrap_angle

PATH_STEP_M = 6.0
FORWARD, BACKWARD = 1, -1
_FORK_LOOKAHEAD_M = 18.0
_MAX_OVERHANG_M = 2.0  # Past a dead end, where a lane's samples may stop short.


class LaneCursor(NamedTuple):
    """A position on a lane's centre line."""

    lane: MapLane
    distance_m: float

    @property
    def point(self) -> LanePoint:
        return self.lane.interpolate_point(self.distance_m)


class LanePath(NamedTuple):
    """A lane's centre line through its successors and predecessors, every `PATH_STEP_M`."""

    points: NDArray[np.float64]  # (n, 4): x_m, y_m, z_m and an unwrapped heading_rad.
    origin_index: int  # The point at the cursor from which the path was traced.


class LaneNavigator:
    def __init__(self, range_m: float) -> None:
        """Paths reach at least `range_m` in each direction, or else to the end of the road."""
        self._step_count = math.ceil(range_m / PATH_STEP_M) + 1
        self._get_branches = functools.cache(_sort_branches)
        self._get_chain = functools.cache(self._create_chain)

    def advance_cursor(self, cursor: LaneCursor, step_m: float) -> list[LaneCursor]:
        """Return the positions `step_m` ahead of `cursor` (negative for behind), one for each branch."""
        lane, distance_m = cursor.lane, cursor.distance_m + step_m
        if 0 <= distance_m <= lane.length_m:
            return [LaneCursor(lane, distance_m)]
        direction, excess_m = (
            (FORWARD, distance_m - lane.length_m) if distance_m > 0 else (BACKWARD, distance_m)
        )
        branches = self._get_branches(lane, direction)
        if not branches:
            return [LaneCursor(lane, distance_m)] if abs(excess_m) < _MAX_OVERHANG_M else []
        entries = (_get_entry(branch, direction) for branch in branches)
        return [moved for entry in entries for moved in self.advance_cursor(entry, excess_m)]

    def trace_path(self, cursor: LaneCursor) -> LanePath:
        """Return the through lane's centre line around `cursor`."""
        distances_m, columns = self._get_chain(cursor.lane)
        behind_count = min(max(int((cursor.distance_m - distances_m[0]) / PATH_STEP_M), 0), self._step_count)
        ahead_count = min(max(int((distances_m[-1] - cursor.distance_m) / PATH_STEP_M), 0), self._step_count)
        samples_m = cursor.distance_m + PATH_STEP_M * np.arange(-behind_count, ahead_count + 1)
        return LanePath(
            np.column_stack([np.interp(samples_m, distances_m, each) for each in columns]), behind_count
        )

    def _create_chain(self, lane: MapLane) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Join `lane` to its through lanes. Returns distances from its start, and (4, n) point columns."""
        behind, ahead = (self._follow_through_lanes(lane, direction) for direction in (BACKWARD, FORWARD))
        lanes = [*reversed(behind), lane, *ahead]
        starts_m = np.cumsum([0.0, *(each.length_m for each in lanes[:-1])])
        distances_m = np.concatenate(
            [start + each.distances_m for start, each in zip(starts_m, lanes, strict=True)]
        )
        columns = np.concatenate([each.points[:, :4] for each in lanes]).T.copy()
        columns[3] = np.unwrap(columns[3])
        return distances_m - starts_m[len(behind)], columns

    def _follow_through_lanes(self, lane: MapLane, direction: int) -> list[MapLane]:
        lanes, remaining_m = [], self._step_count * PATH_STEP_M
        while remaining_m > 0 and (branches := self._get_branches(lane, direction)):
            lane = branches[0]
            lanes.append(lane)
            remaining_m -= lane.length_m
        return lanes


def _get_entry(lane: MapLane, direction: int) -> LaneCursor:
    return LaneCursor(lane, 0.0 if direction == FORWARD else lane.length_m)


def _sort_branches(lane: MapLane, direction: int) -> list[MapLane]:
    """Order the lanes that adjoin `lane`: those with a parallel lane first, then the straightest."""

    def compute_rank(branch: MapLane) -> tuple[bool, float]:
        entry = _get_entry(branch, direction)
        farther = branch.interpolate_point(entry.distance_m + direction * _FORK_LOOKAHEAD_M)
        return not branch.has_parallel_lane, abs(wrap_angle(farther.heading_rad - entry.point.heading_rad))

    return sorted(lane.successors if direction == FORWARD else lane.predecessors, key=compute_rank)
