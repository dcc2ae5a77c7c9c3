from hypothesis import given
from hypothesis import strategies as st

from simbridge.reports.axis_scale import AxisScale


@given(st.floats(-1e6, 1e6, width=32), st.floats(0, 1e6, width=32), st.integers(2, 6))
def test_scale_covers_range_with_distinct_labels(low, size, steps):
    scale = AxisScale.from_range(low, low + size, steps)
    tolerance = scale.step * 1e-6
    assert scale.low - tolerance <= low <= low + size <= scale.high + tolerance
    assert 2 <= len({label for _, label in scale.ticks}) == len(scale.ticks) <= steps + 3
