"""The poses of all vehicles of a run, computed in one compiled call without changing the run."""

import math
from typing import NamedTuple

import numpy as np

from simbridge.jit.compiler import jit_kernel
from simbridge.jit.records import Array, Record, RecordArray, create_records
from simbridge.simulation.results import ActorPose, RoadPosition, VehicleState
from simbridge.simulation.state import RunState
from simbridge.world.actors import EGO_INDEX, MOTION_INACTIVE, Actor, compute_heading_error_rad
from simbridge.world.ground_truth_events import apply_guard_rail
from simbridge.world.road.corridor import Corridor, Station, compute_pose
from simbridge.world.sensors import LanePosition, locate_ego
from simbridge.world.vehicle_dynamics import EgoState


class VehiclePoses(NamedTuple):
    """The result of `PoseReader.read_poses`."""

    ego: VehicleState
    ego_position: RoadPosition
    actors: RecordArray  # Of ActorPose, read-only.


class _EgoCopy(Record):
    """Scratch memory for the kernel, which cannot allocate."""

    actor: Actor
    position: LanePosition
    state_after_rail: EgoState


class PoseReader:
    """Reads the vehicle poses of a run on `corridor`, given `runs` of length one and its row of `actors`."""

    def __init__(self, runs: RecordArray, actors: RecordArray, corridor: Corridor) -> None:
        ego_copies = create_records(_EgoCopy, 1)
        self._kernel_arrays = (runs, actors, corridor.stations, ego_copies)
        self._actor_count = len(actors) - 1
        self._ego = runs["ego"][list(VehicleState._fields)]
        self._ego_after_rail = ego_copies["state_after_rail"][list(VehicleState._fields)]

    def read_poses(self) -> VehiclePoses:
        """Return copies of the current poses."""
        actors = np.empty(self._actor_count, ActorPose.dtype)
        ego_position = RoadPosition(*_compute_poses(*self._kernel_arrays, actors))
        actors.flags.writeable = False
        return VehiclePoses(VehicleState(*self._ego.item()), ego_position, actors)

    def get_guard_rail_state(self) -> VehicleState | None:
        """Return the ego's state after the guard rail deflects it, as of the last `read_poses`.

        Returns:
            None if the ego has not crossed the rail.
        """
        state = self._ego_after_rail.item()
        return None if state == self._ego.item() else VehicleState(*state)


@jit_kernel("the vehicle poses")
def _compute_poses(
    runs: Array[RunState],
    actors: Array[Actor],
    stations: Array[Station],
    ego_copies: Array[_EgoCopy],
    poses: Array[ActorPose],
) -> tuple[float, float, float, float, float]:
    """Fill `poses` from the actors after the ego, and return the fields of the ego's `RoadPosition`."""
    run, copy = runs[0], ego_copies[0]
    for index in range(len(poses)):
        actor, pose = actors[EGO_INDEX + 1 + index], poses[index]
        pose.is_present, pose.is_truck = actor.motion != MOTION_INACTIVE, actor.is_truck
        pose.s_m, pose.d_m, pose.turn_signal = actor.s_m, actor.d_m, actor.turn_signal
        pose.speed_mps, pose.accel_mps2 = actor.speed_mps, actor.accel_mps2
        pose.length_m, pose.width_m = actor.length_m, actor.width_m
        pose.road_heading_error_rad = compute_heading_error_rad(actor)
        if pose.is_present:
            pose.x_m, pose.y_m, road_heading_rad = compute_pose(stations, run.route, actor.s_m, actor.d_m)
            pose.yaw_rad = road_heading_rad + pose.road_heading_error_rad
        else:
            pose.x_m = pose.y_m = pose.yaw_rad = math.nan
    # The ego's actor record dates from the SENSE phase, before physics, so the ego is located again.
    copy.actor, copy.state_after_rail = actors[EGO_INDEX], run.ego
    actor, position = copy.actor, copy.position
    locate_ego(position, actor, run.ego, stations, run.route)
    apply_guard_rail(copy.state_after_rail, actor, position, stations[position.station_index])
    return (
        actor.s_m,
        actor.d_m,
        position.offset_m,
        position.road_heading_error_rad,
        position.heading_error_rad,
    )
