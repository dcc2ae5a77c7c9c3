import pytest

from simbridge.cockpit.pose_interpolation import PoseInterpolator
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.session import SimulationSession


@pytest.fixture(scope="module")
def steps():
    """Two consecutive step results with traffic in view."""
    with SimulationSession(load_scenario("two-lane-groups", {"duration_s": 1})) as session:
        return session.advance_tick(), session.advance_tick()


def interpolate_steps(first, second, fraction):
    interpolator = PoseInterpolator(first)
    interpolator.add_step(second)
    return interpolator.interpolate_poses(fraction)


@pytest.mark.parametrize("fraction", [0.0, 0.25, 1.0])
def test_positions_advance_at_each_vehicles_speed(steps, fraction):
    first, second = steps
    ego, vehicles = interpolate_steps(first, second, fraction)
    assert ego.s_m == pytest.approx(first.ego_position.s_m + fraction * first.ego.speed_mps / 30, abs=0.01)
    actors = first.actors[vehicles["vehicle_id"] - 1]
    assert len(actors) > 0
    assert vehicles["s_m"] == pytest.approx(actors["s_m"] + fraction * actors["speed_mps"] / 30, abs=0.01)


def test_respawned_vehicle_is_not_interpolated(steps):
    first, second = steps
    actors = second.actors.copy()
    actors["s_m"][0] = second.ego_position.s_m - 390
    _, vehicles = interpolate_steps(first, second._replace(actors=actors), 0.5)
    assert vehicles[0]["s_m"] == actors["s_m"][0]


def test_absent_vehicles_are_omitted(steps):
    first, second = steps
    actors = second.actors.copy()
    actors["is_present"] = False
    assert len(interpolate_steps(first, second._replace(actors=actors), 0.5)[1]) == 0
