"""The stored calibration of an input device: one JSON file for each device."""

import math
import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self

import platformdirs
from pydantic import Field, model_validator
from pydantic_core import from_json

from simbridge.core.config import ConfigModel, validate_config
from simbridge.core.errors import BackendError, InputError
from simbridge.core.files import replace_file, validate_format_version

PROFILE_FORMAT_VERSION = 1
AxisReading = Annotated[float, Field(ge=-1.01, le=1.01)]
Index = Annotated[int, Field(ge=0)]
ButtonAction = Literal["left_signal", "right_signal", "confirm"]
AXIS_ROLES = ("steering", "throttle", "brake")  # The axis fields of DeviceProfile.


class AxisCalibration(ConfigModel):
    """An axis's readings at `rest` and at the `end` of its travel. Either may be the larger."""

    axis: Index
    rest: AxisReading
    end: AxisReading
    dead_zone: float = Field(ge=0, lt=0.9)  # A fraction of the travel.

    @model_validator(mode="after")
    def _validate_travel(self) -> Self:
        if self.rest == self.end:
            raise ValueError(f"rest and end must differ, got {self.rest:g} for both")
        return self

    def normalize_reading(self, reading: float) -> float:
        """Map `reading` to the range from 0 (within the dead zone) to 1 (at `end`)."""
        fraction = (reading - self.rest) / (self.end - self.rest)
        return min(max((fraction - self.dead_zone) / (1 - self.dead_zone), 0.0), 1.0)


class SteeringCalibration(ConfigModel):
    """The two directions of a steering axis."""

    left: AxisCalibration
    right: AxisCalibration
    left_lock_deg: float | None = Field(default=None, gt=0)  # None for a stick, which has no wheel angle.

    def normalize_reading(self, reading: float) -> float:
        """Map `reading` to the range from -1 (full right) to 1 (full left)."""
        return self.left.normalize_reading(reading) - self.right.normalize_reading(reading)

    def compute_angle_deg(self, reading: float) -> float:
        """Return a wheel's physical angle at `reading`, positive to the left.

        The dead zone suppresses noise at the centre, and does not offset any other angle.
        """
        assert self.left_lock_deg
        fraction = (reading - self.left.rest) / (self.left.end - self.left.rest)
        return fraction * self.left_lock_deg if abs(fraction) > self.left.dead_zone else 0.0

    @property
    def range_deg(self) -> float:
        """A wheel's rotation from lock to lock."""
        return math.fabs(self.compute_angle_deg(self.left.end) - self.compute_angle_deg(self.right.end))


class DeviceProfile(ConfigModel):
    """The axes and buttons that one device provides."""

    format: int = PROFILE_FORMAT_VERSION
    device: str  # Its ID in the DeviceRegistry.
    name: str
    saved_s: float  # Unix time. If two devices provide the same control, the newer profile has priority.
    steering: SteeringCalibration | None = None
    throttle: AxisCalibration | None = None
    brake: AxisCalibration | None = None
    buttons: dict[ButtonAction, Index] = Field(default_factory=dict)


def get_profile_path(device_id: str) -> Path:
    """Return the profile file of `device_id`, in SIMBRIDGE_CONFIG or the user's configuration directory."""
    directory = Path(os.environ.get("SIMBRIDGE_CONFIG") or platformdirs.user_config_path("simbridge"))
    return directory / "controls" / (re.sub(r"[^\w-]", "_", device_id) + ".json")


def load_profile(device_id: str) -> DeviceProfile | None:
    """Return the profile of `device_id`, or None if the device is not calibrated.

    Raises:
        InputError: The file is unreadable, invalid, or of a newer format.
    """
    path = get_profile_path(device_id)
    try:
        data = from_json(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path}: cannot read the device profile ({error}); run `simbridge controls` to recalibrate"
        ) from error
    validate_format_version(data, PROFILE_FORMAT_VERSION, path)
    return validate_config(DeviceProfile, data, path)


def save_profile(profile: DeviceProfile) -> Path:
    """Write `profile` atomically, and return its path. Raises BackendError if that fails."""
    path = get_profile_path(profile.device)
    temporary_path = path.with_suffix(".part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path.write_text(profile.model_dump_json(indent=2), encoding="utf-8")
        replace_file(temporary_path, path)
    except OSError as error:
        raise BackendError(f"cannot save {path}: {error.strerror}") from error
    return path
