"""The relation between CARLA's `steer` and a path's curvature."""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import Self

import numpy as np

from simbridge.carla.client_program.protocol import BoundingBox, VehiclePhysics, Wheel
from simbridge.core.errors import BackendError

# Wheelbase over length: the range that is plausible, and the value to use for wheel positions outside it.
_MIN_WHEELBASE_FRACTION, _TYPICAL_WHEELBASE_FRACTION = 0.3, 0.58


@dataclass(frozen=True)
class SteeringGeometry:
    """`steer` is a fraction of the lock, positive to the right, and is scaled down with speed by a curve."""

    lock_rad: float
    wheelbase_m: float
    curve_speeds_mps: tuple[float, ...]
    curve_fractions: tuple[float, ...]

    @classmethod
    def from_physics(cls, physics: VehiclePhysics, box: BoundingBox) -> Self:
        """Measure the wheelbase from the steered wheels to the others, however many there are of each.

        CARLA 1.0 may report every wheel at the origin; the wheelbase is then estimated from `box`.
        """
        steered_wheels = [wheel for wheel in physics.wheels if wheel.max_steer_deg > 0]
        fixed_wheels = [wheel for wheel in physics.wheels if wheel.max_steer_deg <= 0]
        if not steered_wheels:
            raise BackendError("CARLA reports no steered wheel for the vehicle")
        wheelbase_m = 0.0
        if fixed_wheels:
            wheelbase_m = math.dist(_compute_centroid(steered_wheels), _compute_centroid(fixed_wheels))
        if not _MIN_WHEELBASE_FRACTION * box.length_m < wheelbase_m < box.length_m:
            wheelbase_m = _TYPICAL_WHEELBASE_FRACTION * box.length_m
        speeds_mps, fractions = zip(*sorted(physics.steering_curve) or [(0.0, 1.0)], strict=True)
        lock_rad = math.radians(max(wheel.max_steer_deg for wheel in steered_wheels))
        return cls(lock_rad, wheelbase_m, speeds_mps, tuple(min(fraction, 1.0) for fraction in fractions))

    def compute_steer(self, curvature_per_m: float, speed_mps: float) -> float:
        """Return the `steer` that would give `curvature_per_m` if the tyres did not slip."""
        road_wheel_rad = math.atan(curvature_per_m * self.wheelbase_m)
        return min(max(-road_wheel_rad / self._compute_max_angle_rad(speed_mps), -1.0), 1.0)

    def compute_curvature_per_m(self, steer: float, speed_mps: float) -> float:
        """The inverse of `compute_steer`."""
        return math.tan(-steer * self._compute_max_angle_rad(speed_mps)) / self.wheelbase_m

    def _compute_max_angle_rad(self, speed_mps: float) -> float:
        return self.lock_rad * float(np.interp(abs(speed_mps), self.curve_speeds_mps, self.curve_fractions))


def _compute_centroid(wheels: list[Wheel]) -> list[float]:
    return [fmean(values) for values in zip(*(wheel.position_m for wheel in wheels), strict=True)]
