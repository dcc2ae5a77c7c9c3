"""The collision and lane warnings on poor sensors and on real lead vehicles.

    python benchmarks/road_alerts.py [--seed N] [--runs N] [PART ...]

The parts are sensors, rested, approaches, departures, stops and crashes. The last two read public data from
the directory that SIMBRIDGE_DATA names. docs/alerts.md has the figures.
"""

import argparse
import os
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

import simbridge
from simbridge.core.signals import TICKS_PER_S
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.batch import Batch
from simbridge.simulation.config import SimulationConfig
from simbridge.training.model_card import format_markdown_table

DATA_DIRECTORY = Path(os.environ.get("SIMBRIDGE_DATA", "../shared/data"))
CAMERA_FAULTS = [fault.model_dump(exclude_defaults=True) for fault in load_scenario("real-sensors").fault]
FAULTS_BY_SENSORS = {"clean": [], "camera": CAMERA_FAULTS}
# This traffic puts a leader in the camera's range for about as much of the time as in the real drives.
RESTED_DRIVE = {"driver.kss": 3, "traffic.vehicles": 12, "traffic.spacing_m": 130, "duration_s": 1800}
RANGE_BANDS_M = ((0, 20), (20, 40), (40, 60), (60, np.inf))
MIN_DEPARTURE_INTERVAL_S = 4  # Line crossings that are closer together are one departure.


def print_table(header, rows):
    print(format_markdown_table(header, rows), flush=True)


def format_values(values, specification):
    return ", ".join(format(value, specification) for value in values)


def run_batch(scenario_name, overrides, seeds, *, muted):
    batch = Batch(load_scenario(scenario_name, overrides), seeds, SimulationConfig(muted=muted))
    batch.run_headless()
    return batch.get_results()


def get_event_times_s(result, kind):
    return np.array([event.time_s for event in result.events if event.kind == kind])


def compute_warning_lead_s(result):
    """Return the time from the last warning before the first collision to that collision, or 0 if none."""
    collision_s = get_event_times_s(result, "collision")[0]
    warnings_s = get_event_times_s(result, "forward_collision")
    return collision_s - max(warnings_s[warnings_s < collision_s], default=collision_s)


def measure_sensors(seeds):
    """Compare the camera models at 10 Hz with UAH-DriveSet. Noise is the residual of a 1 s running median."""
    tables = [
        simbridge.run("real-sensors", seed=seed, warnings="muted", overrides=RESTED_DRIVE).signals[::3]
        for seed in seeds[:16]
    ]
    table, hours = pl.concat(tables), sum(map(len, tables)) / 36_000
    gaps = table["gap_front_m"].replace(np.inf, None)
    gap_m, step_m = gaps.to_numpy(), gaps.diff().abs().to_numpy()
    residual_m = (gaps - gaps.rolling_median(11, center=True, min_samples=3)).to_numpy()
    has_leader = np.isfinite(gap_m)
    bands = [(gap_m >= low) & (gap_m < high) & np.isfinite(step_m) for low, high in RANGE_BANDS_M]
    offset_m = table["lateral_offset_m"].abs().drop_nulls().to_numpy()
    offset_step_m = table["lateral_offset_m"].diff().abs().drop_nulls().to_numpy()
    trip_means_m = [each["lateral_offset_m"].mean() for each in tables]
    rows = [
        ("Leader present", "42%", f"{has_leader.mean():.0%}"),
        ("Acquisitions an hour", "190", f"{np.sum(has_leader[1:] & ~has_leader[:-1]) / hours:.0f}"),
        (
            "Range noise SD by band, m",
            "1.1, 0.7, 1.4, 2.1",
            format_values([np.nanstd(residual_m[band]) for band in bands], ".1f"),
        ),
        (
            "Range steps over 2 m by band, %",
            "0.6, 1.8, 4.3, 12",
            format_values([100 * np.mean(step_m[band] > 2) for band in bands], ".1f"),
        ),
        ("Range steps over 5 m an hour", "125", f"{np.sum(step_m > 5) / hours:.0f}"),
        (
            "Offset step at 50, 90, 99 %, m",
            "0.011, 0.051, 0.13",
            format_values(np.percentile(offset_step_m, [50, 90, 99]), ".3f"),
        ),
        (
            "Offset steps of 0.3-1.5 m an hour",
            "29",
            f"{np.sum((offset_step_m > 0.3) & (offset_step_m < 1.5)) / hours:.0f}",
        ),
        (
            "Absolute offset at 50, 90, 95 %, m",
            "0.21, 0.48, 0.58",
            format_values(np.percentile(offset_m, [50, 90, 95]), ".2f"),
        ),
        ("Trip mean offset, m", "-0.23, 0.25", format_values([min(trip_means_m), max(trip_means_m)], ".2f")),
    ]
    print_table(("Statistic", "Real", "Model"), rows)


