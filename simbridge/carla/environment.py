"""A scenario's weather and time of day, and the vehicles' lights, in CARLA's terms."""

import math

from simbridge.scenario.schema import EnvironmentConfig

# The flags of `carla.VehicleLightState`.
POSITION_LIGHTS, LOW_BEAM, BRAKE_LIGHTS, RIGHT_BLINKER, LEFT_BLINKER = 0x01, 0x02, 0x08, 0x10, 0x20

_LATITUDE_RAD = math.radians(45)
_DUSK_ALTITUDE_DEG = 8.0
_WEATHER_PARAMETERS: dict[str, dict[str, float]] = {
    "clear": {"cloudiness": 5},
    "cloudy": {"cloudiness": 80},
    "rain": {"cloudiness": 90, "precipitation": 60, "precipitation_deposits": 50, "wetness": 70},
    "fog": {"cloudiness": 70, "fog_density": 45, "fog_distance": 10, "fog_falloff": 0.5},
}


def compute_sun_altitude_deg(time_of_day_h: float) -> float:
    """Return the sun's altitude at `time_of_day_h`, at an equinox at 45 degrees of latitude."""
    return math.degrees(math.asin(-math.cos(_LATITUDE_RAD) * math.cos(math.tau * time_of_day_h / 24)))


def create_weather(environment: EnvironmentConfig) -> dict[str, float]:
    """Return the attributes of `carla.WeatherParameters` for `environment`."""
    return {
        "sun_altitude_angle": compute_sun_altitude_deg(environment.time_of_day_h),
        "sun_azimuth_angle": 15 * environment.time_of_day_h,
        "scattering_intensity": 1.0,
        "mie_scattering_scale": 0.03,
        **_WEATHER_PARAMETERS[environment.weather],
    }


def get_headlights(environment: EnvironmentConfig) -> int:
    """Return the light flags that every vehicle shows in `environment`."""
    is_dark = compute_sun_altitude_deg(environment.time_of_day_h) < _DUSK_ALTITUDE_DEG
    return POSITION_LIGHTS | LOW_BEAM if is_dark or environment.weather in ("rain", "fog") else 0


def get_signal_lights(is_braking: bool, turn_signal: int, hazard_lights: bool = False) -> int:
    """Return the flags of the brake lights and blinkers. `turn_signal` is 1 for left and -1 for right."""
    lights = BRAKE_LIGHTS if is_braking else 0
    if hazard_lights or turn_signal > 0:
        lights |= LEFT_BLINKER
    if hazard_lights or turn_signal < 0:
        lights |= RIGHT_BLINKER
    return lights


def get_turn_signal(lights: int) -> int:
    """Return 1 if `lights` signal left, -1 if they signal right, and 0 for neither or both."""
    return bool(lights & LEFT_BLINKER) - bool(lights & RIGHT_BLINKER)
