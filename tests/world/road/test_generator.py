import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from simbridge.core.errors import InputError
from simbridge.scenario.schema import RoadConfig
from simbridge.world.road.corridor import compute_pose, project_point
from simbridge.world.road.generator import generate_corridor

loop_configs = st.builds(
    lambda seed, radius_m, length_in_radii: RoadConfig(
        seed=seed, min_radius_m=radius_m, length_m=length_in_radii * radius_m
    ),
    st.integers(0, 999),
    st.floats(100, 1500),
    st.floats(7.2, 25),
)


@given(loop_configs)
@example(RoadConfig(seed=473, min_radius_m=100, length_m=2500))  # Its extreme x is at a segment boundary.
def test_loop_is_closed_centred_and_respects_min_radius(road):
    corridor = generate_corridor(road)
    first, last = corridor.stations[0], corridor.stations[-1]
    assert math.hypot(last.x_m - first.x_m, last.y_m - first.y_m) < 1e-6
    assert last.heading_rad - first.heading_rad == pytest.approx(2 * math.pi)
    assert corridor.route.length_m == pytest.approx(road.length_m)
    assert np.abs(corridor.stations["curvature_per_m"]).max() <= 1.000001 / road.min_radius_m
    assert corridor.stations["x_m"].max() == pytest.approx(-corridor.stations["x_m"].min())


@given(loop_configs, st.floats(-1, 3), st.floats(-8, 8))
def test_project_point_inverts_compute_pose_on_any_lap(road, lap_count, d_m):
    corridor, s_m = generate_corridor(road), lap_count * road.length_m
    x_m, y_m, _ = compute_pose(corridor.stations, corridor.route, s_m, d_m)
    assert project_point(corridor.stations, corridor.route, x_m, y_m, s_m + 7)[:2] == pytest.approx(
        (s_m, d_m), abs=3e-3
    )


def test_loop_too_short_for_min_radius_raises_input_error():
    with pytest.raises(InputError, match=r"road\.length_m.*needs 8520 m"):
        generate_corridor(RoadConfig(length_m=3000))
