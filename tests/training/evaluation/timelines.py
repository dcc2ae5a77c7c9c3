import numpy as np

STEPS_PER_MINUTE = 12


def create_timeline(*segments):
    """Return one drive, with shape (steps, 1), from (minutes, value) pairs."""
    parts = [np.full(round(minutes * STEPS_PER_MINUTE), float(value)) for minutes, value in segments]
    return np.concatenate(parts)[:, None]
