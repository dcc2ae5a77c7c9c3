"""Route selection in a road network.

Lanes are connected geometrically, where one ends and the next begins. This needs no link records, which
are often missing or wrong in real files, and handles all junction types in the same way.
"""

import cmath
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from simbridge.world.road.opendrive.carriageways import Carriageway, Lane

# Tolerances between the end of a lane and the start of its successor.
_MAX_GAP_M = 3.0  # Enough to skip a few short lane sections.
_MAX_OVERLAP_M = 0.5
_MAX_LATERAL_OFFSET_M = 1.2  # Less than half a lane.
_MAX_HEADING_CHANGE_RAD = math.radians(40)
_MIN_END_WIDTH_M = 1.0

_MAX_STRAIGHT_TURN_RAD = math.radians(30)
_LOOP_SCORE_FACTOR = 2.0  # A loop is preferred to an equally long open route, whose end ends the drive.
_MAX_SEARCH_NODES = 200


@dataclass(frozen=True)
class Connection:
    """A link from one carriageway to `target`, direct or through a junction."""

    target: Carriageway
    lane_shift: int  # Lane k leads to lane k + lane_shift.
    chains: dict[int, tuple[Lane, ...]]  # For each lane index that continues, its lanes in the junction.
    turn_rad: float


@dataclass(frozen=True)
class RouteStep:
    """A carriageway and its connection to the next; None at the end of an open route."""

    carriageway: Carriageway
    connection: Connection | None


@dataclass(frozen=True)
class NetworkRoute:
    """A path through a `RoadNetwork`."""

    steps: list[RouteStep]
    closed: bool


class RoadNetwork:
    """A graph of the carriageways outside junctions, each with the connection that through traffic takes."""

    def __init__(self, carriageways: list[Carriageway]) -> None:
        successors = _find_lane_successors(carriageways)
        self._candidates = {
            carriageway: _select_through_connections(list(_find_connections(carriageway, successors)))
            for carriageway in carriageways
            if not carriageway.is_in_junction
        }
        self._connections = {
            carriageway: self._choose_connection(candidates)
            for carriageway, candidates in self._candidates.items()
        }

    def trace_route(self, first: Carriageway) -> NetworkRoute:
        """Return the route from `first` to a dead end or a revisit. It is closed if it revisits `first`."""
        steps: dict[Carriageway, RouteStep] = {}
        current = first
        while True:
            connection = self._connections[current]
            if connection is None or (
                connection.target is not first
                and (connection.target in steps or connection.target is current)
            ):
                return NetworkRoute([*steps.values(), RouteStep(current, None)], closed=False)
            steps[current] = RouteStep(current, connection)
            current = connection.target
            if current is first:
                return NetworkRoute(list(steps.values()), closed=True)

    def find_longest_route(self) -> NetworkRoute:
        """Return the route with the most lane-metres, which favours a motorway over a longer urban route."""
        route_lane_metres: dict[Carriageway, float] = {}  # Of the route that starts at each carriageway.
        on_cycle: set[Carriageway] = set()
        for first in self._connections:
            path_indices: dict[Carriageway, int] = {}
            current: Carriageway | None = first
            while current is not None and current not in route_lane_metres and current not in path_indices:
                path_indices[current] = len(path_indices)
                connection = self._connections[current]
                current = connection.target if connection else None
            path = list(path_indices)
            if current is not None and current in path_indices:
                path, cycle = path[: path_indices[current]], path[path_indices[current] :]
                route_lane_metres |= dict.fromkeys(cycle, sum(map(_compute_lane_metres, cycle)))
                on_cycle.update(cycle)
            total = 0.0 if current is None else route_lane_metres[current]
            for carriageway in reversed(path):
                total = route_lane_metres[carriageway] = total + _compute_lane_metres(carriageway)

        def score_start(carriageway: Carriageway) -> tuple[int, float]:
            factor = _LOOP_SCORE_FACTOR if carriageway in on_cycle else 1.0
            return round(route_lane_metres[carriageway] * factor), _compute_lane_metres(carriageway)

        return self.trace_route(max(self._connections, key=score_start))

    def _choose_connection(self, candidates: list[Connection]) -> Connection | None:
        """Return the one of `candidates` that reaches most road, so that a fork avoids the dead end."""
        if len(candidates) < 2:
            return candidates[0] if candidates else None
        return max(
            candidates, key=lambda each: (round(self._measure_reachable_m(each.target)), -each.turn_rad)
        )

    def _measure_reachable_m(self, first: Carriageway) -> float:
        """Return the road length found by a breadth-first search from `first`, up to `_MAX_SEARCH_NODES`."""
        queue, visited = [first], {first}
        for carriageway in queue:
            unvisited = [each.target for each in self._candidates[carriageway] if each.target not in visited]
            if len(queue) < _MAX_SEARCH_NODES:
                queue += unvisited
                visited.update(unvisited)
        return sum(carriageway.length_m for carriageway in queue)


