import json
from pathlib import Path

import polars as pl

import simbridge
from simbridge.core.executors import ProcessWorkerPool

POPULATION_SUITE = """
[[case]]
name = "mixed"
scenario = "monotone-highway"
seeds = 24
duration_s = 300
sweep.driver.kss = [3, 9]
"""
SHORT_SUITE = """
[[case]]
name = "short"
scenario = "monotone-highway"
seeds = 2
duration_s = 40
set.event = [{ do = "set_speed", at_s = 20, to_kph = 60 }]
"""


def test_gate_passes_other_seeds_and_fails_worse_model(run_suite, write_model, tmp_path):
    assert run_suite(POPULATION_SUITE, output_directory="before").exit_status == 0
    options = ("--baseline", "before", "--traces", "none")

    status, _, manifest = run_suite(
        POPULATION_SUITE, *options, "--seed-offset", 1000, output_directory="seeds"
    )
    assert status == 0
    assert manifest["comparisons"] and not any(row["paired"] for row in manifest["comparisons"])

    model = write_model(tmp_path / "never-drowsy.onnx", 0.0)
    status, output, manifest = run_suite(
        POPULATION_SUITE, *options, "--model", model, output_directory="worse"
    )
    failed_checks = {(check["case"], check["metric"]) for check in manifest["checks"] if not check["passed"]}
    assert status == 1
    assert ("mixed[driver.kss=9]", "drowsy_unwarned_share") in failed_checks
    assert ("mixed[driver.kss=3]", "drowsiness_brier") not in failed_checks
    assert manifest["changed_runs"] == 48
    assert f"--model {model}" in output.replace('"', "")


def test_change_is_reported_at_first_diverging_tick(run_suite):
    assert run_suite(SHORT_SUITE, "--traces", "all", output_directory="before").exit_status == 0
    options = ("--baseline", "before", "--identical")
    status, _, manifest = run_suite(SHORT_SUITE, *options, output_directory="same")
    assert (status, manifest["changed_runs"]) == (0, 0)

    status, _, manifest = run_suite(SHORT_SUITE.replace("60", "130"), *options, output_directory="changed")
    old_rows, new_rows = (
        simbridge.load(f"{name}/traces/short/seed-0").signals.rows() for name in ("before", "changed")
    )
    tick = next(index for index, (old, new) in enumerate(zip(old_rows, new_rows, strict=True)) if old != new)
    assert (status, manifest["changed_runs"]) == (1, 2)
    assert 600 <= tick < 660
    assert manifest["changes"][0]["detail"].startswith(f"first differs at tick {tick} ")


def test_tolerance_applies_only_across_platforms(run_suite):
    run_suite(SHORT_SUITE, output_directory="before")
    run_suite(SHORT_SUITE, output_directory="after")
    summary = pl.read_parquet("before/summary.parquet")

    def compare_with_baseline():
        return run_suite(SHORT_SUITE, "--baseline", "before", "--resume", output_directory="after").manifest

    def count_changed_runs(distance_factor, **columns):
        modified = summary.with_columns(pl.col("distance_km") * distance_factor, **columns)
        modified.write_parquet("before/summary.parquet")
        return compare_with_baseline()["changed_runs"]

    assert count_changed_runs(1 + 1e-9) == 2
    assert count_changed_runs(1 + 1e-9, wall_machine=pl.lit("another")) == 0
    assert count_changed_runs(1.01, wall_machine=pl.lit("another")) == 2

    summary.write_parquet("before/summary.parquet")
    pl.read_parquet("before/events.parquet").filter(seed=0).write_parquet("before/events.parquet")
    (change,) = compare_with_baseline()["changes"]
    assert (change["seed"], change["detail"][:18]) == (1, "events differ from")


def test_metric_is_compared_only_if_its_definition_is_unchanged(run_suite):
    text = SHORT_SUITE.replace("seeds = 2", "seeds = 12") + "[gate.metrics.sdlp_m]"
    run_suite(text, output_directory="before")
    summary = pl.read_parquet("before/summary.parquet")
    summary.with_columns(pl.col("sdlp_m") / 2).write_parquet("before/summary.parquet")
    options = ("--baseline", "before", "--identical", "--traces", "none", "--resume")

    status, output, manifest = run_suite(text, *options)
    assert (status, manifest["changed_runs"]) == (1, 12)
    assert "FAILED short: sdlp_m not worse than the baseline" in output

    plan = json.loads(Path("before/plan.json").read_text())
    plan["metric_versions"]["sdlp_m"] -= 1
    Path("before/plan.json").write_text(json.dumps(plan))
    status, output, manifest = run_suite(text, *options)
    assert (status, manifest["changed_runs"], manifest["comparisons"]) == (0, 0, [])
    assert "not compared, because the definition changed: sdlp_m" in output


def test_baseline_of_newer_format_is_rejected(run_suite):
    Path("before").mkdir()
    Path("before/plan.json").write_text(json.dumps({"format": 99}))
    status, output, _ = run_suite(SHORT_SUITE, "--baseline", "before")
    assert status == 2
    assert "needs a newer simbridge" in output


def test_baseline_with_different_duration_is_rejected(run_suite):
    assert run_suite(SHORT_SUITE, output_directory="before").exit_status == 0
    status, output, _ = run_suite(SHORT_SUITE, "--baseline", "before", "--set", "duration_s=30")
    assert status == 2
    assert "changed from 40 s to 30 s" in output


def test_short_suite_runs_inline_with_identical_results(run_suite, cli, monkeypatch):
    assert run_suite(SHORT_SUITE, "--workers", 2, output_directory="before").exit_status == 0
    monkeypatch.setattr(ProcessWorkerPool, "submit_task", None)
    assert cli("test", "suites/custom.toml", "--baseline", "before", "--identical", "--no-report")[0] == 0
