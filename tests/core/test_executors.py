import functools
import multiprocessing
import os
import time

import pytest

from simbridge.core.errors import BackendError, InputError, Parameter
from simbridge.core.executors import map_in_workers


def get_item_and_pid(marker_path, item):
    """Item 0 finishes last: it waits for the file that item 6 creates."""
    if item == 6:
        marker_path.touch()
    deadline_s = time.monotonic() + 60
    while item == 0 and not marker_path.exists():
        assert time.monotonic() < deadline_s, "item 6 did not run while item 0 was pending"
        time.sleep(0.01)
    return item, os.getpid()


def validate_positive(item):
    if item <= 0:
        raise InputError(t"{Parameter('count', item)} must be positive")
    return item


def test_results_keep_input_order_and_use_worker_count_processes(tmp_path):
    function = functools.partial(get_item_and_pid, tmp_path / "marker")
    items, pids = zip(*map_in_workers(function, range(7), 2, chunk_size=2), strict=True)
    assert items == tuple(range(7))
    assert len(set(pids) - {os.getpid()}) == 2


def test_single_worker_runs_in_this_process():
    assert list(map_in_workers(lambda _: os.getpid(), range(2), 1)) == [os.getpid()] * 2


def test_task_error_is_raised_in_order_with_both_message_forms():
    results = map_in_workers(validate_positive, [1, -1, -2], 2)
    assert next(results) == 1
    with pytest.raises(InputError, match=r"^count=-1 must be positive") as error_info:
        next(results)
    assert error_info.value.command_line_message == "--count -1 must be positive"


def test_worker_death_raises_backend_error():
    with pytest.raises(BackendError, match="a worker process died"):
        list(map_in_workers(os._exit, [1], 2))


def test_closing_generator_terminates_busy_workers():
    existing_children = set(multiprocessing.active_children())
    results = map_in_workers(time.sleep, [0, 600, 600], 2)
    next(results)
    results.close()
    assert set(multiprocessing.active_children()) <= existing_children
