"""Device calibration, independent of the user interface: one requested movement at a time.

An axis is identified by the difference between two positions, never by its distance from zero: pedals rest
at either end of their range, and many read zero until they are first moved.
"""

import statistics
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from simbridge.cockpit.input.device_profile import (
    AXIS_ROLES,
    AxisCalibration,
    ButtonAction,
    DeviceProfile,
    SteeringCalibration,
)
from simbridge.cockpit.input.devices import AxisId, ButtonId

type AxisSamples = dict[AxisId, list[float]]  # Readings while the user holds one position.
type _Calibration = SteeringCalibration | AxisCalibration

_MIN_TRAVEL = 0.3
_MIN_DEAD_ZONES = {"wheel": 0.0, "stick": 0.1, "pedal": 0.03}
_MIN_WHEEL_RANGE_DEG, _MAX_WHEEL_RANGE_DEG = 150, 2700
_BUTTON_INSTRUCTIONS: dict[ButtonAction, str] = {
    "left_signal": "Press the paddle or button for the left indicator.",
    "right_signal": "Press the paddle or button for the right indicator.",
    "confirm": "Press the button that confirms an answer.",
}


@dataclass(frozen=True)
class CalibrationStep:
    """One instruction to the user. `error_message` explains why the section is being repeated."""

    section: str
    instruction: str
    error_message: str = ""


class CalibrationPrompter(Protocol):
    """The user interface of `calibrate_devices`."""

    def request_position(self, step: CalibrationStep) -> AxisSamples | None:
        """Show `step`, and return samples of all axes, or None if the user skips the section."""

    def request_button(self, step: CalibrationStep) -> ButtonId | None:
        """Show `step`, and return the pressed button, or None if the user skips it."""


class _InvalidMovementError(Exception):
    """The positions of one section are inconsistent, so it must be repeated."""


def calibrate_devices(
    prompter: CalibrationPrompter, is_wheel: bool, device_names: Mapping[str, str]
) -> list[DeviceProfile]:
    """Identify and calibrate the steering, pedals and buttons.

    Args:
        prompter: Shows each step and returns the user's input.
        is_wheel: True for a wheel and pedals, False for a gamepad.
        device_names: Display names by device ID.

    Returns:
        An unsaved profile for each device that provides at least one control.
    """
    axes: dict[str, dict[str, _Calibration]] = defaultdict(dict)
    for role in AXIS_ROLES:
        error_message = ""
        while positions := _request_positions(prompter, role, is_wheel, error_message):
            try:
                (device_id, _), calibration = (
                    _calibrate_steering(*positions) if role == "steering" else _calibrate_pedal(*positions)
                )
                _validate_unassigned(calibration, axes.get(device_id, {}).values())
            except _InvalidMovementError as error:
                error_message = f"{error} Please try again."
            else:
                axes[device_id][role] = calibration
                break
    buttons = _request_buttons(prompter)
    return [
        DeviceProfile.model_validate(
            {
                "device": device_id,
                "name": device_names.get(device_id, device_id),
                "saved_s": time.time(),
                "buttons": buttons.get(device_id, {}),
                **axes.get(device_id, {}),
            }
        )
        for device_id in dict.fromkeys([*axes, *buttons])
    ]


def _get_instructions(role: str, is_wheel: bool) -> list[str]:
    if role != "steering":
        control = (
            f"the {'accelerator' if role == 'throttle' else 'brake'} {'pedal' if is_wheel else 'trigger'}"
        )
        return [f"Press {control} all the way, and hold it.", f"Let go of {control}."]
    if not is_wheel:
        return [
            *(f"Push the stick fully {side}, and hold it." for side in ("left", "right")),
            "Let go of it.",
        ]
    return [
        *(f"Turn the wheel {side} as far as it goes, and hold it." for side in ("left", "right")),
        "Centre the wheel.",
        "Turn it a quarter turn left, so that its top points to nine o'clock.",
    ]


