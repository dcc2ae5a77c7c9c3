"""Episodes such as blinks, glances and lapses: Poisson onsets, each with a rise, a hold and a fall."""

from simbridge.core.signals import TICK_S
from simbridge.jit.compiler import jit_inline
from simbridge.jit.numeric import compute_smoothstep
from simbridge.jit.random_streams import RandomStream, sample_exponential
from simbridge.jit.records import Record

_INTERRUPTED_FALL_S = 0.2


class Episode(Record):
    """The onset process of one kind of episode, and the timing of its latest occurrence."""

    rate_per_min: float
    remaining_hazard: float  # Until the next onset. It decreases at the rate, which may change at any time.
    start_s: float
    rise_s: float
    release_s: float  # The time at which the fall starts.
    fall_s: float
    amplitude: float
    rng: RandomStream


@jit_inline
def poll_onset(episode: Episode, time_s: float) -> bool:
    """Advance the onset process of `episode` by one tick, and return whether an onset is due at `time_s`."""
    if time_s < episode.release_s + episode.fall_s:
        return False
    episode.remaining_hazard -= episode.rate_per_min * (TICK_S / 60)
    if episode.remaining_hazard >= 0:
        return False
    episode.remaining_hazard = sample_exponential(episode.rng)
    return True


@jit_inline
def start_episode(
    episode: Episode, time_s: float, rise_s: float, hold_s: float, fall_s: float, amplitude: float
) -> None:
    """Start `episode` at `time_s`: it rises to `amplitude` in `rise_s`, then `hold_s` and `fall_s` follow."""
    episode.start_s, episode.rise_s, episode.amplitude = time_s, rise_s, amplitude
    episode.release_s, episode.fall_s = time_s + rise_s + hold_s, fall_s


@jit_inline
def interrupt_episode(episode: Episode, time_s: float) -> None:
    """Start a quick fall at `time_s` if `episode` is active."""
    if time_s < episode.release_s:
        episode.release_s, episode.fall_s = time_s, min(episode.fall_s, _INTERRUPTED_FALL_S)


@jit_inline
def is_episode_active(episode: Episode, time_s: float) -> bool:
    """Return whether `episode` is rising or holding at `time_s`."""
    return time_s < episode.release_s


@jit_inline
def compute_envelope(episode: Episode, time_s: float) -> float:
    """Return the value of `episode` at `time_s`, from 0 to its amplitude."""
    if time_s >= episode.release_s + episode.fall_s:
        return 0.0
    rise = compute_smoothstep((min(time_s, episode.release_s) - episode.start_s) / episode.rise_s)
    return episode.amplitude * rise * (1 - compute_smoothstep((time_s - episode.release_s) / episode.fall_s))
