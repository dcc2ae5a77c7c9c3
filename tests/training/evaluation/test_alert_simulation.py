import numpy as np
import pytest

from simbridge.training.evaluation.alert_simulation import simulate_alerts, simulate_alerts_at_sensitivity
from tests.training.evaluation.timelines import STEPS_PER_MINUTE, create_timeline


def test_policy_debounces_a_spike_and_applies_hysteresis():
    alerts = simulate_alerts(create_timeline((1, 0.1), (1 / 12, 0.7), (1, 0.1), (1, 0.7), (1, 0.5), (1, 0.1)))
    assert alerts.onset_counts.sum() == 1
    assert alerts.is_active.sum() == 2 * STEPS_PER_MINUTE - 2  # Minus the 10 s confirmation time.


@pytest.mark.parametrize("scale", [0.01, 1])
def test_target_sensitivity_is_reached_at_any_probability_scale(scale):
    p_drowsy = scale * np.linspace(0.01, 0.99, 1200)[:, None]
    alerts = simulate_alerts_at_sensitivity(p_drowsy, np.ones_like(p_drowsy), 0.8)
    assert alerts.is_active.mean() == pytest.approx(0.8, abs=0.005)
