"""Evaluates a suite's results: expectations, sweep comparisons and the gate against a baseline."""

from dataclasses import dataclass, field

import polars as pl

from simbridge.core.formatting import format_count
from simbridge.regression.cases import Case, Suite
from simbridge.regression.check_result import CheckResult, Comparison, RunId
from simbridge.regression.comparisons import (
    Contrast,
    RunGroup,
    check_no_regression,
    compute_contrast,
    create_comparison,
    create_contrast_check,
)
from simbridge.regression.expectations import check_event, check_metric
from simbridge.regression.metric_criteria import (
    DEFAULT_COMPARISON_METRICS,
    DEFAULT_GATE_METRICS,
    resolve_criterion,
)
from simbridge.regression.suite_directory import SuiteResults

_BASELINE_NAME = "the baseline"


@dataclass
class SuiteEvaluation:
    """A suite's checks and comparisons, and a description of each run that differs from the baseline."""

    checks: list[CheckResult] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    changes: dict[RunId, str] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        """Whether every check passed."""
        return all(check.passed for check in self.checks)

    def list_failed_runs(self) -> list[RunId]:
        """List the failed runs by rank within their checks, so that a short prefix covers every check."""
        ranked_runs = [
            (rank, RunId(check.case, seed))
            for check in self.checks
            for rank, seed in enumerate(check.failures)
        ]
        return list(dict.fromkeys(run for _, run in sorted(ranked_runs, key=lambda pair: pair[0])))


def evaluate_suite(suite: Suite, results: SuiteResults, baseline: SuiteResults | None) -> SuiteEvaluation:
    """Check `results` against the expectations of `suite` and, unless it is None, against `baseline`."""
    evaluation = SuiteEvaluation()
    runs_by_case = _partition_by_case(results.runs)
    events = _collect_expected_events(suite, results)
    events_by_case = _partition_by_case(events)
    for case in suite.cases:
        case_events = events_by_case.get(case.name, events.clear())
        evaluation.checks += _check_expectations(case, runs_by_case[case.name], case_events)
    _add_sweep_comparisons(evaluation, suite, runs_by_case)
    if baseline:
        _add_gate_checks(evaluation, suite, runs_by_case, _partition_by_case(baseline.runs))
    return evaluation


def _partition_by_case(table: pl.DataFrame) -> dict[str, pl.DataFrame]:
    return {name: rows for (name,), rows in table.partition_by("case", as_dict=True).items()}


def _collect_expected_events(suite: Suite, results: SuiteResults) -> pl.DataFrame:
    """Load only the event kinds that an expectation names, from the cases that have such an expectation."""
    cases = [case for case in suite.cases if case.table.expect_event]
    expectations = [expectation for case in cases for expectation in case.table.expect_event]
    kinds = {expectation.kind for expectation in expectations}
    kinds |= {expectation.after.kind for expectation in expectations if expectation.after}
    predicate = pl.col("case").is_in([case.name for case in cases]) & pl.col("kind").is_in(kinds)
    return results.events.filter(predicate if cases else False).collect(engine="streaming")


def _check_expectations(case: Case, runs: pl.DataFrame, events: pl.DataFrame) -> list[CheckResult]:
    errors = dict(runs.select("seed", "error").drop_nulls().iter_rows())
    detail = f"{len(errors):,} of {format_count(len(runs), 'run')} failed"
    checks = [CheckResult(case.name, "error", "every run finishes", not errors, detail, errors)]
    completed_runs = runs.filter(pl.col("error").is_null())
    if completed_runs.is_empty():
        return checks
    for metric, expectations in case.table.expect.items():
        checks += [check_metric(case.name, completed_runs, metric, expected) for expected in expectations]
    checks += [
        check_event(case.name, completed_runs, events, expected) for expected in case.table.expect_event
    ]
    return checks


def _add_sweep_comparisons(
    evaluation: SuiteEvaluation, suite: Suite, runs_by_case: dict[str, pl.DataFrame]
) -> None:
    expected_not_worse: list[Contrast] = []
    for case in suite.cases:
        if not (case.reference_name and (config := case.table.compare)):
            continue
        group, reference = (RunGroup(name, runs_by_case[name]) for name in (case.name, case.reference_name))
        value, reference_value = case.sweep_point[config.key], case.table.sweep[config.key][0]
        title = f"{case.table_name}: {config.key} {value} against {reference_value}"
        for metric in dict.fromkeys((*(config.metrics or DEFAULT_COMPARISON_METRICS), *config.expect)):
            contrast = compute_contrast(group, reference, metric, resolve_criterion(metric, suite.gate))
            expectation = config.expect.get(metric)
            if contrast is None:
                if expectation:
                    text = f"{metric} {expectation} than {reference.name}"
                    evaluation.checks.append(
                        CheckResult(case.name, "study", text, False, "no run has a value")
                    )
                continue
            comparison = create_comparison(contrast, "study", title)
            evaluation.comparisons.append(comparison)
            if expectation == "better":
                passed = comparison.verdict == "better"
                evaluation.checks.append(create_contrast_check(contrast, "study", expectation, passed))
            elif expectation == "not worse":
                expected_not_worse.append(contrast)
    evaluation.checks += check_no_regression(expected_not_worse, "study", suite.gate.false_alarm_rate)


def _add_gate_checks(
    evaluation: SuiteEvaluation,
    suite: Suite,
    runs_by_case: dict[str, pl.DataFrame],
    baseline_runs_by_case: dict[str, pl.DataFrame],
) -> None:
    criteria = {
        metric: resolve_criterion(metric, suite.gate) for metric in suite.gate.metrics or DEFAULT_GATE_METRICS
    }
    contrasts = []
    for case in suite.cases:
        if case.name not in baseline_runs_by_case:
            continue
        group = RunGroup(case.name, runs_by_case[case.name])
        baseline = RunGroup(_BASELINE_NAME, baseline_runs_by_case[case.name])
        for metric, criterion in criteria.items():
            if metric not in baseline.runs.columns:
                continue
            if contrast := compute_contrast(group, baseline, metric, criterion):
                contrasts.append(contrast)
            elif _has_disappeared(baseline.runs[metric], group.runs[metric]):
                text = f"{metric} not worse than {_BASELINE_NAME}"
                evaluation.checks.append(
                    CheckResult(case.name, "gate", text, False, "the metric is now missing in every run")
                )
    evaluation.comparisons += [
        create_comparison(contrast, "baseline", "Against the baseline") for contrast in contrasts
    ]
    evaluation.checks += check_no_regression(contrasts, "gate", suite.gate.false_alarm_rate)


def _has_disappeared(baseline_values: pl.Series, values: pl.Series) -> bool:
    """Return whether a metric was finite in every baseline run and is null in every current run."""
    was_always_finite = baseline_values.cast(pl.Float64).is_finite().all(ignore_nulls=False)
    return bool(was_always_finite and values.is_null().all())
