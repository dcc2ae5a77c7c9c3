"""Run metrics accumulated from the true signals on every tick, so that a batch needs no trace.

recording/metrics/ has their definitions, and their offline forms for recorded signals.
"""

import math
from typing import Annotated

import numpy as np

from simbridge.core.events import EventBuffer, EventKind, append_event
from simbridge.core.signals import (
    AWAKE_BELOW_KSS,
    DROWSY_FROM_KSS,
    LANE_CHANGE_SETTLE_TICKS,
    TICK_S,
    TICKS_PER_S,
    Signals,
)
from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Array, Length, Record, to_namespace
from simbridge.monitor.channels import EYE_CLOSED_THRESHOLD, MIN_MOVING_SPEED_MPS
from simbridge.monitor.lane_tracker import LANE_CHANGE_LEAD_IN_TICKS
from simbridge.monitor.monitor_step import MonitorState
from simbridge.monitor.policy.arbitration import AlertState
from simbridge.recording.metrics.definitions import (
    LANE_CHANGE_LEAD_OUT_TICKS,
    MAX_REPORTED_TTC_S,
    MIN_PARTIAL_WINDOW_SAMPLES,
    MIN_WINDOW_SAMPLES,
    SDLP_WINDOW_TICKS,
    is_following,
)
from simbridge.world.ground_truth_events import GroundTruthState

# A lane change is recognised up to this long after it begins.
_OFFSET_HISTORY_TICKS = LANE_CHANGE_LEAD_IN_TICKS + LANE_CHANGE_SETTLE_TICKS


class RunningStatistics(Record):
    """The sums from which the mean and the SD of a series follow."""

    count: float
    total: float
    sum_of_squares: float


class SdlpState(Record):
    """The SDLP accumulators. A window is closed one window late, as a lane change can still reach into it."""

    current_window_m: RunningStatistics
    previous_window_m: RunningStatistics
    window_sds_m: RunningStatistics  # One sample per closed window.
    recent_offsets_m: Annotated[Array[float], Length(_OFFSET_HISTORY_TICKS)]  # By tick; NaN if not sampled.


class OnlineMetrics(Record):
    """The accumulators of one run."""

    # Sampled on every tick.
    speed_mps: RunningStatistics
    accel_mps2: RunningStatistics
    headway_s: RunningStatistics
    min_ttc_s: float
    eyes_measured_ticks: int
    eyes_closed_ticks: int  # In total.
    closure_ticks: int  # Of the current eye closure.
    # Sampled once a second.
    kss: RunningStatistics
    p_drowsy: RunningStatistics
    drowsiness_error: RunningStatistics
    propensity: RunningStatistics
    propensity_error: RunningStatistics
    warned: RunningStatistics
    warned_awake: RunningStatistics
    warned_drowsy: RunningStatistics
    false_alert_count: int
    sdlp: SdlpState


@jit_inline
def _add_sample(statistics: RunningStatistics, value: float) -> None:
    if not math.isnan(value):
        statistics.count += 1
        statistics.total += value
        statistics.sum_of_squares += value * value


@jit_inline
def _remove_sample(statistics: RunningStatistics, value: float) -> None:
    if not math.isnan(value):
        statistics.count -= 1
        statistics.total -= value
        statistics.sum_of_squares -= value * value


@jit_inline
def _compute_sd(statistics: RunningStatistics) -> float:
    squared_deviations = max(statistics.sum_of_squares - statistics.total**2 / statistics.count, 0.0)
    return math.sqrt(squared_deviations / (statistics.count - 1))


def _compute_mean(statistics: RunningStatistics) -> float | None:
    return statistics.total / statistics.count if statistics.count else None


@jit_inline
def update_sdlp(
    sdlp: SdlpState, ground_truth: GroundTruthState, lane_offset_m: float, speed_mps: float, tick: int
) -> None:
    """Accumulate one tick of the SDLP.

    Args:
        sdlp: Updated in place.
        ground_truth: The state of the lane change detector, after its update for this tick.
        lane_offset_m: The offset from the centre of the reference lane.
        speed_mps: The true speed.
        tick: The current tick.
    """
    current, previous = sdlp.current_window_m, sdlp.previous_window_m
    if tick == ground_truth.last_lane_change_tick:
        crossing_tick = tick - ground_truth.ticks_in_other_lane + 1
        first_tick = max(crossing_tick - LANE_CHANGE_LEAD_IN_TICKS, tick - _OFFSET_HISTORY_TICKS, 0)
        for past_tick in range(first_tick, tick):
            index = past_tick % _OFFSET_HISTORY_TICKS
            is_current = past_tick // SDLP_WINDOW_TICKS == tick // SDLP_WINDOW_TICKS
            _remove_sample(current if is_current else previous, sdlp.recent_offsets_m[index])
            sdlp.recent_offsets_m[index] = math.nan
    lead_out_end_tick = ground_truth.last_lane_change_tick + LANE_CHANGE_LEAD_OUT_TICKS
    is_changing_lane = tick < ground_truth.signalled_until_tick or tick < lead_out_end_tick
    sample_m = lane_offset_m if speed_mps > MIN_MOVING_SPEED_MPS and not is_changing_lane else math.nan
    sdlp.recent_offsets_m[tick % _OFFSET_HISTORY_TICKS] = sample_m
    _add_sample(current, sample_m)
    if (tick + 1) % SDLP_WINDOW_TICKS == 0:
        _close_previous_window(sdlp)
        previous.count, previous.total = current.count, current.total
        previous.sum_of_squares = current.sum_of_squares
        current.count = current.total = current.sum_of_squares = 0.0


