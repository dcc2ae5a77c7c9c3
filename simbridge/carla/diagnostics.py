"""Check, on a live server, each thing that the bridge relies on and that only a server can show."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from simbridge.carla.backend.cameras import Cameras
from simbridge.carla.backend.control_adapter import MAX_STEERING_GAIN, MIN_STEERING_GAIN
from simbridge.carla.backend.ego_vehicle import EgoVehicle
from simbridge.carla.backend.map_export import export_map
from simbridge.carla.backend.world_session import ROLE_PREFIX, WorldSession
from simbridge.carla.client import CarlaClient
from simbridge.carla.client_program.protocol import Commands, ServerState, VehicleControl
from simbridge.carla.config import CameraSpec, CarlaConfig
from simbridge.carla.transforms import CarlaFrame, Motion, Pose
from simbridge.core.signals import TICK_S, TICKS_PER_S

_TEST_ROAD = """<OpenDRIVE><header revMajor="1" revMinor="4"/><road id="1" junction="-1" length="600">
<planView><geometry s="0" x="0" y="0" hdg="0" length="600"><line/></geometry></planView>
<lanes><laneSection s="0"><center><lane id="0" type="none"/></center><right>{}</right></laneSection></lanes>
</road></OpenDRIVE>""".format(
    "".join(
        f'<lane id="-{lane}" type="driving"><width sOffset="0" a="4" b="0" c="0" d="0"/></lane>'
        for lane in range(1, 6)
    )
)
_CAR_START = Pose(50.0, -14.0, 0.0, 0.0)
_TRUCK_START = _CAR_START._replace(x_m=400.0)
_SPEED_MPS = 25.0
_CURVATURE_PER_M = 1 / 400


class CheckResult(NamedTuple):
    name: str
    passed: bool
    detail: str


def check_server(config: CarlaConfig, use_camera: bool = True) -> Iterator[CheckResult]:
    """Run each check on a test road, which replaces the server's map.

    Args:
        use_camera: Whether to check a camera, which can crash a server that was started with -nullrhi.
    """
    with CarlaClient(config) as client:
        yield CheckResult(
            "version", True, f"{client.versions.server}, with the client in {client.interpreter.path}"
        )
        session = WorldSession(client)
        opendrive, frame = export_map(_TEST_ROAD, "the test road")
        session.load_opendrive(opendrive)
        car = EgoVehicle(session, frame, "car", _CAR_START)
        yield _check_spawn(car)
        yield _check_launch(car)
        yield _check_steering("steering", car, _CAR_START)
        yield _check_braking(car)
        yield _check_collision(session, frame, car)
        yield _check_steering("truck", EgoVehicle(session, frame, "truck", _TRUCK_START), _TRUCK_START)
        if use_camera:
            yield _check_camera(session, car)
    with CarlaClient(config) as client:
        yield _check_restore(client, session.initial_state)


def _hold_control(vehicle: EgoVehicle, control: VehicleControl, duration_s: float) -> list[Motion]:
    return [vehicle.advance_world(Commands(), control) for _ in range(round(duration_s * TICKS_PER_S))]


def _check_spawn(car: EgoVehicle) -> CheckResult:
    height_m = _hold_control(car, VehicleControl(brake=1.0), 0.5)[-1].pose.z_m
    step_s = car.last_step.step_s
    passed = abs(height_m) < 0.3 and abs(step_s - TICK_S) < 1e-5
    return CheckResult("spawn", passed, f"rests {height_m:.2f} m above the road, at {1 / step_s:.0f} Hz")


def _check_launch(car: EgoVehicle) -> CheckResult:
    car.launch_at(_CAR_START, _SPEED_MPS)
    min_speed_mps = min(motion.speed_mps for motion in _hold_control(car, VehicleControl(throttle=0.6), 2.0))
    detail = f"from {_SPEED_MPS:.0f} m/s, the lowest speed in 2 s is {min_speed_mps:.1f} m/s"
    return CheckResult("launch", min_speed_mps > _SPEED_MPS - 3, detail)


def _check_steering(name: str, vehicle: EgoVehicle, start: Pose) -> CheckResult:
    steering = vehicle.steering
    vehicle.launch_at(start, _SPEED_MPS)
    control = VehicleControl(throttle=0.6, steer=steering.compute_steer(_CURVATURE_PER_M, _SPEED_MPS))
    end = _hold_control(vehicle, control, 1.5)[-1]
    gain = end.yaw_rate_rps / (max(end.speed_mps, 1.0) * _CURVATURE_PER_M)
    has_turned_left = end.pose.y_m > start.y_m
    detail = (
        f"steering left turns {'left' if has_turned_left else 'right'}, at {gain:.2f} of the rate that a "
        f"{math.degrees(steering.lock_rad):.0f}° lock and {steering.wheelbase_m:.2f} m wheelbase give"
    )
    return CheckResult(name, has_turned_left and MIN_STEERING_GAIN < gain < MAX_STEERING_GAIN, detail)


def _check_braking(car: EgoVehicle) -> CheckResult:
    car.launch_at(_CAR_START, _SPEED_MPS)
    speeds_mps = [motion.speed_mps for motion in _hold_control(car, VehicleControl(brake=1.0), 8.0)]
    decel_mps2 = speeds_mps[TICKS_PER_S // 2] - speeds_mps[3 * TICKS_PER_S // 2]
    passed = decel_mps2 > 4 and abs(speeds_mps[-1]) < 0.1
    return CheckResult("braking", passed, f"{decel_mps2:.1f} m/s² at full brake")


def _check_collision(session: WorldSession, frame: CarlaFrame, car: EgoVehicle) -> CheckResult:
    car.launch_at(_CAR_START, 10.0)
    obstacle_transform = frame.to_transform(_CAR_START._replace(x_m=_CAR_START.x_m + 25, z_m=0.3))
    session.client.spawn_vehicle(car.blueprint_id, f"{ROLE_PREFIX}-obstacle", [obstacle_transform])
    contact_type_ids = set()
    for _ in range(4 * TICKS_PER_S):
        car.advance_world(Commands(), VehicleControl(throttle=0.5))
        contact_type_ids.update(car.last_step.contact_type_ids)
    passed = car.blueprint_id in contact_type_ids
    return CheckResult(
        "collision", passed, f"driving into a parked car is {'' if passed else 'not '}reported"
    )


def _check_camera(session: WorldSession, car: EgoVehicle) -> CheckResult:
    cameras = Cameras(session, car, {"ahead": CameraSpec(320, 180, 70)}, is_left_hand_traffic=False)
    car.advance_world(Commands(), VehicleControl(brake=1.0))
    is_blank = bool(cameras.read_images()["ahead"][..., :3].std() < 1)
    return CheckResult(
        "camera", not is_blank, "the image is blank" if is_blank else "each frame has an image"
    )


def _check_restore(client: CarlaClient, initial_state: ServerState) -> CheckResult:
    is_unchanged = client.get_state().settings == initial_state.settings
    client.wait_for_frame(client.timeout_s)
    actor_count = sum(actor.role.startswith(ROLE_PREFIX) for actor in client.list_actors())
    detail = (
        f"the settings are {'as found' if is_unchanged else 'changed'}; {actor_count} actors of ours remain"
    )
    return CheckResult("restore", is_unchanged and actor_count == 0, detail)
