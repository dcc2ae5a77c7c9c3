"""Track the lead vehicle: gap, relative speed and acceleration, and the driver's brake reaction time."""

import math
from typing import Annotated

import numpy as np

from simbridge.core.signals import TICK_S, TICKS_PER_S, Signals
from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Array, Float32, Length, Record, RecordArray, set_fields
from simbridge.monitor.collision_kinematics import Approach
from simbridge.monitor.target_tracker import (
    TargetTracker,
    drop_tracks,
    extrapolate_track,
    initialize_trackers,
    is_track_alive,
    update_tracker,
)

FOLLOWING_RANGE_M = 120.0
_MIN_NOISE_RANGE_M = 30.0  # The gap's noise is proportional to the gap, or to this if it is greater.
_CONFIRMATION_TICKS = 12  # The age from which a track's speed is used, if the sensor does not measure it.
_MAX_REPORT_AGE_TICKS = 12
_EXACT_SPEED_SD_MPS = 0.1  # The filter's noise floor leaves an exact sensor with an SD below this.
_ACCEL_MARGIN_PER_S = 3.5  # The margin on the acceleration, per unit of the margin on the speed.
_HISTORY_TICKS = 32
_REL_ACCEL_WINDOW_TICKS = 18
_LEAD_BRAKING_THRESHOLD_MPS2 = -0.5
_REACTION_THRESHOLD_MPS2 = 0.3  # The drop in the ego's acceleration that counts as a reaction.
_MAX_REACTION_TICKS = 5 * TICKS_PER_S


class FollowingSample(Record):
    """One tick of the lead tracker's history."""

    ego_speed_mps: Float32
    rel_speed_mps: Float32


class LeadTracker(Record):
    """The lead vehicle's motion relative to the ego. Negative relative values close the gap."""

    tracker: TargetTracker
    is_tracked: bool  # It stays true through a short dropout, if the sensor measures no relative speed.
    is_confirmed: bool  # The track has a usable speed.
    is_observed: bool  # The track is confirmed, and the sensor reports it now.
    speed_sd_mps: float  # Of the track; 0 for an exact sensor.
    # The inputs of the indicators.
    history: Annotated[Array[FollowingSample], Length(_HISTORY_TICKS)]
    ego_accel_mps2: float  # Averaged over 1 s, because speed may be sampled at only 1 Hz.
    rel_speed_mps: float  # As measured, or else the track's.
    rel_accel_mps2: float  # The measured relative speed's change over 0.6 s, or else the track's.
    is_lead_braking: bool
    reaction_timer_ticks: int  # Since the lead vehicle began to brake; 0 when no reaction is pending.
    initial_accel_mps2: float  # The ego's acceleration when the timer started.
    reaction_time_s: float  # NaN except on the tick of the reaction.


def initialize_lead_trackers(leads: RecordArray) -> None:
    """Reset the `LeadTracker` records `leads`."""
    set_fields(leads["history"], ego_speed_mps=math.nan, rel_speed_mps=math.nan)
    initialize_trackers(
        leads["tracker"],
        initial_noise_sd=0.02,
        jerk_density_m2ps5=0.35,
        initial_speed_sd_mps=18.0,
        initial_accel_sd_mps2=1.0,
        min_position_sd_m=0.02,
        min_gate_m=1.5,
        noise_window_count=64,
        min_report_ticks=3,
    )


