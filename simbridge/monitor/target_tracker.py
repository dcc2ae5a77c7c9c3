"""Track one coordinate with Kalman filters, from a sensor whose rate and noise are not known in advance.

A held value is not a new report. The sensor's noise is estimated from its reports. A report that fits no
track starts one, and the previous track is kept for a while in case the sensor returns to that target.
"""

import math
from typing import Annotated

from simbridge.core.signals import TICK_S
from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Array, Length, Record, RecordArray, set_fields

TRACK_TIMEOUT_TICKS = 45  # A track without a report for longer than this is dropped.
_MAX_HOLD_TICKS = 33  # A value that is unchanged for this long counts as reported again.
_NOISE_CORRELATION_TICKS = 6  # Reports that are closer together are not independent.
_GATE_SDS = 2.8
_MIN_SPEED_GATE_MPS = 1.5
_MIN_SPEED_SD_MPS = 0.03
_POSITION_DRIFT_M2_PER_S = 1.0  # A measured speed need not be exactly the position's derivative.


class TrackerParameters(Record):
    """The prior knowledge about a kind of target."""

    jerk_density_m2ps5: float  # The spectral density of the process noise.
    initial_speed_sd_mps: float
    initial_accel_sd_mps2: float
    min_position_sd_m: float
    min_gate_m: float  # A smaller innovation never starts a new track.
    noise_window_count: float  # The number of samples that the noise estimates average over.
    min_report_ticks: int  # A faster sensor is subsampled.


class NoiseEstimator(Record):
    """A sensor's noise variance, from the errors of extrapolating each two reports to the next."""

    variance: float
    sample_count: int
    last_tick: int
    last_value: float
    last_rate_per_tick: float
    last_interval_ticks: int


class Track(Record):
    """A constant-acceleration Kalman filter. In the covariances, p, v and a are the three states."""

    position_m: float
    speed_mps: float
    accel_mps2: float
    covariance_pp: float
    covariance_pv: float
    covariance_pa: float
    covariance_vv: float
    covariance_va: float
    covariance_aa: float
    start_tick: int
    report_tick: int  # Of the last report that was assigned to it.


class TargetTracker(Record):
    """The tracks of the current and the previous target. Both are estimates for `report_tick`."""

    parameters: TrackerParameters
    tracks: Annotated[Array[Track], Length(2)]
    current_index: int
    switch_tick: int  # When the current track last changed.
    report_tick: int
    held_position_m: float  # The signals of the previous tick.
    held_speed_mps: float
    has_measured_speed: bool  # In the last report.
    speed_sd_mps: float  # Of the current track.
    position_noise: NoiseEstimator  # In units of the `noise_scale` of `update_tracker`.
    speed_noise: NoiseEstimator


def initialize_trackers(trackers: RecordArray, initial_noise_sd: float, **parameters: float) -> None:
    """Reset `TargetTracker` records.

    Args:
        trackers: Updated in place.
        initial_noise_sd: The position noise that is assumed until it has been estimated.
        **parameters: The fields of `TrackerParameters`.
    """
    expired_tick = -TRACK_TIMEOUT_TICKS - 1
    set_fields(trackers["parameters"], **parameters)
    set_fields(trackers, report_tick=expired_tick, held_position_m=math.nan)
    set_fields(trackers["tracks"], report_tick=expired_tick)
    for name, sd in (("position_noise", initial_noise_sd), ("speed_noise", _MIN_SPEED_SD_MPS)):
        set_fields(trackers[name], variance=sd**2, last_tick=expired_tick, last_rate_per_tick=math.nan)


@jit_inline
def update_tracker(
    tracker: TargetTracker, position_m: float, speed_mps: float, noise_scale: float, tick: int
) -> None:
    """Process the signals of one tick.

    Args:
        tracker: Updated in place.
        position_m: Not finite if the sensor has no target.
        speed_mps: NaN if it is not measured.
        noise_scale: A quantity to which the SD of the position's noise is proportional.
        tick: The current tick.
    """
    step_m, step_mps = abs(position_m - tracker.held_position_m), abs(speed_mps - tracker.held_speed_mps)
    tracker.held_position_m, tracker.held_speed_mps = position_m, speed_mps
    if step_m <= tracker.parameters.min_gate_m:
        min_elapsed_ticks = (
            tracker.parameters.min_report_ticks if step_m > 0 or step_mps > 0 else _MAX_HOLD_TICKS
        )
    else:
        min_elapsed_ticks = 1  # This may be a new target.
    if math.isfinite(position_m) and tick - tracker.report_tick >= min_elapsed_ticks:
        _process_report(tracker, position_m, speed_mps, noise_scale, tick)


