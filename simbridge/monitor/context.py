"""The monitor's inputs other than the signals. A run stores them, so that its replay is exact."""

from typing import Any

from pydantic import Field

from simbridge.core.config import ConfigModel
from simbridge.core.signal_ranges import COLUMN_SPECS
from simbridge.core.signals import DEFAULT_LANE_WIDTH_M
from simbridge.scenario.monitor_config import DriverAnswers, MonitorConfig


def _create_bounded_field(name: str, default: float | None) -> Any:
    """Return a pydantic field with the range of the log column `name`."""
    return Field(default, ge=COLUMN_SPECS[name].low, le=COLUMN_SPECS[name].high)


class Context(ConfigModel):
    """Constants of one drive: vehicle, road and driver properties that no signal provides.

    Attributes:
        vehicle_width_m: Used for lane departure and time to line crossing.
        lane_width_m: Assumed while the `lane_width_m` signal is missing.
        keeps_left: Left-hand traffic: the slow lane is the leftmost.
        slept_h: Hours slept before the drive, or None if unknown.
        awake_h: Hours awake at the start of the drive, or None if unknown.
        time_of_day_h: Clock time at the start of the drive, or None if unknown.
        answers: The driver's questionnaire answers.
        baseline: Mean feature values in a rested drive, by `Feature.key`.
        keyboard: The driver steers with keys, so steering and lane keeping do not indicate drowsiness.
        eyes_verified: `eye_openness` is known to work and to have the right scale, so closed eyes count
            from the first sample. Otherwise they count once the channel has shown open eyes.
        sensors: Sensors that must work from the start. Others are required once they deliver a sample.
        muted: Record alerts and interventions as not presented.
    """

    vehicle_width_m: float = _create_bounded_field("vehicle_width_m", 1.8)
    lane_width_m: float = _create_bounded_field("lane_width_m", DEFAULT_LANE_WIDTH_M)
    keeps_left: bool = False
    slept_h: float | None = _create_bounded_field("slept_h", None)
    awake_h: float | None = _create_bounded_field("awake_h", None)
    time_of_day_h: float | None = _create_bounded_field("time_of_day_h", None)
    answers: DriverAnswers = Field(default_factory=DriverAnswers)
    baseline: dict[str, float] = Field(default_factory=dict)
    keyboard: bool = False
    eyes_verified: bool = False
    sensors: tuple[str, ...] = ()
    muted: bool = False


class MonitorSetup(ConfigModel):
    """The tables that overrides apply to when there is no scenario: in a replay and in attach mode."""

    monitor: MonitorConfig
    context: Context
