"""`simbridge test`: runs a regression suite."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, echo

from simbridge.cli import options
from simbridge.core.errors import BackendError, InputError


def command(
    suite: Annotated[str, Argument(metavar="SUITE", help="Name of a shipped suite, or a TOML file.")],
    case: Annotated[list[str] | None, Option(metavar="NAME", help="Run only this case.")] = None,
    seeds: Annotated[int | None, Option(min=1, metavar="N", help="Run N seeds of every case.")] = None,
    seed_offset: Annotated[int, Option(min=0, max=2**62, metavar="N", help="Add N to every seed.")] = 0,
    models: options.Models = None,
    plugins: options.Plugins = None,
    settings: options.Settings = None,
    baseline: Annotated[
        Path | None, Option(metavar="DIR", help="Compare with the suite results in this directory.")
    ] = None,
    identical: Annotated[
        bool, Option("--identical", help="Fail if any run differs from the baseline.")
    ] = False,
    traces: Annotated[
        Literal["none", "failures", "all"], Option(help="The runs for which a run directory is written.")
    ] = "failures",
    workers: options.Workers = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the cluster of this Dask scheduler.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Resume the suite in --out.")] = False,
    backend: options.BackendName = "embedded",
    carla: options.Carla = None,
    carla_python: options.CarlaPython = None,
    monitor: options.Monitor = None,
    keys: options.Keys = None,
    out: options.OutputDirectory = None,
    no_report: options.NoReport = False,
) -> None:
    """Run a regression suite headless. The exit status is 1 if a check fails."""
    from simbridge.carla.config import resolve_carla_config
    from simbridge.cli.progress import show_progress
    from simbridge.cli.suite_output import print_suite
    from simbridge.monitor.plugins.loader import load_plugins
    from simbridge.recording.run_directory import choose_output_directory
    from simbridge.recording.suite_results import is_suite_directory
    from simbridge.regression.case_config import Endpoints
    from simbridge.regression.cases import SuiteOverrides, load_suite
    from simbridge.regression.runner import SuiteOptions, run_suite

    suite_options = SuiteOptions(
        endpoints=Endpoints(
            carla=resolve_carla_config(backend, carla, carla_python),
            monitor_address=monitor,
            key_directory=str(keys) if keys else None,
        ),
        worker_count=workers,
        scheduler_address=scheduler,
        baseline_directory=baseline,
        require_identical=identical,
        traces=traces,
        resume=resume,
        write_report=not no_report,
    )
    if resume and not out:
        raise InputError("--resume requires --out, the directory of the interrupted suite")
    if baseline and out and baseline.resolve() == out.resolve():
        raise InputError("--baseline and --out must be different directories")
    overrides = SuiteOverrides(
        case_names=tuple(case or ()),
        seed_count=seeds,
        seed_offset=seed_offset,
        models=tuple(models or ()),
        settings=options.parse_settings(settings),
        plugins=load_plugins(plugins),
    )
    loaded_suite = load_suite(suite, overrides)
    output_directory = out or choose_output_directory(loaded_suite.name)
    try:
        with show_progress(f"{loaded_suite.name}, runs", "{:,.0f}".format) as update_progress:
            manifest = run_suite(loaded_suite, output_directory, suite_options, update_progress)
    except BackendError, KeyboardInterrupt:
        if is_suite_directory(output_directory):
            echo(
                "The completed runs are saved. "
                f"To continue, repeat the command with --out {output_directory} --resume",
                err=True,
            )
        raise
    print_suite(manifest, output_directory)
    if not manifest["passed"]:
        raise Exit(1)
