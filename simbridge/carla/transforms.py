"""Conversions between the road file's frame (ISO 8855, radians) and CARLA's mirrored frame (degrees)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simbridge.carla.client_program.protocol import ActorState, Transform, Vector


class Pose(NamedTuple):
    """The ground point under the centre of a vehicle's box, in the road file's frame."""

    x_m: float
    y_m: float
    z_m: float
    heading_rad: float
    pitch_rad: float = 0.0  # Positive uphill.

    def raise_by(self, height_m: float) -> Pose:
        return self._replace(z_m=self.z_m + height_m)


class Motion(NamedTuple):
    pose: Pose
    speed_mps: float  # Along the vehicle; negative in reverse.
    lateral_speed_mps: float = 0.0  # Positive to the left.
    yaw_rate_rps: float = 0.0


def wrap_angle[T: (float, NDArray[np.float64])](angle_rad: T) -> T:
    """Return `angle_rad` in [-pi, pi)."""
    return (angle_rad + math.pi) % math.tau - math.pi


@dataclass(frozen=True)
class CarlaFrame:
    """CARLA's coordinate frame, given by where its origin lies in the road file.

    In each method, `center_ahead_m` is the distance from the actor's origin forward to the pose.
    """

    origin_x_m: float = 0.0
    origin_y_m: float = 0.0

    def to_location(self, x_m: float, y_m: float, z_m: float) -> Vector:
        return Vector(x_m - self.origin_x_m, self.origin_y_m - y_m, z_m)

    def to_transform(self, pose: Pose, center_ahead_m: float = 0.0) -> Transform:
        x_m, y_m, z_m, heading_rad, pitch_rad = pose
        return Transform(
            x_m - center_ahead_m * math.cos(heading_rad) - self.origin_x_m,
            self.origin_y_m - y_m + center_ahead_m * math.sin(heading_rad),
            z_m,
            math.degrees(pitch_rad),
            -math.degrees(heading_rad),
        )

    def to_pose(self, transform: Transform, center_ahead_m: float = 0.0) -> Pose:
        heading_rad = wrap_angle(-math.radians(transform.yaw_deg))
        return Pose(
            self.origin_x_m + transform.x_m + center_ahead_m * math.cos(heading_rad),
            self.origin_y_m - transform.y_m + center_ahead_m * math.sin(heading_rad),
            transform.z_m,
            heading_rad,
            wrap_angle(math.radians(transform.pitch_deg)),
        )

    def to_motion(self, actor: ActorState, center_ahead_m: float) -> Motion:
        pose, velocity_mps = self.to_pose(actor.transform, center_ahead_m), actor.velocity_mps
        cos, sin = math.cos(pose.heading_rad), math.sin(pose.heading_rad)
        return Motion(
            pose,
            velocity_mps.x * cos - velocity_mps.y * sin,
            -velocity_mps.y * cos - velocity_mps.x * sin,
            -math.radians(actor.yaw_rate_dps),
        )


def compute_velocity(pose: Pose, speed_mps: float) -> Vector:
    """Return CARLA's velocity vector for a horizontal `speed_mps` along `pose`."""
    heading_rad = pose.heading_rad
    return Vector(
        speed_mps * math.cos(heading_rad),
        -speed_mps * math.sin(heading_rad),
        speed_mps * math.tan(pose.pitch_rad),
    )
