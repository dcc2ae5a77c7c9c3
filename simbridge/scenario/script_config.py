"""Schema of a scenario's script: `[[actor]]` vehicles, and `[[event]]` actions with their triggers."""

import math
import re
from collections.abc import Sequence
from enum import IntEnum, unique
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from simbridge.core.config import ConfigModel
from simbridge.core.errors import format_suggestion
from simbridge.core.signals import MAX_DRIVE_DURATION_S, SIGNAL_NAMES, SIGNAL_SPECS, SignalSpec

MAX_ACTORS = 64
MAX_EVENTS = 256
SpeedKph = Annotated[float, Field(ge=0, le=200)]
Seconds = Annotated[float, Field(ge=0, le=MAX_DRIVE_DURATION_S)]
Propensity = Literal["conservative", "common-conservative", "common", "common-radical", "radical"]

# The quantities that a `when` condition can test: the ground truth of every signal, and three more.
CONDITION_QUANTITIES = {name: SIGNAL_SPECS[name] for name in SIGNAL_NAMES} | {
    "kss": SignalSpec(1, 9),
    "closure_s": SignalSpec(0, math.inf),
    "ttc_s": SignalSpec(0, math.inf),
}
_CONDITION_PATTERN = re.compile(r"\s*(\w+)\s*([<>])\s*(-?\d+(?:\.\d+)?)\s*")
_TRIGGER_KEYS = ("do", "at_s", "when", "after_s", "every_s")


@unique
class ActionKind(IntEnum):
    """A script action, which is an integer constant in compiled code. Files store `label`, never the value.

    Attributes:
        label: The value of an event's `do` key.
        required_keys: The parameters that the event must set.
        optional_keys: The further parameters that it may set.
    """

    _value_: int
    label: str
    required_keys: tuple[str, ...]
    optional_keys: tuple[str, ...]

    PLACE = 0, ("actor",)
    REMOVE = 1, ("actor",)
    RELEASE = 2, ("actor",)
    HOLD = 3, ("actor", "ahead_m")
    BRAKE = 4, ("actor", "rate_mps2"), ("to_kph",)
    SET_SPEED = 5, ("to_kph",), ("actor", "rate_mps2")
    CHANGE_LANE = 6, ("side",), ("actor", "for_s")
    CUT_IN = 7, ("actor",), ("for_s",)
    CLOSE_EYES = 8, ("for_s",)
    FALL_UNCONSCIOUS = 9, (), ("for_s",)
    LOOK_AWAY = 10, ("for_s",)
    NOD = 11, (), ("for_s",)
    YAWN = 12, (), ("for_s",)
    IGNORE_TRAFFIC = 13, ("for_s",)
    DRIFT = 14, ("side", "lateral_mps", "for_s")
    SET_KSS = 15, ("kss",)
    SET_PROPENSITY = 16, ("propensity",)
    END = 17, ()
    SECONDARY_TASK = 18, ("for_s",)

    def __new__(cls, value: int, *keys: tuple[str, ...]) -> Self:
        member = int.__new__(cls, value)
        member._value_ = value
        return member

    def __init__(
        self, value: int, required_keys: tuple[str, ...] = (), optional_keys: tuple[str, ...] = ()
    ) -> None:
        self.label, self.required_keys, self.optional_keys = self.name.lower(), required_keys, optional_keys


ACTIONS_BY_LABEL = {action.label: action for action in ActionKind}


class ActorConfig(ConfigModel):
    """An `[[actor]]` entry: a scripted vehicle."""

    name: str
    kind: Literal["car", "truck"] = "car"
    lane: int | None = Field(None, ge=0, le=7)  # None: the ego's lane.
    ahead_m: float = Field(ge=-2000, le=2000)  # Bumper to bumper; negative is behind, and 0 is alongside.
    speed_kph: SpeedKph | None = None  # None: the ego's speed.
    hold: bool = False  # Keep this position relative to the ego.
    trace: str | None = None  # The path of a log whose `speed_mps` it follows.

    @model_validator(mode="after")
    def _validate_single_motion(self) -> Self:
        if sum((self.hold, self.trace is not None, self.speed_kph is not None)) > 1:
            raise ValueError("speed_kph, hold and trace are mutually exclusive; keep one of them")
        return self


