"""The effect of a replacement monitor's output on a run, with a monitor written in Python."""

import numpy as np
import pytest

from simbridge.scenario.loader import load_scenario
from simbridge.simulation.batch import Batch
from simbridge.simulation.config import SimulationConfig
from simbridge.simulation.remote_monitor_adapter import MonitorOutput, RaisedAlert
from simbridge.simulation.session import SimulationSession


class FunctionMonitor:
    def __init__(self, function):
        self.process_observation = function

    def reset_runs(self, settings, context, seeds):
        pass


def request_braking_when_close(observation):
    is_close = observation["gap_front_m"] < 45
    return MonitorOutput(dict.fromkeys(("forward_collision", "emergency_braking"), is_close.astype(np.int64)))


def run_with_outputs(outputs_by_tick):
    """Run for 3 s. The monitor is inactive on the ticks that have no output."""
    monitor = FunctionMonitor(lambda observation: outputs_by_tick.get(observation.tick, MonitorOutput({})))
    scenario = load_scenario("group-right-free", {"duration_s": 3})
    with SimulationSession(scenario, config=SimulationConfig(remote_monitor=monitor)) as session:
        steps = [session.advance_tick() for _ in range(90)]
    return session.result, steps


@pytest.mark.parametrize(
    ("is_enabled", "muted", "counts"), [(True, False, (1, 0)), (True, True, (1, 1)), (False, False, (0, 1))]
)
def test_requested_braking_avoids_collision_unless_muted_or_disabled(is_enabled, muted, counts):
    keys = ("monitor.alerts.forward_collision", "monitor.interventions.emergency_braking")
    scenario = load_scenario("fcw-stopped-lead", dict.fromkeys(keys, is_enabled))
    batch = Batch(
        scenario,
        range(3),
        SimulationConfig(muted=muted, remote_monitor=FunctionMonitor(request_braking_when_close)),
    )
    batch.run_headless()
    summaries = [result.summary for result in batch.get_results()]
    assert [(summary["emergency_braking_interventions"], summary["collisions"]) for summary in summaries] == [
        counts
    ] * 3


def test_events_and_foreground_are_derived_from_levels():
    levels = [{"drowsiness": [1]}, {"drowsiness": [2], "lane_departure": [2]}, {"drowsiness": [1]}]
    run, steps = run_with_outputs({tick: MonitorOutput(by_kind) for tick, by_kind in enumerate(levels)})
    assert [step.foreground_alert for step in steps[:4]] == [
        "drowsiness",
        "lane_departure",
        "drowsiness",
        None,
    ]
    assert [step.alerts for step in steps[2:4]] == [{"drowsiness": 1}, {}]
    assert sorted(run.events.select("time_s", "kind", "detail", "outranked").rows()) == [
        (0, "drowsiness", "advisory", False),
        (1 / 30, "drowsiness", "urgent", True),
        (1 / 30, "lane_departure", "left", False),
    ]


def test_explicit_events_and_foreground_replace_derived_ones():
    output = MonitorOutput(
        {"sleep": [1], "drowsiness": [1]},
        events={0: [RaisedAlert("drowsiness", 1, 0.75)]},
        foreground={0: "drowsiness"},
    )
    run, steps = run_with_outputs({0: output})
    assert steps[0].foreground_alert == "drowsiness"
    assert run.events.select("kind", "value", "outranked").rows() == [("drowsiness", 0.75, False)]


def test_estimates_are_held_and_scored_from_following_tick():
    run, _ = run_with_outputs(
        {30: MonitorOutput({}, {0: {"p_drowsy": 0.25}}), 60: MonitorOutput({}, {0: {"p_drowsy": 0.75}})}
    )
    assert run.estimates["p_drowsy"].to_list() == [None, 0.25, 0.75]
    assert run.summary["mean_p_drowsy"] == 0.25  # It is sampled on ticks 0, 30 and 60.
