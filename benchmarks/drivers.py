"""Check the virtual drivers against the bands in docs/drivers.md, and plot docs/images/drivers.png.

    python benchmarks/drivers.py

The drivers were tuned on seeds below 10,000; this uses other seeds.
The exit status is 1 if any value is outside its band.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from simbridge.core.signals import PROPENSITIES, TICKS_PER_S
from simbridge.monitor.model_set import ModelSet
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.batch import Batch
from simbridge.simulation.config import SimulationConfig
from simbridge.simulation.session import SimulationSession

MAIN_SCENARIOS = ("monotone-highway", "two-lane-groups")
BANDS = {
    "sdlp_m": {3: (0.16, 0.25), 8: (0.29, 0.42), 9: (0.36, 0.55)},
    "closed_percent": {3: (0.7, 2.5), 8: (2.5, 8), 9: (6, 20)},
    "long_closures_per_min": {3: (0, 0.4), 8: (0.8, 3), 9: (2, 6)},
    "headway_s": {"conservative": (2.0, 3.0), "common": (1.3, 1.8), "radical": (0.6, 1.0)},
    "sd_accel_mps2": {"common": (0.2, 0.4), "radical": (0.4, 0.7)},
}
TITLES = {
    "sdlp_m": "SD of lateral position (m)",
    "closed_percent": "Eye under 20 % open (% of time)",
    "long_closures_per_min": "Closures over 0.5 s (per minute)",
    "lane_departures_per_h": "Lane departures (per hour)",
    "headway_s": "Headway when following (s)",
    "sd_accel_mps2": "SD of acceleration (m/s²)",
}


def compute_minute_metrics(scenario: str, overrides: dict[str, object], seed: int) -> pl.DataFrame:
    """Return the metrics of each minute of one muted run, computed from its recorded signals."""
    config = SimulationConfig(muted=True, model_set=ModelSet())
    with SimulationSession(
        load_scenario(scenario, {"duration_s": 900, **overrides}), seed, config
    ) as session:
        session.run_to_end()
    run = session.result
    is_half_closed = pl.col("eye_openness") < 0.5
    is_signalling = (pl.col("turn_signal") != 0).cast(pl.Int8)
    is_changing_lane = is_signalling.rolling_max(5 * TICKS_PER_S, min_samples=1) > 0
    headway_s = pl.col("gap_front_m") / pl.col("speed_mps")
    is_following = (headway_s < 4) & (pl.col("rel_speed_front_mps").abs() < 2)
    table = run.signals.with_columns(
        minute=pl.col("time_s") // 60,
        lateral_position_m=pl.when(~is_changing_lane).then(
            pl.col("lateral_offset_m") + pl.col("lane") * pl.col("lane_width_m")
        ),
        is_changing_lane=is_changing_lane,
        long_closure=is_half_closed
        & (pl.int_range(pl.len()).over(is_half_closed.rle_id()) == TICKS_PER_S // 2),
    )
    return table.group_by("minute").agg(
        seed=seed,
        sdlp_m=pl.when(~pl.col("is_changing_lane").any()).then(pl.col("lateral_position_m").std()),
        closed_percent=100 * (pl.col("eye_openness") < 0.2).mean(),
        long_closures_per_min=pl.col("long_closure").sum(),
        lane_departures_per_h=pl.lit(4.0 * run.summary["lane_departures"]),
        headway_s=headway_s.filter(is_following).median(),
        sd_accel_mps2=pl.col("accel_mps2").std(),
    )


def simulate_population(
    scenario: str, key: str, values: tuple[object, ...], seeds: range, **fixed: object
) -> pl.DataFrame:
    return pl.concat(
        compute_minute_metrics(scenario, {key: value, **fixed}, seed).with_columns(level=pl.lit(value))
        for value in values
        for seed in seeds
    )


def aggregate_by_driver(windows: pl.DataFrame, metric: str, level: object) -> pl.Series:
    """Aggregate each driver's windows: the mean for rates, as in their bands, and otherwise the median."""
    column = pl.col(metric)
    summary = column.mean() if "_per_" in metric else column.median()
    return windows.filter(level=level).group_by("seed").agg(summary)[metric].drop_nulls()


def compute_population_centre(windows: pl.DataFrame, metric: str, level: object) -> float:
    drivers = aggregate_by_driver(windows, metric, level)
    return float(np.mean(drivers.to_numpy()) if "_per_" in metric else np.median(drivers.to_numpy()))


def compute_auc(windows: pl.DataFrame, metric: str, lower: object, higher: object) -> float:
    pair = windows.filter(pl.col("level").is_in([lower, higher])).drop_nulls(metric)
    return roc_auc_score(pair["level"] == higher, pair[metric])


