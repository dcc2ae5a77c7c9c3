import contextlib

import numpy as np
import polars as pl
import pytest

import simbridge
from simbridge.carla.backend.carla_backend import CarlaBackend
from simbridge.carla.config import CameraSpec, CarlaConfig
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.config import SimulationConfig
from simbridge.simulation.session import SimulationSession
from tests.carla.helpers import (
    RESTORED,
    connect_client,
    create_opendrive,
    for_all_versions,
    get_server_state,
    run_on_carla,
)
from tests.helpers import assert_same_tables

pytestmark = pytest.mark.carla

ALERT_AND_ALONE = {"driver.kss": 2, "traffic.vehicles": 0}
EMPTY_STRAIGHT = {"road.shape": "straight", "road.length_m": 4000, **ALERT_AND_ALONE}
EGO_ROLE, TRAFFIC_ROLE = "simbridge-hero", "simbridge-traffic"


def start_session(address, overrides, cameras=None, **config):
    backend, scenario = (
        CarlaBackend(CarlaConfig(address), cameras),
        load_scenario("monotone-highway", overrides),
    )
    return SimulationSession(scenario, 1, SimulationConfig(**config), backend=backend), backend


def advance_session(session, duration_s, **controls):
    for _ in range(round(30 * duration_s)):
        session.advance_tick(controls or None)


def observe_world(carla, address, session, **controls):
    """Connect a second client, and advance `session` so that it receives frames."""
    world = connect_client(carla, address).get_world()
    wait_for_last_frame(world)  # Its stream takes a moment to open.
    advance_session(session, 0.5, **controls)
    wait_for_last_frame(world)
    return world


def wait_for_last_frame(world):
    with contextlib.suppress(RuntimeError):
        while True:
            world.wait_for_tick(0.3)


def find_vehicles(world, role):
    return [each for each in world.get_actors().filter("vehicle.*") if each.attributes["role_name"] == role]


def get_bumpers(carla, vehicle):
    """Return the locations of the rear and the front."""
    box, transform = vehicle.bounding_box, vehicle.get_transform()
    return [transform.transform(carla.Location(box.location.x + sign * box.extent.x)) for sign in (-1, 1)]


@for_all_versions
@pytest.mark.parametrize("scenario", ["monotone-highway", "two-lane-groups"])
def test_main_scenario_matches_the_embedded_backend_and_replays_exactly(carla, address, scenario, tmp_path):
    run = run_on_carla(address, scenario, seed=3, duration=30, out=tmp_path / "run")

    embedded, details = simbridge.run(scenario, seed=3, duration=30), run.info["backend_details"]
    assert run.info["backend"] == details["name"] == "carla"
    assert details["client_version"] == details["server_version"]
    assert run.summary["distance_km"] == pytest.approx(embedded.summary["distance_km"], rel=0.05)
    assert run.summary["road_departures"] == run.summary["collisions"] == 0
    assert_same_tables(simbridge.replay(tmp_path / "run"), run, ("estimates", "events"))
    assert get_server_state(carla, address) == RESTORED


@pytest.mark.long
@pytest.mark.parametrize("scenario", ["monotone-highway", "two-lane-groups"])
def test_sdlp_and_headway_match_the_embedded_backend_over_long_drives(address, scenario):
    """Over three seeds: traffic is chaotic, and any perturbation moves one drive's headway by a tenth."""
    bridged = [run_on_carla(address, scenario, seed=seed, duration=1200).summary for seed in (1, 2, 3)]
    embedded = [simbridge.run(scenario, seed=seed, duration=1200).summary for seed in (1, 2, 3)]

    for metric in ("sdlp_m", "mean_headway_s"):
        expected = sum(summary[metric] for summary in embedded)
        assert sum(summary[metric] for summary in bridged) == pytest.approx(expected, rel=0.2)


@pytest.mark.long
def test_drowsy_driver_is_warned(address):
    run = run_on_carla(address, seed=1, duration=150, overrides={"driver.kss": 9, "traffic.vehicles": 0})

    assert run.events.filter(kind="drowsiness", presented=True).height > 0


