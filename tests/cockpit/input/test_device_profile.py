import json
import shutil
from pathlib import Path

import pytest

from simbridge.cockpit.input.device_profile import load_profile
from simbridge.cockpit.input.input_mapper import InputMapper
from simbridge.core.errors import InputError
from tests.cockpit.virtual_devices import save_wheel_profile

# Written by the wizard of release 0.1.0 for a virtual 900-degree wheel. Never regenerate it.
FORMAT_1_DIRECTORY = Path(__file__).parent / "format-1"


def test_format_1_profile_loads_every_field(monkeypatch):
    monkeypatch.setenv("SIMBRIDGE_CONFIG", str(FORMAT_1_DIRECTORY))
    (path,) = (FORMAT_1_DIRECTORY / "controls").iterdir()
    assert load_profile(path.stem).model_dump(mode="json") == json.loads(path.read_text())


def test_format_1_profile_is_found_for_its_device_and_maps_its_controls(window, connect_device, tmp_path):
    shutil.copytree(FORMAT_1_DIRECTORY, tmp_path / "config")
    wheel = connect_device("Wheel", 3)
    mapper = InputMapper(window.devices, "car")
    for axis, reading in enumerate((-0.1, -1, 1)):
        wheel.set_axis(axis, reading)
    assert mapper.read_inputs(30)[:3] == pytest.approx((45, 1, 0), abs=0.02)
    wheel.press_button(2)
    assert "confirm" in map(mapper.handle_event, window.poll_events())


@pytest.mark.parametrize(
    ("modify_profile", "message"),
    [
        (lambda data: json.dumps(data | {"format": 2}), "newer simbridge"),
        (lambda _: "{", "simbridge controls"),
    ],
)
def test_newer_or_corrupt_profile_is_rejected(window, connect_device, modify_profile, message):
    connect_device("Wheel", 3)
    path = save_wheel_profile(window)
    path.write_text(modify_profile(json.loads(path.read_text())))
    with pytest.raises(InputError, match=message):
        InputMapper(window.devices, "car")
