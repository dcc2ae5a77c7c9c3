import pytest

from simbridge.carla.config import CarlaConfig
from simbridge.carla.diagnostics import check_server
from simbridge.core.errors import BackendError
from tests.carla.helpers import RESTORED, for_all_versions, get_server_state

pytestmark = pytest.mark.carla


def list_failed_checks(address, use_camera=False):
    return [result.name for result in check_server(CarlaConfig(address), use_camera) if not result.passed]


@for_all_versions
def test_healthy_server_passes_every_check_and_is_restored(carla, address):
    results = list(check_server(CarlaConfig(address)))

    assert [result for result in results if not result.passed] == []
    expected_names = {"spawn", "launch", "steering", "braking", "collision", "truck", "camera", "restore"}
    assert expected_names <= {result.name for result in results}
    assert get_server_state(carla, address) == RESTORED


@pytest.mark.parametrize(
    ("version", "has_wheel_positions", "car_wheelbase", "truck_wheelbase"),
    [("0.9.15", True, "2.86", "4.60"), ("1.0", True, "2.86", "4.60"), ("1.0", False, "2.84", "4.61")],
)
def test_each_versions_physics_gives_the_true_steering_geometry(
    fake_server, has_wheel_positions, car_wheelbase, truck_wheelbase
):
    """With ideal handling, any error in the wheelbase, lock or speed curve would show in the gain."""
    fake_server.set_options(
        has_wheel_positions=has_wheel_positions, steering_gain=1.0, understeer_s2_per_m=0.0
    )

    details = {result.name: result.detail for result in check_server(CarlaConfig(fake_server.address), False)}

    for name, wheelbase in (("steering", car_wheelbase), ("truck", truck_wheelbase)):
        assert f"70° lock and {wheelbase} m wheelbase" in details[name]
        assert float(details[name].split(" at ")[1].split()[0]) == pytest.approx(1.0, abs=0.025)


@pytest.mark.parametrize(
    ("handling", "check_name"), [({"steering_gain": 0.2}, "steering"), ({"pedal_gain": 0.3}, "braking")]
)
def test_bad_handling_fails_its_check(fake_server, handling, check_name):
    fake_server.set_options(**handling)

    assert check_name in list_failed_checks(fake_server.address)


@pytest.mark.parametrize("version", ["0.9.16", "1.0"])
def test_rejected_spawn_is_retried(fake_server):
    fake_server.set_options(rejected_spawn_count=2)

    assert list_failed_checks(fake_server.address) == []


@pytest.mark.parametrize("type_prefix", ["vehicle", "sensor.camera"])
def test_spawn_that_always_fails_leaves_the_server_restored(carla, fake_server, type_prefix):
    fake_server.set_options(rejected_spawn_count=99, rejected_type_prefix=type_prefix)

    with pytest.raises(BackendError, match="Spawn failed"):
        list_failed_checks(fake_server.address, use_camera=True)

    assert get_server_state(carla, fake_server.address) == RESTORED


def test_doctor_exits_with_3_when_a_check_fails(fake_server, cli):
    fake_server.set_options(steering_gain=-1.0)

    status, stdout, _ = cli("doctor", "--carla", fake_server.address, "--no-camera")

    assert status == 3
    assert "FAILED  steering    steering left turns right" in stdout
