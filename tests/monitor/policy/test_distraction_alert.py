"""Timelines of the distraction alert, with each protocol's limit."""

import numpy as np
import pytest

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

TIME_S = create_times_s(70)
ROAD = {"speed_mps": 25, "eye_openness": 1, "gaze_yaw_deg": 0, "gaze_pitch_deg": 0}
LAP = ROAD | {"gaze_pitch_deg": -35}
HIDDEN = dict.fromkeys(ROAD) | {"speed_mps": 25}


def create_glances(away_s, return_s, start_s=10, end_s=70):
    """Return 1 during each glance of a regular series, and otherwise 0."""
    phase_ticks = np.round(30 * (TIME_S - start_s)) % round(30 * (away_s + return_s))
    return is_within(TIME_S, start_s, end_s) * (phase_ticks < round(30 * away_s))


def list_alerts(**signals):
    events = run_monitor(TIME_S, **({"speed_mps": 25, "eye_openness": 1} | signals)).events
    return events.filter(kind="distraction").select("time_s", "detail").rows()


def create_distracted_monitor():
    monitor = Monitor(ModelSet())
    advance_monitor(monitor, 5, **ROAD)
    advance_monitor(monitor, 3.5, **LAP)
    return monitor


@pytest.mark.parametrize("source", ["gaze", "head"])
@pytest.mark.parametrize(("axis", "angle_deg"), [("pitch", -31), ("pitch", 35), ("yaw", 55), ("yaw", -40)])
def test_long_glance_raises_alert_after_3_s(source, axis, angle_deg):
    signals = {f"{source}_{axis}_deg": angle_deg * is_within(TIME_S, 10, 20)}
    assert list_alerts(**signals) == [(13, "long glance")]  # The EU's limit is 3.5 s.


@pytest.mark.parametrize(
    ("glance_s", "speed_kph", "expected_count"), [(2.9, 80, 0), (3.1, 19, 0), (3.1, 21, 1), (3.1, np.nan, 1)]
)
def test_long_glance_requires_3_s_and_20_kph(glance_s, speed_kph, expected_count):
    pitch_deg = -35 * is_within(TIME_S, 10, 10 + glance_s)
    assert len(list_alerts(speed_mps=speed_kph / 3.6, gaze_pitch_deg=pitch_deg)) == expected_count


def test_gaze_takes_precedence_over_head_pose():
    is_away = is_within(TIME_S, 10, 20)
    assert list_alerts(gaze_yaw_deg=0, gaze_pitch_deg=0, head_yaw_deg=40 * is_away, head_pitch_deg=0) == []
    assert (
        len(list_alerts(gaze_yaw_deg=40 * is_away, gaze_pitch_deg=0, head_yaw_deg=0, head_pitch_deg=0)) == 1
    )


def test_head_pose_continues_glance_when_gaze_is_lost():
    yaw_deg = 55 * is_within(TIME_S, 10, 20)
    gaze_yaw_deg = np.where(TIME_S < 11, yaw_deg, np.nan)
    assert list_alerts(gaze_yaw_deg=gaze_yaw_deg, head_yaw_deg=yaw_deg) == [(13, "long glance")]


@pytest.mark.parametrize(
    ("gap_s", "gap_signals", "expected_s"),
    [
        (0.1, {"gaze_pitch_deg": 0}, 13),
        (0.4, {"gaze_pitch_deg": np.nan}, 13),
        (0.3, {"gaze_pitch_deg": 0, "eye_openness": 0}, 13),
        (2, {"gaze_pitch_deg": np.nan, "head_pitch_deg": np.nan, "eye_openness": np.nan}, 14.5),
        (0.5, {"gaze_pitch_deg": 0}, 15.5),
    ],
    ids=["saccade", "gaze_dropout", "blink", "face_dropout_pauses", "return_resets"],
)
def test_only_return_to_road_resets_long_glance(gap_s, gap_signals, expected_s):
    signals = {"gaze_pitch_deg": -35 * is_within(TIME_S, 10, 20), "head_pitch_deg": 0, "eye_openness": 1}
    is_gap = is_within(TIME_S, 12, 12 + gap_s)
    signals |= {name: np.where(is_gap, value, signals[name]) for name, value in gap_signals.items()}
    assert list_alerts(**signals) == [(pytest.approx(expected_s), "long glance")]


@pytest.mark.parametrize(
    ("signal", "angle_deg", "away_s", "return_s", "expected_s"),
    [
        ("gaze_pitch_deg", -35, 1, 0.5, 24.5),
        ("gaze_pitch_deg", -35, 1, 1.9, 37.1),
        ("head_pitch_deg", -25, 2, 1, 24),
        ("head_yaw_deg", 55, 2, 1, 24),
    ],
)
def test_short_glances_raise_alert_at_10_s_within_30_s(signal, angle_deg, away_s, return_s, expected_s):
    first_alert, *_ = list_alerts(**{signal: angle_deg * create_glances(away_s, return_s)})
    assert first_alert == (pytest.approx(expected_s, abs=0.05), "short glances")


