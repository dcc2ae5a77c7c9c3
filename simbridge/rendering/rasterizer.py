"""Anti-aliased rasterization of polygons and sprites at sub-pixel positions.

pygame snaps both to whole pixels. A car 100 m ahead is 18 pixels wide, so its optical expansion, from which
drivers judge closing speed, would be quantized, and every edge would alias.

A pixel is 0xAARRGGBB. For arithmetic it is unpacked into four 16-bit lanes of one integer, so one
multiplication scales all channels. Alpha has seven bits, so that the top lane cannot overflow.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Array, Length, Record

MAX_VERTEX_COUNT = 12
SPRITE_SIZE_PX = 256  # Each mipmap level lies to the right of the previous one, at half its size.
MIPMAP_LEVEL_COUNT = 7
MAX_ALPHA = 127
_LANE_MASK = 0x00FF00FF00FF00FF
_CARRY_MASK = 0x0100010001000100
_EDGE_OVERLAP_PX = 0.15  # Prevents the background from showing through the seam between adjacent faces.

type Pixels = NDArray[np.uint32]  # Shape (rows, columns), or one row.
type Rgb = tuple[float, float, float]


class ScreenVertex(Record):
    """A polygon vertex, and the line equation of the edge that starts at it.

    The distance of a point inside that edge is `normal_x * x + normal_y * y + offset_px`.
    """

    x_px: float
    y_px: float
    normal_x: float
    normal_y: float
    offset_px: float


class Polygon(Record):
    """A convex polygon in screen coordinates."""

    vertices: Annotated[Array[ScreenVertex], Length(MAX_VERTEX_COUNT + 1)]  # Clipping can add one.
    vertex_count: int


class SpriteStyle(NamedTuple):
    """The lighting and blending of one sprite."""

    tint: Rgb  # A factor for each colour channel, from 0 to 1.
    haze_lanes: int  # The colour that is added in proportion to the sprite's alpha.
    opacity: float


@jit_inline
def unpack_pixel(pixel: int) -> int:
    """Convert `pixel` from 0xAARRGGBB to lanes."""
    return ((pixel & 0x7F00FF00) << 24) | (pixel & 0x00FF00FF)


@jit_inline
def pack_pixel(lanes: int) -> int:
    """Convert `lanes` to an opaque 0xAARRGGBB pixel."""
    return 0xFF000000 | (lanes >> 24) & 0xFF00 | lanes & 0x00FF00FF


@jit_inline
def blend_lanes(lanes: int, other: int, weight_256: int) -> int:
    """Interpolate linearly from `lanes` (`weight_256` = 0) to `other` (256)."""
    return ((lanes * (256 - weight_256) + other * weight_256) >> 8) & _LANE_MASK


@jit_inline
def _add_saturating(lanes: int, other: int) -> int:
    carries = (lanes + other) & _CARRY_MASK
    return (lanes + other) | (carries - (carries >> 8))


@jit_inline
def to_lanes(colour: Rgb) -> int:
    """Convert `colour` to lanes, clamping each channel at 255."""
    return int(min(colour[1], 255.0)) << 32 | int(min(colour[0], 255.0)) << 16 | int(min(colour[2], 255.0))


@jit_inline
def fill_polygon(pixels: Pixels, polygon: Polygon, top_lanes: int, bottom_lanes: int, opacity: float) -> None:
    """Blend `polygon` into `pixels` at `opacity`, with a gradient from `top_lanes` to `bottom_lanes`."""
    left, right, top, bottom = _compute_edges(polygon)
    left, right = max(left - 0.5, 0.0), min(right + 1.5, pixels.shape[1])
    if left >= right:
        return
    for row in range(int(max(top - 0.5, 0.0)), int(min(bottom + 1.5, pixels.shape[0]))):
        y_px = row + 0.5
        gradient_256 = int(256 * min(max((y_px - top) / (bottom - top + 1e-6), 0.0), 1.0))
        colour = blend_lanes(top_lanes, bottom_lanes, gradient_256)
        start, stop = _find_span(polygon, y_px, -0.5, left, right)
        solid_start, solid_stop = _find_span(polygon, y_px, 0.5, left, right)
        scanline = pixels[row]
        if opacity < 1.0 or solid_start >= solid_stop:
            solid_start = solid_stop = stop
        scanline[solid_start:solid_stop] = pack_pixel(colour)
        for blend_start, blend_stop in ((start, solid_start), (solid_stop, stop)):
            for column in range(blend_start, blend_stop):
                weight_256 = int(256 * opacity * _compute_coverage(polygon, column + 0.5, y_px))
                scanline[column] = pack_pixel(blend_lanes(unpack_pixel(scanline[column]), colour, weight_256))


@jit_inline
def _compute_edges(polygon: Polygon) -> tuple[float, float, float, float]:
    """Set each vertex's edge equation, and return the bounding box (left, right, top, bottom)."""
    left, right, top, bottom, signed_area = math.inf, -math.inf, math.inf, -math.inf, 0.0
    for index in range(polygon.vertex_count):
        start, end = polygon.vertices[index], polygon.vertices[(index + 1) % polygon.vertex_count]
        signed_area += start.x_px * end.y_px - end.x_px * start.y_px
        left, right = min(left, start.x_px), max(right, start.x_px)
        top, bottom = min(top, start.y_px), max(bottom, start.y_px)
    for index in range(polygon.vertex_count):
        start, end = polygon.vertices[index], polygon.vertices[(index + 1) % polygon.vertex_count]
        dx_px, dy_px = end.x_px - start.x_px, end.y_px - start.y_px
        scale = math.copysign(1.0, signed_area) / (math.sqrt(dx_px * dx_px + dy_px * dy_px) + 1e-12)
        start.normal_x, start.normal_y = -dy_px * scale, dx_px * scale
        start.offset_px = _EDGE_OVERLAP_PX - start.normal_x * start.x_px - start.normal_y * start.y_px
    return left, right, top, bottom


