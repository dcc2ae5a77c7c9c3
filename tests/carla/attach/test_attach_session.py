import contextlib
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import simbridge
from simbridge.core.errors import BackendError
from tests.carla.command_process import find_client_process
from tests.carla.helpers import create_opendrive, for_all_versions, for_official_versions
from tests.carla.host_client import HostClient
from tests.helpers import wait_until

pytestmark = pytest.mark.carla


class AttachThread:
    """`simbridge.attach` in a thread."""

    def __init__(self, address, **options):
        self.last_step, self.stop = None, threading.Event()
        options |= {"carla": address, "report": False, "on_step": self._save_step, "stop": self.stop}
        self.future = ThreadPoolExecutor(1).submit(simbridge.attach, "hero", **options)

    def _save_step(self, step):
        self.last_step = step

    def wait_until_time(self, time_s):
        """Wait until the frame at `time_s` has been processed, so that the host cannot run ahead."""

        def has_reached_time():
            return self.future.done() or (self.last_step.time_s if self.last_step else 0) >= time_s

        wait_until(has_reached_time, poll_interval_s=0.001)

    def get_result(self):
        return self.future.result(120)


@pytest.fixture
def start_attach(caplog, stack):
    """Return a function that attaches to a host's 'hero', and ticks until the session is listening."""
    caplog.set_level("INFO", "simbridge")

    def start_thread(host, **options):
        thread = AttachThread(host.address, **options)
        stack.callback(thread.stop.set)
        wait_until(
            lambda: "Attached" in caplog.text or thread.future.done(),
            host.advance_frame,
            poll_interval_s=0.05,
        )
        time.sleep(0.2)
        return thread

    return start_thread


@pytest.fixture
def host(carla, address):
    """A host on a two-way road, with a `hero` standing at `start`."""
    opendrive = create_opendrive(length_m=3000, left_lanes=1, right_lanes=1)
    with contextlib.closing(HostClient(carla, address, opendrive=opendrive)) as host:
        host.start = host.map.get_waypoint_xodr(1, -1, 20)
        host.hero = host.spawn_vehicle(host.start, "hero")
        yield host


def run_until_safe_stop(host, start_attach, **options):
    """Return the thread once a driver who fell asleep at 15 m/s has been stopped."""
    face = {"eye_openness": 1.0}
    thread = start_attach(host, intervene=True, eyes=lambda: face, **options)
    host.launch_vehicle(host.hero, 15)
    start_s = host.advance_frame()
    while (time_s := host.advance_frame() - start_s) < 24:
        face["eye_openness"] = 1.0 if time_s < 2 else 0.0
        thread.wait_until_time(time_s - 0.07)
    flags = host.carla.VehicleLightState
    assert host.hero.get_velocity().length() < 0.1
    assert int(host.hero.get_light_state()) == flags.Brake | flags.LeftBlinker | flags.RightBlinker
    return thread


@pytest.mark.long
def test_lane_signals_follow_a_weaving_vehicle_in_town04_at_an_uneven_rate(
    carla, town_address, start_attach, tmp_path
):
    with contextlib.closing(HostClient(carla, town_address, town="Town04")) as host:
        start = host.map.get_waypoint_xodr(38, -4, 150)
        hero = host.spawn_vehicle(start, "hero")
        thread = start_attach(host, out=tmp_path / "run")
        settings = host.world.get_settings()
        host.launch_vehicle(hero, 18)
        truth = list(host.follow_lane(hero, start, 50, 18, lambda time_s: 0.4 * math.sin(time_s / 1.5)))
        hero.destroy()
        host.advance_time(0.2)
        run = thread.get_result()
        assert host.world.get_settings() == settings

    times_s, waypoints, offsets_m = zip(*truth, strict=True)
    assert np.diff(times_s).max() > 3 * np.diff(times_s).min()
    assert sum(waypoint.is_junction for waypoint in waypoints) > 100
    assert run.summary["ended_by"] == "vehicle_removed"
    assert run.summary["duration_s"] == pytest.approx(50, abs=0.3)
    signals = run.signals
    errors_m = np.abs(signals["lateral_offset_m"] - np.interp(signals["time_s"], times_s, offsets_m))
    # The largest error lasts a few ticks, and depends on when the frames happen to fall.
    assert np.quantile(errors_m, 0.99) < 0.025 and errors_m.max() < 0.1
    assert signals.select("lane", "lane_count").unique().rows() == [(0, 4)]
    assert signals["speed_mps"].median() == pytest.approx(18, abs=1)
    assert run.estimates["p_drowsy"].drop_nulls().len() > 0
    assert_frame_equal(simbridge.replay(tmp_path / "run").estimates, run.estimates, check_exact=True)


