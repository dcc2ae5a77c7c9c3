"""`simbridge run`: one closed-loop drive with a virtual driver, or attach mode."""

from typing import Annotated

from typer import Option

from simbridge.cli import options
from simbridge.core.errors import InputError


def command(
    scenario: Annotated[str | None, options.SCENARIO_ARGUMENT] = None,
    seed: options.Seed = 0,
    duration: options.Duration = None,
    warnings: options.Warnings = "live",
    models: options.Models = None,
    compare: options.Compare = None,
    plugins: options.Plugins = None,
    road: options.Road = None,
    settings: options.Settings = None,
    backend: options.BackendName = "embedded",
    carla: options.Carla = None,
    carla_python: options.CarlaPython = None,
    attach: Annotated[
        str | None,
        Option(metavar="ROLE", help="Monitor the vehicle with this role name in a running CARLA simulation."),
    ] = None,
    intervene: Annotated[
        bool, Option("--intervene", help="With --attach: apply braking and steering interventions.")
    ] = False,
    eyes: Annotated[str | None, Option(metavar="ADDRESS", help="With --attach: the eye source.")] = None,
    watch: Annotated[bool, Option("--watch", help="Show the drive in the cockpit window.")] = False,
    monitor: options.Monitor = None,
    publish: options.Publish = None,
    keys: options.Keys = None,
    out: options.OutputDirectory = None,
    no_report: options.NoReport = False,
    as_json: options.Json = False,
) -> None:
    """Simulate a scenario in closed loop with a virtual driver."""
    if attach:
        options.reject_unused_options(
            "with --attach", seed=seed, road=road, monitor=monitor, watch=watch, plugin=plugins
        )
    else:
        options.reject_unused_options("without --attach", intervene=intervene, eyes=eyes)
    if not (attach or scenario):
        raise InputError("a scenario is required, as in: simbridge run monotone-highway")

    from simbridge import api
    from simbridge.cli.progress import show_progress
    from simbridge.cli.run_output import print_run
    from simbridge.core.formatting import format_clock_time
    from simbridge.monitor.plugins.loader import apply_plugin_parameters, load_plugins
    from simbridge.recording.run_directory import choose_output_directory
    from simbridge.scenario.loader import is_muted, resolve_scenario

    specs, overrides = apply_plugin_parameters(
        load_plugins(plugins), options.parse_settings(settings, compare)
    )
    if attach:
        from simbridge import attach_api
        from simbridge.cli.attach import TerminalPresenter

        result = attach_api.attach(
            attach,
            carla=carla,
            carla_python=carla_python,
            scenario=scenario,
            duration=duration,
            warnings=warnings,
            intervene=intervene,
            model=models,
            overrides=overrides,
            eyes=eyes,
            publish=publish,
            keys=keys,
            out=out or choose_output_directory(f"attach-{attach}"),
            report=not no_report,
            on_step=None if is_muted(warnings) else TerminalPresenter().present_step,
        )
        print_run(result, as_json)
        return

    resolved = resolve_scenario(str(scenario), overrides, duration=duration, road=road)
    run_options = api.RunOptions(
        seed=seed,
        warnings=warnings,
        models=models,
        plugins=specs,
        backend=backend,
        carla_address=carla,
        carla_python=carla_python,
        monitor_address=monitor,
        publish_address=publish,
        key_directory=keys,
        watch=watch,
        output_directory=out or choose_output_directory(resolved.name),
        write_report=not no_report,
    )
    with show_progress(resolved.name, format_clock_time) as update_progress:
        result = api.execute_run(
            resolved, run_options, lambda time_s: update_progress(time_s, resolved.duration_s)
        )
    print_run(result, as_json)