@jit_inline
def _find_span(polygon: Polygon, y_px: float, inset_px: float, left: float, right: float) -> tuple[int, int]:
    """Return the column range at `y_px` whose pixel centres lie at least `inset_px` inside every edge."""
    for index in range(polygon.vertex_count):
        edge = polygon.vertices[index]
        residual_px = inset_px - edge.normal_y * y_px - edge.offset_px
        if edge.normal_x > 1e-9:
            left = max(left, residual_px / edge.normal_x + 0.5)
        elif edge.normal_x < -1e-9:
            right = min(right, residual_px / edge.normal_x + 0.5)
        elif residual_px > 0:
            return 0, 0
    return (int(left), int(right)) if left < right else (0, 0)


@jit_inline
def _compute_coverage(polygon: Polygon, x_px: float, y_px: float) -> float:
    """Return the covered fraction of a pixel. Every edge subtracts, so a sub-pixel post fades."""
    coverage = 1.0
    for index in range(polygon.vertex_count):
        edge = polygon.vertices[index]
        coverage -= max(0.5 - edge.normal_x * x_px - edge.normal_y * y_px - edge.offset_px, 0.0)
    return max(coverage, 0.0)


@jit_inline
def draw_sprite(
    pixels: Pixels, sprite: Pixels, box_px: tuple[float, float, float, float], style: SpriteStyle
) -> None:
    """Blend a sprite into `pixels` with bilinear filtering.

    Args:
        pixels: The frame buffer.
        sprite: A mipmap sheet with premultiplied alpha.
        box_px: The destination rectangle: left, top, width, height.
        style: The tint, haze and opacity.
    """
    tint, haze_lanes, opacity = style
    left, top, width, height = box_px
    mipmap_px, mipmap_offset_px = SPRITE_SIZE_PX, 0
    while mipmap_px > 1.5 * width and mipmap_px > SPRITE_SIZE_PX >> (MIPMAP_LEVEL_COUNT - 1):
        mipmap_px, mipmap_offset_px = mipmap_px // 2, mipmap_offset_px + mipmap_px
    red_256 = int(256 * opacity * tint[0])
    green_256 = int(256 * opacity * tint[1])
    blue_256 = int(256 * opacity * tint[2])
    alpha_scale = int(65536 * opacity / MAX_ALPHA) + 1
    start, stop = int(max(left + 0.5, 0.0)), int(min(left + width + 0.5, pixels.shape[1]))
    # Texture coordinates are in fixed point: the suffix is the scale.
    u_step_65536 = int(65536 * (mipmap_px - 1.01) / width)
    u_start_65536 = max(int((start + 0.5 - left) * u_step_65536), 0) + (mipmap_offset_px << 16)
    for row in range(int(max(top + 0.5, 0.0)), int(min(top + height + 0.5, pixels.shape[0]))):
        v_256 = max(int(256 * (row + 0.5 - top) * (mipmap_px - 1.01) / height), 0)
        upper_row, lower_row, scanline = sprite[v_256 >> 8], sprite[(v_256 >> 8) + 1], pixels[row]
        for column in range(start, stop):
            u_256 = (u_start_65536 + (column - start) * u_step_65536) >> 8
            u = max(u_256 >> 8, 0)
            if upper_row[u] | upper_row[u + 1] | lower_row[u] | lower_row[u + 1] == 0:
                continue
            upper = blend_lanes(unpack_pixel(upper_row[u]), unpack_pixel(upper_row[u + 1]), u_256 & 255)
            lower = blend_lanes(unpack_pixel(lower_row[u]), unpack_pixel(lower_row[u + 1]), u_256 & 255)
            texel = blend_lanes(upper, lower, v_256 & 255)
            tinted = (
                (texel & 0xFF << 32) * green_256 + (texel & 0xFF << 16) * red_256 + (texel & 0xFF) * blue_256
            )
            alpha_256 = ((texel >> 48) * alpha_scale) >> 8
            background = blend_lanes(unpack_pixel(scanline[column]), haze_lanes, alpha_256)
            scanline[column] = pack_pixel(_add_saturating(background, (tinted >> 8) & _LANE_MASK))