def iter_band_checks(
    by_kss: pl.DataFrame, by_propensity: pl.DataFrame
) -> Iterator[tuple[str, float, float, float]]:
    for metric, bands in BANDS.items():
        for level, band in bands.items():
            yield (
                f"{metric} at {level}",
                compute_population_centre(by_propensity if isinstance(level, str) else by_kss, metric, level),
                *band,
            )
    for metric in ("sdlp_m", "closed_percent"):
        yield f"AUC of one minute's {metric}, KSS 8 against 3", compute_auc(by_kss, metric, 3, 8), 0.75, 0.95
    for higher, lower in zip(PROPENSITIES[1:], PROPENSITIES, strict=False):
        yield (
            f"AUC of one minute's headway, {lower} against {higher}",
            compute_auc(by_propensity, "headway_s", higher, lower),
            0.5,
            0.95,
        )
    departures = {
        kss: compute_population_centre(by_kss, "lane_departures_per_h", kss) for kss in (3, 5, 7, 8, 9)
    }
    print("lane departures an hour by KSS:", {kss: round(rate, 1) for kss, rate in departures.items()})
    yield "lane departures, KSS 9 over KSS 7", departures[9] / departures[7], 4, np.inf


def iter_rested_checks(first_seed: int, hours: int) -> Iterator[tuple[str, float, float, float]]:
    """Yield the checks at KSS 3 with the default models: `hours` per propensity, half on each scenario."""
    rows = []
    for index, propensity in enumerate(PROPENSITIES):
        seeds = range(first_seed + index * hours, first_seed + index * hours + hours // 2)
        for name in MAIN_SCENARIOS:
            overrides = {"driver.kss": 3, "driver.propensity": propensity, "duration_s": 3600}
            batch = Batch(load_scenario(name, overrides), seeds, SimulationConfig(muted=True))
            batch.run_headless()
            rows += [{"propensity": propensity, **result.summary} for result in batch.get_results()]
    table = pl.DataFrame(rows, infer_schema_length=None)
    counts = ("collisions", "traffic_collisions", "lane_departure_alerts", "forward_collision_alerts")
    for row in (
        table.group_by("propensity", maintain_order=True).agg(pl.col(*counts).sum()).iter_rows(named=True)
    ):
        print(f"in {hours} h at KSS 3:", row)
    yield f"collisions in {len(rows)} h at KSS 3", table["collisions"].sum(), 0, 0
    yield "collisions within the traffic", table["traffic_collisions"].sum(), 0, 0
    alerts = table["lane_departure_alerts"] + table["forward_collision_alerts"]
    yield "lane and collision alerts an hour at KSS 3", alerts.sum() / len(rows), 0, 1


def plot_population(by_kss: pl.DataFrame, by_propensity: pl.DataFrame, path: Path) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(2, 3, figsize=(12, 6.4), layout="constrained")
    rng = np.random.default_rng(0)
    for axis, (metric, title) in zip(axes.flat, TITLES.items(), strict=True):
        is_propensity_metric = metric in ("headway_s", "sd_accel_mps2")
        windows = by_propensity if is_propensity_metric else by_kss
        levels = windows["level"].unique(maintain_order=True).to_list()
        for index, level in enumerate(levels):
            if band := BANDS.get(metric, {}).get(level):
                axis.bar(index, band[1] - band[0], 0.8, band[0], color="#cfe8d5")
            drivers = aggregate_by_driver(windows, metric, level)
            axis.plot(index + rng.uniform(-0.25, 0.25, len(drivers)), drivers, ".", ms=3, color="#4a6fa5")
            axis.hlines(
                compute_population_centre(windows, metric, level),
                index - 0.4,
                index + 0.4,
                color="black",
                zorder=3,
            )
        labels = [level.replace("-", "-\n") if is_propensity_metric else f"KSS {level}" for level in levels]
        axis.set_xticks(range(len(levels)), labels, fontsize=8)
        axis.set(title=title, ylim=(0, None))
        axis.spines[["top", "right"]].set_visible(False)
    figure.suptitle("Virtual drivers (dots), their centre (line) and the bands from real people (green)")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first-seed", type=int, default=7_000_000)
    parser.add_argument("--drivers", type=int, default=120)
    parser.add_argument("--hours", type=int, default=200, help="at KSS 3, for each propensity")
    parser.add_argument("--figure", type=Path, default=Path(__file__).parents[1] / "docs/images/drivers.png")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.drivers)
    by_kss = simulate_population("monotone-highway", "driver.kss", (3, 5, 7, 8, 9), seeds)
    by_propensity = simulate_population(
        "two-lane-groups", "driver.propensity", PROPENSITIES, seeds, **{"driver.kss": 3}
    )
    has_failure = False
    for name, value, low, high in (
        *iter_band_checks(by_kss, by_propensity),
        *iter_rested_checks(args.first_seed, args.hours),
    ):
        has_failure |= not low <= value <= high
        print(f"{'ok  ' if low <= value <= high else 'MISS'} {name}: {value:.3g} (band {low:g} to {high:g})")
    plot_population(by_kss, by_propensity, args.figure)
    sys.exit(has_failure)


if __name__ == "__main__":
    main()
