"""Generated and imported roads, compared with CARLA's own OpenDRIVE reader, `carla.Map`."""

import math

import numpy as np
import pytest

import simbridge
from simbridge.scenario.schema import RoadConfig
from simbridge.world.road.cache import read_opendrive
from simbridge.world.road.corridor import compute_pose, find_station, get_lane_centre_m
from simbridge.world.road.generator import generate_corridor
from simbridge.world.road.opendrive import import_corridor
from tests.world.road.opendrive_fixtures import PUBLIC_ROADS, build_road, import_roads

pytestmark = pytest.mark.carla


def compute_left_offset_m(waypoint, x_m, y_m):
    """Return the offset of (`x_m`, `y_m`) to the left of a CARLA `waypoint`, whose y axis is mirrored."""
    location, right = waypoint.transform.location, waypoint.transform.get_right_vector()
    return (location.x - x_m) * right.x + (location.y + y_m) * right.y


@pytest.mark.parametrize(
    ("scenario", "overrides"),
    [
        ("monotone-highway", {}),
        ("two-lane-groups", {}),
        ("two-lane-groups", {"road.lanes": 3, "road.min_radius_m": 400, "road.length_m": 6000}),
        ("cut-in", {}),
    ],
)
def test_generated_road_lane_signals_match_carla(offline_carla, scenario, overrides, tmp_path):
    run = simbridge.run(scenario, duration=900, overrides=overrides, out=tmp_path, report=False)
    carla_map = offline_carla.Map("generated", (tmp_path / "road.xodr").read_text())
    assert np.abs(run.signals["x_m", "y_m"].to_numpy()).max() < 5000
    for row in (
        run.signals.gather_every(23)
        .filter(run.signals["lateral_offset_m"][::23].abs() < 1.5)
        .rows(named=True)
    ):
        waypoint = carla_map.get_waypoint(offline_carla.Location(row["x_m"], -row["y_m"], 0))
        centre, right = waypoint.transform.location, waypoint.transform.get_right_vector()
        left_m = -((row["x_m"] - centre.x) * right.x + (-row["y_m"] - centre.y) * right.y)
        heading_error_deg = (row["yaw_deg"] + waypoint.transform.rotation.yaw + 180) % 360 - 180
        assert row["lateral_offset_m"] == pytest.approx(left_m, abs=0.01)
        assert row["heading_error_deg"] == pytest.approx(heading_error_deg, abs=0.1)
        assert (row["lane"], row["lane_width_m"]) == (
            row["lane_count"] + waypoint.lane_id,
            waypoint.lane_width,
        )


def test_carla_follows_generated_loop_across_road_links(offline_carla):
    carla_map = offline_carla.Map("generated", generate_corridor(RoadConfig()).opendrive)
    start = waypoint = carla_map.get_waypoint_xodr(1, -2, 50.0)
    for _ in range(220):
        (waypoint,) = waypoint.next(100.0)
    assert waypoint.transform.location.distance(start.transform.location) < 1


@pytest.mark.parametrize("name", PUBLIC_ROADS)
def test_imported_lane_geometry_matches_carla(offline_carla, public_data, name):
    text = read_opendrive(public_data / "roads" / f"{name}.xodr")
    corridor, carla_map = import_corridor(text, name), offline_carla.Map(name, text)
    stations, route = corridor.stations, corridor.route
    rng = np.random.default_rng(0)
    errors_m, errors_deg = [], []
    for s_m in rng.uniform(1, route.length_m - 1, 1500):
        index, remainder_m = find_station(route, s_m)
        station, next_station = stations[index], stations[index + 1]
        lane_index = station.first_lane_index + rng.integers(station.lane_count)
        centre_m = np.interp(
            remainder_m,
            [0, route.step_m],
            [get_lane_centre_m(each, lane_index) for each in (station, next_station)],
        )
        offset_m = rng.uniform(-1, 1)
        x_m, y_m, heading_rad = compute_pose(stations, route, s_m, centre_m + offset_m)
        waypoint = carla_map.get_waypoint(offline_carla.Location(x_m, -y_m, 0))
        transform = waypoint.transform
        error_deg = (math.degrees(heading_rad) + transform.rotation.yaw + 180) % 360 - 180
        is_under_bridge = name == "Town04" and abs(error_deg) > 45
        if not waypoint.is_junction and not is_under_bridge and waypoint.lane_width > 2.5:
            errors_m.append(abs(offset_m - compute_left_offset_m(waypoint, x_m, y_m)))
            errors_deg.append(abs(error_deg))
    assert len(errors_m) > 1100
    assert max(errors_m) < 0.05
    assert np.quantile(errors_deg, 0.95) < 0.25


@pytest.mark.parametrize("name", PUBLIC_ROADS)
def test_imported_road_lateral_offset_matches_carla(offline_carla, public_data, name):
    road_file = public_data / "roads" / f"{name}.xodr"
    carla_map = offline_carla.Map(name, read_opendrive(road_file))
    signals = simbridge.run("monotone-highway", duration=200, road=road_file).signals.gather_every(3)
    errors_m = []
    for x_m, y_m, yaw_deg, offset_m in signals.select(
        "x_m", "y_m", "yaw_deg", "lateral_offset_m"
    ).iter_rows():
        nearest = carla_map.get_waypoint(offline_carla.Location(x_m, -y_m, 0))
        if not nearest.is_junction and math.cos(math.radians(yaw_deg + nearest.transform.rotation.yaw)) > 0.7:
            # Near a lane border, CARLA may return the adjacent lane.
            adjacent = (nearest.get_left_lane(), nearest.get_right_lane()) if abs(offset_m) > 1 else ()
            errors_m.append(
                min(
                    abs(offset_m - compute_left_offset_m(each, x_m, y_m))
                    for each in (nearest, *adjacent)
                    if each
                )
            )
    assert len(errors_m) > 0.7 * len(signals)
    assert max(errors_m) < 0.05


def test_carla_evaluates_normalized_spiral(offline_carla):
    corridor = import_roads(build_road(1, shape='<spiral curvStart="0.01" curvEnd="0.01"/>'))
    location = (
        offline_carla.Map("normalized", corridor.opendrive)
        .get_waypoint_xodr(1, -1, 50 * math.pi)
        .transform.location
    )
    assert (location.x, -location.y) == pytest.approx((101.75, 100), abs=0.01)
