"""Interpolation of vehicle poses between the last two simulation ticks."""

import math

import numpy as np
from numpy.typing import NDArray

from simbridge.rendering.scene import VEHICLE_DTYPE, EgoPose, VehicleArray
from simbridge.simulation.results import StepResult
from simbridge.world.actors import VIEW_DISTANCE_M

_BRAKE_LIGHT_ACCEL_MPS2 = -0.7  # Coasting decelerates less than this.
_MAX_STEP_M = 10.0  # A larger displacement in one tick is a respawn, which is not interpolated.


class PoseInterpolator:
    """Interpolates between the two latest step results, starting from `initial_step`."""

    def __init__(self, initial_step: StepResult) -> None:
        self._step = initial_step
        self._previous = self._latest = _stack_poses(initial_step)

    def add_step(self, step: StepResult) -> None:
        """Make `step` the latest result. Call after every tick."""
        previous, self._latest, self._step = self._latest, _stack_poses(step), step
        s_change_m, _, yaw_change_rad = np.abs(self._latest - previous)
        is_discontinuous = (s_change_m > _MAX_STEP_M) | (yaw_change_rad > math.pi)
        self._previous = np.where(is_discontinuous, self._latest, previous)

    def interpolate_poses(self, fraction: float) -> tuple[EgoPose, VehicleArray]:
        """Return the ego and visible vehicles at `fraction` from the previous tick (0) to the latest (1)."""
        poses = self._previous + fraction * (self._latest - self._previous)
        ego_s_m, ego_d_m, ego_yaw_rad = poses[:, 0].tolist()
        (s_m, d_m, yaw_rad), actors = poses[:, 1:], self._step.actors
        indices = np.flatnonzero(actors["is_present"] & (np.abs(s_m - ego_s_m) < VIEW_DISTANCE_M))
        columns = {
            "s_m": s_m,
            "d_m": d_m,
            "yaw_rad": yaw_rad,
            **{name: actors[name] for name in ("length_m", "width_m", "is_truck")},
            "is_braking": actors["accel_mps2"] < _BRAKE_LIGHT_ACCEL_MPS2,
            "left_signal": actors["turn_signal"] > 0,
            "right_signal": actors["turn_signal"] < 0,
        }
        vehicles = np.zeros(len(indices), VEHICLE_DTYPE)
        for name, column in columns.items():
            vehicles[name] = column[indices]
        vehicles["vehicle_id"] = indices + 1  # The ego is vehicle 0.
        return EgoPose(ego_s_m, ego_d_m, ego_yaw_rad, self._step.ego.speed_mps), vehicles


def _stack_poses(step: StepResult) -> NDArray[np.float64]:
    """Return rows of s, d and yaw relative to the road, with a column for the ego and then for each actor."""
    ego, actors = step.ego_position, step.actors
    poses = np.empty((3, 1 + len(actors)))
    poses[:, 0] = ego.s_m, ego.d_m, ego.road_heading_error_rad
    poses[:, 1:] = actors["s_m"], actors["d_m"], actors["road_heading_error_rad"]
    return poses
