"""Lab Streaming Layer (LSL): outlets for a drive's signals and markers, and an inlet for a named stream."""

import functools
import json
import math
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self

from simbridge.core.errors import BackendError, import_extra
from simbridge.core.signals import SIGNAL_NAMES, TICKS_PER_S

if TYPE_CHECKING:
    from pylsl import StreamInlet

SIGNALS_STREAM_NAME = "simbridge-signals"
MARKERS_STREAM_NAME = "simbridge-markers"

# By default liblsl broadcasts its discovery queries. A query to 127.0.0.1 reaches only one local outlet;
# listing that address under KnownPeers makes liblsl also query each outlet's own port.
_LOOPBACK_CONFIG = """
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
MachineAddresses = {127.0.0.1}
ListenAddress = 127.0.0.1
Interfaces = {127.0.0.1}
[lab]
KnownPeers = {127.0.0.1}
[log]
level = -3
"""
_UNIT_BY_SUFFIX = {"s": "s", "m": "m", "mps": "m/s", "mps2": "m/s^2", "deg": "degrees"}
_HANDSHAKE_TIMEOUT_S = 2.0
_is_network_allowed = False


def allow_network_discovery() -> None:
    """Use the site's lsl_api.cfg, or liblsl's defaults, instead of restricting discovery to loopback.

    Raises:
        BackendError: pylsl is already loaded for loopback. liblsl reads its configuration only once.
    """
    global _is_network_allowed
    if load_pylsl.cache_info().currsize and not _is_network_allowed:
        raise BackendError("LSL is already configured for loopback; allow network discovery before using it")
    _is_network_allowed = True


@functools.cache
def load_pylsl() -> ModuleType:
    """Import pylsl, with discovery restricted to loopback unless `allow_network_discovery` was called.

    Raises:
        BackendError: pylsl or liblsl is absent, or too old to be configured.
    """
    try:
        pylsl = import_extra("pylsl", "lsl")
        if not _is_network_allowed:
            pylsl.set_config_content(_LOOPBACK_CONFIG)
    except RuntimeError as error:
        raise BackendError(f"cannot use LSL: {str(error).splitlines()[0]}") from error
    return pylsl


def get_clock_s() -> float:
    """Return the local LSL clock, which timestamps every LSL stream of this machine."""
    return load_pylsl().local_clock()


class LslOutlets:
    """The signals stream and the markers stream of a drive.

    Args:
        source_id: The prefix of both streams' source IDs, by which a recorder reconnects to them.
    """

    def __init__(self, source_id: str) -> None:
        pylsl = load_pylsl()
        labels = ["time_s", *SIGNAL_NAMES]
        signals_info = pylsl.StreamInfo(
            SIGNALS_STREAM_NAME, "Driving", len(labels), TICKS_PER_S, "double64", f"{source_id}-signals"
        )
        signals_info.set_channel_labels(labels)
        signals_info.set_channel_units(
            [_UNIT_BY_SUFFIX.get(label.rpartition("_")[2], "none") for label in labels]
        )
        markers_info = pylsl.StreamInfo(
            MARKERS_STREAM_NAME, "Markers", 1, pylsl.IRREGULAR_RATE, "string", f"{source_id}-markers"
        )
        self._signals_outlet = pylsl.StreamOutlet(signals_info)
        self._markers_outlet = pylsl.StreamOutlet(markers_info)

    def push_signals(self, time_s: float, values: Iterable[float], lsl_time_s: float) -> None:
        """Send the drive's `time_s`, then `values` in `SIGNAL_NAMES` order, with timestamp `lsl_time_s`."""
        self._signals_outlet.push_sample([time_s, *values], lsl_time_s)

    def push_marker(self, event: Mapping[str, object], lsl_time_s: float | None = None) -> None:
        """Send `event` as a JSON object, stamped `lsl_time_s` or now. NaN and infinity become null."""
        fields = {
            key: None if isinstance(value, float) and not math.isfinite(value) else value
            for key, value in event.items()
        }
        self._markers_outlet.push_sample([json.dumps(fields)], lsl_time_s or get_clock_s())

    def close(self) -> None:
        """Release both outlets. pylsl closes an outlet when it is garbage-collected."""
        self._signals_outlet = self._markers_outlet = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class LslInlet:
    """Receives the newest stream called `name`, and reconnects whenever that stream restarts."""

    def __init__(self, name: str) -> None:
        self._pylsl = load_pylsl()
        self._resolver = self._pylsl.ContinuousResolver(forget_after=2.0)
        self._name = name
        self._inlet: StreamInlet | None = None
        self._labels: list[str] = []

    def pull_sample(self, timeout_s: float) -> tuple[float, dict[str, Any]] | None:
        """Wait up to `timeout_s` for a sample.

        Returns:
            The sample's time on the `get_clock_s` clock, and its values (numbers or strings) by channel
            label. None on timeout, or immediately while the stream does not exist.
        """
        try:
            self._inlet = self._inlet or self._open_inlet()
            if self._inlet is None:
                return None
            values, time_s = self._inlet.pull_sample(timeout_s)
        except self._pylsl.util.LostError, self._pylsl.util.TimeoutError:
            self._inlet = None
            return None
        return None if values is None else (time_s, dict(zip(self._labels, values, strict=False)))

    def _open_inlet(self) -> StreamInlet | None:
        streams = [stream for stream in self._resolver.results() if stream.name() == self._name]
        if not streams:
            return None
        newest = max(streams, key=lambda stream: stream.created_at())
        # liblsl's recovery requires the same source ID, which a restarted tracker may not keep.
        inlet = self._pylsl.StreamInlet(
            newest, max_buflen=2, recover=False, processing_flags=self._pylsl.proc_clocksync
        )
        labels = inlet.info(_HANDSHAKE_TIMEOUT_S).get_channel_labels() or [None] * newest.channel_count()
        self._labels = [label or str(number) for number, label in enumerate(labels, start=1)]
        inlet.time_correction(_HANDSHAKE_TIMEOUT_S)
        inlet.open_stream(_HANDSHAKE_TIMEOUT_S)
        return inlet

    def close(self) -> None:
        """Release the inlet and stop discovery."""
        self._inlet = self._resolver = None
