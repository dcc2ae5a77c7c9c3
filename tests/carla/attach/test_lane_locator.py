import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simbridge.carla.attach.gap_sensor import NearbyVehicle, measure_gaps
from simbridge.carla.attach.lane_locator import LANE_SPACING_M, LaneLocator
from simbridge.carla.transforms import Pose
from tests.carla.helpers import create_lane_graph, create_opendrive, has_left_lane
from tests.carla.host_client import advance_on_through_lane

pytestmark = pytest.mark.carla

RADIUS_M = 300


@pytest.fixture(scope="module")
def bend():
    return create_lane_graph(
        create_opendrive(f'<arc curvature="{1 / RADIUS_M}"/>', left_lanes=1), LANE_SPACING_M
    )


@pytest.fixture(scope="module")
def town04_graph(town04_opendrive):
    return create_lane_graph(town04_opendrive, LANE_SPACING_M)


@pytest.fixture
def town_locator(town04_graph):
    return LaneLocator(town04_graph, 12)


def create_bend_pose(s_m, d_m, heading_error_rad=0.0):
    angle_rad, radius_m = s_m / RADIUS_M, RADIUS_M - d_m
    x_m, y_m = radius_m * math.sin(angle_rad), RADIUS_M - radius_m * math.cos(angle_rad)
    return Pose(x_m, y_m, 0.0, angle_rad + heading_error_rad)


def create_bend_vehicle(s_m, d_m, speed_mps, length_m=4.0):
    x_m, y_m, z_m, heading_rad, _ = create_bend_pose(s_m, d_m)
    velocity_mps = speed_mps * math.cos(heading_rad), speed_mps * math.sin(heading_rad)
    return NearbyVehicle(x_m, y_m, z_m, *velocity_mps, length_m, 1.8)


def create_waypoint_pose(waypoint, left_m=0.0, heading_error_rad=0.0):
    transform = waypoint.transform
    location, heading_rad = transform.location, -math.radians(transform.rotation.yaw)
    x_m, y_m = location.x - left_m * math.sin(heading_rad), left_m * math.cos(heading_rad) - location.y
    return Pose(x_m, y_m, location.z, heading_rad + heading_error_rad)


@given(s_m=st.floats(5, 990), d_m=st.floats(-7, 3), error_rad=st.floats(-0.3, 0.3))
def test_offset_heading_and_curvature_match_the_circle_even_in_the_oncoming_lane(bend, s_m, d_m, error_rad):
    lane = LaneLocator(bend, 50).locate_pose(create_bend_pose(s_m, d_m, error_rad))

    assert lane.lane_count == 2
    assert -5.25 + 3.5 * lane.lane_index + lane.offset_m == pytest.approx(d_m, abs=0.005)
    assert abs(lane.offset_m) < 1.77 or (d_m > 0 and lane.lane_index == 1)
    assert lane.heading_error_rad == pytest.approx(error_rad, abs=0.001)
    assert lane.curvature_per_m == pytest.approx(1 / (RADIUS_M + 5.25 - 3.5 * lane.lane_index), rel=0.002)


def test_pose_far_from_the_road_has_no_lane(bend):
    assert LaneLocator(bend, 50).locate_pose(create_bend_pose(100, -30)) is None


def test_gaps_are_bumper_to_bumper_along_the_bend(bend):
    lane = LaneLocator(bend, 250).locate_pose(create_bend_pose(300, -5.0))
    rows = [(400, -5.25, 20), (430, -5.25, 1), (280, -1.75, 33, 12), (320, 1.75, -25), (50, -5.25, 20)]

    signals = measure_gaps(lane, 5.0, 1.8, 25.0, [create_bend_vehicle(*row) for row in rows])

    scale = 1 + 5.25 / RADIUS_M
    assert signals["gap_front_m"] == pytest.approx(100 * scale - 4.5, abs=0.1)
    assert signals["rel_speed_front_mps"] == pytest.approx(-5, abs=0.01)
    assert signals["gap_left_rear_m"] == pytest.approx(20 * scale - 8.5, abs=0.1)
    assert signals["rel_speed_left_rear_mps"] == pytest.approx(8, abs=0.01)
    assert signals["gap_rear_m"] == signals["gap_left_front_m"] == math.inf


@pytest.mark.parametrize(("d_m", "expected_mps"), [(-1.0, math.nan), (1.0, -50)])
def test_oncoming_traffic_counts_only_once_the_ego_is_in_its_lane(bend, d_m, expected_mps):
    lane = LaneLocator(bend, 150).locate_pose(create_bend_pose(300, d_m))

    signals = measure_gaps(lane, 5.0, 1.8, 25.0, [create_bend_vehicle(380, 1.75, -25)])

    assert signals["gap_left_front_m"] == math.inf
    assert (signals["gap_front_m"] < 80) == (d_m > 0)
    assert signals["rel_speed_front_mps"] == pytest.approx(expected_mps, abs=0.01, nan_ok=True)


