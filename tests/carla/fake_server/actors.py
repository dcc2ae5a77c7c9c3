"""The fake server's actors, with physics independent of simbridge's. As in CARLA, y is to the right."""

import math
from dataclasses import dataclass

import numpy as np

LOCK_DEG = 70.0
CURVE_SPEEDS_KPH, CURVE_FRACTIONS = (0.0, 20.0, 60.0, 120.0), (1.0, 0.9, 0.8, 0.7)
IDLE_CONTROL = [0.0, 0.0, 0.0, False, False, False, 0]
EMPTY_BOX = [[0.0] * 3] * 3
_BOOL, _INT, _FLOAT, _STRING, _COLOR = range(5)
_AXLE_SPACING_M = 1.8


@dataclass
class Handling:
    """How far a vehicle's response is from what its physics control suggests. Tests change it."""

    steering_gain: float = 0.85
    understeer_s2_per_m: float = 0.0006
    yaw_lag_s: float = 0.16
    pedal_gain: float = 1.0
    pedal_lag_s: float = 0.25


def create_blueprints(release):
    def create_blueprint(uid, name, *attributes):
        rows = [
            [key, release.first_attribute_type + kind, value, [value], True, False]
            for key, kind, value in [("role_name", _STRING, "autopilot"), *attributes]
        ]
        return [uid, name, name.replace(".", ","), rows]

    vehicle = [("sticky_control", _BOOL, "true"), ("color", _COLOR, "40,80,160")]
    camera = [("image_size_x", _INT, "800"), ("image_size_y", _INT, "600"), ("fov", _FLOAT, "90")]
    if release.has_motion_blur:
        camera.append(("motion_blur_intensity", _FLOAT, "0.45"))
    return [
        create_blueprint(1, "sensor.other.collision"),
        create_blueprint(2, "sensor.camera.rgb", *camera),
        *(create_blueprint(uid, name, *vehicle) for uid, name in enumerate(release.vehicle_models, 3)),
    ]


class Actor:
    def __init__(self, actor_id, description, transform, parent_id=0, token=b""):
        self.id, self.description, self.parent_id, self.token = actor_id, description, parent_id, token
        self.type_id = description[1]
        self.attributes = {name: value for name, _, value in description[2]}
        self.location, self.rotation = transform
        self.velocity, self.acceleration = [0.0] * 3, [0.0] * 3
        self.yaw_rate_dps = 0.0
        self.control = IDLE_CONTROL
        self.is_dormant = False

    def get_box(self):
        return EMPTY_BOX

    def serialize_actor(self):
        return [self.id, self.parent_id, self.description, self.get_box(), b"", self.token]


