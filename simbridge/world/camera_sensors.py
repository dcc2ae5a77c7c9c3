"""Error models of a windscreen camera's range and lane measurements.

The constants are fitted to summary statistics of the phone camera in UAH-DriveSet (Romera, Bergasa and
Arroyo 2016). benchmarks/road_alerts.py compares the two.
"""

import math

from simbridge.core.signals import TICK_S, TICKS_PER_S
from simbridge.jit.compiler import jit_inline
from simbridge.jit.random_streams import (
    RandomStream,
    advance_ou_process,
    sample_exponential,
    sample_lognormal,
    sample_normal,
    sample_uniform,
)
from simbridge.jit.records import Record

_MAX_RANGE_M = 100.0
_MIN_RANGE_RATE_HZ, _MAX_RANGE_RATE_HZ = 3.0, 8.0
# The range errors are fractions of the range, or of _MIN_ERROR_RANGE_M if that is greater.
_RANGE_NOISE_FRACTION = 0.012
_RANGE_DRIFT_FRACTION = 0.01
_MIN_ERROR_RANGE_M = 32.0
_RANGE_DRIFT_TIME_CONSTANT_S = 2.0
_DROPOUT_MEAN_INTERVAL_S, _DROPOUT_MEAN_DURATION_S = 9.0, 0.6
_SWITCH_MEAN_INTERVAL_S, _SWITCH_MEAN_DURATION_S = 9.0, 0.8
_SWITCH_MEDIAN_FRACTION, _SWITCH_LOG_SD = 0.23, 0.4
# Most target switches take several reports, each of which covers this fraction of the remaining distance.
_GRADUAL_SWITCH_PROBABILITY, _GRADUAL_SWITCH_GAIN = 0.87, 0.28
_MIN_REPORTED_FRACTION = 0.4  # Of the true gap.

_LANE_PERIOD_TICKS = 3
_LANE_PERIOD_S = _LANE_PERIOD_TICKS * TICK_S
_LANE_BIAS_SD_M = 0.07
_LANE_NOISE_TIME_CONSTANT_S = 1.0
# The noise's SD is log-normal and varies with the quality of the markings.
_LANE_NOISE_MEDIAN_SD_M, _LANE_NOISE_LOG_SD = 0.022, 1.0
_MARKING_QUALITY_TIME_CONSTANT_S = 5.0
_JUMP_MEAN_INTERVAL_S, _JUMP_MEAN_DURATION_S = 400.0, 1.0
_MIN_JUMP_M, _MAX_JUMP_M = 0.3, 1.5


class EpisodeTimer(Record):
    """Alternating inactive and active periods of exponentially distributed length. It starts inactive."""

    toggle_count: int
    next_toggle_tick: float


class RangeCamera(Record):
    """The state of the range error model."""

    next_report_tick: int
    reported_gap_m: float
    drift: float  # In units of its SD.
    dropout: EpisodeTimer
    target_switch: EpisodeTimer
    false_target_fraction: float  # The error once the switch is complete.
    switch_fraction: float  # The part of it that has been reached.
    switch_gain: float


class LaneCamera(Record):
    """The state of the lane error model."""

    next_report_tick: int
    reported_offset_m: float
    bias_m: float
    noise: float  # In units of its SD, as is `log_noise_scale`.
    log_noise_scale: float
    jump: EpisodeTimer
    jump_m: float


