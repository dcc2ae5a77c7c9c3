"""The operator's window: estimates, signal checks, frame timing, the event log and control buttons."""

import functools
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pygame

from simbridge.cockpit.alerts.alert_styles import ALERTS_BY_NAME
from simbridge.cockpit.check_result import CheckResult
from simbridge.cockpit.frame_clock import FrameStatistics
from simbridge.cockpit.ui import theme
from simbridge.cockpit.ui.dialogs import get_status_text_colour, render_status_icon
from simbridge.cockpit.ui.drowsiness_plot import DrowsinessPlot
from simbridge.cockpit.ui.theme import draw_anchored, render_panel, render_text
from simbridge.core.events import Event
from simbridge.core.formatting import format_clock_time
from simbridge.core.signals import PROPENSITIES

type DriveState = Literal["starting", "driving", "paused"]

_WINDOW_SIZE = (940, 620)
_PLOT_RECT, _ESTIMATES_RECT = pygame.Rect(16, 60, 660, 230), pygame.Rect(688, 60, 236, 230)
_SIGNALS_RECT, _TIMING_RECT = pygame.Rect(16, 302, 360, 196), pygame.Rect(388, 302, 220, 196)
_LOG_RECT = pygame.Rect(620, 302, 304, 196)
BUTTON_RECTS = {
    action: pygame.Rect(16 + 106 * (index % 2), 532 + 40 * (index // 2), 100, 32)
    for index, action in enumerate(("pause", "marker", "ask_kss", "stop"))
} | {
    alert_name: pygame.Rect(240 + 138 * (index % 5), 532 + 40 * (index // 5), 132, 32)
    for index, alert_name in enumerate(ALERTS_BY_NAME)
}
_UNLOGGED_KINDS = ("alert_shown", "kss_prompt", "overrun")
_LOG_LINE_COUNT = 7


@dataclass(frozen=True)
class PanelState:
    """The values of one refresh of the panel. An estimate is None while it is missing."""

    time_s: float
    drive_state: DriveState
    p_drowsy: float | None
    propensity: float | None
    vehicle_group: str | None
    signal_checks: Sequence[CheckResult]
    timing: FrameStatistics


class OperatorPanel:
    """A second window, centred on `display_index`, that shows `title` and `plot`."""

    def __init__(self, title: str, plot: DrowsinessPlot, display_index: int) -> None:
        position = pygame.WINDOWPOS_CENTERED | display_index
        self._window = pygame.Window("simbridge operator", _WINDOW_SIZE, (position, position))
        self._title, self.plot = title, plot
        self._log: deque[Event] = deque(maxlen=_LOG_LINE_COUNT)
        self._is_stop_armed = False
        self._background = _render_background()

    @property
    def surface(self) -> pygame.Surface:
        """The window's frame buffer."""
        return self._window.get_surface()

    def add_event(self, event: Event) -> None:
        """Add `event` to the plot and to the log."""
        self.plot.add_event(event)
        if event.kind not in _UNLOGGED_KINDS:
            self._log.appendleft(event)

    def handle_event(self, event: pygame.Event) -> str | None:
        """Return the key in `BUTTON_RECTS` that `event` clicked, if any. "stop" needs two clicks."""
        if getattr(event, "window", None) is not self._window:
            return None
        if event.type == pygame.WINDOWCLOSE:
            self._window.minimize()
        if event.type != pygame.MOUSEBUTTONDOWN or event.button != pygame.BUTTON_LEFT:
            return None
        action = next((name for name, rect in BUTTON_RECTS.items() if rect.collidepoint(event.pos)), None)
        self._is_stop_armed = action == "stop" and not self._is_stop_armed
        return None if self._is_stop_armed else action

    def draw_panel(self, state: PanelState) -> None:
        """Draw `state` and flip the window."""
        surface = self.surface
        surface.blit(self._background)
        self._draw_header(surface, state)
        self.plot.draw_plot(surface, pygame.Rect(_PLOT_RECT.left + 44, _PLOT_RECT.top + 44, 584, 156))
        _draw_estimates(surface, state)
        _draw_signal_checks(surface, state.signal_checks)
        _draw_table(surface, _TIMING_RECT, _format_timing_rows(state.timing))
        log_rows = [(_format_event(event), format_clock_time(event.time_s)) for event in self._log]
        _draw_table(surface, _LOG_RECT, log_rows)
        self._draw_buttons(surface, state.drive_state)
        self._window.flip()

    def close(self) -> None:
        """Destroy the window."""
        self._window.destroy()

    def _draw_header(self, surface: pygame.Surface, state: PanelState) -> None:
        draw_anchored(surface, render_text(self._title, 20, bold=True), midleft=(18, 31))
        progress = f"{format_clock_time(state.time_s)} of {format_clock_time(self.plot.duration_s)}"
        progress_rect = draw_anchored(surface, render_text(progress, 20), midright=(922, 31))
        colour = theme.GREEN if state.drive_state == "driving" else theme.AMBER
        label = render_text(state.drive_state.upper(), 14, colour, bold=True)
        draw_anchored(surface, label, midright=(progress_rect.left - 18, 32))

    def _draw_buttons(self, surface: pygame.Surface, drive_state: DriveState) -> None:
        labels = {"pause": "Pause" if drive_state == "driving" else "Drive", "ask_kss": "Ask KSS"}
        for name, rect in BUTTON_RECTS.items():
            is_armed = name == "stop" and self._is_stop_armed
            label = labels.get(name, name.replace("_departure", "").replace("_", " ").capitalize())
            surface.blit(_render_button("Click to stop" if is_armed else label, rect.size, is_armed), rect)


def _render_background() -> pygame.Surface:
    background = pygame.Surface(_WINDOW_SIZE)
    background.fill(theme.BACKGROUND)

    def draw_heading(text: str, x: int, y: int) -> None:
        draw_anchored(background, render_text(text, 12, theme.SECONDARY_TEXT, bold=True), topleft=(x, y))

    for rect, heading in (
        (_PLOT_RECT, "FATIGUE"),
        (_ESTIMATES_RECT, "ESTIMATES"),
        (_SIGNALS_RECT, "SIGNALS"),
        (_TIMING_RECT, "FRAME TIMING"),
        (_LOG_RECT, "EVENTS"),
    ):
        background.blit(render_panel(rect.size, 10, theme.PANEL), rect)
        draw_heading(heading, rect.left + 14, rect.top + 12)
    x, y = _PLOT_RECT.right - 14, _PLOT_RECT.top + 12
    for legend, colour in (("| alert", theme.AMBER), ("● KSS", theme.TEXT), ("— p(drowsy)", theme.BLUE)):
        x = draw_anchored(background, render_text(legend, 12, colour), topright=(x, y)).left - 16
    draw_heading("DRIVE", 18, 511)
    draw_heading("ALERT BY HAND", 242, 511)
    return background


@functools.lru_cache(maxsize=32)
def _render_button(label: str, size: tuple[int, int], is_armed: bool) -> pygame.Surface:
    button = render_panel(size, 7, theme.RED if is_armed else theme.CONTROL)
    draw_anchored(button, render_text(label, 14), center=button.get_rect().center)
    return button


def _draw_estimates(surface: pygame.Surface, state: PanelState) -> None:
    p_drowsy, propensity = state.p_drowsy, state.propensity
    rows = (  # Label, text and bar length.
        ("Drowsy", None if p_drowsy is None else f"{p_drowsy:.0%}", p_drowsy),
        (
            "Propensity",
            None if propensity is None else PROPENSITIES[round(propensity)],
            None if propensity is None else propensity / (len(PROPENSITIES) - 1),
        ),
        ("Vehicle group", state.vehicle_group, None),
    )
    for row_index, (label, text, fraction) in enumerate(rows):
        x, y = _ESTIMATES_RECT.left + 14, _ESTIMATES_RECT.top + 40 + 66 * row_index
        draw_anchored(surface, render_text(label, 13, theme.SECONDARY_TEXT), topleft=(x, y))
        draw_anchored(
            surface, render_text(text or "no estimate yet", 17, bold=bool(text)), topleft=(x, y + 17)
        )
        if fraction is not None:
            surface.fill(theme.CONTROL, (x, y + 45, 208, 5))
            surface.fill(theme.BLUE, (x, y + 45, 208 * fraction, 5))


def _draw_signal_checks(surface: pygame.Surface, checks: Sequence[CheckResult]) -> None:
    for row_index, check in enumerate(checks):
        x, y = _SIGNALS_RECT.left, _SIGNALS_RECT.top + 48 + 21 * row_index
        text = render_text(f"{check.text:.36}", 14, get_status_text_colour(check.status))
        draw_anchored(surface, render_status_icon(check.status, 14), midleft=(x + 14, y))
        draw_anchored(surface, render_text(check.subject, 14), midleft=(x + 36, y))
        draw_anchored(surface, text, midleft=(x + 112, y))


def _draw_table(surface: pygame.Surface, rect: pygame.Rect, rows: Sequence[tuple[str, str]]) -> None:
    for row_index, (label, value) in enumerate(rows):
        y = rect.top + 48 + 21 * row_index
        draw_anchored(surface, render_text(f"{label:.34}", 14), midleft=(rect.left + 14, y))
        draw_anchored(surface, render_text(value, 14, theme.SECONDARY_TEXT), midright=(rect.right - 14, y))


def _format_timing_rows(timing: FrameStatistics) -> list[tuple[str, str]]:
    return [
        ("Frames a second", f"{timing['frames_per_s']:.0f}"),
        ("Work, median", f"{timing['work_median_ms']:.1f} ms"),
        ("Work, 99 %", f"{timing['work_99_ms']:.1f} ms"),
        ("Work, longest", f"{timing['work_longest_ms']:.0f} ms"),
        ("Overruns", f"{timing['overruns']:.0f}"),
        ("Behind the clock", f"{timing['slipped_s']:.2f} s"),
    ]


def _format_event(event: Event) -> str:
    if event.kind == "kss_rating":
        return "KSS missed" if event.value is None or math.isnan(event.value) else f"KSS {event.value:.0f}"
    parts = (event.kind, event.detail, "muted" if event.presented is False else None)
    return ", ".join(filter(None, parts)).replace("_", " ")
