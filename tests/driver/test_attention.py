"""Reactions to alerts."""

from simbridge.core.events import INTERVENTION_KINDS
from tests.driver.helpers import simulate_population

NO_INTERVENTIONS = {f"monitor.interventions.{kind}": False for kind in INTERVENTION_KINDS}


def test_alert_ends_lapse_in_proportion_to_alerting_strength():
    def simulate_with_strength(strength):
        overrides = {"driver.alerting_strength": strength, **NO_INTERVENTIONS}
        return simulate_population("microsleep-braking", overrides, muted=False)

    full, weak, zero = simulate_with_strength(1), simulate_with_strength(0.3), simulate_with_strength(0)
    assert (
        full["eyes_closed_s"].mean() + 0.5 < weak["eyes_closed_s"].mean() < zero["eyes_closed_s"].mean() - 0.5
    )
    assert full["collisions"].sum() < zero["collisions"].sum() / 4
    assert zero.equals(simulate_population("microsleep-braking", NO_INTERVENTIONS))
