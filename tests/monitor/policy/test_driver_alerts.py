"""Timelines of the eye-closure, sensor-loss and drowsiness alerts, with each protocol's limit."""

import numpy as np
import pytest

from simbridge.monitor.context import Context
from simbridge.monitor.model_set import ModelSet
from simbridge.monitor.streaming import Monitor
from simbridge.scenario.monitor_config import AlertConfig, MonitorConfig
from tests.monitor.signal_fixtures import (
    advance_monitor,
    create_times_s,
    get_event_times_s,
    is_within,
    run_monitor,
)

TICK_S = 1 / 30


def test_eye_closure_escalates_at_1_3_and_6_s_and_requests_safe_stop_at_9_s():
    time_s = create_times_s(30)
    tables = run_monitor(time_s, speed_mps=25, eye_openness=np.where(time_s >= 10, 0.05, 1))
    for kind, expected_s in (("microsleep", 11), ("sleep", 13), ("unresponsive", 16)):
        (onset_s,) = get_event_times_s(tables, kind)
        assert expected_s <= onset_s < expected_s + TICK_S  # The protocol allows 0.2 s.
    assert get_event_times_s(tables, "safe_stop") == [19]  # 3 s before the protocol's limit.


@pytest.mark.parametrize(
    ("closure_s", "speed_kph", "expected_count"), [(0.95, 100, 0), (1.1, 19, 0), (1.1, 21, 1)]
)
def test_microsleep_requires_1_s_closure_and_20_kph(closure_s, speed_kph, expected_count):
    time_s = create_times_s(10)
    openness = 1.0 - is_within(time_s, 5, 5 + closure_s)
    tables = run_monitor(time_s, speed_mps=speed_kph / 3.6, eye_openness=openness)
    assert len(get_event_times_s(tables, "microsleep")) == expected_count


def test_missing_eye_signal_is_not_closure_and_raises_sensor_lost_within_10_s():
    time_s = create_times_s(60)
    openness = np.where(is_within(time_s, 10, 40), np.nan, np.where(is_within(time_s, 9.8, 10), 0, 1))
    tables = run_monitor(time_s, speed_mps=25, eye_openness=openness)
    assert tables.events.select("time_s", "kind", "detail").rows() == [(18, "sensor_lost", "eyes")]
    assert tables.estimates["perclos"].max() == 0


def test_intermittent_sensor_raises_sensor_lost():
    time_s = create_times_s(30)
    tables = run_monitor(time_s, lateral_offset_m=np.where(time_s % 3 < 0.1, 0, np.nan))
    assert tables.events["detail"].to_list() == ["lane"]
    assert tables.events["time_s"][0] < 10


def test_required_sensor_without_any_sample_raises_sensor_lost():
    options = {"context": Context(sensors=("eyes", "speed"))}
    tables = run_monitor(create_times_s(20), speed_mps=25, options=options)
    assert tables.events["detail"].to_list() == ["eyes"]


def test_closure_alert_is_cleared_by_open_eyes_but_not_by_missing_face():
    monitor, status_by_time = Monitor(ModelSet(), context={"eyes_verified": True}), {}
    for time_s in create_times_s(30):
        monitor.update(time_s, speed_mps=25, eye_openness=0 if time_s < 2 else None if time_s < 25 else 1)
        status_by_time[round(time_s, 2)] = (monitor.foreground, "microsleep" in monitor.active)
    assert [status_by_time[time_s] for time_s in (1.5, 9, 11, 24, 25.1)] == [
        ("microsleep", True),
        ("microsleep", True),
        ("sensor_lost", True),
        ("sensor_lost", True),
        (None, False),
    ]


@pytest.mark.parametrize("openness", [None, 0.3], ids=["missing", "narrowed"])
@pytest.mark.parametrize("closure_s", [2, 4, 7])
@pytest.mark.parametrize("unconfirmed_s", [1, 60])
def test_unconfirmed_closure_alert_does_not_outrank_other_alerts(openness, closure_s, unconfirmed_s):
    monitor = Monitor(ModelSet())
    advance_monitor(monitor, 31, 0.1, speed_mps=25, eye_openness=1)
    advance_monitor(monitor, closure_s, speed_mps=25, eye_openness=0)
    signals = {"speed_mps": 25, "eye_openness": openness, "turn_signal": 0}
    advance_monitor(monitor, unconfirmed_s, lateral_offset_m=0, **signals)
    events = advance_monitor(monitor, 2.5, lateral_offset_m=lambda time_s: 0.4 * time_s, **signals)
    assert [event.outranked for event in events if event.kind == "lane_departure"] == [False]
    assert monitor.foreground == "lane_departure"
    advance_monitor(monitor, 20, lateral_offset_m=lambda time_s: max(1 - 0.4 * time_s, 0), **signals)
    advance_monitor(monitor, 11, 0.7, lateral_offset_m=0, **signals)
    assert monitor.foreground == "drowsiness"
    assert "microsleep" in monitor.active and "safe_stop" not in monitor.active


