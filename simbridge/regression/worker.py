"""Executes a job in a worker: headless batches of runs, or one run with its trace."""

import contextlib
import functools
import platform
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import llvmlite.binding
import polars as pl

from simbridge.core.errors import BackendError
from simbridge.core.events import Event
from simbridge.monitor.model_set import resolve_model_set
from simbridge.regression.case_config import CaseConfig
from simbridge.regression.file_bundle import FileContents, compute_code_digest, read_files
from simbridge.regression.scheduler import Job, SeedBatch
from simbridge.regression.suite_directory import create_part
from simbridge.scenario.loader import map_scenario_files
from simbridge.scenario.schema import Scenario
from simbridge.simulation.batch import Batch
from simbridge.simulation.config import OutputConfig, SimulationConfig
from simbridge.simulation.results import RunResult
from simbridge.simulation.session import SimulationSession

_TRACE_DIRECTORY_NAME = "trace"


class JobResult(NamedTuple):
    """A job's results table (see `create_part`), and the files of its trace, which are empty if untraced."""

    part: pl.DataFrame
    trace_files: FileContents


def execute_job(job: Job) -> JobResult:
    """Run every batch of `job` in a temporary directory.

    Raises:
        BackendError: This worker's simbridge installation differs from the client's.
    """
    rows: list[dict[str, object]] = []
    events_per_run: list[Sequence[Event]] = []
    with tempfile.TemporaryDirectory(prefix="simbridge-", ignore_cleanup_errors=True) as directory_name:
        directory = Path(directory_name)
        for seed_batch in job.batches:
            start_s = time.perf_counter()
            results = _run_seed_batch(seed_batch, directory, job.is_traced)
            summaries = [{"seed": result.seed, **result.summary} for result in results]
            metadata = {
                "case": seed_batch.case,
                "wall_s": (time.perf_counter() - start_s) / len(summaries),
                "wall_machine": describe_platform(seed_batch.config.endpoints.backend_name),
            }
            rows += [summary | metadata for summary in summaries]
            events_per_run += [result.events for result in results]
        trace_files = read_files(directory / _TRACE_DIRECTORY_NAME) if job.is_traced else {}
        return JobResult(create_part(rows, events_per_run), trace_files)


@functools.cache
def describe_platform(backend_name: str) -> str:
    """Describe what can change a result's last digits: `backend_name`, system, processor and libraries."""
    libraries = (f"{name} {sys.modules[name].__version__}" for name in ("numpy", "numba", "onnxruntime"))
    system = f"{sys.platform} {platform.machine()} {llvmlite.binding.get_host_cpu_name()}"
    system_version = "-".join(platform.libc_ver()).strip("-") or platform.release()
    return ", ".join([backend_name, system, system_version, *libraries])


def _run_seed_batch(seed_batch: SeedBatch, directory: Path, is_traced: bool) -> list[RunResult]:
    config = seed_batch.config
    if config.code_digest != compute_code_digest():
        raise BackendError(
            "a worker has different simbridge code or models; install the same version on every machine"
        )
    to_local_path = config.file_bundle.extract_files(directory)
    scenario = map_scenario_files(config.scenario, to_local_path)
    with contextlib.ExitStack() as stack:
        simulation_config = _create_simulation_config(config, scenario, to_local_path, stack)
        if is_traced or config.endpoints.carla:
            (seed,) = seed_batch.seeds
            return [_record_run(config, scenario, seed, simulation_config, directory / _TRACE_DIRECTORY_NAME)]
        batch = Batch(scenario, seed_batch.seeds, simulation_config)
        batch.run_headless()
        return batch.get_results()


def _create_simulation_config(
    config: CaseConfig, scenario: Scenario, to_local_path: Callable[[str], str], stack: contextlib.ExitStack
) -> SimulationConfig:
    """Load the case's models, or connect to its remote monitor until `stack` closes."""
    endpoints = config.endpoints
    simulation_config = SimulationConfig(muted=config.muted, plugins=config.plugins)
    if not endpoints.monitor_address:
        model_set = resolve_model_set(scenario.monitor, [to_local_path(model) for model in config.models])
        return replace(simulation_config, model_set=model_set)
    from simbridge.messaging.remote_monitor import RemoteMonitor

    key_directory = Path(to_local_path(endpoints.key_directory)) if endpoints.key_directory else None
    remote_monitor = RemoteMonitor(endpoints.monitor_address, key_directory=key_directory)
    return replace(simulation_config, remote_monitor=stack.enter_context(remote_monitor))


def _record_run(
    config: CaseConfig,
    scenario: Scenario,
    seed: int,
    simulation_config: SimulationConfig,
    output_directory: Path,
) -> RunResult:
    backend = None
    if config.endpoints.carla:
        from simbridge.carla.backend.carla_backend import CarlaBackend

        backend = CarlaBackend(config.endpoints.carla)
    output = OutputConfig(
        directory=output_directory,
        metadata={"outside_monitor": config.endpoints.monitor_address},
        recorded_scenario=config.scenario,  # With the user's own paths, not those of the temporary copies.
    )
    with SimulationSession(scenario, seed, simulation_config, output, backend) as session:
        session.run_to_end()
    if config.write_report:
        from simbridge.reports.run_report import write_run_report

        write_run_report(output_directory)
    return session.get_run_result()
