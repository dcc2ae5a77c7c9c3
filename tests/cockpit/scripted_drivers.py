"""Scripted user input. A script is a generator that posts events, and yields to wait for the next frame."""

import contextlib
import math
from collections import deque

import pygame

from simbridge.cockpit import drive_setup, frame_loop
from simbridge.cockpit.frame_clock import FrameClock


def post_key(name, *, is_down=True):
    event_type = pygame.KEYDOWN if is_down else pygame.KEYUP
    scancode = getattr(pygame, f"KSCAN_{name.upper()}")
    pygame.event.post(
        pygame.Event(event_type, key=pygame.key.key_code(name), scancode=scancode, unicode=name)
    )


def tap_keys(*names):
    """Press and release each key within the current frame."""
    for name in names:
        post_key(name)
        post_key(name, is_down=False)


def type_keys(*names):
    """Return a script that taps one key per frame."""
    for name in names:
        tap_keys(name)
        yield


def hold_steering_key(side):
    """Hold the arrow key for `side` ("left", "right" or None), and release the other."""
    for name in ("left", "right"):
        post_key(name, is_down=name == side)


def install_script(monkeypatch, script, max_frame_count=20_000):
    """Advance `script` each time that a window polls its events."""
    get_events, frames = pygame.event.get, iter(range(max_frame_count))

    def advance_and_get_events():
        assert next(frames, None) is not None, f"the window is still open after {max_frame_count} frames"
        next(script, None)
        return get_events()

    monkeypatch.setattr(pygame.event, "get", advance_and_get_events)
    monkeypatch.setattr("simbridge.cockpit.window._DIALOG_FRAME_PERIOD_S", 0.0)


class KeyboardDriver:
    """A bang-bang lane keeper with a perception delay of a quarter of a second."""

    def __init__(self):
        self._history_m = deque([0.0] * 9, maxlen=9)

    def choose_key(self, signals):
        """Return "left", "right" or None for one tick's `signals`."""
        heading_error_rad = math.radians(signals["heading_error_deg"])
        self._history_m.append(signals["lateral_offset_m"] + 1.6 * signals["speed_mps"] * heading_error_rad)
        predicted_m = self._history_m[1] + 8 * (self._history_m[1] - self._history_m[0])
        return "right" if predicted_m > 0.25 else "left" if predicted_m < -0.25 else None


class SimulatedClock(FrameClock):
    """A frame clock whose sleeps advance `now_s` and return at once."""

    now_s = 0.0

    def get_time_s(self):
        return self.now_s

    def sleep_for(self, duration_s):
        self.now_s += duration_s


class DriveProbe:
    """Runs drives on a `SimulatedClock`, and exposes the current drive to a script."""

    def __init__(self, monkeypatch):
        self.session = self.frame_loop = self.output_directory = None
        open_drive = drive_setup.open_drive

        @contextlib.contextmanager
        def open_and_capture_drive(hardware, config, output_directory):
            with open_drive(hardware, config, output_directory) as (self.session, self.frame_loop):
                self.output_directory = output_directory
                yield self.session, self.frame_loop

        monkeypatch.setattr(drive_setup, "open_drive", open_and_capture_drive)
        monkeypatch.setattr(frame_loop, "FrameClock", SimulatedClock)

    @property
    def signals(self):
        return self.session.latest_step.signals

    def wait_until_time(self, time_s):
        while self.session is None or self.session.time_s < time_s:
            yield
