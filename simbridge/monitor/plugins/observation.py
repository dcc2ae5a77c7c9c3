"""The argument of a plug-in's `step`."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simbridge.core.errors import format_suggestion
from simbridge.core.events import MONITOR_KINDS
from simbridge.core.signals import SIGNAL_COUNT, SIGNAL_NAMES, TICKS_PER_S
from simbridge.jit.records import RecordArray
from simbridge.monitor.feature_extractor import FeatureExtractor
from simbridge.monitor.indicators import INDICATORS, create_feature
from simbridge.monitor.inference import ModelRunner
from simbridge.monitor.plugins.state import ESTIMATES
from simbridge.monitor.rolling_statistics import compute_features


class Observation(Mapping[str, NDArray[Any]]):
    """The current tick of a batch, without ground truth. Each lookup returns a new array, of shape (runs,).

    Values are read on demand, so a plug-in pays only for the keys that it uses.

    Args:
        states: The `MonitorState` record of each run.
        extractor: Covers the standard indicators.
        runners: The models, whose outputs are the estimates.

    Attributes:
        tick: The current tick.
        signals: The sensed signals, of shape (runs, SIGNAL_COUNT). The owner updates it in place.
    """

    def __init__(
        self, states: RecordArray, extractor: FeatureExtractor, runners: Sequence[ModelRunner]
    ) -> None:
        self.tick, run_count = 0, len(states)
        self._extractor, self._indicator_second = extractor, -1
        self._indicator_specs = extractor.compile_specs([create_feature(name) for name in INDICATORS])
        self._indicators = np.empty((run_count, 1, len(INDICATORS)), np.float32)
        monitor_ticks, levels = states["tick"], states["alerts"]["by_kind"]["level"]
        self._readers: dict[str, Callable[[], NDArray[Any]]] = {
            "time_s": lambda: np.full(run_count, self.tick / TICKS_PER_S),
            "is_running": lambda: monitor_ticks > self.tick,
            **{name: functools.partial(self._read_indicator, index) for index, name in enumerate(INDICATORS)},
            **{kind: levels[:, index].copy for index, kind in enumerate(MONITOR_KINDS)},
            **dict.fromkeys(ESTIMATES, functools.partial(np.full, run_count, np.nan)),
        }
        for runner in runners:
            self._add_columns(runner.output_names, runner.outputs)
        self.bind_signals(np.full((run_count, SIGNAL_COUNT), np.nan, np.float32))

    def bind_signals(self, signals: NDArray[np.float32]) -> None:
        """Read the sensed signals from `signals` from now on."""
        self.signals = signals
        self._add_columns(SIGNAL_NAMES, signals)

    def __getitem__(self, name: str) -> NDArray[Any]:
        try:
            read_values = self._readers[name]
        except KeyError:
            raise KeyError(f"no observation '{name}'; {format_suggestion(str(name), self)}") from None
        return read_values()

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)

    def _add_columns(self, names: Sequence[str], values: NDArray[np.float32]) -> None:
        for name, column in zip(names, values.T, strict=True):
            self._readers[name] = functools.partial(column.astype, np.float64)

    def _read_indicator(self, index: int) -> NDArray[np.float64]:
        if (second := self.tick // TICKS_PER_S) != self._indicator_second:
            compute_features(self._indicator_specs, self._extractor.ring_buffers, second, self._indicators)
            self._indicator_second = second
        return self._indicators[:, 0, index].astype(np.float64)
