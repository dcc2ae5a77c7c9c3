"""Procedural sprites for plants and lamp glow. The seed is fixed, so all participants see the same."""

import functools

import numpy as np
import pygame
from numpy.typing import NDArray

from simbridge.rendering.rasterizer import MAX_ALPHA, MIPMAP_LEVEL_COUNT, SPRITE_SIZE_PX, Pixels

# Indices into `generate_sprite_sheets()`.
GLOW_SPRITE, BROADLEAF_SPRITES, CONIFER_SPRITES, BUSH_SPRITE = 0, (1, 2, 3), (4, 5), 6
_CANVAS_PX = 2 * SPRITE_SIZE_PX  # Supersampled.
_BARK = (66, 54, 44)

type _Image = NDArray[np.float64]  # Premultiplied BGRA, shape (_CANVAS_PX, _CANVAS_PX, 4).


@functools.cache
def generate_sprite_sheets() -> Pixels:
    """Return a mipmap sheet for each sprite, with shape (sprites, `SPRITE_SIZE_PX`, 2 * `SPRITE_SIZE_PX`)."""
    rng = np.random.default_rng(7)
    images = [
        _generate_glow(),
        *(_generate_broadleaf(rng, (0.5, 0.43), (0.33, 0.31)) for _ in BROADLEAF_SPRITES),
        *(_generate_conifer(rng) for _ in CONIFER_SPRITES),
        _generate_broadleaf(rng, (0.5, 0.72), (0.34, 0.2)),
    ]
    return np.stack([_build_mipmap_sheet(image) for image in images])


def _generate_glow() -> _Image:
    """Return a radial gradient with zero alpha, which blends additively."""
    radius = np.hypot(*np.mgrid[-1 : 1 : _CANVAS_PX * 1j, -1 : 1 : _CANVAS_PX * 1j])
    return np.multiply.outer(np.clip(1 - radius, 0, 1) ** 2.6, [255, 255, 255, 0])


def _generate_broadleaf(
    rng: np.random.Generator, centre: tuple[float, float], radii: tuple[float, float]
) -> _Image:
    """Return a tree whose crown is the ellipse at `centre` with `radii`, in fractions of the canvas."""
    canvas = pygame.Surface((_CANVAS_PX, _CANVAS_PX), pygame.SRCALPHA)
    trunk = np.array([(0.475, 1.0), (0.525, 1.0), (0.51, centre[1]), (0.49, centre[1])])
    pygame.draw.polygon(canvas, _BARK, (trunk * _CANVAS_PX).tolist())
    clusters = rng.normal(size=(46, 3))
    clusters *= rng.uniform(0.65, 1.0, (46, 1)) / np.linalg.norm(clusters, axis=1, keepdims=True)
    for cluster in clusters[clusters[:, 2].argsort(), :2]:
        leaves = np.clip(rng.normal(0, 0.5, (130, 2)), -1, 1)
        positions = (centre + cluster * radii + 0.085 * leaves) * _CANVAS_PX
        brightness = 0.48 - leaves @ (0.1, 0.26) - cluster @ (0.12, 0.24) + rng.normal(0, 0.07, len(leaves))
        for position, weight in zip(positions, np.clip(brightness, 0, 1), strict=True):
            colour = pygame.Color(22, 44, 26).lerp((138, 168, 72), weight)
            pygame.draw.circle(canvas, colour, position.tolist(), rng.uniform(2.5, 6))
    return _to_premultiplied(canvas)


def _generate_conifer(rng: np.random.Generator) -> _Image:
    canvas = pygame.Surface((_CANVAS_PX, _CANVAS_PX), pygame.SRCALPHA)
    pygame.draw.polygon(canvas, _BARK, (np.array([(0.47, 1), (0.53, 1), (0.5, 0.02)]) * _CANVAS_PX).tolist())
    for y in np.linspace(0.84, 0.03, 210):  # One branch at each height.
        direction = np.sin(rng.uniform(-1.5, 1.5))
        for radius in np.linspace(0, rng.uniform(0.7, 1), 16):
            start = np.array([0.5 + 0.52 * y * direction * radius, y + 0.1 * y**0.5 * radius]) * _CANVAS_PX
            brightness = 0.1 + 0.6 * radius - 0.25 * direction * radius - 0.15 * y + rng.normal(0, 0.08)
            end = start + np.array([rng.normal(10 * direction, 5), rng.uniform(4, 13)])
            colour = pygame.Color(14, 34, 26).lerp((84, 124, 72), np.clip(brightness, 0, 1))
            pygame.draw.line(canvas, colour, start.tolist(), end.tolist(), 6)
    return _to_premultiplied(canvas)


def _to_premultiplied(canvas: pygame.Surface) -> _Image:
    data = np.frombuffer(pygame.image.tobytes(canvas.premul_alpha(), "BGRA"), np.uint8)
    return data.reshape(_CANVAS_PX, _CANVAS_PX, 4) * np.array([1, 1, 1, MAX_ALPHA / 255])


def _build_mipmap_sheet(image: _Image) -> Pixels:
    sheet = np.zeros((SPRITE_SIZE_PX, 2 * SPRITE_SIZE_PX, 4), np.uint8)
    left = 0
    for _ in range(MIPMAP_LEVEL_COUNT):
        image = (image[::2, ::2] + image[1::2, ::2] + image[::2, 1::2] + image[1::2, 1::2]) / 4
        size = len(image)
        sheet[:size, left : left + size] = image.round()
        left += size
    return sheet.view(np.uint32)[..., 0]
