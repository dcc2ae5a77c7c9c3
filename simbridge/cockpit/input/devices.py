"""The registry of connected wheels, pedals and gamepads."""

import itertools

import pygame

type AxisId = tuple[str, int]  # Device ID and axis index.
type ButtonId = tuple[str, int]  # Device ID and button index.


class DeviceRegistry:
    """Tracks hot-plugging. `connected` is keyed by a device ID that is stable across reconnection."""

    def __init__(self) -> None:
        pygame.joystick.init()
        self.connected: dict[str, pygame.joystick.JoystickType] = {}
        self._device_ids: dict[int, str] = {}  # By SDL's instance ID.
        self._open_new_devices()

    def handle_event(self, event: pygame.Event) -> None:
        """Update `connected` if `event` reports an added or removed device."""
        if event.type == pygame.JOYDEVICEADDED:
            self._open_new_devices()  # The event's device index may be stale.
        elif event.type == pygame.JOYDEVICEREMOVED and event.instance_id in self._device_ids:
            self.connected.pop(self._device_ids.pop(event.instance_id)).quit()

    def get_pressed_button(self, event: pygame.Event) -> ButtonId | None:
        """Return the button that `event` pressed, or None for any other event."""
        if event.type == pygame.JOYBUTTONDOWN and event.instance_id in self._device_ids:
            return self._device_ids[event.instance_id], event.button
        return None

    def read_axes(self) -> dict[AxisId, float]:
        """Return the reading, from -1 to 1, of every axis of every connected device."""
        return {
            (device_id, axis): device.get_axis(axis)
            for device_id, device in self.connected.items()
            for axis in range(device.get_numaxes())
        }

    def _open_new_devices(self) -> None:
        for index in range(pygame.joystick.get_count()):
            device = pygame.joystick.Joystick(index)
            if device.get_instance_id() not in self._device_ids:
                # Identical devices share a GUID, so a counter distinguishes them.
                candidates = (f"{device.get_guid()}-{number}" for number in itertools.count(1))
                device_id = next(each for each in candidates if each not in self.connected)
                self._device_ids[device.get_instance_id()], self.connected[device_id] = device_id, device
