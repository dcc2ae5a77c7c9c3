import pygame
import pytest

import simbridge
from simbridge.cockpit.window import Window
from tests.cockpit.scripted_drivers import DriveProbe, install_script
from tests.cockpit.virtual_devices import VirtualDevice, install_dummy_hardware, save_wheel_profile


@pytest.fixture(autouse=True)
def dummy_hardware(monkeypatch, tmp_path):
    install_dummy_hardware(monkeypatch, tmp_path / "config")


@pytest.fixture
def window():
    with Window((640, 360)) as window:
        yield window


@pytest.fixture
def connect_device(window):
    def connect_device(name, axis_count):
        device = VirtualDevice(name, axis_count)
        window.poll_events()
        return device

    return connect_device


@pytest.fixture
def wheels(monkeypatch):
    """A list that receives a calibrated wheel when a window opens."""
    wheels, init_window = [], Window.__init__

    def init_window_with_wheel(window, *arguments, **options):
        init_window(window, *arguments, **options)
        wheels.append(VirtualDevice("Wheel", 3))
        window.devices.handle_event(pygame.Event(pygame.JOYDEVICEADDED))
        save_wheel_profile(window)

    monkeypatch.setattr(Window, "__init__", init_window_with_wheel)
    return wheels


@pytest.fixture
def probe(monkeypatch):
    return DriveProbe(monkeypatch)


@pytest.fixture
def run_drive(cli, monkeypatch, tmp_path, probe):
    """Run `simbridge drive` with a script on an empty, straight road, and return the run, if any.

    The command's error output is in `run_drive.stderr`.
    """

    def run_drive(script, *options, duration_s=6, expected_status=0):
        install_script(monkeypatch, script)
        status, _, run_drive.stderr = cli(
            *("drive", "monotone-highway", "--set", "road.shape=straight", "--set", "traffic.vehicles=0"),
            *("--duration", duration_s, "--size", "640x360", "--out", tmp_path / "run", "--no-report"),
            *options,
        )
        assert status == expected_status, run_drive.stderr
        return simbridge.load(tmp_path / "run") if (tmp_path / "run").exists() else None

    return run_drive
