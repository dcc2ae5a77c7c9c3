"""Signal names, valid ranges, and the record that holds the signals of one tick.

Axes follow ISO 8855: left and anticlockwise are positive. NaN means "not measured".
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from simbridge.jit.records import Array, Float32, Record

TICKS_PER_S = 30
TICK_S = 1 / TICKS_PER_S
MAX_DRIVE_DURATION_S = 200 * 3600
# Karolinska Sleepiness Scale: awake up to 6, drowsy from 8. At 7 a warning is allowed but not required.
AWAKE_BELOW_KSS, DROWSY_FROM_KSS = 6.5, 7.5
# The KSS that stands for each value of the `label` column: alert, intermediate and drowsy. The alert value
# is the scale's "alert" anchor. Models that fit a graded target need values clear of the class boundaries.
KSS_BY_LABEL = {0.0: 3.0, 0.5: 7.0, 1.0: 9.0}

DEFAULT_LANE_WIDTH_M = 3.6  # Assumed if neither a signal nor the monitor's context gives the width.
# A lane crossing counts as signalled for this long after the turn signal, since a one-touch turn signal
# stops before the vehicle reaches the line.
TURN_SIGNAL_HOLD_TICKS = 3 * TICKS_PER_S
LANE_CHANGE_SETTLE_TICKS = 6 * TICKS_PER_S  # An unsignalled crossing is a lane change if it lasts this long.
LANE_EXIT_HYSTERESIS_M = 0.1  # A lane exit or a road departure ends this far inside the line.


class Signals(Record):
    """The monitor's inputs for one tick, at their stored precision. `by_index` aliases the other fields."""

    lane: Float32
    lane_count: Float32
    lane_width_m: Float32
    lateral_offset_m: Float32
    heading_error_deg: Float32
    steering_wheel_deg: Float32
    speed_mps: Float32
    accel_mps2: Float32
    throttle: Float32
    brake: Float32
    turn_signal: Float32
    gap_front_m: Float32
    gap_rear_m: Float32
    gap_left_front_m: Float32
    gap_left_rear_m: Float32
    gap_right_front_m: Float32
    gap_right_rear_m: Float32
    rel_speed_front_mps: Float32
    rel_speed_rear_mps: Float32
    rel_speed_left_front_mps: Float32
    rel_speed_left_rear_mps: Float32
    rel_speed_right_front_mps: Float32
    rel_speed_right_rear_mps: Float32
    eye_openness: Float32
    mouth_openness: Float32
    head_pitch_deg: Float32
    head_yaw_deg: Float32
    gaze_yaw_deg: Float32
    gaze_pitch_deg: Float32
    by_index: Array[Float32]


@dataclass(frozen=True)
class SignalSpec:
    """A signal's valid range, `low` to `high` inclusive, and the age `hold_s` at which a sample expires."""

    low: float
    high: float
    hold_s: float = 1.25  # GNSS speed is sampled at 1 Hz.
    is_integer: bool = False


SIGNAL_NAMES = tuple(name for name in Signals.__annotations__ if name != "by_index")
SIGNAL_COUNT = len(SIGNAL_NAMES)
GAP_SIGNALS = tuple(name for name in SIGNAL_NAMES if name.startswith("gap_"))
REL_SPEED_SIGNALS = tuple(name for name in SIGNAL_NAMES if name.startswith("rel_speed_"))
LANE_SIGNALS = ("lane", "lane_count", "lane_width_m", "lateral_offset_m", "heading_error_deg")
_FACE_ANGLE_SIGNALS = ("head_pitch_deg", "head_yaw_deg", "gaze_yaw_deg", "gaze_pitch_deg")
FACE_SIGNALS = ("eye_openness", "mouth_openness", *_FACE_ANGLE_SIGNALS)
# Columns of the signals table that are recorded but never read by the monitor.
PASSTHROUGH_COLUMNS = frozenset(
    ("x_m", "y_m", "s_m", "yaw_deg", "wall_time_s", "lsl_time_s", "kss", "label", "true_propensity")
).union(f"true_{name}" for name in SIGNAL_NAMES)
FIRST_GAP_INDEX = SIGNAL_NAMES.index(GAP_SIGNALS[0])
FIRST_REL_SPEED_INDEX = SIGNAL_NAMES.index(REL_SPEED_SIGNALS[0])

_FACE_HOLD_S = 0.25  # A longer hold would turn a blink before a dropout into an eye closure.
SIGNAL_SPECS = {
    "lane": SignalSpec(0, 15, is_integer=True),
    "lane_count": SignalSpec(1, 16, is_integer=True),
    "lane_width_m": SignalSpec(1.5, 8),
    "lateral_offset_m": SignalSpec(-12, 12),
    "heading_error_deg": SignalSpec(-180, 180),
    "steering_wheel_deg": SignalSpec(-1080, 1080),
    "speed_mps": SignalSpec(-15, 75),
    "accel_mps2": SignalSpec(-30, 30),
    "throttle": SignalSpec(0, 1),
    "brake": SignalSpec(0, 1),
    "turn_signal": SignalSpec(-1, 1, is_integer=True),
    **dict.fromkeys(GAP_SIGNALS, SignalSpec(-30, np.inf)),  # A vehicle alongside has a negative gap.
    **dict.fromkeys(REL_SPEED_SIGNALS, SignalSpec(-120, 120)),
    "eye_openness": SignalSpec(-0.5, 2.5, _FACE_HOLD_S),
    "mouth_openness": SignalSpec(-0.5, 3, _FACE_HOLD_S),
    **dict.fromkeys(_FACE_ANGLE_SIGNALS, SignalSpec(-180, 180, _FACE_HOLD_S)),
}
SIGNAL_MIN_VALUES = np.array([SIGNAL_SPECS[name].low for name in SIGNAL_NAMES], np.float32)
SIGNAL_MAX_VALUES = np.array([SIGNAL_SPECS[name].high for name in SIGNAL_NAMES], np.float32)

RATING_PERIOD_S = 300  # The interval between KSS ratings. A rating describes the preceding interval.
PROPENSITIES = ("conservative", "common-conservative", "common", "common-radical", "radical")

# Wang's eight groups. Index = 4 x (in the left lane) + 2 x (has a leader) + (limited from the side).
VEHICLE_GROUPS = (
    "right-free",
    "right-limited",
    "right-following",
    "right-boxed",
    "left-free",
    "left-limited",
    "left-following",
    "left-boxed",
)


class Chunk(NamedTuple):
    """The rows of a run's three tables for one time interval."""

    signals: pl.DataFrame
    estimates: pl.DataFrame
    events: pl.DataFrame


def create_time_column(first_tick: int, tick_count: int) -> pl.Series:
    """Return the `time_s` column for `tick_count` ticks from `first_tick`."""
    return pl.Series("time_s", np.arange(first_tick, first_tick + tick_count) / TICKS_PER_S)


def create_signal_column(name: str, values: NDArray[np.floating]) -> pl.Series:
    """Copy `values` into a column called `name`, with null for NaN. Integer signals are cast to Int8."""
    column = pl.Series(name, values.copy(), nan_to_null=True)
    spec = SIGNAL_SPECS.get(name.removeprefix("true_"))
    return column.cast(pl.Int8) if spec and spec.is_integer else column


def as_signal_records(values: NDArray[np.float32]) -> Any:
    """View `values`, of shape (n, SIGNAL_COUNT), as an array of n `Signals` records."""
    return np.ndarray(len(values), Signals.dtype, values)
