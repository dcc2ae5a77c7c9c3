import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simbridge.core.signal_ranges import COLUMN_SPECS, find_out_of_range, is_out_of_range


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("speed_mps", 75, False),
        ("speed_mps", 75.01, True),
        ("speed_mps", -15.01, True),
        ("speed_mps", math.nan, False),
        ("speed_mps", math.inf, True),
        ("speed_mps", 1e300, True),
        ("gap_front_m", math.inf, False),
        ("gap_front_m", -math.inf, True),
        ("throttle", 1 + 1e-9, False),  # Stored as 1.
        ("lane", 2.0, False),
        ("lane", 0.5, True),
        ("lane", math.nan, False),
        ("turn_signal", -0.5, True),
        ("true_speed_mps", 120, True),
        ("kss", 0, True),
        ("slept_h", 25, True),
    ],
)
def test_range_check(name, value, expected):
    assert is_out_of_range(name, value) is expected
    assert find_out_of_range(name, [value]).tolist() == [expected]


@given(
    name=st.sampled_from(sorted(COLUMN_SPECS)), values=st.lists(st.floats() | st.floats(-2, 10), max_size=20)
)
def test_scalar_and_array_checks_agree(name, values):
    assert [is_out_of_range(name, value) for value in values] == find_out_of_range(name, values).tolist()


def test_bounds_are_exact_in_float32():
    bounds = [bound for spec in COLUMN_SPECS.values() for bound in (spec.low, spec.high)]
    assert np.array(bounds, np.float32).tolist() == bounds
