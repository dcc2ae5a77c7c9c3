"""The byte layouts of CARLA's streams. Everything is little-endian, and every pose is float32."""

import struct

WORLD_STREAM = 1
COLLISION_TYPE, RGB_TYPE = 0, 13

_TOKEN = struct.Struct("<IHBB16x")
_SENSOR_HEADER = struct.Struct("<IQQd6f")
_WORLD_HEADER = struct.Struct("<Qdf3iI")
_ACTOR = struct.Struct("<IB15f3f3?ifB?IB24x")
_IMAGE_HEADER = struct.Struct("<IIf")
_TCP = 1
_ACTIVE, _DORMANT = 1, 2


def pack_token(stream_id, port):
    return _TOKEN.pack(stream_id, port, _TCP, 0)


def pack_message(sensor_type, frame, elapsed_s, body):
    length = _SENSOR_HEADER.size - 4 + len(body)
    return _SENSOR_HEADER.pack(length, sensor_type, frame, elapsed_s, 0, 0, 0, 0, 0, 0) + body


def pack_world_state(episode_id, wall_time_s, step_s, has_map_changed, actors):
    header = _WORLD_HEADER.pack(episode_id, wall_time_s, step_s, 0, 0, 0, has_map_changed)
    return header + b"".join(_pack_actor_state(actor) for actor in actors)


def _pack_actor_state(actor):
    state = _DORMANT if actor.is_dormant else _ACTIVE
    motion = (*actor.velocity, 0, 0, actor.yaw_rate_dps, *actor.acceleration)
    traffic_rules = (30.0, 2, False, 0, 0)
    return _ACTOR.pack(
        actor.id, state, *actor.location, *actor.rotation, *motion, *actor.control, *traffic_rules
    )


def pack_image(width_px, height_px, fov_deg, bgra):
    return _IMAGE_HEADER.pack(width_px, height_px, fov_deg) + bgra
