"""Runs a suite: executes the missing runs, evaluates the results, traces failures and writes the output."""

import json
import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import polars as pl

from simbridge.core.errors import InputError
from simbridge.core.executors import InlineWorkerPool, WorkerPool, open_worker_pool
from simbridge.core.formatting import format_count
from simbridge.monitor.model_set import ModelSet
from simbridge.recording.run_summary import SUMMARY_KEYS
from simbridge.regression import parameters
from simbridge.regression.baseline import METRIC_VERSIONS, Baseline, load_baseline
from simbridge.regression.case_config import CaseConfig, Endpoints, create_case_configs
from simbridge.regression.cases import Suite
from simbridge.regression.check_result import RunId
from simbridge.regression.checks import SuiteEvaluation, evaluate_suite
from simbridge.regression.file_bundle import compute_code_digest
from simbridge.regression.junit import format_junit_xml
from simbridge.regression.scheduler import Job, JobFailure, SeedBatch, create_jobs, dispatch_jobs
from simbridge.regression.suite_directory import SuiteDirectory, SuitePlan, SuiteResults, create_part
from simbridge.regression.suite_manifest import SuiteManifest, add_status_column, create_manifest
from simbridge.regression.worker import execute_job
from simbridge.scenario.schema import RoadConfig, Scenario
from simbridge.simulation.batch import Batch
from simbridge.simulation.config import SimulationConfig

MAX_FAILURE_TRACES = 50
# A suite within both limits takes about as long as a worker's start-up, so it runs in this process.
_MAX_INLINE_CASES = 50
_MAX_INLINE_SIMULATED_S = 10 * 3600

type ProgressCallback = Callable[[int, int], None]  # Receives the completed and the total number of runs.

_logger = logging.getLogger("simbridge")


@dataclass(frozen=True, kw_only=True)
class SuiteOptions:
    """Options for executing and evaluating a suite.

    Attributes:
        endpoints: External services that every run connects to.
        worker_count: Number of local worker processes. None selects one per core, or none for a short suite.
        in_process: Whether to use no workers, however long the suite is.
        scheduler_address: Address of a Dask scheduler to use instead of local processes.
        baseline_directory: Output directory of an earlier suite to compare with.
        require_identical: Whether any difference from the baseline fails the suite.
        traces: The runs whose run directories are kept.
        resume: Whether to continue the suite that is already in the output directory.
        write_report: Whether the suite and its traces get a report.html.
    """

    endpoints: Endpoints = field(default_factory=Endpoints)
    worker_count: int | None = None
    in_process: bool = False
    scheduler_address: str | None = None
    baseline_directory: Path | None = None
    require_identical: bool = False
    traces: Literal["none", "failures", "all"] = "failures"
    resume: bool = False
    write_report: bool = True

    def __post_init__(self) -> None:
        if self.endpoints.carla and (self.scheduler_address or (self.worker_count or 1) > 1):
            raise InputError(
                t"{parameters.CARLA} requires one local worker: a server simulates one run at a time"
            )
        if self.worker_count and self.scheduler_address:
            raise InputError(
                t"{parameters.WORKER_COUNT} would have no effect with {parameters.SCHEDULER_ADDRESS}: "
                t"a cluster has its own workers"
            )
        if self.require_identical and not self.baseline_directory:
            raise InputError(t"{parameters.REQUIRE_IDENTICAL} requires {parameters.BASELINE_DIRECTORY}")


def run_suite(
    suite: Suite, output_directory: Path, options: SuiteOptions, progress_callback: ProgressCallback
) -> SuiteManifest:
    """Run `suite` with `options`, and write its results to `output_directory`.

    `progress_callback` is called before the first job and after each job.

    Returns:
        The content of suite.json.

    Raises:
        InputError: A case, the baseline or the output directory is invalid. No run has started.
        BackendError: A simulator, monitor, cluster or disk failed. Completed runs are saved.
    """
    case_configs = create_case_configs(suite, options.endpoints, options.write_report)
    plan = _create_plan(suite, case_configs, options.endpoints)
    baseline = None
    if options.baseline_directory:
        baseline = load_baseline(options.baseline_directory, plan["durations_s"])
    directory = SuiteDirectory(output_directory)
    worker_count = 1 if options.endpoints.carla else options.worker_count
    with open_worker_pool(worker_count, options.scheduler_address) as workers:
        pool = InlineWorkerPool() if options.in_process else workers
        directory.initialize_plan(plan, options.resume)
        if not options.scheduler_address:
            _compile_kernel()  # Once, instead of in every worker.
        executor = _SuiteExecutor(suite, case_configs, options, directory, pool)
        executor.execute_missing_runs(progress_callback)
        results = directory.load_results()
        evaluation = executor.evaluate_and_trace(results, baseline)
    manifest = create_manifest(
        suite, case_configs, directory, results, evaluation, options.baseline_directory
    )
    directory.write_summary(add_status_column(results.runs, evaluation.list_failed_runs()))
    wall_s_by_case = dict(results.runs.group_by("case").agg(pl.col("wall_s").sum()).iter_rows())
    directory.write_text("junit.xml", format_junit_xml(manifest, wall_s_by_case))
    directory.write_text("suite.json", json.dumps(manifest, indent=1, default=str) + "\n")
    (output_directory / "report.html").unlink(missing_ok=True)  # A resumed suite's report is stale.
    if options.write_report:
        from simbridge.reports.suite_report import write_suite_report

        write_suite_report(output_directory)
    return manifest


