"""Cards that are drawn over the sky, clear of the road: alerts, the KSS prompt and short messages.

The `render_*` functions cache their surfaces, so callers must not modify them.
"""

import functools

import pygame

from simbridge.cockpit.alerts.alert_styles import AlertStyle, Urgency
from simbridge.cockpit.alerts.icons import render_icon
from simbridge.cockpit.kss_prompt import KSS_LABELS
from simbridge.cockpit.ui import theme
from simbridge.cockpit.ui.theme import draw_anchored, render_panel, render_text

_DARK_TEXT = (20, 20, 22)
# Width, height, and fill, border and text colours. Urgency is coded by size and contrast, not only by hue.
_CARD_STYLES = {
    Urgency.NOTICE: (420, 80, theme.PANEL, theme.BLUE, theme.TEXT),
    Urgency.WARNING: (460, 96, theme.AMBER, _DARK_TEXT, _DARK_TEXT),
    Urgency.DANGER: (500, 116, (206, 28, 28), theme.TEXT, (255, 255, 255)),
}


@functools.lru_cache(maxsize=32)
def render_alert_card(style: AlertStyle, scale: float) -> pygame.Surface:
    """Return the card with the icon, title and subtitle of `style`, at the layout's `scale`."""
    width, height, fill_colour, border_colour, text_colour = _CARD_STYLES[style.urgency]
    height_px = height * scale
    card = render_panel((round(width * scale), round(height_px)), 16 * scale, fill_colour, border_colour)
    icon = render_icon(style.icon_name, 0.7 * height_px, text_colour)
    title = render_text(style.title, 0.34 * height_px, text_colour, bold=True)
    subtitle = render_text(style.subtitle, 0.22 * height_px, text_colour)
    draw_anchored(card, icon, center=(0.58 * height_px, 0.5 * height_px))
    draw_anchored(card, title, midleft=(1.14 * height_px, 0.36 * height_px))
    draw_anchored(card, subtitle, midleft=(1.14 * height_px, 0.71 * height_px))
    return card


def draw_flashing_border(surface: pygame.Surface, scale: float, time_s: float) -> None:
    """Flash a red border around `surface` at 2 Hz of `time_s`, below the 3 Hz photosensitivity limit."""
    if time_s % 0.5 < 0.3:
        pygame.draw.rect(surface, theme.RED, surface.get_rect(), round(12 * scale))


@functools.lru_cache(maxsize=32)
def render_kss_card(selection: int | None, has_wheel_buttons: bool, scale: float) -> pygame.Surface:
    """Return the KSS prompt with the rating `selection` highlighted. `has_wheel_buttons` selects the hint."""
    card = _render_unselected_kss_card(has_wheel_buttons, scale).copy()
    if selection:
        _draw_kss_option(card, selection, scale, is_selected=True)
    return card


@functools.lru_cache(maxsize=4)
def _render_unselected_kss_card(has_wheel_buttons: bool, scale: float) -> pygame.Surface:
    card = render_panel((round(1040 * scale), round(150 * scale)), 16 * scale, (*theme.BACKGROUND, 236))
    question = "How sleepy have you been in the last few minutes?"
    hint = "Choose with the indicators, then confirm" if has_wheel_buttons else "Press 1 to 9"
    draw_anchored(card, render_text(question, 21 * scale, bold=True), midleft=(20 * scale, 26 * scale))
    draw_anchored(
        card, render_text(hint, 17 * scale, theme.SECONDARY_TEXT), midright=(1020 * scale, 26 * scale)
    )
    for rating in range(1, len(KSS_LABELS) + 1):
        _draw_kss_option(card, rating, scale, is_selected=False)
    return card


def _draw_kss_option(card: pygame.Surface, rating: int, scale: float, *, is_selected: bool) -> None:
    fill_colour, text_colour = (theme.TEXT, _DARK_TEXT) if is_selected else (theme.CONTROL, theme.TEXT)
    box = render_panel((round(107 * scale), round(88 * scale)), 9 * scale, fill_colour)
    centre_x = box.get_width() / 2
    number = render_text(str(rating), 28 * scale, text_colour, bold=True)
    label = render_text(KSS_LABELS[rating - 1], 13 * scale, text_colour, wrap_px=100 * scale, centred=True)
    draw_anchored(box, number, center=(centre_x, 20 * scale))
    draw_anchored(box, label, midtop=(centre_x, 37 * scale))
    draw_anchored(card, box, topleft=((14.5 + 113 * (rating - 1)) * scale, 49 * scale))


@functools.lru_cache(maxsize=32)
def render_message_card(message: str, scale: float) -> pygame.Surface:
    """Return a card that fits `message`, at the layout's `scale`."""
    text = render_text(message, 19 * scale, wrap_px=1000 * scale, centred=True)
    text = text.subsurface(text.get_bounding_rect())
    size = text.get_rect().inflate(40 * scale, 22 * scale).size
    card = render_panel(size, 12 * scale, (*theme.BACKGROUND, 225))
    draw_anchored(card, text, center=card.get_rect().center)
    return card
