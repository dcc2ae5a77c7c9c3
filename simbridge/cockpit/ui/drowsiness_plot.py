"""The operator's plot of `p_drowsy`, KSS ratings and alerts over the whole drive."""

import itertools
import math

import pygame

from simbridge.cockpit.ui import theme
from simbridge.cockpit.ui.theme import draw_anchored, render_text
from simbridge.core.events import ALERT_KINDS, Event
from simbridge.core.formatting import format_clock_time

_BIN_COUNT = 300
_TICK_STEPS_S = (10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 86_400, 172_800)


class DrowsinessPlot:
    """A plot over `duration_s`, with a line at `warning_threshold`.

    It keeps one value for each time bin, so its memory does not grow with the drive.
    """

    def __init__(self, duration_s: float, warning_threshold: float) -> None:
        self.duration_s, self._warning_threshold = duration_s, warning_threshold
        # Keyed by the bin's x, from 0 to 1.
        self._estimates: dict[float, float | None] = {}
        self._ratings: dict[float, float] = {}
        self._alerts: set[float] = set()

    def add_estimate(self, time_s: float, p_drowsy: float | None) -> None:
        """Plot `p_drowsy` at `time_s`. None leaves a gap."""
        self._estimates[self._to_bin_x(time_s)] = p_drowsy

    def add_event(self, event: Event) -> None:
        """Plot `event` if it is an alert or an answered KSS prompt."""
        if event.kind == "kss_rating" and event.value is not None and not math.isnan(event.value):
            self._ratings[self._to_bin_x(event.time_s)] = event.value
        elif event.kind in ALERT_KINDS:
            self._alerts.add(self._to_bin_x(event.time_s))

    def draw_plot(self, surface: pygame.Surface, rect: pygame.Rect) -> None:
        """Draw the data inside `rect` on `surface`, and the axis labels around it."""

        def to_px(x: float, y: float) -> tuple[float, float]:
            return rect.left + x * rect.width, rect.bottom - y * rect.height

        for y, probability_label, kss_label in ((0.0, "0", "1"), (0.5, "0.5", "5"), (1.0, "1", "9")):
            pygame.draw.line(surface, theme.CONTROL, to_px(0, y), to_px(1, y))
            draw_anchored(surface, render_text(probability_label, 12, theme.BLUE), midright=to_px(-0.015, y))
            draw_anchored(surface, render_text(kss_label, 12), midleft=to_px(1.015, y))
        step_s = next(step for step in _TICK_STEPS_S if self.duration_s / step <= 7)
        for time_s in range(0, int(self.duration_s) + 1, step_s):
            label = render_text(format_clock_time(time_s), 12, theme.SECONDARY_TEXT)
            draw_anchored(surface, label, midtop=to_px(time_s / self.duration_s, -0.05))
        threshold = self._warning_threshold
        for percent in range(0, 100, 2):
            x = percent / 100
            pygame.draw.line(surface, theme.BORDER, to_px(x, threshold), to_px(x + 0.01, threshold))
        label = render_text("warning level", 11, theme.SECONDARY_TEXT)
        draw_anchored(surface, label, bottomright=to_px(1, threshold + 0.01))
        for x in self._alerts:
            pygame.draw.line(surface, theme.AMBER, to_px(x, 0), to_px(x, 0.07), 2)
        for is_known, segment in itertools.groupby(self._estimates.items(), lambda item: item[1] is not None):
            points = [to_px(x, p_drowsy or 0.0) for x, p_drowsy in segment]
            if is_known and len(points) > 1:
                pygame.draw.aalines(surface, theme.BLUE, False, points)
                pygame.draw.aalines(surface, theme.BLUE, False, [(x, y - 1) for x, y in points])
        for x, kss in self._ratings.items():
            pygame.draw.aacircle(surface, theme.TEXT, to_px(x, (kss - 1) / 8), 4)

    def _to_bin_x(self, time_s: float) -> float:
        return round(_BIN_COUNT * time_s / self.duration_s) / _BIN_COUNT
