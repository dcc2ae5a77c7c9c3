import json

import pygame
import pytest
import zmq

from tests.cockpit.scripted_drivers import type_keys
from tests.helpers import find_free_address


def test_subscriber_receives_recorded_samples(run_drive):
    address, messages = find_free_address(), []
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.subscribe("sample")

        def receive_one_sample():
            socket.connect(address)
            while not socket.poll(20):
                yield
            messages.append(json.loads(socket.recv_multipart()[1]))
            pygame.event.post(pygame.Event(pygame.QUIT))

        run = run_drive(receive_one_sample(), "--autostart", "--publish", address, duration_s=30)
    sample = run.signals.row(round(30 * messages[0]["time_s"]), named=True)
    assert messages[0]["signals"]["speed_mps"] == pytest.approx(sample["speed_mps"])


def test_cancelling_before_start_creates_no_directory(run_drive):
    assert run_drive(type_keys("escape")) is None


def test_full_disk_ends_drive_and_loses_at_most_one_second(run_drive, probe, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    def fill_disk():
        yield from probe.wait_until_time(2.5)
        monkeypatch.setattr("simbridge.recording.journal.append_chunk", raise_disk_full)

    run = run_drive(fill_disk(), "--autostart", expected_status=3)
    assert "No space left" in run_drive.stderr
    assert run.signals.height >= 60 and not run.info["finished"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--set", "driver.kss=8"), "'driver.kss' would have no effect with a human driver"),
        (("--kss-every", 60), "the drive ends at 6 s"),
        (("--slept", 30), "slept_h"),
        (("--fov", "nan"), "--fov"),
        (("--display", 9), "this computer has 1"),
        (("--lsl-network",), "would have no effect"),
        (("--eyes", "nowhere"), "nowhere"),
    ],
)
def test_invalid_option_is_rejected_before_any_output(run_drive, options, message):
    assert run_drive(iter(()), *options, expected_status=2) is None
    assert message in run_drive.stderr


def test_plugin_command_acts_on_human_drive(run_drive, tmp_path):
    (tmp_path / "mine.py").write_text('class Brake:\n    def step(self, _):\n        return {"brake": 0.5}\n')
    run = run_drive(iter(()), "--autostart", "--plugin", f"{tmp_path}/mine.py:Brake", duration_s=1)
    assert (run.signals["brake"][-1], run.summary["plugin_commands"]) == (0.5, 1)
