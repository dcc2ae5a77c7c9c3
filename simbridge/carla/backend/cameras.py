"""The driver's view and the mirrors. Each image belongs to the frame that was simulated last."""

from collections.abc import Mapping
from multiprocessing.shared_memory import SharedMemory

import numpy as np
from numpy.typing import NDArray

from simbridge.carla.backend.ego_vehicle import SENSOR_ROLE, EgoVehicle
from simbridge.carla.backend.world_session import WorldSession
from simbridge.carla.client_program.protocol import BoundingBox, Transform
from simbridge.carla.config import CameraSpec

_MAX_BONNET_VEHICLE_HEIGHT_M = 2.2


class Cameras:
    """RGB cameras on the ego. Their images cross from the client process in shared memory."""

    def __init__(
        self,
        session: WorldSession,
        ego: EgoVehicle,
        specs: Mapping[str, CameraSpec],
        is_left_hand_traffic: bool,
    ) -> None:
        """Mount the cameras in `specs`, whose keys are "ahead" and the mirrors "rear", "left" and "right"."""
        self._specs = specs
        self._memories: dict[str, SharedMemory] = {}
        if not specs:
            return
        session.enable_rendering()
        mounts = _compute_mounts(ego.box, is_left_hand_traffic)
        for name, spec in specs.items():
            attributes = {
                "role_name": SENSOR_ROLE,
                "image_size_x": spec.width_px,
                "image_size_y": spec.height_px,
                "fov": spec.fov_deg,
                "motion_blur_intensity": 0,
            }
            memory_name = session.client.attach_camera(ego.actor_id, mounts[name], attributes)
            self._memories[name] = SharedMemory(memory_name, track=False)  # The client process unlinks it.
        session.client.warm_up_cameras()

    def read_images(self) -> dict[str, NDArray[np.uint8]]:
        """Return a (height, width, 4) BGRA copy of each camera's image, with the mirrors flipped."""
        images = {}
        for name, spec in self._specs.items():
            shape = spec.height_px, spec.width_px
            pixels = np.ndarray(shape, np.uint32, self._memories[name].buf)
            pixels = (pixels if name == "ahead" else pixels[:, ::-1]).copy()
            images[name] = pixels.view(np.uint8).reshape(*shape, 4)
        return images


def _compute_mounts(box: BoundingBox, is_left_hand_traffic: bool) -> dict[str, Transform]:
    """Return transforms just outside the bodywork, so that no view depends on the model's interior."""
    has_bonnet = box.height_m < _MAX_BONNET_VEHICLE_HEIGHT_M
    windscreen_m = box.center_ahead_m + box.length_m * (0.25 if has_bonnet else 0.51)
    eye_height_m = box.height_m * (0.85 if has_bonnet else 0.68)
    seat_right_m = (0.2 if is_left_hand_traffic else -0.2) * box.width_m
    mirror_side_m = box.width_m / 2 + 0.15
    return {
        "ahead": Transform(windscreen_m, seat_right_m, eye_height_m),
        "rear": Transform(box.center_ahead_m - 0.51 * box.length_m, 0.0, eye_height_m, yaw_deg=180.0),
        "left": Transform(windscreen_m - 0.4, -mirror_side_m, 0.85 * eye_height_m, yaw_deg=-168.0),
        "right": Transform(windscreen_m - 0.4, mirror_side_m, 0.85 * eye_height_m, yaw_deg=168.0),
    }
