"""The scene at one instant, and the viewports that render it."""

import math
from dataclasses import dataclass

import numpy as np
import pygame

from simbridge.jit.records import RecordArray, create_record, set_fields
from simbridge.rendering import vehicle_meshes
from simbridge.rendering.ground import NOISE_SIZE_PX, Road, create_ground_scratch, render_ground, render_sky
from simbridge.rendering.lighting import Camera, RenderTarget
from simbridge.rendering.meshes import ObjectArray, concatenate_objects, pack_meshes
from simbridge.rendering.objects import (
    Assets,
    DrawList,
    ObjectScratch,
    ObjectView,
    render_objects,
    update_world_poses,
)
from simbridge.rendering.rasterizer import Polygon
from simbridge.rendering.roadside import Roadside, create_roadside_meshes
from simbridge.rendering.sky import SkyLighting, generate_panorama, scale_panorama
from simbridge.rendering.sprites import generate_sprite_sheets
from simbridge.rendering.vehicle_meshes import CAR_STYLES, Lamp
from simbridge.world.road.corridor import Corridor, compute_pose, get_lane_centre_m

VEHICLE_DTYPE = np.dtype(
    [
        *((name, float) for name in ("s_m", "d_m", "yaw_rad", "length_m", "width_m")),
        *((name, bool) for name in ("is_truck", "is_braking", "left_signal", "right_signal")),
        ("vehicle_id", int),  # Selects the body style and the colour.
    ]
)
type VehicleArray = RecordArray  # Records of VEHICLE_DTYPE.

_BLINK_PERIOD_S = 0.7


@dataclass(frozen=True)
class EgoPose:
    """The ego's centre in road coordinates, and its yaw relative to the road."""

    s_m: float
    d_m: float
    yaw_rad: float
    speed_mps: float


@dataclass(frozen=True)
class CameraMount:
    """A camera's position relative to the ego's centre, and its field of view."""

    ahead_m: float
    left_m: float
    height_m: float
    fov_deg: float  # Horizontal.
    horizon_fraction: float  # From 0 at the top of the image to 1 at the bottom.
    yaw_deg: float = 0.0

    @property
    def is_mirror(self) -> bool:
        """Whether the camera faces the rear, so that its image is flipped."""
        return abs(self.yaw_deg) > 90


def is_blinker_on(time_s: float) -> bool:
    """Return whether an active turn signal is in the lit half of its period at `time_s`."""
    return time_s % _BLINK_PERIOD_S < _BLINK_PERIOD_S / 2