def test_glances_older_than_30_s_do_not_count():
    assert list_alerts(gaze_pitch_deg=-35 * create_glances(1, 2.5)) == []


@pytest.mark.parametrize(("return_s", "expected_count"), [(3.9, 1), (4.1, 0)])
def test_4_s_on_road_resets_short_glances(return_s, expected_count):
    restart_s = 21 + return_s
    is_away = create_glances(2, 1, 10, 21) + create_glances(2, 1, restart_s, restart_s + 11)
    assert len(list_alerts(gaze_pitch_deg=-35 * is_away)) == expected_count


@pytest.mark.parametrize(("yaw_deg", "pitch_deg"), [(42, -8), (-28, 8), (-55, -6)])
def test_frequent_mirror_checks_raise_no_alert(yaw_deg, pitch_deg):
    is_away = create_glances(1.2, 1)  # 16 s of every 30.
    assert list_alerts(gaze_yaw_deg=yaw_deg * is_away, gaze_pitch_deg=pitch_deg * is_away) == []


def test_sideways_glances_that_fill_20_s_of_window_raise_alert():
    assert list_alerts(gaze_yaw_deg=50 * create_glances(1, 0.3)) == [
        (pytest.approx(35.7, abs=0.05), "short glances")
    ]


@pytest.mark.parametrize("openness", [0.05, 0.3], ids=["closed", "narrowed"])
def test_head_drop_without_open_eyes_is_not_distraction(openness):
    is_asleep = is_within(TIME_S, 10, 25)
    assert list_alerts(head_pitch_deg=-30 * is_asleep, eye_openness=np.where(is_asleep, openness, 1)) == []


def test_head_drop_is_not_distraction_in_dropout_after_narrowed_eyes():
    openness = np.where(is_within(TIME_S, 10, 11), 0.3, np.where(is_within(TIME_S, 11, 17), np.nan, 1))
    assert list_alerts(head_pitch_deg=-30 * is_within(TIME_S, 10, 17), eye_openness=openness) == []


def test_gaze_of_closed_eyes_is_ignored():
    is_asleep = is_within(TIME_S, 10, 25)
    assert list_alerts(gaze_pitch_deg=-40 * is_asleep, eye_openness=1 - is_asleep) == []


def test_alert_clears_after_1_s_on_road_and_restarts_both_rules():
    monitor = create_distracted_monitor()
    timeline = [(0.5, ROAD, True), (9, LAP, True), (0.9, ROAD, True), (0.2, ROAD, False), (2.9, LAP, False)]
    for duration_s, signals, is_active in timeline:
        assert advance_monitor(monitor, duration_s, **signals) == []
        assert monitor.foreground == ("distraction" if is_active else None)
    assert [event.detail for event in advance_monitor(monitor, 0.2, **LAP)] == ["long glance"]


def test_hidden_face_does_not_clear_alert():
    monitor = create_distracted_monitor()
    for duration_s, expected_foreground in ((7, "distraction"), (2, "sensor_lost"), (60, "sensor_lost")):
        advance_monitor(monitor, duration_s, **HIDDEN)
        assert (monitor.foreground, "distraction" in monitor.active) == (expected_foreground, True)
    advance_monitor(monitor, 1.1, **ROAD)
    assert "distraction" not in monitor.active


def test_alert_expires_when_open_eyes_are_seen_without_direction():
    monitor = create_distracted_monitor()
    for duration_s, expected_foreground in ((7.9, "distraction"), (0.2, None)):
        advance_monitor(monitor, duration_s, **HIDDEN | {"eye_openness": 1})
        assert monitor.foreground == expected_foreground


def test_disabled_alert_is_not_raised():
    options = {"settings": MonitorConfig(alerts=AlertConfig(distraction=False))}
    assert run_monitor(TIME_S, options=options, **LAP).events.is_empty()


@pytest.mark.parametrize(
    ("signal", "is_away", "expected_lead_s"),
    [
        ("gaze_pitch_deg", is_within(TIME_S, 20, 40), 0.4),
        ("gaze_pitch_deg", is_within(TIME_S, 24.8, 27.5), 0.4),
        ("gaze_pitch_deg", create_glances(1, 1, 14), 0.4),
        ("gaze_pitch_deg", is_within(TIME_S, 10, 20), 0),
        ("gaze_yaw_deg", is_within(TIME_S, 26, 27.2), 0),
    ],
    ids=["alert", "2_s_glance", "short_glances", "earlier_distraction", "mirror_check"],
)
def test_distraction_brings_collision_warning_forward(signal, is_away, expected_lead_s):
    time_s = TIME_S[TIME_S < 29]
    approach = ROAD | {"gap_front_m": 300 - 10 * time_s, "rel_speed_front_mps": -10}
    (attentive_s,), (distracted_s,) = (
        get_event_times_s(run_monitor(time_s, **signals), "forward_collision")
        for signals in (approach, approach | {signal: -35 * is_away[: len(time_s)]})
    )
    assert attentive_s - distracted_s == pytest.approx(expected_lead_s, abs=0.04)  # Euro NCAP requires 0.2 s.
