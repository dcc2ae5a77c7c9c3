import contextlib
import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import zmq
from polars.testing import assert_frame_equal

import simbridge
from simbridge.messaging import protocol, server, sockets, vehicle_session
from simbridge.messaging.recording import prepare_output_directory
from simbridge.recording import journal
from tests.helpers import assert_same_tables, wait_until


@pytest.fixture(scope="module")
def samples():
    """70 s of a drowsy driver at an irregular 21 Hz, with Unix timestamps, with a gap and dropouts."""
    signals = simbridge.run("monotone-highway", duration=70, overrides={"driver.kss": 9}).signals
    rng = np.random.default_rng(1)
    return (
        signals.select("time_s", "speed_mps", "lateral_offset_m", "gap_front_m", "eye_openness", "kss")
        .with_columns(
            pl.col("time_s") + 1.7e9 + pl.Series(rng.uniform(0, 0.02, signals.height)),
            pl.when(pl.col("time_s").is_between(50, 52))
            .then(0)
            .otherwise("eye_openness")
            .alias("eye_openness"),
            pl.when(pl.col("time_s") % 20 < 1)
            .then(np.nan)
            .otherwise("lateral_offset_m")
            .alias("lateral_offset_m"),
        )
        .filter(pl.Series(rng.random(signals.height) < 0.7), ~(pl.col("time_s") - 1.7e9).is_between(30, 34))
    )


def test_file_replay_monitor_class_and_server_give_equal_tables(samples, serve, connect_client, tmp_path):
    samples.write_csv(tmp_path / "log.csv")
    from_file = simbridge.replay(tmp_path / "log.csv")
    assert from_file.estimates["p_drowsy"].n_unique() > 3
    assert "microsleep" in from_file.events["kind"]

    monitor, client = simbridge.Monitor(record=True), connect_client(serve(output_directory=tmp_path))
    client.send_request("start")
    replies = []
    for row in samples.iter_rows(named=True):
        replies.append(client.send_sample(**row))
        del row["kss"]
        monitor.update(**row)
    summary = client.send_request("end")["summary"]

    served, from_class = simbridge.load(tmp_path / "ego"), monitor.take()
    for tables in (served, from_class, simbridge.replay(tmp_path / "ego")):
        assert_frame_equal(tables.estimates, from_file.estimates, check_exact=True)
        assert_frame_equal(tables.events, from_file.events, check_exact=True, check_row_order=False)
    assert_frame_equal(served.signals, from_file.signals, check_exact=True)
    replied_estimates = pl.DataFrame(
        [reply["estimates"] for reply in replies if "estimates" in reply], served.estimates.schema
    )
    assert replied_estimates.height > 60
    assert_frame_equal(
        replied_estimates,
        served.estimates.filter(pl.col("time_s").is_in(replied_estimates["time_s"].implode())),
        check_exact=True,
    )
    assert sum(len(reply["events"]) for reply in replies) == served.events.height
    assert summary["mean_p_drowsy"] == pytest.approx(from_file.summary["mean_p_drowsy"])


def test_file_replay_monitor_class_and_server_reject_same_values(serve, connect_client, tmp_path):
    throttles, lanes = [0.5] * 30, [1.0] * 30
    throttles[3], throttles[7], lanes[5] = 1 + 1e-9, 1.001, 1.5  # The first rounds to 1 when it is stored.
    samples = pl.DataFrame({"time_s": np.arange(30) / 30, "throttle": throttles, "lane": lanes})
    samples.write_csv(tmp_path / "log.csv")
    monitor, client = simbridge.Monitor(record=True), connect_client(serve(output_directory=tmp_path))
    client.send_request("start")
    for row in samples.iter_rows(named=True):
        client.send_sample(**row)
        monitor.update(**row)
    client.send_request("end")

    for tables in (simbridge.replay(tmp_path / "log.csv"), monitor.take(), simbridge.load(tmp_path / "ego")):
        assert tables.signals["throttle"].is_null().arg_true().to_list() == [7]
        assert tables.signals["lane"].is_null().arg_true().to_list() == [5]


