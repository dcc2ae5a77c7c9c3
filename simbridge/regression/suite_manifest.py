"""Builds the content of suite.json and the `status` column of summary.parquet."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TypedDict

import polars as pl

from simbridge import __version__
from simbridge.recording.suite_results import SUITE_FORMAT_VERSION
from simbridge.regression.case_config import CaseConfig
from simbridge.regression.cases import Case, Suite
from simbridge.regression.check_result import CheckKind, CheckResult, Comparison, RunId
from simbridge.regression.checks import SuiteEvaluation
from simbridge.regression.reproduction import format_run_command
from simbridge.regression.suite_directory import RUN_ID_COLUMNS, SuiteDirectory, SuiteResults

_MAX_LISTED_FAILURES = 20
_MAX_LISTED_CHANGES = 200


class FailureEntry(TypedDict):
    """A failed run, with its reproduction command and its trace's path within the suite directory."""

    seed: int
    detail: str
    command: str
    trace: str | None


class CheckEntry(TypedDict):
    """A serialized `CheckResult`. `failures` lists the worst of the `failed_runs`."""

    case: str
    kind: CheckKind
    text: str
    passed: bool
    detail: str
    metric: str | None
    min: float | None
    max: float | None
    failed_runs: int
    failures: list[FailureEntry]


class CaseEntry(TypedDict):
    """A case, with the settings that it applies to its scenario and its number of runs."""

    name: str
    scenario: str | None
    settings: dict[str, object]
    runs: int


class ChangeEntry(TypedDict):
    """A run that differs from the baseline."""

    case: str
    seed: int
    detail: str


class SuiteManifest(TypedDict):
    """The content of suite.json. `changes` lists the first of the `changed_runs`."""

    format: int
    name: str
    description: str
    backend: str
    passed: bool
    baseline: str | None
    machine: dict[str, str]
    cases: list[CaseEntry]
    checks: list[CheckEntry]
    comparisons: list[dict[str, object]]  # The fields of each `Comparison`.
    changed_runs: int
    changes: list[ChangeEntry]


def create_manifest(
    suite: Suite,
    case_configs: Mapping[str, CaseConfig],
    directory: SuiteDirectory,
    results: SuiteResults,
    evaluation: SuiteEvaluation,
    baseline_path: Path | None,
) -> SuiteManifest:
    """Build the content of suite.json.

    Args:
        suite: The suite that was run.
        case_configs: The configuration of each case, by name.
        directory: The suite's output directory, with all traces already saved.
        results: The results of all runs.
        evaluation: The checks, comparisons and changes to store.
        baseline_path: The baseline's directory, or None without a baseline.
    """
    tables = {case.name: case.table for case in suite.cases}

    def serialize_failure(run: RunId, detail: str) -> FailureEntry:
        config = case_configs[run.case]
        endpoint_arguments = config.to_command_arguments()
        trace_path = directory.get_trace_path(run)
        return {
            "seed": run.seed,
            "detail": detail,
            "command": format_run_command(tables[run.case], run.seed, config.models, endpoint_arguments),
            "trace": trace_path.relative_to(directory.path).as_posix() if trace_path.is_dir() else None,
        }

    def serialize_check(check: CheckResult) -> CheckEntry:
        failures = itertools.islice(check.failures.items(), _MAX_LISTED_FAILURES)
        return {
            "case": check.case,
            "kind": check.kind,
            "text": check.text,
            "passed": check.passed,
            "detail": check.detail,
            "metric": check.metric,
            "min": check.min,
            "max": check.max,
            "failed_runs": len(check.failures),
            "failures": [serialize_failure(RunId(check.case, seed), detail) for seed, detail in failures],
        }

    return {
        "format": SUITE_FORMAT_VERSION,
        "name": suite.name,
        "description": suite.description,
        "backend": next(iter(case_configs.values())).endpoints.backend_name,
        "passed": evaluation.passed,
        "baseline": str(baseline_path) if baseline_path else None,
        "machine": {"simbridge": __version__, "workers": "; ".join(results.platforms)},
        "cases": [_serialize_case(case, case_configs[case.name]) for case in suite.cases],
        "checks": [serialize_check(check) for check in evaluation.checks],
        "comparisons": [_serialize_comparison(comparison) for comparison in evaluation.comparisons],
        "changed_runs": len(evaluation.changes),
        "changes": [
            {"case": run.case, "seed": run.seed, "detail": detail}
            for run, detail in itertools.islice(evaluation.changes.items(), _MAX_LISTED_CHANGES)
        ],
    }


def add_status_column(runs: pl.DataFrame, failed_runs: list[RunId]) -> pl.DataFrame:
    """Return `runs` in the column order of summary.parquet, with the status "failed" for `failed_runs`.

    A run that raised an exception has the status "error", and any other run "passed".
    """
    failed = pl.DataFrame(failed_runs, schema=runs.select(RUN_ID_COLUMNS).schema, orient="row")
    joined = runs.join(
        failed.with_columns(status=pl.lit("failed")), on=RUN_ID_COLUMNS, how="left", maintain_order="left"
    )
    status = (
        pl.when(pl.col("error").is_not_null())
        .then(pl.lit("error"))
        .otherwise(pl.col("status").fill_null("passed"))
    )
    metrics = pl.exclude(*RUN_ID_COLUMNS, "status", "error", "^wall_.*$")
    return joined.select(*RUN_ID_COLUMNS, status.alias("status"), "error", metrics, "^wall_.*$")


def _serialize_case(case: Case, config: CaseConfig) -> CaseEntry:
    table = case.table
    settings = table.model_dump(mode="json", include={"duration_s", "warnings", "road"}, exclude_none=True)
    if config.models:
        settings["model"] = list(config.models)
    if config.plugins:
        settings["plugins"] = [
            f"{spec.reference} ({spec.sha256 or 'no file':.12})" for spec in config.plugins
        ]
    return {
        "name": case.name,
        "scenario": table.scenario,
        "settings": settings | table.set,
        "runs": len(table.seeds),
    }


def _serialize_comparison(comparison: Comparison) -> dict[str, object]:
    """Convert `comparison` to a dict, with None for the non-finite floats that JSON cannot represent."""
    return {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in asdict(comparison).items()
    }
