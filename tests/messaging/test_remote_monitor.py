import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import zmq

import simbridge
from simbridge.core.errors import BackendError
from simbridge.messaging import sockets
from simbridge.messaging.remote_monitor import RemoteMonitor
from simbridge.scenario.loader import resolve_scenario
from simbridge.simulation.batch import Batch
from simbridge.simulation.config import OutputConfig, SimulationConfig
from simbridge.simulation.session import SimulationSession
from tests.helpers import assert_same_tables, wait_until

EYES_LOST_FAULT = {"kind": "eyes_lost", "at_s": 10, "for_s": 20}  # Guarantees at least one alert.
DROWSY_OVERRIDES = {"driver.kss": 9, "fault": [EYES_LOST_FAULT]}
FAULT_OVERRIDES = {
    **DROWSY_OVERRIDES,
    "fault": [
        EYES_LOST_FAULT,
        {"kind": "markings_lost", "mean_on_s": 5, "mean_off_s": 15},
        {"kind": "noise", "signals": ["lateral_offset_m"], "sd": 0.1},
    ],
}


@pytest.mark.parametrize(
    ("scenario", "options"),
    [
        ("monotone-highway", {"overrides": DROWSY_OVERRIDES}),
        ("long-glance", {}),
        ("long-glance", {"overrides": {"monitor.alerts.distraction": False}}),
        ("two-lane-groups", {"overrides": FAULT_OVERRIDES, "warnings": "muted"}),
        (
            "monotone-highway",
            {"overrides": {**DROWSY_OVERRIDES, "monitor.alerts.warn_at": 0.3, "vehicle.kind": "truck"}},
        ),
    ],
)
def test_run_against_server_equals_local_run(serve, scenario, options):
    local = simbridge.run(scenario, seed=3, duration=120, **options)
    remote = simbridge.run(scenario, seed=3, duration=120, monitor=serve(), **options)
    assert local.summary["alerts"] > 0
    assert_same_tables(remote, local)
    assert remote.summary == local.summary


def test_batch_over_curve_connection_equals_local_batch(serve, tmp_path):
    scenario, seeds = resolve_scenario("monotone-highway", DROWSY_OVERRIDES, duration=40), [1, 2, 2]
    with RemoteMonitor(
        serve(keys=tmp_path / "keys", output_directory=tmp_path / "out"), tmp_path / "keys"
    ) as remote_monitor:
        batches = [
            Batch(scenario, seeds),
            Batch(scenario, seeds, SimulationConfig(remote_monitor=remote_monitor)),
        ]
        for batch in batches:
            batch.run_headless()
    local, remote = ([result.summary for result in batch.get_results()] for batch in batches)
    assert remote == local
    served_runs = [simbridge.load(directory) for directory in (tmp_path / "out").iterdir()]
    assert [run.summary["ended_by"] for run in served_runs] == ["client"] * 3


def test_client_without_keys_times_out_after_failed_handshake(serve, tmp_path):
    with RemoteMonitor(serve(keys=tmp_path / "keys"), timeout_s=0.2) as remote_monitor:
        wait_until(lambda: not remote_monitor._socket.poll(0, zmq.POLLOUT))
        with pytest.raises(BackendError, match="both sides use the same keys"):
            Batch(resolve_scenario("monotone-highway"), [0], SimulationConfig(remote_monitor=remote_monitor))


@pytest.fixture
def start_mock_monitor(stack):
    """Start a REP socket that replies to a sample with `create_reply(time_s)`, and stops if that is None."""

    def start_thread(create_reply, request_callback=lambda request: None):
        socket = stack.enter_context(sockets.bind_socket(zmq.REP, "tcp://127.0.0.1:*"))
        stop_event = threading.Event()

        def serve_requests():
            while not stop_event.is_set():
                if socket.poll(20):
                    request = socket.recv_json()
                    request_callback(request)
                    reply = create_reply(request["time_s"]) if request["type"] == "sample" else {"type": "ok"}
                    if reply is None:
                        return
                    socket.send(json.dumps({"version": 1, "type": "state", **reply}).encode())

        address, thread = sockets.get_endpoint(socket), threading.Thread(target=serve_requests)
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop_event.set)
        return address

    return start_thread