@jit_inline
def update_lead_tracker(lead: LeadTracker, signals: Signals, tick: int) -> None:
    """Advance `lead` by one tick of `signals`."""
    tracker, gap_m = lead.tracker, float(signals.gap_front_m)
    update_tracker(tracker, gap_m, signals.rel_speed_front_mps, max(gap_m, _MIN_NOISE_RANGE_M), tick)
    if gap_m == math.inf and tracker.has_measured_speed:  # Such a sensor bridges its own dropouts.
        drop_tracks(tracker, tick)
    track = tracker.tracks[tracker.current_index]
    lead.is_tracked = is_track_alive(track, tick)
    lead.is_confirmed = lead.is_tracked and (
        tracker.has_measured_speed or track.report_tick - track.start_tick >= _CONFIRMATION_TICKS
    )
    lead.speed_sd_mps = tracker.speed_sd_mps if tracker.speed_sd_mps > _EXACT_SPEED_SD_MPS else 0.0
    report_age_ticks = tick - tracker.report_tick
    lead.is_observed = lead.is_confirmed and gap_m < math.inf and report_age_ticks <= _MAX_REPORT_AGE_TICKS

    one_second_ago = lead.history[(tick - TICKS_PER_S) % _HISTORY_TICKS]
    lead.ego_accel_mps2 = float(signals.speed_mps) - one_second_ago.ego_speed_mps
    if math.isnan(lead.ego_accel_mps2):
        lead.ego_accel_mps2 = signals.accel_mps2
    lead.rel_speed_mps = lead.rel_accel_mps2 = math.nan
    if gap_m < math.inf:
        lead.rel_speed_mps = signals.rel_speed_front_mps
        if math.isnan(lead.rel_speed_mps) and lead.is_confirmed:
            lead.rel_speed_mps, lead.rel_accel_mps2 = track.speed_mps, track.accel_mps2
        elif tick - tracker.switch_tick >= _REL_ACCEL_WINDOW_TICKS:
            earlier_mps = lead.history[(tick - _REL_ACCEL_WINDOW_TICKS) % _HISTORY_TICKS].rel_speed_mps
            lead.rel_accel_mps2 = (lead.rel_speed_mps - earlier_mps) / (_REL_ACCEL_WINDOW_TICKS * TICK_S)
    sample = lead.history[tick % _HISTORY_TICKS]
    sample.ego_speed_mps, sample.rel_speed_mps = signals.speed_mps, lead.rel_speed_mps
    _measure_reaction_time(lead, gap_m)


@jit_inline
def estimate_approach(lead: LeadTracker, signals: Signals, margin_sds: float, tick: int) -> Approach:
    """Return the approach to the current track of `lead` at `tick`.

    The closing speed and acceleration are lower bounds, at `margin_sds` times the track's uncertainty.
    """
    tracker = lead.tracker
    track, margin_mps = tracker.tracks[tracker.current_index], margin_sds * lead.speed_sd_mps
    gap_m, rel_speed_mps = extrapolate_track(track, (tick - tracker.report_tick) * TICK_S)
    closing_accel_mps2 = -track.accel_mps2
    if closing_accel_mps2 > 0:
        closing_accel_mps2 = max(closing_accel_mps2 - _ACCEL_MARGIN_PER_S * margin_mps, 0.0)
    ego_accel_mps2 = lead.ego_accel_mps2 if math.isnan(signals.accel_mps2) else signals.accel_mps2
    return Approach(
        gap_m, -rel_speed_mps - margin_mps, closing_accel_mps2, np.float64(signals.speed_mps), ego_accel_mps2
    )


@jit_inline
def _measure_reaction_time(lead: LeadTracker, gap_m: float) -> None:
    """Measure Wang's performance reaction time: from the lead's braking to a drop in ego acceleration."""
    lead_accel_mps2 = lead.ego_accel_mps2 + lead.rel_accel_mps2
    lead.reaction_time_s = math.nan
    if lead.reaction_timer_ticks > 0:
        if math.isnan(lead_accel_mps2) or lead.reaction_timer_ticks > _MAX_REACTION_TICKS:
            lead.reaction_timer_ticks = 0
        elif lead.ego_accel_mps2 < lead.initial_accel_mps2 - _REACTION_THRESHOLD_MPS2:
            lead.reaction_time_s = lead.reaction_timer_ticks * TICK_S
            lead.reaction_timer_ticks = 0
        else:
            lead.reaction_timer_ticks += 1
    elif (
        lead_accel_mps2 < _LEAD_BRAKING_THRESHOLD_MPS2
        and not lead.is_lead_braking
        and gap_m < FOLLOWING_RANGE_M
    ):
        lead.reaction_timer_ticks = 1
        lead.initial_accel_mps2 = lead.ego_accel_mps2
    lead.is_lead_braking = lead_accel_mps2 < (0.0 if lead.is_lead_braking else _LEAD_BRAKING_THRESHOLD_MPS2)
