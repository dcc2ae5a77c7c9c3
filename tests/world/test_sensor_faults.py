import numpy as np
import polars as pl
import pytest

import simbridge
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.config import SimulationConfig
from simbridge.simulation.session import SimulationSession


def simulate_signals(*faults, duration_s=120):
    overrides = {"driver.kss": 8, "fault": list(faults)}
    return simbridge.run(
        "two-lane-groups", duration=duration_s, warnings="muted", overrides=overrides
    ).signals


def simulate_sensed_and_true(fault, name="lateral_offset_m", **options):
    """Return the sensed and the true values of signal `name` under `fault`."""
    table = simulate_signals({"signals": [name], **fault}, **options)
    return table[name].to_numpy(), table[f"true_{name}"].to_numpy()


def test_fault_changes_sensed_signals_but_not_ground_truth():
    clean = simulate_signals()
    faulty = simulate_signals({"kind": "eyes_lost", "at_s": 10, "for_s": 20}, {"kind": "tunnel", "at_s": 50})
    assert not [name for name in clean.columns if name.startswith("true_") and name != "true_propensity"]
    assert faulty["true_eye_openness"].equals(clean["eye_openness"])
    assert faulty["true_speed_mps"].equals(clean["speed_mps"])
    assert faulty["x_m"].equals(clean["x_m"])
    assert faulty["eye_openness"].is_null().equals(faulty["time_s"].is_between(10, 30, closed="left"))
    assert faulty.filter(pl.col("speed_mps").is_null())["time_s"].min() == 50


def test_noise_and_bias_have_configured_magnitude():
    sensed, true = simulate_sensed_and_true({"kind": "noise", "sd": 0.1})
    assert (np.mean(sensed - true), np.std(sensed - true)) == pytest.approx((0, 0.1), abs=0.005)
    sensed, true = simulate_sensed_and_true({"kind": "bias", "offset": -0.3})
    assert sensed == pytest.approx(true - 0.3, abs=1e-6)


def test_wander_has_configured_sd_and_small_increments():
    sensed, true = simulate_sensed_and_true({"kind": "wander", "sd": 0.1}, duration_s=1800)
    assert np.std(sensed - true) == pytest.approx(0.1, rel=0.2)
    assert np.std(np.diff(sensed - true)) < 0.01


def test_delay_shifts_signal_by_delay_s():
    sensed, true = simulate_sensed_and_true({"kind": "delay", "delay_s": 2})
    assert np.isnan(sensed[:60]).all()
    assert np.array_equal(sensed[60:], true[:-60])


@pytest.mark.parametrize("rate_hz", [1, 7, 23])
def test_rate_fault_samples_and_holds_at_rate_hz(rate_hz):
    sensed, true = simulate_sensed_and_true({"kind": "rate", "rate_hz": rate_hz})
    sample_ticks = np.flatnonzero(np.diff(sensed)) + 1
    assert len(sample_ticks) / 120 == pytest.approx(rate_hz, rel=0.02)
    assert np.array_equal(sensed[sample_ticks], true[sample_ticks])


def test_random_episodes_have_configured_mean_durations():
    sensed, _ = simulate_sensed_and_true({"kind": "lost", "mean_on_s": 1, "mean_off_s": 4}, duration_s=3600)
    is_lost = np.isnan(sensed)
    assert is_lost.mean() == pytest.approx(0.2, rel=0.15)
    assert is_lost.sum() / np.sum(is_lost[1:] & ~is_lost[:-1]) / 30 == pytest.approx(1, rel=0.15)


def test_glasses_raise_closed_eye_openness_and_cause_dropouts():
    table = simulate_signals({"kind": "glasses"})
    closed = table.filter(pl.col("true_eye_openness") < 0.15)
    assert closed["eye_openness"].mean() > closed["true_eye_openness"].mean() + 0.08
    assert 0.03 < table["eye_openness"].is_null().mean() < 0.2


def test_fault_applies_to_external_eye_tracker_signals():
    scenario = load_scenario(
        "rested-day", {"fault": [{"kind": "bias", "signals": ["eye_openness"], "offset": -0.25}]}
    )
    with SimulationSession(scenario, config=SimulationConfig(has_virtual_driver=False)) as session:
        step = session.advance_tick({}, {"eye_openness": 1.0})
    assert (step.signals["eye_openness"], step.true_signals["eye_openness"]) == (0.75, 1)
