"""Plausibility checks of a log's time axis, which detect a wrong unit and lost precision."""

from collections.abc import Collection

import numpy as np

from simbridge.core.signals import FACE_SIGNALS
from simbridge.log_import.time_repair import FloatArray

_MIN_INTERVAL_S, _MAX_INTERVAL_S = 5e-5, 5.0
# A higher rate for a shorter time is a usual rate whose unit is 60 or 1000 times too small.
_MAX_USUAL_RATE_HZ, _MIN_FAST_LOG_DURATION_S = 1100, 60.0
_MAX_RESOLUTION_S = 1.001  # Rows with equal timestamps can be spaced evenly up to this resolution.
_MAX_EPOCH_S = 1e11  # The Unix time in milliseconds has been higher since 1973.
_MIN_ROW_COUNT = 50  # For the checks that a short, hand-written table could fail.


def find_time_axis_fault(times_s: FloatArray, names: Collection[str], is_scale_explicit: bool) -> str | None:
    """Return the reason why the sorted `times_s` cannot be right, or None.

    Args:
        times_s: The time of each row.
        names: The signals of the file.
        is_scale_explicit: The map gives the unit or rate, or the file has clock times.
    """
    intervals_s = np.diff(times_s)
    if len(intervals_s) < 2:
        return None
    steps_s = intervals_s[intervals_s > 0]
    step_s = float(np.median(steps_s)) if len(steps_s) else np.inf
    advice = "in a map, give time its unit (ms, us, ns, min, h, d) or its rate_hz"
    if step_s > _MAX_RESOLUTION_S and 2 * len(steps_s) < len(intervals_s):
        return (
            f"{len(times_s)} rows have only {len(steps_s) + 1} distinct times, so the times lost their "
            "precision (as in 1.70000E+09) or are not in seconds; export the log again with all digits, or, "
            f"{advice} (without a column, rate_hz counts the rows)"
        )
    mean_s = float(intervals_s.mean())
    is_long = len(times_s) >= _MIN_ROW_COUNT
    is_too_fast = mean_s < _MIN_INTERVAL_S or (
        is_long and mean_s * _MAX_USUAL_RATE_HZ < 1 and np.ptp(times_s) < _MIN_FAST_LOG_DURATION_S
    )
    if is_too_fast or step_s > _MAX_INTERVAL_S:
        return f"the rows are {mean_s if is_too_fast else step_s:.3g} s apart; {advice}"
    # Frame numbers, and milliseconds at 200 Hz or more, pass as a slow log. No eye tracker is that slow.
    max_step_s = 0.9 if set(FACE_SIGNALS).intersection(names) else 1.5
    if not is_scale_explicit and (times_s[0] > _MAX_EPOCH_S or (is_long and step_s > max_step_s)):
        return f'the rows are {step_s:.3g} s apart; {advice}, or unit = "s" if that is right'
    return None
