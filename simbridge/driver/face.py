"""Synthesis of the eye, mouth, head and gaze signals."""

import math

from simbridge.core.signals import Signals
from simbridge.driver.episodes import Episode, compute_envelope, is_episode_active, poll_onset, start_episode
from simbridge.driver.traits import DriverTraits
from simbridge.jit.compiler import jit_inline
from simbridge.jit.random_streams import (
    RandomStream,
    advance_ou_process,
    sample_lognormal,
    sample_normal,
    sample_uniform,
)
from simbridge.jit.records import Record

_POSTURE_SMOOTHING = 0.2  # The fraction of the distance to the target posture that is covered in a tick.
_MAX_GLANCE_NARROWING = 0.4
# Yaw and pitch of the left mirror, the interior mirror, the right mirror and the instruments.
_GLANCE_TARGETS_DEG = ((42.0, -8.0), (-28.0, 8.0), (-55.0, -6.0), (0.0, -22.0))


class FaceState(Record):
    """The facial gestures in progress, and the slowly varying posture beneath them."""

    blink: Episode
    slow_closure: Episode
    yawn: Episode
    nod: Episode
    glance: Episode
    glance_yaw_deg: float
    glance_pitch_deg: float
    glance_head_yaw_deg: float
    glance_head_pitch_deg: float
    glance_narrowing: float  # The fraction by which looking down lowers the eye openness.
    eyelid_noise: float
    head_noise: float
    gaze_noise: float
    eyelid_openness: float
    head_offset_deg: float
    gaze_offset_deg: float
    drowsiness: float  # Near 0 when fully alert, and 1 at KSS 8.
    rng: RandomStream


@jit_inline
def update_gesture_rates(face: FaceState, traits: DriverTraits, ocular_kss: float) -> None:
    """Set the gesture rates for `ocular_kss`, and advance the posture noise by one second."""
    face.drowsiness = math.exp(0.45 * (ocular_kss - 8))
    face.blink.rate_per_min = (
        traits.blinks_per_min * (1.05 + 0.15 * face.drowsiness) * math.exp(0.25 * face.eyelid_noise)
    )
    face.slow_closure.rate_per_min = 0.3 + 1.3 * face.drowsiness**1.7
    face.yawn.rate_per_min = 0.004 + 0.032 * min(face.drowsiness, 1.3)
    face.nod.rate_per_min = 0.1 + 0.1 * face.drowsiness**2
    face.glance.rate_per_min = 4.5 * traits.gaze_activity_scale / (1 + 0.6 * face.drowsiness)
    face.eyelid_noise = advance_ou_process(face.rng, face.eyelid_noise, 1 / 40)
    face.head_noise = advance_ou_process(face.rng, face.head_noise, 1 / 8)
    face.gaze_noise = advance_ou_process(face.rng, face.gaze_noise, 1 / 2)


@jit_inline
def start_due_gestures(face: FaceState, traits: DriverTraits, time_s: float, suppress_glance: bool) -> None:
    """Start each gesture whose onset is due at `time_s`. With `suppress_glance`, a due glance is dropped."""
    drowsiness = face.drowsiness
    if poll_onset(face.blink, time_s):
        rng = face.blink.rng
        time_scale = sample_lognormal(rng, traits.blink_duration_scale * (0.9 + 0.3 * drowsiness), 0.18)
        is_partial = sample_uniform(rng) < traits.partial_blink_probability
        amplitude = 0.55 + 0.35 * sample_uniform(rng) if is_partial else 1.0
        hold_s = min(sample_lognormal(rng, 0.001 + 0.019 * drowsiness**1.5, 0.9), 0.3)
        start_episode(face.blink, time_s, 0.07 * time_scale, hold_s, 0.14 * time_scale, amplitude)
    if poll_onset(face.slow_closure, time_s):
        rng = face.slow_closure.rng
        hold_s = min(sample_lognormal(rng, 0.14 + 0.14 * drowsiness, 0.6), 0.4 + 0.5 * drowsiness)
        start_episode(face.slow_closure, time_s, 0.3, hold_s, 0.4, 0.8 + 0.2 * math.sqrt(sample_uniform(rng)))
    if poll_onset(face.yawn, time_s):
        start_yawn(face, time_s, sample_lognormal(face.yawn.rng, 5.0, 0.2))
    if poll_onset(face.nod, time_s):
        start_nod(face, time_s, sample_lognormal(face.nod.rng, 1.3, 0.3))
    if poll_onset(face.glance, time_s) and not suppress_glance:
        rng = face.glance.rng
        yaw_deg, pitch_deg = _GLANCE_TARGETS_DEG[int(len(_GLANCE_TARGETS_DEG) * sample_uniform(rng))]
        start_glance(face, time_s, min(sample_lognormal(rng, 0.55, 0.3), 1.1), yaw_deg, pitch_deg)