@jit_inline
def measure_camera_gap_m(camera: RangeCamera, rng: RandomStream, gap_m: float, tick: int) -> float:
    """Return the latest report at `tick` for the true `gap_m`: infinite in a dropout and beyond 100 m."""
    if tick < camera.next_report_tick:
        return camera.reported_gap_m
    rate_hz = _MIN_RANGE_RATE_HZ + (_MAX_RANGE_RATE_HZ - _MIN_RANGE_RATE_HZ) * sample_uniform(rng)
    camera.next_report_tick = tick + round(TICKS_PER_S / rate_hz)
    camera.drift = advance_ou_process(rng, camera.drift, 1 / (rate_hz * _RANGE_DRIFT_TIME_CONSTANT_S))
    error_fraction = _RANGE_DRIFT_FRACTION * camera.drift + _RANGE_NOISE_FRACTION * sample_normal(rng)
    error_m = (error_fraction + _advance_target_switch(camera, rng, tick)) * max(gap_m, _MIN_ERROR_RANGE_M)
    camera.reported_gap_m = max(gap_m + error_m, _MIN_REPORTED_FRACTION * gap_m)
    has_dropout = _advance_timer(
        camera.dropout, rng, tick, _DROPOUT_MEAN_INTERVAL_S, _DROPOUT_MEAN_DURATION_S
    )
    if has_dropout or gap_m > _MAX_RANGE_M:
        camera.reported_gap_m = math.inf
    return camera.reported_gap_m


@jit_inline
def _advance_target_switch(camera: RangeCamera, rng: RandomStream, tick: int) -> float:
    """Return the fractional range error of the report at `tick` that is due to a false target."""
    if not _advance_timer(camera.target_switch, rng, tick, _SWITCH_MEAN_INTERVAL_S, _SWITCH_MEAN_DURATION_S):
        camera.false_target_fraction = 0.0
    elif camera.false_target_fraction == 0:
        fraction = sample_lognormal(rng, _SWITCH_MEDIAN_FRACTION, _SWITCH_LOG_SD)
        camera.false_target_fraction = math.copysign(fraction, sample_normal(rng))
        is_gradual = sample_uniform(rng) < _GRADUAL_SWITCH_PROBABILITY
        camera.switch_gain = _GRADUAL_SWITCH_GAIN if is_gradual else 1.0
    camera.switch_fraction += camera.switch_gain * (camera.false_target_fraction - camera.switch_fraction)
    return camera.switch_fraction


@jit_inline
def measure_camera_offset_m(camera: LaneCamera, rng: RandomStream, offset_m: float, tick: int) -> float:
    """Return the latest report at `tick` for the true lateral `offset_m`."""
    if tick < camera.next_report_tick:
        return camera.reported_offset_m
    if camera.next_report_tick == 0:
        camera.bias_m = _LANE_BIAS_SD_M * sample_normal(rng)
    camera.next_report_tick = tick + _LANE_PERIOD_TICKS
    camera.noise = advance_ou_process(rng, camera.noise, _LANE_PERIOD_S / _LANE_NOISE_TIME_CONSTANT_S)
    camera.log_noise_scale = advance_ou_process(
        rng, camera.log_noise_scale, _LANE_PERIOD_S / _MARKING_QUALITY_TIME_CONSTANT_S
    )
    noise_sd_m = _LANE_NOISE_MEDIAN_SD_M * math.exp(_LANE_NOISE_LOG_SD * camera.log_noise_scale)
    camera.reported_offset_m = offset_m + camera.bias_m + noise_sd_m * camera.noise
    if _advance_timer(camera.jump, rng, tick, _JUMP_MEAN_INTERVAL_S, _JUMP_MEAN_DURATION_S):
        camera.reported_offset_m += camera.jump_m
    else:
        distance_m = _MIN_JUMP_M * (_MAX_JUMP_M / _MIN_JUMP_M) ** sample_uniform(rng)
        camera.jump_m = math.copysign(distance_m, sample_normal(rng))
    return camera.reported_offset_m


@jit_inline
def _advance_timer(
    timer: EpisodeTimer, rng: RandomStream, tick: int, mean_interval_s: float, mean_duration_s: float
) -> bool:
    """Return whether an episode is active at `tick`."""
    if tick >= timer.next_toggle_tick:
        timer.toggle_count += 1
        mean_s = mean_interval_s if timer.toggle_count % 2 else mean_duration_s
        timer.next_toggle_tick = tick + mean_s * TICKS_PER_S * sample_exponential(rng)
    return timer.toggle_count % 2 == 0
