import numpy as np
import pytest

from simbridge.carla.attach.input_device import is_keyboard
from simbridge.carla.client_program.protocol import VehicleControl


@pytest.mark.parametrize(
    ("throttles", "last_steer", "expected"),
    [
        ([0.1, 0.2, 0.3], -0.1, True),
        ([0.1, 0.2, 0.3], 0.0137, False),
        ([0.4137, 0.4201], 0.3, True),
        ([0.0, 0.01, 0.57, 1.0], 0.0, True),
        ([0.0, 0.4137, 1.0], 0.0, False),  # A wheel that has not been turned.
    ],
)
def test_keyboard_is_detected_from_quantised_inputs(throttles, last_steer, expected):
    controls = [VehicleControl(float(np.float32(throttle))) for throttle in throttles]
    controls[-1] = controls[-1]._replace(steer=float(np.float32(last_steer)))

    assert is_keyboard(controls) == expected
