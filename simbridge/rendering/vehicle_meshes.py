"""Meshes of the other vehicles. Each is modelled at a nominal size, and scaled to the vehicle's."""

from dataclasses import dataclass, replace
from enum import IntFlag

from simbridge.rendering.meshes import Interval, Material, Mesh, create_circle, create_ring
from simbridge.rendering.objects import ShadingMode
from simbridge.rendering.sprites import GLOW_SPRITE

CAR_SIZE_M, TRUCK_SIZE_M = (4.5, 1.8), (12.0, 2.5)  # Nominal length and width.
PAINT_TINTS = (
    (0.93, 0.93, 0.94),
    (0.16, 0.33, 0.62),
    (0.68, 0.70, 0.73),
    (0.62, 0.13, 0.12),
    (0.22, 0.24, 0.27),
    (0.80, 0.76, 0.66),
    (0.20, 0.38, 0.36),
)
_DRAW_DISTANCE_M = 395.0  # Just below VIEW_DISTANCE_M, beyond which traffic spawns and despawns.


class Lamp(IntFlag):
    """The bits of a `lamp_mask`."""

    NIGHT = 1
    BRAKE = 2
    LEFT = 4
    RIGHT = 8


@dataclass(frozen=True)
class CarStyle:
    """A body style: the roof's height, and the rear ends of the roof and of the rear window."""

    height_m: float
    roof_rear_m: float
    window_rear_m: float


# Saloon, hatchback and estate.
CAR_STYLES = (CarStyle(1.42, -1.0, -1.7), CarStyle(1.48, -1.65, -2.08), CarStyle(1.68, -1.85, -2.1))

_BODY = Material((255, 255, 255), ShadingMode.PAINT, bottom_brightness=0.72)
_HIGHLIGHT = Material((300, 300, 305), ShadingMode.PAINT, bottom_brightness=0.92)
_GLASS = Material((92, 116, 140), bottom_brightness=0.25)
_TRIM = Material((44, 45, 48), bottom_brightness=0.6)
_TYRE = Material((20, 20, 22))
_METAL = Material((170, 173, 178), bottom_brightness=0.7)
_NUMBER_PLATE = Material((232, 232, 220), ShadingMode.REFLECTOR)


def create_car_mesh(style: CarStyle) -> Mesh:
    """Return a car of `CAR_SIZE_M` in `style`."""
    mesh = Mesh(_DRAW_DISTANCE_M)
    beltline_m = 0.68 * style.height_m
    mesh.add_shadow((-2.25, 2.2), 0.86)
    _add_tyre_treads(mesh, (-1.35, 1.4), (0.62, 0.88), 0.33)
    mesh.add_loft(
        [
            create_ring((-2.15, 2.15), 0.86, 0.21, 0.2),
            create_ring((-2.25, 2.25), 0.9, 0.37, 0.16),
            create_ring((-2.25, 2.25), 0.9, 0.62, 0.16),
            create_ring((-2.2, 2.15), 0.89, beltline_m - 0.1, 0.16),
            create_ring((-2.12, 1.6), 0.82, beltline_m, 0.16),
        ],
        [_TRIM, _BODY, _BODY, _HIGHLIGHT],
    )
    for side in (1, -1):  # Wing mirrors.
        mesh.add_box((0.7, 0.8), (side * 0.86, side * 1.03), (beltline_m, beltline_m + 0.11), _TRIM)
    _add_cabin(mesh, style, beltline_m)
    _add_wheels(mesh, (-1.35, 1.4), 0.9, 0.33)
    mesh.add_end_face(-2.25, (-0.26, 0.26), (0.46, 0.58), _NUMBER_PLATE)
    mesh.add_end_face(-2.2, (-0.34, 0.34), (beltline_m - 0.2, beltline_m - 0.17), _TRIM)
    mesh.add_end_face(2.25, (-0.32, 0.32), (0.42, 0.7), _TRIM, facing=1)
    _add_lamps(mesh, 2.22, (0.34, 0.76), (beltline_m - 0.26, beltline_m - 0.12))
    high_brake_lamp = Material((255, 60, 45), ShadingMode.LAMP, lamp_mask=Lamp.BRAKE)
    lamp_up_m = (style.height_m - 0.1, style.height_m - 0.05)
    mesh.add_end_face(style.roof_rear_m - 0.05, (-0.2, 0.2), lamp_up_m, high_brake_lamp)
    return mesh


def _add_cabin(mesh: Mesh, style: CarStyle, beltline_m: float) -> None:
    roof_front_m, window_top_m = 0.3, style.height_m - 0.05
    start = len(mesh.faces)
    mesh.add_loft(
        [
            create_ring((style.window_rear_m, 1.05), 0.8, beltline_m, 0.13),
            create_ring((style.roof_rear_m, roof_front_m), 0.63, window_top_m, 0.1),
            create_ring((style.roof_rear_m + 0.2, roof_front_m - 0.2), 0.52, style.height_m, 0.1),
        ],
        [_GLASS, _HIGHLIGHT],
    )
    for pillar in mesh.faces[start + 1 : start + 8 : 2]:  # The bevelled corners of the glass.
        pillar["colour"], pillar["shading"], pillar["bottom_brightness"] = _BODY.colour, _BODY.shading, 0.9
    for side in (1, -1):  # B-pillars.
        bottom, top = (side * 0.8, beltline_m), (side * 0.63, window_top_m)
        points = [(-0.4, *bottom), (-0.25, *bottom), (-0.3, *top), (-0.42, *top)]
        mesh.add_polygon(points, (0, side, 0.3), _TRIM)


