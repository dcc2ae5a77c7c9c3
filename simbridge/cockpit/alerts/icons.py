"""Vector icons, defined as polylines on a 100 x 100 grid and stroked with a round brush."""

import itertools
from collections.abc import Sequence

import numpy as np
import pygame
from pygame.typing import ColorLike

type Stroke = Sequence[Sequence[float]]
_SUPERSAMPLING = 4


def _create_arc(
    x: float, y: float, radius_x: float, radius_y: float, start_deg: float = 0, end_deg: float = 360
) -> Stroke:
    angles = np.radians(np.linspace(start_deg, end_deg, 32))
    return np.column_stack([x + radius_x * np.cos(angles), y + radius_y * np.sin(angles)]).tolist()


def _reflect_strokes(strokes: Sequence[Stroke]) -> list[Stroke]:
    return [[(100 - x, y) for x, y in stroke] for stroke in strokes]


def _make_symmetric(*strokes: Stroke) -> list[Stroke]:
    return [*strokes, *_reflect_strokes(strokes)]


_LANE_LEFT: list[Stroke] = [
    [(14, 90), (32, 10)],
    [(86, 90), (82, 72)],
    [(79, 58), (75, 42)],
    [(72, 28), (68, 10)],
    [(54, 88), (52, 66), (38, 48), (10, 34)],
    [(21, 25), (8, 33), (12, 48)],
]
_STROKES: dict[str, list[Stroke]] = {
    "collision": [
        [(50, 6), (50, 22)],
        *_make_symmetric(
            [(50, 38), (32, 38), (24, 58), (16, 62), (16, 82), (50, 82)],
            [(24, 58), (50, 58)],
            [(27, 70), (33, 70)],
            [(25, 84), (25, 92)],
            [(20, 14), (30, 26)],
        ),
    ],
    "wheel": [
        _create_arc(50, 50, 40, 40),
        _create_arc(50, 54, 9, 9),
        [(50, 64), (50, 90)],
        *_make_symmetric([(11, 46), (41, 51)]),
    ],
    "bell": [
        [(50, 76), (18, 76), (27, 62), *_create_arc(50, 42, 23, 25, 180, 360), (73, 62), (82, 76), (50, 76)],
        _create_arc(50, 82, 9, 9, 20, 160),
        *_make_symmetric(_create_arc(50, 44, 42, 44, 185, 230)),
    ],
    "eye": [
        _create_arc(50, 18, 50, 42, 28, 152),
        [(50, 61), (50, 78)],
        *_make_symmetric([(31, 58), (25, 73)], [(16, 50), (6, 62)]),
    ],
    "eye_forward": [
        _create_arc(50, 98, 52, 52, 214, 326),
        _create_arc(50, 40, 52, 52, 34, 146),
        _create_arc(50, 69, 10, 10),
        [(50, 34), (50, 8)],
        *_make_symmetric([(36, 21), (50, 7)]),
    ],
    "lane_left": _LANE_LEFT,
    "lane_right": _reflect_strokes(_LANE_LEFT),
    "sensor": [
        *(_create_arc(50, 80, radius, radius, 225, 315) for radius in (3, 22, 41, 60)),
        [(18, 88), (84, 10)],
    ],
    "cup": [
        [(18, 42), (68, 42), *_create_arc(43, 54, 25, 24, 0, 180), (18, 42)],
        _create_arc(70, 56, 14, 10, -90, 100),
        [(12, 90), (78, 90)],
        *([(x + 3 * np.sin(y / 3.2), y) for y in range(10, 31, 2)] for x in (30, 43, 56)),
    ],
    "bed": [
        [(8, 42), (8, 86)],
        [(8, 74), (92, 74)],
        [(42, 72), (42, 54), *_create_arc(80, 66, 12, 12, 270, 360), (92, 86)],
        _create_arc(25, 59, 6, 6),
        [(52, 16), (72, 16), (52, 38), (72, 38)],
    ],
    "arrow_left": [[(90, 50), (12, 50)], [(42, 20), (12, 50), (42, 80)]],
    "good": [[(18, 54), (40, 76), (84, 26)]],
    "bad": _make_symmetric([(24, 24), (76, 76)]),
    "note": [[(50, 16), (50, 60)], [(50, 83), (50, 84)]],
}
_STROKES["arrow_right"] = _reflect_strokes(_STROKES["arrow_left"])


def render_icon(name: str, size_px: float, colour: ColorLike, stroke_width: float = 6.0) -> pygame.Surface:
    """Return the icon `name` in `colour`, `size_px` square. `stroke_width` is in grid units."""
    canvas = pygame.Surface((100 * _SUPERSAMPLING, 100 * _SUPERSAMPLING), pygame.SRCALPHA)
    canvas.fill((*pygame.Color(colour)[:3], 0))
    for stroke in _STROKES[name]:
        for start, end in itertools.pairwise(np.array(stroke) * _SUPERSAMPLING):
            point_count = 2 + int(np.hypot(*(end - start)) / _SUPERSAMPLING)
            for point in np.linspace(start, end, point_count).tolist():
                pygame.draw.circle(canvas, colour, point, stroke_width * _SUPERSAMPLING / 2)
    return pygame.transform.smoothscale(canvas, (round(size_px), round(size_px)))
