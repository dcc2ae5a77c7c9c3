"""Attention lapses, and delayed reactions to the stimuli that end them: alerts and jolts."""

import math

from simbridge.core.events import EventBuffer, EventKind, append_event
from simbridge.core.signals import TICK_S
from simbridge.driver.episodes import Episode, poll_onset, start_episode
from simbridge.driver.traits import DriverTraits
from simbridge.jit.compiler import jit_inline
from simbridge.jit.numeric import clamp_value
from simbridge.jit.random_streams import RandomStream, sample_lognormal, sample_uniform
from simbridge.jit.records import Record
from simbridge.monitor.policy.arbitration import NO_ALERT, AlertState

# A stimulus is an alert kind or one of these.
NO_STIMULUS, JOLT_STIMULUS = NO_ALERT, -2

_MIN_LAPSE_KSS = 5.5
_EYES_OPEN_PROBABILITY = 0.25
_JOLT_REACTION_TIME_S = 0.4


class AttentionState(Record):
    """A driver's current lapse and pending reaction."""

    lapse: Episode  # Its amplitude is 1 with the eyes closed, and 0 with them open.
    unconscious_until_s: float
    ignore_traffic_until_s: float  # The driver keeps the lane and the speed, but perceives no vehicles.
    alerting_strength: float
    last_alert_kind: int
    last_alert_tick: int
    pending_stimulus: int
    reaction_due_s: float
    was_in_lapse: bool
    rng: RandomStream


@jit_inline
def update_lapse_rate(attention: AttentionState, ocular_kss: float, motor_kss: float) -> None:
    """Set the lapse rate from a weighted mean of `ocular_kss` and `motor_kss`."""
    kss = 0.7 * ocular_kss + 0.3 * motor_kss
    attention.lapse.rate_per_min = 0.13 * math.exp(1.45 * (kss - 8)) if kss > _MIN_LAPSE_KSS else 0.0


@jit_inline
def start_lapse_if_due(attention: AttentionState, events: EventBuffer, tick: int) -> None:
    """Start a spontaneous lapse if one is due at `tick`.

    Microsleeps last 1 to 15 s, with a median of 3.4 s (Skorucak 2020). Lapses with open eyes are shorter.
    """
    if poll_onset(attention.lapse, tick * TICK_S):
        eyes_closed = sample_uniform(attention.lapse.rng) > _EYES_OPEN_PROBABILITY
        duration_s = sample_lognormal(attention.lapse.rng, 3.4 if eyes_closed else 2.0, 0.55)
        start_lapse(attention, events, tick, clamp_value(duration_s, 1.0, 15.0), eyes_closed)


@jit_inline
def start_lapse(
    attention: AttentionState, events: EventBuffer, tick: int, duration_s: float, eyes_closed: bool
) -> None:
    """Start a lapse of `duration_s` at `tick`, and append it to `events`."""
    # The eyelids are nearly closed after 0.1 s, and stay so for `duration_s`.
    hold_s = max(duration_s - 0.09, 0.0)
    start_episode(attention.lapse, tick * TICK_S, 0.13, hold_s, 0.2, 1.0 if eyes_closed else 0.0)
    append_event(events, tick, EventKind.LAPSE, 1 if eyes_closed else 2, duration_s)


@jit_inline
def register_alert(
    attention: AttentionState, traits: DriverTraits, alerts: AlertState, time_s: float
) -> None:
    """Schedule a reaction to a new foreground alert in `alerts`, with probability `alerting_strength`."""
    kind = alerts.foreground
    if kind in (NO_ALERT, EventKind.SENSOR_LOST.value):  # numba needs a tuple of one type.
        return
    since_tick = alerts.by_kind[kind].since_tick
    if kind != attention.last_alert_kind or since_tick != attention.last_alert_tick:
        attention.last_alert_kind, attention.last_alert_tick = kind, since_tick
        if sample_uniform(attention.rng) < attention.alerting_strength:
            delay_s = sample_lognormal(attention.rng, traits.reaction_time_s, 0.2)
            _schedule_reaction(attention, kind, time_s + delay_s)


@jit_inline
def register_jolt(attention: AttentionState, time_s: float) -> None:
    """Schedule a reaction to rough ground or an impact at `time_s`, unless a reaction is pending."""
    if attention.pending_stimulus == NO_STIMULUS:
        _schedule_reaction(attention, JOLT_STIMULUS, time_s + _JOLT_REACTION_TIME_S)


@jit_inline
def _schedule_reaction(attention: AttentionState, stimulus: int, due_s: float) -> None:
    is_pending = attention.pending_stimulus != NO_STIMULUS
    attention.reaction_due_s = min(due_s, attention.reaction_due_s) if is_pending else due_s
    attention.pending_stimulus = stimulus


@jit_inline
def poll_stimulus(attention: AttentionState, time_s: float) -> int:
    """Consume and return the stimulus whose reaction is due at `time_s`.

    Returns:
        NO_STIMULUS if no reaction is due or the driver is unconscious.
    """
    stimulus = attention.pending_stimulus
    if stimulus == NO_STIMULUS or time_s < attention.reaction_due_s:
        return NO_STIMULUS
    attention.pending_stimulus = NO_STIMULUS
    return stimulus if time_s >= attention.unconscious_until_s else NO_STIMULUS
