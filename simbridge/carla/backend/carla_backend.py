"""The `Backend` implementation for CARLA."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from simbridge.carla.acceleration import AccelerationEstimator
from simbridge.carla.backend.cameras import Cameras
from simbridge.carla.backend.control_adapter import ControlAdapter
from simbridge.carla.backend.ego_recovery import EgoRecovery
from simbridge.carla.backend.ego_vehicle import EgoVehicle
from simbridge.carla.backend.elevation import LANE_SPACING_M, ElevationProfile
from simbridge.carla.backend.lane_markings import LaneMarkings
from simbridge.carla.backend.map_export import export_map, has_road_marks, validate_map
from simbridge.carla.backend.traffic_actors import TrafficActors
from simbridge.carla.backend.world_session import WorldSession
from simbridge.carla.client import CarlaClient
from simbridge.carla.client_program.protocol import Commands, VehicleControl
from simbridge.carla.config import CameraSpec, CarlaConfig
from simbridge.carla.environment import create_weather, get_headlights, get_signal_lights
from simbridge.carla.lane_graph import LaneGraph
from simbridge.carla.transforms import CarlaFrame, Pose
from simbridge.core.signals import TICK_S
from simbridge.scenario.schema import Scenario
from simbridge.simulation.backend import BackendInfo, BackendInput, BackendOutput
from simbridge.simulation.initialization import load_corridor
from simbridge.simulation.results import ControlState, VehicleState
from simbridge.world.road.cache import load_cached_corridor
from simbridge.world.road.corridor import Corridor
from simbridge.world.vehicle_dynamics import get_chassis

_BRAKE_LIGHT_PEDAL = 0.02
_SPECTATOR_HEIGHT_M, _SPECTATOR_PITCH_RAD = 2.5, -0.2


class CarlaBackend:
    """Simulates the ego in CARLA, and shows the simulation's traffic around it.

    Attributes:
        images: Each camera's image of the latest frame, as (height, width, 4) BGRA.
        server_wait_s: The part of the latest tick that was spent waiting for the server's frame and images.
    """

    def __init__(self, config: CarlaConfig, cameras: Mapping[str, CameraSpec] | None = None) -> None:
        """`cameras` may name "ahead" and the mirrors "rear", "left" and "right". Nothing connects yet."""
        self._config, self._camera_specs = config, cameras or {}
        self._client: CarlaClient | None = None
        self.images: dict[str, NDArray[np.uint8]] = {}
        self.server_wait_s = 0.0

    def load_road(self, scenario: Scenario) -> Corridor:
        """Connect, and replace the server's map with the road of `scenario`."""
        self._scenario, road = scenario, scenario.road
        self._client = CarlaClient(self._config)
        self._session = WorldSession(self._client)
        if road.town:
            self._frame, self._map = CarlaFrame(), self._session.load_town(road.town)
            self._corridor = load_cached_corridor(self._map.opendrive, road.town, road.start)
        else:
            self._corridor, source = load_corridor(road), road.file or "the generated road"
            opendrive, self._frame = export_map(self._corridor.opendrive, source)
            validate_map(opendrive, source, self._client.interpreter)
            self._map = self._session.load_opendrive(opendrive)
        return self._corridor

    def start_run(self, state: BackendInput) -> BackendInfo:
        """Spawn the vehicles of `state`, and bring the ego up to its speed."""
        session, client, frame, scenario = self._session, self._session.client, self._frame, self._scenario
        client.set_weather(create_weather(scenario.environment))
        self._headlights, self._lights = get_headlights(scenario.environment), 0
        self._spectator_id = client.get_spectator_id()
        elevation = ElevationProfile(self._corridor, LaneGraph(client.sample_lanes(LANE_SPACING_M), frame))
        self._elevation, self._recovery = elevation, EgoRecovery(elevation)
        is_marked = scenario.road.town or (
            session.capabilities.renders_road_marks and has_road_marks(self._map.opendrive)
        )
        self._markings = None if is_marked else LaneMarkings(self._corridor, elevation, frame)

        start = elevation.compute_pose(state.ego_position.s_m, state.ego_position.d_m)
        self._ego = ego = EgoVehicle(session, frame, scenario.vehicle.kind, start)
        chassis = get_chassis(scenario.vehicle.kind)
        self._adapter = ControlAdapter(chassis, ego.steering, state.ego.steering_wheel_deg)
        self._traffic = TrafficActors(session, frame, elevation, self._headlights)
        self._traffic.spawn_pool(state.actors, state.ego_position.s_m)
        control = ego.launch_at(start, state.ego.speed_mps)
        self._cameras = Cameras(session, ego, self._camera_specs, self._corridor.is_left_hand_traffic)

        commands = Commands()
        ego.add_teleport(commands, start, state.ego.speed_mps)
        self._advance_world(state, commands, control)
        self._acceleration = AccelerationEstimator(ego.motion.speed_mps)
        return BackendInfo("carla", client.describe_backend(self._map.name, ego.blueprint_id))

    def advance_tick(self, state: BackendInput) -> BackendOutput:
        """Apply the controls and the traffic of `state`, tick the server, and return the ego's new state."""
        ego, commands = self._ego, Commands()
        control = self._adapter.compute_control(state.controls, ego.motion, self._acceleration.raw_mps2)
        self._add_lights(commands, state.controls)
        if reset := self._recovery.detect_reset(ego.motion, state.ego_position):
            ego.add_teleport(commands, reset.pose, max(ego.motion.speed_mps, 0.0))
        elif rail := state.guard_rail_state:
            surface = self._elevation.compute_pose(state.ego_position.s_m, state.ego_position.d_m)
            pose = Pose(rail.x_m, rail.y_m, surface.z_m, rail.yaw_rad, surface.pitch_rad)
            ego.add_teleport(commands, pose, rail.speed_mps)
        self._advance_world(state, commands, control)

        motion = ego.motion
        self._acceleration.add_sample(motion.speed_mps, TICK_S)
        vehicle = VehicleState(
            x_m=motion.pose.x_m,
            y_m=motion.pose.y_m,
            yaw_rad=motion.pose.heading_rad,
            speed_mps=max(motion.speed_mps, 0.0),
            lateral_speed_mps=motion.lateral_speed_mps,
            yaw_rate_rps=motion.yaw_rate_rps,
            accel_mps2=self._acceleration.filtered_mps2,
            steering_wheel_deg=self._adapter.steering_wheel_deg,
        )
        contacts = self._recovery.detect_contacts(ego.last_step.contact_type_ids)
        return BackendOutput(vehicle, contacts, reset.cause if reset else None)

    def close(self) -> None:
        """Remove our actors, restore the server's settings and weather, and end the client process."""
        if self._client:
            self._client.close()

    def _add_lights(self, commands: Commands, controls: ControlState) -> None:
        is_braking = controls.brake > _BRAKE_LIGHT_PEDAL
        lights = self._headlights | get_signal_lights(
            is_braking, controls.turn_signal, controls.hazard_lights
        )
        if lights != self._lights:
            self._lights = lights
            commands.lights.append((self._ego.actor_id, lights))

    def _advance_world(self, state: BackendInput, commands: Commands, control: VehicleControl) -> None:
        """Add the markings, the traffic and the spectator to `commands`, tick, and read the cameras."""
        ego, s_m = self._ego, state.ego_position.s_m
        if self._markings:
            self._markings.add_commands(commands, s_m, state.time_s)
        self._traffic.add_commands(commands, state.actors, s_m)
        x_m, y_m, z_m, heading_rad, _ = ego.motion.pose
        above = Pose(
            x_m, y_m, z_m + ego.box.height_m + _SPECTATOR_HEIGHT_M, heading_rad, _SPECTATOR_PITCH_RAD
        )
        commands.transforms.append(
            (self._spectator_id, self._frame.to_transform(above, 2 * ego.box.length_m))
        )
        ego.advance_world(commands, control)
        self.images, self.server_wait_s = self._cameras.read_images(), ego.last_step.server_wait_s
