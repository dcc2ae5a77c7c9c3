"""Real-time pacing of the fixed simulation step, and frame time statistics."""

import math
import time
from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from simbridge.core.signals import TICK_S

FRAME_PERIOD_S = 1 / 60
# A larger backlog is dropped, so that the vehicle never travels far without a frame being shown.
_MAX_BACKLOG_S = 0.1
_BIN_WIDTH_MS, _BIN_COUNT = 0.1, 1000


class FrameStatistics(TypedDict):
    """The `timing` entry of run.json. `work_*` is a frame's duration without its sleep."""

    frames: int
    frames_per_s: float
    work_median_ms: float
    work_99_ms: float
    work_longest_ms: int
    overruns: int
    slipped_s: float


class FrameClock:
    """A fixed-step accumulator. The simulation leads the wall clock by up to one tick; frames interpolate."""

    def __init__(self) -> None:
        self.time_scale = 1.0  # Simulated seconds per wall-clock second.
        self.overrun_s = 0.0  # The current frame's delay if it exceeds one tick, and otherwise 0.
        self.slipped_s = 0.0  # The total backlog that was dropped.
        self._overrun_count = 0
        self._backlog_s = 0.0  # Simulated time that is due; negative while the simulation leads.
        self._active_duration_s = 0.0
        self._work_histogram = np.zeros(_BIN_COUNT, np.int64)
        self._max_work_s = 0.0
        self._frame_start_s = self._frame_deadline_s = self.get_time_s()

    @property
    def interpolation_fraction(self) -> float:
        """The current frame's time between the previous tick (0) and the latest (1)."""
        return min(1 + self._backlog_s / TICK_S, 1.0)

    def get_time_s(self) -> float:
        """Return the wall-clock time. Override it, with `sleep_for`, to use another clock."""
        return time.perf_counter()

    def sleep_for(self, duration_s: float) -> None:
        """Block for `duration_s` of wall-clock time."""
        time.sleep(duration_s)

    def discard_elapsed_time(self) -> None:
        """Exclude the time since the frame started, such as a pause, from the backlog."""
        self._frame_start_s = self.get_time_s()

    def iter_due_ticks(self) -> Iterator[None]:
        """Start a frame, and yield once for each due tick until the frame's period is used up."""
        now_s = self.get_time_s()
        elapsed_s, self._frame_start_s = now_s - self._frame_start_s, now_s
        self._active_duration_s += elapsed_s
        self._backlog_s += elapsed_s * self.time_scale
        slip_s = max(self._backlog_s / self.time_scale - _MAX_BACKLOG_S, 0.0)
        self._backlog_s -= slip_s * self.time_scale
        self.slipped_s += slip_s
        delay_s = elapsed_s - FRAME_PERIOD_S
        self.overrun_s = max(delay_s if delay_s > TICK_S else 0.0, slip_s)
        if self.overrun_s > 0:
            self._overrun_count += 1
        while self._backlog_s >= 0:
            self._backlog_s -= TICK_S
            yield
            if self.get_time_s() - now_s > FRAME_PERIOD_S:
                return

    def record_work_time(self) -> None:
        """Add the time since the frame started to the statistics."""
        work_s = self.get_time_s() - self._frame_start_s
        self._work_histogram[min(int(1000 * work_s / _BIN_WIDTH_MS), _BIN_COUNT - 1)] += 1
        self._max_work_s = max(self._max_work_s, work_s)

    def wait_for_next_frame(self) -> None:
        """Sleep until the next frame is due."""
        now_s = self.get_time_s()
        self._frame_deadline_s = max(self._frame_deadline_s + FRAME_PERIOD_S, now_s)
        self.sleep_for(self._frame_deadline_s - now_s)

    def compute_statistics(self) -> FrameStatistics:
        """Return the statistics of all recorded frames."""
        frame_count = int(self._work_histogram.sum())
        return {
            "frames": frame_count,
            "frames_per_s": round(frame_count / max(self._active_duration_s, FRAME_PERIOD_S), 1),
            "work_median_ms": self._compute_work_quantile_ms(0.5),
            "work_99_ms": self._compute_work_quantile_ms(0.99),
            "work_longest_ms": math.ceil(1000 * self._max_work_s),
            "overruns": self._overrun_count,
            "slipped_s": round(self.slipped_s, 3),
        }

    def _compute_work_quantile_ms(self, quantile: float) -> float:
        index = int(np.searchsorted(self._work_histogram.cumsum(), quantile * self._work_histogram.sum()))
        return round(1000 * self._max_work_s if index == _BIN_COUNT - 1 else (index + 1) * _BIN_WIDTH_MS, 1)
