"""A batch with background traffic and no models."""

from simbridge.monitor.model_set import ModelSet
from simbridge.scenario.loader import load_scenario
from simbridge.simulation.batch import Batch
from simbridge.simulation.config import SimulationConfig


def create_traffic_batch(seeds, overrides):
    scenario = load_scenario("two-lane-groups", {"driver.kss": 3, "duration_s": 600} | overrides)
    return Batch(scenario, seeds, SimulationConfig(model_set=ModelSet()))
