"""Virtual drives as training and evaluation data. They are simulated in memory, with alerts muted."""

from dataclasses import dataclass

import numpy as np

from simbridge.monitor.context import Context
from simbridge.monitor.model_set import ModelSet
from simbridge.recording.labelled_run import LabelledRun
from simbridge.simulation.config import SimulationConfig
from simbridge.simulation.session import SimulationSession
from simbridge.training.datasets.scenario_sampling import SIGNALS_BY_LOG_PROFILE, sample_scenario

SENSOR_PROFILES = ("clean", "faults", *SIGNALS_BY_LOG_PROFILE)
_TRAINING_PROFILE_PROBABILITIES = (0.15, 0.45, 0.2, 0.08, 0.12)
DEFAULT_TRAINING_DRIVER_COUNT = 600
# Training and evaluation drives use disjoint seed ranges, far above the seeds of ordinary runs.
_FIRST_TRAINING_SEED, _FIRST_EVALUATION_SEED, _SEED_STRIDE = 1_000_000, 1_001_000_000, 10_000


@dataclass(frozen=True)
class VirtualDrive:
    """A `DriveSource` that simulates the scenario and the driver that `seed` draws."""

    seed: int
    sensor_profile: str
    has_baseline: bool = False

    @property
    def driver(self) -> str:
        return f"seed {self.seed}"

    @property
    def fingerprints(self) -> tuple[str, ...]:
        return (self.driver,)

    def load_run(self) -> LabelledRun:
        return self._simulate_run(is_baseline=False)

    def load_baseline_run(self) -> LabelledRun | None:
        return self._simulate_run(is_baseline=True) if self.has_baseline else None

    def _simulate_run(self, is_baseline: bool) -> LabelledRun:
        scenario = sample_scenario(self.seed, self.sensor_profile, is_baseline=is_baseline)
        config = SimulationConfig(muted=True, model_set=ModelSet())
        with SimulationSession(scenario, self.seed, config) as session:
            session.run_to_end()
        # A public log has no context: no vehicle width, lane width or sleep history.
        is_log = self.sensor_profile in SIGNALS_BY_LOG_PROFILE
        context = Context() if is_log else session.context
        return LabelledRun(session.result.signals, context)


def create_training_drives(count: int, seed: int) -> list[VirtualDrive]:
    """Return `count` drives for `seed`, with mixed sensor profiles. Two in five have a rested baseline."""
    first_seed = _FIRST_TRAINING_SEED + _SEED_STRIDE * seed
    return [
        VirtualDrive(drive_seed, _sample_sensor_profile(drive_seed), has_baseline=drive_seed % 5 < 2)
        for drive_seed in range(first_seed, first_seed + count)
    ]


def create_evaluation_drives(
    count: int, sensor_profile: str, seed: int = 0, has_baseline: bool = False
) -> list[VirtualDrive]:
    """Return drives whose drivers never occur in `create_training_drives`.

    Args:
        count: The number of drives, each with its own driver.
        sensor_profile: One of `SENSOR_PROFILES`.
        seed: Selects the set of drivers.
        has_baseline: Give every driver a rested baseline drive.
    """
    first_seed = _FIRST_EVALUATION_SEED + _SEED_STRIDE * seed
    return [VirtualDrive(first_seed + index, sensor_profile, has_baseline) for index in range(count)]


def _sample_sensor_profile(seed: int) -> str:
    return str(np.random.default_rng([seed, 0]).choice(SENSOR_PROFILES, p=_TRAINING_PROFILE_PROBABILITIES))