class Vehicle(Actor):
    def __init__(self, actor_id, description, transform, release):
        super().__init__(actor_id, description, transform)
        self.model, self._release = release.vehicle_models[self.type_id], release
        self.has_physics = self.has_collisions = True
        self.lights = 0
        self._has_been_stepped = False
        self._delayed_control = IDLE_CONTROL
        self._steer = self._throttle = self._brake = 0.0
        self._is_in_gear = False
        self._sag_remaining_s = 0.0

    def get_box(self):
        half_size_m = self.model.half_size_m
        return [[self.model.box_ahead_m, 0.0, half_size_m[2]], list(half_size_m), [0.0] * 3]

    @property
    def forward(self):
        yaw_rad = math.radians(self.rotation[1])
        return math.cos(yaw_rad), math.sin(yaw_rad)

    @property
    def center(self):
        (x, y, z), (cos, sin) = self.location, self.forward
        return x + self.model.box_ahead_m * cos, y + self.model.box_ahead_m * sin, z

    @property
    def speed_mps(self):
        cos, sin = self.forward
        return self.velocity[0] * cos + self.velocity[1] * sin

    def is_touching(self, other):
        (cos, sin), (x, y, z) = self.forward, np.subtract(other.center, self.center).tolist()
        distances_m = (x * cos + y * sin, y * cos - x * sin, z)
        sizes = zip(distances_m, self.model.half_size_m, other.model.half_size_m, strict=True)
        return all(abs(distance_m) < own_m + other_m for distance_m, own_m, other_m in sizes)

    def set_velocity(self, velocity):
        """A vehicle that is launched in neutral loses speed until its gearbox catches up."""
        if not self._is_in_gear and math.hypot(*velocity) > self.speed_mps + 5:
            self._sag_remaining_s = 1.5
        self.velocity = list(velocity)

    def get_physics_control(self, has_wheel_positions):
        """On Unreal 5 the curve is in mph after two spurious points, and a new vehicle has no lock."""
        (x, y, z), (cos, sin), model = self.location, self.forward, self.model
        is_unreal5 = self._release.is_unreal5

        def create_wheel(ahead_m, right_m, is_steered):
            position_m = (x + ahead_m * cos - right_m * sin, y + ahead_m * sin + right_m * cos, z + 0.35)
            position_cm = [100 * value if has_wheel_positions else 0.0 for value in position_m]
            lock_deg = LOCK_DEG if is_steered and (self._has_been_stepped or not is_unreal5) else 0.0
            return [3.5, 0.25, lock_deg, 35.0, 700.0, 1400.0, 3.0, 20.0, 3000.0, position_cm]

        offsets_m = [
            _AXLE_SPACING_M * ((model.axles_per_end - 1) / 2 - axle) for axle in range(model.axles_per_end)
        ]
        wheels = [
            create_wheel(end * model.wheelbase_m / 2 + offset_m, right_m, is_steered=end > 0)
            for end in (1, -1)
            for offset_m in offsets_m
            for right_m in (-0.8, 0.8)
        ]
        curve = list(zip(CURVE_SPEEDS_KPH, CURVE_FRACTIONS, strict=True))
        if is_unreal5:
            curve = [
                (0.0, 1.0),
                (10.0, 0.5),
                *((speed_kph / 1.609344, fraction) for speed_kph, fraction in curve),
            ]
        engine = [[[0.0, 400.0]], 6500.0, 1.0, 0.15, 2.0, 0.35]
        gears = [[ratio, 0.5, 0.65] for ratio in (4.6, 2.9, 1.9, 1.4, 1.0, 0.75)]
        return [*engine, True, 0.5, 10.0, 3.2, gears, 1700.0, 0.3, [0.0] * 3, curve, wheels, False]

    def advance_physics(self, step_s, handling, ground_z_m):
        """`ground_z_m` is None where there is no ground. A control takes effect a frame after it arrives."""
        control, self._delayed_control = self._delayed_control, self.control
        throttle, steer, brake, hand_brake, _, is_manual, gear = control
        self._has_been_stepped = True
        self._is_in_gear |= (is_manual and gear > 1) or (throttle > 0 and self.speed_mps > 5)
        self._steer += min(max(steer - self._steer, -2.5 * step_s), 2.5 * step_s)
        self._throttle += (throttle - self._throttle) * -math.expm1(-step_s / handling.pedal_lag_s)
        self._brake += min(max(max(brake, hand_brake) - self._brake, -10 * step_s), 6 * step_s)
        self._sag_remaining_s -= step_s

        speed_mps, vertical_mps = self.speed_mps, self.velocity[2] - 9.81 * step_s
        z_m = self.location[2] + vertical_mps * step_s
        if ground_z_m is not None and ground_z_m - 1 < z_m < ground_z_m + 0.1:
            z_m, vertical_mps = ground_z_m, 0.0
            speed_mps = max(speed_mps + self._compute_accel_mps2(speed_mps, handling) * step_s, 0.0)
            error_dps = self._compute_steady_yaw_rate_dps(speed_mps, handling) - self.yaw_rate_dps
            self.yaw_rate_dps += error_dps * -math.expm1(-step_s / handling.yaw_lag_s)

        self.rotation = [0.0, self.rotation[1] + self.yaw_rate_dps * step_s, 0.0]  # Never wrapped.
        cos, sin = self.forward
        velocity = [speed_mps * cos, speed_mps * sin, vertical_mps]
        self.acceleration = [(new - old) / step_s for new, old in zip(velocity, self.velocity, strict=True)]
        self.velocity = velocity
        x, y, _ = self.location
        self.location = [x + velocity[0] * step_s, y + velocity[1] * step_s, z_m]

    def _compute_accel_mps2(self, speed_mps, handling):
        drive_mps2 = self.model.max_accel_mps2 * self._throttle**1.5 / (1 + speed_mps / 30)
        engine_braking_mps2 = 0.9 * (1 - self._throttle) ** 2 + (4.5 if self._sag_remaining_s > 0 else 0.0)
        pedals_mps2 = handling.pedal_gain * (drive_mps2 - self.model.max_brake_mps2 * self._brake)
        return pedals_mps2 - engine_braking_mps2 - 0.0003 * speed_mps**2

    def _compute_steady_yaw_rate_dps(self, speed_mps, handling):
        wheel_deg = (
            self._steer * LOCK_DEG * float(np.interp(3.6 * speed_mps, CURVE_SPEEDS_KPH, CURVE_FRACTIONS))
        )
        tangent = math.tan(math.radians(wheel_deg)) * handling.steering_gain
        rate_rps = (
            speed_mps * tangent / (self.model.wheelbase_m + handling.understeer_s2_per_m * speed_mps**2)
        )
        max_rate_rps = 9.0 / max(speed_mps, 1.0)
        return math.degrees(min(max(rate_rps, -max_rate_rps), max_rate_rps))
