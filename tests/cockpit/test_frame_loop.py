"""Whole drives through the command line, with scripted input on a simulated clock."""

import json
import math

import numpy as np
import polars as pl
import pygame
import pytest

import simbridge
from simbridge.cockpit.drive_display import DriveDisplay
from simbridge.cockpit.ui.operator_panel import BUTTON_RECTS
from tests.cockpit.scripted_drivers import post_key, tap_keys, type_keys


def get_event_rows(run, *kinds):
    return run.events.filter(pl.col("kind").is_in(kinds)).select("time_s", "kind", "value", "detail").rows()


def post_panel_click(probe, action):
    window = probe.frame_loop._console.panel._window
    pygame.event.post(
        pygame.Event(pygame.MOUSEBUTTONDOWN, window=window, button=1, pos=BUTTON_RECTS[action].center)
    )


def test_kss_prompt_records_wheel_keyboard_and_missed_answers(run_drive, probe, wheels):
    def send_input():
        yield from probe.wait_until_time(2.2)
        for button in (1, 1, 1, 0, 2):  # Select 5, 6, 7 and 6, then confirm.
            wheels[0].press_button(button)
            yield
        yield from probe.wait_until_time(4.2)
        wheels[0].press_button(1)  # Selected, but never confirmed.
        yield from probe.wait_until_time(6.2)
        tap_keys("8")

    run = run_drive(send_input(), "--autostart", "--kss-every", 2, duration_s=7.5)
    assert [row[::2] for row in get_event_rows(run, "kss_rating")] == [(2, 6), (4, None), (6, 8)]
    assert run.signals["turn_signal"].abs().max() == 0
    assert run.info["controls"]["steering"] == "wheel" and not run.info["context"]["keyboard"]


def test_disconnected_wheel_pauses_until_reconnected(run_drive, probe, wheels):
    paused_times_s = []

    def send_input():
        yield from probe.wait_until_time(1.5)
        wheels[0].remove_device()
        for _ in range(20):
            tap_keys("return")
            yield
            paused_times_s.append(probe.session.time_s)
        # What is on disk now is what a kill would leave.
        paused_times_s.append(simbridge.load(probe.output_directory).summary["duration_s"])
        wheels[0].attach_device()
        yield
        wheels[0].set_axis(0, -0.02)
        tap_keys("return")

    run = run_drive(send_input(), "--autostart", duration_s=2.5)
    assert set(paused_times_s) == {1.5}
    assert [row[1::2] for row in get_event_rows(run, "pause", "resume")] == [
        ("pause", "Wheel unplugged"),
        ("resume", None),
    ]
    assert run.signals["steering_wheel_deg"][-1] == pytest.approx(9, abs=0.1)
    assert run.signals.height == 75


def test_operator_buttons_mark_alert_pause_and_stop(run_drive, probe, wheels):
    def send_input():
        for time_s, action in ((0.5, "marker"), (1, "stop"), (1.5, "sleep"), (2, "pause"), (2, "pause")):
            yield from probe.wait_until_time(time_s)
            post_panel_click(probe, action)
            yield
        yield from probe.wait_until_time(3)
        post_panel_click(probe, "stop")
        post_panel_click(probe, "stop")

    run = run_drive(send_input(), "--autostart", "--operator", "--warnings", "muted")
    rows = get_event_rows(run, "marker", "manual_alert", "alert_shown", "pause")
    assert [(time_s, kind, detail) for time_s, kind, _, detail in rows] == [
        (0.5, "marker", "number 1"),
        (1.5, "alert_shown", "manual_alert"),
        (1.5, "manual_alert", "sleep"),
        (2.0, "pause", "by the operator"),
    ]
    assert max(wheels[0].rumble_strengths) == 65535
    assert (run.summary["ended_by"], run.summary["alerts"]) == ("stopped", 0)
    assert run.summary["duration_s"] == pytest.approx(3, abs=0.1)


def test_keyboard_weaving_is_recorded_but_hidden_from_models(run_drive, probe, monkeypatch):
    monkeypatch.setattr(DriveDisplay, "draw_frame", lambda *_, **__: None)

    def send_input():
        while True:
            yield
            signals = probe.signals
            heading_error_rad = math.radians(signals["heading_error_deg"])
            predicted_m = signals["lateral_offset_m"] + 1.2 * signals["speed_mps"] * heading_error_rad
            target_m = 0.9 * math.sin(probe.session.time_s / 2.5)
            post_key("left", is_down=predicted_m < target_m - 0.1)
            post_key("right", is_down=predicted_m > target_m + 0.1)

    run = run_drive(send_input(), "--autostart", duration_s=240)
    assert run.signals["lateral_offset_m"].std() > 0.45
    assert run.summary["drowsiness_alerts"] == 0
    replayed_as_wheel = simbridge.replay(run.folder, overrides={"context.keyboard": False})
    assert replayed_as_wheel.estimates["p_drowsy"][-1] > (run.estimates["p_drowsy"][-1] or 0)
    assert "driving signals alone" in run_drive.stderr


def test_closing_window_keeps_every_tick(run_drive, probe):
    def send_input():
        yield from probe.wait_until_time(2.5)
        pygame.event.post(pygame.Event(pygame.WINDOWCLOSE, window=None))

    run = run_drive(send_input(), "--autostart", "--kss-every", 2)
    assert run.signals.height == 75 and np.all(np.diff(run.signals["wall_time_s"]) >= 0)
    assert get_event_rows(run, "kss_rating") == [(2.0, "kss_rating", None, None)]


def test_stall_records_overrun_event(run_drive, probe):
    def inject_stall():
        yield from probe.wait_until_time(1)
        probe.frame_loop.clock.now_s += 0.5

    run = run_drive(inject_stall(), "--autostart", "--json", duration_s=2)
    assert get_event_rows(run, "overrun") == [
        (pytest.approx(1.1, abs=0.05), "overrun", pytest.approx(0.5), None)
    ]
    timing = json.loads((run.folder / "run.json").read_text())["timing"]
    assert timing["slipped_s"] == pytest.approx(0.4, abs=0.04)


def test_drive_stopped_before_first_tick_can_be_loaded(cli, run_drive):
    run = run_drive(type_keys("return", "space", "x"))
    assert run.summary["duration_s"] == 0
    assert cli("report", run.folder)[0] == 0
