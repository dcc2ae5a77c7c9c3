"""Build a road's surface with the official client's parser, by the rules of CARLA's mesh generator.

It runs in the client's interpreter (Python 3.8 or later): `mesher.py [CHUNK_LENGTH_M] < ROAD > STRIPS`. Each
strip is a lane section, as a list of cross-sections: the x, y and z of one edge, and of the other. Without
a chunk length the road is a town's, whose mesh was modelled and is exact. It crashes where CARLA does.
"""

import itertools
import json
import math
import os
import sys
from xml.etree import ElementTree

output = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # The client prints to standard output.

import carla  # noqa: E402

VERTEX_SPACING_M = 4.0
END_MARGIN_M = 0.005  # CARLA has no waypoint at a road's very end.


def is_straight(road, start_m, end_m):
    """As `Lane::IsStraight`: the section lies on one line, and no elevation record has a c or d term."""
    geometry = [each for each in road.iterfind("planView/geometry") if float(each.get("s")) <= start_m][-1]
    elevations = road.iterfind("elevationProfile/elevation")
    return (
        geometry.find("line") is not None
        and end_m <= float(geometry.get("s")) + float(geometry.get("length"))
        and not any(float(elevation.get(term)) for elevation in elevations for term in "cd")
    )


def compute_cross_section(carla_map, road_id, outer_lane_ids, s_m):
    edges = []
    for lane_id in outer_lane_ids:
        waypoint = carla_map.get_waypoint_xodr(road_id, lane_id, s_m)
        if waypoint is None:
            return None
        transform, half_width_m = waypoint.transform, waypoint.lane_width / 2
        center, right = transform.location, transform.get_right_vector()
        edges += [
            (center.x + side_m * right.x, center.y + side_m * right.y, center.z)
            for side_m in (-half_width_m, half_width_m)
        ]
    first, second = max(itertools.product(edges[:2], edges[2:]), key=lambda pair: math.dist(*pair))
    return [*first, *second]


def create_strips(opendrive, chunk_length_m):
    root, carla_map = ElementTree.fromstring(opendrive), carla.Map("mesh", opendrive)
    if chunk_length_m and any(junction.find("connection") is None for junction in root.iterfind("junction")):
        sys.exit("a junction has an empty mesh")
    for road in root.iterfind("road"):
        sections = road.findall("lanes/laneSection")
        bounds_m = [float(section.get("s")) for section in sections] + [float(road.get("length"))]
        for section, start_m, end_m in zip(sections, bounds_m, bounds_m[1:]):
            lane_ids = sorted({int(lane.get("id")) for lane in section.iterfind("*/lane")} - {0})
            if not lane_ids:
                continue
            is_coarse = chunk_length_m and is_straight(road, start_m, end_m)
            spacing_m = chunk_length_m if is_coarse else VERTEX_SPACING_M
            first_m, last_m = start_m + END_MARGIN_M, end_m - END_MARGIN_M
            stations_m = [
                first_m + spacing_m * index for index in range(math.ceil((last_m - first_m) / spacing_m))
            ]
            cross_sections = [
                compute_cross_section(carla_map, int(road.get("id")), (lane_ids[0], lane_ids[-1]), s_m)
                for s_m in [*stations_m, last_m]
            ]
            yield [cross_section for cross_section in cross_sections if cross_section]


chunk_length_m = float(sys.argv[1]) if sys.argv[1:] else None
output.write(json.dumps(list(create_strips(sys.stdin.buffer.read().decode(), chunk_length_m))))
output.flush()
