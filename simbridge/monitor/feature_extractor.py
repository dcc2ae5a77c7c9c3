"""Compile a set of features into the record arrays that the rolling-statistics kernels operate on."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

from simbridge.core.signals import TICKS_PER_S
from simbridge.jit.records import RecordArray, create_records, set_fields
from simbridge.monitor.channels import CHANNEL_NAMES
from simbridge.monitor.context import Context
from simbridge.monitor.indicators import CONTEXT_FEATURE_UNITS, Feature, Indicator
from simbridge.monitor.rolling_statistics import Accumulator, FeatureSpec, RunningTotals, Statistic

HISTORY_MARGIN_S = 64  # A feature can be computed for a time up to this many seconds in the past.
_SPARSE_CHANNELS = ("reaction_s",)
_TIME_DEPENDENT_FEATURES = ("time_on_task_h", "time_of_day_h", "awake_h")


class _AccumulatorKey(NamedTuple):
    channel: str
    low: float
    high: float

    @classmethod
    def from_indicator(cls, indicator: Indicator) -> Self:
        return cls(indicator.channel, indicator.low, indicator.high)

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.low) or math.isfinite(self.high)


class FeatureExtractor:
    """Allocates the accumulators and ring buffers that `features` need, for `run_count` runs.

    Attributes:
        accumulators: `Accumulator` records, of shape (runs, accumulators).
        ring_buffers: `RunningTotals` records, of shape (runs, seconds, accumulators).
    """

    def __init__(self, features: Sequence[Feature], context: Context, run_count: int) -> None:
        self._context = context
        windowed = [
            feature
            for feature in features
            if feature.indicator not in CONTEXT_FEATURE_UNITS and not feature.baseline
        ]
        required_keys = dict.fromkeys(
            _AccumulatorKey.from_indicator(feature.resolve_indicator()) for feature in windowed
        )
        # Statistics without bounds (mean, SD) can share any accumulator of the same channel.
        bounded_keys = [key for key in required_keys if key.is_bounded]
        bounded_channels = {key.channel for key in bounded_keys}
        self._keys = bounded_keys + [key for key in required_keys if key.channel not in bounded_channels]
        self._channels = [key.channel for key in self._keys]
        self.accumulators: RecordArray = create_records(Accumulator, run_count, len(self._keys))
        set_fields(
            self.accumulators,
            channel_index=[CHANNEL_NAMES.index(channel) for channel in self._channels],
            low=[key.low for key in self._keys],
            high=[key.high for key in self._keys],
        )
        history_s = max((feature.window_s + feature.lag_s for feature in windowed), default=0)
        self.ring_buffers: RecordArray = create_records(
            RunningTotals, run_count, history_s + HISTORY_MARGIN_S + 1, len(self._keys)
        )
        self.ring_buffers["last_value"][:, 0] = math.nan

    def compile_specs(self, features: Sequence[Feature]) -> RecordArray:
        """Return a `FeatureSpec` record for each of `features`, a subset of the constructor's."""
        specs = create_records(FeatureSpec, len(features))
        for spec, feature in zip(specs, features, strict=True):
            if feature.baseline:
                baseline_value = self._context.baseline.get(feature.key, math.nan)
                set_fields(spec, statistic=Statistic.LINEAR, offset=baseline_value)
            elif feature.indicator in CONTEXT_FEATURE_UNITS:
                set_fields(spec, **self._get_context_fields(feature.indicator))
            else:
                set_fields(spec, lag_s=feature.lag_s, **self._get_window_fields(feature.resolve_indicator()))
        return specs

    def _get_window_fields(self, indicator: Indicator) -> dict[str, float]:
        key = _AccumulatorKey.from_indicator(indicator)
        # A statistic needs valid samples for a fifth of its window, or for 10 s if that is less.
        min_sample_count = min(indicator.window_s / 5, 10) * TICKS_PER_S
        return {
            "accumulator_index": self._keys.index(key)
            if key.is_bounded
            else self._channels.index(key.channel),
            "statistic": Statistic[indicator.statistic.upper()],
            "window_s": indicator.window_s,
            "offset": indicator.about,
            "scale": indicator.scale,
            "min_sample_count": 1 if indicator.channel in _SPARSE_CHANNELS else min_sample_count,
        }

    def _get_context_fields(self, name: str) -> dict[str, float]:
        values = {"time_on_task_h": 0.0, **dict(self._context), **dict(self._context.answers)}
        return {
            "statistic": Statistic.TIME_OF_DAY if name == "time_of_day_h" else Statistic.LINEAR,
            "offset": math.nan if values[name] is None else values[name],
            "scale": 1 / 3600 if name in _TIME_DEPENDENT_FEATURES else 0.0,
        }