class Scene:
    """The road of `corridor`, its scenery and its traffic, under `lighting`."""

    def __init__(self, corridor: Corridor, lighting: SkyLighting) -> None:
        self.road = Road(corridor.stations, corridor.route)
        self.lighting = lighting
        self.light = lighting.create_light()
        self.panorama = generate_panorama(lighting)
        noise_shape = (NOISE_SIZE_PX, NOISE_SIZE_PX)
        self.noise = np.random.default_rng(5).uniform(-1, 1, noise_shape).astype(np.float32)
        vehicles = [*map(vehicle_meshes.create_car_mesh, CAR_STYLES), vehicle_meshes.create_truck_mesh()]
        faces, prototypes = pack_meshes(vehicles + create_roadside_meshes())
        self.assets = Assets(faces, generate_sprite_sheets())
        self._vehicle_prototypes = prototypes[: len(vehicles)]
        self._roadside = Roadside(corridor, prototypes[len(vehicles) :])
        start = corridor.stations[0]
        ego = EgoPose(0.0, get_lane_centre_m(start, start.first_lane_index), 0.0, 0.0)
        self.update_poses(ego, np.zeros(0, VEHICLE_DTYPE), 0.0)

    def update_poses(self, ego: EgoPose, vehicles: VehicleArray, time_s: float) -> None:
        """Position `ego` and the other `vehicles`, and sort by depth. `time_s` sets the blink phase."""
        self.ego = ego
        self.x_m, self.y_m, road_heading_rad = compute_pose(*self.road, ego.s_m, ego.d_m)
        self.heading_rad = road_heading_rad + ego.yaw_rad
        traffic = self._create_vehicle_objects(vehicles, time_s)
        objects = concatenate_objects(self._roadside.get_objects_near(ego.s_m), traffic)
        distance_m = np.hypot(objects["x_m"] - self.x_m, objects["y_m"] - self.y_m)
        # Sorting a vehicle by its near end draws a truck after every rail segment behind it.
        distance_m[len(objects) - len(traffic) :] -= vehicles["length_m"] / 2 + 2.0
        self.draw_list = DrawList(objects, np.argsort(-distance_m))

    def _create_vehicle_objects(self, vehicles: VehicleArray, time_s: float) -> ObjectArray:
        is_truck, vehicle_ids = vehicles["is_truck"], vehicles["vehicle_id"]
        objects = self._vehicle_prototypes[np.where(is_truck, len(CAR_STYLES), vehicle_ids % len(CAR_STYLES))]
        mesh_size_m = np.where(is_truck[:, None], vehicle_meshes.TRUCK_SIZE_M, vehicle_meshes.CAR_SIZE_M)
        objects["scale"]["ahead_m"] = vehicles["length_m"] / mesh_size_m[:, 0]
        objects["scale"]["left_m"] = vehicles["width_m"] / mesh_size_m[:, 1]
        set_fields(objects, s_m=vehicles["s_m"], d_m=vehicles["d_m"], yaw_rad=vehicles["yaw_rad"])
        objects["tint"] = np.take(vehicle_meshes.PAINT_TINTS, vehicle_ids, axis=0, mode="wrap")
        lamp_mask = Lamp.BRAKE.value * vehicles["is_braking"]
        if self.lighting.headlight_intensity > 0:
            lamp_mask += Lamp.NIGHT.value
        if is_blinker_on(time_s):
            lamp_mask += (
                Lamp.LEFT.value * vehicles["left_signal"] + Lamp.RIGHT.value * vehicles["right_signal"]
            )
        objects["lamp_mask"] = lamp_mask
        update_world_poses(objects, *self.road)
        return objects


class Viewport:
    """Renders `scene` from `mount` into a frame buffer of `size` (width, height): a windscreen or mirror."""

    def __init__(self, scene: Scene, mount: CameraMount, size: tuple[int, int]) -> None:
        width, height = size
        self._scene, self._mount = scene, mount
        pixels = np.zeros((height, width), np.uint32)
        self._surface = pygame.image.frombuffer(pixels.data, size, "BGRA")
        self._surface.set_alpha(None)
        camera = create_record(Camera)
        set_fields(
            camera,
            height_m=mount.height_m,
            focal_px=width / 2 / math.tan(math.radians(mount.fov_deg) / 2),
            centre_px=width / 2,
            horizon_px=round(mount.horizon_fraction * height),
            handedness=-1 if mount.is_mirror else 1,
            headlight_intensity=0 if mount.is_mirror else scene.lighting.headlight_intensity,
            beam_left_m=-math.copysign(0.6, mount.left_m),
        )
        sky_size = (width, int(camera.horizon_px))
        self._panorama = scale_panorama(scene.panorama, camera.focal_px, sky_size)
        self._target = RenderTarget(pixels, camera, scene.light)
        self._ground_scratch = create_ground_scratch(width)
        self._object_scratch = ObjectScratch(create_record(ObjectView), create_record(Polygon))

    def render_frame(self) -> pygame.Surface:
        """Render the scene's current poses. The next call overwrites the returned surface."""
        scene, mount, target = self._scene, self._mount, self._target
        cos, sin = math.cos(scene.heading_rad), math.sin(scene.heading_rad)
        set_fields(
            target.camera,
            x_m=scene.x_m + mount.ahead_m * cos - mount.left_m * sin,
            y_m=scene.y_m + mount.ahead_m * sin + mount.left_m * cos,
            s_m=scene.ego.s_m,
            heading_rad=scene.heading_rad + math.radians(mount.yaw_deg),
            motion_blur_m=abs(scene.ego.speed_mps) / 120,
        )
        render_sky(target.pixels, self._panorama, target.camera)
        render_ground(target, scene.road, scene.noise, self._ground_scratch)
        render_objects(target, scene.draw_list, scene.assets, self._object_scratch)
        return self._surface
