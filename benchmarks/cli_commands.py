"""Measure the wall time and peak memory of every command and Python call, on small and large inputs.

    python benchmarks/cli_commands.py [--road Town04.xodr] [--long] [FILTER...]

Only the rows whose name contains a FILTER are measured. Each command is timed as a whole process, with its
compiled code already cached.
"""

import argparse
import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import psutil

import simbridge
from simbridge.core.signals import SIGNAL_NAMES

HOUR_S = 3600
SEED = 9_100_000
RUN_PREFIX = f"run monotone-highway --seed {SEED} --duration"
COMPARISON_MODELS = "--compare ffnn --compare evidence --compare fatigue-dbn"
SUITE_KEYS = {
    "one": "seeds = 1\nduration_s = 10",
    "short": "seeds = 10000\nduration_s = 10",
    "swept": f"duration_s = 60\nsweep.driver.speed_kph = {[60 + index / 20 for index in range(1000)]}",
    "hundred": "seeds = 100\nduration_s = 1800",
    "thousand": "seeds = 1000",
    "ten-thousand": "seeds = 10000",
}
# A command can depend on files that an earlier one wrote to the working directory.
COMMANDS = {
    "--help": "--help",
    "list": "list",
    "doctor": "doctor",
    "run, 10 s": f"{RUN_PREFIX} 10",
    "run, 10 s, 1,000 vehicles": f"{RUN_PREFIX} 10 --set traffic.vehicles=1000 --set road.lanes=4",
    "run, 10 s, on 1,000 km of road": f"{RUN_PREFIX} 10 --set road.length_m=1e6",
    "run, 10 h": f"{RUN_PREFIX} {10 * HOUR_S}",
    "run, 10 h, with sensor faults": f"run real-sensors --seed {SEED} --duration {10 * HOUR_S}",
    "run, 10 h, all five models": f"{RUN_PREFIX} {10 * HOUR_S} {COMPARISON_MODELS}",
    "run, 100 h": f"{RUN_PREFIX} {100 * HOUR_S}",
    "replay, a CSV of 1 h": "replay 1h.csv",
    "replay, a CSV of 10 h": "replay 10h.csv",
    "replay, a run of 10 h": "replay 10h",
    "report, 1 h": "report 1h",
    "report, 10 h": "report 10h",
    "export, 1 h": "export 1h --out runs/export",
    "export, 10 h": "export 10h --out runs/export",
    "test, one run of 10 s": "test one.toml",
    "test smoke": "test smoke",
    "test, 10,000 runs of 10 s": "test short.toml",
    "test, 1,000 cases of 1 min": "test swept.toml",
    "test, 100 runs of 30 min, all traced": "test hundred.toml --traces all --out traced",
    "score, one run": "score 1h",
    "score, those 100 runs": "score traced --out runs/score",
    "test, 1,000 runs of 1 h": "test thousand.toml --out before",
    "test, the same against a baseline": "test thousand.toml --baseline before",
    "model check": "model check adaptive",
    "train adaptive, 20 drivers": "train adaptive --drivers 20 --out runs/trained",
    "train adaptive, those 100 runs": "train adaptive --data traced --out runs/trained",
    "evaluate, 20 drivers": "evaluate --drivers 20",
}
LONG_COMMANDS = {
    "evaluate, 200 drivers": "evaluate --drivers 200",
    "train all": "train all --out runs/trained",
    "test, 10,000 runs of 1 h": "test ten-thousand.toml",
}


def create_input_files() -> None:
    """Write the suites, runs and logs that the commands read into the working directory."""
    for name, keys in SUITE_KEYS.items():
        case = f'[[case]]\nscenario = "monotone-highway"\nset.traffic.vehicles = 20\n{keys}\n'
        Path(f"{name}.toml").write_text(case)
    for hours in (1, 10):
        run = simbridge.run("monotone-highway", seed=SEED, duration=hours * HOUR_S, out=f"{hours}h")
        run.scan("signals").select("time_s", *SIGNAL_NAMES).sink_csv(f"{hours}h.csv")
    simbridge.replay(simbridge.load("1h").signals.head(300))  # Compiles the monitor if it is not cached.


def measure_command(arguments: list[str]) -> tuple[float, float, float]:
    """Run simbridge with `arguments`. Return the wall time (s), its peak RSS and its largest child's (MB)."""
    with tempfile.TemporaryFile() as output:
        start_s, peak_mb_by_pid = time.perf_counter(), {}
        process = subprocess.Popen(
            [sys.executable, "-m", "simbridge", *arguments], stdout=output, stderr=output
        )
        parent = psutil.Process(process.pid)
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                for member in (parent, *parent.children()):
                    rss_mb = member.memory_info().rss / 1e6
                    peak_mb_by_pid[member.pid] = max(peak_mb_by_pid.get(member.pid, 0), rss_mb)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.02)
        wall_s = time.perf_counter() - start_s
        if process.returncode:
            output.seek(0)
            sys.exit(output.read().decode())
    shutil.rmtree("runs", ignore_errors=True)
    return wall_s, peak_mb_by_pid.pop(process.pid, 0), max(peak_mb_by_pid.values(), default=0)


def create_python_calls() -> dict[str, Callable[[], object]]:
    """Return the Python calls to time, by row name."""
    one_hour_run = simbridge.load("1h")
    table = one_hour_run.signals.select("time_s", *SIGNAL_NAMES)
    rows = table.head(30_000).to_dicts()

    def update_per_sample() -> None:
        monitor = simbridge.Monitor()
        for row in rows:
            monitor.update(**row)

    return {
        "run(), 10 s": lambda: simbridge.run("monotone-highway", seed=SEED, duration=10),
        "run(), 1 h": lambda: simbridge.run("monotone-highway", seed=SEED),
        "replay(), a run of 1 h": lambda: simbridge.replay(one_hour_run),
        "load().signals, 10 h": lambda: simbridge.load("10h").signals,
        "Monitor()": simbridge.Monitor,
        "Monitor.feed(), 1 h": lambda: simbridge.Monitor().feed(table),
        "Monitor.update(), 30,000 samples of every signal": update_per_sample,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("filters", nargs="*", metavar="FILTER")
    parser.add_argument("--road", type=Path, help="also time a run on this OpenDRIVE file")
    parser.add_argument("--long", action="store_true", help="include the rows that take minutes")
    args = parser.parse_args()
    commands = COMMANDS | (LONG_COMMANDS if args.long else {})

    def is_selected(name: str) -> bool:
        return not args.filters or any(text in name for text in args.filters)

    with tempfile.TemporaryDirectory() as directory:
        if args.road:
            # The timestamp makes the first run miss the road cache.
            text = f"{args.road.read_text(encoding='utf-8')}<!-- {time.time()} -->"
            Path(directory, "road.xodr").write_text(text, encoding="utf-8")
            for attempt in ("first", "again"):
                commands[f"run, 10 s, on {args.road.stem}, {attempt}"] = f"{RUN_PREFIX} 10 --road road.xodr"
        with contextlib.chdir(directory):
            create_input_files()
            print(f"{'':<52}{'seconds':>9}{'MB':>7}{'worker MB':>10}")
            for name in filter(is_selected, commands):
                wall_s, parent_mb, worker_mb = measure_command(commands[name].split())
                print(f"{name:<52}{wall_s:>9.2f}{parent_mb:>7.0f}{worker_mb:>10.0f}", flush=True)
            for name, call in create_python_calls().items():
                if is_selected(name):
                    print(f"{name:<52}{min(timeit.repeat(call, 'gc.enable()', repeat=5, number=1)):>9.4f}")


if __name__ == "__main__":
    main()
