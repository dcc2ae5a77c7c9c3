"""Publish a drive's signals, estimates and events on a ZeroMQ XPUB socket as they occur."""

import contextlib
import math
from collections import Counter
from collections.abc import Mapping
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, Self

import polars as pl
import zmq

from simbridge.core.events import Event
from simbridge.core.signals import SIGNAL_NAMES, TICK_S, Chunk
from simbridge.messaging.protocol import DEFAULT_VEHICLE, encode_message, to_signal_dict
from simbridge.messaging.sockets import bind_socket, get_endpoint
from simbridge.simulation.results import StepResult

_SEND_QUEUE_LENGTH = 10_000  # Messages per subscriber. While its queue is full, new messages are dropped.
_SUBSCRIBE_FLAG, _UNSUBSCRIBE_FLAG = b"\1", b"\0"


class _Message(NamedTuple):
    topic: str
    time_s: float
    fields: Mapping[str, object]


class Publisher:
    """A non-blocking publisher, which serializes nothing for a topic without subscribers.

    Args:
        address: tcp://HOST:PORT to bind. Port * selects a free port.
        key_directory: The CURVE keys, which any address other than loopback requires.

    Attributes:
        address: The bound endpoint.
    """

    def __init__(self, address: str, key_directory: Path | None = None) -> None:
        self._exit_stack = contextlib.ExitStack()
        self._socket = self._exit_stack.enter_context(
            bind_socket(zmq.XPUB, address, key_directory, send_queue_length=_SEND_QUEUE_LENGTH)
        )
        self.address = get_endpoint(self._socket)
        self._subscribed_prefixes: set[bytes] = set()
        # What `publish_tick` and `publish_event` have sent, and `publish_chunk` must therefore skip.
        self._last_sample_time_s = -math.inf
        self._sent_event_keys: Counter[tuple[float, str]] = Counter()

    def publish_chunk(self, chunk: Chunk) -> None:
        """Publish the rows of `chunk` in time order, except those that were already published."""
        messages: list[_Message] = []
        if self.has_subscriber("estimates"):
            messages += _list_messages("estimates", chunk.estimates)
        if self.has_subscriber("sample"):
            new_rows = chunk.signals.filter(pl.col("time_s") > self._last_sample_time_s + TICK_S / 2)
            messages += _list_messages("sample", new_rows.select("time_s", signals=pl.struct(SIGNAL_NAMES)))
        for message in _list_messages("event", chunk.events):
            if self._sent_event_keys[key := (message.time_s, str(message.fields["kind"]))]:
                self._sent_event_keys -= Counter([key])
            elif self.has_subscriber("event"):
                messages.append(message)
        for message in sorted(messages, key=attrgetter("time_s")):
            self._send_message(message.topic, DEFAULT_VEHICLE, message.fields)

    def publish_tick(self, step: StepResult) -> None:
        """Publish the sample and the events of `step`, without waiting for their chunk."""
        self._last_sample_time_s = step.sample_time_s
        if self.has_subscriber("sample"):
            signals = to_signal_dict(list(step.signals.values()))
            self._send_message("sample", DEFAULT_VEHICLE, {"time_s": step.sample_time_s, "signals": signals})
        for event in step.events:
            self.publish_event(event)

    def publish_event(self, event: Event) -> None:
        """Publish `event`, without waiting for its chunk."""
        self._sent_event_keys[event.time_s, event.kind] += 1
        self.publish_message("event", DEFAULT_VEHICLE, event._asdict())

    def publish_message(self, topic: str, vehicle: str, fields: Mapping[str, object]) -> None:
        """Publish `fields` of `vehicle` under `topic`, if that topic has a subscriber."""
        if self.has_subscriber(topic):
            self._send_message(topic, vehicle, fields)

    def has_subscriber(self, topic: str) -> bool:
        """Process pending subscription messages, and return whether any subscription matches `topic`."""
        # XPUB delivers a prefix's first subscription and its last cancellation, after a flag byte.
        for _ in range(_SEND_QUEUE_LENGTH):
            if not self._socket.poll(0):
                break
            subscription = self._socket.recv()
            flag, prefix = subscription[:1], subscription[1:]
            if flag == _SUBSCRIBE_FLAG:
                self._subscribed_prefixes.add(prefix)
            elif flag == _UNSUBSCRIBE_FLAG:
                self._subscribed_prefixes.discard(prefix)
        return topic.encode().startswith(tuple(self._subscribed_prefixes))

    def _send_message(self, topic: str, vehicle: str, fields: Mapping[str, object]) -> None:
        self._socket.send(topic.encode(), zmq.SNDMORE)
        self._socket.send(encode_message(topic, vehicle=vehicle, **fields))

    def close(self) -> None:
        """Close the socket."""
        self._exit_stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _list_messages(topic: str, table: pl.DataFrame) -> list[_Message]:
    return [_Message(topic, row["time_s"], row) for row in table.iter_rows(named=True)]
