"""Another user's client. It owns the simulation and drives 'hero', as manual_control.py or an agent would."""

import math
import time

from tests.carla.helpers import connect_client, has_left_lane

_LOOKAHEAD_M = 14.0


class HostClient:
    """Synchronous with no fixed step, so frames have uneven times but come as fast as a test ticks."""

    def __init__(self, carla, address, *, town=None, opendrive=None):
        self.carla, self.address, self.client = carla, address, connect_client(carla, address)
        self._original_settings = self.client.get_world().get_settings()
        self.client.get_world().apply_settings(carla.WorldSettings(synchronous_mode=True))
        if town:
            self.world = self.client.load_world(town, reset_settings=False)
        else:
            self.world = self.client.generate_opendrive_world(opendrive, reset_settings=False)
        self.map = self.world.get_map()
        self.tick_count = 0
        for _ in range(30):
            self.advance_frame()

    def advance_frame(self):
        """Tick, and return the simulated time."""
        self.world.tick()
        self.tick_count += 1
        return self.world.get_snapshot().timestamp.elapsed_seconds

    def spawn_vehicle(self, waypoint, role, blueprint_pattern="vehicle.lincoln.*"):
        """Return a vehicle that stands on `waypoint`, in gear."""
        blueprint = self.world.get_blueprint_library().filter(blueprint_pattern)[0]
        blueprint.set_attribute("role_name", role)
        transform = waypoint.transform
        transform.location.z += 0.3
        vehicle = self.world.spawn_actor(blueprint, transform)
        for _ in range(20):
            self.advance_frame()
        vehicle.apply_control(self.carla.VehicleControl(manual_gear_shift=True, gear=4))
        self.advance_frame()
        self.advance_frame()
        return vehicle

    def launch_vehicle(self, vehicle, speed_mps, steer=1e-5, throttle=0.62):
        vehicle.apply_control(self.carla.VehicleControl(throttle, steer))
        vehicle.set_target_velocity(vehicle.get_transform().get_forward_vector() * speed_mps)

    def follow_lane(self, vehicle, waypoint, duration_s, speed_mps, get_offset_m=lambda time_s: 0.0):
        """Steer by pure pursuit, with a control on every frame. Yields the time, waypoint and offset."""
        carla, start_s = self.carla, None
        center_ahead_m = vehicle.bounding_box.location.x
        while True:
            time_s = self.advance_frame()
            start_s = time_s if start_s is None else start_s
            if time_s - start_s > duration_s:
                return
            pose = vehicle.get_transform()
            center, lane = pose.transform(carla.Location(center_ahead_m)), waypoint.transform
            along_m = (center - lane.location).dot(lane.get_forward_vector())
            if along_m > 0.001:
                waypoint = advance_on_through_lane(waypoint, along_m)
                lane = waypoint.transform
            yield time_s - start_s, waypoint, -(center - lane.location).dot(lane.get_right_vector())

            aim = advance_on_through_lane(waypoint, _LOOKAHEAD_M).transform
            target = aim.transform(carla.Location(y=-get_offset_m(time_s - start_s)))
            right_m = (target - center).dot(pose.get_right_vector())
            steer = math.degrees(2.9 * 2 * right_m / _LOOKAHEAD_M**2) / 45
            throttle = 0.6 + 0.3 * (speed_mps - vehicle.get_velocity().length())
            vehicle.apply_control(carla.VehicleControl(min(max(throttle, 0), 0.85), steer))

    def advance_time(self, duration_s, frame_delay_s=0.004):
        """Tick without touching the controls, and leave another client time to respond to each frame."""
        end_s = self.advance_frame() + duration_s
        while self.advance_frame() < end_s:
            time.sleep(frame_delay_s)

    def close(self):
        for vehicle in self.world.get_actors().filter("vehicle.*"):
            vehicle.destroy()
        self.world.apply_settings(self._original_settings)


def advance_on_through_lane(waypoint, distance_m):
    branches = waypoint.next(distance_m)
    return branches[0] if len(branches) == 1 else max(branches, key=has_left_lane)
