"""Rendering of scene objects (vehicles, rails, trees) with the painter's algorithm."""

import math
from enum import IntEnum
from typing import Annotated, NamedTuple

from simbridge.jit.compiler import jit_inline, jit_kernel
from simbridge.jit.records import Array, Length, Record
from simbridge.rendering.lighting import (
    Camera,
    Light,
    RenderTarget,
    Vector3,
    compute_beam_intensity,
    compute_irradiance,
    compute_shaded_colour,
    compute_transmittance,
)
from simbridge.rendering.rasterizer import (
    MAX_VERTEX_COUNT,
    Pixels,
    Polygon,
    SpriteStyle,
    draw_sprite,
    fill_polygon,
    to_lanes,
)
from simbridge.world.road.corridor import Route, Station, compute_pose

_NEAR_PLANE_M = 0.3


class ShadingMode(IntEnum):
    """The shading of a face. `FOLIAGE` and above are billboard sprites."""

    MATTE = 0
    PAINT = 1  # Multiplied by the object's tint.
    REFLECTOR = 2  # Retroreflects the headlights.
    LAMP = 3  # Emissive.
    SHADOW = 4  # Translucent.
    FOLIAGE = 5  # A lit sprite.
    GLOW = 6  # An additive sprite.


class Point(Record):
    """A position or direction in an object's frame."""

    ahead_m: float
    left_m: float
    up_m: float


class Face(Record):
    """A convex polygon that is visible from the side of its normal, or a sprite centred on `vertices[0]`."""

    vertices: Annotated[Array[Point], Length(MAX_VERTEX_COUNT)]
    vertex_count: int
    normal: Point
    colour: Vector3
    bottom_brightness: float  # Relative to the top edge.
    shading: int  # A ShadingMode.
    lamp_mask: int  # The face is drawn only while all of these bits are set in the object's mask.
    sprite_index: int
    size_m: float


class SceneObject(Record):
    """An instance of the mesh `faces[face_start:face_stop]`."""

    s_m: float
    d_m: float
    yaw_rad: float  # Relative to the road.
    face_start: int
    face_stop: int
    scale: Point
    radius_m: float  # Bounding radius, for culling.
    draw_distance_m: float  # The opacity reaches 0 at this distance.
    tint: Vector3
    lamp_mask: int
    x_m: float
    y_m: float
    heading_rad: float


class ObjectView(Record):
    """The transform and the lighting terms of one object, relative to one camera."""

    ahead_m: float  # The object's origin in the camera's frame.
    left_m: float
    cos_yaw: float
    sin_yaw: float
    camera_position: Point  # In the object's unscaled frame.
    sun_direction: Point
    transmittance: float
    beam_intensity: float
    opacity: float


class DrawList(NamedTuple):
    """The objects of one frame."""

    objects: Array[SceneObject]
    order: Array[int]  # Indices into `objects`, from far to near.


class Assets(NamedTuple):
    """The faces of all meshes, and the mipmap sheets of all sprites."""

    faces: Array[Face]
    sprites: Pixels


class ObjectScratch(NamedTuple):
    """The working memory of `render_objects`, which cannot allocate."""

    view: ObjectView
    polygon: Polygon


@jit_kernel("the scene object transform")
def update_world_poses(objects: Array[SceneObject], stations: Array[Station], route: Route) -> None:
    """Set the world pose of `objects` from their road coordinates on `stations` and `route`."""
    for instance in objects:
        instance.x_m, instance.y_m, heading_rad = compute_pose(stations, route, instance.s_m, instance.d_m)
        instance.heading_rad = heading_rad + instance.yaw_rad