@for_all_versions
def test_drift_into_the_oncoming_lane_is_one_continuous_departure(host, start_attach):
    thread = start_attach(host, duration=12)
    host.launch_vehicle(host.hero, 25)

    list(
        host.follow_lane(host.hero, host.start, 12.5, 25, lambda time_s: min(max(0.5 * (time_s - 3), 0), 3.5))
    )

    run = thread.get_result()
    offsets_m = run.signals["lateral_offset_m"]
    assert offsets_m.max() == pytest.approx(3.5, abs=0.4)
    assert offsets_m.diff().abs().max() < 0.1
    assert run.signals["heading_error_deg"].abs().max() < 3
    assert run.events.filter(kind="lane_departure")["detail"].to_list() == ["left"]
    assert run.summary["ended_by"] == "duration" and run.info["driver"] == "attached"


@for_official_versions
def test_default_session_warns_but_never_ticks_or_commands(carla, fake_server, start_attach):
    host = HostClient(carla, fake_server.address, opendrive=create_opendrive(length_m=3000))
    hero = host.spawn_vehicle(host.map.get_waypoint_xodr(1, -1, 20), "hero")
    host.spawn_vehicle(host.map.get_waypoint_xodr(1, -1, 140), "parked")
    initial_counts, initial_tick_count = fake_server.get_report()["call_counts"], host.tick_count
    thread = start_attach(host, duration=4)
    host.launch_vehicle(hero, 25)

    host.advance_time(4.3)

    run, report = thread.get_result(), fake_server.get_report()
    assert run.signals["gap_front_m"].drop_nulls()[0] == pytest.approx(115, abs=3)
    assert run.events["kind"].to_list() == ["forward_collision"]
    assert thread.last_step.foreground_alert == "forward_collision" and "FORWARD COLLISION" in report["texts"]
    counts = {name: count - initial_counts.get(name, 0) for name, count in report["call_counts"].items()}
    assert counts["tick_cue"] == host.tick_count - initial_tick_count
    assert counts["apply_control_to_vehicle"] == counts["set_actor_target_velocity"] == 1  # The host's.
    assert not any(counts.get(name) for name in ("set_episode_settings", "apply_batch", "spawn_actor"))


def test_dormant_vehicle_gets_its_size_once_it_wakes(carla, fake_server, start_attach):
    fake_server.set_options(active_distance_m=150)
    host = HostClient(carla, fake_server.address, opendrive=create_opendrive(length_m=3000))
    hero = host.spawn_vehicle(host.map.get_waypoint_xodr(1, -1, 20), "hero")
    host.spawn_vehicle(host.map.get_waypoint_xodr(1, -1, 340), "truck", "vehicle.carlamotors.*")
    thread = start_attach(host, duration=9)
    host.launch_vehicle(hero, 25)

    start_s = host.advance_frame()
    while not thread.future.done():
        thread.wait_until_time(host.advance_frame() - start_s - 0.5)

    last_row = thread.get_result().signals.row(-1, named=True)
    truck_rear_m, hero_front_m = 340 + 0.46 - 3.97, last_row["x_m"] + 2.45
    assert last_row["gap_front_m"] == pytest.approx(truck_rear_m - hero_front_m, abs=0.05)


@for_official_versions
def test_emergency_braking_prevails_over_a_client_that_sends_on_every_frame(host, start_attach):
    parked = host.spawn_vehicle(host.map.get_waypoint_xodr(1, -1, 130), "parked")
    thread = start_attach(host, intervene=True, duration=7)
    host.launch_vehicle(host.hero, 20)
    gaps_m = []

    for time_s, *_ in host.follow_lane(host.hero, host.start, 7.3, 20):
        gaps_m.append(parked.get_location().x - host.hero.get_location().x - 4.9)
        thread.wait_until_time(time_s - 0.02)

    assert "emergency_braking" in thread.get_result().events["kind"]
    assert min(gaps_m) > 0.2


