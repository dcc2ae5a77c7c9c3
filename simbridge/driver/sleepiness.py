"""Sleepiness on the Karolinska scale (KSS): the three-process model (Ingre et al. 2014) plus time on task."""

import math

from simbridge.driver.traits import DriverTraits
from simbridge.jit.compiler import jit_inline
from simbridge.jit.numeric import clamp_value
from simbridge.jit.random_streams import RandomStream, advance_ou_process, sample_normal
from simbridge.jit.records import Record

# The homeostatic process S falls while awake and rises during sleep.
_LOWER_ASYMPTOTE, _UPPER_ASYMPTOTE, _BRAKE_LEVEL = 2.4, 14.3, 12.2
_WAKE_RATE_PER_H, _SLEEP_RATE_PER_H = 0.0353, 0.3814
_RESTED_KSS = 3.4
_TIME_ON_TASK_TAU_H = 0.5
_FLUCTUATION_TAU_S, _FLUCTUATION_SD_KSS = 150.0, 0.5
_AROUSAL_TAU_S = 100.0  # Signs of sleepiness return five minutes after a rumble strip (Anund 2008).
_HABITUATION_TAU_S = 1800.0
_AROUSAL_KSS = 1.8
_RETAINED_EFFECT_FRACTION = 0.55  # Of an alert's arousal effect, after each alert.


class SleepinessState(Record):
    """A driver's true KSS, and the effective KSS values that determine behaviour."""

    fixed_kss: float  # NaN unless the scenario fixes it.
    waking_homeostat: float  # The process S at waking.
    start_awake_h: float
    start_time_of_day_h: float
    monotony: float
    kss: float
    fluctuation: float  # A slow variation in the signs of sleepiness, with SD 1.
    arousal_kss: float
    habituation: float  # The fraction of an alert's effect that is lost, from 0 to 1.
    ocular_kss: float  # The effective KSS for eye behaviour.
    motor_kss: float  # The effective KSS for vehicle control.
    rng: RandomStream
    rating_rng: RandomStream


@jit_inline
def _compute_awake_homeostat(waking_homeostat: float, awake_h: float) -> float:
    return _LOWER_ASYMPTOTE + (waking_homeostat - _LOWER_ASYMPTOTE) * math.exp(-_WAKE_RATE_PER_H * awake_h)


def compute_waking_homeostat(slept_h: float) -> float:
    """Return the process S after `slept_h` of sleep, for a rested person awake for the rest of 24 hours."""
    homeostat = _compute_awake_homeostat(14.0, 24 - slept_h)
    slope_per_h = _SLEEP_RATE_PER_H * (_UPPER_ASYMPTOTE - _BRAKE_LEVEL)
    linear_h = (_BRAKE_LEVEL - homeostat) / slope_per_h
    if slept_h <= linear_h:
        return homeostat + slope_per_h * slept_h
    decay = math.exp(-_SLEEP_RATE_PER_H * (slept_h - linear_h))
    return _UPPER_ASYMPTOTE - (_UPPER_ASYMPTOTE - _BRAKE_LEVEL) * decay


@jit_inline
def compute_three_process_kss(waking_homeostat: float, awake_h: float, time_of_day_h: float) -> float:
    """Return the unclamped KSS at `time_of_day_h`, `awake_h` after waking with S = `waking_homeostat`."""
    circadian = 2.5 * math.cos(2 * math.pi * (time_of_day_h - 16.8) / 24)
    ultradian = -0.5 + 0.5 * math.cos(2 * math.pi * (time_of_day_h - 19.8) / 12)
    inertia = -5.72 * math.exp(-1.51 * awake_h)
    homeostat = _compute_awake_homeostat(waking_homeostat, awake_h)
    return 10.6 - 0.6 * (homeostat + circadian + ultradian + inertia)


@jit_inline
def update_sleepiness(state: SleepinessState, traits: DriverTraits, driven_h: float) -> None:
    """Advance `state` by one second; `driven_h` is the time on task."""
    state.kss = state.fixed_kss
    if math.isnan(state.fixed_kss):
        awake_h, time_of_day_h = state.start_awake_h + driven_h, state.start_time_of_day_h + driven_h
        kss = compute_three_process_kss(state.waking_homeostat, awake_h, time_of_day_h)
        kss += (0.3 + 2.5 * state.monotony) * (1 - math.exp(-driven_h / _TIME_ON_TASK_TAU_H))
        kss = _RESTED_KSS + traits.kss_offset + traits.vulnerability * (kss - _RESTED_KSS)
        state.kss = clamp_value(kss, 1.0, 9.0)
    state.fluctuation = advance_ou_process(state.rng, state.fluctuation, 1 / _FLUCTUATION_TAU_S)
    state.arousal_kss *= 1 - 1 / _AROUSAL_TAU_S
    state.habituation *= 1 - 1 / _HABITUATION_TAU_S
    effective_kss = state.kss + _FLUCTUATION_SD_KSS * state.fluctuation - state.arousal_kss
    state.ocular_kss = min(effective_kss + traits.ocular_kss_offset, 10.0)
    state.motor_kss = min(effective_kss + traits.motor_kss_offset, 10.0)


@jit_inline
def apply_arousal(state: SleepinessState, strength: float) -> None:
    """Lower the effective KSS temporarily after a stimulus of this `strength` (1 for a normal alert).

    The true KSS is unchanged, and habituation weakens each later stimulus.
    """
    state.arousal_kss = max(state.arousal_kss, strength * _AROUSAL_KSS * (1 - state.habituation))
    state.habituation += (1 - state.habituation) * (1 - _RETAINED_EFFECT_FRACTION)


@jit_inline
def sample_kss_rating(state: SleepinessState, traits: DriverTraits) -> int:
    """Return a self-rating from 1 to 9: the true KSS in `state`, plus the bias in `traits`, plus noise."""
    perceived_kss = state.kss + traits.rating_bias_kss + 0.45 * sample_normal(state.rating_rng)
    return int(clamp_value(perceived_kss, 1.0, 9.0) + 0.5)