def test_served_run_has_report(serve, connect_client, cli, tmp_path):
    client = connect_client(serve(output_directory=tmp_path))
    client.send_request("start", vehicle="bus-12")
    for step in range(100):
        client.send_sample(step / 10, "bus-12", speed_mps=20, eye_openness=1)
    client.send_request("end", vehicle="bus-12")
    assert cli("report", tmp_path / "bus-12")[0] == 0
    assert "bus-12" in (tmp_path / "bus-12" / "report.html").read_text("utf-8")


def test_vehicles_with_same_name_are_isolated(serve, connect_client, tmp_path):
    address = serve(output_directory=tmp_path)
    first, second = connect_client(address), connect_client(address)
    vehicles = [(first, "car", 0.0), (first, "Car", 1.0), (second, "car", 1.0)]
    assert [client.send_request("start", vehicle=name)["recording"] for client, name, _ in vehicles] == [
        "car",
        "Car-2",
        "car-3",
    ]
    for tick in range(120):
        states = [
            client.send_sample(tick / 30, name, speed_mps=30, eye_openness=openness if tick > 60 else 1)
            for client, name, openness in vehicles
        ]
    assert [state["active"] for state in states] == [{"microsleep": 1}, {}, {}]
    assert "not started on this connection" in second.send_request("end", vehicle="Car")["message"]


def encode_request(message_type="sample", **fields):
    return json.dumps({"version": 1, "type": message_type, **fields}).encode()


def test_invalid_request_gets_error_and_does_not_affect_other_clients(serve, connect_client):
    address = serve()
    faulty_client, other_client = connect_client(address), connect_client(address)
    for client in (faulty_client, other_client):
        client.send_request("start")
        client.send_sample(0)
    invalid_requests = [
        ([b""], "not JSON"),
        ([b"\xff\xfe"], "not JSON"),
        ([b"[" * 5000], "not JSON"),
        ([b"[]"], "not a JSON object"),
        ([b"a", b"b"], "one frame"),
        ([b" " * 40 * protocol.MAX_MESSAGE_BYTES], "over the limit of 65,536"),
        ([encode_request(version=2)], 'needs "version": 1'),
        ([encode_request("stop")], "not one of start, sample, end"),
        ([encode_request("start")], "already started"),
        ([encode_request("start", vehicle="../up")], "vehicle: "),
        ([encode_request("start", vehicle="b", context={"vehicle_width": 2})], "context.vehicle_width_m"),
        ([encode_request(time_s=1, signals={"speed": 3})], "did you mean 'speed_mps'"),
        ([encode_request(time_s=1, signals={"speed_mps": "fast"})], "signals.speed_mps"),
        ([encode_request(time_s=1, signals={"kss": 3})], "first sample"),
        ([encode_request(time_s=float("nan"), signals={})], "finite"),
        ([encode_request(time_s=0, signals={})], "increase"),
        ([encode_request(time_s=1e9, signals={})], "over the limit of 600 s"),
    ]
    for number, (frames, message) in enumerate(invalid_requests, 1):
        reply = faulty_client.send_frames(*frames)
        assert reply["type"] == "error"
        assert message in reply["message"]
        assert other_client.send_sample(number / 30)["type"] == "state"
    assert faulty_client.send_sample(0.1, speed_mps=120, lane=0.5)["impossible"] == ["speed_mps", "lane"]
    assert faulty_client.send_request("end")["summary"] == {
        "samples": 2,
        "refused_samples": 3,
        "impossible_samples": 2,
    }


def test_client_that_never_receives_does_not_block_server(serve, connect_client, stack):
    address = serve()
    socket = stack.enter_context(sockets.connect_socket(zmq.DEALER, address))
    for _ in range(3000):
        socket.send(encode_request("start"))
    assert connect_client(address).send_request("start")["type"] == "ok"


def test_vehicle_count_and_sample_rate_limits(serve, connect_client, monkeypatch):
    monkeypatch.setattr(server, "MAX_VEHICLES", 1)
    client = connect_client(serve())
    client.send_request("start")
    assert "limit of 1 vehicles" in client.send_request("start", vehicle="more")["message"]
    replies = [client.send_sample(step * 1e-4) for step in range(vehicle_session.MAX_SAMPLE_RATE_HZ + 1)]
    assert [reply["type"] for reply in replies[-2:]] == ["state", "error"]
    assert client.send_sample(1.0)["type"] == "state"


