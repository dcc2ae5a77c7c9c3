"""Detect scenery contacts, and reset an ego that has fallen, spun or become stuck."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from simbridge.carla.backend.elevation import ElevationProfile
from simbridge.carla.transforms import Motion, Pose
from simbridge.core.signals import TICKS_PER_S
from simbridge.simulation.backend import Contact
from simbridge.simulation.results import RoadPosition

# The mesh of a generated road may have no semantic tag.
_GROUND_TYPE_IDS = {
    f"static.{tag}" for tag in ("road", "roadline", "ground", "terrain", "sidewalk", "unknown")
}
_CONTACT_DEBOUNCE_TICKS = 2 * TICKS_PER_S
_SPEED_PEAK_DECAY_MPS = 0.3  # Per tick, which is faster than any braking.
_STUCK_TICKS, _STUCK_SPEED_MPS = 3 * TICKS_PER_S, 1.0
_FALL_DEPTH_M = 3.0
_SPIN_ANGLE_RAD = 1.2
_OBSTACLE_CLEARANCE_M = 15.0


class Reset(NamedTuple):
    cause: str  # "fell", "spun" or "stuck".
    pose: Pose


class EgoRecovery:
    """Call `detect_reset` before each tick and `detect_contacts` after it."""

    def __init__(self, elevation: ElevationProfile) -> None:
        self._elevation = elevation
        self._tick = self._stuck_ticks = 0
        self._contact_tick = self._reset_tick = -math.inf
        self._peak_speed_mps = 0.0  # A contact is reported after it has slowed the vehicle.

    def detect_reset(self, motion: Motion, position: RoadPosition) -> Reset | None:
        """Return where to put the ego if it cannot drive on. No driver here can reverse."""
        self._tick += 1
        self._peak_speed_mps = max(motion.speed_mps, self._peak_speed_mps - _SPEED_PEAK_DECAY_MPS)
        since_tick = max(self._tick - _CONTACT_DEBOUNCE_TICKS, self._reset_tick + TICKS_PER_S)
        is_blocked = self._stuck_ticks > 0 or self._contact_tick > since_tick
        self._stuck_ticks = self._stuck_ticks + 1 if is_blocked and motion.speed_mps < _STUCK_SPEED_MPS else 0

        s_m = position.s_m
        if motion.pose.z_m < self._elevation.interpolate_height_m(s_m) - _FALL_DEPTH_M:
            cause = "fell"
        elif abs(position.road_heading_error_rad) > _SPIN_ANGLE_RAD:
            cause = "spun"
        elif self._stuck_ticks > _STUCK_TICKS:
            cause, s_m = "stuck", s_m + _OBSTACLE_CLEARANCE_M
        else:
            return None
        self._stuck_ticks, self._reset_tick = 0, self._tick
        return Reset(cause, self._elevation.compute_pose(s_m, position.d_m - position.lane_offset_m))

    def detect_contacts(self, type_ids: Iterable[str]) -> tuple[Contact, ...]:
        """Return any new impact among the collision sensor's `type_ids`. A long scrape is one impact."""
        if all(type_id in _GROUND_TYPE_IDS for type_id in type_ids):
            return ()
        is_new = self._tick - self._contact_tick > _CONTACT_DEBOUNCE_TICKS
        self._contact_tick = self._tick
        return (Contact(self._peak_speed_mps),) if is_new else ()
