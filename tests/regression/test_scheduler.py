import importlib
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simbridge.core.errors import BackendError
from simbridge.core.executors import open_worker_pool
from simbridge.regression.scheduler import (
    Job,
    JobFailure,
    SeedBatch,
    dispatch_jobs,
    pack_batches,
    partition_seeds,
)

# Written to a file, so that worker processes can import it.
TASK_MODULE_SOURCE = """
import os
from simbridge.core.errors import BackendError

def square_seeds(job):
    seeds = [run.seed for run in job.runs]
    if 3 in seeds:
        raise ValueError("three")
    if 6 in seeds:
        os._exit(9)
    if 99 in seeds:
        raise BackendError("no server")
    return [seed**2 for seed in seeds]
"""


@pytest.fixture
def square_seeds(tmp_path, monkeypatch):
    (tmp_path / "faulty_task.py").write_text(TASK_MODULE_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    return importlib.import_module("faulty_task").square_seeds


@given(st.integers(1, 3000), st.floats(1, 86_400), st.integers(1, 40))
def test_partition_is_complete_and_balanced(seed_count, duration_s, min_batch_count):
    batches = partition_seeds(range(seed_count), duration_s, min_batch_count)
    sizes = list(map(len, batches))
    assert [seed for batch in batches for seed in batch] == list(range(seed_count))
    assert max(sizes) <= min(min(sizes) + 1, 128)
    assert len(batches) >= min(min_batch_count, seed_count)


@given(st.lists(st.tuples(st.integers(1, 128), st.integers(1, 600)), max_size=200), st.floats(1, 1e5))
def test_packing_preserves_order_and_respects_limits(batch_sizes, max_simulated_s):
    batches = [
        SeedBatch(
            f"case {index}",
            SimpleNamespace(scenario=SimpleNamespace(duration_s=duration_s)),
            range(run_count),
        )
        for index, (run_count, duration_s) in enumerate(batch_sizes)
    ]
    jobs = list(pack_batches(batches, max_simulated_s))
    assert [batch for job in jobs for batch in job.batches] == batches
    for job in jobs:
        simulated_s = sum(len(batch.seeds) * batch.config.scenario.duration_s for batch in job.batches)
        assert len(job.runs) <= 128
        assert len(job.batches) == 1 or simulated_s <= min(max_simulated_s, 3600)


def test_exception_or_worker_death_fails_only_its_own_run(square_seeds):
    jobs = [
        Job((SeedBatch("a", None, (0, 1, 2, 3)),)),
        Job((SeedBatch("a", None, (4,)), SeedBatch("b", None, (5, 6)), SeedBatch("c", None, (7,)))),
    ]
    result_by_seed = {}
    with open_worker_pool(2, None) as pool:
        for job, result in dispatch_jobs(square_seeds, jobs, pool):
            results = [result] if isinstance(result, JobFailure) else result
            result_by_seed.update(zip([run.seed for run in job.runs], results, strict=True))
    assert result_by_seed.pop(3) == JobFailure("ValueError('three')")
    assert "died" in result_by_seed.pop(6).message
    assert result_by_seed == {seed: seed**2 for seed in (0, 1, 2, 4, 5, 7)}


def test_backend_error_aborts_dispatch(square_seeds):
    with pytest.raises(BackendError, match="no server"), open_worker_pool(1, None) as pool:
        list(dispatch_jobs(square_seeds, [Job((SeedBatch("a", None, (98, 99)),))], pool))
