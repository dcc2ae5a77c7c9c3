"""The report of a suite: failures first, then comparisons and distributions."""

from pathlib import Path
from typing import TypedDict, cast
from urllib.parse import quote

import polars as pl

from simbridge.core.formatting import format_count, format_duration
from simbridge.recording.metrics.signal_arrays import get_column
from simbridge.recording.suite_results import read_suite_results, read_suite_summary
from simbridge.reports.case_labels import shorten_case_names
from simbridge.reports.distributions import BIN_COUNT, build_distributions
from simbridge.reports.forest_plots import build_forest_plots
from simbridge.reports.html import BACKEND_LABELS, Overview, write_html_report

_MAX_EXPANDED_ROWS = 48  # Further distributions start collapsed.
_STATUS_BY_VERDICT = {"better": "good", "worse": "bad", "changed": "warn"}


class _SuiteOverviewEntries(TypedDict):
    """The keys of suite.json that the overview reads."""

    description: str
    passed: bool
    baseline: str | None
    changed_runs: int
    cases: list[object]
    checks: list[object]
    comparisons: list[dict[str, object]]


def write_suite_report(directory: Path) -> Path:
    """Write report.html for the finished suite in `directory`, and return its path."""
    suite, summary = read_suite_results(directory), read_suite_summary(directory)
    failed_checks = [check for check in suite["checks"] if not check["passed"]]
    traces = {
        failure["trace"] for check in failed_checks for failure in check["failures"] if failure["trace"]
    }
    distributions, constants = build_distributions(summary, suite["checks"])
    cases = [
        case | {"settings": ", ".join(f"{key} = {value}" for key, value in case["settings"].items())}
        for case in suite["cases"]
    ]
    return write_html_report(
        directory,
        "suite.html",
        ["copy_button.js"],
        title=suite["name"],
        badges=["Suite", "Virtual drivers", BACKEND_LABELS.get(suite["backend"], suite["backend"])],
        overview=_build_overview(cast(_SuiteOverviewEntries, suite), summary, len(failed_checks)),
        suite=suite,
        failed_checks=failed_checks,
        passed_checks=[check for check in suite["checks"] if check["passed"]],
        report_links={
            trace: f"./{quote(trace)}/report.html"
            for trace in traces
            if (directory / trace / "report.html").is_file()
        },
        changes=pl.DataFrame(suite["changes"]).cast({pl.Int64: pl.String}),
        forest_plots=build_forest_plots(suite["comparisons"]),
        status_by_verdict=_STATUS_BY_VERDICT,
        distributions=distributions,
        constants=constants,
        bin_count=BIN_COUNT,
        labels=shorten_case_names(summary["case"].unique()),
        expanded_chart_count=max(_MAX_EXPANDED_ROWS // len(cases), 1),
        cases=pl.DataFrame(cases),
    )


def _build_overview(suite: _SuiteOverviewEntries, summary: pl.DataFrame, failed_check_count: int) -> Overview:
    checks_text = format_count(len(suite["checks"]), "check")
    paragraphs = [suite["description"]] if suite["description"] else []
    if suite["baseline"]:
        verdicts = [row["verdict"] for row in suite["comparisons"] if row["kind"] == "baseline"]
        paragraphs.append(
            f"Against {suite['baseline']}: {format_count(suite['changed_runs'], 'run')} changed; of "
            f"{format_count(len(verdicts), 'outcome')}, {verdicts.count('worse')} worse and "
            f"{verdicts.count('better')} better."
        )
    statuses = summary["status"].to_list()
    durations_s = get_column(summary, "duration_s")
    key_metrics = {
        "Cases": f"{len(suite['cases']):,}",
        "Runs": f"{len(summary):,}",
        "Driven": format_duration(float(durations_s[durations_s > 0].sum())),
        "Runs that failed": f"{statuses.count('failed'):,}",
        "Runs with an error": f"{statuses.count('error'):,}",
    }
    if suite["passed"]:
        return Overview("good", f"Passed: {checks_text}, none missed", paragraphs, key_metrics)
    return Overview("bad", f"Failed: {failed_check_count:,} of {checks_text} missed", paragraphs, key_metrics)
