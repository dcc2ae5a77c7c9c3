"""simbridge run monotone-highway --plugin examples/plugins/lane_centring.py:LaneCentring"""

import numpy as np


class LaneCentring:
    """A PID controller on the lane offset, for a car. Its integral term follows the road's curvature."""

    def __init__(self, frequency_rps=1.8):
        self.frequency_rps = frequency_rps

    def reset(self, run_count):
        self.integral_mps2 = np.zeros(run_count)

    def step(self, observation):
        speed_mps, offset_m = np.maximum(observation["speed_mps"], 5), observation["lateral_offset_m"]
        drift_mps = speed_mps * np.radians(observation["heading_error_deg"])
        is_tracking = np.abs(offset_m) < 0.5  # Prevents wind-up during the driver's lane changes.
        self.integral_mps2 += np.where(is_tracking, 0.3 * self.frequency_rps**3 * offset_m / 30, 0)
        feedback_mps2 = self.frequency_rps**2 * offset_m + 2 * self.frequency_rps * drift_mps
        accel_mps2 = np.clip(feedback_mps2 + self.integral_mps2, -3, 3)
        deg_per_mps2 = 2490 / speed_mps**2 + 2.5  # Steering geometry, plus understeer.
        return {"steering_wheel_deg": -accel_mps2 * deg_per_mps2}  # NaN without lane markings.
