"""Conversion of a route to a corridor: assigns lane indices and projects borders onto a reference line."""

from dataclasses import dataclass, replace

import numpy as np

from simbridge.core.errors import InputError
from simbridge.world.road.corridor import (
    MAX_LANE_COUNT,
    MIN_LANE_WIDTH_M,
    STATION_SPACING_M,
    Corridor,
    build_corridor,
)
from simbridge.world.road.opendrive.carriageways import Lane, Points
from simbridge.world.road.opendrive.reference_line import Metres, ReferenceLine, build_reference_line
from simbridge.world.road.opendrive.routing import NetworkRoute

_MIN_ROUTE_LENGTH_M = 10.0
_SHOULDER_RANGE_M = (0.5, 4.0)  # The paved width on each side of the lanes is clipped to this range.
_MIN_ROAD_WIDTH_M = 1.5


@dataclass(frozen=True)
class _RouteSection:
    """A carriageway or the interior of a junction."""

    chains: dict[int, tuple[Lane, ...]]  # The consecutive lanes of each corridor lane index.

    @property
    def length_m(self) -> float:
        return sum(lane.carriageway.length_m for lane in next(iter(self.chains.values())))

    def has_full_width(self, lane_index: int) -> bool:
        chain = self.chains.get(lane_index, ())
        return bool(chain) and all(lane.width_m.min() >= MIN_LANE_WIDTH_M for lane in chain)


def build_route_corridor(route: NetworkRoute, start_fraction: float, opendrive: str) -> Corridor:
    """Build the corridor of `route`, starting at `start_fraction` of its first carriageway's length.

    `opendrive` is stored in the corridor. Raises InputError if the route is too short or too narrow.
    """
    sections, closed, warning = _assign_lane_indices(route)
    reference_chains = _choose_reference_chains(sections)
    centres = [lane.centre for chain in reference_chains for lane in chain]
    line, centre_s_m = build_reference_line(centres, closed)
    start_m = float(np.interp(start_fraction, np.linspace(0, 1, len(centre_s_m[0])), centre_s_m[0]))
    remaining_s_m = iter(centre_s_m)
    section_s_m = [np.concatenate([next(remaining_s_m) for _ in chain]) for chain in reference_chains]

    def sample_stations(from_m: float, length_m: float) -> tuple[Metres, Metres, Metres]:
        if not length_m >= _MIN_ROUTE_LENGTH_M:
            raise InputError(f"only {max(length_m, 0):.0f} m of road can be driven from the start")
        s_m = from_m + np.linspace(0.0, length_m, round(length_m / STATION_SPACING_M) + 1)
        if closed:
            s_m = np.append(s_m[:-1] % line.length_m, s_m[0])
        return s_m, *_compute_cross_sections(line, sections, section_s_m, s_m)

    length_m = line.length_m if closed else line.length_m - start_m
    s_m, edges_m, paved_m = sample_stations(start_m, length_m)
    max_widths_m = np.diff(edges_m).max(axis=1)
    if max_widths_m.max() < _MIN_ROAD_WIDTH_M:
        raise InputError(f"no lane of the route is wider than {max_widths_m.max():.1f} m")
    # Trim the ends of an open route where the road tapers below a drivable width.
    first, last = np.flatnonzero(max_widths_m >= min(MIN_LANE_WIDTH_M, 0.9 * max_widths_m.max()))[[0, -1]]
    if not closed and last - first + 1 < len(s_m):
        length_m = s_m[last] - s_m[first]
        s_m, edges_m, paved_m = sample_stations(s_m[first], length_m)
    points, tangents = line.interpolate_pose(s_m)
    poses = np.column_stack([points.real, points.imag, np.angle(tangents)])
    corridor = build_corridor(poses, edges_m, paved_m, length_m=length_m, closed=closed, opendrive=opendrive)
    if route.steps[0].carriageway.is_left_hand_traffic:
        corridor.stations["passing_side"] = -1
    return replace(corridor, warning=warning)