def create_truck_mesh() -> Mesh:
    """Return a box truck of `TRUCK_SIZE_M`."""
    mesh = Mesh(_DRAW_DISTANCE_M)
    axles_m = (-4.4, -3.2, 2.2, 4.8)
    mesh.add_shadow((-6.0, 6.0), 1.25, 0.18)
    _add_tyre_treads(mesh, axles_m, (0.62, 1.22), 0.52)
    mesh.add_box((-5.9, 4.0), (-1.0, 1.0), (0.6, 1.15), _TRIM)
    mesh.add_box((-6.0, 3.7), (-1.25, 1.25), (1.15, 3.9), Material((226, 226, 222), bottom_brightness=0.82))
    mesh.add_side_faces(1.25, [(-6.0, 1.15), (3.7, 1.15), (3.7, 1.75), (-6.0, 1.75)], _BODY)
    cab = Mesh(_DRAW_DISTANCE_M)
    cab_profile = ((6.0, 0.45), (6.0, 2.0), (5.88, 2.85), (5.3, 3.6))
    cab_rings = [create_ring((3.9, ahead_m), 1.22, up_m, 0.12) for ahead_m, up_m in cab_profile]
    cab.add_loft(cab_rings, [_BODY, _GLASS, _HIGHLIGHT])
    # The cargo box occludes the cab's rear faces.
    mesh.faces += [face for face in cab.faces if face["normal"]["ahead_m"][0] > -0.1]
    side_panel = [(3.9, 2.0), (4.9, 2.0), (4.9, 2.85), (3.9, 2.85)]
    mesh.add_side_faces(1.22, side_panel, replace(_BODY, bottom_brightness=1.0))
    _add_wheels(mesh, axles_m, 1.24, 0.52)
    mesh.add_end_face(6.0, (-0.7, 0.7), (1.0, 1.8), _TRIM, facing=1)
    mesh.add_end_face(-6.0, (-0.015, 0.015), (1.2, 3.85), _TRIM)
    for bar_m in (0.25, 0.75):
        mesh.add_end_face_pair(
            -6.0, (bar_m, bar_m + 0.035), (1.2, 3.85), replace(_METAL, colour=(140, 143, 148))
        )
    mesh.add_end_face_pair(-6.0, (1.17, 1.22), (1.2, 3.85), Material((200, 60, 40), ShadingMode.REFLECTOR))
    mesh.add_end_face_pair(-6.0, (0.6, 1.15), (1.24, 1.38), Material((240, 190, 40), ShadingMode.REFLECTOR))
    mesh.add_end_face(-6.0, (-1.22, 1.22), (0.8, 1.15), _TRIM)
    mesh.add_end_face(-6.0, (-1.15, 1.15), (0.45, 0.57), _METAL)
    mesh.add_end_face(-6.0, (-0.26, 0.26), (0.88, 1.0), _NUMBER_PLATE)
    _add_lamps(mesh, 6.0, (0.66, 1.18), (0.86, 1.04))
    return mesh


def _add_tyre_treads(mesh: Mesh, axles_m: tuple[float, ...], left_m: Interval, radius_m: float) -> None:
    for axle_m in axles_m:
        for facing in (1, -1):
            ahead_m = axle_m + 0.4 * facing * radius_m
            mesh.add_end_face_pair(ahead_m, left_m, (0.0, 1.6 * radius_m), _TYRE, facing)


def _add_wheels(mesh: Mesh, axles_m: tuple[float, ...], left_m: float, radius_m: float) -> None:
    for axle_m in axles_m:
        for scale, material in ((1.06, _TYRE), (0.62, _METAL), (0.2, _TRIM)):
            mesh.add_side_faces(left_m, create_circle((axle_m, radius_m), scale * radius_m), material)


def _add_lamps(mesh: Mesh, half_length_m: float, left_m: Interval, up_m: Interval) -> None:
    """Add the unlit housings at both ends, and a lit face and a glow sprite for each `Lamp`."""
    mesh.add_end_face_pair(-half_length_m, left_m, up_m, Material((128, 18, 20), bottom_brightness=0.7))
    mesh.add_end_face_pair(half_length_m, left_m, up_m, Material((235, 240, 245), ShadingMode.LAMP), facing=1)
    outer_m = (left_m[1] - 0.2, left_m[1] + 0.02)
    for side, turn_lamp in ((1, Lamp.LEFT), (-1, Lamp.RIGHT)):
        for facing, lateral_m, lamp, colour, glow_colour, glow_size_m in (
            (-1, left_m, Lamp.NIGHT, (205, 30, 26), (150, 14, 10), 1.0),
            (-1, left_m, Lamp.BRAKE, (255, 70, 50), (255, 24, 12), 1.15),
            (1, left_m, Lamp.NIGHT, (255, 255, 245), (250, 240, 215), 2.0),
            (-1, outer_m, turn_lamp, (255, 190, 50), (255, 150, 10), 1.4),
            (1, outer_m, turn_lamp, (255, 190, 50), (255, 150, 10), 1.4),
        ):
            ahead_m = facing * half_length_m
            emissive = Material(colour, ShadingMode.LAMP, lamp_mask=lamp)
            mesh.add_end_face(ahead_m, (side * lateral_m[0], side * lateral_m[1]), up_m, emissive, facing)
            glow = Material(glow_colour, ShadingMode.GLOW, lamp_mask=lamp)
            centre = (ahead_m, side * sum(lateral_m) / 2, sum(up_m) / 2)
            mesh.add_sprite(centre, glow_size_m, GLOW_SPRITE, glow, (facing, 0, 0))
