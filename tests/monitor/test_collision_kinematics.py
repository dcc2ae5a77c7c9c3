"""The closed-form kinematics against numerical integration."""

import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from simbridge.monitor.collision_kinematics import (
    Approach,
    can_collide_within,
    compute_required_decel_mps2,
    compute_time_to_collision_s,
)

STEP_S = 0.002
TIMES_S = np.arange(0, 60, STEP_S)
GAPS_M, SPEEDS_MPS, ACCELS_MPS2 = st.floats(5, 100), st.floats(0, 25), st.floats(-8, 0)


def integrate_gaps_m(gap_m, lead_mps, lead_mps2, ego_mps, ego_mps2):
    lead_speeds_mps = np.maximum(lead_mps + lead_mps2 * TIMES_S, 0)
    return gap_m + STEP_S * np.cumsum(lead_speeds_mps - np.maximum(ego_mps + ego_mps2 * TIMES_S, 0))


@given(GAPS_M, SPEEDS_MPS, ACCELS_MPS2, st.floats(1, 15), st.floats(-3, 1))
def test_time_to_collision_matches_integration(gap_m, lead_mps, lead_mps2, closing_mps, ego_mps2):
    ego_mps = lead_mps + closing_mps
    gaps_m = integrate_gaps_m(gap_m, lead_mps, lead_mps2, ego_mps, ego_mps2)
    assume(abs(gaps_m.min()) > 0.5)  # The time of a grazing contact is ill-conditioned.
    approach = Approach(gap_m, closing_mps, ego_mps2 - lead_mps2, ego_mps, ego_mps2)
    ttc_s = compute_time_to_collision_s(approach)
    assert ttc_s > 7 or can_collide_within(approach, 7.001)
    if gaps_m.min() > 0:
        assert ttc_s > TIMES_S[-1]
    else:
        assert ttc_s == pytest.approx(TIMES_S[np.argmax(gaps_m <= 0)], abs=0.1)


@given(st.floats(10, 100), SPEEDS_MPS, ACCELS_MPS2, st.floats(4, 15))
def test_required_deceleration_uses_the_whole_gap_after_the_brake_delay(
    gap_m, lead_mps, lead_mps2, closing_mps
):
    ego_mps = lead_mps + closing_mps
    decel_mps2 = compute_required_decel_mps2(Approach(gap_m, closing_mps, -lead_mps2, ego_mps, 0.0))
    gaps_m = integrate_gaps_m(gap_m, lead_mps, lead_mps2, ego_mps, -decel_mps2)
    assume(gaps_m.argmin() < len(gaps_m) - 1)
    assert gaps_m.min() == pytest.approx(0.3 * closing_mps, abs=0.1)


def test_time_to_collision_needs_no_ego_speed():
    assert compute_time_to_collision_s(Approach(24.0, 4.0, 1.0, math.nan, math.nan)) == 4