def test_idle_vehicle_expires_with_complete_recording(serve, connect_client, tmp_path):
    client = connect_client(serve(idle_s=1, output_directory=tmp_path))
    client.send_request("start")
    client.send_sample(0, speed_mps=20)
    wait_until(lambda: json.loads((tmp_path / "ego" / "run.json").read_text())["finished"])
    run = simbridge.load(tmp_path / "ego")
    assert (run.summary["ended_by"], run.signals["speed_mps"].to_list()) == ("idle", [20])
    assert "expired after 1 s" in client.send_sample(1)["message"]


def test_only_authorized_keys_get_reply(serve, connect_client, tmp_path):
    address = serve(keys=tmp_path / "keys")
    (other_keys := tmp_path / "other").mkdir()
    zmq.auth.create_certificates(other_keys, "client")
    (other_keys / "server.key").write_bytes((tmp_path / "keys" / "server.key").read_bytes())
    unauthorized_sockets = [connect_client(address).socket, connect_client(address, other_keys).socket]
    for socket in unauthorized_sockets:
        with contextlib.suppress(zmq.Again):  # A socket whose handshake has already failed cannot send.
            socket.send(encode_request("start"), zmq.DONTWAIT)
    assert connect_client(address, tmp_path / "keys").send_request("start")["recording"] == "ego"
    assert not any(socket.poll(300) for socket in unauthorized_sockets)
    assert sys.platform == "win32" or (tmp_path / "keys" / "server.key_secret").stat().st_mode & 0o077 == 0


def test_serve_command_reports_invalid_options(cli, serve, tmp_path):
    (tmp_path / "run.json").touch()
    bind_options = ("--bind", "tcp://127.0.0.1:*")
    for options, status, message in [
        (("--bind", "5555", "--no-record"), 2, "tcp://HOST:PORT"),
        (("--bind", serve(), "--no-record"), 3, "cannot listen"),
        ((*bind_options, "--out", tmp_path), 2, "already holds results"),
        ((*bind_options, "--keys", tmp_path, "--no-record"), 2, "server.key_secret: missing"),
    ]:
        result = cli("serve", *options)
        assert (result[0], message in result[2]) == (status, True), result


@pytest.mark.parametrize("stop_method", ["terminate", "kill"])
def test_example_client_runs_and_stopped_server_leaves_readable_run(
    stop_method, connect_client, tmp_path, pytestconfig
):
    command = [sys.executable, "-m", "simbridge", "serve", "--bind", "tcp://127.0.0.1:*", "--out", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=pytestconfig.rootpath) as process:
        try:
            address = process.stdout.readline().split()[-1]
            if stop_method == "terminate":
                example = [sys.executable, pytestconfig.rootpath / "examples" / "client.py", address]
                assert " s: microsleep" in subprocess.check_output(example, text=True)
            client = connect_client(address)
            client.send_request("start")
            for second in range(3):
                client.send_sample(second, speed_mps=20)
            wait_until(
                lambda: (
                    (tmp_path / "ego" / "events.journal").exists()
                    and simbridge.load(tmp_path / "ego").signals.height == 61
                )
            )
        finally:
            getattr(process, stop_method)()
    run = simbridge.load(tmp_path / "ego")
    is_killed = stop_method == "kill" or sys.platform == "win32"  # On Windows, terminate() kills the process.
    assert (run.summary["ended_by"], run.signals.height) == ("killed" if is_killed else "stopped", 61)


def test_served_summary_has_every_key_of_simulated_run(serve, connect_client, tmp_path):
    client = connect_client(serve(output_directory=tmp_path))
    client.send_request("start", vehicle="empty")
    client.send_request("start")
    for step in range(50):
        client.send_sample(step / 10, speed_mps=20)
    simulated_keys = simbridge.run("monotone-highway", duration=1).summary.keys()
    for vehicle, sample_count in (("empty", 0), ("ego", 50)):
        summary = client.send_request("end", vehicle=vehicle)["summary"]
        assert summary.keys() - {"samples", "refused_samples", "impossible_samples"} == simulated_keys
        assert (summary["samples"], summary["ended_by"]) == (sample_count, "client")
        assert simbridge.load(tmp_path / vehicle).summary == summary


