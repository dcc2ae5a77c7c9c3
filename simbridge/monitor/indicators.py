"""The catalogue of indicators, and the feature definitions with which a model requests them."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any, Self

from pydantic import Field, model_validator

from simbridge.core.config import ConfigModel
from simbridge.core.errors import format_suggestion
from simbridge.core.signals import TICKS_PER_S
from simbridge.monitor.channels import CHANNEL_NAMES, EYE_CLOSED_THRESHOLD, EYE_HALF_CLOSED_THRESHOLD
from simbridge.monitor.rolling_statistics import STATISTICS
from simbridge.scenario.monitor_config import DriverAnswers

MAX_WINDOW_S = 1800
# Half a tick is added, so that a closure of exactly 0.5 s still counts as a blink.
_MAX_BLINK_S = 0.5 + 0.5 / TICKS_PER_S


@dataclass(frozen=True)
class Indicator:
    """A rolling statistic of one channel.

    Attributes:
        channel: One of `CHANNEL_NAMES`.
        statistic: One of `STATISTICS`.
        unit: The unit of the result.
        window_s: The length of the rolling window.
        low: The lower bound for `outside`, `inside`, `onsets` and `episode`.
        high: The upper bound for the same statistics.
        about: The reference value for `rms`.
        scale: A factor that is applied to the result.
    """

    channel: str
    statistic: str
    unit: str
    window_s: int = 30
    low: float = -math.inf
    high: float = math.inf
    about: float = 0.0
    scale: float = 1.0


# The standard indicators, which every run records.
INDICATORS = {
    # Daza's indicators. A closure counts towards PERCLOS once it is longer than a blink.
    "perclos": Indicator("closure_s", "outside", "1", high=_MAX_BLINK_S),
    "std_lp": Indicator("lateral_offset_m", "sd", "m"),
    "mse_lp": Indicator("lateral_offset_m", "rms", "m"),
    "std_he": Indicator("heading_error_deg", "sd", "deg"),
    "mse_he": Indicator("heading_error_deg", "rms", "deg"),
    "std_sw": Indicator("steering_wheel_deg", "sd", "deg"),
    "lanex": Indicator("lane_use", "outside", "1", low=-1, high=1),
    "tlc_below": Indicator("tlc_s", "outside", "samples in 30 s", low=5, scale=30 * TICKS_PER_S),
    "tlc_avg": Indicator("tlc_s", "mean", "s", scale=-1),
    "rswm": Indicator("steering_rate_dps", "outside", "1", low=-13, high=13),
    # Eye closure, blinks included.
    "eyes_closed": Indicator("eye_openness", "outside", "1", 60, low=EYE_CLOSED_THRESHOLD),
    "closure_rate": Indicator("eye_openness", "onsets", "1/min", 60, low=EYE_HALF_CLOSED_THRESHOLD),
    "long_closure_rate": Indicator("half_closure_s", "onsets", "1/min", 60, high=_MAX_BLINK_S),
    # Wang's indicators.
    "mean_speed": Indicator("speed_mps", "mean", "m/s"),
    "std_accel": Indicator("accel_mps2", "sd", "m/s2"),
    "headway": Indicator("headway_s", "mean", "s"),
    "rel_speed": Indicator("rel_speed_mps", "mean", "m/s"),
    "std_rel_accel": Indicator("rel_accel_mps2", "sd", "m/s2"),
    "accel_rate": Indicator("accel_mps2", "onsets", "1/min", 120, high=0.5),
    "decel_rate": Indicator("accel_mps2", "onsets", "1/min", 120, low=-0.5),
    "reaction_time": Indicator("reaction_s", "mean", "s", 300),
    "risky_change_rate": Indicator("risky_lane_change", "onsets", "1/min", 300, high=0.5),
    "conservative_change_rate": Indicator("conservative_lane_change", "onsets", "1/min", 300, high=0.5),
    "vehicle_group": Indicator("vehicle_group", "last", "index", 1),
}

# The features that are read from the context, with their units.
CONTEXT_FEATURE_UNITS = {
    "time_on_task_h": "h",
    "time_of_day_h": "h",
    "awake_h": "h",
    "slept_h": "h",
    **dict.fromkeys(DriverAnswers.model_fields, "1"),
}
_BOUND_PARAMETERS = ("low", "high")
_PARAMETERS_BY_STATISTIC = {
    "rms": ("about",),
    **dict.fromkeys(("outside", "inside", "onsets", "episode"), _BOUND_PARAMETERS),
}
_UNIT_BY_STATISTIC = {"onsets": "1/min", "episode": "s", "outside": "1", "inside": "1", "coverage": "1"}
_UNIT_BY_CHANNEL_SUFFIX = {"m": "m", "s": "s", "deg": "deg", "dps": "deg/s", "mps": "m/s", "mps2": "m/s2"}


def find_indicator(name: str) -> Indicator:
    """Return the indicator for `name`: a key of `INDICATORS`, or any CHANNEL.STATISTIC.

    Raises:
        ValueError: `name` is neither.
    """
    if name in INDICATORS:
        return INDICATORS[name]
    channel, _, statistic = name.partition(".")
    if channel in CHANNEL_NAMES and statistic in STATISTICS:
        channel_unit = _UNIT_BY_CHANNEL_SUFFIX.get(channel.rpartition("_")[2], "1")
        return Indicator(channel, statistic, _UNIT_BY_STATISTIC.get(statistic, channel_unit))
    known_names = [
        *INDICATORS,
        *CONTEXT_FEATURE_UNITS,
        *(f"{channel}.{statistic}" for channel in CHANNEL_NAMES for statistic in STATISTICS),
    ]
    raise ValueError(f"unknown indicator '{name}'; {format_suggestion(name, known_names)}")


@functools.lru_cache(maxsize=4096)
def _configure_indicator(name: str, window_s: int, **parameters: Any) -> Indicator:
    return replace(find_indicator(name), window_s=window_s, **parameters)


class Feature(ConfigModel):
    """One column of a model's input. Omitted fields default to the catalogue's values.

    Attributes:
        name: The column name. Defaults to `indicator`.
        indicator: A key of `INDICATORS` or `CONTEXT_FEATURE_UNITS`, or CHANNEL.STATISTIC.
        unit: Must equal the indicator's unit.
        window_s: The length of the rolling window; 0 for a context feature.
        lag_s: How long before the current time the window ends.
        parameters: Overrides of the indicator's `low`, `high` or `about`.
        baseline: Use the value from the driver's rested drive instead of the current value.
        supporting: The feature is not sufficient for an estimate when all others are missing.
    """

    name: str
    indicator: str
    unit: str
    window_s: int = Field(ge=0, le=MAX_WINDOW_S)
    lag_s: int = Field(0, ge=0, le=MAX_WINDOW_S)
    parameters: dict[str, float] = Field(default_factory=dict)
    baseline: bool = False
    supporting: bool = False

    @model_validator(mode="before")
    @classmethod
    def _apply_catalogue_defaults(cls, fields: object) -> object:
        if not isinstance(fields, dict):
            return fields
        name = fields.get("indicator", fields.get("name"))
        if not isinstance(name, str):
            return fields
        if name in CONTEXT_FEATURE_UNITS:
            unit, window_s = CONTEXT_FEATURE_UNITS[name], 0
        else:
            indicator = find_indicator(name)
            unit, window_s = indicator.unit, indicator.window_s
        if fields.get("unit", unit) != unit:
            raise ValueError(f"the unit of '{name}' must be {unit}, got {fields['unit']}")
        return {"name": name, "indicator": name, "unit": unit, "window_s": window_s, **fields}

    @model_validator(mode="after")
    def _validate_parameters(self) -> Self:
        if self.indicator in CONTEXT_FEATURE_UNITS:
            if self.window_s or self.lag_s or self.parameters or self.baseline:
                raise ValueError(f"'{self.indicator}' takes no window_s, lag_s, parameters or baseline")
            return self
        allowed = _PARAMETERS_BY_STATISTIC.get(find_indicator(self.indicator).statistic, ())
        if unknown := self.parameters.keys() - set(allowed):
            raise ValueError(f"'{self.indicator}' has no parameter '{min(unknown)}'; it has {list(allowed)}")
        if self.window_s == 0:
            raise ValueError(f"'{self.indicator}' needs a window_s of at least 1")
        indicator = self.resolve_indicator()
        if allowed == _BOUND_PARAMETERS and math.isinf(indicator.low) and math.isinf(indicator.high):
            raise ValueError(f"'{self.indicator}' needs the parameter low or high")
        return self

    def resolve_indicator(self) -> Indicator:
        """Return the catalogue's indicator with this feature's `window_s` and `parameters` applied."""
        return _configure_indicator(self.indicator, self.window_s, **self.parameters)

    @property
    def is_evidence(self) -> bool:
        """True if a valid value of this feature is a measurement of the driver's behaviour."""
        if self.supporting or self.baseline or self.indicator in CONTEXT_FEATURE_UNITS:
            return False
        indicator = self.resolve_indicator()
        return indicator.statistic != "coverage" and indicator.channel != "vehicle_group"

    @property
    def key(self) -> str:
        """An identifier that is equal for features with the same indicator, window and parameters."""
        return f"{self.indicator} {self.window_s} s {sorted(self.parameters.items())}"


def create_feature(indicator: str, **fields: object) -> Feature:
    """Return the `Feature` for `indicator`, with `fields` overriding the catalogue's defaults."""
    return Feature.model_validate({"indicator": indicator, **fields})
