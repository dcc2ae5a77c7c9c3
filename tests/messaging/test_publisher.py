import json

import polars as pl
import pytest
import zmq
from polars.testing import assert_frame_equal

from simbridge.core.events import Event
from simbridge.core.signals import SIGNAL_NAMES
from simbridge.messaging import sockets
from simbridge.messaging.publisher import Publisher
from simbridge.scenario.loader import resolve_scenario
from simbridge.simulation.config import OutputConfig
from simbridge.simulation.session import SimulationSession
from tests.helpers import wait_until

EYE_CLOSURE_OVERRIDES = {
    "fault": [{"kind": "bias", "signals": ["eye_openness"], "offset": -1, "at_s": 3.2, "for_s": 3}]
}


@pytest.fixture
def publisher(stack):
    return stack.enter_context(Publisher("tcp://127.0.0.1:*"))


@pytest.fixture
def subscribe(stack, publisher):
    def create_subscriber(prefix, topic):
        socket = stack.enter_context(sockets.connect_socket(zmq.SUB, publisher.address))
        socket.subscribe(prefix)
        wait_until(lambda: publisher.has_subscriber(topic))
        return socket

    return create_subscriber


def receive_messages(socket):
    messages = {"sample": [], "estimates": [], "event": []}
    while socket.poll(300):
        topic, body = socket.recv_multipart()
        messages[topic.decode()].append(json.loads(body, parse_constant=pytest.fail))
    return messages


def create_session(duration_s, publisher):
    scenario = resolve_scenario("monotone-highway", EYE_CLOSURE_OVERRIDES, duration=duration_s)
    return SimulationSession(
        scenario,
        output=OutputConfig(
            chunk_callbacks=[publisher.publish_chunk],
            step_callbacks=[publisher.publish_tick],
            added_event_callbacks=[publisher.publish_event],
        ),
    )


@pytest.mark.parametrize("stepped_tick_count", [0, 140, 300])
def test_subscriber_receives_every_row_exactly_once(publisher, subscribe, stepped_tick_count):
    socket = subscribe("", "sample")
    with create_session(10, publisher) as session:
        session.add_event(Event(0.0, "kss_rating", value=5.1))
        for _ in range(stepped_tick_count):
            session.advance_tick()
        session.run_to_end()
    run, messages = session.result, receive_messages(socket)
    signals = pl.DataFrame(
        [
            {name: value and float(value) for name, value in message["signals"].items()}
            for message in messages["sample"]
        ],
        dict.fromkeys(SIGNAL_NAMES, pl.Float32),
    )
    assert_frame_equal(signals, run.signals.select(SIGNAL_NAMES).cast(pl.Float32), check_exact=True)
    assert [message["time_s"] for message in messages["sample"]] == run.signals["time_s"].to_list()
    assert [message["p_drowsy"] for message in messages["estimates"]] == run.estimates["p_drowsy"].to_list()
    assert (
        sorted((message["time_s"], message["kind"]) for message in messages["event"])
        == run.events.select("time_s", "kind").rows()
    )


def test_alert_is_published_on_its_tick(publisher, subscribe):
    socket = subscribe("event", "event")
    assert not publisher.has_subscriber("sample")
    with create_session(10, publisher) as session:
        while session.latest_step.foreground_alert is None:
            session.advance_tick()
        assert receive_messages(socket)["event"][-1]["kind"] == "microsleep"


def test_blocked_subscriber_loses_messages_without_blocking_run(publisher, subscribe):
    socket = subscribe("sample", "sample")
    with create_session(1200, publisher) as session:
        session.run_to_end()
    assert session.result.summary["duration_s"] == 1200
    assert 0 < len(receive_messages(socket)["sample"]) < 1200 * 30


def test_server_publishes_under_vehicle_name(publisher, subscribe, serve, connect_client):
    socket = subscribe("", "sample")
    client = connect_client(serve(publisher=publisher))
    client.send_request("start", vehicle="truck")
    for tick in range(120):
        client.send_sample(50 + tick / 30, "truck", speed_mps=25, eye_openness=float(tick < 60))
    messages = receive_messages(socket)
    assert [len(messages[topic]) for topic in ("sample", "estimates")] == [120, 4]
    assert [(message["vehicle"], message["kind"]) for message in messages["event"]] == [
        ("truck", "microsleep")
    ]
