"""The wire protocol between a simulator and a monitor: one JSON object per message (docs/integration.md)."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import AllowInfNan, BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic_core import from_json, to_json

from simbridge.core.config import ConfigModel, validate_config
from simbridge.core.errors import InputError, format_suggestion
from simbridge.core.events import (
    ALERT_KINDS,
    ANNOTATION_KINDS,
    COMMANDS,
    KINDS_BY_LABEL,
    MONITOR_KINDS,
    SENSORS,
)
from simbridge.core.signal_ranges import SAMPLE_SPECS
from simbridge.core.signals import SIGNAL_NAMES, SIGNAL_SPECS, VEHICLE_GROUPS
from simbridge.monitor.context import Context
from simbridge.monitor.onnx_model import ESTIMATE_NAME_BY_ROLE, MAX_ESTIMATE_BY_ROLE
from simbridge.scenario.monitor_config import AlertConfig, InterventionConfig

PROTOCOL_VERSION = 1
DEFAULT_VEHICLE = "ego"
MAX_MESSAGE_BYTES = 65_536
_MAX_ESTIMATE_BY_NAME = {name: MAX_ESTIMATE_BY_ROLE[role] for role, name in ESTIMATE_NAME_BY_ROLE.items()}
_OptionalFloat = Annotated[float, AllowInfNan(True)] | None


class Request(ConfigModel):
    """The base of all requests. `vehicle` is restricted because it also names a run directory."""

    vehicle: str = Field(DEFAULT_VEHICLE, pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")


class StartRequest(Request):
    """Starts a vehicle's drive."""

    context: Context = Field(default_factory=Context)
    alerts: AlertConfig = Field(default_factory=AlertConfig)
    interventions: InterventionConfig = Field(default_factory=InterventionConfig)


class SampleRequest(Request):
    """One sample of a vehicle's signals, and optionally its position and ground truth."""

    time_s: float
    signals: dict[str, _OptionalFloat]

    @field_validator("signals")
    @classmethod
    def _validate_signal_names(cls, signals: dict[str, float | None]) -> dict[str, float | None]:
        if not signals.keys() <= SAMPLE_SPECS.keys():
            name = min(signals.keys() - SAMPLE_SPECS.keys())[:60]
            raise ValueError(f"unknown signal '{name}'; {format_suggestion(name, SAMPLE_SPECS)}")
        return signals


class EndRequest(Request):
    """Ends a vehicle's drive."""


class Reply(ConfigModel):
    """The `ok` reply, and the base of the other replies."""

    model_config = ConfigDict(extra="ignore")  # A reply may gain fields within a protocol version.


class ErrorReply(Reply):
    """The reply to a request that was rejected."""

    message: str


class AlertEvent(Reply):
    """One entry of `StateReply.events`."""

    kind: str
    level: int = Field(1, ge=1)
    value: _OptionalFloat = None
    outranked: bool | None = None


