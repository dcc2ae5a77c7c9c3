import math

import numpy as np
import pytest

from simbridge.jit.records import create_record, set_fields
from simbridge.world.vehicle_dynamics import (
    CHASSIS_PARAMETERS,
    Chassis,
    Controls,
    EgoState,
    move_ego,
    set_pedals,
)


def simulate_ego(kind, speed_mps, duration_s, *, hold_speed=False, **control_values):
    chassis, ego, controls = create_record(Chassis), create_record(EgoState), create_record(Controls)
    set_fields(chassis, **CHASSIS_PARAMETERS[kind])
    set_fields(controls, **control_values)
    ego.speed_mps = speed_mps
    for _ in range(round(30 * duration_s)):
        if hold_speed:
            set_pedals(controls, chassis, ego.speed_mps, 0.0)
        move_ego(ego, chassis, controls)
    return ego


@pytest.mark.parametrize("kind", CHASSIS_PARAMETERS)
@pytest.mark.parametrize("speed_kph", [1, 30, 90, 150])
def test_steady_cornering_matches_linear_single_track_model(kind, speed_kph):
    chassis, speed_mps = CHASSIS_PARAMETERS[kind], speed_kph / 3.6
    ego = simulate_ego(kind, speed_mps, 6, hold_speed=True, steering_wheel_deg=1.5)
    front_n, rear_n = chassis["front_stiffness_n"], chassis["rear_stiffness_n"]
    front_m, rear_m = chassis["front_axle_m"], chassis["rear_axle_m"]
    wheel_rad = math.radians(1.5) / chassis["steering_ratio"]
    system_matrix = [
        [front_n + rear_n, front_m * front_n - rear_m * rear_n + chassis["mass_kg"] * ego.speed_mps**2],
        [front_m * front_n - rear_m * rear_n, front_m**2 * front_n + rear_m**2 * rear_n],
    ]
    _, yaw_rate = np.linalg.solve(system_matrix, np.array([1, front_m]) * front_n * wheel_rad * ego.speed_mps)
    assert ego.yaw_rate_rps == pytest.approx(yaw_rate, rel=0.01)
    assert ego.y_m > 0


@pytest.mark.parametrize("kind", CHASSIS_PARAMETERS)
def test_lateral_acceleration_saturates_at_grip_limit(kind):
    ego = simulate_ego(kind, 35, 8, hold_speed=True, steering_wheel_deg=400)
    assert 0.7 < ego.yaw_rate_rps * ego.speed_mps / CHASSIS_PARAMETERS[kind]["grip_mps2"] < 1.1


@pytest.mark.parametrize("kind", CHASSIS_PARAMETERS)
def test_full_braking_stops_at_grip_limited_distance(kind):
    ego, ideal_m = (
        simulate_ego(kind, 100 / 3.6, 10, brake=1),
        (100 / 3.6) ** 2 / (2 * CHASSIS_PARAMETERS[kind]["grip_mps2"]),
    )
    assert ideal_m < ego.x_m < ideal_m + 5
    assert (ego.speed_mps, ego.accel_mps2) == (0, 0)


def test_steering_at_standstill_does_not_change_pose():
    ego = simulate_ego("car", 0, 2, steering_wheel_deg=500)
    assert (ego.x_m, ego.y_m, ego.yaw_rad) == (0, 0, 0)


def test_car_reaches_100_kph_in_7_to_11_s_and_exceeds_150_kph():
    assert (
        simulate_ego("car", 0, 7, throttle=1).speed_mps
        < 100 / 3.6
        < simulate_ego("car", 0, 11, throttle=1).speed_mps
    )
    assert simulate_ego("car", 0, 30, throttle=1).speed_mps > 150 / 3.6
