"""Partitions a suite's runs into jobs, and dispatches the jobs to a worker pool.

A job is large enough to amortize its overhead, and small enough for load balancing. A failed job is
bisected until the failing runs are isolated.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from dataclasses import dataclass, replace

from simbridge.core.errors import BackendError, SimbridgeError
from simbridge.core.executors import WorkerPool
from simbridge.regression.case_config import CaseConfig
from simbridge.regression.check_result import RunId

_MAX_BATCH_SIZE = 128  # A larger batch is hardly faster, and loses more runs if it is killed.
_MIN_BATCH_SIZE_LIMIT = 16  # _MAX_BATCH_SIMULATED_S never limits a batch to fewer runs than this.
_MAX_BATCH_SIMULATED_S = 128 * 3600.0  # Makes long runs report progress and save results regularly.
_MAX_PACKED_JOB_SIMULATED_S = 3600.0  # Sending and saving a job costs a few simulated minutes.
_MAX_REMOTE_MONITOR_BATCH_SIZE = 32  # A remote monitor holds every run of every worker's batch at once.
_MAX_WORKER_LOSS_RETRIES = 1
_POOL_SIZE_POLL_INTERVAL_S = 2.0  # Workers can join a cluster at any time.


@dataclass(frozen=True)
class SeedBatch:
    """The `seeds` of the case named `case` that run in lockstep in one simulation batch."""

    case: str
    config: CaseConfig
    seeds: tuple[int, ...]

    @property
    def simulated_s(self) -> float:
        """The total duration of the runs."""
        return len(self.seeds) * self.config.scenario.duration_s


@dataclass(frozen=True)
class Job:
    """The unit of work that is sent to a worker.

    Attributes:
        batches: The batches to run, in order.
        is_traced: Whether the worker returns a run directory. Only a job of one run can be traced.
        worker_loss_count: Number of times that a worker died while it ran this job.
    """

    batches: tuple[SeedBatch, ...]
    is_traced: bool = False
    worker_loss_count: int = 0

    @property
    def runs(self) -> list[RunId]:
        """The runs of all batches, in order."""
        return [RunId(batch.case, seed) for batch in self.batches for seed in batch.seeds]

    def split_in_half(self) -> list[Job]:
        """Split a job of at least two runs into two jobs, between batches if it has several."""
        if len(self.batches) > 1:
            return [replace(self, batches=half) for half in _split_evenly(self.batches, 2)]
        (batch,) = self.batches
        return [
            replace(self, batches=(replace(batch, seeds=half),)) for half in _split_evenly(batch.seeds, 2)
        ]


@dataclass(frozen=True)
class JobFailure:
    """The error that ended a job of one run."""

    message: str


def create_jobs(cases: Sequence[SeedBatch], worker_count: int, is_traced: bool) -> list[Job]:
    """Partition runs into jobs.

    Args:
        cases: For each case, all of the seeds that are still to run.
        worker_count: Number of workers to balance the load over.
        is_traced: Whether every run is traced, which requires a job per run.
    """
    simulated_s_per_worker = sum(case.simulated_s for case in cases) / worker_count
    batches = []
    for case in cases:
        endpoints = case.config.endpoints
        if is_traced or endpoints.carla:
            min_batch_count = len(case.seeds)
        else:
            min_batch_count = math.ceil(case.simulated_s / simulated_s_per_worker - 1e-9)
        if endpoints.monitor_address:
            min_batch_count = max(
                min_batch_count, math.ceil(len(case.seeds) / _MAX_REMOTE_MONITOR_BATCH_SIZE)
            )
        partitions = partition_seeds(case.seeds, case.config.scenario.duration_s, min_batch_count)
        batches += [replace(case, seeds=seeds) for seeds in partitions]
    if is_traced or any(case.config.endpoints.is_remote for case in cases):
        return [Job((batch,), is_traced) for batch in batches]
    return list(pack_batches(batches, simulated_s_per_worker))


def partition_seeds(seeds: Sequence[int], duration_s: float, min_batch_count: int) -> list[tuple[int, ...]]:
    """Split `seeds`, whose runs last `duration_s` each, into batches that differ in size by at most one.

    The number of batches is a multiple of `min_batch_count`, if there are enough seeds.
    """
    max_size = min(max(int(_MAX_BATCH_SIMULATED_S / duration_s), _MIN_BATCH_SIZE_LIMIT), _MAX_BATCH_SIZE)
    batch_count = min_batch_count * math.ceil(len(seeds) / max_size / min_batch_count)
    return _split_evenly(seeds, min(batch_count, len(seeds)))


def pack_batches(batches: Iterable[SeedBatch], max_simulated_s: float) -> Iterator[Job]:
    """Pack consecutive short `batches`, such as those of a sweep, into jobs of up to `max_simulated_s`."""
    max_simulated_s = min(max_simulated_s, _MAX_PACKED_JOB_SIMULATED_S)
    job_batches: list[SeedBatch] = []
    run_count, simulated_s = 0, 0.0
    for batch in batches:
        is_full = (
            run_count + len(batch.seeds) > _MAX_BATCH_SIZE
            or simulated_s + batch.simulated_s > max_simulated_s
        )
        if job_batches and is_full:
            yield Job(tuple(job_batches))
            job_batches, run_count, simulated_s = [], 0, 0.0
        job_batches.append(batch)
        run_count += len(batch.seeds)
        simulated_s += batch.simulated_s
    if job_batches:
        yield Job(tuple(job_batches))


def dispatch_jobs[Result](
    execute_job: Callable[[Job], Result], jobs: Iterable[Job], pool: WorkerPool
) -> Iterator[tuple[Job, Result | JobFailure]]:
    """Call `execute_job` on each of `jobs` in `pool`, retrying a job whose worker died.

    Yields:
        In order of completion, each job with its result, or a job of one run with its failure.

    Raises:
        BackendError: The scheduler, simulator, disk or a worker's installation failed.
    """
    pending = deque(jobs)
    running: dict[Future[Result], Job] = {}
    while pending or running:
        for _ in range(min(pool.count_workers() - len(running), len(pending))):
            job = pending.popleft()
            running[pool.submit_task(execute_job, job)] = job
        for future in wait(running, _POOL_SIZE_POLL_INTERVAL_S, FIRST_COMPLETED).done:
            job = running.pop(future)
            result: Result | JobFailure
            try:
                result = future.result()
            except CancelledError as error:
                raise BackendError("the scheduler cancelled a job") from error
            except BackendError:
                raise  # A failed simulator or disk is not specific to this job.
            except ImportError as error:
                raise BackendError(f"a worker cannot import a required package: {error}") from error
            except pool.worker_lost_error:
                if job.worker_loss_count < _MAX_WORKER_LOSS_RETRIES:
                    pending.appendleft(replace(job, worker_loss_count=job.worker_loss_count + 1))
                    continue
                result = JobFailure("the worker process died on every attempt at this run")
            except SimbridgeError as error:
                result = JobFailure(error.command_line_message)  # It is shown with the run's command.
            except Exception as error:
                result = JobFailure(repr(error))
            if isinstance(result, JobFailure) and len(job.runs) > 1:
                pending.extendleft(reversed(job.split_in_half()))
            else:
                yield job, result


def _split_evenly[Item](items: Sequence[Item], count: int) -> list[tuple[Item, ...]]:
    return [
        tuple(items[index * len(items) // count : (index + 1) * len(items) // count])
        for index in range(count)
    ]