@pytest.mark.parametrize(("error_rad", "is_threat"), [(0.0, True), (0.04, False)])
def test_ego_over_a_line_keeps_the_leader_of_its_old_lane_unless_it_is_leaving(bend, error_rad, is_threat):
    lane = LaneLocator(bend, 150).locate_pose(create_bend_pose(300, -3.4, error_rad))
    truck = create_bend_vehicle(330, -5.25, 18)._replace(width_m=2.5)

    signals = measure_gaps(lane, 5.0, 1.8, 25.0, [truck])

    assert lane.lane_index + round(lane.offset_m / lane.width_m) == 1
    assert signals["gap_front_m"] == (signals["gap_right_front_m"] if is_threat else math.inf)
    assert signals["gap_right_front_m"] < 30


def test_vehicle_on_a_bridge_above_has_no_gap(bend):
    lane = LaneLocator(bend, 150).locate_pose(create_bend_pose(300, -5.0))

    signals = measure_gaps(lane, 5.0, 1.8, 25.0, [create_bend_vehicle(340, -5.25, 0)._replace(z_m=7.0)])

    assert signals["gap_front_m"] == math.inf


@pytest.mark.parametrize("lane_id", [-1, -4, 3, 6])
def test_weaving_vehicle_keeps_its_lane_through_town04s_junctions(town04, town_locator, lane_id):
    waypoint = town04.get_waypoint_xodr(38, lane_id, 10)
    errors_m, junction_count, numberings = [], 0, set()
    for step in range(700):
        offset_m = 0.7 * math.sin(step / 9)
        lane = town_locator.locate_pose(create_waypoint_pose(waypoint, offset_m, 0.026 * math.cos(step / 9)))
        assert lane.is_marked
        errors_m.append(abs(lane.offset_m - offset_m))
        numberings.add((lane.lane_index, lane.lane_count))
        junction_count += waypoint.is_junction
        waypoint = advance_on_through_lane(waypoint, 3.0)

    assert junction_count > 50
    assert max(errors_m) < 0.05
    assert [lane_count for _, lane_count in numberings] == [4]


@pytest.mark.parametrize("lane_id", [-4, 6])
def test_path_follows_the_through_lane_past_forks(town04, town04_graph, lane_id):
    locator, waypoint = LaneLocator(town04_graph, 250), town04.get_waypoint_xodr(38, lane_id, 10)
    poses = []
    for _ in range(400):
        poses.append(create_waypoint_pose(waypoint))
        waypoint = advance_on_through_lane(waypoint, 5.0)

    for index in range(40, 360, 10):
        lane = locator.locate_pose(poses[index])
        vehicles = [NearbyVehicle(*poses[index + step][:3], 0, 0, 0, 1.8) for step in (40, -40)]
        signals = measure_gaps(lane, 0.0, 1.8, 0.0, vehicles)
        expected_m = [
            sum(math.dist(poses[at][:2], poses[at + 1][:2]) for at in range(first, first + 40))
            for first in (index, index - 40)
        ]
        assert [signals["gap_front_m"], signals["gap_rear_m"]] == pytest.approx(expected_m, abs=0.3)


@pytest.mark.parametrize("left_m", [-0.3, 0.3])
def test_pose_at_the_start_of_a_fork_does_not_select_the_slip_road(town04, town_locator, left_m):
    approach = town04.get_waypoint_xodr(39, -4, 135)
    fork_m = approach.next_until_lane_end(1.0)[-1].s - approach.s
    for shift_m in np.linspace(-0.03, 0.03, 31):
        for past_m in (-2, -1, 0, 1, 4, 8, 12):
            pose = create_waypoint_pose(advance_on_through_lane(approach, fork_m + shift_m + past_m), left_m)
            assert town_locator.locate_pose(pose).offset_m == pytest.approx(left_m, abs=0.02)


def test_turn_at_a_crossroads_is_unmarked(town04, town_locator):
    def is_turn(start, end):
        start, end = create_waypoint_pose(start), create_waypoint_pose(end)
        is_sharp = math.cos(end.heading_rad - start.heading_rad) < math.cos(math.radians(80))
        return is_sharp and math.dist(start[:3], end[:3]) < 20

    turns = [start for start, end in town04.get_topology() if start.is_junction and is_turn(start, end)]

    lanes = [town_locator.locate_pose(create_waypoint_pose(start.next(8.0)[0])) for start in turns]

    assert len(lanes) > 20
    assert not any(lane.is_marked for lane in lanes)


def test_taking_an_exit_is_no_lane_departure(town04, town_locator):
    waypoint, lanes = town04.get_waypoint_xodr(38, -4, 10), []
    for _ in range(2500):
        lanes.append(town_locator.locate_pose(create_waypoint_pose(waypoint)))
        branches = waypoint.next(1.0)
        waypoint = branches[0] if len(branches) == 1 else min(branches, key=has_left_lane)

    assert {1, 4} <= {lane.lane_count for lane in lanes}
    assert max(abs(lane.offset_m) for lane in lanes if lane.is_marked) < 0.6


def test_going_straight_where_the_map_only_turns_is_no_lane_departure(town04, town_locator):
    start = create_waypoint_pose(town04.get_waypoint_xodr(864, -1, 0.1))
    cos, sin = math.cos(start.heading_rad), math.sin(start.heading_rad)

    lanes = [
        town_locator.locate_pose(start._replace(x_m=start.x_m + along_m * cos, y_m=start.y_m + along_m * sin))
        for along_m in range(-10, 30)
    ]

    assert lanes[0].is_marked and lanes[-1].is_marked
    assert max(abs(lane.offset_m) for lane in lanes if lane.is_marked) < 0.6
