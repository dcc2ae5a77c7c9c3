"""Schema of a scenario file. docs/scenarios.md documents each key."""

import datetime
import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from simbridge.core.config import ConfigModel
from simbridge.core.signals import MAX_DRIVE_DURATION_S
from simbridge.scenario.fault_config import FaultConfig
from simbridge.scenario.monitor_config import Fraction, MonitorConfig
from simbridge.scenario.script_config import (
    MAX_ACTORS,
    MAX_EVENTS,
    ActorConfig,
    Propensity,
    ScriptEvent,
    SpeedKph,
    validate_script,
)

SCENARIO_FORMAT_VERSION = 1
MAX_VEHICLES = 1000

StartPosition = tuple[int | str, int, float]  # OpenDRIVE road id, lane id and s.


def _normalize_time_of_day(value: object) -> str:
    """Convert `value`, a TOML local time (03:30:00) or a string such as "3:30", to "HH:MM"."""
    if isinstance(value, datetime.time):
        return f"{value:%H:%M}"
    match = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", str(value))
    if not match:
        raise ValueError(f'should be a 24-hour time such as "03:30", not {value!r:.40}')
    return f"{int(match[1]):02}:{match[2]}"


class RoadConfig(ConfigModel):
    """`[road]`: a generated road, unless `file` or `town` is set."""

    shape: Literal["loop", "straight"] = "loop"
    seed: int = Field(1, ge=0)
    length_m: float = Field(22_000, ge=500, le=1_000_000)
    min_radius_m: float = Field(1200, ge=100, le=20_000)
    lanes: int = Field(2, ge=1, le=6)
    lane_width_m: float = Field(3.75, ge=2.75, le=5)
    shoulder_m: float = Field(2.5, ge=0.5, le=10)
    speed_limit_kph: float = Field(120, ge=20, le=150)
    file: str | None = None  # The path of an OpenDRIVE file.
    town: str | None = None  # The name of a CARLA map.
    start: StartPosition | None = None  # Only with `file` or `town`.

    @property
    def is_imported(self) -> bool:
        return self.file is not None or self.town is not None


class EnvironmentConfig(ConfigModel):
    """`[environment]`: time, weather, and how much time on task adds to sleepiness."""

    time_of_day: Annotated[str, BeforeValidator(_normalize_time_of_day)] = "10:00"
    weather: Literal["clear", "cloudy", "rain", "fog"] = "clear"
    monotony: Fraction = 0.5

    @property
    def time_of_day_h(self) -> float:
        hours, minutes = self.time_of_day.split(":")
        return int(hours) + int(minutes) / 60


class VehicleConfig(ConfigModel):
    """`[vehicle]`: the ego's type and initial state."""

    kind: Literal["car", "truck"] = "car"
    lane: int | None = Field(None, ge=0, le=7)  # None: the slow lane.
    speed_kph: SpeedKph | None = None  # None: the driver's target speed.


class SleepConfig(ConfigModel):
    """`[driver.sleep]`: the duration of the last sleep, and the time since it ended."""

    slept_h: float = Field(8, ge=0, le=16)
    awake_h: float = Field(3, ge=0, le=72)


class SecondaryTaskConfig(ConfigModel):
    """`[driver.secondary_task]`: a visual task, started at `rate_per_h` or by a `secondary_task` event."""

    rate_per_h: float = Field(0, ge=0, le=3600)  # Onsets for each hour without a task.
    duration_s: float = Field(30, ge=1, le=3600)  # The median, for the tasks of `rate_per_h`.
    glance_s: float = Field(1.5, ge=0.3, le=10)  # The median of one glance at the device.
    turns_head: bool | None = None  # False: mainly the eyes move. None: sampled for each driver.


class DriverConfig(ConfigModel):
    """`[driver]`: the virtual driver. `kss` keeps sleepiness constant; otherwise `sleep` determines it."""

    kss: float | None = Field(None, ge=1, le=9)
    sleep: SleepConfig = Field(default_factory=SleepConfig)
    propensity: Propensity | None = None
    speed_kph: SpeedKph | None = None  # The target speed. None: from the speed limit and the propensity.
    overtakes: bool = True
    alerting_strength: float = Field(1, ge=0, le=2)
    secondary_task: SecondaryTaskConfig = Field(default_factory=SecondaryTaskConfig)


class TrafficConfig(ConfigModel):
    """`[traffic]`: the background traffic around the ego."""

    vehicles: int = Field(0, ge=0, le=MAX_VEHICLES)
    spacing_m: float = Field(150, ge=20, le=2000)  # The mean distance between vehicles, over all lanes.
    truck_share: Fraction = 0.2
    speed_spread: float = Field(0.1, ge=0, le=0.3)
    unsteadiness: float = Field(0.04, ge=0, le=0.3)


class Scenario(ConfigModel):
    """A complete, validated scenario."""

    format: int = SCENARIO_FORMAT_VERSION
    name: str = "scenario"
    description: str = ""
    duration_s: float = Field(600, ge=1, le=MAX_DRIVE_DURATION_S)
    on_collision: Literal["continue", "end"] = "continue"
    on_leaving_road: Literal["continue", "end"] = "continue"
    road: RoadConfig = Field(default_factory=RoadConfig)
    environment: EnvironmentConfig = Field(default_factory=EnvironmentConfig)
    vehicle: VehicleConfig = Field(default_factory=VehicleConfig)
    driver: DriverConfig = Field(default_factory=DriverConfig)
    traffic: TrafficConfig = Field(default_factory=TrafficConfig)
    monitor: MonitorConfig = Field(default_factory=MonitorConfig)
    actor: tuple[ActorConfig, ...] = Field((), max_length=MAX_ACTORS)
    event: tuple[ScriptEvent, ...] = Field((), max_length=MAX_EVENTS)
    fault: tuple[FaultConfig, ...] = Field((), max_length=64)

    @model_validator(mode="after")
    def _validate_references(self) -> Self:
        validate_script(self.actor, self.event)
        lanes: dict[str, int | None] = {"vehicle.lane": self.vehicle.lane}
        lanes |= {f"actor[{number}].lane": actor.lane for number, actor in enumerate(self.actor, 1)}
        for key, lane in lanes.items():
            if lane is not None and lane >= self.road.lanes and not self.road.is_imported:
                raise ValueError(f"{key}: the road's lanes are 0 to {self.road.lanes - 1}, not {lane}")
        return self