def _compile_kernel() -> None:
    """Compile and cache the simulation kernel, by simulating one second without models."""
    scenario = Scenario(duration_s=1, road=RoadConfig(shape="straight", length_m=500))
    Batch(scenario, [0], SimulationConfig(model_set=ModelSet())).run_headless()


def _create_plan(suite: Suite, case_configs: Mapping[str, CaseConfig], endpoints: Endpoints) -> SuitePlan:
    return {
        "cases": {
            case.name: case_configs[case.name].compute_fingerprint(case.table.seeds) for case in suite.cases
        },
        "durations_s": {name: config.scenario.duration_s for name, config in case_configs.items()},
        "code of simbridge": compute_code_digest(),
        "back end": endpoints.backend_name,
        "monitor": "outside" if endpoints.monitor_address else "own",
        "metric_versions": METRIC_VERSIONS,
    }


@dataclass(frozen=True)
class _SuiteExecutor:
    """Executes a suite's runs in `pool`, and saves their results and traces in `directory`."""

    suite: Suite
    case_configs: Mapping[str, CaseConfig]
    options: SuiteOptions
    directory: SuiteDirectory
    pool: WorkerPool

    def execute_missing_runs(self, progress_callback: ProgressCallback) -> None:
        """Execute and save each run that has no saved result, reporting to `progress_callback`."""
        saved_runs = self.directory.find_saved_runs()
        pending_cases = []
        for case in self.suite.cases:
            name = case.name
            if seeds := tuple(seed for seed in sorted(case.table.seeds) if (name, seed) not in saved_runs):
                pending_cases.append(SeedBatch(name, self.case_configs[name], seeds))
        # CARLA is not deterministic, so a run on it cannot be repeated later to obtain its trace.
        is_traced = self.options.traces == "all" or (
            self.options.traces == "failures" and self.options.endpoints.carla is not None
        )
        pool = InlineWorkerPool() if self._should_run_inline(pending_cases, is_traced) else self.pool
        jobs = create_jobs(pending_cases, pool.count_workers(), is_traced)
        completed_count = len(saved_runs)
        total_count = sum(len(case.table.seeds) for case in self.suite.cases)
        if saved_runs:
            _logger.info(f"Resuming with {completed_count:,} of {format_count(total_count, 'run')} complete.")
        progress_callback(completed_count, total_count)
        null_summary = dict.fromkeys(SUMMARY_KEYS)
        for job, result in dispatch_jobs(execute_job, jobs, pool):
            if isinstance(result, JobFailure):
                row = null_summary | job.runs[0]._asdict() | {"error": result.message, "ended_by": "error"}
                self.directory.write_part(create_part([row], [[]]))
            else:
                if job.is_traced:
                    self.directory.write_trace(job.runs[0], result.trace_files)
                self.directory.write_part(result.part)
            completed_count += len(job.runs)
            progress_callback(completed_count, total_count)

    def evaluate_and_trace(self, results: SuiteResults, baseline: Baseline | None) -> SuiteEvaluation:
        """Evaluate `results`, and save the traces that `baseline` has and that the options request."""
        evaluation = evaluate_suite(self.suite, results, baseline.results if baseline else None)
        if baseline:
            self._record_traces(baseline.list_traced_runs(results))
            evaluation.changes = baseline.find_changes(self.directory, results)
            evaluation.checks += baseline.check_behaviour(
                results, evaluation.changes, self.options.require_identical
            )
        if self.options.traces == "all":
            self._record_traces(results.list_completed_runs())
        elif self.options.traces == "failures":
            completed_runs = set(results.list_completed_runs())
            failed_runs = [run for run in evaluation.list_failed_runs() if run in completed_runs]
            self._record_traces(failed_runs[:MAX_FAILURE_TRACES])
        return evaluation

    def _should_run_inline(self, cases: list[SeedBatch], is_traced: bool) -> bool:
        options = self.options
        if is_traced or options.endpoints.is_remote or options.worker_count or options.scheduler_address:
            return False
        simulated_s = sum(case.simulated_s for case in cases)
        return len(cases) <= _MAX_INLINE_CASES and simulated_s <= _MAX_INLINE_SIMULATED_S

    def _record_traces(self, runs: Iterable[RunId]) -> None:
        """Repeat those of `runs` that have no trace, with recording on. A seed determines its run."""
        jobs = [
            Job((SeedBatch(run.case, self.case_configs[run.case], (run.seed,)),), is_traced=True)
            for run in runs
            if not self.directory.has_trace(run)
        ]
        if jobs:
            _logger.info(f"Tracing {format_count(len(jobs), 'run')}.")
        for job, result in dispatch_jobs(execute_job, jobs, self.pool):
            (run,) = job.runs
            if isinstance(result, JobFailure):
                _logger.warning(f"Cannot trace {run.case}, seed {run.seed}: {result.message}")
            else:
                self.directory.write_trace(run, result.trace_files)
