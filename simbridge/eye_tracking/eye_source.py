"""Face signals between processes: the source that a drive reads, and a tracker's publisher."""

import math
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import zmq

from simbridge.core.signal_ranges import is_out_of_range
from simbridge.core.signals import FACE_SIGNALS, SIGNAL_SPECS
from simbridge.eye_tracking.receivers import EyeSample, MalformedSampleError, open_receiver
from simbridge.messaging.sockets import bind_socket, get_endpoint

DEFAULT_ADDRESS = "tcp://127.0.0.1:5560"
_POLL_TIMEOUT_S = 0.05
_SILENCE_TIMEOUT_S = 1.0


class EyeSource:
    """Non-blocking access to the latest face signals from an eye tracker.

    A background thread receives them, so that no backlog builds up while a drive is paused.

    Args:
        address: `tcp://HOST:PORT` or `lsl:STREAM_NAME`.
    """

    def __init__(self, address: str) -> None:
        self.address = address
        self.sample_counts = dict.fromkeys(("received", "invalid", "impossible", "late", "unreadable"), 0)
        self._receiver = open_receiver(address)
        self._latest = dict.fromkeys(FACE_SIGNALS, (math.nan, -math.inf))  # Value and measurement time.
        self._last_received_s = -math.inf
        self._error_message: str | None = None
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._receive_samples, name="eyes", daemon=True)
        self._thread.start()

    def read_signals(self) -> dict[str, float]:
        """Return every face signal; NaN where it is invalid, out of range, absent or stale."""
        now_s = time.monotonic()
        return {
            name: value if now_s - measured_s <= SIGNAL_SPECS[name].hold_s else math.nan
            for name, (value, measured_s) in self._latest.items()
        }

    def get_error_message(self) -> str | None:
        """Return the reason why `eye_openness` is missing, or None if it is available."""
        if not math.isnan(self.read_signals()["eye_openness"]):
            return None
        if self._last_received_s == -math.inf:
            return f"nothing received from {self.address}"
        silent_s = time.monotonic() - self._last_received_s
        if silent_s > _SILENCE_TIMEOUT_S:
            return f"nothing received from {self.address} for {silent_s:.0f} s"
        return f"{self.address}: {self._error_message or 'no recent eye_openness'}"

    def _receive_samples(self) -> None:
        while not self._stop_event.is_set():
            try:
                if (sample := self._receiver.receive_sample(_POLL_TIMEOUT_S)) is None:
                    continue
                self._error_message = self._store_sample(sample)
            except MalformedSampleError as error:
                self.sample_counts["unreadable"] += 1
                self._error_message = f"not an eye sample ({error})"
            self._last_received_s = time.monotonic()
        self._receiver.close()

    def _store_sample(self, sample: EyeSample) -> str | None:
        """Store `sample`, and return an error message if it is invalid, late or out of range."""
        self.sample_counts["received"] += 1
        values, error_message = sample.values, None
        if not sample.is_valid:
            self.sample_counts["invalid"] += 1
            values, error_message = dict.fromkeys(FACE_SIGNALS, math.nan), "the tracker detects no face"
        elif abs(sample.age_s) > SIGNAL_SPECS["eye_openness"].hold_s:
            self.sample_counts["late"] += 1
            if sample.age_s < 0:  # The sender's clock is wrong, so the age is unknown.
                return f"timestamps are {-sample.age_s:.1f} s in the future"
            error_message = f"samples arrive {sample.age_s:.1f} s late"
        measured_s = time.monotonic() - max(sample.age_s, 0.0)
        for name, value in values.items():
            spec = SIGNAL_SPECS[name]
            if is_out_of_range(name, value):
                self.sample_counts["impossible"] += 1
                value, error_message = math.nan, f"{name} is {value:g}, outside {spec.low:g} to {spec.high:g}"
            self._latest[name] = (value, measured_s)
        return error_message

    def close(self) -> None:
        self._stop_event.set()
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class EyePublisher:
    """Sends samples to any number of `EyeSource`s. With port `*`, `address` holds the assigned port.

    An `address` that is not loopback requires the CURVE keys in `key_directory`.
    """

    def __init__(self, address: str = DEFAULT_ADDRESS, key_directory: Path | None = None) -> None:
        self._exit_stack = ExitStack()
        self._socket = self._exit_stack.enter_context(bind_socket(zmq.PUB, address, key_directory))
        self.address = get_endpoint(self._socket)

    def send_sample(self, time_s: float, values: Mapping[str, float] | None) -> None:
        """Publish `values`, or None without a face, measured at `time_s` on any monotonic clock."""
        fields = {
            name: float(value) if math.isfinite(value) else None for name, value in (values or {}).items()
        }
        self._socket.send_json({"time_s": time_s, "valid": values is not None, **fields})

    def close(self) -> None:
        self._exit_stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
