"""The vehicle's interior: bonnet, dashboard, instruments and mirror housings."""

import math
from dataclasses import dataclass

import numpy as np
import pygame
from pygame.typing import ColorLike

from simbridge.cockpit.alerts.icons import render_icon
from simbridge.cockpit.ui import theme
from simbridge.cockpit.ui.theme import draw_anchored, render_panel, render_text

_HEIGHT = 190
_DIAL_RADIUS, _DIAL_BOTTOM_OFFSET = 80, 70
_DIAL_MAX_KPH, _DIAL_SWEEP_DEG = 200, 240
_NEEDLE_COLOUR = (255, 104, 64)


@dataclass(frozen=True)
class InstrumentState:
    """The values that the instrument cluster shows."""

    speed_kph: float
    is_left_lamp_on: bool = False
    is_right_lamp_on: bool = False
    status_text: str = ""  # Left of the speedometer.
    intervention_text: str = ""  # Right of the speedometer.


def compute_viewport_rects(
    size: tuple[int, int], is_left_hand_traffic: bool = False
) -> dict[str, pygame.Rect]:
    """Return the rectangles of the windscreen ("ahead") and of each mirror in a window of `size`."""
    (width, height), scale = size, theme.compute_scale(size)
    rear_mirror = pygame.Rect(0, 0, 320 * scale, 92 * scale)
    side_mirror = pygame.Rect(0, 0, 232 * scale, 128 * scale)
    rear_x = 202 * scale if is_left_hand_traffic else width - 202 * scale  # Towards the vehicle's centre.
    return {
        "ahead": pygame.Rect(0, 0, width, height - 80 * scale),
        "rear": rear_mirror.move_to(midtop=(rear_x, 30 * scale)),
        "left": side_mirror.move_to(bottomleft=(22 * scale, height - 24 * scale)),
        "right": side_mirror.move_to(bottomright=(width - 22 * scale, height - 24 * scale)),
    }


class Dashboard:
    """The interior, pre-rendered for a window of `size`.

    `daylight`, from 0 to 1, lights the surfaces. The instruments are self-illuminated.
    """

    def __init__(self, size: tuple[int, int], daylight: float, is_left_hand_traffic: bool) -> None:
        self._scale = scale = theme.compute_scale(size)
        self._dial_centre = pygame.Vector2(size[0] / 2, size[1] - _DIAL_BOTTOM_OFFSET * scale)
        self._body = pygame.transform.flip(
            _render_body(size[0], scale, daylight), is_left_hand_traffic, False
        )
        self._body_rect = self._body.get_rect(bottomleft=(0, size[1]))
        draw_anchored(self._body, _render_dial(scale), center=self._dial_centre - self._body_rect.topleft)
        self._lamps = {
            (side, is_on): render_icon(
                name, 34 * scale, theme.GREEN if is_on else (36, 41, 50), stroke_width=15
            )
            for side, name in ((-1, "arrow_left"), (1, "arrow_right"))
            for is_on in (False, True)
        }
        mirrors = compute_viewport_rects(size, is_left_hand_traffic)
        del mirrors["ahead"]
        self._housing_colour = _apply_daylight((40, 42, 47), daylight)
        self._housings = [
            (_render_housing(rect.size, scale, self._housing_colour), rect) for rect in mirrors.values()
        ]
        self._stem_rect = pygame.Rect(mirrors["rear"].centerx - 11 * scale, 0, 22 * scale, 24 * scale)

    def draw_instruments(self, surface: pygame.Surface, state: InstrumentState) -> None:
        """Draw the dashboard onto `surface`, with the speedometer, lamps and texts of `state`."""
        scale, centre = self._scale, self._dial_centre
        surface.blit(self._body, self._body_rect)
        direction = _compute_needle_direction(min(state.speed_kph, _DIAL_MAX_KPH))
        normal = direction.rotate(90) * scale
        base, tip = centre + direction * 36 * scale, centre + direction * (_DIAL_RADIUS - 5) * scale
        needle = [base + 2.2 * normal, tip + 0.6 * normal, tip - 0.6 * normal, base - 2.2 * normal]
        pygame.draw.polygon(surface, _NEEDLE_COLOUR, needle)
        pygame.draw.aalines(surface, _NEEDLE_COLOUR, True, needle)
        draw_anchored(surface, render_text(f"{state.speed_kph:.0f}", 33 * scale, bold=True), center=centre)
        for side, is_on, text, colour in (
            (-1, state.is_left_lamp_on, state.status_text, theme.SECONDARY_TEXT),
            (1, state.is_right_lamp_on, state.intervention_text, theme.AMBER),
        ):
            lamp_centre = centre + pygame.Vector2(side * 122, -36) * scale
            draw_anchored(surface, self._lamps[side, is_on], center=lamp_centre)
            label = render_text(text, 15 * scale, colour, wrap_px=140 * scale, centred=True)
            draw_anchored(surface, label, center=centre + pygame.Vector2(side * 160, 22) * scale)

    def draw_mirror_housings(self, surface: pygame.Surface) -> None:
        """Draw the housings over the mirror images on `surface`."""
        surface.fill(self._housing_colour, self._stem_rect)
        for housing, rect in self._housings:
            draw_anchored(surface, housing, center=rect.center)