def measure_rested(seeds):
    """Count alerts an hour. A lane warning within 5 s before a true lane change is counted separately."""
    rows = []
    for sensors, muted in (("clean", False), ("camera", True), ("camera", False)):
        overrides = RESTED_DRIVE | {"fault": FAULTS_BY_SENSORS[sensors]}
        counts, hours = Counter(), 0.0
        for result in run_batch("real-sensors", overrides, seeds, muted=muted):
            hours += result.summary["duration_s"] / 3600
            counts.update(event.kind for event in result.events)
            delays_s = (
                get_event_times_s(result, "lane_change") - np.c_[get_event_times_s(result, "lane_departure")]
            )
            counts["at_lane_change"] += np.any((delays_s > -2) & (delays_s < 5), axis=1).sum()
        counts["lane_departure"] -= counts["at_lane_change"]
        kinds = (
            "forward_collision",
            "emergency_braking",
            "lane_departure",
            "at_lane_change",
            "unsignalled_lane_change",
        )
        label = f"{sensors}, {'muted' if muted else 'live'}, {hours:.0f} h"
        rows.append((label, *(f"{counts[kind] / hours:.2f}" for kind in kinds), str(counts["collision"])))
    header = (
        "Rested, per hour",
        "Collision warnings",
        "Brakings",
        "Lane warnings",
        "At lane changes",
        "Marked",
    )
    print_table((*header, "Collisions in all"), rows)


def measure_approaches(seeds):
    """Measure the true time to collision at the warning, and the collisions of a driver who never reacts."""
    rows = []
    for name, required_s in (("fcw-stopped-lead", 2.1), ("fcw-slower-lead", 2.0), ("fcw-braking-lead", 2.4)):
        for sensors, faults in FAULTS_BY_SENSORS.items():
            overrides = {"fault": faults, "driver.alerting_strength": 0, "on_collision": "end"}
            many_seeds = range(seeds[0], seeds[0] + 8 * len(seeds))
            leads_s = np.array(
                [compute_warning_lead_s(each) for each in run_batch(name, overrides, many_seeds, muted=True)]
            )
            collisions = [
                each.summary["collisions"] for each in run_batch(name, overrides, many_seeds, muted=False)
            ]
            timing = format_values(np.percentile(leads_s, [10, 50]), ".2f")
            rows.append(
                (name, sensors, timing, f"{np.mean(leads_s >= required_s):.1%}", f"{np.mean(collisions):.1%}")
            )
    print_table(("Test", "Sensors", "Warning at 10, 50 %, s", "In time", "Collisions with braking"), rows)


def iter_departure_outcomes(run):
    """Yield for each true lane exit of `run` whether the warning is up 1 s later. It lasts at least 2 s."""
    monitor = simbridge.Monitor(context=run.info["context"])
    exits_s = run.events.filter(kind="lane_exit")["time_s"].to_numpy()
    for exit_s in exits_s[np.diff(exits_s, prepend=-np.inf) > MIN_DEPARTURE_INTERVAL_S]:
        monitor.feed_ticks(run.signals[monitor.tick : round((exit_s + 1) * TICKS_PER_S)])
        yield "lane_departure" in monitor.active