def _request_positions(
    prompter: CalibrationPrompter, role: str, is_wheel: bool, error_message: str
) -> list[AxisSamples] | None:
    positions: list[AxisSamples] = []
    for instruction in _get_instructions(role, is_wheel):
        step = CalibrationStep(role.capitalize(), instruction, "" if positions else error_message)
        if (samples := prompter.request_position(step)) is None:
            return None
        positions.append(samples)
    return positions


def _request_buttons(prompter: CalibrationPrompter) -> dict[str, dict[ButtonAction, int]]:
    """Return the button index of each action, by device ID."""
    buttons: dict[str, dict[ButtonAction, int]] = {}
    for action, instruction in _BUTTON_INSTRUCTIONS.items():
        step = CalibrationStep("Buttons", instruction)
        while button := prompter.request_button(step):
            device_id, index = button
            if index not in buttons.setdefault(device_id, {}).values():
                buttons[device_id][action] = index
                break
            step = CalibrationStep("Buttons", instruction, "That button is already assigned.")
    return buttons


def _calibrate_steering(
    left: AxisSamples, right: AxisSamples, centre: AxisSamples, quarter_turn: AxisSamples | None = None
) -> tuple[AxisId, SteeringCalibration]:
    axis = _find_moved_axis(left, right, centre, quarter_turn or centre)
    to_left, to_right = (
        _calibrate_axis(axis, centre, end, "wheel" if quarter_turn else "stick") for end in (left, right)
    )
    left_travel, right_travel = to_left.end - to_left.rest, to_right.end - to_right.rest
    if not 0.7 < -left_travel / right_travel < 1.4:
        raise _InvalidMovementError("The centre was not midway between left and right.")
    if quarter_turn is None:
        return axis, SteeringCalibration(left=to_left, right=to_right)
    fraction = (statistics.median(quarter_turn[axis]) - to_left.rest) / left_travel
    if not 180 / _MAX_WHEEL_RANGE_DEG <= fraction <= 180 / _MIN_WHEEL_RANGE_DEG:
        raise _InvalidMovementError("That was not a quarter turn to the left.")
    return axis, SteeringCalibration(left=to_left, right=to_right, left_lock_deg=90 / fraction)


def _calibrate_pedal(pressed: AxisSamples, released: AxisSamples) -> tuple[AxisId, AxisCalibration]:
    axis = _find_moved_axis(pressed, released)
    return axis, _calibrate_axis(axis, released, pressed, "pedal")


def _find_moved_axis(first: AxisSamples, second: AxisSamples, *others: AxisSamples) -> AxisId:
    """Return the axis that differs most between `first` and `second`, of those present in every position."""
    travels = {
        axis: abs(statistics.median(first[axis]) - statistics.median(second[axis]))
        for axis in first
        if all(axis in samples for samples in (second, *others))
    }
    if max(travels.values(), default=0.0) < _MIN_TRAVEL:
        raise _InvalidMovementError("No axis moved. Check that the device is connected.")
    return max(travels, key=lambda axis: travels[axis])


def _calibrate_axis(axis: AxisId, at_rest: AxisSamples, at_end: AxisSamples, kind: str) -> AxisCalibration:
    rest, end = statistics.median(at_rest[axis]), statistics.median(at_end[axis])
    jitter = max(abs(reading - rest) for reading in at_rest[axis])
    if abs(end - rest) < max(_MIN_TRAVEL / 2, 6 * jitter):
        raise _InvalidMovementError("The axis was not at rest, or it moved too little.")
    dead_zone = max(1.5 * jitter / abs(end - rest), _MIN_DEAD_ZONES[kind])
    return AxisCalibration(axis=axis[1], rest=rest, end=end, dead_zone=dead_zone)


def _validate_unassigned(new: _Calibration, assigned: Iterable[_Calibration]) -> None:
    """Reject a pedal whose axis and direction are assigned. Two pedals may share an axis otherwise."""
    if not isinstance(new, AxisCalibration):
        return
    for each in assigned:
        for old in (each.left, each.right) if isinstance(each, SteeringCalibration) else (each,):
            if new.axis == old.axis and (new.end > new.rest) == (old.end > old.rest):
                raise _InvalidMovementError("That control is already assigned.")