def _assign_lane_indices(route: NetworkRoute) -> tuple[list[_RouteSection], bool, str]:
    """Return the sections of `route`, whether the corridor is closed, and a warning if it was truncated.

    A loop stays closed only if each lane returns to its own index.
    """
    sections, offset = [], 0  # `offset` is the corridor index of the carriageway's rightmost lane.
    for step in route.steps:
        lanes = (Lane(step.carriageway, index) for index in range(len(step.carriageway.lane_ids)))
        sections.append(_RouteSection({offset + lane.index: (lane,) for lane in lanes}))
        if step.connection:
            if chains := {offset + index: chain for index, chain in step.connection.chains.items() if chain}:
                sections.append(_RouteSection(chains))
            offset -= step.connection.lane_shift
    min_index = min(min(section.chains) for section in sections)
    max_index = max(max(section.chains) for section in sections)
    candidates = [
        _clip_sections(sections, first_index)
        for first_index in range(max(min_index, 1 - MAX_LANE_COUNT), min(max_index, MAX_LANE_COUNT) + 1)
    ]
    clipped = max(candidates, key=lambda each: (len(each), sum(len(section.chains) for section in each)))
    if len(clipped) == len(sections):
        return clipped, route.closed and offset == 0, ""
    length_m = sum(section.length_m for section in clipped)
    warning = f"the route ends after {length_m:,.0f} m, where it has shifted by over {MAX_LANE_COUNT} lanes"
    return clipped, False, warning


def _clip_sections(sections: list[_RouteSection], first_index: int) -> list[_RouteSection]:
    """Keep MAX_LANE_COUNT lanes from `first_index`, renumbered from 0; stop at a section that has none."""
    clipped = []
    for section in sections:
        chains = {
            index - first_index: chain
            for index, chain in section.chains.items()
            if 0 <= index - first_index < MAX_LANE_COUNT
        }
        if not chains:
            break
        clipped.append(_RouteSection(chains))
    return clipped


def _choose_reference_chains(sections: list[_RouteSection]) -> list[tuple[Lane, ...]]:
    """Return the lanes that the reference line follows in each of `sections`.

    It stays on one lane index for as long as possible, so that it is parallel to the through lanes.
    """
    remaining_m = np.zeros((len(sections) + 1, MAX_LANE_COUNT))
    for row, section in reversed(list(enumerate(sections))):
        for lane_index in filter(section.has_full_width, section.chains):
            remaining_m[row, lane_index] = section.length_m + remaining_m[row + 1, lane_index]
    reference_chains, lane_index = [], 0
    for row, section in enumerate(sections):
        if row == 0 or not remaining_m[row, lane_index]:
            scores = {
                index: (remaining_m[row, index], chain[0].width_m.mean().round(2), -index)
                for index, chain in section.chains.items()
            }
            lane_index = max(scores, key=scores.__getitem__)
        reference_chains.append(section.chains[lane_index])
    return reference_chains


def _compute_cross_sections(
    line: ReferenceLine, sections: list[_RouteSection], section_s_m: list[Metres], s_m: Metres
) -> tuple[Metres, Metres]:
    """Return the lane borders and the pavement edges at each station in `s_m`, as offsets from `line`."""
    edges_m, paved_m = np.zeros((len(s_m), MAX_LANE_COUNT + 1)), np.zeros((len(s_m), 2))
    section_indices = np.searchsorted([span_m[0] for span_m in section_s_m[1:]], s_m, side="right")
    order = np.argsort(section_indices, kind="stable")
    rows_by_section = np.split(order, np.searchsorted(section_indices[order], np.arange(1, len(sections))))
    for section, span_m, rows in zip(sections, section_s_m, rows_by_section, strict=True):
        if not len(rows):
            continue
        lane_indices = sorted(section.chains)
        chains = [section.chains[index] for index in lane_indices]
        polylines = [
            [lane.carriageway.pavement_edges[0] for lane in chains[0]],
            *([lane.borders[0] for lane in chain] for chain in chains),
            [lane.borders[1] for lane in chains[-1]],
            [lane.carriageway.pavement_edges[1] for lane in chains[-1]],
        ]
        right_m, *borders_m, left_m = (
            _compute_lateral_offsets_m(line, np.concatenate(parts), span_m, s_m[rows]) for parts in polylines
        )
        # A missing lane gets its neighbour's border on both sides, and so has zero width.
        border_indices = np.searchsorted(lane_indices, np.arange(MAX_LANE_COUNT + 1))
        edges_m[rows] = np.maximum.accumulate(np.array(borders_m)[border_indices]).T
        paved_m[rows, 0] = borders_m[0] - np.clip(borders_m[0] - right_m, *_SHOULDER_RANGE_M)
        paved_m[rows, 1] = borders_m[-1] + np.clip(left_m - borders_m[-1], *_SHOULDER_RANGE_M)
    return edges_m, paved_m


def _compute_lateral_offsets_m(line: ReferenceLine, border: Points, span_m: Metres, s_m: Metres) -> Metres:
    """Return the offset of `border` from `line` at each `s_m`. `span_m` is its approximate range of s."""
    initial_s_m = np.interp(np.linspace(0, 1, len(border)), np.linspace(0, 1, len(span_m)), span_m)
    border_s_m, border_d_m = line.project_points(border, initial_s_m)
    return np.interp(s_m, np.maximum.accumulate(border_s_m), border_d_m)
