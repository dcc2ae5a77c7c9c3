import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simbridge.carla.attach.control_arbiter import ControlArbiter
from simbridge.carla.client_program.protocol import VehicleControl

FULL_THROTTLE, COAST, FULL_BRAKE = VehicleControl(throttle=1.0), VehicleControl(), VehicleControl(brake=1.0)


class SharedVehicle:
    """A server's control: the last command in a frame wins, and stays in effect."""

    def __init__(self, control):
        self.control, self.send_count = control, 0
        self._arbiter, self._pending = ControlArbiter(), None

    def advance_frame(self, override=None, *, before_ours=None, after_ours=None):
        """The driver's client may send a control `before_ours`, which ours then hides, or `after_ours`."""
        for control in (before_ours, self._pending, after_ours):
            if control is not None:
                self.control = VehicleControl(*np.float32(control[:3]).tolist(), *control[3:])
        self._arbiter.observe_control(self.control, is_after_last_send=True)
        self._pending = self._arbiter.select_control(override)
        self.send_count += self._pending is not None

    def release_override(self):
        for _ in range(10):
            self.advance_frame()
        assert self._arbiter.release_control is None


def test_hidden_key_release_does_not_restore_full_throttle():
    vehicle = SharedVehicle(FULL_THROTTLE)
    vehicle.advance_frame(FULL_BRAKE)
    vehicle.advance_frame(FULL_BRAKE, before_ours=COAST)
    assert vehicle.control.brake == 1

    vehicle.release_override()

    assert vehicle.control == COAST


def test_driver_control_seen_after_our_last_send_is_left_in_effect():
    vehicle = SharedVehicle(COAST)
    for _ in range(5):
        vehicle.advance_frame(FULL_BRAKE)
    vehicle.advance_frame(after_ours=FULL_THROTTLE)

    vehicle.release_override()

    assert vehicle.control == FULL_THROTTLE
    assert vehicle.send_count == 1


def test_drivers_full_brake_during_emergency_braking_is_kept():
    vehicle = SharedVehicle(FULL_THROTTLE)
    for frame in range(10):
        vehicle.advance_frame(FULL_BRAKE, before_ours=FULL_BRAKE if frame == 5 else None)

    vehicle.release_override()

    assert vehicle.control == FULL_BRAKE


def test_changing_override_leaves_two_frames_in_three_free():
    vehicle = SharedVehicle(COAST)

    for frame in range(30):
        vehicle.advance_frame(VehicleControl(steer=0.001 * frame))

    assert vehicle.send_count == 10
    assert vehicle.control.steer == pytest.approx(0.027, abs=1e-4)


def test_override_and_release_keep_reverse_hand_brake_and_gear():
    driver_control = VehicleControl(0.5, 0.25, 0.0, True, True, True, -1)
    vehicle = SharedVehicle(driver_control)
    for _ in range(2):
        vehicle.advance_frame(FULL_BRAKE)
    assert vehicle.control.brake == 1 and vehicle.control[3:] == driver_control[3:]

    vehicle.release_override()

    assert vehicle.control == driver_control._replace(throttle=0.0)


def test_override_that_lands_after_the_drivers_control_was_seen_is_released():
    arbiter = ControlArbiter()
    arbiter.observe_control(COAST, True)
    late_override = arbiter.select_control(FULL_BRAKE)
    arbiter.observe_control(FULL_THROTTLE, True)
    assert arbiter.select_control(None) is None

    arbiter.observe_control(late_override, True)

    assert arbiter.select_control(None) == COAST


@given(
    st.lists(st.tuples(st.sampled_from([None, 0.3, 1.0]), st.sampled_from([None, 0.0, 1.0]), st.booleans()))
)
def test_throttle_after_release_never_exceeds_what_the_driver_last_sent(frames):
    vehicle, driver_throttle = SharedVehicle(FULL_THROTTLE), 1.0
    for override_brake, throttle, is_before_ours in frames:
        override = None if override_brake is None else VehicleControl(brake=override_brake)
        sent = None if throttle in (None, driver_throttle) else VehicleControl(throttle)
        driver_throttle = sent.throttle if sent else driver_throttle
        vehicle.advance_frame(override, **{"before_ours" if is_before_ours else "after_ours": sent})

    vehicle.release_override()

    assert vehicle.control.throttle <= driver_throttle and vehicle.control.brake == 0
