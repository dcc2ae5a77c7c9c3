"""Individual driver traits. A seed gives the same traits in every scenario."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike

from simbridge.core.signals import PROPENSITIES
from simbridge.jit.random_streams import create_generator
from simbridge.jit.records import Array, Length, Record

# The mean propensity shift towards radical in each vehicle group: higher in the passing lane, and lower
# when a vehicle alongside limits lane changes.
_MEAN_GROUP_SHIFT = np.array([-0.1, -0.2, 0.1, -0.1, 0.2, 0.1, 0.4, 0.2])
_PROPENSITY_PROBABILITIES = (0.15, 0.22, 0.26, 0.22, 0.15)


class DriverTraits(Record):
    """The parameters that differ between drivers. Each `_scale` is a factor with a median of 1."""

    position_error_scale: float  # Of the error in the perceived lateral position, which causes weaving.
    deadband_scale: float  # Of the smallest steering correction that is made.
    motor_noise_scale: float
    preferred_offset_m: float  # From the lane centre.
    reaction_time_s: float
    peak_braking_mps2: float
    blinks_per_min: float
    blink_duration_scale: float
    partial_blink_probability: float
    closed_eye_openness: float  # The tracker's reading for this driver's closed eye.
    open_eye_openness: float  # Near 1: the calibration of the open eye has an error.
    eyelid_droop_scale: float
    head_pitch_deg: float
    gaze_activity_scale: float  # Of the gaze dispersion and of the rate of off-road glances.
    kss_offset: float
    vulnerability: float  # Scales the effect of sleep loss and of time on task.
    ocular_kss_offset: float  # Added to the KSS that determines eye behaviour.
    motor_kss_offset: float  # Added to the KSS that determines vehicle control.
    rating_bias_kss: float
    propensity: float  # The class, from 0 (conservative) to 4 (radical).
    propensity_offset: float  # Of the driver's behaviour from the centre of that class.
    speed_scale: float
    headway_scale: float
    pedal_noise_scale: float
    group_shift: Annotated[Array[float], Length(8)]  # Propensity shift by vehicle group.


def sample_traits(seed: int, propensity: str | None) -> dict[str, ArrayLike]:
    """Sample the fields of one driver's `DriverTraits`.

    Args:
        seed: Identifies the driver.
        propensity: One of `PROPENSITIES`, or None to sample it. It affects no other trait.
    """
    rng = create_generator(seed, "person")
    z_scores = iter(np.clip(rng.normal(size=24), -2.5, 2.5).tolist())
    sampled_class = rng.choice(len(PROPENSITIES), p=_PROPENSITY_PROBABILITIES)
    ocular_bias_kss, common_offset_kss = 0.55 * next(z_scores), 0.3 * next(z_scores)
    return {
        "position_error_scale": math.exp(0.19 * next(z_scores)),
        "deadband_scale": math.exp(0.3 * next(z_scores)),
        "motor_noise_scale": math.exp(0.25 * next(z_scores)),
        "preferred_offset_m": 0.09 * next(z_scores),
        "reaction_time_s": 0.7 * math.exp(0.18 * next(z_scores)),
        "peak_braking_mps2": max(6.7 + 1.7 * next(z_scores), 4.5),
        "blinks_per_min": 23 * math.exp(0.35 * next(z_scores)),
        "blink_duration_scale": math.exp(0.2 * next(z_scores)),
        "partial_blink_probability": rng.uniform(0.1, 0.6),
        "closed_eye_openness": rng.uniform(0.0, 0.1),
        "open_eye_openness": 1 + 0.04 * next(z_scores),
        "eyelid_droop_scale": math.exp(0.5 * next(z_scores)),
        "head_pitch_deg": 2.5 * next(z_scores),
        "gaze_activity_scale": math.exp(0.35 * next(z_scores)),
        "kss_offset": 0.45 * next(z_scores),
        "vulnerability": math.exp(0.13 * next(z_scores)),
        "ocular_kss_offset": common_offset_kss + ocular_bias_kss,
        "motor_kss_offset": common_offset_kss - ocular_bias_kss,
        "rating_bias_kss": 0.3 * next(z_scores),
        "propensity": sampled_class if propensity is None else PROPENSITIES.index(propensity),
        "propensity_offset": 0.35 * next(z_scores),
        "speed_scale": math.exp(0.035 * next(z_scores)),
        "headway_scale": math.exp(0.08 * next(z_scores)),
        "pedal_noise_scale": math.exp(0.2 * next(z_scores)),
        "group_shift": _MEAN_GROUP_SHIFT * rng.uniform(0.2, 1.6) + 0.08 * rng.normal(size=8),
    }
