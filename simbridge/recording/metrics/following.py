"""Headway and time to collision from recorded signals."""

import numpy as np
import polars as pl

from simbridge.recording.metrics.definitions import MAX_REPORTED_TTC_S, is_following
from simbridge.recording.metrics.signal_arrays import FloatArray, get_column

FOLLOWING_SIGNALS = ("speed_mps", "gap_front_m", "rel_speed_front_mps")


def compute_headway_s(signals: pl.DataFrame) -> FloatArray:
    """Return the gap over the own speed at each row of `signals`, with NaN when not following."""
    gap_m, speed_mps = get_column(signals, "gap_front_m"), get_column(signals, "speed_mps")
    return np.divide(
        gap_m, speed_mps, out=np.full(len(signals), np.nan), where=is_following(gap_m, speed_mps)
    )


def compute_ttc_s(signals: pl.DataFrame) -> FloatArray:
    """Return the time to collision at constant speeds at each row of `signals`, up to MAX_REPORTED_TTC_S.

    It is NaN where the gap, or a leader's relative speed, was not measured.
    """
    gap_m, closing_mps = get_column(signals, "gap_front_m"), -get_column(signals, "rel_speed_front_mps")
    ttc_s = np.divide(
        np.maximum(gap_m, 0), closing_mps, out=np.full(len(signals), np.inf), where=closing_mps > 0
    )
    is_measured = np.isposinf(gap_m) | (np.isfinite(gap_m) & np.isfinite(closing_mps))
    return np.where(is_measured, np.minimum(ttc_s, MAX_REPORTED_TTC_S), np.nan)