def send_closure(client, vehicle, stray_times_s):
    """Send 8 s at 10 Hz, with closed eyes from 5 s, and `stray_times_s[index]` before sample `index`."""
    client.send_request("start", vehicle=vehicle)
    for index in range(80):
        for time_s in stray_times_s.get(index, ()):
            client.send_sample(time_s, vehicle, speed_mps=25, eye_openness=1)
        state = client.send_sample(index / 10, vehicle, speed_mps=25, eye_openness=float(index < 50))
    return state["active"], client.send_request("end", vehicle=vehicle)["summary"]


@pytest.mark.parametrize("stray_times_s", [{1: [300]}, {20: [90]}, {20: [500, 400], 60: [599]}])
def test_stray_future_timestamp_changes_no_table(serve, connect_client, tmp_path, stray_times_s):
    client = connect_client(serve(output_directory=tmp_path))
    expected_alerts, _ = send_closure(client, "clean", {})
    alerts, summary = send_closure(client, "stray", stray_times_s)
    assert alerts == expected_alerts != {}
    assert (summary["samples"], summary["refused_samples"]) == (80, sum(map(len, stray_times_s.values())))
    assert_same_tables(simbridge.load(tmp_path / "stray"), simbridge.load(tmp_path / "clean"))


@pytest.mark.parametrize("stray_times_s", [{0: [1.7e9]}, {20: [90, 90.1]}])
def test_monitoring_resumes_one_second_after_the_clock_steps_back(serve, connect_client, stray_times_s):
    client = connect_client(serve())
    alerts, summary = send_closure(client, "stray", stray_times_s)
    assert alerts == send_closure(client, "clean", {})[0]
    assert summary["refused_samples"] == 10


@pytest.mark.parametrize("step_ms", [10, 33.3, 100, 1000])
def test_times_in_milliseconds_are_refused(serve, connect_client, step_ms):
    client = connect_client(serve())
    client.send_request("start")
    replies = [client.send_sample(1.7e12 + index * step_ms, speed_mps=20) for index in range(30)]
    assert all("give time in seconds" in reply["message"] for reply in replies[2:])
    assert client.send_request("end")["summary"]["samples"] == 1


def test_write_error_ends_only_that_recording(serve, connect_client, tmp_path, monkeypatch, caplog):
    append_chunk = journal.append_chunk

    def append_or_fail(path, chunk):
        if path.parent.name == "faulty":
            raise OSError("Input/output error")
        append_chunk(path, chunk)

    monkeypatch.setattr(journal, "append_chunk", append_or_fail)
    monkeypatch.setattr(server, "_FLUSH_INTERVAL_S", 0)
    client, reply_types = connect_client(serve(output_directory=tmp_path)), []

    def send_samples():
        time_s = len(reply_types) / 20
        reply_types.extend(client.send_sample(time_s, name)["type"] for name in ("faulty", "healthy"))

    for name in ("faulty", "healthy"):
        client.send_request("start", vehicle=name)
    wait_until(lambda: "recording has stopped" in caplog.text, send_samples)
    send_samples()
    assert set(reply_types) == {"state"}
    assert "Input/output error" in client.send_request("end", vehicle="faulty")["message"]
    assert client.send_request("end", vehicle="healthy")["summary"]["samples"] == len(reply_types) / 2
    assert simbridge.load(tmp_path / "faulty").summary["ended_by"] == "error"


def test_restarted_server_keeps_earlier_recordings(serve, connect_client, tmp_path):
    for speed_mps, expected_name in enumerate(["ego", "ego-2", "ego-3"]):
        client = connect_client(serve(output_directory=prepare_output_directory(tmp_path)))
        assert client.send_request("start")["recording"] == expected_name
        client.send_sample(0, speed_mps=speed_mps)
        client.send_request("end")
    assert simbridge.load(tmp_path / "ego").signals["speed_mps"].to_list() == [0]
