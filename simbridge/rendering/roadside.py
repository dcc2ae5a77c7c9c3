"""Procedural roadside scenery: guard rails, marker posts and plants, identical on every drive."""

import math

import numpy as np
from numpy.typing import NDArray

from simbridge.jit.records import create_records
from simbridge.rendering.ground import MEDIAN_WIDTH_M, OPPOSITE_CARRIAGEWAY_WIDTH_M
from simbridge.rendering.meshes import NO_CULLING, Material, Mesh, ObjectArray, concatenate_objects
from simbridge.rendering.objects import SceneObject, ShadingMode, update_world_poses
from simbridge.rendering.sprites import BROADLEAF_SPRITES, BUSH_SPRITE, CONIFER_SPRITES
from simbridge.world.ground_truth_events import GUARD_RAIL_OFFSET_M
from simbridge.world.road.corridor import Corridor, find_station

_SEGMENT_LENGTH_M = 100.0
_RANGE_BEHIND_M, _RANGE_AHEAD_M = 300.0, 900.0
_RAIL_LENGTH_M, _POST_SPACING_M = 4.0, 50.0
_RAIL, _POST, _BUSH, _FIRST_TREE = 0, 1, 2, 3  # Indices into `create_roadside_meshes()`.


def create_roadside_meshes() -> list[Mesh]:
    """Return the meshes of a guard rail, a marker post, a bush, the broadleaf trees and the conifers."""
    trees = [_create_plant(sprite, 10.0, _RANGE_AHEAD_M) for sprite in BROADLEAF_SPRITES + CONIFER_SPRITES]
    return [_create_guard_rail(), _create_marker_post(), _create_plant(BUSH_SPRITE, 3.0, 400.0), *trees]


def _create_guard_rail() -> Mesh:
    mesh = Mesh(420.0)
    half_m = _RAIL_LENGTH_M / 2 + 0.02
    mesh.add_box((-0.05, 0.05), (-0.05, 0.05), (0.0, 0.6), Material((120, 124, 128), bottom_brightness=0.55))
    for bottom_m, top_m, colour in ((0.44, 0.74, (226, 228, 226)), (0.55, 0.63, (160, 164, 166))):
        outline = [(-half_m, bottom_m), (half_m, bottom_m), (half_m, top_m), (-half_m, top_m)]
        mesh.add_side_faces(0.08, outline, Material(colour))
    return mesh


def _create_marker_post() -> Mesh:
    mesh = Mesh(420.0)
    mesh.add_box((-0.05, 0.05), (-0.06, 0.06), (0.0, 1.25), Material((245, 245, 240), bottom_brightness=0.8))
    mesh.add_box((-0.05, 0.05), (-0.06, 0.06), (0.88, 1.12), Material((26, 26, 28)))
    mesh.add_end_face(-0.05, (-0.035, 0.035), (0.91, 1.09), Material((280, 275, 250), ShadingMode.REFLECTOR))
    return mesh


def _create_plant(sprite_index: int, height_m: float, draw_distance_m: float) -> Mesh:
    mesh = Mesh(draw_distance_m)
    mesh.add_shadow((-0.22 * height_m, 0.22 * height_m), 0.24 * height_m, 0.05 * height_m)
    del mesh.faces[1:]  # Keep only the outermost shadow polygon.
    foliage = Material((0, 0, 0), ShadingMode.FOLIAGE)
    mesh.add_sprite((0, 0, 0.49 * height_m), height_m, sprite_index, foliage, NO_CULLING)
    return mesh


