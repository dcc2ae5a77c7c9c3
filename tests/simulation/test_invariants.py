"""The project-wide rules of docs/architecture.md."""

import os
import subprocess
import sys

import polars as pl
import pytest

import simbridge
from simbridge.core.events import ALERT_KINDS, INTERVENTION_KINDS
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.batch import Batch
from simbridge.simulation.config import SimulationConfig
from tests.helpers import assert_same_tables

DROWSY = {"driver.kss": 9}


@pytest.mark.parametrize(
    ("scenario", "options"),
    [
        ("monotone-highway", {"duration": 4000.5, "overrides": DROWSY}),
        ("real-sensors", {"duration": 700, "overrides": DROWSY, "warnings": "muted"}),
        ("truck-sleep-deprived", {"duration": 300}),
        ("fcw-stopped-lead", {"warnings": "muted", "overrides": {"on_collision": "end"}}),
    ],
)
def test_replay_is_exact(scenario, options, tmp_path):
    run = simbridge.run(scenario, seed=5, out=tmp_path / "run", report=False, **options)
    replayed = simbridge.replay(tmp_path / "run")
    assert run.summary["alerts"] > 0
    assert_same_tables(simbridge.load(tmp_path / "run"), replayed)
    assert_same_tables(replayed, simbridge.run(scenario, seed=5, **options))


def test_monitor_does_not_read_ground_truth_columns(tmp_path):
    run = simbridge.run("real-sensors", duration=200, overrides=DROWSY, out=tmp_path, report=False)
    run.signals.drop("kss", "^true_.*$").write_parquet(tmp_path / "signals.parquet")
    assert simbridge.replay(tmp_path).estimates.equals(run.estimates)


@pytest.mark.parametrize("seed", range(4))
def test_live_and_muted_runs_are_identical_until_first_alert(seed):
    live, muted = (
        simbridge.run("real-sensors", seed=seed, duration=600, warnings=warnings, overrides={"driver.kss": 8})
        for warnings in ("live", "muted")
    )
    is_alert = pl.col("kind").is_in([*ALERT_KINDS, *INTERVENTION_KINDS])
    first_s = live.events.filter(is_alert)["time_s"][0]
    before = pl.col("time_s") <= first_s
    assert live.signals.filter(before).equals(muted.signals.filter(before))
    assert live.events.filter(before).drop("presented").equals(muted.events.filter(before).drop("presented"))
    assert not live.signals.equals(muted.signals)
    assert live.events.filter(is_alert)["presented"].all()
    assert not muted.events.filter(is_alert)["presented"].any()


def test_traffic_does_not_affect_driver_random_streams():
    empty_road, with_traffic = (
        simbridge.run("rested-day", duration=300, overrides={"traffic.vehicles": count}) for count in (0, 20)
    )
    assert empty_road.signals["mouth_openness"].equals(with_traffic.signals["mouth_openness"])
    assert not empty_road.signals["speed_mps"].equals(with_traffic.signals["speed_mps"])


def test_model_uses_available_signals_and_reports_when_it_has_none(tmp_path, caplog):
    signals = simbridge.run("two-lane-groups", duration=120).signals
    signals.select("time_s", "eye_openness").write_csv(tmp_path / "eyes.csv")
    eyes = simbridge.replay(tmp_path / "eyes.csv")
    assert eyes.estimates["p_drowsy"][-1] is not None
    assert eyes.estimates["propensity"].is_null().all()
    assert eyes.signals["speed_mps"].is_null().all()
    assert "no propensity estimate" in caplog.text
    assert "gap_front_m" in eyes.info["notes"][0]


def test_initial_drowsiness_is_not_used_as_baseline():
    def compute_mean_p_drowsy(kss):
        batch = Batch(
            load_scenario("monotone-highway", {"driver.kss": kss, "duration_s": 180}),
            range(16),
            SimulationConfig(muted=True),
        )
        batch.run_headless()
        return batch._monitors.states["p_drowsy"].mean()

    assert compute_mean_p_drowsy(9) > 0.6 > 0.3 > compute_mean_p_drowsy(3)


def test_first_minute_alerts_drowsy_drivers_but_not_rested_ones():
    def count_alerted_runs(kss):
        scenario = load_scenario("monotone-highway", {"driver.kss": kss, "duration_s": 60})
        batch = Batch(scenario, range(300), SimulationConfig(muted=True))
        batch.run_headless()
        return sum(result.summary["drowsiness_alerts"] > 0 for result in batch.get_results())

    assert count_alerted_runs(3) <= 1 and count_alerted_runs(9) > 240


def test_onnxruntime_telemetry_is_disabled_before_its_import():
    environment = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    script = (
        "import os, sys, simbridge; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    )
    process = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert process.stdout == "1 False\n"