@jit_inline
def is_track_alive(track: Track, tick: int) -> bool:
    """Return whether `track` had a report within TRACK_TIMEOUT_TICKS before `tick`."""
    return tick - track.report_tick <= TRACK_TIMEOUT_TICKS


@jit_inline
def drop_tracks(tracker: TargetTracker, tick: int) -> None:
    """Make both tracks of `tracker` expire at `tick`."""
    tracker.tracks[0].report_tick = tracker.tracks[1].report_tick = tick - TRACK_TIMEOUT_TICKS - 1


@jit_inline
def extrapolate_track(track: Track, elapsed_s: float) -> tuple[float, float]:
    """Return the (position_m, speed_mps) of `track` after `elapsed_s`."""
    speed_change_mps = track.accel_mps2 * elapsed_s
    position_m = track.position_m + (track.speed_mps + 0.5 * speed_change_mps) * elapsed_s
    return position_m, track.speed_mps + speed_change_mps


@jit_inline
def _process_report(
    tracker: TargetTracker, position_m: float, speed_mps: float, noise_scale: float, tick: int
) -> None:
    parameters, elapsed_ticks = tracker.parameters, tick - tracker.report_tick
    tracker.report_tick, tracker.has_measured_speed = tick, not math.isnan(speed_mps)
    min_position_variance, min_speed_variance = parameters.min_position_sd_m**2, _MIN_SPEED_SD_MPS**2
    position_variance = tracker.position_noise.variance * noise_scale**2 + min_position_variance
    speed_variance = tracker.speed_noise.variance + min_speed_variance

    # Assign the report to the track that predicts it best, among those whose gates contain it.
    best_index, best_error_m = -1, math.inf
    for index in range(2):
        track = tracker.tracks[index]
        if is_track_alive(track, tick):
            _predict_track(track, parameters, elapsed_ticks * TICK_S, tracker.has_measured_speed)
            error_m, error_mps = abs(position_m - track.position_m), abs(speed_mps - track.speed_mps)
            is_outside = _is_outside_gate(
                error_m, track.covariance_pp + position_variance, parameters.min_gate_m
            ) or _is_outside_gate(error_mps, track.covariance_vv + speed_variance, _MIN_SPEED_GATE_MPS)
            if not is_outside and error_m < best_error_m:
                best_index, best_error_m = index, error_m

    dependence = _NOISE_CORRELATION_TICKS / min(elapsed_ticks, _NOISE_CORRELATION_TICKS)
    if best_index < 0:
        best_index = _select_track_to_replace(tracker, tick)
        _start_track(tracker.tracks[best_index], parameters, position_m, dependence * position_variance, tick)
        if tracker.has_measured_speed:
            tracker.tracks[best_index].speed_mps = speed_mps
        tracker.switch_tick = tick
    else:
        _correct_position(tracker.tracks[best_index], position_m, dependence * position_variance)
    if best_index != tracker.current_index:
        tracker.current_index, tracker.switch_tick = best_index, tick
    track = tracker.tracks[best_index]
    window_count = parameters.noise_window_count
    if tracker.has_measured_speed:
        _correct_speed(track, speed_mps, dependence * speed_variance)
        _update_noise(tracker.speed_noise, speed_mps, 1.0, speed_variance, window_count, tick)
    _update_noise(tracker.position_noise, position_m, noise_scale, position_variance, window_count, tick)
    track.report_tick, tracker.speed_sd_mps = tick, math.sqrt(track.covariance_vv)


@jit_inline
def _is_outside_gate(error: float, variance: float, min_gate: float) -> bool:
    return error > min_gate and error**2 > _GATE_SDS**2 * variance


@jit_inline
def _select_track_to_replace(tracker: TargetTracker, tick: int) -> int:
    """Return the index of an expired track, or else of the younger one."""
    first, second = tracker.tracks[0], tracker.tracks[1]
    if is_track_alive(first, tick) and is_track_alive(second, tick):
        return 0 if first.start_tick > second.start_tick else 1
    return 1 if is_track_alive(first, tick) else 0


