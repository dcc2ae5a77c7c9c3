import time

from simbridge.cockpit import frame_loop, preflight
from simbridge.eye_tracking.eye_source import EyePublisher
from tests.cockpit.scripted_drivers import tap_keys


def test_flat_and_absent_signals_need_second_confirmation(run_drive, wheels, monkeypatch):
    dialogs = []
    monkeypatch.setattr(preflight, "draw_dialog", lambda _, dialog, __: dialogs.append(dialog))
    monkeypatch.setattr(preflight, "_FLAT_TIMEOUT_S", 0.05)
    monkeypatch.setattr(frame_loop, "_COUNTDOWN_S", 0.0)

    def get_eyes_text():
        return next(check.text for check in dialogs[-1].checks if check.subject == "Eyes")

    def send_input(publisher):
        assert get_eyes_text().startswith("absent: nothing received")
        for reading in (1, -1):
            wheels[0].set_axis(0, reading)
            wheels[0].set_axis(1, reading)
            yield
        while not get_eyes_text().startswith("flat"):
            publisher.send_sample(time.monotonic(), {"eye_openness": 1.0})
            time.sleep(0.01)
            yield
        wheels[0].set_axis(0, 0)
        tap_keys("return")
        yield
        assert dialogs[-1].warning.startswith("Not working: brake, eyes.")
        tap_keys("return")

    with EyePublisher("tcp://127.0.0.1:*") as publisher:
        run = run_drive(send_input(publisher), "--eyes", publisher.address, duration_s=1)
    assert [check["subject"] for check in run.info["preflight"] if check["verdict"] == "bad"] == [
        "Brake",
        "Eyes",
    ]
