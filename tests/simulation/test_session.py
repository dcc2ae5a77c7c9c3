"""Step results, against the tables that the same session records."""

import math

import numpy as np
import polars as pl
import pytest

import simbridge
from simbridge.core.errors import SimbridgeError
from simbridge.core.events import Event, create_events_frame
from simbridge.core.signals import SIGNAL_NAMES
from simbridge.recording.run_directory import sort_events
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.config import OutputConfig, SimulationConfig
from simbridge.simulation.session import SimulationSession
from simbridge.simulation.single_run import SingleRun
from tests.helpers import assert_same_tables


def step_to_end(scenario, seed=0):
    with SimulationSession(scenario, seed, output=OutputConfig(live=True)) as session:
        steps = []
        while session.is_running:
            steps.append(session.advance_tick())
    return session.result, steps


def test_single_stepping_equals_headless_run():
    scenario = load_scenario("two-lane-groups", {"driver.kss": 9, "duration_s": 90})
    stepped, headless = step_to_end(scenario, 2)[0], simbridge.run(scenario, seed=2)
    assert_same_tables(stepped, headless)
    assert stepped.summary == headless.summary


def test_step_results_match_recorded_signals():
    fault = {"kind": "bias", "signals": "lateral_offset_m", "offset": 0.25}
    run, steps = step_to_end(load_scenario("two-lane-groups", {"duration_s": 5, "fault": [fault]}))
    signals = run.signals
    assert [step.sample_time_s for step in steps] == signals["time_s"].to_list()
    np.testing.assert_array_equal(
        [list(step.signals.values()) for step in steps], signals[list(SIGNAL_NAMES)]
    )
    assert [step.true_signals["lateral_offset_m"] for step in steps] == signals[
        "true_lateral_offset_m"
    ].to_list()
    assert [step.kss for step in steps] == pytest.approx(signals["kss"].to_list())
    # The state after a tick's physics is the one that the next tick senses.
    after_physics = [
        (
            step.ego.x_m,
            step.ego.y_m,
            step.ego_position.s_m,
            step.ego_position.lane_offset_m,
            step.controls.throttle,
        )
        for step in steps[:-1]
    ]
    expected = signals["x_m", "y_m", "s_m", "true_lateral_offset_m", "throttle"][1:].to_numpy()
    assert np.array(after_physics) == pytest.approx(expected, abs=1e-6)


def test_each_event_is_in_exactly_one_step_result_with_its_alert_and_intervention():
    run, steps = step_to_end(load_scenario("unresponsive", {"duration_s": 35}))
    assert sort_events(create_events_frame(event for step in steps for event in step.events)).equals(
        run.events
    )
    assert "fall_unconscious" in run.events["detail"]
    onset = next(step for step in steps if any(event.kind == "safe_stop" for event in step.events))
    assert (onset.foreground_alert, onset.alerts["unresponsive"], onset.alerts["safe_stop"]) == (
        "unresponsive",
        1,
        1,
    )
    assert "safe_stop" in onset.interventions and onset.controls.hazard_lights
    assert "safe_stop" not in steps[onset.tick - 2].interventions
    assert (steps[0].alerts, steps[0].foreground_alert, steps[0].interventions) == ({}, None, ())


def test_actor_poses_are_read_only_copies_that_match_sensed_gap():
    overrides = {
        "duration_s": 3,
        "road.shape": "straight",
        "actor": [{"name": "lead", "ahead_m": 50, "speed_kph": 80}],
    }
    _, steps = step_to_end(load_scenario("group-right-free", overrides))
    gaps_m = [step.actors[0].x_m - step.ego.x_m - 4.6 for step in steps[:-2]]
    assert gaps_m == pytest.approx([step.signals["gap_front_m"] for step in steps[1:-1]], abs=1e-3)
    with pytest.raises(ValueError, match="read-only"):
        steps[0].actors["x_m"] = 0


def test_latest_step_before_first_tick_has_initial_state_and_no_signals():
    scenario = load_scenario("cut-in", {"vehicle.speed_kph": 90})
    with SimulationSession(scenario, config=SimulationConfig(has_virtual_driver=False)) as session:
        initial = session.latest_step
        assert session.advance_tick({}) is session.latest_step
    assert (initial.time_s, initial.ego.speed_mps, initial.events) == (0, 25, ())
    assert all(math.isnan(value) for value in (initial.kss, *initial.signals.values()))
    assert session.latest_step.ego.speed_mps == pytest.approx(25, abs=1e-3)  # The initial throttle holds it.


def test_added_event_is_recorded_and_passed_to_its_own_callback_only():
    added, event = [], Event(0.0, "kss_rating", 7, 7.0)
    with SimulationSession(
        load_scenario("group-right-free"), output=OutputConfig(added_event_callbacks=[added.append])
    ) as session:
        session.add_event(event)
        assert session.advance_tick().events == ()
    assert added == [event]
    assert session.result.events.rows() == [event]


def test_latest_estimates_equal_last_recorded_row():
    with SimulationSession(load_scenario("two-lane-groups", {"duration_s": 70})) as session:
        session.run_to_end()
    assert session.get_latest_estimates() == session.result.estimates.row(-1, named=True)
    assert session.get_run_result().summary == session.result.summary


def test_metadata_and_recorded_scenario_reach_run_json(tmp_path):
    scenario, original = (
        load_scenario("cut-in", {"duration_s": 1, "description": text}) for text in ("copy", "original")
    )
    output = OutputConfig(directory=tmp_path, metadata={"study": {"id": 1}}, recorded_scenario=original)
    with SimulationSession(scenario, output=output) as session:
        session.advance_tick(columns={"wall_time_s": 5.0})
        session.add_final_metadata(window_closed=True)
    run = simbridge.load(tmp_path)
    assert (run.info["scenario"]["description"], run.info["study"], run.info["window_closed"]) == (
        "original",
        {"id": 1},
        True,
    )
    assert (run.summary["ended_by"], run.signals.select(pl.col("wall_time_s")).item()) == ("stopped", 5)


def test_advancing_after_end_raises_error():
    with SimulationSession(load_scenario("group-right-free", {"duration_s": 1})) as session:
        session.run_to_end()
        with pytest.raises(SimbridgeError, match="the run has ended"):
            session.advance_tick()


def test_headless_run_creates_no_step_result(monkeypatch):
    monkeypatch.delattr(SingleRun, "create_step_result")
    assert simbridge.run("cut-in", duration=20).signals.height == 600
