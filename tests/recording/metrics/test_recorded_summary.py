"""The summary of a log, against values that follow from how the log is constructed."""

import numpy as np
import polars as pl
import pytest

import simbridge
from simbridge.recording.run_summary import SUMMARY_KEYS
from tests.monitor import signal_fixtures

TIME_S = np.arange(240 * 30) / 30


def summarize_log(time_s=TIME_S, **signals):
    return simbridge.replay(pl.DataFrame({"time_s": time_s, **signals})).summary


def create_ramp(start_s, duration_s, time_s=TIME_S):
    return signal_fixtures.create_cosine_ramp(time_s, start_s, duration_s)


def test_log_has_the_summary_keys_of_a_simulated_run():
    simulated = simbridge.run("cut-in", duration=1).summary
    assert tuple(simulated) == SUMMARY_KEYS == tuple(summarize_log(speed_mps=20.0))[: len(SUMMARY_KEYS)]


def test_metrics_follow_from_signals():
    summary = summarize_log(
        speed_mps=25.0,
        accel_mps2=0.4 * np.sin(2 * np.pi * TIME_S / 20),
        lateral_offset_m=0.3 * np.sin(2 * np.pi * TIME_S / 10),
        gap_front_m=np.where(TIME_S < 100, 50, np.inf),
        rel_speed_front_mps=np.where(TIME_S < 50, -4.0, 0.0),
        eye_openness=np.where(TIME_S % 10 < 0.3 - 1e-6, 0.0, 1.0),
        kss=np.where(TIME_S < 60, 4.0, 8.0),
    )
    expected = {
        "duration_s": 240,
        "distance_km": 6,
        "mean_speed_mps": 25,
        "sd_accel_mps2": 0.4 / np.sqrt(2),
        "sdlp_m": 0.3 / np.sqrt(2),
        "mean_headway_s": 2,
        "min_ttc_s": 12.5,
        "eyes_closed_s": 24 * 0.3,
        "mean_kss": 7,
        "lane_changes": 0,
    }
    assert {key: summary[key] for key in expected} == pytest.approx(expected, rel=1e-3)
    assert summary["ended_by"] == "log_end"


def test_metric_without_its_signals_is_none():
    summary = summarize_log(speed_mps=20.0)
    defined_keys = {key for key in SUMMARY_KEYS if summary[key] is not None}
    alert_keys = {key for key in SUMMARY_KEYS if key.endswith(("_alerts", "_interventions", "_commands"))}
    assert defined_keys - alert_keys - {"mean_propensity"} == {
        *("duration_s", "ended_by", "alerts", "alerts_per_h", "distance_km", "mean_speed_mps", "warned_share")
    }


def test_labels_score_the_monitor_but_give_no_mean_kss():
    openness = np.where(TIME_S % 4 < 0.9, 0.0, 1.0)
    summary = summarize_log(speed_mps=25.0, eye_openness=openness, label=1.0 * (TIME_S >= 120))
    warning_s = np.ceil(summary["first_drowsiness_alert_s"])
    assert summary["mean_kss"] is None and warning_s < 120
    assert summary["warned_share"] == pytest.approx(1 - warning_s / 240)
    assert summary["awake_warned_share"] == pytest.approx(1 - warning_s / 120)
    assert summary["drowsy_unwarned_share"] == 0
    assert summary["false_drowsiness_alerts_per_h"] == pytest.approx(30 * summary["drowsiness_alerts"])


def test_lane_departures_need_a_turn_signal_column():
    excursion_m = 1.2 * (create_ramp(20, 3) - create_ramp(23, 3))
    offset_m = signal_fixtures.to_lane_offset_m(excursion_m + 3.6 * create_ramp(100, 6), 3.6)
    signalled = summarize_log(lateral_offset_m=offset_m, turn_signal=1.0 * (abs(TIME_S - 101) < 2))
    assert (signalled["lane_changes"], signalled["lane_departures"]) == (1, 1)
    unknown = summarize_log(lateral_offset_m=offset_m)
    assert (unknown["lane_changes"], unknown["lane_departures"]) == (1, None)


def test_lane_change_at_segment_boundary_counts_once_and_is_not_weaving():
    time_s = np.arange(1920 * 30) / 30
    position_m = 0.2 * np.sin(2 * np.pi * time_s / 5) + 3.6 * create_ramp(1794, 6, time_s)
    summary = summarize_log(time_s, lateral_offset_m=signal_fixtures.to_lane_offset_m(position_m, 3.6))
    assert summary["lane_changes"] == 1
    assert summary["sdlp_m"] == pytest.approx(0.2 / np.sqrt(2), rel=0.01)
