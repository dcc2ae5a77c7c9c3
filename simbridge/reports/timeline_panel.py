"""A timeline panel and its lines, and their encoding for assets/timelines.js."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from simbridge.recording.metrics.signal_arrays import FloatArray
from simbridge.reports.axis_scale import AxisScale
from simbridge.reports.series_encoding import SeriesEncoder, compute_bucket_size, downsample_min_max
from simbridge.reports.timeline_signals import MAX_POINTS

_ROW_HEIGHT_PX = 12


@dataclass(frozen=True, kw_only=True)
class Line:
    """A plotted series, whose `values` start at `start_s` and are `step_s` apart."""

    name: str
    label: str
    values: FloatArray
    step_s: float
    decimals: int
    colour: str
    start_s: float = 0.0
    is_visible: bool = True
    follows_maximum: bool = False  # Zoomed out, draw each pixel's maximum instead of its mean.
    max_points: int = MAX_POINTS

    def to_page_data(self, encoder: SeriesEncoder) -> dict[str, object]:
        """Return the line's JSON, and add its values to `encoder`."""
        bucket_size = compute_bucket_size(len(self.values), self.max_points)
        return {key: value for key, value in vars(self).items() if key != "values"} | {
            "step_s": self.step_s * bucket_size / 2,
            "series": encoder.add_series(downsample_min_max(self.values, bucket_size), 10**-self.decimals),
        }


@dataclass(frozen=True)
class Panel:
    """One timeline: lines against a value axis or, if it has `rows`, one row per event kind or state.

    Attributes:
        axis_includes: Values that the axis always covers.
        ticks: Tick labels by value. If empty, round values are chosen.
        thresholds: Values that get a dashed line.
        markers: The time and value of each dot.
        primary_line_count: The panel is shaded where this many lines, from the first, are all missing.
    """

    title: str
    unit: str = ""
    lines: Sequence[Line] = ()
    axis_includes: tuple[float, ...] = ()
    ticks: Mapping[float, str] = field(default_factory=dict)
    thresholds: Sequence[float] = ()
    markers: Sequence[tuple[float, float]] = ()
    rows: Sequence[Mapping[str, object]] = ()
    primary_line_count: int = 1
    height_px: int = 58

    def to_page_data(self, encoder: SeriesEncoder) -> dict[str, object] | None:
        """Return the panel's JSON and add its lines to `encoder`, or return None if it has no data."""
        lines = [line for line in self.lines if not np.isnan(line.values).all()]
        if not (lines or self.markers or (self.rows and not self.lines)):
            return None
        scaled_lines = [line for line in lines if line.is_visible and line.colour != "faint"]
        finite_values = (line.values[np.isfinite(line.values)] for line in scaled_lines)
        values = np.concatenate([*finite_values, self.axis_includes])
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
        ticks = list(self.ticks.items())
        if not ticks:
            low, high = (low - 1, high + 1) if high - low < 1 else (low, high)
            ticks = _choose_ticks(low, high)
        return vars(self) | {
            "lines": [line.to_page_data(encoder) for line in lines],
            "low": low,
            "high": high,
            "ticks": ticks,
            "height_px": _ROW_HEIGHT_PX * len(self.rows) + 10 if self.rows else self.height_px,
        }


def _choose_ticks(low: float, high: float) -> list[tuple[float, str]]:
    """Return two or three round ticks between `low` and `high`."""
    for max_steps in (2, 3, 5):
        ticks = [tick for tick in AxisScale.from_range(low, high, max_steps).ticks if low <= tick[0] <= high]
        if len(ticks) > 1:
            return ticks[::2] if len(ticks) > 3 else ticks
    return []