def measure_departures(seeds):
    """Measure the fraction of drowsy drivers' true lane exits that are warned of, with warnings muted."""
    rows = []
    for sensors, faults in FAULTS_BY_SENSORS.items():
        for kss in (8, 9):
            overrides, is_warned = {"fault": faults, "driver.kss": kss, "duration_s": 900}, []
            for seed in seeds:
                run = simbridge.run("real-sensors", seed=seed, warnings="muted", overrides=overrides)
                is_warned += iter_departure_outcomes(run)
            rows.append((sensors, str(kss), str(len(is_warned)), f"{np.mean(is_warned):.1%}"))
    print_table(("Sensors", "KSS", "Departures", "Warned"), rows)


def measure_stops(_seeds):
    """Replay four real followers from OpenACC (European Commission JRC)."""
    rows = []
    for path in sorted(DATA_DIRECTORY.glob("logs/openacc-follower-*.csv")):
        run = simbridge.replay(path)
        times_s = run.events.filter(kind="forward_collision")["time_s"]
        rows.append(
            (
                path.stem,
                format_values(times_s, ".1f") or "none",
                str(run.summary["emergency_braking_interventions"]),
            )
        )
    print_table(("Log", "Collision warnings at, s", "Brakings"), rows)


def create_lead_speeds_mps(profile, time_s, end_s):
    """Return the speeds of a QUADRIS profile that ends at `end_s`. They are constant before and after it."""
    before_s = end_s - profile["tau_s"] - time_s
    change_mps = profile["a_1"] * np.clip(before_s, 0, profile["tau_1"])
    change_mps += profile["a_2"] * np.clip(before_s - profile["tau_1"], 0, profile["tau_2"])
    return np.maximum(profile["v_c"] - change_mps, 0)


def measure_crashes(seeds):
    """Follow each lead vehicle of QUADRIS (Wu et al. 2024) without reacting, with clean sensors.

    The follower has the leader's initial speed and a headway of 1.5 s. Behind a leader under 30 km/h it
    approaches at 50 km/h, from a distance at which it would arrive as the profile ends.
    """
    time_s, end_s, leads_s = np.arange(0, 30, 0.1), 7.0, []
    profiles = pl.read_csv(DATA_DIRECTORY / "crashes/quadris-rear-end.csv", infer_schema_length=None)
    with tempfile.TemporaryDirectory() as directory:
        for index, profile in enumerate(profiles.iter_rows(named=True)):
            speeds_mps, path = create_lead_speeds_mps(profile, time_s, end_s), Path(directory, f"{index}.csv")
            pl.DataFrame({"time_s": time_s, "speed_mps": speeds_mps}).write_csv(path)
            ego_mps = speeds_mps[0] if speeds_mps[0] > 30 / 3.6 else 50 / 3.6
            gap_m = max(1.5 * ego_mps, (ego_mps - speeds_mps[0]) * end_s)
            overrides = {
                "duration_s": 25,
                "on_collision": "end",
                "driver.speed_kph": float(3.6 * ego_mps),
                "actor": [{"name": "lead", "ahead_m": float(gap_m), "trace": str(path)}],
            }
            (result,) = run_batch("fcw-stopped-lead", overrides, seeds[:1], muted=True)
            if result.summary["collisions"]:
                leads_s.append(compute_warning_lead_s(result))
    row = (str(len(profiles)), str(len(leads_s)), str(np.count_nonzero(leads_s)))
    timing = format_values(np.percentile(leads_s, [0, 10, 50, 90]), ".2f")
    print_table(("Profiles", "Collisions", "Warned first", "Warning at 0, 10, 50, 90 %, s"), [(*row, timing)])


PARTS = {
    "sensors": measure_sensors,
    "rested": measure_rested,
    "approaches": measure_approaches,
    "departures": measure_departures,
    "stops": measure_stops,
    "crashes": measure_crashes,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS)
    parser.add_argument("--seed", type=int, default=50_000, help="the first seed")
    parser.add_argument("--runs", type=int, default=128)
    arguments = parser.parse_args()
    for part in arguments.parts or PARTS:
        PARTS[part](range(arguments.seed, arguments.seed + arguments.runs))
