"""The pre-flight check of the controls, eye source, sound and disk space before a drive."""

import contextlib
import logging
import math
import shutil
import time
from pathlib import Path

import pygame

from simbridge.cockpit.alerts.audio import PROMPT_SOUND
from simbridge.cockpit.check_result import CheckResult
from simbridge.cockpit.drive_config import DriveConfig
from simbridge.cockpit.hardware import CockpitHardware
from simbridge.cockpit.input.calibration_ui import run_calibration_wizard
from simbridge.cockpit.input.input_mapper import InputMapper
from simbridge.cockpit.signal_health import SignalActivity, SignalActivityTracker
from simbridge.cockpit.ui.dialogs import Dialog, draw_dialog
from simbridge.cockpit.window import DialogCancelledError, get_pressed_key

_MIN_CHANGES = {"steering_wheel_deg": 5.0, "throttle": 0.2, "brake": 0.2, "eye_openness": 0.2}
_FLAT_TIMEOUT_S = 3.0
# Subject, axis role, signal, and the help text for the keyboard.
_CONTROLS = (
    ("Steering", "steering", "steering_wheel_deg", "left and right arrows; Q and E indicate"),
    ("Accelerator", "throttle", "throttle", "up arrow; the car then holds its speed"),
    ("Brake", "brake", "brake", "down arrow"),
)
_KEY_HINTS = (("Enter", "Start"), ("C", "Set up a wheel or gamepad"), ("T", "Test sound"), ("Esc", "Leave"))
_DISK_BYTES_PER_S = 30_000  # The journals and the final files, with a margin.
_NO_EYE_SOURCE_TEXT = "no eye source, so the monitor runs on driving signals alone"


def run_preflight_check(
    hardware: CockpitHardware, config: DriveConfig, output_directory: Path, background: pygame.Surface | None
) -> list[CheckResult]:
    """Show the checks until the user confirms, and log those that did not pass. Autostart does not wait.

    Args:
        hardware: The devices to check.
        config: The drive that follows.
        output_directory: The run directory, whose disk is checked. It need not exist.
        background: The image behind the dialog.

    Returns:
        The checks at the time of confirmation.

    Raises:
        WindowClosedError: The user cancelled the drive.
    """
    checks = _wait_for_confirmation(hardware, config, output_directory, background)
    for check in checks:
        if check.status != "good":
            logging.getLogger("simbridge").warning(f"{check.subject}: {check.text}.")
    return checks


def _wait_for_confirmation(
    hardware: CockpitHardware, config: DriveConfig, output_directory: Path, background: pygame.Surface | None
) -> list[CheckResult]:
    window = hardware.window

    def create_input_state() -> tuple[InputMapper, SignalActivityTracker]:
        tracker = SignalActivityTracker(_MIN_CHANGES, _FLAT_TIMEOUT_S, math.inf)
        return InputMapper(window.devices, config.scenario.vehicle.kind), tracker

    mapper, tracker = create_input_state()
    has_warned = False
    while True:
        face = hardware.eye_source.read_signals() if hardware.eye_source else {"eye_openness": math.nan}
        tracker.add_sample(time.monotonic(), mapper.read_inputs(0.0)._asdict() | face)
        checks = [
            *_check_controls(mapper, tracker),
            _check_eye_source(hardware, mapper, tracker),
            *_check_system(hardware, config, output_directory),
        ]
        if hardware.config.autostart:
            return checks
        failures = ", ".join(check.subject.lower() for check in checks if check.status == "bad")
        warning = (
            f"Not working: {failures}. Press Enter again to drive anyway." if has_warned and failures else ""
        )
        dialog = Dialog(
            "Before you drive",
            config.title,
            config.instructions,
            warning,
            checks=checks,
            key_hints=_KEY_HINTS,
        )
        draw_dialog(window.surface, dialog, background)
        for event in window.wait_for_dialog_events():
            key = get_pressed_key(event)
            if mapper.handle_event(event) == "confirm":
                if has_warned or not failures:
                    return checks
                has_warned = True
            elif key == pygame.K_t:
                hardware.audio.play_effect(PROMPT_SOUND)
            elif key == pygame.K_c:
                with contextlib.suppress(DialogCancelledError):
                    run_calibration_wizard(window)
                mapper, tracker = create_input_state()
            elif event.type == pygame.JOYDEVICEADDED:
                mapper, tracker = create_input_state()


def _check_controls(mapper: InputMapper, tracker: SignalActivityTracker) -> list[CheckResult]:
    checks = []
    for subject, role, signal, keyboard_help in _CONTROLS:
        device_name, activity = mapper.get_device_name(role), tracker.get_activity(signal)
        if device_name is None:
            checks.append(CheckResult(subject, "good", keyboard_help))
        elif device_name in mapper.list_disconnected_names():
            checks.append(CheckResult(subject, "bad", f"absent: {device_name} is unplugged"))
        elif activity == "moving":
            checks.append(CheckResult(subject, "good", device_name))
        else:
            checks.append(_create_inactive_result(subject, activity, f"move it on {device_name}"))
    return checks + [
        CheckResult("Device", "note", f"{name} is not set up") for name in mapper.uncalibrated_names
    ]


def _check_eye_source(
    hardware: CockpitHardware, mapper: InputMapper, tracker: SignalActivityTracker
) -> CheckResult:
    eye_source, activity = hardware.eye_source, tracker.get_activity("eye_openness")
    if eye_source is None:
        if mapper.steering_source == "wheel":
            return CheckResult("Eyes", "note", _NO_EYE_SOURCE_TEXT)
        text = (
            f"{_NO_EYE_SOURCE_TEXT}, and {mapper.steering_source} steering is not used to estimate drowsiness"
        )
        return CheckResult("Eyes", "note", text)
    if error_message := eye_source.get_error_message():
        return CheckResult("Eyes", "bad", f"absent: {error_message}")
    if activity == "moving":
        return CheckResult(
            "Eyes", "good", f"{eye_source.address}, openness {tracker.get_value('eye_openness'):.1f}"
        )
    return _create_inactive_result("Eyes", activity, "blink slowly")


def _create_inactive_result(subject: str, activity: SignalActivity, instruction: str) -> CheckResult:
    if activity == "flat":
        return CheckResult(subject, "bad", f"flat: {instruction}")
    return CheckResult(subject, "note", f"no movement detected yet: {instruction}")


def _check_system(
    hardware: CockpitHardware, config: DriveConfig, output_directory: Path
) -> list[CheckResult]:
    checks = []
    if not hardware.audio.is_available:
        checks.append(
            CheckResult("Sound", "note" if config.muted else "bad", "no sound device: alerts will be silent")
        )
    existing_parent = next(parent for parent in output_directory.absolute().parents if parent.exists())
    free_bytes = shutil.disk_usage(existing_parent).free
    required_bytes = _DISK_BYTES_PER_S * config.scenario.duration_s
    if free_bytes < required_bytes:
        text = f"{free_bytes / 1e6:.0f} MB free; {required_bytes / 1e6:.0f} MB required"
        checks.append(CheckResult("Disk", "bad", text))
    if hardware.lsl_outlets:
        checks.append(CheckResult("LSL", "good", "open on every network interface: start your recorder now"))
    if config.baseline_note:
        checks.append(CheckResult("Baseline", "note", config.baseline_note))
    return checks