@pytest.mark.long
@pytest.mark.parametrize(
    "handling",
    [
        {"steering_gain": 0.5, "yaw_lag_s": 0.3, "pedal_gain": 0.8, "pedal_lag_s": 0.5},
        {"steering_gain": 1.4, "yaw_lag_s": 0.05, "pedal_gain": 1.8, "understeer_s2_per_m": 0.0},
    ],
)
def test_control_adapter_compensates_for_different_handling(fake_server, handling):
    fake_server.set_options(**handling)
    options = {"seed": 2, "duration": 60, "overrides": {**ALERT_AND_ALONE, "driver.speed_kph": 95}}

    run, embedded = run_on_carla(fake_server.address, **options), simbridge.run("monotone-highway", **options)

    assert run.summary["lane_departures"] == 0
    assert (run.signals["speed_mps"] - embedded.signals["speed_mps"]).abs().max() < 1.5
    expected_deg = embedded.signals["steering_wheel_deg"].std()
    assert run.signals["steering_wheel_deg"].std() == pytest.approx(expected_deg, rel=0.25)


def test_safe_stop_reaches_the_vehicle_with_brake_and_hazard_lights(carla, address):
    session, _ = start_session(address, {**EMPTY_STRAIGHT, "event": [{"do": "fall_unconscious", "at_s": 2}]})
    with session:
        advance_session(session, 35)
        (ego,) = find_vehicles(observe_world(carla, address, session), EGO_ROLE)
        speed_mps, lights, brake = ego.get_velocity().length(), ego.get_light_state(), ego.get_control().brake

    assert "safe_stop" in session.result.events["kind"]
    assert speed_mps < 0.1 and brake > 0
    flags = carla.VehicleLightState
    expected = flags.Brake | flags.LeftBlinker | flags.RightBlinker | flags.LowBeam  # It is midnight.
    assert int(lights) & expected == expected
    assert session.result.signals["accel_mps2"].rolling_mean(15).min() > -4
    assert session.result.summary["road_departures"] == 0


def test_emergency_braking_stops_short_of_a_stationary_vehicle(address):
    overrides = EMPTY_STRAIGHT | {
        "actor": [{"name": "wreck", "ahead_m": 160, "speed_kph": 0}],
        "event": [{"do": "ignore_traffic", "at_s": 0, "for_s": 12}],
        "driver.speed_kph": 80,
        "driver.overtakes": False,
    }

    live, muted = (
        run_on_carla(address, duration=13, overrides=overrides, warnings=w) for w in ("live", "muted")
    )

    assert (live.summary["collisions"], muted.summary["collisions"]) == (0, 1)


@for_all_versions
def test_server_shows_the_simulated_traffic_weather_and_ego(carla, address):
    overrides = EMPTY_STRAIGHT | {
        "actor": [
            {"name": "truck", "kind": "truck", "ahead_m": 40, "hold": True},
            {"name": "passer", "lane": 1, "ahead_m": -30, "hold": True},
        ],
        "environment.weather": "rain",
        "environment.time_of_day": "03:00",
        "driver.overtakes": False,
    }
    session, _ = start_session(address, overrides)
    with session:
        world = observe_world(carla, address, session)
        ((rear, front),) = (get_bumpers(carla, ego) for ego in find_vehicles(world, EGO_ROLE))
        bumpers = [get_bumpers(carla, vehicle) for vehicle in find_vehicles(world, TRAFFIC_ROLE)]
        passer, truck = sorted(bumpers, key=lambda ends: ends[0].x)
        weather, spectator = world.get_weather(), world.get_spectator().get_location()

    signals = session.result.signals.row(-1, named=True)
    assert truck[0].x - front.x == pytest.approx(signals["gap_front_m"], abs=0.3)
    assert rear.x - passer[1].x == pytest.approx(signals["gap_left_rear_m"], abs=0.3)
    assert passer[1].y - rear.y == pytest.approx(-3.75, abs=0.5)  # To the left.
    assert weather.precipitation > 0 and weather.sun_altitude_angle < -10
    assert 3 < rear.x - spectator.x < 15 and spectator.z > 2


