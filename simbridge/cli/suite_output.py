"""Terminal output for a suite: its comparisons, its failed checks and the overall result."""

from pathlib import Path

import typer

from simbridge.cli.run_output import format_output_location
from simbridge.core.formatting import format_count
from simbridge.regression.suite_manifest import SuiteManifest

# The report and junit.xml list more.
_MAX_PRINTED_CHECKS = 20
_MAX_PRINTED_RUNS = 3
_COLOUR_BY_VERDICT = {"better": "green", "worse": "red"}


def print_suite(manifest: SuiteManifest, output_directory: Path) -> None:
    """Print the results in `manifest`, and that they are saved in `output_directory`."""
    _print_comparisons(manifest)
    _print_changed_runs(manifest)
    _print_checks(manifest)
    typer.echo(format_output_location(output_directory))


def _print_comparisons(manifest: SuiteManifest) -> None:
    """Print every sweep comparison, and the baseline comparisons that are significant."""
    previous_heading = None
    for row in manifest["comparisons"]:
        if row["kind"] == "baseline" and row["verdict"] in ("same", "unclear"):
            continue
        heading = f"{row['case']} against {row['reference']}"
        if heading != previous_heading:
            typer.secho(f"\n{heading}", bold=True)
            previous_heading = heading
        interval = "" if row["low"] is None else f"({row['low']:+.3g} to {row['high']:+.3g})"
        means = f"{row['reference_mean']:>9.4g} -> {row['mean']:<9.4g}{row['difference']:>+10.3g}"
        verdict = typer.style(row["verdict"], fg=_COLOUR_BY_VERDICT.get(str(row["verdict"])))
        typer.echo(f"  {row['metric']:<30}{means} {interval:<24} {verdict}")


def _print_changed_runs(manifest: SuiteManifest) -> None:
    """Print the changes from the baseline, unless they fail a check and are printed with it."""
    for check in manifest["checks"]:
        if check["kind"] == "behaviour" and check["passed"]:
            typer.secho(f"\nAgainst the baseline, {check['detail']}", bold=True)
            for change in manifest["changes"][:_MAX_PRINTED_RUNS]:
                typer.echo(f"  {change['case']}, seed {change['seed']}: {change['detail']}")


def _print_checks(manifest: SuiteManifest) -> None:
    failed_checks = [check for check in manifest["checks"] if not check["passed"]]
    for check in failed_checks[:_MAX_PRINTED_CHECKS]:
        typer.secho(f"\nFAILED {check['case']}: {check['text']}", fg="red", bold=True)
        typer.echo(f"  {check['detail']}")
        for failure in check["failures"][:_MAX_PRINTED_RUNS]:
            typer.echo(f"  seed {failure['seed']}: {failure['detail']}\n    {failure['command']}")
    check_count = len(manifest["checks"])
    run_count = sum(case["runs"] for case in manifest["cases"])
    if failed_checks:
        result, colour = f"{len(failed_checks)} of {check_count} checks FAILED", "red"
    else:
        result, colour = f"{format_count(check_count, 'check')} passed", "green"
    typer.secho(
        f"\n{manifest['name']}: {result}, over {format_count(run_count, 'run')} by virtual drivers",
        fg=colour,
        bold=True,
    )
