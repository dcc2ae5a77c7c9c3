import pytest

from simbridge.cockpit.input.input_mapper import InputMapper
from tests.cockpit.virtual_devices import save_wheel_profile


def test_pedal_reads_as_released_until_its_axis_reports(window, connect_device):
    wheel = connect_device("Wheel", 3)
    save_wheel_profile(window)
    mapper = InputMapper(window.devices, "car")
    assert mapper.read_inputs(0).brake == 0
    wheel.set_axis(2, -0.5)
    mapper.read_inputs(0)
    wheel.set_axis(2, 0.0)
    assert mapper.read_inputs(0).brake == pytest.approx(0.5, abs=0.02)
