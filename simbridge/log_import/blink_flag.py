"""Convert an eye column that is only a 0/1 blink flag into an openness."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from simbridge.log_import.time_repair import FloatArray
from simbridge.log_import.validation import find_true_spans

_MAX_BLINK_S = 0.5  # A longer closure may raise an alert, so it is never changed.
_MIN_BLINK_COUNT = 5


def _find_blinks(openness: pl.Series, times_s: FloatArray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return each blink's first index and sample count, among the non-null samples of `openness`."""
    times_s = times_s[openness.is_not_null().to_numpy()]
    starts, ends = find_true_spans(openness.drop_nulls().to_numpy() == 0)
    is_blink = times_s[np.minimum(ends, len(times_s) - 1)] - times_s[starts] < _MAX_BLINK_S
    return starts[is_blink], (ends - starts)[is_blink]


def is_blink_flag(openness: pl.Series, times_s: FloatArray) -> bool:
    """Return whether `openness`, at `times_s`, is only ever 0 or 1, and has blinks."""
    if ((openness != 0) & (openness != 1) & openness.is_not_nan()).any():
        return False
    return len(_find_blinks(openness, times_s)[0]) >= _MIN_BLINK_COUNT


def interpolate_blinks(openness: pl.Series, times_s: FloatArray) -> pl.Series:
    """Return the flag `openness`, at `times_s`, with a linear closing and reopening in each blink.

    Such a flag marks the whole movement of the lid. Read as fully closed, it doubles a blink's time under
    50 % open, and multiplies its time under 20 % by five, which are the signs of drowsiness.
    """
    starts, sizes = _find_blinks(openness, times_s)
    offsets = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
    # The phase is not centred, so that no sample is exactly on one of the monitor's thresholds.
    phases = (offsets + 0.45) / np.repeat(sizes, sizes)
    row_indices = np.flatnonzero(openness.is_not_null().to_numpy())[np.repeat(starts, sizes) + offsets]
    return openness.clone().scatter(row_indices, np.abs(2 * phases - 1))