class Roadside:
    """Generates the scenery along `corridor` in segments, and caches those near the ego.

    `prototypes` holds a `SceneObject` for each mesh of `create_roadside_meshes`.
    """

    def __init__(self, corridor: Corridor, prototypes: ObjectArray) -> None:
        self._corridor = corridor
        self._prototypes = prototypes
        self._segments: dict[int, ObjectArray] = {}
        self._objects: ObjectArray = create_records(SceneObject, 0)

    def get_objects_near(self, s_m: float) -> ObjectArray:
        """Return the objects that can be visible from `s_m`, with their world poses set."""
        first = math.floor((s_m - _RANGE_BEHIND_M) / _SEGMENT_LENGTH_M)
        indices = range(first, first + int((_RANGE_BEHIND_M + _RANGE_AHEAD_M) / _SEGMENT_LENGTH_M) + 1)
        if list(indices) != list(self._segments):
            cached = self._segments
            self._segments = {
                index: cached[index] if index in cached else self._generate_segment(index)
                for index in indices
            }
            self._objects = concatenate_objects(*self._segments.values())
        return self._objects

    def _generate_segment(self, index: int) -> ObjectArray:
        start_m = index * _SEGMENT_LENGTH_M
        rng = np.random.default_rng(index % 2**32)
        rail_s_m = start_m + np.arange(0, _SEGMENT_LENGTH_M, _RAIL_LENGTH_M)
        post_s_m = start_m + np.arange(0, _SEGMENT_LENGTH_M, _POST_SPACING_M)
        oncoming_side = -1 if self._corridor.is_left_hand_traffic else 1
        objects = concatenate_objects(
            *(self._create_objects(_RAIL, rail_s_m, side, GUARD_RAIL_OFFSET_M + 0.08) for side in (1, -1)),
            *(self._create_objects(_POST, post_s_m, side, GUARD_RAIL_OFFSET_M + 0.3) for side in (1, -1)),
            self._generate_plants(rng, start_m, -oncoming_side, 0.0),
            self._generate_plants(rng, start_m, oncoming_side, MEDIAN_WIDTH_M + OPPOSITE_CARRIAGEWAY_WIDTH_M),
        )
        update_world_poses(objects, self._corridor.stations, self._corridor.route)
        return objects

    def _generate_plants(
        self, rng: np.random.Generator, start_m: float, side: int, clearance_m: float
    ) -> ObjectArray:
        density = 0.5 + 0.3 * math.sin(start_m / 310 + side) + 0.3 * math.sin(start_m / 830 - 2 * side)
        tree_count, bush_count = 5 + int(20 * max(density, 0.0) ** 2), 4
        tree_indices = rng.integers(_FIRST_TREE, len(self._prototypes), tree_count)
        mesh_indices = np.append(tree_indices, [_BUSH] * bush_count)
        is_bush = mesh_indices == _BUSH
        offset_m = clearance_m + np.where(is_bush, 6, 11) + rng.exponential(np.where(is_bush, 8, 30))
        s_m = start_m + rng.uniform(0, _SEGMENT_LENGTH_M, len(mesh_indices))
        plants = self._create_objects(mesh_indices, s_m, side, offset_m)
        scale, count = plants["scale"], len(plants)
        is_conifer = np.isin(plants["face_start"], self._prototypes["face_start"][-len(CONIFER_SPRITES) :])
        scale["up_m"] = rng.uniform(0.8, 1.45, count)
        scale["left_m"] = scale["up_m"] * rng.uniform(0.8, 1.0, count)
        scale["left_m"] *= np.where(is_conifer, 0.55, 1.0)
        scale["ahead_m"] = scale["left_m"]
        plants["tint"] = rng.uniform(0.78, 1.0, (count, 1)) * rng.uniform((0.85, 0.95, 0.85), 1, (count, 3))
        return plants

    def _create_objects(
        self,
        mesh_indices: int | NDArray[np.int64],
        s_m: NDArray[np.floating],
        side: int,
        offset_m: float | NDArray[np.floating],
    ) -> ObjectArray:
        """Return objects at `s_m`, `offset_m` beyond the paved edge on the left (`side` = 1) or right (-1).

        Objects that are too close to the centre of a curve are omitted.
        """
        stations = self._corridor.stations[[find_station(self._corridor.route, each)[0] for each in s_m]]
        objects = self._prototypes[np.broadcast_to(mesh_indices, len(s_m))]
        objects["s_m"] = s_m
        objects["d_m"] = stations["paved_left_m" if side > 0 else "paved_right_m"] + side * offset_m
        # Scaling by the arc length at this offset makes consecutive rails meet.
        objects["scale"]["ahead_m"] = 1 - objects["d_m"] * stations["curvature_per_m"]
        return objects[objects["scale"]["ahead_m"] > 0.6]
