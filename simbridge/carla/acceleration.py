"""Longitudinal acceleration from CARLA's speeds, measured alike by the backend and by attach mode."""

import math

_TIME_CONSTANT_S = 0.06


class AccelerationEstimator:
    """Differentiates the speed.

    Attributes:
        raw_mps2: The change of speed over the last step.
        filtered_mps2: The same through a first-order low-pass filter. This is the `accel_mps2` signal.
    """

    def __init__(self, initial_speed_mps: float) -> None:
        self._speed_mps = initial_speed_mps
        self.raw_mps2 = self.filtered_mps2 = 0.0

    def add_sample(self, speed_mps: float, step_s: float) -> None:
        """Take `speed_mps`, measured `step_s` after the previous sample."""
        self.raw_mps2 = (speed_mps - self._speed_mps) / step_s
        self.filtered_mps2 += (self.raw_mps2 - self.filtered_mps2) * -math.expm1(-step_s / _TIME_CONSTANT_S)
        self._speed_mps = speed_mps
