"""Time the reference drive and SUMO on one core, in the same process.

    python benchmarks/reference.py

The reference drive is monotone-highway with 20 other vehicles, the default models and all alerts.
Every speed is a real-time factor: simulated time divided by wall time.
"""

import os

os.environ.setdefault("POLARS_MAX_THREADS", "1")

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from other_simulators import measure_highway_env_speed, measure_sumo_speed

import simbridge
from simbridge.core.resources import MODELS
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.batch import Batch

FIRST_SEED = 9_000_000
PLUGIN = f"{Path(__file__).resolve().parents[1]}/examples/plugins/brake.py:Brake"  # Called on every tick.


def measure_wall_time_s(function: Callable[[], object]) -> float:
    start_s = time.perf_counter()
    function()
    return time.perf_counter() - start_s


def measure_run_speed(vehicle_count: int, duration_s: int, seed_offset: int, **options: object) -> float:
    """Time one run from the call of `simbridge.run` until its run directory is complete."""
    with tempfile.TemporaryDirectory() as directory:
        arguments = {
            "seed": FIRST_SEED + seed_offset,
            "duration": duration_s,
            "overrides": {"traffic.vehicles": vehicle_count},
            **options,
        }
        return duration_s / measure_wall_time_s(
            lambda: simbridge.run("monotone-highway", out=directory, report=False, **arguments)
        )


def measure_median_speed(vehicle_count: int, **options: object) -> float:
    return statistics.median(measure_run_speed(vehicle_count, 3600, index, **options) for index in range(3))


def measure_batch_speed(run_count: int, duration_s: int) -> float:
    def run_batch() -> None:
        scenario = load_scenario("monotone-highway", {"traffic.vehicles": 20, "duration_s": duration_s})
        batch = Batch(scenario, range(FIRST_SEED, FIRST_SEED + run_count))
        batch.run_headless()
        batch.get_results()

    return run_count * duration_s / measure_wall_time_s(run_batch)


def measure_suite_speed(run_count: int, duration_s: int, worker_count: int, *arguments: str) -> float:
    """Time `simbridge test` as a subprocess, including its start-up."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "reference.toml")
        path.write_text(
            f'[[case]]\nscenario = "monotone-highway"\nseeds = {run_count}\nduration_s = {duration_s}\n'
            'set = { "traffic.vehicles" = 20 }\n'
        )
        options = ["--workers", worker_count, "--no-report", "--out", f"{directory}/out"]
        return run_count * duration_s / measure_command_time_s("test", path, *options, *arguments)


def measure_command_time_s(*arguments: object, **variables: str) -> float:
    with tempfile.TemporaryDirectory() as directory:
        command = [sys.executable, "-m", "simbridge", *map(str, arguments)]
        environment = os.environ | variables
        return measure_wall_time_s(
            lambda: subprocess.run(command, cwd=directory, env=environment, check=True, capture_output=True)
        )


def compare_with_sumo(round_count: int) -> None:
    """Time every case once per round, so that a drift in the machine's speed affects all cases equally."""
    cases: dict[str, Callable[[int], float]] = {
        "SUMO, 20 others": lambda _: measure_sumo_speed(20, 600),
        "SUMO deciding once a second, 20 others": lambda _: measure_sumo_speed(20, 600, 30),
        "one run of an hour, full trace, 20 others": lambda index: measure_run_speed(20, 3600, index),
        "256 runs as a batch, 20 others": lambda _: measure_batch_speed(256, 900),
        "256 runs of an hour as `simbridge test`, 20 others": lambda _: measure_suite_speed(256, 3600, 1),
        "one run of ten minutes with a plug-in, 20 others": lambda index: measure_run_speed(
            20, 600, index, plugins=[PLUGIN]
        ),
        "256 runs of an hour with a plug-in, 20 others": lambda _: measure_suite_speed(
            256, 3600, 1, "--plugin", PLUGIN
        ),
        "one run of ten hours, full trace, 20 others": lambda index: measure_run_speed(20, 36_000, index),
        "SUMO, 200 others": lambda _: measure_sumo_speed(200, 120),
        "one run of an hour, full trace, 200 others": lambda index: measure_run_speed(200, 3600, index),
    }
    measure_run_speed(20, 10, 0, plugins=[PLUGIN])  # Warm-up.
    rounds = [{name: measure(index) for name, measure in cases.items()} for index in range(round_count)]
    speeds = {name: statistics.median(results[name] for results in rounds) for name in cases}
    for name, speed in speeds.items():
        sumo_speed = speeds["SUMO, " + name.rpartition(", ")[2]]
        print(f"{name:<54}{speed:>9,.0f} x real time {speed / sumo_speed:>6.1f} x SUMO")
    if speed := measure_highway_env_speed(20, 10):
        print(f"{'highway-env, 20 others':<54}{speed:>9,.1f} x real time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="only the comparison with SUMO")
    parser.add_argument("--road", type=Path, help="an OpenDRIVE file with a loop, to time as well")
    args = parser.parse_args()
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    if cores:
        os.sched_setaffinity(0, {min(cores)})
    compare_with_sumo(args.repeats)
    if args.quick:
        return
    for name in MODELS.list_names():
        print(f"one run with {name}: {measure_median_speed(20, model=name):,.0f} x real time")
    print(f"one run with no traffic: {measure_median_speed(0):,.0f} x real time")
    if args.road:
        print(f"one run on that road, cached: {measure_median_speed(20, road=args.road):,.0f} x real time")
    if cores:
        os.sched_setaffinity(0, cores)
    del os.environ["POLARS_MAX_THREADS"]
    speedup = measure_suite_speed(1024, 3600, 2) / measure_suite_speed(1024, 3600, 1)
    print(f"two workers against one, 1,024 runs: {speedup:.2f} times")
    with tempfile.TemporaryDirectory() as cache:
        first_run_s = measure_command_time_s(
            "run", "monotone-highway", "--duration", 10, SIMBRIDGE_CACHE=cache
        )
        print(f"the first run, compiling included: {first_run_s:.1f} s")


if __name__ == "__main__":
    main()