@jit_inline
def _close_previous_window(sdlp: SdlpState) -> None:
    if sdlp.previous_window_m.count >= MIN_WINDOW_SAMPLES:
        _add_sample(sdlp.window_sds_m, _compute_sd(sdlp.previous_window_m))


def _compute_sdlp_m(sdlp: SdlpState) -> float | None:
    """Return the SDLP so far. `sdlp` is changed, so it must be a copy."""
    _close_previous_window(sdlp)
    if sdlp.window_sds_m.count:
        return _compute_mean(sdlp.window_sds_m)
    window = sdlp.current_window_m
    return _compute_sd(window) if window.count >= MIN_PARTIAL_WINDOW_SAMPLES else None


@jit_inline
def update_driving_metrics(metrics: OnlineMetrics, events: EventBuffer, truth: Signals, tick: int) -> None:
    """Accumulate one tick of the longitudinal and eye closure metrics.

    Args:
        metrics: Updated in place.
        events: Receives an `eyes_closed` event, stamped with its start, when a closure exceeds 1 s.
        truth: The true signals.
        tick: The current tick.
    """
    speed_mps = float(truth.speed_mps)
    _add_sample(metrics.speed_mps, speed_mps)
    _add_sample(metrics.accel_mps2, float(truth.accel_mps2))
    if is_following(truth.gap_front_m, speed_mps):
        _add_sample(metrics.headway_s, truth.gap_front_m / speed_mps)
    metrics.min_ttc_s = min(metrics.min_ttc_s, compute_constant_speed_ttc_s(truth))
    is_closed = truth.eye_openness < EYE_CLOSED_THRESHOLD
    metrics.eyes_measured_ticks += not math.isnan(truth.eye_openness)
    metrics.eyes_closed_ticks += is_closed
    metrics.closure_ticks = metrics.closure_ticks + 1 if is_closed else 0
    if metrics.closure_ticks == TICKS_PER_S + 1:
        append_event(events, tick - TICKS_PER_S, EventKind.EYES_CLOSED, 1, math.nan)


@jit_inline
def compute_constant_speed_ttc_s(truth: Signals) -> float:
    """Return the time to collision with the leader in `truth` at constant speeds; inf if not closing."""
    if truth.rel_speed_front_mps < 0:
        return max(truth.gap_front_m, 0.0) / -truth.rel_speed_front_mps
    return math.inf


@jit_inline
def update_monitor_metrics(
    metrics: OnlineMetrics,
    monitor: MonitorState,
    alerts: AlertState,
    kss: float,
    propensity: float,
    tick: int,
) -> None:
    """Score `monitor` and `alerts` at `tick` against the true `kss` and `propensity` (NaN if unknown)."""
    alert = alerts.by_kind[EventKind.DROWSINESS]
    metrics.false_alert_count += alert.level > 0 and alert.since_tick == tick and kss < AWAKE_BELOW_KSS
    if tick % TICKS_PER_S == 0:
        warned = 1.0 if alert.level > 0 else 0.0
        drowsiness_error = math.nan if math.isnan(kss) else monitor.p_drowsy - (kss >= AWAKE_BELOW_KSS)
        _add_sample(metrics.kss, kss)
        _add_sample(metrics.p_drowsy, monitor.p_drowsy)
        _add_sample(metrics.drowsiness_error, drowsiness_error)
        _add_sample(metrics.propensity, monitor.propensity)
        _add_sample(metrics.propensity_error, abs(monitor.propensity - propensity))
        _add_sample(metrics.warned, warned)
        _add_sample(metrics.warned_awake, warned if kss < AWAKE_BELOW_KSS else math.nan)
        _add_sample(metrics.warned_drowsy, warned if kss >= DROWSY_FROM_KSS else math.nan)


def summarize_metrics(record: np.void) -> dict[str, float | None]:
    """Return the summary values of `record`, an `OnlineMetrics`, with None for an undefined metric."""
    metrics: OnlineMetrics = to_namespace(record)
    awake_h, drowsy_warned_fraction = metrics.warned_awake.count / 3600, _compute_mean(metrics.warned_drowsy)
    errors = metrics.drowsiness_error
    return {
        "distance_km": metrics.speed_mps.total * TICK_S / 1000,
        "mean_speed_mps": _compute_mean(metrics.speed_mps),
        "sd_accel_mps2": _compute_sd(metrics.accel_mps2) if metrics.accel_mps2.count > 1 else None,
        "sdlp_m": _compute_sdlp_m(metrics.sdlp),
        "mean_headway_s": _compute_mean(metrics.headway_s),
        "min_ttc_s": min(metrics.min_ttc_s, MAX_REPORTED_TTC_S),
        "eyes_closed_s": metrics.eyes_closed_ticks * TICK_S if metrics.eyes_measured_ticks else None,
        "mean_kss": _compute_mean(metrics.kss),
        "mean_p_drowsy": _compute_mean(metrics.p_drowsy),
        "mean_propensity": _compute_mean(metrics.propensity),
        "warned_share": _compute_mean(metrics.warned),
        "drowsiness_brier": errors.sum_of_squares / errors.count if errors.count else None,
        "false_drowsiness_alerts_per_h": metrics.false_alert_count / awake_h if awake_h else None,
        "awake_warned_share": _compute_mean(metrics.warned_awake),
        "drowsy_unwarned_share": None if drowsy_warned_fraction is None else 1 - drowsy_warned_fraction,
        "propensity_error": _compute_mean(metrics.propensity_error),
    }