@jit_kernel("the object renderer")
def render_objects(target: RenderTarget, draw_list: DrawList, assets: Assets, scratch: ObjectScratch) -> None:
    """Cull, project and rasterize the objects of `draw_list` into `target`, with the meshes in `assets`."""
    camera, light = target.camera, target.light
    (objects, order), (faces, sprites), (view, polygon) = draw_list, assets, scratch
    cos, sin = math.cos(camera.heading_rad), math.sin(camera.heading_rad)
    for index in order:
        instance = objects[index]
        east_m, north_m = instance.x_m - camera.x_m, instance.y_m - camera.y_m
        view.ahead_m, view.left_m = east_m * cos + north_m * sin, north_m * cos - east_m * sin
        radius_m = instance.radius_m
        max_left_m = (view.ahead_m + radius_m) * camera.centre_px / camera.focal_px + radius_m
        if not -radius_m < view.ahead_m < instance.draw_distance_m or abs(view.left_m) > max_left_m:
            continue
        _update_view(view, instance, camera, light)
        for face_index in range(instance.face_start, instance.face_stop):
            face = faces[face_index]
            if face.lamp_mask & ~instance.lamp_mask or not _is_front_facing(face, view):
                continue
            if face.shading >= ShadingMode.FOLIAGE.value:
                _render_sprite(target, sprites[face.sprite_index], face, instance, view)
            elif face.size_m * camera.focal_px > 0.7 * view.ahead_m:
                _project_face(polygon, face, instance, view, camera)
                if polygon.vertex_count >= 3:
                    _render_face(target, polygon, face, instance, view)


@jit_inline
def _update_view(view: ObjectView, instance: SceneObject, camera: Camera, light: Light) -> None:
    """Set the fields of `view` that follow from its `ahead_m` and `left_m`."""
    yaw_rad = instance.heading_rad - camera.heading_rad
    view.cos_yaw, view.sin_yaw = math.cos(yaw_rad), math.sin(yaw_rad)
    position, sun = view.camera_position, view.sun_direction
    position.ahead_m = -(view.ahead_m * view.cos_yaw + view.left_m * view.sin_yaw) / instance.scale.ahead_m
    position.left_m = (view.ahead_m * view.sin_yaw - view.left_m * view.cos_yaw) / instance.scale.left_m
    position.up_m = camera.height_m / instance.scale.up_m
    cos, sin = math.cos(instance.heading_rad), math.sin(instance.heading_rad)
    sun.ahead_m = light.sun_direction[0] * cos + light.sun_direction[1] * sin
    sun.left_m = light.sun_direction[1] * cos - light.sun_direction[0] * sin
    sun.up_m = light.sun_direction[2]
    distance_m = math.hypot(view.ahead_m, view.left_m)
    view.transmittance = compute_transmittance(light, distance_m)
    view.beam_intensity = compute_beam_intensity(camera, view.ahead_m, view.left_m)
    view.opacity = min(max(5.0 * (1.0 - distance_m / instance.draw_distance_m), 0.0), 1.0)


@jit_inline
def _compute_dot(first: Point, second: Point) -> float:
    return first.ahead_m * second.ahead_m + first.left_m * second.left_m + first.up_m * second.up_m


@jit_inline
def _is_front_facing(face: Face, view: ObjectView) -> bool:
    return _compute_dot(face.normal, view.camera_position) >= _compute_dot(face.normal, face.vertices[0])


@jit_inline
def _to_camera_frame(point: Point, instance: SceneObject, view: ObjectView) -> tuple[float, float, float]:
    ahead_m, left_m = point.ahead_m * instance.scale.ahead_m, point.left_m * instance.scale.left_m
    return (
        view.ahead_m + ahead_m * view.cos_yaw - left_m * view.sin_yaw,
        view.left_m + ahead_m * view.sin_yaw + left_m * view.cos_yaw,
        point.up_m * instance.scale.up_m,
    )


@jit_inline
def _to_screen_px(camera: Camera, ahead_m: float, left_m: float, up_m: float) -> tuple[float, float]:
    px_per_m = camera.focal_px / ahead_m
    return (
        camera.centre_px - camera.handedness * left_m * px_per_m,
        camera.horizon_px + (camera.height_m - up_m) * px_per_m,
    )


@jit_inline
def _project_face(
    polygon: Polygon, face: Face, instance: SceneObject, view: ObjectView, camera: Camera
) -> None:
    """Clip `face` at the near plane (Sutherland-Hodgman), and project it into `polygon`."""
    polygon.vertex_count = 0
    start = _to_camera_frame(face.vertices[face.vertex_count - 1], instance, view)
    for index in range(face.vertex_count):
        end = _to_camera_frame(face.vertices[index], instance, view)
        if (end[0] < _NEAR_PLANE_M) != (start[0] < _NEAR_PLANE_M):
            fraction = (_NEAR_PLANE_M - start[0]) / (end[0] - start[0])
            left_m = start[1] + fraction * (end[1] - start[1])
            up_m = start[2] + fraction * (end[2] - start[2])
            _append_vertex(polygon, _to_screen_px(camera, _NEAR_PLANE_M, left_m, up_m))
        if end[0] >= _NEAR_PLANE_M:
            _append_vertex(polygon, _to_screen_px(camera, end[0], end[1], end[2]))
        start = end


