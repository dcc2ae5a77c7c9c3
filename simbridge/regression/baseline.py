"""Loads an earlier suite result as a baseline, and reports the runs that have changed since."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from simbridge.core.errors import InputError
from simbridge.core.formatting import format_count
from simbridge.regression import parameters
from simbridge.regression.check_result import CheckResult, RunId
from simbridge.regression.run_diff import (
    CROSS_PLATFORM_TOLERANCE,
    ZERO_TOLERANCE,
    Tolerance,
    describe_first_divergence,
    find_changed_runs,
)
from simbridge.regression.suite_directory import RUN_ID_COLUMNS, SuiteDirectory, SuiteResults, list_run_ids

# The version of each summary metric's definition, where it is not 1. Increment it when a definition changes:
# a baseline that was written with another version is not compared in that metric.
METRIC_VERSIONS = {
    "sdlp_m": 2,  # Version 1 includes unsignalled lane changes.
}
_ALL_CASES_NAME = "all cases"


@dataclass(frozen=True)
class Baseline:
    """An earlier suite's directory and results.

    `results` omits the `redefined_metrics`, which that suite computed with another definition.
    """

    directory: SuiteDirectory
    results: SuiteResults
    redefined_metrics: list[str]

    def list_traced_runs(self, results: SuiteResults) -> list[RunId]:
        """List the runs of `results` for which the baseline has a trace."""
        return self.directory.filter_traced_runs(self._list_shared_runs(results))

    def find_changes(self, directory: SuiteDirectory, results: SuiteResults) -> dict[RunId, str]:
        """Describe each run of `results` that differs from the baseline.

        Runs with a trace both in the baseline and in `directory` are also compared tick by tick. Those
        with a diverging trace are listed first.
        """
        tolerance = self._select_tolerance(results)
        changes = find_changed_runs(self.results, results, tolerance)
        diverging_runs = set()
        for run in directory.filter_traced_runs(self.list_traced_runs(results)):
            old_trace, new_trace = self.directory.get_trace_path(run), directory.get_trace_path(run)
            if divergence := describe_first_divergence(old_trace, new_trace, tolerance):
                changes[run] = f"{divergence}; {changes[run]}" if run in changes else divergence
                diverging_runs.add(run)
        return dict(sorted(changes.items(), key=lambda item: item[0] not in diverging_runs))

    def check_behaviour(
        self, results: SuiteResults, changes: Mapping[RunId, str], require_identical: bool
    ) -> list[CheckResult]:
        """Report the `changes` in `results` as checks, which can fail only if `require_identical` is set."""
        shared_count = len(self._list_shared_runs(results))
        unmatched_count = len(results.runs) - shared_count
        if shared_count:
            tolerance = self._select_tolerance(results)
            detail = f"{len(changes):,} of {format_count(shared_count, 'run')} differ, compared {tolerance}"
            if unmatched_count:
                detail += f"; the baseline lacks {format_count(unmatched_count, 'run')}"
        else:
            detail = "no seed is shared, so no individual run is compared"
        if self.redefined_metrics:
            detail += f"; not compared, because the definition changed: {', '.join(self.redefined_metrics)}"
        if not require_identical:
            text = "runs may differ from the baseline"
            return [CheckResult(_ALL_CASES_NAME, "behaviour", text, True, detail)]
        text = "every run equals the baseline's"
        checks = [CheckResult(_ALL_CASES_NAME, "behaviour", text, not (changes or unmatched_count), detail)]
        failures_by_case: dict[str, dict[int, str]] = {}
        for run, change in changes.items():
            failures_by_case.setdefault(run.case, {})[run.seed] = change
        for case, failures in failures_by_case.items():
            detail = f"{format_count(len(failures), 'run')} changed"
            checks.append(CheckResult(case, "behaviour", text, False, detail, failures))
        return checks

    def _list_shared_runs(self, results: SuiteResults) -> list[RunId]:
        run_ids = results.runs.select(RUN_ID_COLUMNS)
        return list_run_ids(
            run_ids.join(self.results.runs, on=RUN_ID_COLUMNS, how="semi", maintain_order="left")
        )

    def _select_tolerance(self, results: SuiteResults) -> Tolerance:
        platforms = {*self.results.platforms, *results.platforms}
        return ZERO_TOLERANCE if len(platforms) <= 1 else CROSS_PLATFORM_TOLERANCE


def load_baseline(path: Path, durations_s: Mapping[str, float]) -> Baseline:
    """Load the suite results at `path` as a baseline.

    Args:
        path: Output directory of an earlier suite.
        durations_s: Duration of each case of the current suite, by case name.

    Raises:
        InputError: The earlier suite is unfinished, shares no case, or ran a case for another duration.
    """
    directory = SuiteDirectory(path)
    plan = directory.read_plan()
    baseline_durations_s = plan["durations_s"]
    source = t"{parameters.BASELINE_DIRECTORY} {path}"
    if not directory.is_complete:
        raise InputError(t"{source}: that suite has not finished; complete it with {parameters.RESUME}")
    if not baseline_durations_s.keys() & durations_s.keys():
        raise InputError(
            t"{source}: none of its cases, such as '{min(baseline_durations_s)}', is in this suite"
        )
    for name, duration_s in durations_s.items():
        if baseline_durations_s.get(name, duration_s) != duration_s:
            raise InputError(
                t"{source}: the duration of '{name}' changed from {baseline_durations_s[name]:g} s "
                t"to {duration_s:g} s, so its counts cannot be compared; "
                t"rename the case, or create a new baseline"
            )
    results, versions = directory.load_results(), plan.get("metric_versions", {})
    redefined_metrics = [
        name for name in results.metric_names if versions.get(name, 1) != METRIC_VERSIONS.get(name, 1)
    ]
    return Baseline(directory, replace(results, runs=results.runs.drop(redefined_metrics)), redefined_metrics)
