"""Batch runs for the driver tests. benchmarks/drivers.py compares the population with real drivers."""

import polars as pl

from simbridge.monitor.model_set import ModelSet
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.batch import Batch
from simbridge.simulation.config import SimulationConfig

SEEDS = range(500, 532)


def simulate_population(scenario, overrides, *, muted=True):
    """Return one summary row for each of SEEDS."""
    batch = Batch(
        load_scenario(scenario, overrides), SEEDS, SimulationConfig(muted=muted, model_set=ModelSet())
    )
    batch.run_headless()
    return pl.DataFrame([result.summary for result in batch.get_results()], infer_schema_length=None)
