import contextlib
import logging
import os
import threading
from pathlib import Path

import pytest
import zmq
from hypothesis import settings

import simbridge  # noqa: F401  Disables onnxruntime's telemetry before any test imports onnxruntime.
from tests.carla.official_clients import require_client
from tests.carla.remote_carla import open_remote_carla

PUBLIC_DATA_DIRECTORY = Path(os.environ.get("SIMBRIDGE_DATA", Path(__file__).parents[2] / "shared" / "data"))

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if "public_data" in item.fixturenames:
            item.add_marker(pytest.mark.public_data)


def pytest_runtest_setup(item):
    if item.get_closest_marker("carla"):
        require_client()


@pytest.fixture(scope="session")
def offline_carla():
    """The official `carla` module, in another process, for what needs no server."""
    with open_remote_carla(require_client()) as module:
        yield module


@pytest.fixture(scope="session")
def public_data():
    """The directory of public recordings and roads. Skips the test if it does not exist."""
    if not PUBLIC_DATA_DIRECTORY.is_dir():
        pytest.skip("the public data is missing; set SIMBRIDGE_DATA to its directory")
    return PUBLIC_DATA_DIRECTORY


@pytest.fixture
def cli(capsys):
    """Run the command line in this process: cli("run", ...) returns (exit status, stdout, stderr)."""
    from simbridge.cli.main import main

    def run_cli(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return (exit_info.value.code or 0, *capsys.readouterr())

    yield run_cli
    logging.getLogger("simbridge").handlers.clear()  # The handlers write to this test's captured stderr.


@pytest.fixture
def stack():
    """An ExitStack that is closed at teardown."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(stack):
    """serve(...) starts a MonitorServer in a thread, on a free loopback port, and returns its address."""
    from simbridge.messaging import sockets
    from simbridge.messaging.server import MonitorServer
    from simbridge.monitor.model_set import resolve_model_set
    from simbridge.scenario.monitor_config import MonitorConfig

    def start_server(idle_s=300, keys=None, **options):
        socket = stack.enter_context(sockets.bind_socket(zmq.ROUTER, "tcp://127.0.0.1:*", keys))
        address, stop_event = sockets.get_endpoint(socket), threading.Event()
        server = MonitorServer(socket, resolve_model_set(MonitorConfig()), idle_s, **options)
        thread = threading.Thread(target=server.serve_requests, args=[stop_event])
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop_event.set)
        return address

    return start_server
