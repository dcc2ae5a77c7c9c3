"""Rendered frames against an analytic pinhole camera."""

import math

import numpy as np
import pygame
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simbridge.rendering.scene import VEHICLE_DTYPE, CameraMount, EgoPose, Scene, Viewport
from simbridge.rendering.sky import select_sky_lighting
from simbridge.world.road.corridor import build_corridor

RADIUS_M, CAMERA_HEIGHT_M, FOCAL_PX, SIZE = 500.0, 1.2, 1000.0, (1280, 640)
FOV_DEG = math.degrees(2 * math.atan(640 / FOCAL_PX))


@pytest.fixture(scope="module")
def scene():
    """A left-hand circle, with lanes from d = -7 to 0."""
    angle = np.linspace(0, math.tau, 1572)
    pose = np.column_stack([RADIUS_M * np.sin(angle), RADIUS_M * (1 - np.cos(angle)), angle])
    edges, paved = np.tile([-7.0, -3.5, 0.0], (1572, 1)), np.tile([-9.5, 1.0], (1572, 1))
    corridor = build_corridor(pose, edges, paved, length_m=math.tau * RADIUS_M, closed=True, opendrive="")
    return Scene(corridor, select_sky_lighting(12, "clear"))


@pytest.fixture(scope="module")
def windscreen(scene):
    return Viewport(scene, CameraMount(0, 0, CAMERA_HEIGHT_M, FOV_DEG, 0.5), SIZE)


def render_pixels(scene, viewport, *vehicles, s_m=0.0, d_m=-5.25, yaw_rad=0.0, time_s=0.0):
    scene.update_poses(EgoPose(s_m, d_m, yaw_rad, 0.0), np.array(list(vehicles), VEHICLE_DTYPE), time_s)
    return pygame.surfarray.array3d(viewport.render_frame()).astype(float)


def create_car(s_m, d_m=-5.25, braking=False, left_signal=False):
    return (s_m, d_m, 0.0, 4.5, 1.8, False, braking, left_signal, False, 4)


@pytest.mark.parametrize("s_m", [0.0, 3130.0, 50_000.0])
@pytest.mark.parametrize(("d_m", "row"), [(-5.25, 500), (-5.15, 500), (-4.0, 400), (-5.25, 350)])
def test_edge_line_matches_pinhole_projection(scene, windscreen, s_m, d_m, row):
    ahead_m = FOCAL_PX * CAMERA_HEIGHT_M / (row + 0.5 - 320)
    right_m = math.sqrt((RADIUS_M + 7.0) ** 2 - ahead_m**2) - (RADIUS_M - d_m)
    expected_px = 640 + FOCAL_PX * right_m / ahead_m
    columns = np.arange(round(expected_px) - 25, round(expected_px) + 25)
    marking_weights = np.clip(
        render_pixels(scene, windscreen, s_m=s_m, d_m=d_m)[columns, row, 2] - 135, 0, None
    )
    assert np.average(columns + 0.5, weights=marking_weights) == pytest.approx(expected_px, abs=0.6)


def test_distant_car_expands_smoothly_at_subpixel_steps(scene, windscreen):
    empty = render_pixels(scene, windscreen)
    gaps_m = np.linspace(60, 57, 7)
    areas = [
        np.abs(render_pixels(scene, windscreen, create_car(gap_m + 2.25)) - empty).sum() for gap_m in gaps_m
    ]
    assert np.all(np.diff(areas) > 0)
    assert areas[-1] / areas[0] == pytest.approx((60 / 57) ** 2, rel=0.05)


def test_brake_lights_are_red_and_left_signal_blinks(scene, windscreen):
    unlit = render_pixels(scene, windscreen, create_car(15))
    braking = (render_pixels(scene, windscreen, create_car(15, braking=True)) - unlit).sum(axis=(0, 1))
    assert braking[0] > 2 * braking[1] > 0
    signal_difference = np.abs(
        render_pixels(scene, windscreen, create_car(15, left_signal=True)) - unlit
    ).sum(axis=(1, 2))
    assert np.average(np.arange(1280), weights=signal_difference) < 600
    assert np.array_equal(
        render_pixels(scene, windscreen, create_car(15, left_signal=True), time_s=0.5), unlit
    )


def test_mirror_shows_left_rear_car_on_left(scene):
    mirror = Viewport(scene, CameraMount(0, 0, CAMERA_HEIGHT_M, 40, 0.5, 180), (300, 100))
    difference = np.abs(
        render_pixels(scene, mirror, create_car(-20, -1.75)) - render_pixels(scene, mirror)
    ).sum(axis=(1, 2))
    assert difference[:140].sum() > 0 == difference[150:].sum()


@pytest.mark.parametrize("passing_side", [1, -1])
def test_opposite_carriageway_is_on_passing_side(passing_side):
    pose = np.column_stack([np.linspace(0, 2000, 1001), np.zeros((1001, 2))])
    edges, paved = np.tile([-3.5, 0.0, 3.5], (1001, 1)), np.tile([-4.5, 4.5], (1001, 1))
    corridor = build_corridor(pose, edges, paved, length_m=2000, closed=False, opendrive="")
    corridor.stations["passing_side"] = passing_side
    scene = Scene(corridor, select_sky_lighting(12, "clear"))
    aerial_view = render_pixels(
        scene, Viewport(scene, CameraMount(0, 0, 8.0, FOV_DEG, 0.1), SIZE), s_m=500, d_m=0
    )
    row = 64 + round(FOCAL_PX * 8.0 / 25)
    for left_m, is_road in ((11 * passing_side, True), (-11 * passing_side, False)):
        _, green, blue = aerial_view[round(640 - FOCAL_PX * left_m / 25), row]
        assert (blue > 0.85 * green) == is_road


def test_traffic_fades_out_before_despawn_distance(scene, windscreen):
    assert np.array_equal(render_pixels(scene, windscreen, create_car(410)), render_pixels(scene, windscreen))


@given(st.floats(-1e5, 1e5), st.floats(-600, 600), st.floats(-7, 7), st.floats(-6, 6))
def test_any_pose_renders_including_inside_another_car(scene, windscreen, s_m, d_m, yaw_rad, gap_m):
    assert (
        render_pixels(
            scene, windscreen, create_car(s_m + gap_m, d_m), s_m=s_m, d_m=d_m, yaw_rad=yaw_rad
        ).std()
        > 1
    )
