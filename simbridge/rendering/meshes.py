"""Mesh construction. A mesh is a list of faces, which are drawn in insertion order."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simbridge.jit.records import RecordArray, create_records, set_fields
from simbridge.rendering.objects import Face, SceneObject, ShadingMode
from simbridge.rendering.rasterizer import Rgb

type Interval = tuple[float, float]
type FaceArray = RecordArray  # Records of Face.
type ObjectArray = RecordArray  # Records of SceneObject.

NO_CULLING = (0, 0, 0)  # A zero normal makes a face visible from every side.
_UP = (0, 0, 1)


@dataclass(frozen=True)
class Material:
    """The appearance fields of a `Face`."""

    colour: Rgb
    shading: ShadingMode = ShadingMode.MATTE
    bottom_brightness: float = 1.0
    lamp_mask: int = 0


@dataclass
class Mesh:
    """A mesh builder. Points are (ahead, left, up) in metres from the centre of the mesh's footprint."""

    draw_distance_m: float
    faces: list[FaceArray] = field(default_factory=list)  # Each has length 1.

    def add_polygon(self, points: ArrayLike, normal: ArrayLike, material: Material) -> None:
        """Add a convex polygon through `points` that is visible from the side of `normal`."""
        vertices = np.asarray(points, float)
        face = create_records(Face, 1)
        face["vertices"][0, : len(vertices)] = [tuple(vertex) for vertex in vertices]
        set_fields(face, vertex_count=len(vertices), normal=tuple(np.asarray(normal)), **vars(material))
        set_fields(face, size_m=np.ptp(vertices, axis=0).max())
        self.faces.append(face)

    def add_sprite(
        self, centre: ArrayLike, size_m: float, sprite_index: int, material: Material, normal: ArrayLike
    ) -> None:
        """Add a square billboard of side `size_m` at `centre` that is visible from the side of `normal`."""
        self.add_polygon(np.array([centre]), normal, material)
        set_fields(self.faces[-1], size_m=size_m, sprite_index=sprite_index)

    def add_end_face(
        self, ahead_m: float, left_m: Interval, up_m: Interval, material: Material, facing: int = -1
    ) -> None:
        """Add a vertical rectangle at `ahead_m` that faces the rear (`facing` = -1) or the front (1)."""
        points = [(ahead_m, *point) for point in _create_rectangle(left_m, up_m)]
        self.add_polygon(points, (facing, 0, 0), material)

    def add_end_face_pair(
        self, ahead_m: float, left_m: Interval, up_m: Interval, material: Material, facing: int = -1
    ) -> None:
        """Call `add_end_face` for `left_m` and for its mirror image."""
        for side in (1, -1):
            self.add_end_face(ahead_m, (side * left_m[0], side * left_m[1]), up_m, material, facing)

    def add_side_faces(self, left_m: float, outline: ArrayLike, material: Material) -> None:
        """Add the polygon `outline`, of (ahead, up) points, at `left_m` and at `-left_m`."""
        for side in (1, -1):
            points = [(ahead_m, side * left_m, up_m) for ahead_m, up_m in np.asarray(outline)]
            self.add_polygon(points, (0, side, 0), material)

    def add_box(self, ahead_m: Interval, left_m: Interval, up_m: Interval, material: Material) -> None:
        """Add an axis-aligned box over `ahead_m`, `left_m` and `up_m`, without a bottom face."""
        footprint = _create_rectangle(ahead_m, left_m)
        self.add_loft([[(*point, height_m) for point in footprint] for height_m in up_m], [material])

    def add_loft(self, rings: ArrayLike, materials: Sequence[Material]) -> None:
        """Connect consecutive horizontal `rings` with quads, from the bottom up, and cap the top.

        `materials` has one entry for each pair of rings. The cap uses the last.
        """
        levels = np.asarray(rings, float)
        for lower, upper, material in zip(levels[:-1], levels[1:], materials, strict=True):
            for index in range(len(lower)):
                points = np.array([lower[index - 1], lower[index], upper[index], upper[index - 1]])
                normal = np.cross(points[2] - points[0], points[3] - points[1])
                normal *= np.sign(normal[:2] @ (points.mean(axis=0) - lower.mean(axis=0))[:2])  # Outwards.
                self.add_polygon(points, normal / np.linalg.norm(normal), material)
        self.add_polygon(levels[-1], _UP, materials[-1])

    def add_shadow(self, ahead_m: Interval, half_width_m: float, feather_m: float = 0.12) -> None:
        """Add a ground shadow as three nested translucent polygons, `feather_m` apart, largest first."""
        for margin_m in (2 * feather_m, feather_m, 0.0):
            extent_m = (ahead_m[0] - margin_m, ahead_m[1] + margin_m)
            outline = create_ring(extent_m, half_width_m + margin_m, 0.0, 2 * feather_m)
            self.add_polygon(outline, _UP, Material((0, 0, 0), ShadingMode.SHADOW))


def create_ring(
    ahead_m: Interval, half_width_m: float, up_m: float, bevel_m: float
) -> list[tuple[float, float, float]]:
    """Return the 8 vertices of a horizontal rectangle at `up_m` whose corners are cut by `bevel_m`."""
    rear_m, front_m = ahead_m
    inner_m = half_width_m - bevel_m
    left_half = [
        (rear_m, inner_m),
        (rear_m + bevel_m, half_width_m),
        (front_m - bevel_m, half_width_m),
        (front_m, inner_m),
    ]
    return [(x, y, up_m) for x, y in left_half] + [(x, -y, up_m) for x, y in reversed(left_half)]


def create_circle(centre: tuple[float, float], radius_m: float) -> NDArray[np.float64]:
    """Return 12 points at `radius_m` from `centre`, with shape (12, 2)."""
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    return np.array(centre) + radius_m * np.column_stack([np.cos(angles), np.sin(angles)])


def _create_rectangle(x: Interval, y: Interval) -> list[tuple[float, float]]:
    return [(x[0], y[0]), (x[1], y[0]), (x[1], y[1]), (x[0], y[1])]


def pack_meshes(meshes: Sequence[Mesh]) -> tuple[FaceArray, ObjectArray]:
    """Return the faces of all `meshes` in one array, and a prototype `SceneObject` for each mesh."""
    faces = create_records(Face, sum(len(mesh.faces) for mesh in meshes))
    prototypes = create_records(SceneObject, len(meshes))
    start = 0
    for mesh, prototype in zip(meshes, prototypes, strict=True):
        stop = start + len(mesh.faces)
        mesh_faces = faces[start:stop]
        mesh_faces[:] = [face[0] for face in mesh.faces]
        extent_m = np.hypot(mesh_faces["vertices"]["ahead_m"], mesh_faces["vertices"]["left_m"]).max()
        sprite_size_m = mesh_faces["size_m"][mesh_faces["shading"] >= ShadingMode.FOLIAGE].max(initial=0.0)
        set_fields(prototype, face_start=start, face_stop=stop, radius_m=1.5 * extent_m + sprite_size_m)
        set_fields(prototype, scale=(1, 1, 1), tint=1, draw_distance_m=mesh.draw_distance_m)
        start = stop
    return faces, prototypes


def concatenate_objects(*arrays: ObjectArray) -> ObjectArray:
    """Concatenate `arrays` as bytes, which is faster than NumPy's field-by-field copy of records."""
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(SceneObject.dtype)