def _apply_daylight(colour: tuple[int, int, int], daylight: float) -> pygame.Color:
    return pygame.Color(5, 6, 10).lerp(colour, daylight)


def _compute_needle_direction(speed_kph: float) -> pygame.Vector2:
    return pygame.Vector2(0, -1).rotate(_DIAL_SWEEP_DEG * (speed_kph / _DIAL_MAX_KPH - 0.5))


def _render_body(width_px: int, scale: float, daylight: float) -> pygame.Surface:
    """Composite layers that each fill the area below a curve with a vertical gradient."""
    body = pygame.Surface((width_px, round(_HEIGHT * scale)), pygame.SRCALPHA)
    y = np.arange(body.get_height())[None, :] / scale
    normalized_x = np.linspace(-1, 1, width_px)[:, None]
    x = normalized_x * width_px / 2 / scale
    cluster_hood = 24 + 22 * (x / 260) ** 2 + 150 * (x / 290) ** 10
    cluster_recess = 33 + 22 * (x / 250) ** 2 + 150 * (x / 276) ** 10
    colours, alpha = np.zeros((*body.get_size(), 3)), np.zeros(body.get_size())
    colours[:] = _apply_daylight((112, 134, 164), daylight)[:3]
    for curve, top_colour, bottom_colour, decay_length in (
        (14 + 62 * np.abs(normalized_x - 0.16) ** 2.4, (112, 134, 164), (30, 44, 68), 16),  # The bonnet.
        (46 + 20 * normalized_x**2, (12, 13, 15), (12, 13, 15), 1),
        (54 + 20 * normalized_x**2, (66, 68, 74), (27, 28, 32), 44),
        (cluster_hood, (78, 80, 87), (22, 23, 26), 7),
        (cluster_recess, (2, 3, 5), (13, 16, 22), 40),
    ):
        coverage = np.clip((y - curve) * scale / np.hypot(1, np.gradient(curve, axis=0) * scale) + 0.5, 0, 1)
        weight = np.exp(-np.maximum(y - curve, 0) / decay_length)[..., None]
        top, bottom = (_apply_daylight(colour, daylight)[:3] for colour in (top_colour, bottom_colour))
        colours += (weight * top + (1 - weight) * bottom - colours) * coverage[..., None]
        alpha = np.maximum(alpha, coverage)
    pygame.surfarray.pixels3d(body)[:] = colours
    pygame.surfarray.pixels_alpha(body)[:] = 255 * alpha
    return body


def _render_dial(scale: float) -> pygame.Surface:
    zoom = 3 * scale  # Supersampled.
    radius = _DIAL_RADIUS * zoom
    dial = pygame.Surface((2 * radius + 6, 2 * radius + 6), pygame.SRCALPHA)
    centre = pygame.Vector2(dial.get_rect().center)
    pygame.draw.circle(dial, (9, 11, 16), centre, radius)
    pygame.draw.circle(dial, (84, 98, 122), centre, radius, math.ceil(1.6 * zoom))
    pygame.draw.circle(dial, (34, 41, 54), centre, 35 * zoom, math.ceil(zoom))
    for speed_kph in range(0, _DIAL_MAX_KPH + 1, 10):
        direction = _compute_needle_direction(speed_kph) * zoom
        length, width, colour = (12, 2, theme.TEXT) if speed_kph % 20 == 0 else (9, 1, theme.SECONDARY_TEXT)
        start, end = centre + direction * (_DIAL_RADIUS - length), centre + direction * (_DIAL_RADIUS - 4)
        pygame.draw.line(dial, colour, start, end, round(width * zoom))
        if speed_kph % 40 == 0:
            label = render_text(str(speed_kph), 13 * zoom, (205, 212, 224))
            draw_anchored(dial, label, center=centre + direction * 54)
    unit = render_text("km/h", 12 * zoom, theme.SECONDARY_TEXT)
    draw_anchored(dial, unit, center=(centre.x, centre.y + 50 * zoom))
    return pygame.transform.smoothscale_by(dial, 1 / 3)


def _render_housing(mirror_size: tuple[int, int], scale: float, colour: ColorLike) -> pygame.Surface:
    border_px = round(8 * scale)
    size = (mirror_size[0] + 2 * border_px, mirror_size[1] + 2 * border_px)
    housing = render_panel(size, 22 * scale, colour, (8, 9, 11))
    cutout = render_panel(mirror_size, 15 * scale, (0, 0, 0))
    housing.blit(cutout, (border_px, border_px), special_flags=pygame.BLEND_RGBA_SUB)
    return housing
