import math

import numpy as np
import pytest

from tests.carla.helpers import create_lane_graph, create_opendrive, for_official_versions

pytestmark = pytest.mark.carla


@for_official_versions
def test_interpolated_points_lie_on_a_tight_arc_in_driving_order(version):
    graph = create_lane_graph(
        create_opendrive('<arc curvature="0.05"/>', length_m=90, left_lanes=1), 2.0, version
    )

    radii_m = []
    for lane in graph.lanes:
        points = np.array([lane.interpolate_point(s_m) for s_m in np.linspace(0, lane.length_m, 200)])
        steps = np.diff(points[:, :2], axis=0)
        assert np.cos(np.arctan2(steps[:, 1], steps[:, 0]) - points[1:, 3]).min() > 0.99
        assert np.ptp(np.hypot(points[:, 0], points[:, 1] - 20)) < 0.001
        radii_m.append(math.hypot(points[0, 0], points[0, 1] - 20))
    assert sorted(radii_m) == pytest.approx([18.25, 21.75, 25.25], abs=0.001)


@for_official_versions
def test_town_lanes_end_where_their_successors_start(town04_opendrive, town04, version):
    graph = create_lane_graph(town04_opendrive, 2.0, version)

    gaps_m = [
        math.dist(lane.points[-1, :3], each.points[0, :3]) for lane in graph.lanes for each in lane.successors
    ]
    assert len(gaps_m) == len(town04.get_topology())
    assert max(gaps_m) < 0.1


@pytest.mark.parametrize(
    ("version", "rule", "expected"),
    [("0.9.16", None, False), ("0.9.16", "RHT", False), ("0.9.16", "LHT", True), ("0.9.15", "LHT", False)],
)
def test_traffic_side_is_the_one_that_the_client_applies(version, rule, expected):
    graph = create_lane_graph(create_opendrive(left_lanes=1, rule=rule), 2.0, version)

    assert graph.is_left_hand_traffic == expected
    assert all(
        (lane.points[-1, 0] > lane.points[0, 0]) == (math.cos(lane.points[0, 3]) > 0) for lane in graph.lanes
    )
