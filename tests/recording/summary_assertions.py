import pytest


def add_tolerance(value):
    """The stored signals are float32, while the simulation measures lane position and KSS in float64."""
    return pytest.approx(value, rel=1e-5, abs=1e-9) if isinstance(value, float) else value


def assert_summaries_match(actual, expected):
    """Assert the same keys in the same order, and equal values up to the precision of the stored signals."""
    assert list(actual) == list(expected)
    assert actual == {key: add_tolerance(value) for key, value in expected.items()}
