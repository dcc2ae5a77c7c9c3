"""Procedural roads of lines, spirals and arcs, generated as a corridor and an OpenDRIVE document.

A loop is one random sector repeated three times around a centre, so it closes exactly. Each sector is
one OpenDRIVE road, because CARLA cannot follow a loop of fewer than three roads.
"""

import math
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from simbridge.core.errors import InputError
from simbridge.jit.random_streams import create_generator
from simbridge.scenario.schema import RoadConfig
from simbridge.world.road.corridor import STATION_SPACING_M, Corridor, build_corridor

_SECTOR_COUNT = 3
_SECTOR_TURN_RAD = 2 * math.pi / _SECTOR_COUNT
_MEDIAN_SHOULDER_M = 1.5
_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(3)


@dataclass(frozen=True)
class _Segment:
    """A line, arc or spiral: its curvature varies linearly with distance."""

    length_m: float
    start_curvature_per_m: float = 0.0
    end_curvature_per_m: float = 0.0


def generate_corridor(road: RoadConfig) -> Corridor:
    """Generate the loop or straight that `road` describes.

    Raises:
        InputError: `road.length_m` is too short for a loop with `road.min_radius_m`.
    """
    closed = road.shape == "loop"
    sectors = [_generate_sector(road)] * _SECTOR_COUNT if closed else [[_Segment(road.length_m)]]
    segments = [segment for sector in sectors for segment in sector]
    boundaries_m = np.concatenate([[0], np.cumsum([segment.length_m for segment in segments])])
    station_s_m = np.linspace(0, boundaries_m[-1], round(boundaries_m[-1] / STATION_SPACING_M) + 1)
    unique_s_m, inverse_indices = np.unique(np.concatenate([station_s_m, boundaries_m]), return_inverse=True)
    poses = _integrate_poses(segments, boundaries_m, unique_s_m)[inverse_indices]
    station_count = len(station_s_m)
    station_xy_m = poses[:station_count, :2]
    poses[:, :2] -= (station_xy_m.min(axis=0) + station_xy_m.max(axis=0)) / 2  # CARLA needs a centred map.

    # The reference line is midway across the lanes, so that `s_m` approximates the distance in all of them.
    edges_m = (np.arange(road.lanes + 1) - road.lanes / 2) * road.lane_width_m
    paved_m = [edges_m[0] - road.shoulder_m, edges_m[-1] + _MEDIAN_SHOULDER_M]
    return build_corridor(
        poses[:station_count],
        np.tile(edges_m, (station_count, 1)),
        np.tile(paved_m, (station_count, 1)),
        length_m=boundaries_m[-1],
        closed=closed,
        opendrive=_build_opendrive(road, sectors, poses[station_count:]),
    )


def _generate_sector(road: RoadConfig) -> list[_Segment]:
    """Return random left and right curves, separated by straights, that turn by `_SECTOR_TURN_RAD` in all."""
    rng, length_m = create_generator(road.seed, "road"), road.length_m / _SECTOR_COUNT
    spiral_m = min(0.12 * road.min_radius_m, 200.0)
    for curve_count in range(max(int(length_m / road.min_radius_m / 1.1), 1), 0, -1):
        turn_weights = np.where(np.arange(curve_count) % 3 == 2, -0.6, 1.0)
        turns_rad = turn_weights * rng.uniform(0.7, 1.3, curve_count)
        turns_rad *= _SECTOR_TURN_RAD / turns_rad.sum()
        for max_radius_factor in (1.8, 1.3, 1.0):
            radii_m = road.min_radius_m * rng.uniform(1, max_radius_factor, curve_count)
            arcs_m = np.abs(turns_rad) * radii_m - spiral_m
            total_straight_m = length_m - (arcs_m + 2 * spiral_m).sum()
            if arcs_m.min() > 1 and total_straight_m > 0.05 * length_m:
                straight_weights = rng.uniform(0.4, 1, curve_count)
                straights_m = total_straight_m * straight_weights / straight_weights.sum()
                return [
                    segment
                    for straight_m, arc_m, curvature_per_m in zip(
                        straights_m, arcs_m, np.sign(turns_rad) / radii_m, strict=True
                    )
                    for segment in (
                        _Segment(straight_m),
                        _Segment(spiral_m, 0, curvature_per_m),
                        _Segment(arc_m, curvature_per_m, curvature_per_m),
                        _Segment(spiral_m, curvature_per_m, 0),
                    )
                ]
    raise InputError(
        f"road.length_m: a loop with road.min_radius_m = {road.min_radius_m:g} needs "
        f"{7.1 * road.min_radius_m:.0f} m; increase road.length_m or decrease road.min_radius_m"
    )


