"""Filtering and steering reversal detection for 30 Hz signals."""

import numpy as np

from simbridge.core.signals import TICKS_PER_S
from simbridge.recording.metrics.signal_arrays import FloatArray, interpolate_gaps

_SETTLING_TICKS = 10 * TICKS_PER_S


def apply_low_pass_filter(values: FloatArray, cutoff_hz: float) -> FloatArray:
    """Filter `values` with a causal second-order Butterworth low-pass filter at `cutoff_hz`.

    The filter starts in the steady state of the first value, and gaps are interpolated. It is applied to
    the spectrum because importing scipy.signal would add about 50 % to the time of `simbridge run` with its
    report. A test compares it with SciPy's.
    """
    if not np.isfinite(values).any():
        return values
    values = interpolate_gaps(values)
    size = 1 << (len(values) + _SETTLING_TICKS).bit_length()
    s = 1j * np.tan(np.pi * np.fft.rfftfreq(size)) / np.tan(np.pi * cutoff_hz / TICKS_PER_S)
    spectrum = np.fft.rfft(values - values[0], size) / (s * s + np.sqrt(2) * s + 1)
    return np.fft.irfft(spectrum, size)[: len(values)] + values[0]


def find_steering_reversals(steering_deg: FloatArray, cutoff_hz: float, gap_deg: float) -> list[int]:
    """Return the ticks of the steering reversals, after Markkula and Engström.

    Args:
        steering_deg: The steering wheel angle at each tick.
        cutoff_hz: The cutoff of the low-pass filter that is applied first.
        gap_deg: A reversal is an extremum with a movement of at least this size on each side.
    """
    filtered_deg = apply_low_pass_filter(steering_deg, cutoff_hz)
    if not np.isfinite(filtered_deg).any():
        return []
    extremum_ticks = np.flatnonzero(np.diff(np.diff(filtered_deg) > 0)) + 1
    extremum_ticks = np.append(extremum_ticks, len(filtered_deg) - 1)
    reversal_ticks, direction = [], 0
    minimum = maximum = (float(filtered_deg[0]), 0)  # (angle, tick)
    for point in zip(filtered_deg[extremum_ticks].tolist(), extremum_ticks.tolist(), strict=True):
        minimum, maximum = min(minimum, point), max(maximum, point)
        if direction <= 0 and point[0] - minimum[0] >= gap_deg:
            reversal_ticks.append(minimum[1])
            direction, maximum = 1, point
        elif direction >= 0 and maximum[0] - point[0] >= gap_deg:
            reversal_ticks.append(maximum[1])
            direction, minimum = -1, point
    return reversal_ticks[1:]  # The start of the first movement is not a reversal.