def test_default_start_request_has_only_alert_keys_of_format_1(start_mock_monitor):
    requests = []
    address = start_mock_monitor(lambda time_s: {"active": {}}, requests.append)
    simbridge.run("long-glance", duration=1, monitor=address)
    stored = simbridge.load(Path(__file__).parents[1] / "recording" / "format-1")
    assert requests[0]["alerts"].keys() == stored.info["monitor"]["alerts"].keys()


def request_braking_from_5_s(time_s):
    active = {"forward_collision": 1, "emergency_braking": 1, "drowsiness": 2} if time_s >= 5 else {}
    return {"active": active, "estimates": {"p_drowsy": 0.25, "custom_score": time_s}}


def test_remote_alerts_are_recorded_and_interventions_are_applied(start_mock_monitor):
    live, muted, disabled = (
        simbridge.run(
            "monotone-highway", duration=6, monitor=start_mock_monitor(request_braking_from_5_s), **options
        )
        for options in (
            {},
            {"warnings": "muted"},
            {"overrides": {"monitor.interventions.emergency_braking": False}},
        )
    )
    assert live.events.filter(time_s=5).select("kind", "detail", "presented", "outranked").rows() == [
        ("drowsiness", "urgent", True, True),
        ("emergency_braking", None, True, False),
        ("forward_collision", None, True, False),
    ]
    assert (
        live.signals["speed_mps"][-1]
        < min(muted.signals["speed_mps"][-1], disabled.signals["speed_mps"][-1]) - 2
    )
    assert (muted.summary["alerts"], disabled.summary["emergency_braking_interventions"]) == (2, 0)
    assert live.estimates["custom_score"].to_list() == pytest.approx(
        [second - 1 / 30 for second in range(1, 7)]
    )
    assert live.summary["mean_p_drowsy"] == 0.25


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (None, "did not reply within 1 s"),
        ({"type": "error", "message": "out of\nmemory"}, "reports: out of memory"),
        ({"type": "ok"}, 'must reply to a sample with "type": "state"'),
        ({"active": {"sleepy": 1}}, "invalid reply: .*did you mean 'sleep'"),
    ],
)
def test_monitor_failure_raises_backend_error_and_keeps_recording(
    start_mock_monitor, tmp_path, reply, message
):
    address = start_mock_monitor(lambda time_s: {"active": {}} if time_s < 2 else reply)
    with (
        pytest.raises(BackendError, match=message),
        RemoteMonitor(address, timeout_s=1) as remote_monitor,
        SimulationSession(
            resolve_scenario("monotone-highway"),
            config=SimulationConfig(remote_monitor=remote_monitor),
            output=OutputConfig(directory=tmp_path),
        ) as session,
    ):
        session.run_to_end()
    assert simbridge.load(tmp_path).signals.height == 60


def test_example_monitor_raises_microsleep(pytestconfig):
    command = [sys.executable, pytestconfig.rootpath / "examples" / "monitor.py", "tcp://127.0.0.1:*"]
    eye_closure_fault = {"kind": "bias", "signals": ["eye_openness"], "offset": -1, "at_s": 3, "for_s": 2}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().split()[-1]
            run = simbridge.run(
                "monotone-highway", duration=6, monitor=address, overrides={"fault": [eye_closure_fault]}
            )
        finally:
            process.kill()
    assert run.events.filter(kind="microsleep")["time_s"].to_list() == [pytest.approx(4, abs=0.3)]


def test_remote_command_equals_plugin_command(start_mock_monitor):
    class Brake:
        def step(self, observation):
            return {"brake": 0.5 * (observation["time_s"] >= 1)}

    address = start_mock_monitor(
        lambda time_s: {"active": {}, "commands": {"brake": 0.5} if time_s >= 1 else {}}
    )
    remote = simbridge.run("group-right-free", duration=3, monitor=address)
    assert_same_tables(
        remote, simbridge.run("group-right-free", duration=3, plugins=[Brake]), ["signals", "events"]
    )
    assert remote.signals["brake"][-1] == 0.5