class StateReply(Reply):
    """The reply to a sample. Only `active` is required: `events` and `foreground` can be derived from it."""

    active: dict[str, Annotated[int, Field(ge=0)]]
    events: list[AlertEvent] | None = Field(None, max_length=len(MONITOR_KINDS) + len(SENSORS))
    foreground: str | None = None
    estimates: dict[str, Any] | None = None
    commands: dict[str, _OptionalFloat] = Field(default_factory=dict)

    @field_validator("commands")
    @classmethod
    def _validate_commands(cls, commands: dict[str, float | None]) -> dict[str, float | None]:
        for control, command in commands.items():
            if control not in COMMANDS:
                raise ValueError(
                    f"unknown control '{control[:60]}'; {format_suggestion(control[:60], COMMANDS)}"
                )
            spec = SIGNAL_SPECS[control]
            if command is not None and (command < spec.low or command > spec.high):
                raise ValueError(f"{control} must be from {spec.low:g} to {spec.high:g}, got {command:g}")
        return commands

    @field_validator("estimates")
    @classmethod
    def _parse_estimates(cls, estimates: dict[str, Any] | None) -> dict[str, float | str | None] | None:
        if estimates is None:
            return None
        return {name: _parse_estimate(name, value) for name, value in estimates.items()}

    @model_validator(mode="after")
    def _validate_alerts(self) -> Self:
        event_levels = [(event.kind, event.level) for event in self.events or ()]
        for kind, level in [*self.active.items(), *event_levels]:
            if kind not in MONITOR_KINDS and (kind not in ANNOTATION_KINDS or kind in self.active):
                raise ValueError(
                    f"unknown alert '{kind[:60]}'; {format_suggestion(kind[:60], MONITOR_KINDS)}"
                )
            if level > (max_level := KINDS_BY_LABEL[kind].max_level):
                raise ValueError(f"the level of {kind} must be at most {max_level}, got {level}")
        if self.foreground and not (self.foreground in ALERT_KINDS and self.active.get(self.foreground)):
            raise ValueError(f"the foreground '{self.foreground[:60]}' is not an active alert")
        return self


REQUEST_TYPES: dict[str, type[Request]] = {"start": StartRequest, "sample": SampleRequest, "end": EndRequest}
REPLY_TYPES: dict[str, type[Reply]] = {"ok": Reply, "state": StateReply, "error": ErrorReply}


def encode_message(message_type: str, /, **fields: object) -> bytes:
    """Serialize a message of `message_type` with `fields`.

    JSON has no infinity, so it is written as the string "Infinity", which most number parsers accept.
    """
    return to_json({"version": PROTOCOL_VERSION, "type": message_type, **fields}, inf_nan_mode="strings")


def decode_message[M: BaseModel](message: bytes, message_types: Mapping[str, type[M]]) -> M:
    """Parse and validate `message` as one of `message_types`: `REQUEST_TYPES` or `REPLY_TYPES`.

    Raises:
        InputError: The message is too large, is not JSON, or has an invalid version, type or field.
    """
    if len(message) > MAX_MESSAGE_BYTES:
        raise InputError(f"the message has {len(message):,} bytes, over the limit of {MAX_MESSAGE_BYTES:,}")
    try:
        fields = from_json(message)
    except ValueError as error:
        raise InputError(f"the message is not JSON: {error}") from error
    if not isinstance(fields, dict):
        raise InputError("the message is not a JSON object")
    version, message_type = fields.pop("version", None), fields.pop("type", None)
    if version != PROTOCOL_VERSION:
        raise InputError(f'the message needs "version": {PROTOCOL_VERSION}, but has {version!r:.20}')
    if not isinstance(message_type, str) or message_type not in message_types:
        raise InputError(
            f'the message\'s "type" is {message_type!r:.40}, not one of {", ".join(message_types)}'
        )
    return validate_config(message_types[message_type], fields, message_type)


def to_signal_dict(values: Sequence[float]) -> dict[str, float | None]:
    """Convert `values`, in `SIGNAL_NAMES` order, to a message's `signals` field, with None for NaN."""
    return {
        name: None if math.isnan(value) else value for name, value in zip(SIGNAL_NAMES, values, strict=True)
    }


def _parse_estimate(name: str, value: Any) -> float | str | None:
    if value is None:
        return None
    if name == "vehicle_group":
        if value not in VEHICLE_GROUPS:
            raise ValueError(f"vehicle_group must be one of {', '.join(VEHICLE_GROUPS)}, got {value!r:.40}")
        return value
    try:
        number = float(value)
    except TypeError, ValueError, OverflowError:
        raise ValueError(f"{name:.60} must be a number, got {value!r:.40}") from None
    if name in _MAX_ESTIMATE_BY_NAME and (number < 0 or number > _MAX_ESTIMATE_BY_NAME[name] + 1e-5):
        raise ValueError(f"{name} must be from 0 to {_MAX_ESTIMATE_BY_NAME[name]}, got {number:g}")
    return number
