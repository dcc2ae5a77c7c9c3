"""A run's results do not depend on how it is batched or stepped."""

import pytest

import simbridge
from simbridge.core.errors import SimbridgeError
from simbridge.core.events import create_events_frame
from simbridge.recording.run_directory import sort_events
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.batch import Batch
from simbridge.simulation.config import SimulationConfig
from simbridge.world.vehicle_dynamics import move_ego

DROWSY = {"driver.kss": 9}


def test_batched_run_equals_single_run_even_if_other_runs_end_early():
    scenario = load_scenario("real-sensors", {**DROWSY, "duration_s": 400, "on_leaving_road": "end"})
    seeds = list(range(40, 3, -1))
    batch = Batch(scenario, seeds, SimulationConfig(muted=True))
    batch.run_headless()
    results = batch.get_results()
    assert {result.summary["ended_by"] for result in results} == {"duration", "left_road"}
    for seed, result in zip(seeds, results, strict=True):
        single = simbridge.run(scenario, seed=seed, warnings="muted")
        assert (result.seed, result.summary) == (seed, single.summary)
        assert sort_events(create_events_frame(result.events)).equals(single.events)


def test_separately_executed_physics_phase_equals_headless_run():
    scenario = load_scenario("two-lane-groups", {**DROWSY, "duration_s": 90})
    headless, stepped = Batch(scenario, [2]), Batch(scenario, [2])
    headless.run_headless()
    run = stepped._runs[0]
    while stepped.running_count:
        stepped._advance_tick(has_external_physics=True)
        move_ego(run.ego, run.chassis, run.controls)
    assert stepped.get_results()[0].summary == headless.get_results()[0].summary


def test_event_buffer_overflow_raises_error():
    frequent_events = [{"at_s": 0, "every_s": 1, "do": "nod"}] * 200
    with pytest.raises(SimbridgeError, match="event buffer overflow"):
        simbridge.run("group-right-free", overrides={"event": frequent_events})
