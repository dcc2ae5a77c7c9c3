"""The valid range of every input column, and the range check that logs, `Monitor` and the service share.

A value is checked at its stored precision, float32, so that all of them accept the same samples.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simbridge.core.signals import PROPENSITIES, SIGNAL_SPECS, SignalSpec
from simbridge.jit.compiler import jit_inline

# The columns that a sample may have: the signals, then position and ground truth, which are only recorded.
SAMPLE_SPECS = {
    **SIGNAL_SPECS,
    **dict.fromkeys(("x_m", "y_m"), SignalSpec(-1e8, 1e8)),
    "kss": SignalSpec(1, 9),
    "label": SignalSpec(0, 1),
    "true_propensity": SignalSpec(0, len(PROPENSITIES) - 1),
    **{f"true_{name}": spec for name, spec in SIGNAL_SPECS.items()},
}
# The fields of the monitor's Context that a log may provide as columns.
CONTEXT_SPECS = {
    "vehicle_width_m": SignalSpec(0.5, 3.5),
    "assumed_lane_width_m": SIGNAL_SPECS["lane_width_m"],  # The prefix distinguishes it from the signal.
    "slept_h": SignalSpec(0, 24),
    "awake_h": SignalSpec(0, 100),
    "time_of_day_h": SignalSpec(0, 24),
    "keyboard": SignalSpec(0, 1, is_integer=True),
    "eyes_verified": SignalSpec(0, 1, is_integer=True),
    "keeps_left": SignalSpec(0, 1, is_integer=True),
}
COLUMN_SPECS = SAMPLE_SPECS | CONTEXT_SPECS
CONTEXT_FIELD_BY_COLUMN = {name: name.removeprefix("assumed_") for name in CONTEXT_SPECS}


@jit_inline
def violates_range(value: float | NDArray[np.float32], low: float, high: float, is_integer: bool) -> Any:
    """Return whether `value` is outside `low` to `high` inclusive, or has a fraction despite `is_integer`.

    NaN is missing, not out of range. The result is a Boolean, or a Boolean array for an array.
    """
    is_outside = (value < low) | (value > high)
    return is_outside | (np.floor(value) < value) if is_integer else is_outside


def find_out_of_range(name: str, values: ArrayLike) -> NDArray[np.bool_]:
    """Return a mask of the `values` that are invalid for `name`, a key of `COLUMN_SPECS`."""
    spec = COLUMN_SPECS[name]
    with np.errstate(over="ignore"):  # A value beyond float32 becomes infinite.
        stored_values = np.asarray(values, np.float32)
    return violates_range(stored_values, spec.low, spec.high, spec.is_integer)


def is_out_of_range(name: str, value: float) -> bool:
    """Return whether one `value` is invalid for `name`. This is `find_out_of_range` for a single sample."""
    spec = COLUMN_SPECS[name]
    if not violates_range(value, spec.low, spec.high, spec.is_integer):
        return False  # A fast path: rounding to float32 cannot move a valid value out of range.
    return bool(find_out_of_range(name, value))
