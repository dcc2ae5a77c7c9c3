"""Worker pools: this process, local processes or a Dask cluster, all returning standard futures."""

import contextlib
import functools
import itertools
import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Protocol

from simbridge.core.errors import BackendError, InputError, Parameter, import_extra
from simbridge.core.process import configure_process

_CONNECT_TIMEOUT_S = 10


class WorkerPool(Protocol):
    """Runs tasks. The caller keeps at most `count_workers()` tasks pending."""

    worker_lost_error: type[Exception]  # Raised by a future whose worker died.

    def count_workers(self) -> int:
        """Return how many tasks can run concurrently at this moment."""

    def submit_task[T, R](self, function: Callable[[T], R], argument: T) -> Future[R]:
        """Schedule `function(argument)`. Both must be picklable."""

    def close(self) -> None:
        """Cancel pending tasks and release the workers."""


@contextlib.contextmanager
def open_worker_pool(worker_count: int | None, scheduler_address: str | None) -> Iterator[WorkerPool]:
    """Open the Dask cluster at `scheduler_address`, or else `worker_count` processes (None: one per core)."""
    pool: WorkerPool
    if scheduler_address:
        pool = DaskWorkerPool(scheduler_address)
    else:
        pool = ProcessWorkerPool(worker_count or count_usable_cores())
    with contextlib.closing(pool):
        yield pool


def map_in_workers[T, R](
    function: Callable[[T], R], items: Iterable[T], worker_count: int, *, chunk_size: int = 1
) -> Generator[R]:
    """Yield `function(item)` for each of `items`, in order. Closing the generator stops the workers.

    Args:
        function: Picklable. An exception that it raises is re-raised here, in the order of `items`.
        items: Picklable.
        worker_count: The number of local processes. Below 2, `function` runs in this process.
        chunk_size: The number of items per task. `function` is pickled once for each task.

    Raises:
        BackendError: A worker process died.
    """
    if worker_count < 2:
        yield from map(function, items)
        return
    task = functools.partial(_map_chunk, function)
    chunks = itertools.batched(items, chunk_size, strict=False)
    futures: deque[Future[list[R]]] = deque()  # Submitted and not yet yielded.
    with contextlib.closing(ProcessWorkerPool(worker_count)) as pool:
        running: set[Future[list[R]]] = set()
        while True:
            running = {future for future in running if not future.done()}
            for chunk in itertools.islice(chunks, worker_count - len(running)):
                futures.append(pool.submit_task(task, chunk))
                running.add(futures[-1])
            if not futures:
                return
            if not futures[0].done():
                wait(running, return_when=FIRST_COMPLETED)
                continue
            try:
                results = futures.popleft().result()
            except pool.worker_lost_error as error:
                raise BackendError("a worker process died, possibly from lack of memory") from error
            yield from results


def _map_chunk[T, R](function: Callable[[T], R], chunk: Iterable[T]) -> list[R]:
    return [function(item) for item in chunk]


def count_usable_cores() -> int:
    """Return the number of logical CPUs in this process's affinity mask."""
    return os.process_cpu_count() or 1


class InlineWorkerPool:
    """Runs tasks synchronously, for work that is shorter than the start-up of a worker process."""

    worker_lost_error: type[Exception] = BrokenProcessPool

    def count_workers(self) -> int:
        return 1

    def submit_task[T, R](self, function: Callable[[T], R], argument: T) -> Future[R]:
        future: Future[R] = Future()
        try:
            future.set_result(function(argument))
        except Exception as error:
            future.set_exception(error)
        return future

    def close(self) -> None:
        """Do nothing: this pool has no workers to release."""


class ProcessWorkerPool:
    """Local worker processes, started on demand.

    Each process has its own executor, because a shared ProcessPoolExecutor fails all pending tasks when
    one of its processes dies.
    """

    worker_lost_error: type[Exception] = BrokenProcessPool

    def __init__(self, worker_count: int) -> None:
        self._worker_count = worker_count
        self._last_futures: dict[ProcessPoolExecutor, Future[Any]] = {}

    def count_workers(self) -> int:
        return self._worker_count

    def submit_task[T, R](self, function: Callable[[T], R], argument: T) -> Future[R]:
        idle_executors = [executor for executor, future in self._last_futures.items() if future.done()]
        for executor in idle_executors:
            try:
                self._last_futures[executor] = executor.submit(function, argument)
                return self._last_futures[executor]
            except BrokenProcessPool:
                del self._last_futures[executor]
        executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _initialize_worker)
        self._last_futures[executor] = executor.submit(function, argument)
        return self._last_futures[executor]

    def close(self) -> None:
        for executor, future in self._last_futures.items():
            if not future.done():
                for process in (executor._processes or {}).values():
                    process.terminate()
        for executor in self._last_futures:
            executor.shutdown(cancel_futures=True)


def _initialize_worker() -> None:
    """Leave SIGINT to the parent process, and exit when the parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    configure_process()
    # By default OpenBLAS starts a spinning thread per core in every worker.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.getLogger("simbridge").setLevel(logging.ERROR)  # The parent has already logged the warnings.
    threading.Thread(target=_terminate_with_parent, daemon=True).start()


def _terminate_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


class DaskWorkerPool:
    """The workers of a Dask cluster. Dask retries a dead worker's task a few times on other workers."""

    def __init__(self, address: str) -> None:
        distributed = import_extra("distributed", "cluster")
        self.worker_lost_error: type[Exception] = distributed.KilledWorker
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
        except ValueError as error:
            raise InputError(t"{Parameter('scheduler', address)}: {error}") from error
        except OSError as error:
            raise BackendError(
                f"no Dask scheduler answered at {address} within {_CONNECT_TIMEOUT_S} s"
            ) from error
        self._executor = self._client.get_executor(pure=False)
        if not self._client.nthreads():
            logging.getLogger("simbridge").info(f"Waiting for a worker to join {address}.")
            self._client.wait_for_workers(1)
        try:
            self._client.submit(count_usable_cores, pure=False).result()
        except Exception as error:
            self.close()
            raise BackendError(
                f"the cluster at {address} cannot run simbridge; install it on the scheduler and all workers"
            ) from error

    def count_workers(self) -> int:
        with _wrap_scheduler_errors():
            return max(sum(self._client.nthreads().values()), 1)

    def submit_task[T, R](self, function: Callable[[T], R], argument: T) -> Future[R]:
        with _wrap_scheduler_errors():
            return self._executor.submit(function, argument)

    def close(self) -> None:
        self._client.close()


@contextlib.contextmanager
def _wrap_scheduler_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Dask has no single exception type for a lost scheduler.
        raise BackendError(f"lost the Dask scheduler ({type(error).__name__})") from error
