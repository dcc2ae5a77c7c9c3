"""Measure the gate's false-alarm rate, and its power to detect injected regressions.

    python benchmarks/suite_gate.py

A pool of virtual drivers is simulated once for each variant. Each trial samples a suite from the pool and
evaluates it with the default gate.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from simbridge.regression.cases import SuiteOverrides, load_suite
from simbridge.regression.checks import evaluate_suite
from simbridge.regression.suite_directory import SuiteDirectory, SuiteResults

POOL_SIZE = 1024
FIRST_SEED = 500_000
SAMPLE_SIZES = (16, 64, 256)
NULL_TRIAL_COUNT = 1000
POWER_TRIAL_COUNT = 100
SUITE = """
[[case]]
scenario = "monotone-highway"
duration_s = 600
sweep.driver.kss = [5, 8]
"""
INJECTED_REGRESSIONS = {
    "warn at 0.65, not 0.6": "monitor.alerts.warn_at=0.65",
    "warn at 0.8": "monitor.alerts.warn_at=0.8",
    "warn at 0.4": "monitor.alerts.warn_at=0.4",
    "alerts half as effective": "driver.alerting_strength=0.5",
    "no lane keeping": "monitor.interventions.lane_keeping=false",
}


def simulate_pool(suite_path, output_name, setting=None):
    """Run the suite on every seed of the pool, with the `--set` value `setting`, and return its results."""
    output_directory = suite_path.with_name(output_name)
    command = [
        sys.executable,
        "-m",
        "simbridge",
        "test",
        suite_path,
        "--no-report",
        "--out",
        output_directory,
    ]
    command += ["--seeds", str(POOL_SIZE), "--seed-offset", str(FIRST_SEED)]
    if setting:
        command += ["--set", setting]
    subprocess.run(command, check=True, capture_output=True)
    return SuiteDirectory(output_directory).load_results()


def select_seeds(runs, seeds):
    return runs.filter(pl.col("seed").is_in(seeds.tolist()))


def main():
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as directory:
        suite_path = Path(directory, "gate.toml")
        suite_path.write_text(SUITE)
        suite = load_suite(suite_path, SuiteOverrides())
        default_results = simulate_pool(suite_path, "default")
        default_runs, empty_events = default_results.runs, default_results.events.clear()
        other_road_runs = simulate_pool(suite_path, "road", "road.seed=2").runs
        regressed_runs = {
            name: simulate_pool(suite_path, str(index), setting).runs
            for index, (name, setting) in enumerate(INJECTED_REGRESSIONS.items())
        }

    # Each sampler returns the baseline's runs and the current runs.
    def sample_seeds(count):
        return FIRST_SEED + rng.choice(POOL_SIZE, count, replace=False)

    def sample_unpaired_null(size):
        return [select_seeds(default_runs, seeds) for seeds in np.split(sample_seeds(2 * size), 2)]

    def sample_paired_null(size):
        """Run each seed on both roads, and assign one of the two to the baseline at random."""
        first, second = np.split(sample_seeds(size), [rng.binomial(size, 0.5)])
        return [
            pl.concat([select_seeds(default_runs, default_seeds), select_seeds(other_road_runs, other_seeds)])
            for default_seeds, other_seeds in ((first, second), (second, first))
        ]

    def create_regression_sampler(runs):
        def sample_regression(size):
            seeds = sample_seeds(size)
            return [select_seeds(default_runs, seeds), select_seeds(runs, seeds)]

        return sample_regression

    def measure_failure_rate(sampler, size, trial_count):
        pairs = ([SuiteResults(runs, empty_events) for runs in sampler(size)] for _ in range(trial_count))
        return np.mean([not evaluate_suite(suite, current, baseline).passed for baseline, current in pairs])

    rows = [
        ("no change, other seeds", sample_unpaired_null, NULL_TRIAL_COUNT),
        ("no change, same seeds", sample_paired_null, NULL_TRIAL_COUNT),
        *(
            (name, create_regression_sampler(runs), POWER_TRIAL_COUNT)
            for name, runs in regressed_runs.items()
        ),
    ]
    print(f"{'gate fails, by seeds per case':<30}{''.join(f'{size:>8}' for size in SAMPLE_SIZES)}  trials")
    for name, sampler, trial_count in rows:
        rates = "".join(f"{measure_failure_rate(sampler, size, trial_count):>8.1%}" for size in SAMPLE_SIZES)
        print(f"{name:<30}{rates}{trial_count:>8}", flush=True)


if __name__ == "__main__":
    main()
