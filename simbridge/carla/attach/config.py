"""The options of an attach session, and the result of each of its frames."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from simbridge.core.errors import InputError, Parameter
from simbridge.core.events import INTERVENTION_KINDS, Event
from simbridge.core.signals import MAX_DRIVE_DURATION_S, Chunk
from simbridge.monitor.context import Context, MonitorSetup
from simbridge.monitor.model_set import ModelSet
from simbridge.scenario.loader import apply_overrides
from simbridge.scenario.monitor_config import InterventionConfig, MonitorConfig

MAX_DURATION_S = MAX_DRIVE_DURATION_S - 60  # The margin covers the frame that crosses the limit.


class AttachStep(NamedTuple):
    """The result of one frame."""

    time_s: float  # Since the drive began.
    signals: Mapping[str, float]  # What the monitor was given. NaN is "not measured".
    events: Sequence[Event]  # The monitor's new events.
    foreground_alert: str | None  # The alert to present now. Always None when muted.


@dataclass(frozen=True, kw_only=True)
class AttachConfig:
    """The options of one attach session.

    Attributes:
        role: The `role_name` of the vehicle to watch.
        context: Its `vehicle_width_m`, `keeps_left` and `keyboard` are detected unless they were set.
        output_directory: None keeps the run in memory.
        read_face_signals: Returns the driver's current face signals.
        step_callbacks: Each gets the result of every frame.
        chunk_callbacks: Each gets every second of the recording.
    """

    role: str
    settings: MonitorConfig
    context: Context
    model_set: ModelSet
    duration_s: float = MAX_DURATION_S
    output_directory: Path | None = None
    read_face_signals: Callable[[], Mapping[str, float]] = dict
    step_callbacks: Sequence[Callable[[AttachStep], None]] = ()
    chunk_callbacks: Sequence[Callable[[Chunk], None]] = ()

    def __post_init__(self) -> None:
        if not 1 <= self.duration_s <= MAX_DURATION_S:
            raise InputError(
                t"{Parameter('duration')} must be between 1 and {MAX_DURATION_S} seconds, "
                t"got {self.duration_s:g}"
            )


def resolve_monitor_setup(
    settings: MonitorConfig, overrides: Mapping[str, object], *, muted: bool, intervene: bool, has_eyes: bool
) -> MonitorSetup:
    """Apply `overrides` to `settings`, and turn the interventions off unless `intervene` is true.

    The context's `model_fields_set` includes a detectable field only if `overrides` sets it.

    Raises:
        InputError: An option or an override would have no effect.
    """
    _validate_options(overrides, muted, intervene)
    setup = apply_overrides(MonitorSetup(monitor=settings, context=Context()), overrides)
    settings = setup.monitor
    if not intervene:
        disabled = InterventionConfig(**dict.fromkeys(INTERVENTION_KINDS, False))
        settings = settings.model_copy(update={"interventions": disabled})
    overridden_names = {key.split(".")[1] for key in overrides if key.startswith("context.")}
    defaults = {"answers": settings.answers, "sensors": ("eyes",) if has_eyes else (), "muted": muted}
    context = Context(**defaults | {name: value for name, value in setup.context if name in overridden_names})
    return MonitorSetup(monitor=settings, context=context)


def _validate_options(overrides: Mapping[str, object], muted: bool, intervene: bool) -> None:
    if muted and intervene:
        raise InputError(
            t"{Parameter('intervene')} would have no effect: {Parameter('warnings', 'muted')} withholds "
            t"interventions"
        )
    for key in overrides:
        if not key.startswith(("monitor.", "context.")):
            raise InputError(
                t"'{key}' would have no effect: in attach mode, {Parameter('overrides', option='--set')} "
                t"accepts monitor.* and context.*"
            )
        if key.startswith("monitor.interventions") and not intervene:
            raise InputError(t"'{key}' would have no effect without {Parameter('intervene')}")