@jit_inline
def _start_track(
    track: Track, parameters: TrackerParameters, position_m: float, variance: float, tick: int
) -> None:
    track.position_m, track.speed_mps, track.accel_mps2, track.start_tick = position_m, 0.0, 0.0, tick
    track.covariance_pp = variance
    track.covariance_vv = parameters.initial_speed_sd_mps**2
    track.covariance_aa = parameters.initial_accel_sd_mps2**2
    track.covariance_pv = track.covariance_pa = track.covariance_va = 0.0


@jit_inline
def _predict_track(track: Track, parameters: TrackerParameters, step_s: float, has_speed: bool) -> None:
    """Apply P = F P F' + Q over `step_s`, where Q is that of white jerk."""
    track.position_m, track.speed_mps = extrapolate_track(track, step_s)
    half_square_s2 = 0.5 * step_s**2
    # The rows of F P.
    pp = track.covariance_pp + step_s * track.covariance_pv + half_square_s2 * track.covariance_pa
    pv = track.covariance_pv + step_s * track.covariance_vv + half_square_s2 * track.covariance_va
    pa = track.covariance_pa + step_s * track.covariance_va + half_square_s2 * track.covariance_aa
    vv = track.covariance_vv + step_s * track.covariance_va
    va = track.covariance_va + step_s * track.covariance_aa
    noise = parameters.jerk_density_m2ps5 * step_s
    track.covariance_pp = pp + step_s * pv + half_square_s2 * pa + 0.2 * noise * half_square_s2**2
    track.covariance_pv = pv + step_s * pa + 0.25 * noise * step_s * half_square_s2
    track.covariance_pa = pa + noise * half_square_s2 * (1 / 3)
    track.covariance_vv = vv + step_s * va + noise * half_square_s2 * (2 / 3)
    track.covariance_va = va + 0.5 * noise * step_s
    track.covariance_aa += noise
    if has_speed:
        track.covariance_pp += _POSITION_DRIFT_M2_PER_S * step_s


@jit_inline
def _correct_position(track: Track, position_m: float, variance: float) -> None:
    pp, pv, pa = track.covariance_pp, track.covariance_pv, track.covariance_pa
    _apply_innovation(track, position_m - track.position_m, pp + variance, pp, pv, pa)


@jit_inline
def _correct_speed(track: Track, speed_mps: float, variance: float) -> None:
    pv, vv, va = track.covariance_pv, track.covariance_vv, track.covariance_va
    _apply_innovation(track, speed_mps - track.speed_mps, vv + variance, pv, vv, va)


@jit_inline
def _apply_innovation(track: Track, innovation: float, variance: float, p: float, v: float, a: float) -> None:
    """Apply a scalar `innovation` of this `variance`, whose covariances with the states are `p`, `v`, `a`."""
    precision = 1 / variance
    gain_p, gain_v, gain_a = p * precision, v * precision, a * precision
    track.position_m += gain_p * innovation
    track.speed_mps += gain_v * innovation
    track.accel_mps2 += gain_a * innovation
    track.covariance_pp -= gain_p * p
    track.covariance_pv -= gain_p * v
    track.covariance_pa -= gain_p * a
    track.covariance_vv -= gain_v * v
    track.covariance_va -= gain_v * a
    track.covariance_aa -= gain_a * a


@jit_inline
def _update_noise(
    noise: NoiseEstimator, value: float, scale: float, variance: float, window_count: float, tick: int
) -> None:
    """Add the report `value`. Its error is limited to the gate of `variance`, since a jump is not noise."""
    interval_ticks = tick - noise.last_tick
    if interval_ticks < _NOISE_CORRELATION_TICKS:
        return
    is_continuous = interval_ticks < TRACK_TIMEOUT_TICKS
    rate_per_tick = (value - noise.last_value) / interval_ticks if is_continuous else math.nan
    error = (rate_per_tick - noise.last_rate_per_tick) * interval_ticks
    if not math.isnan(error):
        ratio = interval_ticks / noise.last_interval_ticks
        sample = min(error**2 / (1 + (1 + ratio) ** 2 + ratio**2), _GATE_SDS**2 * variance) / scale**2
        noise.sample_count += 1
        noise.variance += (sample - noise.variance) / min(1 + 0.5 * noise.sample_count, window_count)
    noise.last_tick, noise.last_value = tick, value
    noise.last_rate_per_tick, noise.last_interval_ticks = rate_per_tick, interval_ticks
