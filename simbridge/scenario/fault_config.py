"""Schema of a scenario's `[[fault]]` entries: injected sensor faults."""

from enum import IntEnum, auto
from typing import Annotated, NamedTuple, Self

from pydantic import Field, StringConstraints, model_validator

from simbridge.core.config import AS_LIST, ConfigModel
from simbridge.core.errors import format_suggestion
from simbridge.core.signals import (
    FACE_SIGNALS,
    GAP_SIGNALS,
    LANE_SIGNALS,
    REL_SPEED_SIGNALS,
    SIGNAL_NAMES,
    SIGNAL_SPECS,
)
from simbridge.scenario.script_config import Seconds

MAX_DELAY_S = 2.0
SIGNAL_SETS = {"face": FACE_SIGNALS, "markings": LANE_SIGNALS, "radar": (*GAP_SIGNALS, *REL_SPEED_SIGNALS)}


class FaultEffect(IntEnum):
    """The transformation that a fault applies to a signal; an integer constant in compiled code."""

    LOST = auto()
    NOISE = auto()
    WANDER = auto()
    BIAS = auto()
    DELAY = auto()
    RATE = auto()
    GLASSES = auto()
    RANGE_CAMERA = auto()
    LANE_CAMERA = auto()


class _FaultSpec(NamedTuple):
    effect: FaultEffect
    magnitude_key: str | None = None  # The key that sets the fault's magnitude.
    fixed_signals: tuple[str, ...] = ()  # Empty if the `signals` key selects them.


_FAULT_SPECS = {
    "lost": _FaultSpec(FaultEffect.LOST),
    "noise": _FaultSpec(FaultEffect.NOISE, "sd"),
    "wander": _FaultSpec(FaultEffect.WANDER, "sd"),
    "bias": _FaultSpec(FaultEffect.BIAS, "offset"),
    "delay": _FaultSpec(FaultEffect.DELAY, "delay_s"),
    "rate": _FaultSpec(FaultEffect.RATE, "rate_hz"),
    "glasses": _FaultSpec(FaultEffect.GLASSES, fixed_signals=("eye_openness",)),
    "range_camera": _FaultSpec(FaultEffect.RANGE_CAMERA, fixed_signals=SIGNAL_SETS["radar"]),
    "lane_camera": _FaultSpec(FaultEffect.LANE_CAMERA, fixed_signals=(*LANE_SIGNALS, "turn_signal")),
    "eyes_lost": _FaultSpec(FaultEffect.LOST, fixed_signals=FACE_SIGNALS),
    "markings_lost": _FaultSpec(FaultEffect.LOST, fixed_signals=LANE_SIGNALS),
    "tunnel": _FaultSpec(FaultEffect.LOST, fixed_signals=("speed_mps",)),
}


class FaultConfig(ConfigModel):
    """A `[[fault]]` entry."""

    kind: Annotated[str, StringConstraints(to_lower=True)]
    signals: Annotated[tuple[str, ...], AS_LIST] = ()
    at_s: Seconds = 0
    for_s: Seconds | None = Field(None, gt=0)  # None: until the end of the drive.
    # With both means set, the fault is active in random episodes within `for_s`.
    mean_on_s: Seconds | None = Field(None, ge=0.03)
    mean_off_s: Seconds | None = Field(None, ge=0.03)
    sd: float | None = Field(None, gt=0, le=1000)
    offset: float | None = Field(None, ge=-1000, le=1000)
    delay_s: float | None = Field(None, ge=0.03, le=MAX_DELAY_S)
    rate_hz: float | None = Field(None, ge=0.1, lt=30)

    @model_validator(mode="after")
    def _validate_keys(self) -> Self:
        if self.kind not in _FAULT_SPECS:
            raise ValueError(f"unknown kind '{self.kind}'; {format_suggestion(self.kind, _FAULT_SPECS)}")
        spec = _FAULT_SPECS[self.kind]
        for key in ("sd", "offset", "delay_s", "rate_hz"):
            self._validate_key_presence(key, is_required=key == spec.magnitude_key)
        self._validate_key_presence("signals", is_required=not spec.fixed_signals)
        valid_names = (*SIGNAL_NAMES, *SIGNAL_SETS)
        for name in self.signals:
            if name not in valid_names:
                raise ValueError(f"unknown signal '{name}'; {format_suggestion(name, valid_names)}")
        integer_signals = [name for name in self.signal_names if SIGNAL_SPECS[name].is_integer]
        if spec.effect in (FaultEffect.NOISE, FaultEffect.WANDER, FaultEffect.BIAS) and integer_signals:
            raise ValueError(f"'{self.kind}' cannot apply to the integer signal '{integer_signals[0]}'")
        if (self.mean_on_s is None) != (self.mean_off_s is None):
            raise ValueError("random episodes need both 'mean_on_s' and 'mean_off_s'")
        return self

    def _validate_key_presence(self, key: str, *, is_required: bool) -> None:
        is_set = getattr(self, key) not in (None, ())
        if is_required and not is_set:
            raise ValueError(f"'{self.kind}' needs '{key}'")
        if is_set and not is_required:
            raise ValueError(f"'{key}' has no effect on '{self.kind}'")

    @property
    def effect(self) -> FaultEffect:
        """The effect of `kind` on each of `signal_names`."""
        return _FAULT_SPECS[self.kind].effect

    @property
    def signal_names(self) -> tuple[str, ...]:
        """The affected signals, with signal sets expanded."""
        selected = {name for entry in self.signals for name in SIGNAL_SETS.get(entry, (entry,))}
        return _FAULT_SPECS[self.kind].fixed_signals or tuple(
            name for name in SIGNAL_NAMES if name in selected
        )

    @property
    def magnitude(self) -> float:
        """The value of `sd`, `offset`, `delay_s` or `rate_hz`, as `kind` requires; else 0."""
        key = _FAULT_SPECS[self.kind].magnitude_key
        return getattr(self, key) if key else 0.0
