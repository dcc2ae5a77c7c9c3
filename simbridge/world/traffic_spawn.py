"""Initial placement and random parameters of the background traffic."""

import numpy as np

from simbridge.core.errors import InputError
from simbridge.core.signals import TICKS_PER_S
from simbridge.core.units import KPH_PER_MPS
from simbridge.jit.random_streams import create_generator
from simbridge.jit.records import RecordArray, set_fields
from simbridge.scenario.schema import Scenario
from simbridge.world.actors import INACTIVE_S_M, MOTION_INACTIVE, MOTION_TRAFFIC, VIEW_DISTANCE_M
from simbridge.world.road.corridor import Corridor, get_lane_index_from_kerb
from simbridge.world.traffic import MIN_SPAWN_LANE_LENGTH_M
from simbridge.world.vehicle_dynamics import CHASSIS_PARAMETERS

_EGO_CLEARANCE_M = 100.0
_MIN_SPACING_M = 40.0  # Within one lane.
_CAR_SPEED_FACTOR = 0.96  # The mean target speed of cars, as a fraction of the speed limit.


def compute_half_window_m(scenario: Scenario, corridor: Corridor) -> float:
    """Return half the length of the window around the ego that contains the traffic of `scenario`.

    Raises:
        InputError: `corridor` is a loop that is too short for `traffic.vehicles`.
    """
    traffic, route = scenario.traffic, corridor.route
    half_window_m = max(traffic.vehicles * traffic.spacing_m / 2, VIEW_DISTANCE_M + 30)
    if not route.closed:
        return half_window_m
    # On a loop, the two ends of the window must not overlap.
    max_half_window_m = route.length_m / 2 - 40
    if traffic.vehicles * _MIN_SPACING_M > 2 * max_half_window_m * corridor.stations["lane_count"].mean():
        raise InputError(f"traffic.vehicles: too many for a loop of {route.length_m:.0f} m")
    return min(half_window_m, max_half_window_m)


def spawn_traffic(
    actors: RecordArray,
    scenario: Scenario,
    corridor: Corridor,
    seed: int,
    ego_s_m: float,
    half_window_m: float,
) -> None:
    """Initialize `actors` with random vehicles, evenly spaced within `half_window_m` of `ego_s_m`.

    `seed` determines their parameters. A vehicle for which there is no gap starts inactive and spawns later.
    """
    count, traffic, rng = len(actors), scenario.traffic, create_generator(seed, "traffic")
    indices = np.arange(count)
    is_truck = rng.random(count) < traffic.truck_share
    aggressiveness = np.clip(rng.normal(size=count), -2, 2)
    speed_limit_mps = scenario.road.speed_limit_kph / KPH_PER_MPS
    car_speed_mps = speed_limit_mps * (_CAR_SPEED_FACTOR + traffic.speed_spread * aggressiveness)
    truck_limit_mps = min(0.85 * speed_limit_mps, CHASSIS_PARAMETERS["truck"]["top_cruise_mps"])
    target_speed_mps = np.where(is_truck, truck_limit_mps * (0.97 + 0.02 * aggressiveness), car_speed_mps)

    half_range_m = half_window_m - _EGO_CLEARANCE_M
    offset_m = half_range_m * (2 * (indices + rng.uniform(0.3, 0.7, count)) / max(count, 1) - 1)
    s_m = ego_s_m + offset_m + np.copysign(_EGO_CLEARANCE_M, offset_m)
    route = corridor.route
    route_s_m = s_m % route.length_m if route.closed else np.clip(s_m, 0, route.length_m)
    stations = corridor.stations[(route_s_m / route.step_m).astype(int)]
    lane_count = stations["lane_count"]
    is_dense = 2 * half_range_m < 2.5 * _MIN_SPACING_M * count
    lanes_from_kerb = indices % lane_count if is_dense else (aggressiveness > 0.5) & ~is_truck
    lane_index = get_lane_index_from_kerb(
        stations.view(np.recarray), np.minimum(lanes_from_kerb, lane_count - 1)
    )
    spacing_m = 2 * half_range_m / max(count, 1) * (lane_count if is_dense else 1)
    is_active = stations["distance_to_lane_end_m"][indices, lane_index] > MIN_SPAWN_LANE_LENGTH_M
    is_active &= indices // lane_count % np.ceil(_MIN_SPACING_M / np.maximum(spacing_m, 1)) == 0
    speed_mps = np.minimum(target_speed_mps, stations["curve_speed_mps"])
    speed_mps = np.minimum(speed_mps, np.maximum(spacing_m, 45) / 2)
    set_fields(
        actors,
        is_truck=is_truck,
        length_m=np.where(is_truck, rng.uniform(9, 16, count), rng.uniform(4.1, 5.0, count)),
        width_m=np.where(is_truck, 2.5, rng.uniform(1.75, 1.95, count)),
        target_speed_mps=target_speed_mps,
        headway_s=np.where(is_truck, 1.9, 1.5 - 0.2 * aggressiveness),
        max_accel_mps2=np.where(is_truck, 0.8, 1.4 + 0.2 * aggressiveness),
        politeness=np.where(is_truck, 0.9, 0.5 - 0.15 * aggressiveness),
        speed_noise=rng.normal(size=count),
        next_decision_tick=rng.integers(TICKS_PER_S, 4 * TICKS_PER_S, count),
        motion=np.where(is_active, MOTION_TRAFFIC, MOTION_INACTIVE),
        s_m=np.where(is_active, s_m, INACTIVE_S_M),
        d_m=(stations["edges_m"][indices, lane_index] + stations["edges_m"][indices, lane_index + 1]) / 2,
        speed_mps=np.where(is_active, speed_mps, 0),
        lane_index=lane_index,
        from_lane_index=lane_index,
        lane_mask=np.where(is_active, 1 << lane_index, 0),
    )
