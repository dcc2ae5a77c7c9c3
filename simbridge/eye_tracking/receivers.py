"""ZeroMQ and LSL receivers for eye samples. Both report the age of a sample on arrival."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Protocol
from urllib.parse import parse_qsl

import zmq
from pydantic import BaseModel, Field, ValidationError

from simbridge.core.errors import InputError, format_suggestion
from simbridge.core.signals import FACE_SIGNALS
from simbridge.messaging import lsl
from simbridge.messaging.sockets import set_client_keys

_MAX_CLOCK_DRIFT = 1e-3  # Seconds per second; ten times the drift between two poor clocks.
_MIN_STALL_S = 0.1
_STALL_RECOVERY_S = 1.0
_MAX_MESSAGE_BYTES = 1 << 16
_MIN_VALIDITY = 0.5  # An LSL validity channel may be a flag or a confidence.


@dataclass(frozen=True)
class EyeSample:
    """One tracker sample. `values` holds any subset of the face signals."""

    age_s: float
    is_valid: bool
    values: Mapping[str, float]


class MalformedSampleError(ValueError):
    """One message is not an eye sample. The receiver remains usable."""


class EyeReceiver(Protocol):
    """A connection to an eye tracker."""

    def receive_sample(self, timeout_s: float) -> EyeSample | None:
        """Return the next sample, or None after `timeout_s`."""

    def close(self) -> None: ...


def open_receiver(address: str) -> EyeReceiver:
    """Connect to `address`, which is `tcp://HOST:PORT` or `lsl:STREAM_NAME`."""
    scheme, _, stream = address.partition(":")
    if scheme == "lsl" and stream:
        return LslReceiver(stream)
    if scheme in ("tcp", "ipc"):
        return ZmqReceiver(address)
    raise InputError(f"the eye source '{address}' is neither tcp://HOST:PORT nor lsl:STREAM_NAME")


class SenderClock:
    """Estimates message age from a clock with an unknown origin. The minimum delay counts as zero.

    A sudden rise in the delay is a backlog or a stall of the sender's clock. A backlog drains or keeps
    growing, so a rise that remains after one second of regular messages is attributed to the clock.
    """

    def __init__(self) -> None:
        self._min_delay_s = math.inf
        self._last_sent_s = self._last_arrived_s = math.nan  # Of the first message with the latest timestamp.
        self._stall_s = self._regular_duration_s = 0.0

    def estimate_age_s(self, sent_s: float, arrived_s: float) -> float:
        """Return the age of a message stamped `sent_s` by the sender and `arrived_s` by the local clock."""
        sent_step_s, arrival_step_s = sent_s - self._last_sent_s, arrived_s - self._last_arrived_s
        if sent_step_s < 0:  # The sender has restarted.
            self._min_delay_s, self._stall_s = math.inf, 0.0
        elif sent_step_s > 0:
            self._min_delay_s += _MAX_CLOCK_DRIFT * arrival_step_s
            self._regular_duration_s += min(sent_step_s, arrival_step_s)
            if arrival_step_s - sent_step_s > _MIN_STALL_S:
                self._stall_s += arrival_step_s - sent_step_s
                self._regular_duration_s = 0.0
            elif self._regular_duration_s >= _STALL_RECOVERY_S:
                self._min_delay_s += self._stall_s
                self._stall_s = 0.0
        if sent_step_s != 0:
            self._last_sent_s, self._last_arrived_s = sent_s, arrived_s
        self._min_delay_s = min(self._min_delay_s, arrived_s - sent_s)
        return arrived_s - sent_s - self._min_delay_s


class _EyeMessage(BaseModel):
    time_s: Annotated[float, Field(allow_inf_nan=False)]
    valid: bool = True
    eye_openness: float | None = None
    mouth_openness: float | None = None
    head_pitch_deg: float | None = None
    head_yaw_deg: float | None = None
    gaze_yaw_deg: float | None = None
    gaze_pitch_deg: float | None = None


class ZmqReceiver:
    """Receives JSON objects from the PUB socket at `address`. A leading topic frame is ignored.

    The suffix `?keys=DIRECTORY` enables CURVE.
    """

    def __init__(self, address: str) -> None:
        self._clock = SenderClock()
        self._socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)
        self._socket.setsockopt(zmq.MAXMSGSIZE, _MAX_MESSAGE_BYTES)
        self._socket.subscribe(b"")
        endpoint, _, key_directory = address.partition("?keys=")
        self._socket.setsockopt(zmq.IPV6, endpoint.startswith("tcp://["))
        try:
            if key_directory:
                set_client_keys(self._socket, Path(key_directory).expanduser())
            self._socket.connect(endpoint)
        except InputError:
            self.close()
            raise
        except zmq.ZMQError as error:
            self.close()
            raise InputError(f"the eye source '{address}' is not of the form tcp://HOST:PORT") from error

    def receive_sample(self, timeout_s: float) -> EyeSample | None:
        if not self._socket.poll(round(1000 * timeout_s)):
            return None
        try:
            message = _EyeMessage.model_validate_json(self._socket.recv_multipart()[-1])
        except ValidationError as error:
            first_error = error.errors()[0]
            raise MalformedSampleError(
                ": ".join([*map(str, first_error["loc"]), first_error["msg"]])
            ) from error
        fields = message.model_dump(include=set(FACE_SIGNALS), exclude_unset=True)
        values = {name: math.nan if value is None else value for name, value in fields.items()}
        return EyeSample(self._clock.estimate_age_s(message.time_s, time.monotonic()), message.valid, values)

    def close(self) -> None:
        self._socket.close(linger=0)


class LslReceiver:
    """Receives the LSL stream `NAME`, or `NAME?signal=LABEL&signal=LABEL/DIVISOR` to map labels and units."""

    def __init__(self, address: str) -> None:
        name, _, query = address.partition("?")
        self._channels = {signal: (signal, 1.0) for signal in (*FACE_SIGNALS, "valid")}
        self._required_labels = []
        for signal, source in parse_qsl(query, keep_blank_values=True):
            if signal not in self._channels:
                raise InputError(
                    f"lsl:{address}: no signal '{signal}'; {format_suggestion(signal, self._channels)}"
                )
            label, _, divisor = source.partition("/")
            try:
                self._channels[signal] = (label, 1 / float(divisor or 1))
            except (ValueError, ZeroDivisionError) as error:
                raise InputError(f"lsl:{address}: cannot divide by '{divisor}'") from error
            self._required_labels.append(label)
        self._inlet = lsl.LslInlet(name)

    def receive_sample(self, timeout_s: float) -> EyeSample | None:
        sample = self._inlet.pull_sample(timeout_s)
        if sample is None:
            time.sleep(0.01)  # Without a stream, `pull_sample` returns at once.
            return None
        time_s, channels = sample
        for label in (*self._required_labels, self._channels["eye_openness"][0]):
            if not isinstance(channels.get(label), int | float):
                raise MalformedSampleError(f"no numeric channel '{label}' among {', '.join(channels)}")
        values = {
            signal: channels[label] * scale
            for signal, (label, scale) in self._channels.items()
            if label in channels
        }
        return EyeSample(lsl.get_clock_s() - time_s, values.pop("valid", 1.0) >= _MIN_VALIDITY, values)

    def close(self) -> None:
        self._inlet.close()
