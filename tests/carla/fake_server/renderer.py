"""The fake server's camera images: sky, ground, debug lines and a box for each vehicle."""

import itertools
import math
import os

import numpy as np

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
import pygame

_NEAR_M = 1.2
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
_FACES = ((0, 1, 3, 2), (4, 5, 7, 6), (0, 1, 5, 4), (2, 3, 7, 6), (1, 3, 7, 5))


def _create_rotation(yaw_deg):
    cos, sin = math.cos(math.radians(yaw_deg)), math.sin(math.radians(yaw_deg))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def render_image(world, camera, frame):
    """Return the width, height, field of view and BGRA bytes. The first pixel holds `frame`."""
    width, height = int(camera.attributes["image_size_x"]), int(camera.attributes["image_size_y"])
    fov_deg = float(camera.attributes["fov"])
    focal_px = width / 2 / math.tan(math.radians(fov_deg) / 2)
    parent = world.actors[camera.parent_id]
    eye = parent.location + _create_rotation(parent.rotation[1]) @ camera.location
    axes = _create_rotation(parent.rotation[1] + camera.rotation[1])
    daylight = 1.0 if world.weather[5] > 0 else 0.25
    surface = pygame.Surface((width, height))

    def fill_polygon(corners, color):
        ahead, right, up = ((corners - eye) @ axes).T
        if ahead.max() > _NEAR_M:
            scale = focal_px / np.maximum(ahead, _NEAR_M)
            outline = np.column_stack([width / 2 + right * scale, height / 2 - up * scale])
            pygame.draw.polygon(surface, color, outline.clip(-30 * width, 30 * width).tolist())

    surface.fill(daylight * np.array([140, 180, 225]))
    surface.fill(daylight * np.array([70, 70, 74]), (0, height // 2, width, height))
    for begin, end, thickness_m, *_ in world.lines:
        begin, end = np.array(begin), np.array(end)
        depths = (begin - eye) @ axes[:, 0], (end - eye) @ axes[:, 0]
        if max(depths) > _NEAR_M:
            if min(depths) < _NEAR_M:
                clipped = begin + (end - begin) * (_NEAR_M - depths[0]) / (depths[1] - depths[0])
                begin, end = clipped, (end if depths[1] > depths[0] else begin)
            half = axes[:, 1] * thickness_m / 2
            fill_polygon(np.array([begin - half, begin + half, end + half, end - half]), (235, 235, 235))
    for vehicle in sorted(world.vehicles, key=lambda other: -math.dist(other.location, eye)):
        if vehicle is not parent:
            center, half, _ = vehicle.get_box()
            corners = vehicle.location + (center + _CORNERS * half) @ _create_rotation(vehicle.rotation[1]).T
            faces = sorted(_FACES, key=lambda face: -math.dist(corners[list(face)].mean(axis=0), eye))
            for face in faces:
                fill_polygon(corners[list(face)], np.array([200, 40, 40]) * (1 - 0.1 * _FACES.index(face)))
    pixels = pygame.image.tobytes(surface, "BGRA")
    return width, height, fov_deg, frame.to_bytes(4, "little") + pixels[4:]
