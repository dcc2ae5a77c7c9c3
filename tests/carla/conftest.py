"""SIMBRIDGE_TEST_CARLA=HOST:PORT points the tests that take `address` at a real server."""

import os
from pathlib import Path

import pytest

from simbridge.carla.client import CarlaClient
from simbridge.carla.config import CarlaConfig
from simbridge.carla.versions import DEFAULT_VERSION
from tests.carla.fake_server.process import FakeServer
from tests.carla.official_clients import require_client
from tests.carla.remote_carla import open_remote_carla

_REAL_ADDRESS = os.environ.get("SIMBRIDGE_TEST_CARLA")


@pytest.fixture
def version():
    """The CARLA version of `fake_server`. A test overrides it by parametrizing `version`."""
    return DEFAULT_VERSION


@pytest.fixture
def fake_server(version, monkeypatch):
    """For tests that break the server or look inside it. simbridge selects the matching client itself."""
    monkeypatch.delenv("SIMBRIDGE_CARLA_PYTHON", raising=False)
    with FakeServer(version) as server:
        if version == "1.0":
            monkeypatch.setenv("SIMBRIDGE_CARLA_PYTHON", str(server.client_python))
            monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("fake_client")), prepend=os.pathsep)
            server.set_options(has_wheel_positions=False)
        yield server


@pytest.fixture
def address(request, version):
    if _REAL_ADDRESS and version != DEFAULT_VERSION:
        pytest.skip("a real server has one version")
    return _REAL_ADDRESS or request.getfixturevalue("fake_server").address


@pytest.fixture
def town_address(request, public_data, address):
    """A server that has Town04."""
    if not _REAL_ADDRESS:
        towns = {"Town04": str(public_data / "roads" / "Town04.xodr")}
        request.getfixturevalue("fake_server").set_options(towns=towns)
    return address


@pytest.fixture
def carla(request, version):
    """The official module that matches the test's server, for a second, independent client."""
    if _REAL_ADDRESS and "address" in request.fixturenames:
        with CarlaClient(CarlaConfig(_REAL_ADDRESS)) as client:
            python = client.interpreter.path
    else:
        python = require_client(DEFAULT_VERSION if version == "1.0" else version)
    with open_remote_carla(python) as module:
        yield module


@pytest.fixture(scope="session")
def town04_opendrive(public_data):
    return (public_data / "roads" / "Town04.xodr").read_text()


@pytest.fixture(scope="session")
def town04(offline_carla, town04_opendrive):
    return offline_carla.Map("Town04", town04_opendrive)
