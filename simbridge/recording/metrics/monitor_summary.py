"""The summary metrics that score the monitor against ground truth, from a run's recorded tables.

Like their online forms, they sample the first tick of each second.
"""

import numpy as np
import polars as pl

from simbridge.core.signals import AWAKE_BELOW_KSS, DROWSY_FROM_KSS, KSS_BY_LABEL, TICKS_PER_S
from simbridge.recording.metrics.signal_arrays import (
    BoolArray,
    FloatArray,
    IndexArray,
    Segment,
    get_column,
)
from simbridge.scenario.monitor_config import AlertConfig

GROUND_TRUTH_COLUMNS = ("kss", "label", "true_propensity")
ESTIMATE_COLUMNS = ("p_drowsy", "propensity")
_URGENT_LEVEL = 2


class MonitorSummary:
    """Accumulates the ground truth of segments that start at whole seconds.

    Args:
        events: The run's events table, in time order.
        alert_config: The thresholds with which the built-in policy raised the drowsiness alerts, or None if
            a remote monitor raised them.
    """

    def __init__(self, events: pl.DataFrame, alert_config: AlertConfig | None) -> None:
        alerts = events.filter(kind="drowsiness")
        self._alert_ticks = np.rint(get_column(alerts, "time_s") * TICKS_PER_S).astype(np.intp)
        self._urgent_ticks = self._alert_ticks[get_column(alerts, "level") == _URGENT_LEVEL]
        self._alert_config = alert_config
        self._samples: list[FloatArray] = []
        self._false_alert_count = 0

    def add_segment(self, segment: Segment) -> None:
        """Sample the core rows of `segment`, which has the GROUND_TRUTH_COLUMNS that were recorded."""
        signals = segment.signals[segment.core_rows]
        kss, label, propensity = (get_column(signals, name) for name in GROUND_TRUTH_COLUMNS)
        # A label determines whether the driver is awake or drowsy, but not the mean KSS.
        state_kss = np.select([label == value for value in KSS_BY_LABEL], list(KSS_BY_LABEL.values()), kss)
        self._samples.append(np.array([values[::TICKS_PER_S] for values in (kss, state_kss, propensity)]))
        alert_rows = self._alert_ticks - segment.first_tick
        alert_rows = alert_rows[(alert_rows >= 0) & (alert_rows < len(signals))]
        self._false_alert_count += int(np.count_nonzero(state_kss[alert_rows] < AWAKE_BELOW_KSS))

    def compute_metrics(self, estimates: pl.DataFrame) -> dict[str, float | None]:
        """Return the metrics by summary key. `estimates` has the run's `time_s` and ESTIMATE_COLUMNS."""
        kss, state_kss, true_propensity = np.hstack(self._samples)
        p_drowsy, propensity = (_sample_estimate(estimates, name, len(kss)) for name in ESTIMATE_COLUMNS)
        is_awake, is_drowsy = state_kss < AWAKE_BELOW_KSS, state_kss >= DROWSY_FROM_KSS
        awake_h = np.count_nonzero(is_awake) / 3600
        drowsiness_error = np.where(np.isnan(state_kss), np.nan, p_drowsy - ~is_awake)
        warned = self._reconstruct_warning(p_drowsy)
        return {
            "mean_kss": _compute_mean(kss),
            "mean_p_drowsy": _compute_mean(p_drowsy),
            "mean_propensity": _compute_mean(propensity),
            "warned_share": _compute_mean(warned),
            "drowsiness_brier": _compute_mean(np.square(drowsiness_error)),
            "false_drowsiness_alerts_per_h": self._false_alert_count / float(awake_h) if awake_h else None,
            "awake_warned_share": _compute_mean(warned[is_awake]),
            "drowsy_unwarned_share": _compute_mean(1 - warned[is_drowsy]),
            "propensity_error": _compute_mean(np.abs(propensity - true_propensity)),
        }

    def _reconstruct_warning(self, p_drowsy: FloatArray) -> FloatArray:
        """Return 1 at each second with an active drowsiness alert, else 0; NaN if that cannot be known.

        Events record only an alert's onset. It ends when `p_drowsy` falls below its threshold less the
        hysteresis, as in monitor/policy/driver_alerts.py.
        """
        if not len(self._alert_ticks):
            return np.zeros(len(p_drowsy))
        if (config := self._alert_config) is None:
            return np.full(len(p_drowsy), np.nan)
        is_advisory = _is_latched(self._alert_ticks, p_drowsy < config.warn_at - config.hysteresis)
        # The level drops by one per tick, so an urgent alert is still active on the tick that clears it.
        is_urgent = _is_latched(
            self._urgent_ticks, p_drowsy < config.urgent_at - config.hysteresis, delay_ticks=1
        )
        return (is_advisory | is_urgent).astype(np.float64)


def _is_latched(set_ticks: IndexArray, is_cleared: BoolArray, delay_ticks: int = 0) -> BoolArray:
    """Return the state, at each second, of a latch that `is_cleared` resets `delay_ticks` after a second."""
    ticks = np.arange(len(is_cleared)) * TICKS_PER_S
    clear_ticks = ticks[is_cleared] + delay_ticks
    last_set, last_clear = (
        np.append(-1, edges)[np.searchsorted(edges, ticks, side="right")]
        for edges in (set_ticks, clear_ticks)
    )
    return last_set > last_clear


def _sample_estimate(estimates: pl.DataFrame, name: str, second_count: int) -> FloatArray:
    """Return estimate `name` as it was held at the start of each of the first `second_count` seconds."""
    row_counts = np.searchsorted(get_column(estimates, "time_s"), np.arange(second_count), side="right")
    return np.append(np.nan, get_column(estimates, name))[row_counts]


def _compute_mean(values: FloatArray) -> float | None:
    values = values[~np.isnan(values)]
    return float(values.mean()) if len(values) else None
