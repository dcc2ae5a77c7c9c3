"""Mapping of the keyboard and all calibrated devices to one set of vehicle controls."""

from typing import Literal, NamedTuple

import pygame

from simbridge.cockpit.alerts.alert_styles import AlertStyle, Urgency
from simbridge.cockpit.input.device_profile import (
    AXIS_ROLES,
    AxisCalibration,
    ButtonAction,
    DeviceProfile,
    load_profile,
)
from simbridge.cockpit.input.devices import AxisId, DeviceRegistry
from simbridge.cockpit.input.keyboard import KeyboardPedals, SteeringFilter
from simbridge.core.signals import TICK_S

# Scancodes identify physical keys, so the bindings do not depend on the keyboard layout.
_LEFT_KEYS, _RIGHT_KEYS = {pygame.KSCAN_LEFT, pygame.KSCAN_A}, {pygame.KSCAN_RIGHT, pygame.KSCAN_D}
_THROTTLE_KEYS, _BRAKE_KEYS = {pygame.KSCAN_UP, pygame.KSCAN_W}, {pygame.KSCAN_DOWN, pygame.KSCAN_S}
_ACTIONS_BY_SCANCODE: dict[int, ButtonAction] = {
    pygame.KSCAN_Q: "left_signal",
    pygame.KSCAN_E: "right_signal",
    pygame.KSCAN_RETURN: "confirm",
    pygame.KSCAN_KP_ENTER: "confirm",
}
_TURN_SIGNAL_TIMEOUT_S = 8.0  # About one lane change.


class DriverInputs(NamedTuple):
    """The driver's controls for one tick. Steering and the turn signal are positive to the left."""

    steering_wheel_deg: float
    throttle: float
    brake: float
    turn_signal: int