@jit_inline
def _append_vertex(polygon: Polygon, position_px: tuple[float, float]) -> None:
    vertex = polygon.vertices[min(polygon.vertex_count, MAX_VERTEX_COUNT)]
    vertex.x_px, vertex.y_px = position_px
    polygon.vertex_count = min(polygon.vertex_count, MAX_VERTEX_COUNT) + 1


@jit_inline
def _render_face(
    target: RenderTarget, polygon: Polygon, face: Face, instance: SceneObject, view: ObjectView
) -> None:
    light = target.light
    colour = (face.colour[0], face.colour[1], face.colour[2])
    if face.shading == ShadingMode.PAINT.value:
        colour = (colour[0] * instance.tint[0], colour[1] * instance.tint[1], colour[2] * instance.tint[2])
    is_reflector = face.shading == ShadingMode.REFLECTOR.value
    beam_intensity = min(9.0 * view.beam_intensity, 0.9) if is_reflector else 0.5 * view.beam_intensity
    sun_fraction = 0.5 + 0.5 * _compute_dot(face.normal, view.sun_direction)
    irradiance, transmittance = compute_irradiance(light, sun_fraction, beam_intensity), view.transmittance
    if face.shading == ShadingMode.LAMP.value:
        irradiance, transmittance = (1.0, 1.0, 1.0), math.sqrt(transmittance)
    dimming = face.bottom_brightness
    bottom_colour = (colour[0] * dimming, colour[1] * dimming, colour[2] * dimming)
    top_lanes = to_lanes(compute_shaded_colour(light, colour, irradiance, transmittance))
    bottom_lanes = to_lanes(compute_shaded_colour(light, bottom_colour, irradiance, transmittance))
    opacity = view.opacity * (0.33 if face.shading == ShadingMode.SHADOW.value else 1.0)
    fill_polygon(target.pixels, polygon, top_lanes, bottom_lanes, opacity)


@jit_inline
def _render_sprite(
    target: RenderTarget, sprite: Pixels, face: Face, instance: SceneObject, view: ObjectView
) -> None:
    camera, light = target.camera, target.light
    ahead_m, left_m, up_m = _to_camera_frame(face.vertices[0], instance, view)
    if ahead_m < 1.0:
        return
    x_px, y_px = _to_screen_px(camera, ahead_m, left_m, up_m)
    size_px = face.size_m * camera.focal_px / ahead_m
    if face.shading == ShadingMode.GLOW.value:
        # The minimum size keeps a distant lamp visible.
        width_px = height_px = min(size_px + 0.006 * camera.focal_px, 0.2 * camera.focal_px)
        tint, haze_lanes = (face.colour[0] / 255, face.colour[1] / 255, face.colour[2] / 255), 0
        opacity = view.opacity * math.sqrt(view.transmittance)
    else:
        width_px, height_px = size_px * instance.scale.left_m, size_px * instance.scale.up_m
        irradiance = compute_irradiance(light, 0.75, 0.5 * view.beam_intensity)
        tint = (
            min(irradiance[0] * instance.tint[0], 1.0) * view.transmittance,
            min(irradiance[1] * instance.tint[1], 1.0) * view.transmittance,
            min(irradiance[2] * instance.tint[2], 1.0) * view.transmittance,
        )
        haze_lanes = to_lanes(compute_shaded_colour(light, (0.0, 0.0, 0.0), irradiance, view.transmittance))
        opacity = view.opacity * min(ahead_m / 4.0, 1.0)
    box_px = (x_px - 0.5 * width_px, y_px - 0.5 * height_px, width_px, height_px)
    draw_sprite(target.pixels, sprite, box_px, SpriteStyle(tint, haze_lanes, opacity))
