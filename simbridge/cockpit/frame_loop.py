"""The frame loop of a drive with a human driver: input handling, ticks, prompts and pauses."""

import math
import time
from collections import deque

import pygame

from simbridge.cockpit.alerts.alert_styles import ALERTS_BY_NAME
from simbridge.cockpit.alerts.audio import PROMPT_SOUND
from simbridge.cockpit.drive_config import DriveConfig
from simbridge.cockpit.drive_display import DriveDisplay, HudText
from simbridge.cockpit.frame_clock import FrameClock
from simbridge.cockpit.hardware import CockpitHardware
from simbridge.cockpit.input.input_mapper import InputMapper
from simbridge.cockpit.kss_prompt import KssPrompt, KssSchedule
from simbridge.cockpit.operator_console import OperatorConsole
from simbridge.cockpit.ui.dialogs import Dialog, draw_dialog
from simbridge.cockpit.window import get_pressed_digit, get_pressed_key
from simbridge.core.events import Event
from simbridge.messaging import lsl
from simbridge.simulation.session import SimulationSession

_COUNTDOWN_S = 3.0  # The vehicle starts and resumes at speed, so the driver needs time to take the controls.
_PAUSE_KEYS = (pygame.K_ESCAPE, pygame.K_SPACE)


class FrameLoop:
    """Advances `session` in real time with inputs from `mapper`, and shows it on `display` and `console`."""

    def __init__(
        self,
        hardware: CockpitHardware,
        config: DriveConfig,
        session: SimulationSession,
        display: DriveDisplay,
        mapper: InputMapper,
        console: OperatorConsole | None,
    ) -> None:
        self._hardware, self._session, self._display = hardware, session, display
        self._mapper, self._console = mapper, console
        schedule = config.ratings
        self._prompt_timeout_s = (schedule or KssSchedule()).answer_s
        self._prompt_times_s = deque(
            schedule.compute_prompt_times_s(config.scenario.duration_s) if schedule else ()
        )
        self._sham_alerts = deque(sorted(config.sham_alerts))
        self._prompt: KssPrompt | None = None
        self._marker_count = 0
        self._pending_events: list[Event] = []
        self._is_stop_requested = False
        self._pause_reason: str | None = None
        self._pause_start_s: float | None = None
        self._countdown_end_s = -math.inf
        # Unix time is derived from perf_counter, because the system clock can be coarse or jump.
        self._unix_offset_s = time.time() - time.perf_counter()
        self.clock = FrameClock()

    def run_to_end(self) -> None:
        """Run frames until the drive ends or is stopped. Raises WindowClosedError if the window is closed."""
        self._draw_view()
        self._start_countdown()
        self.clock.discard_elapsed_time()
        try:
            while self._session.is_running and not self._is_stop_requested:
                self.run_frame()
        finally:
            self._hardware.audio.stop_sounds()
            self._close_prompt()
            self._forward_events()

    def run_frame(self) -> None:
        """Handle input, advance the due ticks unless paused, draw, and sleep until the next frame."""
        for event in self._hardware.window.poll_events():
            self._handle_input_event(event)
        if names := self._mapper.list_disconnected_names():
            self._start_pause(f"{' and '.join(names)} unplugged")
        if self._pause_reason or time.monotonic() < self._countdown_end_s:
            self._run_paused_frame()
        else:
            self._run_driving_frame()
        self.clock.wait_for_next_frame()

    def _run_driving_frame(self) -> None:
        if self._pause_start_s is not None:
            self._record_event("resume", value=time.monotonic() - self._pause_start_s)
            self._pause_start_s = None
        has_ticked = False
        for _ in self.clock.iter_due_ticks():
            if self._session.is_running:
                self._advance_tick()
                has_ticked = True
        if self.clock.overrun_s:
            self._record_event("overrun", value=self.clock.overrun_s)
        self._display.update_vehicle_noise()
        self._draw_view()
        if self._hardware.window.is_full_screen:  # The flip blocks on vsync, which is not work time.
            self.clock.record_work_time()
            self._present_frame(has_ticked)
        else:
            self._present_frame(has_ticked)
            self.clock.record_work_time()

    def _present_frame(self, has_ticked: bool) -> None:
        pygame.display.flip()
        if (alert := self._display.presenter.current) and not alert.is_shown:
            alert.is_shown = True
            latency_s = time.perf_counter() - alert.trigger_wall_time_s
            self._add_event(Event(alert.time_s, "alert_shown", alert.level, latency_s, alert.source))
        self._forward_events()
        if self._console:
            self._console.update_panel(self.clock, "driving", is_busy_frame=has_ticked)

    def _advance_tick(self) -> None:
        hardware, previous_step, time_s = self._hardware, self._session.latest_step, self._session.time_s
        if self._prompt and time_s >= self._prompt.start_time_s + self._prompt_timeout_s:
            self._close_prompt()
        if self._prompt_times_s and time_s >= self._prompt_times_s[0]:
            self._prompt_times_s.popleft()
            self._open_prompt()
        if self._sham_alerts and time_s >= self._sham_alerts[0][0]:
            self._inject_alert("sham_alert", self._sham_alerts.popleft()[1])
        if {"emergency_braking", "safe_stop"}.intersection(previous_step.interventions):
            self._mapper.keyboard_pedals.cancel_cruise()
        timestamps = {"wall_time_s": self._unix_offset_s + time.perf_counter()}
        if hardware.lsl_outlets:
            timestamps["lsl_time_s"] = lsl.get_clock_s()
        face = hardware.eye_source.read_signals() if hardware.eye_source else None
        controls = self._mapper.read_inputs(previous_step.ego.speed_mps)._asdict()
        start_s = time.perf_counter()
        step = self._session.advance_tick(controls, face, timestamps)
        self._display.add_step(step, start_s)
        self._pending_events += step.events
        if hardware.lsl_outlets:
            lsl_time_s = timestamps["lsl_time_s"]
            hardware.lsl_outlets.push_signals(step.sample_time_s, list(step.signals.values()), lsl_time_s)
            self._forward_events(lsl_time_s)

    def _draw_view(self, message: str = "") -> None:
        status = "" if self._hardware.eye_source else "No eye source:\ndriving signals only"
        text = HudText(status, message, self._prompt)
        self._display.draw_frame(self._hardware.window.surface, self.clock.interpolation_fraction, text)

    def _run_paused_frame(self) -> None:
        if self._pause_reason:
            self._draw_pause_dialog()
        else:
            self._draw_view(f"Driving in {max(math.ceil(self._countdown_end_s - time.monotonic()), 1)}")
        pygame.display.flip()
        self._forward_events()
        if self._console:
            self._console.update_panel(self.clock, "paused" if self._pause_reason else "starting")
        self.clock.discard_elapsed_time()

    def _draw_pause_dialog(self) -> None:
        key_hints = [("X", "End the drive")]
        if names := self._mapper.list_disconnected_names():
            body = f"Plug {' and '.join(names)} back in."
        else:
            body = "The drive so far is saved."
            key_hints.insert(0, ("Enter", "Drive on"))
        surface = self._hardware.window.surface
        self._display.draw_frame(surface, self.clock.interpolation_fraction, text=None)
        draw_dialog(surface, Dialog("The car is held", "Paused", body, key_hints=key_hints), surface.copy())

    def _handle_input_event(self, event: pygame.Event) -> None:
        button, key = self._mapper.handle_event(event), get_pressed_key(event)
        if self._console and (action := self._console.panel.handle_event(event)):
            self._handle_operator_action(action)
        elif self._pause_reason:
            if key == pygame.K_x:
                self._is_stop_requested = True
            elif button == "confirm" or key == pygame.K_SPACE:
                self._start_countdown()
        elif key in _PAUSE_KEYS:
            self._start_pause("by key")
        elif key == pygame.K_m:
            self._add_marker()
        elif self._prompt and (digit := get_pressed_digit(event)):
            self._close_prompt(digit)
        elif self._prompt and button == "confirm":
            if self._prompt.selection:
                self._close_prompt(self._prompt.selection)
        elif button in ("left_signal", "right_signal"):
            direction = 1 if button == "left_signal" else -1
            if self._prompt and key is None:  # A wheel has no number keys, so its paddles select the rating.
                self._prompt.move_selection(-direction)
            else:
                self._mapper.toggle_turn_signal(direction)

    def _handle_operator_action(self, action: str) -> None:
        match action:
            case "pause" if self._pause_reason:
                self._start_countdown()
            case "pause":
                self._start_pause("by the operator")
            case "marker":
                self._add_marker()
            case "stop":
                self._is_stop_requested = True
            case "ask_kss":
                self._open_prompt()
            case alert_name if not self._pause_reason:
                self._inject_alert("manual_alert", alert_name)

    def _add_marker(self) -> None:
        self._marker_count += 1
        self._record_event("marker", value=self._marker_count, detail=f"number {self._marker_count}")

    def _start_pause(self, reason: str) -> None:
        self._pause_reason = reason
        if self._pause_start_s is None:
            self._pause_start_s = time.monotonic()
            self._hardware.audio.stop_sounds()
            self._record_event("pause", detail=reason)
            self._session.flush_recording()

    def _start_countdown(self) -> None:
        self._pause_reason = None
        self._countdown_end_s = time.monotonic() + (0.0 if self._hardware.config.autostart else _COUNTDOWN_S)

    def _open_prompt(self) -> None:
        if self._prompt is None:
            self._prompt = KssPrompt(self._session.time_s)
            self._hardware.audio.play_effect(PROMPT_SOUND)
            self._record_event("kss_prompt")

    def _close_prompt(self, rating: int | None = None) -> None:
        """Record `rating` for the open prompt, if any. An unconfirmed selection is recorded as missing."""
        if self._prompt:
            self._add_event(Event(self._prompt.start_time_s, "kss_rating", value=rating))
            self._prompt = None

    def _inject_alert(self, source: str, name: str) -> None:
        (kind, level), time_s = ALERTS_BY_NAME[name], self._session.time_s
        self._add_event(Event(time_s, source, level, detail=name, presented=True))
        self._display.presenter.inject_alert(kind, level, source, time_s, time.perf_counter())

    def _record_event(self, kind: str, *, value: float | None = None, detail: str | None = None) -> None:
        self._add_event(Event(self._session.time_s, kind, value=value, detail=detail))

    def _add_event(self, event: Event) -> None:
        self._session.add_event(event)
        self._pending_events.append(event)

    def _forward_events(self, lsl_time_s: float | None = None) -> None:
        """Send the pending events to the operator's panel, and to LSL with `lsl_time_s` (default: now)."""
        for event in self._pending_events:
            if self._console:
                self._console.panel.add_event(event)
            if self._hardware.lsl_outlets:
                self._hardware.lsl_outlets.push_marker(event._asdict(), lsl_time_s)
        self._pending_events.clear()
