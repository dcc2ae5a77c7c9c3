import json
import signal
import sys
import time

import pytest
import zmq

import simbridge
from simbridge.core.errors import InputError
from tests.carla.command_process import CommandProcess
from tests.carla.helpers import create_opendrive
from tests.carla.host_client import HostClient
from tests.helpers import find_free_address


@pytest.mark.carla
@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot signal one process")
def test_attach_prints_and_publishes_alerts_and_finishes_on_sigint(carla, fake_server, tmp_path):
    host = HostClient(
        carla, fake_server.address, opendrive=create_opendrive(length_m=3000, left_lanes=1, right_lanes=1)
    )
    start = host.map.get_waypoint_xodr(1, -1, 20)
    hero = host.spawn_vehicle(start, "hero")
    publish_address = find_free_address()
    options = ("--carla", fake_server.address, "--publish", publish_address, "--set", "context.slept_h=5")

    with (
        CommandProcess(tmp_path, "run", "--attach", "hero", *options) as command,
        zmq.Context.instance().socket(zmq.SUB) as subscriber,
    ):
        subscriber.subscribe("event")
        subscriber.connect(publish_address)
        command.wait_until(lambda: "Attached" in command.output, host.advance_frame)
        time.sleep(0.5)
        host.launch_vehicle(hero, 25)
        list(host.follow_lane(hero, start, 9, 25, lambda time_s: min(max(0.5 * (time_s - 4), 0), 2)))
        command.wait_until(lambda: "lane departure (left)" in command.output)
        command.process.send_signal(signal.SIGINT)

        assert command.wait_for_exit() == 0
        published = []
        while subscriber.poll(200):
            published.append(json.loads(subscriber.recv_multipart()[1])["kind"])

    run = simbridge.load(command.output_directory)
    assert published == run.events["kind"].to_list() == ["lane_departure"]
    assert run.info["finished"] and run.info["context"]["slept_h"] == 5
    assert (command.output_directory / "report.html").exists()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("--set", "driver.kss=8"), "'driver.kss' would have no effect: in attach mode, --set accepts"),
        (("--set", "monitor.interventions.safe_stop=true"), "without --intervene"),
        (("--set", "context.slept=5"), "slept_h"),
        (("--intervene", "--warnings", "muted"), "--intervene would have no effect"),
        (("--duration", "0"), "--duration must be between"),
        (("--keys", "keys"), "--keys would have no effect without --publish"),
    ],
)
def test_invalid_option_is_rejected_before_any_connection(cli, tmp_path, monkeypatch, options, expected):
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    monkeypatch.setenv("SIMBRIDGE_CARLA_PYTHON", str(tmp_path / "no-such-python"))

    status, _, stderr = cli("run", "--attach", "hero", *options)

    assert status == 2
    assert expected in stderr


def test_python_errors_name_keywords_and_not_options(tmp_path):
    with pytest.raises(InputError, match=r"^intervene would have no effect: warnings='muted' withholds"):
        simbridge.attach("hero", intervene=True, warnings="muted", carla_python=tmp_path / "no-such-python")
