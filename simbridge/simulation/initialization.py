"""Initialization of a batch: the road, the monitor's context, and each run's state before its first tick."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from simbridge.core.errors import InputError, Parameter
from simbridge.core.events import SENSORS
from simbridge.core.signals import TICKS_PER_S
from simbridge.core.units import KPH_PER_MPS
from simbridge.driver.initialization import initialize_drivers
from simbridge.driver.propensity import compute_desired_speed_mps
from simbridge.jit.random_streams import derive_stream_state
from simbridge.jit.records import RecordArray, create_records, set_fields, to_namespace
from simbridge.monitor.context import Context
from simbridge.monitor.model_set import ModelSet
from simbridge.recording.rested_baseline import apply_rested_baseline
from simbridge.scenario.schema import RoadConfig, Scenario
from simbridge.simulation.script_compiler import DEFAULT_HEADWAY_S, CompiledScript
from simbridge.simulation.state import RunState
from simbridge.world.actors import EGO_INDEX, MOTION_EGO, Actor
from simbridge.world.road.cache import load_cached_corridor, read_opendrive
from simbridge.world.road.corridor import (
    Corridor,
    compute_pose,
    find_station,
    get_lane_centre_m,
    get_lane_index_from_kerb,
)
from simbridge.world.road.generator import generate_corridor
from simbridge.world.traffic_spawn import compute_half_window_m, spawn_traffic
from simbridge.world.vehicle_dynamics import (
    CHASSIS_PARAMETERS,
    compute_wheel_deg_per_curvature,
    get_chassis,
    set_pedals,
)

_START_S_M = 10.0
_BEFORE_START_TICK = -10 * TICKS_PER_S  # The initial value of "the last tick at which ...".


def load_corridor(road: RoadConfig) -> Corridor:
    """Generate or import the corridor that `road` describes. The most recent ones are cached in memory.

    Raises:
        InputError: `road` names a CARLA town, or its OpenDRIVE file is invalid.
    """
    if road.town is not None:
        backend, other_road = Parameter("backend", "carla"), Parameter("road")
        raise InputError(t"road.town: {road.town} is one of CARLA's maps; add {backend}, or use {other_road}")
    return _build_corridor(road, None if road.file is None else read_opendrive(Path(road.file)))


@functools.lru_cache(maxsize=4)
def _build_corridor(road: RoadConfig, opendrive: str | None) -> Corridor:
    if opendrive is None:
        return generate_corridor(road)
    return load_cached_corridor(opendrive, str(road.file), road.start)


def create_context(scenario: Scenario, model_set: ModelSet, *, muted: bool = False) -> Context:
    """Return the monitor's context for `scenario`.

    Args:
        scenario: If it fixes `driver.kss`, the context has no sleep history and no time of day.
        model_set: Determines the features of the rested baseline.
        muted: Whether alerts and interventions are withheld from the driver.
    """
    sleep = scenario.driver.sleep if scenario.driver.kss is None else None
    context = Context(
        vehicle_width_m=CHASSIS_PARAMETERS[scenario.vehicle.kind]["width_m"],
        lane_width_m=scenario.road.lane_width_m,
        slept_h=sleep.slept_h if sleep else None,
        awake_h=sleep.awake_h if sleep else None,
        time_of_day_h=scenario.environment.time_of_day_h if sleep else None,
        answers=scenario.monitor.answers,
        eyes_verified=not any("eye_openness" in fault.signal_names for fault in scenario.fault),
        sensors=SENSORS,
        muted=muted,
    )
    return apply_rested_baseline(context, scenario.monitor.baseline, model_set)


def create_run_states(
    scenario: Scenario, corridor: Corridor, seeds: Sequence[int], *, muted: bool, has_virtual_driver: bool
) -> RecordArray:
    """Return an initial `RunState` for each of `seeds`.

    Raises:
        InputError: `vehicle.lane` does not exist at the start of `corridor`.
    """
    runs = create_records(RunState, len(seeds))
    set_fields(
        runs,
        last_tick=round(scenario.duration_s * TICKS_PER_S) - 1,
        ends_on_collision=scenario.on_collision == "end",
        ends_off_road=scenario.on_leaving_road == "end",
        muted=muted,
        has_virtual_driver=has_virtual_driver,
        route=corridor.route,
    )
    set_fields(runs["chassis"], **CHASSIS_PARAMETERS[scenario.vehicle.kind])
    set_fields(runs["truth"], by_index=math.nan)
    set_fields(runs["sensed"], by_index=math.nan)
    set_fields(
        runs["traffic"],
        half_window_m=compute_half_window_m(scenario, corridor),
        unsteadiness=scenario.traffic.unsteadiness,
        first_traffic_index=1 + len(scenario.actor),
    )
    runs["traffic"]["rng"]["state"] = [derive_stream_state(seed, "flow") for seed in seeds]
    set_fields(runs["metrics"], min_ttc_s=math.inf)
    set_fields(runs["interventions"]["states"], request_tick=_BEFORE_START_TICK)
    drivers = runs["driver"]
    initialize_drivers(drivers, scenario, seeds)
    set_fields(drivers["sleepiness"], kss=math.nan)  # Until a virtual driver's first tick.
    if not has_virtual_driver:  # The true state is unknown, and the start speed is the same for every seed.
        set_fields(drivers["style"], propensity=math.nan, aggressiveness=0.0)
        set_fields(drivers["traits"], speed_scale=1.0)
    _initialize_egos(runs, scenario, corridor)
    return runs


def _initialize_egos(runs: RecordArray, scenario: Scenario, corridor: Corridor) -> None:
    """Start each ego at the lane centre, in a steady state at its initial speed."""
    station, drivers = corridor.stations[find_station(corridor.route, _START_S_M)[0]], runs["driver"]
    lane = scenario.vehicle.lane
    if lane is not None and lane >= station.lane_count:
        raise InputError(
            f"vehicle.lane: the road starts with lanes 0 to {station.lane_count - 1}, got {lane}"
        )
    lane_index = get_lane_index_from_kerb(station, 0) if lane is None else station.first_lane_index + lane
    centre_m = get_lane_centre_m(station, lane_index)
    x_m, y_m, yaw_rad = compute_pose(corridor.stations, corridor.route, _START_S_M, centre_m)
    if scenario.vehicle.speed_kph is None:
        desired_speeds_mps = [
            compute_desired_speed_mps(to_namespace(driver["style"]), to_namespace(driver["traits"]))
            for driver in drivers
        ]
        speeds_mps = np.minimum(desired_speeds_mps, station.curve_speed_mps)
    else:
        speeds_mps = np.full(len(runs), scenario.vehicle.speed_kph / KPH_PER_MPS)
    chassis = get_chassis(scenario.vehicle.kind)
    wheel_deg = station.curvature_per_m * np.array(
        [compute_wheel_deg_per_curvature(chassis, speed_mps) for speed_mps in speeds_mps]
    )
    set_fields(
        runs["ego"],
        x_m=x_m,
        y_m=y_m,
        yaw_rad=yaw_rad,
        speed_mps=speeds_mps,
        yaw_rate_rps=speeds_mps * station.curvature_per_m,
        steering_wheel_deg=wheel_deg,
    )
    set_fields(
        drivers["steering"],
        start_deg=wheel_deg,
        target_deg=wheel_deg,
        wheel_deg=wheel_deg,
        lagged_wheel_deg=wheel_deg,
    )
    set_fields(drivers["lane_plan"], lane_index=lane_index, from_lane_index=lane_index)
    set_fields(runs["lane_position"], lane_index=lane_index)
    set_fields(
        runs["ground_truth"],
        reference_lane_index=lane_index,
        last_lane_change_tick=_BEFORE_START_TICK,
        last_jolt_tick=_BEFORE_START_TICK,
    )
    for controls, speed_mps in zip(runs["driver_controls"], speeds_mps.tolist(), strict=True):
        set_pedals(controls, chassis, speed_mps, 0.0)
    runs["driver_controls"]["steering_wheel_deg"] = wheel_deg
    runs["controls"] = runs["driver_controls"]


def create_actors(
    scenario: Scenario, corridor: Corridor, seeds: Sequence[int], script: CompiledScript
) -> tuple[RecordArray, NDArray[np.intp]]:
    """Create the ego, the actors of `script` and the traffic, for each of `seeds`.

    Returns:
        The `Actor` records, and their indices sorted from rear to front. Both have the shape (runs, actors).
    """
    first_traffic_index = 1 + len(script.actors)
    actors = create_records(Actor, len(seeds), first_traffic_index + scenario.traffic.vehicles)
    set_fields(
        actors[:, EGO_INDEX],
        s_m=_START_S_M,
        length_m=CHASSIS_PARAMETERS[scenario.vehicle.kind]["length_m"],
        width_m=CHASSIS_PARAMETERS[scenario.vehicle.kind]["width_m"],
        is_truck=scenario.vehicle.kind == "truck",
        motion=MOTION_EGO,
        headway_s=DEFAULT_HEADWAY_S,
    )
    actors[:, 1:first_traffic_index] = script.actors
    if scenario.traffic.vehicles:
        half_window_m = compute_half_window_m(scenario, corridor)
        for traffic, seed in zip(actors[:, first_traffic_index:], seeds, strict=True):
            spawn_traffic(traffic, scenario, corridor, seed, _START_S_M, half_window_m)
    order = np.argsort(actors["s_m"], axis=1, kind="stable")
    actors["rank"] = np.argsort(order, axis=1)
    return actors, order