@pytest.mark.parametrize(
    ("closure_s", "reports_loss", "expected_kind"),
    [(2, True, "sensor_lost"), (4, True, "sensor_lost"), (7, True, "unresponsive"), (2, False, "microsleep")],
)
def test_hidden_face_never_leaves_foreground_empty(closure_s, reports_loss, expected_kind):
    monitor = Monitor(ModelSet(), settings=MonitorConfig(alerts=AlertConfig(sensor_lost=reports_loss)))
    advance_monitor(monitor, 1, speed_mps=25, eye_openness=1)
    advance_monitor(monitor, closure_s, speed_mps=25, eye_openness=0)
    for _ in range(60):
        advance_monitor(monitor, 0.5, speed_mps=25, eye_openness=None)
        assert monitor.foreground is not None
    assert monitor.foreground == expected_kind


def test_escalation_resumes_when_face_reappears_with_closed_eyes():
    time_s = create_times_s(40)
    openness = np.where(is_within(time_s, 3, 23), np.nan, time_s < 1)
    tables = run_monitor(time_s, speed_mps=25, eye_openness=openness)
    assert [get_event_times_s(tables, kind) for kind in ("sleep", "safe_stop")] == [[24], [30]]


@pytest.mark.parametrize(
    ("closure_s", "expected_kinds"), [(TICK_S, []), (0.9, []), (2, ["microsleep"]), (2.9, ["microsleep"])]
)
@pytest.mark.parametrize("noise_sd", [0, 0.02])
def test_narrowed_eyes_do_not_extend_closure(closure_s, expected_kinds, noise_sd):
    time_s = create_times_s(120)
    narrowed = 0.29 + np.random.default_rng(1).normal(0, noise_sd, len(time_s))
    is_closed = is_within(time_s, 2, 2 + closure_s) | ((time_s > 10) & (time_s % 2.5 < 0.15))  # With blinks.
    openness = np.where(time_s < 2, 1, np.where(is_closed, 0.1, narrowed))
    assert run_monitor(time_s, speed_mps=25, eye_openness=openness).events["kind"].to_list() == expected_kinds


@pytest.mark.parametrize("seed", range(5))
def test_closure_with_noise_across_threshold_escalates(seed):
    time_s = create_times_s(12)
    openness = np.where(time_s < 1, 1, np.random.default_rng(seed).normal(0.19, 0.04, len(time_s)))
    events = run_monitor(time_s, speed_mps=25, eye_openness=openness).events
    assert events["kind"].to_list() == ["microsleep", "sleep", "unresponsive", "safe_stop"]
    assert events["time_s"].to_list() == pytest.approx([2, 4, 7, 10], abs=0.3)


def test_drowsiness_levels_have_confirmation_time_and_hysteresis():
    monitor = Monitor(ModelSet())
    timeline = [
        (60, np.nan, [], 0),
        (29, 0.9, [], 0),  # The settling time starts at the first estimate.
        (2, 0.3, [], 0),
        (9, 0.7, [], 0),  # Shorter than the confirmation time.
        (5, 0.3, [], 0),
        (11, 0.7, ["advisory"], 1),
        (60, 0.45, [], 1),  # Below the threshold, but within the hysteresis.
        (11, 0.9, ["urgent"], 2),
        (30, np.nan, [], 2),
        (275, 0.9, ["urgent"], 2),  # The reminder.
        (1, 0.6, [], 1),
        (1, 0.35, [], 0),
    ]
    for duration_s, p_drowsy, expected_details, expected_level in timeline:
        assert [event.detail for event in advance_monitor(monitor, duration_s, p_drowsy)] == expected_details
        assert monitor.active.get("drowsiness", 0) == expected_level