class InputMapper:
    """Reads the controls of a `vehicle_kind` from the keyboard and from the calibrated `devices`.

    Each control is bound to its device at construction, so the steering source is constant within a drive.
    """

    def __init__(self, devices: DeviceRegistry, vehicle_kind: str) -> None:
        self._devices = devices
        profiles = {device_id: load_profile(device_id) for device_id in devices.connected}
        self.uncalibrated_names = [
            devices.connected[device_id].get_name() for device_id, profile in profiles.items() if not profile
        ]
        self._bindings: dict[str, DeviceProfile] = {}  # By axis role or button action.
        for profile in sorted(filter(None, profiles.values()), key=lambda each: each.saved_s):
            roles = [role for role in AXIS_ROLES if getattr(profile, role)]
            self._bindings |= dict.fromkeys([*roles, *profile.buttons], profile)
        self._steering_filter, self.keyboard_pedals = SteeringFilter(vehicle_kind), KeyboardPedals()
        self._held_keys: set[int] = set()
        self._keys_since_tick: set[int] = set()  # A short tap can start and end between two ticks.
        self._reported_axes: set[AxisId] = set()
        self._turn_signal, self._turn_signal_age_s = 0, 0.0

    @property
    def steering_source(self) -> Literal["keyboard", "gamepad", "wheel"]:
        """The type of device that steers."""
        if (profile := self._bindings.get("steering")) and profile.steering:
            return "wheel" if profile.steering.left_lock_deg else "gamepad"
        return "keyboard"

    @property
    def has_all_buttons(self) -> bool:
        """Whether every `ButtonAction` is bound to a device button."""
        return self._bindings.keys() >= set(_ACTIONS_BY_SCANCODE.values())

    def get_device_name(self, role: str) -> str | None:
        """Return the name of the device that is bound to `role`, or None for the keyboard."""
        return self._bindings[role].name if role in self._bindings else None

    def list_disconnected_names(self) -> list[str]:
        """Return the sorted names of the bound devices that are not connected."""
        connected = self._devices.connected
        return sorted(
            {profile.name for profile in self._bindings.values() if profile.device not in connected}
        )

    def describe_controls(self) -> dict[str, object]:
        """Return the `controls` entry of run.json."""
        profiles = {profile.device: profile.model_dump(mode="json") for profile in self._bindings.values()}
        return {"steering": self.steering_source, "devices": list(profiles.values())}

    def handle_event(self, event: pygame.Event) -> ButtonAction | None:
        """Update the key state from `event`, and return the action that it triggers, if any."""
        if event.type == pygame.KEYDOWN:
            self._held_keys.add(event.scancode)
            self._keys_since_tick.add(event.scancode)
            return _ACTIONS_BY_SCANCODE.get(event.scancode)
        if event.type == pygame.KEYUP:
            self._held_keys.discard(event.scancode)
        elif event.type == pygame.JOYDEVICEREMOVED:
            self._reported_axes.clear()
        elif button := self._devices.get_pressed_button(event):
            for action in _ACTIONS_BY_SCANCODE.values():
                profile = self._bindings.get(action)
                if profile and button == (profile.device, profile.buttons[action]):
                    return action
        return None

    def toggle_turn_signal(self, direction: int) -> None:
        """Switch on the turn signal for `direction` (1 left, -1 right), or off if it is already on."""
        self._turn_signal = 0 if self._turn_signal == direction else direction
        self._turn_signal_age_s = 0.0

    def read_inputs(self, speed_mps: float) -> DriverInputs:
        """Return the controls at the ego's `speed_mps`. Call once per tick: it advances the filters."""
        keys, self._keys_since_tick = self._held_keys | self._keys_since_tick, set()
        self._turn_signal_age_s += TICK_S
        if self._turn_signal_age_s > _TURN_SIGNAL_TIMEOUT_S:
            self._turn_signal = 0
        throttle, brake = self._read_pedal("throttle"), self._read_pedal("brake")
        if brake or "throttle" in self._bindings:
            self.keyboard_pedals.cancel_cruise()
        key_throttle, key_brake = self.keyboard_pedals.update_pedals(
            bool(keys & _THROTTLE_KEYS), bool(keys & _BRAKE_KEYS), speed_mps
        )
        steering_deg = self._read_steering_deg(bool(keys & _LEFT_KEYS) - bool(keys & _RIGHT_KEYS), speed_mps)
        return DriverInputs(
            steering_deg, max(throttle, key_throttle), max(brake, key_brake), self._turn_signal
        )

    def play_rumble(self, style: AlertStyle) -> None:
        """Vibrate the steering device, with a strength and duration that follow `style.urgency`."""
        profile = self._bindings.get("steering")
        if profile and (device := self._devices.connected.get(profile.device)):
            strength = style.urgency / max(Urgency)
            device.rumble(strength, strength, 150 * style.urgency)

    def _read_steering_deg(self, key_direction: int, speed_mps: float) -> float:
        if not (profile := self._bindings.get("steering")) or not (steering := profile.steering):
            return self._steering_filter.update_from_keys(key_direction, speed_mps)
        reading = self._read_axis(profile.device, steering.left)
        if steering.left_lock_deg:
            return steering.compute_angle_deg(reading)
        return self._steering_filter.update_from_stick(steering.normalize_reading(reading), speed_mps)

    def _read_pedal(self, role: str) -> float:
        if not (profile := self._bindings.get(role)):
            return 0.0
        calibration: AxisCalibration = getattr(profile, role)
        return calibration.normalize_reading(self._read_axis(profile.device, calibration))

    def _read_axis(self, device_id: str, calibration: AxisCalibration) -> float:
        """Return the raw reading, or the rest position until the axis has reported a non-zero value.

        An axis reads 0 until its device first reports, which would be a half-pressed pedal.
        """
        device, axis_id = self._devices.connected.get(device_id), (device_id, calibration.axis)
        if device is None or calibration.axis >= device.get_numaxes():
            return calibration.rest
        if reading := device.get_axis(calibration.axis):
            self._reported_axes.add(axis_id)
        return reading if axis_id in self._reported_axes else calibration.rest
