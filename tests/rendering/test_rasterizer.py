import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simbridge.jit.records import create_record
from simbridge.rendering.rasterizer import Polygon, fill_polygon, to_lanes


@given(st.floats(5, 12), st.floats(0, math.tau), st.integers(3, 8), st.booleans())
def test_polygon_coverage_sums_to_its_area(radius_px, rotation_rad, vertex_count, is_clockwise):
    angles = rotation_rad + np.arange(vertex_count) * math.tau / vertex_count * (1 if is_clockwise else -1)
    polygon, pixels = create_record(Polygon), np.zeros((32, 32), np.int64)
    polygon.vertex_count = vertex_count
    polygon["vertices"]["x_px"][:vertex_count] = 16 + radius_px * np.cos(angles)
    polygon["vertices"]["y_px"][:vertex_count] = 16 + radius_px * np.sin(angles)
    white = to_lanes((255, 255, 255))
    fill_polygon(pixels, polygon, white, white, 1.0)
    perimeter = 2 * vertex_count * radius_px * math.sin(math.pi / vertex_count)
    area = vertex_count / 2 * radius_px**2 * math.sin(math.tau / vertex_count)
    assert (pixels & 255).sum() / 255 == pytest.approx(area + 0.15 * perimeter, rel=0.03)
