"""Each way in which a run on CARLA can fail, and the state of the server and the recording afterwards."""

import os
import signal
import socket
import sys

import pytest

import simbridge
from simbridge.core.errors import BackendError
from tests.carla.command_process import CommandProcess, find_client_process, is_running
from tests.carla.helpers import (
    RESTORED,
    connect_client,
    for_official_versions,
    get_server_state,
    run_on_carla,
)
from tests.carla.official_clients import require_client
from tests.helpers import wait_until

pytestmark = pytest.mark.carla

RUN = ("run", "monotone-highway", "--backend", "carla", "--no-report", "--carla")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot signal one process")


def get_unfinished_duration_s(output_directory):
    run = simbridge.load(output_directory)
    assert not run.info["finished"]
    return run.signals.height / 30


@posix_only
@pytest.mark.parametrize(
    "signal_number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.long)]
)
def test_signal_to_the_process_group_restores_the_server_and_keeps_the_recording(
    carla, address, tmp_path, signal_number
):
    with CommandProcess(tmp_path, *RUN, address) as command:
        command.wait_until(command.has_recorded)
        os.killpg(command.process.pid, signal_number)

        assert command.wait_for_exit() == 130

    assert get_server_state(carla, address) == RESTORED
    assert get_unfinished_duration_s(command.output_directory) >= 1


@for_official_versions
def test_killing_simbridge_restores_the_server_and_keeps_the_recording(carla, address, tmp_path):
    world = connect_client(carla, address).get_world()
    world.set_weather(carla.WeatherParameters.WetSunset)
    with CommandProcess(tmp_path, *RUN, address) as command:
        command.wait_until(command.has_recorded)
        client_process = find_client_process(command.process.pid)

        command.process.kill()

    wait_until(lambda: not is_running(client_process))
    assert get_server_state(carla, address) == RESTORED
    assert connect_client(carla, address).get_world().get_weather() == carla.WeatherParameters.WetSunset
    assert get_unfinished_duration_s(command.output_directory) >= 1


@pytest.mark.parametrize(
    ("version", "method"), [("0.9.16", "kill"), ("0.9.15", "kill"), ("0.9.16", "terminate")]
)
def test_killing_the_client_process_restores_the_server_and_keeps_every_tick(
    carla, address, tmp_path, method
):
    connect_client(carla, address).get_world().set_weather(carla.WeatherParameters.WetSunset)

    def kill_client_after_two_seconds(time_s):
        if time_s == 2:
            client_process = find_client_process()
            getattr(client_process, method)()
            wait_until(lambda: not is_running(client_process))

    with pytest.raises(BackendError, match="the CARLA client process exited"):
        run_on_carla(address, out=tmp_path, progress=kill_client_after_two_seconds)

    assert get_server_state(carla, address) == RESTORED
    assert connect_client(carla, address).get_world().get_weather() == carla.WeatherParameters.WetSunset
    assert get_unfinished_duration_s(tmp_path) == 61 / 30
    assert "client process exited" in simbridge.load(tmp_path).info["error"]


def test_an_exception_in_a_callback_restores_unusual_settings(carla, address, tmp_path):
    world = connect_client(carla, address).get_world()
    original_settings = world.get_settings()
    world.apply_settings(carla.WorldSettings(False, True, 0.05))

    def raise_after_two_seconds(time_s):
        if time_s >= 2:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        run_on_carla(address, out=tmp_path, progress=raise_after_two_seconds)

    world = connect_client(carla, address).get_world()
    assert get_server_state(carla, address) == (False, 0.05, [])
    assert world.get_settings().no_rendering_mode
    assert simbridge.load(tmp_path).signals.height == 60
    world.apply_settings(original_settings)


