"""Scalar helper functions for compiled control code."""

from simbridge.jit.compiler import jit_inline


@jit_inline
def clamp_value(value: float, low: float, high: float) -> float:
    """Limit `value` to the range from `low` to `high`. NaN is returned unchanged."""
    return low if value < low else high if value > high else value


@jit_inline
def compute_smoothstep(progress: float) -> float:
    """Return 3p² - 2p³ for `progress` p clamped to [0, 1]; the slope is zero at both ends."""
    progress = clamp_value(progress, 0.0, 1.0)
    return progress * progress * (3 - 2 * progress)
