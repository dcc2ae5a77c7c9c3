"""The server's state for one vehicle: its monitor, its rate limits and its sample counts."""

import math
import time
from typing import NamedTuple

from simbridge.core.errors import InputError
from simbridge.core.signal_ranges import is_out_of_range
from simbridge.core.signals import SIGNAL_SPECS, TICKS_PER_S
from simbridge.messaging.protocol import SampleRequest
from simbridge.messaging.publisher import Publisher
from simbridge.messaging.recording import BackgroundRecorder
from simbridge.messaging.sample_sequencer import SampleSequencer
from simbridge.monitor.streaming import Monitor

MAX_SAMPLE_RATE_HZ = 2000  # Measured in time_s, so a simulation may run any amount faster than real time.


class _SampleValues(NamedTuple):
    signals: dict[str, float | None]
    passthrough: dict[str, float | None]  # Position and ground truth: recorded, but not monitored.
    out_of_range_names: list[str]


class VehicleSession:
    """The drive of one vehicle, from its `start` request to its end.

    Args:
        name: The name under which the drive is recorded and published.
        monitor: The vehicle's own monitor.
        recorder: Records `monitor`, or None to record nothing.
        publisher: Receives the samples, events and estimates, or None.

    Attributes:
        last_activity_s: The `time.monotonic()` of the start, or of the last accepted sample.
        counts: The sample counts, under their keys in the run's summary.
    """

    def __init__(
        self, name: str, monitor: Monitor, recorder: BackgroundRecorder | None, publisher: Publisher | None
    ) -> None:
        self.name, self.recorder = name, recorder
        self.last_activity_s = time.monotonic()
        self.counts = dict.fromkeys(("samples", "refused_samples", "impossible_samples"), 0)
        self._monitor, self._publisher = monitor, publisher
        self._sequencer = SampleSequencer(name)
        self._first_time_s = math.nan
        self._rate_window_second, self._rate_window_count = 0, 0
        self._passthrough_names: frozenset[str] = frozenset()

    def process_sample(self, sample: SampleRequest) -> dict[str, object]:
        """Update the monitor with `sample`, and return the fields of the `state` reply.

        Raises:
            InputError: The sample is rejected. Only its count changes.
        """
        values = _split_values(sample.signals)
        monitor, previous_second = self._monitor, self._monitor.tick // TICKS_PER_S
        self.counts["refused_samples"] += 1  # Until it is applied, which may be in a later call.
        self._validate_sample(sample.time_s + self._sequencer.offset_s, values.passthrough)
        events = []
        for released in self._sequencer.push_sample(sample, time.monotonic()):
            released_values = values if released is sample else _split_values(released.signals)
            events += self._apply_sample(released.time_s, released_values)

        reply: dict[str, object] = {
            "events": events,
            "active": monitor.active,
            "foreground": monitor.foreground,
        }
        estimates = monitor.estimates if monitor.tick // TICKS_PER_S > previous_second else None
        if estimates:
            reply["estimates"] = estimates
        if values.out_of_range_names:
            reply["impossible"] = values.out_of_range_names
        if self._publisher and estimates:
            self._publisher.publish_message("estimates", self.name, estimates)
        return reply

    def _apply_sample(self, time_s: float, values: _SampleValues) -> list[dict[str, object]]:
        """Pass one sample to the monitor, the recorder and the publisher, and return its events."""
        events = [event._asdict() for event in self._monitor.update(time_s, **values.signals)]
        self._register_sample(time_s, values.passthrough)
        self.counts["impossible_samples"] += len(values.out_of_range_names)
        if self._publisher:
            fields = {"time_s": time_s - self._first_time_s, "signals": values.signals}
            self._publisher.publish_message("sample", self.name, fields)
            for event in events:
                self._publisher.publish_message("event", self.name, event)
        return events

    def _validate_sample(self, time_s: float, passthrough: dict[str, float | None]) -> None:
        if self._rate_window_count >= MAX_SAMPLE_RATE_HZ and math.floor(time_s) == self._rate_window_second:
            raise InputError(f"over the limit of {MAX_SAMPLE_RATE_HZ} samples in one second of time_s")
        if self.counts["samples"] and not self._passthrough_names.issuperset(passthrough):
            name = min(passthrough.keys() - self._passthrough_names)
            raise InputError(f"{name} must be in the first sample to be recorded; its value may be null")

    def _register_sample(self, time_s: float, passthrough: dict[str, float | None]) -> None:
        if not self.counts["samples"]:
            self._first_time_s, self._passthrough_names = time_s, frozenset(passthrough)
        self.counts["samples"] += 1
        self.counts["refused_samples"] -= 1
        self.last_activity_s = time.monotonic()
        if (second := math.floor(time_s)) != self._rate_window_second:
            self._rate_window_second, self._rate_window_count = second, 0
        self._rate_window_count += 1
        if self.recorder and passthrough:
            self.recorder.source.add_passthrough_values(time_s - self._first_time_s, passthrough)


def _split_values(values: dict[str, float | None]) -> _SampleValues:
    """Split `values` into signals and passthrough columns, with None for NaN and out-of-range values."""
    result = _SampleValues({}, {}, [])
    for name, value in values.items():
        if value is None or math.isnan(value):
            value = None
        elif is_out_of_range(name, value):
            result.out_of_range_names.append(name)
            value = None
        (result.signals if name in SIGNAL_SPECS else result.passthrough)[name] = value
    return result
