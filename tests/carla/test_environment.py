import pytest

from simbridge.carla import environment
from tests.carla.helpers import for_official_versions


@pytest.mark.carla
@for_official_versions
def test_light_flags_equal_the_clients(carla):
    expected = [getattr(carla.VehicleLightState, name) for name in ("Position", "LowBeam", "Brake")]
    expected += [carla.VehicleLightState.LeftBlinker, carla.VehicleLightState.RightBlinker]

    flags = [environment.POSITION_LIGHTS, environment.LOW_BEAM, environment.BRAKE_LIGHTS]
    assert [*flags, environment.LEFT_BLINKER, environment.RIGHT_BLINKER] == [int(flag) for flag in expected]


@pytest.mark.parametrize("turn_signal", [-1, 0, 1])
def test_turn_signal_round_trips_and_hazard_lights_are_no_signal(turn_signal):
    assert environment.get_turn_signal(environment.get_signal_lights(True, turn_signal)) == turn_signal
    assert environment.get_turn_signal(environment.get_signal_lights(False, turn_signal, True)) == 0
