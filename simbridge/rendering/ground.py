"""Scanline rendering of the sky and the ground.

Every `SPAN_PX` pixels, a sample is projected into road coordinates, and the pixels between samples are
interpolated. A marking is box-filtered over its pixel's footprint, so distant lines fade instead of aliasing.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simbridge.jit.compiler import jit_inline, jit_kernel
from simbridge.jit.records import Array, Record, create_records
from simbridge.rendering.lighting import (
    Camera,
    Light,
    RenderTarget,
    compute_beam_intensity,
    compute_irradiance,
    compute_transmittance,
)
from simbridge.rendering.rasterizer import Pixels, Rgb, blend_lanes, pack_pixel, unpack_pixel
from simbridge.world.road.corridor import Route, Station, find_station, project_point

SPAN_PX = 32
NOISE_SIZE_PX = 256
# The opposite carriageway is scenery only: it carries no traffic.
MEDIAN_WIDTH_M, OPPOSITE_CARRIAGEWAY_WIDTH_M = 4.0, 9.0
# The row buffer has a plane for each of red, green and blue, and then these two.
_BRIGHTNESS_PLANE, _BEAM_PLANE = 3, 4
_PLANE_COUNT = 5
_DASH_LENGTH_M, _DASH_PERIOD_M = 4.0, 12.0
_MAX_DISTANCE_M = 1400.0
_GRASS_COLOUR, _STRAW_COLOUR = (84.0, 118.0, 56.0), (150.0, 150.0, 82.0)

type FloatImage = NDArray[np.float32]  # Two axes.


class GroundSample(Record):
    """The ground point under one end of a span."""

    s_m: float
    d_m: float
    row_step_s_m: float  # The absolute change from the row below.
    row_step_d_m: float
    beam_intensity: float
    variation: float  # Low-frequency surface noise with zero mean.


class Road(NamedTuple):
    """The geometry of a `Corridor`."""

    stations: Array[Station]
    route: Route


class GroundScratch(NamedTuple):
    """The working memory of `render_ground`, which cannot allocate."""

    samples: Array[GroundSample]  # One for each span boundary.
    row_buffer: FloatImage  # Shape (planes, columns).


class _Span(NamedTuple):
    """The `SPAN_PX` pixels of `row_buffer` from `column`, between the samples `start` and `end`."""

    row_buffer: FloatImage
    column: int
    start: GroundSample
    end: GroundSample
    step_m: float  # The change in d from one pixel to the next.
    footprint_m: float  # The extent of one pixel in d.


class _Surface(NamedTuple):
    colour: Rgb
    feather_m: float  # The width over which a strip's edges fade.


_GRAVEL = _Surface((142.0, 136.0, 116.0), 0.4)
_SHOULDER = _Surface((108.0, 108.0, 110.0), 0.0)
_ASPHALT = _Surface((94.0, 95.0, 100.0), 0.0)
_WHEEL_TRACK = _Surface((76.0, 77.0, 83.0), 0.55)
_MARKING = _Surface((240.0, 240.0, 232.0), 0.0)


def create_ground_scratch(width_px: int) -> GroundScratch:
    """Allocate the working memory for a frame buffer of `width_px`."""
    span_count = math.ceil(width_px / SPAN_PX)
    row_buffer = np.zeros((_PLANE_COUNT, span_count * SPAN_PX), np.float32)
    return GroundScratch(create_records(GroundSample, span_count + 1), row_buffer)


@jit_kernel("the sky renderer")
def render_sky(pixels: Pixels, panorama: Pixels, camera: Camera) -> None:
    """Copy the part of `panorama` that `camera` faces into the top rows of `pixels`.

    `panorama` covers 360 degrees, and then wraps around for the width of `pixels` plus one column.
    """
    circumference_px = panorama.shape[1] - pixels.shape[1] - 1
    shift_px = (-camera.handedness * camera.heading_rad / math.tau * circumference_px) % circumference_px
    start, weight_256 = min(int(shift_px), circumference_px - 1), int(256 * (shift_px % 1.0))
    for row in range(panorama.shape[0]):
        scanline, source = pixels[row], panorama[row, start:]
        for column in range(len(scanline)):
            left, right = unpack_pixel(source[column]), unpack_pixel(source[column + 1])
            scanline[column] = pack_pixel(blend_lanes(left, right, weight_256))


@jit_kernel("the ground renderer")
def render_ground(target: RenderTarget, road: Road, noise: FloatImage, scratch: GroundScratch) -> None:
    """Render `road` and the grass into the rows of `target` below the horizon.

    `noise` is white noise from -1 to 1, `NOISE_SIZE_PX` square.
    """
    pixels, camera, light = target
    stations, route = road
    samples, row_buffer = scratch
    for sample in samples:
        sample.s_m = camera.s_m
    for row in range(pixels.shape[0], int(camera.horizon_px) - 1, -1):
        ahead_m = min(camera.focal_px * camera.height_m / (row + 0.5 - camera.horizon_px), _MAX_DISTANCE_M)
        _update_samples(samples, camera, road, noise, ahead_m)
        if row == pixels.shape[0]:  # This off-screen row only initializes the bottom row's footprint.
            continue
        for index in range(len(samples) - 1):
            start, end = samples[index], samples[index + 1]
            step_m = (end.d_m - start.d_m) / SPAN_PX
            footprint_m = max(math.sqrt(step_m * step_m + start.row_step_d_m * start.row_step_d_m), 0.004)
            span = _Span(row_buffer, index * SPAN_PX, start, end, step_m, footprint_m)
            _fill_colour_planes(span, stations[find_station(route, start.s_m)[0]], camera.motion_blur_m)
            _fill_light_planes(span, noise)
        _apply_lighting(pixels[row], row_buffer, light, compute_transmittance(light, ahead_m))


@jit_inline
def _update_samples(
    samples: Array[GroundSample], camera: Camera, road: Road, noise: FloatImage, ahead_m: float
) -> None:
    """Move `samples` to the row that lies `ahead_m` in front of `camera`."""
    cos, sin = math.cos(camera.heading_rad), math.sin(camera.heading_rad)
    for index in range(len(samples)):
        sample = samples[index]
        left_m = camera.handedness * (camera.centre_px - index * SPAN_PX - 0.5) * ahead_m / camera.focal_px
        x_m, y_m = camera.x_m + ahead_m * cos - left_m * sin, camera.y_m + ahead_m * sin + left_m * cos
        s_m, d_m, _ = project_point(road.stations, road.route, x_m, y_m, sample.s_m)
        sample.row_step_s_m, sample.row_step_d_m = abs(s_m - sample.s_m), abs(d_m - sample.d_m)
        sample.s_m, sample.d_m = s_m, d_m
        sample.beam_intensity = compute_beam_intensity(camera, ahead_m, left_m)
        coarse = _sample_noise(noise, x_m / 45.0, y_m / 45.0) / (1.0 + sample.row_step_s_m / 90.0)
        fine = _sample_noise(noise, s_m / 6.0, d_m / 2.2) / (1.0 + ahead_m / 60.0)
        sample.variation = coarse + 0.7 * fine


@jit_inline
def _sample_noise(noise: FloatImage, u: float, v: float) -> float:
    """Interpolate the tiled `noise` bilinearly at row `u` and column `v`."""
    row, column, mask = math.floor(u), math.floor(v), NOISE_SIZE_PX - 1
    upper_row, lower_row = noise[row & mask], noise[(row + 1) & mask]
    u_weight, v_weight = u - row, v - column
    upper = upper_row[column & mask] * (1.0 - v_weight) + upper_row[(column + 1) & mask] * v_weight
    lower = lower_row[column & mask] * (1.0 - v_weight) + lower_row[(column + 1) & mask] * v_weight
    return upper * (1.0 - u_weight) + lower * u_weight


@jit_inline
def _fill_colour_planes(span: _Span, station: Station, motion_blur_m: float) -> None:
    """Fill the RGB planes of `span` with grass, then blend each road layer over it."""
    row_buffer, column, start, end, _, footprint_m = span
    for channel in range(3):
        amplitude = 0.5 * (_STRAW_COLOUR[channel] - _GRASS_COLOUR[channel])
        intercept = np.float32(_GRASS_COLOUR[channel] + amplitude * (0.7 + start.variation))
        slope = np.float32(amplitude * (end.variation - start.variation) / SPAN_PX)
        values = row_buffer[channel, column:]
        for pixel in range(SPAN_PX):
            values[pixel] = intercept + slope * np.float32(pixel)
    right_m, left_m = float(station.paved_right_m), float(station.paved_left_m)
    # Offsets multiplied by `side` increase towards the opposite carriageway.
    side = float(station.passing_side)
    kerb_m = min(side * right_m, side * left_m)
    opposite_m, opposite_width_m = (
        max(side * right_m, side * left_m) + MEDIAN_WIDTH_M,
        OPPOSITE_CARRIAGEWAY_WIDTH_M,
    )
    min_offset_m = min(side * start.d_m, side * end.d_m) - footprint_m
    max_offset_m = max(side * start.d_m, side * end.d_m) + footprint_m
    if min_offset_m > opposite_m + opposite_width_m or max_offset_m < kerb_m - 1.0:
        return
    dash_coverage = _compute_dash_coverage(start.s_m, start.row_step_s_m + motion_blur_m)
    if station.lane_count > 1 and max_offset_m > opposite_m:
        _blend_strip(span, side * (opposite_m + 0.5 * opposite_width_m), opposite_width_m, _ASPHALT, 1.0)
        for line_m, coverage in (
            (0.6, 1.0),
            (0.5 * opposite_width_m, dash_coverage),
            (opposite_width_m - 0.6, 1.0),
        ):
            _blend_strip(span, side * (opposite_m + line_m), 0.2, _MARKING, 0.8 * coverage)
    _blend_strip(span, 0.5 * (right_m + left_m), left_m - right_m + 1.0, _GRAVEL, 1.0)
    _blend_strip(span, 0.5 * (right_m + left_m), left_m - right_m, _SHOULDER, 1.0)
    right_m, left_m = float(station.edges_m[0]), float(station.edges_m[len(station.edges_m) - 1])
    _blend_strip(span, 0.5 * (right_m + left_m), left_m - right_m + 0.7, _ASPHALT, 1.0)
    for lane_index in range(station.first_lane_index, station.first_lane_index + station.lane_count):
        centre_m = 0.5 * (station.edges_m[lane_index] + station.edges_m[lane_index + 1])
        for wheel_offset_m in (-0.85, 0.85):
            _blend_strip(span, centre_m + wheel_offset_m, 0.6, _WHEEL_TRACK, 0.5)
        if lane_index > station.first_lane_index:
            _blend_strip(span, float(station.edges_m[lane_index]), 0.15, _MARKING, dash_coverage)
    for edge_m in (right_m, left_m):
        _blend_strip(span, edge_m, 0.22, _MARKING, 1.0)


@jit_inline
def _compute_dash_coverage(s_m: float, length_m: float) -> float:
    """Return the painted fraction of a dashed line over `length_m`, centred on `s_m`."""
    half_m = 0.5 * length_m + 1e-3
    return (_integrate_dashes_m(s_m + half_m) - _integrate_dashes_m(s_m - half_m)) / (2.0 * half_m)


@jit_inline
def _integrate_dashes_m(s_m: float) -> float:
    """Return the painted length of a dashed line from 0 to `s_m`."""
    dash_count = math.floor(s_m / _DASH_PERIOD_M)
    return dash_count * _DASH_LENGTH_M + min(s_m - dash_count * _DASH_PERIOD_M, _DASH_LENGTH_M)


@jit_inline
def _blend_strip(span: _Span, centre_m: float, width_m: float, surface: _Surface, opacity: float) -> None:
    """Blend a strip of `surface` that runs along the road into `span`."""
    d_m, step_m, blur_m = span.start.d_m, span.step_m, span.footprint_m + surface.feather_m
    extent_m = 0.5 * (width_m + blur_m)
    if abs(d_m + 0.5 * SPAN_PX * step_m - centre_m) < extent_m + 0.5 * SPAN_PX * abs(step_m):
        # In units of `blur_m`.
        offset, step = np.float32((d_m - centre_m) / blur_m), np.float32(step_m / blur_m)
        extent, max_coverage = np.float32(extent_m / blur_m), np.float32(min(width_m / blur_m, 1.0))
        for channel in range(3):
            values, colour = span.row_buffer[channel, span.column :], np.float32(surface.colour[channel])
            for pixel in range(SPAN_PX):
                inset = extent - abs(offset + step * np.float32(pixel))
                coverage = min(max(inset, np.float32(0.0)), max_coverage)
                values[pixel] += (colour - values[pixel]) * coverage * np.float32(opacity)


@jit_inline
def _fill_light_planes(span: _Span, noise: FloatImage) -> None:
    """Fill the brightness and beam planes of `span`.

    The brightness holds the surface texture, whose optical flow is the driver's cue to speed.
    """
    row_buffer, column, start, end, step_m, _ = span
    texel_width_m, mask = 0.016, NOISE_SIZE_PX - 1
    step = step_m / texel_width_m
    contrast = np.float32(0.07 / (1.0 + step * step))
    u = start.s_m / 1.1  # Texels shorter than one frame's displacement would alias in time.
    near_row, far_row = noise[math.floor(u) & mask], noise[math.floor(u + 1) & mask]
    u_weight = np.float32(u % 1.0)
    start_256, step_256 = int(256 * start.d_m / texel_width_m), int(256 * step)
    brightness = np.float32(1 + 0.04 * start.variation)
    brightness_slope = np.float32(0.04 * (end.variation - start.variation) / SPAN_PX)
    beam = np.float32(start.beam_intensity)
    beam_slope = np.float32((end.beam_intensity - start.beam_intensity) / SPAN_PX)
    brightness_plane, beam_plane = row_buffer[_BRIGHTNESS_PLANE, column:], row_buffer[_BEAM_PLANE, column:]
    for pixel in range(SPAN_PX):
        v = ((start_256 + pixel * step_256) >> 8) & mask
        texel = near_row[v] + (far_row[v] - near_row[v]) * u_weight
        brightness_plane[pixel] = brightness + brightness_slope * np.float32(pixel) + contrast * texel
        beam_plane[pixel] = beam + beam_slope * np.float32(pixel)


@jit_inline
def _apply_lighting(scanline: Pixels, row_buffer: FloatImage, light: Light, transmittance: float) -> None:
    """Combine the planes of `row_buffer` with `light` into the pixels of `scanline`."""
    without_beam = compute_irradiance(light, light.sun_direction[2], 0.0)
    with_beam = compute_irradiance(light, light.sun_direction[2], 1.0)
    scanline[:] = 0xFF000000
    for channel in range(3):
        base_gain = np.float32(without_beam[channel] * transmittance)
        beam_gain = np.float32((with_beam[channel] - without_beam[channel]) * transmittance)
        haze, shift = np.float32(light.haze[channel] * (1.0 - transmittance)), np.int32(16 - 8 * channel)
        colour, brightness, beam = row_buffer[channel], row_buffer[_BRIGHTNESS_PLANE], row_buffer[_BEAM_PLANE]
        for column in range(len(scanline)):
            value = colour[column] * brightness[column] * (base_gain + beam_gain * beam[column]) + haze
            scanline[column] |= np.int32(min(value, np.float32(255.0))) << shift
