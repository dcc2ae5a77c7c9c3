"""SDL's virtual joysticks, whose input reaches pygame by the same path as a physical device's."""

import ctypes
import functools
from pathlib import Path

import pytest

from simbridge.cockpit.input.device_profile import (
    AxisCalibration,
    DeviceProfile,
    SteeringCalibration,
    save_profile,
)

_RUMBLE_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_uint16, ctypes.c_uint16)
_UINT16_FIELDS = ("version", "type", "naxes", "nbuttons", "nhats", "vendor_id", "product_id", "padding")
_live_callbacks = []  # SDL may call them until it shuts down.


class _VirtualJoystickDesc(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint16) for name in _UINT16_FIELDS),
        *((name, ctypes.c_uint32) for name in ("button_mask", "axis_mask")),
        ("name", ctypes.c_char_p),
        *((name, ctypes.c_void_p) for name in ("userdata", "Update", "SetPlayerIndex")),
        ("Rumble", _RUMBLE_CALLBACK),
        *((name, ctypes.c_void_p) for name in ("RumbleTriggers", "SetLED", "SendEffect")),
    )


@functools.cache
def _load_sdl():
    maps = Path("/proc/self/maps")
    paths = [word for word in maps.read_text().split() if "/libSDL2-" in word] if maps.exists() else []
    if not paths:
        pytest.skip("finding the SDL library that pygame loaded needs Linux")
    sdl = ctypes.CDLL(paths[0])
    sdl.SDL_JoystickOpen.restype = ctypes.c_void_p
    return sdl


class VirtualDevice:
    def __init__(self, name, axis_count, button_count=4):
        self._sdl = _load_sdl()
        self.rumble_strengths = []
        callback = _RUMBLE_CALLBACK(lambda _, low, high: self.rumble_strengths.append(low) or 0)
        _live_callbacks.append(callback)
        self._description = _VirtualJoystickDesc(
            1, 0, axis_count, button_count, name=name.encode(), Rumble=callback
        )
        self.attach_device()

    def attach_device(self):
        index = self._sdl.SDL_JoystickAttachVirtualEx(ctypes.byref(self._description))
        self._handle = ctypes.c_void_p(self._sdl.SDL_JoystickOpen(index))
        self._instance_id = self._sdl.SDL_JoystickInstanceID(self._handle)
        self._sdl.SDL_JoystickUpdate()

    def remove_device(self):
        instance_ids = [
            self._sdl.SDL_JoystickGetDeviceInstanceID(index) for index in range(self._sdl.SDL_NumJoysticks())
        ]
        self._sdl.SDL_JoystickDetachVirtual(instance_ids.index(self._instance_id))

    def set_axis(self, axis, reading):
        self._sdl.SDL_JoystickSetVirtualAxis(self._handle, axis, ctypes.c_int16(round(32767 * reading)))
        self._sdl.SDL_JoystickUpdate()

    def press_button(self, button):
        for state in (1, 0):
            self._sdl.SDL_JoystickSetVirtualButton(self._handle, button, state)
            self._sdl.SDL_JoystickUpdate()


def install_dummy_hardware(monkeypatch, config_directory):
    """Keep a test off the real display, sound device and device profiles."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    monkeypatch.setenv("SIMBRIDGE_CONFIG", str(config_directory))


def save_wheel_profile(window):
    """Save a 900-degree wheel on axis 0, pedals on axes 1 and 2 that rest at +1, and buttons 0 to 2."""
    (device_id,) = window.devices.connected
    left, right = (AxisCalibration(axis=0, rest=0, end=end, dead_zone=0) for end in (-1, 1))
    throttle, brake = (AxisCalibration(axis=axis, rest=1, end=-1, dead_zone=0.03) for axis in (1, 2))
    return save_profile(
        DeviceProfile(
            device=device_id,
            name="Wheel",
            saved_s=0,
            steering=SteeringCalibration(left=left, right=right, left_lock_deg=450),
            throttle=throttle,
            brake=brake,
            buttons={"left_signal": 0, "right_signal": 1, "confirm": 2},
        )
    )
