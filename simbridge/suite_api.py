"""The public function `simbridge.run_suite`."""

import logging
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import polars as pl

from simbridge.api import merge_overrides
from simbridge.core.errors import InputError, Parameter
from simbridge.core.formatting import format_count
from simbridge.monitor.plugins.loader import PluginSource, load_plugins
from simbridge.recording.suite_results import read_suite_summary
from simbridge.regression import runner
from simbridge.regression.cases import Suite, SuiteOverrides, load_suite


def run_suite(
    suite: str | Path | Mapping[str, object],
    *,
    seeds: int | None = None,
    seed_offset: int = 0,
    model: str | Path | Sequence[str | Path] = (),
    plugins: Sequence[PluginSource] = (),
    overrides: Mapping[str, object] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    report: bool = True,
    progress: Callable[[int, int], None] | None = None,
) -> pl.DataFrame:
    """Run a suite headless, on the embedded backend.

    Args:
        suite: Name of a shipped suite, path of a suite file, or a dict with a file's keys.
        seeds: Number of seeds of every case. None uses the suite's.
        seed_offset: Added to every seed.
        model: Name or ONNX file of a model, or a list of them. Each replaces the model of its role.
        plugins: As for `run`.
        overrides: Scenario values and plug-in parameters by dotted key, for every case.
        workers: Number of worker processes. With None, the suite runs in this process.
        scheduler: Address of a Dask scheduler to use instead.
        out: Suite directory to write. With None, nothing is kept.
        report: Whether to write report.html into `out`.
        progress: Called with the completed and the total number of runs.

    Returns:
        One row per run: `case`, `seed`, a column for each swept key, `status`, `error` and the metrics.

    Raises:
        SimbridgeError: An argument is invalid, or a cluster or the disk failed. A failed run is only a row.
    """
    for keyword, value, minimum in (
        ("seeds", seeds, 1),
        ("seed_offset", seed_offset, 0),
        ("workers", workers, 1),
    ):
        if value is not None and not (isinstance(value, int) and value >= minimum):
            raise InputError(t"{Parameter(keyword)} must be an integer from {minimum}, got {value!r:.40}")
    suite_overrides = SuiteOverrides(
        seed_count=seeds,
        seed_offset=seed_offset,
        models=tuple(map(str, [model] if isinstance(model, str | Path) else model)),
        settings=merge_overrides(overrides, ()),
        plugins=load_plugins(plugins),
    )
    loaded_suite = load_suite(suite, suite_overrides)
    options = runner.SuiteOptions(
        worker_count=workers,
        in_process=not (workers or scheduler),
        scheduler_address=scheduler,
        traces="failures" if out else "none",
        write_report=report and bool(out),
    )
    with tempfile.TemporaryDirectory(prefix="simbridge-", ignore_cleanup_errors=True) as temporary_directory:
        directory = Path(out or temporary_directory)
        manifest = runner.run_suite(loaded_suite, directory, options, progress or (lambda *_: None))
        runs = read_suite_summary(directory)
    if failed_checks := [check for check in manifest["checks"] if not check["passed"]]:
        first = failed_checks[0]
        logging.getLogger("simbridge").warning(
            f"{format_count(len(failed_checks), 'check')} failed. "
            f"{first['case']}: {first['text']}: {first['detail']}"
        )
    return _add_sweep_columns(runs, loaded_suite)


def _add_sweep_columns(runs: pl.DataFrame, suite: Suite) -> pl.DataFrame:
    """Insert a column for each swept key of `suite`, unless a metric has that name, as `duration_s` does."""
    keys = dict.fromkeys(key for case in suite.cases for key in case.sweep_point if key not in runs.columns)
    points = pl.DataFrame({"case": [case.name for case in suite.cases]})
    for key in keys:
        values = [case.sweep_point.get(key) for case in suite.cases]
        if not all(isinstance(value, int | float | None) for value in values):
            values = [None if value is None else str(value) for value in values]
        points = points.with_columns(pl.Series(key, values, strict=False))
    joined = runs.join(points, on="case", maintain_order="left")
    return joined.select("case", "seed", *keys, *runs.drop("case", "seed").columns)