def test_markings_lie_on_the_lane_borders_even_after_a_standstill(carla, fake_server):
    session, _ = start_session(fake_server.address, EMPTY_STRAIGHT, has_virtual_driver=False)
    with session:
        advance_session(session, 25, brake=1.0)
        lines = np.array([[*begin[:2], *end[:2]] for begin, end, *_ in fake_server.get_report()["lines"]])
        carla_map = connect_client(carla, fake_server.address).get_world().get_map()

    ego = session.result.signals.row(-1, named=True)
    center_m = carla_map.get_waypoint(carla.Location(ego["x_m"], -ego["y_m"])).transform.location.y
    assert sorted(set(np.round(center_m - lines[:, 1], 2))) == pytest.approx([-1.875, 1.875, 5.625], abs=0.01)
    assert lines[:, 2].max() - lines[:, 0].min() > 200
    assert fake_server.get_report()["lines"] == []


@pytest.mark.parametrize("version", ["1.0"])
def test_version_1_gets_debug_lines_only_on_a_road_without_road_marks(fake_server, tmp_path):
    (tmp_path / "unmarked.xodr").write_text(create_opendrive())

    run_on_carla(fake_server.address, duration=1, overrides=EMPTY_STRAIGHT)
    assert "draw_debug_shape" not in fake_server.get_report()["call_counts"]

    run_on_carla(fake_server.address, duration=1, road=tmp_path / "unmarked.xodr")
    assert "draw_debug_shape" in fake_server.get_report()["call_counts"]


@for_all_versions
def test_images_belong_to_their_frame_and_mirrors_are_flipped(carla, fake_server):
    cameras = {"ahead": CameraSpec(160, 90, 70), "rear": CameraSpec(120, 40, 60)}
    actors = [{"name": "passer", "lane": 1, "ahead_m": -15, "hold": True}]
    session, backend = start_session(fake_server.address, {**EMPTY_STRAIGHT, "actor": actors}, cameras)
    images = []
    with session:
        for _ in range(10):
            session.advance_tick()
            images.append((backend.images["ahead"], backend.images["rear"]))
        last_frame = fake_server.get_report()["frame"]

    frames = [
        [int.from_bytes(pixel[:3].tobytes(), "little") for pixel in (ahead[0, 0], rear[0, -1])]
        for ahead, rear in images
    ]
    assert frames == [[frame, frame] for frame in range(last_frame - 9, last_frame + 1)]
    ahead, rear = images[-1]
    assert ahead.shape == (90, 160, 4)
    is_red = rear[1:, :, 2] > 2 * rear[1:, :, 0].astype(int)
    assert is_red[:, :60].any() and not is_red[:, 60:].any()
    assert get_server_state(carla, fake_server.address) == RESTORED


def test_guard_rail_keeps_a_swerving_vehicle_on_the_road(address):
    session, _ = start_session(address, EMPTY_STRAIGHT, has_virtual_driver=False, muted=True)
    with session:
        advance_session(session, 8, steering_wheel_deg=-8.0, throttle=0.4)

    assert session.result.summary["road_departures"] == 1
    assert "reset" not in session.result.events["kind"]
    assert -6 < session.result.signals["lateral_offset_m"].min() < -3.5


