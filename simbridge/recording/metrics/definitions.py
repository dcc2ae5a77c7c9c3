"""The constants and rules that the online and the offline form of each metric share.

The online forms are in simulation/online_metrics.py, and the offline forms in this package and in
analysis/driving_metrics.py. This module has a compiled function, so a change here recompiles the kernel.

SDLP is the mean, over one-minute windows, of the SD (divisor n - 1) of the offset of the vehicle's centre
from its lane's centre. The offset is not sampled up to MIN_MOVING_SPEED_MPS, while a turn is signalled,
or from LANE_CHANGE_LEAD_IN_TICKS before a lane change's line crossing until LANE_CHANGE_LEAD_OUT_TICKS after
it is recognised. Any other crossing is a drift, and is measured from the lane that was left.
"""

from typing import overload

import numpy as np
from numpy.typing import NDArray

from simbridge.core.signals import TICKS_PER_S
from simbridge.jit.compiler import jit_inline
from simbridge.monitor.channels import MIN_MOVING_SPEED_MPS
from simbridge.monitor.lead_tracker import FOLLOWING_RANGE_M

SDLP_WINDOW_TICKS = 60 * TICKS_PER_S
MIN_WINDOW_SAMPLES = SDLP_WINDOW_TICKS // 2 + 1  # A window with fewer is left out.
MIN_PARTIAL_WINDOW_SAMPLES = 10 * TICKS_PER_S  # The unfinished last window counts only if no other does.
LANE_CHANGE_LEAD_OUT_TICKS = 5 * TICKS_PER_S
MAX_REPORTED_TTC_S = 15.0  # Longer times are harmless, and would dominate a mean over runs.


@overload
def is_following(gap_m: float, speed_mps: float) -> bool: ...
@overload
def is_following(gap_m: NDArray[np.float64], speed_mps: NDArray[np.float64]) -> NDArray[np.bool_]: ...
@jit_inline
def is_following(
    gap_m: float | NDArray[np.float64], speed_mps: float | NDArray[np.float64]
) -> bool | NDArray[np.bool_]:
    """Return whether headway is defined at `speed_mps`, with a leader `gap_m` ahead."""
    return (speed_mps > MIN_MOVING_SPEED_MPS) & (gap_m > 0) & (gap_m < FOLLOWING_RANGE_M)
