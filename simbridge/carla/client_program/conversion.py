"""Conversions between the protocol's values and CARLA's objects."""

from __future__ import annotations

import carla

from .protocol import ActorInfo, ActorState, Commands, Transform, Vector, VehicleControl


def create_transform(transform: Transform) -> carla.Transform:
    x_m, y_m, z_m, pitch_deg, yaw_deg = transform
    return carla.Transform(carla.Location(x_m, y_m, z_m), carla.Rotation(pitch_deg, yaw_deg))


def create_batch(commands: Commands) -> list[object]:
    """Return the actor commands of `commands` as `carla.command` objects."""
    command = carla.command
    return [
        *[
            command.ApplyTransform(actor_id, create_transform(value))
            for actor_id, value in commands.transforms
        ],
        *[
            command.ApplyTargetVelocity(actor_id, carla.Vector3D(*value))
            for actor_id, value in commands.velocities_mps
        ],
        *[
            command.ApplyTargetAngularVelocity(actor_id, carla.Vector3D(*value))
            for actor_id, value in commands.angular_velocities_dps
        ],
        *[
            command.ApplyVehicleControl(actor_id, carla.VehicleControl(*value))
            for actor_id, value in commands.controls
        ],
        *[
            command.SetVehicleLightState(actor_id, carla.VehicleLightState(value))
            for actor_id, value in commands.lights
        ],
    ]


def convert_actor(actor: carla.Actor) -> ActorInfo:
    return ActorInfo(actor.id, actor.type_id, actor.attributes.get("role_name", ""))


def convert_actor_snapshot(actor: carla.ActorSnapshot) -> ActorState:
    transform, velocity = actor.get_transform(), actor.get_velocity()
    location, rotation = transform.location, transform.rotation
    return ActorState(
        actor.id,
        Transform(location.x, location.y, location.z, rotation.pitch, rotation.yaw),
        Vector(velocity.x, velocity.y, velocity.z),
        actor.get_angular_velocity().z,
    )


def convert_control(control: carla.VehicleControl) -> VehicleControl:
    return VehicleControl(*(getattr(control, name) for name in VehicleControl._fields))
