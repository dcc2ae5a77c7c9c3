"""The spellings that a log may use: column names, units, and words that represent values."""

import math
import re

from simbridge.core.signals import PROPENSITIES
from simbridge.core.units import KPH_PER_MPS

TIME_COLUMN = "time_s"
ASPECT_RATIO_UNIT = "aspect-ratio"
BLINK_FLAG_UNIT = "blink-flag"
# By the last word of a column's name: the accepted units, each with its factor to the first unit.
_UNIT_FACTORS_BY_SUFFIX = {
    "s": {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60, "h": 3600, "d": 86_400},
    "m": {"m": 1, "cm": 0.01, "mm": 0.001, "km": 1000, "ft": 0.3048, "in": 0.0254},
    "mps": {
        "m/s": 1,
        "km/h": 1 / KPH_PER_MPS,
        "mph": 0.44704,
        "ft/s": 0.3048,
        "kn": 1852 / 3600,
        "cm/s": 0.01,
    },
    "mps2": {"m/s2": 1, "g": 9.80665, "ft/s2": 0.3048, "cm/s2": 0.01},
    "deg": {"deg": 1, "rad": math.degrees(1)},
    **{suffix: {"share": 1, "%": 0.01} for suffix in ("throttle", "brake", "openness")},
}
# An eye measure in one of these units is divided by its value for an open eye.
MM_PER_LID_GAP_UNIT = {"mm": 1, "cm": 10, "m": 1000}
RELATIVE_EYE_UNITS = (ASPECT_RATIO_UNIT, *MM_PER_LID_GAP_UNIT)
KNOWN_UNITS = frozenset(RELATIVE_EYE_UNITS).union(*_UNIT_FACTORS_BY_SUFFIX.values())
_UNIT_ALIASES = {
    "s": "sec secs second seconds",
    "ms": "msec millis milliseconds",
    "us": "µs μs usec microseconds",
    "ns": "nanoseconds",
    "min": "minutes",
    "h": "hours",
    "d": "days",
    "m": "metre metres meter meters",
    "cm": "centimetres centimeters",
    "mm": "millimetres millimeters",
    "ft": "feet",
    "in": "inches",
    "m/s": "mps m/sec",
    "mph": "mi/h",
    "ft/s": "ft/sec feet/second",
    "km/h": "kmh kph kmph km/hr",
    "kn": "knots",
    "m/s2": "mps2 m/s² m/s^2 m/s/s",
    "ft/s2": "ft/s² ft/s^2",
    "deg": "° º degree degrees",
    "rad": "radian radians",
    "%": "percent pct",
    ASPECT_RATIO_UNIT: "ear",
}
_UNIT_BY_ALIAS = {alias: unit for unit, aliases in _UNIT_ALIASES.items() for alias in aliases.split()}

BOOLEAN_WORDS = {
    "true": 1.0,
    "yes": 1.0,
    "on": 1.0,
    "valid": 1.0,
    "false": 0.0,
    "no": 0.0,
    "off": 0.0,
    "invalid": 0.0,
}
WORDS_BY_COLUMN: dict[str, dict[str, float]] = {
    "brake": BOOLEAN_WORDS,
    "keyboard": BOOLEAN_WORDS,
    "eyes_verified": BOOLEAN_WORDS,
    "keeps_left": BOOLEAN_WORDS,
    "turn_signal": {"left": 1, "right": -1, "off": 0, "none": 0},
    "label": {**BOOLEAN_WORDS, "alert": 0, "awake": 0, "drowsy": 1, "sleepy": 1},
    "true_propensity": {name: index for index, name in enumerate(PROPENSITIES)},
}


def get_unit_factors(name: str) -> dict[str, float]:
    """Return the units that the column `name` accepts, each with its factor to the column's own unit."""
    return _UNIT_FACTORS_BY_SUFFIX.get(name.rsplit("_", 1)[-1], {})


def list_units(name: str) -> list[str]:
    """Return every unit that the column `name` accepts, its own first."""
    return [
        *get_unit_factors(name),
        *((*RELATIVE_EYE_UNITS, BLINK_FLAG_UNIT) if name == "eye_openness" else ()),
    ]


def normalize_unit(text: str) -> str:
    """Return the canonical spelling of the unit in `text`: "km/h" for "[KPH]"."""
    text = text.strip(" ()[]").lower()
    return _UNIT_BY_ALIAS.get(text, text)


def normalize_column_name(name: str) -> str:
    """Return a key that is equal for all spellings of `name`, such as `Speed [m/s]` and `speed_mps`."""
    name = name.casefold().replace("m/s", "mps").replace("²", "2").replace("°", "deg")
    return re.sub(r"[\W_]", "", name)
