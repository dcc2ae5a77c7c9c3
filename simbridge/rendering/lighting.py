"""The camera model and the lighting model: ambient light, sun, headlights and haze."""

import math
from typing import Annotated, NamedTuple

from simbridge.jit.compiler import jit_inline
from simbridge.jit.records import Array, Length, Record
from simbridge.rendering.rasterizer import Pixels, Rgb

Vector3 = Annotated[Array[float], Length(3)]


class Camera(Record):
    """A level pinhole camera over flat ground."""

    x_m: float
    y_m: float
    s_m: float
    height_m: float
    heading_rad: float
    focal_px: float
    centre_px: float
    horizon_px: float
    handedness: float  # 1, or -1 for a mirror.
    headlight_intensity: float  # 0 is off. The beam points along the camera's axis.
    beam_left_m: float  # A low beam is offset away from the driver's side and from oncoming traffic.
    motion_blur_m: float  # The distance travelled during one exposure.


class Light(Record):
    """The scene's illumination. An RGB intensity of 1 renders a surface colour unchanged."""

    ambient: Vector3
    sun: Vector3
    sun_direction: Vector3  # Unit vector towards the sun: east, north, up.
    haze: Vector3  # RGB from 0 to 255.
    haze_distance_m: float  # Haze replaces 63 % of a colour over this distance.


class RenderTarget(NamedTuple):
    """A frame buffer, and the camera and the light with which it is rendered."""

    pixels: Pixels
    camera: Camera
    light: Light


@jit_inline
def compute_transmittance(light: Light, distance_m: float) -> float:
    """Return the fraction of a colour that remains after `distance_m` of `light`'s haze."""
    return math.exp(-distance_m / light.haze_distance_m)


@jit_inline
def compute_beam_intensity(camera: Camera, ahead_m: float, left_m: float) -> float:
    """Return the low beam's intensity at (`ahead_m`, `left_m`) in the frame of `camera`."""
    if camera.headlight_intensity == 0.0 or ahead_m <= 0.0:
        return 0.0
    lateral = (left_m - camera.beam_left_m) / (2.6 + 0.13 * ahead_m)
    longitudinal = ahead_m / 60.0
    falloff = (1.0 + lateral * lateral) ** 2 * (1.0 + longitudinal * longitudinal)
    return camera.headlight_intensity * ahead_m / (ahead_m + 5.0) / falloff


@jit_inline
def compute_irradiance(light: Light, sun_fraction: float, beam_intensity: float) -> Rgb:
    """Return the sum of `light`'s ambient term, `sun_fraction` of its sun, and `beam_intensity`."""
    return (
        light.ambient[0] + sun_fraction * light.sun[0] + beam_intensity,
        light.ambient[1] + sun_fraction * light.sun[1] + beam_intensity * 0.96,
        light.ambient[2] + sun_fraction * light.sun[2] + beam_intensity * 0.84,
    )


@jit_inline
def compute_shaded_colour(light: Light, colour: Rgb, irradiance: Rgb, transmittance: float) -> Rgb:
    """Return `colour` lit by `irradiance`, blended with `light`'s haze by `1 - transmittance`."""
    return (
        colour[0] * irradiance[0] * transmittance + light.haze[0] * (1.0 - transmittance),
        colour[1] * irradiance[1] * transmittance + light.haze[1] * (1.0 - transmittance),
        colour[2] * irradiance[2] * transmittance + light.haze[2] * (1.0 - transmittance),
    )
