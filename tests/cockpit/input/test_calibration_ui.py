import itertools

import pytest

from simbridge.cockpit.alerts.alert_styles import ALERT_STYLES
from simbridge.cockpit.input import calibration_ui
from simbridge.cockpit.input.device_profile import get_profile_path
from simbridge.cockpit.input.input_mapper import InputMapper
from simbridge.cockpit.window import WindowClosedError
from tests.cockpit.scripted_drivers import install_script, tap_keys, type_keys


@pytest.fixture
def dialogs(monkeypatch):
    """The dialogs that the wizard has drawn."""
    dialogs, draw_dialog = [], calibration_ui.draw_dialog

    def record_and_draw(surface, dialog):
        dialogs.append(dialog)
        draw_dialog(surface, dialog)

    monkeypatch.setattr(calibration_ui, "draw_dialog", record_and_draw)
    monkeypatch.setattr(calibration_ui, "_SAMPLING_DURATION_S", 0.05)
    return dialogs


def submit_position(dialogs, device, axis, reading, jitter=0.0):
    """Move `axis` to `reading`, confirm, and hold it until the wizard has sampled it."""
    device.set_axis(axis, reading)
    tap_keys("return")
    yield
    for sign in itertools.cycle((0, 1, 0, -1)):
        device.set_axis(axis, reading + sign * jitter)
        yield
        if dialogs[-1].key_hints[0][1] != "Hold still":
            return


@pytest.mark.parametrize(("range_deg", "left_reading"), [(900, -1), (270, 1)])
def test_wheel_and_separate_pedals_are_calibrated_to_physical_units(
    window, connect_device, dialogs, monkeypatch, range_deg, left_reading
):
    wheel, pedals = connect_device("Wheel", 2), connect_device("Pedals", 3)

    def send_input():
        yield from type_keys("w")
        for reading in (left_reading, -left_reading, 0.0, left_reading * 180 / range_deg):
            yield from submit_position(dialogs, wheel, 1, reading)
        for axis, pressed, released in ((2, -1, 1), (0, 0.6, -0.9)):
            yield from submit_position(dialogs, pedals, axis, pressed)
            yield from submit_position(dialogs, pedals, axis, released)
        for button in (3, 3, 1, 0):  # The duplicate is rejected.
            wheel.press_button(button)
            yield
        yield
        yield from type_keys("return")

    install_script(monkeypatch, send_input())
    assert len(calibration_ui.run_calibration_wizard(window)) == 2
    assert f"{range_deg}° lock to lock" in dialogs[-1].meters[0].label

    mapper = InputMapper(window.devices, "car")
    assert (mapper.steering_source, mapper.has_all_buttons) == ("wheel", True)
    assert mapper.read_inputs(30)[1:3] == pytest.approx((0, 0), abs=1e-3)
    wheel.set_axis(1, -left_reading * 30 / (range_deg / 2))
    pedals.set_axis(2, 0.5)
    pedals.set_axis(0, 0.6)
    assert mapper.read_inputs(30)[:3] == pytest.approx((-30, 0.23, 1), abs=0.03)
    wheel.press_button(1)
    assert [action for event in window.poll_events() if (action := mapper.handle_event(event))] == [
        "right_signal"
    ]
    mapper.play_rumble(ALERT_STYLES["sleep", 1])
    assert wheel.rumble_strengths == [65535]


def test_gamepad_with_stick_drift_and_triggers_on_one_axis(window, connect_device, dialogs, monkeypatch):
    gamepad = connect_device("Gamepad", 4)

    def send_input():
        yield from type_keys("g")
        for axis, reading in ((0, -1), (0, 1), (0, 0.06), (2, 1), (2, 0), (2, 1), (2, 0), (2, -1), (2, 0)):
            yield from submit_position(
                dialogs, gamepad, axis, reading, jitter=0.02 if reading == 0.06 else 0.0
            )
        yield from type_keys("s", "s", "s", "return")

    install_script(monkeypatch, send_input())
    calibration_ui.run_calibration_wizard(window)
    assert any("already assigned" in dialog.warning for dialog in dialogs)
    mapper = InputMapper(window.devices, "car")
    gamepad.set_axis(0, 0.12)
    gamepad.set_axis(2, -1)
    assert mapper.steering_source == "gamepad"
    assert mapper.read_inputs(30)[:3] == pytest.approx((0, 0, 1), abs=1e-3)
    gamepad.set_axis(0, -1)
    assert 0 < mapper.read_inputs(33).steering_wheel_deg < mapper.read_inputs(5).steering_wheel_deg


@pytest.mark.parametrize(
    ("readings", "message"),
    [((0, 0, 0, 0), "No axis moved"), ((-1, 1, 0, 0.2), "quarter turn"), ((-1, 1, 0.5, -0.2), "midway")],
)
def test_invalid_movement_is_reported_and_escape_saves_nothing(
    window, connect_device, dialogs, monkeypatch, readings, message
):
    wheel = connect_device("Wheel", 1)

    def send_input():
        yield from type_keys("w")
        for reading in readings:
            yield from submit_position(dialogs, wheel, 0, reading)
        yield from type_keys("escape")

    install_script(monkeypatch, send_input())
    with pytest.raises(WindowClosedError):
        calibration_ui.run_calibration_wizard(window)
    assert message in dialogs[-1].warning
    assert not get_profile_path("any").parent.exists()