def _integrate_poses(
    segments: list[_Segment], boundaries_m: NDArray[np.float64], sample_s_m: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return (n, 3) x, y and heading at the sorted `sample_s_m`.

    The heading is exact, and Gauss-Legendre quadrature integrates it to the position.
    """
    lengths_m, start_curvatures, end_curvatures = np.array(
        [[each.length_m, each.start_curvature_per_m, each.end_curvature_per_m] for each in segments]
    ).T
    start_headings_rad = np.concatenate([[0], np.cumsum(lengths_m * (start_curvatures + end_curvatures) / 2)])

    def compute_heading_rad(s_m: NDArray[np.float64]) -> NDArray[np.float64]:
        index = np.clip(np.searchsorted(boundaries_m, s_m) - 1, 0, len(segments) - 1)
        local_s_m = s_m - boundaries_m[index]
        slope = (end_curvatures - start_curvatures)[index] / lengths_m[index]
        return start_headings_rad[index] + local_s_m * (start_curvatures[index] + slope * local_s_m / 2)

    half_steps_m = np.diff(sample_s_m) / 2
    nodes_m = sample_s_m[:-1, None] + half_steps_m[:, None] * (1 + _GAUSS_NODES)
    steps = half_steps_m * (np.exp(1j * compute_heading_rad(nodes_m)) * _GAUSS_WEIGHTS).sum(axis=1)
    points = np.concatenate([[0], np.cumsum(steps)])
    return np.column_stack([points.real, points.imag, compute_heading_rad(sample_s_m)])


def _build_opendrive(
    road: RoadConfig, sectors: list[list[_Segment]], segment_poses: NDArray[np.float64]
) -> str:
    """Return the OpenDRIVE 1.6 document of `sectors`, whose segments start at `segment_poses`."""
    root = ElementTree.Element("OpenDRIVE")
    header = _add_element(root, "header", revMajor=1, revMinor=6, name="simbridge", vendor="simbridge")
    _add_element(header, "geoReference").text = "+proj=tmerc +lat_0=0 +lon_0=0 +datum=WGS84 +units=m"
    closed, start_poses = len(sectors) > 1, iter(segment_poses.tolist())
    for index, segments in enumerate(sectors):
        length_m = sum(segment.length_m for segment in segments)
        element = _add_element(root, "road", id=index + 1, junction=-1, length=length_m, rule="RHT")
        if closed:
            link = _add_element(element, "link")
            for tag, step, contact_point in (("predecessor", -1, "end"), ("successor", 1, "start")):
                linked_id = (index + step) % len(sectors) + 1
                _add_element(link, tag, elementType="road", elementId=linked_id, contactPoint=contact_point)
        road_type = _add_element(element, "type", s=0, type="motorway")
        _add_element(road_type, "speed", max=road.speed_limit_kph, unit="km/h")
        plan_view, s_m = _add_element(element, "planView"), 0.0
        for segment in segments:
            _add_geometry(plan_view, segment, s_m, next(start_poses))
            s_m += segment.length_m
        _add_element(_add_element(element, "elevationProfile"), "elevation", s=0, a=0, b=0, c=0, d=0)
        _add_lanes(element, road, closed)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def _add_geometry(plan_view: ElementTree.Element, segment: _Segment, s_m: float, pose: list[float]) -> None:
    x_m, y_m, hdg_rad = pose
    geometry = _add_element(plan_view, "geometry", s=s_m, x=x_m, y=y_m, hdg=hdg_rad, length=segment.length_m)
    start_per_m, end_per_m = segment.start_curvature_per_m, segment.end_curvature_per_m
    if start_per_m != end_per_m:
        _add_element(geometry, "spiral", curvStart=start_per_m, curvEnd=end_per_m)
    elif start_per_m:
        _add_element(geometry, "arc", curvature=start_per_m)
    else:
        _add_element(geometry, "line")


def _add_lanes(element: ElementTree.Element, road: RoadConfig, closed: bool) -> None:
    """Add the lanes of `road` to `element`. Lane -1 is the fast lane, and lane 1 the median's shoulder."""
    lanes = _add_element(element, "lanes")
    _add_element(lanes, "laneOffset", s=0, a=road.lanes * road.lane_width_m / 2, b=0, c=0, d=0)
    section = _add_element(lanes, "laneSection", s=0)
    sides = {name: _add_element(section, name) for name in ("left", "center", "right")}
    rows = [("left", "shoulder", _MEDIAN_SHOULDER_M, "none"), ("center", "none", 0.0, "solid")]
    rows += [("right", "driving", road.lane_width_m, "broken")] * (road.lanes - 1)
    rows += [("right", "driving", road.lane_width_m, "solid"), ("right", "shoulder", road.shoulder_m, "none")]
    for index, (side, lane_type, width_m, mark) in enumerate(rows):
        lane_id = 1 - index
        lane = _add_element(sides[side], "lane", id=lane_id, type=lane_type, level="false")
        if width_m and closed:
            link = _add_element(lane, "link")
            _add_element(link, "predecessor", id=lane_id)
            _add_element(link, "successor", id=lane_id)
        if width_m:
            _add_element(lane, "width", sOffset=0, a=width_m, b=0, c=0, d=0)
        change = "both" if mark == "broken" else "none"
        _add_element(lane, "roadMark", sOffset=0, type=mark, color="standard", width=0.15, laneChange=change)


def _add_element(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {key: str(value) for key, value in attributes.items()})
