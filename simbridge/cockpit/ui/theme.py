"""Colours, text and panels. Layouts are specified for `REFERENCE_SIZE`, and multiplied by a `scale`."""

import functools

import pygame
from pygame.typing import ColorLike, Point

REFERENCE_SIZE = (1280, 720)
BACKGROUND, PANEL, CONTROL, BORDER = (15, 18, 24), (25, 30, 39), (41, 48, 61), (62, 71, 88)
TEXT, SECONDARY_TEXT = (238, 241, 246), (152, 162, 178)
BLUE, GREEN, AMBER, RED = (98, 170, 255), (82, 204, 134), (255, 186, 48), (232, 52, 46)
_FONT_FAMILIES = "inter,segoeui,helveticaneue,roboto,liberationsans,arial"
_SUPERSAMPLING = 3


def compute_scale(size: Point) -> float:
    """Return the largest factor by which `REFERENCE_SIZE` fits into `size`."""
    return min(size[0] / REFERENCE_SIZE[0], size[1] / REFERENCE_SIZE[1])


@functools.lru_cache(maxsize=64)
def _load_font(size_px: int, bold: bool) -> pygame.font.Font:
    pygame.font.init()
    return pygame.font.SysFont(_FONT_FAMILIES, size_px, bold)


@functools.lru_cache(maxsize=512)
def render_text(
    text: str,
    size_px: float,
    colour: ColorLike = TEXT,
    *,
    bold: bool = False,
    wrap_px: float = 0,
    centred: bool = False,
) -> pygame.Surface:
    """Return `text` as a cached surface, which must not be modified. A `wrap_px` of 0 disables wrapping."""
    font = _load_font(max(round(size_px), 6), bold)
    font.align = pygame.FONT_CENTER if centred else pygame.FONT_LEFT
    return font.render(text, True, colour, wraplength=int(wrap_px))


def draw_anchored(surface: pygame.Surface, image: pygame.Surface, **anchor: Point) -> pygame.Rect:
    """Blit `image` onto `surface` at `anchor`, such as `center=(x, y)`, and return its rectangle."""
    rect = image.get_rect(**anchor)
    surface.blit(image, rect)
    return rect


def render_panel(
    size: Point, radius_px: float, colour: ColorLike, border_colour: ColorLike | None = None
) -> pygame.Surface:
    """Return a rectangle of `size` with anti-aliased corners of `radius_px`, and an optional border."""
    canvas = pygame.Surface(pygame.Vector2(size) * _SUPERSAMPLING, pygame.SRCALPHA)
    canvas.fill((*pygame.Color(border_colour or colour)[:3], 0))
    radius = round(radius_px * _SUPERSAMPLING)
    pygame.draw.rect(canvas, colour, canvas.get_rect(), border_radius=radius)
    if border_colour:
        pygame.draw.rect(canvas, border_colour, canvas.get_rect(), 2 * _SUPERSAMPLING, radius)
    return pygame.transform.smoothscale(canvas, size)