@jit_inline
def start_yawn(face: FaceState, time_s: float, duration_s: float) -> None:
    """Start a yawn at `time_s` that lasts `duration_s` in total."""
    start_episode(face.yawn, time_s, 0.3 * duration_s, 0.45 * duration_s, 0.25 * duration_s, 1.0)


@jit_inline
def start_nod(face: FaceState, time_s: float, duration_s: float) -> None:
    """Start a head nod at `time_s` that lasts `duration_s` in total."""
    start_episode(face.nod, time_s, 0.6 * duration_s, 0.15 * duration_s, 0.25 * duration_s, 1.0)


@jit_inline
def start_glance(face: FaceState, time_s: float, duration_s: float, yaw_deg: float, pitch_deg: float) -> None:
    """Start an off-road glance at `time_s` that dwells at `yaw_deg` and `pitch_deg` for `duration_s`."""
    start_episode(face.glance, time_s, 0.12, duration_s, 0.12, 1.0)
    face.glance_yaw_deg, face.glance_pitch_deg = yaw_deg, pitch_deg
    face.glance_head_yaw_deg, face.glance_head_pitch_deg = 0.5 * yaw_deg, 0.3 * pitch_deg
    face.glance_narrowing = min(-0.016 * min(pitch_deg, 0.0), _MAX_GLANCE_NARROWING)


@jit_inline
def turn_head_with_glance(face: FaceState) -> None:
    """Make the head perform most of the glance that has just started, so that the eyelids drop less."""
    face.glance_head_yaw_deg, face.glance_head_pitch_deg = (
        0.8 * face.glance_yaw_deg,
        0.8 * face.glance_pitch_deg,
    )
    face.glance_narrowing *= 0.3


@jit_inline
def has_eyes_on_road(face: FaceState, time_s: float) -> bool:
    """Return whether neither a glance nor a slow eye closure is active at `time_s`."""
    return not (is_episode_active(face.glance, time_s) or is_episode_active(face.slow_closure, time_s))


@jit_inline
def write_face_signals(
    signals: Signals,
    face: FaceState,
    traits: DriverTraits,
    time_s: float,
    lapse_closure: float,
    head_drop: float,
) -> None:
    """Advance the posture by one tick and compute the six face signals.

    Args:
        signals: Receives the face signals.
        face: Updated in place.
        traits: The driver's traits.
        time_s: The current time.
        lapse_closure: The eye closure caused by a lapse, from 0 to 1.
        head_drop: The head drop caused by a lapse, from 0 to 1.
    """
    droop = 0.06 * traits.eyelid_droop_scale * (face.drowsiness - 0.1)
    target_openness = traits.open_eye_openness - droop + 0.035 * face.eyelid_noise
    target_gaze_deg = face.gaze_noise * 4 * traits.gaze_activity_scale / (1 + 0.3 * face.drowsiness)
    face.eyelid_openness += _POSTURE_SMOOTHING * (target_openness - face.eyelid_openness)
    face.head_offset_deg += _POSTURE_SMOOTHING * (face.head_noise - face.head_offset_deg)
    face.gaze_offset_deg += _POSTURE_SMOOTHING * (target_gaze_deg - face.gaze_offset_deg)

    yawn = compute_envelope(face.yawn, time_s)
    nod = compute_envelope(face.nod, time_s)
    glance = compute_envelope(face.glance, time_s)
    closure = max(
        compute_envelope(face.blink, time_s), compute_envelope(face.slow_closure, time_s), lapse_closure
    )
    # Yawns, nods and downward glances narrow the eyes without closing them.
    glance_factor = 1 - face.glance_narrowing * glance
    openness = max(face.eyelid_openness * (1 - 0.35 * yawn) * (1 - 0.4 * nod) * glance_factor, 0.42)
    noise = sample_normal(face.rng)
    openness_range = openness - traits.closed_eye_openness + 0.012 * noise
    signals.eye_openness = traits.closed_eye_openness + openness_range * (1 - closure)
    signals.mouth_openness = 0.05 + 0.03 * abs(face.head_offset_deg) + 0.75 * yawn

    resting_pitch_deg = traits.head_pitch_deg - 1.5 * face.drowsiness + 1.5 * face.head_offset_deg
    pitch_deg = resting_pitch_deg + 8 * yawn - 22 * max(nod, head_drop)
    signals.head_pitch_deg = pitch_deg + face.glance_head_pitch_deg * glance
    signals.head_yaw_deg = 0.4 * face.gaze_offset_deg + face.glance_head_yaw_deg * glance
    signals.gaze_yaw_deg = face.gaze_offset_deg + face.glance_yaw_deg * glance + 0.4 * sample_normal(face.rng)
    signals.gaze_pitch_deg = 0.4 * pitch_deg + face.glance_pitch_deg * glance + 0.3 * noise
