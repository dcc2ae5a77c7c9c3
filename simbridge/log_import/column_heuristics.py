"""The names and value ranges from which a starter map recognizes columns and their units."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simbridge.log_import.cell_parser import CellParser
from simbridge.log_import.columns import ASPECT_RATIO_UNIT, TIME_COLUMN, get_unit_factors
from simbridge.log_import.units import split_title
from simbridge.log_import.validation import infer_eye_unit

UNKNOWN_VALUE = "?"  # A map is refused until this is replaced.
_MAX_CANDIDATES = 3  # For each signal.
_MAX_ASSUMED_SPEED_MPS = 45.0  # Higher values are more probably in km/h, mph or ft/s.
_MAX_NON_DEGREE_ANGLE = 3 * math.pi  # A smaller steering range may be in radians, or from -1 to 1.
_RATE_RANGE_HZ = (4, 300)  # Less than a factor of 1000, so that at most one unit of time fits.
_FILLER_PATTERN = r"#?\d+|ego|host|own|subject|vehicle|veh|car|current|actual|follower|driver|in|frame|the|of"
_SIDES, _AXES = ({"left", "l"}, {"right", "r"}), ("x", "y", "z")
# Each pattern must match all the remaining words of a name, joined without spaces. So `speed_limit`,
# `lead_speed` and `eye_id` match nothing. Speed is first, because it shows the system of units.
_SIGNAL_PATTERNS = {
    "speed_mps": r"(long|longitudinal|forward|ground|gps)?(v|v?vel|velocity|velocities|speed|spd)",
    "accel_mps2": r"(lon|long|longitudinal)(acc|accel|acceleration)|v?(a|acc|accel|acceleration)(lon|long)?",
    "steering_wheel_deg": r"swa|steer(ing)?(wheel)?(angle|position|pos)?",
    "lateral_offset_m": r"(lateral|lat)?lane(cent(re|er))?(offset|position|pos|deviation)"
    r"|(lateral|lat)(offset|position|pos|deviation)",
    "lane_width_m": r"lanewidth",
    "heading_error_deg": r"(relative|rel|lane)(heading|yaw)(angle|error)?|heading(error|err)",
    "gap_front_m": r"(front|lead)?(gap|spacing)(front|ahead)?|spaceheadway|headway(dist|distance)?"
    r"|(dist|distance)(headway|tolead)|(lead|radar)(dist|distance|range)",
    "rel_speed_front_mps": r"dv|(rel|relative)(speed|vel|velocity)|rangerate",
    "eye_openness": r"(eye|eyelid|lid)s?(openness|opening|aperture)|openness|(eye)?lid(gap|distance)"
    r"|ear(\dd\d*)?|eyeaspectratio",
    "throttle": r"(throttle|gas|accelerator)(pedal)?(position|pos|input)?",
    "brake": r"brake(pedal)?(position|pos|input)?",
    "kss": r"kss(rating|score)?|karolinska",
}
_TIME_PATTERNS = (  # In order of preference.
    r"(sim|simulation|elapsed|recording)(time)?(stamp)?",
    r"(t|ts|time|timestamp|datetime|clock)",
    r"(?!(reaction|response|delta|lap|gap|headway|run|start|end))\w*(time|timestamp)",
    r"frames?(id|no|nr|number|index|count)?",
)


class Candidate(NamedTuple):
    """Columns whose names fit the signal `name`: one, a pair of eyes, or the components of a vector."""

    name: str
    indices: tuple[int, ...]
    flag_indices: tuple[int, ...] = ()
    is_vector: bool = False
    is_aspect_ratio: bool = False


def _get_words(title: str) -> list[str]:
    words, stated_unit = split_title(re.sub(r"^.*\.(?=[^\W\d]\w\w)", "", title))  # Without a dotted prefix.
    return [*words, "ear"] if stated_unit and stated_unit.unit == ASPECT_RATIO_UNIT else words


def find_time_candidates(header: Sequence[str]) -> list[int]:
    """Return the indices of the columns in `header` whose names fit a time axis, best first."""
    keys = ["".join(_get_words(title)) for title in header]
    indices = (
        index for pattern in _TIME_PATTERNS for index, key in enumerate(keys) if re.fullmatch(pattern, key)
    )
    return list(dict.fromkeys(indices))[:_MAX_CANDIDATES]


def find_signal_candidates(header: Sequence[str]) -> list[Candidate]:
    """Return the columns of `header` whose names fit a signal, in the order of `_SIGNAL_PATTERNS`."""
    words = [
        [word for word in _get_words(title) if not re.fullmatch(_FILLER_PATTERN, word)] for title in header
    ]
    keys = ["".join(title_words) for title_words in words]

    def find_columns(pattern: str) -> list[int]:
        return [index for index, key in enumerate(keys) if re.fullmatch(pattern, key)][:_MAX_CANDIDATES]

    def find_eye_columns(pattern: str) -> list[tuple[int, ...]]:
        """Return the first column of each eye as a pair, and then the columns without a side."""
        pair = [
            index
            for side in _SIDES
            for index in [
                index
                for index, title_words in enumerate(words)
                if side.intersection(title_words)
                and re.fullmatch(pattern, "".join(word for word in title_words if word not in side))
            ][:1]
        ]
        return [tuple(pair)] * bool(pair) + [(index,) for index in find_columns(pattern)]

    candidates = []
    for name, pattern in _SIGNAL_PATTERNS.items():
        if name == "eye_openness":
            # The validity of the gaze is not used: it is false while the eyes are closed.
            flags = find_eye_columns(f"({pattern})valid(ity)?") + [
                (index,) for index in find_columns("success")
            ]
            for indices in find_eye_columns(pattern):
                flag_indices = next((flag for flag in flags if len(flag) in (1, len(indices))), ())
                is_aspect_ratio = bool(re.search("ear|aspect", keys[indices[0]]))
                candidates.append(Candidate(name, indices, flag_indices, is_aspect_ratio=is_aspect_ratio))
            continue
        candidates += [Candidate(name, (index,)) for index in find_columns(pattern)]
        if name == "speed_mps":
            components = tuple(index for axis in _AXES for index in find_columns(f"({pattern}){axis}")[:1])
            candidates += [Candidate(name, components, is_vector=True)] * (len(components) > 1)
    return candidates


def infer_time_keys(parser: CellParser, column_index: int) -> dict[str, str]:
    """Return the `unit` or `rate_hz` key for a numeric time column; UNKNOWN_VALUE if it is not evident."""
    words, stated_unit = split_title(parser.get_title(column_index))
    factors = get_unit_factors(TIME_COLUMN)
    for unit in (*([stated_unit.unit] if stated_unit else []), *parser.get_stated_units(column_index)):
        if unit in factors:
            return {"unit": unit}
    if re.fullmatch(_TIME_PATTERNS[-1], "".join(words)):
        return {"rate_hz": UNKNOWN_VALUE}
    values = parser.parse_numbers(column_index).to_numpy()
    steps = np.diff(np.unique(values[np.isfinite(values)]))
    step = np.median(steps) if len(steps) else math.inf
    for unit in ("s", "ms", "us", "ns"):
        is_epoch = 1e9 < np.nanmax(values, initial=0) * factors[unit] < 4e9 and step * factors[unit] <= 1
        is_usual_rate = _RATE_RANGE_HZ[0] <= 1 / (step * factors[unit]) <= _RATE_RANGE_HZ[1]
        if is_epoch or (is_usual_rate and unit != "us"):  # Microseconds look like ticks of 100 ns.
            return {"unit": unit}
    return {"unit": UNKNOWN_VALUE}


def infer_signal_keys(
    candidate: Candidate, values: NDArray[np.float64], stated_unit: str | None, *, is_metric: bool
) -> dict[str, object]:
    """Return the map keys for `candidate`, with the unit UNKNOWN_VALUE if it is not evident.

    Args:
        candidate: The signal and its columns.
        values: The unconverted samples, without missing ones.
        stated_unit: The unit that the file states.
        is_metric: False if the file's speed is imperial or in an unknown unit.
    """
    name, magnitude = candidate.name, np.abs(values).max()
    unit = stated_unit
    if unit is None:
        if name == "eye_openness":
            unit = infer_eye_unit(values) or UNKNOWN_VALUE
            if (unit == ASPECT_RATIO_UNIT) != candidate.is_aspect_ratio:
                unit = UNKNOWN_VALUE
        elif name == "speed_mps":
            unit = UNKNOWN_VALUE if magnitude > _MAX_ASSUMED_SPEED_MPS else None
        elif name.endswith("_deg"):
            unit = UNKNOWN_VALUE if magnitude < _MAX_NON_DEGREE_ANGLE else None
        elif name in ("throttle", "brake"):
            unit = UNKNOWN_VALUE if magnitude > 1 else None
        elif get_unit_factors(name):
            may_be_time_gap = name == "gap_front_m" and np.median(values) < 5
            unit = UNKNOWN_VALUE if may_be_time_gap or not is_metric else None
    keys: dict[str, object] = {"unit": unit} if unit and unit != "share" else {}
    if name == "heading_error_deg" and magnitude * get_unit_factors(name).get(unit or "", 1) > 180:
        keys["wrap"] = True
    return keys
