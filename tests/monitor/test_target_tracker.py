import math

import numpy as np
import pytest

from simbridge.jit.records import create_records
from simbridge.monitor.target_tracker import TargetTracker, initialize_trackers, update_tracker

JERK_DENSITY = 0.5


def track_reports(positions_m, period_ticks=6):
    """Return a tracker that has received each of `positions_m`, held for `period_ticks`."""
    trackers = create_records(TargetTracker, 1)
    initialize_trackers(
        trackers,
        initial_noise_sd=0.5,
        jerk_density_m2ps5=JERK_DENSITY,
        initial_speed_sd_mps=10,
        initial_accel_sd_mps2=1,
        min_position_sd_m=0.02,
        min_gate_m=1.5,
        noise_window_count=64,
        min_report_ticks=3,
    )
    for tick, position_m in enumerate(np.repeat(positions_m, period_ticks)):
        update_tracker(trackers[0], position_m, math.nan, 1.0, tick)
    return trackers[0]


def test_track_equals_the_matrix_form_of_the_kalman_filter():
    positions_m, step_s = 50 - np.arange(12) + 0.1 * np.random.default_rng(0).standard_normal(12), 0.2
    transition = np.array([[1, step_s, step_s**2 / 2], [0, 1, step_s], [0, 0, 1]])
    powers = step_s ** np.array([[5, 4, 3], [4, 3, 2], [3, 2, 1]])
    process_noise = JERK_DENSITY * powers / np.array([[20, 8, 6], [8, 3, 2], [6, 2, 1]])
    state, covariance = np.array([positions_m[0], 0, 0]), np.diag([0.5**2 + 0.02**2, 100, 1])
    for index in range(1, len(positions_m)):
        variance = track_reports(positions_m[:index]).position_noise.variance + 0.02**2
        state, covariance = transition @ state, transition @ covariance @ transition.T + process_noise
        gain = covariance[:, 0] / (covariance[0, 0] + variance)
        state, covariance = (
            state + gain * (positions_m[index] - state[0]),
            covariance - np.outer(gain, covariance[0]),
        )

    tracker = track_reports(positions_m)
    track = tracker.tracks[tracker.current_index]
    assert (track.position_m, track.speed_mps, track.accel_mps2) == pytest.approx(tuple(state))
    assert tracker.speed_sd_mps**2 == pytest.approx(covariance[1, 1])


@pytest.mark.parametrize("noise_sd_m", [0.05, 2.0])
@pytest.mark.parametrize("period_ticks", [3, 10])
def test_noise_is_estimated_from_the_reports(noise_sd_m, period_ticks):
    positions_m = 0.5 * np.arange(400) + noise_sd_m * np.random.default_rng(1).standard_normal(400)
    variance = track_reports(positions_m, period_ticks).position_noise.variance
    assert math.sqrt(variance) == pytest.approx(noise_sd_m, rel=0.3)


def test_jump_starts_a_track_and_the_previous_one_resumes_when_the_sensor_returns():
    positions_m = 80.0 - np.arange(24)
    positions_m[20:23] -= 10
    switched, returned = track_reports(positions_m[:21]), track_reports(positions_m)
    assert switched.tracks[switched.current_index].start_tick == 20 * 6
    assert returned.tracks[returned.current_index].start_tick == 0
    assert returned.tracks[returned.current_index].speed_mps == pytest.approx(-5, abs=0.05)
