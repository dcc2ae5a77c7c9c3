"""The shipped scenarios behave as their descriptions state."""

import pytest

import simbridge
from simbridge.core.resources import SCENARIOS
from simbridge.core.signals import PROPENSITIES, SIGNAL_NAMES, VEHICLE_GROUPS
from simbridge.monitor.model_set import ModelSet
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.batch import Batch
from simbridge.simulation.config import SimulationConfig
from tests.simulation.helpers import get_signals_at


@pytest.mark.parametrize("name", SCENARIOS.list_names())
def test_every_scenario_records_every_column(name):
    run = simbridge.run(name, duration=30)
    assert {"time_s", "x_m", "y_m", "kss", "true_propensity", *SIGNAL_NAMES} <= set(run.signals.columns)
    assert (run.signals.height, run.estimates.height, run.summary["collisions"]) == (900, 30, 0)
    assert run.info["scenario"]["description"]


def test_monotone_highway_alerts_after_driver_becomes_drowsy():
    run = simbridge.run("monotone-highway")
    alert_s = run.events.filter(kind="drowsiness", presented=True)["time_s"]
    assert get_signals_at(run, alert_s[-1])["kss"] > 7
    assert run.estimates["p_drowsy"][-900:].mean() > run.estimates["p_drowsy"][:900].mean() + 0.2


@pytest.mark.parametrize("seed", range(5))
def test_two_lane_groups_covers_all_vehicle_groups(seed):
    assert set(simbridge.run("two-lane-groups", seed=seed).estimates["vehicle_group"]) == set(VEHICLE_GROUPS)


@pytest.mark.parametrize("group", VEHICLE_GROUPS)
def test_group_scenario_is_classified_as_its_vehicle_group(group):
    for seed, propensity in enumerate(PROPENSITIES):
        run = simbridge.run(f"group-{group}", seed=seed, overrides={"driver.propensity": propensity})
        assert run.estimates["vehicle_group"].eq_missing(group).mean() >= 0.95


@pytest.mark.parametrize(
    ("name", "required_ttc_s"),
    [("fcw-stopped-lead", 2.1), ("fcw-braking-lead", 2.4), ("fcw-slower-lead", 2.0)],
)
def test_forward_collision_alert_meets_required_ttc_for_radical_driver(name, required_ttc_s):
    """Muting prevents braking, so the true time to collision is the time until the collision."""
    batch = Batch(load_scenario(name), range(6), SimulationConfig(muted=True, model_set=ModelSet()))
    batch._monitors.states["propensity"] = 4
    batch.run_headless()
    for result in batch.get_results():
        alert_s, collision_s = (
            next(event.time_s for event in result.events if event.kind == kind)
            for kind in ("forward_collision", "collision")
        )
        assert collision_s - alert_s > required_ttc_s + 0.1
    assert simbridge.run(name).summary["collisions"] == 0


def test_signalled_lane_change_raises_no_alert():
    run = simbridge.run(
        "group-right-free", overrides={"event": [{"at_s": 10, "do": "change_lane", "side": "left"}]}
    )
    assert run.events.filter(kind="lane_change")["detail"].to_list() == ["left"]
    assert (run.summary["alerts"], run.summary["lane_departures"]) == (0, 0)


@pytest.mark.parametrize("number", range(1, 5))
def test_recorded_follower_gets_no_collision_warning_at_a_stop(public_data, number):
    run = simbridge.replay(public_data / "logs" / f"openacc-follower-{number}.csv")
    assert run.signals["speed_mps"][-1] < 4  # Each log ends with a stop behind the leader.
    assert run.summary["forward_collision_alerts"] == 0


def test_recorded_follower_with_shorter_headway_has_higher_propensity(public_data):
    distant, close = (
        simbridge.replay(public_data / "logs" / f"openacc-follower-{n}.csv").summary for n in (3, 4)
    )
    assert close["mean_propensity"] > distant["mean_propensity"]
