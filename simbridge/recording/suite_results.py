"""Read the output directory of `simbridge test`."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from simbridge.core.errors import InputError
from simbridge.core.files import validate_format_version
from simbridge.recording.parquet_file import scan_table

SUITE_FORMAT_VERSION = 1


def is_suite_directory(directory: Path) -> bool:
    """Return whether `directory` is the output of a finished or an unfinished suite."""
    return (directory / "suite.json").is_file() or (directory / "plan.json").is_file()


def read_suite_plan(directory: Path) -> dict[str, Any]:
    """Return the content of plan.json in `directory`, which is written before the first run."""
    return _read_json(directory / "plan.json", "not the output of `simbridge test`: plan.json is missing")


def read_suite_results(directory: Path) -> dict[str, Any]:
    """Return the content of suite.json in `directory`: the checks, comparisons and changed runs."""
    return _read_json(
        directory / "suite.json", "the suite has not finished; resume it with `simbridge test --resume`"
    )


def _read_json(path: Path, missing_message: str) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        int(content["format"])
    except FileNotFoundError as error:
        raise InputError(f"{path.parent}: {missing_message}") from error
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error})") from error
    validate_format_version(content, SUITE_FORMAT_VERSION, path)
    return content


def read_suite_summary(directory: Path) -> pl.DataFrame:
    """Return summary.parquet in `directory`: one row per run."""
    return scan_table(directory / "summary.parquet").collect()


def require_all_traces(directory: Path) -> None:
    """Raise InputError unless the suite in `directory` has a trace of every run that had no error.

    By default a suite keeps only the traces of its failures, which are a biased sample.
    """
    trace_count = len(list(directory.glob("traces/*/*/run.json")))
    run_count = read_suite_summary(directory)["error"].null_count()
    if trace_count < run_count:
        raise InputError(
            f"{directory} holds {trace_count} of its {run_count} runs; "
            "record them all with `simbridge test --traces all`"
        )
