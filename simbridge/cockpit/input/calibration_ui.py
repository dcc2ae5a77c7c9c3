"""The dialogs of the device calibration wizard."""

import time
from collections import defaultdict
from pathlib import Path

import pygame

from simbridge.cockpit.check_result import CheckResult
from simbridge.cockpit.input.calibration import AxisSamples, CalibrationStep, calibrate_devices
from simbridge.cockpit.input.device_profile import DeviceProfile, save_profile
from simbridge.cockpit.input.devices import ButtonId, DeviceRegistry
from simbridge.cockpit.ui.dialogs import Dialog, KeyHint, Meter, draw_dialog
from simbridge.cockpit.window import Window, get_pressed_key

_SAMPLING_DURATION_S = 0.4
_MAX_METER_COUNT = 8
_HEADING = "Set up the controls"
_STEP_KEY_HINTS = [("S", "Skip: use the keyboard"), ("Esc", "Leave")]


def run_calibration_wizard(window: Window) -> list[Path]:
    """Calibrate the connected devices interactively in `window`, and return the saved profiles' paths.

    Raises:
        WindowClosedError: The user pressed Escape or closed the window. Nothing is saved.
    """
    while True:
        is_wheel = _request_is_wheel(window)
        names = {device_id: device.get_name() for device_id, device in window.devices.connected.items()}
        profiles = calibrate_devices(_DialogPrompter(window), is_wheel, names)
        if _request_confirmation(window, profiles):
            return [save_profile(profile) for profile in profiles]


def _request_is_wheel(window: Window) -> bool:
    while True:
        keys = {get_pressed_key(event) for event in window.wait_for_dialog_events()}
        devices = window.devices.connected.values()
        if devices and keys & {pygame.K_w, pygame.K_g}:
            return pygame.K_w in keys
        checks = [CheckResult("Found", "good", device.get_name()) for device in devices]
        dialog = Dialog(
            _HEADING,
            "What will you drive with?",
            "Plug in everything first. Wheel and pedals may be separate devices.",
            checks=checks or [CheckResult("Found", "bad", "nothing yet; the keyboard needs no setting up")],
            key_hints=[("W", "Wheel and pedals"), ("G", "Gamepad"), ("Esc", "Leave")],
        )
        draw_dialog(window.surface, dialog)


class _DialogPrompter:
    """A `CalibrationPrompter` that shows each step as a dialog in `window`."""

    def __init__(self, window: Window) -> None:
        self._window = window

    def request_position(self, step: CalibrationStep) -> AxisSamples | None:
        while True:
            for key in map(get_pressed_key, self._window.wait_for_dialog_events()):
                if key == pygame.K_s:
                    return None
                if key == pygame.K_RETURN:
                    return self._sample_axes(step)
            self._draw_step(step, [("Enter", "Done"), *_STEP_KEY_HINTS])

    def request_button(self, step: CalibrationStep) -> ButtonId | None:
        while True:
            for event in self._window.wait_for_dialog_events():
                if get_pressed_key(event) == pygame.K_s:
                    return None
                if button := self._window.devices.get_pressed_button(event):
                    return button
            self._draw_step(step, _STEP_KEY_HINTS, show_axes=False)

    def _sample_axes(self, step: CalibrationStep) -> AxisSamples:
        samples: AxisSamples = defaultdict(list)
        deadline_s = time.monotonic() + _SAMPLING_DURATION_S
        while time.monotonic() < deadline_s:
            for axis, reading in self._window.devices.read_axes().items():
                samples[axis].append(reading)
            self._draw_step(step, [("...", "Hold still")])
            self._window.wait_for_dialog_events()
        return dict(samples)

    def _draw_step(self, step: CalibrationStep, key_hints: list[KeyHint], *, show_axes: bool = True) -> None:
        dialog = Dialog(
            f"{_HEADING}: {step.section}",
            step.instruction,
            warning=step.error_message,
            meters=_create_axis_meters(self._window.devices) if show_axes else (),
            key_hints=key_hints,
        )
        draw_dialog(self._window.surface, dialog)


def _create_axis_meters(devices: DeviceRegistry) -> list[Meter]:
    readings = devices.read_axes()
    shown = sorted(readings, key=lambda axis: readings[axis] == 0)[:_MAX_METER_COUNT]  # Unused axes read 0.
    return [
        Meter(f"{devices.connected[device_id].get_name():.26}, axis {axis}", reading, f"{reading:+.2f}")
        for (device_id, axis), reading in readings.items()
        if (device_id, axis) in shown
    ]


def _request_confirmation(window: Window, profiles: list[DeviceProfile]) -> bool:
    """Show the calibrated controls live. Return True to save `profiles`, or False to restart."""
    while True:
        keys = {get_pressed_key(event) for event in window.wait_for_dialog_events()}
        if keys & {pygame.K_RETURN, pygame.K_r}:
            return pygame.K_RETURN in keys
        dialog = Dialog(
            _HEADING,
            "Try it out",
            "Each bar should follow its control, and rest when you let go.",
            meters=[
                meter for profile in profiles for meter in _create_control_meters(profile, window.devices)
            ],
            key_hints=[("Enter", "Save"), ("R", "Start again"), ("Esc", "Leave without saving")],
        )
        draw_dialog(window.surface, dialog)


def _create_control_meters(profile: DeviceProfile, devices: DeviceRegistry) -> list[Meter]:
    readings, meters = devices.read_axes(), []
    if steering := profile.steering:
        reading = readings.get((profile.device, steering.left.axis), steering.left.rest)
        fraction = steering.normalize_reading(reading)
        if steering.left_lock_deg:
            label = f"Steering, {steering.range_deg:.0f}° lock to lock"
            meters.append(Meter(label, -fraction, f"{steering.compute_angle_deg(reading):+.0f}°"))
        else:
            meters.append(Meter("Steering", -fraction, f"{fraction:+.0%}"))
    for label, pedal in (("Accelerator", profile.throttle), ("Brake", profile.brake)):
        if pedal:
            fraction = pedal.normalize_reading(readings.get((profile.device, pedal.axis), pedal.rest))
            meters.append(Meter(label, fraction, f"{fraction:.0%}", is_bipolar=False))
    return meters
