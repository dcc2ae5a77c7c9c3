import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from simbridge.analysis.signal_processing import apply_low_pass_filter, find_steering_reversals


@given(seed=st.integers(0, 999), length=st.integers(1, 2000), cutoff_hz=st.sampled_from([0.6, 1.0, 2.0]))
def test_low_pass_filter_matches_scipy_butterworth(seed, length, cutoff_hz):
    values = 40 + np.random.default_rng(seed).normal(size=length).cumsum()
    b, a = signal.butter(2, cutoff_hz, fs=30)
    expected, _ = signal.lfilter(b, a, values, zi=signal.lfilter_zi(b, a) * values[0])
    assert apply_low_pass_filter(values, cutoff_hz) == pytest.approx(expected, abs=1e-7)


@given(seed=st.integers(0, 999), gap_deg=st.floats(0.5, 6))
def test_reversals_match_scipy_peaks_with_gap_as_prominence(seed, gap_deg):
    steering_deg = np.random.default_rng(seed).normal(0, 0.4, 3000).cumsum()
    filtered_deg = apply_low_pass_filter(steering_deg, 0.6)
    expected = [signal.find_peaks(sign * filtered_deg, prominence=gap_deg)[0] for sign in (1, -1)]
    assert find_steering_reversals(steering_deg, 0.6, gap_deg) == sorted(np.concatenate(expected))