def test_safe_stop_shows_hazard_lights_and_releases_with_zero_throttle(host, start_attach):
    thread = run_until_safe_stop(host, start_attach)

    thread.stop.set()

    assert "safe_stop" in thread.get_result().events["kind"]
    host.advance_time(0.1)
    control = host.hero.get_control()
    assert (control.throttle, control.steer, control.brake) == pytest.approx((0, 1e-5, 0))
    assert int(host.hero.get_light_state()) == 0


def test_killing_the_client_process_releases_the_vehicle_and_keeps_the_recording(
    host, start_attach, tmp_path
):
    thread = run_until_safe_stop(host, start_attach, out=tmp_path)

    find_client_process().kill()

    with pytest.raises(BackendError, match="client process exited"):
        thread.get_result()
    host.advance_time(0.1)
    assert host.hero.get_control().brake == 0 and int(host.hero.get_light_state()) == 0
    assert simbridge.load(tmp_path).signals.height > 23.5 * 30


@pytest.mark.parametrize(
    ("steer", "overrides", "expected"),
    [(-0.1, {}, True), (0.0137, {}, False), (-0.1, {"context.keyboard": False}, False)],
)
def test_keyboard_is_detected_unless_stated(host, start_attach, caplog, steer, overrides, expected):
    thread = start_attach(host, duration=1, overrides=overrides)
    host.launch_vehicle(host.hero, 3, steer)

    host.advance_time(1.3)

    run = thread.get_result()
    assert run.info["context"]["keyboard"] is expected
    assert ("keyboard" in caplog.text) is expected
    assert run.signals["steering_wheel_deg"].median() * steer < 0  # CARLA's steer is positive to the right.


def test_free_running_server_is_followed_until_its_map_changes(carla, fake_server, start_attach):
    host = HostClient(carla, fake_server.address, opendrive=create_opendrive())
    hero = host.spawn_vehicle(host.map.get_waypoint_xodr(1, -1, 20), "hero")
    thread = start_attach(host)
    host.world.apply_settings(carla.WorldSettings())
    host.launch_vehicle(hero, 20)
    thread.wait_until_time(1.0)

    host.client.generate_opendrive_world(create_opendrive())

    run = thread.get_result()
    assert run.summary["ended_by"] in ("map_changed", "vehicle_removed")
    assert run.signals["speed_mps"].median() == pytest.approx(20, abs=1)


@pytest.mark.long
def test_unknown_role_lists_the_existing_roles(carla, fake_server, start_attach, monkeypatch):
    monkeypatch.setenv("SIMBRIDGE_CARLA_TIMEOUT_S", "0.4")
    host = HostClient(carla, fake_server.address, opendrive=create_opendrive())
    host.spawn_vehicle(host.map.get_waypoint_xodr(1, -1, 20), "ego_vehicle")

    with pytest.raises(BackendError, match=r"no vehicle with the role 'hero'.*ego_vehicle"):
        start_attach(host).get_result()


@pytest.mark.long
@pytest.mark.parametrize(("fault", "expected"), [("exit", "has exited"), ("freeze", "timed out")])
def test_server_failure_keeps_the_recording(
    carla, fake_server, start_attach, tmp_path, monkeypatch, fault, expected
):
    monkeypatch.setenv("SIMBRIDGE_CARLA_TIMEOUT_S", "1.5")
    host = HostClient(carla, fake_server.address, opendrive=create_opendrive())
    hero = host.spawn_vehicle(host.map.get_waypoint_xodr(1, -1, 20), "hero")
    thread = start_attach(host, out=tmp_path / "run")
    host.launch_vehicle(hero, 20)
    host.advance_time(3)
    thread.wait_until_time(2.9)

    if fault == "exit":
        fake_server.process.kill()
    else:
        fake_server.set_options(is_frozen=True)

    with pytest.raises(BackendError, match=expected):
        thread.get_result()
    run = simbridge.load(tmp_path / "run")
    assert run.signals.filter(pl.col("speed_mps") > 5).height > 85
    assert not run.info["finished"]
