"""The differences between CARLA 0.9.15, 0.9.16 and 1.0, detected by feature and not by version number."""

from __future__ import annotations

import carla

from .protocol import Capabilities, Vector, VehiclePhysics, Wheel

_EGO_CARS = ("lincoln.mkz_2020", "lincoln.mkz")
_TRUCKS = ("carlamotors.european_hgv", "carlacola.actors")
_TRAFFIC_CARS = (
    "mercedes.coupe_2020",
    "ue4.mercedes.ccc",
    "dodge.charger_2020",
    "dodge.charger",
    "tesla.model3",
    "audi.tt",
    "ue4.audi.tt",
)
_MPS_PER_KPH, _MPS_PER_MPH = 1 / 3.6, 0.44704
_SPURIOUS_CURVE_POINTS = [(0.0, 1.0), (10.0, 0.5)]


def is_unreal5() -> bool:
    return hasattr(carla.WheelPhysicsControl, "wheel_radius")


def get_capabilities(library: carla.BlueprintLibrary) -> Capabilities:
    available_ids = {blueprint.id for blueprint in library}

    def select_available(names: tuple[str, ...]) -> list[str]:
        return [f"vehicle.{name}" for name in names if f"vehicle.{name}" in available_ids]

    return Capabilities(
        select_available(_EGO_CARS), select_available(_TRAFFIC_CARS), select_available(_TRUCKS), is_unreal5()
    )


def convert_physics(physics: carla.VehiclePhysicsControl) -> VehiclePhysics:
    """Convert either engine's physics control to SI units."""
    curve = [(point.x, point.y) for point in physics.steering_curve]
    if is_unreal5():
        wheels = [
            _convert_wheel(wheel, wheel.wheel_radius, wheel.location, units_per_m=1)
            for wheel in physics.wheels
        ]
        gear_ratios, mps_per_unit = list(physics.forward_gear_ratios), _MPS_PER_MPH
        if curve[:2] == _SPURIOUS_CURVE_POINTS and len(curve) > 2:  # Defaults precede the vehicle's points.
            curve = curve[2:]
    else:
        wheels = [
            _convert_wheel(wheel, wheel.radius, wheel.position, units_per_m=100) for wheel in physics.wheels
        ]
        gear_ratios, mps_per_unit = [gear.ratio for gear in physics.forward_gears], _MPS_PER_KPH
    curve = [(speed * mps_per_unit, fraction) for speed, fraction in curve]
    return VehiclePhysics(wheels, curve, gear_ratios, physics.final_ratio, physics.max_rpm)


def _convert_wheel(
    wheel: carla.WheelPhysicsControl, radius_cm: float, position: carla.Vector3D, units_per_m: float
) -> Wheel:
    position_m = Vector(position.x / units_per_m, position.y / units_per_m, position.z / units_per_m)
    return Wheel(wheel.max_steer_angle, radius_cm / 100, position_m)


def is_left_hand_traffic(waypoint: carla.Waypoint) -> bool:
    """0.9.15 ignores a road's `rule`, and treats every road as right-hand traffic."""
    return not getattr(waypoint, "is_rht", True)


def set_supported_attributes(blueprint: carla.ActorBlueprint, attributes: dict[str, object]) -> None:
    """Skip the attributes that `blueprint` lacks: a 1.0 camera has no `motion_blur_intensity`."""
    for name, value in attributes.items():
        if blueprint.has_attribute(name):
            blueprint.set_attribute(name, str(value))


def clear_debug_shapes(world: carla.World) -> None:
    """0.9.15 cannot clear them; there they expire at the end of their lifetime."""
    if hasattr(world.debug, "clear_debug_shape"):
        world.debug.clear_debug_shape()
