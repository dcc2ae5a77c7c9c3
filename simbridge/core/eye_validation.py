"""The plausibility check of an `eye_openness` channel, which logs and every live path share.

A dead, inverted or mis-scaled channel has valid values that read as closed eyes. It differs from a sleeping
driver in that it has never shown open eyes for longer than a blink. The check therefore keeps a balance:
the time open minus the time not open. A channel is verified, permanently, once that reaches 0.5 s.
"""

import math

import numpy as np
from numpy.typing import NDArray

from simbridge.core.signals import SIGNAL_SPECS
from simbridge.jit.compiler import jit_inline

OPEN_THRESHOLD = 0.5  # Above any eye aspect ratio.
VERIFIED_BALANCE_S = 0.5  # Longer than a blink, which an inverted channel reports as open eyes.
_REJECTED_BALANCE_S = -0.5  # A drive may start with a blink, but no alert needs less than 1 s of closure.
_MIN_BALANCE_S = -10.0  # A channel that starts to work is verified after at most this long.


@jit_inline
def update_open_balance_s(balance_s: float, openness: float, interval_s: float) -> float:
    """Return `balance_s` after a sample of `openness` that lasts `interval_s`. The initial balance is 0."""
    if balance_s >= VERIFIED_BALANCE_S or math.isnan(openness):
        return balance_s
    return max(balance_s + (interval_s if openness > OPEN_THRESHOLD else -interval_s), _MIN_BALANCE_S)


@jit_inline
def is_sample_rejected(balance_s: float, openness: float) -> bool:
    """Return whether `openness` must be treated as missing, because its channel may be faulty."""
    return balance_s < _REJECTED_BALANCE_S and openness <= OPEN_THRESHOLD


def is_channel_rejected(balance_s: float) -> bool:
    """Return whether a channel with `balance_s` currently cannot report closed eyes."""
    return is_sample_rejected(balance_s, 0.0)


def compute_open_balance_s(times_s: NDArray[np.float64], openness: NDArray[np.floating]) -> float:
    """Return the final balance of a recorded channel, with `openness` at the increasing `times_s`."""
    intervals_s = np.minimum(np.diff(times_s), SIGNAL_SPECS["eye_openness"].hold_s)
    balance_s = 0.0
    for value, interval_s in zip(openness, intervals_s, strict=False):
        if (balance_s := update_open_balance_s(balance_s, value, interval_s)) >= VERIFIED_BALANCE_S:
            break
    return balance_s
