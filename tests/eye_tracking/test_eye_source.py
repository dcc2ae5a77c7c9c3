import json
import math
import time
from socket import AF_INET6, create_server

import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from simbridge.core.errors import BackendError, InputError
from simbridge.core.signals import FACE_SIGNALS
from simbridge.eye_tracking.eye_source import EyePublisher, EyeSource
from simbridge.eye_tracking.receivers import SenderClock
from tests.helpers import wait_until


@pytest.fixture
def connection():
    """Yield an eye source, and a function that repeats a message on a plain PUB socket until a condition."""
    with zmq.Context.instance().socket(zmq.PUB) as socket:
        port = socket.bind_to_random_port("tcp://127.0.0.1")

        def send_until(condition, message, delay_s=0.0, topic=()):
            def send_message():
                stamped = {"time_s": time.time() - delay_s} | message if isinstance(message, dict) else None
                socket.send_multipart([*topic, json.dumps(stamped).encode() if stamped else message])

            wait_until(condition, send_message)

        with EyeSource(f"tcp://127.0.0.1:{port}") as eyes:
            yield eyes, send_until


def test_eyes_are_missing_before_the_first_sample_and_after_the_last(connection):
    eyes, send_until = connection
    assert list(eyes.read_signals()) == list(FACE_SIGNALS)
    assert all(map(math.isnan, eyes.read_signals().values()))
    assert eyes.get_error_message() == f"nothing received from {eyes.address}"

    send_until(
        lambda: eyes.read_signals()["eye_openness"] == 0 and eyes.get_error_message() is None,
        {"eye_openness": 0},
    )
    assert math.isnan(eyes.read_signals()["head_yaw_deg"])
    time.sleep(0.4)
    assert math.isnan(eyes.read_signals()["eye_openness"])  # A dead tracker is not a sleeping driver.
    wait_until(lambda: "nothing received" in eyes.get_error_message())


@pytest.mark.parametrize(
    ("message", "expected_error", "counter_name"),
    [
        ({"eye_openness": 0, "valid": False}, "detects no face", "invalid"),
        ({"eye_openness": 87}, "eye_openness is 87, outside -0.5 to 2.5", "impossible"),
        ({"eye_openness": None}, "no recent eye_openness", "received"),
        ({"eye_openness": "open"}, "not an eye sample (eye_openness", "unreadable"),
        (b'{"eye_openness": 0}', "time_s: Field required", "unreadable"),
        (b"\x80\x04", "Invalid JSON", "unreadable"),
    ],
)
def test_invalid_sample_is_missing_and_reports_its_error(connection, message, expected_error, counter_name):
    eyes, send_until = connection
    send_until(lambda: eyes.read_signals()["eye_openness"] == 1, {"eye_openness": 1})
    send_until(lambda: expected_error in (eyes.get_error_message() or ""), message)
    assert math.isnan(eyes.read_signals()["eye_openness"])
    assert eyes.sample_counts[counter_name] > 0
    send_until(
        lambda: eyes.read_signals()["eye_openness"] == 0.5,
        {"eye_openness": 0.5, "pupil_mm": 3},
        topic=[b"eyes"],
    )


def test_a_tracker_that_repeats_a_frozen_sample_goes_stale(connection):
    eyes, send_until = connection
    frozen = {"time_s": 12.0, "eye_openness": 0}
    send_until(lambda: eyes.read_signals()["eye_openness"] == 0, frozen)
    send_until(lambda: "s late" in (eyes.get_error_message() or ""), frozen)


@given(origin_s=st.floats(-2e9, 2e9), delays_s=st.lists(st.floats(0, 3), min_size=1, max_size=30))
def test_age_is_the_excess_over_the_minimum_delay_for_any_clock_origin(origin_s, delays_s):
    clock, arrived_s = SenderClock(), 0.0
    for index, delay_s in enumerate([0.0, *delays_s]):
        sent_s = index / 30
        arrived_s = max(arrived_s, sent_s + delay_s)
        assert clock.estimate_age_s(origin_s + sent_s, 500 + arrived_s) == pytest.approx(
            arrived_s - sent_s, abs=0.005
        )


