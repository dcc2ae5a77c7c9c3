"""One episode of the fake server: a map, its actors, and what a frame does to them."""

import math

from tests.carla.fake_server.actors import Actor, Vehicle

SPECTATOR_ID = 1
NOON_WEATHER = [5.0, 0.0, 0.0, 10.0, -1.0, 45.0, 2.0, 0.75, 0.1, 0.0, 1.0, 0.03, 0.0331, 0.0]
_MESH_COOKING_FRAMES = 25  # A generated road is not solid until its collision mesh is ready.


class World:
    """`active_distance_m` makes it a large map: only vehicles that near to a hero are simulated."""

    def __init__(self, episode_id, name, opendrive, ground=None, active_distance_m=None):
        self.episode_id, self.name, self.opendrive = episode_id, name, opendrive
        self._ground, self._active_distance_m = ground, active_distance_m
        self.actors = {SPECTATOR_ID: Actor(SPECTATOR_ID, [0, "spectator", []], [[0.0] * 3] * 2)}
        self.weather = NOON_WEATHER
        self.elapsed_s = 0.0
        self.frame_count = 0
        self.lines = []  # Debug lines: begin, end, thickness, colour and expiry time.
        self.texts = []

    @property
    def vehicles(self):
        return [actor for actor in self.actors.values() if isinstance(actor, Vehicle)]

    def advance_frame(self, step_s, handling):
        """Return the pairs of vehicles that are in contact."""
        self.elapsed_s += step_s
        self.frame_count += 1
        if self.frame_count % 30 == 0:
            self.lines = [line for line in self.lines if line[4] > self.elapsed_s]
        self.update_dormancy()
        vehicles = [vehicle for vehicle in self.vehicles if not vehicle.is_dormant]
        solid_vehicles = [vehicle for vehicle in vehicles if vehicle.has_collisions]
        contacts = []
        for vehicle in vehicles:
            if vehicle.has_physics:
                vehicle.advance_physics(step_s, handling, self._find_ground_m(vehicle))
                for other in solid_vehicles:
                    if other is not vehicle and vehicle.is_touching(other):
                        vehicle.velocity = [0.0] * 3
                        contacts.append((vehicle, other))
        return contacts

    def update_dormancy(self):
        if self._active_distance_m is None:
            return
        heroes = [vehicle for vehicle in self.vehicles if _is_hero(vehicle)]
        for vehicle in self.vehicles:
            distances_m = (math.dist(vehicle.location, hero.location) for hero in heroes)
            vehicle.is_dormant = min(distances_m, default=math.inf) > self._active_distance_m

    def _find_ground_m(self, vehicle):
        is_cooking = self.name == "OpenDriveMap" and self.frame_count < _MESH_COOKING_FRAMES
        return None if is_cooking or not self._ground else self._ground.find_height_m(vehicle.location)


def _is_hero(vehicle):
    return any(role in vehicle.attributes["role_name"] for role in ("hero", "ego_vehicle"))
