"""simbridge run monotone-highway --set driver.kss=9 --plugin examples/plugins/perclos.py:Perclos"""

import numpy as np


class Perclos:
    """Warns of drowsiness when the eyes were closed for over `threshold` of the last minute."""

    period_ticks = 30  # Indicators change once a second.

    def __init__(self, threshold=0.15):
        self.threshold = threshold

    def reset(self, run_count):
        self.is_warning = np.zeros(run_count, bool)

    def step(self, observation):
        perclos = observation["eyes_closed"]  # NaN without an eye signal, which raises no warning.
        self.is_warning = perclos > np.where(self.is_warning, self.threshold / 2, self.threshold)
        return {"drowsiness": self.is_warning, "p_drowsy": perclos / (perclos + self.threshold)}
