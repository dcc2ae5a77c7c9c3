import contextlib
import threading

import pytest

from simbridge.core.errors import BackendError, InputError
from tests.carla.helpers import RESTORED, connect_client, create_opendrive, get_server_state, run_on_carla
from tests.carla.host_client import HostClient

pytestmark = pytest.mark.carla


@pytest.fixture
def host(carla, address):
    with contextlib.closing(HostClient(carla, address, opendrive=create_opendrive())) as host:
        host.spawn_vehicle(host.map.get_waypoint_xodr(1, -1, 20), "hero")
        yield host


def test_synchronous_server_is_rejected_even_between_its_ticks(carla, address, host):
    with pytest.raises(
        BackendError, match=f"synchronous mode.*--attach ROLE.*doctor --carla {address} --free"
    ):
        run_on_carla(address)

    assert connect_client(carla, address).get_world().id == host.world.id
    assert get_server_state(carla, address) == (True, None, ["vehicle.lincoln.mkz_2020"])


def test_asynchronous_server_with_a_hero_is_rejected(carla, address, host):
    host.world.apply_settings(carla.WorldSettings())

    with pytest.raises(BackendError, match="--attach hero"):
        run_on_carla(address)

    assert connect_client(carla, address).get_world().id == host.world.id


def test_free_does_not_release_a_server_that_ticks_every_two_seconds(cli, address, host):
    stop = threading.Event()

    def run_slow_tick_loop():
        while not stop.wait(2.0):
            host.advance_frame()

    thread = threading.Thread(target=run_slow_tick_loop)
    thread.start()
    try:
        status, _, stderr = cli("doctor", "--carla", address, "--free")
    finally:
        stop.set()
        thread.join()

    assert status == 3 and "still stepping" in stderr
    assert host.world.get_settings().synchronous_mode


def test_a_stale_road_on_the_server_is_detected(carla, fake_server):
    run_on_carla(fake_server.address, "cut-in", duration=1)
    fake_server.set_options(is_road_file_writable=False)

    with pytest.raises(BackendError, match=r"loaded a different road.*OpenDrive writable"):
        run_on_carla(fake_server.address, "cut-in", duration=1, overrides={"road.lane_width_m": 3.25})

    assert get_server_state(carla, fake_server.address) == RESTORED


def test_unknown_town_suggests_the_nearest_name(carla, fake_server):
    fake_server.set_options(towns={"Town04": "", "Town10HD": ""})

    with pytest.raises(InputError, match="no 'Town4'; did you mean 'Town04'"):
        run_on_carla(fake_server.address, overrides={"road.town": "Town4"})

    assert get_server_state(carla, fake_server.address) == RESTORED


def test_large_map_is_driven_under_its_layered_name(fake_server, tmp_path):
    (tmp_path / "town.xodr").write_text(create_opendrive(length_m=3000))
    fake_server.set_options(towns={"Town12_Opt": str(tmp_path / "town.xodr")}, active_distance_m=2000)

    run = run_on_carla(fake_server.address, duration=5, overrides={"road.town": "town12"})

    assert run.info["backend_details"]["map"].endswith("Town12_Opt")
    assert run.signals["x_m"][-1] - run.signals["x_m"][0] > 100
