"""A visual secondary task, such as texting: glances at a device alternate with short looks at the road."""

from simbridge.core.events import EventBuffer, EventKind, append_event
from simbridge.core.signals import TICK_S
from simbridge.driver.episodes import Episode, is_episode_active, poll_onset, start_episode
from simbridge.driver.face import FaceState, start_glance, turn_head_with_glance
from simbridge.driver.lateral_control import PathError
from simbridge.jit.compiler import jit_inline
from simbridge.jit.random_streams import sample_lognormal, sample_normal
from simbridge.jit.records import Record

# With the default glance, the eyes are off the road for up to 4.6 s of every 6 (Olson 2009).
_GLANCE_LOG_SD = 0.5
_ROAD_LOOK_MEDIAN_S, _ROAD_LOOK_LOG_SD = 0.55, 0.3
_DURATION_LOG_SD = 0.3
_DEVICE_YAW_DEG, _DEVICE_PITCH_DEG = -15.0, -35.0
_DEVICE_YAW_SD_DEG, _DEVICE_PITCH_SD_DEG = 8.0, 2.0
# The driver looks away only if the path error that is predicted this far ahead is well within the lane.
_PREDICTION_S, _MAX_MARGIN_FRACTION = 2.5, 0.6


class SecondaryTask(Record):
    """The settings of the secondary task, and the state of its latest occurrence."""

    episode: Episode
    median_duration_s: float
    median_glance_s: float
    turns_head: bool
    device_yaw_deg: float
    device_pitch_deg: float
    glance_release_s: float  # The time at which the latest glance at the device ends, unless interrupted.
    road_look_s: float  # The minimum time on the road before the next glance.


@jit_inline
def start_task_if_due(task: SecondaryTask, events: EventBuffer, tick: int) -> None:
    """Start a spontaneous occurrence of `task` if one is due at `tick`."""
    if poll_onset(task.episode, tick * TICK_S):
        start_task(
            task, events, tick, sample_lognormal(task.episode.rng, task.median_duration_s, _DURATION_LOG_SD)
        )


@jit_inline
def start_task(task: SecondaryTask, events: EventBuffer, tick: int, duration_s: float) -> None:
    """Start `task` at `tick` for `duration_s`, and append it to `events`."""
    start_episode(task.episode, tick * TICK_S, 0.0, duration_s, 0.0, 1.0)
    task.device_yaw_deg = _DEVICE_YAW_DEG + _DEVICE_YAW_SD_DEG * sample_normal(task.episode.rng)
    task.device_pitch_deg = _DEVICE_PITCH_DEG + _DEVICE_PITCH_SD_DEG * sample_normal(task.episode.rng)
    append_event(events, tick, EventKind.SECONDARY_TASK, 1, duration_s)


@jit_inline
def start_task_glance_if_due(task: SecondaryTask, face: FaceState, error: PathError, time_s: float) -> None:
    """Start a glance of `face` at the device, after a look at the road that has corrected `error`."""
    if time_s < face.glance.release_s + task.road_look_s:
        return
    if abs(error.offset_m + _PREDICTION_S * error.lateral_speed_mps) > _MAX_MARGIN_FRACTION * error.margin_m:
        return
    rng = task.episode.rng
    duration_s = sample_lognormal(rng, task.median_glance_s, _GLANCE_LOG_SD)
    start_glance(face, time_s, duration_s, task.device_yaw_deg, task.device_pitch_deg)
    task.glance_release_s = face.glance.release_s
    if task.turns_head:
        turn_head_with_glance(face)
    task.road_look_s = sample_lognormal(rng, _ROAD_LOOK_MEDIAN_S, _ROAD_LOOK_LOG_SD)


@jit_inline
def is_looking_at_device(task: SecondaryTask, face: FaceState, time_s: float) -> bool:
    """Return whether the glance of `face` is active at `time_s` and belongs to `task`."""
    return is_episode_active(face.glance, time_s) and face.glance.release_s == task.glance_release_s
