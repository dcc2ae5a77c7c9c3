"""Compare each streaming indicator with its formula, evaluated directly on the window's samples."""

import numpy as np
import pytest
from scipy.signal import lfilter

from simbridge.monitor.indicators import INDICATORS
from tests.monitor.signal_fixtures import create_times_s, run_monitor

LANE_DELAY_TICKS = 300
LATERAL_MARGIN_M = (3.75 - 1.8) / 2


def create_smooth_noise(rng, sample_count, time_constant_ticks):
    noise = lfilter([1], [1, -0.9], rng.normal(size=sample_count))
    values = lfilter([1], [1, -(1 - 1 / time_constant_ticks)], noise)
    return values / values.std()


@pytest.fixture(scope="module")
def ten_hour_drive():
    """Return the signals at their stored precision, and the estimates table."""
    time_s, rng = create_times_s(36_000), np.random.default_rng(1)
    count = len(time_s)
    signals = {
        "lateral_offset_m": np.clip(0.5 * create_smooth_noise(rng, count, 60), -1.6, 1.6),
        "heading_error_deg": 0.2 + create_smooth_noise(rng, count, 20),
        "steering_wheel_deg": 30 + 8 * create_smooth_noise(rng, count, 10),
        "speed_mps": 30 + create_smooth_noise(rng, count, 100),
        "gap_front_m": 60 + 5 * create_smooth_noise(rng, count, 300),
        "rel_speed_front_mps": create_smooth_noise(rng, count, 100),
        "eye_openness": np.clip(0.7 + 0.5 * create_smooth_noise(rng, count, 15), 0, 1.5),
    }
    signals["lateral_offset_m"][time_s % 97 > 95] = np.nan
    signals["eye_openness"][time_s % 53 > 52] = np.nan
    stored_signals = {name: values.astype(np.float32).astype(float) for name, values in signals.items()}
    return stored_signals, run_monitor(time_s, lane_width_m=3.75, **signals).estimates


def drop_nans(values):
    return values[~np.isnan(values)]


def count_onsets_per_minute(is_active):
    """Count the rising edges of `is_active`, which starts with the sample before the window."""
    return np.sum(is_active[1:] & ~is_active[:-1]) / (len(is_active) - 1) * 1800


def compute_rms(values):
    return np.sqrt(np.sum(values**2) / (len(values) - 1))


def compute_expected_indicators(signals, second):
    def get_window(name, window_s=30, lag_ticks=0):
        return signals[name][30 * (second - window_s) - lag_ticks : 30 * second - lag_ticks]

    def is_long_closure(threshold, window_s):
        return np.all([get_window("eye_openness", window_s, lag) < threshold for lag in range(16)], axis=0)

    offset_m = get_window("lateral_offset_m", 30, LANE_DELAY_TICKS)
    heading_deg = get_window("heading_error_deg", 30, LANE_DELAY_TICKS)
    steering_deg = get_window("steering_wheel_deg", 30, LANE_DELAY_TICKS)
    steering_rate_dps = (steering_deg - get_window("steering_wheel_deg", 30, LANE_DELAY_TICKS + 6)) / 0.2
    lateral_speed_mps = (offset_m - get_window("lateral_offset_m", 30, LANE_DELAY_TICKS + 12)) / 0.4
    line_distance_m = LATERAL_MARGIN_M - np.sign(lateral_speed_mps) * offset_m
    with np.errstate(divide="ignore"):
        tlc_s = np.minimum(line_distance_m / np.abs(lateral_speed_mps), 20)
    tlc_s = drop_nans(
        np.where((np.abs(offset_m) >= LATERAL_MARGIN_M) & ~np.isnan(lateral_speed_mps), 0, tlc_s)
    )
    openness = get_window("eye_openness", 61)
    is_valid = ~np.isnan(openness)
    is_in_last_minute = np.flatnonzero(is_valid) >= 30
    onset_window = slice(np.argmax(is_in_last_minute) - 1, None)
    accel_mps2 = (get_window("speed_mps", 121) - get_window("speed_mps", 121, 30))[29:]
    rel_accel_mps2 = (get_window("rel_speed_front_mps") - get_window("rel_speed_front_mps", 30, 18)) / 0.6
    return {
        "perclos": is_long_closure(0.2, 30).sum() / len(drop_nans(get_window("eye_openness"))),
        "std_lp": np.std(drop_nans(offset_m), ddof=1),
        "mse_lp": compute_rms(drop_nans(offset_m)),
        "std_he": np.std(heading_deg, ddof=1),
        "mse_he": compute_rms(heading_deg),
        "std_sw": np.std(steering_deg, ddof=1),
        "lanex": np.mean(np.abs(drop_nans(offset_m)) > LATERAL_MARGIN_M),
        "tlc_below": 900 * np.mean(tlc_s < 5),
        "tlc_avg": -np.mean(tlc_s),
        "rswm": np.mean(np.abs(steering_rate_dps) > 13),
        "eyes_closed": np.mean(drop_nans(openness[30:]) < 0.2),
        "closure_rate": count_onsets_per_minute((openness[is_valid] < 0.5)[onset_window]),
        "long_closure_rate": count_onsets_per_minute(is_long_closure(0.5, 61)[is_valid][onset_window]),
        "mean_speed": np.mean(get_window("speed_mps")),
        "std_accel": np.std(accel_mps2[-900:], ddof=1),
        "headway": np.mean(get_window("gap_front_m") / get_window("speed_mps")),
        "rel_speed": np.mean(get_window("rel_speed_front_mps")),
        "std_rel_accel": np.std(rel_accel_mps2, ddof=1),
        "accel_rate": count_onsets_per_minute(accel_mps2 > 0.5),
        "decel_rate": count_onsets_per_minute(accel_mps2 < -0.5),
    }


# The windows that end at 4100 and 32,780 s contain a reset of the running totals.
@pytest.mark.parametrize("second", [130, 1000, 4100, 18_000, 32_780, 36_000])
def test_indicators_match_direct_formulas_over_ten_hours(ten_hour_drive, second):
    signals, estimates = ten_hour_drive
    row, expected = estimates.row(second - 1, named=True), compute_expected_indicators(signals, second)
    assert row["time_s"] == second
    assert {name: row[name] for name in expected} == pytest.approx(expected, rel=2e-5, abs=1e-6)
    tested_elsewhere = {"reaction_time", "risky_change_rate", "conservative_change_rate", "vehicle_group"}
    assert expected.keys() | tested_elsewhere == INDICATORS.keys()
