import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simbridge.carla.client_program.protocol import BoundingBox, Vector, VehiclePhysics, Wheel
from simbridge.carla.steering_geometry import SteeringGeometry


def create_geometry(steered_x_m, fixed_x_m, length_m):
    wheels = [
        Wheel(lock_deg, 0.35, Vector(x_m, 0.0, 0.0))
        for lock_deg, axles_x_m in ((70.0, steered_x_m), (0.0, fixed_x_m))
        for x_m in axles_x_m * 2
    ]
    physics = VehiclePhysics(wheels, [(30.0, 0.5), (0.0, 1.0)], [1.0], 3.0, 6000.0)
    return SteeringGeometry.from_physics(physics, BoundingBox(length_m, 2.0, 1.5, 0.0))


def test_wheelbase_is_measured_between_steered_and_fixed_axle_groups():
    assert create_geometry([103.0, 101.0], [98.0, 96.0], 9.0).wheelbase_m == pytest.approx(5.0)


def test_zero_wheel_positions_fall_back_on_the_box():
    assert create_geometry([0.0], [0.0], 4.9).wheelbase_m == pytest.approx(2.85, abs=0.1)


def test_full_left_steer_gives_the_bicycle_models_curvature():
    curvature_per_m = create_geometry([3.0], [0.0], 5.0).compute_curvature_per_m(-1.0, 30.0)

    assert curvature_per_m == pytest.approx(math.tan(math.radians(35)) / 3)


@given(steer=st.floats(-1, 1), speed_mps=st.floats(-5, 60))
def test_compute_steer_inverts_compute_curvature(steer, speed_mps):
    geometry = create_geometry([3.0], [0.0], 5.0)

    curvature_per_m = geometry.compute_curvature_per_m(steer, speed_mps)

    assert geometry.compute_steer(curvature_per_m, speed_mps) == pytest.approx(steer, abs=1e-9)
