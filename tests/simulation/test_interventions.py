"""Emergency braking, lane keeping and safe stop in closed loop."""

import polars as pl
import pytest

import simbridge
from simbridge.monitor.model_set import ModelSet
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.config import SimulationConfig
from simbridge.simulation.session import SimulationSession
from tests.simulation.helpers import get_first_event_s, get_signals_at


@pytest.mark.parametrize("name", ["fcw-stopped-lead", "fcw-braking-lead", "fcw-slower-lead"])
def test_emergency_braking_avoids_collision_unless_disabled(name):
    ignores_alerts = {"driver.alerting_strength": 0, "duration_s": 10}
    run = simbridge.run(name, overrides=ignores_alerts)
    assert get_first_event_s(run, "forward_collision") < get_first_event_s(run, "emergency_braking")
    assert run.signals.filter(pl.col("brake") > 0.5)["time_s"][0] > get_first_event_s(
        run, "emergency_braking"
    )
    assert run.summary["collisions"] == 0
    disabled = simbridge.run(
        name, overrides={**ignores_alerts, "monitor.interventions.emergency_braking": False}
    )
    assert (disabled.summary["collisions"], disabled.summary["emergency_braking_interventions"]) == (1, 0)


@pytest.mark.parametrize("name", ["fcw-stopped-lead", "fcw-braking-lead", "fcw-slower-lead"])
@pytest.mark.parametrize("speed_kph", [50, 72.4, 100])
def test_driver_who_never_reacts_neither_collides_nor_overrides_after_emergency_braking(name, speed_kph):
    run = simbridge.run(name, overrides={"driver.alerting_strength": 0, "driver.speed_kph": speed_kph})
    assert run.summary["duration_s"] > 30  # The driver ignores the traffic for 30 s.
    assert run.summary["emergency_braking_interventions"] > 0
    assert run.events.filter(pl.col("kind").is_in(["collision", "override"])).is_empty()


def test_driver_who_resumes_attention_drives_on_after_emergency_braking():
    run = simbridge.run("fcw-slower-lead", duration=60, overrides={"driver.alerting_strength": 0})
    assert get_signals_at(run, 29)["speed_mps"] < 2
    assert get_signals_at(run, 59)["speed_mps"] > 7


def test_lane_keeping_limits_lane_excursion_unless_disabled():
    def measure_max_excursion_m(is_enabled):
        overrides = {
            "monitor.interventions.safe_stop": False,
            "monitor.interventions.lane_keeping": is_enabled,
        }
        signals = simbridge.run("unresponsive", overrides=overrides).signals
        return (signals["lateral_offset_m"] + 3.75 * signals["lane"]).abs().max() - (3.75 - 1.8) / 2

    assert measure_max_excursion_m(True) < 0.3 < 2 < measure_max_excursion_m(False)


@pytest.mark.parametrize("kind", ["car", "truck"])
@pytest.mark.parametrize("seed", range(3))
def test_safe_stop_halts_unresponsive_driver_in_lane_with_hazard_lights(seed, kind):
    scenario = load_scenario("unresponsive", {"vehicle.kind": kind, "event.1.at_s": 10 + 12 * seed})
    run = simbridge.run(scenario, seed=seed)
    closed_s = get_first_event_s(run, "eyes_closed")
    assert [
        get_first_event_s(run, alert) - closed_s
        for alert in ("microsleep", "sleep", "unresponsive", "safe_stop")
    ] == (pytest.approx([1, 3, 6, 9], abs=0.05))
    assert run.signals["accel_mps2"].min() > -3  # 4 m/s2 is allowed.
    assert run.signals["speed_mps"][-1] == 0
    assert (run.signals["lane"].max(), run.summary["road_departures"]) == (0, 0)
    assert abs(run.signals["lateral_offset_m"][-1]) < 0.3
    with SimulationSession(scenario, seed) as session:
        session.run_to_end()
    assert session.latest_step.controls.hazard_lights


def test_recovered_driver_overrides_safe_stop():
    run = simbridge.run("unresponsive", duration=90, overrides={"event.1.for_s": 13})
    assert 33 < run.events.filter(kind="override", detail="safe_stop")["time_s"].item() < 36
    assert run.signals["speed_mps"][-1] > 25


@pytest.mark.parametrize(
    ("name", "intervention", "control", "value"),
    [
        ("fcw-stopped-lead", "emergency_braking", "throttle", 1.0),
        ("fcw-stopped-lead", "emergency_braking", "steering_wheel_deg", 60.0),
        ("group-right-free", "lane_keeping", "steering_wheel_deg", 25.0),
        ("group-right-free", "safe_stop", "brake", 0.3),
        ("group-right-free", "safe_stop", "throttle", 0.6),
    ],
)
def test_human_driver_overrides_each_intervention(name, intervention, control, value):
    scenario = load_scenario(name, {"road.shape": "straight"})
    config = SimulationConfig(model_set=ModelSet(), has_virtual_driver=False)
    controls = {"throttle": 0.2, "brake": 0.0, "steering_wheel_deg": 0.5 * (intervention == "lane_keeping")}
    face = {"eye_openness": float(intervention != "safe_stop")}
    with SimulationSession(scenario, config=config) as session:
        while intervention not in session.latest_step.interventions:
            session.advance_tick(controls, face)
        step = session.advance_tick(controls | {control: value}, face)
    assert getattr(step.controls, control) == value
    assert (step.events[-1].kind, step.events[-1].detail) == ("override", intervention)