def test_server_exit_gives_status_3_and_keeps_the_recording(fake_server, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("SIMBRIDGE_CARLA_TIMEOUT_S", "2")
    fake_server.set_options(fault=["exit", 8.0])

    status, _, stderr = cli(*RUN, fake_server.address, "--out", tmp_path)

    assert status == 3 and "has exited: its port is closed" in stderr
    assert 3 < get_unfinished_duration_s(tmp_path) < 8
    assert "has exited" in simbridge.load(tmp_path).info["error"]


@pytest.mark.long
def test_frozen_server_gives_status_3_and_can_be_released_later(
    carla, fake_server, cli, tmp_path, monkeypatch
):
    monkeypatch.setenv("SIMBRIDGE_CARLA_TIMEOUT_S", "2")
    fake_server.set_options(fault=["freeze", 8.0])

    status, _, stderr = cli(*RUN, fake_server.address, "--out", tmp_path)

    assert status == 3 and "timed out: no reply within 2 s" in stderr
    assert f"simbridge doctor --carla {fake_server.address} --free" in stderr
    assert 3 < get_unfinished_duration_s(tmp_path) < 8
    fake_server.set_options(is_frozen=False)
    is_synchronous, _, type_ids = get_server_state(carla, fake_server.address)
    assert is_synchronous and type_ids
    assert f"Removed {len(type_ids)} actors" in cli("doctor", "--carla", fake_server.address, "--free")[1]
    assert get_server_state(carla, fake_server.address) == RESTORED


@pytest.mark.parametrize(
    ("server_version", "expected"),
    [
        ("0.9.15", "run: simbridge carla install 0.9.15"),
        ("1.0", "under PythonAPI/carla/dist; run: simbridge carla install CARLA_DIRECTORY"),
        ("294096e", "set SIMBRIDGE_CARLA_VERSION=294096e"),
        ("0.10.0", "simbridge supports 0.9.15, 0.9.16 and 1.0"),
        ("0.9.14", "simbridge supports"),
    ],
)
def test_version_mismatch_gives_the_remedy_before_any_other_call(
    fake_server, cli, tmp_path, server_version, expected
):
    fake_server.set_options(reported_version=server_version)

    status, _, stderr = cli(
        *RUN, fake_server.address, "--carla-python", require_client(), "--out", tmp_path / "run"
    )

    assert status == 3
    assert f"is version {server_version}" in stderr and expected in stderr
    assert list(fake_server.get_report()["call_counts"]) == ["version"]
    assert not (tmp_path / "run").exists()


def test_version_alias_accepts_a_source_build(fake_server, cli, monkeypatch):
    fake_server.set_options(reported_version="294096e")
    monkeypatch.setenv("SIMBRIDGE_CARLA_VERSION", "294096e")

    assert "runs freely" in cli("doctor", "--carla", fake_server.address, "--free")[1]


def test_no_server_error_says_how_to_start_one(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("SIMBRIDGE_CARLA_TIMEOUT_S", "0.3")
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))

        status, _, stderr = cli(*RUN, f"127.0.0.1:{unanswered.getsockname()[1]}", "--out", tmp_path / "run")

    assert status == 3
    assert "no CARLA server answers" in stderr and "CarlaUE4.sh" in stderr
    assert not (tmp_path / "run").exists()


@posix_only
@pytest.mark.parametrize("home", ["writable", "a file", "unset"])
def test_client_downloads_files_whatever_home_is(fake_server, tmp_path, monkeypatch, home):
    simbridge.run("cut-in", duration=1)  # Loads the compiled code from the real cache directory.
    monkeypatch.setenv("SIMBRIDGE_CARLA_PYTHON", str(fake_server.client_python))
    monkeypatch.setenv("HOME", str(tmp_path) if home == "writable" else __file__)
    if home == "unset":
        monkeypatch.delenv("HOME")

    run = run_on_carla(fake_server.address, "cut-in", duration=1)

    assert run.summary["ended_by"] == "duration"
    assert fake_server.get_report()["call_counts"]["request_file"] > 0
    assert (tmp_path / "carlaCache").is_dir() == (home == "writable")
