"""Modal dialogs: the pre-flight check, the pause screen, the questionnaire and the calibration wizard."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import pygame

from simbridge.cockpit.alerts.icons import render_icon
from simbridge.cockpit.check_result import CheckResult, CheckStatus
from simbridge.cockpit.ui import theme
from simbridge.cockpit.ui.theme import draw_anchored, render_panel, render_text

type KeyHint = tuple[str, str]  # A key's name and its action.

_STATUS_COLOURS = {"good": theme.GREEN, "note": theme.AMBER, "bad": (255, 104, 96)}
_WIDTH, _MARGIN_X, _MARGIN_Y, _ROW_HEIGHT = 860, 44, 36, 32
_CONTENT_WIDTH = _WIDTH - 2 * _MARGIN_X


@dataclass(frozen=True)
class Meter:
    """A labelled horizontal bar."""

    label: str
    value: float  # From -1 to 1 if `is_bipolar`, and otherwise from 0 to 1.
    value_text: str = ""
    is_bipolar: bool = True


@dataclass(frozen=True)
class Dialog:
    """A dialog's content, from top to bottom. Empty parts are omitted."""

    heading: str
    title: str
    body: str = ""
    warning: str = ""
    input_text: str | None = None  # The content of the text field, or None for no field.
    checks: Sequence[CheckResult] = ()
    meters: Sequence[Meter] = ()
    key_hints: Sequence[KeyHint] = ()


def draw_dialog(surface: pygame.Surface, dialog: Dialog, background: pygame.Surface | None = None) -> None:
    """Fill `surface` with `dialog`, centred over the dimmed `background` or a plain colour."""
    scale = theme.compute_scale(surface.size)
    surface.fill(theme.BACKGROUND)
    if background:
        is_same_size = background.size == surface.size
        surface.blit(background if is_same_size else pygame.transform.scale(background, surface.size))
        surface.fill((150, 150, 150), special_flags=pygame.BLEND_MULT)
    blocks = _render_blocks(dialog, scale)
    height = sum(block.height + gap * scale for block, gap in blocks) + 2 * _MARGIN_Y * scale
    panel = _render_dialog_panel((round(_WIDTH * scale), round(height)), scale)
    rect = draw_anchored(surface, panel, center=surface.get_rect().center)
    x, y = rect.left + _MARGIN_X * scale, rect.top + _MARGIN_Y * scale
    for block, gap in blocks:
        y = draw_anchored(surface, block, topleft=(x, y)).bottom + gap * scale


@functools.lru_cache(maxsize=12)
def render_status_icon(status: CheckStatus, size_px: float) -> pygame.Surface:
    """Return the cached icon for `status`, `size_px` square."""
    return render_icon(status, size_px, _STATUS_COLOURS[status], stroke_width=15)


def get_status_text_colour(status: CheckStatus) -> tuple[int, int, int]:
    """Return the colour of the text beside a `status` icon. A passed check is not highlighted."""
    return theme.SECONDARY_TEXT if status == "good" else _STATUS_COLOURS[status]


def _render_blocks(dialog: Dialog, scale: float) -> list[tuple[pygame.Surface, int]]:
    """Return each part of `dialog` with the unscaled gap below it."""
    wrap_px = _CONTENT_WIDTH * scale
    blocks = [
        (render_text(dialog.heading.upper(), 15 * scale, theme.BLUE, bold=True), 8),
        (render_text(dialog.title, 32 * scale, bold=True, wrap_px=wrap_px), 14),
    ]
    for text, colour in ((dialog.body, theme.SECONDARY_TEXT), (dialog.warning, theme.AMBER)):
        if text:
            blocks.append((render_text(text, 19 * scale, colour, wrap_px=wrap_px), 18))
    if dialog.input_text is not None:
        blocks.append((_render_text_field(dialog.input_text, scale), 10))
    blocks += [(_render_check(check, scale), 0) for check in dialog.checks]
    blocks += [(_render_meter(meter, scale), 0) for meter in dialog.meters]
    if dialog.key_hints:
        blocks.append((_render_key_hints(tuple(dialog.key_hints), scale), 0))
    return blocks


@functools.lru_cache(maxsize=4)
def _render_dialog_panel(size: tuple[int, int], scale: float) -> pygame.Surface:
    return render_panel(size, 20 * scale, (*theme.PANEL, 246))


def _create_row(scale: float, height_px: float = 0) -> pygame.Surface:
    return pygame.Surface((_CONTENT_WIDTH * scale, max(_ROW_HEIGHT * scale, height_px)), pygame.SRCALPHA)


def _render_check(check: CheckResult, scale: float) -> pygame.Surface:
    colour = get_status_text_colour(check.status)
    text = render_text(check.text, 18 * scale, colour, wrap_px=(_CONTENT_WIDTH - 170) * scale)
    row = _create_row(scale, text.height + 10 * scale)
    draw_anchored(row, render_text(check.subject, 18 * scale, bold=True), topleft=(32 * scale, 5 * scale))
    draw_anchored(row, render_status_icon(check.status, 20 * scale), topleft=(0, 6 * scale))
    draw_anchored(row, text, topleft=(170 * scale, 5 * scale))
    return row


def _render_meter(meter: Meter, scale: float) -> pygame.Surface:
    row = _create_row(scale)
    draw_anchored(
        row, render_text(meter.label, 16 * scale, theme.SECONDARY_TEXT), midleft=(0, row.height / 2)
    )
    bar = pygame.FRect(300 * scale, 11 * scale, 360 * scale, 10 * scale)
    zero_x, full_scale_px = (bar.centerx, bar.width / 2) if meter.is_bipolar else (bar.left, bar.width)
    value_x = zero_x + full_scale_px * meter.value
    row.fill(theme.CONTROL, bar)
    row.fill(theme.BLUE, (min(zero_x, value_x), bar.top, abs(value_x - zero_x) + 2, bar.height))
    draw_anchored(row, render_text(meter.value_text, 16 * scale), midright=(row.width, row.height / 2))
    return row


@functools.lru_cache(maxsize=4)
def _render_text_field(text: str, scale: float) -> pygame.Surface:
    field = render_panel((round(220 * scale), round(60 * scale)), 10 * scale, theme.BACKGROUND, theme.BLUE)
    draw_anchored(field, render_text(text + "_", 30 * scale), midleft=(18 * scale, 30 * scale))
    return field


@functools.lru_cache(maxsize=8)
def _render_key_hints(key_hints: tuple[KeyHint, ...], scale: float) -> pygame.Surface:
    row = _create_row(scale, 56 * scale)
    x, y = 0.0, 39 * scale
    for key, action in key_hints:
        key_label = render_text(key, 15 * scale, bold=True)
        keycap = render_panel(
            (round(key_label.width + 22 * scale), round(32 * scale)), 7 * scale, theme.BORDER
        )
        draw_anchored(keycap, key_label, center=keycap.get_rect().center)
        x = draw_anchored(row, keycap, midleft=(x, y)).right + 9 * scale
        action_label = render_text(action, 17 * scale, theme.SECONDARY_TEXT)
        x = draw_anchored(row, action_label, midleft=(x, y)).right + 26 * scale
    return row
