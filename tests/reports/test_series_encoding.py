import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from simbridge.reports.series_encoding import compute_bucket_size, downsample_min_max


@given(st.lists(st.floats(-99, 99) | st.sampled_from([np.nan, np.inf]), min_size=21, max_size=200))
def test_downsampling_keeps_extremes_of_every_bucket(values):
    size = compute_bucket_size(len(values), 20)
    points = downsample_min_max(np.array(values), size)
    assert len(points) <= 20
    for index, pair in enumerate(points.reshape(-1, 2)):
        measured = [value for value in values[index * size : (index + 1) * size] if not np.isnan(value)]
        assert sorted(pair) == [min(measured), max(measured)] if measured else np.isnan(pair).all()
