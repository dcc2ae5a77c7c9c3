"""The driving metrics of a run's summary, accumulated from its recorded signals."""

import math

import numpy as np

from simbridge.core.signals import TICK_S
from simbridge.monitor.channels import EYE_CLOSED_THRESHOLD
from simbridge.monitor.context import Context
from simbridge.recording.metrics.following import FOLLOWING_SIGNALS, compute_headway_s, compute_ttc_s
from simbridge.recording.metrics.lane_keeping import (
    LANE_KEEPING_SIGNALS,
    compute_lane_keeping,
    compute_sdlp,
    find_lane_departures,
)
from simbridge.recording.metrics.signal_arrays import FloatArray, IndexArray, Segment, get_column

DRIVING_SIGNALS = (*LANE_KEEPING_SIGNALS, *FOLLOWING_SIGNALS, "accel_mps2", "eye_openness")


class _Sums:
    """The count, sum, sum of squares and minimum of the values that are not NaN."""

    def __init__(self) -> None:
        self.count, self.total, self.sum_of_squares, self.minimum = 0, 0.0, 0.0, math.inf

    def add_values(self, values: FloatArray) -> None:
        values = values[~np.isnan(values)]
        self.count += len(values)
        self.total += float(values.sum())
        self.sum_of_squares += float(np.square(values).sum())
        self.minimum = float(values.min(initial=self.minimum))

    @property
    def mean(self) -> float | None:
        return self.total / self.count if self.count else None

    @property
    def sd(self) -> float | None:
        if self.count < 2:
            return None
        return math.sqrt(max(self.sum_of_squares - self.total**2 / self.count, 0.0) / (self.count - 1))


class DrivingSummary:
    """Accumulates segments that start at whole SDLP windows. `context` has the vehicle and lane widths."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._speed_mps, self._accel_mps2, self._headway_s, self._ttc_s = _Sums(), _Sums(), _Sums(), _Sums()
        self._eye_closed = _Sums()
        self._sdlp_total_m, self._sdlp_window_count = 0.0, 0
        self._last_sdlp_m: float | None = None
        self._lane_change_count = self._lane_departure_count = 0
        self._has_offset = self._has_turn_signal = False

    def add_segment(self, segment: Segment) -> None:
        """Accumulate the core rows of `segment`, which has the DRIVING_SIGNALS that were recorded."""
        signals = segment.signals[segment.core_rows]
        self._speed_mps.add_values(get_column(signals, "speed_mps"))
        self._accel_mps2.add_values(get_column(signals, "accel_mps2"))
        self._headway_s.add_values(compute_headway_s(signals))
        self._ttc_s.add_values(compute_ttc_s(signals))
        openness = get_column(signals, "eye_openness")
        self._eye_closed.add_values(np.where(np.isnan(openness), np.nan, openness < EYE_CLOSED_THRESHOLD))
        self._has_offset |= bool(np.isfinite(get_column(signals, "lateral_offset_m")).any())
        self._has_turn_signal |= bool(np.isfinite(get_column(signals, "turn_signal")).any())

        lane_keeping = compute_lane_keeping(segment.signals, self._context.lane_width_m)
        self._last_sdlp_m, window_count = compute_sdlp(lane_keeping.sampled_offset_m[segment.core_rows])
        self._sdlp_total_m += (self._last_sdlp_m or 0.0) * window_count
        self._sdlp_window_count += window_count
        widths_m, vehicle_width_m = lane_keeping.lane_widths_m, self._context.vehicle_width_m
        departure_rows = find_lane_departures(segment.signals, widths_m, vehicle_width_m)
        self._lane_change_count += _count_core_rows(lane_keeping.change_rows, segment)
        self._lane_departure_count += _count_core_rows(departure_rows, segment)

    def compute_metrics(self) -> dict[str, float | None]:
        """Return the metrics by summary key, with None where the signals that one needs are missing."""
        window_count = self._sdlp_window_count
        # Without a turn signal, a lane departure cannot be told from the start of a lane change.
        has_departures = self._has_offset and self._has_turn_signal
        return {
            "lane_departures": self._lane_departure_count if has_departures else None,
            "lane_changes": self._lane_change_count if self._has_offset else None,
            "distance_km": self._speed_mps.total * TICK_S / 1000 if self._speed_mps.count else None,
            "mean_speed_mps": self._speed_mps.mean,
            "sd_accel_mps2": self._accel_mps2.sd,
            "sdlp_m": self._sdlp_total_m / window_count if window_count else self._last_sdlp_m,
            "mean_headway_s": self._headway_s.mean,
            "min_ttc_s": self._ttc_s.minimum if self._ttc_s.count else None,
            "eyes_closed_s": self._eye_closed.total * TICK_S if self._eye_closed.count else None,
        }


def _count_core_rows(rows: IndexArray, segment: Segment) -> int:
    return int(np.count_nonzero((rows >= segment.core_rows.start) & (rows < segment.core_rows.stop)))
