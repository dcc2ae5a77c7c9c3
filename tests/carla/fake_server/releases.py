"""The server-side differences between CARLA's releases."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class VehicleModel:
    half_size_m: tuple
    box_ahead_m: float  # From the actor's origin to the centre of its box.
    wheelbase_m: float
    max_accel_mps2: float = 4.5
    max_brake_mps2: float = 7.0
    axles_per_end: int = 1  # A truck has two steered axles and two fixed ones.


_LINCOLN = VehicleModel((2.45, 0.92, 0.75), 0.35, 2.86)
_MERCEDES = VehicleModel((2.34, 0.91, 0.72), -0.2, 2.8)
_DODGE = VehicleModel((2.5, 0.94, 0.77), 0.1, 3.05)
_TESLA = VehicleModel((2.4, 1.08, 0.74), 0.03, 3.0)
_AUDI = VehicleModel((2.09, 1.0, 0.69), 0.0, 2.5)
_TRUCK = VehicleModel((3.97, 1.45, 1.73), 0.46, 4.6, 2.4, 5.0, axles_per_end=2)


@dataclass(frozen=True)
class Release:
    vehicle_models: dict
    world_state_type: int = 17  # The sensor type of the world's stream.
    first_attribute_type: int = 1  # The number of a blueprint's boolean attributes.
    has_motion_blur: bool = True
    spawn_error: str = "Spawn failed because of collision at spawn position"
    is_unreal5: bool = False


_UNREAL4 = Release(
    {
        "vehicle.lincoln.mkz_2020": _LINCOLN,
        "vehicle.mercedes.coupe_2020": _MERCEDES,
        "vehicle.dodge.charger_2020": _DODGE,
        "vehicle.tesla.model3": _TESLA,
        "vehicle.audi.tt": _AUDI,
        "vehicle.carlamotors.european_hgv": _TRUCK,
    }
)
RELEASES = {
    "0.9.15": replace(_UNREAL4, world_state_type=16, first_attribute_type=0),
    "0.9.16": _UNREAL4,
    # With the wire protocol of 0.9.16, for the module in `fake_client`.
    "1.0": Release(
        {
            "vehicle.lincoln.mkz": _LINCOLN,
            "vehicle.ue4.mercedes.ccc": _MERCEDES,
            "vehicle.dodge.charger": _DODGE,
            "vehicle.tesla.model3": _TESLA,
            "vehicle.ue4.audi.tt": _AUDI,
            "vehicle.carlacola.actors": _TRUCK,
        },
        has_motion_blur=False,
        spawn_error="collision at spawn",
        is_unreal5=True,
    ),
}
