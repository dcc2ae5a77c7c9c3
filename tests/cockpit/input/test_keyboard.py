import pytest

from simbridge.cockpit.input.input_mapper import InputMapper
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.config import SimulationConfig
from simbridge.simulation.session import SimulationSession
from tests.cockpit.scripted_drivers import KeyboardDriver, hold_steering_key, post_key, tap_keys


def drive_with_keys(window, press_keys, duration_s, overrides):
    """Call `press_keys(tick, signals)` before each tick, and return the run."""
    defaults = {"traffic.vehicles": 0, "vehicle.speed_kph": 120, "duration_s": duration_s}
    scenario = load_scenario("monotone-highway", defaults | overrides)
    mapper = InputMapper(window.devices, scenario.vehicle.kind)
    with SimulationSession(
        scenario, config=SimulationConfig(has_virtual_driver=False, muted=True)
    ) as session:
        step = session.latest_step
        mapper.keyboard_pedals.set_trim_throttle(step.controls.throttle)
        while session.is_running:
            press_keys(step.tick, step.signals)
            for event in window.poll_events():
                mapper.handle_event(event)
            step = session.advance_tick(mapper.read_inputs(step.ego.speed_mps)._asdict())
    return session.result


@pytest.mark.parametrize(("kind", "speed_kph"), [("car", 120), ("car", 50), ("truck", 85)])
def test_delayed_driver_keeps_lane_through_curves(window, kind, speed_kph):
    driver = KeyboardDriver()
    overrides = {"vehicle.kind": kind, "vehicle.speed_kph": speed_kph}
    run = drive_with_keys(
        window, lambda _, signals: hold_steering_key(driver.choose_key(signals)), 180, overrides
    )
    assert run.summary["lane_departures"] == 0
    assert run.signals["speed_mps"].to_numpy() == pytest.approx(speed_kph / 3.6, abs=0.1)


def test_tap_between_ticks_gives_similar_offset_at_any_speed(window):
    def measure_offset_m(speed_kph):
        overrides = {"road.shape": "straight", "vehicle.speed_kph": speed_kph}
        run = drive_with_keys(window, lambda tick, _: tick == 3 and tap_keys("left"), 4, overrides)
        return run.signals["lateral_offset_m"][-1]

    assert 0.1 < measure_offset_m(50) == pytest.approx(measure_offset_m(140), rel=0.15)


def test_cruise_control_holds_speed_after_brake_key_release(window):
    run = drive_with_keys(
        window, lambda tick, _: post_key("down", is_down=tick < 45), 30, {"road.shape": "straight"}
    )
    speed_mps = run.signals["speed_mps"]
    assert 20 < speed_mps[-1] < 28
    assert speed_mps[-1] == pytest.approx(speed_mps[48], abs=1)