def test_scenery_contact_is_a_collision_and_a_stuck_vehicle_is_reset(carla, address):
    session, _ = start_session(address, {**EMPTY_STRAIGHT, "vehicle.speed_kph": 40}, has_virtual_driver=False)
    with session:
        world = observe_world(carla, address, session, throttle=0.3)
        transform = find_vehicles(world, EGO_ROLE)[0].get_transform()
        transform.location.x += 25
        transform.location.z += 0.3
        obstacle = world.spawn_actor(world.get_blueprint_library().filter("vehicle.*audi.tt")[0], transform)
        advance_session(session, 10, throttle=0.3)

    events = session.result.events.filter(pl.col("kind") != "sensor_lost")
    assert events.select("kind", "detail").rows() == [("collision", None), ("reset", "stuck")]
    assert events["value"][0] == pytest.approx(11, abs=2)
    assert session.result.signals["speed_mps"][-1] > 2
    assert obstacle.destroy()  # It was not ours to remove.


def test_sloping_road_in_survey_coordinates_keeps_its_geometry(address, tmp_path):
    road = {"x_m": 691_000, "y_m": 5_334_000, "elevations": [(0, 0, 0.04)]}
    (tmp_path / "mine.xodr").write_text(create_opendrive('<arc curvature="0.001"/>', length_m=700, **road))

    overrides = {"driver.kss": 2, "traffic.vehicles": 3}
    run = run_on_carla(address, road=tmp_path / "mine.xodr", duration=60, overrides=overrides)

    assert run.summary["ended_by"] == "road_end"
    assert "reset" not in run.events["kind"]
    radius_m = np.hypot(run.signals["x_m"] - 691_000, run.signals["y_m"] - 5_335_000)
    expected_m = 1005.25 - 3.5 * run.signals["lane"] - radius_m
    assert (run.signals["lateral_offset_m"] - expected_m).abs().max() < 0.01


@pytest.mark.long
def test_vehicles_follow_the_hills_of_a_town(carla, town_address, town04_opendrive):
    town04 = carla.Map("Town04", town04_opendrive)
    session, _ = start_session(town_address, {"road.town": "town04", "driver.kss": 2, "traffic.vehicles": 4})
    with session:
        world = observe_world(carla, town_address, session)
        (ego,), heights_m, errors_m = find_vehicles(world, EGO_ROLE), [], []
        for _ in range(40):
            advance_session(session, 3)
            heights_m.append(ego.get_location().z)
            for location in (vehicle.get_location() for vehicle in world.get_actors().filter("vehicle.*")):
                if location.z > -100:
                    errors_m.append(location.z - town04.get_waypoint(location).transform.location.z)

    assert session.result.info["backend_details"]["map"].endswith("Town04")
    assert "reset" not in session.result.events["kind"]
    assert max(heights_m) > 8
    assert np.abs(errors_m).max() < 0.3


@pytest.mark.long
@pytest.mark.parametrize("name", ["curves", "e6mini", "two_plus_one", "Town04"])
def test_public_road_file_is_driven_without_incident(address, public_data, name):
    road = public_data / "roads" / f"{name}.xodr"

    run = run_on_carla(address, road=road, duration=20, overrides={"driver.kss": 2})

    assert not run.events["kind"].is_in(["reset", "collision", "off_road"]).any()
    assert run.signals["speed_mps"].min() > 5
    assert abs(run.signals["lateral_offset_m"].mean()) <= 0.6


@pytest.mark.parametrize(("rule", "slow_lane", "seat_side"), [("RHT", 0, -1), ("LHT", 1, 1)])
def test_slow_lane_and_seat_follow_the_roads_rule(carla, fake_server, tmp_path, rule, slow_lane, seat_side):
    (tmp_path / "road.xodr").write_text(create_opendrive(left_lanes=2, rule=rule))
    overrides = {"road.file": tmp_path / "road.xodr", **ALERT_AND_ALONE}
    session, _ = start_session(fake_server.address, overrides, {"ahead": CameraSpec(32, 18, 70)})
    with session:
        advance_session(session, 3)
        (camera,) = observe_world(carla, fake_server.address, session).get_actors().filter("sensor.camera.*")
        right_m = camera.get_location().y  # The fake server gives a sensor's location on its vehicle.

    assert 0.2 < seat_side * right_m < 0.6
    assert session.result.signals["lane"].unique().to_list() == [slow_lane]