class ScriptEvent(ConfigModel):
    """An `[[event]]` entry: the action `do`, its trigger and its parameters."""

    do: Annotated[str, StringConstraints(to_lower=True)]
    at_s: Seconds | None = None
    when: str | None = None  # With `at_s`, the condition is tested from that time on.
    after_s: Seconds = 0
    every_s: float | None = Field(None, ge=1, le=MAX_DRIVE_DURATION_S)
    actor: str | None = None
    ahead_m: float | None = Field(None, ge=-2000, le=2000)
    to_kph: SpeedKph | None = None
    rate_mps2: float | None = Field(None, gt=0, le=12)
    side: Literal["left", "right"] | None = None
    lateral_mps: float | None = Field(None, gt=0, le=2)
    for_s: float | None = Field(None, ge=0.1, le=MAX_DRIVE_DURATION_S)
    kss: float | None = Field(None, ge=1, le=9)
    propensity: Propensity | None = None

    @field_validator("when")
    @classmethod
    def _validate_condition(cls, when: str | None) -> str | None:
        if when is not None:
            parse_condition(when)
        return when

    @model_validator(mode="after")
    def _validate_keys(self) -> Self:
        if self.do not in ACTIONS_BY_LABEL:
            raise ValueError(f"unknown action '{self.do}'; {format_suggestion(self.do, ACTIONS_BY_LABEL)}")
        if self.at_s is None and self.when is None:
            raise ValueError("needs 'at_s' or 'when'")
        action = self.action_kind
        required, optional = action.required_keys, action.optional_keys
        present = {key for key, value in self if value is not None}
        if missing := set(required) - present:
            raise ValueError(f"'{self.do}' needs '{min(missing)}'")
        if self.actor is None and action in (ActionKind.SET_SPEED, ActionKind.CHANGE_LANE):
            optional = ()  # The driver model chooses the rate and the duration.
        if unused := present - {*required, *optional, *_TRIGGER_KEYS}:
            raise ValueError(f"'{min(unused)}' has no effect on '{self.do}'")
        return self

    @property
    def action_kind(self) -> ActionKind:
        """The action that `do` names."""
        return ACTIONS_BY_LABEL[self.do]

    @property
    def needs_virtual_driver(self) -> bool:
        """Whether the action is performed by the virtual driver."""
        return self.actor is None and self.action_kind is not ActionKind.END


def parse_condition(when: str) -> tuple[str, bool, float]:
    """Parse `when`, such as "gap_front_m < 30", into (quantity, whether the operator is >, threshold).

    Raises:
        ValueError: `when` is malformed, names an unknown quantity, or is always false.
    """
    match = _CONDITION_PATTERN.fullmatch(when)
    if not match:
        raise ValueError(f'should have the form "gap_front_m < 30", not {when!r:.60}')
    if match[1] not in CONDITION_QUANTITIES:
        raise ValueError(
            f"unknown quantity '{match[1]}'; {format_suggestion(match[1], CONDITION_QUANTITIES)}"
        )
    name, is_greater, threshold = match[1], match[2] == ">", float(match[3])
    spec = CONDITION_QUANTITIES[name]
    if threshold >= spec.high if is_greater else threshold <= spec.low:
        raise ValueError(f"'{when}' is always false: {name} ranges from {spec.low:g} to {spec.high:g}")
    return name, is_greater, threshold


def validate_script(actors: Sequence[ActorConfig], events: Sequence[ScriptEvent]) -> None:
    """Raise ValueError unless `actors` have unique names and `events` refer only to those names."""
    names = [actor.name for actor in actors]
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two actors are named '{duplicates[0]}'")
    for number, event in enumerate(events, 1):
        if event.actor is not None and event.actor not in names:
            raise ValueError(
                f"event[{number}]: unknown actor '{event.actor}'; {format_suggestion(event.actor, names)}"
            )
