import pytest

from tests.carla.helpers import run_on_carla

pytestmark = pytest.mark.carla


def test_example_brake_avoids_collision(address, pytestconfig):
    plugins = [f"{pytestconfig.rootpath}/examples/plugins/brake.py:Brake"]
    overrides = {"monitor.interventions.emergency_braking": False, "driver.alerting_strength": 0}
    plain, braked = (
        run_on_carla(address, "fcw-stopped-lead", duration=12, overrides=overrides, plugins=each)
        for each in ([], plugins)
    )
    assert (plain.summary["collisions"], braked.summary["collisions"]) == (1, 0)
    assert braked.signals["speed_mps"][-1] < 0.1
