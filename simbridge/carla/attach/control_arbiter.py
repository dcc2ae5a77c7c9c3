"""Share one vehicle's control with the client that drives it.

The last control command in a frame wins, and stays in effect. A snapshot shows only that one, and a client
sends a control only when it changes. So each control that we send can hide one of the driver's for good.
"""

import math
import struct
from collections import deque

from simbridge.carla.client_program.protocol import VehicleControl
from simbridge.core.signals import TICKS_PER_S

_MIN_FRAMES_BETWEEN_UPDATES = 3  # The frames in between show whatever the driver sends.
_RELEASE_CHECK_FRAMES = 3
_STEER_MARKER = (
    1.7e-5  # Too small to steer by. It makes our controls distinct, even from the driver's full brake.
)
_INPUTS = struct.Struct("3f")


class ControlArbiter:
    """Call `observe_control` with every frame, and then `select_control`.

    Attributes:
        driver_control: The latest control that is not one of our overrides.
    """

    def __init__(self) -> None:
        self.driver_control = VehicleControl()
        self._sent_keys: deque[bytes] = deque(maxlen=TICKS_PER_S)
        self._is_current = True  # Whether the frame was made after our last control had arrived.
        self._is_driver_in_effect = True
        self._is_overriding = False
        self._frames_since_send = 0

    @property
    def release_control(self) -> VehicleControl | None:
        """The control that returns the vehicle to its driver, or None if it has been returned.

        Its throttle is zero, because one of our controls may have hidden the release of the accelerator.
        """
        return self.driver_control._replace(throttle=0.0) if self._sent_keys else None

    def observe_control(self, control: VehicleControl, is_after_last_send: bool) -> None:
        """Record a frame's `control`. `is_after_last_send` is false if the frame predates the last send."""
        is_drivers = _get_key(control) not in self._sent_keys
        if is_drivers:
            self.driver_control = control
        self._is_current, self._is_driver_in_effect = is_after_last_send, is_drivers and is_after_last_send
        self._frames_since_send += 1

    def select_control(self, override: VehicleControl | None) -> VehicleControl | None:
        """Return the control to send now, if any.

        Args:
            override: The throttle, steer and brake that the vehicle should get, or None for the driver's own.
        """
        was_overriding, self._is_overriding = self._is_overriding, override is not None
        if override is None:
            return self._select_release(was_overriding)
        steer = override.steer - math.copysign(_STEER_MARKER, override.steer)
        control = self.driver_control._replace(throttle=override.throttle, steer=steer, brake=override.brake)
        if was_overriding and not self._is_driver_in_effect:
            is_unchanged = _get_key(control) == self._sent_keys[-1]
            if is_unchanged or self._frames_since_send < _MIN_FRAMES_BETWEEN_UPDATES:
                return None
        self._sent_keys.append(_get_key(control))
        self._frames_since_send = 0
        return control

    def _select_release(self, was_overriding: bool) -> VehicleControl | None:
        """Return the release control while an override is in effect. In asynchronous mode one can be late."""
        if not self._sent_keys:
            return None
        if not self._is_driver_in_effect and (was_overriding or self._is_current):
            self._frames_since_send = 0
            return self.release_control
        if was_overriding:
            self._frames_since_send = 0
        elif self._is_driver_in_effect and self._frames_since_send >= _RELEASE_CHECK_FRAMES:
            self._sent_keys.clear()
        return None


def _get_key(control: VehicleControl) -> bytes:
    """Return the inputs of `control` in float32, as the server reports them."""
    return _INPUTS.pack(control.throttle, control.steer, control.brake)