def test_neither_a_slow_clock_nor_a_restart_makes_samples_stale():
    clock = SenderClock()
    assert max(clock.estimate_age_s(now_s * (1 - 1e-4), now_s) for now_s in range(4 * 3600)) < 1e-6
    assert clock.estimate_age_s(0.0, 20_000) == 0


def test_source_reconnects_to_a_restarted_publisher():
    first = EyePublisher("tcp://127.0.0.1:*")
    with EyeSource(first.address) as eyes:
        with first:
            closed = {"eye_openness": 0.0, "head_yaw_deg": math.nan}
            wait_until(
                lambda: eyes.get_error_message() is None, lambda: first.send_sample(time.time(), closed)
            )
            with pytest.raises(BackendError, match="in use"):
                EyePublisher(first.address)
        wait_until(lambda: eyes.get_error_message() is not None)
        with EyePublisher(first.address) as second:
            wait_until(
                lambda: eyes.read_signals()["eye_openness"] == 1,
                lambda: second.send_sample(time.monotonic(), {"eye_openness": 1}),
            )


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("5560", "neither tcp"),
        ("lsl:", "neither tcp"),
        ("tcp://127.0.0.1", "not of the form"),
        ("lsl:tracker?eye_open=left", "did you mean 'eye_openness'"),
        ("lsl:tracker?eye_openness=left/0", "cannot divide by '0'"),
    ],
)
def test_invalid_address_raises_input_error(address, message):
    with pytest.raises(InputError, match=message):
        EyeSource(address)


@pytest.mark.parametrize("repeats_timestamp", [True, False])
@pytest.mark.parametrize("stall_ticks", [9, 30, 900])
def test_samples_are_fresh_one_second_after_a_clock_stall(stall_ticks, repeats_timestamp):
    clock, ages_s = SenderClock(), []
    for tick in range(stall_ticks + 150):
        stalled_ticks = min(max(tick - 60, 0), stall_ticks)
        if repeats_timestamp or not 60 < tick <= 60 + stall_ticks:
            ages_s.append(clock.estimate_age_s((tick - stalled_ticks) / 30, 500 + tick / 30))
    assert max(ages_s) == pytest.approx(stall_ticks / 30, abs=0.05)
    assert max(ages_s[-55:]) < 0.01


@pytest.mark.parametrize("interval_s", [0.04, 0.3])
def test_tracker_that_keeps_falling_behind_stays_stale(interval_s):
    clock = SenderClock()
    ages_s = [clock.estimate_age_s(index / 30, index * interval_s) for index in range(600)]
    assert ages_s[-1] == pytest.approx(599 * (interval_s - 1 / 30), rel=0.01)


def assert_sample_arrives(publisher, address):
    with EyeSource(address) as eyes:
        wait_until(
            lambda: eyes.read_signals()["eye_openness"] == 1,
            lambda: publisher.send_sample(time.monotonic(), {"eye_openness": 1}),
            timeout_s=20,
        )


def test_source_receives_over_ipv6():
    try:
        create_server(("::1", 0), family=AF_INET6).close()
    except OSError:
        pytest.skip("no IPv6 loopback interface")
    with EyePublisher("tcp://[::1]:*") as publisher:
        assert_sample_arrives(publisher, publisher.address)


def test_source_receives_with_keys_whose_path_resembles_a_glob(tmp_path):
    with EyePublisher("tcp://127.0.0.1:*", tmp_path / "keys [lab]") as publisher:
        assert_sample_arrives(publisher, f"{publisher.address}?keys={tmp_path / 'keys [lab]'}")


def test_eyes_command_requires_keys_beyond_loopback(cli, tmp_path):
    status, _, error = cli("eyes", tmp_path / "absent.mp4", "--publish", "tcp://0.0.0.0:5560")
    assert (status, "needs CURVE keys; set --keys" in error) == (2, True)
