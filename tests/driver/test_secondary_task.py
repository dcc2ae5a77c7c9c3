"""The secondary task, and the distraction alert in closed loop."""

import polars as pl
import pytest

import simbridge
from simbridge.core.errors import InputError
from simbridge.scenario.loader import load_scenario
from tests.driver.helpers import simulate_population
from tests.helpers import assert_same_tables


def run_task(duration_s, overrides=None, **options):
    """Return a run of `long-glance` in which a task starts at 10 s and lasts for `duration_s`."""
    event = {"at_s": 10, "do": "secondary_task", "for_s": duration_s}
    overrides = {"event": [event], **(overrides or {})}
    return simbridge.run("long-glance", duration=duration_s + 20, overrides=overrides, **options)


def get_glance_durations_s(signals):
    spans = (signals["gaze_pitch_deg"] < -18).rle().struct.unnest()
    return spans.filter("value")["len"] / 30


def test_glances_take_most_of_task_and_some_exceed_2_s():
    runs = [run_task(60, seed=seed, warnings="muted") for seed in range(500, 508)]
    durations_s = pl.concat(get_glance_durations_s(run.signals[300:2100]) for run in runs)
    assert 0.6 < durations_s.sum() / (60 * len(runs)) < 0.8  # Olson 2009: 4.6 s of every 6.
    assert 1.3 < durations_s.median() < 1.9
    assert 0.15 < (durations_s > 2).mean() < 0.45
    assert runs[0].events.filter(kind="secondary_task")["time_s", "value"].rows() == [(10, 60)]


@pytest.mark.parametrize(("turns_head", "expected_alert"), [(True, True), (False, False)])
def test_head_pose_reveals_task_only_if_head_turns(turns_head, expected_alert):
    faults = [{"kind": "lost", "signals": ["gaze_yaw_deg", "gaze_pitch_deg"]}]
    run = run_task(30, {"driver.secondary_task.turns_head": turns_head, "fault": faults}, warnings="muted")
    assert (run.summary["distraction_alerts"] > 0) == expected_alert


def test_alert_ends_task():
    live, muted = run_task(60), run_task(60, warnings="muted")
    first_tick = round(30 * (live.events.filter(kind="distraction")["time_s"][0] + 2))
    assert get_glance_durations_s(live.signals[first_tick:]).sum() < 5
    assert get_glance_durations_s(muted.signals[first_tick:]).sum() > 20


def test_distracted_driver_misses_braking_leader_unless_warned():
    event = {"at_s": 30, "do": "brake", "actor": "lead", "rate_mps2": 6, "to_kph": 30}
    attentive = simulate_population(
        "distracted-braking", {"event": [event], "driver.secondary_task.glance_s": 1.5}
    )
    distracted = simulate_population("distracted-braking", {})
    warned = simulate_population(
        "distracted-braking", {"monitor.interventions.emergency_braking": False}, muted=False
    )
    assert attentive["collisions"].sum() == 0
    assert distracted["collisions"].sum() > 10
    assert warned["collisions"].sum() < distracted["collisions"].sum() / 2


def test_run_is_unchanged_until_first_task():
    with_task, without_task = (
        simbridge.run("texting", duration=600, overrides={"driver.secondary_task.rate_per_h": rate_per_h})
        for rate_per_h in (20, 0)
    )
    onset_tick = round(30 * with_task.events.filter(kind="secondary_task")["time_s"][0])
    assert onset_tick > 300
    assert with_task.signals[:onset_tick].equals(without_task.signals[:onset_tick])
    assert "secondary_task" not in without_task.events["kind"]


def test_replay_reproduces_distraction_alerts():
    run = run_task(60, warnings="muted")
    assert run.summary["distraction_alerts"] > 1
    assert_same_tables(simbridge.replay(run), run)


@pytest.mark.parametrize("kss", [3, 9])
@pytest.mark.parametrize(
    "lost_signals", [["mouth_openness"], ["gaze_yaw_deg", "gaze_pitch_deg"]], ids=["gaze", "head"]
)
def test_driver_without_task_is_not_reported_as_distracted(kss, lost_signals):
    faults = [{"kind": "glasses"}, {"kind": "lost", "signals": lost_signals}]
    runs = simulate_population("nodding", {"driver.kss": kss, "duration_s": 450, "fault": faults})
    assert (runs["lapses"].sum() > 32) == (kss == 9)
    assert runs["distraction_alerts"].sum() == 0


@pytest.mark.parametrize("key", ["duration_s", "glance_s"])
def test_task_setting_without_task_is_rejected(key):
    with pytest.raises(InputError, match="would have no effect"):
        load_scenario("long-glance", {f"driver.secondary_task.{key}": 2})
