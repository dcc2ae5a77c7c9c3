"""simbridge run fcw-stopped-lead --plugin examples/plugins/brake.py:Brake"""

import numpy as np


class Brake:
    """Warns and brakes when stopping `margin_m` behind the leader needs over `decel_mps2`."""

    def __init__(self, decel_mps2=4.0, margin_m=2.0):
        self.decel_mps2, self.margin_m = decel_mps2, margin_m

    def reset(self, run_count):
        self.is_braking = np.zeros(run_count, bool)

    def step(self, observation):
        closing_mps = -observation["rel_speed_front_mps"]
        distance_m = np.maximum(observation["gap_front_m"] - self.margin_m, 0.1)
        self.is_braking |= closing_mps**2 > 2 * self.decel_mps2 * distance_m
        self.is_braking &= closing_mps > -0.1  # Hold the brake until the leader pulls away.
        return {"brake": np.where(self.is_braking, 0.8, np.nan), "forward_collision": self.is_braking}