def _compute_lane_metres(carriageway: Carriageway) -> float:
    return carriageway.length_m * len(carriageway.lane_ids)


def _compute_end_tangent(lane: Lane, sample_index: int) -> complex:
    """Return the unit tangent of `lane` at its first (`sample_index` 0) or last (-1) sample."""
    before, after = (lane.borders[:, :2] if sample_index == 0 else lane.borders[:, -2:]).sum(axis=0)
    return cmath.rect(1.0, cmath.phase(after - before))


def _find_lane_successors(carriageways: list[Carriageway]) -> dict[Lane, list[Lane]]:
    """Map each lane of `carriageways` to the lanes that begin where it ends."""
    lanes = [Lane(each, index) for each in carriageways for index in range(len(each.lane_ids))]
    starts, ends = (np.array([lane.borders[:, index] for lane in lanes]) for index in (0, -1))
    is_start_wide, is_end_wide = (np.abs(np.diff(pair)[:, 0]) > _MIN_END_WIDTH_M for pair in (starts, ends))
    starts, ends = starts.mean(axis=1), ends.mean(axis=1)
    start_tangents = [_compute_end_tangent(lane, 0) for lane in lanes]
    tree = KDTree(np.column_stack([starts.real, starts.imag]))
    successors: dict[Lane, list[Lane]] = defaultdict(list)
    for index in np.flatnonzero(is_end_wide):
        end_tangent = _compute_end_tangent(lanes[index], -1)
        gaps_m = {}
        for candidate in sorted(tree.query_ball_point([ends[index].real, ends[index].imag], _MAX_GAP_M)):
            gap = (starts[candidate] - ends[index]) / end_tangent
            is_aligned = abs(cmath.phase(start_tangents[candidate] / end_tangent)) < _MAX_HEADING_CHANGE_RAD
            is_adjacent = gap.real > -_MAX_OVERLAP_M and abs(gap.imag) < _MAX_LATERAL_OFFSET_M
            if is_start_wide[candidate] and is_aligned and is_adjacent:
                gaps_m[lanes[candidate]] = gap.real
        # A candidate that begins at the end of a nearer candidate is not a direct successor.
        limit_m = min((gap_m + lane.carriageway.length_m for lane, gap_m in gaps_m.items()), default=0.0)
        successors[lanes[index]] = [
            lane for lane, gap_m in gaps_m.items() if gap_m < limit_m - _MAX_OVERLAP_M
        ]
    return successors


def _find_connections(carriageway: Carriageway, successors: dict[Lane, list[Lane]]) -> Iterator[Connection]:
    """Yield a connection to each carriageway that `carriageway` leads to, directly or through a junction."""
    links_by_target: dict[Carriageway, list[tuple[int, int, tuple[Lane, ...]]]] = defaultdict(list)
    for index in range(len(carriageway.lane_ids)):
        visited = set(first_lanes := successors[Lane(carriageway, index)])
        queue: list[tuple[Lane, tuple[Lane, ...]]] = [(lane, ()) for lane in first_lanes]
        for lane, chain in queue:
            if lane.carriageway.is_in_junction:
                queue += [(each, (*chain, lane)) for each in successors[lane] if each not in visited]
                visited.update(successors[lane])
            else:
                links_by_target[lane.carriageway].append((index, lane.index - index, chain))
    for target, links in links_by_target.items():
        lane_shift = Counter(shift for _, shift, _ in links).most_common(1)[0][0]
        chains = {index: chain for index, shift, chain in links if shift == lane_shift}
        from_lane, to_lane = Lane(carriageway, min(chains)), Lane(target, min(chains) + lane_shift)
        rotation = _compute_end_tangent(to_lane, 0) / _compute_end_tangent(from_lane, -1)
        yield Connection(target, lane_shift, chains, abs(cmath.phase(rotation)))


def _select_through_connections(connections: list[Connection]) -> list[Connection]:
    """Return the best of `connections`: the straight ones, if any, and of these the ones with most lanes."""
    scores = [(each.turn_rad < _MAX_STRAIGHT_TURN_RAD, len(each.chains)) for each in connections]
    return [each for each, score in zip(connections, scores, strict=True) if score == max(scores)]
