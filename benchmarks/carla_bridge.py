"""The CARLA bridge's cost per tick, and how its drives compare with the embedded backend's.

    python benchmarks/carla_bridge.py [--carla HOST:PORT] [--compare SEEDS]

The cost is the wall time of the backend's tick, less the client's wait for the server's frame and images. It
includes both processes, the pipe between them, the round trip of the command batch, and the image copies.
Without an address it uses the tests' fake server, whose physics and speed are not CARLA's.
"""

import argparse
import contextlib
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import simbridge
from simbridge.carla.backend.carla_backend import CarlaBackend
from simbridge.carla.config import CarlaConfig
from simbridge.cockpit.drive_display import create_camera_specs
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.session import SimulationSession
from tests.carla.fake_server.process import FakeServer

WARM_UP_TICKS = 30
# The vehicle count, whether the cockpit's four cameras are mounted, the tick count, and the target in ms.
CASES = [(1, False, 3000, None), (20, False, 3000, 1.0), (200, False, 3000, None), (20, True, 600, 4.0)]


class TimedBackend(CarlaBackend):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.costs_ms = []

    def advance_tick(self, state):
        start_s = time.perf_counter()
        output = super().advance_tick(state)
        self.costs_ms.append(1000 * (time.perf_counter() - start_s - self.server_wait_s))
        return output


def measure_costs_ms(address, vehicle_count, has_cameras, tick_count):
    """Return the bridge's cost in each of `tick_count` ticks."""
    spacing_m = max(700 / vehicle_count, 20)
    overrides = {"traffic.vehicles": vehicle_count, "traffic.spacing_m": spacing_m, "road.lanes": 4}
    backend = TimedBackend(CarlaConfig(address), create_camera_specs() if has_cameras else None)
    with SimulationSession(load_scenario("monotone-highway", overrides), 1, backend=backend) as session:
        for _ in range(WARM_UP_TICKS + tick_count):
            session.advance_tick()
    return backend.costs_ms[WARM_UP_TICKS:]


def print_costs(address):
    print("vehicles  cameras     mean   median      p99   target")
    for vehicle_count, has_cameras, tick_count, target_ms in CASES:
        costs_ms = measure_costs_ms(address, vehicle_count, has_cameras, tick_count)
        mean_ms, percentiles_ms = statistics.fmean(costs_ms), statistics.quantiles(costs_ms, n=100)
        verdict = f"{target_ms:>8.2f} {'met' if mean_ms <= target_ms else 'MISSED'}" if target_ms else ""
        print(
            f"{vehicle_count:>8} {'cockpit' if has_cameras else 'none':>8} {mean_ms:>8.2f} "
            f"{percentiles_ms[49]:>8.2f} {percentiles_ms[98]:>8.2f} {verdict}",
            flush=True,
        )


def print_comparison(address, scenario, seeds):
    ratios_by_metric = {"sdlp_m": [], "mean_headway_s": []}
    for seed in seeds:
        bridged = simbridge.run(scenario, seed=seed, backend="carla", carla=address).summary
        embedded = simbridge.run(scenario, seed=seed).summary
        for metric, ratios in ratios_by_metric.items():
            ratios.append(bridged[metric] / embedded[metric])
    for metric, ratios in ratios_by_metric.items():
        text = " ".join(f"{ratio:.2f}" for ratio in ratios)
        print(
            f"{scenario} {metric}, CARLA over embedded: {text} (mean {statistics.fmean(ratios):.2f})",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--carla", metavar="HOST:PORT")
    parser.add_argument("--compare", type=int, default=0, metavar="SEEDS", help="whole drives, from seed 101")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        address = options.carla or stack.enter_context(FakeServer()).address
        print(
            f"Against {'the server at ' + address if options.carla else 'the fake server'}, in ms per tick:"
        )
        print_costs(address)
        if options.compare:
            for scenario in ("monotone-highway", "two-lane-groups"):
                print_comparison(address, scenario, range(101, 101 + options.compare))


if __name__ == "__main__":
    main()
