"""The monitor's signals from a snapshot."""

import math
from typing import NamedTuple

from simbridge.carla.acceleration import AccelerationEstimator
from simbridge.carla.attach.gap_sensor import NearbyVehicle, measure_gaps
from simbridge.carla.attach.lane_locator import LaneLocator, LaneMeasurement
from simbridge.carla.client import CarlaClient
from simbridge.carla.client_program.protocol import BoundingBox, Snapshot
from simbridge.carla.environment import get_turn_signal
from simbridge.carla.steering_geometry import SteeringGeometry
from simbridge.carla.transforms import CarlaFrame, Motion
from simbridge.core.errors import BackendError
from simbridge.core.signals import GAP_SIGNALS, LANE_SIGNALS, REL_SPEED_SIGNALS
from simbridge.world.vehicle_dynamics import Chassis, compute_wheel_deg_per_curvature, get_chassis

_FRAME = CarlaFrame()
_MIN_TRUCK_LENGTH_M = 6.5
_BOX_RETRY_INTERVAL_S = 0.5


class AttachedVehicle(NamedTuple):
    """The monitored vehicle. Its steering wheel angle is the one that gives `chassis` the same path."""

    actor_id: int
    box: BoundingBox
    steering: SteeringGeometry
    chassis: Chassis

    def compute_wheel_deg(self, steer: float, speed_mps: float) -> float:
        """Return the steering wheel angle that corresponds to CARLA's `steer`."""
        curvature_per_m = self.steering.compute_curvature_per_m(steer, speed_mps)
        return curvature_per_m * compute_wheel_deg_per_curvature(self.chassis, speed_mps)

    def compute_steer(self, wheel_deg: float, speed_mps: float) -> float:
        """The inverse of `compute_wheel_deg`."""
        curvature_per_m = wheel_deg / compute_wheel_deg_per_curvature(self.chassis, speed_mps)
        return self.steering.compute_steer(curvature_per_m, speed_mps)


def read_vehicle_properties(client: CarlaClient, actor_id: int) -> AttachedVehicle:
    """Call it once `actor_id` has moved: querying a vehicle that has no physics can crash the server."""
    box = client.get_bounding_box(actor_id)
    if box.length_m == 0:
        raise BackendError(
            f"{client.server_name} reports no size for the vehicle; it is dormant or was removed"
        )
    steering = SteeringGeometry.from_physics(client.get_physics(actor_id), box)
    return AttachedVehicle(
        actor_id, box, steering, get_chassis("truck" if box.length_m > _MIN_TRUCK_LENGTH_M else "car")
    )


class Measurement(NamedTuple):
    signals: dict[str, float]
    motion: Motion
    lane: LaneMeasurement | None


class SignalExtractor:
    def __init__(self, client: CarlaClient, vehicle: AttachedVehicle, locator: LaneLocator) -> None:
        self._vehicle, self._locator, self._traffic = vehicle, locator, _TrafficTracker(client)
        self._acceleration: AccelerationEstimator | None = None
        self._previous_time_s = math.nan

    def extract_signals(self, snapshot: Snapshot) -> Measurement:
        """Call it with each snapshot in order, since accelerations and some speeds are differences."""
        vehicle, control = self._vehicle, snapshot.control
        motion = _FRAME.to_motion(snapshot.vehicle, vehicle.box.center_ahead_m)
        step_s, self._previous_time_s = snapshot.time_s - self._previous_time_s, snapshot.time_s
        if self._acceleration:
            self._acceleration.add_sample(motion.speed_mps, step_s)
        else:
            self._acceleration = AccelerationEstimator(motion.speed_mps)
        signals = dict.fromkeys((*LANE_SIGNALS, *GAP_SIGNALS, *REL_SPEED_SIGNALS), math.nan)
        signals.update(
            steering_wheel_deg=vehicle.compute_wheel_deg(control.steer, motion.speed_mps),
            speed_mps=motion.speed_mps,
            accel_mps2=self._acceleration.filtered_mps2,
            throttle=control.throttle,
            brake=control.brake,
            turn_signal=get_turn_signal(snapshot.lights),
        )
        nearby_vehicles = self._traffic.track_vehicles(snapshot, step_s)
        if lane := self._locator.locate_pose(motion.pose):
            signals |= measure_gaps(
                lane, vehicle.box.length_m, vehicle.box.width_m, motion.speed_mps, nearby_vehicles
            )
        if lane and lane.is_marked:
            signals.update(
                lane=lane.lane_index,
                lane_count=lane.lane_count,
                lane_width_m=lane.width_m,
                lateral_offset_m=lane.offset_m,
                heading_error_deg=math.degrees(lane.heading_error_rad),
            )
        return Measurement(signals, motion, lane)


class _TrafficTracker:
    """The sizes and velocities of the other vehicles."""

    def __init__(self, client: CarlaClient) -> None:
        self._client = client
        self._boxes: dict[int, BoundingBox] = {}
        self._retry_times_s: dict[int, float] = {}
        self._vehicles: dict[int, NearbyVehicle] = {}
        car = get_chassis("car")
        self._default_box = BoundingBox(car.length_m, car.width_m, 0.0, 0.0)

    def track_vehicles(self, snapshot: Snapshot, step_s: float) -> list[NearbyVehicle]:
        """Return the nearby vehicles of `snapshot`, which comes `step_s` after the previous one."""
        previous_vehicles, self._vehicles = self._vehicles, {}
        for actor_id, transform, velocity_mps, _ in snapshot.nearby_vehicles:
            box = self._get_box(actor_id, snapshot.time_s)
            x_m, y_m, z_m, *_ = _FRAME.to_pose(transform, box.center_ahead_m)
            east_mps, north_mps = velocity_mps.x, -velocity_mps.y
            if east_mps == north_mps == 0:  # A vehicle without physics reports no velocity.
                previous = previous_vehicles.get(actor_id)
                if previous and previous.length_m == box.length_m:  # A new box moves the centre.
                    east_mps, north_mps = (x_m - previous.x_m) / step_s, (y_m - previous.y_m) / step_s
                else:
                    east_mps = north_mps = math.nan
            self._vehicles[actor_id] = NearbyVehicle(
                x_m, y_m, z_m, east_mps, north_mps, box.length_m, box.width_m
            )
        return list(self._vehicles.values())

    def _get_box(self, actor_id: int, time_s: float) -> BoundingBox:
        """A dormant vehicle has an empty box: assume a car, and ask again until it has a size."""
        if actor_id not in self._boxes and time_s >= self._retry_times_s.get(actor_id, -math.inf):
            box = self._client.get_bounding_box(actor_id)
            if box.length_m > 0:
                self._boxes[actor_id] = box
            else:
                self._retry_times_s[actor_id] = time_s + _BOX_RETRY_INTERVAL_S
        return self._boxes.get(actor_id, self._default_box)
