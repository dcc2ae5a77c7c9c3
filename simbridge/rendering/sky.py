"""Lighting presets for the time of day and the weather, and the procedural sky panorama."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pygame
from numpy.typing import NDArray

from simbridge.jit.records import create_record, set_fields
from simbridge.rendering.lighting import Light
from simbridge.rendering.rasterizer import Pixels, Rgb

_WIDTH_PX, _HEIGHT_PX = 4096, 256
_MAX_SLOPE = 0.42  # The tangent of the elevation of the panorama's top row.
_HILL_HEIGHT_PX = 60


@dataclass(frozen=True)
class SkyLighting:
    """Sky colours (0 to 255) and light intensities. `Light` documents the fields that it shares."""

    zenith: Rgb
    haze: Rgb
    cloud: Rgb
    ambient: Rgb
    sun: Rgb
    haze_distance_m: float
    cloud_cover: float = 0.42
    headlight_intensity: float = 0.0
    star_count: int = 0

    def create_light(self) -> Light:
        """Return the record that the compiled renderers read."""
        light = create_record(Light)
        set_fields(light, ambient=self.ambient, sun=self.sun, sun_direction=(-0.45, 0.5, 0.74))
        set_fields(light, haze=self.haze, haze_distance_m=self.haze_distance_m)
        return light


_DAY = SkyLighting(
    zenith=(66, 128, 208),
    haze=(198, 216, 232),
    cloud=(252, 252, 253),
    ambient=(0.56, 0.59, 0.66),
    sun=(0.58, 0.54, 0.44),
    haze_distance_m=2200,
)
_DUSK = SkyLighting(
    zenith=(44, 58, 112),
    haze=(226, 158, 118),
    cloud=(214, 134, 128),
    ambient=(0.3, 0.3, 0.39),
    sun=(0.3, 0.19, 0.1),
    haze_distance_m=3600,
    cloud_cover=0.4,
    headlight_intensity=0.5,
)
_NIGHT = SkyLighting(
    zenith=(4, 7, 20),
    haze=(24, 33, 56),
    cloud=(28, 35, 54),
    ambient=(0.11, 0.13, 0.2),
    sun=(0.04, 0.05, 0.07),
    haze_distance_m=1500,
    cloud_cover=0.3,
    headlight_intensity=1.4,
    star_count=1400,
)
_HAZE_DISTANCE_M_BY_WEATHER = {"cloudy": 1500.0, "rain": 450.0, "fog": 90.0}


def select_sky_lighting(time_of_day_h: float, weather: str) -> SkyLighting:
    """Return the lighting at `time_of_day_h` in `weather` ("clear", "cloudy", "rain" or "fog")."""
    from_noon_h = abs(time_of_day_h - 12)
    lighting = _DAY if from_noon_h < 5.5 else _DUSK if from_noon_h < 7 else _NIGHT
    if weather == "clear":
        return lighting
    grey = _blend_to_grey(lighting.haze, 0.94)
    return replace(
        lighting,
        zenith=_blend_to_grey(lighting.haze, 0.66),
        haze=grey,
        cloud=grey,
        sun=_blend_to_grey(lighting.sun, 0.6),
        haze_distance_m=_HAZE_DISTANCE_M_BY_WEATHER[weather],
        cloud_cover=0.6,
        star_count=0,
    )


def _blend_to_grey(colour: Rgb, brightness: float) -> Rgb:
    red, green, blue = (brightness * (0.8 * sum(colour) / 3 + 0.2 * channel) for channel in colour)
    return red, green, blue


def generate_panorama(lighting: SkyLighting) -> pygame.Surface:
    """Return a 360-degree image of the sky, clouds and hills under `lighting`, from a fixed seed."""
    rng = np.random.default_rng(3)
    slope = np.linspace(_MAX_SLOPE, 0, _HEIGHT_PX, dtype=np.float32)[:, None]
    image = np.empty((_HEIGHT_PX, _WIDTH_PX, 3), np.float32)
    image[:] = lighting.zenith
    _blend_colour(image, lighting.haze, np.exp(-slope / 0.13))
    star_rows = rng.integers(0, _HEIGHT_PX - 30, lighting.star_count)
    star_columns = rng.integers(0, _WIDTH_PX, lighting.star_count)
    image[star_rows, star_columns] += 150 * rng.random((lighting.star_count, 1)) ** 3
    cloud_layer = _generate_fractal_noise(rng, (_HEIGHT_PX, _WIDTH_PX), 1.55, 1 / 170)
    # Perspective compresses a flat cloud layer towards the horizon.
    clouds = cloud_layer[(np.log(slope[:, 0] + 0.05) * 300).astype(int) % _HEIGHT_PX]
    density = np.clip(0.5 * clouds + 4 * (lighting.cloud_cover - 0.5), 0, 1)
    _blend_colour(image, lighting.cloud, density * (2 - density) * 0.9 * np.clip(slope / 0.08, 0, 1))
    hill_colour = np.multiply((58, 88, 58), np.add(lighting.ambient, np.multiply(lighting.sun, 0.6)))
    for distance_m, mean_slope, slope_sd, exponent in (
        (3600, 0.034, 0.014, 1.5),
        (2200, 0.017, 0.008, 1.35),
        (1300, 0.007, 0.0017, 0.75),
    ):
        ridge_slope = mean_slope + slope_sd * _generate_fractal_noise(rng, (1, _WIDTH_PX), exponent, 1 / 500)
        transmittance = math.exp(-distance_m / lighting.haze_distance_m)
        haze = np.multiply(lighting.haze, (0.86, 0.92, 1.0))
        colour = hill_colour * transmittance + haze * (1 - transmittance)
        depth_px = (ridge_slope - slope[-_HILL_HEIGHT_PX:]) * _HEIGHT_PX / _MAX_SLOPE
        _blend_colour(image[-_HILL_HEIGHT_PX:], colour, np.clip(depth_px + 0.5, 0, 1))
    _blend_colour(image, lighting.haze, np.exp(-(lighting.haze_distance_m / 400) * (1 + 3 * slope)))
    data = image.clip(0, 255).astype(np.uint8).tobytes()
    return pygame.image.frombytes(data, (_WIDTH_PX, _HEIGHT_PX), "RGB")


def scale_panorama(panorama: pygame.Surface, focal_px: float, sky_size: tuple[int, int]) -> Pixels:
    """Resample `panorama` to `focal_px`, and wrap it as `render_sky` needs for `sky_size` (width, height)."""
    sky_width, sky_height = sky_size
    width, height = round(math.tau * focal_px), max(round(_MAX_SLOPE * focal_px), sky_height)
    data = pygame.image.tobytes(pygame.transform.smoothscale(panorama, (width, height)), "BGRA")
    pixels = np.frombuffer(data, np.uint32).reshape(height, width)
    return np.ascontiguousarray(np.pad(pixels[-sky_height:], ((0, 0), (0, sky_width + 1)), mode="wrap"))


def _blend_colour(
    image: NDArray[np.float32], colour: Rgb | NDArray[np.float64], alpha: NDArray[np.floating]
) -> None:
    image += (np.asarray(colour, np.float32) - image) * alpha[..., None].astype(np.float32)


def _generate_fractal_noise(
    rng: np.random.Generator, shape: tuple[int, int], exponent: float, min_frequency_per_px: float
) -> NDArray[np.float64]:
    """Return tileable noise with an amplitude spectrum of 1 / f ** `exponent`, mean 0 and variance 1."""
    frequency = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    spectrum = np.fft.rfft2(rng.normal(size=shape)) / np.maximum(frequency, min_frequency_per_px) ** exponent
    noise = np.fft.irfft2(spectrum, shape)
    return (noise - noise.mean()) / noise.std()
